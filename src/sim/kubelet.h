/* The simulated kubelets: a Pod that is being deleted ends within two seconds, unless its Node is
 * unreachable. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

typedef struct kubelet kubelet;

/* Borrows its arguments. `cluster` is an embedded store. */
kubelet *kubelet_new(loop *events, store *cluster);
void kubelet_free(kubelet *self);
