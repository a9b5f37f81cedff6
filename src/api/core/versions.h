/* How the older versions of Cluster API's own kinds map to v1beta2. v1alpha3 and v1alpha4 differ
 * from v1beta1 only in which fields they have, so one table serves all three. */
#pragma once
#include "api/rules.h"

extern const field_move cluster_moves[];
extern const field_move machine_deployment_moves[];
extern const field_move machine_set_moves[];
extern const field_move machine_moves[];
extern const field_move machine_pool_moves[];
extern const field_move health_check_moves[];

/* For a kind in which only the status differs. */
extern const field_move status_moves[];

/* The two fields of a deployment that v1beta2 keeps as annotations. */
void machine_deployment_up(json_t *object);
void machine_deployment_down(json_t *object);

/* For kind_rules.versions; the arguments are those of an api_version from `moves` on. */
// clang-format off
#define CORE_VERSIONS(...) { \
    {"v1alpha3", true, __VA_ARGS__}, {"v1alpha4", false, __VA_ARGS__}, \
    {"v1beta1", false, __VA_ARGS__}, {"v1beta2"}}
// clang-format on
