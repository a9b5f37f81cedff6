#include "cloud/token_cache.h"

#include "base/digest.h"

struct token_cache {
    loop *events;
    GTimeSpan margin;
    token_fetcher fetch;
    void *data;
    GHashTable *entries; /* By a digest of their source. */
};

struct token_entry {
    token_cache *cache;
    arena *memory;
    json_t *token;
    GTimeSpan renew_at, expires_at; /* On the loop's steady clock. */
    GArray *waiting;                /* Of completion; not empty while a fetch is under way. */
};

static void entry_free(void *data)
{
    token_entry *self = data;
    arena_free(self->memory);
    json_decref(self->token);
    g_array_unref(self->waiting);
    g_free(self);
}

token_cache *token_cache_new(loop *events, GTimeSpan margin, token_fetcher fetch, void *data)
{
    token_cache *self = g_new(token_cache, 1);
    *self = (token_cache){.events = events,
                          .margin = margin,
                          .fetch = fetch,
                          .data = data,
                          .entries =
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free)};
    return self;
}

void token_cache_free(token_cache *self)
{
    g_hash_table_unref(self->entries);
    g_free(self);
}

static gboolean is_spent(G_GNUC_UNUSED void *key, void *value, void *events)
{
    const token_entry *entry = value;
    return entry->waiting->len == 0 && entry->expires_at <= loop_uptime(events);
}

static token_entry *entry_of(token_cache *self, const json_t *source)
{
    hex_digest key = digest_of_tree(source);
    token_entry *entry = g_hash_table_lookup(self->entries, key.text);
    if (entry == NULL) {
        g_hash_table_foreach_remove(self->entries, is_spent, self->events);
        entry = g_new(token_entry, 1);
        *entry =
            (token_entry){.cache = self, .waiting = g_array_new(false, false, sizeof(completion))};
        g_hash_table_insert(self->entries, g_strdup(key.text), entry);
    }
    return entry;
}

void token_cache_get(token_cache *self, json_t *source, completion done)
{
    token_entry *entry = entry_of(self, source);
    if (loop_uptime(self->events) < entry->renew_at) {
        complete(done, entry->token, NULL);
        return;
    }
    g_array_append_val(entry->waiting, done);
    if (entry->waiting->len > 1)
        return;
    arena_free(entry->memory);
    entry->memory = arena_new();
    self->fetch(self->data, entry, arena_tree(entry->memory, json_incref(source)), entry->memory);
}

void token_cache_fill(token_entry *entry, json_t *token, GTimeSpan lifetime, const GError *error)
{
    GTimeSpan now = loop_uptime(entry->cache->events);
    if (error == NULL) {
        json_decref(entry->token);
        entry->token = json_incref(token);
        entry->expires_at = now + lifetime;
        entry->renew_at = entry->expires_at - MIN(entry->cache->margin, lifetime / 2);
    } else if (!error_is(error, ERROR_CANCELLED) && now < entry->expires_at) {
        error = NULL;
        entry->renew_at = MIN(now + MINUTES(1), entry->expires_at);
    }

    /* A completion may start another fetch, or free the entry. */
    json_auto_t *result = error == NULL ? json_incref(entry->token) : NULL;
    gsize count = 0;
    g_autofree completion *due = g_array_steal(entry->waiting, &count);
    for (gsize i = 0; i < count; i++)
        complete(due[i], result, error);
}

void token_cache_forget(token_cache *self, const json_t *source)
{
    token_entry *entry = entry_of(self, source);
    entry->renew_at = entry->expires_at = 0;
}

void token_cache_renew_all(token_cache *self)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->entries);
    for (void *entry; g_hash_table_iter_next(&each, NULL, &entry);)
        ((token_entry *)entry)->renew_at = 0;
}
