/* The client of Azure Resource Manager: tokens, paging, throttling and retries. */
#pragma once
#include "engine/service.h"
#include "io/http.h"
#include "io/loop.h"

/* Addresses come from here alone, never from an object or a reply. */
typedef struct {
    loop *events;
    http_client *http;
    char **environment; /* As g_get_environ gives it, for the AZURE_ variables; may be NULL. */
    const char *token;  /* Optional: used for every identity, so that nobody logs in. */
} azure_options;

/* Copies the strings. The loop and the client must outlive the service. */
service *azure_service_new(const azure_options *options);
