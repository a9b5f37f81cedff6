/* The fake provider's "cloud", through which its reconcilers reach the simulated world. */
#include "providers/fake/internal.h"

typedef struct {
    service base;
    world *shared;
    instant started;
    json_t *running; /* Provider IDs of the instances launched since `started`. */
    void (*populate)(void *data, json_t *object);
    void *populate_data;
    GQueue replies;
    timer *replying;
} fake_service;

typedef struct {
    completion done;
    json_t *result;
} reply;

static const record_field instance_fields[] = {
    FIELD(fake_instance, group, "group"),
    FIELD(fake_instance, node_name, "node"),
    FIELD(fake_instance, provider_id, "providerID"),
    FIELD(fake_instance, version, "version"),
    FIELD(fake_instance, is_broken, "broken"),
    FIELD(fake_instance, launched, "launched"),
};
static const record_type instance_record = RECORD_TYPE(fake_instance, instance_fields);

void fake_act(reconcile_context *ctx, const char *action, const fake_instance *instance)
{
    json_t *request = record_to_tree(&instance_record, instance);
    tree_set_string(request, "action", action);
    const char *description = arena_printf(ctx_arena(ctx), "%s %s", action, instance->node_name);
    ctx_mutate(
        ctx, (mutation){.service = FAKE_PROVIDER, .request = request, .description = description});
}

const json_t *fake_cluster_fields(reconcile_context *ctx, const object_meta *object)
{
    json_t *request = json_pack("{ss ss s{ss ss} sO*}", "apiVersion", object->api_version, "kind",
                                object->kind->name, "metadata", "namespace", object->namespace,
                                "name", object->name, "spec", tree_get(object->tree, "spec"));
    return ctx_query(ctx, (query_spec){FAKE_PROVIDER, request, .period = MINUTES(24 * 60)}).value;
}

static void send_replies(fake_service *self, const GError *error)
{
    for (guint left = self->replies.length; left > 0; left--) {
        g_autofree reply *next = g_queue_pop_head(&self->replies);
        complete(next->done, next->result, error);
        json_decref(next->result);
    }
}

static void on_replies_due(void *data)
{
    send_replies(data, NULL);
}

static void reply_soon(fake_service *self, reply next)
{
    g_queue_push_tail(&self->replies, g_memdup2(&next, sizeof next));
    loop_ensure(world_loop(self->shared), &self->replying, 0, on_replies_due, self);
}

static void read_cluster_fields(service *base, json_t *request, completion done)
{
    fake_service *self = (fake_service *)base;
    json_t *object = tree_copy(request);
    self->populate(self->populate_data, object);
    reply_soon(self, (reply){done, object});
}

static void act(service *base, json_t *request, completion done)
{
    fake_service *self = (fake_service *)base;
    fake_instance it = {0};
    record_read(&instance_record, request, &it);
    bool is_running = json_object_get(self->running, it.provider_id) != NULL;

    if (tree_is(request, "action", "Boot")) {
        world_join(self->shared, &(world_instance){it.node_name, it.provider_id, it.version,
                                                   it.is_broken ? "broken" : NULL});
    } else if (tree_is(request, "action", "Terminate")) {
        json_object_del(self->running, it.provider_id);
        world_leave(self->shared, it.node_name);
        if (is_running || (it.launched != 0 && it.launched + SECONDS(1) <= self->started))
            world_report_end(self->shared, it.group, it.provider_id, true);
    } else if (!is_running) {
        json_object_set_new(self->running, it.provider_id, json_true());
        world_report_launch(self->shared, it.group, it.provider_id);
    }
    reply_soon(self, (reply){done, NULL});
}

static void free_service(service *base)
{
    fake_service *self = (fake_service *)base;
    g_autoptr(GError) cancelled = error_new(ERROR_CANCELLED, "the simulation has ended");
    send_replies(self, cancelled);
    loop_cancel(world_loop(self->shared), &self->replying);
    json_decref(self->running);
    g_free(self);
}

service *fake_service_new(world *shared, void (*populate)(void *data, json_t *object), void *data)
{
    fake_service *self = g_new(fake_service, 1);
    *self = (fake_service){
        .base = {FAKE_PROVIDER, read_cluster_fields, act, free_service},
        .shared = shared,
        .started = loop_now(world_loop(shared)),
        .running = json_object(),
        .populate = populate,
        .populate_data = data,
    };
    return &self->base;
}
