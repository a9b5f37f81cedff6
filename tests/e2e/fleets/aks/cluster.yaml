apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
spec:
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: prod}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: prod
  annotations:
    cluster.x-k8s.io/managed-by: external
spec:
  subscriptionID: 00000000-0000-0000-0000-000000000000
  location: westeurope
  resourceGroupName: shop
  version: v1.33.5
