/* Lists one resource and follows its changes, for as long as it lives. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"
#include "store/store.h"

typedef struct kube_watch kube_watch;

/* Copies `watcher`, whose kind it ignores and whose `listing` and `troubled` may be NULL. With
 * `metadata_only`, objects have nothing else. */
kube_watch *kube_watch_new(kube_client *client, kube_resource resource,
                           const store_watcher *watcher, bool metadata_only);

/* Do not call this from the watch's own callbacks. */
void kube_watch_free(kube_watch *self);
