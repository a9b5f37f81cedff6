apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: ${NAME}
  annotations: {drover/canary: 10m}
spec:
  clusterName: demo
  progressDeadlineSeconds: 60
  rolloutAfter: 2030-01-31T22:00:00Z
  machineNamingStrategy: {template: "a-{{ .random }}"}
  selector:
    matchLabels: &labels {pool: web}
    matchExpressions: [{key: a, operator: NotIn, values: [b]}]
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, deletePolicy: Oldest}}
  template:
    metadata:
      labels: {<<: *labels, tier: "1"}
    spec:
      clusterName: demo
      version: 1.34.0
      nodeDrainTimeout: 1.5s
      taints: [{key: gpu, effect: NoSchedule, propagation: Always}]
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiVersion: example.org/v1, kind: Box, name: web, uid: a}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: demo}
spec:
  topology: {class: c, version: v1.34.0, workers: {machineDeployments: [{name: a, class: b, nodeDrainTimeout: 1s}]}}
status: {failureDomains: {a: {controlPlane: true}}}
