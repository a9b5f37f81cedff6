/* Another provider ends an instance as soon as its machine object is deleted, and does not ask the
 * gate. So admission refuses that deletion until the object's Machine has drained its Node.
 * It also refuses to orphan a Cluster's dependents, as the Cluster would still delete them. */
#pragma once
#include "store/kube/client.h"

typedef struct drain_guard drain_guard;

typedef enum {
    GUARD_ALLOWS,
    GUARD_REFUSES,
    GUARD_PENDING, /* The Machine is being read. Ask again from within `answered`. */
} guard_decision;

drain_guard *drain_guard_new(kube_client *client, timer_callback answered, void *data);
void drain_guard_free(drain_guard *self);

/* `request` is that of an AdmissionReview. A refusal sets `error`. */
guard_decision drain_guard_check(drain_guard *self, const json_t *request, GError **error);
