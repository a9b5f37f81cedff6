# Types that the IPAM kinds share.
types:
  PoolReference:
    .: atomic@v1beta1- | The pool that the address is from. Its kind is an IPAM provider's.
    apiGroup@v1beta1-: string | The pool's API group.
    apiGroup!@v1beta2+: subdomain 1..253 | The pool's API group.
    kind!: string@v1beta1- kind-name@v1beta2+ 1..63@v1beta2+ | The pool's kind.
    name!: string@v1beta1- subdomain@v1beta2+ 1..253@v1beta2+ | The pool's name.
  LocalReference:
    .: atomic@v1beta1- | An object in the same namespace.
    name@v1beta1-: string | Its name.
    name!@v1beta2+: subdomain 1..253 | Its name.
