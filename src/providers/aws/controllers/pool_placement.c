/* After a change of a group's subnets or spot share, AWS would replace instances by itself, outside
 * the rollout's limits and also once drover has stopped. So drover first suspends zone rebalancing,
 * and for a new share protects the members. Then it updates the group, and has the displaced
 * members replaced like any outdated ones. It also evens the zones out after each rollout. */
#include "base/digest.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

/* Kept from before the group is updated until no member is displaced. */
typedef struct {
    const char *placement; /* A digest of what is wanted. */
    instant since;         /* Later launches are where AWS had room, and stay. */
    optional_int keep;     /* Later launches displace no earlier member below this many. */
    bool protects;
    json_t *protected; /* The IDs of the members that somebody else had protected. */
} placement_state;

static const record_field placement_fields[] = {
    FIELD(placement_state, placement, "placement"), FIELD(placement_state, since, "since"),
    FIELD(placement_state, keep, "keep"),           FIELD(placement_state, protects, "protects"),
    FIELD(placement_state, protected, "protected"),
};
static const record_type placement_record = RECORD_TYPE(placement_state, placement_fields);

static placement_state read_placement(const asg_scope *asg)
{
    placement_state stored;
    record_read(
        &placement_record,
        state_annotation_read(ctx_arena(asg->ctx), &asg->obj->meta, ANNOTATION_AWS_PLACEMENT),
        &stored);
    return stored;
}

static void write_placement(const asg_scope *asg, placement_state stored)
{
    json_auto_t *tree = record_to_tree(&placement_record, &stored);
    state_annotation_write(&asg->obj->meta, ANNOTATION_AWS_PLACEMENT, tree);
}

static const char *placement_of(reconcile_context *ctx, const asg_settings *settings)
{
    json_auto_t *parts =
        json_pack("{sisi}", "base", settings->on_demand_base, "share", settings->on_demand_share);
    tree_each(subnet, settings->subnets)
        json_object_set_new(parts, json_string_value(subnet), json_true());
    return arena_printf(ctx_arena(ctx), "%.16s", digest_of_tree(parts).text);
}

bool asg_awaits_placement(const asg_scope *asg)
{
    return !g_str_equal(placement_of(asg->ctx, &asg->wanted),
                        placement_of(asg->ctx, &asg->group->settings));
}

static placement_state begin(const asg_scope *asg, placement_state stored)
{
    const asg_settings *present = &asg->group->settings, *wanted = &asg->wanted;
    if (g_strcmp0(stored.placement, placement_of(asg->ctx, wanted)) != 0) {
        stored.placement = placement_of(asg->ctx, wanted);
        stored.since = ctx_now(asg->ctx);
        stored.keep = (optional_int){0};
    }
    if (!stored.protects && (present->on_demand_base != wanted->on_demand_base ||
                             present->on_demand_share != wanted->on_demand_share)) {
        stored.protects = true;
        stored.protected = arena_tree(ctx_arena(asg->ctx), json_array());
        pool_each_member(each, asg->pool) {
            if (each->protected)
                json_array_append_new(stored.protected, json_string(each->id));
        }
    }
    write_placement(asg, stored);
    ctx_checkpoint(asg->ctx);
    return stored;
}

/* The places that a group of the wanted size has left, as its members take them. */
typedef struct {
    json_t *taken;     /* By zone. */
    int per_zone, odd; /* `odd` of the zones hold one more. */
    int on_demand, spot;

} vacancies;

static vacancies vacancies_of(const asg_scope *asg, subnet_list subnets, bool has_new_share)
{
    json_t *taken = arena_tree(ctx_arena(asg->ctx), json_object());
    for (size_t i = 0; i < subnets.count; i++)
        json_object_set_new(taken, subnets.items[i].zone, json_integer(0));
    int size = asg->pool->size, zones = MAX((int)json_object_size(taken), 1);
    int base = MIN(asg->wanted.on_demand_base, size);
    int on_demand = base + ((size - base) * asg->wanted.on_demand_share + 99) / 100;
    return (vacancies){
        .taken = taken,
        .per_zone = size / zones,
        .odd = size % zones,

        .on_demand = has_new_share ? on_demand : size,
        /* Without a mixed policy, the launch template says how instances are bought. */
        .spot =
            has_new_share && !aws_instance_is_spot(&asg->obj->instance) ? size - on_demand : size,
    };
}

static bool take_place(vacancies *left, const ec2_instance *instance, bool regardless)
{
    int *purchases = instance->is_spot ? &left->spot : &left->on_demand;
    json_int_t taken = json_integer_value(json_object_get(left->taken, instance->zone));
    bool zone_has_room = taken < left->per_zone || (taken == left->per_zone && left->odd > 0);
    if (!regardless && (!zone_has_room || *purchases <= 0))
        return false;
    left->odd -= taken == left->per_zone;
    json_object_set_new(left->taken, instance->zone, json_integer(taken + 1));
    (*purchases)--;
    return true;
}

/* Members that were launched since the change stay, and take their places first. */
static vacancies after_later_launches(const asg_scope *asg, instant since, instance_list running,
                                      vacancies left)
{
    pool_each_member(each, asg->pool) {
        const ec2_instance *instance = ec2_pick(running, each->id);
        if (each->state == INSTANCE_ACTIVE && !each->leaving && instance != NULL &&
            instance->launched > since && tree_contains(asg->wanted.subnets, instance->subnet))
            take_place(&left, instance, true);
    }
    return left;
}

/* Sets `replace` on members outside the wanted subnets, and on up to `most` earlier members that
 * find no place. Returns how many earlier members stay, and counts those others in `*displaced`. */
static int displace(asg_scope *asg, instant since, instance_list running, vacancies left, int most,
                    int *displaced)
{
    int staying = 0;
    *displaced = 0;
    pool_each_member(each, asg->pool) {
        const ec2_instance *instance = ec2_pick(running, each->id);
        if (each->state != INSTANCE_ACTIVE || instance == NULL)
            continue;
        bool is_earlier = instance->launched <= since;
        each->replace =
            !tree_contains(asg->wanted.subnets, instance->subnet) || (is_earlier && each->leaving);
        if (is_earlier && !each->replace) {
            each->replace = !take_place(&left, instance, *displaced == most);
            *displaced += each->replace;
            staying += !each->replace;
        }
        asg->is_moving |= each->replace;
    }
    return staying;
}

reconcile_result asg_resolve_placement(asg_scope *asg)
{
    placement_state stored = read_placement(asg);
    pool_each_member(each, asg->pool)
        each->protected &= !stored.protects || tree_contains(stored.protected, each->id);
    if (asg_awaits_placement(asg)) {
        stored = begin(asg, stored);
        asg->is_moving = true;
        /* No member is displaced before the group is updated, but a plan must see who will be. */
        if (ctx_observation(asg->ctx) == NULL)
            return result_settled();
    }
    if (stored.placement == NULL)
        return result_settled();

    const aws_access *aws = &asg->scope.aws;
    instance_list running = {0};
    subnet_list subnets = {0};
    reconcile_result state = ec2_find_of_group(aws, asg->group->name, &running);
    state =
        first_unsettled(state, ec2_find_subnets(aws, NULL, asg->wanted.subnets, NULL, &subnets));
    pool_each_member(each, asg->pool) {
        bool is_unseen =
            each->state == INSTANCE_ACTIVE && !each->leaving && ec2_pick(running, each->id) == NULL;
        if (is_unseen)
            state =
                first_unsettled(state, aws_under_way(asg->ctx, "listing the group's instances"));
    }
    asg->is_moving = !is_settled(state);

    /* The change itself displaces some members, which a plan foresees. If AWS then puts new
     * instances in a zone that is full, a few more are displaced. That number is bounded, or a lack
     * of capacity in one zone would replace all the members of another. */
    int displaced = 0;
    vacancies left = vacancies_of(asg, subnets, stored.protects);
    int staying = displace(asg, stored.since, running, left, G_MAXINT, &displaced);
    if (!stored.keep.is_set && is_settled(state)) {
        stored.keep = some_int(staying - asg_most_evened(asg));
        write_placement(asg, stored);
    }
    left = after_later_launches(asg, stored.since, running,
                                vacancies_of(asg, subnets, stored.protects));
    displace(asg, stored.since, running, left,
             displaced + MAX(staying - int_or(stored.keep, staying), 0), &displaced);
    return state;
}

static bool holds_rebalancing(const asg_scope *asg)
{
    json_auto_t *by_spec = aws_pool_suspended_processes(asg->obj);
    return is_suspended(asg, AWS_REBALANCING) && !tree_contains(by_spec, AWS_REBALANCING);
}

/* Whether drover is taking members away, or has yet to fill their places. Either can leave the
 * zones uneven. */
static bool is_rolling(const asg_scope *asg)
{
    bool removes = asg->pool->decision.counts.to_replace > 0 ||
                   (holds_rebalancing(asg) && asg->group->settings.desired < asg->pool->size);
    pool_each_member(each, asg->pool)
        removes |= each->leaving && each->state == INSTANCE_ACTIVE;
    return removes && asg->pool->mode == ROLLOUT_ROLLING && !asg->is_refreshing;
}

bool asg_must_suspend_rebalancing(asg_scope *asg)
{
    placement_state stored = read_placement(asg);
    if (!is_rolling(asg) && holds_rebalancing(asg) && stored.placement == NULL) {
        begin(asg, stored);
        asg->is_moving = true;
    }
    return is_rolling(asg) || asg->is_moving;
}

reconcile_result asg_guard_placement(const asg_scope *asg)
{
    placement_state stored = read_placement(asg);
    bool awaits_update = asg_awaits_placement(asg);
    if (stored.placement == NULL || (asg->is_moving && !awaits_update))
        return asg->is_moving && asg->pool->decision.counts.to_replace == 0
                   ? aws_under_way(asg->ctx, "checking that the zones are even")
                   : result_settled();

    json_auto_t *ids = json_array();
    pool_each_member(each, asg->pool) {
        const asg_member *instance = each->instance;
        if (stored.protects && each->state == INSTANCE_ACTIVE && !each->leaving &&
            !each->protected && instance->is_protected != awaits_update)
            json_array_append_new(ids, json_string(each->id));
    }
    reconcile_result state = asg_protect(&asg->scope.aws, asg->group, ids, awaits_update);
    if (json_array_size(ids) > 0 || (awaits_update && !is_suspended(asg, AWS_REBALANCING)))
        return first_unsettled(state, aws_under_way(asg->ctx, "changing how the group rebalances"));
    if (!awaits_update && (is_rolling(asg) || !holds_rebalancing(asg)))
        meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_PLACEMENT, NULL);
    return state;
}

reconcile_result asg_undo_placement(const asg_scope *asg)
{
    const asg_group *group = asg->group;
    placement_state stored = read_placement(asg);
    json_auto_t *ids = json_array(), *processes = json_array();
    for (size_t i = 0; i < group->member_count && stored.protects; i++) {
        const asg_member *each = &group->members[i];
        if (each->is_protected && each->state <= MEMBER_IN_SERVICE &&
            !tree_contains(stored.protected, each->id))
            json_array_append_new(ids, json_string(each->id));
    }
    tree_each(each, group->suspended) {
        if (!tree_is(each, "", AWS_REBALANCING) || !holds_rebalancing(asg))
            json_array_append(processes, each);
    }
    reconcile_result state = asg_protect(&asg->scope.aws, group, ids, false);
    return first_unsettled(asg_suspend_only(&asg->scope.aws, group, processes), state);
}
