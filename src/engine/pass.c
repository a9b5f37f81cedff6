/* What a pass reads, and its verdict. */
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "engine/internal.h"

verdict verdict_settled(void)
{
    return (verdict){VERDICT_SETTLED};
}

static verdict explain(pass *p, verdict_state state, const char *reason, char *message)
{
    return (verdict){.state = state,
                     .reason = arena_copy(p->memory, reason),
                     .message = arena_text(p->memory, message)};
}

verdict verdict_waiting(pass *p, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return explain(p, VERDICT_WAITING, reason, message);
}

verdict verdict_until(verdict waiting, instant until)
{
    waiting.cause = CAUSE_CLOCK;
    waiting.until = until;
    return waiting;
}

verdict verdict_on_hold(pass *p, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    verdict paused = explain(p, VERDICT_WAITING, "Paused", g_strdup_vprintf(format, arguments));
    va_end(arguments);
    paused.cause = CAUSE_PAUSED;
    return paused;
}

verdict verdict_failed(pass *p, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return explain(p, VERDICT_FAILED, reason, message);
}

bool pass_sure(const pass *p)
{
    return !p->pending && is_settled(p->refusal);
}

verdict verdict_unsure(pass *p)
{
    return p->pending || is_settled(p->refusal) ? (verdict){VERDICT_PENDING} : p->refusal;
}

verdict verdict_write_failed(const char *message)
{
    return (verdict){.state = VERDICT_FAILED,
                     .reason = "WriteFailed",
                     .message = message,
                     .cause = CAUSE_WRITE_FAILED};
}

verdict pass_conclude(pass *p, verdict reached)
{
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (p->task->failure != NULL && reached.state != VERDICT_PENDING)
        return verdict_write_failed(arena_copy(p->memory, p->task->failure));
    return reached;
}

arena *pass_arena(pass *p)
{
    return p->memory;
}

const object_meta *pass_own(const pass *p)
{
    return p->own;
}

instant pass_now(const pass *p)
{
    return p->now;
}

guint32 pass_random(pass *p)
{
    return loop_random(p->engine->options.events);
}

const char *pass_store_identity(const pass *p)
{
    const char *moved_from = meta_annotation(p->own, ANNOTATION_STORE_IDENTITY);
    return moved_from != NULL ? moved_from : p->engine->options.store_identity;
}

bool pass_is_standalone(const pass *p)
{
    return p->engine->options.standalone;
}

const controller *pass_controller(const pass *p, const api_kind *kind)
{
    return controller_of(p->engine, kind);
}

const controller *const *pass_controllers(const pass *p)
{
    return p->engine->options.controllers;
}

bool pass_reached(pass *p, instant when)
{
    if (when <= p->now)
        return true;
    if (p->alarm == 0 || when < p->alarm)
        p->alarm = when;
    return false;
}

json_t *pass_notes(pass *p)
{
    if (p->task->notes == NULL)
        p->task->notes = json_object();
    return p->task->notes;
}

void pass_subscribe(pass *p, topic wanted)
{
    g_array_append_val(p->subscriptions, wanted);
}

void pass_refuse(pass *p, verdict why)
{
    p->refusal = either(p->refusal, why);
}

static void note_failure(pass *p, const char *failure)
{
    pass_refuse(p, (verdict){.state = VERDICT_FAILED,
                             .reason = "ReadFailed",
                             .message = failure,
                             .cause = CAUSE_READ_FAILED});
}

table *pass_table(pass *p, site *place, const api_kind *kind)
{
    table *source = site_table(place, kind);
    if (table_is_current(source))
        return source;

    /* A watch that once worked is likely back in a moment, which is not worth a condition. */
    pass_subscribe(p, table_topic(source, FACET_STATE, NULL, NULL));
    pass_subscribe(p, table_topic(source, FACET_LISTED, NULL, NULL));
    if (source->trouble != NULL &&
        (!source->was_synced || error_is(source->trouble, ERROR_NO_SUCH_KIND)))
        note_failure(p, arena_printf(p->memory, "cannot read %s: %s", kind->plural,
                                     source->trouble->message));
    else
        p->pending = true;
    return NULL;
}

static const void *read_from(pass *p, site *place, const void *record)
{
    if (place != p->engine->home)
        g_hash_table_insert(p->sites, (void *)record, place);
    return record;
}

const void *pass_decode(pass *p, site *place, const api_kind *kind, json_t *tree)
{
    return tree != NULL ? read_from(p, place, object_decode(p->memory, kind, tree)) : NULL;
}

const void *pass_open(pass *p, const summary *object)
{
    if (object == NULL)
        return NULL;
    entry *cached = (entry *)object;
    pass_subscribe(p, table_topic(cached->table, FACET_OBJECT, object->namespace, object->name));
    return read_from(p, cached->table->site, entry_open(p->memory, cached));
}

static const summary *find(pass *p, site *place, const api_kind *kind, const char *namespace,
                           const char *name)
{
    const table *source = kind != NULL && name != NULL ? pass_table(p, place, kind) : NULL;
    if (source == NULL)
        return NULL;
    const entry *found = table_find(source, namespace, name);
    return found != NULL ? &found->summary : NULL;
}

static void subscribe_to_name(pass *p, site *place, const api_kind *kind, facet about,
                              const char *namespace, const char *name)
{
    if (kind != NULL && name != NULL)
        pass_subscribe(p, table_topic(site_table(place, kind), about, namespace, name));
}

static json_t *read_secret(pass *p, const char *namespace, const char *name)
{
    if (name == NULL)
        return NULL;
    live_read wanted = {&secret_kind, namespace, name};
    return json_array_get(pass_read_live(p, p->engine->home, wanted, MINUTES(1), false).value, 0);
}

const void *pass_get_in(pass *p, const api_kind *kind, const char *namespace, const char *name)
{
    site *home = p->engine->home;
    if (kind == &secret_kind)
        return pass_decode(p, home, kind, read_secret(p, namespace, name));
    subscribe_to_name(p, home, kind, FACET_OBJECT, namespace, name);
    return pass_open(p, find(p, home, kind, namespace, name));
}

const void *pass_get(pass *p, const api_kind *kind, const char *name)
{
    return pass_get_in(p, kind, p->own->namespace, name);
}

const summary *pass_peek_at(pass *p, site *place, const api_kind *kind, const char *name)
{
    subscribe_to_name(p, place, kind, FACET_SUMMARY, p->own->namespace, name);
    return find(p, place, kind, p->own->namespace, name);
}

const summary *pass_peek(pass *p, const api_kind *kind, const char *name)
{
    return pass_peek_at(p, p->engine->home, kind, name);
}

static summary_list scan(pass *p, const table *source, topic index)
{
    summary_list list = {0};
    const bucket *filed = multimap_get(source->indexes, index);
    list.items = arena_alloc(p->memory, filed->count, sizeof(void *));
    if (pass_table(p, source->site, source->kind) == NULL)
        return list;

    /* An index is known by a hash, which must never show one namespace another's objects. */
    const char *namespace =
        source->kind->cluster_scoped ? NULL : p->task->object->summary.namespace;
    for (guint i = 0; i < filed->count; i++) {
        const summary *object = filed->items[i];
        if (namespace == NULL || object->namespace == namespace)
            list.items[list.count++] = object;
    }
    pass_subscribe(p, index);
    p->scanned += list.count;
    return list;
}

static summary_list scan_facet(pass *p, site *place, const api_kind *kind, facet about,
                               const char *value)
{
    const table *source = site_table(place, kind);
    return scan(p, source, table_topic(source, about, p->own->namespace, value));
}

summary_list pass_scan_all(pass *p, const api_kind *kind)
{
    return scan_facet(p, p->engine->home, kind, FACET_ALL, NULL);
}

summary_list pass_list_everywhere(pass *p, const api_kind *kind)
{
    const table *source = pass_table(p, p->engine->home, kind);
    GPtrArray *all = source != NULL ? table_entries(source) : g_ptr_array_sized_new(1);
    arena_own(p->memory, all, (GDestroyNotify)g_ptr_array_unref);
    return (summary_list){.items = (const summary **)all->pdata, .count = all->len};
}

summary_list pass_scan_controlled(pass *p, const api_kind *kind, const char *uid)
{
    return scan_facet(p, p->engine->home, kind, FACET_CONTROLLER, uid);
}

summary_list pass_scan_key_at(pass *p, site *place, const api_kind *kind, const char *key)
{
    return scan_facet(p, place, kind, FACET_LOOKUP, key);
}

summary_list pass_scan_key(pass *p, const api_kind *kind, const char *key)
{
    return pass_scan_key_at(p, p->engine->home, kind, key);
}

summary_list pass_scan_labelled(pass *p, const api_kind *kind, const char *label, const char *value)
{
    const table *source = site_table(p->engine->home, kind);
    return scan(p, source, table_label_topic(source, p->own->namespace, label, value));
}

provider_contract pass_contract(pass *p, const api_kind *kind)
{
    return site_table(p->engine->home, kind)->contract;
}

writes_under_way pass_under_way(pass *p, const summary *object)
{
    const entry *cached = (const entry *)object;
    if (cached->task == NULL || cached->task->run == NULL)
        return (writes_under_way){0};
    pass_subscribe(p, table_topic(cached->table, FACET_WRITING, object->namespace, object->name));
    return run_writes(cached->task->run);
}

/* A copy, as the query goes if this pass replaces its workload cluster's connection. */
static answer take_answer(pass *p, answer given, bool optional)
{
    arena_tree(p->memory, json_incref(given.value));
    if (given.error != NULL)
        given.error = arena_own(p->memory, g_error_copy(given.error), (GDestroyNotify)g_error_free);
    if (given.error != NULL && !optional)
        note_failure(p, given.error->message);
    p->pending |= given.value == NULL && given.error == NULL;
    return given;
}

answer pass_read_live(pass *p, site *place, live_read wanted, GTimeSpan period, bool optional)
{
    topic subscription = 0;
    const query *asked = site_ask(place, wanted, period, &subscription);
    pass_subscribe(p, subscription);
    return take_answer(p, query_answer(asked), optional);
}

answer pass_ask(pass *p, question asked)
{
    service *source = engine_service(p->engine, asked.service);
    topic subscription = 0;
    const query *sent =
        queries_ask(p->engine->queries, source, arena_tree(p->memory, asked.request),
                    topic_of(source, 0, asked.topic, NULL),
                    asked.period > 0 ? asked.period : MINUTES(10), &subscription);
    pass_subscribe(p, subscription);
    return take_answer(p, query_answer(sent), asked.optional);
}

answer pass_reply(pass *p, const char *reply_key)
{
    GHashTable *replies = p->task->replies;
    const answer *kept = replies != NULL ? g_hash_table_lookup(replies, reply_key) : NULL;
    p->read_replies = true;
    return kept != NULL ? *kept : (answer){0};
}

const char *secret_value(pass *p, const json_t *secret, const char *key, size_t *length)
{
    const char *encoded = json_string_value(json_object_get(tree_get(secret, "data"), key));
    if (encoded == NULL)
        return NULL;
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &size);
    if (length != NULL)
        *length = size;
    return arena_text(p->memory,
                      g_string_free(g_string_new_len((char *)bytes, (gssize)size), false));
}

bool pass_secret_is_readable(pass *p, const char *name)
{
    live_read wanted = {&secret_kind, p->own->namespace, name};
    return name != NULL &&
           json_array_size(pass_read_live(p, p->engine->home, wanted, MINUTES(1), true).value) > 0;
}

const char *pass_secret(pass *p, const char *namespace, const char *name, const char *key,
                        size_t *length)
{
    return secret_value(p, read_secret(p, namespace, name), key, length);
}
