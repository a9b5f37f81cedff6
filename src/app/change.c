#include "app/change.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/edits.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "api/rules.h"
#include "app/history/changes.h"
#include "store/call.h"
#include "store/embedded/embedded.h"
#include "webhook/endpoint.h"

change *change_new(void)
{
    change *self = g_new(change, 1);
    *self = (change){.memory = arena_new(),
                     .steps = g_ptr_array_new(),
                     .ignored = json_array(),
                     .by_title = g_hash_table_new(g_str_hash, g_str_equal)};
    self->absent_groups = arena_tree(self->memory, json_array());
    self->remarks = arena_list(self->memory);
    return self;
}

void change_free(change *self)
{
    if (self == NULL)
        return;
    g_hash_table_destroy(self->by_title);
    json_decref(self->ignored);
    g_ptr_array_unref(self->steps);
    arena_free(self->memory);
    g_free(self);
}

void change_add(change *self, step added)
{
    step *kept = arena_array(self->memory, step, 1);
    *kept = added;
    kept->title = arena_text(self->memory, object_title(added.kind, added.namespace, added.name));
    if (self->steps->len == 0)
        self->type = added.type;
    g_ptr_array_add(self->steps, kept);
    g_hash_table_insert(self->by_title, (char *)kept->title, kept);
}

step *change_add_patch(change *self, const object_meta *live, json_t *patch)
{
    g_autofree char *conflict = merge_first_conflict(live->tree, patch);
    tree_set_string(patch, "metadata.uid", live->uid);
    change_add(self, (step){STEP_PATCH, live->kind, live->namespace, live->name,
                            arena_tree(self->memory, patch)});
    step *added = self->steps->pdata[self->steps->len - 1];
    if (conflict != NULL)
        change_remark(self, "Your files still have %s for %s: their next apply takes this back.",
                      conflict, added->title);
    return added;
}

void change_remark(change *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(self->remarks, arena_text(self->memory, g_strdup_vprintf(format, arguments)));
    va_end(arguments);
}

void change_confine(change *self, const char *group_title)
{
    if (self->only == NULL)
        self->only = arena_tree(self->memory, json_object());
    json_object_set_new(self->only, group_title, json_true());
}

const step *change_find(const change *self, const api_kind *kind, const char *namespace,
                        const char *name)
{
    if (kind == NULL || name == NULL)
        return NULL;
    g_autofree char *title = object_title(kind, namespace, name);
    return g_hash_table_lookup(self->by_title, title);
}

bool change_is(const change *self, step_type type)
{
    return self->type == type;
}

bool change_only_removes(const change *self)
{
    return change_is(self, STEP_DELETE) && !self->refills;
}

bool change_covers(const change *self, const char *group_title)
{
    return self->only == NULL || json_object_get(self->only, group_title) != NULL;
}

const step *change_deletion_of(const change *self, const char *title)
{
    const step *found = g_hash_table_lookup(self->by_title, title);
    return found != NULL && found->type == STEP_DELETE ? found : NULL;
}

bool change_has_later_stage(const change *self)
{
    bool found = false;
    array_each(const step, each, self->steps)
        found |= each->stage > self->stage;
    return found;
}

bool change_is_yet_to_delete(const change *self, const char *title)
{
    const step *deletion = change_deletion_of(self, title);
    return deletion != NULL && deletion->stage > self->stage;
}

typedef struct {
    const change *files;
    json_t *titles;
} absence;

static void note_if_absent(void *data, json_t *object)
{
    const absence *search = data;
    g_autoptr(arena) memory = arena_new();
    const object_meta *meta = object_decode(memory, kind_of_object(object), object);
    const char *title = arena_text(memory, object_title(meta->kind, meta->namespace, meta->name));
    bool was_applied = meta_annotation(meta, ANNOTATION_LAST_APPLIED) != NULL ||
                       meta_annotation(meta, ANNOTATION_SECRET_SOURCE) != NULL;
    owner_ref owner = meta_controller(meta);
    const step *of_owner = change_find(search->files, owner.kind, meta->namespace, owner.name);
    if (was_applied && !g_hash_table_contains(search->files->by_title, title) &&
        (of_owner == NULL || of_owner->type != STEP_DELETE))
        json_array_append_new(search->titles, json_string(title));
}

json_t *change_absentees(const change *self, store *embedded)
{
    absence search = {self, json_array()};
    if (self->only != NULL) /* What --only has left out is still in the files. */
        return search.titles;
    g_autoptr(GPtrArray) kinds = embedded_kinds(embedded);
    for (guint i = 0; i < kinds->len; i++) {
        embedded_each_mentioning(embedded, kinds->pdata[i],
                                 kinds->pdata[i] == &secret_kind ? ANNOTATION_SECRET_SOURCE
                                                                 : ANNOTATION_LAST_APPLIED,
                                 note_if_absent, &search);
    }
    return search.titles;
}

static GHashTable *referenced_kinds(const manifest_set *set)
{
    GHashTable *kinds = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < manifests_count(set); i++) {
        provider_references found = references_of(manifests_get(set, i)->written);
        for (size_t j = 0; j < G_N_ELEMENTS(found.items); j++)
            g_hash_table_add(kinds, (void *)found.items[j].kind);
    }
    return kinds;
}

static bool matters(const api_kind *kind, GHashTable *referenced)
{
    return rules_of(kind) != NULL || kind == &secret_kind || kind == &namespace_kind ||
           g_hash_table_contains(referenced, kind) ||
           g_str_has_prefix(kind->group, "infrastructure.") ||
           g_str_has_prefix(kind->group, "bootstrap.") ||
           g_str_has_prefix(kind->group, "controlplane.");
}

/* The objects that machines are made from are applied before the groups, and deleted after them. */
static int rank_of(const api_kind *kind)
{
    if (kind == &namespace_kind)
        return 0;
    return g_str_equal(kind->group, CLUSTER_GROUP) ? 2 : 1;
}

static void add_documents(change *self, const manifest_set *set, step_type type, int rank,
                          GHashTable *referenced)
{
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *found = manifests_get(set, i);
        if (rank_of(found->kind) != rank)
            continue;
        /* Deleting a namespace would take along whatever else is in it. */
        if (!(matters(found->kind, referenced) || found->is_source) ||
            (type == STEP_DELETE && found->kind == &namespace_kind)) {
            g_autofree char *title = object_title(found->kind, NULL, found->name);
            json_array_append_new(self->ignored, json_string(title));
            continue;
        }
        change_add(self, (step){type, found->kind, found->namespace, found->name, found->written,
                                type == STEP_DELETE && rank < 2, found->file, found->line,
                                found->version});
    }
}

change *change_from_manifests(manifest_set *set, step_type type, char **report, GError **error)
{
    g_autoptr(change) self = change_new();
    arena_own(self->memory, set, (GDestroyNotify)manifests_free);
    bool is_valid = manifests_check(set);
    if (report != NULL)
        *report = manifests_report(set, false);
    if (!is_valid || manifests_count(set) == 0) {
        fail(error, ERROR_INVALID, "the files have %s; nothing was changed",
             is_valid ? "no objects" : "faults");
        return NULL;
    }
    self->type = type;
    g_autoptr(GHashTable) referenced = referenced_kinds(set);
    for (int rank = 0; rank <= 2; rank++)
        add_documents(self, set, type, rank, referenced);
    return g_steal_pointer(&self);
}

/* Deleting one of these could end machines, so its controller is asked to do that safely. */
static bool is_orphaned_by_controller(const api_kind *kind)
{
    return controller_for(kind) != NULL && !g_str_equal(kind->group, BOOTSTRAP_GROUP);
}

static json_t *find_author(const change *self)
{
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(const step, each, self->steps) {
        if (each->file != NULL && !self->is_piped)
            g_hash_table_add(files, (char *)each->file);
    }
    g_autofree const char **paths = (const char **)g_hash_table_get_keys_as_array(files, NULL);
    return history_author(self->command, paths);
}

static void record_step(change *self, const step *made, const json_t *before, const json_t *after)
{
    if (made->outcome == MERGE_UNCHANGED)
        return;
    g_autoptr(arena) memory = arena_new();
    history_change entry = {.action = made->outcome == MERGE_CREATED ? "created" : "changed",
                            .kind = made->kind,
                            .namespace = made->namespace,
                            .name = made->name};
    if (made->type == STEP_DELETE)
        entry.action = self->orphans ? "orphaned" : "deleted";
    else if (before != NULL || made->outcome == MERGE_CREATED)
        entry.edits = edits_between(memory, before, after);
    if (before != NULL && entry.edits != NULL && entry.edits->len == 0)
        return;
    if (self->author == NULL)
        self->author = arena_tree(self->memory, find_author(self));
    history_add_change(self->history, self->author, entry);
}

static bool apply_step(change *self, step *next, loop *events, store *objects, GError **error)
{
    merge_result result;
    if (!merge_apply(events, objects, next->body, next->also_applied, &result, error))
        return false;
    json_auto_t *before = result.before, *after = result.after;
    next->outcome = result.outcome;
    if (self->history != NULL)
        record_step(self, next, before, after);
    return true;
}

static bool make_step(change *self, step *next, loop *events, store *objects, GError **error)
{
    if (next->type == STEP_APPLY)
        return apply_step(self, next, events, objects, error);

    g_autoptr(GError) problem = NULL;
    bool is_recorded = self->history != NULL;
    store_request request = {STORE_GET, next->kind, next->namespace, next->name};
    json_auto_t *before = is_recorded && next->type == STEP_PATCH
                              ? store_call(events, objects, &request, NULL)
                              : NULL;
    request.verb = STORE_DELETE;
    request.uid = next->uid;
    if (next->type == STEP_PATCH) {
        request.verb = STORE_PATCH;
        request.body = next->body;
    } else if (self->orphans && is_orphaned_by_controller(next->kind)) {
        request.verb = STORE_PATCH;
        request.body = arena_tree(self->memory, json_pack("{s{s{ss}}}", "metadata", "annotations",
                                                          ANNOTATION_ORPHAN, "true"));
    }
    json_auto_t *result = store_call(events, objects, &request, &problem);
    next->outcome = result != NULL ? MERGE_CHANGED : MERGE_UNCHANGED;
    if (is_recorded)
        record_step(self, next, before, result);
    if (result != NULL || (step_ends_object(next) && error_is(problem, ERROR_NOT_FOUND)))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

store_request step_read_request(const step *self)
{
    store_request request = {STORE_GET, self->kind, self->namespace, self->name};
    if (self->type == STEP_APPLY)
        request.version =
            self->is_foreign ? g_intern_string(self->file_version) : merge_version_of(self->body);
    return request;
}

bool change_read_field_owners(change *self, loop *events, store *server, GError **error)
{
    array_each(step, each, self->steps) {
        if (each->type != STEP_APPLY || *each->kind->group == '\0')
            continue;
        g_autoptr(GError) problem = NULL;
        store_request request = step_read_request(each);
        json_auto_t *live = store_call(events, server, &request, &problem);
        if (live == NULL && !error_is(problem, ERROR_NOT_FOUND) &&
            !error_is(problem, ERROR_NO_SUCH_KIND))
            return fail(error, ERROR_FAILED, "%s: %s", each->title, problem->message);
        each->also_applied = arena_tree(self->memory, merge_applied_server_side(live));
    }
    return true;
}

void change_find_foreign(change *self, loop *events, store *server)
{
    json_auto_t *is_ours = json_object();
    array_each(step, each, self->steps) {
        const api_kind *kind = each->kind;
        if (each->type != STEP_APPLY || each->file_version == NULL || rules_of(kind) == NULL ||
            !g_str_equal(kind->group, BOOTSTRAP_GROUP))
            continue;
        g_autofree char *name = g_strconcat(kind->plural, ".", kind->group, NULL);
        if (json_object_get(is_ours, name) == NULL) {
            json_auto_t *crd = store_call(events, server,
                                          &(store_request){STORE_GET, &crd_kind, NULL, name}, NULL);
            json_object_set_new(is_ours, name, json_boolean(crd_is_ours(crd)));
        }
        each->is_foreign = json_is_false(json_object_get(is_ours, name));
    }
}

void change_restore_foreign(change *self)
{
    array_each(step, each, self->steps) {
        if (!each->is_foreign)
            continue;
        each->body =
            arena_tree(self->memory, api_convert(each->body, each->file_version, NULL, NULL));
        each->is_foreign = false;
    }
}

bool change_make(change *self, int stage, loop *events, store *objects, GError **error)
{
    self->stage = stage;
    array_each(step, next, self->steps) {
        if (next->stage != stage || make_step(self, next, events, objects, error))
            continue;
        if (error != NULL && strstr((*error)->message, next->title) == NULL)
            g_prefix_error(error, "%s: ", next->title);
        if (next->file != NULL)
            g_prefix_error(error, "%s:%d: ", next->file, next->line);
        return false;
    }
    return true;
}
