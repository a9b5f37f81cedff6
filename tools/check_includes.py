#!/usr/bin/env python3
"""Checks the layout of src/: what each folder may include, and that generic code names no provider."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# meson.build enters the folders in layer order.
LAYERS: list[str] = re.findall(r"^subdir\('src/(\w+)'\)", (ROOT / "meson.build").read_text(), re.MULTILINE)
PROVIDERS: list[str] = re.findall(r"^  '(\w+)',$", (ROOT / "src/providers/meson.build").read_text(), re.MULTILINE)
PROVIDER_NAME = re.compile("|".join(PROVIDERS), re.IGNORECASE)

# Cluster API's core has the preflight check KubeadmVersionSkew, whoever provides kubeadm's kinds.
KNOW_VERSION_SKEW = {"api/core/group_rules.c", "app/plan/preflight.c", "controllers/preflight.c",
                     "controllers/preflight.h"}

# What a provider's folders are, in the terms of the generic layers.
PROVIDER_FOLDERS = {"api": "api", "client": "cloud", "controllers": "controllers", "sim": "sim"}

FORBIDDEN = {
    ("rollout", "io"): "the rollout decision is pure",
    ("controllers", "io"): "a reconciler does no I/O",
    ("controllers", "store"): "a reconciler sees only its context",
    ("controllers", "sim"): "a reconciler cannot tell a simulation from the real world",
    ("cloud", "sim"): "a client cannot tell a simulator from the real cloud",
    ("sim", "cloud"): "a simulator must not share its client's mistakes",
    ("sim", "controllers"): "a simulator must not share its reconcilers' mistakes",
}


def place_of(path: str) -> tuple[str, str | None]:
    """The layer of a path under src/, and its provider if it has one."""
    parts = path.split("/")
    if parts[0] != "providers" or len(parts) < 3:
        return parts[0], None
    return PROVIDER_FOLDERS.get(parts[2], "providers"), parts[1]


def objection(source: str, header: str) -> str | None:
    (layer, provider), (included, its_provider) = place_of(source), place_of(header)
    if layer not in LAYERS or included not in LAYERS:
        return "includes start with a folder of src/ that meson.build lists"
    if its_provider not in (None, provider) and (layer, its_provider) != ("app", "fake"):
        return "a provider is reached only through its table"
    uses_own_client = (layer, included) == ("controllers", "cloud") and provider is not None
    if LAYERS.index(included) > LAYERS.index(layer) and not uses_own_client:
        return f"{included}/ comes after {layer}/"
    return FORBIDDEN.get((layer, included))


def faults_of_line(source: str, line: str) -> Iterator[str]:
    if "ctx_grant_permit(" in line and Path(source).stem not in ("gate", "permit"):
        yield "only the gate may grant a permit"
    if "ctx_exempt_removal(" in line and Path(source).stem not in ("members", "removal_limit"):
        yield "only the pool controller may exempt a removal"
    header = re.match(r'\s*#\s*include "([^"]*)"', line)
    if header and (why := objection(source, header[1])):
        yield f"may not include {header[1]}: {why}"
    without_help_texts = re.sub(r'"(\\.|[^"\\])*"', "", line) if source.startswith("cli/") else line
    if source in KNOW_VERSION_SKEW:
        without_help_texts = re.sub("(?i)kubeadm", "", without_help_texts)
    if place_of(source)[1] is None and PROVIDER_NAME.search(without_help_texts):
        yield "generic code names no provider"


def faults(source: Path) -> Iterator[str]:
    for number, line in enumerate(source.read_text().splitlines(), 1):
        for fault in faults_of_line(source.relative_to(ROOT / "src").as_posix(), line):
            yield f"{source.relative_to(ROOT)}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for source in sorted(ROOT.glob("src/**/*.[ch]")) for fault in faults(source)) or None)
