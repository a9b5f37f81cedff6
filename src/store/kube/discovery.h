/* Requests for objects of any kind, whose resource is found by API discovery, as with client-go's
 * RESTMapper. */
#pragma once
#include "store/kube/client.h"
#include "store/store.h"

typedef struct kube_discovery kube_discovery;

kube_discovery *kube_discovery_new(kube_client *client);

/* Free the client first. */
void kube_discovery_free(kube_discovery *self);

/* For a request about one object, with a `version`. ERROR_NO_SUCH_KIND if that is not served. */
void kube_discovery_send(kube_discovery *self, const store_request *request, completion done);
