about: Limits who may use drover's own AWS credentials. It must be named default.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
fields:
  spec:
    .: The limit.
    allowedNamespaces: AWSAllowedNamespaces
