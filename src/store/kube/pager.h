/* A current list, read a page at a time so that it never has to be in memory whole. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"

typedef struct kube_pager kube_pager;

typedef struct {
    kube_resource resource;
    const char *path; /* With any selectors. */
    bool metadata_only;
    bool version_only; /* Read no items, just the list's resource version. */

    /* For each page, with the completion's data and an array of objects. It may not cancel. */
    void (*on_page)(void *data, json_t *items, bool first);
} kube_list;

/* Completes with the list's resource version, as a string. The pager is gone by then. */
kube_pager *kube_pager_start(kube_client *client, const kube_list *list, completion done);

/* Cancels `*pager` if it is set, with no completion, and clears it. */
void kube_pager_cancel(kube_pager **pager);
