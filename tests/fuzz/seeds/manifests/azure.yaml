apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata: {name: pool0}
spec: {mode: System, sku: Standard_D2s_v3, scaling: {minSize: 1, maxSize: 3}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4
kind: AzureMachinePool
metadata: {name: web}
spec:
  location: westeurope
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template: {vmSize: Standard_D2s_v3, sshPublicKey: "", subnetName: a, osDisk: {osType: Linux}, dataDisks: [{nameSuffix: a, diskSizeGB: 8}]}
