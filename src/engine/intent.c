/* What a pass means to do, and how that becomes effects: edits turn into the least patches. */
#include "api/kubernetes/event.h"
#include "api/kubernetes/node.h"
#include "base/patch.h"
#include "engine/internal.h"
#include "engine/permit.h"

typedef struct {
    effect *ready; /* Or else: */
    object_meta *draft;
    const object_meta *original; /* NULL when the draft is to be created. */
    site *site;
    guint batch;
    bool guarded;
} intent;

static void clear_intent(void *data)
{
    g_clear_pointer(&((intent *)data)->ready, effect_free);
}

GArray *intents_new(void)
{
    GArray *intents = g_array_new(false, false, sizeof(intent));
    g_array_set_clear_func(intents, clear_intent);
    return intents;
}

static guint next_batch(pass *p)
{
    return p->independent ? p->batch : ++p->batch;
}

void pass_begin_independent(pass *p)
{
    p->batch++;
    p->independent = true;
}

void pass_end_independent(pass *p)
{
    p->independent = false;
}

/* A copy that outlives the pass. It takes over the body. */
static effect *keep_effect(effect wanted)
{
    if (wanted.site != NULL)
        site_ref(wanted.site);
    wanted.reply_key = g_strdup(wanted.reply_key);
    wanted.description = g_strdup(wanted.description);
    wanted.request.namespace = g_strdup(wanted.request.namespace);
    wanted.request.name = g_strdup(wanted.request.name);
    wanted.request.uid = g_strdup(wanted.request.uid);
    return g_memdup2(&wanted, sizeof wanted);
}

static void add_ready(pass *p, effect *ready)
{
    g_array_append_vals(p->intents, &(intent){.ready = ready}, 1);
}

void pass_add_effect(pass *p, effect wanted)
{
    wanted.batch = next_batch(p);
    add_ready(p, keep_effect(wanted));
}

static const char *describe(pass *p, const char *verb, const store_request *request)
{
    const char *title =
        arena_text(p->memory, object_title(request->kind, request->namespace, request->name));
    return arena_printf(p->memory, "%s %s", verb, title);
}

/* Paths only, as values can be secret. */
static void list_fields(GString *text, const char *prefix, const json_t *patch)
{
    enum {
        ENOUGH = 300
    };
    tree_each_member(key, value, patch) {
        g_autofree char *path = g_strconcat(prefix, *prefix != '\0' ? "." : " ", key, NULL);
        if (json_object_size(value) > 0)
            list_fields(text, path, value);
        else if (text->len < ENOUGH)
            g_string_append(text, path);
    }
}

/* Takes over `patch`. */
static effect *patch_effect(pass *p, site *place, const object_meta *object, store_verb verb,
                            json_t *patch)
{
    store_request request = {verb,         object->kind, object->namespace,
                             object->name, patch,        object->uid};
    g_autoptr(GString) description = g_string_new(describe(p, "patch", &request));
    list_fields(g_string_append_c(description, ':'), "", patch);
    tree_set_string(patch, "metadata.uid", object->uid);
    return keep_effect((effect){.description = description->str,
                                .site = place,
                                .request = request,
                                .version = g_ascii_strtoull(object->resource_version, NULL, 10)});
}

typedef struct {
    json_t *main, *status;
} patch_pair;

static patch_pair split_patch(json_t *patch)
{
    patch_pair pair = {.main = patch};
    if (json_object_get(patch, "status") != NULL) {
        pair.status = json_pack("{sO}", "status", json_object_get(patch, "status"));
        json_object_del(patch, "status");
    }
    if (json_object_size(patch) == 0)
        g_clear_pointer(&pair.main, tree_release);
    return pair;
}

/* Its own object is always patched at the version that the pass decided on. */
static effect *own_patch(pass *p, store_verb verb, json_t *patch)
{
    effect *write = patch_effect(p, p->engine->home, p->own, verb, patch);
    write->guarded = true;
    write->after = p->own_patch;
    write->batch = ++p->batch;
    p->own_patch = write;
    return write;
}

void pass_checkpoint(pass *p)
{
    json_t *state = arena_tree(p->memory, tree_draft(p->own->tree));
    record_write_edits(p->own->kind->record, p->own, p->own_as_read, state);
    patch_pair patches = split_patch(patch_between(p->own_written, state));
    if (patches.main != NULL)
        add_ready(p, own_patch(p, STORE_PATCH, patches.main));
    if (patches.status != NULL)
        add_ready(p, own_patch(p, STORE_PATCH_STATUS, patches.status));
    p->own_written = state;
}

static site *site_of_record(const pass *p, const void *record)
{
    site *place = g_hash_table_lookup(p->sites, record);
    return place != NULL ? place : p->engine->home;
}

static void *edit(pass *p, const void *record, bool guarded)
{
    const object_meta *original = record;
    if (g_str_equal(original->uid, p->own->uid))
        return p->own;
    for (guint i = 0; i < p->intents->len; i++) {
        intent *earlier = &g_array_index(p->intents, intent, i);
        if (earlier->original != NULL && g_str_equal(earlier->draft->uid, original->uid)) {
            earlier->guarded |= guarded;
            return earlier->draft;
        }
    }
    intent added = {.draft = object_draft(p->memory, original),
                    .original = original,
                    .site = site_of_record(p, record),
                    .batch = next_batch(p),
                    .guarded = guarded};
    g_hash_table_insert(p->sites, added.draft, added.site);
    g_array_append_val(p->intents, added);
    return added.draft;
}

void *pass_edit(pass *p, const void *record)
{
    return edit(p, record, false);
}

void *pass_edit_unchanged(pass *p, const void *record)
{
    return edit(p, record, true);
}

void pass_create(pass *p, void *record)
{
    fence_check_change(p);
    intent creation = {.draft = record, .site = site_of_record(p, record), .batch = next_batch(p)};
    g_array_append_val(p->intents, creation);
}

static void add_delete(pass *p, site *place, store_request request, guint64 version)
{
    fence_check_change(p);
    request.verb = STORE_DELETE;
    pass_add_effect(p, (effect){.description = describe(p, "delete", &request),
                                .site = place,
                                .request = request,
                                .version = version});
}

void pass_delete(pass *p, const void *record)
{
    const object_meta *object = record;
    store_request request = {.kind = object->kind,
                             .namespace = object->namespace,
                             .name = object->name,
                             .uid = object->uid};
    if (object->kind == &node_kind)
        pass_require_permit(p, ((const kube_node *)record)->provider_id);
    if (!object->deleting)
        add_delete(p, site_of_record(p, record), request, object_version(object->tree));
}

void pass_delete_summary(pass *p, const summary *object)
{
    const entry *cached = (const entry *)object;
    store_request request = {.kind = object->kind,
                             .namespace = object->namespace,
                             .name = object->name,
                             .uid = object->uid};
    g_assert(object->kind != &node_kind); /* Its permit goes by a field of its record. */
    if (!object->deleting)
        add_delete(p, cached->table->site, request, cached->version);
}

void pass_event(pass *p, bool warning, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    json_t *event = event_record_new(p->own, warning, reason, message, p->now, pass_random(p));
    pass_add_effect(p, (effect){
                           .type = EFFECT_EVENT,
                           .site = p->engine->home,
                           .request = {STORE_CREATE, &event_kind, p->own->namespace,
                                       tree_string(event, "metadata.name"), event},
                       });
}

void pass_mutate(pass *p, mutation wanted)
{
    g_assert(wanted.action != NULL);
    fence_check_change(p);
    effect call = {
        .type = EFFECT_MUTATION,
        .tolerant = wanted.tolerant,
        .reply_key = wanted.reply_key,
        .description = wanted.description,
        .action = g_intern_string(wanted.action),
        .request.body = wanted.request,
        .service = engine_service(p->engine, wanted.service),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted.topics) && wanted.topics[i] != NULL; i++)
        call.outdates[i] = topic_of(call.service, 0, wanted.topics[i], NULL);
    pass_add_effect(p, call);
}

void pass_defer_status(pass *p, GTimeSpan at_most)
{
    p->status_delay = at_most;
}

static void compile_draft(pass *p, const intent *wanted, GPtrArray *effects)
{
    const object_meta *draft = wanted->draft;
    record_write_edits(draft->kind->record, draft, wanted->original, draft->tree);
    if (wanted->original == NULL) {
        store_request request = {STORE_CREATE, draft->kind, draft->namespace, draft->name,
                                 json_incref(draft->tree)};
        g_ptr_array_add(effects,
                        keep_effect((effect){.batch = wanted->batch,
                                             .site = wanted->site,
                                             .description = describe(p, "create", &request),
                                             .request = request}));
        return;
    }

    patch_pair patches = split_patch(patch_between(wanted->original->tree, draft->tree));
    effect *first = NULL;
    if (patches.main != NULL) {
        bool guarded = wanted->guarded || patch_touches_list(wanted->original->tree, patches.main);
        first = patch_effect(p, wanted->site, draft, STORE_PATCH, patches.main);
        first->guarded = guarded;
        first->batch = wanted->batch;
        g_ptr_array_add(effects, first);
    }
    if (patches.status != NULL) {
        effect *second = patch_effect(p, wanted->site, draft, STORE_PATCH_STATUS, patches.status);
        second->guarded = true;
        second->after = first;
        second->batch = first != NULL ? ++p->batch : wanted->batch;
        g_ptr_array_add(effects, second);
    }
}

effect *pass_compile(pass *p, bool only_status, GPtrArray *effects)
{
    if (only_status) {
        p->own_written = p->own_as_read->tree;
        p->own_patch = NULL;
    }
    for (guint i = 0; i < p->intents->len && !only_status; i++) {
        intent *wanted = &g_array_index(p->intents, intent, i);
        if (wanted->ready != NULL)
            g_ptr_array_add(effects, g_steal_pointer(&wanted->ready));
        else
            compile_draft(p, wanted, effects);
    }

    record_write_edits(p->own->kind->record, p->own, p->own_as_read, p->own->tree);
    record_add_counters(p->own->kind->record, p->own->tree);
    patch_pair patches = split_patch(patch_between(p->own_written, p->own->tree));
    json_auto_t *rest = patches.main, *status = patches.status;
    if (rest != NULL && !only_status) {
        g_ptr_array_add(effects, own_patch(p, STORE_PATCH, g_steal_pointer(&rest)));
        if (p->own->deleting && tree_get(p->own->tree, "metadata.finalizers") == NULL)
            return NULL;
    }
    if (status == NULL)
        return NULL;
    effect *write = own_patch(p, STORE_PATCH_STATUS, g_steal_pointer(&status));
    write->is_own_status = true;
    return write;
}
