#pragma once
#include "engine/reconcile.h"

extern const controller azure_machine_pool_controller;
extern const controller azure_pool_machine_controller;
extern const controller azure_managed_pool_controller;
