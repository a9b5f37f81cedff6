#include "io/real_http.h"

#include <event2/event.h>
#include <string.h>
#include <sys/resource.h>

#include "io/curl_request.h"
#include "io/real_loop.h"

enum {
    DEFAULT_REPLY_LIMIT = 64 << 20,
    IDLE_CONNECTIONS = 128, /* Each takes 50 KiB, and making it again as much as ten requests. */
};

/* libcurl may not be entered from its own callbacks. So they only collect, and ours are called
 * from `ready` once it has returned. */
typedef struct {
    http_client base;
    loop *events;
    CURLM *multi;
    timer *curl_timer, *delivery;
    GHashTable *sockets; /* Descriptor -> its event. */
    GQueue exchanges, ready;
    http_exchange *delivering; /* Cleared if its callback cancels it. */
} real_http;

struct http_exchange {
    GList link, ready_link; /* ready_link.data is set while it is in `ready`. */
    real_http *client;
    CURL *handle;
    curl_request request;
    http_response response;
    size_t reply_limit;
    bool streaming, announced, finished;
    GError *error;
    void (*on_data)(void *data, const char *bytes, size_t length);
    http_callback done;
    void *data;
    char curl_message[CURL_ERROR_SIZE];
};

static void mark_ready(http_exchange *exchange)
{
    if (exchange->ready_link.data == NULL) {
        exchange->ready_link.data = exchange;
        g_queue_push_tail_link(&exchange->client->ready, &exchange->ready_link);
    }
}

static void exchange_free(http_exchange *exchange)
{
    real_http *self = exchange->client;
    if (self->delivering == exchange)
        self->delivering = NULL;
    if (exchange->ready_link.data != NULL)
        g_queue_unlink(&self->ready, &exchange->ready_link);
    g_queue_unlink(&self->exchanges, &exchange->link);
    curl_multi_remove_handle(self->multi, exchange->handle);
    curl_easy_cleanup(exchange->handle);
    curl_request_clear(&exchange->request);
    json_decref(exchange->response.headers);
    g_string_free(exchange->response.body, true);
    g_clear_error(&exchange->error);
    g_free(exchange);
}

static void keep_header(json_t *headers, const char *line, const char *colon, size_t length)
{
    g_autofree char *name = g_ascii_strdown(line, colon - line);
    g_autofree char *value = g_strstrip(g_strndup(colon + 1, length - (size_t)(colon + 1 - line)));
    const char *earlier = json_string_value(json_object_get(headers, name));
    json_object_set_new(headers, name,
                        earlier ? json_sprintf("%s, %s", earlier, value) : json_string(value));
}

static size_t on_header(char *line, G_GNUC_UNUSED size_t one, size_t length, void *data)
{
    http_exchange *exchange = data;
    const char *colon = memchr(line, ':', length);
    if (colon != NULL) {
        keep_header(exchange->response.headers, line, colon, length);
    } else if (length <= strlen("\r\n")) {
        long status = 0;
        curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
        exchange->response.status = (int)status;
        exchange->streaming = exchange->on_data != NULL && status / 100 == 2;
        if (exchange->streaming)
            mark_ready(exchange);
    }
    return length;
}

static size_t on_body(char *bytes, G_GNUC_UNUSED size_t one, size_t length, void *data)
{
    http_exchange *exchange = data;
    if (exchange->streaming) {
        mark_ready(exchange);
    } else if (exchange->response.body->len + length > exchange->reply_limit) {
        fail(&exchange->error, ERROR_LIMIT, "%s: the reply is larger than the limit of %zu bytes",
             exchange->request.origin, exchange->reply_limit);
        return 0;
    }
    g_string_append_len(exchange->response.body, bytes, (gssize)length);
    return length;
}

static void finish(CURL *handle, CURLcode result)
{
    http_exchange *exchange = NULL;
    long sent = 0;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, (char **)&exchange);
    curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent);
    if (result != CURLE_OK && exchange->error == NULL)
        fail(&exchange->error, sent > 0 ? ERROR_UNCERTAIN : ERROR_FAILED, "%s: %s",
             exchange->request.origin,
             *exchange->curl_message ? exchange->curl_message : curl_easy_strerror(result));
    exchange->finished = true;
    mark_ready(exchange);
}

/* Returns false if a callback cancelled the exchange. */
static bool deliver_stream(real_http *self, http_exchange *exchange)
{
    self->delivering = exchange;
    if (!exchange->announced) {
        exchange->announced = true;
        exchange->on_data(exchange->data, "", 0);
    }
    if (self->delivering != NULL && exchange->response.body->len > 0) {
        g_autoptr(GString) piece = exchange->response.body;
        exchange->response.body = g_string_new(NULL);
        exchange->on_data(exchange->data, piece->str, piece->len);
    }
    return g_steal_pointer(&self->delivering) != NULL;
}

static void deliver(void *data)
{
    real_http *self = data;
    GList *link = NULL;
    while ((link = g_queue_pop_head_link(&self->ready)) != NULL) {
        http_exchange *exchange = g_steal_pointer(&link->data);
        if (exchange->streaming && !deliver_stream(self, exchange))
            continue;
        if (exchange->finished) {
            exchange->done(exchange->data, exchange->error ? NULL : &exchange->response,
                           exchange->error);
            exchange_free(exchange);
        }
    }
}

static void advance(real_http *self, curl_socket_t socket, int activity)
{
    int count = 0;
    curl_multi_socket_action(self->multi, socket, activity, &count);
    const CURLMsg *message = NULL;
    while ((message = curl_multi_info_read(self->multi, &count)) != NULL)
        finish(message->easy_handle, message->data.result);
    deliver(self);
}

static void on_socket_ready(evutil_socket_t socket, short what, void *data)
{
    advance(data, socket,
            (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_curl_timer(void *data)
{
    advance(data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_curl_timer(G_GNUC_UNUSED CURLM *multi, long milliseconds, void *data)
{
    real_http *self = data;
    loop_cancel(self->events, &self->curl_timer);
    if (milliseconds >= 0)
        loop_schedule(self->events, &self->curl_timer, MILLISECONDS(milliseconds), on_curl_timer,
                      self);
    return 0;
}

static int watch_socket(G_GNUC_UNUSED CURL *handle, curl_socket_t socket, int wanted, void *data,
                        G_GNUC_UNUSED void *assigned)
{
    real_http *self = data;
    g_hash_table_remove(self->sockets, GINT_TO_POINTER(socket));
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        struct event *event = event_new(real_loop_base(self->events), socket,
                                        (short)(what | EV_PERSIST), on_socket_ready, self);
        event_add(event, NULL);
        g_hash_table_insert(self->sockets, GINT_TO_POINTER(socket), event);
    }
    return 0;
}

static http_exchange *real_send(http_client *base, const http_request *request, http_callback done,
                                void *data)
{
    real_http *self = (real_http *)base;
    http_exchange *exchange = g_new(http_exchange, 1);
    CURL *handle = curl_easy_init();
    *exchange = (http_exchange){
        .link.data = exchange,
        .client = self,
        .handle = handle,
        .response = {.headers = json_object(), .body = g_string_new(NULL)},
        .reply_limit = request->reply_limit > 0 ? request->reply_limit : DEFAULT_REPLY_LIMIT,
        .on_data = request->on_data,
        .done = done,
        .data = data,
    };
    g_queue_push_tail_link(&self->exchanges, &exchange->link);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, exchange->curl_message);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);

    if (curl_request_apply(&exchange->request, handle, request, &exchange->error)) {
        long connections = (long)self->exchanges.length + IDLE_CONNECTIONS;
        curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, connections);
        curl_multi_add_handle(self->multi, handle);
    } else {
        exchange->finished = true;
        mark_ready(exchange);
        loop_ensure(self->events, &self->delivery, 0, deliver, self);
    }
    return exchange;
}

static void real_cancel(G_GNUC_UNUSED http_client *base, http_exchange *exchange)
{
    exchange_free(exchange);
}

static void real_free(http_client *base)
{
    real_http *self = (real_http *)base;
    while (!g_queue_is_empty(&self->exchanges))
        exchange_free(g_queue_peek_head(&self->exchanges));
    curl_multi_cleanup(self->multi);
    g_hash_table_unref(self->sockets);
    loop_cancel(self->events, &self->curl_timer);
    loop_cancel(self->events, &self->delivery);
    g_free(self);
    curl_global_cleanup();
}

/* Each workload cluster takes a socket, and many systems start a process with room for 1,024. */
static void raise_open_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

http_client *real_http_new(loop *events)
{
    static const http_client_methods methods = {real_send, real_cancel, real_free};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        g_error("cannot start libcurl");
    raise_open_file_limit();
    real_http *self = g_new(real_http, 1);
    *self = (real_http){
        .base.methods = &methods,
        .events = events,
        .multi = curl_multi_init(),
        .sockets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)event_free),
    };
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    return &self->base;
}
