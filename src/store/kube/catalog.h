/* Which version of a provider's kind to use, as the contract label of its CRD says. It follows the
 * metadata of all CRDs from the first time that it is asked about such a kind. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"

typedef struct kube_catalog kube_catalog;

typedef enum {
    RESOLUTION_READY,
    RESOLUTION_PENDING,
    RESOLUTION_FAILED, /* ERROR_NO_SUCH_KIND if there is no such CRD. */
} kube_resolution;

/* `changed` is called whenever an answer may have changed. */
kube_catalog *kube_catalog_new(kube_client *client, timer_callback changed, void *data);
void kube_catalog_free(kube_catalog *self);

kube_resolution kube_catalog_resolve(kube_catalog *self, const api_kind *kind,
                                     kube_resource *resource, GError **error);

/* Of the versions in a contract label ("v1beta1_v1beta2"): `preferred` if it is there, else the
 * highest in Kubernetes' order. It lasts as long as the program. */
const char *kube_pick_version(const char *label, const char *preferred);
