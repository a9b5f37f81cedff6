/* The built-in kinds that need no struct. */
#include "api/kubernetes/kinds.h"

#include "api/meta.h"

const api_kind namespace_kind = {
    "", "Namespace", "namespaces", "v1", {"ns"}, .cluster_scoped = true, .record = &bare_record};
const api_kind secret_kind = {"", "Secret", "secrets", "v1", .record = &bare_record};
const api_kind config_map_kind = {"", "ConfigMap", "configmaps", "v1", .record = &bare_record};
const api_kind event_kind = {"", "Event", "events", "v1", {"ev"}, .record = &bare_record};
const api_kind volume_claim_kind = {
    "", "PersistentVolumeClaim", "persistentvolumeclaims", "v1", {"pvc"}, .record = &bare_record};
const api_kind crd_kind = {
    "apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", "v1", {"crd"},
    .cluster_scoped = true, .record = &bare_record};
