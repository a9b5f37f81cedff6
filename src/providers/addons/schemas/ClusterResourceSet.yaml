about: Copies manifests from ConfigMaps and Secrets into the workload clusters of the Clusters that it selects.
columns:
  Applied@v1beta2+: .status.conditions[?(@.type=="ResourcesApplied")].status
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Age: .metadata.creationTimestamp date
types:
  Resources:
    .: list ..100 1..@v1beta2+ atomic@v1beta2+ of object | The ConfigMaps and Secrets that hold the manifests, in the order in which they are applied.
    kind!: enum=Secret,ConfigMap | A Secret must have the type addons.cluster.x-k8s.io/resource-set.
    name!: string 1..253 | Its name, in the set's namespace.
  Spec:
    .: What to copy, and where to.
    clusterSelector!: Selector | Picks Clusters of the set's namespace. It cannot be empty, or be changed.
    resources@v1beta1-: Resources
    resources!@v1beta2+: Resources
    strategy: enum=ApplyOnce,Reconcile | ApplyOnce, the default, creates the objects that are missing, once. Reconcile also updates objects, whenever their ConfigMap or Secret changes. It cannot be changed.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | Whether everything has been applied.
    <: ConditionsByVersion
    observedGeneration: int64 1..@v1beta2+ | The generation that this status was worked out from.
