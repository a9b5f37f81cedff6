#include "providers/aws/controllers/strays.h"

#include <string.h>

#include "cloud/machine.h"
#include "controllers/adoption.h"
#include "controllers/gate.h"

/* An object that has launched an instance may not have recorded its ID yet. */
static bool has_object(reconcile_context *ctx, const ec2_instance *instance)
{
    const char *tag = tree_string(instance->tags, AWS_TAG_MACHINE);
    const char *name = tag != NULL ? strchr(tag, '/') : NULL;
    return ctx_scan_key(ctx, &aws_machine_kind, instance->id).count > 0 ||
           (name != NULL && ctx_peek(ctx, &machine_kind, name + 1) != NULL);
}

reconcile_result strays_find(const aws_scope *scope, const char *owner, aws_poll poll,
                             instance_list *found)
{
    instance_list fleet;
    reconcile_result state =
        ec2_find_tagged(&scope->aws, TAG_OWNER, scope_owner_tag(scope, owner), poll, &fleet);
    *found = (instance_list){.items = fleet.items};
    for (size_t i = 0; i < fleet.count; i++) {
        if (!has_object(scope->ctx, &fleet.items[i]))
            found->items[found->count++] = fleet.items[i];
    }
    return state;
}

/* No tag names their deployment, but a Machine's name is the deployment's and two suffixes. */
static const char *upstream_pattern(const aws_scope *scope, const char *deployment)
{
    return arena_printf(ctx_arena(scope->ctx), "%s/%s-*", scope->obj->namespace, deployment);
}

reconcile_result strays_find_upstream(const aws_scope *scope, const char *deployment,
                                      instance_list *found)
{
    const char *pattern = upstream_pattern(scope, deployment);
    instance_list named;
    reconcile_result state =
        ec2_find_tagged(&scope->aws, AWS_TAG_MACHINE, pattern, POLL_GROUP, &named);
    *found = (instance_list){.items = named.items};
    for (size_t i = 0; i < named.count; i++) {
        const ec2_instance *each = &named.items[i];
        const char *name = nonempty_or(tree_string(each->tags, AWS_TAG_MACHINE), "");
        if (scope_claim(scope, each->tags, NULL) == CLAIM_OPEN &&
            g_pattern_match_simple(pattern, name) &&
            is_machine_name_of(deployment, strchr(name, '/') + 1) && !has_object(scope->ctx, each))
            found->items[found->count++] = *each;
    }
    return state;
}

reconcile_result strays_check_nodes(const aws_scope *scope, const char *cluster_name,
                                    const char *group, const ec2_instance *stray)
{
    reconcile_context *ctx = scope->ctx;
    instance_list all;
    reconcile_result state =
        tree_get(stray->tags, TAG_OWNER) != NULL
            ? ec2_find_tagged(&scope->aws, TAG_OWNER, scope_owner_tag(scope, group), POLL_GROUP,
                              &all)
            : ec2_find_tagged(&scope->aws, AWS_TAG_MACHINE, upstream_pattern(scope, group),
                              POLL_GROUP, &all);
    if (!is_settled(state))
        return state;
    json_auto_t *provider_ids = json_array();
    for (const ec2_instance *each = all.items; each < all.items + all.count; each++) {
        if (scope_claim(scope, each->tags, NULL) != CLAIM_FOREIGN)
            json_array_append_new(provider_ids,
                                  json_string(ec2_provider_id(ctx, each->zone, each->id)));
    }
    return adoption_check_nodes(ctx, cluster_name,
                                arena_printf(ctx_arena(ctx), "the group %s", group), provider_ids);
}

const char *strays_describe(const aws_scope *scope, instance_list strays)
{
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < strays.count; i++)
        json_array_append_new(ids, json_string(strays.items[i].id));
    return describe_strays(scope->ctx, scope->aws.region, ids);
}

static reconcile_result end_stray(const aws_scope *scope, cluster_view cluster,
                                  const ec2_instance *stray)
{
    const char *provider_id = ec2_provider_id(scope->ctx, stray->zone, stray->id);
    reconcile_result state =
        gate_request(scope->ctx, (gate_subject){.cluster_name = cluster.object->name,
                                                .provider_id = provider_id});
    return is_settled(state) ? ec2_terminate(&scope->aws, provider_id) : state;
}

reconcile_result strays_remove(reconcile_context *ctx, cluster_view cluster, const char *deployment)
{
    /* Without the AWSCluster, nothing says where to look. */
    if (referenced(ctx, aws_cluster_ref(cluster.indexed)) == NULL)
        return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
    object_meta obj = *ctx_object(ctx);
    aws_scope scope;
    instance_list all = {0};
    reconcile_result state = scope_open(ctx, &obj, cluster, &scope);
    if (is_settled(state))
        state = strays_find(&scope, nonempty_or(deployment, "*"), POLL_BUSY, &all);

    instance_list ours = {.items = all.items};
    for (size_t i = 0; i < all.count; i++) {
        if (scope_claim(&scope, all.items[i].tags, deployment) == CLAIM_OURS)
            ours.items[ours.count++] = all.items[i];
    }
    for (size_t i = 0; i < ours.count && deployment != NULL; i++)
        state = first_unsettled(state, end_stray(&scope, cluster, &ours.items[i]));
    if (ours.count == 0)
        return state;
    return first_unsettled(
        state, result_waiting(ctx, "StrayInstances", "%s", strays_describe(&scope, ours)));
}
