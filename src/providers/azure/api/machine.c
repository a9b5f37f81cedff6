#include "providers/azure/api/machine.h"

#include <string.h>

#include "providers/azure/api/rules.h"

#define TEMPLATE_SPEC "spec.template.spec"

enum {
    LONGEST_WINDOWS_NAME = 15,
    WINDOWS_NAME_HEAD = 9,
    WINDOWS_NAME_TAIL = 5,
};

static const record_field spec_fields[] = {
    NESTED(azure_machine_spec, template, "", &azure_template_record),
    NESTED(azure_machine_spec, identity, "", &azure_vm_identity_record),
    FIELD(azure_machine_spec, zone, "failureDomain"),
    FIELD(azure_machine_spec, tags, "additionalTags"),
    FIELD(azure_machine_spec, dns_servers, "dnsServers"),
    FIELD(azure_machine_spec, public_ip, "allocatePublicIP"),
    FIELD(azure_machine_spec, ip_forwarding, "enableIPForwarding"),
    FIELD(azure_machine_spec, no_extensions, "disableExtensionOperations"),
    FIELD(azure_machine_spec, reservation_group, "capacityReservationGroupID"),
    FIELD(azure_machine_spec, scale_set, "virtualMachineScaleSetID"),
};
static const record_type spec_record = RECORD_TYPE(azure_machine_spec, spec_fields);

static const record_field machine_fields[] = {
    FIELD(azure_machine, provider_id, "spec.providerID"),
    NESTED(azure_machine, spec, "spec", &spec_record),
    FIELD(azure_machine, ready, "status.ready"),
    FIELD(azure_machine, state, "status.vmState"),
    FIELD(azure_machine, addresses, "status.addresses"),
    FIELD(azure_machine, failure_reason, "status.failureReason"),
    FIELD(azure_machine, failure_message, "status.failureMessage"),
};

const char *azure_machine_vm_name(arena *memory, const azure_machine *obj)
{
    if (is_nonempty(obj->provider_id))
        return arena_text(memory, g_path_get_basename(obj->provider_id));
    if (meta_annotation(&obj->meta, ANNOTATION_AZURE_ADOPTING) != NULL)
        return arena_copy(memory, meta_annotation(&obj->meta, ANNOTATION_AZURE_ADOPTING));
    const char *name = obj->meta.name;
    size_t length = strlen(name);
    if (!azure_is_windows(&obj->spec.template) || length <= LONGEST_WINDOWS_NAME)
        return name;
    int head = WINDOWS_NAME_HEAD - (name[WINDOWS_NAME_HEAD - 1] == '-');
    return arena_printf(memory, "%.*s-%s", head, name, name + length - WINDOWS_NAME_TAIL);
}

static const char *vm_key(arena *memory, const void *record)
{
    return arena_text(memory, g_ascii_strdown(azure_machine_vm_name(memory, record), -1));
}

const api_kind azure_machine_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureMachine",
    "azuremachines",
    "v1beta1",
    .record = &(const record_type)RECORD_TYPE(azure_machine, machine_fields),
    .lookup_key = vm_key,
};

static const record_field template_fields[] = {
    NESTED(azure_machine_template, spec, TEMPLATE_SPEC, &spec_record),
    FIELD(azure_machine_template, capacity, "status.capacity"),
    FIELD(azure_machine_template, architecture, "status.nodeInfo.architecture"),
    FIELD(azure_machine_template, operating_system, "status.nodeInfo.operatingSystem"),
};

const api_kind azure_machine_template_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureMachineTemplate",
    "azuremachinetemplates",
    "v1beta1",
    .record = &(const record_type)RECORD_TYPE(azure_machine_template, template_fields),
};

static void check_resource_id(const review *r, const char *path)
{
    if (!g_str_has_prefix(nonempty_or(tree_string(r->object, path), "/subscriptions/"),
                          "/subscriptions/"))
        review_reject(r, path, "must be a resource ID, which starts with /subscriptions/");
}

static void check_spec(const review *r, const char *path)
{
    g_autoptr(arena) memory = arena_new();
    azure_machine_spec spec;
    record_read(&spec_record, tree_get(r->object, path), &spec);
    azure_check_template(r, path, &spec.template);
    azure_check_identity(r, path, &spec.identity);
    azure_check_tags(r, arena_printf(memory, "%s.additionalTags", path));
    check_resource_id(r, arena_printf(memory, "%s.capacityReservationGroupID", path));
    check_resource_id(r, arena_printf(memory, "%s.virtualMachineScaleSetID", path));
    if (spec.no_extensions && json_array_size(spec.template.extensions) > 0)
        review_reject(r, arena_printf(memory, "%s.vmExtensions", path),
                      "cannot be used with disableExtensionOperations");
}

static void check_machine(const review *r)
{
    check_spec(r, "spec");
}

static void check_machine_update(const review *r)
{
    json_auto_t *fields = json_object();
    json_object_update(fields, tree_get(r->old, "spec"));
    json_object_update(fields, tree_get(r->object, "spec"));
    tree_each_member(field, value, fields) {
        g_autofree char *path = g_strconcat("spec.", field, NULL);
        if (g_str_equal(field, "providerID"))
            review_immutable_once_set(r, path);
        else if (!g_str_equal(field, "additionalTags"))
            review_immutable(r, path);
    }
}

const kind_rules azure_machine_rules = {
    &azure_machine_kind,
    {{"v1alpha3"}, {"v1alpha4"}, {"v1beta1"}},
    .check = check_machine,
    .check_update = check_machine_update,
};

static void check_template(const review *r)
{
    static const char *const unique[] = {TEMPLATE_SPEC ".providerID",
                                         TEMPLATE_SPEC ".roleAssignmentName",
                                         TEMPLATE_SPEC ".systemAssignedIdentityRole.name"};
    check_spec(r, TEMPLATE_SPEC);
    for (size_t i = 0; i < G_N_ELEMENTS(unique); i++) {
        if (is_nonempty(tree_string(r->object, unique[i])))
            review_reject(r, unique[i], "belongs to one machine, not to a template");
    }
}

const kind_rules azure_machine_template_rules = {
    &azure_machine_template_kind,
    {{"v1alpha3"}, {"v1alpha4"}, {"v1beta1"}},
    .check = check_template,
    .check_update = review_immutable_template,
};
