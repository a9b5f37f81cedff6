/* The reconcilers of the AWS kinds. */
#pragma once
#include "engine/reconcile.h"

extern const cloud_account aws_account;
extern const struct cloud_preflight aws_preflight;

extern const controller aws_pool_controller;
extern const controller aws_managed_pool_controller;
extern const controller aws_machine_controller;
extern const controller aws_template_controller;
extern const controller nodeadm_config_controller;
