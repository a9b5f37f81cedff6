#include "webhook/server.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/object_text.h"
#include "api/provider_table.h"
#include "io/http_server.h"
#include "store/kube/catalog.h"
#include "webhook/certificate.h"
#include "webhook/drain_guard.h"
#include "webhook/endpoint.h"
#include "webhook/live_lists.h"
#include "webhook/review.h"

struct webhook_server {
    loop *events;
    http_server *http;
    kube_catalog *catalog;
    GHashTable *foreign; /* Kinds. */
    drain_guard *guard;
    live_lists *lists;
    const char *review_uid; /* Of the review at hand. */
    bool has_own_namespace;
    bool must_wait; /* The review at hand needs something that is still being read. */
    webhook_stats stats;
};

static const char *provider_version(void *data, const api_kind *kind)
{
    webhook_server *self = data;
    kube_resource resource;
    kube_resolution outcome = kube_catalog_resolve(self->catalog, kind, &resource, NULL);
    self->must_wait |= outcome == RESOLUTION_PENDING;
    return outcome == RESOLUTION_READY ? resource.version : NULL;
}

static json_t *list_named(void *data, const api_kind *kind, const char *namespace, const char *name)
{
    webhook_server *self = data;
    json_t *items = NULL;
    self->must_wait |=
        !live_lists_get(self->lists, self->review_uid, kind, namespace, name, &items);
    return items;
}

static json_t *list_objects(void *data, const api_kind *kind, const char *namespace)
{
    return list_named(data, kind, namespace, NULL);
}

static bool has_path(const http_request *request, const char *path)
{
    g_autofree char *bare = g_strndup(request->url, strcspn(request->url, "?"));
    return g_str_has_suffix(bare, path); /* --webhook-url may have a path of its own. */
}

static void count(webhook_stats *stats, bool is_conversion, const json_t *answer)
{
    if (is_conversion)
        stats->conversions++;
    else if (tree_bool(answer, "response.allowed"))
        stats->admitted++;
    else
        stats->rejected++;
}

/* drover's own providers ask the gate themselves, and another core manager keeps its own order. */
static bool is_guarded(const webhook_server *self, const api_kind *kind)
{
    return (kind == &cluster_kind || controller_for(kind) == NULL ||
            g_hash_table_contains(self->foreign, kind)) &&
           (self->has_own_namespace || !g_hash_table_contains(self->foreign, &machine_kind));
}

static json_t *answer_review(webhook_server *self, json_t *asked, bool is_conversion)
{
    admission_context context = {.provider_version = provider_version,
                                 .list = list_objects,
                                 .data = self,
                                 .list_named = list_named};
    self->review_uid = tree_string(asked, "request.uid");
    if (is_conversion)
        return review_conversion(asked, &context);

    const api_kind *kind = review_kind(asked);
    g_autoptr(GError) refusal = NULL;
    if (kind != NULL && is_guarded(self, kind))
        self->must_wait =
            drain_guard_check(self->guard, tree_get(asked, "request"), &refusal) == GUARD_PENDING;
    if (refusal != NULL)
        return review_refused(asked, refusal);
    if (g_hash_table_contains(self->foreign, kind))
        return review_waived(asked);
    return review_admission(asked, &context, loop_random(self->events));
}

static void on_request(void *data, const http_request *request, http_response *response)
{
    webhook_server *self = data;
    bool is_conversion = has_path(request, PATH_CONVERT);
    if (!is_conversion && !has_path(request, PATH_ADMIT)) {
        response->status = 404;
        return;
    }
    self->must_wait = false;

    g_autoptr(GError) error = NULL;
    json_auto_t *asked = objects_parse(request->body, request->body_length, 2, &error);
    guint kinds_before = kinds_made_up();
    json_auto_t *answer = answer_review(self, asked, is_conversion);
    kinds_forget_since(kinds_before); /* Otherwise a caller could fill memory with kinds. */
    if (self->must_wait) {
        response->status = HTTP_STATUS_LATER;
    } else if (answer == NULL) {
        response->status = error_is(error, ERROR_LIMIT) ? 413 : 400;
        g_string_printf(response->body, "%s\n",
                        error != NULL ? error->message : "expected a review with a request");
    } else {
        count(&self->stats, is_conversion, answer);
        g_autofree char *text = tree_dump(answer);
        tree_set_string(response->headers, "content-type", "application/json");
        g_string_append(response->body, text);
    }
}

static void resume(void *data)
{
    http_server_resume(((webhook_server *)data)->http);
}

webhook_server *webhook_server_new(kube_client *client, const char *address, bool has_own_namespace,
                                   GError **error)
{
    webhook_server *self = g_new0(webhook_server, 1);
    self->events = kube_client_loop(client);
    self->foreign = g_hash_table_new(NULL, NULL);
    self->catalog = kube_catalog_new(client, resume, self);
    self->guard = drain_guard_new(client, resume, self);
    self->lists = live_lists_new(client, resume, self);
    self->has_own_namespace = has_own_namespace;
    self->http = http_server_new(self->events, address, on_request, self, error);
    g_auto(key_pair) interim = key_pair_issue("drover.invalid", loop_now(self->events));
    if (self->http == NULL ||
        !webhook_server_set_certificate(self, interim.certificate, interim.key, error))
        g_clear_pointer(&self, webhook_server_free);
    return self;
}

void webhook_server_free(webhook_server *self)
{
    if (self == NULL)
        return;
    drain_guard_free(self->guard);
    live_lists_free(self->lists);
    kube_catalog_free(self->catalog);
    http_server_free(self->http);
    g_hash_table_unref(self->foreign);
    g_free(self);
}

bool webhook_server_set_certificate(webhook_server *self, const char *certificate_pem,
                                    const char *key_pem, GError **error)
{
    return http_server_set_certificate(self->http, certificate_pem, key_pem, error);
}

void webhook_server_set_foreign(webhook_server *self, const api_kind *kind, bool foreign)
{
    if (foreign)
        g_hash_table_add(self->foreign, (void *)kind);
    else
        g_hash_table_remove(self->foreign, kind);
}

webhook_stats webhook_server_stats(const webhook_server *self)
{
    return self->stats;
}
