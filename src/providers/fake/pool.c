/* The fake provider's pools. One replaces its instances one at a time, the new before the old, when
 * its spec, its version or its bootstrap Secret's name changes. It keeps them in its status. */
#include "api/core/machine_pool.h"
#include "providers/fake/internal.h"

#define INSTANCES "status.simulatedInstances"
#define LAUNCH_COUNT "status.simulatedLaunches"

typedef struct {
    reconcile_context *ctx;
    object_meta *infra;
    json_t *instances;
    const char *version;
    const char *model; /* A digest of what new instances are made from. */
    int wanted;
} pool;

static const char *model_of(arena *memory, const object_meta *infra, const machine_spec *spec)
{
    json_auto_t *model =
        json_pack("{ss* ss*}", "version", spec->version, "bootstrap", spec->data_secret_name);
    tree_each_member(key, value, tree_get(infra->tree, "spec")) {
        if (!g_str_has_prefix(key, "providerID"))
            json_object_set(tree_ensure_object(model, "spec"), key, value);
    }
    g_autofree char *text = tree_dump_sorted(model);
    return arena_printf(memory, "%08x", g_str_hash(text));
}

static void act_on(const pool *self, const char *action, const json_t *instance)
{
    fake_act(self->ctx, action,
             &(fake_instance){
                 .group = self->infra->name,
                 .node_name = tree_string(instance, "name"),
                 .provider_id = tree_string(instance, "providerID"),
                 .version = tree_string(instance, "version"),
                 .is_broken = tree_bool(instance, "broken"),
                 .launched = instant_parse(tree_string(instance, "launched")),
             });
}

static bool is_up_to_date(const pool *self, const json_t *instance)
{
    return tree_is(instance, "model", self->model);
}

static bool is_serving(const json_t *instance)
{
    return tree_bool(instance, "booted") && !tree_bool(instance, "broken");
}

static int count_up_to_date(const pool *self)
{
    int count = 0;
    tree_each(instance, self->instances)
        count += is_up_to_date(self, instance);
    return count;
}

static void retire_surplus(pool *self)
{
    int serving = 0, current = count_up_to_date(self);
    tree_each(instance, self->instances)
        serving += is_serving(instance);

    json_t *kept = arena_tree(ctx_arena(self->ctx), json_array());
    tree_each(instance, self->instances) {
        bool goes = is_up_to_date(self, instance) ? current > self->wanted
                                                  : !is_serving(instance) || serving > self->wanted;
        if (!goes) {
            json_array_append(kept, instance);
            continue;
        }
        current -= is_up_to_date(self, instance);
        serving -= is_serving(instance);
        act_on(self, "Terminate", instance);
    }
    self->instances = kept;
}

static void launch_missing(const pool *self)
{
    int room = self->wanted + 1 - (int)json_array_size(self->instances);
    int missing = self->wanted - count_up_to_date(self);
    bool is_broken = fake_is_broken(self->infra);
    for (int i = 0; i < MIN(room, missing); i++) {
        int number = (int)tree_int(self->infra->tree, LAUNCH_COUNT, 0) + 1;
        tree_set(self->infra->tree, LAUNCH_COUNT, json_integer(number));
        json_t *instance =
            json_pack("{so so ss ss* sb ss}", "name",
                      json_sprintf("%s-%d", fake_host_name(self->ctx, self->infra), number),
                      "providerID", json_sprintf("simulated:///%s/%d", self->infra->uid, number),
                      "model", self->model, "version", self->version, "broken", is_broken,
                      "launched", instant_format(ctx_now(self->ctx)).text);
        json_array_append_new(self->instances, instance);
        act_on(self, "Launch", instance);
    }
}

/* Returns how many are still booting. */
static int boot_due(const pool *self)
{
    int booting = 0;
    tree_each(instance, self->instances) {
        if (tree_bool(instance, "booted"))
            continue;
        if (ctx_reached(self->ctx, instant_parse(tree_string(instance, "launched")) + BOOT_TIME)) {
            act_on(self, "Boot", instance);
            tree_set(instance, "booted", json_true());
        } else {
            booting++;
        }
    }
    return booting;
}

static void publish(const pool *self)
{
    json_t *ids = json_array();
    tree_each(instance, self->instances)
        json_array_append(ids, tree_get(instance, "providerID"));
    tree_set(self->infra->tree, "status.replicas", json_integer((int)json_array_size(ids)));
    tree_set(self->infra->tree, "spec.providerIDList", ids);
    tree_set(self->infra->tree, INSTANCES, json_incref(self->instances));
    fake_report_ready(self->infra);
}

reconcile_result fake_reconcile_pool(reconcile_context *ctx, void *record)
{
    object_meta *infra = record;
    pool self = {ctx, infra,
                 arena_tree(ctx_arena(ctx), tree_copy(tree_get(infra->tree, INSTANCES)))};
    if (infra->deleting) {
        retire_surplus(&self);
        tree_set(infra->tree, INSTANCES, NULL);
        meta_remove_finalizer(infra, FAKE_FINALIZER);
        return result_settled();
    }
    const machine_pool *owner =
        ctx_get(ctx, &machine_pool_kind, meta_owner(infra, &machine_pool_kind).name);
    if (owner == NULL || owner->template.spec.data_secret_name == NULL)
        return result_waiting(ctx, "WaitingForPool",
                              "it has no MachinePool with bootstrap data yet");

    self.version = owner->template.spec.version;
    self.model = model_of(ctx_arena(ctx), infra, &owner->template.spec);
    self.wanted = int_or(owner->replicas, 1);
    meta_add_finalizer(infra, FAKE_FINALIZER);
    boot_due(&self);
    retire_surplus(&self);
    launch_missing(&self);
    int booting = boot_due(&self);
    publish(&self);

    bool is_done = booting == 0 && count_up_to_date(&self) == (int)json_array_size(self.instances);
    return is_done ? result_settled()
                   : result_waiting(ctx, "InstancesBooting", "new instances are not serving yet");
}
