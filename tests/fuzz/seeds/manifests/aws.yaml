apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {name: web}
spec:
  minSize: 1
  maxSize: 3
  subnets: [{id: subnet-0123456789abcdef0}]
  awsLaunchTemplate: {instanceType: m5.large, ami: {id: ami-0123456789abcdef0}, rootVolume: {size: 20}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4
kind: AWSMachineTemplate
metadata: {name: web}
spec: {template: {spec: {instanceType: m5.large, additionalTags: {a: b}}}}
