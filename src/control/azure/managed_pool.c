/* The reconciler of AzureManagedMachinePools. AKS makes, drains and replaces the nodes. */
#include <string.h>

#include "api/azure/future.h"
#include "api/names.h"
#include "cloud/azure/agent_pool.h"
#include "control/azure/account.h"
#include "control/azure/controllers.h"
#include "control/azure/ownership.h"
#include "control/core/gate.h"
#include "control/rollout/pacing.h"

typedef struct {
    pass *p;
    azure_managed_pool *own;
    pool_context context;
    const azure_cluster *control_plane;
    azure_target target;
    agent_pool actual;
    azure_work work;
    bool is_changing, is_ready;
} aks_pass;

typedef verdict (*step)(aks_pass *s);

static verdict locate_pool(aks_pass *s)
{
    verdict owners = pool_awaits_owners(s->p, &s->context);
    if (s->context.pool == NULL || s->context.cluster == NULL)
        return owners;
    verdict state = azure_cluster_of(s->p, &s->context, &s->control_plane);
    if (!is_settled(state))
        return state;
    if (s->control_plane->meta.kind != &azure_control_plane_kind)
        return verdict_failed(s->p, "NotAnAKSCluster", "Cluster %s has no AzureManagedControlPlane",
                              s->context.cluster_name);
    if (!is_settled(owners) && !s->control_plane->initialized)
        return owners;
    azure_placement wanted = {.group = azure_cluster_group(s->control_plane),
                              .name = s->own->name != NULL ? s->own->name : s->own->meta.name,
                              .cluster = s->context.cluster_name,
                              .aks_cluster = s->control_plane->meta.name};
    return azure_locate(s->p, &s->own->meta, s->control_plane, wanted, &s->target);
}

static verdict read_pool(aks_pass *s)
{
    verdict state = azure_pin_tenant(s->p, &s->own->meta, &s->target);
    if (!is_settled(state))
        return state;
    s->work =
        azure_work_follow(s->p, &s->own->meta, &s->target, FUTURE_OF_AGENT_POOL, s->target.at.name);
    if (!agent_pool_read(s->p, &s->target, false, &s->actual))
        return verdict_unsure(s->p);
    return state;
}

static bool exists(const aks_pass *s)
{
    return s->actual.properties != NULL;
}

static bool is_busy(const aks_pass *s)
{
    return s->work.running || (exists(s) && !azure_is_at_rest(s->actual.state));
}

/* With the autoscaler on, the count is AKS's, and the MachinePool follows it. */
static int choose_count(aks_pass *s)
{
    const machine_pool *pool = s->context.pool;
    const azure_managed_pool *own = s->own;
    bool autoscales = own->scaling != NULL;
    if (autoscales != pool_is_sized_externally(pool))
        meta_set_annotation(pass_edit(s->p, pool), ANNOTATION_REPLICAS_MANAGED_BY,
                            autoscales ? "true" : NULL);
    int replicas = int_or(pool->replicas, 1);
    if (!autoscales)
        return replicas;
    if (!exists(s))
        return CLAMP(replicas, own->min_size.value, own->max_size.value);
    pool_follow_size(s->p, pool, s->actual.count);
    return s->actual.count;
}

static const char *later_of(const char *a, const char *b)
{
    a = a != NULL ? a + (*a == 'v') : NULL;
    b = b != NULL ? b + (*b == 'v') : NULL;
    return a == NULL || (b != NULL && strverscmp(b, a) > 0) ? b : a;
}

/* "1.30" stands for any of its patches. */
static bool exceeds(const char *version, const char *limit)
{
    return limit != NULL && strverscmp(version, limit) > 0 &&
           !(g_str_has_prefix(version, limit) && version[strlen(limit)] == '.');
}

/* No failure, as AKS may have upgraded the pool by itself. */
static void report_downgrade(const aks_pass *s, const char *wanted, const char *current)
{
    bool is_lower = wanted != NULL && current != NULL && exceeds(current, wanted);
    const char *why = is_lower ? arena_printf(pass_arena(s->p),
                                              "the pool runs %s, and AKS cannot take it back to %s",
                                              current, wanted)
                               : NULL;
    azure_report(s->p, &s->own->meta,
                 (condition){"VersionApplied", is_lower ? TRUTH_FALSE : TRUTH_ABSENT, "NoDowngrade",
                             why, "Warning"});
}

static const char *wanted_version(const aks_pass *s)
{
    return later_of(s->context.pool->template.spec.version, s->control_plane->auto_upgrade_version);
}

static const char *current_version(const aks_pass *s)
{
    return later_of(s->actual.version, s->actual.running_version);
}

static bool needs_upgrade(const aks_pass *s)
{
    const char *wanted = wanted_version(s), *current = current_version(s);
    return wanted != NULL && (current == NULL || strverscmp(wanted, current) > 0);
}

static azure_resource resource_of(aks_pass *s)
{
    return (azure_resource){
        .own = &s->own->meta,
        .finalizer = FINALIZER_AZURE_MANAGED_POOL,
        .target = &s->target,
        .exists = exists(s),
        .tags = s->actual.tags,
        .provider_ids = s->actual.provider_ids,
    };
}

/* A pool with no tags of drover's may be taken by its name, as a cluster is born with one. */
static verdict claim_pool(aks_pass *s)
{
    azure_managed_pool *own = s->own;
    azure_resource found = resource_of(s);
    azure_owner owner = azure_owner_of(&found);
    bool may_be_taken = exists(s) && (owner != OWNER_OTHER || asks_to_adopt(&own->meta));
    const char *misfit = may_be_taken ? agent_pool_misfit(&s->actual, own) : NULL;
    if (misfit != NULL)
        return verdict_failed(s->p, "ImmutableFieldDiffers",
                              "spec.%s differs from pool %s in AKS, which cannot change it", misfit,
                              s->target.at.name);
    json_auto_t *changes = json_array();
    agent_pool_design design = {
        .pool = own,
        .count = own->scaling != NULL ? s->actual.count : int_or(s->context.pool->replicas, 1),
        .version = needs_upgrade(s) ? wanted_version(s) : NULL,
    };
    if (owner == OWNER_UNKNOWN)
        agent_pool_compare(pass_arena(s->p), &s->actual, &design, changes);
    verdict state = azure_claim(s->p, &found, changes);
    if (is_settled(state) && (s->actual.provider_ids != NULL || !exists(s))) {
        own->replicas = (int)json_array_size(s->actual.provider_ids);
        own->provider_ids = own->replicas > 0 ? s->actual.provider_ids : NULL;
    }
    return state;
}

/* Leaves `version` alone unless the pool should go up to another now, and says why it must wait. */
static verdict choose_version(aks_pass *s, const char **version)
{
    const azure_cluster *plane = s->control_plane;
    const char *wanted = wanted_version(s);
    const char *limit = later_of(plane->version, plane->auto_upgrade_version);
    report_downgrade(s, wanted, current_version(s));
    if (!needs_upgrade(s))
        return verdict_settled();
    if (exceeds(wanted, limit))
        return verdict_waiting(s->p, "WaitingForControlPlane",
                               "version %s is above %s, which AzureManagedControlPlane %s has",
                               wanted, limit, plane->meta.name);

    rollout_policy policy;
    verdict held = verdict_settled();
    if (exists(s) && policy_of(s->p, &s->context.pool->meta, &policy, &held))
        held = pacing_of(s->p, &(rollout_policy){.window = policy.window}, (summary_list){0}).why;
    if (is_settled(held))
        *version = wanted;
    return held;
}

/* NULL for a cluster that has a network of AKS's own making. */
static const char *choose_subnet(aks_pass *s)
{
    const azure_cluster *plane = s->control_plane;
    if (s->own->subnet == NULL && !exists(s))
        s->own->subnet = plane->subnet;
    if (s->own->subnet == NULL)
        return NULL;
    azure_network network = azure_cluster_network(pass_arena(s->p), plane);
    return azure_subnet_id(pass_arena(s->p), &s->target, &network, s->own->subnet);
}

static verdict steer_pool(aks_pass *s)
{
    pass *p = s->p;
    agent_pool_design design = {
        s->own, choose_count(s), .subnet_id = choose_subnet(s),
        .tags = azure_tags_for(p, &s->own->meta, &s->target, s->actual.tags, s->own->tags)};
    s->is_changing = is_busy(s);
    if (s->is_changing)
        return azure_work_verdict(p, &s->work,
                                  azure_is_at_rest(s->actual.state) || !exists(s) ? "Updating"
                                                                                  : s->actual.state,
                                  "AKS is working on the pool");
    if (g_strcmp0(s->actual.power, "Stopped") == 0)
        return verdict_waiting(p, "Stopped", "the pool is stopped in AKS");
    if (design.count == 0 && g_strcmp0(s->own->mode, "System") == 0)
        return verdict_failed(
            p, "InvalidSize",
            "the MachinePool's spec.replicas must be 1 or more for a System pool");
    verdict held = choose_version(s, &design.version);
    if (!exists(s) && !is_settled(held))
        return held;

    s->is_changing = !agent_pool_is_up_to_date(pass_arena(p), &s->actual, &design);
    if (s->is_changing) {
        verdict permit = agent_pool_may_lose_nodes(&s->actual, &design)
                             ? gate_delegate(p, s->target.at.cluster)
                             : verdict_settled();
        if (!is_settled(permit))
            return permit;
        azure_work_start(p, &s->target, agent_pool_write(p, &s->target, &s->actual, &design));
        return exists(s) ? azure_work_verdict(p, &s->work, "Updating", "updating the pool")
                         : azure_work_verdict(p, &s->work, "Creating", "creating the pool");
    }
    s->is_ready = true;
    s->is_changing = s->own->replicas < design.count;
    return s->is_changing ? verdict_waiting(p, "Scaling", "AKS lists %d of %d nodes",
                                            s->own->replicas, design.count)
                          : held;
}

static const step converging[] = {locate_pool, read_pool, claim_pool, steer_pool, NULL};

static verdict return_to_pool(aks_pass *s)
{
    const char *placement = meta_annotation(&s->own->meta, ANNOTATION_AZURE_PLACEMENT);
    return placement != NULL
               ? azure_return_to(s->p, &s->own->meta, placement,
                                 meta_annotation(&s->own->meta, ANNOTATION_CLOUD_ACCOUNT),
                                 &s->target)
               : locate_pool(s);
}

static verdict drain_nodes(aks_pass *s)
{
    verdict state = verdict_settled();
    pass_begin_independent(s->p);
    tree_each(id, s->actual.provider_ids) {
        gate_subject node = {.cluster_name = s->target.at.cluster,
                             .provider_id = json_string_value(id),
                             .object = &s->own->meta};
        state = either(state, gate_request(s->p, node));
    }
    pass_end_independent(s->p);
    return state;
}

static verdict delete_pool(aks_pass *s)
{
    pass *p = s->p;
    azure_resource found = resource_of(s);
    s->is_changing = true;
    if (exists(s) && azure_owner_of(&found) != OWNER_SELF) {
        azure_spare_nodes(p, &s->context);
        return verdict_settled();
    }
    if (is_busy(s))
        return azure_work_verdict(p, &s->work, "Deleting", "AKS is working on the pool");
    if (!exists(s))
        return verdict_settled();
    if (!agent_pool_is_last_system_pool(p, &s->target, &s->actual)) {
        verdict drained = drain_nodes(s);
        if (!is_settled(drained))
            return drained;
        azure_work_start(p, &s->target, agent_pool_delete(p, &s->target, &s->actual));
        return azure_work_verdict(p, &s->work, "Deleting", "deleting the pool");
    }
    if (s->context.cluster != NULL && !s->context.cluster->meta.deleting)
        return verdict_failed(p, "LastSystemPool",
                              "AKS keeps one System pool; add another, or delete the Cluster");
    azure_spare_nodes(p, &s->context);
    pass_event(p, true, "LastSystemPool", "pool %s stays in Azure until its AKS cluster is deleted",
               s->target.at.name);
    return verdict_settled();
}

static verdict let_go(aks_pass *s)
{
    meta_remove_finalizer(&s->own->meta, FINALIZER_AZURE_MANAGED_POOL);
    return verdict_settled();
}

static const step deleting[] = {return_to_pool, read_pool, delete_pool, let_go, NULL};

static verdict reconcile(pass *p, void *record)
{
    azure_managed_pool *own = record;
    aks_pass s = {p, own, pool_context_of(p, &own->meta)};
    if (s.context.paused) {
        meta_set_annotation(&own->meta, ANNOTATION_BLOCK_MOVE, NULL);
        return verdict_paused(p);
    }
    if (own->meta.deleting && !meta_has_finalizer(&own->meta, FINALIZER_AZURE_MANAGED_POOL))
        return verdict_settled();

    verdict reached = verdict_settled();
    for (const step *next = own->meta.deleting ? deleting : converging;
         *next && is_settled(reached); next++)
        reached = (*next)(&s);
    if (s.is_changing)
        agent_pool_read(p, &s.target, true, &s.actual);

    reached = pass_conclude(p, reached);
    own->ready = json_boolean(s.is_ready);
    own->error_reason = azure_needs_attention(reached) ? reached.reason : NULL;
    own->error_message = azure_needs_attention(reached) ? reached.message : NULL;
    azure_report(p, &own->meta, condition_of("AgentPoolsReady", reached));
    azure_report(p, &own->meta, condition_of("Ready", s.is_ready ? verdict_settled() : reached));
    return reached;
}

const controller azure_managed_pool_controller = {
    "azuremanagedmachinepool", &azure_managed_pool_kind, reconcile, .account = &azure_account};
