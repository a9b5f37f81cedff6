#include "providers/azure/client/scale_set.h"

#include <string.h>

#include "engine/permit.h"

static const record_field set_fields[] = {
    FIELD(scale_set, resource, ""),
    FIELD(scale_set, state, "properties.provisioningState"),
    FIELD(scale_set, etag, "etag"),
    FIELD(scale_set, size, "sku.name"),
    FIELD(scale_set, capacity, "sku.capacity"),
    FIELD(scale_set, orchestration, "properties.orchestrationMode"),
    FIELD(scale_set, principal, "identity.principalId"),
    FIELD(scale_set, tags, "tags"),
    FIELD(scale_set, zones, "zones"),
    FIELD(scale_set, image, PROFILE ".storageProfile.imageReference"),
};
static const record_type set_record = RECORD_TYPE(scale_set, set_fields);

static const char *instance_list_path(arena *memory, const azure_target *target, bool flexible)
{
    const char *query = COMPUTE_API "&$expand=instanceView";
    if (!flexible)
        return azure_path(memory, arena_printf(memory, "%s/virtualMachines", target->id), query);
    const char *filter = arena_printf(memory, "'virtualMachineScaleSet/id' eq '%s'", target->id);
    return azure_path(memory,
                      azure_resource_id(memory, target->at.subscription, target->at.group,
                                        "Microsoft.Compute/virtualMachines"),
                      arena_printf(memory, "%s&$filter=%s", query, azure_escaped(memory, filter)));
}

bool scale_set_read(reconcile_context *ctx, const azure_target *target, bool closely,
                    scale_set *set)
{
    arena *memory = ctx_arena(ctx);

    *set = (scale_set){0};
    record_read(&set_record, azure_read_target(ctx, target, closely), set);
    if (set->resource == NULL)
        return ctx_reads_complete(ctx);

    bool flexible = g_strcmp0(set->orchestration, "Flexible") == 0;
    azure_call list = {.reading = READ_INSTANCES,
                       .path = instance_list_path(memory, target, flexible)};
    set->instances = azure_query(ctx, target, list, azure_sweep_period(set->capacity, closely));
    return ctx_reads_complete(ctx);
}

size_t scale_set_count_other_images(const scale_set *set)
{
    g_autofree char *image = azure_image_key(set->image);
    size_t count = 0;
    tree_each_member(id, entry, set->instances) {
        azure_instance instance;
        record_read(&azure_instance_record, entry, &instance);
        count += instance.image != NULL && !g_str_equal(instance.image, image);
    }
    return count;
}

static const char *instance_resource(arena *memory, const azure_target *target, const char *id)
{
    if (!target->at.flexible)
        return arena_printf(memory, "%s/virtualMachines/%s", target->id, id);
    return azure_resource_id(memory, target->at.subscription, target->at.group,
                             "Microsoft.Compute/virtualMachines/%s", id);
}

bool scale_set_lacks_instance(reconcile_context *ctx, const azure_target *target, const char *id)
{
    arena *memory = ctx_arena(ctx);
    azure_call get = {.path =
                          azure_path(memory, instance_resource(memory, target, id), COMPUTE_API)};
    return azure_query(ctx, target, get, azure_sweep_period(0, false)) == NULL &&
           ctx_reads_complete(ctx);
}

const char *scale_set_provider_id(arena *memory, const azure_target *target,
                                  const char *instance_id)
{
    return azure_provider_id(memory, instance_resource(memory, target, instance_id));
}

json_t *scale_set_provider_ids(arena *memory, const azure_target *target, const scale_set *set)
{
    json_t *all = arena_tree(memory, json_array());
    tree_each_member(id, entry, set->instances)
        json_array_append_new(all, json_string(scale_set_provider_id(memory, target, id)));
    return all;
}

static bool lacks_login(const json_t *body, bool is_new)
{
    const json_t *keys = tree_get(body, OS_PROFILE ".linuxConfiguration.ssh.publicKeys");
    return keys != NULL ? tree_get(json_array_get(keys, 0), "keyData") == NULL : is_new;
}

static void require_all_permits(reconcile_context *ctx, const azure_target *target,
                                const scale_set *set)
{
    tree_each_member(id, entry, set->instances)
        ctx_require_permit(ctx, scale_set_provider_id(ctx_arena(ctx), target, id));
}

azure_write scale_set_write(reconcile_context *ctx, const azure_target *target,
                            const scale_set *set, scale_set_change change)
{
    arena *memory = ctx_arena(ctx);
    if (int_or(change.capacity, G_MAXINT) < (int)json_object_size(set->instances))
        require_all_permits(ctx, target, set); /* Azure would choose which to delete. */
    json_t *body = arena_tree(memory, change.model ? tree_copy(change.model) : json_object());
    bool is_new = set->resource == NULL;
    const char *doing = change.model != NULL ? "Update" : "Patch";
    const char *action = arena_printf(memory, "%sScaleSet", is_new ? "Create" : doing);
    const char *subject = target->at.name;
    if (change.capacity.is_set) {
        tree_set(body, "sku.capacity", json_integer(change.capacity.value));
        if (change.model == NULL)
            tree_set_string(body, "sku.name", set->size);
        subject = arena_printf(memory, "%s to %d instances", subject, change.capacity.value);
    }
    tree_set(body, "tags", json_incref(change.tags));
    tree_set_string(body, OS_PROFILE ".customData", change.custom_data);
    azure_call call = {.method = change.model != NULL ? "PUT" : "PATCH",
                       .path = azure_target_path(memory, target),
                       .body = body,
                       .if_match = set->etag,
                       .only_if_absent = is_new,
                       .needs_login = lacks_login(body, is_new)};
    return azure_write_of(memory, action, subject, call);
}

azure_write scale_set_delete(reconcile_context *ctx, const azure_target *target,
                             const scale_set *set)
{
    arena *memory = ctx_arena(ctx);
    require_all_permits(ctx, target, set);
    azure_call call = {.method = "DELETE", .path = azure_target_path(memory, target)};
    return azure_write_of(memory, "DeleteScaleSet", target->at.name, call);
}

azure_write scale_set_delete_instance(reconcile_context *ctx, const azure_target *target,
                                      const char *id)
{
    arena *memory = ctx_arena(ctx);
    ctx_require_permit(ctx, scale_set_provider_id(memory, target, id));
    const char *query = target->at.flexible ? COMPUTE_API "&forceDeletion=true" : COMPUTE_API;
    const char *path = azure_path(memory, instance_resource(memory, target, id), query);
    return azure_write_of(memory, "DeleteInstance",
                          arena_printf(memory, "%s/%s", target->at.name, id),
                          (azure_call){.method = "DELETE", .path = path});
}
