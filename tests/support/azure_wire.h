/* The Azure client alone, on a network where every host answers from a script. */
#pragma once
#include "providers/azure/client/call.h"
#include "providers/azure/client/service.h"

typedef struct {
    loop *events;
    http_client *network;
    service *client;
    json_t *script;   /* Replies to come, each with a status, headers and a body. */
    json_t *requests; /* Each with its host, method, url, headers, body and time in seconds. */
    json_t *result;   /* Of the last call. */
    GError *error;
    bool is_done;
} azure_wire;

/* `variables` is "NAME=value NAME=value". With NULL, the client has a token and never logs in. */
azure_wire *azure_wire_new(const char *variables);
void azure_wire_free(azure_wire *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(azure_wire, azure_wire_free)

/* Adds a YAML list of replies to the script. */
void azure_wire_script(azure_wire *self, const char *yaml);

/* Makes the call and waits for it. Returns `result`. */
json_t *azure_wire_call(azure_wire *self, azure_call call);
