"""Other people's manifests, which lie beside the repository, and values for their placeholders."""
import re
from pathlib import Path

import yaml

SHARED = Path(__file__).resolve().parents[3] / "shared"
MANIFESTS = SHARED / "upstream" / "manifests"

VALUES = {
    r"KUBERNETES_VERSION": "v1.34.0",
    r"RKE2_VERSION": "v1.34.0+rke2r1",
    r".*_COUNT": "2",
    r".*NAMESPACE": "default",
    r"AWS_REGION": "eu-west-1",
    r"AWS_AVAILABILITY_ZONE": "eu-west-1a",
    r"AWS_AMI_ID": "ami-0123456789abcdef0",
    r"AWS_SUBNET": "subnet-0123456789abcdef0",
    r"AWS_.*_MACHINE_TYPE": "m5.large",
    r"AZURE_.*_MACHINE_TYPE": "Standard_D2s_v3",
    r"AZURE_.*_ID": "00000000-0000-0000-0000-000000000001",
    r"USER_.*IDENTITY.*": "azure:///subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo"
                          "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/demo",
    r".*": "demo",
}


def sample_files():
    return sorted(path for path in MANIFESTS.glob("*/*") if path.suffix in (".yaml", ".json"))


def variables_for(path):
    """A value for each placeholder that has no default."""
    names = re.findall(r"\$\{\s*(\w+)\s*\}", path.read_text())
    return {name: next(value for pattern, value in VALUES.items() if re.fullmatch(pattern, name)) for name in names}


def rendered(path, **given):
    """The text with its placeholders filled, innermost first."""
    text, values = path.read_text().replace("$$", "\0"), {**variables_for(path), **given}
    count = 1
    while count:
        text, count = re.subn(r"\$\{\s*(\w+)\s*(?::?[=-]([^{}]*))?\}", lambda m: values.get(m[1], m[2]), text)
    return text.replace("\0", "$")


class Loader(yaml.CSafeLoader):
    """Leaves dates as the strings that they are to kubectl."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_yaml_str)


def objects_in(text):
    documents = filter(None, yaml.load_all(text, Loader))
    return [item for document in documents for item in document.get("items", [document])]
