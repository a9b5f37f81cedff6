/* What the parts of the Machine reconciler share. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/node_search.h"

static inline node_search machine_find_node(pass *p, const machine *m)
{
    return find_node(p, m->spec.cluster_name, m->spec.provider_id, m->node_name);
}

/* Says whose a Node is, and opens it to Pods. */
void claim_node(kube_node *draft, const char *namespace, const char *cluster_name, owner_ref owner);

/* Whether the node deletion timeout has passed. Ask only when about to delete Nodes. */
bool gives_up_on_nodes(pass *p, const object_meta *own, const machine_spec *spec);

/* One pass over one Machine. */
typedef struct {
    pass *p;
    machine *m;
    cluster_view cluster;

    /* From its set or pool, if it has one. */
    const summary *set;
    const json_t *labels, *annotations;
    truth up_to_date;
    bool is_superseded; /* Its deployment has a later revision. */
    bool is_pooled;

    const object_meta *bootstrap, *infrastructure;
    condition bootstrap_ready, infrastructure_ready;
    bool interruptible;
    node_search found;
} machine_pass;

/* machine_providers.c */
void machine_find_providers(machine_pass *mp);
void machine_follow_providers(machine_pass *mp);

/* machine_node.c */
void machine_follow_node(machine_pass *mp);

/* machine_status.c: the conditions and the phase. Settled once it is available. */
verdict machine_report(machine_pass *mp, verdict deletion);

/* machine_deletion.c */
verdict machine_retire(machine_pass *mp);
