#include "api/provider_table.h"
#include "providers/kubeadm/controllers/controllers.h"

static const provider_kind kinds[] = {
    {&kubeadm_config_kind, &kubeadm_config_rules, &kubeadm_config_controller,
     .secret_verbs = (const char *const[]){"create", "patch", "delete", NULL}},
    {&kubeadm_template_kind, &kubeadm_template_rules},
    {0},
};

const provider_table kubeadm_provider = {.name = "kubeadm", .title = "kubeadm", .kinds = kinds};
