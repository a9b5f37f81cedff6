#include "controllers/drain_surge.h"

#include "api/kubernetes/apps.h"
#include "api/names.h"
#include "api/state_annotation.h"

/* The annotation of a released Pod. */
typedef struct {
    const char *deployment, *hash;
    int ready; /* How many Pods of the Deployment were. */
} release;

static const record_field release_fields[] = {
    FIELD(release, deployment, "deployment"),
    FIELD(release, hash, "hash"),
    FIELD(release, ready, "ready"),
};
static const record_type release_record = RECORD_TYPE(release, release_fields);

/* All zero for a Pod that its ReplicaSet selects. */
static release release_of(const drain *d, const kube_pod *pod)
{
    release stored = {0};
    if (meta_label(&pod->meta, LABEL_POD_TEMPLATE_HASH) == NULL)
        record_read(&release_record,
                    state_annotation_read(ctx_arena(d->ctx), &pod->meta, ANNOTATION_RELEASED),
                    &stored);
    return stored;
}

/* NULL unless it asks to surge. A Pod that does not serve has nothing to hand over. */
static const kube_workload *surging_deployment(const drain *d, const kube_pod *pod,
                                               const GError **error)
{
    owner_ref owner = workload_of_pod(ctx_arena(d->ctx), pod);
    const char *name =
        owner.kind == &apps_deployment_kind ? owner.name : release_of(d, pod).deployment;
    if (name == NULL || !pod_is_ready(pod) || node_is_unreachable(d->node))
        return NULL;
    const kube_workload *deployment =
        workload_try_get(d->ctx, d->nodes,
                         (workload_query){&apps_deployment_kind, pod->meta.namespace, name}, error);
    return workload_surges(deployment) && !deployment->meta.deleting ? deployment : NULL;
}

bool pod_surges(const drain *d, const kube_pod *pod)
{
    const GError *error = NULL;
    return surging_deployment(d, pod, &error) != NULL;
}

typedef struct {
    int ready;  /* With the released ones. */
    int others; /* Ready, not released, and not the Pod in question. */
} pod_counts;

/* The Deployment's status would still count a Pod that has just been released. */
static pod_counts count_pods(const drain *d, const kube_workload *deployment, const kube_pod *own,
                             const GError **error)
{
    workload_query wanted = {&pod_kind, own->meta.namespace, .selector = deployment->selector,
                             .trigger_kind = &apps_deployment_kind,
                             .trigger_name = deployment->meta.name};
    record_list pods = workload_try_read(d->ctx, d->nodes, wanted, error);
    pod_counts counts = {0};
    for (size_t i = 0; i < pods.count; i++) {
        const kube_pod *pod = pods.items[i];
        owner_ref owner = workload_of_pod(ctx_arena(d->ctx), pod);
        bool is_its =
            owner.kind == &apps_deployment_kind && g_str_equal(owner.name, deployment->meta.name);
        if (!pod_is_ready(pod) || pod->meta.deleting)
            continue;
        counts.ready +=
            is_its || g_strcmp0(release_of(d, pod).deployment, deployment->meta.name) == 0;
        counts.others += is_its && !g_str_equal(pod->meta.uid, own->meta.uid);
    }
    return counts;
}

/* The Deployment becomes an owner, so that the Pod still goes when that is deleted. */
static void release_pod(const drain *d, const kube_pod *pod, const kube_workload *deployment,
                        int ready)
{
    release made = {deployment->meta.name, meta_label(&pod->meta, LABEL_POD_TEMPLATE_HASH), ready};
    json_auto_t *state = record_to_tree(&release_record, &made);
    object_meta *draft = ctx_edit(d->ctx, pod);
    state_annotation_write(draft, ANNOTATION_RELEASED, state);
    meta_set_label(draft, LABEL_POD_TEMPLATE_HASH, NULL);
    meta_set_owner(draft, &deployment->meta, false);
}

const char *surge_before_evict(const drain *d, const kube_pod *pod)
{
    arena *memory = ctx_arena(d->ctx);
    const GError *error = NULL;
    release released = release_of(d, pod);
    const kube_workload *deployment = surging_deployment(d, pod, &error);
    /* Reading Deployments is no right that a drain needs. */
    if (deployment == NULL &&
        (error == NULL || (error_is(error, ERROR_FORBIDDEN) && released.deployment == NULL)))
        return NULL;
    pod_counts counts =
        deployment != NULL ? count_pods(d, deployment, pod, &error) : (pod_counts){0};
    if (error != NULL)
        return arena_printf(memory, "cannot read the Deployment of Pod %s/%s: %s",
                            pod->meta.namespace, pod->meta.name, error->message);

    int ready = released.deployment != NULL ? released.ready : MAX(counts.ready, 1);
    if (counts.others >= MIN(ready, workload_replicas(deployment)))
        return NULL;
    if (released.deployment == NULL)
        release_pod(d, pod, deployment, ready);
    return arena_printf(memory, "Pod %s/%s stays until Deployment %s has a Ready Pod in its place",
                        pod->meta.namespace, pod->meta.name, deployment->meta.name);
}

void surge_cancel(const drain *d, const kube_pod *pod)
{
    release released = release_of(d, pod);
    if (released.hash == NULL || pod->meta.deleting)
        return;
    object_meta *draft = ctx_edit(d->ctx, pod);
    meta_set_label(draft, LABEL_POD_TEMPLATE_HASH, released.hash);
    meta_set_annotation(draft, ANNOTATION_RELEASED, NULL);
    meta_remove_owners(draft, &apps_deployment_kind);
}
