# Types that every kind may use.
types:
  Resource:
    apiVersion: string | The API group and version that this object is written in.
    kind: string | The kind of object.
    metadata:
      .: The object's name, labels and annotations.
      name: subdomain | Unique among the objects of its kind in the namespace.
      generateName: string | A prefix from which an API server makes up the name.
      namespace: string | The namespace that holds the object.
      labels: map named=label-key of label-value | Short values by which selectors find the object.
      annotations: Annotations
      finalizers: list of string | Controllers that must finish before the object can go.
      ownerReferences: OwnerReferences
      uid: string | Set by the store, and never used again.
      resourceVersion: string | Set by the store at each write.
      generation: int64 | Raised by the store whenever the spec changes.
      creationTimestamp: time | When the object was created.
      deletionTimestamp: time | When its deletion was asked for.
      deletionGracePeriodSeconds: int64 | Set by the store on deletion.
      selfLink: string | No longer set.
      managedFields: list of any | An API server's record of who wrote which field.

  OwnerReferences:
    .: list of object | The objects whose deletion takes this one along.
    apiVersion!: string | The owner's API group and version.
    kind!: string | The owner's kind.
    name!: string | The owner's name.
    uid!: string | The owner's UID.
    controller: bool | Whether this is the one owner that manages the object.
    blockOwnerDeletion: bool | Whether a foreground deletion of the owner waits for this object.

  Labels: map named=label-key of label-value | Labels to put on each object that is made.
  Annotations: map named=annotation-key of string | Settings and notes for tools. drover's own start with "drover/".

  TemplateMeta:
    .: Metadata for the objects that are made from the template.
    labels: Labels
    annotations: Annotations | Annotations to put on each object that is made.
    name@v1alpha3: string | Ignored.
    generateName@v1alpha3: string | Ignored.
    namespace@v1alpha3: string | Ignored.
    ownerReferences@v1alpha3: OwnerReferences | Ignored.

  Selector:
    .: atomic | Picks objects by their labels. Every term must hold.
    matchLabels: map named=label-key of label-value | Labels that must have exactly these values.
    matchExpressions:
      .: list atomic of object | Tests on one label each.
      key!: string | The label to test.
      operator!: string | In, NotIn, Exists or DoesNotExist.
      values: list atomic of string | At least one for In and NotIn; none for the other operators.

  ObjectReference:
    .: atomic | Points at another object.
    apiVersion: string | Its API group and version.
    kind: string | Its kind.
    name: string | Its name.
    namespace: string | Its namespace.
    uid: string | Its UID.
    resourceVersion: string | The revision that was meant.
    fieldPath: string | The part of it that was meant.

  Conditions:
    .: list ..32 keys=type of object | What is known of the object, one aspect an entry.
    type!: label-key ..316 | The aspect, such as Ready.
    status!: enum=True,False,Unknown | Whether it holds.
    reason!: string 1..1024 pattern=^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$ | Why, in one word for programs.
    message!: string ..32768 | Why, for people. May be empty.
    lastTransitionTime!: time | When the status last changed.
    observedGeneration: int64 0.. | The generation of the object that this was worked out from.

  OldConditions:
    .: list of object | What is known of the object, one aspect an entry, in the form with a severity.
    type!: string 1..256@v1beta1+ | The aspect, such as Ready.
    status!: string | True, False or Unknown.
    severity: string ..32@v1beta1+ | Error, Warning or Info, while the status is False.
    reason: string 1..256@v1beta1+ | Why, in one word for programs.
    message: string 1..10240@v1beta1+ | Why, for people.
    lastTransitionTime@v1alpha4-: time | When the status last changed.
    lastTransitionTime!@v1beta1+: time | When the status last changed.

  ConditionsByVersion:
    conditions: OldConditions@v1beta1- Conditions@v1beta2+
    v1beta2@v1beta1:
      .: The status as v1beta2 reports it.
      conditions: Conditions
    deprecated@v1beta2+:
      .: What clients of older versions read.
      v1beta1:
        .: The status as v1beta1 reports it.
        conditions: OldConditions

  Addresses:
    .: list of object | The names and IP addresses of the machine.
    type!: string enum=Hostname,ExternalIP,InternalIP,ExternalDNS,InternalDNS@v1beta1+ | What sort of address it is.
    address!: string 1..256@v1beta1+ | The address.
