/* The controller of KubeadmConfig, and its parts. */
#pragma once
#include "controllers/bootstrap.h"
#include "providers/kubeadm/api/join_configuration.h"

extern const controller kubeadm_config_controller;

/* discovery.c: fills in the endpoint and the CA, as far as `spec` needs them. */
reconcile_result discovery_resolve(const bootstrap_scope *self, const kubeadm_spec *spec,
                                   join_discovery *discovery);

/* token.c */

/* Makes, renews or rotates the config's token. When it is settled, `text` and the scope's
 * `expires` are set, unless the machine has been launched. */
reconcile_result token_keep(bootstrap_scope *self, const char **text);

/* Deletes the config's tokens. */
reconcile_result token_release(bootstrap_scope *self);
