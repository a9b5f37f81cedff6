/* Requests to one API server: credentials, a bounded number in flight, and errors by class. */
#pragma once
#include "io/http.h"
#include "io/loop.h"
#include "store/kube/kubeconfig.h"

typedef struct kube_client kube_client;
typedef struct kube_call kube_call;

#define MERGE_PATCH "application/merge-patch+json"
#define JSON_PATCH "application/json-patch+json"
#define APPLY_PATCH "application/apply-patch+yaml"

/* What the reply to a request that succeeds holds. */
typedef enum {
    REPLY_OBJECT,
    REPLY_LIST,
    REPLY_UNWANTED, /* It is not parsed, and the result is NULL. */
} kube_reply;

typedef struct {
    const char *method;
    const char *path; /* With the query, and escaped. */
    const json_t *body;
    const char *content_type; /* NULL for JSON. */
    const char *accept;       /* NULL for JSON. */
    GTimeSpan timeout;        /* Of one attempt; 0 means 30 s. */
    bool urgent;              /* Never waits behind other requests. */
    bool impatient;           /* Is not repeated after a Retry-After. */
    kube_reply reply;

    /* Makes it a stream, as in http_request, with the completion's data. */
    void (*on_data)(void *data, const char *bytes, size_t length);
} kube_request;

/* Takes over `config`. A read-only client fails all but GET with ERROR_FORBIDDEN. */
kube_client *kube_client_new(loop *events, http_client *http, kubeconfig *config, bool read_only);

/* Completes open calls with ERROR_CANCELLED. Not from its callbacks. */
void kube_client_free(kube_client *self);

loop *kube_client_loop(const kube_client *self);
const kubeconfig *kube_client_config(const kube_client *self);

/* Copies what it needs. Completes with the reply, which on failure may be a Status. The call is
 * gone by then. */
kube_call *kube_client_send(kube_client *self, const kube_request *request, completion done);

/* Cancels `*call` if it is set, with no completion, and clears it. */
void kube_call_cancel(kube_call **call);

/* For commands: runs the loop until the reply is there. A new tree, or NULL. */
json_t *kube_client_fetch(kube_client *self, const kube_request *request, GError **error);
