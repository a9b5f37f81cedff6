/* A pool's instances and their objects. An instance ends only after its Machine has been drained:
 * drover deletes the Machine, the core drains the Node and deletes the instance's object, and then
 * the gate lets the driver end the instance. */
#include "api/core/name_template.h"
#include "api/names.h"
#include "controllers/gate.h"
#include "controllers/pool/internal.h"

static const char *pool_label_of(const pool_pass *pp)
{
    const char *name = meta_owner(pp->own, &machine_pool_kind).name;
    return arena_text(pass_arena(pp->p), name_as_label(name != NULL ? name : ""));
}

static void create_object(pool_reconciler *r, const pool_member *member)
{
    pool_pass *pp = &r->shared;
    object_meta *made = r->driver->new_object(pp, member);
    meta_set_label(made, LABEL_CLUSTER, pp->context.cluster_name);
    meta_set_label(made, LABEL_POOL, pool_label_of(pp));
    meta_set_owner(made, pp->own, false);
    pass_create(pp->p, made);
}

/* A Machine drains its Node, and then deletes the object. */
static void delete_machine_or_object(pass *p, const summary *object, const summary *its_machine)
{
    const summary *first = its_machine != NULL ? its_machine : object;
    if (first != NULL && !first->deleting)
        pass_delete_summary(p, first);
}

/* The pool's objects that no member has. */
static summary_list departed_objects(const pool_reconciler *r)
{
    const pool_pass *pp = &r->shared;
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    pool_each_member(each, pp)
        g_hash_table_add(listed, (void *)each->object);
    summary_list objects =
        pass_scan_labelled(pp->p, r->driver->instance_kind, LABEL_POOL, pool_label_of(pp));
    summary_list departed = {.items = objects.items};
    list_each(object, objects) {
        if (g_hash_table_contains(listed, object))
            continue;
        const char *owner = meta_owner(pass_open(pp->p, object), pp->own->kind).name;
        if (owner == NULL || g_str_equal(owner, pp->own->name))
            departed.items[departed.count++] = object;
    }
    return departed;
}

static bool gets_machines(const pool_pass *pp)
{
    return pp->context.pool != NULL && !pp->group.is_deleting && may_still_create(pp->p);
}

void pool_sync_members(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    pass *p = pp->p;
    if (r->can->managed) {
        pp->provider_ids = pp->group.provider_ids;
        return;
    }
    json_auto_t *provider_ids = json_object();
    r->all_have_objects = true;
    pass_begin_independent(p);
    pool_each_member(each, pp) {
        each->machine = each->object != NULL ? pool_machine(p, each->object->name) : NULL;
        each->leaving = each->state >= INSTANCE_HELD || pp->own->deleting ||
                        (each->object != NULL && each->object->deleting) ||
                        (each->machine != NULL && each->machine->deleting);
        r->active += each->state == INSTANCE_ACTIVE;
        json_object_set_new(provider_ids, each->provider_id, json_true());
        if (each->object == NULL && each->state != INSTANCE_ENDING && gets_machines(pp)) {
            create_object(r, each);
            r->all_have_objects = false;
        }
    }
    summary_list departed = departed_objects(r);
    list_each(object, departed) {
        const char *id = report_of(p, pass_open(p, object), ROLE_MACHINE).provider_id;
        if (object->deleting || pp->own->deleting || r->driver->is_gone(pp, object))
            delete_machine_or_object(p, object, pool_machine(p, object->name));
        else if (id != NULL) /* A Node whose ID leaves the list is deleted, and lists can lag. */
            json_object_set_new(provider_ids, id, json_true());
    }
    pass_end_independent(p);
    if (departed.count > 0)
        r->departed = verdict_waiting(
            p, "InstanceLeaving", "waiting for the objects of %zu instances to go", departed.count);
    pp->provider_ids = json_object_size(provider_ids) > 0
                           ? arena_tree(pass_arena(p), tree_sorted_keys(provider_ids))
                           : NULL;
}

/* A Machine that is on its way is waited for, as it brings the pool's hooks and timeouts. */
static bool awaits_machine(const pool_pass *pp, const pool_member *member)
{
    return member->machine == NULL && gets_machines(pp) &&
           (member->object == NULL || !(member->object->deleting || pp->own->deleting));
}

static verdict await_drain(const pool_pass *pp, const pool_member *member)
{
    pass *p = pp->p;
    if (awaits_machine(pp, member))
        return verdict_waiting(p, "Draining", "%s has no Machine yet", member->id);
    return gate_request(p, (gate_subject){
                               .cluster_name = pp->context.cluster_name,
                               .provider_id = member->provider_id,
                               .machine = member->machine ? pass_open(p, member->machine) : NULL,
                               .object = member->object ? pass_open(p, member->object) : NULL,
                               .drain_timeout = pp->context.pool != NULL
                                                    ? pp->context.pool->template.spec.drain_timeout
                                                    : (optional_int){0},
                           });
}

static verdict end_member(pool_reconciler *r, pool_member *member, bool may_end, bool shrink)
{
    pool_pass *pp = &r->shared;
    verdict ending = verdict_waiting(pp->p, "InstanceEnding", "%s is ending", member->id);
    if (member->state == INSTANCE_ENDING)
        return ending;
    verdict drain = await_drain(pp, member);
    if (!is_settled(drain)) {
        r->all_permitted = false;
        bool holds = may_end && member->state == INSTANCE_HELD && r->driver->hold != NULL;
        verdict held = holds ? r->driver->hold(pp, member) : drain;
        return held.state == VERDICT_FAILED ? held : drain;
    }
    if (!may_end)
        return ending;
    verdict ended = r->driver->end(pp, member, shrink);
    r->is_ending |= member->state == INSTANCE_ACTIVE && ended.state != VERDICT_FAILED;
    return either(ended, ending);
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

/* Those that began to leave first take the capacity down with them, and the rest are replaced. A
 * read may not show what has been taken yet, so a later one must never come before them. */
verdict pool_end_members(pool_reconciler *r, bool may_end, int shrink)
{
    pool_pass *pp = &r->shared;
    g_autoptr(GArray) leavers = g_array_new(false, false, sizeof(leaver));
    pass_begin_independent(pp->p);
    pool_each_member(each, pp) {
        if (!each->leaving)
            continue;
        if (!awaits_machine(pp, each))
            delete_machine_or_object(pp->p, each->object, each->machine);
        const summary *first = each->machine != NULL ? each->machine : each->object;
        leaver entry = {.member = each, .since = G_MAXINT64};
        if (first != NULL && first->deleting)
            entry.since = ((const object_meta *)pass_open(pp->p, first))->deleted;
        g_array_append_val(leavers, entry);
    }
    pass_end_independent(pp->p);
    verdict state = verdict_settled();
    r->all_permitted = true;
    if (may_end && r->driver->end == NULL)
        return state;
    g_array_sort(leavers, earliest_first);
    for (guint i = 0; i < leavers->len; i++) {
        pool_member *each = g_array_index(leavers, leaver, i).member;
        verdict own = end_member(r, each, may_end, each->state == INSTANCE_ACTIVE && shrink-- > 0);
        state = own.state == VERDICT_FAILED ? own : either(state, own);
    }
    return state;
}

void pool_abandon_members(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    if (pp->context.pool != NULL)
        ((machine_pool *)pass_edit(pp->p, pp->context.pool))->node_refs = NULL;
    if (r->driver->instance_kind == NULL)
        return;
    pp->group.member_count = 0;
    summary_list objects = departed_objects(r);
    list_each(object, objects)
        pass_delete_summary(pp->p, object);
}
