"""The IPAM kinds through the real webhooks, under drover's manager and, for comparison, under upstream's."""
import os
from pathlib import Path

import pytest

from lab import Lab
from lab.api import CORE, ApiError, dig, nest
from lab.fleet import CLUSTER_LABEL
from lab.managers import upstream_crds

GROUP = f"ipam.{CORE}"
VERSIONS = ["v1alpha1", "v1beta1", "v1beta2"]
PLURALS = {"IPAddress": "ipaddresses", "IPAddressClaim": "ipaddressclaims"}
POOL = {"apiGroup": GROUP, "kind": "InClusterIPPool", "name": "pool"}
UPSTREAM = Path(os.environ.get("CAPI_BIN_DIR", "/nonexistent")) / "capi-manager"


@pytest.fixture(scope="module", params=["drover", "upstream"])
def api(request):
    if request.param == "drover":
        yield request.getfixturevalue("lab").api
        return
    if not UPSTREAM.exists() or not upstream_crds():
        pytest.skip("needs Cluster API's manager in CAPI_BIN_DIR")
    with Lab() as lab:
        lab.run("upstream", str(UPSTREAM))
        yield lab.api


def path(kind, version, *rest):
    return "/".join([f"/apis/{GROUP}/{version}/namespaces/default/{PLURALS[kind]}", *rest])


def create(api, kind, version, name, spec, labels=None):
    return api.call("POST", path(kind, version), {"apiVersion": f"{GROUP}/{version}", "kind": kind, "spec": spec,
                                                  "metadata": {"name": name, "labels": labels or {}}})


def address(claim="unknown", **fields):
    return {"claimRef": {"name": claim}, "poolRef": POOL, "address": "192.0.2.10", "prefix": 24, **fields}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_claim_is_fulfilled_at_one_version_and_read_at_all(api, version):
    name, is_oldest = f"claim-{version}", version == "v1alpha1"
    create(api, "IPAddressClaim", version, name, {"poolRef": POOL, **({} if is_oldest else {"clusterName": "shop"})},
           {CLUSTER_LABEL: "shop"} if is_oldest else None)
    api.call("PATCH", path("IPAddressClaim", "v1beta1", name, "status"), nest("status.addressRef", {}))
    assert not dig(api.call("GET", path("IPAddressClaim", "v1beta2", name)), "status.addressRef")

    create(api, "IPAddress", version, name, address(name, gateway="192.0.2.1"))
    old = {"type": "Ready", "status": "True", "lastTransitionTime": "2030-01-01T00:00:00Z"}
    new = {**old, "reason": "Ready", "message": ""}
    api.call("PATCH", path("IPAddressClaim", "v1beta1", name, "status"),
             {"status": {"addressRef": {"name": name}, "conditions": [old], "v1beta2": {"conditions": [new]}}})
    api.call("PATCH", path("IPAddressClaim", "v1alpha1", name), nest("metadata.finalizers", ["example.org/a"]))

    oldest, _, stored = (api.call("GET", path("IPAddressClaim", each, name)) for each in VERSIONS)
    assert (oldest["metadata"]["labels"], oldest["spec"]) == ({CLUSTER_LABEL: "shop"}, {"poolRef": POOL})
    assert oldest["status"] == {"addressRef": {"name": name}, "conditions": [old]}
    assert stored["spec"] == {"clusterName": "shop", "poolRef": POOL}
    assert stored["status"] == {"addressRef": {"name": name}, "conditions": [new],
                                "deprecated": {"v1beta1": {"conditions": [old]}}}
    assert bool(dig(stored, "metadata.labels")) == is_oldest and not dig(stored, "metadata.annotations")
    for each in VERSIONS:
        assert api.call("GET", path("IPAddress", each, name))["spec"] == address(name, gateway="192.0.2.1")

    for kind in PLURALS:
        with pytest.raises(ApiError, match="immutable|cannot be changed"):
            api.call("PATCH", path(kind, version, name), nest("spec.poolRef.name", "other"))
    with pytest.raises(ApiError, match="spec.poolRef"):
        create(api, "IPAddress", version, "stray", address(name, poolRef={**POOL, "name": "other"}))


@pytest.mark.parametrize("fields, refused", [
    ({"prefix": 0}, None),
    ({"address": "2001:db8::1", "prefix": 128, "gateway": "fe80::1%eth0"}, None),
    ({"address": "::ffff:192.0.2.10", "prefix": 96}, None),
    ({"address": "192.0.2.10/24"}, "spec.address"),
    ({"address": "192.0.2.010"}, "spec.address"),
    ({"address": "192.0.2.10%eth0"}, "spec.address"),
    ({"gateway": "router"}, "spec.gateway"),
    ({"prefix": 33}, "spec.prefix"),
    ({"prefix": -1}, "spec.prefix"),
    ({"address": "2001:db8::1", "prefix": 129}, "spec.prefix"),
])
def test_addresses(api, fields, refused):
    if refused:
        with pytest.raises(ApiError, match=refused):
            create(api, "IPAddress", "v1beta1", "tried", address(**fields))
    else:
        assert create(api, "IPAddress", "v1beta1", "tried", address(**fields))["spec"] == address(**fields)
        api.call("DELETE", path("IPAddress", "v1beta1", "tried"))
