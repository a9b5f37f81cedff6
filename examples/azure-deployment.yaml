# Three Azure virtual machines in a MachineDeployment, for a kubeadm cluster that already exists.
#   drover apply --cloud simulated -f examples/azure-deployment.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: wharf
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureCluster, name: wharf}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: wharf
  annotations:
    cluster.x-k8s.io/managed-by: external # Nothing is built for it.
spec:
  subscriptionID: 00000000-0000-0000-0000-000000000000
  location: westeurope
  resourceGroup: wharf
  networkSpec:
    vnet: {name: wharf-vnet}
    subnets:
      - {name: nodes, role: node}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck # Replaces a machine that does not join, or that stops being Ready.
metadata: {name: wharf}
spec:
  clusterName: wharf
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: wharf}}
  checks:
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
  remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate # drover makes each machine's join token.
metadata:
  name: cranes-1
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: cloud-provider, value: external}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata:
  name: cranes-1
spec:
  template:
    spec:
      vmSize: Standard_D4ds_v5
      osDisk:
        osType: Linux
        diskSizeGB: 64
        managedDisk: {storageAccountType: Premium_LRS}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: cranes
  annotations:
    drover/wait-for-workloads: "true"
spec:
  clusterName: wharf
  replicas: 3
  selector: {}
  template:
    spec:
      clusterName: wharf
      version: v1.33.5 # Also picks the image.
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: cranes-1}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachineTemplate, name: cranes-1}
