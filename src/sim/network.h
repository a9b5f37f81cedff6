/* An HTTP client whose servers are functions in this process. It never opens a socket.
 *
 * A handler sees what a real server would: the path and query, a "host" header, and for a signed
 * request an "authorization" header that names the key. */
#pragma once
#include "io/http.h"
#include "sim/faults.h"

http_client *network_new(loop *events);

/* `hosts` is a pattern such as "*.example.com". The first match serves; with none, the request
 * is refused. */
void network_route(http_client *self, const char *hosts, http_handler handler, void *data);

/* For requests sent from now on. Throttling is a bare 429, and a server error a bare 503. */
void network_set_faults(http_client *self, faults odds);
