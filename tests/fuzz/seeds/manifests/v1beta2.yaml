apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo}
spec: {infrastructureRef: {apiGroup: example.org, kind: Yard, name: demo}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: web
  annotations: {machineset.cluster.x-k8s.io/skip-preflight-checks: All}
spec:
  clusterName: demo
  machineNaming: {template: "{{ .cluster.name }}-{{ .random }}"}
  selector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}
  template:
    spec:
      clusterName: demo
      version: 1.34.0
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: example.org, kind: Box, name: web}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: pool
  annotations:
    drover/canary: 10m
    drover/maintenance-window: Mon-Fri 22:00-04:00
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "3"
spec:
  clusterName: demo
  template:
    spec: {clusterName: demo, bootstrap: {dataSecretName: ""}, infrastructureRef: {apiGroup: example.org, kind: Box, name: web}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: one}
spec:
  clusterName: demo
  bootstrap: {dataSecretName: join}
  infrastructureRef: {apiGroup: example.org, kind: Box, name: one}
  taints: [{key: a, effect: NoSchedule, propagation: Always}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDrainRule
metadata: {name: last}
spec:
  drain: {behavior: Drain, order: 1}
  pods: [{selector: {matchLabels: {a: b}}}]
