# The rules that `drover install` gives the manager according to its options. They go into the
# ClusterRole drover, or with --namespace into the Role drover-manager there. The binary adds rules
# to write the kinds of each provider that runs, and the Secrets that those make.

metadata: {name: every-controller}
rules:
# Any provider's kinds can be named in a manifest.
- apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
metadata: {name: core}
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [machinehealthchecks]
  verbs: [patch]
# It deletes a Cluster only to finish `delete --orphan`.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machinedeployments, machinepools]
  verbs: [patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinesets, machines]
  verbs: [create, patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources:
  - clusters/status
  - machinedeployments/status
  - machinehealthchecks/status
  - machinepools/status
  - machines/status
  - machinesets/status
  verbs: [patch]
# Some servers ask for this of whoever sets an owner reference that blocks deletion.
- apiGroups: [cluster.x-k8s.io]
  resources:
  - clusters/finalizers
  - machinedeployments/finalizers
  - machinepools/finalizers
  - machines/finalizers
  - machinesets/finalizers
  verbs: [update]
- apiGroups: [infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [create, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, addons.cluster.x-k8s.io]
  resources: ["*/finalizers"]
  verbs: [update]
# For the kubeconfig of a Cluster that has no control-plane provider.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [patch, delete]
# For the finalizer that keeps a kubeconfig or a cloud's credentials while machines need them.
- apiGroups: [""]
  resources: [secrets]
  verbs: [patch]
# The webhook compares a new IPAddress with its claim.
- apiGroups: [ipam.cluster.x-k8s.io]
  resources: [ipaddressclaims]
  verbs: [list]
# A ClusterResourceSet reads ConfigMaps and Secrets, and becomes their owner.
- apiGroups: [addons.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, patch]
---
# A cloud's controllers mark and delete the Machines of their instances, and report a pool's size.
metadata: {name: infrastructure}
rules:
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools, machinepools/status]
  verbs: [patch]
