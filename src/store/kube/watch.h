/* Lists one resource and follows its changes, for as long as it lives. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"
#include "store/store.h"

typedef struct kube_watch kube_watch;

typedef enum {
    WATCH_METADATA_ONLY = 1 << 0, /* Objects have nothing but their metadata. */
    WATCH_AFTER_TROUBLE = 1 << 1, /* The first list ends trouble that was reported before. */
} watch_flags;

/* Copies `watcher`, whose kind it ignores. */
kube_watch *kube_watch_new(kube_client *client, kube_resource resource,
                           const store_watcher *watcher, watch_flags flags);

/* Do not call this from the watch's own callbacks. */
void kube_watch_free(kube_watch *self);
