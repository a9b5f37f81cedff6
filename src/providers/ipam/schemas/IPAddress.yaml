about: An address that an IPAM provider has given to a claim. drover serves the kind, and does not reconcile it.
uses: [ipam_parts]
columns:
  Address: .spec.address
  Pool Name: .spec.poolRef.name
  Pool Kind: .spec.poolRef.kind
  Age: .metadata.creationTimestamp date
types:
  Spec:
    .: The address. It cannot be changed.
    claimRef!: LocalReference | The IPAddressClaim that it was given to.
    poolRef!: PoolReference | The pool that it is from, which must be the one that the claim names.
    address!: string 1..39 | An IPv4 or IPv6 address.
    prefix!: int32 0..128@v1beta2+ | The length of its network's prefix, in bits.
    gateway: string 1..39 | The address of its network's router.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
