#pragma once
#include "api/rules.h"
#include "providers/azure/api/vm_template.h"

extern const kind_rules azure_machine_rules;
extern const kind_rules azure_machine_template_rules;
extern const kind_rules azure_machine_pool_rules;
extern const kind_rules azure_pool_machine_rules;
extern const kind_rules azure_managed_pool_rules;

/* Checks that the kinds share. Each path says where the value is in the object. */
void azure_check_tags(const review *r, const char *tags_path);
void azure_check_template(const review *r, const char *path, const azure_template *template);
void azure_check_identity(const review *r, const char *path, const azure_vm_identity *identity);
void azure_check_price(const review *r, const char *path);
