/* A deployment's sets: which they are, which is current, and keeping them in step with it. */
#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "controllers/deployment.h"

/* A restore from a backup may bring Machines back before their MachineSet. It gets this long. */
#define RESTORE_GRACE MINUTES(2)

bool machine_set_matches(reconcile_context *ctx, const summary *set, const machine_spec *wanted,
                         instant rollout_after)
{
    const machine_set_indexed_fields *indexed = set->indexed;
    if (machine_spec_difference(&indexed->template.spec, wanted) != NULL)
        return false;
    /* The API server's clock may be behind ours, so a set also records the restart it was made
     * for. */
    return !ctx_reached(ctx, rollout_after) || set->created >= rollout_after ||
           indexed->restarted / G_TIME_SPAN_SECOND == rollout_after / G_TIME_SPAN_SECOND;
}

static bool adopt_sets(const deployment_scope *self)
{
    const machine_deployment *obj = self->obj;
    summary_list orphans = ctx_scan_controlled(self->ctx, &machine_set_kind, NULL);
    bool adopted = false;
    list_each(orphan, orphans) {
        const json_t *claim = json_object_get(orphan->labels, LABEL_DEPLOYMENT);
        const machine_set_indexed_fields *indexed = orphan->indexed;
        if (orphan->deleting || selector_is_empty(obj->spec.selector) ||
            !selector_matches(obj->spec.selector, orphan->labels) ||
            (claim != NULL && !tree_is(claim, "", obj->meta.name)) ||
            g_strcmp0(indexed->template.spec.cluster_name, obj->spec.cluster_name) != 0)
            continue;
        machine_set *draft = ctx_edit(self->ctx, ctx_open(self->ctx, orphan));
        meta_remove_owners(&draft->meta, &cluster_kind);
        meta_set_owner(&draft->meta, &obj->meta, true);
        adopted = true;
    }
    return adopted;
}

/* Equal for sets that are made alike, so that a revision is known again after its set has gone. */
static const char *id_of(reconcile_context *ctx, const machine_spec *spec, instant restarted)
{
    const char *identity =
        arena_printf(ctx_arena(ctx), "%s %s %s %" G_GINT64_FORMAT, template_description(ctx, spec),
                     nonempty_or(spec->infrastructure.kind, ""),
                     nonempty_or(spec->bootstrap.kind, ""), restarted / G_TIME_SPAN_SECOND);
    return arena_printf(ctx_arena(ctx), "%s-%.8s", nonempty_or(spec->infrastructure.name, ""),
                        digest_of_text(identity).text);
}

/* The rollout.after that a set would be made for now, or 0. */
static instant restart_due(const deployment_scope *self)
{
    instant after = self->obj->rollout_after;
    return ctx_reached(self->ctx, after) ? after : 0;
}

const char *deployment_target_id(const deployment_scope *self)
{
    return self->target != NULL
               ? self->target->id
               : id_of(self->ctx, &self->obj->spec.template.spec, restart_due(self));
}

static void count_set(deployment_scope *self, const summary *found)
{
    const machine_set_indexed_fields *indexed = found->indexed;
    member_set *member = &self->sets[self->count++];
    *member = (member_set){
        .set = ctx_open(self->ctx, found),
        .id = id_of(self->ctx, &indexed->template.spec, indexed->restarted),
        .revision = indexed->revision,
        .machines = ctx_scan_controlled(self->ctx, &machine_kind, found->uid),
        .unseen = ctx_under_way(self->ctx, found),
    };
    member->replicas = machine_set_replicas(member->set);
    member->counts = machine_counts_of(member->machines);

    bool matches = machine_set_matches(self->ctx, found, &self->obj->spec.template.spec,
                                       self->obj->rollout_after);
    member->counts.up_to_date = matches ? member->counts.all : 0;
    member->counts.outdated = member->counts.all - member->counts.up_to_date;
    machine_counts_add(&self->counts, member->counts);
    if (matches && !found->deleting &&
        (self->target == NULL || member->replicas > self->target->replicas))
        self->target = self->current = member;
}

reconcile_result deployment_gather(deployment_scope *self)
{
    summary_list owned = ctx_scan_controlled(self->ctx, &machine_set_kind, self->obj->meta.uid);
    sort_summaries(owned, compare_ages);
    self->sets = arena_array(ctx_arena(self->ctx), member_set, owned.count + 1);
    list_each(found, owned)
        count_set(self, found);
    if (!self->obj->meta.deleting && adopt_sets(self))
        return result_waiting(self->ctx, "Adopting", "adopting sets that have no owner");
    return result_settled();
}

static int compare_newest_first(const void *a, const void *b)
{
    int first = (*(const member_set *const *)a)->revision,
        second = (*(const member_set *const *)b)->revision;
    return (second > first) - (second < first);
}

GPtrArray *deployment_old_sets(const deployment_scope *self)
{
    GPtrArray *sets = arena_list(ctx_arena(self->ctx));
    each_set(member, self) {
        if (member != self->target && !member->set->meta.deleting)
            g_ptr_array_add(sets, member);
    }
    g_ptr_array_sort(sets, compare_newest_first);
    return sets;
}

static reconcile_result await_restored_sets(const deployment_scope *self)
{
    summary_list machines =
        ctx_scan_labelled(self->ctx, &machine_kind, LABEL_DEPLOYMENT, self->obj->meta.name);
    list_each(each, machines) {
        if (each->controller_uid == NULL && !each->deleting &&
            !ctx_reached(self->ctx, each->created + RESTORE_GRACE))
            return result_waiting(self->ctx, "WaitingForMachineSet",
                                  "Machines of this deployment have appeared without their set");
    }
    return result_settled();
}

reconcile_result deployment_add_set(deployment_scope *self)
{
    const machine_spec *spec = &self->obj->spec.template.spec;
    reconcile_result state =
        first_unsettled(await_restored_sets(self), templates_exist(self->ctx, spec));
    if (is_settled(state)) {
        self->sets[self->count] = (member_set){.id = deployment_target_id(self)};
        self->target = self->current = &self->sets[self->count++];
    }
    return state;
}

/* It need only be unique among the deployment's sets: nothing compares it with a template. */
static const char *template_hash(reconcile_context *ctx, const machine_spec *spec,
                                 name_suffix suffix)
{
    return arena_printf(ctx_arena(ctx), "%u-%s", g_str_hash(template_description(ctx, spec)),
                        suffix.text);
}

static machine_set *new_set(const deployment_scope *self)
{
    const machine_deployment *obj = self->obj;
    arena *memory = ctx_arena(self->ctx);
    name_suffix suffix = name_suffix_of(ctx_random(self->ctx));
    const char *name =
        arena_printf(memory, "%.58s%s", arena_printf(memory, "%s-", obj->meta.name), suffix.text);

    machine_set *set = object_new(memory, &machine_set_kind, obj->meta.namespace, name);
    set->spec = obj->spec;
    meta_set_owner(&set->meta, &obj->meta, true);
    meta_add_finalizer(&set->meta, FINALIZER_SET);
    meta_set_label(&set->meta, LABEL_TEMPLATE_HASH,
                   template_hash(self->ctx, &obj->spec.template.spec, suffix));
    if (restart_due(self) != 0)
        meta_set_annotation(&set->meta, ANNOTATION_MADE_FOR_RESTART,
                            instant_format(obj->rollout_after).text);
    ctx_create(self->ctx, set);
    return set;
}

static json_t *annotations_for_sets(const deployment_scope *self)
{
    static const char *const private[] = {
        ANNOTATION_REVISION,
        ANNOTATION_REVISION_HISTORY,
        ANNOTATION_DESIRED_REPLICAS,
        ANNOTATION_MAX_REPLICAS,
        ANNOTATION_CONVERSION_DATA,
        ANNOTATION_LAST_APPLIED,
        NULL,
    };
    /* A set places its machines, and for that it must know which of them have expired. */
    static const char *const for_placement[] = {ANNOTATION_SPREAD, ANNOTATION_SPREAD_BY_DEFAULT,
                                                ANNOTATION_MAX_AGE, NULL};
    json_t *annotations = arena_tree(ctx_arena(self->ctx), json_object());
    tree_each_member(key, value, meta_annotations(&self->obj->meta)) {
        if (g_str_has_prefix(key, ANNOTATION_PREFIX) ? g_strv_contains(for_placement, key)
                                                     : !g_strv_contains(private, key))
            json_object_set(annotations, key, value);
    }
    return annotations;
}

static void propagate_in_place(const deployment_scope *self, machine_set *set)
{
    const machine_set_spec *spec = &self->obj->spec;
    arena *memory = ctx_arena(self->ctx);
    const char *hash = meta_label(&set->meta, LABEL_TEMPLATE_HASH);
    hash = hash != NULL ? arena_copy(memory, hash)
                        : template_hash(self->ctx, &set->spec.template.spec,
                                        name_suffix_of(ctx_random(self->ctx)));

    json_t *labels = map_with(memory, spec->template.labels, LABEL_TEMPLATE_HASH, hash);
    if (json_object_get(labels, LABEL_DEPLOYMENT) == NULL)
        labels = map_with(memory, labels, LABEL_DEPLOYMENT, self->obj->meta.name);
    set->spec.selector =
        arena_tree(memory, spec->selector != NULL ? tree_draft(spec->selector) : json_object());
    selector_require(set->spec.selector, LABEL_TEMPLATE_HASH, hash);
    set->spec.template.labels = labels;
    set->spec.template.annotations = spec->template.annotations;
    set->spec.delete_order = spec->delete_order;
    set->spec.name_template = spec->name_template;
    machine_spec_update_in_place(&set->spec.template.spec, &spec->template.spec);

    labels = map_with(memory, labels, LABEL_DEPLOYMENT, self->obj->meta.name);
    meta_inherit(&set->meta, map_with(memory, labels, LABEL_CLUSTER, spec->cluster_name),
                 annotations_for_sets(self));
}

/* Gives the current set the highest revision. */
static void promote(const deployment_scope *self, machine_set *draft)
{
    member_set *chosen = self->current;
    int next = 1;
    each_set(member, self) {
        if (member != chosen)
            next = MAX(next, MIN(member->revision, G_MAXINT - 1) + 1);
    }
    const char *history = meta_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY);
    if (chosen->revision > 0 && chosen->revision < next)
        meta_set_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY,
                            arena_printf(ctx_arena(self->ctx), "%s%s%d",
                                         history != NULL ? history : "", history != NULL ? "," : "",
                                         chosen->revision));
    chosen->revision = MAX(chosen->revision, next);
    meta_set_int_annotation(&draft->meta, ANNOTATION_REVISION, chosen->revision);
    meta_set_int_annotation(&self->obj->meta, ANNOTATION_REVISION, chosen->revision);
}

static void save_set(const deployment_scope *self, const member_set *member, machine_set *draft)
{
    object_meta *meta = &draft->meta;
    rollout_limits limits = self->input.limits;
    propagate_in_place(self, draft);
    draft->spec.replicas = some_int(member->replicas);
    meta_set_int_annotation(meta, ANNOTATION_DESIRED_REPLICAS, limits.replicas);
    meta_set_int_annotation(meta, ANNOTATION_MAX_REPLICAS, limits.replicas + limits.surge);
    meta_set_annotation(meta, ANNOTATION_DISABLE_CREATE,
                        machine_set_may_create(self, member) ? "false" : "true");
    /* A set chooses which of its machines go, so it keeps to the zone and notes their workloads. */
    meta_set_annotation(meta, ANNOTATION_WAIT_FOR_WORKLOADS,
                        self->decision.state.new_since != 0 ? "true" : NULL);
    meta_set_annotation(meta, ANNOTATION_ZONE_IN_TURN, self->decision.state.zone);
    if (self->decision.forgets_workloads)
        meta_set_annotation(meta, ANNOTATION_LAST_BATCH, NULL);
    if (member == self->current) {
        promote(self, draft);
        meta_set_annotation(meta, ANNOTATION_ROLLED_BACK, NULL);
    } else if (member == self->target && meta_annotation(meta, ANNOTATION_ROLLED_BACK) == NULL) {
        meta_set_annotation(meta, ANNOTATION_ROLLED_BACK, instant_format(ctx_now(self->ctx)).text);
    }
}

void deployment_save(deployment_scope *self)
{
    const machine_set *created = NULL;
    ctx_begin_independent(self->ctx);
    each_set(member, self) {
        if (member->set != NULL && member->set->meta.deleting)
            continue;
        machine_set *draft = member->set != NULL ? ctx_edit(self->ctx, member->set) : new_set(self);
        created = member->set == NULL ? draft : created;
        save_set(self, member, draft);
    }
    ctx_end_independent(self->ctx);
    if (created != NULL)
        ctx_event(self->ctx, false, "SuccessfulCreate", "Created MachineSet %s",
                  created->meta.name);
}

void deployment_prune(const deployment_scope *self)
{
    int newer = 0;
    array_each(const member_set, member, deployment_old_sets(self)) {
        if (self->current != NULL && member != self->current &&
            newer++ >= self->input.policy.history_limit && machine_set_replicas(member->set) == 0 &&
            member->counts.all + member->unseen.creates == 0)
            ctx_delete(self->ctx, member->set);
    }
}
