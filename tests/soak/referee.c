#include "referee.h"

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"

/* With late watches and failing writes, drover cannot know sooner that a Node has become Ready. */
#define NEWS_TAKES SECONDS(45)

static void set_member(json_t *set, const char *key, bool is_member)
{
    if (key != NULL && is_member)
        json_object_set_new(set, key, json_true());
    else if (key != NULL)
        json_object_del(set, key);
}

static int count_serving(const referee *self)
{
    int serving = 0;
    tree_each_member(provider_id, member, self->wanted)
        serving += json_object_get(self->ready, provider_id) != NULL;
    return serving;
}

static void on_change(void *data, const api_kind *kind, const json_t *old, const json_t *object)
{
    referee *self = data;
    const char *provider_id = tree_string(object != NULL ? object : old, "spec.providerID");
    GTimeSpan uptime = loop_uptime(rig_simulation(self->rig)->events);
    if (kind == &node_kind) {
        const json_t *ready = tree_find(tree_get(object, "status.conditions"), "type", "Ready");
        if (!tree_is(ready, "status", "True"))
            set_member(self->ready, provider_id, false);
        else if (provider_id != NULL && json_object_get(self->ready, provider_id) == NULL)
            json_object_set_new(self->ready, provider_id, json_integer(uptime));
    } else if (kind == &machine_kind) {
        self->machines += (object != NULL) - (old != NULL);
        if (old == NULL && self->about->cloud_pool == NULL)
            g_assert_cmpint(self->machines, <=, self->most_instances);
        int before = count_serving(self);
        set_member(self->wanted, provider_id,
                   object != NULL && tree_get(object, "metadata.deletionTimestamp") == NULL);
        if (count_serving(self) < before &&
            uptime - json_integer_value(json_object_get(self->ready, provider_id)) > NEWS_TAKES)
            g_assert_cmpint(count_serving(self), >=, self->least_serving - self->reclaimed);
    }
}

static void on_launched(void *data, const char *group, const char *provider_id)
{
    referee *self = data;
    set_member(self->instances, provider_id, true);
    if (!self->about->cloud_rolls)
        g_assert_cmpint(json_object_size(self->instances), <=, self->most_instances);
    if (self->about->launches_by_machine)
        g_assert_null(json_object_get(self->launched_for, group));
    set_member(self->launched_for, group, true);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                     bool by_request)
{
    referee *self = data;
    set_member(self->instances, provider_id, false);
    if (!by_request || self->about->cloud_rolls ||
        json_object_get(self->ready, provider_id) == NULL)
        return;
    const json_t *node = tree_find(rig_list(self->rig, "nodes"), "spec.providerID", provider_id);
    const json_t *undrained_pod =
        tree_find(rig_list(self->rig, "pods"), "spec.nodeName", tree_string(node, "metadata.name"));
    g_assert_null(undrained_pod);
}

void referee_start(referee *self, const subject *about, rig *r)
{
    *self = (referee){about, r, .machines = (int)rig_count(r, "machines")};
    self->instances = json_object();
    self->ready = json_object();
    self->wanted = json_object();
    self->launched_for = json_object();
    simulation *sim = rig_simulation(r);
    embedded_observe(sim->objects, on_change, self);
    embedded_observe(sim->nodes, on_change, self);
    world_observe(sim->shared, &(world_observer){on_launched, on_ended, self});
}

void referee_stop(referee *self)
{
    rig_on_change(self->rig, NULL, NULL);
    world_observe(rig_simulation(self->rig)->shared, &(world_observer){0});
    json_decref(self->instances);
    json_decref(self->ready);
    json_decref(self->wanted);
    json_decref(self->launched_for);
}

void referee_widen_limits(referee *self, group_shape shape)
{
    if (self->about->limits != NULL)
        shape = self->about->limits(shape);
    self->most_instances = MAX(self->most_instances, shape.replicas + shape.surge);
    self->least_serving = MIN(self->least_serving, shape.replicas - shape.unavailable);
}

void referee_reset_limits(referee *self, group_shape shape)
{
    self->most_instances = self->reclaimed = 0;
    self->least_serving = G_MAXINT;
    referee_widen_limits(self, shape);
}
