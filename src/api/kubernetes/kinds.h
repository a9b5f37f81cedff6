/* The built-in kinds that drover reads or writes. */
#pragma once
#include "api/kind.h"

extern const api_kind namespace_kind;
extern const api_kind secret_kind;
extern const api_kind config_map_kind;
extern const api_kind event_kind;
extern const api_kind node_kind;
extern const api_kind pod_kind;
extern const api_kind apps_deployment_kind;
extern const api_kind replica_set_kind;
extern const api_kind stateful_set_kind;
extern const api_kind daemon_set_kind;
extern const api_kind disruption_budget_kind;
extern const api_kind volume_attachment_kind;
extern const api_kind persistent_volume_kind;
extern const api_kind volume_claim_kind;
extern const api_kind crd_kind;
extern const api_kind lease_kind;
