/* The reconciler of AzureMachinePools. */
#include <string.h>

#include "api/azure/future.h"
#include "api/names.h"
#include "control/azure/account.h"
#include "control/azure/controllers.h"
#include "control/azure/pool_pass.h"
#include "control/core/gate.h"
#include "control/rollout/progress.h"

enum {
    LONGEST_WINDOWS_NAME = 9,
    WINDOWS_NAME_TAIL = 5,
};

typedef verdict (*step)(pool_pass *s);

/* Windows allows short host names, and those start with the set's name. */
static const char *set_name(const pool_pass *s)
{
    const char *name = s->own->meta.name;
    size_t length = strlen(name);
    if (!azure_pool_is_windows(s->own) || length <= LONGEST_WINDOWS_NAME)
        return name;
    return arena_printf(pass_arena(s->p), "win-%s", name + length - WINDOWS_NAME_TAIL);
}

static verdict locate_set(pool_pass *s)
{
    verdict state = pool_awaits_owners(s->p, &s->context);
    state = is_settled(state) ? azure_cluster_of(s->p, &s->context, &s->cluster) : state;
    if (!is_settled(state))
        return state;
    azure_placement wanted = {.group = azure_cluster_network(pass_arena(s->p), s->cluster).group,
                              .name = set_name(s),
                              .cluster = s->context.cluster_name,
                              .flexible = azure_pool_is_flexible(s->own)};
    return azure_locate(s->p, &s->own->meta, s->cluster, wanted, &s->target);
}

static verdict read_set(pool_pass *s)
{
    verdict state = azure_pin_tenant(s->p, &s->own->meta, &s->target);
    if (!is_settled(state))
        return state;
    s->work = azure_work_follow(s->p, &s->own->meta, &s->target, FUTURE_OF_SET, s->target.at.name);
    if (!scale_set_read(s->p, &s->target, false, &s->set))
        return verdict_unsure(s->p);
    /* Its instances' objects need to know the place too. */
    if (s->own->meta.deleting)
        azure_placement_record(&s->own->meta, &s->target.at);
    return state;
}

static azure_resource resource_of(pool_pass *s)
{
    arena *memory = pass_arena(s->p);
    return (azure_resource){
        .own = &s->own->meta,
        .finalizer = FINALIZER_POOL,
        .target = &s->target,
        .exists = s->set.resource != NULL,
        .tags = s->set.tags,
        .provider_ids =
            arena_tree(memory, json_pack("[s]", azure_provider_id(memory, s->target.id))),
    };
}

static verdict claim_set(pool_pass *s)
{
    pass *p = s->p;
    azure_machine_pool *own = s->own;
    azure_resource found = resource_of(s);
    if (found.exists && (g_strcmp0(s->set.orchestration, "Flexible") == 0) != s->target.at.flexible)
        return verdict_failed(p, "InvalidTemplate",
                              "spec.orchestrationMode differs from that of %s", s->target.id);
    json_auto_t *changes = json_array();
    verdict state = azure_owner_of(&found) == OWNER_UNKNOWN && !asks_to_adopt(&own->meta)
                        ? set_list_changes(s, changes)
                        : verdict_settled();
    own->machine_kind = azure_pool_machine_kind.name;
    state = is_settled(state) ? azure_claim(p, &found, changes) : state;
    if (found.exists && is_settled(state))
        own->provider_id = azure_provider_id(pass_arena(p), s->target.id);
    return state;
}

static const step converging[] = {
    locate_set,
    read_set,
    claim_set,
    set_match_objects,
    set_write_cloud_config,
    set_choose_model,
    set_enrol_instances,
    set_take_census,
    set_steer,
    NULL,
};

static verdict return_to_set(pool_pass *s)
{
    const char *placement = meta_annotation(&s->own->meta, ANNOTATION_AZURE_PLACEMENT);
    if (placement != NULL)
        return azure_return_to(s->p, &s->own->meta, placement,
                               meta_annotation(&s->own->meta, ANNOTATION_CLOUD_ACCOUNT),
                               &s->target);

    /* It was upstream's until now. */
    verdict state = locate_set(s);
    s->target.at.claimed = true;
    return state;
}

static bool is_anothers(pool_pass *s)
{
    azure_resource found = resource_of(s);
    return found.exists && azure_owner_of(&found) != OWNER_SELF;
}

/* A set that another store has adopted keeps running, with its Pods and its Nodes. */
static verdict abandon_members(pool_pass *s)
{
    summary_list objects = set_objects(s->p, s->own);
    azure_spare_nodes(s->p, &s->context);
    list_each(object, objects)
        pass_delete_summary(s->p, object);
    return verdict_settled();
}

static verdict drain_members(pool_pass *s)
{
    if (is_anothers(s))
        return abandon_members(s);
    const summary *undrained = NULL;
    summary_list objects = set_objects(s->p, s->own);
    pass_begin_independent(s->p);
    list_each(object, objects) {
        instance_retire(s->p, object, pool_machine(s->p, object->name));
        if (undrained == NULL && !((const azure_pool_machine_traits *)object->traits)->drained)
            undrained = object;
    }
    pass_end_independent(s->p);
    return undrained == NULL
               ? verdict_settled()
               : verdict_waiting(s->p, "Draining", "waiting for Machine %s to be drained",
                                 undrained->name);
}

static verdict request_permits(pool_pass *s)
{
    verdict state = verdict_settled();
    pass_begin_independent(s->p);
    tree_each_member(id, entry, s->set.instances) {
        const char *name = set_object_name(s, id);
        gate_subject instance = {
            .cluster_name = s->target.at.cluster,
            .provider_id = scale_set_provider_id(pass_arena(s->p), &s->target, id),
            .machine = pass_get(s->p, &machine_kind, name),
            .object = pass_get(s->p, &azure_pool_machine_kind, name),
        };
        state = either(state, gate_request(s->p, instance));
    }
    pass_end_independent(s->p);
    return state;
}

static verdict delete_set(pool_pass *s)
{
    if (is_anothers(s))
        return verdict_settled();
    if (!s->work.running && s->set.resource == NULL)
        return set_sync_roles(s);
    s->is_writing = true;
    if (!s->work.running && g_strcmp0(s->set.state, "Deleting") != 0) {
        verdict permits = request_permits(s);
        if (!is_settled(permits))
            return permits;
        azure_work_start(s->p, &s->target, scale_set_delete(s->p, &s->target, &s->set));
    }
    return azure_work_verdict(s->p, &s->work, "ScaleSetDeleting", "deleting the scale set");
}

static verdict let_go(pool_pass *s)
{
    if (set_objects(s->p, s->own).count > 0 || !pass_sure(s->p))
        return verdict_waiting(s->p, "InstanceLeaving",
                               "waiting for the objects of its instances to go");
    meta_remove_finalizer(&s->own->meta, FINALIZER_POOL);
    return verdict_settled();
}

static const step deleting[] = {return_to_set, read_set, drain_members, delete_set, let_go, NULL};

static verdict track_progress(pool_pass *s, verdict reached)
{
    int replicas = int_or(s->context.pool->replicas, 0);
    const char *goal = arena_printf(pass_arena(s->p), "%d of %s", replicas, s->digest);
    json_t *notes = pass_notes(s->p);
    progress_facts facts = {
        .remaining = MAX(replicas - s->census.fresh_available, 0) +
                     MAX(s->census.fresh - replicas, 0) + s->census.stale + s->census.leaving,
        .is_new_goal = tree_get(notes, "goal") != NULL && !tree_is(notes, "goal", goal),
        .is_held = s->is_idling,
        .is_rolling = s->census.stale > 0,
    };
    if (is_settled(reached) || pool_is_sized_externally(s->context.pool))
        facts.remaining = 0;
    tree_set_string(notes, "goal", goal);
    return either(reached.state == VERDICT_FAILED ? reached : verdict_settled(),
                  progress_track(s->p, &s->own->meta, CONDITIONS_OLD_FORM, s->policy.deadline,
                                 facts, reached));
}

static void report_set(pool_pass *s, verdict reached)
{
    azure_machine_pool *own = s->own;
    int replicas = int_or(s->context.pool->replicas, 0);
    bool exists = s->set.resource != NULL;
    bool is_new = !exists || g_strcmp0(s->set.state, "Creating") == 0;
    /* One instance that failed leaves the whole set Failed until its next write. */
    bool has_failed = g_strcmp0(s->set.state, "Failed") == 0 && own->replicas < replicas;
    bool is_current = exists && g_str_equal(s->set_digest, s->digest) && s->census.stale == 0;

    own->state = s->set.state;
    own->ready = json_boolean(!is_new);
    azure_report(s->p, &own->meta,
                 (condition){"ScaleSetRunning", truth_of(!is_new && !has_failed),
                             has_failed ? "ScaleSetProvisionFailed" : "ScaleSetCreating",
                             s->work.problem, has_failed ? "Error" : "Info"});
    azure_report(
        s->p, &own->meta,
        (condition){"ScaleSetModelUpdated", truth_of(is_current), "ScaleSetModelOutOfDate"});
    azure_report(
        s->p, &own->meta,
        (condition){"ScaleSetDesiredReplicas", truth_of(own->replicas == replicas),
                    own->replicas < replicas ? "ScaleSetScalingUp" : "ScaleSetScalingDown"});
    if (is_settled(reached))
        own->last_reconciled_replicas = some_int(replicas);
    if (is_settled(reached) && is_current)
        own->version = s->context.pool->template.spec.version;
}

static verdict reconcile(pass *p, void *record)
{
    azure_machine_pool *own = record;
    pool_pass s = {p, own, pool_context_of(p, &own->meta)};
    if (s.context.paused) {
        meta_set_annotation(&own->meta, ANNOTATION_BLOCK_MOVE, NULL);
        progress_pause(p, &own->meta, CONDITIONS_OLD_FORM);
        return verdict_paused(p);
    }
    if (own->meta.deleting && !meta_has_finalizer(&own->meta, FINALIZER_POOL))
        return verdict_settled();

    verdict reached = verdict_settled();
    for (const step *next = own->meta.deleting ? deleting : converging;
         *next && is_settled(reached); next++)
        reached = (*next)(&s);
    if (s.is_writing || s.census.leaving > 0)
        scale_set_read(p, &s.target, true, &s.set);
    if (s.is_counted && pass_sure(p)) {
        reached = track_progress(&s, reached);
        report_set(&s, reached);
    }

    reached = pass_conclude(p, reached);
    own->failure_reason = azure_needs_attention(reached) ? reached.reason : NULL;
    own->failure_message = azure_needs_attention(reached) ? reached.message : NULL;
    azure_report(p, &own->meta, condition_of("Ready", reached));
    return reached;
}

const controller azure_machine_pool_controller = {"azuremachinepool", &azure_machine_pool_kind,
                                                  reconcile, .account = &azure_account};
