#include "providers/azure/client/vm_parts.h"

#include <string.h>

enum {
    FAULT_DOMAINS = 2 /* Every region has at least that many. */
};

typedef struct {
    const char *name, *provider, *api;
    const char *user;    /* The path of the ID of what uses it. */
    const char *pattern; /* Of its name, in which %s is the virtual machine's. */
} part_type;

static const part_type disks = {"disks", "Microsoft.Compute", "2023-04-02", "managedBy", "%s_*"};
static const part_type interfaces = {"networkInterfaces", "Microsoft.Network", NETWORK_API,
                                     "properties.virtualMachine.id", "%s-nic*"};
static const part_type addresses = {"publicIPAddresses", "Microsoft.Network", NETWORK_API,
                                    "properties.ipConfiguration.id", "pip-%s"};
static const part_type availability_sets = {"availabilitySets", "Microsoft.Compute", COMPUTE_API,
                                            NULL, "*_*-as"};

static bool is_named_for(const part_type *type, const azure_target *target, const char *name)
{
    g_autofree char *pattern = g_strdup_printf(type->pattern, target->at.name);
    g_autofree char *lower_pattern = g_ascii_strdown(pattern, -1),
                    *lower = g_ascii_strdown(name, -1);
    return strchr(name, '/') == NULL && g_pattern_match_simple(lower_pattern, lower);
}

/* NULL unless `part` is named after the target. Parts are listed in an annotation, and an edit of
 * that must not delete other resources. */
static const part_type *type_of(const azure_target *target, const char *part)
{
    static const part_type *const types[] = {&disks, &interfaces, &addresses, &availability_sets};
    g_auto(GStrv) pieces = g_strsplit(part, "/", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(types) && g_strv_length(pieces) == 2; i++) {
        if (g_str_equal(pieces[0], types[i]->name) && is_named_for(types[i], target, pieces[1]))
            return types[i];
    }
    return NULL;
}

static const char *id_of(arena *memory, const azure_target *target, const part_type *type,
                         const char *part)
{
    return azure_resource_id(memory, target->at.subscription, target->at.group, "%s/%s",
                             type->provider, part);
}

/* `name` may be a whole ID, or NULL. */
static void add_part(json_t *parts, const azure_target *target, const part_type *type,
                     const char *name)
{
    g_autofree char *last = g_path_get_basename(nonempty_or(name, ""));
    g_autofree char *part = g_strconcat(type->name, "/", last, NULL);
    if (is_named_for(type, target, last) && !tree_contains(parts, part))
        json_array_append_new(parts, json_string(part));
}

static void add_named(json_t *parts, const azure_target *target, const part_type *type, char *name)
{
    add_part(parts, target, type, name);
    g_free(name);
}

static void add_disk(json_t *parts, const azure_target *target, const json_t *disk)
{
    if (!tree_is(disk, "deleteOption", "Delete"))
        add_part(parts, target, &disks, tree_string(disk, "name"));
}

void vm_parts_add_attached(json_t *parts, const azure_target *target, const virtual_machine *vm)
{
    const json_t *properties = tree_get(vm->resource, "properties");
    add_disk(parts, target, tree_get(properties, "storageProfile.osDisk"));
    tree_each(disk, tree_get(properties, "storageProfile.dataDisks"))
        add_disk(parts, target, disk);
    bool has_lasting_interface = false;
    tree_each(link, tree_get(properties, "networkProfile.networkInterfaces")) {
        if (tree_is(link, "properties.deleteOption", "Delete"))
            continue;
        has_lasting_interface = true;
        add_part(parts, target, &interfaces, tree_string(link, "id"));
    }
    if (has_lasting_interface)
        add_named(parts, target, &addresses, g_strconcat("pip-", target->at.name, NULL));
    add_part(parts, target, &availability_sets, tree_string(properties, "availabilitySet.id"));
}

void vm_parts_add_upstreams(json_t *parts, const azure_target *target,
                            const azure_machine_spec *spec)
{
    const char *name = target->at.name;
    add_named(parts, target, &disks, g_strconcat(name, "_OSDisk", NULL));
    tree_each(entry, spec->template.data_disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        add_named(parts, target, &disks, g_strconcat(name, "_", disk.name_suffix, NULL));
    }
    size_t count = json_array_size(spec->template.interfaces);
    if (count <= 1)
        add_named(parts, target, &interfaces, g_strconcat(name, "-nic", NULL));
    for (size_t i = 0; count > 1 && i < count; i++)
        add_named(parts, target, &interfaces, g_strdup_printf("%s-nic-%zu", name, i));
    if (spec->public_ip)
        add_named(parts, target, &addresses, g_strconcat("pip-", name, NULL));
}

const char *vm_parts_add_availability_set(arena *memory, json_t *parts, const azure_target *target,
                                          const char *group)
{
    const char *part =
        arena_printf(memory, "%s/%s_%s-as", availability_sets.name, target->at.cluster, group);
    add_part(parts, target, &availability_sets, part);
    return id_of(memory, target, &availability_sets, part);
}

/* For a while, a part may still name the deleted virtual machine or one of its interfaces. */
static bool is_another(const azure_target *target, const char *user)
{
    g_autofree char *name = g_regex_escape_string(target->at.name, -1);
    g_autofree char *own =
        g_strdup_printf("/virtualMachines/%s$|/networkInterfaces/%s-nic", name, name);
    return user != NULL && !g_regex_match_simple(own, user, G_REGEX_CASELESS, 0);
}

static bool is_used_by_another(const azure_target *target, const part_type *type,
                               const json_t *resource)
{
    tree_each(member, tree_get(resource, "properties.virtualMachines")) {
        if (is_another(target, tree_string(member, "id")))
            return true;
    }
    return type->user != NULL && is_another(target, tree_string(resource, type->user));
}

reconcile_result vm_parts_remove(const azure_work *work, json_t *parts)
{
    reconcile_context *ctx = work->ctx;
    arena *memory = ctx_arena(ctx);
    const azure_target *target = work->target;
    for (; json_array_size(parts) > 0; json_array_remove(parts, 0)) {
        const char *part = nonempty_or(json_string_value(json_array_get(parts, 0)), "");
        const part_type *type = type_of(target, part);
        if (type == NULL)
            continue;
        azure_call call = {.path =
                               azure_path(memory, id_of(memory, target, type, part), type->api)};
        const json_t *resource = azure_query(ctx, target, call, azure_sweep_period(0, true));
        if (!ctx_reads_complete(ctx))
            return result_incomplete(ctx);
        if (resource == NULL || is_used_by_another(target, type, resource))
            continue;
        call.method = "DELETE";
        if (!work->running)
            azure_work_start(work, azure_write_of(memory, "DeleteResource", part, call));
        return azure_work_result(work, "Deleting", arena_printf(memory, "deleting %s", part));
    }
    return result_settled();
}

reconcile_result availability_set_ensure(const azure_work *work, const char *id,
                                         const char *location, json_t *tags)
{
    arena *memory = ctx_arena(work->ctx);
    azure_call call = {.path = azure_path(memory, id, COMPUTE_API)};
    if (azure_query(work->ctx, work->target, call, azure_sweep_period(0, true)) != NULL)
        return result_settled();
    call.method = "PUT";
    call.only_in_tenant = true;
    call.body = arena_tree(memory, json_pack("{ss sO s{ss} s{si}}", "location", location, "tags",
                                             tags, "sku", "name", "Aligned", "properties",
                                             "platformFaultDomainCount", FAULT_DOMAINS));
    azure_work_start(work,
                     azure_write_of(memory, "CreateAvailabilitySet", strrchr(id, '/') + 1, call));
    return azure_work_result(work, "Creating", "creating its availability set");
}
