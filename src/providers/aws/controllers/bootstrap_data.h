/* An instance's bootstrap data: a Secret's, or on EKS, what drover makes from the cluster. */
#pragma once
#include "providers/aws/controllers/scope.h"

/* As bootstrap_data_of. Data that drover makes has an empty `secret_name`. */
reconcile_result aws_bootstrap_data_of(const aws_scope *scope, const aws_instance_spec *instance,
                                       const machine_spec *spec, bootstrap_data *data);
