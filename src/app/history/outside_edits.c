#include "app/history/outside_edits.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/core/policy.h"
#include "api/edits.h"
#include "api/meta.h"
#include "app/history/changes.h"
#include "app/merge.h"
#include "store/kube/resource.h"

struct edit_recorder {
    store *server;
    history_writer *history;
    instant began;
    json_t *specs; /* By UID: [generation, the spec as text]. Text is far smaller than a tree. */
};

edit_recorder *edit_recorder_new(loop *events, store *server, history_writer *history)
{
    edit_recorder *self = g_new(edit_recorder, 1);
    *self = (edit_recorder){
        .server = server, .history = history, .began = loop_now(events), .specs = json_object()};
    return self;
}

void edit_recorder_free(edit_recorder *self)
{
    if (self == NULL)
        return;
    json_decref(self->specs);
    g_free(self);
}

/* An edit whose author is being looked up. A watch leaves managedFields out. */
typedef struct {
    arena *memory;
    history_writer *history;
    history_change made;
} inquiry;

/* The edits that set a field which `owned` has. Nobody owns a field that was removed. */
static GPtrArray *edits_within(const inquiry *self, const json_t *owned, bool takes_removals)
{
    json_auto_t *paths = json_object();
    array_each(const field_edit, field,
               owned != NULL ? edits_between(self->memory, NULL, owned) : NULL)
        json_object_set_new(paths, field->path, json_true());
    GPtrArray *edits = arena_list(self->memory);
    bool sets_any = false;
    array_each(field_edit, edit, self->made.edits) {
        bool is_owned = json_object_get(paths, edit->path) != NULL;
        sets_any |= is_owned;
        if (is_owned || (takes_removals && edit->old != NULL && edit->value == NULL))
            g_ptr_array_add(edits, edit);
    }
    return sets_any ? edits : NULL;
}

static void on_read(void *data, json_t *live, const GError *error)
{
    inquiry *self = data;
    bool is_first = true;
    tree_each(entry, error == NULL ? tree_get(live, "metadata.managedFields") : NULL) {
        if (tree_is(entry, "manager", FIELD_MANAGER) || tree_is(entry, "subresource", "status"))
            continue;
        json_auto_t *owned = merge_managed_fields(live, entry);
        history_change made = self->made;
        made.edits = edits_within(self, owned, is_first);
        if (made.edits == NULL)
            continue;
        json_auto_t *author = json_pack("{ss*}", "tool", tree_string(entry, "manager"));
        history_add_change(self->history, author, made);
        is_first = false;
    }
    arena_free(self->memory);
}

static void inquire(const edit_recorder *self, const json_t *object, const json_t *before,
                    const json_t *after)
{
    arena *memory = arena_new();
    inquiry *asked = arena_array(memory, inquiry, 1);
    history_change made = {.action = before != NULL ? "changed" : "created",
                           .kind = kind_of_object(object),
                           .namespace =
                               arena_copy(memory, tree_string(object, "metadata.namespace")),
                           .name = arena_copy(memory, tree_string(object, "metadata.name")),
                           .edits = edits_between(memory, before, after)};
    *asked = (inquiry){.memory = memory, .history = self->history, .made = made};
    store_send(self->server, &(store_request){STORE_GET, made.kind, made.namespace, made.name},
               (completion){on_read, asked});
}

/* A new tree. A pool's list of instances changes with every machine, and is nobody's edit. */
static json_t *spec_of(const json_t *object)
{
    json_t *part = json_pack("{sO sO sO*}", "apiVersion", tree_get(object, "apiVersion"), "kind",
                             tree_get(object, "kind"), "spec", tree_get(object, "spec"));
    tree_set(part, "spec.providerIDList", NULL);
    return part;
}

void edit_recorder_changed(edit_recorder *self, const api_kind *kind, const json_t *object,
                           bool gone)
{
    if (kind != &machine_deployment_kind && kind != &machine_pool_kind &&
        pool_capabilities_of(kind) == NULL)
        return;
    const char *uid = tree_string(object, "metadata.uid");
    json_auto_t *known = json_incref(json_object_get(self->specs, uid));
    gint64 generation = tree_int(object, "metadata.generation", 0);
    if (gone)
        json_object_del(self->specs, uid);
    if (gone || (known != NULL && json_integer_value(json_array_get(known, 0)) == generation))
        return;

    json_auto_t *after = spec_of(object);
    g_autofree char *text = tree_dump_sorted(after);
    json_object_set_new(self->specs, uid, json_pack("[I s]", (json_int_t)generation, text));
    const char *old = json_string_value(json_array_get(known, 1));
    bool is_new = instant_parse(tree_string(object, "metadata.creationTimestamp")) >= self->began;
    if (old != NULL ? g_str_equal(old, text) : !is_new)
        return;
    json_auto_t *before = old != NULL ? tree_parse(old, strlen(old), NULL) : NULL;
    inquire(self, object, before, after);
}
