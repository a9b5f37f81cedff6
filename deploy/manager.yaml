# What `drover install` creates besides the CRDs. It is built into the binary, which fills in the
# image, the arguments, the labels, the webhook's rules and address, and the rights of rights.yaml.
#
# Inside a list that is applied as a whole, every default is spelt out. Otherwise the stored list
# would differ from the printed one, and a server-side apply of the latter would conflict.
apiVersion: v1
kind: Namespace
metadata:
  name: drover-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: drover, namespace: drover-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: drover}
rules:
# Its UID tells this cluster from others.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
- apiGroups: [clusterctl.cluster.x-k8s.io]
  resources: [providers]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [list, watch]
# For rotating the certificate. A like rule for drover's own CRDs is added.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [drover]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: drover}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover}
subjects:
- {kind: ServiceAccount, name: drover, namespace: drover-system}
---
# Providers in other API groups grant their kinds to the core manager by this label. The binary
# adds the binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: drover-providers}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {cluster.x-k8s.io/aggregate-to-manager: "true"}
    matchExpressions:
    - {key: cluster.x-k8s.io/provider, operator: NotIn, values: [cluster-api]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drover, namespace: drover-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, patch]
# The webhooks' certificate, and the keys of cloud identities.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [clusterctl.cluster.x-k8s.io]
  resources: [providers]
  verbs: [create]
# The history.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drover, namespace: drover-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover}
subjects:
- {kind: ServiceAccount, name: drover, namespace: drover-system}
---
apiVersion: v1
kind: Service
metadata: {name: drover, namespace: drover-system}
spec:
  selector: {app.kubernetes.io/name: drover}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 9440, targetPort: health}
---
# GKE admits Pods of this priority class only to a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata: {name: drover, namespace: drover-system}
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: drover, namespace: drover-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: drover}
  template:
    metadata:
      labels: {app.kubernetes.io/name: drover}
    spec:
      serviceAccountName: drover
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: drover}
      containers:
      - name: manager
        command: [drover]
        args: [manager, --leader-elect, --log-format=json]
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: health, containerPort: 9440}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        # Webhooks keep being served until the Service has stopped sending them here.
        lifecycle:
          preStop:
            sleep: {seconds: 3}
        resources:
          requests: {cpu: 20m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: azure-identity-token, mountPath: /var/run/secrets/azure/tokens, readOnly: true}
      # For an AzureClusterIdentity of type WorkloadIdentity.
      volumes:
      - name: azure-identity-token
        projected:
          sources:
          - serviceAccountToken:
              audience: api://AzureADTokenExchange
              path: azure-identity-token
              expirationSeconds: 3600
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: drover, namespace: drover-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: drover}
---
# One call both defaults and checks. It is made again if a later webhook changes the object.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: drover}
webhooks:
- name: admit.drover.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  matchPolicy: Equivalent
  reinvocationPolicy: IfNeeded
  sideEffects: None
  matchConditions:
  # The manager makes these from templates that were admitted.
  - name: not-written-by-the-manager
    expression: >-
      !(request.resource.resource in ['machines', 'machinesets'] &&
      request.userInfo.username == 'system:serviceaccount:drover-system:drover')
# Refuses deletions that would cost machines: see src/webhook/drain_guard.h. It changes no object,
# and is here so that one configuration holds all of drover's webhooks.
- name: drain.drover.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: ["*"]
    operations: [DELETE]
    scope: Namespaced
  - apiGroups: [cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: [clusters]
    operations: [DELETE]
    scope: Namespaced
  matchConditions:
  - name: not-deleted-by-the-manager
    expression: request.userInfo.username != 'system:serviceaccount:drover-system:drover'
  - name: orphans-a-cluster-or-is-controlled-by-a-machine
    expression: >-
      request.resource.resource == 'clusters' ?
      has(request.options.propagationPolicy) && request.options.propagationPolicy == 'Orphan' :
      oldObject != null && has(oldObject.metadata.ownerReferences) &&
      oldObject.metadata.ownerReferences.exists(owner,
      owner.kind == 'Machine' && has(owner.controller) && owner.controller)
  - name: not-being-deleted-or-moved
    expression: >-
      oldObject != null && !has(oldObject.metadata.deletionTimestamp) &&
      !(has(oldObject.metadata.annotations) &&
      'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations)
