"""What the state file keeps of a Secret, and when its values are needed."""
import json
import sqlite3
from contextlib import closing

import pytest

from workspace import FIXTURES, document, fleet


def leaky():
    secret = document("v1", "Secret", "leaky", stringData={"value": "MARKED-value"})
    secret["metadata"].update(annotations={"kapp.k14s.io/original": "MARKED-copy", "drover/note": "MARKED-own"},
                              labels={"token": "MARKED-label", "cluster.x-k8s.io/cluster-name": "lab"})
    return secret


def test_only_what_is_known_to_be_harmless_is_kept(here):
    shown = here.run("apply", "-f", here.write([leaky()]), "--cloud", "simulated")
    assert b"MARKED" not in here.state_bytes()
    assert "unchanged" in here.apply("fleet.yaml").stdout
    edited = json.loads(json.dumps(leaky()).replace("MARKED", "MARKED-again"))
    assert "MARKED" not in str((shown, here.get("secrets"), here.plan([edited])))
    assert here.get("secrets")[0]["metadata"]["labels"] == {"cluster.x-k8s.io/cluster-name": "lab"}


@pytest.mark.parametrize("fields, fault", [
    ({"stringdata": {"value": "MARKED"}}, 'stringdata: unknown field; did you mean "stringData"?'),
    ({"spec": {"value": "MARKED"}}, "spec: unknown field"),
    ({"data": {"value": "MARKED in clear"}}, "data.value: must be in base64"),
    ({"stringData": {"value": {"token": "MARKED"}}}, "stringData.value: must be a string"),
    ({"stringData": "MARKED"}, "stringData: must be a mapping"),
])
def test_a_malformed_secret_is_refused_unquoted(here, fields, fault):
    source = here.write([document("v1", "Secret", "typo", **fields)])
    for shown in here.run("validate", source, status=1).stdout, here.apply(source, status=1).stderr:
        assert fault in shown and "MARKED" not in shown


def test_wrapped_base64_and_encrypted_files_are_valid(here):
    here.run("validate", here.write([document("v1", "Secret", "a", data={"value": "YWJj\nZA==\n"}),
                                     document("v1", "Secret", "b", data={"value": "ENC[x]"}, sops={})]))


def checksum(columns):
    total = 0x811c9dc5
    for byte in "".join(columns).encode():
        total = (total ^ byte) * 0x01000193 % 2**32
    return f"{total:08x}"


def store_in_clear(here):
    """As 0.1.0 did, on an SQLite that leaves deleted rows in its free pages."""
    with closing(sqlite3.connect(here.state)) as database, database:
        database.execute("PRAGMA secure_delete = OFF")
        *columns, body, _ = database.execute("SELECT * FROM objects WHERE kind = 'Secret'").fetchone()
        body = json.dumps({**json.loads(body), "stringdata": {"value": "MARKED-row"}})
        database.execute("UPDATE objects SET body = ?, checksum = ? WHERE kind = 'Secret'",
                         (body, checksum([*columns, body])))
        database.execute("INSERT INTO loose VALUES ('gone', ?)", ("MARKED-deleted " * 2000,))
        database.execute("DELETE FROM loose WHERE key = 'gone'")
        database.execute("UPDATE settings SET value = value + 1 WHERE name = 'resource-version'")
    assert b"MARKED-row" in here.state_bytes() and b"MARKED-deleted" in here.state_bytes()


def test_what_an_earlier_release_stored_is_scrubbed(here):
    here.apply(fleet())
    machines = here.machines()
    store_in_clear(here)
    assert "MARKED" not in str(here.get("secrets"))
    here.run("backup", "copy.db")
    assert b"MARKED" not in (here.folder / "copy.db").read_bytes()
    here.apply("fleet.yaml")
    assert b"MARKED" not in here.state_bytes() and here.machines() == machines


@pytest.mark.parametrize("flags", [["--yes"], []])
@pytest.mark.parametrize("example", ["aws-deployment", "aws-pool", "azure-scale-set", "azure-deployment"])
def test_delete_needs_no_bootstrap_data(here, example, flags):
    text = (FIXTURES / f"{example}-with-secret.yaml").read_text()
    (here.folder / "fleet.yaml").write_text(text.replace("stringData:\n", "stringData:\n  token: ${TOKEN}\n"))
    here.variables = {"TOKEN": "last-months"}
    here.apply("fleet.yaml")
    here.variables = {}
    here.run("delete", "-f", "fleet.yaml", *flags, stdin="y\n")
    assert [here.get(kind) for kind in ("nodes", "machines", "clusters", "secrets")] == [[]] * 4


def test_delete_of_one_group_needs_no_bootstrap_data_of_another(here):
    other = fleet()[3]
    other["metadata"]["name"] = "other"
    here.apply(fleet() + [other])
    (here.folder / "fleet.yaml").unlink()
    here.run("delete", "-f", here.write([other], "other.yaml"), "--yes")
    assert len(here.machines()) == 3


@pytest.mark.parametrize("metadata", [{"name": "web${UNSET}"}, {"name": "web", "namespace": "${UNSET}"},
                                      {"name": "web", "namespace": "${EMPTY}"}, {"name": "web", "namespce": "a"}])
def test_delete_must_be_sure_which_object_is_meant(here, metadata):
    here.apply(fleet())
    here.variables = {"EMPTY": ""}
    source = here.write([{**fleet()[3], "metadata": metadata}], "other.yaml")
    assert "metadata.name" in here.run("delete", "-f", source, "--yes", status=1).stderr
    assert len(here.machines()) == 3


def test_secrets_are_read_again_although_their_file_has_faults_elsewhere(here):
    documents = fleet(version="${VERSION}")
    here.variables = {"VERSION": "v1.33.0"}
    here.apply(documents)
    here.variables = {}
    here.run("rollout", "restart", "md/web", "--yes")
