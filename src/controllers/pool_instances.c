/* The Machines and Nodes of a pool's instances. */
#include "api/inheritance.h"
#include "api/names.h"
#include "controllers/gate.h"
#include "controllers/machine.h"
#include "controllers/pool.h"

static void create_machine(pass *p, const machine_pool *pool, const summary *instance)
{
    machine *m = object_new(pass_arena(p), &machine_kind, pool->meta.namespace, instance->name);
    m->spec.cluster_name = pool->cluster_name;
    m->spec.infrastructure =
        (object_ref){instance->kind->group, instance->kind->name, instance->name};
    m->spec.data_secret_name = "";
    machine_spec_update_in_place(&m->spec, &pool->template.spec);
    meta_inherit(&m->meta, labels_from_pool(p, pool->meta.name, &pool->template),
                 pool->template.annotations);
    meta_set_owner(&m->meta, &pool->meta, true);
    meta_add_finalizer(&m->meta, FINALIZER_MACHINE);
    pass_create(p, m);
}

void pool_follow_instances(pass *p, const machine_pool *pool, const api_kind *instance_kind,
                           summary_list machines)
{
    summary_list instances = pass_scan_labelled(p, instance_kind, LABEL_POOL, pool_label(p, pool));
    pass_begin_independent(p);
    list_each(instance, instances) {
        if (!tree_is(json_object_get(instance->labels, LABEL_CLUSTER), "", pool->cluster_name))
            continue;
        const summary *existing = pool_machine(p, instance->name);
        if (existing == NULL && !instance->deleting && may_still_create(p))
            create_machine(p, pool, instance);
        else if (existing != NULL && existing->controller_uid == NULL && !existing->deleting)
            meta_set_owner(pass_edit(p, pass_open(p, existing)), &pool->meta, true);
    }
    list_each(each, machines) {
        if (each->deleting || pass_peek(p, instance_kind, each->name) != NULL)
            continue;
        /* While the provider lists the instance, its object may only be missing from a restore. */
        const machine *m = pass_open(p, each);
        if (referenced(p, m->spec.infrastructure) == NULL &&
            !tree_contains(pool->provider_ids, m->spec.provider_id))
            pass_delete(p, m);
    }
    pass_end_independent(p);
}

/* The Node that the pool once had under this reference, unless the name has gone to another. */
static const summary *node_of_reference(pass *p, workload *nodes, const json_t *reference)
{
    const summary *node = workload_node(p, nodes, tree_string(reference, "name"));
    return node != NULL && tree_is(reference, "uid", node->uid) ? node : NULL;
}

static verdict delete_node(pass *p, const machine_pool *pool, const summary *node)
{
    const kube_node *opened = pass_open(p, node);
    verdict state = gate_request(p, (gate_subject){.cluster_name = pool->cluster_name,
                                                   .provider_id = opened->provider_id,
                                                   .has_left_pool = true});
    if (is_settled(state))
        pass_delete(p, opened);
    return either(state, verdict_waiting(p, "DeletingNodes", "deleting Node %s", node->name));
}

/* A Node that is still Ready has an instance, whatever a list says, so it stays for now. So does
 * any Node while the provider is busy, as the pool's list is not kept up to date then. */
static void retire_nodes(pass *p, const machine_pool *pool, workload *nodes, json_t *after)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    tree_each(reference, after)
        g_hash_table_add(listed, (char *)tree_string(reference, "name"));
    tree_each(reference, pool->node_refs) {
        const summary *node = node_of_reference(p, nodes, reference);
        if (node == NULL || g_hash_table_contains(listed, node->name))
            continue;
        if (pool->provisioned && !((const node_traits *)node->traits)->ready)
            delete_node(p, pool, node);
        json_array_append(after, reference);
    }
}

int pool_follow_nodes(pass *p, machine_pool *pool, bool has_machines, int *outdated)
{
    if (json_array_size(pool->provider_ids) == 0 && json_array_size(pool->node_refs) == 0)
        return 0;
    workload *nodes = pass_workload(p, pool->cluster_name).cluster;
    if (nodes == NULL)
        return -1;

    json_t *references = arena_tree(pass_arena(p), json_array());
    int ready = 0;
    pass_begin_independent(p);
    tree_each(id, pool->provider_ids) {
        summary_list matches = workload_nodes_with_id(p, nodes, json_string_value(id));
        if (matches.count != 1)
            continue;
        const summary *node = matches.items[0];
        json_array_append_new(references, node_reference(node->name, node->uid));
        ready += ((const node_traits *)node->traits)->ready;
        *outdated += !has_machines &&
                     !pool_runs_version(&pool->template,
                                        ((const node_traits *)node->traits)->kubelet_version);
        if (!has_machines)
            claim_node(pass_edit(p, pass_open(p, node)), pool->meta.namespace, pool->cluster_name,
                       (owner_ref){&machine_pool_kind, pool->meta.name});
    }
    if (!has_machines)
        retire_nodes(p, pool, nodes, references);
    pass_end_independent(p);
    pool->node_refs = json_array_size(references) > 0 ? references : NULL;
    return ready;
}

verdict pool_remove_nodes(pass *p, const machine_pool *pool)
{
    if (json_array_size(pool->node_refs) == 0 ||
        gives_up_on_nodes(p, &pool->meta, &pool->template.spec))
        return verdict_settled();
    workload_access access = pass_workload(p, pool->cluster_name);
    if (access.cluster == NULL)
        return verdict_waiting(p, "DeletingNodes", "%s", access.problem);

    verdict state = verdict_settled();
    pass_begin_independent(p);
    tree_each(reference, pool->node_refs) {
        const summary *node = node_of_reference(p, access.cluster, reference);
        if (node != NULL)
            state = either(state, delete_node(p, pool, node));
    }
    pass_end_independent(p);
    return state;
}
