about: Asks an IPAM provider for an address. drover serves the kind, and does not reconcile it.
uses: [ipam_parts]
columns:
  Pool Name: .spec.poolRef.name
  Pool Kind: .spec.poolRef.kind
  Age: .metadata.creationTimestamp date
types:
  Spec:
    .: What is asked for. It cannot be changed.
    clusterName@v1beta1+: string 1..63 | The Cluster that the address is for.
    poolRef!: PoolReference | The pool to take the address from. Its kind is an IPAM provider's.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What the IPAM provider reports.
    <: ConditionsByVersion
    addressRef: LocalReference | The IPAddress that the claim was given.
