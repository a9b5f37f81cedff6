#include "webhook/live_lists.h"

#include "base/tree.h"
#include "store/kube/resource.h"

#define READ_TIMEOUT SECONDS(5)
#define REVIEW_TIMEOUT SECONDS(10) /* The API server waits no longer for a webhook. */

struct live_lists {
    kube_client *client;
    timer_callback answered;
    void *data;
    GHashTable *reads; /* By the review's UID and the path. */
};

typedef struct {
    live_lists *owner;
    char *key;
    kube_call *call;
    timer *expiry;
    json_t *items;
} list_read;

static void list_read_free(void *data)
{
    list_read *read = data;
    kube_call_cancel(&read->call);
    loop_cancel(kube_client_loop(read->owner->client), &read->expiry);
    json_decref(read->items);
    g_free(read->key);
    g_free(read);
}

static void on_expired(void *data)
{
    list_read *read = data;
    read->expiry = NULL;
    g_hash_table_remove(read->owner->reads, read->key);
}

static void on_list(void *data, json_t *reply, const GError *error)
{
    list_read *read = data;
    read->call = NULL;
    read->items = error == NULL ? json_incref(tree_get(reply, "items")) : NULL;
    read->owner->answered(read->owner->data);
}

bool live_lists_get(live_lists *self, const char *review_uid, const api_kind *kind,
                    const char *namespace, const char *name, json_t **items)
{
    g_autoptr(GString) path =
        kube_path((kube_resource){kind, kind->version}, namespace, NULL, NULL);
    g_autofree char *selector = name != NULL ? g_strconcat("metadata.name=", name, NULL) : NULL;
    kube_path_add(path, "fieldSelector", selector);
    g_autofree char *key = g_strconcat(path->str, " ", review_uid, NULL);
    list_read *read = g_hash_table_lookup(self->reads, key);
    if (read == NULL) {
        kube_request request = {.method = "GET",
                                .path = path->str,
                                .timeout = READ_TIMEOUT,
                                .urgent = true,
                                .impatient = true};
        read = g_new(list_read, 1);
        *read = (list_read){.owner = self, .key = g_steal_pointer(&key)};
        read->call = kube_client_send(self->client, &request, (completion){on_list, read});
        read->expiry = loop_after(kube_client_loop(self->client), REVIEW_TIMEOUT, on_expired, read);
        g_hash_table_insert(self->reads, read->key, read);
    }
    *items = json_incref(read->items);
    return read->call == NULL;
}

live_lists *live_lists_new(kube_client *client, timer_callback answered, void *data)
{
    live_lists *self = g_new(live_lists, 1);
    *self =
        (live_lists){.client = client,
                     .answered = answered,
                     .data = data,
                     .reads = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, list_read_free)};
    return self;
}

void live_lists_free(live_lists *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->reads);
    g_free(self);
}
