#include "engine/removal_limit.h"

#include "api/core/machine.h"
#include "api/core/planned_removals.h"
#include "api/names.h"
#include "engine/internal.h"

/* Groups */

const object_meta *ctx_find_unwatched(reconcile_context *ctx, const api_kind *kind,
                                      const char *name)
{
    const informer *source = kind && name ? ctx_informer(ctx, ctx->engine->home, kind) : NULL;
    cache_entry *found = source != NULL ? informer_find(source, ctx->obj->namespace, name) : NULL;
    return found != NULL ? cache_entry_open(ctx->memory, found) : NULL;
}

static bool holds_machines(const api_kind *kind)
{
    return kind == &machine_kind || kind == &machine_set_kind || kind == &machine_deployment_kind ||
           kind == &machine_pool_kind;
}

const object_meta *ctx_group_of(reconcile_context *ctx, const object_meta *object)
{
    enum {
        LONGEST_CHAIN = 4 /* A provider's object, its Machine, MachineSet and MachineDeployment. */
    };
    for (int i = 0; i < LONGEST_CHAIN && object != NULL; i++) {
        owner_ref owner = meta_controller(object);
        if (!holds_machines(owner.kind))
            return holds_machines(object->kind) ? object : NULL;
        object = ctx_find_unwatched(ctx, owner.kind, owner.name);
    }
    return NULL;
}

static const char *title_of(reconcile_context *ctx, const object_meta *object)
{
    return arena_text(ctx->memory, object_title(object->kind, object->namespace, object->name));
}

bool removal_limit_freezes(reconcile_context *ctx)
{
    const removal_limits *limits = &ctx->engine->limits;
    const object_meta *group = limits->is_frozen != NULL ? ctx_group_of(ctx, ctx->obj) : NULL;
    if (group == NULL || !limits->is_frozen(limits->data, title_of(ctx, group)))
        return false;
    if (ctx->engine->options.rehearse != NULL)
        return true;

    /* A command that joins this one may be about a group that this one leaves alone. */
    instant expires = planned_removals_read(ctx->memory, group).expires;
    if (expires != 0 && !ctx_reached(ctx, expires))
        return false;
    ctx_get(ctx, group->kind, group->name);
    return true;
}

/* Counting */

typedef struct {
    const object_meta *group; /* NULL if no limit applies. */
    planned_removals planned; /* Its `run` is NULL unless it is from the annotation. */
    bool allows_repairs;
} group_limit;

static group_limit limit_of(reconcile_context *ctx, const object_meta *object)
{
    const removal_limits *limits = &ctx->engine->limits;
    const object_meta *group = ctx_group_of(ctx, object);
    if (group == NULL || ctx->engine->options.rehearse != NULL) /* An old plan binds no new one. */
        return (group_limit){0};

    /* A command that has joined another's run has the later plan. Only a manager keeps to a limit
     * that never lapses, as each command brings its own. */
    planned_removals planned = planned_removals_read(ctx->memory, group);
    if (planned.run != NULL &&
        (planned.expires != 0 ? !ctx_reached(ctx, planned.expires) : limits->allowance == NULL))
        return (group_limit){.group = group, .planned = planned, .allows_repairs = true};
    if (limits->allowance != NULL)
        return (group_limit){.group = group,
                             .planned.allowed =
                                 limits->allowance(limits->data, title_of(ctx, group)),
                             .allows_repairs = limits->allows_repairs};
    json_object_del(ctx->engine->removals, group->uid);
    return (group_limit){0};
}

/* The group's ledger for this run: {run, earlier, gone: {key: true}, past, refusal}. `earlier` is
 * the count that the manager before this one has left in the group's annotation. `past` has the
 * removals of other runs, which count against the engine's own allowance when that applies again.
 */
static json_t *ledger_of(reconcile_context *ctx, const group_limit *limit)
{
    json_t *ledger = json_object_get(ctx->engine->removals, limit->group->uid);
    if (ledger == NULL || g_strcmp0(tree_string(ledger, "run"), limit->planned.run) != 0) {
        json_t *past = json_object();
        if (ctx->engine->limits.allowance != NULL) {
            json_object_update(past, tree_get(ledger, "past"));
            json_object_update(past, tree_get(ledger, "gone"));
        }
        ledger = json_pack("{ss* si so s{} ss*}", "run", limit->planned.run, "earlier",
                           limit->planned.counted, limit->planned.run != NULL ? "past" : "gone",
                           past, limit->planned.run != NULL ? "gone" : "past", "refusal",
                           limit->planned.refusal);
        json_object_set_new(ctx->engine->removals, limit->group->uid, ledger);
    }
    return ledger;
}

/* What this reconcile would add to that ledger. It counts only if its effects are run. */
static json_t *entries_of(reconcile_context *ctx, const object_meta *group)
{
    if (ctx->removals == NULL)
        ctx->removals = arena_tree(ctx->memory, json_object());
    if (json_object_get(ctx->removals, group->uid) == NULL)
        json_object_set_new(ctx->removals, group->uid, json_pack("{s{} s{}}", "gone", "refused"));
    return json_object_get(ctx->removals, group->uid);
}

static bool count_removal(reconcile_context *ctx, group_limit limit, const char *id,
                          const char *name)
{
    const json_t *ledger = ledger_of(ctx, &limit);
    json_t *entries = entries_of(ctx, limit.group);
    json_t *gone = tree_get(entries, "gone"), *refused = tree_get(entries, "refused");
    const char *key = arena_text(ctx->memory, g_ascii_strdown(id, -1));
    if (json_object_get(tree_get(ledger, "gone"), key) != NULL || json_object_get(gone, key))
        return true;

    planned_removals *planned = &limit.planned;
    planned->counted = (int)tree_int(ledger, "earlier", 0) +
                       (int)(json_object_size(tree_get(ledger, "gone")) + json_object_size(gone));
    planned->refusal = tree_string(ledger, "refusal");
    bool fits = planned->counted < planned->allowed;
    json_object_set_new(fits ? gone : refused, key, json_true());
    planned->counted += fits;
    if (!fits) {
        ctx->over_limit = result_failed(
            ctx, REASON_PLAN_EXCEEDED,
            "the plan showed %d of the machines of %s ending, but at least %zu would, such as %s",
            planned->allowed, title_of(ctx, limit.group),
            (size_t)planned->counted + json_object_size(refused), name);
        planned->refusal = ctx->over_limit.message;
        tree_set_string(entries, "refusal", planned->refusal);
        ctx_get(ctx, limit.group->kind, limit.group->name); /* To run again under a new limit. */
    }
    if (planned->run != NULL)
        planned_removals_write_count(ctx_edit(ctx, limit.group), planned);
    return fits;
}

void removal_limit_commit(reconcile_context *ctx)
{
    engine *owner = ctx->engine;
    tree_each_member(uid, entries, ctx->removals) {
        json_t *ledger = json_object_get(owner->removals, uid);
        json_object_update(tree_get(ledger, "gone"), tree_get(entries, "gone"));
        if (tree_get(entries, "refusal") != NULL)
            json_object_set(ledger, "refusal", tree_get(entries, "refusal"));
    }
    if (!is_settled(ctx->over_limit) && owner->exceeded_limit == NULL)
        owner->exceeded_limit = g_strdup(ctx->over_limit.message);
}

/* What is counted */

static bool is_infrastructure_of(const object_meta *object, const machine *m)
{
    return ref_kind(m->spec.infrastructure) == object->kind &&
           g_strcmp0(m->spec.infrastructure.name, object->name) == 0;
}

static bool is_past_saving(reconcile_context *ctx, const machine *m)
{
    object_ref ref = m->spec.infrastructure;
    const object_meta *instance = ctx_find_unwatched(ctx, ref_kind(ref), ref.name);
    if (instance == NULL) /* After a restore, a deployment's instance can outlive its object. */
        return m->spec.provider_id == NULL || meta_label(&m->meta, LABEL_POOL) != NULL;
    return instance->deleting ||
           condition_get_status(instance, CONDITION_INSTANCE_GONE) == CONDITION_TRUE;
}

/* The Machine that deleting `object` would end, unless that is leaving already. */
static const machine *machine_ended_by(reconcile_context *ctx, const object_meta *object)
{
    const machine *m = (const machine *)object;
    if (object->kind != &machine_kind) {
        owner_ref owner = meta_controller(object);
        m = owner.kind == &machine_kind
                ? (const machine *)ctx_find_unwatched(ctx, owner.kind, owner.name)
                : NULL;
        if (m == NULL || !is_infrastructure_of(object, m))
            return NULL;
    }
    bool is_leaving = m->meta.deleting || (ctx->obj->deleting && is_infrastructure_of(ctx->obj, m));
    return is_leaving || json_object_get(ctx->exempt, m->meta.name) != NULL ? NULL : m;
}

bool removal_limit_admits(reconcile_context *ctx, const object_meta *object)
{
    const machine *m = asks_to_orphan(object) ? NULL : machine_ended_by(ctx, object);
    if (m == NULL || meta_label(&m->meta, LABEL_CONTROL_PLANE) != NULL)
        return true;
    group_limit limit = limit_of(ctx, &m->meta);
    bool is_condemned = condition_get_status(&m->meta, "OwnerRemediated") == CONDITION_FALSE ||
                        meta_annotation(&m->meta, ANNOTATION_DELETE_MACHINE) != NULL;
    if (limit.group == NULL || is_past_saving(ctx, m) || (limit.allows_repairs && is_condemned))
        return true;
    return count_removal(ctx, limit, m->spec.provider_id ? m->spec.provider_id : m->meta.uid,
                         arena_printf(ctx->memory, "Machine %s", m->meta.name));
}

reconcile_result ctx_count_removal(reconcile_context *ctx, const char *node)
{
    group_limit limit = limit_of(ctx, ctx->obj);
    return limit.group == NULL || count_removal(ctx, limit, node, node) ? result_settled()
                                                                        : ctx->over_limit;
}

void ctx_exempt_removal(reconcile_context *ctx, const char *name)
{
    if (ctx->exempt == NULL)
        ctx->exempt = arena_tree(ctx->memory, json_object());
    json_object_set_new(ctx->exempt, name, json_true());
}

void engine_limit_removals(engine *self, removal_limits limits)
{
    self->limits = limits;
}

const char *engine_exceeded_limit(const engine *self)
{
    return self->exceeded_limit;
}
