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

    /* Optional: called with `data` at each claim and renewal, with how long the holder may act. */
    void (*renewed)(void *data, GTimeSpan left);
} lease_candidate;

/* Campaigns for as long as it lives. `changed` is called when kube_lease_is_held changes. */
kube_lease *kube_lease_new(kube_client *client, lease_candidate candidate, timer_callback changed,
                           void *data);
bool kube_lease_is_held(const kube_lease *self);

/* What the campaign has found so far. It lasts until the loop runs again. */
typedef struct {
    const json_t *record;  /* The Lease, or NULL. */
    bool has_rival;        /* Another holds it, or did less than its duration ago. */
    bool is_rival_alive;   /* That holder has been seen to write it. */
    const GError *trouble; /* Why the last request failed, or NULL. */
} lease_view;

lease_view kube_lease_view(const kube_lease *self);

/* Ends the campaign, and runs the loop for a moment to hand a lease that is held to the next
 * leader. Stop writing first. */
void kube_lease_release(kube_lease *self);

void kube_lease_free(kube_lease *self);
