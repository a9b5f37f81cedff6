/* The HTTP client on libcurl: HTTP/1.1, with connections kept for reuse. Loopback addresses are
 * reached directly unless a request names a proxy. */
#pragma once
#include "io/http.h"
#include "io/loop.h"

/* `events` is the real loop, and must outlive the client. Do not free it from its callbacks. */
http_client *real_http_new(loop *events);
