request:
  uid: a
  operation: UPDATE
  object: &object
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    metadata: {name: web, namespace: a}
    spec:
      clusterName: demo
      selector: {matchExpressions: [{key: a, operator: Exists}]}
      template:
        spec:
          clusterName: demo
          bootstrap: {dataSecretName: join}
          infrastructureRef: {apiGroup: example.org, kind: Box, name: web}
  oldObject: *object
