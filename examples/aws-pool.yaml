# Three workers in an Auto Scaling group, for an EKS cluster that already exists.
#   drover apply --cloud simulated -f examples/aws-pool.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop # The name of the EKS cluster.
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: shop}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: shop
  annotations:
    cluster.x-k8s.io/managed-by: external # Nothing is built for it.
spec:
  region: eu-west-1
  network:
    subnets:
      - id: subnet-0123456789abcdefa
      - id: subnet-0123456789abcdefb
      - id: subnet-0123456789abcdefc
    securityGroupOverrides:
      node: sg-0123456789abcdef0
---
apiVersion: v1
kind: Secret
metadata:
  name: web-bootstrap
stringData:
  value: |
    apiVersion: node.eks.aws/v1alpha1
    kind: NodeConfig
    spec:
      cluster:
        name: shop
        apiServerEndpoint: ${API_SERVER:=https://shop.example.com}
        certificateAuthority: ${CLUSTER_CA:=ZXhhbXBsZQ==}
        cidr: ${SERVICE_CIDR:=10.100.0.0/16}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: web
spec:
  clusterName: shop
  replicas: 3
  template:
    spec:
      clusterName: shop
      version: v1.33.0
      bootstrap: {dataSecretName: web-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: web}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata:
  name: web
spec:
  minSize: 1
  maxSize: 10
  refreshPreferences: # Launch each replacement before its predecessor is drained.
    minHealthyPercentage: 100
    maxHealthyPercentage: 110
    instanceWarmup: 30
  awsLaunchTemplate:
    instanceType: m6i.large
    iamInstanceProfile: shop-nodes
    ami: {eksLookupType: AmazonLinux2023}
    rootVolume: {size: 50, type: gp3, encrypted: true}
    instanceMetadataOptions: {httpTokens: required, httpPutResponseHopLimit: 2}
