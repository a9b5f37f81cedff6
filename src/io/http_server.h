/* An HTTP or HTTPS server on the real loop. It refuses bodies over 32 MiB and headers over 64 KiB,
 * and closes connections that stay silent for two minutes. */
#pragma once
#include "io/http.h"
#include "io/loop.h"

typedef struct http_server http_server;

/* `address` is "HOST:PORT", "[IPV6]:PORT", or ":PORT" for every interface. Port 0 picks a free
 * one. */
http_server *http_server_new(loop *events, const char *address, http_handler handler, void *data,
                             GError **error);

/* Do not call this from the server's handler. */
void http_server_free(http_server *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_server, http_server_free)

int http_server_port(const http_server *self);

/* Connections from now on speak TLS with this certificate. Set the first before the loop runs. On
 * failure the one before stays. */
bool http_server_set_certificate(http_server *self, const char *certificate_pem,
                                 const char *key_pem, GError **error);

/* A handler that cannot answer yet sets this status. It gets the request again on each
 * http_server_resume, which may not be called from the handler. */
enum {
    HTTP_STATUS_LATER = 0
};
void http_server_resume(http_server *self);
