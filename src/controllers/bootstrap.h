/* What a bootstrap provider supplies to the one controller of bootstrap configs.
 *
 * The controller owns pausing, the wait for the owner and the Cluster, the data Secrets, a pool's
 * revisions (api/core/bootstrap_state.h) and the status. A state file keeps no Secret's values, so
 * the data is made anew for as long as it may be needed: until a Machine has its instance, and for
 * all of a pool's life. `render` must therefore give the same bytes for the same input. */
#pragma once
#include "api/core/machine_pool.h"
#include "controllers/common.h"

typedef struct {
    reconcile_context *ctx;
    object_meta *obj; /* The kind's record. */
    void *provider;   /* The driver's own: `context_size` bytes, zeroed for each reconcile. */
    const char *cluster_name;
    const machine_pool *pool; /* NULL if a Machine owns the config. */
    bool is_launched;         /* The Machine has its instance, so no data is made any more. */
    instant expires;          /* Set by prepare if the data will stop working then. */
} bootstrap_scope;

typedef struct {
    const json_t *spec;  /* The config's, now or at an earlier revision. */
    const char *version; /* Of Kubernetes; NULL if the owner names none. */
} bootstrap_input;

struct bootstrap_driver {
    size_t context_size;
    const char *format; /* For the Secret's key of that name. */

    /* The status has v1beta2's form. Otherwise it has `ready`, and conditions with a severity. */
    bool has_current_status;

    /* Optional: what a version means for the data. Another answer makes a new revision. */
    const char *(*variant)(const char *version);

    /* Optional: gets and renews what the data needs, such as a token, until the Machine has joined.
     * Unless it is settled, nothing is rendered. */
    reconcile_result (*prepare)(bootstrap_scope *self, bootstrap_input current);

    /* Sets `data` to text that lasts as long as the reconcile. Records no effect. */
    reconcile_result (*render)(bootstrap_scope *self, bootstrap_input input, const char **data);

    /* Optional: undoes prepare, once the Machine has joined or the config is no longer used. */
    reconcile_result (*release)(bootstrap_scope *self);
};

/* For render: sets `config` to cloud_config_of the spec (api/bootstrap/cloud_config.h), with the
 * values of the Secrets that it names. The reconcile owns it, and it may be edited. */
reconcile_result bootstrap_cloud_config(const bootstrap_scope *self, const json_t *spec,
                                        json_t **config);

/* The body of the kind's reconciler. */
reconcile_result bootstrap_reconcile(reconcile_context *ctx, void *record,
                                     const bootstrap_driver *driver);

/* What the controller of pools needs to know of a config that drover reconciles. Both are settled
 * for any other. */
typedef struct {
    /* Settled while the Secret that the pool names is the config's current one, and can be used. */
    reconcile_result data;

    /* What keeps the config from its latest edit. The earlier data may be usable meanwhile. */
    reconcile_result config;
} pool_bootstrap;

pool_bootstrap pool_bootstrap_of(reconcile_context *ctx, const machine_pool *pool);
