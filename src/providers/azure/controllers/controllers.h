#pragma once
#include "engine/reconcile.h"

extern const struct cloud_preflight azure_preflight;

extern const controller azure_machine_pool_controller;
extern const controller azure_pool_machine_controller;
extern const controller azure_managed_pool_controller;
extern const controller azure_machine_controller;
extern const controller azure_template_controller;
