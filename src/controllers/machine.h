/* What the parts of the Machine reconciler share. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/node_search.h"

static inline node_search machine_find_node(reconcile_context *ctx, const machine *m)
{
    return find_node(ctx, m->spec.cluster_name, m->spec.provider_id, m->node_name);
}

/* Annotates a Node with its cluster and owner, and removes the `uninitialized` taint. */
void claim_node(kube_node *draft, const char *namespace, const char *cluster_name, owner_ref owner);

/* For the Node of a pool that has no Machines: what a Machine of that template would give it. */
void mirror_template(reconcile_context *ctx, kube_node *draft, const machine_template *template);

/* Whether the node deletion timeout has passed. Ask only when about to delete Nodes. */
bool gives_up_on_nodes(reconcile_context *ctx, const object_meta *obj, const machine_spec *spec);

/* One reconcile of one Machine. */
typedef struct {
    reconcile_context *ctx;
    machine *m;
    cluster_view cluster;

    /* From its set or pool, if it has one. */
    const summary *set;
    const json_t *labels, *annotations;
    condition_status up_to_date;
    bool is_superseded; /* Its deployment has a later revision. */
    bool is_pooled;

    const object_meta *bootstrap, *infrastructure;
    condition bootstrap_ready, infrastructure_ready;
    bool interruptible;
    node_search found;
} machine_scope;

/* machine_providers.c */
void machine_find_providers(machine_scope *self);
void machine_follow_providers(machine_scope *self);

/* machine_node.c */
void machine_follow_node(machine_scope *self);

/* machine_status.c: the conditions and the phase. Settled once it is available. */
reconcile_result machine_report(machine_scope *self, reconcile_result deletion);

/* machine_deletion.c */
reconcile_result machine_retire(machine_scope *self);
