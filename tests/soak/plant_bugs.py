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

# Each has the profile that is to catch it, a source file, a piece of that file and what to put in its place.
BUGS = {
    "another workload cluster is taken for the fleet's": (
        "wrong-cluster", "controllers/fleet.c", "if (g_strcmp0(recorded, uid) == 0)", "if (recorded != NULL)"),
    "an old state is taken for the latest": (
        "old-state", "controllers/state_serial.c", "is_latest = !was_behind ||", "is_latest = true ||"),
    "the gate believes the cache that there is no Node": (
        "silent-watch", "controllers/gate.c",
        "else if (found.access.cluster != NULL)\n", "else if (false)\n"),
    "the gate gives a permit to whoever asks": (
        "deletions", "controllers/gate.c", "return grant(ctx, state, subject.provider_id);",
        "return grant(ctx, result_settled(), subject.provider_id);"),
    "remediation believes the cache": (
        "silent-watch", "controllers/health.c", "!workload_read_nodes_live(ctx, found.access.cluster)", "false"),
    "a drain does not wait": ("faults", "controllers/drain.c", "if (named == NULL)\n", "if (true)\n"),
    "no write barrier": ("faults", "engine/barrier.c", "if (holds(&expected))", "if (true)"),
    "no client token": (
        "faults", "providers/aws/controllers/machine_launch.c", "first_uid ? first_uid : obj->meta.uid",
        'first_uid ? first_uid : arena_printf(ctx_arena(self->ctx), "%u", ctx_random(self->ctx))'),
    "leaving machines use no surge": (
        "faults", "rollout/rollout.c", "all->outdated + all->leaving);", "all->outdated);"),
    "new machines count before they are available": (
        "faults", "rollout/rollout.c", "MIN(c->new_warm, new) - floor", "new - floor"),
    "a canary passes as soon as it is Ready": (
        "policies", "rollout/rollout.c", "state->workloads_since) + trial;", "state->workloads_since);"),
    "a rollout does not wait for its workloads": (
        "pacing", "rollout/batches.c", "is_under_way || d->workloads != WORKLOADS_AVAILABLE;", "is_under_way;"),
    "a soak takes no time": (
        "pacing", "rollout/batches.c", "state->workloads_since) + in->policy.soak;", "state->workloads_since);"),
    "a MachineSet ignores whose turn it is among the zones": (
        "pacing", "controllers/machine_set_rollout.c",
        "meta_annotation(&set->meta, ANNOTATION_ZONE_IN_TURN);", "NULL;"),
    "a group that has not seen its edit counts as finished": (
        "pacing", "controllers/rollout_order.c", 'return arena_printf(memory, "%d", deployment->generation);',
        'return "1";'),
    "a Pod is evicted before its replacement is Ready": (
        "pacing", "controllers/drain_surge.c",
        "if (!pod_is_ready(pod) || pod->meta.deleting)", "if (pod->meta.deleting)"),
}


def build_with(build: Path, folder: Path, name: str, right: str, wrong: str) -> Path:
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


def main() -> int:
    missed = 0
    for bug, (profile, *edit) in BUGS.items():
        with tempfile.TemporaryDirectory() as folder:
            program = build_with(Path(sys.argv[1]).resolve(), Path(folder), *edit)
            choice = {"DROVER_SEEDS": f"0:{SEEDS}", "DROVER_PROFILE": profile}
            run = subprocess.run([program], env={**os.environ, **choice}, capture_output=True, text=True)
        passed = len(re.findall("^ok ", run.stdout, re.MULTILINE))
        finding = "".join(re.findall("^Bail out! (?:FATAL-ERROR: )?(.*)", run.stdout, re.MULTILINE))
        outcome = f"caught by {profile} seed {passed}: {finding}" if run.returncode else f"MISSED by {SEEDS} seeds"
        print(f"{bug}: {outcome}", flush=True)
        missed += not run.returncode
    return missed


if __name__ == "__main__":
    sys.exit(main())
