/* The instance refreshes of an Auto Scaling group. */
#include "providers/aws/sim/members.h"

#define REFRESH_GIVES_UP_AFTER MINUTES(60)

json_t *sim_active_refresh(const json_t *group)
{
    json_t *latest = json_array_get(tree_get(group, "_refreshes"), 0);
    return tree_get(latest, "EndTime") == NULL ? latest : NULL;
}

static void end_refresh(sim_call *call, json_t *group, const char *status, const char *reason)
{
    json_t *refresh = sim_active_refresh(group);
    tree_set_string(refresh, "Status", status);
    tree_set_string(refresh, "StatusReason", reason);
    tree_set_string(refresh, "EndTime", instant_format(call->now).text);
    json_object_del(group, "_surge");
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
            sim_begin_termination(call, group, member);
    }
    tree_set(refresh, "_moved", json_integer(call->now));
    if (remaining == 0)
        end_refresh(call, group, "Successful", NULL);
}

void sim_refresh_step(sim_call *call, json_t *group, json_t *refresh)
{
    if (tree_is(refresh, "Status", "Cancelling")) {
        if (sim_all_in_service(call, group, 0))
            end_refresh(call, group, "Cancelled", "Cancelled by a request.");
        return;
    }
    tree_set_string(refresh, "Status", "InProgress");
    int warmup = sim_number(refresh, "Preferences.InstanceWarmup",
                            sim_number(group, "DefaultInstanceWarmup", 0));
    bool is_full = sim_count_staying(call, group) == capacity_of(group);
    if (!is_full && call->now >= tree_int(refresh, "_moved", 0) + REFRESH_GIVES_UP_AFTER)
        end_refresh(call, group, "Failed", "New instances could not be launched.");
    else if (is_full && sim_all_in_service(call, group, SECONDS(warmup)) &&
             !is_suspended(group, "InstanceRefresh"))
        replace_batch(call, group, refresh);
}

static json_t *start_refresh(sim_call *call)
{
    json_t *group = sim_group_named(call);
    int least = sim_number(call->params, "Preferences.MinHealthyPercentage", 90);
    int most = sim_number(call->params, "Preferences.MaxHealthyPercentage", 100);
    if (group == NULL)
        return NULL;
    if (sim_active_refresh(group) != NULL)
        return sim_reject(call, "InstanceRefreshInProgress", "A refresh is already in progress.");
    if (least < 0 || least > 100 || most < 100 || most - least > 100)
        return sim_reject(call, INVALID, "The healthy percentages are out of range.");

    tree_each(member, members_of(call, group)) {
        tree_set(member, "_replace", json_true());
        save_member(call, group, member);
    }
    const char *id = sim_new_id(call, "");
    sim_add_history(group, "_refreshes",
                    json_pack("{ss ss ss sO* sI}", "InstanceRefreshId", id, "Status", "Pending",
                              "StartTime", instant_format(call->now).text, "Preferences",
                              tree_get(call->params, "Preferences"), "_moved",
                              (json_int_t)call->now));
    sim_group_save(call, group);
    return json_pack("{ss}", "InstanceRefreshId", id);
}

static json_t *cancel_refresh(sim_call *call)
{
    json_t *group = sim_group_named(call);
    json_t *refresh = sim_active_refresh(group);
    if (group == NULL)
        return NULL;
    if (refresh == NULL)
        return sim_reject(call, "ActiveInstanceRefreshNotFound", "No refresh is in progress.");
    tree_set_string(refresh, "Status", "Cancelling");
    json_object_del(group, "_surge");
    sim_group_save(call, group);
    return json_pack("{sO}", "InstanceRefreshId", tree_get(refresh, "InstanceRefreshId"));
}

const sim_action sim_refresh_actions[] = {
    {"StartInstanceRefresh", start_refresh},
    {"CancelInstanceRefresh", cancel_refresh},
    {0},
};
