#!/usr/bin/env python3
"""Writes text files as a C table of embedded_file. Usage: embed.py OUTPUT SYMBOL FILE..."""
import sys
from pathlib import Path


def literal(line: bytes) -> str:
    return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in line) + '"'


def entry(path: Path) -> str:
    lines = "\n".join(map(literal, path.read_bytes().splitlines(keepends=True)))
    return f'{{"{path.name}",\n{lines}}},\n'


def main(output: str, symbol: str, *paths: str) -> None:
    entries = "".join(entry(Path(path)) for path in paths)
    table = f"const embedded_file {symbol}[] = {{\n{entries}{{0}},\n}};\n"
    Path(output).write_text('#include "base/embedded.h"\n\n' + table)


if __name__ == "__main__":
    main(*sys.argv[1:])
