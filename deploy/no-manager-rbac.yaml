# What `drover install --no-manager --print-rbac` prints: the rights of the groups drover-plan and
# drover-apply. The binary puts the fleet's namespace in place of "default".

# Both groups read the fleet, the Nodes and the workloads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: drover-plan}
rules:
- apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: [addons.cluster.x-k8s.io, ipam.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes, namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-info]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: drover-plan}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-plan}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-plan}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# A plan compares bootstrap data and a ClusterResourceSet's sources, and signs in with the Secrets of cloud identities.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-plan, namespace: default}
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-plan, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-plan}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-plan}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# Draining. A rule is added for each kind of cloud identity that has no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: drover-apply}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# For drover/surge-before-evict.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: drover-apply}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-apply}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-apply, namespace: default}
rules:
- apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [create, patch, delete]
- apiGroups: [addons.cluster.x-k8s.io, ipam.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [create, patch, delete]
# Some servers ask for this of whoever sets an owner reference that blocks deletion.
- apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, addons.cluster.x-k8s.io]
  resources: ["*/finalizers"]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-apply, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-apply}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# The Lease that lets one command run at a time.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-lease, namespace: drover-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [drover]
  verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-lease, namespace: drover-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-lease}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# Both groups read the history, and whoever applies adds to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-history-read, namespace: drover-system}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-history-read, namespace: drover-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-history-read}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-plan}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-history-write, namespace: drover-system}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-history-write, namespace: drover-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-history-write}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# The Leases with the state's serial, whose names are not known beforehand.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-state-serial, namespace: kube-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-state-serial, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-state-serial}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply}
---
# Only for a fleet with a KubeadmConfig, whose join tokens are Secrets in kube-system. Those rights
# reach every Secret there, so they have groups of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-plan-tokens, namespace: kube-system}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-plan-tokens, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-plan-tokens}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-plan-tokens}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover-apply-tokens, namespace: kube-system}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover-apply-tokens, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-apply-tokens}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: drover-apply-tokens}
