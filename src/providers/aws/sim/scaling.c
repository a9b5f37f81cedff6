/* What an Auto Scaling group does over time: launching, ending, waiting on hooks, rebalancing and
 * refreshing. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define INVALID "ValidationError"
#define RETRY_LAUNCH_AFTER SECONDS(60)
#define REFRESH_GIVES_UP_AFTER MINUTES(60)
#define LONGEST_WAIT MINUTES(48 * 60)

enum {
    MOST_TIMEOUTS = 100,
    KEPT_HISTORY = 20,
    MOST_PROTECTED = 50,
};

static bool is_suspended(const json_t *group, const char *process)
{
    return tree_find(tree_get(group, "SuspendedProcesses"), "ProcessName", process) != NULL;
}

static bool is_in(const json_t *member, const char *state)
{
    return tree_is(member, "LifecycleState", state);
}

static bool is_leaving(const json_t *member)
{
    return g_str_has_prefix(tree_string(member, "LifecycleState"), "Terminating");
}

/* The oldest first. */
static json_t *members_of(sim_call *call, const json_t *group)
{
    return account_get_all(call, sim_member_kind(call, group));
}

/* Sorts by age, which is the order in which they are loaded. */
static const char *member_name(sim_call *call, const json_t *instance)
{
    return arena_printf(call->memory, "%s/%s", nonempty_or(tree_string(instance, "launchTime"), ""),
                        nonempty_or(tree_string(instance, "instanceId"), ""));
}

static void save_member(sim_call *call, const json_t *group, json_t *member)
{
    account_put(call, sim_member_kind(call, group), tree_string(member, "_name"), member);
}

static int weight_of(const json_t *member)
{
    return sim_number(member, "WeightedCapacity", 1);
}

/* In units of capacity. */
static int count_staying(sim_call *call, const json_t *group)
{
    int count = 0;
    tree_each(member, members_of(call, group))
        count += is_leaving(member) ? 0 : weight_of(member);
    return count;
}

static int capacity_of(const json_t *group)
{
    return sim_number(group, "DesiredCapacity", 0) + sim_number(group, "_surge", 0) +
           tree_bool(group, "_rebalancing");
}

/* Newest first. Takes over `entry`. */
static void add_history(json_t *group, const char *name, json_t *entry)
{
    json_t *history = tree_ensure_array(group, name);
    json_array_insert_new(history, 0, entry);
    json_array_remove(history, KEPT_HISTORY);
}

static json_t *add_activity(sim_call *call, json_t *group, const char *what, const char *failure)
{
    json_t *activity = json_pack(
        "{ss sO ss ss ss ss ss*}", "ActivityId", sim_new_id(call, ""), "AutoScalingGroupName",
        tree_get(group, "AutoScalingGroupName"), "Description", what, "Cause", "Simulated.",
        "StartTime", instant_format(call->now).text, "StatusCode",
        failure != NULL ? "Failed" : "Successful", "StatusMessage", failure);
    add_history(group, "_activities", activity);
    return activity;
}

static void enter(sim_call *call, const json_t *group, json_t *member, const char *state)
{
    tree_set_string(member, "LifecycleState", state);
    tree_set(member, "_since", json_integer(call->now));
    save_member(call, group, member);
}

static GTimeSpan timeout_of(const json_t *hook)
{
    return SECONDS(sim_number(hook, "HeartbeatTimeout", 0));
}

/* A waiting member has "_waits": each hook's name, and when it times out. */
static void begin_waiting(sim_call *call, const json_t *group, json_t *member, const char *state,
                          const char *transition)
{
    json_t *waits = json_object();
    tree_each_member(name, hook, tree_get(group, "_hooks")) {
        if (tree_is(hook, "LifecycleTransition", transition))
            json_object_set_new(waits, name, json_integer(call->now + timeout_of(hook)));
    }
    tree_set(member, "_waits", waits);
    enter(call, group, member, state);
}

static void move_on(sim_call *call, const json_t *group, json_t *member)
{
    if (json_object_size(tree_get(member, "_waits")) > 0)
        return;
    if (is_in(member, "Pending:Wait")) {
        enter(call, group, member, "InService");
    } else if (is_in(member, "Terminating:Wait")) {
        enter(call, group, member, "Terminating:Proceed");
        sim_terminate(call, tree_string(member, "InstanceId"), true);
    }
}

static json_t *begin_termination(sim_call *call, json_t *group, json_t *member)
{
    begin_waiting(call, group, member, "Terminating:Wait", "autoscaling:EC2_INSTANCE_TERMINATING");
    move_on(call, group, member);
    return add_activity(call, group,
                        arena_printf(call->memory, "Terminating EC2 instance: %s",
                                     tree_string(member, "InstanceId")),
                        NULL);
}

static void end_wait(sim_call *call, json_t *group, json_t *member, const char *hook, bool abandon)
{
    json_object_del(tree_get(member, "_waits"), hook);
    save_member(call, group, member);
    if (abandon && !is_leaving(member))
        begin_termination(call, group, member);
    else
        move_on(call, group, member);
}

static void expire_waits(sim_call *call, json_t *group, json_t *member)
{
    tree_each_member(name, deadline, tree_get(member, "_waits")) {
        const json_t *hook = json_object_get(tree_get(group, "_hooks"), name);
        if (hook == NULL || json_integer_value(deadline) <= call->now) {
            /* Deleting a hook abandons the launches that wait on it. */
            end_wait(call, group, member, name, !tree_is(hook, "DefaultResult", "CONTINUE"));
            return;
        }
    }
}

static void step_member(sim_call *call, json_t *group, json_t *member)
{
    const json_t *instance = account_get(call, "instance", tree_string(member, "InstanceId"));
    bool is_dead = instance == NULL || tree_is(instance, "instanceState.name", "terminated");
    if (is_dead && is_in(member, "Terminating:Proceed")) {
        account_remove(call, sim_member_kind(call, group), tree_string(member, "_name"));
        return;
    }

    bool replaces = !is_suspended(group, "HealthCheck") &&
                    !is_suspended(group, "ReplaceUnhealthy") && !is_suspended(group, "Terminate");
    if (is_dead && !is_leaving(member) && replaces) {
        tree_set_string(member, "HealthStatus", "Unhealthy");
        begin_termination(call, group, member);
    } else if (is_in(member, "Pending") && tree_is(instance, "instanceState.name", "running")) {
        begin_waiting(call, group, member, "Pending:Wait", "autoscaling:EC2_INSTANCE_LAUNCHING");
        move_on(call, group, member);
    }
    expire_waits(call, group, member);
}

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
    add_activity(call, group, "Launching a new EC2 instance", instance ? NULL : call->message);
    if (instance == NULL) {
        tree_set(group, "_retry_at", json_integer(call->now + RETRY_LAUNCH_AFTER));
        return false;
    }
    json_auto_t *member = json_pack(
        "{ss sO sO sO ss sb so}", "_name", member_name(call, instance), "InstanceId",
        tree_get(instance, "instanceId"), "InstanceType", tree_get(instance, "instanceType"),
        "AvailabilityZone", tree_get(instance, "placement.availabilityZone"), "HealthStatus",
        "Healthy", "ProtectedFromScaleIn", false, "LaunchTemplate", tree_copy(spec));
    tree_set_string(member, "LaunchTemplate.Version", tree_string(version, "versionNumber"));
    tree_set_string(member, "WeightedCapacity",
                    tree_string(first_override(group), "WeightedCapacity"));
    enter(call, group, member, "Pending");
    tree_set_string(instance, "_template_version", tree_string(version, "versionNumber"));
    count_in_zone(by_zone, member);
    return true;
}

static bool may_be_chosen(const json_t *member)
{
    return !is_leaving(member) && !tree_bool(member, "ProtectedFromScaleIn");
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

static json_t *active_refresh(const json_t *group)
{
    json_t *latest = json_array_get(tree_get(group, "_refreshes"), 0);
    return tree_get(latest, "EndTime") == NULL ? latest : NULL;
}

static void step_capacity(sim_call *call, json_t *group)
{
    int staying = count_staying(call, group), capacity = capacity_of(group);
    int surplus = is_suspended(group, "Terminate") ? 0 : staying - capacity;
    for (json_t *member; surplus > 0 && (member = in_crowded_zone(call, group, 0)) != NULL &&
                         (surplus -= weight_of(member)) >= 0;)
        begin_termination(call, group, member);
    if (staying >= capacity || is_suspended(group, "Launch") ||
        call->now < tree_int(group, "_retry_at", 0))
        return;
    json_auto_t *by_zone = json_object();
    tree_each(member, members_of(call, group)) {
        if (active_refresh(group) == NULL || !tree_bool(member, "_replace"))
            count_in_zone(by_zone, member);
    }
    while (staying < capacity && launch_member(call, group, staying, by_zone))
        staying += weight_of(first_override(group));
}

static void end_refresh(sim_call *call, json_t *group, const char *status, const char *reason)
{
    json_t *refresh = active_refresh(group);
    tree_set_string(refresh, "Status", status);
    tree_set_string(refresh, "StatusReason", reason);
    tree_set_string(refresh, "EndTime", instant_format(call->now).text);
    json_object_del(group, "_surge");
}

static bool all_in_service(sim_call *call, const json_t *group, GTimeSpan warmup)
{
    tree_each(member, members_of(call, group)) {
        bool is_warm =
            tree_bool(member, "_replace") || call->now >= tree_int(member, "_since", 0) + warmup;
        if (!is_in(member, "InService") || !is_warm)
            return false;
    }
    return true;
}

static void replace_batch(sim_call *call, json_t *group, json_t *refresh)
{
    int least = sim_number(refresh, "Preferences.MinHealthyPercentage", 90);
    int most = sim_number(refresh, "Preferences.MaxHealthyPercentage", 100);
    int remaining = 0;
    tree_each(member, members_of(call, group))
        remaining += tree_bool(member, "_replace");
    int batch =
        MIN(MAX(sim_number(group, "DesiredCapacity", 0) * (most - least) / 100, 1), remaining);

    int surge = sim_number(group, "_surge", 0);
    bool launches_first = (most > 100 || least == 100) && surge == 0;
    tree_set(group, "_surge", json_integer(launches_first ? batch : 0));
    int ending = surge > 0 ? surge : batch;
    tree_each(member, members_of(call, group)) {
        if (!launches_first && may_be_chosen(member) && tree_bool(member, "_replace") &&
            ending-- > 0)
            begin_termination(call, group, member);
    }
    tree_set(refresh, "_moved", json_integer(call->now));
    if (remaining == 0)
        end_refresh(call, group, "Successful", NULL);
}

static void step_refresh(sim_call *call, json_t *group, json_t *refresh)
{
    if (tree_is(refresh, "Status", "Cancelling")) {
        if (all_in_service(call, group, 0))
            end_refresh(call, group, "Cancelled", "Cancelled by a request.");
        return;
    }
    tree_set_string(refresh, "Status", "InProgress");
    int warmup = sim_number(refresh, "Preferences.InstanceWarmup",
                            sim_number(group, "DefaultInstanceWarmup", 0));
    bool is_full = count_staying(call, group) == capacity_of(group);
    if (!is_full && call->now >= tree_int(refresh, "_moved", 0) + REFRESH_GIVES_UP_AFTER)
        end_refresh(call, group, "Failed", "New instances could not be launched.");
    else if (is_full && all_in_service(call, group, SECONDS(warmup)) &&
             !is_suspended(group, "InstanceRefresh"))
        replace_batch(call, group, refresh);
}

/* The oldest member that was bought in a way that the group has too many of. */
static json_t *wrongly_bought(sim_call *call, json_t *group)
{
    int desired = sim_number(group, "DesiredCapacity", 0);
    int deficit = on_demand_deficit(call, group, desired);
    int spot_surplus = deficit + count_staying(call, group) - desired;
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
    if (count_staying(call, group) != capacity_of(group) || !all_in_service(call, group, 0))
        return;
    bool has_launched = tree_bool(group, "_rebalancing");
    json_t *chosen = tree_bool(group, "_repurchase") ? wrongly_bought(call, group) : NULL;
    if (chosen == NULL && tree_bool(group, "_balances") && !is_suspended(group, "AZRebalance"))
        chosen = in_crowded_zone(call, group, has_launched ? 1 : 2);
    bool may_act = !is_suspended(group, "Launch") && !is_suspended(group, "Terminate");
    tree_set(group, "_rebalancing",
             chosen != NULL && may_act && !has_launched ? json_true() : NULL);
    if (chosen != NULL && may_act && has_launched)
        begin_termination(call, group, chosen);
}

static void step_deletion(sim_call *call, json_t *group)
{
    tree_each(member, members_of(call, group)) {
        json_object_del(member, "_waits");
        if (!is_in(member, "Terminating:Proceed"))
            enter(call, group, member, "Terminating:Proceed");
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
        step_member(call, group, member);
    if (!deleting && active_refresh(group) != NULL)
        step_refresh(call, group, active_refresh(group));
    else if (!deleting)
        step_rebalancing(call, group);
    if (!deleting)
        step_capacity(call, group);

    bool changed = !tree_equal(before, group);
    if (changed)
        sim_group_save(call, group);
    bool is_short =
        count_staying(call, group) < capacity_of(group) && !is_suspended(group, "Launch");
    return changed || deleting || is_short || active_refresh(group) != NULL ||
           !all_in_service(call, group, 0);
}

static json_t *start_refresh(sim_call *call)
{
    json_t *group = sim_group_named(call);
    int least = sim_number(call->params, "Preferences.MinHealthyPercentage", 90);
    int most = sim_number(call->params, "Preferences.MaxHealthyPercentage", 100);
    if (group == NULL)
        return NULL;
    if (active_refresh(group) != NULL)
        return sim_reject(call, "InstanceRefreshInProgress", "A refresh is already in progress.");
    if (least < 0 || least > 100 || most < 100 || most - least > 100)
        return sim_reject(call, INVALID, "The healthy percentages are out of range.");

    tree_each(member, members_of(call, group)) {
        tree_set(member, "_replace", json_true());
        save_member(call, group, member);
    }
    const char *id = sim_new_id(call, "");
    add_history(group, "_refreshes",
                json_pack("{ss ss ss sO* sI}", "InstanceRefreshId", id, "Status", "Pending",
                          "StartTime", instant_format(call->now).text, "Preferences",
                          tree_get(call->params, "Preferences"), "_moved", (json_int_t)call->now));
    sim_group_save(call, group);
    return json_pack("{ss}", "InstanceRefreshId", id);
}

static json_t *cancel_refresh(sim_call *call)
{
    json_t *group = sim_group_named(call);
    json_t *refresh = active_refresh(group);
    if (group == NULL)
        return NULL;
    if (refresh == NULL)
        return sim_reject(call, "ActiveInstanceRefreshNotFound", "No refresh is in progress.");
    tree_set_string(refresh, "Status", "Cancelling");
    json_object_del(group, "_surge");
    sim_group_save(call, group);
    return json_pack("{sO}", "InstanceRefreshId", tree_get(refresh, "InstanceRefreshId"));
}

static json_t *member_named(sim_call *call, const json_t *group, const char *id)
{
    const json_t *instance = account_get(call, "instance", id);
    return group != NULL
               ? account_get(call, sim_member_kind(call, group), member_name(call, instance))
               : NULL;
}

static json_t *terminate_member(sim_call *call)
{
    const json_t *instance = account_get(call, "instance", sim_text(call, "InstanceId"));
    json_t *group = account_get(call, "group", tree_string(instance, "_owner"));
    json_t *member = member_named(call, group, sim_text(call, "InstanceId"));
    if (member == NULL || is_leaving(member))
        return sim_reject(call, INVALID, "Instance Id not found - No managed instance found");

    int desired =
        sim_number(group, "DesiredCapacity", 0) -
        weight_of(member) * tree_is(call->params, "ShouldDecrementDesiredCapacity", "true");
    if (desired < sim_number(group, "MinSize", 0))
        return sim_reject(call, INVALID, "Terminating without replacement would violate min size.");
    tree_set(group, "DesiredCapacity", json_integer(desired));
    json_t *reply = json_pack("{sO}", "Activity", begin_termination(call, group, member));
    sim_group_save(call, group);
    return reply;
}

static json_t *set_protection(sim_call *call)
{
    json_t *group = sim_group_named(call);
    const json_t *ids = tree_get(call->params, "InstanceIds");
    if (json_array_size(ids) == 0 || json_array_size(ids) > MOST_PROTECTED)
        return sim_reject(call, INVALID, "Name from 1 to %d instances.", MOST_PROTECTED);
    tree_each(id, ids) {
        const json_t *member = member_named(call, group, json_string_value(id));
        if (member == NULL || is_leaving(member))
            return sim_reject(call, INVALID, "An instance is not in service in the group.");
    }
    tree_each(id, ids) {
        json_t *member = member_named(call, group, json_string_value(id));
        tree_set(member, "ProtectedFromScaleIn",
                 json_boolean(tree_is(call->params, "ProtectedFromScaleIn", "true")));
        save_member(call, group, member);
    }
    return json_object();
}

static json_t *answer_hook(sim_call *call)
{
    bool completing = g_str_equal(call->action, "CompleteLifecycleAction");
    json_t *group = sim_group_named(call);
    json_t *member = member_named(call, group, sim_text(call, "InstanceId"));
    const char *name = sim_text(call, "LifecycleHookName");
    json_t *deadline = json_object_get(tree_get(member, "_waits"), name);
    if (deadline == NULL)
        return sim_reject(call, INVALID, "No active Lifecycle Action found");

    GTimeSpan timeout = timeout_of(json_object_get(tree_get(group, "_hooks"), name));
    instant last = tree_int(member, "_since", 0) + MIN(MOST_TIMEOUTS * timeout, LONGEST_WAIT);
    if (completing)
        end_wait(call, group, member, name,
                 tree_is(call->params, "LifecycleActionResult", "ABANDON"));
    else
        json_object_set_new(tree_get(member, "_waits"), name,
                            json_integer(MIN(call->now + timeout, last)));
    save_member(call, group, member);
    sim_group_save(call, group);
    return json_object();
}

const sim_action sim_member_actions[] = {
    {"StartInstanceRefresh", start_refresh},
    {"CancelInstanceRefresh", cancel_refresh},
    {"TerminateInstanceInAutoScalingGroup", terminate_member},
    {"SetInstanceProtection", set_protection},
    {"CompleteLifecycleAction", answer_hook},
    {"RecordLifecycleActionHeartbeat", answer_hook},
    {0},
};
