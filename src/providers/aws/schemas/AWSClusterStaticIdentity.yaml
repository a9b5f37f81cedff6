about: An AWS access key that clusters may use.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
fields:
  spec:
    .: The key and who may use it.
    allowedNamespaces: AWSAllowedNamespaces
    secretRef!: >-
      string | A Secret in drover-system or capa-system, with AccessKeyID, SecretAccessKey and
      perhaps SessionToken.
