#include "sim/network.h"

#include <string.h>

#include "base/arena.h"
#include "base/tree.h"

typedef struct {
    const char *hosts;
    http_handler handler;
    void *data;
} route;

typedef struct {
    http_client base;
    loop *events;
    arena *memory;
    GPtrArray *routes;
    GHashTable *exchanges;
    faults odds;
} network;

struct http_exchange {
    network *owner;
    arena *memory;
    const char *host;
    http_request request;
    http_response response;
    request_fate fate;
    timer *next_step;
    http_callback done;
    void *data;
};

static void free_exchange(void *data)
{
    http_exchange *exchange = data;
    loop_cancel(exchange->owner->events, &exchange->next_step);
    json_decref(exchange->response.headers);
    g_string_free(exchange->response.body, true);
    arena_free(exchange->memory);
    g_free(exchange);
}

/* Returns false if the exchange was cancelled meanwhile. */
static bool stream_body(http_exchange *exchange)
{
    GHashTable *open = exchange->owner->exchanges;
    GString *body = exchange->response.body;
    exchange->request.on_data(exchange->data, "", 0);
    if (g_hash_table_contains(open, exchange) && body->len > 0) {
        g_autofree char *piece = g_memdup2(body->str, body->len);
        size_t length = body->len;
        g_string_truncate(body, 0);
        exchange->request.on_data(exchange->data, piece, length);
    }
    return g_hash_table_contains(open, exchange);
}

static void reach_client(void *data)
{
    http_exchange *exchange = data;
    size_t limit = exchange->request.reply_limit;
    g_autoptr(GError) error = NULL;

    if (exchange->fate == FATE_REFUSED) {
        fail(&error, ERROR_FAILED, "cannot connect to %s", exchange->host);
    } else if (exchange->fate == FATE_REPLY_LOST) {
        fail(&error, ERROR_UNCERTAIN, "the connection to %s was lost", exchange->host);
    } else if (exchange->request.on_data != NULL && exchange->response.status / 100 == 2) {
        if (!stream_body(exchange))
            return;
    } else if (limit > 0 && exchange->response.body->len > limit) {
        fail(&error, ERROR_LIMIT, "the reply is over the limit of %zu bytes", limit);
    }
    g_hash_table_steal(exchange->owner->exchanges, exchange);
    exchange->done(exchange->data, error == NULL ? &exchange->response : NULL, error);
    free_exchange(exchange);
}

static const route *route_to(const network *self, const char *host)
{
    array_each(const route, candidate, self->routes) {
        if (g_pattern_match_simple(candidate->hosts, host))
            return candidate;
    }
    return NULL;
}

static void reach_server(void *data)
{
    http_exchange *exchange = data;
    network *self = exchange->owner;
    const route *server = route_to(self, exchange->host);
    if (server == NULL)
        exchange->fate = FATE_REFUSED;
    else if (exchange->fate == FATE_THROTTLED)
        exchange->response.status = 429;
    else if (exchange->fate == FATE_SERVER_ERROR)
        exchange->response.status = 503;
    else if (exchange->fate != FATE_REFUSED)
        server->handler(server->data, &exchange->request, &exchange->response);

    GTimeSpan delay = faults_draw_delay(&self->odds, self->events);
    loop_schedule(self->events, &exchange->next_step, delay, reach_client, exchange);
}

static void copy_request(http_exchange *exchange, const http_request *request)
{
    arena *memory = exchange->memory;
    const char *scheme_end = strstr(request->url, "://");
    const char *authority = scheme_end != NULL ? scheme_end + strlen("://") : request->url;
    const char *target = authority + strcspn(authority, "/?");
    exchange->host = arena_printf(memory, "%.*s", (int)(target - authority), authority);

    json_t *headers = request->headers != NULL ? tree_draft(request->headers) : json_object();
    json_object_set_new(headers, "host", json_string(exchange->host));
    const http_signature *signature = &request->signature;
    if (signature->signer != NULL)
        json_object_set_new(headers, "authorization", signature->signer->simulate(signature));
    char *body = arena_alloc(memory, request->body_length + 1, 1);
    if (request->body_length > 0)
        memcpy(body, request->body, request->body_length);

    exchange->request = (http_request){
        .method = arena_printf(memory, "%s", request->method),
        .url = arena_printf(memory, "%s%s", *target == '/' ? "" : "/", target),
        .headers = arena_tree(memory, headers),
        .body = body,
        .body_length = request->body_length,
        .reply_limit = request->reply_limit,
        .on_data = request->on_data,
    };
}

static http_exchange *send_request(http_client *base, const http_request *request,
                                   http_callback done, void *data)
{
    network *self = (network *)base;
    http_exchange *exchange = g_new(http_exchange, 1);
    *exchange = (http_exchange){
        .owner = self,
        .memory = arena_new(),
        .response = {.status = 200, .headers = json_object(), .body = g_string_new(NULL)},
        .fate = faults_draw_fate(&self->odds, self->events),
        .done = done,
        .data = data,
    };
    copy_request(exchange, request);
    GTimeSpan delay = faults_draw_delay(&self->odds, self->events);
    loop_schedule(self->events, &exchange->next_step, delay, reach_server, exchange);
    g_hash_table_add(self->exchanges, exchange);
    return exchange;
}

static void cancel_exchange(http_client *base, http_exchange *exchange)
{
    g_hash_table_remove(((network *)base)->exchanges, exchange);
}

static void free_network(http_client *base)
{
    network *self = (network *)base;
    g_hash_table_destroy(self->exchanges);
    arena_free(self->memory);
}

http_client *network_new(loop *events)
{
    static const http_client_methods methods = {send_request, cancel_exchange, free_network};
    arena *memory = arena_new();
    network *self = arena_array(memory, network, 1);
    *self = (network){
        .base = {&methods},
        .events = events,
        .memory = memory,
        .routes = arena_list(memory),
        .exchanges = g_hash_table_new_full(NULL, NULL, free_exchange, NULL),
    };
    return &self->base;
}

void network_route(http_client *self, const char *hosts, http_handler handler, void *data)
{
    arena *memory = ((network *)self)->memory;
    route *added = arena_array(memory, route, 1);
    *added = (route){arena_copy(memory, hosts), handler, data};
    g_ptr_array_add(((network *)self)->routes, added);
}

void network_set_faults(http_client *self, faults odds)
{
    ((network *)self)->odds = odds;
}
