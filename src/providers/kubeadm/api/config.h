/* KubeadmConfig and its template. Their records are bare: a pool's earlier specs are rendered too,
 * so a spec is read from its tree. */
#pragma once
#include "api/rules.h"

extern const api_kind kubeadm_config_kind;
extern const api_kind kubeadm_template_kind;
extern const kind_rules kubeadm_config_rules;
extern const kind_rules kubeadm_template_rules;

/* On a config: the IDs of its tokens, which are their public halves. */
#define ANNOTATION_KUBEADM_TOKENS "drover/bootstrap-token-ids"
#define FINALIZER_KUBEADM_TOKENS "drover." BOOTSTRAP_GROUP "/token"

/* What is not common to bootstrap kinds. Subtrees are borrowed, and NULL when absent. */
typedef struct {
    json_t *join;
    const char *endpoint;
    json_t *ca_hashes;
    const char *discovery_path; /* Set if the machine finds the cluster by a file. */
    json_t *discovery_kubeconfig;

    json_t *boot_commands, *pre_commands, *post_commands;
    optional_int verbosity;
} kubeadm_spec;

kubeadm_spec kubeadm_spec_read(const json_t *spec);

/* A new map from a list of names and values. */
json_t *kubeadm_arguments_as_map(const json_t *list);
