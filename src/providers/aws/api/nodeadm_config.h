/* NodeadmConfig and its template. Their specs are read as trees. */
#pragma once
#include "api/rules.h"
#include "providers/aws/api/kinds.h"

extern const kind_rules nodeadm_config_rules;
extern const kind_rules nodeadm_template_rules;
