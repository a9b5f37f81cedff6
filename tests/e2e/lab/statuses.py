"""The statuses of an in-memory cluster's objects, in a form that two runs of one story have in common."""
import collections
import fnmatch
import re

from .api import dig
from .fleet import DEPLOYMENT_LABEL, REVISION, SET_LABEL, annotations, labels, name_of
from .managers import ROOT
from .real_providers import CONTROL_PLANE_LABEL, GROUPS

ABSENT = "absent"
CHOSEN = "lab.example/chosen"  # An annotation that tells one Machine from the others of its group.
PROSE = ("message", "failureMessage", "lastTransitionTime")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]+Z")
TEMPLATE_HASH = re.compile(r"(?<=machine-template-hash=)[\w-]+")

Difference = collections.namedtuple("Difference", "point kind name field upstream drover")


def aliases_of(objects):
    """Names for the objects whose own are random, by the part that each plays."""
    aliases = {name_of(each): f"{labels(each)[DEPLOYMENT_LABEL]}-r{annotations(each).get(REVISION)}"
               for each in objects["MachineSet"] if DEPLOYMENT_LABEL in labels(each)}

    def group_of(machine):
        owner = "control-plane" if CONTROL_PLANE_LABEL in labels(machine) else labels(machine).get(SET_LABEL)
        return aliases.get(owner, owner or name_of(machine))

    counts = collections.Counter()
    for machine in sorted(objects["Machine"], key=lambda each: CHOSEN in annotations(each)):
        counts[group_of(machine)] += 1
        names = name_of(machine), *(dig(machine, f"spec.{ref}.name")
                                    for ref in ("infrastructureRef", "bootstrap.configRef"))
        aliases.update(dict.fromkeys(filter(None, names), f"{group_of(machine)}#{counts[group_of(machine)]}"))
    return aliases


def leaves(value, path=()):
    """(field, value) pairs, such as ("replicas", 3) and ("v1beta1.Ready", "False/ScalingUp/Warning")."""
    if isinstance(value, dict):
        for key in value.keys() - PROSE:
            yield from leaves(value[key], path if key == "deprecated" else (*path, key))
    elif path[-1] == "conditions":
        for each in value:
            parts = filter(None, (each.get(key) for key in ("status", "reason", "severity")))
            yield ".".join((*path[:-1], each["type"])), "/".join(parts)
    elif isinstance(value, list):
        yield ".".join(path), [dict(sorted(leaves(each))) if isinstance(each, dict) else each for each in value]
    else:
        yield ".".join(path), value


def snapshot(cluster):
    """{(kind, name, field): value} of every status, and of every object's owners."""
    objects = {kind: cluster.all(kind) for kind in GROUPS}
    aliases = aliases_of(objects)
    random_names = re.compile("|".join(sorted(map(re.escape, aliases), key=len, reverse=True)) or "$^")

    def plain(value):
        if isinstance(value, list):
            return ", ".join(sorted(map(plain, value)))
        return TEMPLATE_HASH.sub("HASH", TIME.sub("TIME", random_names.sub(lambda m: aliases[m[0]], str(value))))

    found = {}
    for kind in objects:
        for obj in objects[kind]:
            fields = dict(leaves({**obj.get("status", {}), "owners": [
                owner["kind"] + " (controller)" * owner.get("controller", False)
                for owner in dig(obj, "metadata.ownerReferences", [])]}))
            if "observedGeneration" in fields:
                is_current = fields["observedGeneration"] == obj["metadata"]["generation"]
                fields["observedGeneration"] = "current" if is_current else "behind"
            found.update({(kind, plain(name_of(obj)), field): plain(value) for field, value in fields.items()})
    return found


def differences(point, upstream, drover):
    found = (Difference(point, *key, upstream.get(key, ABSENT), drover.get(key, ABSENT))
             for key in sorted({*upstream, *drover}))
    return [each for each in found if each.upstream != each.drover]


class RecordedDifference:
    """A row of a table in the manual: when, kind, field, upstream's value, drover's, and why."""

    def __init__(self, line):
        self.line = line
        when, *cells = line.split("|")[1:6]
        self.patterns = [when.strip().replace("any time", "*").split("; "),
                         *(re.findall("`([^`]+)`", cell) + [ABSENT] * (ABSENT in cell) for cell in cells)]

    def covers(self, difference):
        values = difference.point, difference.kind, difference.field, difference.upstream, difference.drover
        return all(any(fnmatch.fnmatchcase(value, pattern) for pattern in patterns)
                   for value, patterns in zip(values, self.patterns))


def recorded_differences():
    page = (ROOT / "docs/reference/differences.md").read_text()
    section = page.split("\n## Differences in status\n")[1].split("\n## ")[0]
    return [RecordedDifference(line) for line in section.splitlines() if re.match(r"\|[^|]+\| `", line)]
