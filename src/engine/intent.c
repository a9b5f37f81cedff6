/* Records what a reconcile intends, and compiles that into effects. Edits become minimal
 * patches. */
#include "api/kubernetes/event.h"
#include "api/kubernetes/node.h"
#include "base/patch.h"
#include "engine/internal.h"
#include "engine/permit.h"

typedef struct {
    effect *ready; /* NULL for an edit or a create, which the other fields describe. */
    object_meta *draft;
    const object_meta *original; /* NULL when the draft is to be created. */
    cluster_cache *cache;
    guint parallel_group;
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

static guint next_group(reconcile_context *ctx)
{
    return ctx->independent ? ctx->parallel_group : ++ctx->parallel_group;
}

void ctx_begin_independent(reconcile_context *ctx)
{
    ctx->parallel_group++;
    ctx->independent = true;
}

void ctx_end_independent(reconcile_context *ctx)
{
    ctx->independent = false;
}

/* A copy that outlives the reconcile. It takes over the body. */
static effect *keep_effect(effect wanted)
{
    if (wanted.cache != NULL)
        cluster_cache_ref(wanted.cache);
    wanted.reply_key = g_strdup(wanted.reply_key);
    wanted.description = g_strdup(wanted.description);
    wanted.request.namespace = g_strdup(wanted.request.namespace);
    wanted.request.name = g_strdup(wanted.request.name);
    wanted.request.uid = g_strdup(wanted.request.uid);
    return g_memdup2(&wanted, sizeof wanted);
}

static void add_ready(reconcile_context *ctx, effect *ready)
{
    g_array_append_vals(ctx->intents, &(intent){.ready = ready}, 1);
}

void ctx_add_effect(reconcile_context *ctx, effect wanted)
{
    wanted.parallel_group = next_group(ctx);
    add_ready(ctx, keep_effect(wanted));
}

static const char *describe(reconcile_context *ctx, const char *verb, const store_request *request)
{
    const char *title =
        arena_text(ctx->memory, object_title(request->kind, request->namespace, request->name));
    return arena_printf(ctx->memory, "%s %s", verb, title);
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
static effect *patch_effect(reconcile_context *ctx, cluster_cache *cache, const object_meta *object,
                            store_verb verb, json_t *patch)
{
    store_request request = {verb,         object->kind, object->namespace,
                             object->name, patch,        object->uid};
    g_autoptr(GString) description = g_string_new(describe(ctx, "patch", &request));
    list_fields(g_string_append_c(description, ':'), "", patch);
    tree_set_string(patch, "metadata.uid", object->uid);
    return keep_effect((effect){.description = description->str,
                                .cache = cache,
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

/* The reconciled object is always patched at the resourceVersion that the reconcile read. */
static effect *patch_own_object(reconcile_context *ctx, store_verb verb, json_t *patch)
{
    effect *write = patch_effect(ctx, ctx->engine->home, ctx->obj, verb, patch);
    write->guarded = true;
    write->after = ctx->obj_patch;
    write->parallel_group = ++ctx->parallel_group;
    ctx->obj_patch = write;
    return write;
}

void ctx_checkpoint(reconcile_context *ctx)
{
    json_t *state = arena_tree(ctx->memory, tree_draft(ctx->obj->tree));
    record_write_edits(ctx->obj->kind->record, ctx->obj, ctx->obj_as_read, state);
    patch_pair patches = split_patch(patch_between(ctx->obj_written, state));
    if (patches.main != NULL)
        add_ready(ctx, patch_own_object(ctx, STORE_PATCH, patches.main));
    if (patches.status != NULL)
        add_ready(ctx, patch_own_object(ctx, STORE_PATCH_STATUS, patches.status));
    ctx->obj_written = state;
}

static cluster_cache *cache_of(const reconcile_context *ctx, const void *record)
{
    cluster_cache *cache = g_hash_table_lookup(ctx->caches, record);
    return cache != NULL ? cache : ctx->engine->home;
}

static void *edit(reconcile_context *ctx, const void *record, bool guarded)
{
    const object_meta *original = record;
    if (g_str_equal(original->uid, ctx->obj->uid))
        return ctx->obj;
    for (guint i = 0; i < ctx->intents->len; i++) {
        intent *earlier = &g_array_index(ctx->intents, intent, i);
        if (earlier->original != NULL && g_str_equal(earlier->draft->uid, original->uid)) {
            earlier->guarded |= guarded;
            return earlier->draft;
        }
    }
    intent added = {.draft = object_draft(ctx->memory, original),
                    .original = original,
                    .cache = cache_of(ctx, record),
                    .parallel_group = next_group(ctx),
                    .guarded = guarded};
    g_hash_table_insert(ctx->caches, added.draft, added.cache);
    g_array_append_val(ctx->intents, added);
    return added.draft;
}

void *ctx_edit(reconcile_context *ctx, const void *record)
{
    return edit(ctx, record, false);
}

void *ctx_edit_unchanged(reconcile_context *ctx, const void *record)
{
    return edit(ctx, record, true);
}

void ctx_create(reconcile_context *ctx, void *record)
{
    fence_check_change(ctx);
    intent creation = {
        .draft = record, .cache = cache_of(ctx, record), .parallel_group = next_group(ctx)};
    g_array_append_val(ctx->intents, creation);
}

static void add_delete(reconcile_context *ctx, cluster_cache *cache, store_request request,
                       guint64 version)
{
    fence_check_change(ctx);
    request.verb = STORE_DELETE;
    ctx_add_effect(ctx, (effect){.description = describe(ctx, "delete", &request),
                                 .cache = cache,
                                 .request = request,
                                 .version = version});
}

void ctx_delete(reconcile_context *ctx, const void *record)
{
    const object_meta *object = record;
    store_request request = {.kind = object->kind,
                             .namespace = object->namespace,
                             .name = object->name,
                             .uid = object->uid};
    if (object->kind == &node_kind)
        ctx_require_permit(ctx, ((const kube_node *)record)->provider_id);
    if (!object->deleting && removal_limit_admits(ctx, object))
        add_delete(ctx, cache_of(ctx, record), request, object_version(object->tree));
}

void ctx_delete_summary(reconcile_context *ctx, const summary *object)
{
    const cache_entry *cached = (const cache_entry *)object;
    store_request request = {.kind = object->kind,
                             .namespace = object->namespace,
                             .name = object->name,
                             .uid = object->uid};
    g_assert(object->kind != &node_kind); /* A Node's permit needs its record. */
    if (!object->deleting &&
        removal_limit_admits(ctx, cache_entry_open(ctx->memory, (cache_entry *)cached)))
        add_delete(ctx, cached->informer->cache, request, cached->version);
}

void ctx_note_machine(reconcile_context *ctx, machine_note note)
{
    const engine_observer *observer = &ctx->engine->options.observer;
    if (observer->noted != NULL)
        observer->noted(observer->data, &note);
}

void ctx_event_about(reconcile_context *ctx, const object_meta *object, bool warning,
                     const char *reason, const char *format, ...)
{
    if (!is_settled(ctx->over_limit)) /* It may tell of a deletion that was left out. */
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    json_t *event = event_record_new(object, warning, reason, message, ctx->now, ctx_random(ctx));
    ctx_add_effect(ctx, (effect){
                            .type = EFFECT_EVENT,
                            .cache = ctx->engine->home,
                            .request = {STORE_CREATE, &event_kind, object->namespace,
                                        tree_string(event, "metadata.name"), event},
                        });
}

void ctx_mutate(reconcile_context *ctx, mutation wanted)
{
    fence_check_change(ctx);
    effect call = {
        .type = EFFECT_MUTATION,
        .tolerant = wanted.tolerant,
        .reply_key = wanted.reply_key,
        .description = wanted.description,
        .request.body = wanted.request,
        .service = engine_service(ctx->engine, wanted.service),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted.watch_keys) && wanted.watch_keys[i] != NULL; i++)
        call.outdates[i] = watch_key_of(call.service, 0, wanted.watch_keys[i], NULL);
    ctx_add_effect(ctx, call);
}

void ctx_defer_status(reconcile_context *ctx, GTimeSpan at_most)
{
    ctx->status_delay = at_most;
}

static void compile_draft(reconcile_context *ctx, const intent *wanted, GPtrArray *effects)
{
    const object_meta *draft = wanted->draft;
    record_write_edits(draft->kind->record, draft, wanted->original, draft->tree);
    if (wanted->original == NULL) {
        store_request request = {STORE_CREATE, draft->kind, draft->namespace, draft->name,
                                 json_incref(draft->tree)};
        g_ptr_array_add(effects,
                        keep_effect((effect){.parallel_group = wanted->parallel_group,
                                             .cache = wanted->cache,
                                             .description = describe(ctx, "create", &request),
                                             .request = request}));
        return;
    }

    patch_pair patches = split_patch(patch_between(wanted->original->tree, draft->tree));
    effect *first = NULL;
    if (patches.main != NULL) {
        bool guarded = wanted->guarded || patch_touches_list(wanted->original->tree, patches.main);
        first = patch_effect(ctx, wanted->cache, draft, STORE_PATCH, patches.main);
        first->guarded = guarded;
        first->parallel_group = wanted->parallel_group;
        g_ptr_array_add(effects, first);
    }
    if (patches.status != NULL) {
        effect *second =
            patch_effect(ctx, wanted->cache, draft, STORE_PATCH_STATUS, patches.status);
        second->guarded = true;
        second->after = first;
        second->parallel_group = first != NULL ? ++ctx->parallel_group : wanted->parallel_group;
        g_ptr_array_add(effects, second);
    }
}

effect *ctx_compile(reconcile_context *ctx, bool only_status, GPtrArray *effects)
{
    if (only_status) {
        ctx->obj_written = ctx->obj_as_read->tree;
        ctx->obj_patch = NULL;
    }
    for (guint i = 0; i < ctx->intents->len && !only_status; i++) {
        intent *wanted = &g_array_index(ctx->intents, intent, i);
        if (wanted->ready != NULL)
            g_ptr_array_add(effects, g_steal_pointer(&wanted->ready));
        else
            compile_draft(ctx, wanted, effects);
    }

    record_write_edits(ctx->obj->kind->record, ctx->obj, ctx->obj_as_read, ctx->obj->tree);
    record_add_counters(ctx->obj->kind->record, ctx->obj->tree);
    patch_pair patches = split_patch(patch_between(ctx->obj_written, ctx->obj->tree));
    json_auto_t *rest = patches.main, *status = patches.status;
    if (rest != NULL && !only_status) {
        g_ptr_array_add(effects, patch_own_object(ctx, STORE_PATCH, g_steal_pointer(&rest)));
        if (ctx->obj->deleting && tree_get(ctx->obj->tree, "metadata.finalizers") == NULL)
            return NULL;
    }
    if (status == NULL)
        return NULL;
    effect *write = patch_own_object(ctx, STORE_PATCH_STATUS, g_steal_pointer(&status));
    write->is_own_status = true;
    return write;
}
