/* The one reconciler of every bootstrap config kind that drover serves. */
#include "controllers/bootstrap.h"

#include "api/bootstrap/cloud_config.h"
#include "api/core/bootstrap_state.h"
#include "api/core/revision_history.h"
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "api/names.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "controllers/machine_pool_member.h"

#define SECRET_PATIENCE SECONDS(20)

typedef struct {
    bootstrap_scope shared;
    const bootstrap_driver *driver;
    const char *secret_name; /* For the status, once the data exists. */
} bootstrap_reconciler;

/* Secrets that a spec names */

typedef struct {
    const bootstrap_scope *scope;
    reconcile_result state;
} secret_reads;

/* Under it, the scratch has the time since which the value has been missing. */
static const char *scratch_key(reconcile_context *ctx, const char *name, const char *key)
{
    return arena_printf(ctx_arena(ctx), "%s/%s", name, key);
}

/* A pool's own provider may be about to write the Secret, so a pool waits a little. */
static reconcile_result secret_missing(const bootstrap_scope *self, const char *field,
                                       const char *name, const char *key)
{
    reconcile_context *ctx = self->ctx;
    json_t *scratch = ctx_scratch(ctx);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    const char *entry = scratch_key(ctx, name, key);
    if (json_object_get(scratch, entry) == NULL)
        json_object_set_new(scratch, entry, json_integer(ctx_now(ctx)));
    instant since = json_integer_value(json_object_get(scratch, entry));
    bool has_failed = self->pool == NULL || ctx_reached(ctx, since + SECRET_PATIENCE);
    return result_new(ctx, has_failed ? RESULT_FAILED : RESULT_WAITING, CAUSE_OTHER,
                      "DataSecretGenerationFailed",
                      "spec.%s: Secret %s is missing, or has no key \"%s\"", field, name, key);
}

static const char *read_secret(void *data, const char *field, const char *name, const char *key,
                               size_t *length)
{
    secret_reads *reads = data;
    const bootstrap_scope *self = reads->scope;
    const char *value = ctx_secret(self->ctx, self->obj->namespace, name, key, length);
    if (value != NULL)
        json_object_del(ctx_scratch(self->ctx), scratch_key(self->ctx, name, key));
    else if (is_settled(reads->state))
        reads->state = secret_missing(self, field, name, key);
    return value;
}

reconcile_result bootstrap_cloud_config(const bootstrap_scope *self, const json_t *spec,
                                        json_t **config)
{
    secret_reads reads = {self};
    *config = arena_tree(ctx_arena(self->ctx),
                         cloud_config_of(spec, &(secret_reader){read_secret, &reads}));
    return reads.state;
}

/* The data Secret */

static bool is_data_secret_of(const object_meta *secret, const object_meta *config)
{
    owner_ref owner = meta_controller(secret);
    if (owner.kind == NULL)
        return tree_is(secret->tree, "type", CLUSTER_SECRET_TYPE);
    return owner.kind == config->kind && g_strcmp0(owner.name, config->name) == 0;
}

static reconcile_result write_data(bootstrap_reconciler *r, const char *name, bootstrap_input input)
{
    bootstrap_scope *self = &r->shared;
    reconcile_context *ctx = self->ctx;
    const object_meta *found = ctx_get(ctx, &secret_kind, name);
    if (found != NULL && !is_data_secret_of(found, self->obj))
        return result_failed(ctx, "OwnedByAnother", "Secret %s is in the way of its bootstrap data",
                             name);
    const char *data = NULL;
    reconcile_result state = r->driver->render(self, input, &data);
    if (!is_settled(state))
        return state;

    object_meta *secret =
        found != NULL ? ctx_edit(ctx, found)
                      : object_new(ctx_arena(ctx), &secret_kind, self->obj->namespace, name);
    meta_set_label(secret, LABEL_CLUSTER, self->cluster_name);
    meta_set_owner(secret, self->obj, true);
    secret_set(secret->tree, "value", data);
    secret_set(secret->tree, "format", r->driver->format);
    secret_set(secret->tree, DATA_KEY_EXPIRES,
               self->expires != 0 ? instant_format(self->expires).text : NULL);
    if (found == NULL) {
        tree_set_string(secret->tree, "type", CLUSTER_SECRET_TYPE);
        ctx_create(ctx, secret);
    }
    return state;
}

/* The driver's optional steps */

static reconcile_result prepare(bootstrap_reconciler *r, bootstrap_input current)
{
    bootstrap_scope *self = &r->shared;
    cluster_view cluster = cluster_named(self->ctx, self->cluster_name);
    if (cluster.object == NULL)
        return cluster_missing(self->ctx, self->cluster_name);
    if (!cluster.indexed->provisioned)
        return result_waiting(self->ctx, "WaitingForClusterInfrastructure",
                              "the infrastructure of Cluster %s is not ready", self->cluster_name);
    if (!cluster.indexed->initialized)
        return result_waiting(self->ctx, "WaitingForControlPlaneAvailable",
                              "the control plane of Cluster %s is not initialized",
                              self->cluster_name);
    return r->driver->prepare != NULL ? r->driver->prepare(self, current) : result_settled();
}

static reconcile_result release(bootstrap_reconciler *r)
{
    return r->driver->release != NULL ? r->driver->release(&r->shared) : result_settled();
}

/* A Machine's config */

static reconcile_result serve_machine(bootstrap_reconciler *r, const summary *owner)
{
    bootstrap_scope *self = &r->shared;
    const machine_indexed_fields *indexed = owner->indexed;
    r->secret_name = tree_string(self->obj->tree, "status.dataSecretName");
    if (owner->deleting || (indexed->has_node && r->secret_name != NULL))
        return release(r);

    const machine *m = ctx_open(self->ctx, owner);
    r->secret_name = nonempty_or(m->spec.data_secret_name, NULL);
    if (r->secret_name != NULL &&
        (indexed->has_node || !g_str_equal(r->secret_name, self->obj->name)))
        return release(r);
    if (indexed->control_plane)
        return result_failed(
            self->ctx, "InvalidConfiguration",
            "Machine %s is of the control plane, and drover bootstraps only workers", owner->name);

    bootstrap_input input = {tree_get(self->obj->tree, "spec"), m->spec.version};
    self->is_launched = r->secret_name != NULL && m->spec.provider_id != NULL;
    reconcile_result state = prepare(r, input);
    if (is_settled(state) && !self->is_launched)
        state = write_data(r, self->obj->name, input);
    if (is_settled(state))
        r->secret_name = self->obj->name;
    return state;
}

/* A pool's config */

static bool refers_to(const machine_pool *pool, const object_meta *config)
{
    object_ref ref = pool->template.spec.bootstrap;
    return ref_kind(ref) == config->kind && g_str_equal(ref.name, config->name);
}

static bootstrap_revision wanted_revision(const bootstrap_reconciler *r,
                                          const bootstrap_state *before)
{
    const bootstrap_scope *self = &r->shared;
    arena *memory = ctx_arena(self->ctx);
    const machine_spec *spec = &self->pool->template.spec;
    bootstrap_revision wanted = {.version = spec->version,
                                 .spec = tree_get(self->obj->tree, "spec")};
    if (wanted.spec == NULL)
        wanted.spec = arena_tree(memory, json_object());
    json_auto_t *sources =
        json_pack("[O s?]", wanted.spec,
                  r->driver->variant != NULL ? r->driver->variant(spec->version) : NULL);
    wanted.digest = arena_printf(memory, "%.10s", digest_of_tree(sources).text);
    wanted.secret_name = arena_printf(memory, "%s-%s", self->obj->name, wanted.digest);

    /* Another provider named the Secret after the config. A new name would replace the pool. */
    if (before->count == 0 && g_strcmp0(spec->data_secret_name, self->obj->name) == 0)
        wanted.secret_name = self->obj->name;
    for (size_t i = 0; i < before->count; i++) {
        if (g_strcmp0(before->revisions[i].digest, wanted.digest) == 0)
            wanted.secret_name = before->revisions[i].secret_name;
    }
    return wanted;
}

/* Whether the pool launches from that Secret, or could go back to it. */
static bool is_in_use(const bootstrap_scope *self, const char *secret_name)
{
    const machine_spec *spec = &self->pool->template.spec;
    const object_meta *provider = referenced(self->ctx, spec->infrastructure);
    revision_history history = provider != NULL
                                   ? revision_history_read(ctx_arena(self->ctx), provider)
                                   : (revision_history){0};
    bool is_named = g_strcmp0(spec->data_secret_name, secret_name) == 0;
    for (size_t i = 0; i < history.count; i++)
        is_named |= g_strcmp0(revision_data_secret_name(&history.entries[i]), secret_name) == 0;
    return is_named;
}

static reconcile_result write_revision(bootstrap_reconciler *r, const bootstrap_revision *revision)
{
    return write_data(r, revision->secret_name,
                      (bootstrap_input){revision->spec, revision->version});
}

static void delete_data(const bootstrap_scope *self, const char *secret_name)
{
    const object_meta *secret = ctx_get(self->ctx, &secret_kind, secret_name);
    if (secret != NULL && is_data_secret_of(secret, self->obj))
        ctx_delete(self->ctx, secret);
}

/* Adds to `after` the earlier revisions that are still of use, and deletes the others' data. */
static void keep_earlier(bootstrap_reconciler *r, const bootstrap_state *before,
                         bootstrap_state *after)
{
    const char *current = after->count > 0 ? after->revisions[0].secret_name : NULL;
    for (const bootstrap_revision *each = before->revisions;
         each < before->revisions + before->count; each++) {
        if (g_strcmp0(each->secret_name, current) == 0)
            continue;
        if (each->spec == NULL || !is_in_use(&r->shared, each->secret_name)) {
            delete_data(&r->shared, each->secret_name);
            continue;
        }
        after->revisions[after->count++] = *each;
        /* Without its Secret a revision is not gone back to, as it would bring an old token. */
        if (!is_settled(write_revision(r, each)) && after->count > 1)
            delete_data(&r->shared, each->secret_name);
    }
}

static bool has_use(const bootstrap_scope *self, const bootstrap_state *state)
{
    bool is_used = refers_to(self->pool, self->obj);
    for (size_t i = 0; i < state->count; i++)
        is_used |= is_in_use(self, state->revisions[i].secret_name);
    return is_used;
}

/* An edit that cannot be rendered leaves the revision before it current, with a fresh token. */
static reconcile_result serve_pool(bootstrap_reconciler *r)
{
    bootstrap_scope *self = &r->shared;
    arena *memory = ctx_arena(self->ctx);
    bootstrap_state before = bootstrap_state_read(memory, self->obj);
    bootstrap_state after = {.generation = self->obj->generation,
                             .version = self->pool->template.spec.version,
                             .revisions =
                                 arena_array(memory, bootstrap_revision, before.count + 1)};
    bootstrap_revision wanted = wanted_revision(r, &before);
    reconcile_result state = has_use(self, &before)
                                 ? prepare(r, (bootstrap_input){wanted.spec, wanted.version})
                                 : release(r);
    if (!is_settled(state))
        return state;
    if (refers_to(self->pool, self->obj) && is_settled(state = write_revision(r, &wanted)))
        after.revisions[after.count++] = wanted;
    keep_earlier(r, &before, &after);
    after.expires = self->expires;
    bootstrap_state_write(self->obj, &after);
    r->secret_name = after.count > 0 ? after.revisions[0].secret_name : NULL;
    return state;
}

/* Either */

static reconcile_result serve(bootstrap_reconciler *r)
{
    bootstrap_scope *self = &r->shared;
    owner_ref owner = meta_controller(self->obj);
    if (owner.kind == &machine_pool_kind)
        self->pool = ctx_get(self->ctx, owner.kind, owner.name);
    const summary *its_machine =
        owner.kind == &machine_kind ? ctx_peek(self->ctx, owner.kind, owner.name) : NULL;
    if (self->obj->deleting || (self->pool != NULL && self->pool->meta.deleting))
        return release(r);
    if (self->pool != NULL)
        return serve_pool(r);
    return its_machine != NULL ? serve_machine(r, its_machine) : release(r);
}

static condition_list list_with_severity(const bootstrap_driver *driver)
{
    return driver->has_current_status ? CONDITIONS_DEPRECATED : CONDITIONS_OLD_FORM;
}

static void report_status(const bootstrap_reconciler *r, reconcile_result state)
{
    reconcile_context *ctx = r->shared.ctx;
    object_meta *obj = r->shared.obj;
    bool is_current = r->driver->has_current_status;
    /* After a failed read or write, the status is written without the Secret. */
    if (r->secret_name != NULL && is_settled(ctx_conclude(ctx, result_settled()))) {
        tree_set_string(obj->tree, "status.dataSecretName", r->secret_name);
        tree_set(obj->tree, is_current ? "status.initialization.dataSecretCreated" : "status.ready",
                 json_true());
    }
    if (is_settled(state) && tree_get(obj->tree, "status.dataSecretName") == NULL)
        state = result_waiting(ctx, "WaitingForOwner", "no Machine or MachinePool uses it");
    tree_set(obj->tree, "status.observedGeneration", json_integer(obj->generation));

    condition ready = condition_of("Ready", state);
    condition available = condition_of("DataSecretAvailable", state);
    condition_set(obj, list_with_severity(r->driver), ready, ctx_now(ctx));
    condition_set(obj, list_with_severity(r->driver), available, ctx_now(ctx));
    available.reason = nonempty_or(available.reason, "Available");
    if (is_current) {
        report(ctx, obj, ready);
        report(ctx, obj, available);
    }
}

reconcile_result bootstrap_reconcile(reconcile_context *ctx, void *record,
                                     const bootstrap_driver *driver)
{
    object_meta *obj = record;
    bootstrap_reconciler r = {
        .shared = {.ctx = ctx,
                   .obj = obj,
                   .provider = arena_alloc(ctx_arena(ctx), 1, driver->context_size),
                   .cluster_name = meta_label(obj, LABEL_CLUSTER)},
        .driver = driver,
    };
    cluster_view cluster = cluster_named(ctx, r.shared.cluster_name);
    if (driver->has_current_status
            ? report_pause(ctx, obj, cluster)
            : cluster.indexed->paused || meta_annotation(obj, ANNOTATION_PAUSED) != NULL)
        return result_paused(ctx);
    reconcile_result state = ctx_conclude(ctx, serve(&r));
    if (state.state != RESULT_PENDING && !(obj->deleting && is_settled(state)))
        report_status(&r, state);
    return state;
}

/* For the controller of pools */

static reconcile_result result_of_config(reconcile_context *ctx, const object_meta *config,
                                         const bootstrap_driver *driver)
{
    condition ready = condition_get(config, list_with_severity(driver), "Ready");
    if (ready.status != CONDITION_FALSE || ready.reason == NULL ||
        tree_int(config->tree, "status.observedGeneration", 0) != config->generation)
        return result_settled();
    return result_new(ctx, g_strcmp0(ready.severity, "Error") == 0 ? RESULT_FAILED : RESULT_WAITING,
                      CAUSE_OTHER, ready.reason, "%s %s: %s", config->kind->name, config->name,
                      nonempty_or(ready.message, "it is not ready"));
}

pool_bootstrap pool_bootstrap_of(reconcile_context *ctx, const machine_pool *pool)
{
    const machine_spec *spec = &pool->template.spec;
    const controller *by = ctx_controller(ctx, ref_kind(spec->bootstrap));
    if (by == NULL || by->bootstrap_driver == NULL)
        return (pool_bootstrap){0};
    const object_meta *config = referenced(ctx, spec->bootstrap);
    if (config == NULL)
        return (pool_bootstrap){.data = reference_missing(ctx, spec->bootstrap)};

    bootstrap_state state = bootstrap_state_read(ctx_arena(ctx), config);
    bool is_current = state.generation == config->generation &&
                      g_strcmp0(state.version, spec->version) == 0 && state.count > 0 &&
                      g_strcmp0(state.revisions[0].secret_name, spec->data_secret_name) == 0;
    bootstrap_data data;
    return (pool_bootstrap){
        .data = is_current ? bootstrap_data_of(ctx, pool->meta.namespace, spec, &data)
                           : result_waiting(ctx, "WaitingForBootstrapData",
                                            "%s %s has yet to make its data", config->kind->name,
                                            config->name),
        .config = result_of_config(ctx, config, by->bootstrap_driver),
    };
}
