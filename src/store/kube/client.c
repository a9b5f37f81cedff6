#include "store/kube/client.h"

#include <string.h>

#include "api/object_text.h"
#include "base/message.h"
#include "base/tree.h"
#include "store/call.h"
#include "store/kube/credentials.h"
#include "store/kube/resource.h"
#include "store/kube/status.h"

enum {
    MOST_IN_FLIGHT = 16,
    MOST_REPEATS = 10,
    LONGEST_PAUSE_SECONDS = 30,
};

struct kube_client {
    loop *events;
    http_client *http;
    kubeconfig *config;
    kube_credentials *credentials;
    bool read_only;
    GQueue urgent, waiting; /* Not sent yet. */
    GQueue in_flight;       /* These count against the limit, also while they sit out a 429. */
    GQueue uncounted;
    timer *refill;
};

struct kube_call {
    GList link;
    GQueue *queue;
    kube_client *client;
    kube_request request; /* Its strings are interned, and its path and body are below. */
    char *url, *body;
    http_exchange *exchange;
    timer *pause;
    guint credentials_version;
    int repeats;
    bool reauthenticated;
    completion done;
};

static void pump(void *data);

static void move_to(kube_call *call, GQueue *queue)
{
    if (call->queue != NULL)
        g_queue_unlink(call->queue, &call->link);
    call->queue = queue;
    if (queue != NULL)
        g_queue_push_tail_link(queue, &call->link);
}

static void call_free(kube_call *call)
{
    move_to(call, NULL);
    http_cancel(call->client->http, &call->exchange);
    loop_cancel(call->client->events, &call->pause);
    g_free(call->url);
    g_free(call->body);
    g_free(call);
}

static void finish(kube_call *call, json_t *result, const GError *error)
{
    completion done = call->done;
    call_free(call);
    complete(done, result, error);
}

static void fail_all(GQueue *calls, const GError *error)
{
    for (guint left = calls->length; left > 0 && !g_queue_is_empty(calls); left--)
        finish(g_queue_peek_head(calls), NULL, error);
}

static void send_again(void *data)
{
    kube_call *call = data;
    kube_client *self = call->client;
    move_to(call, NULL);
    call->queue = call->request.urgent ? &self->urgent : &self->waiting;
    g_queue_push_head_link(call->queue, &call->link);
    pump(self);
}

/* How long to wait before a refused call is repeated, or -1. Only a call that had no effect is. */
static GTimeSpan pause_before_repeat(kube_call *call, const http_response *response)
{
    if (response->status == 401 && !call->reauthenticated) {
        call->reauthenticated = true;
        return kube_credentials_reject(call->client->credentials, call->credentials_version) ? 0
                                                                                             : -1;
    }
    const char *advice = tree_string(response->headers, "retry-after");
    bool harmless = response->status == 429 ||
                    (response->status >= 500 && g_str_equal(call->request.method, "GET"));
    guint64 seconds = 0;
    if (!harmless || call->request.impatient || call->repeats++ >= MOST_REPEATS || advice == NULL ||
        !g_ascii_string_to_unsigned(advice, 10, 0, G_MAXINT, &seconds, NULL))
        return -1;
    return SECONDS(MIN(seconds, LONGEST_PAUSE_SECONDS));
}

static json_t *read_reply(const kube_call *call, const http_response *response, GError **error)
{
    const GString *body = response->body;
    if (response->status / 100 != 2) {
        json_t *status = message_parse(body->str, body->len, NULL);
        kube_status_fail(error, response->status, status);
        return status;
    }
    /* Even a reply that is unwanted must not be some proxy's page. */
    if (call->request.on_data != NULL ||
        (call->request.reply == REPLY_UNWANTED && (body->len == 0 || *body->str == '{')))
        return NULL;
    g_autoptr(GError) cause = NULL;
    /* A single whole object keeps its managedFields, which `apply` needs. Lists, and the engine's
     * many writes, which ask only for metadata, are parsed without them. */
    bool is_list = call->request.reply == REPLY_LIST;
    json_t *reply = !is_list && !g_str_equal(call->request.accept, ACCEPT_METADATA)
                        ? message_parse(body->str, body->len, &cause)
                        : objects_parse(body->str, body->len, is_list, &cause);
    if (!json_is_object(reply))
        fail(error, ERROR_UNCERTAIN, "the API server's reply: %s",
             cause != NULL ? cause->message : "not a JSON object");
    return reply;
}

static void on_reply(void *data, const http_response *response, const GError *failure)
{
    kube_call *call = data;
    kube_client *self = call->client;
    call->exchange = NULL;
    GTimeSpan pause = response != NULL ? pause_before_repeat(call, response) : -1;
    if (pause >= 0) {
        loop_schedule(self->events, &call->pause, pause, send_again, call);
        return;
    }
    g_autoptr(GError) error = NULL;
    json_auto_t *reply = response != NULL ? read_reply(call, response, &error) : NULL;
    finish(call, reply, failure != NULL ? failure : error);
    pump(self);
}

static void on_stream_data(void *data, const char *bytes, size_t length)
{
    const kube_call *call = data;
    call->request.on_data(call->done.data, bytes, length);
}

static void transmit(kube_client *self, kube_call *call, GQueue *queue)
{
    json_auto_t *headers = json_pack("{ss ss*}", "accept", call->request.accept, "content-type",
                                     call->body != NULL ? call->request.content_type : NULL);
    http_request request = {
        .method = call->request.method,
        .url = call->url,
        .headers = headers,
        .body = call->body,
        .body_length = call->body != NULL ? strlen(call->body) : 0,
        .timeout = call->request.timeout,
        .transport = self->config->transport,
        .on_data = call->request.on_data != NULL ? on_stream_data : NULL,
    };
    call->credentials_version =
        kube_credentials_apply(self->credentials, headers, &request.transport);
    move_to(call, queue);
    call->exchange = http_send(self->http, &request, on_reply, call);
}

/* Sends the calls that wait, as far as there is room. */
static void pump(void *data)
{
    kube_client *self = data;
    if (self->urgent.length + self->waiting.length == 0 ||
        !kube_credentials_ready(self->credentials))
        return;
    while (!g_queue_is_empty(&self->urgent))
        transmit(self, g_queue_peek_head(&self->urgent), &self->uncounted);
    while (!g_queue_is_empty(&self->waiting) && self->in_flight.length < MOST_IN_FLIGHT)
        transmit(self, g_queue_peek_head(&self->waiting), &self->in_flight);
}

static void on_credentials(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    kube_client *self = data;
    if (error == NULL) {
        pump(self);
    } else {
        fail_all(&self->urgent, error);
        fail_all(&self->waiting, error);
    }
}

static void refuse_write(void *call)
{
    g_autoptr(GError) error =
        error_new(ERROR_FORBIDDEN, "this command only reads from the API server");
    finish(call, NULL, error);
}

static const char *media_type(const char *given)
{
    return g_intern_string(given != NULL ? given : "application/json");
}

kube_call *kube_client_send(kube_client *self, const kube_request *request, completion done)
{
    kube_call *call = g_new(kube_call, 1);
    *call = (kube_call){
        .link.data = call,
        .client = self,
        .request = {.method = g_intern_string(request->method),
                    .content_type = media_type(request->content_type),
                    .accept = media_type(request->accept),
                    .timeout = request->timeout,
                    .urgent = request->urgent,
                    .impatient = request->impatient,
                    .reply = request->reply,
                    .on_data = request->on_data},
        .url = g_strconcat(self->config->server, request->path, NULL),
        .body = request->body != NULL ? tree_dump(request->body) : NULL,
        .done = done,
    };
    if (self->read_only && !g_str_equal(request->method, "GET")) {
        move_to(call, &self->uncounted);
        loop_schedule(self->events, &call->pause, 0, refuse_write, call);
    } else {
        move_to(call, request->urgent ? &self->urgent : &self->waiting);
        pump(self);
    }
    return call;
}

void kube_call_cancel(kube_call **call)
{
    if (*call != NULL) {
        kube_client *self = (*call)->client;
        bool frees_a_place = (*call)->queue == &self->in_flight;
        call_free(g_steal_pointer(call));
        /* The next call is sent later: the caller may be about to free the client, to stop its
         * writes. */
        if (frees_a_place)
            loop_ensure(self->events, &self->refill, 0, pump, self);
    }
}

json_t *kube_client_fetch(kube_client *self, const kube_request *request, GError **error)
{
    awaited reply = {.events = self->events};
    kube_client_send(self, request, awaited_completion(&reply));
    return awaited_result(&reply, error);
}

kube_client *kube_client_new(loop *events, http_client *http, kubeconfig *config, bool read_only)
{
    kube_client *self = g_new(kube_client, 1);
    *self = (kube_client){.events = events, .http = http, .config = config, .read_only = read_only};
    self->credentials = kube_credentials_new(events, config, (completion){on_credentials, self});
    return self;
}

void kube_client_free(kube_client *self)
{
    if (self == NULL)
        return;
    g_autoptr(GError) error =
        error_new(ERROR_CANCELLED, "the connection to the API server was closed");
    /* What has not been sent goes first, so that nothing moves up and is sent after all. */
    GQueue *queues[] = {&self->waiting, &self->urgent, &self->in_flight, &self->uncounted};
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
        while (!g_queue_is_empty(queues[i]))
            fail_all(queues[i], error);
    }
    loop_cancel(self->events, &self->refill);
    kube_credentials_free(self->credentials);
    kubeconfig_free(self->config);
    g_free(self);
}

loop *kube_client_loop(const kube_client *self)
{
    return self->events;
}

const kubeconfig *kube_client_config(const kube_client *self)
{
    return self->config;
}
