/* Pods, and their volumes. */
#pragma once
#include "api/kubernetes/kinds.h"
#include "api/meta.h"

typedef struct {
    object_meta meta;
    const char *node_name;
    const char *phase;
    json_t *volumes;
} kube_pod;

/* The field selector for the Pods of one Node. */
const char *pods_on_node(arena *memory, const char *node_name);

bool pod_is_finished(const kube_pod *pod);
bool pod_is_ready(const kube_pod *pod);
bool pod_is_mirror(const kube_pod *pod);

/* Whether the API server evicts it without asking any disruption budget. */
bool pod_ignores_budgets(const kube_pod *pod);

/* The name of the DaemonSet that controls it, unless it has finished; or NULL. */
const char *pod_daemon_set(const kube_pod *pod);

bool pod_uses_claim(const kube_pod *pod, const char *namespace, const char *claim);

typedef struct {
    object_meta meta;
    const char *node_name;
    const char *volume_name;
    bool attached;
} volume_attachment;

typedef struct {
    object_meta meta;
    const char *claim_namespace, *claim_name;
    const char *driver, *handle;
} persistent_volume;

/* The name in an entry of a Node's attached volumes, and the name that `volume` would have there
 * (NULL unless it is a CSI volume). */
const char *attached_volume_name(const json_t *entry);
const char *persistent_volume_attached_name(arena *memory, const persistent_volume *volume);
