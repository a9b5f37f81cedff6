/* The pool driver of AzureManagedMachinePools. AKS makes, drains and replaces the nodes. */
#include <string.h>

#include "api/names.h"
#include "controllers/gate.h"
#include "providers/azure/api/future.h"
#include "providers/azure/client/agent_pool.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/ownership.h"

typedef struct {
    pass *p;
    pool_pass *pool;
    azure_managed_pool *own;
    const azure_cluster *control_plane;
    azure_target target;
    agent_pool actual;
    azure_work work;
    bool is_changing, is_ready;
} aks_pass;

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
    return later_of(s->pool->context.pool->template.spec.version,
                    s->control_plane->auto_upgrade_version);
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

static verdict locate(aks_pass *s)
{
    const pool_context *context = &s->pool->context;
    verdict owners = pool_awaits_owners(s->p, context);
    if (context->pool == NULL || context->cluster == NULL)
        return owners;
    verdict state = azure_cluster_of(s->p, context, &s->control_plane);
    if (!is_settled(state))
        return state;
    if (s->control_plane->meta.kind != &azure_control_plane_kind)
        return verdict_failed(s->p, "NotAnAKSCluster", "Cluster %s has no AzureManagedControlPlane",
                              context->cluster_name);
    if (!is_settled(owners) && !s->control_plane->initialized)
        return owners;
    azure_placement wanted = {.group = azure_cluster_group(s->control_plane),
                              .name = s->own->name != NULL ? s->own->name : s->own->meta.name,
                              .cluster = context->cluster_name,
                              .aks_cluster = s->control_plane->meta.name};
    return azure_locate(s->p, &s->own->meta, s->control_plane, wanted, &s->target);
}

/* A pool with no tags of drover's may be taken by its name, as a cluster is born with one. */
static verdict claim(aks_pass *s)
{
    const azure_managed_pool *own = s->own;
    azure_resource found = {.pool = s->pool,
                            .finalizer = FINALIZER_AZURE_MANAGED_POOL,
                            .target = &s->target,
                            .tags = s->actual.tags,
                            .provider_ids = s->actual.provider_ids};
    azure_owner owner = azure_owner_of(&found);
    if (own->meta.deleting || owner == OWNER_NONE ||
        (owner == OWNER_OTHER && !asks_to_adopt(&own->meta)))
        return azure_claim(&found, NULL);
    const char *misfit = agent_pool_misfit(&s->actual, own);
    if (misfit != NULL)
        return verdict_failed(s->p, "ImmutableFieldDiffers",
                              "spec.%s differs from pool %s in AKS, which cannot change it", misfit,
                              s->target.at.name);
    json_auto_t *changes = json_array();
    agent_pool_design design = {
        .pool = own,
        .count =
            own->scaling != NULL ? s->actual.count : int_or(s->pool->context.pool->replicas, 1),
        .version = needs_upgrade(s) ? wanted_version(s) : NULL,
    };
    if (owner == OWNER_UNKNOWN)
        agent_pool_compare(pass_arena(s->p), &s->actual, &design, changes);
    return azure_claim(&found, changes);
}

static verdict await_aks(const aks_pass *s)
{
    bool is_working = s->pool->group.exists && !azure_is_at_rest(s->actual.state);
    if (!is_working && !s->work.running)
        return verdict_settled();
    return azure_work_verdict(s->p, &s->work,
                              is_working ? given_or(s->actual.state, "Updating") : "Updating",
                              "AKS is working on the pool");
}

static verdict observe(pool_pass *pp)
{
    aks_pass *s = pp->cloud;
    pass *p = pp->p;
    *s = (aks_pass){.p = p, .pool = pp, .own = (azure_managed_pool *)pp->own};
    verdict state = azure_is_placed_and_deleting(pp->own)
                        ? azure_return_to_pool(p, pp->own, pp->own, &s->target)
                        : locate(s);
    if (!is_settled(state) || !is_settled(state = azure_pin_tenant(p, pp->own, &s->target)))
        return state;
    s->target.is_going = pp->own->deleting;
    s->work = azure_work_follow(p, pp->own, &s->target, FUTURE_OF_AGENT_POOL, s->target.at.name);
    if (!agent_pool_read(p, &s->target, false, &s->actual))
        return verdict_unsure(p);

    pool_group *group = &pp->group;
    group->exists = s->actual.properties != NULL;
    group->capacity = s->actual.count;
    group->revision = given_or(s->actual.running_version, s->actual.version);
    group->provider_ids = pp->provider_ids;
    if (s->actual.provider_ids != NULL || !group->exists)
        group->provider_ids =
            json_array_size(s->actual.provider_ids) > 0 ? s->actual.provider_ids : NULL;
    group->busy = await_aks(s);
    s->is_changing = !is_settled(group->busy);
    pp->sized_externally = s->own->scaling != NULL;
    return claim(s);
}

/* The revision of an AKS pool is its version. With the autoscaler on, the count is AKS's. */
static verdict resolve(pool_pass *pp, pool_revision *target)
{
    const aks_pass *s = pp->cloud;
    const azure_cluster *plane = s->control_plane;
    if (pp->sized_externally != pool_is_sized_externally(pp->context.pool))
        meta_set_annotation(pass_edit(pp->p, pp->context.pool), ANNOTATION_REPLICAS_MANAGED_BY,
                            pp->sized_externally ? "true" : NULL);
    if (pp->sized_externally && !pp->group.exists)
        pp->size = CLAMP(pp->size, s->own->min_size.value, s->own->max_size.value);

    const char *wanted = wanted_version(s);
    const char *limit = later_of(plane->version, plane->auto_upgrade_version);
    report_downgrade(s, wanted, current_version(s));
    target->id = later_of(wanted, current_version(s));
    if (needs_upgrade(s) && exceeds(wanted, limit))
        return verdict_waiting(pp->p, "WaitingForControlPlane",
                               "version %s is above %s, which AzureManagedControlPlane %s has",
                               wanted, limit, plane->meta.name);
    return verdict_settled();
}

/* NULL for a cluster that has a network of AKS's own making. */
static const char *choose_subnet(aks_pass *s)
{
    const azure_cluster *plane = s->control_plane;
    if (s->own->subnet == NULL && !s->pool->group.exists)
        s->own->subnet = plane->subnet;
    if (s->own->subnet == NULL)
        return NULL;
    azure_network network = azure_cluster_network(pass_arena(s->p), plane);
    return azure_subnet_id(pass_arena(s->p), &s->target, &network, s->own->subnet);
}

static verdict write_pool(aks_pass *s, const agent_pool_design *design)
{
    pass *p = s->p;
    verdict permit = agent_pool_may_lose_nodes(&s->actual, design)
                         ? gate_delegate(p, s->target.at.cluster)
                         : verdict_settled();
    if (!is_settled(permit))
        return permit;
    s->is_changing = true;
    azure_work_start(p, &s->target, agent_pool_write(p, &s->target, &s->actual, design));
    return s->pool->group.exists ? azure_work_verdict(p, &s->work, "Updating", "updating the pool")
                                 : azure_work_verdict(p, &s->work, "Creating", "creating the pool");
}

static verdict ensure(pool_pass *pp, const pool_revision *revision, int capacity)
{
    aks_pass *s = pp->cloud;
    pass *p = pp->p;
    agent_pool_design design = {
        .pool = s->own,
        .count = capacity,
        .version = revision != NULL && needs_upgrade(s) ? revision->id : NULL,
        .subnet_id = choose_subnet(s),
        .tags = azure_tags_for(p, pp->own, &s->target, s->actual.tags, s->own->tags),
    };
    /* Any write would have AKS take up an upgrade that it has not finished. */
    bool holds_upgrade = revision == NULL && g_strcmp0(pp->group.revision, current_version(s)) != 0;
    if (!is_settled(pp->group.busy) || holds_upgrade)
        return verdict_settled();
    if (g_strcmp0(s->actual.power, "Stopped") == 0)
        return verdict_waiting(p, "Stopped", "the pool is stopped in AKS");
    if (capacity == 0 && g_strcmp0(s->own->mode, "System") == 0)
        return verdict_failed(
            p, "InvalidSize",
            "the MachinePool's spec.replicas must be 1 or more for a System pool");
    if (!agent_pool_is_up_to_date(pass_arena(p), &s->actual, &design))
        return write_pool(s, &design);

    int listed = (int)json_array_size(pp->provider_ids);
    s->is_ready = true;
    s->is_changing = listed < capacity;
    return s->is_changing
               ? verdict_waiting(p, "Scaling", "AKS lists %d of %d nodes", listed, capacity)
               : verdict_settled();
}

static verdict keep_last_system_pool(const aks_pass *s)
{
    const capi_cluster *cluster = s->pool->context.cluster;
    if (cluster != NULL && !cluster->meta.deleting)
        return verdict_failed(s->p, "LastSystemPool",
                              "AKS keeps one System pool; add another, or delete the Cluster");
    s->pool->group.is_foreign = true;
    pass_event(s->p, true, "LastSystemPool",
               "pool %s stays in Azure until its AKS cluster is deleted", s->target.at.name);
    return verdict_settled();
}

static verdict destroy(pool_pass *pp)
{
    aks_pass *s = pp->cloud;
    pass *p = pp->p;
    if (pp->group.is_foreign)
        return verdict_settled();
    if (!is_settled(pp->group.busy) || !pp->group.exists)
        return pp->group.busy;
    if (agent_pool_is_last_system_pool(p, &s->target, &s->actual))
        return keep_last_system_pool(s);

    verdict drained = verdict_settled();
    s->is_changing = true;
    pass_begin_independent(p);
    tree_each(id, s->actual.provider_ids) {
        gate_subject node = {.cluster_name = s->target.at.cluster,
                             .provider_id = json_string_value(id),
                             .object = pp->own};
        drained = either(drained, gate_request(p, node));
    }
    pass_end_independent(p);
    if (!is_settled(drained))
        return drained;
    azure_work_start(p, &s->target, agent_pool_delete(p, &s->target, &s->actual));
    return azure_work_verdict(p, &s->work, "Deleting", "deleting the pool");
}

static void report_status(pool_pass *pp, verdict state)
{
    aks_pass *s = pp->cloud;
    azure_managed_pool *own = (azure_managed_pool *)pp->own;
    if (s->is_changing)
        agent_pool_read(pp->p, &s->target, true, &s->actual);
    own->provider_ids = pp->provider_ids;
    own->replicas = (int)json_array_size(pp->provider_ids);
    own->ready = json_boolean(s->is_ready);
    own->error_reason = azure_needs_attention(state) ? state.reason : NULL;
    own->error_message = azure_needs_attention(state) ? state.message : NULL;
    azure_report(pp->p, pp->own, condition_of("AgentPoolsReady", state));
    azure_report(pp->p, pp->own, condition_of("Ready", s->is_ready ? verdict_settled() : state));
}

static const pool_driver driver = {
    .context_size = sizeof(aks_pass),
    .finalizer = FINALIZER_AZURE_MANAGED_POOL,
    .observe = observe,
    .resolve = resolve,
    .ensure = ensure,
    .destroy = destroy,
    .report = report_status,
};

static verdict reconcile(pass *p, void *record)
{
    return azure_reconcile_pool(p, record, &driver);
}

const controller azure_managed_pool_controller = {
    .name = "azuremanagedmachinepool",
    .kind = &azure_managed_pool_kind,
    .reconcile = reconcile,
};
