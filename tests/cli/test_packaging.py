"""The man page and the completions, as man and the shells read them."""
import os
import re
import subprocess

import pytest

DROVER = os.environ["DROVER"]


def output(*argv, text=None):
    done = subprocess.run(argv, input=text, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_man_page_has_every_command_and_option():
    page = output("groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=200n", text=output(DROVER, "manual"))
    commands = re.findall(r"^  (\w+) ", output(DROVER, "--help"), re.MULTILINE)
    assert "apply" in commands
    for command in commands:
        assert f"drover {command}" in page
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", output(DROVER, command, "--help"), re.MULTILINE):
            assert option in page


def complete(shell, *words):
    script = output(DROVER, "completion", shell)
    line = " ".join(["drover", *words])
    return output(*{
        "bash": ["bash", "-c", f'{script}\nCOMP_WORDS=({line}); COMP_CWORD={len(words)}; _drover\n'
                               'echo "${COMPREPLY[@]}"'],
        "zsh": ["zsh", "-fc", f"_describe() {{ print -l -- ${{(M)choices:#$words[-1]*}}; }}\n"
                              f"words=({line}); CURRENT={len(words) + 1}\n{script}"],
        "fish": ["fish", "--no-config", "-c", f"{script}\ncomplete -C '{line}'"],
    }[shell])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completes_commands_and_their_options(shell):
    assert complete(shell, "vali").startswith("validate")
    assert complete(shell, "install", "--webh").startswith("--webhook-url")
    assert complete(shell, "validate", "--webh").strip() == ""
