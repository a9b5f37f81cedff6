apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureCluster, name: prod}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: prod
  annotations:
    cluster.x-k8s.io/managed-by: external
spec:
  subscriptionID: 00000000-0000-0000-0000-000000000000
  location: westeurope
  resourceGroup: shop
  networkSpec:
    vnet: {name: shop}
    subnets: [{name: nodes, role: node}]
---
apiVersion: v1
kind: Secret
metadata:
  name: join
stringData:
  value: "#cloud-config"
