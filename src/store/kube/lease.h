/* Leader election on a Lease, with client-go's timing: it lasts 15 s, is renewed every 2 s, and a
 * leader that has not renewed it for 10 s stands down. */
#pragma once
#include "store/kube/client.h"

typedef struct kube_lease kube_lease;

typedef struct {
    const char *namespace, *name;
    const char *identity;

    /* NULL claims everything. Or an object of lists, such as {"namespaces": ["a"]}, in which an
     * absent list means all. Candidates hold the Lease side by side if some list of theirs has
     * nothing in common. */
    const json_t *scope;
} lease_candidate;

/* Campaigns for as long as it lives. `changed` is called when kube_lease_is_held changes. */
kube_lease *kube_lease_new(kube_client *client, lease_candidate candidate, timer_callback changed,
                           void *data);
bool kube_lease_is_held(const kube_lease *self);

/* Ends the campaign, and runs the loop for a moment to hand a lease that is held to the next
 * leader. Stop writing first. */
void kube_lease_release(kube_lease *self);

void kube_lease_free(kube_lease *self);
