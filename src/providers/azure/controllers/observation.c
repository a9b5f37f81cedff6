#include "providers/azure/controllers/observation.h"

#include "providers/azure/client/catalogue.h"

/* By Azure's names. The pool controller reports the count and the version. */
static const drift settings[] = {
    {.what = "image"},
    {.what = "zones"},
    {.what = "vmSize", .path = "spec.template.vmSize"},
    {.what = "mode", .path = "spec.mode"},
    {.what = "enableAutoScaling", .path = "spec.scaling"},
    {.what = "minCount", .path = "spec.scaling"},
    {.what = "maxCount", .path = "spec.scaling"},
    {.what = "scaleDownMode", .path = "spec.scaleDownMode"},
    {.what = "nodeLabels", .path = "spec.nodeLabels", .updates_machines = true},
    {.what = "nodeTaints", .path = "spec.taints", .updates_machines = true},
    {.what = "tags", .path = "spec.additionalTags", .updates_machines = true},
};

void azure_observe_drift(reconcile_context *ctx, const json_t *changes)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const json_t *change = tree_find(changes, "name", settings[i].what);
        drift found = settings[i];
        found.in_cloud = arena_copy(ctx_arena(ctx), tree_string(change, "actual"));
        found.in_files = arena_copy(ctx_arena(ctx), tree_string(change, "wanted"));
        observe_drift(ctx, found);
    }
}

static machine_size size_named(reconcile_context *ctx, const azure_target *target,
                               const char *location, const char *name)
{
    azure_size size = {0};
    if (location != NULL && name != NULL)
        azure_find_size(ctx, target, location, name, true, &size);
    return (machine_size){.cpus = size.cpus, .memory_mib = size.memory_mib};
}

void azure_observe_sizes(reconcile_context *ctx, const azure_target *target, const char *location,
                         const char *before, const char *after)
{
    group_observation *seen = ctx_observation(ctx);
    if (seen == NULL)
        return;
    seen->size_before = size_named(ctx, target, location, before);
    seen->size_after = size_named(ctx, target, location, after);
}
