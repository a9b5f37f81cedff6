about: An agent pool of an AKS cluster. Its MachinePool gives the size and the Kubernetes version.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  Cluster: .metadata.labels.cluster\.x-k8s\.io/cluster-name
  Mode: .spec.mode
  Replicas: .status.replicas integer
  Ready: .status.conditions[?(@.type=='Ready')].status
  Reason: .status.conditions[?(@.type=='Ready')].reason
  Message: .status.conditions[?(@.type=='Ready')].message wide
  Age: .metadata.creationTimestamp date
types:
  Kubelet:
    .: Settings for each node's kubelet. They cannot change.
    allowedUnsafeSysctls: list of string | Namespaced sysctls, or patterns of them, that Pods may set.
    containerLogMaxFiles: int64 2.. | How many log files a container keeps.
    containerLogMaxSizeMB: int64 | The size at which a container's log is rotated.
    cpuCfsQuota: bool | Whether CPU limits are enforced.
    cpuCfsQuotaPeriod: string | The period over which they are, such as 100ms.
    cpuManagerPolicy: enum=none,static | Whether Pods can have cores to themselves.
    failSwapOn: bool | Whether the kubelet refuses to start with swap.
    imageGcHighThreshold: int64 0..100 | The percentage of disk in use at which images are removed.
    imageGcLowThreshold: int64 0..100 | The percentage at which that stops.
    podMaxPids: int64 -1.. | The most processes in one Pod; -1 for no limit.
    topologyManagerPolicy: enum=none,best-effort,restricted,single-numa-node | How strictly a Pod is kept to one NUMA node.
  Linux:
    .: Kernel settings for each node. They cannot change.
    swapFileSizeMB: int64 1.. | The size of a swap file. Needs kubeletConfig.failSwapOn to be false.
    transparentHugePageDefrag: enum=always,defer,defer+madvise,madvise,never | When memory is compacted for huge pages.
    transparentHugePageEnabled: enum=always,madvise,never | When huge pages are used.
    sysctls:
      .: Kernel parameters.
      fsAioMaxNr: int64 65536..6553500 | Sets fs.aio-max-nr.
      fsFileMax: int64 8192..12000500 | Sets fs.file-max.
      fsInotifyMaxUserWatches: int64 781250..2097152 | Sets fs.inotify.max_user_watches.
      fsNrOpen: int64 8192..20000500 | Sets fs.nr_open.
      kernelThreadsMax: int64 20..513785 | Sets kernel.threads-max.
      netCoreNetdevMaxBacklog: int64 1000..3240000 | Sets net.core.netdev_max_backlog.
      netCoreOptmemMax: int64 20480..4194304 | Sets net.core.optmem_max.
      netCoreRmemDefault: int64 212992..134217728 | Sets net.core.rmem_default.
      netCoreRmemMax: int64 212992..134217728 | Sets net.core.rmem_max.
      netCoreSomaxconn: int64 4096..3240000 | Sets net.core.somaxconn.
      netCoreWmemDefault: int64 212992..134217728 | Sets net.core.wmem_default.
      netCoreWmemMax: int64 212992..134217728 | Sets net.core.wmem_max.
      netIpv4IPLocalPortRange: string | Sets net.ipv4.ip_local_port_range, as "32768 60999".
      netIpv4NeighDefaultGcThresh1: int64 128..80000 | Sets net.ipv4.neigh.default.gc_thresh1.
      netIpv4NeighDefaultGcThresh2: int64 512..90000 | Sets net.ipv4.neigh.default.gc_thresh2.
      netIpv4NeighDefaultGcThresh3: int64 1024..100000 | Sets net.ipv4.neigh.default.gc_thresh3.
      netIpv4TCPFinTimeout: int64 5..120 | Sets net.ipv4.tcp_fin_timeout.
      netIpv4TCPKeepaliveProbes: int64 1..15 | Sets net.ipv4.tcp_keepalive_probes.
      netIpv4TCPKeepaliveTime: int64 30..432000 | Sets net.ipv4.tcp_keepalive_time.
      netIpv4TCPMaxSynBacklog: int64 128..3240000 | Sets net.ipv4.tcp_max_syn_backlog.
      netIpv4TCPMaxTwBuckets: int64 8000..1440000 | Sets net.ipv4.tcp_max_tw_buckets.
      netIpv4TCPTwReuse: bool | Sets net.ipv4.tcp_tw_reuse.
      netIpv4TCPkeepaliveIntvl: int64 1..75 | Sets net.ipv4.tcp_keepalive_intvl.
      netNetfilterNfConntrackBuckets: int64 65536..147456 | Sets net.netfilter.nf_conntrack_buckets.
      netNetfilterNfConntrackMax: int64 131072..1048576 | Sets net.netfilter.nf_conntrack_max.
      vmMaxMapCount: int64 65530..262144 | Sets vm.max_map_count.
      vmSwappiness: int64 0..100 | Sets vm.swappiness.
      vmVfsCachePressure: int64 1..500 | Sets vm.vfs_cache_pressure.
fields:
  spec:
    .: The pool that is wanted.
    mode!: enum=System,User | System pools host the cluster's own Pods, and a cluster always keeps one.
    sku!: string | The size of each virtual machine, such as Standard_D4ds_v5. It cannot change.
    osDiskSizeGB@v1alpha4-: int32 | The size of each OS disk; 0 lets AKS choose. It cannot change.
    osDiskSizeGB@v1beta1+: int64 | The size of each OS disk; 0 lets AKS choose. It cannot change.
    providerIDList: AzureProviderIDs
    name@v1beta1+: string | The pool's name in AKS, by default the object's. It cannot change.
    scaling@v1beta1+:
      .: Hands the size to the AKS autoscaler. The MachinePool's replicas then follow it.
      minSize: int64 | The fewest nodes.
      maxSize: int64 | The most nodes.
    scaleDownMode@v1beta1+: enum=Deallocate,Delete default=Delete | What becomes of a node that is scaled away.
    nodeLabels@v1beta1+: map of string | Labels for each Node.
    taints@v1beta1+:
      .: list of object | Taints for each Node.
      key!: string | The taint's key.
      value!: string | Its value, which may be empty.
      effect!: enum=NoSchedule,NoExecute,PreferNoSchedule | What it does to Pods that do not tolerate it.
    additionalTags@v1beta1+: AzureTags
    availabilityZones@v1beta1+: list of string | The zones to spread over. They cannot change.
    maxPods@v1beta1+: int64 | The most Pods on one node, from 10 to 250. It cannot change.
    osType@v1beta1+: enum=Linux,Windows default=Linux | The operating system. It cannot change.
    osDiskType@v1beta1+: enum=Ephemeral,Managed default=Managed | Where the OS disk lives. It cannot change.
    kubeletDiskType@v1beta1+: enum=OS,Temporary | The disk for images and emptyDir volumes. It cannot change.
    subnetName@v1beta1+: string | A subnet of the control plane's virtualNetwork, by default its own. It cannot change.
    scaleSetPriority@v1beta1+: enum=Regular,Spot | Spot nodes cost less and can be evicted. It cannot change.
    spotMaxPrice@v1beta1+: quantity | The most to pay for a Spot node, in US dollars an hour; -1 for no limit. It cannot change.
    enableNodePublicIP@v1beta1+: bool | Whether each node has a public address. It cannot change.
    nodePublicIPPrefixID@v1beta1+: string | The resource ID of the range that those come from. It cannot change.
    enableUltraSSD@v1beta1+: bool | Whether Ultra disks can be attached. It cannot change.
    enableFIPS@v1beta1+: bool | Whether nodes run the FIPS image. It cannot change.
    enableEncryptionAtHost@v1beta1+: bool | Whether the host encrypts disks and their caches. It cannot change.
    kubeletConfig@v1beta1+: Kubelet
    linuxOSConfig@v1beta1+: Linux
    asoManagedClustersAgentPoolPatches@v1beta1+: list of string | JSON merge patches whose spec sets further properties of the AKS pool, such as upgradeSettings, osSKU or podSubnetReference.
  status:
    .: What was last seen of the pool.
    ready: bool | Whether AKS has the pool and is doing nothing to it.
    replicas: int32 | How many instances it has.
    errorReason: string | Set while the pool cannot be reconciled until somebody changes something.
    errorMessage: string | The same, for people.
    conditions@v1beta1+: OldConditions
    longRunningOperationStates@v1beta1+: AzureOperations
