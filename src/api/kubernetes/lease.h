#pragma once
#include "api/kubernetes/kinds.h"
#include "api/meta.h"

typedef struct {
    object_meta meta;
    const char *holder;
    int transitions;
} kube_lease;
