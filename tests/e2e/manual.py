"""The code blocks of README.md and docs/, and a reader who types their commands."""
import collections
import os
import re
import shutil
import subprocess

from lab.managers import ROOT, drover_binary

GUIDES = {f"guides/{path.name}": path for path in sorted((ROOT / "docs" / "guides").glob("*.md"))}
PAGES = {path.name: path for folder in ("reference", "internals")
         for path in sorted((ROOT / "docs" / folder).glob("*.md"))} | {"README.md": ROOT / "README.md"} | GUIDES
NOWHERE = "http://127.0.0.1:9"
NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": NOWHERE, "AZURE_AUTHORITY_HOST": NOWHERE,
            "AZURE_RESOURCE_MANAGER_ENDPOINT": NOWHERE, "AZURE_POD_IDENTITY_AUTHORITY_HOST": NOWHERE}

# `shown` holds the lines that a console block prints under the command, with "..." for those that it leaves out.
# `status` is 0 unless a comment says "exits with N".
Command = collections.namedtuple("Command", "line shown status", defaults=[0])
Block = collections.namedtuple("Block", "heading language text")


def blocks_under_headings(page):
    found, heading = [], ""
    for title, language, text in re.findall(r"^## ([^\n]+)|^ *```(\w*)\n(.*?)^ *```$", PAGES[page].read_text(),
                                            re.MULTILINE | re.DOTALL):
        if title:
            heading = title
        else:
            found.append(Block(heading, language, text))
    return found


def blocks(page):
    """(language, text) for each."""
    return [(block.language, block.text) for block in blocks_under_headings(page)]


def commands_in(language, text):
    found = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if language == "sh" or (language == "console" and line.startswith("$ ")):
            status = re.search(r" # exits with (\d)", line)
            found.append(Command(re.sub(r"^\$ | +# .*", "", line), [], int(status[1]) if status else 0))
        elif language == "console":
            found[-1].shown.append(line)
    return found


def commands(page):
    return [command for block in blocks(page) for command in commands_in(*block)]


class Reader:
    """Has drover, the examples and a folder of their own, and answers yes."""

    def __init__(self, folder, variables=NO_CLOUD):
        self.folder = folder
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "bin").mkdir()
        (folder / "bin" / "drover").symlink_to(os.path.abspath(drover_binary()))
        path = [str(folder / "bin"), os.environ.get("KUBEBUILDER_ASSETS"), os.environ["PATH"]]
        self.variables = {"HOME": str(folder), "PATH": os.pathsep.join(filter(None, path)), **variables}

    def put(self, name, source):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.folder / name)

    def type(self, line, status=0):
        """Returns all that the command prints."""
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", line], cwd=self.folder, env=self.variables, text=True,
                              input="y\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=400)
        assert done.returncode == status and "Sanitizer" not in done.stdout, f"$ {line}\n{done.stdout}"
        return done.stdout
