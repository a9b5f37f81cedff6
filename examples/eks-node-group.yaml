# Three workers in a managed node group, for an EKS cluster that already exists.
#   drover apply --cloud simulated -f examples/eks-node-group.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: harbour
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: harbour}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: harbour
  annotations:
    cluster.x-k8s.io/managed-by: external # Nothing is built for it.
spec:
  eksClusterName: harbour
  region: eu-west-1
  version: v1.33.5
  network:
    subnets:
      - id: subnet-0123456789abcdefa
      - id: subnet-0123456789abcdefb
      - id: subnet-0123456789abcdefc
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: packers
spec:
  clusterName: harbour
  replicas: 3
  template:
    spec:
      clusterName: harbour
      version: v1.33.5
      bootstrap: {dataSecretName: ""} # EKS makes the nodes join.
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedMachinePool, name: packers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
metadata:
  name: packers
spec:
  eksNodegroupName: packers
  roleName: harbour-nodes
  instanceType: m6i.large
  diskSize: 50
  scaling: {minSize: 1, maxSize: 10}
  updateConfig: {maxUnavailable: 1}
  labels: {workload: packers}
