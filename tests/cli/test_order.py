"""What `drover validate` says of drover/after."""
import pytest

from test_validate import faults


def groups(**afters):
    """Deployments by NAME or NAMESPACE_NAME, each with its value of drover/after."""
    documents = []
    for key, after in afters.items():
        namespace, _, name = key.rpartition("_")
        documents.append(f"""\
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {{name: {name}, namespace: {namespace or 'default'}, annotations: {{drover/after: "{after}"}}}}
spec:
  clusterName: demo
  selector: {{}}
  template:
    spec:
      clusterName: demo
      bootstrap: {{dataSecretName: join}}
      infrastructureRef: {{apiGroup: example.org, kind: BoxTemplate, name: box}}
""")
    return "---\n".join(documents)


def causes(text, **options):
    return [fault.split("metadata.annotations[drover/after]: ")[1] for fault in faults(text, **options)]


@pytest.mark.parametrize("afters, circle", [
    ({"a": "md/a"}, "a after a"),
    ({"a": "md/b", "b": "machinedeployment/a"}, "a after b after a"),
    ({"a": "md/b", "b": "md/e, md/c", "c": "md/d", "d": "md/b", "e": ""}, "b after c after d after b"),
    ({"one_web": "md/two/web", "two_web": "md/one/web"}, "web after web after web"),
    ({"a": "md/b,md/c", "b": "md/d", "c": "md/d", "d": ""}, None),
    ({"one_web": "md/two/web", "two_web": "mp/one/web"}, None),
])
def test_a_circle_is_refused(afters, circle):
    assert causes(groups(**afters)) == ([f"makes a circle, in which no group could start: {circle}"] if circle else [])


def test_a_long_circle_is_found_and_named_briefly():
    [cause] = causes(groups(**{f"g{i}": f"md/g{(i + 1) % 3000}" for i in range(3000)}))
    assert "circle" in cause and len(cause) < 600


@pytest.mark.parametrize("after", ["system", "ms/system", "md/", "md/a,,md/b", "md/a/b/c", "md/a md/b", "md/Web"])
def test_what_is_no_group_is_refused(after):
    [cause] = causes(groups(a=after))
    assert "is no group; write md/NAME or mp/NAME" in cause


def test_a_slip_in_a_name_gets_a_hint():
    assert causes(groups(web="md/sytsem", system=""), severity="warning") == [
        'MachineDeployment "sytsem" is not in the input; did you mean "system"?']
