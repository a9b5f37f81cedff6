#include "providers/aws/api/machine.h"

#include <string.h>

#define TEMPLATE_SPEC "spec.template.spec"

static const record_field machine_fields[] = {
    FIELD(aws_machine, provider_id, "spec.providerID"),
    FIELD(aws_machine, instance_id, "spec.instanceID"),
    NESTED(aws_machine, instance, "spec", &aws_instance_record),
    FIELD(aws_machine, tags, "spec.additionalTags"),
    FIELD(aws_machine, subnet, "spec.subnet"),
    FIELD(aws_machine, group_overrides, "spec.securityGroupOverrides"),
    FIELD(aws_machine, interfaces, "spec.networkInterfaces"),
    FIELD(aws_machine, interface_type, "spec.networkInterfaceType"),
    FIELD(aws_machine, public_ip, "spec.publicIP"),
    FIELD(aws_machine, primary_ipv6, "spec.assignPrimaryIPv6"),
    FIELD(aws_machine, tenancy, "spec.tenancy"),
    FIELD(aws_machine, placement_group, "spec.placementGroupName"),
    FIELD(aws_machine, partition, "spec.placementGroupPartition"),
    FIELD(aws_machine, host_id, "spec.hostID"),
    FIELD(aws_machine, host_affinity, "spec.hostAffinity"),
    FIELD(aws_machine, confidential_compute, "spec.cpuOptions.confidentialCompute"),
    FIELD(aws_machine, nested_virtualization, "spec.cpuOptions.nestedVirtualization"),
    FIELD(aws_machine, ignition, "spec.ignition"),
    FIELD(aws_machine, uncompressed, "spec.uncompressedUserData"),
    FIELD(aws_machine, unprotected, "spec.cloudInit.insecureSkipSecretsManager"),
    FIELD(aws_machine, secret_backend, "spec.cloudInit.secureSecretsBackend"),
    FIELD(aws_machine, secret_prefix, "spec.cloudInit.secretPrefix"),
    FIELD(aws_machine, secret_count, "spec.cloudInit.secretCount"),

    FIELD(aws_machine, ready, "status.ready"),
    FIELD(aws_machine, interruptible, "status.interruptible"),
    FIELD(aws_machine, state, "status.instanceState"),
    FIELD(aws_machine, addresses, "status.addresses"),
    FIELD(aws_machine, failure_reason, "status.failureReason"),
    FIELD(aws_machine, failure_message, "status.failureMessage"),
};

json_t *aws_address(const char *type, const char *address)
{
    return json_pack("{ssss}", "type", type, "address", address);
}

const char *aws_instance_id_of(const char *provider_id)
{
    const char *slash = provider_id != NULL ? strrchr(provider_id, '/') : NULL;
    return slash != NULL && slash[1] != '\0' ? slash + 1 : NULL;
}

static const char *instance_key(G_GNUC_UNUSED arena *memory, const void *record)
{
    const aws_machine *machine = record;
    return machine->provider_id != NULL ? aws_instance_id_of(machine->provider_id)
                                        : meta_annotation(&machine->meta, ANNOTATION_AWS_ADOPTING);
}

const api_kind aws_machine_kind = {
    INFRASTRUCTURE_GROUP,
    "AWSMachine",
    "awsmachines",
    "v1beta2",
    {"awsm"},
    .record = &(const record_type)RECORD_TYPE(aws_machine, machine_fields),
    .lookup_key = instance_key,
};

static const record_field template_fields[] = {
    FIELD(aws_machine_template, instance_type, TEMPLATE_SPEC ".instanceType"),
    FIELD(aws_machine_template, cpus, "status.capacity.cpu"),
    FIELD(aws_machine_template, memory, "status.capacity.memory"),
    FIELD(aws_machine_template, architecture, "status.nodeInfo.architecture"),
    FIELD(aws_machine_template, operating_system, "status.nodeInfo.operatingSystem"),
};

void aws_template_set_gpus(aws_machine_template *template, int count)
{
    json_object_set_new(tree_ensure_object(template->meta.tree, "status.capacity"),
                        "nvidia.com/gpu", json_sprintf("%d", count));
}

const api_kind aws_machine_template_kind = {
    INFRASTRUCTURE_GROUP,
    "AWSMachineTemplate",
    "awsmachinetemplates",
    "v1beta2",
    {"awsmt"},
    .record = &(const record_type)RECORD_TYPE(aws_machine_template, template_fields),
};

/* Rejects `field` of the spec at `path` if it says anything. */
static void forbid(const review *r, const char *path, const char *field, const char *why)
{
    g_autofree char *full = g_strconcat(path, ".", field, NULL);
    const json_t *value = tree_get(r->object, full);
    if (json_is_true(value) || json_integer_value(value) != 0 || json_string_length(value) > 0 ||
        json_array_size(value) > 0 || json_object_size(value) > 0)
        review_reject(r, full, "%s", why);
}

static void check_spec(const review *r, const char *path)
{
    static const char *const set_by_interface[] = {"subnet", "publicIP", "networkInterfaceType"};
    g_autoptr(arena) memory = arena_new();
    const json_t *spec = tree_get(r->object, path);
    const char *subnet = arena_printf(memory, "%s.subnet", path);
    aws_check_instance(r, path);
    aws_check_reference(r, subnet, tree_get(r->object, subnet));
    aws_check_machine_tags(r, arena_printf(memory, "%s.additionalTags", path));
    aws_check_ignition(r, arena_printf(memory, "%s.ignition", path));

    forbid(r, path, "elasticIpPool", "drover does not allocate Elastic IP addresses");
    if (tree_get(spec, "dynamicHostAllocation") != NULL)
        review_reject(r, arena_printf(memory, "%s.dynamicHostAllocation", path),
                      "drover does not allocate dedicated hosts: name one in hostID");
    if (!tree_is(spec, "tenancy", "host"))
        forbid(r, path, "hostID", "needs tenancy: host");
    if (!is_nonempty(tree_string(spec, "placementGroupName")))
        forbid(r, path, "placementGroupPartition", "needs a placementGroupName");
    if (tree_bool(spec, "cloudInit.insecureSkipSecretsManager"))
        forbid(r, path, "cloudInit.secureSecretsBackend",
               "cannot be used with insecureSkipSecretsManager");
    if (json_array_size(tree_get(spec, "networkInterfaces")) == 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(set_by_interface); i++)
        forbid(r, path, set_by_interface[i], "cannot be used with networkInterfaces");
}

static void check_machine(const review *r)
{
    check_spec(r, "spec");
}

static json_t *fixed_part(const json_t *object)
{
    static const char *const changeable[] = {
        "providerID",
        "instanceID",
        "additionalTags",
        "additionalSecurityGroups",
        "cloudInit.secretPrefix",
        "cloudInit.secretCount",
        "cloudInit.secureSecretsBackend",
        "privateDnsName.enableResourceNameDnsARecord",
        "privateDnsName.enableResourceNameDnsAAAARecord",
    };
    json_t *spec = tree_copy(tree_get(object, "spec"));
    for (size_t i = 0; i < G_N_ELEMENTS(changeable); i++)
        tree_set(spec, changeable[i], NULL);
    if (json_object_size(tree_get(spec, "cloudInit")) == 0)
        tree_set(spec, "cloudInit", NULL);
    return spec;
}

static void check_machine_update(const review *r)
{
    json_auto_t *before = fixed_part(r->old);
    json_auto_t *after = fixed_part(r->object);
    json_auto_t *both = json_copy(before);
    json_object_update(both, after);
    tree_each_member(field, value, both) {
        g_autofree char *path = g_strconcat("spec.", field, NULL);
        if (!tree_equal(json_object_get(before, field), json_object_get(after, field)))
            review_reject(r, path, "cannot be changed: replace the machine");
    }
}

const kind_rules aws_machine_rules = {
    &aws_machine_kind,
    AWS_VERSIONS(),
    .check = check_machine,
    .check_update = check_machine_update,
};

static void check_template(const review *r)
{
    static const char *const outputs[] = {"providerID", "instanceID", "cloudInit.secretPrefix",
                                          "cloudInit.secretCount"};
    check_spec(r, TEMPLATE_SPEC);
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        forbid(r, TEMPLATE_SPEC, outputs[i], "belongs to one machine, not to a template");
}

const kind_rules aws_machine_template_rules = {
    &aws_machine_template_kind,
    AWS_VERSIONS(),
    .check = check_template,
    .check_update = review_immutable_template,
};
