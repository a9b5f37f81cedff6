#include "controllers/common.h"

#include <string.h>

#include "api/names.h"
#include "api/rules.h"

cluster_view cluster_named(pass *p, const char *name)
{
    static const cluster_traits none;
    const summary *cluster = pass_peek(p, &cluster_kind, name);
    return (cluster_view){cluster, cluster != NULL ? cluster->traits : &none};
}

verdict cluster_missing(pass *p, const char *name)
{
    return verdict_waiting(p, "ClusterNotFound", "Cluster %s does not exist", name);
}

bool report_pause(pass *p, object_meta *own, cluster_view cluster)
{
    const char *cause = NULL;
    if (cluster.traits->paused)
        cause = "the Cluster is paused";
    else if (meta_annotation(own, ANNOTATION_PAUSED) != NULL)
        cause = "it has the annotation " ANNOTATION_PAUSED;
    report(p, own, (condition){"Paused", truth_of(cause != NULL), NULL, cause});
    return cause != NULL;
}

verdict verdict_paused(pass *p)
{
    return verdict_on_hold(p, "it or its Cluster is paused");
}

void keep_finalizer(pass *p, object_meta *own, const char *finalizer)
{
    if (own->deleting || meta_has_finalizer(own, finalizer))
        return;
    meta_add_finalizer(own, finalizer);
    pass_checkpoint(p);
}

bool may_still_create(pass *p)
{
    if (!pass_own(p)->deleting)
        return true;
    if (pass_conclude(p, verdict_settled()).cause == CAUSE_WRITE_FAILED)
        tree_set(pass_notes(p), "cannotCreate", json_true());
    return !tree_bool(pass_notes(p), "cannotCreate");
}

bool is_orphaning(const object_meta *own)
{
    return own->deleting && meta_has_finalizer(own, "orphan");
}

void belong_to_cluster(object_meta *object, cluster_view cluster)
{
    if (cluster.object == NULL || object->deleting)
        return;
    object_meta owner = {.kind = &cluster_kind,
                         .api_version = CLUSTER_GROUP "/v1beta2",
                         .name = cluster.object->name,
                         .uid = cluster.object->uid};
    meta_set_owner(object, &owner, false);
}

const object_meta *referenced(pass *p, object_ref ref)
{
    return pass_get(p, ref_kind(ref), ref.name);
}

verdict reference_missing(pass *p, object_ref ref)
{
    if (!pass_sure(p))
        return verdict_unsure(p);
    return verdict_waiting(p, "DoesNotExist", "%s %s does not exist", ref.kind, ref.name);
}

provider_report report_of(pass *p, const object_meta *provider, provider_role role)
{
    return provider_read(pass_arena(p), provider, role, pass_contract(p, provider->kind));
}

condition provider_condition(pass *p, const char *type, const object_meta *provider,
                             const provider_report *reported)
{
    condition mirror = reported->ready;
    mirror.type = type;
    /* The older form takes any text as a reason, and the current one only a word. */
    if (!g_ascii_isalpha(*mirror.reason) ||
        mirror.reason[strspn(mirror.reason, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS)] != '\0')
        mirror.reason = NULL;
    if (mirror.status != TRUTH_TRUE)
        mirror.message = arena_printf(pass_arena(p), "%s %s is not ready%s%s", provider->kind->name,
                                      provider->name, mirror.message != NULL ? ": " : "",
                                      mirror.message != NULL ? mirror.message : "");
    return mirror;
}

verdict templates_exist(pass *p, const machine_spec *spec)
{
    const object_ref refs[] = {spec->infrastructure, spec->bootstrap};
    for (size_t i = 0; i < G_N_ELEMENTS(refs); i++) {
        if (ref_kind(refs[i]) != NULL && pass_peek(p, ref_kind(refs[i]), refs[i].name) == NULL)
            return reference_missing(p, refs[i]);
    }
    return verdict_settled();
}

void report_failure_domain(pass *p, object_meta *own, const machine_spec *spec,
                           cluster_view cluster)
{
    const json_t *listed = cluster.traits->failure_domains;
    condition known = {"FailureDomainKnown"};
    if (spec->failure_domain != NULL && json_array_size(listed) > 0 &&
        !tree_contains(listed, spec->failure_domain))
        known = (condition){
            known.type, TRUTH_FALSE, "NotListedByCluster",
            arena_printf(pass_arena(p), "failure domain %s is not among the Cluster's: %s",
                         spec->failure_domain, arena_text(pass_arena(p), tree_dump(listed)))};
    report(p, own, known);
}

void control_provider(pass *p, const object_meta *own, const object_meta *provider,
                      const char *cluster_name)
{
    if (provider->deleting || (g_strcmp0(meta_controller(provider).uid, own->uid) == 0 &&
                               g_strcmp0(meta_label(provider, LABEL_CLUSTER), cluster_name) == 0))
        return;
    object_meta *draft = pass_edit(p, provider);
    meta_remove_owners(draft, &machine_set_kind);
    meta_set_owner(draft, own, true);
    meta_set_label(draft, LABEL_CLUSTER, cluster_name);
}

bool instance_is_gone(const object_meta *provider)
{
    return provider != NULL && rules_of(provider->kind) != NULL &&
           condition_status(provider, CONDITION_INSTANCE_GONE) == TRUTH_TRUE;
}

bool has_timed_out(pass *p, instant started, optional_int timeout)
{
    /* Times are stored in whole seconds, and a timeout must never come early. */
    return started != 0 && int_or(timeout, 0) > 0 &&
           pass_reached(p, started + SECONDS(timeout.value + 1LL));
}

verdict await_deletion(pass *p, const object_meta *object, const char *reason)
{
    if (object == NULL)
        return pass_sure(p) ? verdict_settled() : verdict_unsure(p);
    pass_delete(p, object);
    condition ready = condition_get(object, CONDITIONS, "Ready");
    bool explains = ready.status == TRUTH_FALSE && ready.message != NULL && *ready.message != '\0';
    return verdict_waiting(p, reason, "waiting for %s %s to go%s%s", object->kind->name,
                           object->name, explains ? ": " : "", explains ? ready.message : "");
}

json_t *map_with(arena *memory, const json_t *map, const char *key, const char *value)
{
    json_t *copy = arena_tree(memory, map != NULL ? json_copy((json_t *)map) : json_object());
    json_object_set_new(copy, key, json_string(value));
    return copy;
}

void report(pass *p, object_meta *own, condition wanted)
{
    condition_set(own, CONDITIONS, wanted, pass_now(p));
}

void report_deprecated(pass *p, object_meta *own, condition wanted)
{
    condition_set(own, CONDITIONS_DEPRECATED, wanted, pass_now(p));
}

condition condition_of(const char *type, verdict state)
{
    return (condition){type, truth_of(is_settled(state)), state.reason, state.message,
                       state.state == VERDICT_FAILED ? "Error" : "Info"};
}
