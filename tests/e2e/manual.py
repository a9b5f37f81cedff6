"""The code blocks of README.md and docs/, and a reader who types their commands."""
import collections
import os
import re
import shutil
import subprocess

from lab.managers import ROOT, drover_binary

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
NOWHERE = "http://127.0.0.1:9"
NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": NOWHERE, "AZURE_AUTHORITY_HOST": NOWHERE,
            "AZURE_RESOURCE_MANAGER_ENDPOINT": NOWHERE, "AZURE_POD_IDENTITY_AUTHORITY_HOST": NOWHERE}

# `shown` holds the lines that a console block prints under the command.
Command = collections.namedtuple("Command", "line shown")


def blocks(page):
    """(language, text) for each."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    found = []
    for language, text in blocks(page):
        for line in filter(None, map(str.strip, text.splitlines())):
            if language == "sh" or (language == "console" and line.startswith("$ ")):
                found.append(Command(re.sub(r"^\$ | +# .*", "", line), []))
            elif language == "console" and line != "...":
                found[-1].shown.append(line)
    return found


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
