# Three workers in a scale set, for a kubeadm cluster that already exists.
#   drover apply --cloud simulated -f examples/azure-scale-set.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: depot
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureCluster, name: depot}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: depot
  annotations:
    cluster.x-k8s.io/managed-by: external # Nothing is built for it.
spec:
  subscriptionID: ${AZURE_SUBSCRIPTION_ID:=00000000-0000-0000-0000-000000000000}
  location: westeurope
  resourceGroup: depot
  networkSpec:
    vnet: {name: depot-vnet}
    subnets:
      - {name: nodes, role: node}
---
apiVersion: v1
kind: Secret
metadata:
  name: batch-bootstrap
stringData:
  value: | # The three values come from `kubeadm token create --print-join-command`.
    #cloud-config
    write_files:
      - path: /run/kubeadm-join.yaml
        permissions: "0600"
        content: |
          apiVersion: kubeadm.k8s.io/v1beta4
          kind: JoinConfiguration
          discovery:
            bootstrapToken:
              apiServerEndpoint: ${JOIN_ENDPOINT:=depot.example.com:6443}
              token: ${JOIN_TOKEN:=abcdef.0123456789abcdef}
              caCertHashes: ["${JOIN_CA_HASH:=sha256:0}"]
          nodeRegistration:
            kubeletExtraArgs: [{name: cloud-provider, value: external}]
    runcmd:
      - kubeadm join --config /run/kubeadm-join.yaml
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: batch
spec:
  clusterName: depot
  replicas: 3
  failureDomains: ["1", "2", "3"]
  template:
    spec:
      clusterName: depot
      version: ${KUBERNETES_VERSION:=v1.33.5} # Also picks the image.
      bootstrap: {dataSecretName: batch-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachinePool, name: batch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachinePool
metadata:
  name: batch
spec:
  location: westeurope
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    vmSize: Standard_D4ds_v5
    osDisk:
      osType: Linux
      diskSizeGB: 64
      managedDisk: {storageAccountType: Premium_LRS}
