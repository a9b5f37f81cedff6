/* The Machines and Nodes of a pool's instances. */
#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "controllers/gate.h"
#include "controllers/group_events.h"
#include "controllers/machine.h"
#include "controllers/machine_pool.h"

static void create_machine(reconcile_context *ctx, const machine_pool *pool,
                           const summary *instance)
{
    machine *m = object_new(ctx_arena(ctx), &machine_kind, pool->meta.namespace, instance->name);
    m->spec.cluster_name = pool->cluster_name;
    m->spec.infrastructure =
        (object_ref){instance->kind->group, instance->kind->name, instance->name};
    m->spec.data_secret_name = "";
    machine_spec_update_in_place(&m->spec, &pool->template.spec);
    meta_inherit(&m->meta, labels_from_pool(ctx, pool->meta.name, &pool->template),
                 pool->template.annotations);
    meta_set_owner(&m->meta, &pool->meta, true);
    meta_add_finalizer(&m->meta, FINALIZER_MACHINE);
    ctx_create(ctx, m);
}

void pool_follow_instances(reconcile_context *ctx, const machine_pool *pool,
                           const api_kind *instance_kind, summary_list machines)
{
    summary_list instances = ctx_scan_labelled(
        ctx, instance_kind, LABEL_POOL, arena_text(ctx_arena(ctx), name_as_label(pool->meta.name)));
    ctx_begin_independent(ctx);
    list_each(instance, instances) {
        if (!tree_is(json_object_get(instance->labels, LABEL_CLUSTER), "", pool->cluster_name))
            continue;
        const summary *existing = pool_machine(ctx, instance->name);
        if (existing == NULL && !instance->deleting && may_still_create(ctx))
            create_machine(ctx, pool, instance);
        else if (existing != NULL && existing->controller_uid == NULL && !existing->deleting)
            meta_set_owner(ctx_edit(ctx, ctx_open(ctx, existing)), &pool->meta, true);
    }
    list_each(each, machines) {
        if (each->deleting || ctx_peek(ctx, instance_kind, each->name) != NULL)
            continue;
        /* While the provider lists the instance, its object may only be missing from a restore. */
        const machine *m = ctx_open(ctx, each);
        if (referenced(ctx, m->spec.infrastructure) == NULL &&
            !tree_contains(pool->provider_ids, m->spec.provider_id))
            delete_machine_for(ctx, each, END_INSTANCE_GONE);
    }
    ctx_end_independent(ctx);
}

/* The Node that the pool once had under this reference, unless the name has gone to another. */
static const summary *node_of_reference(reconcile_context *ctx, workload *nodes,
                                        const json_t *reference)
{
    const summary *node = workload_node(ctx, nodes, tree_string(reference, "name"));
    return node != NULL && tree_is(reference, "uid", node->uid) ? node : NULL;
}

static reconcile_result delete_node(reconcile_context *ctx, const machine_pool *pool,
                                    const summary *node)
{
    const kube_node *opened = ctx_open(ctx, node);
    reconcile_result state = gate_request(ctx, (gate_subject){.cluster_name = pool->cluster_name,
                                                              .provider_id = opened->provider_id,
                                                              .has_left_pool = true});
    if (is_settled(state))
        ctx_delete(ctx, opened);
    return first_unsettled(state,
                           result_waiting(ctx, "DeletingNodes", "deleting Node %s", node->name));
}

/* Deletes the Nodes that have left the pool's provider IDs. One that is Ready still has an
 * instance, so it stays. All stay while the provider is not ready, as the IDs are not updated
 * then. */
static void retire_nodes(reconcile_context *ctx, const machine_pool *pool, workload *nodes,
                         json_t *after)
{
    json_auto_t *listed = tree_set_of(after, "name");
    tree_each(reference, pool->node_refs) {
        const summary *node = node_of_reference(ctx, nodes, reference);
        if (node == NULL || json_object_get(listed, node->name) != NULL)
            continue;
        if (pool->provisioned && !((const node_indexed_fields *)node->indexed)->ready)
            delete_node(ctx, pool, node);
        json_array_append(after, reference);
    }
}

int pool_follow_nodes(reconcile_context *ctx, machine_pool *pool, bool has_machines, int *outdated)
{
    if (json_array_size(pool->provider_ids) == 0 && json_array_size(pool->node_refs) == 0)
        return 0;
    workload *nodes = ctx_workload(ctx, pool->cluster_name).cluster;
    if (nodes == NULL)
        return -1;

    json_t *references = arena_tree(ctx_arena(ctx), json_array());
    json_auto_t *known = tree_set_of(has_machines ? NULL : pool->node_refs, "name");
    int ready = 0;
    ctx_begin_independent(ctx);
    tree_each(id, pool->provider_ids) {
        summary_list matches = workload_nodes_with_id(ctx, nodes, json_string_value(id));
        if (matches.count != 1)
            continue;
        const summary *node = matches.items[0];
        json_array_append_new(references, node_reference(node->name, node->uid));
        const node_indexed_fields *indexed = node->indexed;
        ready += indexed->ready;
        *outdated += !has_machines && !pool_runs_version(&pool->template, indexed->kubelet_version);
        if (has_machines)
            continue;
        if (json_object_get(known, node->name) == NULL)
            ctx_note_machine(ctx, (machine_note){.uid = pool->meta.uid,
                                                 .instance = json_string_value(id),
                                                 .node = node->name});
        kube_node *draft = ctx_edit(ctx, ctx_open(ctx, node));
        claim_node(draft, pool->meta.namespace, pool->cluster_name,
                   (owner_ref){&machine_pool_kind, pool->meta.name});
        mirror_template(ctx, draft, &pool->template);
    }
    if (!has_machines)
        retire_nodes(ctx, pool, nodes, references);
    ctx_end_independent(ctx);
    pool->node_refs = json_array_size(references) > 0 ? references : NULL;
    return ready;
}

reconcile_result pool_remove_nodes(reconcile_context *ctx, const machine_pool *pool)
{
    if (json_array_size(pool->node_refs) == 0 ||
        gives_up_on_nodes(ctx, &pool->meta, &pool->template.spec))
        return result_settled();
    workload_access access = ctx_workload(ctx, pool->cluster_name);
    if (access.cluster == NULL)
        return result_waiting(ctx, "DeletingNodes", "%s", access.problem);

    reconcile_result state = result_settled();
    ctx_begin_independent(ctx);
    tree_each(reference, pool->node_refs) {
        const summary *node = node_of_reference(ctx, access.cluster, reference);
        if (node != NULL)
            state = first_unsettled(state, delete_node(ctx, pool, node));
    }
    ctx_end_independent(ctx);
    return state;
}
