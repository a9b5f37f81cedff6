apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: web
spec:
  clusterName: prod
  replicas: 2
  template:
    spec:
      clusterName: prod
      version: v1.33.5
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: web}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata:
  name: web
spec:
  minSize: 1
  maxSize: 10
  refreshPreferences: {minHealthyPercentage: 100, maxHealthyPercentage: 200, instanceWarmup: 0}
  awsLaunchTemplate:
    instanceType: m6i.large
    iamInstanceProfile: prod-nodes
    imageLookupBaseOS: al2023
