#!/usr/bin/env python3
"""Shows that the seeded simulation notices bugs: builds it with one planted at a time, and says which seed fails.

Usage: plant_bugs.py BUILD_DIR, in which tests/soak/simulation_test has been built. No source file is changed.
"""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = "tests/soak/simulation_test"
SEEDS = 500
BUGS = {
    "no write barrier": ("engine/barrier.c", "if (holds(&expected))", "if (true)"),
    "a write in doubt is taken to have failed": (
        "engine/run.c", "is_in_doubt = error_is(error, ERROR_UNCERTAIN) ||", "is_in_doubt ="),
    "no client token": (
        "control/aws/machine_launch.c", "first_uid ? first_uid : own->meta.uid",
        'first_uid ? first_uid : arena_printf(pass_arena(mp->p), "%u", pass_random(mp->p))'),
    "leaving machines use no surge": (
        "control/rollout/arithmetic.c", "MAX(sets[i].want, sets[i].have)", "sets[i].want"),
    "new machines count before they are available": (
        "control/rollout/arithmetic.c", "old_want + staying_available(current)", "old_want + current->want"),
    "a drain does not wait": ("control/core/drain.c", "if (named == NULL)\n", "if (true)\n"),
    "an unreachable cluster has no Node to drain": (
        "control/core/machine_deletion.c", "else if (is_hopeless)", "else if (is_hopeless || true)"),
}


def build_with(build, folder, name, right, wrong):
    """An object file named first takes the place of its namesake in the library."""
    entry = next(each for each in json.loads((build / "compile_commands.json").read_text())
                 if each["file"].endswith("src/" + name))
    text = (build / entry["file"]).read_text()
    assert text.count(right) == 1, f"{name} has changed: plant this bug anew"
    source, program = folder / "planted.c", folder / "planted"
    source.write_text(text.replace(right, wrong))
    flags = [word for word in shlex.split(entry["command"]) if re.match("-(I|D|O|std)", word)]
    link = subprocess.check_output(["ninja", "-t", "commands", "-s", TARGET], cwd=build, text=True)
    compiler, *rest = shlex.split(link.replace(f"-o {TARGET} ", ""))
    subprocess.run([compiler, "-o", program, *flags, source, *rest], cwd=build, check=True)
    return program


def main():
    missed = 0
    for bug, edit in BUGS.items():
        with tempfile.TemporaryDirectory() as folder:
            program = build_with(Path(sys.argv[1]).resolve(), Path(folder), *edit)
            run = subprocess.run([program], env={**os.environ, "DROVER_SEEDS": f"0:{SEEDS}"},
                                 capture_output=True, text=True)
        passed = len(re.findall("^ok ", run.stdout, re.MULTILINE))
        print(f"{bug}: " + (f"caught by seed {passed}" if run.returncode else f"MISSED by {SEEDS} seeds"), flush=True)
        missed += not run.returncode
    return missed


if __name__ == "__main__":
    sys.exit(main())
