/* The life of an Auto Scaling group's member, and the calls that act on one. */
#include "providers/aws/sim/members.h"

#define LONGEST_WAIT MINUTES(48 * 60)

enum {
    MOST_TIMEOUTS = 100,
    KEPT_HISTORY = 20,
    MOST_PROTECTED = 50,
};

const char *sim_member_name(sim_call *call, const json_t *instance)
{
    return arena_printf(call->memory, "%s/%s", nonempty_or(tree_string(instance, "launchTime"), ""),
                        nonempty_or(tree_string(instance, "instanceId"), ""));
}

int sim_count_staying(sim_call *call, const json_t *group)
{
    int count = 0;
    tree_each(member, members_of(call, group))
        count += is_leaving(member) ? 0 : weight_of(member);
    return count;
}

void sim_add_history(json_t *group, const char *name, json_t *entry)
{
    json_t *history = tree_ensure_array(group, name);
    json_array_insert_new(history, 0, entry);
    json_array_remove(history, KEPT_HISTORY);
}

json_t *sim_add_activity(sim_call *call, json_t *group, const char *what, const char *failure)
{
    json_t *activity = json_pack(
        "{ss sO ss ss ss ss ss*}", "ActivityId", sim_new_id(call, ""), "AutoScalingGroupName",
        tree_get(group, "AutoScalingGroupName"), "Description", what, "Cause", "Simulated.",
        "StartTime", instant_format(call->now).text, "StatusCode",
        failure != NULL ? "Failed" : "Successful", "StatusMessage", failure);
    sim_add_history(group, "_activities", activity);
    return activity;
}

void sim_member_enter(sim_call *call, const json_t *group, json_t *member, const char *state)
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
    sim_member_enter(call, group, member, state);
}

static void move_on(sim_call *call, const json_t *group, json_t *member)
{
    if (json_object_size(tree_get(member, "_waits")) > 0)
        return;
    if (is_in(member, "Pending:Wait")) {
        sim_member_enter(call, group, member, "InService");
    } else if (is_in(member, "Terminating:Wait")) {
        sim_member_enter(call, group, member, "Terminating:Proceed");
        sim_terminate(call, tree_string(member, "InstanceId"), true);
    }
}

json_t *sim_begin_termination(sim_call *call, json_t *group, json_t *member)
{
    begin_waiting(call, group, member, "Terminating:Wait", "autoscaling:EC2_INSTANCE_TERMINATING");
    move_on(call, group, member);
    return sim_add_activity(call, group,
                            arena_printf(call->memory, "Terminating EC2 instance: %s",
                                         tree_string(member, "InstanceId")),
                            NULL);
}

static void end_wait(sim_call *call, json_t *group, json_t *member, const char *hook, bool abandon)
{
    json_object_del(tree_get(member, "_waits"), hook);
    save_member(call, group, member);
    if (abandon && !is_leaving(member))
        sim_begin_termination(call, group, member);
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

void sim_member_step(sim_call *call, json_t *group, json_t *member)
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
        sim_begin_termination(call, group, member);
    } else if (is_in(member, "Pending") && tree_is(instance, "instanceState.name", "running")) {
        begin_waiting(call, group, member, "Pending:Wait", "autoscaling:EC2_INSTANCE_LAUNCHING");
        move_on(call, group, member);
    }
    expire_waits(call, group, member);
}

bool sim_all_in_service(sim_call *call, const json_t *group, GTimeSpan warmup)
{
    tree_each(member, members_of(call, group)) {
        bool is_warm =
            tree_bool(member, "_replace") || call->now >= tree_int(member, "_since", 0) + warmup;
        if (!is_in(member, "InService") || !is_warm)
            return false;
    }
    return true;
}

static json_t *member_named(sim_call *call, const json_t *group, const char *id)
{
    const json_t *instance = account_get(call, "instance", id);
    return group != NULL
               ? account_get(call, sim_member_kind(call, group), sim_member_name(call, instance))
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
    json_t *reply = json_pack("{sO}", "Activity", sim_begin_termination(call, group, member));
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
    {"TerminateInstanceInAutoScalingGroup", terminate_member},
    {"SetInstanceProtection", set_protection},
    {"CompleteLifecycleAction", answer_hook},
    {"RecordLifecycleActionHeartbeat", answer_hook},
    {0},
};
