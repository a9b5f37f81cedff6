#include "webhook/drain_guard.h"

#include "api/condition.h"
#include "api/core/machine.h"
#include "api/names.h"
#include "store/kube/resource.h"

#define READ_TIMEOUT SECONDS(5) /* The API server waits 10 s for a webhook. */

struct drain_guard {
    kube_client *client;
    timer_callback answered;
    void *data;
    GHashTable *lookups; /* By the review's UID. */
    kube_call *user_call;
    char *own_user; /* NULL until it is known. */
};

/* A live read, as a replica that does not lead has no cache. */
typedef struct {
    drain_guard *guard;
    char *review_uid;
    kube_call *call;

    /* The outcome, borrowed while `answered` runs. */
    json_t *machine;
    const GError *error;
} lookup;

static void lookup_free(void *data)
{
    lookup *ended = data;
    kube_call_cancel(&ended->call);
    g_free(ended->review_uid);
    g_free(ended);
}

static void on_machine(void *data, json_t *reply, const GError *error)
{
    lookup *done = data;
    drain_guard *self = done->guard;
    done->call = NULL;
    done->machine = reply;
    done->error = error;
    self->answered(self->data);
    g_hash_table_remove(self->lookups, done->review_uid);
}

static void start_lookup(drain_guard *self, const char *review_uid, const char *namespace,
                         const char *name)
{
    lookup *started = g_new(lookup, 1);
    *started = (lookup){.guard = self, .review_uid = g_strdup(review_uid)};
    g_hash_table_insert(self->lookups, started->review_uid, started);
    g_autoptr(GString) path =
        kube_path((kube_resource){&machine_kind, machine_kind.version}, namespace, name, NULL);
    kube_request request = {.method = "GET",
                            .path = path->str,
                            .timeout = READ_TIMEOUT,
                            .urgent = true,
                            .impatient = true};
    started->call = kube_client_send(self->client, &request, (completion){on_machine, started});
}

static void on_user(void *data, json_t *review, const GError *error)
{
    drain_guard *self = data;
    self->user_call = NULL;
    self->own_user =
        error == NULL ? g_strdup(tree_string(review, "status.userInfo.username")) : NULL;
}

static void learn_own_user(drain_guard *self)
{
    if (self->own_user != NULL || self->user_call != NULL)
        return;
    json_auto_t *review =
        json_pack("{ss ss}", "apiVersion", "authentication.k8s.io/v1", "kind", "SelfSubjectReview");
    kube_request request = {"POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review};
    self->user_call = kube_client_send(self->client, &request, (completion){on_user, self});
}

/* The manager has asked the gate, and may not have written the Machine's status yet. One that runs
 * outside the cluster can share its user with a person, but kubectl and the garbage collector
 * always send a propagation policy. */
static bool is_own_request(const drain_guard *self, const json_t *request)
{
    return self->own_user != NULL && tree_is(request, "userInfo.username", self->own_user) &&
           tree_get(request, "options.preconditions.uid") != NULL &&
           tree_get(request, "options.propagationPolicy") == NULL;
}

static bool awaits_drain(const machine *m)
{
    condition last_step =
        condition_get(&m->meta, CONDITIONS_DEPRECATED, CONDITION_PRE_TERMINATE_HOOKS);
    return m->node_name != NULL && !(m->meta.deleting && last_step.status == CONDITION_TRUE);
}

static bool may_delete(const lookup *done, owner_ref owner, GError **error)
{
    if (done->error != NULL)
        return error_is(done->error, ERROR_NOT_FOUND) ||
               fail(error, ERROR_FAILED, "cannot tell whether Machine %s is drained: %s",
                    owner.name, done->error->message);
    g_autoptr(arena) memory = arena_new();
    const machine *m = object_decode(memory, &machine_kind, done->machine);
    if (g_strcmp0(m->meta.uid, owner.uid) != 0 || !awaits_drain(m))
        return true;
    return fail(error, ERROR_FORBIDDEN,
                "this would end Node %s before it is drained; %s Machine %s%s", m->node_name,
                m->meta.deleting ? "wait for" : "delete", owner.name,
                m->meta.deleting ? ", which is being deleted" : " instead");
}

static bool orphans_a_cluster(const json_t *request)
{
    return tree_is(request, "kind.group", CLUSTER_GROUP) &&
           tree_is(request, "kind.kind", "Cluster") &&
           tree_is(request, "options.propagationPolicy", "Orphan");
}

guard_decision drain_guard_check(drain_guard *self, const json_t *request, GError **error)
{
    if (orphans_a_cluster(request)) {
        fail(error, ERROR_FORBIDDEN,
             "a Cluster deletes its workers even with --cascade=orphan; "
             "to keep their instances, use 'drover delete --orphan'");
        return GUARD_REFUSES;
    }
    const json_t *object = tree_get(request, "oldObject");
    const char *review_uid = tree_string(request, "uid");
    const char *namespace = tree_string(object, "metadata.namespace");
    owner_ref owner = meta_controller(&(object_meta){.tree = (json_t *)object});
    if (!tree_is(request, "operation", "DELETE") ||
        !tree_is(request, "kind.group", INFRASTRUCTURE_GROUP) || owner.kind != &machine_kind ||
        owner.name == NULL || review_uid == NULL || namespace == NULL ||
        is_own_request(self, request))
        return GUARD_ALLOWS;

    learn_own_user(self);
    const lookup *found = g_hash_table_lookup(self->lookups, review_uid);
    if (found == NULL)
        start_lookup(self, review_uid, namespace, owner.name);
    if (found == NULL || found->call != NULL)
        return GUARD_PENDING;
    return may_delete(found, owner, error) ? GUARD_ALLOWS : GUARD_REFUSES;
}

drain_guard *drain_guard_new(kube_client *client, timer_callback answered, void *data)
{
    drain_guard *self = g_new(drain_guard, 1);
    *self =
        (drain_guard){.client = client,
                      .answered = answered,
                      .data = data,
                      .lookups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, lookup_free)};
    learn_own_user(self);
    return self;
}

void drain_guard_free(drain_guard *self)
{
    if (self == NULL)
        return;
    kube_call_cancel(&self->user_call);
    g_hash_table_unref(self->lookups);
    g_free(self->own_user);
    g_free(self);
}
