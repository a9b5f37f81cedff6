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
  subscriptionID: ${AZURE_SUBSCRIPTION_ID:=00000000-0000-0000-0000-000000000000}
  location: westeurope
  resourceGroup: wharf
  networkSpec:
    vnet: {name: wharf-vnet}
    subnets:
      - {name: nodes, role: node}
---
apiVersion: v1
kind: Secret
metadata:
  name: wharf-bootstrap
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
              apiServerEndpoint: ${JOIN_ENDPOINT:=wharf.example.com:6443}
              token: ${JOIN_TOKEN:=abcdef.0123456789abcdef}
              caCertHashes: ["${JOIN_CA_HASH:=sha256:0}"]
          nodeRegistration:
            kubeletExtraArgs: [{name: cloud-provider, value: external}]
    runcmd:
      - kubeadm join --config /run/kubeadm-join.yaml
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
spec:
  clusterName: wharf
  replicas: 3
  selector: {}
  template:
    spec:
      clusterName: wharf
      version: ${KUBERNETES_VERSION:=v1.33.5} # Also picks the image.
      bootstrap: {dataSecretName: wharf-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachineTemplate, name: cranes-1}
