#include "controllers/orphan.h"

#include "api/names.h"
#include "api/references.h"
#include "controllers/drain.h"
#include "controllers/machine.h"

enum {
    MOST_AT_ONCE = 100
};

reconcile_result orphan_object(reconcile_context *ctx, const object_meta *object)
{
    if (object == NULL)
        return result_settled();
    if (!asks_to_orphan(object))
        meta_set_annotation(ctx_edit(ctx, object), ANNOTATION_ORPHAN, "true");
    bool is_core = g_str_equal(object->kind->group, CLUSTER_GROUP);
    condition last = condition_get(object, is_core ? CONDITIONS : CONDITIONS_OLD_FORM, "Settled");
    if (g_strcmp0(last.reason, REASON_ORPHAN_FAILED) == 0)
        return result_failed(ctx, last.reason, "%s %s: %s", object->kind->name, object->name,
                             last.message);
    return result_waiting(ctx, REASON_ORPHANING, "waiting for %s %s to go", object->kind->name,
                          object->name);
}

reconcile_result orphan_all(reconcile_context *ctx, summary_list objects)
{
    reconcile_result state = result_settled();
    objects.count = MIN(objects.count, MOST_AT_ONCE);
    ctx_begin_independent(ctx);
    list_each(each, objects) {
        reconcile_result next = orphan_object(ctx, ctx_open(ctx, each));
        state = next.state == RESULT_FAILED ? next : first_unsettled(state, next);
    }
    ctx_end_independent(ctx);
    return state;
}

reconcile_result orphan_report(reconcile_context *ctx, object_meta *obj, condition_list form,
                               reconcile_result state)
{
    state = ctx_conclude(ctx, state);
    if (is_settled(state) || state.state == RESULT_PENDING)
        return state;
    bool is_fenced_off = !ctx_reads_complete(ctx) && state.cause != CAUSE_READ_FAILED;
    if (state.cause != CAUSE_PAUSED && !is_fenced_off)
        state.reason = state.state == RESULT_FAILED ? REASON_ORPHAN_FAILED : REASON_ORPHANING;
    condition_set(obj, form, condition_of("Settled", state), ctx_now(ctx));
    return state;
}

static const object_meta *provider_of(reconcile_context *ctx, provider_reference ref)
{
    const object_meta *found = NULL;
    if (ref.kind != NULL)
        find_provider(ctx, (object_ref){ref.kind->group, ref.kind->name, ref.name}, &found);
    return found;
}

/* A pool's provider goes first, as it would make new objects for its instances. */
static reconcile_result orphan_providers(reconcile_context *ctx, provider_references refs)
{
    reconcile_result state = orphan_object(ctx, provider_of(ctx, refs.items[0]));
    if (!is_settled(state))
        return state;
    const object_meta *bootstrap = provider_of(ctx, refs.items[1]);
    return bootstrap != NULL && ctx_controller(ctx, bootstrap->kind) != NULL
               ? orphan_object(ctx, bootstrap)
               : await_deletion(ctx, bootstrap, REASON_ORPHANING);
}

/* Takes back what the Machine did to its Node, also a drain that has not led to its end yet. */
static void release_node(reconcile_context *ctx, const machine *m)
{
    static const char *const annotations[] = {
        LABEL_CLUSTER,
        NODE_ANNOTATION_NAMESPACE,
        NODE_ANNOTATION_MACHINE,
        NODE_ANNOTATION_OWNER_KIND,
        NODE_ANNOTATION_OWNER_NAME,
        NODE_ANNOTATION_LABELS,
        NODE_ANNOTATION_ANNOTATIONS,
        NODE_ANNOTATION_TAINTS,
    };
    node_search found = machine_find_node(ctx, m);
    const kube_node *node = found.node;
    if (node == NULL)
        return;
    kube_node *draft = ctx_edit(ctx, node);
    for (size_t i = 0; i < G_N_ELEMENTS(annotations); i++)
        meta_set_annotation(&draft->meta, annotations[i], NULL);
    node_set_taint(draft, (node_taint){TAINT_OUTDATED, NULL, "PreferNoSchedule"}, false);
    const object_meta *instance = referenced(ctx, m->spec.infrastructure);
    if (m->drain_started != 0 && instance != NULL && !instance->deleting)
        drain_cancel(&(drain){ctx, .nodes = found.access.cluster, .node = node}, false);
}

static reconcile_result release(reconcile_context *ctx, object_meta *obj)
{
    provider_references refs = references_of(obj->tree);
    const api_kind *served = refs.items[0].served;
    bool is_templated = obj->kind == &machine_deployment_kind || obj->kind == &machine_set_kind;
    if (report_pause(ctx, obj, cluster_named(ctx, tree_string(obj->tree, "spec.clusterName"))))
        return result_paused(ctx);
    if (served != NULL && ctx_controller(ctx, served) == NULL)
        return result_failed(ctx, REASON_ORPHAN_FAILED,
                             "another provider runs its %s, and would end the machines; remove the "
                             "annotation " ANNOTATION_ORPHAN,
                             served->name);
    if (obj->kind == &machine_kind)
        release_node(ctx, (const machine *)obj);
    reconcile_result state = is_templated ? result_settled() : orphan_providers(ctx, refs);
    const api_kind *child =
        obj->kind == &machine_deployment_kind ? &machine_set_kind : &machine_kind;
    return is_settled(state) ? orphan_all(ctx, ctx_scan_controlled(ctx, child, obj->uid)) : state;
}

reconcile_result orphan_dependents(reconcile_context *ctx, void *record)
{
    return orphan_report(ctx, record, CONDITIONS, release(ctx, record));
}
