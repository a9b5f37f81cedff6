/* AKS drains a node before it ends or deallocates it, and gives up on a drain that stays blocked.
 */
#include "providers/azure/sim/state.h"

enum {
    USUAL_TIMEOUT_MINUTES = 30
};

static bool is_leaving(const json_t *instance, const json_t *operation)
{
    return tree_is(instance, "operation", tree_string(operation, "name")) &&
           (tree_is(instance, "state", "Deleting") || tree_is(instance, "state", "Deallocating"));
}

/* Evicted Pods need somewhere to go, so an upgrade's new nodes come first. */
static bool boot_new_nodes(sim_azure *cloud, json_t *fleet, const json_t *operation)
{
    bool has_booted = false;
    tree_each_member(id, instance, sim_fleet_instances(fleet)) {
        if (tree_is(instance, "operation", tree_string(operation, "name")) &&
            tree_is(instance, "power", "starting")) {
            sim_fleet_set_power(cloud, fleet, instance, "running");
            has_booted = true;
        }
    }
    return has_booted;
}

static void remove_node(sim_azure *cloud, json_t *fleet, json_t *instance)
{
    if (tree_is(instance, "state", "Deleting")) {
        sim_fleet_end(cloud, fleet, tree_string(instance, "id"), true);
        return;
    }
    tree_set(instance, "operation", NULL);
    tree_set_string(instance, "state", "Succeeded");
    sim_fleet_set_power(cloud, fleet, instance, "deallocated");
}

sim_drain_state sim_drain_pool(sim_azure *cloud, json_t *fleet, const json_t *operation)
{
    g_autoptr(GPtrArray) leaving = g_ptr_array_new();
    tree_each_member(id, instance, sim_fleet_instances(fleet)) {
        if (is_leaving(instance, operation))
            g_ptr_array_add(leaving, instance);
    }
    if (leaving->len > 0 && boot_new_nodes(cloud, fleet, operation))
        return SIM_DRAINING;

    bool is_blocked = false;
    array_each(json_t, instance, leaving) {
        if (!tree_is(instance, "power", "running") ||
            world_drain(cloud->shared, tree_string(instance, "node")))
            remove_node(cloud, fleet, instance);
        else
            is_blocked = true;
    }
    if (!is_blocked)
        return SIM_DRAINED;
    gint64 minutes = tree_int(fleet, "resource.properties.upgradeSettings.drainTimeoutInMinutes",
                              USUAL_TIMEOUT_MINUTES);
    return tree_int(operation, "draining", 0) < MINUTES(minutes) ? SIM_DRAINING : SIM_DRAIN_FAILED;
}
