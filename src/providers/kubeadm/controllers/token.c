/* Bootstrap tokens. A token lives only in its Secret in the workload cluster, from which it is read
 * whenever data is made. The config records its ID, the public half, before the token exists. */
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "api/state_annotation.h"
#include "engine/fence.h"
#include "engine/workload.h"
#include "providers/kubeadm/controllers/controllers.h"

#define TOKEN_NAMESPACE "kube-system"
#define DELETION_TIMEOUT 120 /* Seconds to wait for a cluster that cannot be reached. */

enum {
    ID_LENGTH = 6,
    SECRET_LENGTH = 16,
};

typedef struct {
    GTimeSpan lifetime;
    GTimeSpan renew_after;
    bool rotates; /* It is renewed by making another. */
} token_policy;

static token_policy policy_of(const bootstrap_scope *self)
{
    if (self->pool == NULL)
        return (token_policy){MINUTES(30), MINUTES(10)};
    /* The cloud goes on launching instances when drover has exited. */
    if (ctx_is_one_shot(self->ctx))
        return (token_policy){30 * G_TIME_SPAN_DAY, G_TIME_SPAN_HOUR};
    return (token_policy){G_TIME_SPAN_HOUR, MINUTES(30), .rotates = true};
}

/* Instances that were launched before a rotation still join with the previous token. */
typedef struct {
    const char *current, *previous;
} token_ids;

static const record_field id_fields[] = {
    INDEXED_FIELD(token_ids, current),
    INDEXED_FIELD(token_ids, previous),
};
static const record_type ids_record = RECORD_TYPE(token_ids, id_fields);

static token_ids read_ids(const bootstrap_scope *self)
{
    token_ids ids;
    record_read(&ids_record,
                state_annotation_read(ctx_arena(self->ctx), self->obj, ANNOTATION_KUBEADM_TOKENS),
                &ids);
    return ids;
}

static void write_ids(const bootstrap_scope *self, token_ids ids)
{
    json_auto_t *tree = record_to_tree(&ids_record, &ids);
    state_annotation_write(self->obj, ANNOTATION_KUBEADM_TOKENS, tree);
    meta_add_finalizer(self->obj, FINALIZER_KUBEADM_TOKENS);
}

/* A plan writes no token, and goes on as if it had written one of zeros. */
static bool may_write(const bootstrap_scope *self)
{
    return ctx_fencing(self->ctx) == FENCING_ON;
}

static const char *random_text(const bootstrap_scope *self, size_t length)
{
    static const char alphabet[] = G_CSET_DIGITS G_CSET_a_2_z;
    char *text = arena_array(ctx_arena(self->ctx), char, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[may_write(self) ? ctx_random(self->ctx) % (sizeof alphabet - 1) : 0];
    return text;
}

/* A token's Secret */

typedef struct {
    const char *id;
    const object_meta *object; /* NULL if it is gone, or somebody else's. */
    bool is_foreign;
    const char *secret;
    instant expires;
} token;

static const char *secret_name(const bootstrap_scope *self, const char *id)
{
    return arena_printf(ctx_arena(self->ctx), "bootstrap-token-%s", id);
}

/* A token's description, by which drover also recognizes the config that it was made for. */
static const char *description(const bootstrap_scope *self)
{
    return arena_printf(ctx_arena(self->ctx), "Made by drover for KubeadmConfig %s/%s",
                        self->obj->namespace, self->obj->name);
}

static reconcile_result read_token(const bootstrap_scope *self, workload *cluster, const char *id,
                                   token *found)
{
    reconcile_context *ctx = self->ctx;
    *found = (token){.id = id};
    const GError *error = NULL;
    const object_meta *object = id != NULL
                                    ? workload_poll(ctx, cluster, &secret_kind, TOKEN_NAMESPACE,
                                                    secret_name(self, id), &error)
                                    : NULL;
    if (error != NULL)
        return result_new(ctx, RESULT_FAILED, CAUSE_READ_FAILED, "ReadFailed",
                          "cannot read the bootstrap tokens of cluster %s: %s", self->cluster_name,
                          error->message);
    if (object == NULL)
        return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);

    /* A simulated cluster is in a state file, and so forgets the values of its Secrets. */
    arena *memory = ctx_arena(ctx);
    found->is_foreign =
        tree_get(object->tree, "data") != NULL &&
        g_strcmp0(secret_get(memory, object->tree, "description", NULL), description(self)) != 0;
    if (!found->is_foreign) {
        found->object = object;
        found->secret = secret_get(memory, object->tree, "token-secret", NULL);
        found->expires = instant_parse(secret_get(memory, object->tree, "expiration", NULL));
    }
    return result_settled();
}

static void write_token(const bootstrap_scope *self, workload *cluster, token *wanted,
                        GTimeSpan lifetime)
{
    reconcile_context *ctx = self->ctx;
    time_text expiration = instant_format(ctx_now(ctx) + lifetime);
    wanted->expires = instant_parse(expiration.text);
    if (!may_write(self))
        return;
    object_meta *draft = wanted->object != NULL
                             ? ctx_edit_unchanged(ctx, wanted->object)
                             : object_new(ctx_arena(ctx), &secret_kind, TOKEN_NAMESPACE,
                                          secret_name(self, wanted->id));
    secret_set(draft->tree, "token-id", wanted->id);
    secret_set(draft->tree, "token-secret", wanted->secret);
    secret_set(draft->tree, "expiration", expiration.text);
    secret_set(draft->tree, "description", description(self));
    secret_set(draft->tree, "usage-bootstrap-signing", "true");
    secret_set(draft->tree, "usage-bootstrap-authentication", "true");
    secret_set(draft->tree, "auth-extra-groups", "system:bootstrappers:kubeadm:default-node-token");
    if (wanted->object == NULL) {
        tree_set_string(draft->tree, "type", "bootstrap.kubernetes.io/token");
        workload_create(ctx, cluster, draft);
    }
}

static void delete_token(const bootstrap_scope *self, const token *found)
{
    if (found->object != NULL && may_write(self))
        ctx_delete(self->ctx, found->object);
}

/* Keeping and releasing */

typedef struct {
    workload *cluster;
    token current, previous;
} token_pair;

static reconcile_result read_tokens(const bootstrap_scope *self, token_ids ids, token_pair *pair)
{
    workload_access access = ctx_workload(self->ctx, self->cluster_name);
    pair->cluster = access.cluster;
    if (access.cluster == NULL)
        return result_waiting(self->ctx, REASON_WORKLOAD_UNREACHABLE, "%s", access.problem);
    return first_unsettled(read_token(self, access.cluster, ids.current, &pair->current),
                           read_token(self, access.cluster, ids.previous, &pair->previous));
}

static bool is_due(const bootstrap_scope *self, const token *held, token_policy policy)
{
    return ctx_reached(self->ctx, held->expires - policy.lifetime + policy.renew_after);
}

/* The instance has the token in its user data, so another would be of no use. */
static reconcile_result keep_for_launched(const bootstrap_scope *self, token_pair *pair)
{
    token *held = &pair->current;
    token_policy policy = policy_of(self);
    if (held->id != NULL && held->object == NULL)
        return result_waiting(self->ctx, "BootstrapTokenExpired",
                              "its token ended before its Node was seen; if that does not come, "
                              "delete the Machine");
    if (held->secret != NULL && is_due(self, held, policy))
        write_token(self, pair->cluster, held, policy.lifetime);
    return result_settled();
}

/* A token of a plain `apply` gives way to a short one as soon as something stays to rotate it. */
static void rotate_if_due(const bootstrap_scope *self, token_pair *pair, token_policy policy)
{
    token *held = &pair->current;
    bool is_long_lived = held->expires > ctx_now(self->ctx) + 2 * policy.lifetime;
    if (!is_long_lived && !is_due(self, held, policy))
        return;
    delete_token(self, &pair->previous);
    pair->previous = *held;
    *held = (token){0};
}

reconcile_result token_keep(bootstrap_scope *self, const char **text)
{
    reconcile_context *ctx = self->ctx;
    token_pair pair = {0};
    reconcile_result state = read_tokens(self, read_ids(self), &pair);
    if (!is_settled(state))
        return state;
    if (self->is_launched)
        return keep_for_launched(self, &pair);

    token_policy policy = policy_of(self);
    token *held = &pair.current;
    if (held->expires <= ctx_now(ctx))
        held->secret = NULL;
    if (held->secret != NULL && policy.rotates)
        rotate_if_due(self, &pair, policy);
    if (held->id == NULL || held->is_foreign)
        *held = (token){.id = random_text(self, ID_LENGTH)};
    write_ids(self, (token_ids){held->id, pair.previous.object != NULL ? pair.previous.id : NULL});
    ctx_checkpoint(ctx);

    bool is_new = held->secret == NULL;
    if (is_new)
        held->secret = random_text(self, SECRET_LENGTH);
    if (is_new || is_due(self, held, policy))
        write_token(self, pair.cluster, held, policy.lifetime);
    if (pair.previous.expires > ctx_now(ctx) + G_TIME_SPAN_HOUR)
        write_token(self, pair.cluster, &pair.previous, MINUTES(30));
    else if (pair.previous.expires <= ctx_now(ctx))
        delete_token(self, &pair.previous);
    *text = arena_printf(ctx_arena(ctx), "%s.%s", held->id, held->secret);
    self->expires = held->expires;
    return state;
}

reconcile_result token_release(bootstrap_scope *self)
{
    reconcile_context *ctx = self->ctx;
    object_meta *obj = self->obj;
    token_ids ids = read_ids(self);
    token_pair pair = {0};
    reconcile_result state = ids.current != NULL ? read_tokens(self, ids, &pair) : result_settled();
    /* A Machine's token ends within minutes by itself, and is not worth a wait. */
    bool gives_up = obj->deleting && (meta_controller(obj).kind != &machine_pool_kind ||
                                      has_timed_out(ctx, obj->deleted, some_int(DELETION_TIMEOUT)));
    if (!is_settled(state) && !gives_up)
        return state;
    if (!is_settled(state))
        ctx_event(ctx, true, "BootstrapTokenLeft", "token %s is left to expire", ids.current);
    delete_token(self, &pair.current);
    delete_token(self, &pair.previous);
    meta_set_annotation(obj, ANNOTATION_KUBEADM_TOKENS, NULL);
    meta_remove_finalizer(obj, FINALIZER_KUBEADM_TOKENS);
    return result_settled();
}
