#include "providers/azure/client/virtual_machine.h"

#include "engine/permit.h"

#define STORAGE "properties.storageProfile"
#define NETWORK "properties.networkProfile"

static const record_field vm_fields[] = {
    FIELD(virtual_machine, resource, ""),
    FIELD(virtual_machine, etag, "etag"),
    FIELD(virtual_machine, principal, "identity.principalId"),
    FIELD(virtual_machine, priority, "properties.priority"),
    FIELD(virtual_machine, tags, "tags"),
};
static const record_type vm_record = RECORD_TYPE(virtual_machine, vm_fields);

bool virtual_machine_read(reconcile_context *ctx, const azure_target *target, GTimeSpan period,
                          virtual_machine *vm)
{
    arena *memory = ctx_arena(ctx);
    azure_call get = {.path = azure_path(memory, target->id, COMPUTE_API "&$expand=instanceView")};
    *vm = (virtual_machine){0};
    record_read(&vm_record, azure_query(ctx, target, get, period), vm);
    if (vm->resource != NULL)
        record_read(&azure_instance_record, arena_tree(memory, azure_read_instance(vm->resource)),
                    &vm->instance);
    return ctx_reads_complete(ctx);
}

const json_t *virtual_machine_list(reconcile_context *ctx, const azure_target *target, bool closely)
{
    arena *memory = ctx_arena(ctx);
    const char *all = azure_resource_id(memory, target->at.subscription, target->at.group,
                                        "Microsoft.Compute/virtualMachines");
    azure_call list = {.reading = READ_MACHINES,
                       .path = azure_path(memory, all, COMPUTE_API),
                       .may_be_forbidden = true};
    const json_t *found = ctx_query(ctx, (query_spec){AZURE_SERVICE, azure_request(target, list),
                                                      .period = azure_sweep_period(0, closely)})
                              .value;
    return json_is_object(found) ? found : NULL;
}

azure_target virtual_machine_named(arena *memory, const azure_target *target, const char *name)
{
    azure_target other = *target;
    other.at.name = name;
    other.id = azure_target_at(memory, &other.at, &other.credentials).id;
    return other;
}

/* Addresses */

static void add_address(json_t *all, const char *type, const char *address)
{
    if (is_nonempty(address))
        json_array_append_new(all, json_pack("{ss ss}", "type", type, "address", address));
}

static const json_t *read_linked(reconcile_context *ctx, const azure_target *target,
                                 const json_t *link)
{
    if (tree_string(link, "id") == NULL)
        return NULL;
    azure_call get = {.path = azure_path(ctx_arena(ctx), tree_string(link, "id"), NETWORK_API),
                      .may_be_forbidden = true};
    return azure_query(ctx, target, get, azure_sweep_period(0, false));
}

json_t *virtual_machine_addresses(reconcile_context *ctx, const azure_target *target,
                                  const virtual_machine *vm)
{
    json_t *all = arena_tree(ctx_arena(ctx), json_array());
    add_address(all, "InternalDNS", vm->instance.name);
    tree_each(link, tree_get(vm->resource, NETWORK ".networkInterfaces")) {
        tree_each(each, tree_get(read_linked(ctx, target, link), ADDRESSES)) {
            const json_t *public =
                read_linked(ctx, target, tree_get(each, "properties.publicIPAddress"));
            add_address(all, "InternalIP", tree_string(each, "properties.privateIPAddress"));
            add_address(all, "ExternalIP", tree_string(public, "properties.ipAddress"));
        }
    }
    return all;
}

/* Writes */

static void complete_disks(json_t *body, const char *name)
{
    json_t *os_disk = tree_unshare(body, STORAGE ".osDisk");
    tree_set(os_disk, "name", json_sprintf("%s_OSDisk", name));
    tree_set_string(os_disk, "deleteOption", "Delete");
    vm_correct_caching(os_disk);
    tree_each(disk, tree_get(body, STORAGE ".dataDisks"))
        tree_set_string(disk, "deleteOption", "Delete");
}

static void complete_interfaces(json_t *body, const azure_machine_spec *spec, const char *name)
{
    const json_t *all = tree_get(body, NETWORK ".networkInterfaceConfigurations");
    tree_set_string(body, NETWORK ".networkApiVersion", INTERFACE_API);
    tree_each(interface, all) {
        tree_set_string(interface, "properties.deleteOption", "Delete");
        tree_set(interface, "properties.enableIPForwarding", json_boolean(spec->ip_forwarding));
    }
    json_t *primary = tree_get(json_array_get(all, 0), "properties");
    if (json_array_size(spec->dns_servers) > 0)
        tree_set(primary, "dnsSettings.dnsServers", json_incref(spec->dns_servers));
    if (spec->public_ip)
        tree_set(json_array_get(tree_get(primary, "ipConfigurations"), 0),
                 "properties.publicIPAddressConfiguration",
                 json_pack("{ss+ s{ss} s{ss ss}}", "name", "pip-", name, "sku", "name", "Standard",
                           "properties", "publicIPAllocationMethod", "Static", "deleteOption",
                           "Delete"));
}

bool virtual_machine_create(arena *memory, virtual_machine_request wanted, azure_write *write,
                            GError **error)
{
    const azure_machine_spec *spec = wanted.spec;
    const azure_target *target = wanted.profile.target;
    if (spec->public_ip)
        wanted.profile.network.balancer = NULL; /* Outbound traffic uses the public address. */
    json_t *body = vm_profile_body(memory, &wanted.profile, "properties", error);
    if (body == NULL)
        return false;
    complete_disks(body, target->at.name);
    complete_interfaces(body, spec, target->at.name);
    tree_set(body, "tags", json_incref(wanted.tags));
    tree_set_string(body, "properties.hardwareProfile.vmSize", spec->template.size);
    tree_set_string(body, VM_OS_PROFILE ".computerName", target->at.name);
    tree_set_string(body, VM_OS_PROFILE ".customData", wanted.custom_data);
    tree_set(body, VM_OS_PROFILE ".allowExtensionOperations", json_boolean(!spec->no_extensions));
    tree_set_string(body, "properties.availabilitySet.id", wanted.availability_set);
    tree_set_string(body, "properties.virtualMachineScaleSet.id",
                    nonempty_or(spec->scale_set, NULL));
    tree_set_string(body, "properties.capacityReservation.capacityReservationGroup.id",
                    nonempty_or(spec->reservation_group, NULL));
    azure_call call = {.method = "PUT",
                       .path = azure_target_path(memory, target),
                       .body = body,
                       .only_if_absent = true,
                       .needs_login = azure_is_windows(&spec->template) ||
                                      !is_nonempty(spec->template.ssh_key)};
    *write = azure_write_of(memory, "CreateVirtualMachine", target->at.name, call);
    return true;
}

azure_write virtual_machine_retag(arena *memory, const azure_target *target,
                                  const virtual_machine *vm, json_t *tags)
{
    azure_call call = {.method = "PATCH",
                       .path = azure_target_path(memory, target),
                       .body = arena_tree(memory, json_pack("{sO}", "tags", tags)),
                       .if_match = vm->etag};
    return azure_write_of(memory, "TagVirtualMachine", target->at.name, call);
}

azure_write virtual_machine_delete(reconcile_context *ctx, const azure_target *target)
{
    arena *memory = ctx_arena(ctx);
    ctx_require_permit(ctx, azure_provider_id(memory, target->id));
    azure_call call = {.method = "DELETE",
                       .path = azure_path(memory, target->id, COMPUTE_API "&forceDeletion=true")};
    return azure_write_of(memory, "DeleteVirtualMachine", target->at.name, call);
}

bool virtual_machine_has_extension(const virtual_machine *vm, const json_t *extension)
{
    const json_t *found =
        tree_find(tree_get(vm->resource, "resources"), "name", tree_string(extension, "name"));
    return tree_is(found, "properties.provisioningState", "Succeeded");
}

azure_write virtual_machine_add_extension(arena *memory, const azure_target *target,
                                          const virtual_machine *vm, const json_t *extension)
{
    const char *name = tree_string(extension, "name");
    g_autofree char *machine = g_uri_escape_string(target->id, "/", false);
    json_t *body = json_pack("{sO* sO}", "location", tree_get(vm->resource, "location"),
                             "properties", tree_get(extension, "properties"));
    azure_call call = {.method = "PUT",
                       .path = arena_printf(memory, "%s/extensions/%s?api-version=" COMPUTE_API,
                                            machine, azure_escaped(memory, name)),
                       .body = arena_tree(memory, body)};
    return azure_write_of(memory, "AddExtension",
                          arena_printf(memory, "%s to %s", name, target->at.name), call);
}
