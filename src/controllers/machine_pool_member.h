/* What a cloud's pool reconciler needs of the MachinePool and the Machines around it. */
#pragma once
#include "api/core/machine_pool.h"
#include "controllers/common.h"

typedef struct {
    const machine_pool *pool;    /* NULL until it owns the cloud's pool, and once it is gone. */
    const capi_cluster *cluster; /* NULL if it is gone. */
    const char *cluster_name;
    bool paused;
} pool_context;

/* `obj` is the cloud's pool. */
pool_context pool_context_of(reconcile_context *ctx, const object_meta *obj);

/* Settled once there is a MachinePool, and a Cluster whose infrastructure is provisioned. */
reconcile_result pool_awaits_owners(reconcile_context *ctx, const pool_context *context);

/* An object of the pool's that its infrastructureRef no longer names, and that still has instances;
 * or NULL. It goes on running them, and the pool is refused any other. */
const object_meta *pool_former_infrastructure(reconcile_context *ctx, const machine_pool *pool);
reconcile_result pool_refuse_reference(reconcile_context *ctx, const machine_pool *pool,
                                       const object_meta *former);

/* Whether a kubelet is of the minor release that the pool asks for, or a later one. */
bool pool_runs_version(const machine_template *template, const char *kubelet_version);

typedef struct {
    const char *secret_name;
    const char *bytes;
    size_t length;
} bootstrap_data;

/* An optional key of a data Secret: when the token in the data ends. */
#define DATA_KEY_EXPIRES "expires"

/* Settled once `data` is filled, which it is not if its token would end before a machine has
 * joined. `spec` is of a Machine, or of a pool's template. */
reconcile_result bootstrap_data_of(reconcile_context *ctx, const char *namespace,
                                   const machine_spec *spec, bootstrap_data *data);

/* The Machine of an instance's object, which has the same name; NULL if there is none yet. Deleting
 * it drains the Node and then deletes the instance's object. */
const summary *pool_machine(reconcile_context *ctx, const char *name);

/* The labels that a pool's Machines get from it. */
json_t *labels_from_pool(reconcile_context *ctx, const char *pool_name,
                         const machine_template *template);

/* Whether it is annotated to take over what another tool made; and also what another store owns. */
bool asks_to_adopt(const object_meta *object);
bool asks_to_adopt_from_any_store(const object_meta *object);
