/* The pool driver of AzureManagedMachinePools. AKS makes, drains and replaces the nodes. */
#include <string.h>

#include "api/names.h"
#include "api/state_annotation.h"
#include "controllers/gate.h"
#include "controllers/pool/managed.h"
#include "providers/azure/client/agent_pool.h"
#include "providers/azure/client/difference.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/observation.h"
#include "providers/azure/controllers/ownership.h"
#include "providers/azure/controllers/pool_common.h"
#include "providers/azure/controllers/preflight.h"

typedef struct {
    reconcile_context *ctx;
    pool_scope *pool;
    azure_managed_pool *obj;
    const azure_cluster *control_plane;
    azure_target target;
    agent_pool actual;
    azure_work work;
    bool is_changing, is_ready;
} aks_scope;

static const char *wanted_version(const aks_scope *s)
{
    return version_later_of(s->pool->context.pool->template.spec.version,
                            s->control_plane->auto_upgrade_version);
}

static const char *current_version(const aks_scope *s)
{
    return version_later_of(s->actual.version, s->actual.running_version);
}

static bool needs_upgrade(const aks_scope *s)
{
    const char *wanted = wanted_version(s), *current = current_version(s);
    return wanted != NULL && (current == NULL || strverscmp(wanted, current) > 0);
}

static reconcile_result locate(pool_scope *self)
{
    aks_scope *s = self->cloud;
    const pool_context *context = &self->context;
    reconcile_result owners = pool_awaits_owners(s->ctx, context);
    if (context->pool == NULL || context->cluster == NULL)
        return owners;
    reconcile_result state =
        azure_cluster_of(s->ctx, cluster_named(s->ctx, context->cluster_name), &s->control_plane);
    if (!is_settled(state))
        return state;
    if (s->control_plane->meta.kind != &azure_control_plane_kind)
        return result_failed(s->ctx, "NotAnAKSCluster",
                             "Cluster %s has no AzureManagedControlPlane", context->cluster_name);
    if (!is_settled(owners) && !s->control_plane->initialized)
        return owners;
    azure_placement wanted = {.group = azure_cluster_group(s->control_plane),
                              .name = s->obj->name != NULL ? s->obj->name : s->obj->meta.name,
                              .cluster = context->cluster_name,
                              .aks_cluster = cloud_name_of(&s->control_plane->meta)};
    return azure_locate(s->ctx, &s->obj->meta, s->control_plane, wanted, &s->target);
}

/* NULL if AKS manages the cluster's network. */
static const char *choose_subnet(aks_scope *s)
{
    const azure_cluster *plane = s->control_plane;
    if (s->obj->subnet == NULL && !s->pool->group.exists)
        s->obj->subnet = plane->subnet;
    if (s->obj->subnet == NULL)
        return NULL;
    azure_network network = azure_cluster_network(ctx_arena(s->ctx), plane);
    return azure_subnet_id(ctx_arena(s->ctx), &s->target, &network, s->obj->subnet);
}

static reconcile_result
check_immutable_fields(const aks_scope *s, const agent_pool_desired_model *desired, bool is_managed)
{
    arena *memory = ctx_arena(s->ctx);
    const json_t *misfit = json_array_get(agent_pool_misfits(memory, &s->actual, desired), 0);
    const char *why = misfit != NULL
                          ? arena_printf(memory, "AKS cannot change this in pool %s: %s",
                                         s->target.at.name, azure_describe_change(memory, misfit))
                          : NULL;
    return managed_check_fixed(s->pool, why, is_managed);
}

/* An untagged pool may be taken over by its name, as every AKS cluster is created with one. */
static reconcile_result claim(aks_scope *s)
{
    const azure_managed_pool *obj = s->obj;
    azure_resource found = {.pool = s->pool,
                            .finalizer = FINALIZER_AZURE_MANAGED_POOL,
                            .target = &s->target,
                            .tags = s->actual.tags,
                            .provider_ids = s->actual.provider_ids};
    azure_owner owner = azure_owner_of(&found);
    if (obj->meta.deleting || owner == OWNER_NONE ||
        (owner == OWNER_OTHER && !asks_to_adopt_from_any_store(&obj->meta)))
        return azure_claim(&found, NULL);
    agent_pool_desired_model desired = {
        .pool = obj,
        .count =
            obj->scaling != NULL ? s->actual.count : int_or(s->pool->context.pool->replicas, 1),
        .version = needs_upgrade(s) ? wanted_version(s) : NULL,
        .replaces = true,
        .subnet_id = choose_subnet(s),
    };
    bool is_managed = owner == OWNER_SELF && azure_is_stamped(&s->target, found.tags);
    reconcile_result state = check_immutable_fields(s, &desired, is_managed);
    if (!is_settled(state))
        return state;
    if (is_managed)
        desired.tags = azure_tags_for(s->ctx, &s->obj->meta, &s->target, found.tags, obj->tags);
    const json_t *changes = agent_pool_changes(ctx_arena(s->ctx), &s->actual, &desired);
    azure_observe_drift(s->ctx, changes);
    return azure_claim(&found, changes);
}

static reconcile_result await_aks(const aks_scope *s)
{
    bool is_working = s->pool->group.exists && !azure_is_at_rest(s->actual.state);
    if (!is_working && !s->work.running)
        return result_settled();
    return azure_work_result(&s->work,
                             is_working ? nonempty_or(s->actual.state, "Updating") : "Updating",
                             "AKS is working on the pool");
}

static reconcile_result observe(pool_scope *self)
{
    aks_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    *s = (aks_scope){.ctx = ctx, .pool = self, .obj = (azure_managed_pool *)self->obj};
    reconcile_result state = azure_open_pool(self, locate, &s->target, &s->work);
    if (!is_settled(state))
        return state;
    if (!agent_pool_read(ctx, &s->target, false, &s->actual))
        return result_incomplete(ctx);

    pool_group *group = &self->group;
    group->exists = s->actual.properties != NULL;
    group->capacity = s->actual.count;
    group->revision = nonempty_or(s->actual.running_version, s->actual.version);
    group->provider_ids = self->provider_ids;
    if (s->actual.provider_ids != NULL || !group->exists)
        group->provider_ids =
            json_array_size(s->actual.provider_ids) > 0 ? s->actual.provider_ids : NULL;
    group->busy = await_aks(s);
    s->is_changing = !is_settled(group->busy);
    self->sized_externally = s->obj->scaling != NULL;
    return claim(s);
}

/* AKS rounds both percentages up. */
static int upgrade_limit(const char *limit, int size)
{
    json_auto_t *value =
        strchr(limit, '%') ? json_string(limit) : json_integer(g_ascii_strtoll(limit, NULL, 10));
    return count_or_percent(value, size, true);
}

/* Whether the nodes are not known to have all the patches for which AKS replaces them. */
static bool has_new_patches(const pool_scope *self, const json_t *replacing)
{
    const json_t *applied =
        state_annotation_read(ctx_arena(self->ctx), self->obj, ANNOTATION_AZURE_PATCHED);
    tree_each_member(key, value, replacing) {
        if (!tree_equal(json_object_get(applied, key), value))
            return true;
    }
    return false;
}

/* The limits are AKS's own, and only a plan uses them. */
static void set_limits(pool_scope *self)
{
    const aks_scope *s = self->cloud;
    const azure_managed_pool *obj = (const azure_managed_pool *)self->obj;
    agent_pool actual = s != NULL ? s->actual : (agent_pool){0};
    aks_patches patches = aks_patches_read(ctx_arena(self->ctx), obj);
    const json_t *patched = tree_get(patches.in_place, "upgradeSettings");
    self->sized_externally = obj->scaling != NULL;
    self->surge = upgrade_limit(
        nonempty_or(tree_string(patched, "maxSurge"), nonempty_or(actual.max_surge, "10%")),
        self->size);
    self->unavailable = upgrade_limit(nonempty_or(tree_string(patched, "maxUnavailable"),
                                                  nonempty_or(actual.max_unavailable, "0")),
                                      self->size);
    self->replaces_nodes = has_new_patches(self, patches.replacing);
}

static bool has_succeeded(const aks_scope *s)
{
    return g_strcmp0(s->actual.state, "Succeeded") == 0;
}

/* AKS shows a new value as soon as it begins, so the nodes have it only once that has succeeded. */
static void follow_patches(const aks_scope *s)
{
    pool_scope *self = s->pool;
    const json_t *replacing = aks_patches_read(ctx_arena(s->ctx), s->obj).replacing;
    bool is_shown = agent_pool_has(&s->actual, replacing);
    bool is_done = !self->group.exists || (is_shown && has_succeeded(s));
    if (is_done && self->replaces_nodes)
        state_annotation_write(self->obj, ANNOTATION_AZURE_PATCHED, replacing);
    self->replaces_nodes = !is_done && (self->replaces_nodes || !is_shown);
}

/* A restart is over once the pool has the newest node image, even if it had that all along. */
static reconcile_result follow_restart(const aks_scope *s)
{
    const char *latest = agent_pool_latest_image(s->ctx, &s->target);
    if (latest == NULL)
        return result_failed(
            s->ctx, "NoUpgradeProfile",
            "a restart needs the pool's newest node image, and so the action "
            "Microsoft.ContainerService/managedClusters/agentPools/upgradeProfiles/read");
    s->pool->restarts = !has_succeeded(s) || g_strcmp0(s->actual.image, latest) != 0;
    if (!s->pool->restarts)
        ctx_event(s->ctx, false, "NodeImageCurrent", "The pool has the newest node image, %s",
                  latest);
    return result_settled();
}

/* For the preflight. A node takes at least one address, and with some networks one for each Pod. */
static json_t *describe_launch(aks_scope *s)
{
    arena *memory = ctx_arena(s->ctx);
    azure_launch launch = azure_launch_of(s->ctx, &s->target, s->control_plane->location,
                                          s->obj->size, s->actual.size);
    launch.exists = s->pool->group.exists;
    launch.is_spot = g_strcmp0(s->obj->shape.priority, "Spot") == 0;
    launch.may_restart = launch.exists && g_strcmp0(s->obj->scale_down_mode, "Deallocate") == 0;
    launch.size_field = "spec.sku";
    launch.subnet_field = "spec.subnetName";
    const char *pools = arena_text(memory, g_path_get_dirname(s->target.id));
    azure_add_action(launch.actions, NEEDED_TO_CHANGE,
                     "Microsoft.ContainerService/managedClusters/agentPools/write", s->target.id,
                     launch.exists ? s->target.id : arena_text(memory, g_path_get_dirname(pools)));
    const char *subnet =
        launch.exists
            ? tree_string(s->actual.properties, "vnetSubnetID")
            : nonempty_or(tree_string(aks_patches_read(memory, s->obj).fixed, "vnetSubnetID"),
                          choose_subnet(s));
    if (subnet != NULL) {
        json_object_set_new(launch.subnets, subnet, json_integer(1));
        launch.former_subnets = launch.subnets;
    }
    if (subnet != NULL && !launch.exists)
        azure_add_action(launch.actions, NEEDED_TO_CHANGE, AZURE_JOIN_SUBNET, subnet, subnet);
    return arena_tree(memory, record_to_tree(&azure_launch_record, &launch));
}

/* The revision of an AKS pool is its version. With the autoscaler on, the count is AKS's. */
static reconcile_result resolve(pool_scope *self, pool_revision *target)
{
    aks_scope *s = self->cloud;
    const azure_cluster *plane = s->control_plane;
    if (self->sized_externally != pool_is_sized_externally(self->context.pool))
        meta_set_annotation(ctx_edit(self->ctx, self->context.pool), ANNOTATION_REPLICAS_MANAGED_BY,
                            self->sized_externally ? "true" : NULL);
    if (self->sized_externally && !self->group.exists)
        self->size = CLAMP(self->size, s->obj->min_size.value, s->obj->max_size.value);
    set_limits(self);
    follow_patches(s);
    azure_observe_sizes(self->ctx, &s->target, plane->location, s->actual.size, s->obj->size);
    if (ctx_observation(self->ctx) != NULL)
        ctx_observation(self->ctx)->launch = describe_launch(s);

    const char *wanted = wanted_version(s);
    const char *limit = version_later_of(plane->version, plane->auto_upgrade_version);
    managed_report_downgrade(self, "AKS", wanted, current_version(s));
    target->id = version_later_of(wanted, current_version(s));
    if (needs_upgrade(s) && version_exceeds(wanted, limit))
        return result_waiting(self->ctx, "WaitingForControlPlane",
                              "version %s is above %s, which AzureManagedControlPlane %s has",
                              wanted, limit, plane->meta.name);
    const char *running =
        needs_upgrade(s) ? aks_control_plane_version(self->ctx, &s->target) : NULL;
    if (version_exceeds(wanted, running))
        return result_waiting(self->ctx, "WaitingForControlPlane",
                              "version %s is above %s, which AKS cluster %s runs; raise that with "
                              "`az aks upgrade --control-plane-only`",
                              wanted, running, plane->meta.name);
    return self->restarts ? follow_restart(s) : result_settled();
}

/* Whether AKS has begun to replace the nodes, and has not finished. */
static bool is_upgrade_unfinished(const aks_scope *s)
{
    const pool_scope *self = s->pool;
    return g_strcmp0(self->group.revision, current_version(s)) != 0 ||
           ((self->restarts || self->replaces_nodes) && !has_succeeded(s));
}

/* How many nodes the write is sure to leave running. An upgrade replaces them all, and any write
 * resumes an upgrade that AKS has not finished. */
static int spared_nodes(const aks_scope *s, const agent_pool_desired_model *desired)
{
    if (desired->version != NULL || desired->replaces || is_upgrade_unfinished(s))
        return 0;
    return s->obj->scaling != NULL ? MIN(desired->count, s->obj->max_size.value) : desired->count;
}

static reconcile_result write_pool(aks_scope *s, agent_pool_desired_model *desired)
{
    reconcile_context *ctx = s->ctx;
    const json_t *others = s->pool->group.exists ? NULL : agent_pool_list(ctx, &s->target);
    if (!s->pool->group.exists && others == NULL)
        return result_failed(ctx, "NotAnAKSCluster", "resource group %s has no AKS cluster %s",
                             s->target.at.group, s->target.at.aks_cluster);
    desired->system_pool = tree_get(tree_find(others, "properties.mode", "System"), "properties");
    reconcile_result permit =
        agent_pool_may_lose_nodes(&s->actual, desired)
            ? gate_delegate(ctx, s->target.at.cluster, s->actual.count, spared_nodes(s, desired))
            : result_settled();
    if (!is_settled(permit))
        return permit;
    s->is_changing = true;
    azure_work_start(&s->work, agent_pool_write(ctx, &s->target, &s->actual, desired));
    return s->pool->group.exists ? azure_work_result(&s->work, "Updating", "updating the pool")
                                 : azure_work_result(&s->work, "Creating", "creating the pool");
}

static reconcile_result upgrade_image(aks_scope *s)
{
    reconcile_result permit = gate_delegate(s->ctx, s->target.at.cluster, s->actual.count, 0);
    if (!is_settled(permit))
        return permit;
    s->is_changing = true;
    azure_work_start(&s->work, agent_pool_upgrade_image(s->ctx, &s->target));
    return azure_work_result(&s->work, "UpgradingNodeImageVersion", "upgrading the node image");
}

static reconcile_result ensure(pool_scope *self, const pool_revision *revision, int capacity)
{
    aks_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    /* AKS cannot scale and upgrade a pool at once. A pool shrinks before its upgrade and grows
     * after it, so that the fewest nodes are replaced. If AKS refuses the upgrade, the pool grows
     * anyway. */
    bool scales = self->group.exists && capacity != s->actual.count;
    bool upgrades = revision != NULL &&
                    (needs_upgrade(s) || self->restarts || self->replaces_nodes) &&
                    !(scales && (capacity < s->actual.count || s->work.refused));
    agent_pool_desired_model desired = {
        .pool = s->obj,
        .count = scales && upgrades ? s->actual.count : capacity,
        .version = upgrades && needs_upgrade(s) ? revision->id : NULL,
        .replaces = upgrades && self->replaces_nodes,
        .subnet_id = choose_subnet(s),
        .tags = azure_tags_for(ctx, self->obj, &s->target, s->actual.tags, s->obj->tags),
    };
    /* Any write would make AKS resume an unfinished upgrade. */
    bool holds_upgrade = revision == NULL && is_upgrade_unfinished(s);
    if (!is_settled(self->group.busy) || holds_upgrade)
        return result_settled();
    if (g_strcmp0(s->actual.power, "Stopped") == 0)
        return result_waiting(ctx, "Stopped", "the pool is stopped in AKS");
    if (capacity == 0 && g_strcmp0(s->obj->mode, "System") == 0)
        return result_failed(ctx, "InvalidSize",
                             "the MachinePool's spec.replicas must be 1 or more for a System pool");
    /* A write makes AKS resume what a Failed pool has left to do. */
    if (json_array_size(agent_pool_changes(ctx_arena(ctx), &s->actual, &desired)) > 0 ||
        g_strcmp0(s->actual.state, "Failed") == 0)
        return write_pool(s, &desired);
    if (upgrades && self->restarts && has_succeeded(s))
        return upgrade_image(s);
    azure_work_is_done(ctx);
    if (g_strcmp0(s->actual.state, "Canceled") == 0)
        return result_failed(ctx, "OperationCanceled",
                             "somebody aborted the pool's last operation; any edit resumes it, as "
                             "does `az aks nodepool update`");

    int listed = (int)json_array_size(self->provider_ids);
    s->is_ready = true;
    s->is_changing = listed < capacity;
    return s->is_changing
               ? result_waiting(ctx, "Scaling", "AKS lists %d of %d nodes", listed, capacity)
               : result_settled();
}

static reconcile_result keep_last_system_pool(const aks_scope *s)
{
    const capi_cluster *cluster = s->pool->context.cluster;
    if (cluster != NULL && !cluster->meta.deleting)
        return result_failed(s->ctx, "LastSystemPool",
                             "AKS keeps one System pool; add another, or delete the Cluster");
    s->pool->group.is_foreign = true;
    ctx_event(s->ctx, true, "LastSystemPool",
              "pool %s stays in Azure until its AKS cluster is deleted", s->target.at.name);
    return result_settled();
}

static reconcile_result destroy(pool_scope *self)
{
    aks_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    if (self->group.is_foreign)
        return result_settled();
    if (!is_settled(self->group.busy) || !self->group.exists)
        return self->group.busy;
    if (agent_pool_is_last_system_pool(ctx, &s->target, &s->actual))
        return keep_last_system_pool(s);

    s->is_changing = true;
    reconcile_result drained =
        managed_drain_all(self, s->target.at.cluster, s->actual.provider_ids);
    if (!is_settled(drained))
        return drained;
    azure_work_start(&s->work, agent_pool_delete(ctx, &s->target, &s->actual));
    return azure_work_result(&s->work, "Deleting", "deleting the pool");
}

static reconcile_result release(pool_scope *self)
{
    aks_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    if (meta_annotation(self->obj, ANNOTATION_AZURE_PLACEMENT) == NULL)
        return result_settled();
    reconcile_result state = azure_return_to_pool(ctx, self->obj, self->obj, &s->target);
    if (!is_settled(state))
        return state;
    s->work = azure_work_follow(ctx, self->obj, &s->target, s->target.at.name);
    if (!agent_pool_read(ctx, &s->target, true, &s->actual))
        return result_incomplete(ctx);
    json_t *tags = azure_tags_released(ctx, self->obj, &s->target, s->actual.tags);
    if (tags == NULL && !s->work.running)
        return result_settled();
    bool is_idle = !s->work.running && azure_is_at_rest(s->actual.state);
    if (is_idle && g_strcmp0(s->actual.state, "Succeeded") != 0)
        return result_failed(ctx, REASON_ORPHAN_FAILED,
                             "the pool is %s, and removing its tags would make AKS resume that "
                             "operation; first run `az aks nodepool update`",
                             s->actual.state);
    if (is_idle)
        azure_work_start(&s->work, agent_pool_retag(ctx, &s->target, &s->actual, tags));
    return azure_work_result(&s->work, REASON_ORPHANING, "removing drover's tags");
}

static void report_status(pool_scope *self, reconcile_result state)
{
    aks_scope *s = self->cloud;
    azure_managed_pool *obj = (azure_managed_pool *)self->obj;
    if (s->is_changing)
        agent_pool_read(self->ctx, &s->target, true, &s->actual);
    obj->provider_ids = self->provider_ids;
    obj->replicas = (int)json_array_size(self->provider_ids);
    /* Deallocated instances stay in the list, so that their Nodes are kept for a restart. */
    if (g_strcmp0(obj->scale_down_mode, "Deallocate") == 0 && self->group.exists)
        obj->replicas = MIN(obj->replicas, self->group.capacity);
    obj->ready = json_boolean(s->is_ready);
    obj->error_reason = azure_needs_attention(state) ? state.reason : NULL;
    obj->error_message = azure_needs_attention(state) ? state.message : NULL;
    azure_report(self->ctx, self->obj, condition_of("AgentPoolsReady", state));
    azure_report(self->ctx, self->obj,
                 condition_of("Ready", s->is_ready ? result_settled() : state));
}

static const pool_driver driver = {
    .context_size = sizeof(aks_scope),
    .finalizer = FINALIZER_AZURE_MANAGED_POOL,
    .observe = observe,
    .set_limits = set_limits,
    .resolve = resolve,
    .ensure = ensure,
    .destroy = destroy,
    .release = release,
    .report = report_status,
};

const controller azure_managed_pool_controller = {
    .name = "azuremanagedmachinepool",
    .kind = &azure_managed_pool_kind,
    .reconcile = azure_reconcile_pool,
    .release = pool_release,
    .pool_driver = &driver,
};
