about: An EKS cluster, and where its workers go. drover reads it, and builds none of it.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Cluster: .spec.eksClusterName
  Region: .spec.region
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: object open | The fields that workers need. Others are kept for the cluster's own provider.
    <: AWSClusterSpec
    eksClusterName: string | The cluster's name in EKS; NAMESPACE_NAME when absent.
  status:
    .: object open | What the cluster's provider reports.
    ready: bool | Whether the control plane is ready.
