/* A store's request, as calls to an API server. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"
#include "store/store.h"

/* Copies what it needs. Freeing the client completes it with ERROR_CANCELLED. */
void kube_perform(kube_client *client, kube_resource resource, const store_request *request,
                  completion done);
