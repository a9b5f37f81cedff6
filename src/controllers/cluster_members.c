#include "controllers/cluster_members.h"

#include "api/names.h"
#include "api/rules.h"

static bool is_control_plane(const summary *member)
{
    return member->kind == &machine_kind && ((const machine_traits *)member->traits)->control_plane;
}

static summary_list members(pass *p, const capi_cluster *own, const api_kind *kind,
                            bool control_plane)
{
    summary_list all = pass_scan_labelled(p, kind, LABEL_CLUSTER, own->meta.name);
    summary_list chosen = {.items = all.items};
    list_each(member, all) {
        if (is_control_plane(member) == control_plane)
            chosen.items[chosen.count++] = member;
    }
    return chosen;
}

/* Those of drover's own providers that still stand for something in a cloud, though they may have
 * lost their owner. */
static summary_list cloud_objects(pass *p, const capi_cluster *own)
{
    for (const controller *const *each = pass_controllers(p); *each != NULL; each++) {
        const api_kind *kind = (*each)->kind;
        if (!g_str_equal(kind->group, INFRASTRUCTURE_GROUP) || rules_of(kind) == NULL)
            continue;
        summary_list all = members(p, own, kind, false), held = {.items = all.items};
        list_each(member, all) {
            if (meta_has_finalizers(pass_open(p, member)))
                held.items[held.count++] = member;
        }
        if (held.count > 0)
            return held;
    }
    return (summary_list){.items = arena_alloc(pass_arena(p), 1, sizeof(void *))};
}

control_plane_machines cluster_control_plane_machines(pass *p, const capi_cluster *own)
{
    summary_list machines = members(p, own, &machine_kind, true);
    control_plane_machines found = {.exists = machines.count > 0};
    list_each(each, machines)
        found.has_node |= ((const machine_traits *)each->traits)->has_node;
    return found;
}

bool cluster_has_machines(pass *p, const capi_cluster *own)
{
    return members(p, own, &machine_kind, false).count > 0 ||
           members(p, own, &machine_pool_kind, false).count > 0 || cloud_objects(p, own).count > 0;
}

static verdict delete_all(pass *p, const capi_cluster *own, summary_list doomed, const char *reason)
{
    list_each(member, doomed) {
        if (member->controller_uid == NULL || g_str_equal(member->controller_uid, own->meta.uid))
            pass_delete_summary(p, member);
    }
    if (doomed.count == 0)
        return verdict_settled();
    return verdict_waiting(p, reason, "waiting for its %s to go", doomed.items[0]->kind->plural);
}

verdict cluster_delete_workers(pass *p, const capi_cluster *own)
{
    const char *reason = "WaitingForWorkersDeletion";
    const api_kind *kinds[] = {&machine_deployment_kind, &machine_pool_kind, &machine_set_kind,
                               &machine_kind};
    verdict state = verdict_settled();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        state = either(state, delete_all(p, own, members(p, own, kinds[i], false), reason));
    return is_settled(state) ? delete_all(p, own, cloud_objects(p, own), reason) : state;
}

verdict cluster_delete_control_plane_machines(pass *p, const capi_cluster *own)
{
    return delete_all(p, own, members(p, own, &machine_kind, true),
                      "WaitingForControlPlaneDeletion");
}
