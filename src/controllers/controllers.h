/* The reconcilers of Cluster API's own kinds. */
#pragma once
#include "engine/reconcile.h"

extern const controller cluster_controller;
extern const controller deployment_controller;
extern const controller machine_set_controller;
extern const controller machine_controller;
extern const controller pool_controller;
extern const controller health_check_controller;
