#include "io/http_server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "base/tree.h"
#include "io/pem.h"
#include "io/real_loop.h"

enum {
    BODY_LIMIT = 32 << 20,
    HEADER_LIMIT = 64 << 10,
    POSTPONED_LIMIT = 1024,
    SILENCE_SECONDS = 120, /* Longer than Go's clients keep an idle connection. */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

struct http_server {
    struct evhttp *http;
    int port;
    SSL_CTX *tls;
    GQueue postponed;
    http_handler handler;
    void *data;
};

static const struct {
    enum evhttp_cmd_type type;
    const char *name;
} methods[] = {
    {EVHTTP_REQ_GET, "GET"}, {EVHTTP_REQ_HEAD, "HEAD"},   {EVHTTP_REQ_POST, "POST"},
    {EVHTTP_REQ_PUT, "PUT"}, {EVHTTP_REQ_PATCH, "PATCH"}, {EVHTTP_REQ_DELETE, "DELETE"},
};

static const char *method_of(const struct evhttp_request *incoming)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(methods) && methods[i].type != evhttp_request_get_command(incoming))
        i++;
    return methods[i].name;
}

static json_t *headers_of(struct evhttp_request *incoming)
{
    json_t *headers = json_object();
    for (const struct evkeyval *header = evhttp_request_get_input_headers(incoming)->tqh_first;
         header != NULL; header = header->next.tqe_next) {
        g_autofree char *name = g_ascii_strdown(header->key, -1);
        json_object_set_new(headers, name, json_string(header->value));
    }
    return headers;
}

static void reply(struct evhttp_request *incoming, const http_response *response)
{
    tree_each_member(name, value, response->headers)
        evhttp_add_header(evhttp_request_get_output_headers(incoming), name,
                          json_string_value(value));
    evbuffer_add(evhttp_request_get_output_buffer(incoming), response->body->str,
                 response->body->len);
    struct evhttp_connection *connection = evhttp_request_get_connection(incoming);
    evhttp_send_reply(incoming, response->status, NULL, NULL);
    /* Otherwise the headers and the body each take a TLS record and a system call. */
    if (connection != NULL)
        evbuffer_pullup(bufferevent_get_output(evhttp_connection_get_bufferevent(connection)), -1);
}

static void on_request(struct evhttp_request *incoming, void *data)
{
    http_server *self = data;
    struct evbuffer *input = evhttp_request_get_input_buffer(incoming);
    size_t length = evbuffer_get_length(input);
    g_autofree char *body = g_malloc(length + 1);
    evbuffer_copyout(input, body, length);
    body[length] = '\0';

    json_auto_t *headers = headers_of(incoming);
    json_auto_t *reply_headers = json_object();
    g_autoptr(GString) reply_body = g_string_new(NULL);
    http_request request = {method_of(incoming), evhttp_request_get_uri(incoming), headers, body,
                            length};
    http_response response = {HTTP_OK, reply_headers, reply_body};
    self->handler(self->data, &request, &response);

    if (response.status != HTTP_STATUS_LATER)
        reply(incoming, &response);
    else if (self->postponed.length < POSTPONED_LIMIT)
        g_queue_push_tail(&self->postponed, incoming);
    else
        evhttp_send_reply(incoming, HTTP_SERVUNAVAIL, NULL, NULL);
}

void http_server_resume(http_server *self)
{
    for (guint left = self->postponed.length; left > 0; left--)
        on_request(g_queue_pop_head(&self->postponed), self);
}

static struct bufferevent *accept_tls(struct event_base *base, void *data)
{
    const http_server *self = data;
    struct bufferevent *stream = bufferevent_openssl_socket_new(
        base, -1, SSL_new(self->tls), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
    return stream;
}

bool http_server_set_certificate(http_server *self, const char *certificate_pem,
                                 const char *key_pem, GError **error)
{
    g_autoptr(X509) certificate = pem_certificate(certificate_pem);
    g_autoptr(EVP_PKEY) key = pem_key(key_pem);
    g_autoptr(SSL_CTX) tls = SSL_CTX_new(TLS_server_method());
    if (certificate == NULL || key == NULL ||
        SSL_CTX_use_cert_and_key(tls, certificate, key, NULL, 1) != 1) {
        ERR_clear_error();
        return fail(error, ERROR_INVALID, "the certificate and its key are not a PEM pair");
    }
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    SSL_CTX_free(self->tls);
    self->tls = g_steal_pointer(&tls);
    evhttp_set_bevcb(self->http, accept_tls, self);
    return true;
}

static struct evconnlistener *listen_at(loop *events, const char *host, const char *port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    if (getaddrinfo(host, port, &hints, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return NULL;
    }
    struct evconnlistener *listener =
        evconnlistener_new_bind(real_loop_base(events), NULL, NULL,
                                LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                SOMAXCONN, found->ai_addr, (int)found->ai_addrlen);
    freeaddrinfo(found);
    return listener;
}

static struct evconnlistener *listen_on(loop *events, const char *address, GError **error)
{
    const char *colon = strrchr(address, ':');
    if (colon == NULL || !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, NULL, NULL))
        return fail_null(error, ERROR_INVALID, "cannot listen on %s: expected HOST:PORT", address);
    g_autofree char *host = g_strndup(address, (size_t)(colon - address));
    g_strstrip(g_strdelimit(host, "[]", ' '));
    struct evconnlistener *listener = listen_at(events, *host ? host : "::", colon + 1);
    if (listener == NULL && *host == '\0') /* A host without IPv6. */
        listener = listen_at(events, "0.0.0.0", colon + 1);
    if (listener == NULL)
        fail(error, ERROR_FAILED, "cannot listen on %s: %s", address, g_strerror(errno));
    return listener;
}

static int port_of(int socket)
{
    struct sockaddr_in6 bound = {0}; /* The port is at the same place for IPv4. */
    getsockname(socket, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    return ntohs(bound.sin6_port);
}

http_server *http_server_new(loop *events, const char *address, http_handler handler, void *data,
                             GError **error)
{
    struct evconnlistener *listener = listen_on(events, address, error);
    if (listener == NULL)
        return NULL;
    /* Connections inherit this. Without it each TLS reply waits 40 ms for an acknowledgement. */
    int socket = evconnlistener_get_fd(listener);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    http_server *self = g_new(http_server, 1);
    *self = (http_server){.http = evhttp_new(real_loop_base(events)),
                          .port = port_of(socket),
                          .handler = handler,
                          .data = data};
    ev_uint16_t allowed = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        allowed |= methods[i].type;
    evhttp_set_allowed_methods(self->http, allowed);
    evhttp_set_max_body_size(self->http, BODY_LIMIT);
    evhttp_set_max_headers_size(self->http, HEADER_LIMIT);
    evhttp_set_timeout(self->http, SILENCE_SECONDS);
    evhttp_set_default_content_type(self->http, "text/plain; charset=utf-8");
    evhttp_set_gencb(self->http, on_request, self);
    evhttp_bind_listener(self->http, listener);
    return self;
}

void http_server_free(http_server *self)
{
    if (self == NULL)
        return;
    while (!g_queue_is_empty(&self->postponed))
        evhttp_send_reply(g_queue_pop_head(&self->postponed), HTTP_SERVUNAVAIL, NULL, NULL);
    evhttp_free(self->http);
    SSL_CTX_free(self->tls);
    g_free(self);
}

int http_server_port(const http_server *self)
{
    return self->port;
}
