about: The NodeadmConfig that each Machine of a deployment gets.
uses: [nodeadm_parts, bootstrap_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: An edit reaches only new machines. To replace the others, refer to a template with a new name.
    template!:
      .: The NodeadmConfig to make.
      spec: NodeadmConfigSpec
