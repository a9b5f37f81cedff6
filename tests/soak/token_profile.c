/* Machines that join with kubeadm's tokens, which expire while drover is stopped. An instance joins
 * only if the token in the data that it was launched with is in the workload cluster at its boot.
 */
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "api/names.h"
#include "profiles.h"

#define TOKEN_PREFIX "bootstrap-token-"

typedef struct {
    trial *t;
    arena *memory;
    json_t *in_data;     /* The token in each piece of data that a cloud has, by its name. */
    json_t *of_instance; /* By provider ID. */
    json_t *joined;      /* A set of provider IDs. */
    int launches;
    int excused; /* Launches that the cloud may still make by itself, with whatever data it has. */
} token_checker;

static const char *unpacked(arena *memory, const char *base64)
{
    enum {
        LONGEST = 1 << 14
    };
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(base64, &length);
    char *text = arena_alloc(memory, LONGEST, 1);
    z_stream stream = {.next_in = bytes,
                       .avail_in = (uInt)length,
                       .next_out = (Bytef *)text,
                       .avail_out = LONGEST - 1};
    g_assert_cmpint(inflateInit2(&stream, 16 + MAX_WBITS), ==, Z_OK);
    bool is_gzip = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return is_gzip ? text : arena_text(memory, g_strndup((const char *)bytes, length));
}

static json_t *read_token(const token_checker *self, const char *id)
{
    const char *name = arena_printf(self->memory, TOKEN_PREFIX "%.6s", id);
    return arena_tree(self->memory,
                      embedded_get(self->t->sim->nodes, &secret_kind, "kube-system", name));
}

static instant expiry_of(const token_checker *self, const json_t *secret)
{
    return instant_parse(secret_get(self->memory, secret, "expiration", NULL));
}

/* As the API server judges it. */
static bool is_accepted(const token_checker *self, const char *token)
{
    const json_t *secret = read_token(self, token);
    return g_strcmp0(secret_get(self->memory, secret, "token-secret", NULL), token + 7) == 0 &&
           expiry_of(self, secret) > fixture_now(self->t->f);
}

/* A Machine that is deleted before it has joined loses its token, and rightly never joins. */
static bool is_abandoning_a_machine(const token_checker *self)
{
    bool found = false;
    tree_each(each, fixture_list(self->t->f, "machines"))
        found |= tree_get(each, "metadata.deletionTimestamp") != NULL &&
                 tree_get(each, "status.nodeRef") == NULL;
    return found && self->t->about->cloud_pool == NULL;
}

static void on_data(void *data, const char *name, const char *base64)
{
    token_checker *self = data;
    g_auto(GStrv) parts = g_regex_split_simple("token: ([a-z0-9]{6}\\.[a-z0-9]{16})\n",
                                               unpacked(self->memory, base64), 0, 0);
    require(g_strv_length(parts) == 3, "a cloud was given data without a token");
    json_object_set_new(self->in_data, name, json_string(parts[1]));
}

static void never_joins(token_checker *self, const char *provider_id)
{
    narrate(self->t, "%s has a token that has ended", provider_id);
    json_object_set_new(self->of_instance, provider_id, json_false());
    checker_note_disruption(&self->t->checker, fleet_member(self->t->checker.fleet, provider_id));
}

static void on_launch(void *data, const char *provider_id, const char *data_name)
{
    token_checker *self = data;
    json_t *token = json_object_get(self->in_data, data_name);
    require(token != NULL, "%s was launched without bootstrap data", provider_id);
    json_object_set(self->of_instance, provider_id, token);
    self->launches++;
    if (is_accepted(self, json_string_value(token)))
        return;
    require(is_abandoning_a_machine(self) || self->excused-- > 0,
            "%s was launched with a token that has ended", provider_id);
    never_joins(self, provider_id);
}

static bool may_join(void *data, const char *provider_id)
{
    token_checker *self = data;
    const char *token = json_string_value(json_object_get(self->of_instance, provider_id));
    if (token == NULL)
        return false;
    if (json_object_get(self->joined, provider_id) == NULL && !is_accepted(self, token)) {
        bool is_clouds_own = self->t->sim->running == NULL && self->excused-- > 0;
        require(is_clouds_own || is_abandoning_a_machine(self),
                "the token of %s ended before it had joined", provider_id);
        never_joins(self, provider_id);
        return false;
    }
    json_object_set_new(self->joined, provider_id, json_true());
    return true;
}

static json_t *all_tokens(const token_checker *self)
{
    return arena_tree(self->memory, embedded_list(self->t->sim->nodes, &secret_kind, NULL));
}

/* A Machine that is deleted while its cluster is out of reach leaves its token to run out. */
static bool is_left_to_expire(const token_checker *self, const char *name)
{
    const json_t *secret = read_token(self, name + strlen(TOKEN_PREFIX));
    const char *config = strrchr(secret_get(self->memory, secret, "description", NULL), '/');
    return self->t->about->cloud_pool == NULL &&
           fixture_get(self->t->f, arena_printf(self->memory, "kubeadmconfig%s", config)) == NULL &&
           expiry_of(self, secret) <= fixture_now(self->t->f) + MINUTES(30);
}

static size_t count_tokens(const token_checker *self)
{
    size_t count = 0;
    tree_each(listed, all_tokens(self))
        count += !is_left_to_expire(self, tree_string(listed, "metadata.name"));
    return count;
}

/* A pool has its token, and perhaps the one before. A Machine that has joined has none. */
static void check_at_rest(const token_checker *self)
{
    size_t count = count_tokens(self);
    bool is_pool = self->t->about->cloud_pool != NULL;
    require(is_pool ? count == 1 || count == 2 : count == 0, "at rest there are %zu tokens", count);
    g_autofree char *stored = tree_dump(fixture_back_up(self->t->f));
    tree_each_member(name, token, self->in_data)
        require(strstr(stored, json_string_value(token) + 7) == NULL, "the store holds a token");
}

/* What happens while drover is stopped */

/* As kube-controller-manager's token cleaner does. */
static void remove_ended_tokens(const token_checker *self)
{
    tree_each(listed, all_tokens(self)) {
        const char *name = tree_string(listed, "metadata.name");
        if (expiry_of(self, read_token(self, name + strlen(TOKEN_PREFIX))) <=
            fixture_now(self->t->f))
            embedded_forget(self->t->sim->nodes, &secret_kind, "kube-system", name);
    }
}

/* As a state file does. */
static void forget_data(const trial *t)
{
    tree_each(secret, fixture_list(t->f, "secrets")) {
        if (tree_is(secret, "type", CLUSTER_GROUP "/secret"))
            fixture_patch(t->f, fixture_name(t->f, secret), "data: null");
    }
}

static void start(const trial *t, bool is_one_shot)
{
    narrate(t, is_one_shot ? "a plain apply starts" : "a manager starts");
    simulation_start(t->sim);
    if (is_one_shot)
        engine_make_one_shot(t->sim->running);
}

/* For long enough that a Machine's token ends, or a rotating one, or one of 30 days. */
static void stop_a_long_time(token_checker *self, bool loses_instance)
{
    static const GTimeSpan pauses[] = {MINUTES(25), MINUTES(45), MINUTES(200),
                                       31 * G_TIME_SPAN_DAY};
    trial *t = self->t;
    GTimeSpan pause = pauses[draw(t, G_N_ELEMENTS(pauses))];
    narrate(t, "drover is stopped for %s", duration_format(pause).text);
    t->checker.rollout.is_undisturbed = false;
    simulation_stop(t->sim);
    fixture_run_for(t->f, pause);
    if (loses_instance) {
        self->excused++;
        reclaim_instance(t);
        fixture_run_for(t->f, MINUTES(5));
    }
    if (one_in(t, 2))
        remove_ended_tokens(self);
    if (one_in(t, 2))
        forget_data(t);
}

/* The story */

static void use_kubeadm(const trial *t)
{
    bool is_pool = t->about->cloud_pool != NULL;
    const char *kind = is_pool ? "KubeadmConfig" : "KubeadmConfigTemplate";
    fixture_apply(t->f,
                  "{apiVersion: " BOOTSTRAP_GROUP
                  "/v1beta2, kind: %s, metadata: {name: web}, spec: {%s}}",
                  kind, is_pool ? "" : "template: {}");
    fixture_patch(t->f, t->about->group,
                  "spec: {template: {spec: {bootstrap: {dataSecretName: null, configRef: {"
                  " apiGroup: " BOOTSTRAP_GROUP ", kind: %s, name: web}}}}}",
                  kind);
    if (is_pool)
        add_pool_health_check(t->f);
}

static void new_token_replaces_nothing(token_checker *self)
{
    trial *t = self->t;
    int launches = self->launches;
    stop_a_long_time(self, false);
    start(t, one_in(t, 2));
    fixture_run_for(t->f, MINUTES(draw(t, 70)));
    assert_converges(t);
    require(self->launches == launches, "a new token replaced a machine");
}

/* The stop comes between any two effects of the change, or the change during the stop. */
static void change_across_a_stop(token_checker *self)
{
    trial *t = self->t;
    bool is_under_way = one_in(t, 2);
    if (!is_under_way)
        stop_a_long_time(self, one_in(t, 2));
    if (one_in(t, 2))
        resize(t, t->shape.replicas + 1 + draw(t, 2));
    else
        revise_anew(t, false);
    if (is_under_way) {
        for (int turns = 1 + draw(t, 4); turns > 0; turns--)
            run_to_next_effects(t);
        stop_a_long_time(self, false);
    }
    if (one_in(t, 2))
        begin_faults(t);
    start(t, one_in(t, 2));
    run_a_while(t);
    if (one_in(t, 2))
        crash(t);
    assert_converges(t);
    self->excused = 0;
}

void run_tokens(trial *t)
{
    g_autoptr(arena) memory = arena_new();
    json_auto_t *in_data = json_object(), *of_instance = json_object(), *joined = json_object();
    token_checker self = {t, memory, in_data, of_instance, joined};
    trial_start(t,
                (group_shape){.replicas = 1 + draw(t, 3), .surge = 1, .unavailable = draw(t, 2)});
    world_observe_data(t->sim->shared, &(world_data_observer){on_data, on_launch, may_join, &self});
    use_kubeadm(t);
    start(t, one_in(t, 2));
    assert_converges(t);
    for (int steps = 1 + draw(t, 2); steps > 0; steps--) {
        if (one_in(t, 4))
            new_token_replaces_nothing(&self);
        else
            change_across_a_stop(&self);
        check_at_rest(&self);
    }
    delete_group(t);
    require(count_tokens(&self) == 0, "a token outlives its group");
    world_observe_data(t->sim->shared, &(world_data_observer){0});
}
