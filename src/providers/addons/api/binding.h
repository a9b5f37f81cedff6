/* ClusterResourceSetBinding: what the sets have applied to the Cluster of the same name. */
#pragma once
#include "api/meta.h"
#include "api/rules.h"

extern const api_kind binding_kind;
extern const kind_rules binding_rules;
