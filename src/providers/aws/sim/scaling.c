/* What an Auto Scaling group does over time to keep its capacity, and to even out its zones and its
 * purchase options. */
#include <string.h>

#include "providers/aws/sim/members.h"

#define RETRY_LAUNCH_AFTER SECONDS(60)

/* `staying` counts members by zone. A subnet with no capacity is the last resort. */
static const char *emptiest_subnet(sim_call *call, const json_t *group, const json_t *staying)
{
    g_auto(GStrv) subnets = g_strsplit(tree_string(group, "VPCZoneIdentifier"), ",", -1);
    const char *best = NULL;
    json_int_t fewest = G_MAXINT;
    for (char **subnet = subnets; *subnet != NULL; subnet++) {
        json_int_t count = json_integer_value(json_object_get(staying, sim_zone_of(call, *subnet)));
        count += strstr(*subnet, "scarce") != NULL ? G_MAXINT / 2 : 0;
        best = count < fewest ? *subnet : best;
        fewest = MIN(fewest, count);
    }
    return arena_copy(call->memory, best);
}

static void count_in_zone(json_t *staying, const json_t *member)
{
    const char *zone = tree_string(member, "AvailabilityZone");
    json_int_t before = json_integer_value(json_object_get(staying, zone));
    json_object_set_new(staying, zone, json_integer(before + !is_leaving(member)));
}

static bool is_spot(sim_call *call, const json_t *member)
{
    return tree_is(account_get(call, "instance", tree_string(member, "InstanceId")),
                   "instanceLifecycle", "spot");
}

/* How many more on-demand instances a group of `size` wants than it has. It can be negative. */
static int on_demand_deficit(sim_call *call, const json_t *group, int size)
{
    const json_t *shares = tree_get(group, "MixedInstancesPolicy.InstancesDistribution");
    int base = CLAMP(sim_number(shares, "OnDemandBaseCapacity", 0), 0, size);
    int share = CLAMP(sim_number(shares, "OnDemandPercentageAboveBaseCapacity", 100), 0, 100);
    int deficit = base + ((size - base) * share + 99) / 100;
    tree_each(member, members_of(call, group))
        deficit -= !is_leaving(member) && !is_spot(call, member);
    return deficit;
}

static const json_t *first_override(const json_t *group)
{
    return json_array_get(tree_get(group, "MixedInstancesPolicy.LaunchTemplate.Overrides"), 0);
}

static json_t *launch_data(sim_call *call, const json_t *group, const json_t *version, int staying)
{
    json_t *data = arena_tree(call->memory, json_copy(tree_get(version, "_data")));
    const json_t *policy = tree_get(group, "MixedInstancesPolicy");
    json_t *type = tree_get(first_override(group), "InstanceType");
    if (type != NULL)
        json_object_set(data, "InstanceType", type);

    if (policy != NULL && on_demand_deficit(call, group, staying + 1) <= 0)
        tree_set(data, "InstanceMarketOptions", json_pack("{ss}", "MarketType", "spot"));
    return data;
}

static bool launch_member(sim_call *call, json_t *group, int staying, json_t *by_zone)
{
    const json_t *spec = sim_group_template(group);
    const json_t *version =
        sim_template_version(sim_template_find(call, spec), tree_string(spec, "Version"));
    json_t *instance = version == NULL
                           ? sim_reject(call, INVALID, "The launch template does not exist.")
                           : sim_launch(call, launch_data(call, group, version, staying),
                                        emptiest_subnet(call, group, by_zone),
                                        tree_string(group, "AutoScalingGroupName"));
    sim_add_activity(call, group, "Launching a new EC2 instance", instance ? NULL : call->message);
    if (instance == NULL) {
        tree_set(group, "_retry_at", json_integer(call->now + RETRY_LAUNCH_AFTER));
        return false;
    }
    json_auto_t *member = json_pack(
        "{ss sO sO sO ss sb so}", "_name", sim_member_name(call, instance), "InstanceId",
        tree_get(instance, "instanceId"), "InstanceType", tree_get(instance, "instanceType"),
        "AvailabilityZone", tree_get(instance, "placement.availabilityZone"), "HealthStatus",
        "Healthy", "ProtectedFromScaleIn", false, "LaunchTemplate", tree_copy(spec));
    tree_set_string(member, "LaunchTemplate.Version", tree_string(version, "versionNumber"));
    tree_set_string(member, "WeightedCapacity",
                    tree_string(first_override(group), "WeightedCapacity"));
    sim_member_enter(call, group, member, "Pending");
    tree_set_string(instance, "_template_version", tree_string(version, "versionNumber"));
    count_in_zone(by_zone, member);
    return true;
}

/* The oldest member of a zone that the group has left, or that has `lead` more than another. */
static json_t *in_crowded_zone(sim_call *call, const json_t *group, int lead)
{
    json_auto_t *by_zone = json_object(), *zones = json_array();
    tree_each(member, members_of(call, group))
        count_in_zone(by_zone, member);
    g_auto(GStrv) subnets = g_strsplit(tree_string(group, "VPCZoneIdentifier"), ",", -1);
    for (char **subnet = subnets; *subnet != NULL; subnet++)
        json_array_append_new(zones, json_string(sim_zone_of(call, *subnet)));
    const char *emptiest = sim_zone_of(call, emptiest_subnet(call, group, by_zone));
    json_int_t most = json_integer_value(json_object_get(by_zone, emptiest)) + lead;

    json_t *chosen = NULL;
    tree_each(member, members_of(call, group)) {
        const char *zone = tree_string(member, "AvailabilityZone");
        json_int_t count = tree_contains(zones, zone)
                               ? json_integer_value(json_object_get(by_zone, zone))
                               : G_MAXINT;
        if (may_be_chosen(member) && count >= most) {
            chosen = member;
            most = count + 1;
        }
    }
    return chosen;
}

static void step_capacity(sim_call *call, json_t *group)
{
    int staying = sim_count_staying(call, group), capacity = capacity_of(group);
    int surplus = is_suspended(group, "Terminate") ? 0 : staying - capacity;
    for (json_t *member; surplus > 0 && (member = in_crowded_zone(call, group, 0)) != NULL &&
                         (surplus -= weight_of(member)) >= 0;)
        sim_begin_termination(call, group, member);
    if (staying >= capacity || is_suspended(group, "Launch") ||
        call->now < tree_int(group, "_retry_at", 0))
        return;
    json_auto_t *by_zone = json_object();
    tree_each(member, members_of(call, group)) {
        if (sim_active_refresh(group) == NULL || !tree_bool(member, "_replace"))
            count_in_zone(by_zone, member);
    }
    while (staying < capacity && launch_member(call, group, staying, by_zone))
        staying += weight_of(first_override(group));
}

/* The oldest member that was bought in a way that the group has too many of. */
static json_t *wrongly_bought(sim_call *call, json_t *group)
{
    int desired = sim_number(group, "DesiredCapacity", 0);
    int deficit = on_demand_deficit(call, group, desired);
    int spot_surplus = deficit + sim_count_staying(call, group) - desired;
    if (deficit == 0 && spot_surplus == 0)
        json_object_del(group, "_repurchase");
    tree_each(member, members_of(call, group)) {
        if (may_be_chosen(member) && (is_spot(call, member) ? spot_surplus > 0 : deficit < 0))
            return member;
    }
    return NULL;
}

/* Evens the zones out, and follows a change of the purchase options. It launches one instance
 * first, also above its maximum, and ends another once that is in service. */
static void step_rebalancing(sim_call *call, json_t *group)
{
    if (sim_count_staying(call, group) != capacity_of(group) || !sim_all_in_service(call, group, 0))
        return;
    bool has_launched = tree_bool(group, "_rebalancing");
    json_t *chosen = tree_bool(group, "_repurchase") ? wrongly_bought(call, group) : NULL;
    if (chosen == NULL && tree_bool(group, "_balances") && !is_suspended(group, "AZRebalance"))
        chosen = in_crowded_zone(call, group, has_launched ? 1 : 2);
    bool may_act = !is_suspended(group, "Launch") && !is_suspended(group, "Terminate");
    tree_set(group, "_rebalancing",
             chosen != NULL && may_act && !has_launched ? json_true() : NULL);
    if (chosen != NULL && may_act && has_launched)
        sim_begin_termination(call, group, chosen);
}

static void step_deletion(sim_call *call, json_t *group)
{
    tree_each(member, members_of(call, group)) {
        json_object_del(member, "_waits");
        if (!is_in(member, "Terminating:Proceed"))
            sim_member_enter(call, group, member, "Terminating:Proceed");
        sim_terminate(call, tree_string(member, "InstanceId"), true);
    }
}

bool sim_group_step(sim_call *call, json_t *group)
{
    bool deleting = tree_get(group, "Status") != NULL;
    if (deleting && json_array_size(members_of(call, group)) == 0) {
        account_remove(call, "group", tree_string(group, "AutoScalingGroupName"));
        return false;
    }
    json_auto_t *before = tree_copy(group);
    if (deleting)
        step_deletion(call, group);
    tree_each(member, members_of(call, group))
        sim_member_step(call, group, member);
    if (!deleting && sim_active_refresh(group) != NULL)
        sim_refresh_step(call, group, sim_active_refresh(group));
    else if (!deleting)
        step_rebalancing(call, group);
    if (!deleting)
        step_capacity(call, group);

    bool changed = !tree_equal(before, group);
    if (changed)
        sim_group_save(call, group);
    bool is_short =
        sim_count_staying(call, group) < capacity_of(group) && !is_suspended(group, "Launch");
    return changed || deleting || is_short || sim_active_refresh(group) != NULL ||
           !sim_all_in_service(call, group, 0);
}
