/* The labels, annotations, finalizers and taints that drover shares with other programs. */
#pragma once

#define LABEL_CLUSTER "cluster.x-k8s.io/cluster-name"
#define LABEL_DEPLOYMENT "cluster.x-k8s.io/deployment-name"
#define LABEL_SET "cluster.x-k8s.io/set-name"
#define LABEL_POOL "cluster.x-k8s.io/pool-name"
#define LABEL_TEMPLATE_HASH "machine-template-hash"
#define LABEL_CONTROL_PLANE "cluster.x-k8s.io/control-plane"
#define LABEL_TOPOLOGY_OWNED "topology.cluster.x-k8s.io/owned"
#define LABEL_INTERRUPTIBLE "cluster.x-k8s.io/interruptible"
#define LABEL_DRAIN "cluster.x-k8s.io/drain"
#define LABEL_POD_TEMPLATE_HASH "pod-template-hash"
#define LABEL_EXCLUDE_FROM_LOAD_BALANCERS "node.kubernetes.io/exclude-from-external-load-balancers"

#define ANNOTATION_REVISION "machinedeployment.clusters.x-k8s.io/revision"
#define ANNOTATION_REVISION_HISTORY "machinedeployment.clusters.x-k8s.io/revision-history"
#define ANNOTATION_DESIRED_REPLICAS "machinedeployment.clusters.x-k8s.io/desired-replicas"
#define ANNOTATION_MAX_REPLICAS "machinedeployment.clusters.x-k8s.io/max-replicas"
#define ANNOTATION_PAUSED "cluster.x-k8s.io/paused"
#define ANNOTATION_MANAGED_BY "cluster.x-k8s.io/managed-by"
#define ANNOTATION_DELETE_MACHINE "cluster.x-k8s.io/delete-machine"
#define ANNOTATION_SKIP_REMEDIATION "cluster.x-k8s.io/skip-remediation"
#define ANNOTATION_REMEDIATE_MACHINE "cluster.x-k8s.io/remediate-machine"
#define ANNOTATION_DISABLE_CREATE "cluster.x-k8s.io/disable-machine-create"
#define ANNOTATION_REPLICAS_MANAGED_BY "cluster.x-k8s.io/replicas-managed-by"
#define ANNOTATION_CLONED_FROM_NAME "cluster.x-k8s.io/cloned-from-name"
#define ANNOTATION_CLONED_FROM_KIND "cluster.x-k8s.io/cloned-from-groupkind"
#define ANNOTATION_CONVERSION_DATA "cluster.x-k8s.io/conversion-data"
#define ANNOTATION_AUTOSCALER_MIN "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
#define ANNOTATION_AUTOSCALER_MAX "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
#define ANNOTATION_SKIP_PREFLIGHT "machineset.cluster.x-k8s.io/skip-preflight-checks"
#define ANNOTATION_SKIP_DRAIN "machine.cluster.x-k8s.io/exclude-node-draining"
#define ANNOTATION_SKIP_VOLUMES "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"
#define ANNOTATION_LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"
#define HOOK_PRE_DRAIN "pre-drain.delete.hook.machine.cluster.x-k8s.io"
#define HOOK_PRE_TERMINATE "pre-terminate.delete.hook.machine.cluster.x-k8s.io"

#define NODE_ANNOTATION_NAMESPACE "cluster.x-k8s.io/cluster-namespace"
#define NODE_ANNOTATION_MACHINE "cluster.x-k8s.io/machine"
#define NODE_ANNOTATION_OWNER_KIND "cluster.x-k8s.io/owner-kind"
#define NODE_ANNOTATION_OWNER_NAME "cluster.x-k8s.io/owner-name"
#define NODE_ANNOTATION_LABELS "cluster.x-k8s.io/labels-from-machine"
#define NODE_ANNOTATION_ANNOTATIONS "cluster.x-k8s.io/annotations-from-machine"
#define NODE_ANNOTATION_TAINTS "cluster.x-k8s.io/taints-from-machine"

#define FINALIZER_CLUSTER "cluster.cluster.x-k8s.io"
#define FINALIZER_DEPLOYMENT "cluster.x-k8s.io/machinedeployment"
#define FINALIZER_SET "cluster.x-k8s.io/machineset"
#define FINALIZER_MACHINE "machine.cluster.x-k8s.io"
#define FINALIZER_POOL "machinepool.cluster.x-k8s.io"

/* On the Secrets and provider objects that are needed to drain and terminate a Cluster's machines,
 * until the last machine has gone. */
#define FINALIZER_IN_USE "drover/in-use-protection"

#define TAINT_UNINITIALIZED "node.cluster.x-k8s.io/uninitialized"
#define TAINT_OUTDATED "node.cluster.x-k8s.io/outdated-revision"

/* drover's own annotations. The first two hold v1beta1 fields that v1beta2 lacks. */
#define ANNOTATION_PREFIX "drover/"
#define ANNOTATION_PROGRESS_DEADLINE "drover/progress-deadline-seconds"
#define ANNOTATION_HISTORY_LIMIT "drover/revision-history-limit"
#define ANNOTATION_ADOPT "drover/adopt"
#define ADOPT_UNOWNED "unowned" /* Its value from `drover import`: not from another store. */
#define ANNOTATION_ADOPT_WITHOUT_NODES "drover/adopt-without-nodes"
#define ANNOTATION_IMPORTED "drover/imported-from" /* See cloud_name_of in api/meta.h. */
#define ANNOTATION_ORPHAN "drover/orphan"          /* See engine/orphan.h. */
#define ANNOTATION_REPLACE "drover/replace"        /* On a Machine that counts as outdated. */
#define REPLACE_NOW "now"                          /* Its value from `drover replace`. */

/* Its value on a Machine that has adopted an outdated instance. Until that is seen to serve, it
 * looks as if it had never joined, and would be removed outside the limits. */
#define REPLACE_WHEN_AVAILABLE "when-available"

/* On a Secret in the embedded store, which keeps no values: their digest, and their file. */
#define ANNOTATION_SECRET_DIGEST "drover/secret-digest"
#define ANNOTATION_SECRET_SOURCE "drover/secret-source"
#define ANNOTATION_ROLLOUT_PAUSED "drover/rollout-paused"
#define ANNOTATION_RESTARTED_AT "drover/restarted-at"
#define ANNOTATION_CANARY "drover/canary"
#define ANNOTATION_AUTO_ROLLBACK "drover/auto-rollback"
#define ANNOTATION_MAX_AGE "drover/max-machine-age"
#define ANNOTATION_WINDOW "drover/maintenance-window"
#define ANNOTATION_SPREAD "drover/spread"
#define ANNOTATION_AFTER "drover/after"
#define ANNOTATION_ZONE_BY_ZONE "drover/zone-by-zone"
#define ANNOTATION_SOAK "drover/soak"
#define ANNOTATION_WAIT_FOR_WORKLOADS "drover/wait-for-workloads"

/* In a workload cluster: on a Deployment, and on a Pod that waits for its replacement. */
#define ANNOTATION_SURGE_BEFORE_EVICT "drover/surge-before-evict"
#define ANNOTATION_RELEASED "drover/released"

/* State that drover's controllers record for themselves. */
#define ANNOTATION_INHERITED "drover/inherited-keys"
#define ANNOTATION_MADE_FOR_RESTART "drover/made-for-restart"
#define ANNOTATION_LAST_RESTART "drover/last-restart" /* That a managed pool has finished. */
#define ANNOTATION_SPREAD_BY_DEFAULT "drover/spread-by-default"
#define ANNOTATION_FAILURE_DOMAIN "drover/failure-domain" /* Where a machine's instance runs. */
#define ANNOTATION_INSTANCE "drover/instance"             /* See api/instance_facts.h. */
#define ANNOTATION_ROLLOUT_STATE "drover/rollout-state"
#define ANNOTATION_ZONE_IN_TURN "drover/zone-in-turn" /* On a MachineSet. */
#define ANNOTATION_LAST_BATCH "drover/last-batch"     /* The workloads that it evicted. */
#define ANNOTATION_SURGE "drover/surge"
#define ANNOTATION_RETIRING "drover/retiring"
#define ANNOTATION_OPERATION "drover/operation"
#define ANNOTATION_OUTDATED "drover/outdated"
#define ANNOTATION_REVISIONS "drover/revisions"
#define ANNOTATION_BOOTSTRAP_STATE "drover/bootstrap-state"
#define ANNOTATION_ROLLED_BACK "drover/rolled-back"
#define ANNOTATION_FAILED_JOINS "drover/failed-joins"
#define ANNOTATION_LAST_FAILED_JOIN "drover/last-failed-join"
#define ANNOTATION_FAILED_JOIN_TEMPLATE "drover/failed-join-template"
#define ANNOTATION_STORE_IDENTITY "drover/store-identity"
#define ANNOTATION_SIMULATED "drover/simulated"
#define ANNOTATION_ORIGINAL_UID "drover/original-uid"

/* Between `apply --kubeconfig` and a manager: see api/core/planned_removals.h. */
#define ANNOTATION_PLANNED_REMOVALS "drover/planned-removals"
#define ANNOTATION_COUNTED_REMOVALS "drover/counted-removals"
#define ANNOTATION_STATUS_NOTES "drover/status-notes"
#define ANNOTATION_OBSERVED "drover/observed"
#define ANNOTATION_ADMITTED "drover/admitted"
#define ANNOTATION_APPLY_SET "drover/apply-set" /* Which files a group on a server is from. */

/* On a Cluster: its workload cluster and cloud account, the serial number of its state, and the
 * credentials that it uses. */
#define ANNOTATION_WORKLOAD_UID "drover/workload-cluster-uid"
#define ANNOTATION_CLOUD_ACCOUNT "drover/cloud-account"
#define ANNOTATION_STATE_SERIAL "drover/state-serial"
#define ANNOTATION_ACCEPT_STATE "drover/accept-old-state"
#define ANNOTATION_CREDENTIALS "drover/credentials-in-use"

/* On a Cluster: the name of its control-plane object, once that has been seen being deleted. */
#define ANNOTATION_CONTROL_PLANE_DELETED "drover/control-plane-deleted"

/* Where the manager runs. */
#define SYSTEM_NAMESPACE "drover-system"

/* False on an object that knows of instances which carry drover's tags but have no object. */
#define CONDITION_ACCOUNTED_FOR "InstancesAccountedFor"

/* True on an object of drover's own providers once its instance is confirmed to be gone. */
#define CONDITION_INSTANCE_GONE "InstanceGone"

/* Steps of a Machine's deletion, among its deprecated conditions. */
#define CONDITION_DRAINED "DrainingSucceeded"
#define CONDITION_PRE_TERMINATE_HOOKS "PreTerminateDeleteHookSucceeded"

/* Reasons of the condition Settled, on an object that is being orphaned. */
#define REASON_ORPHANING "Orphaning"
#define REASON_ORPHAN_FAILED "OrphanFailed"
