#include "app/progress.h"

#include <string.h>

typedef struct {
    group_progress group;
    bool has_changed;
} row;

struct progress {
    arena *memory;
    GTree *rows;        /* By title. */
    GHashTable *by_uid; /* The same rows. */
    GPtrArray *changed;
};

static void clear_row(void *data)
{
    g_free(((row *)data)->group.waiting);
}

progress *progress_new(void)
{
    progress *self = g_new(progress, 1);
    *self = (progress){.memory = arena_new(),
                       .rows = g_tree_new((GCompareFunc)strcmp),
                       .by_uid = g_hash_table_new(g_str_hash, g_str_equal),
                       .changed = g_ptr_array_new()};
    return self;
}

void progress_free(progress *self)
{
    if (self == NULL)
        return;
    g_ptr_array_unref(self->changed);
    g_hash_table_destroy(self->by_uid);
    for (GTreeNode *at = g_tree_node_first(self->rows); at != NULL; at = g_tree_node_next(at))
        clear_row(g_tree_node_value(at));
    g_tree_destroy(self->rows);
    arena_free(self->memory);
    g_free(self);
}

static group_progress *edit_row(progress *self, row *edited)
{
    if (!edited->has_changed)
        g_ptr_array_add(self->changed, edited);
    edited->has_changed = true;
    return &edited->group;
}

static row *row_for(progress *self, const object_meta *meta)
{
    g_autofree char *title = object_title(meta->kind, meta->namespace, meta->name);
    row *found = g_tree_lookup(self->rows, title);
    if (found == NULL) {
        found = arena_array(self->memory, row, 1);
        found->group.key = object_key_of(self->memory, meta->kind, meta->namespace, meta->name);
        found->group.label =
            arena_text(self->memory, short_title(meta->kind, meta->namespace, meta->name));
        g_tree_insert(self->rows, (char *)found->group.key.title, found);
        g_hash_table_insert(self->by_uid, arena_copy(self->memory, meta->uid), found);
    }
    return found;
}

static void set_waiting(group_progress *group, const char *text, bool is_failing)
{
    g_free(group->waiting);
    group->waiting = g_strdup(text);
    group->is_failing = is_failing;
}

void progress_note_object(progress *self, const api_kind *kind, const json_t *object, bool gone)
{
    if (!is_group_kind(kind))
        return;
    g_autoptr(arena) memory = arena_new();
    group_view view = group_view_of(memory, (json_t *)object);
    if (kind == &machine_set_kind && meta_controller(view.meta).kind != NULL)
        return;

    group_progress *group = edit_row(self, row_for(self, view.meta));
    group->desired = view.desired;
    group->total = gone ? 0 : view.total;
    group->up_to_date = gone ? 0 : view.up_to_date;
    group->ready = gone ? 0 : view.ready;
    group->has_arrived = group_has_arrived(&view);
    group->is_held = view.is_held;
    group->is_gone = gone;
    const char *reason = condition_get(view.meta, CONDITIONS, "Settled").reason;
    group->is_draining =
        g_strcmp0(reason, "WaitingForMachineDeletion") == 0 || g_strcmp0(reason, "Draining") == 0;
    if (gone || !group->has_result)
        set_waiting(group, gone ? NULL : trouble_text(memory, trouble_of(memory, view.meta)),
                    !gone && view.failure.reason != NULL);
}

void progress_note_result(progress *self, const object_meta *object, reconcile_result result)
{
    row *found =
        is_group_kind(object->kind) ? g_hash_table_lookup(self->by_uid, object->uid) : NULL;
    if (found == NULL || found->group.is_gone || result.state == RESULT_PENDING)
        return;
    group_progress *group = edit_row(self, found);
    group->has_result = true;
    set_waiting(group, result.state == RESULT_SETTLED ? NULL : result.message,
                result.state == RESULT_FAILED);
}

GPtrArray *progress_groups(const progress *self)
{
    GPtrArray *groups = g_ptr_array_new();
    for (GTreeNode *at = g_tree_node_first(self->rows); at != NULL; at = g_tree_node_next(at))
        g_ptr_array_add(groups, g_tree_node_value(at));
    return groups;
}

GPtrArray *progress_take_changed(progress *self)
{
    GPtrArray *changed = self->changed;
    self->changed = g_ptr_array_new();
    array_each(row, each, changed)
        each->has_changed = false;
    return changed;
}

object_key progress_group_of(const progress *self, arena *memory, const summary *object)
{
    const row *found = g_hash_table_lookup(self->by_uid, object->uid);
    if (found == NULL && object->controller_uid != NULL)
        found = g_hash_table_lookup(self->by_uid, object->controller_uid);
    return found != NULL ? found->group.key
                         : group_in_labels(memory, object->namespace, object->labels);
}

bool progress_is_held(const progress *self, object_key group)
{
    const row *found = group.kind != NULL ? g_tree_lookup(self->rows, group.title) : NULL;
    return found != NULL && found->group.is_held;
}

int progress_ready_machines(const progress *self)
{
    g_autoptr(GPtrArray) groups = progress_groups(self);
    int ready = 0;
    array_each(const group_progress, group, groups)
        ready += group->ready;
    return ready;
}
