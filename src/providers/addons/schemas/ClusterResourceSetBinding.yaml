about: Records what ClusterResourceSets have applied to one Cluster. drover makes it, under the Cluster's name.
columns:
  Cluster@v1beta2+: .spec.clusterName
  Age: .metadata.creationTimestamp date
types:
  Spec:
    .: The record.
    clusterName@v1beta1: string 1..63 | The Cluster. It cannot be changed.
    clusterName!@v1beta2+: string 1..63 | The Cluster. It cannot be changed.
    bindings:
      .: list ..100 atomic@v1beta2+ of object | One entry for each ClusterResourceSet.
      clusterResourceSetName!: string 1..253 | The set.
      resources:
        .: list ..100 atomic@v1beta2+ of object | One entry for each of the set's ConfigMaps and Secrets. Removing one has it applied again.
        kind!: enum=Secret,ConfigMap | Which of the two it is.
        name!: string 1..253 | Its name.
        hash: string 1..256 | The SHA-256 of its values, joined in the order of their keys.
        applied!: bool | Whether all of its objects were applied.
        lastAppliedTime: time | When it was applied, or else when drover began to try.
fields:
  spec@v1beta1: Spec
  spec!@v1beta2+: Spec
