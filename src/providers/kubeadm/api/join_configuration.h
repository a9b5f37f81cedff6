/* The files that `kubeadm join` reads. */
#pragma once
#include "providers/kubeadm/api/config.h"

/* The version of kubeadm.k8s.io that the kubeadm of a Kubernetes version reads. NULL if that
 * version is absent or older than 1.22. */
const char *kubeadm_api_version(const char *kubernetes_version);

/* How a machine finds the cluster and trusts it. What a spec does not need may be NULL. */
typedef struct {
    const char *endpoint; /* HOST:PORT */
    const char *ca;       /* PEM */
    json_t *ca_hashes;
    const char *token;
} join_discovery;

/* Each returns a new tree. */
json_t *join_configuration(const kubeadm_spec *spec, const char *kubeadm_version,
                           const join_discovery *discovery);
json_t *discovery_kubeconfig(const kubeadm_spec *spec, const join_discovery *discovery);
