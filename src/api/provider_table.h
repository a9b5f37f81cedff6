/* A provider is one table: its kinds, its client and its simulator. Generic code learns all that it
 * knows of a provider from here. What belongs to later layers is only declared. */
#pragma once
#include "api/rules.h"

struct cloud_preflight;
struct controller;
struct http_client;
struct importer;
struct loop;
struct service;
struct simulated_cloud;

typedef struct {
    const char *namespace, *name;
} namespaced_name;

/* A kind whose objects can stand in the way of a take-over, such as those of a third operator to
 * which the former provider handed its work. */
typedef struct {
    const char *group, *kind;
    const char *(*conflict)(const json_t *object); /* Why it is in the way, or NULL. */
} delegate_kind;

/* One kind of a provider. Only `kind` is required. Lists end in NULL. */
typedef struct {
    const api_kind *kind;
    const kind_rules *rules;             /* NULL: drover has no schema for the kind. */
    const struct controller *controller; /* NULL: drover only reads the kind. */

    /* Which edits replace machines: those under `replacing_paths`, or without that list, those that
     * are not under `in_place_paths`. */
    const char *const *replacing_paths;
    const char *const *in_place_paths;
    const char *const *updating_paths; /* Edits under these reach running machines in place. */

    /* Conditions that are False when the cloud has, without failing, kept something other than what
     * the spec asks for, or is in trouble. `apply` reports them at the end. */
    const char *const *warning_conditions;

    /* RBAC: the verbs on Secrets that the controller needs besides reading them. */
    const char *const *secret_verbs;

    /* The path of a list that names, by `kind` and `name`, ConfigMaps and Secrets that hold
     * manifests. `apply` stores such ConfigMaps too. RBAC: the controller gets, lists, watches and
     * patches both kinds, as it becomes an owner of each. */
    const char *sources_path;

    /* With `sources_path`: checks such an object in a file. The error starts with a field's path.
     */
    bool (*check_source)(const json_t *source, GError **error);

    const delegate_kind *delegate; /* `install` checks its objects before taking the kind over. */

    /* For a control plane: the cloud's credentials sign in to its cluster, so that it needs no
     * kubeconfig. See cloud_account.workload_login. */
    bool has_native_login;

    /* For an identity: the Secret with its password, which a simulation makes up when it is absent.
     * The name is NULL if the identity needs none. */
    namespaced_name (*login_secret)(const void *record);
} provider_kind;

typedef struct {
    const char *name;  /* As --controllers spells it. */
    const char *title; /* For people. */

    const provider_kind *kinds; /* Ends in an empty row. */

    /* Optional. Where else than in drover's own namespace the Secret of a cluster-wide identity
     * may be. A manager that keeps to one namespace is allowed to read it there. */
    const char *identity_namespace;

    /* Optional, ending in NULL: the environment variables that hold an operator's credentials. */
    const char *const *credential_variables;

    /* Optional. A `simulated` client takes no credentials or endpoints from its environment. */
    struct service *(*client_new)(struct loop *events, struct http_client *http, bool simulated);
    const struct simulated_cloud *simulator; /* Optional. */
    const struct importer *importer;         /* Optional. */
    const struct cloud_preflight *preflight; /* Optional. */

    /* Optional, for an instance whose Node does not join: this cloud's usual causes, and the
     * command that shows the console. NULL for a provider ID that is not of this cloud's form. */
    const char *(*join_hint)(arena *memory, const char *provider_id);

    /* Cluster API's core manager serves these kinds, so they are installed and taken over with the
     * core kinds. */
    bool comes_with_core;
} provider_table;

/* Every provider, the core first, ending in NULL. Defined in src/providers. */
extern const provider_table *const provider_tables[];

/* Never NULL: a kind that no provider lists has an empty row. */
const provider_kind *provider_kind_of(const api_kind *kind) __attribute__((returns_nonnull));

/* NULL for a kind that no provider lists. */
const provider_table *provider_table_of(const api_kind *kind);

/* Of all providers, ending in NULL. */
const struct controller *const *controller_list(void);

/* NULL if drover does not reconcile the kind. */
const struct controller *controller_for(const api_kind *kind);
