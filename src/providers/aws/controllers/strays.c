#include "providers/aws/controllers/strays.h"

#include <string.h>

#include "controllers/gate.h"

enum {
    MOST_NAMED = 20
};

/* An object that has launched an instance may not have recorded its ID yet. */
static bool has_object(pass *p, const ec2_instance *instance)
{
    const char *tag = tree_string(instance->tags, AWS_TAG_MACHINE);
    const char *name = tag != NULL ? strchr(tag, '/') : NULL;
    return pass_scan_key(p, &aws_machine_kind, instance->id).count > 0 ||
           (name != NULL && pass_peek(p, &machine_kind, name + 1) != NULL);
}

verdict strays_find(const aws_scope *scope, const char *owner, aws_poll poll, instance_list *found)
{
    instance_list fleet;
    verdict state =
        ec2_find_tagged(&scope->aws, TAG_OWNER, scope_owner_tag(scope, owner), poll, &fleet);
    *found = (instance_list){.items = fleet.items};
    for (size_t i = 0; i < fleet.count; i++) {
        if (!has_object(scope->p, &fleet.items[i]))
            found->items[found->count++] = fleet.items[i];
    }
    return state;
}

const char *strays_describe(const aws_scope *scope, instance_list strays)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    for (size_t i = 0; i < MIN(strays.count, MOST_NAMED); i++)
        g_string_append_printf(ids, " %s", strays.items[i].id);
    return arena_printf(pass_arena(scope->p), "%zu in %s carry drover's tags but have no object:%s",
                        strays.count, scope->aws.region, ids->str);
}

static verdict end_stray(const aws_scope *scope, cluster_view cluster, const ec2_instance *stray)
{
    const char *provider_id = ec2_provider_id(scope->p, stray->zone, stray->id);
    verdict state = gate_request(
        scope->p, (gate_subject){.cluster_name = cluster.object->name, .provider_id = provider_id});
    return is_settled(state) ? ec2_terminate(&scope->aws, provider_id) : state;
}

verdict strays_remove(pass *p, cluster_view cluster, const char *deployment)
{
    /* Without the AWSCluster, nothing says where to look. */
    if (referenced(p, aws_cluster_ref(cluster.traits)) == NULL)
        return pass_sure(p) ? verdict_settled() : verdict_unsure(p);
    object_meta own = *pass_own(p);
    aws_scope scope;
    instance_list all = {0};
    verdict state = scope_open(p, &own, cluster, &scope);
    if (is_settled(state))
        state = strays_find(&scope, given_or(deployment, "*"), POLL_BUSY, &all);

    instance_list ours = {.items = all.items};
    for (size_t i = 0; i < all.count; i++) {
        if (scope_claim(&scope, all.items[i].tags, deployment) == CLAIM_OURS)
            ours.items[ours.count++] = all.items[i];
    }
    for (size_t i = 0; i < ours.count && deployment != NULL; i++)
        state = either(state, end_stray(&scope, cluster, &ours.items[i]));
    if (ours.count == 0)
        return state;
    return either(state, verdict_waiting(p, "StrayInstances", "%s", strays_describe(&scope, ours)));
}
