about: The KubeadmConfig that each Machine of a deployment gets.
uses: [bootstrap_parts, kubeadm_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2}
columns:
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: An edit reaches only new machines. To replace the others, refer to a template with a new name.
    template!:
      .: The KubeadmConfig to make.
      metadata@v1beta1+: TemplateMeta
      spec: KubeadmConfigSpec
