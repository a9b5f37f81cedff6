"""A reader who follows one guide on one cloud: types its commands, saves its files and makes its edits."""
import contextlib
import itertools
import re
from pathlib import Path

from lab.cloud_apis import CloudApis
from lab.plane import free_port
from lab.simulator import simulator
from manual import NO_CLOUD, Reader, blocks_under_headings, commands_in

FLEETS = Path(__file__).with_name("fleets")
REGION, SUBSCRIPTION = "eu-west-1", "00000000-0000-0000-0000-000000000000"
_serials = itertools.count(1)

# What differs from one run to the next.
VARYING = [r"\bi-[0-9a-f]{17}\b", r"\b[0-9a-f]{16}\b", r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
           r"\d{4}-\d\d-\d\dT[\d:]+Z", r"\b(\d+[hms])+\b", r"\bip(-\d+){4}\b", r"127\.0\.0\.1:\d+", r"(?<=serial )\d+",
           r'(?<=accept-old-state: ")\d+', r"(?<=db-)\w+-\w{5}\b", r"(?<=trial)[0-9a-f]{6}", r"\d{12}(?=:cluster)"]
# What a reader copies from a command's output into a later step.
COPIED = r'drover/accept-old-state: "\d+"'


def masked(line):
    return " ".join(re.sub("|".join(VARYING), "*", line).split())


def shows(output, shown):
    """Whether the output is those lines, where "..." stands for any lines, or at a line's end for the rest of it."""
    def pattern(line):
        return r"(.*\n)*" if line == "..." else re.sub(r"\\ \\\.\\\.\\\.$", ".*", re.escape(masked(line))) + r"\n"

    lines = [line for line in map(masked, output.splitlines()) if line and not line.startswith("Using ")]
    return re.fullmatch("".join(map(pattern, shown)), "".join(line + "\n" for line in lines))


def edited(text, hunk):
    before, after = ("".join(line[1:] + "\n" for line in hunk.splitlines() if line[:1] != other) for other in "+-")
    assert ("\n" + text).count("\n" + before) == 1, f"the file must have these lines once:\n{before}"
    return ("\n" + text).replace("\n" + before, "\n" + after)[1:]


def cloud_of(heading):
    """A section whose heading names neither cloud is for both."""
    return next((cloud for cloud in ("eks", "aks") if cloud.upper() in heading), None)


class Walk:
    """With a lab, it has a simulator of its own, and a region and a subscription that keep its Nodes' names apart."""

    def __init__(self, page, cloud, folder, lab=None):
        self.page, self.cloud, self.folder, self.lab = page, cloud, folder, lab
        serial = next(_serials)
        self.own = {REGION: f"eu-north-{serial}", SUBSCRIPTION: f"{SUBSCRIPTION[:-2]}{serial:02}"} if lab else {}
        self.copied, self.faults = {}, []
        self.skipped = ()  # Headings.
        self.stack = contextlib.ExitStack()

    def __enter__(self):
        variables = NO_CLOUD
        if self.lab:
            variables = {**self.stack.enter_context(simulator(self.lab, port=free_port())),
                         "AZURE_SUBSCRIPTION_ID": self.own[SUBSCRIPTION]}
            self.clouds = CloudApis(variables["AWS_ENDPOINT_URL"], self.own[REGION])
        self.reader = Reader(self.folder, variables)
        for name in (".kube/config", "prod.kubeconfig") if self.lab else ():
            self.reader.put(name, self.lab.plane.kubeconfig_file("lab"))
        return self

    def __exit__(self, *failure):
        return self.stack.__exit__(*failure)

    def localised(self, text):
        for theirs, own in (self.own | self.copied).items():
            text = text.replace(theirs, own)
        return text

    def reads_as(self, theirs, own):
        """Where the guide has the one text, the reader types the other."""
        self.copied[self.localised(theirs)] = own

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(self.localised(text))

    def edit(self, name, *hunks):
        for hunk in hunks:
            self.save(name, edited((self.folder / name).read_text(), self.localised(hunk)))

    def copy_fleet(self):
        for path in (FLEETS / self.cloud).iterdir():
            self.save(f"fleet/{path.name}", path.read_text())

    def type(self, line, status=0):
        output = self.reader.type(self.localised(line), status)
        for theirs, own in self.own.items():
            output = re.sub(re.escape(own) + r"(?!\d)", theirs, output)
        with open(self.folder / "transcript", "a") as transcript:
            transcript.write(f"$ {line}\n{output}")
        return output

    def check(self, command, compares):
        output = self.type(command.line, command.status)
        if compares and command.shown and not shows(output, command.shown):
            self.faults.append(f"$ {command.line}\n{output}")
        if (theirs := re.search(COPIED, "\n".join(command.shown))) and (own := re.search(COPIED, output)):
            self.copied[theirs[0]] = own[0]

    def follow(self, is_run, before):
        """`before` maps a pattern to what happens in the world before the first command that matches it.
        A section for both clouds shows the output on EKS, so on Azure only its exit statuses are checked."""
        events = dict(before)
        for heading, language, text in blocks_under_headings(self.page):
            if cloud_of(heading) not in (None, self.cloud) or heading in self.skipped:
                continue
            first, _, rest = text.partition("\n")
            if language == "yaml":
                self.save(first.removeprefix("# "), rest)
            elif language == "diff":
                self.edit(first.removeprefix("--- "), *rest.split("@@\n"))
            for command in commands_in(language, text):
                for pattern in [pattern for pattern in events if re.match(pattern, command.line)]:
                    events.pop(pattern)()
                if is_run(command):
                    self.check(command, compares=(cloud_of(heading) or "eks") == self.cloud)
        assert not events, "the guide has no such command"
        assert not self.faults, "the guide shows other output than this:\n" + "\n".join(self.faults)
