/* Machine: ties bootstrap data, an instance and a Node together. It fetches what it inherits from
 * its owner, so that a change to a template costs the owner nothing. */
#include "controllers/machine.h"

#include "api/core/machine_pool.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/deployment.h"
#include "controllers/pool_member.h"
#include "controllers/set.h"

static const summary *owner_of(const machine_pass *mp, const api_kind *kind)
{
    owner_ref ref = meta_controller(&mp->m->meta);
    const summary *owner = ref.kind == kind ? pass_peek(mp->p, kind, ref.name) : NULL;
    return owner != NULL && g_strcmp0(owner->uid, ref.uid) == 0 ? owner : NULL;
}

static void inherit(machine_pass *mp, const json_t *labels, const machine_template *template)
{
    machine_spec wanted = template->spec;
    wanted.node_deletion_timeout =
        some_int(int_or(wanted.node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT));
    machine_spec_update_in_place(&mp->m->spec, &wanted);
    mp->labels = labels;
    mp->annotations = template->annotations;
    meta_inherit(&mp->m->meta, mp->labels, mp->annotations);
}

static void follow_set(machine_pass *mp)
{
    const set_traits *set = mp->set->traits;
    if (!set->paused)
        inherit(mp, labels_from_set(mp->p, mp->set->name, set), &set->template);

    const summary *deployment = pass_peek(mp->p, &machine_deployment_kind, set->deployment);
    if (deployment == NULL)
        return;
    const deployment_traits *traits = deployment->traits;
    mp->up_to_date = truth_of(set_matches(mp->p, mp->set, &traits->wanted, traits->rollout_after));
    mp->is_superseded = set->revision < traits->revision;
}

static void follow_owner(machine_pass *mp)
{
    object_meta *meta = &mp->m->meta;
    const summary *pool = owner_of(mp, &machine_pool_kind);
    mp->set = owner_of(mp, &machine_set_kind);
    mp->is_pooled = meta_label(meta, LABEL_POOL) != NULL;
    if (mp->set != NULL) {
        follow_set(mp);
    } else if (pool != NULL) {
        const machine_template *template = &((const pool_traits *)pool->traits)->template;
        inherit(mp, labels_from_pool(mp->p, pool->name, template), template);
        mp->up_to_date =
            truth_of(!meta->deleting && meta_annotation(meta, ANNOTATION_OUTDATED) == NULL &&
                     pool_runs_version(template, mp->m->spec.version));
    } else if (meta_controller(meta).kind == NULL && meta_label(meta, LABEL_SET) == NULL) {
        belong_to_cluster(meta, mp->cluster);
    }
}

/* Its set or pool then makes another, whether or not a health check covers it. */
static void give_way_if_lost(const machine_pass *mp)
{
    const object_meta *meta = &mp->m->meta;
    if (!instance_is_gone(mp->infrastructure) || (mp->set == NULL && !mp->is_pooled) ||
        meta_annotation(meta, ANNOTATION_SKIP_REMEDIATION) != NULL)
        return;
    pass_delete(mp->p, meta);
    pass_event(mp->p, true, CONDITION_INSTANCE_GONE,
               "Deleted the Machine, as its instance is gone");
}

static verdict reconcile(pass *p, void *record)
{
    machine *m = record;
    machine_pass mp = {.p = p, .m = m, .cluster = cluster_named(p, m->spec.cluster_name)};
    if (report_pause(p, &m->meta, mp.cluster))
        return verdict_paused(p);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (mp.cluster.object == NULL && !m->meta.deleting)
        return cluster_missing(p, m->spec.cluster_name);

    follow_owner(&mp);
    keep_finalizer(p, &m->meta, FINALIZER_MACHINE);
    machine_find_providers(&mp);
    if (m->meta.deleting)
        return machine_report(&mp, machine_retire(&mp));
    machine_follow_providers(&mp);
    machine_follow_node(&mp);
    give_way_if_lost(&mp);
    return machine_report(&mp, verdict_settled());
}

const controller machine_controller = {"machine", &machine_kind, reconcile};
