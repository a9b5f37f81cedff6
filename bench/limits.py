"""Feeds `drover convert` and `validate` input past each limit, under a cap of 1 GiB and 5 CPU seconds.

    python3 bench/limits.py build/drover
"""
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable

HEAD = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata: {name: a}\n"
FOREIGN = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

INPUTS: dict[str, Callable[[], str]] = {
    "file": lambda: "#" * (129 << 20),
    "document": lambda: "a: " + "x" * (33 << 20),
    "nesting": lambda: "[" * 10_000_000,
    "aliases": lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
    "values": lambda: "[" + "{}," * 3_000_000 + "]",
    "values in JSON": lambda: '{"a":[' + "{}," * 3_000_000 + "{}]}",
    "values in a run": lambda: f"---\n{FOREIGN}data: [{'{},' * 900_000}]\n" * 20,
    "kept values": lambda: f"{HEAD[:-2]}, managedFields: [{'{},' * 990_000}]}}\n---\n[{'{},' * 3_000_000}]",
    "placeholders": lambda: "${BIG}\n" * 2000,
    "objects": lambda: f"---\n{FOREIGN}" * 300_000,
    "faults": lambda: f"---\n{HEAD}spec: {{{','.join(f'pause{n}: 1' for n in range(2000))}}}\n" * 200,
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def refuse(command: list[str]) -> str:
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output, preexec_fn=cap, env={"BIG": "x" * 100_000})
        _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        refusal = next((line.split("error: ")[-1].strip() for line in output if "the limit of" in line), "")
    code = os.waitstatus_to_exitcode(status)
    return f"{usage.ru_utime + usage.ru_stime:5.2f} s, exit {code}  {refusal}"


def main(drover: str) -> None:
    for name, make in INPUTS.items():
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(make())
            file.flush()
            for command in ["validate"], ["convert", "--to=v1beta2"]:
                print(f"{name:16} {command[0]:9}", refuse([drover, *command, file.name]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
