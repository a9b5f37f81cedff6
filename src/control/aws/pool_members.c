/* A pool's instances and their objects. An instance ends only after its Machine has been drained:
 * drover deletes the Machine, the core drains the Node and deletes the AWSMachine, and then drover
 * ends the instance, or lets the hook that holds it go. */
#include <stdlib.h>
#include <string.h>

#include "api/core/name_template.h"
#include "api/kubernetes/node.h"
#include "api/names.h"
#include "cloud/aws/ec2.h"
#include "control/aws/pool.h"
#include "control/core/gate.h"
#include "control/rollout/pacing.h"
#include "engine/workload.h"

enum {
    LONGEST_NAME_PREFIX = 40
};

static bool is_outdated(const launch_template *template, const asg_member *instance)
{
    if (template == NULL || template->since == 0)
        return false;
    return g_strcmp0(instance->template_id, template->id) != 0 ||
           instance->template_version < template->since;
}

static member member_of(const pool_pass *pp, const asg_member *instance)
{
    summary_list objects = pass_scan_key(pp->p, &aws_machine_kind, instance->id);
    member made = {instance, objects.count > 0 ? objects.items[0] : NULL};
    made.machine = made.object != NULL ? pool_machine(pp->p, made.object->name) : NULL;
    made.provider_id = ec2_provider_id(pp->p, instance->zone, instance->id);
    made.is_counted = instance->state <= MEMBER_IN_SERVICE;
    made.is_leaving = instance->state >= MEMBER_HELD_AT_END ||
                      (made.object && made.object->deleting) ||
                      (made.machine != NULL && made.machine->deleting);
    made.is_ready = instance_traits(made.machine)->ready;
    made.is_outdated = is_outdated(pp->template, instance);
    return made;
}

static const char *pool_label_of(const pool_pass *pp)
{
    const char *name = meta_owner(&pp->own->meta, &machine_pool_kind).name;
    return arena_text(pass_arena(pp->p), name_as_label(name != NULL ? name : ""));
}

static void create_object(const pool_pass *pp, const asg_member *instance)
{
    pass *p = pp->p;
    const object_meta *own = &pp->own->meta;
    g_autofree char *prefix = g_strndup(own->name, LONGEST_NAME_PREFIX);
    const char *name =
        arena_printf(pass_arena(p), "%s-%s", g_strdelimit(prefix, ".", '-'), instance->id);
    aws_machine *made = object_new(pass_arena(p), &aws_machine_kind, own->namespace, name);
    made->provider_id = ec2_provider_id(p, instance->zone, instance->id);
    made->instance_id = instance->id;
    made->instance.type = given_or(instance->type, "unknown");
    meta_set_label(&made->meta, LABEL_CLUSTER, pp->pool->cluster_name);
    meta_set_label(&made->meta, LABEL_POOL, pool_label_of(pp));
    meta_set_owner(&made->meta, own, false);
    meta_add_finalizer(&made->meta, FINALIZER_AWS_MACHINE);
    pass_create(p, made);
}

/* Objects whose instance is not in the group. Those that may yet be are added to `provider_ids`. */
static void drop_departed(const pool_pass *pp, json_t *provider_ids)
{
    pass *p = pp->p;
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);
    each_member(each, pp)
        g_hash_table_add(present, (void *)each->object);

    summary_list objects = pass_scan_labelled(p, &aws_machine_kind, LABEL_POOL, pool_label_of(pp));
    list_each(object, objects) {
        if (g_hash_table_contains(present, object))
            continue;
        const aws_machine *opened = pass_open(p, object);
        if (object->deleting || pp->own->meta.deleting ||
            pass_reached(p, object->created + AWS_READS_LAG))
            instance_retire(p, object, pool_machine(p, object->name));
        else
            json_object_set_new(provider_ids, opened->provider_id, json_true());
    }
}

static const node_traits *node_of(pass *p, workload *cluster, const member *each)
{
    static const node_traits none;
    summary_list nodes = workload_nodes_with_id(p, cluster, each->provider_id);
    return nodes.count > 0 ? nodes.items[0]->traits : &none;
}

/* The Node's summary has it, and opening each Machine of a large pool would be slow. */
static const char *kubelet_version_of(pass *p, workload *cluster, const member *each)
{
    if (!instance_traits(each->machine)->has_node)
        return NULL;
    return cluster != NULL ? node_of(p, cluster, each)->kubelet_version
                           : ((const machine *)pass_open(p, each->machine))->spec.version;
}

void pool_track_members(pool_pass *pp)
{
    pass *p = pp->p;
    arena *memory = pass_arena(p);
    json_t *provider_ids = arena_tree(memory, json_object());
    json_t *instances = arena_tree(memory, json_array());
    pp->member_count = pp->group != NULL ? pp->group->member_count : 0;
    pp->members = arena_array(memory, member, pp->member_count);
    workload *cluster = pp->pool != NULL && pp->member_count > 0
                            ? pass_workload(p, pp->pool->cluster_name).cluster
                            : NULL;

    pass_begin_independent(p);
    for (size_t i = 0; i < pp->member_count; i++) {
        const asg_member *instance = &pp->group->members[i];
        member *each = &pp->members[i];
        *each = member_of(pp, instance);
        if (each->object == NULL && instance->state != MEMBER_ENDING && pp->pool != NULL &&
            pp->group->status == NULL)
            create_object(pp, instance);
        json_object_set_new(provider_ids, each->provider_id, json_true());
        json_array_append_new(
            instances, aws_pool_instance(instance->id, kubelet_version_of(p, cluster, each)));
    }
    drop_departed(pp, provider_ids);
    pass_end_independent(p);

    aws_machine_pool *own = pp->own;
    own->machine_kind = aws_machine_kind.name;
    own->replicas = (int)json_object_size(provider_ids);
    own->provider_ids = provider_id_list(p, provider_ids);
    own->instances = json_array_size(instances) > 0 ? instances : NULL;
}

void pool_retire(const pool_pass *pp, member *chosen)
{
    /* Without a Machine nothing would drain its Node, so one that is on its way is waited for. */
    if (chosen->machine != NULL || pp->pool == NULL)
        instance_retire(pp->p, chosen->object, chosen->machine);
    chosen->is_leaving = true;
}

bool member_serves(const pool_pass *pp, const member *each)
{
    workload *cluster = pass_workload(pp->p, pp->pool->cluster_name).cluster;
    return cluster != NULL ? node_of(pp->p, cluster, each)->ready
                           : instance_traits(each->machine)->has_node;
}

/* The least goes first. */
typedef enum {
    WORTH_MARKED,
    WORTH_NOT_SERVING,
    WORTH_JUST_JOINED, /* Its Node still has the taint that keeps Pods off. */
    WORTH_OUTDATED,
    WORTH_CURRENT,
    WORTH_PROTECTED,
} member_worth;

typedef struct {
    member *who;
    member_worth worth;
    int in_zone; /* How many of its zone are to be kept before it. */
} candidate;

static member_worth worth_of(const pool_pass *pp, const member *each)
{
    if (instance_traits(each->machine)->marked)
        return WORTH_MARKED;
    if (each->instance->is_protected)
        return WORTH_PROTECTED;
    if (!member_serves(pp, each))
        return WORTH_NOT_SERVING;
    if (!instance_traits(each->machine)->has_node)
        return WORTH_JUST_JOINED;
    return each->is_outdated ? WORTH_OUTDATED : WORTH_CURRENT;
}

static int keepers_first(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    if (first->worth != second->worth)
        return (int)second->worth - (int)first->worth;
    if (first->in_zone != second->in_zone)
        return first->in_zone - second->in_zone;
    return strcmp(first->who->instance->id, second->who->instance->id);
}

/* Leaves the zones even, or the group would go on to replace instances to make them so. */
static void rank(candidate *candidates, size_t count)
{
    json_auto_t *kept = json_object();
    qsort(candidates, count, sizeof *candidates, keepers_first);
    for (size_t i = 0; i < count; i++) {
        const char *zone = candidates[i].who->instance->zone;
        candidates[i].in_zone = (int)json_integer_value(json_object_get(kept, zone));
        json_object_set_new(kept, zone, json_integer(candidates[i].in_zone + 1));
    }
    qsort(candidates, count, sizeof *candidates, keepers_first);
}

void pool_retire_surplus(const pool_pass *pp)
{
    candidate *candidates = arena_array(pass_arena(pp->p), candidate, pp->member_count);
    int staying = 0, capacity = pp->group->settings.desired;
    each_member(each, pp) {
        if (is_staying(each) && each->machine == NULL)
            return; /* The choice must be the same in the next pass. */
        if (is_staying(each))
            candidates[staying++] = (candidate){each};
        else
            capacity -= each->is_counted;
    }
    /* Instances above the group's own capacity are a refresh's surge, and the group's to end. */
    int surplus = MIN(staying, capacity) - pp->size;
    if (surplus <= 0 || !pp->may_shrink || is_suspended(pp, "Terminate"))
        return;
    for (int i = 0; i < staying; i++)
        candidates[i].worth = worth_of(pp, candidates[i].who);
    rank(candidates, (size_t)staying);

    /* While Nodes cannot be seen, there is no telling which of those that have one serve. */
    bool can_choose =
        surplus == staying || pacing_by_sight(pp->p, pp->pool->cluster_name).pace == PACE_FULL;
    pass_begin_independent(pp->p);
    for (int i = staying - surplus; i < staying; i++) {
        if (can_choose || candidates[i].worth <= WORTH_NOT_SERVING)
            pool_retire(pp, candidates[i].who);
    }
    pass_end_independent(pp->p);
}

bool member_is_drained(const pool_pass *pp, const member *each)
{
    if (each->instance->state == MEMBER_ENDING)
        return true;
    if (each->object == NULL)
        return pp->pool == NULL;
    if (!each->object->deleting || each->machine == NULL)
        return each->object->deleting;

    /* Somebody may have deleted the AWSMachine first, so its Machine has the last word. */
    return instance_may_end(pass_open(pp->p, each->machine));
}

/* `capacity` is what the group will want if this one is not replaced. */
static verdict end_member(pool_pass *pp, const member *each, int capacity)
{
    const aws_access *aws = &pp->scope.aws;
    const char *id = each->instance->id;
    bool shrinks = each->is_counted && pp->may_shrink && capacity >= pp->size;
    if (shrinks && capacity < pp->group->settings.min_size)
        return aws_under_way(pp->p, "lowering the group's minimum");

    /* The group launches a replacement as soon as it lets go of an instance, though a hook keeps
     * that one running. So EC2 is told first, if the policy allows it. */
    verdict stopped = shrinks ? verdict_settled() : ec2_terminate(aws, each->provider_id);
    if (!is_settled(stopped) && stopped.state != VERDICT_FAILED)
        return stopped;
    aws_outcome outcome = asg_terminate(aws, pp->group, each->instance, shrinks);
    if (!error_is(outcome.error, ERROR_FORBIDDEN))
        return outcome.state;

    /* Policies written for other controllers lack this call. The group must then choose for itself
     * what to give up, and its hook still has that drained. */
    pp->may_shrink = false;
    pass_event(pp->p, true, "AWSAccessDenied", "%s; ending %s through EC2", outcome.error->message,
               id);
    return shrinks ? ec2_terminate(aws, each->provider_id) : stopped;
}

verdict member_await_drain(const pool_pass *pp, const member *each)
{
    if (each->instance->state == MEMBER_ENDING)
        return verdict_settled();
    if (each->machine == NULL && !member_is_drained(pp, each))
        return verdict_waiting(pp->p, "Draining", "%s has no Machine yet", each->instance->id);
    gate_subject subject = {
        .cluster_name = pool_context_of(pp->p, &pp->own->meta).cluster_name,
        .provider_id = each->provider_id,
        .machine = each->machine != NULL ? pass_open(pp->p, each->machine) : NULL,
        .object = each->object != NULL ? pass_open(pp->p, each->object) : NULL,
    };
    return gate_request(pp->p, subject);
}

static verdict release_member(pool_pass *pp, member *each, int capacity)
{
    const aws_access *aws = &pp->scope.aws;
    const asg_member *instance = each->instance;
    verdict ending = verdict_waiting(pp->p, "InstanceEnding", "%s is ending", instance->id);
    pool_retire(pp, each);
    if (instance->state == MEMBER_ENDING)
        return ending;

    bool is_held = instance->state == MEMBER_HELD_AT_END;
    verdict drain = member_await_drain(pp, each);
    if (!is_settled(drain)) {
        verdict held =
            is_held ? asg_hold(aws, pp->group, &drain_hook, instance->id) : verdict_settled();
        return held.state == VERDICT_FAILED ? held : drain;
    }
    return either(is_held ? asg_release(aws, pp->group, &drain_hook, instance)
                          : end_member(pp, each, capacity),
                  ending);
}

typedef struct {
    member *who;
    instant since;
} leaver;

static int earliest_first(const void *a, const void *b)
{
    const leaver *first = a, *second = b;
    if (first->since != second->since)
        return first->since < second->since ? -1 : 1;
    return strcmp(first->who->instance->id, second->who->instance->id);
}

static instant leaving_since(pass *p, const member *each)
{
    const summary *first = each->machine != NULL ? each->machine : each->object;
    return first != NULL && first->deleting ? ((const object_meta *)pass_open(p, first))->deleted
                                            : G_MAXINT64;
}

/* Those that began to leave first take the capacity down with them, and the rest are replaced. A
 * read may not show what has been taken yet, so a later one must never come before them. */
verdict pool_release_members(pool_pass *pp)
{
    leaver *leavers = arena_array(pass_arena(pp->p), leaver, pp->member_count);
    size_t count = 0;
    each_member(each, pp) {
        if (each->is_leaving)
            leavers[count++] = (leaver){each, each->is_counted ? leaving_since(pp->p, each) : 0};
    }
    qsort(leavers, count, sizeof *leavers, earliest_first);

    int capacity = pp->group->settings.desired;
    verdict state = verdict_settled();
    for (size_t i = 0; i < count; i++) {
        capacity -= leavers[i].who->is_counted;
        verdict own = release_member(pp, leavers[i].who, capacity);
        state = own.state == VERDICT_FAILED ? own : either(state, own);
    }
    return state;
}

verdict pool_await_capacity(const pool_pass *pp)
{
    int counted = 0, in_service = 0;
    each_member(each, pp) {
        counted += each->is_counted;
        in_service += is_staying(each) && each->instance->state == MEMBER_IN_SERVICE;
    }
    if ((counted < pp->size && is_suspended(pp, "Launch")) ||
        (counted > pp->size && is_suspended(pp, "Terminate")))
        return verdict_settled();

    /* A refresh that launches first can fail to, with the group at its full size. */
    const char *failure = NULL;
    if (counted < pp->size || (pool_is_rolling(pp) && counted == pp->size))
        asg_launch_failure(&pp->scope.aws, pp->group, &failure);
    if (failure != NULL)
        return verdict_waiting(pp->p, "LaunchFailed", "AWS could not launch an instance: %s",
                               failure);
    if (in_service != pp->size || counted != pp->size)
        return verdict_waiting(pp->p, "Scaling", "%d instances are in service, and %d are wanted",
                               in_service, pp->size);
    return verdict_settled();
}
