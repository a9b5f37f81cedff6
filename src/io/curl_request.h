/* Turns an http_request into libcurl's options. */
#pragma once
#include <curl/curl.h>

#include "io/http.h"

/* What the handle points at, and so must outlive it. */
typedef struct {
    struct curl_slist *headers, *connect_to;
    char *origin; /* "host:port", for messages. */
} curl_request;

/* Fails with ERROR_INVALID for a URL or a header that could not be sent as it is. */
bool curl_request_apply(curl_request *self, CURL *handle, const http_request *request,
                        GError **error);
void curl_request_clear(curl_request *self);
