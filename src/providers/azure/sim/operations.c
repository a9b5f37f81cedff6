#include "providers/azure/sim/state.h"

enum {
    POLL_SECONDS = 10,
    KEPT_MINUTES = 60,
    DRAIN_POLL_SECONDS = 1,
};

static instant now_in(const sim_azure *cloud)
{
    return loop_now(world_loop(cloud->shared));
}

static void save(sim_azure *cloud, const char *id, const json_t *operation)
{
    g_autofree char *key = g_strconcat("azure/operation/", id, NULL);
    world_save(cloud->shared, key, operation);
}

static bool is_running(const json_t *operation)
{
    return tree_is(operation, "status", "InProgress");
}

static bool is_busy(const sim_azure *cloud, const char *fleet_id)
{
    tree_each_member(id, operation, cloud->operations) {
        if (is_running(operation) && tree_is(operation, "fleet", fleet_id))
            return true;
    }
    return false;
}

static void apply_operation(sim_azure *cloud, json_t *fleet, const json_t *operation)
{
    bool fails = tree_is(operation, "status", "Failed");
    bool one_to_fail = fails && !tree_bool(operation, "drainFailed");
    tree_each_member(id, instance, sim_fleet_instances(fleet)) {
        if (!tree_is(instance, "operation", tree_string(operation, "name")))
            continue;
        bool ends = tree_is(instance, "state", "Deleting");
        if (ends && !fails) {
            sim_fleet_end(cloud, fleet, id, true);
        } else if (ends || (one_to_fail && !tree_is(instance, "state", "Deallocating"))) {
            sim_fleet_set_state(cloud, fleet, instance, "Failed");
        } else {
            sim_fleet_set_state(cloud, fleet, instance,
                                cloud->faults.extension_fails ? "Failed" : "Succeeded");
            sim_fleet_set_power(cloud, fleet, instance, "running");
        }
        one_to_fail = false;
    }
    json_t *resource = sim_fleet_resource(fleet);
    if (!fails && tree_bool(operation, "deletesFleet")) {
        sim_fleet_remove(cloud, fleet);
        return;
    }
    sim_finish_extensions(fleet, fails);
    if (!is_busy(cloud, tree_string(operation, "fleet")))
        tree_set_string(resource, STATE, fails ? "Failed" : "Succeeded");
    if (!fails && sim_fleet_is_aks(fleet)) {
        tree_set(fleet, "upgrading", NULL);
        tree_set_string(resource, "properties.currentOrchestratorVersion",
                        tree_string(resource, "properties.orchestratorVersion"));
    }
    sim_fleet_save(cloud, fleet);
}

/* Puts the operation off if its nodes have yet to be drained. A long drain is tried less often. */
static bool awaits_drain(sim_azure *cloud, json_t *fleet, json_t *operation)
{
    sim_drain_state state = sim_drain_pool(cloud, fleet, operation);
    tree_set(operation, "drainFailed", state == SIM_DRAIN_FAILED ? json_true() : NULL);
    if (state != SIM_DRAINING)
        return false;
    GTimeSpan taken = tree_int(operation, "draining", 0);
    GTimeSpan pause = SECONDS(taken < MINUTES(1) ? DRAIN_POLL_SECONDS : POLL_SECONDS);
    tree_set(operation, "draining", json_integer(taken + pause));
    tree_set(operation, "due", json_integer(now_in(cloud) + pause));
    save(cloud, tree_string(operation, "name"), operation);
    return true;
}

static void complete_operation(sim_azure *cloud, json_t *operation)
{
    bool fails = cloud->faults.failures > 0;
    cloud->faults.failures -= fails;
    json_t *fleet = sim_fleet_find(cloud, tree_string(operation, "fleet"));
    if (!fails && fleet != NULL && sim_fleet_is_aks(fleet) && awaits_drain(cloud, fleet, operation))
        return;
    fails |= tree_bool(operation, "drainFailed");
    fails |= cloud->faults.no_capacity && sim_fleet_is_vm(fleet) &&
             tree_is(fleet, "resource." STATE, "Creating");
    tree_set_string(operation, "status", fails ? "Failed" : "Succeeded");
    if (fleet != NULL)
        apply_operation(cloud, fleet, operation);
    save(cloud, tree_string(operation, "name"), operation);
}

static void on_due(void *data)
{
    sim_azure *cloud = data;
    cloud->alarm = NULL;
    tree_each_member(id, operation, cloud->operations) {
        instant due = tree_int(operation, "due", 0);
        if (is_running(operation) && due <= now_in(cloud)) {
            complete_operation(cloud, operation);
        } else if (due + MINUTES(KEPT_MINUTES) < now_in(cloud)) {
            save(cloud, id, NULL);
            json_object_del(cloud->operations, id);
        }
    }
    sim_operations_schedule(cloud);
}

void sim_operations_cancel(sim_call *call)
{
    tree_each_member(id, operation, call->cloud->operations) {
        if (is_running(operation) &&
            tree_is(operation, "fleet", tree_string(call->fleet, "resource.id"))) {
            tree_set_string(operation, "status", "Canceled");
            save(call->cloud, id, operation);
        }
    }
    tree_each_member(id, instance, sim_fleet_instances(call->fleet)) {
        if (tree_is(instance, "state", "Creating"))
            sim_fleet_end(call->cloud, call->fleet, id, false);
        else
            sim_fleet_set_state(call->cloud, call->fleet, instance, "Succeeded");
    }
}

void sim_operations_schedule(sim_azure *cloud)
{
    instant next = G_MAXINT64;
    tree_each_member(id, operation, cloud->operations) {
        if (is_running(operation))
            next = MIN(next, tree_int(operation, "due", 0));
    }
    loop_cancel(world_loop(cloud->shared), &cloud->alarm);
    if (next < G_MAXINT64)
        cloud->alarm =
            loop_after(world_loop(cloud->shared), MAX(0, next - now_in(cloud)), on_due, cloud);
}

static void ask_for_patience(sim_call *call)
{
    int seconds = call->cloud->faults.operation_seconds;
    seconds = seconds > 0 ? MIN(seconds, POLL_SECONDS) : POLL_SECONDS;
    sim_set_header(call, "retry-after", arena_printf(call->memory, "%d", seconds));
}

static void announce(sim_call *call, const char *id)
{
    bool is_aks = sim_fleet_is_aks(call->fleet), location_only = call->cloud->faults.location_only;
    const char *url = arena_printf(
        call->memory, "%s/subscriptions/%s/providers/%s/locations/anywhere/operations/%s?%s",
        sim_origin(call), arena_text(call->memory, g_uri_escape_string(call->subscription, "", 0)),
        is_aks ? "Microsoft.ContainerService" : "Microsoft.Compute", id,
        is_aks ? "api-version=2016-03-30" : "api-version=2025-04-01&s=a%2Bb");
    if (!location_only)
        sim_set_header(call, "azure-asyncoperation", url);
    const char *method = call->request->method;
    if (location_only || g_str_equal(method, "DELETE") || g_str_equal(method, "POST"))
        sim_set_header(call, "location", arena_printf(call->memory, "%s&monitor=true", url));
    ask_for_patience(call);
}

json_t *sim_operation_start(sim_call *call, int usual_seconds, bool deletes_fleet)
{
    sim_azure *cloud = call->cloud;
    const char *fleet_id = tree_string(sim_fleet_resource(call->fleet), "id");
    gint64 serial = tree_int(call->fleet, "operations", 0) + 1;
    tree_set(call->fleet, "operations", json_integer(serial));
    instant now = now_in(cloud);
    const char *id = sim_uuid(
        call->memory, arena_printf(call->memory, "%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                                   fleet_id, serial, now));
    int seconds =
        cloud->faults.operation_seconds > 0 ? cloud->faults.operation_seconds : usual_seconds;

    json_t *operation = json_pack(
        "{ss ss ss sI sI sb}", "name", id, "status", "InProgress", "fleet", fleet_id, "start",
        (json_int_t)now, "due", (json_int_t)now + SECONDS(seconds), "deletesFleet", deletes_fleet);
    json_object_set_new(cloud->operations, id, operation);
    save(cloud, id, operation);
    sim_operations_schedule(cloud);
    announce(call, id);
    return operation;
}

static const char *error_code_of(const json_t *operation)
{
    return tree_bool(operation, "drainFailed") ? "PodDrainFailure" : "AllocationFailed";
}

static const char *error_message_of(const json_t *operation)
{
    return tree_bool(operation, "drainFailed") ? "A node could not be drained in time."
                                               : "There is no room.";
}

static json_t *status_of(const json_t *operation)
{
    json_t *status = json_pack("{ss ss ss}", "name", tree_string(operation, "name"), "status",
                               tree_string(operation, "status"), "startTime",
                               instant_format(tree_int(operation, "start", 0)).text);
    if (!is_running(operation))
        tree_set_string(status, "endTime", instant_format(tree_int(operation, "due", 0)).text);
    if (tree_is(operation, "status", "Failed"))
        tree_set(status, "error",
                 json_pack("{ss ss}", "code", error_code_of(operation), "message",
                           error_message_of(operation)));
    return status;
}

void sim_poll_operation(sim_call *call)
{
    const json_t *operation = json_object_get(call->cloud->operations, call->name);
    if (is_running(operation))
        ask_for_patience(call);
    if (call->cloud->faults.polls_forbidden)
        sim_refuse(call, 403, "AuthorizationFailed", "The role may not read operations.");
    else if (operation == NULL)
        sim_refuse(call, 404, "NotFound", "There is no such operation.");
    else if (!g_hash_table_contains(call->query, "monitor"))
        sim_reply(call, 200, status_of(operation));
    else if (tree_is(operation, "status", "Failed"))
        sim_refuse(call, 409, error_code_of(operation), "%s", error_message_of(operation));
    else
        sim_reply(call, is_running(operation) ? 202 : 200, NULL);
}
