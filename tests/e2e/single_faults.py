"""Objects that differ from a valid one in a single field, made by walking an OpenAPI schema."""

LONGEST_TRIED = 1100


def valid_specs(api_version):
    """For each kind that drover owns."""
    def reference(name):
        group = {"apiGroup": "example.org"} if api_version.endswith("v1beta2") else {"apiVersion": "example.org/v1"}
        return {**group, "kind": "Box", "name": name}

    machine = {"clusterName": "demo", "bootstrap": {"dataSecretName": "join"}, "infrastructureRef": reference("web")}
    group = {"clusterName": "demo", "template": {"spec": machine}}
    pool = {"apiGroup": "example.org", "kind": "Pool", "name": "web"}
    instance = {"instanceType": "m5.large"}
    vm = {"vmSize": "Standard_D2s_v3", "osDisk": {"osType": "Linux"}}
    return {
        "Cluster": {"paused": False},
        "Machine": machine,
        "MachineSet": {**group, "selector": {}},
        "MachineDeployment": {**group, "selector": {}},
        "MachinePool": group,
        "MachineHealthCheck": {"clusterName": "demo", "selector": {"matchLabels": {"pool": "web"}}},
        "MachineDrainRule": {"drain": {"behavior": "Drain"}},
        "ClusterResourceSet": {"clusterSelector": {"matchLabels": {"cni": "web"}},
                               "resources": [{"kind": "ConfigMap", "name": "web"}]},
        "ClusterResourceSetBinding": {"clusterName": "demo"},
        "IPAddressClaim": {"poolRef": pool},
        "IPAddress": {"poolRef": pool, "claimRef": {"name": "web"}, "address": "192.0.2.10", "prefix": 24},
        "AWSMachine": instance,
        "AWSMachineTemplate": {"template": {"spec": instance}},
        "AWSMachinePool": {"minSize": 1, "maxSize": 3, "awsLaunchTemplate": instance},
        "AWSManagedMachinePool": {"eksNodegroupName": "web"},
        "AzureMachine": vm,
        "AzureMachineTemplate": {"template": {"spec": vm}},
        "AzureMachinePool": {"location": "westeurope", "template": vm},
        "AzureMachinePoolMachine": {"providerID": "azure:///a", "instanceID": "0"},
        "AzureManagedMachinePool": {"mode": "User", "sku": "Standard_D2s_v3"},
    }


def plausible(schema):
    """The least that a field can be given. The server judges whether it is valid."""
    if "enum" in schema:
        return schema["enum"][-1]
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        needed = schema.get("required") or list(fields)[:schema.get("minProperties", 0)]
        return {name: plausible(fields[name]) for name in needed}
    if schema.get("type") == "array":
        return [plausible(schema["items"])]
    if schema.get("type") == "string":
        return {"date-time": "2030-01-31T22:00:00Z", "byte": "YQ=="}.get(schema.get("format"), "abc")
    return True if schema.get("type") == "boolean" else schema.get("minimum", 1)


def slips(schema, present):
    """(what is wrong, the value) for one field."""
    kind = schema.get("type")
    yield "plausible", present
    yield "wrong type", {"string": 1, "array": "a", "object": "a", None: True}.get(kind, "1")
    if kind == "object":
        yield "unknown field", {**present, "bogus": 1}
        yield "empty", {}
        for name in schema.get("required", []):
            yield f"without {name}", {key: value for key, value in present.items() if key != name}
    if kind == "array":
        yield "empty", []
        yield "repeated item", present * 2
        if schema.get("maxItems", LONGEST_TRIED) < LONGEST_TRIED:
            yield "too many", present * (schema["maxItems"] + 1)
    if kind == "string":
        yield "empty", ""
        if schema.keys() & {"enum", "pattern", "format"}:
            yield "malformed", "?!"
        if schema.get("maxLength", LONGEST_TRIED) < LONGEST_TRIED:
            yield "too long", "a" * (schema["maxLength"] + 1)
    if kind == "integer":
        yield "fraction", 1.5
        yield "too small", schema.get("minimum", 0) - 1
        yield "too large", schema.get("maximum", 2 ** 31 - 1) + 1


def variants(schema, present, path):
    """(path, what is wrong, a replacement for `present`)."""
    yield from ((path, what, value) for what, value in slips(schema, present))
    if schema.get("type") == "array":
        for inner, what, value in variants(schema["items"], present[0], path + "[0]"):
            yield inner, what, [value]
    fields = dict(schema.get("properties", {}))
    if isinstance(schema.get("additionalProperties"), dict):
        fields["key"] = schema["additionalProperties"]
    for name, field in fields.items():
        # drover refuses every topology.
        if name != "topology":
            for inner, what, value in variants(field, present.get(name, plausible(field)), f"{path}.{name}"):
                yield inner, what, {**present, name: value}


def mutations(base, schema):
    """(path, what is wrong, object)."""
    for path, what, spec in variants(schema["properties"]["spec"], base["spec"], "spec"):
        yield path, what, {**base, "spec": spec}
    for what, metadata in {"name": {"name": "Web_1"}, "no name": {}, "field": {"name": "a", "label": {}},
                           "label": {"name": "a", "labels": {"a": "b c"}},
                           "annotation": {"name": "a", "annotations": {"a": 1}}}.items():
        yield "metadata", what, {**base, "metadata": metadata}
    yield "status", "unknown field", {**base, "status": {"bogus": 1}}
    for name, field in schema["properties"].get("status", {}).get("properties", {}).items():
        for what, value in list(slips(field, plausible(field)))[:2]:
            yield f"status.{name}", what, {**base, "status": {name: value}}
