/* The reads of a reconcile, and its result. */
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "api/names.h"
#include "engine/internal.h"

reconcile_result result_settled(void)
{
    return (reconcile_result){RESULT_SETTLED};
}

reconcile_result result_new(reconcile_context *ctx, result_state state, result_cause cause,
                            const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_text(ctx->memory, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return (reconcile_result){.state = state,
                              .cause = cause,
                              .reason = arena_copy(ctx->memory, reason),
                              .message = message};
}

reconcile_result result_until(reconcile_result waiting, instant until)
{
    waiting.cause = CAUSE_CLOCK;
    waiting.until = until;
    return waiting;
}

void result_intern(reconcile_result *held, reconcile_result result)
{
    result.reason = shared_text(result.reason);
    result.message = shared_text(result.message);
    shared_text_release(held->reason);
    shared_text_release(held->message);
    *held = result;
}

bool ctx_reads_complete(const reconcile_context *ctx)
{
    return !ctx->pending && is_settled(ctx->refusal);
}

reconcile_result result_incomplete(reconcile_context *ctx)
{
    return ctx->pending || is_settled(ctx->refusal) ? (reconcile_result){RESULT_PENDING}
                                                    : ctx->refusal;
}

reconcile_result result_write_failed(const char *message)
{
    return (reconcile_result){.state = RESULT_FAILED,
                              .reason = "WriteFailed",
                              .message = message,
                              .cause = CAUSE_WRITE_FAILED};
}

reconcile_result ctx_conclude(reconcile_context *ctx, reconcile_result reached)
{
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (ctx->item->failure != NULL && reached.state != RESULT_PENDING)
        return result_write_failed(arena_copy(ctx->memory, ctx->item->failure));
    return first_unsettled(ctx->over_limit, reached);
}

arena *ctx_arena(reconcile_context *ctx)
{
    return ctx->memory;
}

const object_meta *ctx_object(const reconcile_context *ctx)
{
    return ctx->obj;
}

instant ctx_now(const reconcile_context *ctx)
{
    return ctx->now;
}

guint32 ctx_random(reconcile_context *ctx)
{
    return loop_random(ctx->engine->options.events);
}

const char *ctx_store_identity(const reconcile_context *ctx)
{
    const char *moved_from = meta_annotation(ctx->obj, ANNOTATION_STORE_IDENTITY);
    return moved_from != NULL ? moved_from : ctx->engine->options.store_identity;
}

bool ctx_is_standalone(const reconcile_context *ctx)
{
    return ctx->engine->options.standalone;
}

static watch_key one_shot_watch_key(const engine *self)
{
    return watch_key_of(&self->options.one_shot, 0, NULL, NULL);
}

bool ctx_is_one_shot(reconcile_context *ctx)
{
    ctx_subscribe(ctx, one_shot_watch_key(ctx->engine));
    return ctx->engine->options.one_shot;
}

void engine_make_one_shot(engine *self)
{
    self->options.one_shot = true;
    engine_publish(self, one_shot_watch_key(self));
}

const controller *ctx_controller(const reconcile_context *ctx, const api_kind *kind)
{
    return controller_of(ctx->engine, kind);
}

const controller *const *ctx_controllers(const reconcile_context *ctx)
{
    return ctx->engine->options.controllers;
}

bool ctx_reached(reconcile_context *ctx, instant when)
{
    if (when <= ctx->now)
        return true;
    if (ctx->alarm == 0 || when < ctx->alarm)
        ctx->alarm = when;
    return false;
}

json_t *ctx_scratch(reconcile_context *ctx)
{
    if (ctx->item->scratch == NULL)
        ctx->item->scratch = json_object();
    return ctx->item->scratch;
}

void ctx_subscribe(reconcile_context *ctx, watch_key wanted)
{
    g_array_append_val(ctx->subscriptions, wanted);
}

void ctx_refuse(reconcile_context *ctx, reconcile_result why)
{
    ctx->refusal = first_unsettled(ctx->refusal, why);
}

static void note_failure(reconcile_context *ctx, const char *failure)
{
    ctx_refuse(ctx, result_new(ctx, RESULT_FAILED, CAUSE_READ_FAILED, "ReadFailed", "%s", failure));
}

informer *ctx_informer(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind)
{
    informer *source = cluster_cache_informer(cache, kind);
    if (informer_is_current(source))
        return source;

    /* A watch that once worked is likely back in a moment, which is not worth a condition. */
    ctx_subscribe(ctx, informer_watch_key(source, INDEX_STATE, NULL, NULL));
    ctx_subscribe(ctx, informer_watch_key(source, INDEX_LISTED, NULL, NULL));
    if (source->trouble != NULL &&
        (!source->was_synced || error_is(source->trouble, ERROR_NO_SUCH_KIND)))
        note_failure(ctx, arena_printf(ctx->memory, "cannot read %s: %s", kind->plural,
                                       source->trouble->message));
    else
        ctx->pending = true;
    return NULL;
}

static const void *read_from(reconcile_context *ctx, cluster_cache *cache, const void *record)
{
    if (cache != ctx->engine->home)
        g_hash_table_insert(ctx->caches, (void *)record, cache);
    return record;
}

const void *ctx_decode(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                       json_t *tree)
{
    return tree != NULL ? read_from(ctx, cache, object_decode(ctx->memory, kind, tree)) : NULL;
}

const void *ctx_open(reconcile_context *ctx, const summary *object)
{
    if (object == NULL)
        return NULL;
    cache_entry *cached = (cache_entry *)object;
    ctx_subscribe(ctx, cache_entry_watch_key(cached, INDEX_OBJECT));
    return read_from(ctx, cached->informer->cache, cache_entry_open(ctx->memory, cached));
}

/* Subscribes to `about` that name, whether or not there is such an object. */
static const summary *find(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                           informer_index about, const char *namespace, const char *name)
{
    if (kind == NULL || name == NULL)
        return NULL;
    const informer *source = cluster_cache_informer(cache, kind);
    ctx_subscribe(ctx, informer_watch_key(source, about, namespace, name));
    const cache_entry *found =
        ctx_informer(ctx, cache, kind) != NULL ? informer_find(source, namespace, name) : NULL;
    return found != NULL ? &found->summary : NULL;
}

static json_t *read_secret(reconcile_context *ctx, const char *namespace, const char *name,
                           bool optional)
{
    if (name == NULL)
        return NULL;
    live_read wanted = {.kind = &secret_kind, .namespace = namespace, .name = name};
    query_result found = ctx_read_live(ctx, ctx->engine->home, wanted, MINUTES(1), optional);
    return json_array_get(found.value, 0);
}

const void *ctx_get_in(reconcile_context *ctx, const api_kind *kind, const char *namespace,
                       const char *name)
{
    cluster_cache *home = ctx->engine->home;
    if (kind == &secret_kind)
        return ctx_decode(ctx, home, kind, read_secret(ctx, namespace, name, false));
    return ctx_open(ctx, find(ctx, home, kind, INDEX_OBJECT, namespace, name));
}

const void *ctx_get(reconcile_context *ctx, const api_kind *kind, const char *name)
{
    return ctx_get_in(ctx, kind, ctx->obj->namespace, name);
}

const summary *ctx_peek_at(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                           const char *name)
{
    return find(ctx, cache, kind, INDEX_SUMMARY, ctx->obj->namespace, name);
}

const summary *ctx_peek(reconcile_context *ctx, const api_kind *kind, const char *name)
{
    return ctx_peek_at(ctx, ctx->engine->home, kind, name);
}

static summary_list scan(reconcile_context *ctx, const informer *source, watch_key index)
{
    summary_list list = {0};
    const bucket *filed = multimap_get(source->indexes, index);
    list.items = arena_alloc(ctx->memory, filed->count, sizeof(void *));
    if (ctx_informer(ctx, source->cache, source->kind) == NULL)
        return list;

    /* Indexes are keyed by a hash, and a collision must never show another namespace's objects. */
    const char *namespace =
        source->kind->cluster_scoped ? NULL : ctx->item->object->summary.namespace;
    for (guint i = 0; i < filed->count; i++) {
        const summary *object = filed->items[i];
        if (namespace == NULL || object->namespace == namespace)
            list.items[list.count++] = object;
    }
    ctx_subscribe(ctx, index);
    ctx->scanned += list.count;
    return list;
}

summary_list ctx_scan_index(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                            informer_index about, const char *value)
{
    const informer *source = cluster_cache_informer(cache, kind);
    return scan(ctx, source, informer_watch_key(source, about, ctx->obj->namespace, value));
}

summary_list ctx_scan_all(reconcile_context *ctx, const api_kind *kind)
{
    return ctx_scan_index(ctx, ctx->engine->home, kind, INDEX_ALL, NULL);
}

summary_list ctx_list_everywhere(reconcile_context *ctx, const api_kind *kind)
{
    const informer *source = ctx_informer(ctx, ctx->engine->home, kind);
    GPtrArray *all = source != NULL ? informer_entries(source) : g_ptr_array_sized_new(1);
    arena_own(ctx->memory, all, (GDestroyNotify)g_ptr_array_unref);
    return (summary_list){.items = (const summary **)all->pdata, .count = all->len};
}

summary_list ctx_scan_controlled(reconcile_context *ctx, const api_kind *kind, const char *uid)
{
    return ctx_scan_index(ctx, ctx->engine->home, kind, INDEX_CONTROLLER, uid);
}

summary_list ctx_scan_key(reconcile_context *ctx, const api_kind *kind, const char *key)
{
    return ctx_scan_index(ctx, ctx->engine->home, kind, INDEX_LOOKUP, key);
}

summary_list ctx_scan_labelled(reconcile_context *ctx, const api_kind *kind, const char *label,
                               const char *value)
{
    const informer *source = cluster_cache_informer(ctx->engine->home, kind);
    return scan(ctx, source, informer_label_watch_key(source, ctx->obj->namespace, label, value));
}

provider_contract ctx_contract(reconcile_context *ctx, const api_kind *kind)
{
    return cluster_cache_informer(ctx->engine->home, kind)->contract;
}

writes_under_way ctx_under_way(reconcile_context *ctx, const summary *object)
{
    const cache_entry *cached = (const cache_entry *)object;
    if (cached->item == NULL || cached->item->batch == NULL)
        return (writes_under_way){0};
    ctx_subscribe(ctx, cache_entry_watch_key(cached, INDEX_WRITING));
    return effect_batch_writes(cached->item->batch);
}

/* Copies the result, as the query is freed if this reconcile reconnects its workload cluster. */
static query_result take_result(reconcile_context *ctx, query_result result, bool optional)
{
    arena_tree(ctx->memory, json_incref(result.value));
    result.error = arena_own(ctx->memory, error_copy(result.error), (GDestroyNotify)g_error_free);
    if (error_is(result.error, ERROR_THROTTLED) && !optional)
        ctx_refuse(ctx, (reconcile_result){.state = RESULT_WAITING,
                                           .reason = "Throttled",
                                           .message = result.error->message,
                                           .cause = CAUSE_READ_FAILED});
    else if (result.error != NULL && !optional)
        note_failure(ctx, result.error->message);
    ctx->pending |= result.value == NULL && result.error == NULL;
    return result;
}

query_result ctx_read_live(reconcile_context *ctx, cluster_cache *cache, live_read wanted,
                           GTimeSpan period, bool optional)
{
    watch_key subscription = 0;
    const query *read = cluster_cache_query(cache, wanted, period, &subscription);
    ctx_subscribe(ctx, subscription);
    return take_result(ctx, query_latest_result(read), optional);
}

query_result ctx_query(reconcile_context *ctx, query_spec spec)
{
    service *source = engine_service(ctx->engine, spec.service);
    watch_key subscription = 0;
    const query *sent =
        queries_request(ctx->engine->queries, source, arena_tree(ctx->memory, spec.request),
                        watch_key_of(source, 0, spec.watch_key, NULL),
                        spec.period > 0 ? spec.period : MINUTES(10), &subscription);
    ctx_subscribe(ctx, subscription);
    return take_result(ctx, query_latest_result(sent), spec.optional);
}

query_result ctx_reply(reconcile_context *ctx, const char *reply_key)
{
    GHashTable *replies = ctx->item->replies;
    const query_result *kept = replies != NULL ? g_hash_table_lookup(replies, reply_key) : NULL;
    ctx->read_replies = true;
    return kept != NULL ? *kept : (query_result){0};
}

bool ctx_secret_is_readable(reconcile_context *ctx, const char *name)
{
    return read_secret(ctx, ctx->obj->namespace, name, true) != NULL;
}

const char *ctx_secret(reconcile_context *ctx, const char *namespace, const char *name,
                       const char *key, size_t *length)
{
    return secret_get(ctx->memory, read_secret(ctx, namespace, name, false), key, length);
}
