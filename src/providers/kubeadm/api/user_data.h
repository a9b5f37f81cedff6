/* The user data with which a machine joins a kubeadm cluster. */
#pragma once
#include "providers/kubeadm/api/join_configuration.h"

/* Adds kubeadm's files and the commands to `config`, which is from cloud_config_of. */
void kubeadm_add_join(json_t *config, const kubeadm_spec *spec, const char *kubeadm_version,
                      const join_discovery *discovery);
