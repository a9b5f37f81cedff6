#pragma once
#include "api/rules.h"

extern const kind_rules azure_machine_pool_rules;
extern const kind_rules azure_pool_machine_rules;
extern const kind_rules azure_managed_pool_rules;

/* Checks that both kinds of pool share. */
void azure_check_tags(const review *r);
void azure_check_price(const review *r, const char *path);
