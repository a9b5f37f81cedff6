/* What the simulated workload cluster publishes for machines that want to join it. */
#pragma once
#include "base/tree.h"

/* A new tree: the ConfigMap kube-public/cluster-info. */
json_t *simulated_cluster_info(void);
