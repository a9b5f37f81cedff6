/* AWS Signature Version 4. */
#pragma once
#include "base/arena.h"
#include "io/http.h"

/* libcurl computes this one. It serves only requests for "/" with no query, as libcurl 7.88 does
 * not put other URLs into their canonical form. */
extern const http_signer aws_sigv4;

/* In both functions, `request->signature` has the keys, and the URL's query is escaped already. */

/* Adds the headers that sign a request with any URL. */
void sigv4_add_headers(arena *memory, const http_request *request, instant now);

/* The request's URL with its signature in the query. Whoever sends it must add its headers.
 * The URL has a query already. NULL if it is malformed. */
const char *sigv4_presign(arena *memory, const http_request *request, const char *session_token,
                          int seconds, instant now);
