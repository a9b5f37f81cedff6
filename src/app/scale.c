/* Setting a group's size. */
#include "api/core/machine_pool.h"
#include "api/core/policy.h"
#include "api/names.h"
#include "api/references.h"
#include "app/by_name.h"

static bool check_size_is_ours(const char *title, const object_meta *group, GError **error)
{
    owner_ref owner = meta_controller(group);
    if (group->kind == &machine_set_kind && owner.kind != NULL)
        return fail(error, ERROR_INVALID, "%s is sized by %s %s; scale that", title,
                    owner.kind->name, owner.name);
    if (meta_label(group, LABEL_TOPOLOGY_OWNED) != NULL)
        return fail(error, ERROR_INVALID, "%s is sized by its Cluster's spec.topology; edit that",
                    title);
    return group->kind != &machine_pool_kind ||
           !pool_is_sized_externally((const machine_pool *)group) ||
           fail(error, ERROR_INVALID,
                "an autoscaler owns the size of %s (" ANNOTATION_REPLICAS_MANAGED_BY
                "); change its bounds in your files instead",
                title);
}

/* Cluster API's autoscaler writes spec.replicas as anybody else does. */
static bool check_autoscaler_range(const char *title, const object_meta *group, int replicas,
                                   const reporter *output, GError **error)
{
    int least = (int)meta_int_annotation(group, ANNOTATION_AUTOSCALER_MIN, -1);
    int most = (int)meta_int_annotation(group, ANNOTATION_AUTOSCALER_MAX, -1);
    if (least < 0 || most < 0)
        return true;
    if (replicas < least || replicas > most)
        return fail(error, ERROR_INVALID,
                    "an autoscaler keeps %s between %d and %d machines; change those annotations "
                    "in your files first",
                    title, least, most);
    output->notice(NOTICE_CAUTION, "An autoscaler sizes %s too, and may take this back.", title);
    return true;
}

static bool check_pool_bounds(arena *memory, connection *source, const object_meta *pool,
                              int replicas, GError **error)
{
    provider_reference ref = references_of(pool->tree).items[0];
    const pool_capabilities *can = pool_capabilities_of(ref.kind);
    if (can == NULL || can->min_size_path == NULL)
        return true;
    const object_meta *provider = find_beside(memory, source, pool, ref.kind, ref.name, error);
    if (provider == NULL)
        return false;
    /* A pool that is below its minimum already counts that in weights, and not in machines. */
    gint64 least = tree_int(provider->tree, can->min_size_path, 0);
    const char *bound = NULL;
    if (replicas < least && tree_int(pool->tree, "spec.replicas", 0) >= least)
        bound = can->min_size_path;
    if (replicas > tree_int(provider->tree, can->max_size_path, G_MAXINT))
        bound = can->max_size_path;
    return bound == NULL ||
           fail(error, ERROR_INVALID, "%s of %s is %d, which rules out %d; change it in your files",
                bound, title_in(memory, provider), (int)tree_int(provider->tree, bound, 0),
                replicas);
}

bool change_scale(change *wanted, connection *source, const object_meta *group, int replicas,
                  const reporter *output, GError **error)
{
    const char *title = title_in(wanted->memory, group);
    if (!check_size_is_ours(title, group, error) ||
        !check_is_reconciled(wanted->memory, source, group, error) ||
        !check_pool_bounds(wanted->memory, source, group, replicas, error) ||
        !check_autoscaler_range(title, group, replicas, output, error))
        return false;
    change_add_patch(wanted, group, json_pack("{s{si}}", "spec", "replicas", replicas));
    change_confine(wanted, title);
    wanted->shares_limit = true;
    return true;
}
