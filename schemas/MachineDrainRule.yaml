about: Says how certain Pods are treated when a Node is drained. Of the rules that match a Pod, the first by name counts.
columns:
  Behavior: .spec.drain.behavior
  Order: .spec.drain.order
  Age: .metadata.creationTimestamp date
fields:
  spec!:
    .: The rule.
    drain!:
      .: What to do with the Pods.
      behavior!: enum=Drain,Skip,WaitCompleted | Evict them, leave them, or wait for them to finish.
      order: int32 | For Drain only. Lower orders are evicted first; Pods without a rule have 0.
    machines:
      .: list 1..32 atomic of object 1.. | The Machines that the rule is for, as alternatives. All if absent.
      selector: Selector | Picks Machines by their labels.
      clusterSelector: Selector | Picks Machines by their Cluster's labels.
    pods:
      .: list 1..32 atomic of object 1.. | The Pods that the rule is for, as alternatives. All if absent.
      selector: Selector | Picks Pods by their labels.
      namespaceSelector: Selector | Picks Pods by their Namespace's labels.
