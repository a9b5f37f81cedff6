apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: prod}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: prod
  annotations:
    cluster.x-k8s.io/managed-by: external
spec:
  eksClusterName: prod
  region: eu-west-1
  network:
    subnets:
      - id: subnet-0123456789abcdefa
