/* The user data with which a node joins an EKS cluster. The node signs in with its instance's role,
 * so this holds no credential. `taints` are a Machine's, and may be NULL. */
#pragma once
#include "providers/aws/client/eks.h"

/* A NodeConfig for Amazon Linux 2023, as YAML. `settings` is a NodeadmConfig's spec, or NULL. */
const char *eks_node_config(arena *memory, const eks_cluster *cluster, const json_t *settings,
                            const json_t *taints);

/* TOML. */
const char *eks_bottlerocket_settings(arena *memory, const eks_cluster *cluster,
                                      const json_t *taints);

/* MIME, with the commands of a NodeadmConfig's `spec`, its NodeConfig and its `cloud_config`. This
 * does hold a secret if the spec has a password or reads a Secret. */
const char *eks_nodeadm_user_data(arena *memory, const eks_cluster *cluster, const json_t *spec,
                                  const json_t *taints, const json_t *cloud_config);

/* Whether bootstrap data, whoever wrote it, is of these kinds, and so needs no protection. */
bool eks_user_data_is_public(const char *data);
