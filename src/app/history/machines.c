/* A controller's note says what it is about to write, and why. It becomes an entry only once the
 * store shows that write, so a reconcile that is repeated or fails adds nothing. */
#include "app/history/machines.h"

#include "api/core/end_reasons.h"
#include "api/core/machine_pool.h"
#include "api/instance_facts.h"
#include "api/names.h"
#include "app/group.h"

/* A note that is older belongs to a deletion that did not happen. */
#define NOTE_LIFETIME MINUTES(2)

struct machine_recorder {
    loop *events;
    history_writer *history;

    /* All by UID, and empty while the fleet is at rest. */
    json_t *unjoined;   /* Machines that have no Node yet. */
    json_t *chosen;     /* Machines that are about to be deleted: {reason, message, noted}. */
    json_t *leaving;    /* Machines that are being deleted: {reason, message}. */
    json_t *pool_notes; /* Pools without Machines: the notes by instance. */
};

machine_recorder *machine_recorder_new(loop *events, history_writer *history)
{
    machine_recorder *self = g_new(machine_recorder, 1);
    *self = (machine_recorder){.events = events,
                               .history = history,
                               .unjoined = json_object(),
                               .chosen = json_object(),
                               .leaving = json_object(),
                               .pool_notes = json_object()};
    return self;
}

void machine_recorder_free(machine_recorder *self)
{
    if (self == NULL)
        return;
    json_decref(self->unjoined);
    json_decref(self->chosen);
    json_decref(self->leaving);
    json_decref(self->pool_notes);
    g_free(self);
}

void machine_recorder_noted(machine_recorder *self, const machine_note *note)
{
    g_autofree char *message = note->message != NULL ? g_utf8_make_valid(note->message, -1) : NULL;
    json_t *facts = json_pack("{ss* ss* ss* ss*}", "node", note->node, "instance", note->instance,
                              "reason", note->reason, "message", message);
    if (note->instance != NULL) {
        json_t *notes = tree_ensure_object(self->pool_notes, note->uid);
        if (note->node == NULL) /* It may have gone since an earlier note. */
            json_object_set(facts, "node",
                            tree_get(json_object_get(notes, note->instance), "node"));
        json_object_set_new(notes, note->instance, facts);
        return;
    }
    json_object_set_new(facts, "noted", json_integer(loop_now(self->events)));
    json_object_set_new(self->chosen, note->uid, facts);
}

static json_t *entry_new(const char *action, object_key group)
{
    return json_pack("{ss ss ss ss}", "action", action, "kind", group.kind->name, "namespace",
                     group.namespace, "name", group.name);
}

/* Machines */

/* `cause` may be NULL. */
static void add_machine(const machine_recorder *self, const char *action, const json_t *tree,
                        json_t *cause)
{
    g_autoptr(arena) memory = arena_new();
    const machine *m = object_decode(memory, &machine_kind, (json_t *)tree);
    object_key group = group_in_labels(memory, m->meta.namespace, meta_labels(&m->meta));
    if (group.kind == NULL)
        group = object_key_of(memory, &machine_kind, m->meta.namespace, m->meta.name);
    json_t *entry = entry_new(action, group);
    json_object_update_new(entry, json_pack("{ss ss* ss*}", "machine", m->meta.name, "node",
                                            m->node_name, "instance", m->spec.provider_id));
    json_object_update(entry, cause);
    instance_facts facts = instance_facts_read(memory, &m->meta);
    if (!g_str_equal(action, "leaving"))
        json_object_update_new(
            entry, json_pack("{ss* ss*}", "zone", facts.zone, "instanceType", facts.type));
    history_add(self->history, HISTORY_MACHINES, entry);
}

/* A new {reason, message}, or NULL if no controller has just chosen the Machine. */
static json_t *take_note(machine_recorder *self, const object_meta *meta, const char *uid)
{
    json_auto_t *note = json_incref(json_object_get(self->chosen, uid));
    json_object_del(self->chosen, uid);
    if (note == NULL || loop_now(self->events) > tree_int(note, "noted", 0) + NOTE_LIFETIME)
        return NULL;
    json_object_del(note, "noted");
    if (tree_is(note, "reason", END_UNHEALTHY))
        tree_set_string(note, "message",
                        condition_get(meta, CONDITIONS, "HealthCheckSucceeded").message);
    return g_steal_pointer(&note);
}

/* The reason is stored as the drain begins, since another process may see it end. */
static void follow_deletion(machine_recorder *self, const json_t *tree, const char *uid, bool gone)
{
    const object_meta meta = {.tree = (json_t *)tree};
    json_t *cause = json_object_get(self->leaving, uid);
    if (cause == NULL && (cause = take_note(self, &meta, uid)) != NULL) {
        json_object_set_new(self->leaving, uid, cause);
        if (!gone)
            add_machine(self, "leaving", tree, cause);
    }
    if (!gone)
        return;
    json_auto_t *orphaned =
        asks_to_orphan(&meta) ? json_pack("{ss}", "reason", END_ORPHANED) : NULL;
    add_machine(self, "ended", tree, orphaned != NULL ? orphaned : cause);
    json_object_del(self->leaving, uid);
    json_object_del(self->unjoined, uid);
}

static void follow_machine(machine_recorder *self, const json_t *tree, const char *uid, bool gone)
{
    /* `drover move` creates a Machine first, and gives it its old status afterwards. */
    bool was_moved = annotation_of(tree, ANNOTATION_STORE_IDENTITY) != NULL;
    if (tree_get(tree, "status.nodeRef") == NULL && !was_moved)
        json_object_set_new(self->unjoined, uid, json_true());
    else if (json_object_del(self->unjoined, uid) == 0)
        add_machine(self, "joined", tree, NULL);
    if (gone || tree_get(tree, "metadata.deletionTimestamp") != NULL)
        follow_deletion(self, tree, uid, gone);
}

/* Pools without Machines */

static void follow_pool(machine_recorder *self, const json_t *tree, const char *uid, bool gone)
{
    json_t *notes = json_object_get(self->pool_notes, uid);
    if (notes == NULL)
        return;
    g_autoptr(arena) memory = arena_new();
    const machine_pool *pool = object_decode(memory, &machine_pool_kind, (json_t *)tree);
    object_key key = object_key_of(memory, pool->meta.kind, pool->meta.namespace, pool->meta.name);
    json_auto_t *instances = tree_set_of(gone ? NULL : pool->provider_ids, "");
    json_auto_t *nodes = tree_set_of(pool->node_refs, "name");
    tree_each_member(instance, note, notes) {
        bool is_end = tree_get(note, "reason") != NULL;
        if (is_end ? json_object_get(instances, instance) != NULL
                   : json_object_get(nodes, tree_string(note, "node")) == NULL)
            continue;
        json_t *entry = entry_new(is_end ? "ended" : "joined", key);
        json_object_update(entry, note);
        history_add(self->history, HISTORY_MACHINES, entry);
        json_object_del(notes, instance);
    }
    if (gone || json_object_size(notes) == 0)
        json_object_del(self->pool_notes, uid);
}

void machine_recorder_changed(machine_recorder *self, const api_kind *kind, const json_t *object,
                              bool gone)
{
    if (kind == &machine_kind)
        follow_machine(self, object, tree_string(object, "metadata.uid"), gone);
    else if (kind == &machine_pool_kind)
        follow_pool(self, object, tree_string(object, "metadata.uid"), gone);
}
