request:
  uid: a
  desiredAPIVersion: cluster.x-k8s.io/v1alpha4
  objects:
  - apiVersion: cluster.x-k8s.io/v1beta1
    kind: Machine
    metadata:
      annotations: {cluster.x-k8s.io/conversion-data: '{"spec":{"minReadySeconds":7}}'}
    spec: {nodeDrainTimeout: 1.5s, infrastructureRef: {apiVersion: g/v1, kind: K, name: i, namespace: b}}
    status: {nodeRef: {name: a}, v1beta2: {conditions: [{type: Ready}]}}
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    metadata:
      annotations: {cluster.x-k8s.io/conversion-data: '{"drover":{"spec.a[0].b":[null,1]}}'}
    spec: {topology: {controlPlane: {healthCheck: {remediation: {templateRef: {name: a}}}}}}
    status: {failureDomains: [{name: a}]}
