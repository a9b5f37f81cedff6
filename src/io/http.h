/* HTTP as clients and servers see it. The real client is in io/real_http.h and the simulated
 * network in sim/network.h. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

/* All zero: verify the server against the system's roots, and honour the proxy variables. */
typedef struct {
    const char *ca_pem;
    const char *certificate_pem;
    const char *key_pem;
    const char *server_name;
    const char *proxy; /* "" for none. */
    bool insecure;
} http_transport;

typedef struct http_signature http_signature;

/* A cloud's scheme for signing requests. */
typedef struct {
    bool (*sign)(const http_signature *signature, void *curl_handle);

    /* A new authorization header for the simulated network, where nobody checks the digest. */
    json_t *(*simulate)(const http_signature *signature);
} http_signer;

struct http_signature {
    const http_signer *signer; /* NULL: the request is not signed. */
    const char *region, *service, *key_id, *secret;
};

typedef struct {
    const char *method;
    const char *url;       /* A server gets the path and the query alone. */
    const json_t *headers; /* Lower-case keys with strings (arrays of them repeat), or NULL. */
    const char *body;
    size_t body_length;

    GTimeSpan timeout;  /* For the whole exchange; 0 means 30 s. */
    size_t reply_limit; /* Bytes; 0 means 64 MiB. Past it: ERROR_LIMIT. Not for streams. */
    http_transport transport;
    http_signature signature;

    /* Makes it a stream: called with length 0 once a 2xx status has arrived, then with each piece
     * of the body, which is not kept. It may cancel the exchange. */
    void (*on_data)(void *data, const char *bytes, size_t length);
} http_request;

typedef struct {
    int status;
    json_t *headers; /* An object of strings with lower-case keys; repeats are comma-joined. */
    GString *body;
} http_response;

/* Any status is a response. Without one the error is ERROR_UNCERTAIN if the request may have
 * reached the server. Redirects are not followed. */
typedef void (*http_callback)(void *data, const http_response *response, const GError *error);

/* A server. `response` arrives with status 200, no headers and an empty body. */
typedef void (*http_handler)(void *data, const http_request *request, http_response *response);

typedef struct http_client http_client;
typedef struct http_exchange http_exchange;

typedef struct {
    http_exchange *(*send)(http_client *self, const http_request *request, http_callback done,
                           void *data);
    void (*cancel)(http_client *self, http_exchange *exchange);
    void (*free)(http_client *self);
} http_client_methods;

struct http_client {
    const http_client_methods *methods;
};

/* Copies what it needs of `request`. `done` is called later, once; the exchange is gone by then. */
static inline http_exchange *http_send(http_client *self, const http_request *request,
                                       http_callback done, void *data)
{
    return self->methods->send(self, request, done, data);
}

/* Cancels `*exchange` if it is set, with no callback, and clears it. */
static inline void http_cancel(http_client *self, http_exchange **exchange)
{
    if (*exchange != NULL)
        self->methods->cancel(self, g_steal_pointer(exchange));
}

/* Free its users first: exchanges that are left are dropped with no callback. */
static inline void http_client_free(http_client *self)
{
    if (self != NULL)
        self->methods->free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_client, http_client_free)
