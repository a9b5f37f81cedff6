/* A pool's instances and their objects. An instance ends only after its Machine has been drained:
 * drover deletes the Machine, the core drains the Node and deletes the instance's object, and then
 * the gate lets the driver end the instance. */
#include "api/core/name_template.h"
#include "api/names.h"
#include "base/text.h"
#include "controllers/gate.h"
#include "controllers/group_events.h"
#include "controllers/pool/internal.h"
#include "engine/removal_limit.h"

static const char *pool_label_of(const pool_scope *self)
{
    const char *name = meta_owner(self->obj, &machine_pool_kind).name;
    return arena_text(ctx_arena(self->ctx), name_as_label(name != NULL ? name : ""));
}

static void create_object(pool_reconciler *r, const pool_member *member)
{
    pool_scope *self = &r->shared;
    object_meta *made = r->driver->new_object(self, member);
    meta_set_label(made, LABEL_CLUSTER, self->context.cluster_name);
    meta_set_label(made, LABEL_POOL, pool_label_of(self));
    meta_set_owner(made, self->obj, false);
    ctx_create(self->ctx, made);
}

/* A Machine drains its Node, and then deletes the object. */
static void delete_machine_or_object(const pool_scope *self, const summary *object,
                                     const summary *its_machine, const char *reason)
{
    if (its_machine != NULL)
        delete_machine_for(self->ctx, its_machine,
                           self->obj->deleting ? END_GROUP_DELETED : reason);
    else if (object != NULL)
        ctx_delete_summary(self->ctx, object);
}

summary_list pool_departed_objects(const pool_reconciler *r)
{
    const pool_scope *self = &r->shared;
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    pool_each_member(each, self)
        g_hash_table_add(listed, (void *)each->object);
    summary_list objects =
        ctx_scan_labelled(self->ctx, r->driver->instance_kind, LABEL_POOL, pool_label_of(self));
    summary_list departed = {.items = objects.items};
    list_each(object, objects) {
        if (g_hash_table_contains(listed, object))
            continue;
        const char *owner = meta_owner(ctx_open(self->ctx, object), self->obj->kind).name;
        if (owner == NULL || g_str_equal(owner, self->obj->name))
            departed.items[departed.count++] = object;
    }
    return departed;
}

static bool gets_machines(const pool_scope *self)
{
    return self->context.pool != NULL && !self->group.is_deleting && may_still_create(self->ctx);
}

void pool_sync_members(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    reconcile_context *ctx = self->ctx;
    if (r->can->managed) {
        self->provider_ids = self->group.provider_ids;
        return;
    }
    json_auto_t *provider_ids = json_object();
    r->all_have_objects = true;
    ctx_begin_independent(ctx);
    pool_each_member(each, self) {
        each->machine = each->object != NULL ? pool_machine(ctx, each->object->name) : NULL;
        each->leaving = each->state >= INSTANCE_HELD || self->obj->deleting ||
                        (each->object != NULL && each->object->deleting) ||
                        (each->machine != NULL && each->machine->deleting);
        if (each->machine != NULL && each->state >= INSTANCE_HELD)
            ctx_exempt_removal(ctx, each->machine->name);
        r->active += each->state == INSTANCE_ACTIVE;
        json_object_set_new(provider_ids, each->provider_id, json_true());
        if (each->object == NULL && each->state != INSTANCE_ENDING && gets_machines(self)) {
            create_object(r, each);
            r->all_have_objects = false;
        }
    }
    summary_list departed = pool_departed_objects(r);
    list_each(object, departed) {
        const char *id = report_of(ctx, ctx_open(ctx, object), ROLE_MACHINE).provider_id;
        ctx_exempt_removal(ctx, object->name);
        if (object->deleting || self->obj->deleting || r->driver->is_gone(self, object))
            delete_machine_or_object(self, object, pool_machine(ctx, object->name),
                                     END_INSTANCE_GONE);
        else if (id != NULL) /* A Node whose ID leaves the list is deleted, and lists can lag. */
            json_object_set_new(provider_ids, id, json_true());
    }
    ctx_end_independent(ctx);
    if (departed.count > 0)
        r->departed = result_waiting(ctx, "InstanceLeaving",
                                     "waiting for the objects of %zu instance%s to go",
                                     departed.count, plural_ending((gint64)departed.count));
    self->provider_ids = json_object_size(provider_ids) > 0
                             ? arena_tree(ctx_arena(ctx), tree_sorted_keys(provider_ids))
                             : NULL;
}

/* A Machine that is on its way is waited for, as it brings the pool's hooks and timeouts. */
static bool awaits_machine(const pool_scope *self, const pool_member *member)
{
    return member->machine == NULL && gets_machines(self) &&
           (member->object == NULL || !(member->object->deleting || self->obj->deleting));
}

static reconcile_result await_drain(const pool_scope *self, const pool_member *member)
{
    reconcile_context *ctx = self->ctx;
    if (awaits_machine(self, member))
        return result_waiting(ctx, "Draining", "%s has no Machine yet", member->id);
    return gate_request(ctx,
                        (gate_subject){
                            .cluster_name = self->context.cluster_name,
                            .provider_id = member->provider_id,
                            .machine = member->machine ? ctx_open(ctx, member->machine) : NULL,
                            .object = member->object ? ctx_open(ctx, member->object) : NULL,
                            .drain_timeout = self->context.pool != NULL
                                                 ? self->context.pool->template.spec.drain_timeout
                                                 : (optional_int){0},
                        });
}

static reconcile_result end_member(pool_reconciler *r, pool_member *member, bool may_end,
                                   bool shrink)
{
    pool_scope *self = &r->shared;
    reconcile_result ending =
        result_waiting(self->ctx, "InstanceEnding", "%s is ending", member->id);
    if (member->state == INSTANCE_ENDING)
        return ending;
    reconcile_result drain = await_drain(self, member);
    if (!is_settled(drain)) {
        r->all_permitted = false;
        bool holds = may_end && member->state == INSTANCE_HELD && r->driver->hold != NULL;
        reconcile_result held = holds ? r->driver->hold(self, member) : drain;
        return held.state == RESULT_FAILED ? held : drain;
    }
    if (!may_end)
        return ending;
    reconcile_result ended = r->driver->end(self, member, shrink);
    r->is_ending |= member->state == INSTANCE_ACTIVE && ended.state != RESULT_FAILED;
    return first_unsettled(ended, ending);
}

typedef struct {
    pool_member *member;
    instant since;
} leaver;

static int earliest_first(const void *a, const void *b)
{
    const leaver *first = a, *second = b;
    if (first->since != second->since)
        return first->since < second->since ? -1 : 1;
    return g_strcmp0(first->member->id, second->member->id);
}

/* The members that began to leave first lower the capacity, and the cloud replaces the rest. The
 * order must be stable: a read may not show yet that an earlier call has lowered the capacity. */
reconcile_result pool_end_members(pool_reconciler *r, bool may_end, int shrink)
{
    pool_scope *self = &r->shared;
    g_autoptr(GArray) leavers = g_array_new(false, false, sizeof(leaver));
    ctx_begin_independent(self->ctx);
    pool_each_member(each, self) {
        if (!each->leaving)
            continue;
        if (!awaits_machine(self, each))
            delete_machine_or_object(self, each->object, each->machine,
                                     each->state >= INSTANCE_HELD ? END_BY_CLOUD
                                                                  : each->end_reason);
        const summary *first = each->machine != NULL ? each->machine : each->object;
        leaver entry = {.member = each, .since = G_MAXINT64};
        if (first != NULL && first->deleting)
            entry.since = ((const object_meta *)ctx_open(self->ctx, first))->deleted;
        g_array_append_val(leavers, entry);
    }
    ctx_end_independent(self->ctx);
    reconcile_result state = result_settled();
    r->all_permitted = true;
    if (may_end && r->driver->end == NULL)
        return state;
    g_array_sort(leavers, earliest_first);
    for (guint i = 0; i < leavers->len; i++) {
        pool_member *each = g_array_index(leavers, leaver, i).member;
        reconcile_result result =
            end_member(r, each, may_end, each->state == INSTANCE_ACTIVE && shrink-- > 0);
        state = result.state == RESULT_FAILED ? result : first_unsettled(state, result);
    }
    return state;
}

void pool_abandon_members(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    if (self->context.pool != NULL)
        ((machine_pool *)ctx_edit(self->ctx, self->context.pool))->node_refs = NULL;
    if (r->driver->instance_kind == NULL)
        return;
    self->group.member_count = 0;
    summary_list objects = pool_departed_objects(r);
    list_each(object, objects) {
        ctx_exempt_removal(self->ctx, object->name);
        ctx_delete_summary(self->ctx, object);
    }
}
