#!/usr/bin/env python3
"""Checks that each folder of src/ includes only the layers before it."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# meson.build enters the folders in layer order.
LAYERS: list[str] = re.findall(r"^subdir\('src/(\w+)'\)", (ROOT / "meson.build").read_text(), re.MULTILINE)

FORBIDDEN = {
    ("control", "io"): "a reconciler does no I/O",
    ("control", "store"): "a reconciler sees only its pass",
    ("sim", "cloud"): "the simulator must not share the clients' mistakes",
}


def objection(layer: str, included: str) -> str | None:
    if layer not in LAYERS or included not in LAYERS:
        return "includes start with a folder of src/ that meson.build lists"
    if LAYERS.index(included) > LAYERS.index(layer):
        return f"{included}/ comes after {layer}/"
    return FORBIDDEN.get((layer, included))


def faults(source: Path) -> Iterator[str]:
    layer = source.relative_to(ROOT / "src").parts[0]
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if "pass_grant_permit(" in line and source.stem not in ("gate", "permit"):
            yield f"{source.relative_to(ROOT)}:{number}: only the gate may grant a permit"
        match = re.match(r'\s*#\s*include "(([^/"]*)[^"]*)"', line)
        if match and (why := objection(layer, match[2])):
            yield f"{source.relative_to(ROOT)}:{number}: may not include {match[1]}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for source in sorted(ROOT.glob("src/**/*.[ch]")) for fault in faults(source)) or None)
