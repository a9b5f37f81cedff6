#include "api/kubernetes/lease.h"

static const record_field lease_fields[] = {
    FIELD(kube_lease, holder, "spec.holderIdentity"),
    FIELD(kube_lease, transitions, "spec.leaseTransitions"),
};

const api_kind lease_kind = {
    .group = "coordination.k8s.io",
    .name = "Lease",
    .plural = "leases",
    .version = "v1",
    .record = &(const record_type)RECORD_TYPE(kube_lease, lease_fields),
};
