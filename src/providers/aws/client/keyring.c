#include "providers/aws/client/keyring.h"

#include <string.h>

#include "base/tree.h"
#include "cloud/login.h"
#include "providers/aws/client/key_source.h"

struct keyring {
    loop *events;
    aws_link *link;
    char **environment;
    GHashTable *holders; /* By region and source. */
};

typedef struct {
    keyring *ring;
    json_t *source;
    char *region;
    json_t *keys;
    instant renew_at, expires_at;
    GArray *waiting;  /* Of completion; not empty while a fetch is under way. */
    json_t *fetching; /* The source being fetched, which for a chain is what it led to. */
    json_t *offered;  /* Keys whose account STS is being asked for. */
    json_t *session;  /* Headers for the metadata service. */
} holder;

static void holder_free(void *data)
{
    holder *self = data;
    json_decref(self->source);
    json_decref(self->keys);
    json_decref(self->fetching);
    json_decref(self->offered);
    json_decref(self->session);
    g_array_unref(self->waiting);
    g_free(self->region);
    g_free(self);
}

keyring *keyring_new(loop *events, aws_link *link, char **environment)
{
    keyring *self = g_new(keyring, 1);
    *self = (keyring){events, link, environment,
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, holder_free)};
    return self;
}

void keyring_free(keyring *self)
{
    g_hash_table_unref(self->holders);
    g_free(self);
}

void keyring_distrust(keyring *self)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->holders);
    for (void *found; g_hash_table_iter_next(&each, NULL, &found);)
        ((holder *)found)->renew_at = 0;
}

static bool keep_keys(holder *self, const json_t *reply, GError **error)
{
    const json_t *given = tree_get(reply, "Credentials") ? tree_get(reply, "Credentials") : reply;
    const char *token = tree_string(given, tree_get(given, "Token") ? "Token" : "SessionToken");
    json_t *keys = json_pack("{ss ss ss* ss*}", "AccessKeyId", tree_string(given, "AccessKeyId"),
                             "SecretAccessKey", tree_string(given, "SecretAccessKey"),
                             "SessionToken", token, "Expiration", tree_string(given, "Expiration"));
    if (keys == NULL)
        return fail(error, ERROR_UNAUTHORIZED, "the reply has no AccessKeyId and SecretAccessKey");
    json_decref(self->keys);
    self->keys = keys;

    /* Keys with no expiry are read again too, as a file may have been given new ones. */
    instant now = loop_now(self->ring->events);
    instant expiry = instant_parse(tree_string(given, "Expiration"));
    self->expires_at = expiry != 0 ? expiry : now + MINUTES(30);
    self->renew_at = self->expires_at - MIN(MINUTES(15), (self->expires_at - now) / 2);
    return true;
}

static void on_keys(void *data, json_t *reply, const GError *error)
{
    holder *self = data;
    g_autoptr(GError) failure = error != NULL ? g_error_copy(error) : NULL;
    if (failure == NULL)
        keep_keys(self, reply, &failure);

    instant now = loop_now(self->ring->events);
    if (failure != NULL && !error_is(failure, ERROR_CANCELLED) && now < self->expires_at) {
        g_clear_error(&failure); /* The old keys will do until the next try. */
        self->renew_at = MIN(now + MINUTES(1), self->expires_at);
    }
    const char *type = tree_string(self->fetching, "type");
    if (g_strcmp0(type, "instance") == 0)
        g_prefix_error(&failure, "none are set, and the instance metadata service gave none: ");
    else if (type != NULL && !g_str_equal(type, "checked"))
        g_prefix_error(&failure, "%s: ", type);

    login_answer_all(self->waiting, failure ? NULL : self->keys, failure);
}

static void on_keys_text(void *data, json_t *text, const GError *error)
{
    g_autoptr(GError) malformed = NULL;
    json_auto_t *reply = NULL;
    if (error == NULL)
        reply = tree_parse(json_string_value(text), json_string_length(text), &malformed);
    on_keys(data, reply, error != NULL ? error : malformed);
}

/* Tokens in files are rotated, so they are read for each fetch. NULL if the source has none. */
static char *read_token(const json_t *source, GError **error)
{
    const char *path = tree_string(source, "tokenFile");
    char *token = NULL;
    if (path == NULL)
        return g_strdup(tree_string(source, "token"));
    return g_file_get_contents(path, &token, NULL, error) ? g_strstrip(token) : NULL;
}

static void call_sts(holder *self, const char *action, const json_t *params, const json_t *keys)
{
    aws_call call = {AWS_STS, self->region, action, params};
    aws_link_call(self->ring->link, &call, keys, true, (completion){on_keys, self});
}

static void on_signer(void *data, json_t *keys, const GError *error)
{
    holder *self = data;
    if (error != NULL)
        on_keys(self, NULL, error);
    else
        call_sts(self, "AssumeRole", tree_get(self->fetching, "params"), keys);
}

static void fetch_role(holder *self, G_GNUC_UNUSED GError **error)
{
    keyring_get(self->ring, tree_get(self->fetching, "source"), self->region,
                (completion){on_signer, self});
}

static void on_caller(void *data, json_t *caller, const GError *error)
{
    holder *self = data;
    const char *wanted = tree_string(self->fetching, "account");
    const char *actual = tree_string(caller, "Account");
    g_autoptr(GError) failure = NULL;
    if (error != NULL) {
        failure = g_error_copy(error);
        if (error_is(error, ERROR_UNCERTAIN))
            failure->code = ERROR_THROTTLED; /* The call that wanted the keys was never sent. */
    } else if (g_strcmp0(actual, wanted) != 0) {
        self->expires_at = 0;
        fail(&failure, ERROR_UNAUTHORIZED, "they are for account %.20s, and the fleet is in %s",
             actual != NULL ? actual : "unknown", wanted);
    }
    on_keys(self, self->offered, failure);
}

static void on_unchecked(void *data, json_t *keys, const GError *error)
{
    holder *self = data;
    if (error != NULL) {
        on_keys(self, NULL, error);
        return;
    }
    json_decref(self->offered);
    self->offered = json_incref(keys);
    aws_call call = {.api = AWS_STS, .region = self->region, .action = "GetCallerIdentity"};
    aws_link_call(self->ring->link, &call, keys, true, (completion){on_caller, self});
}

static void fetch_checked(holder *self, G_GNUC_UNUSED GError **error)
{
    keyring_get(self->ring, tree_get(self->fetching, "source"), self->region,
                (completion){on_unchecked, self});
}

static void fetch_web(holder *self, GError **error)
{
    g_autofree char *token = read_token(self->fetching, error);
    if (token == NULL)
        return;
    json_auto_t *params = json_copy(tree_get(self->fetching, "params"));
    tree_set_string(params, "WebIdentityToken", token);
    call_sts(self, "AssumeRoleWithWebIdentity", params, NULL);
}

static void fetch_process(holder *self, GError **error)
{
    g_auto(GStrv) argv = NULL;
    if (g_shell_parse_argv(tree_string(self->fetching, "command"), NULL, &argv, NULL))
        aws_link_run(self->ring->link, (const char *const *)argv, (completion){on_keys, self});
    else
        fail(error, ERROR_INVALID, "credential_process has unbalanced quotes");
}

static void fetch_container(holder *self, GError **error)
{
    g_autofree char *token = read_token(self->fetching, error);
    if (token != NULL && strpbrk(token, "\r\n") != NULL)
        fail(error, ERROR_INVALID, "the authorization token has more than one line");
    if (*error != NULL)
        return;
    json_auto_t *headers = json_pack("{ss*}", "authorization", token);
    aws_link_fetch(self->ring->link, "GET", tree_string(self->fetching, "url"), headers,
                   (completion){on_keys_text, self});
}

static void query_metadata(holder *self, const char *role, completion done)
{
    g_autofree char *url = g_strconcat(tree_string(self->fetching, "url"),
                                       "/latest/meta-data/iam/security-credentials/", role, NULL);
    aws_link_fetch(self->ring->link, "GET", url, self->session, done);
}

static void on_instance_role(void *data, json_t *text, const GError *error)
{
    if (error != NULL) {
        on_keys(data, NULL, error);
        return;
    }
    g_autofree char *line = g_strdup(json_string_value(text));
    g_autofree char *role = g_uri_escape_string(g_strstrip(line), "+=,@", false);
    query_metadata(data, role, (completion){on_keys_text, data});
}

static void on_instance_session(void *data, json_t *token, const GError *error)
{
    holder *self = data;
    if (error != NULL) {
        on_keys(self, NULL, error);
        return;
    }
    json_object_set(self->session, "x-aws-ec2-metadata-token", token);
    query_metadata(self, "", (completion){on_instance_role, self});
}

static void fetch_instance(holder *self, G_GNUC_UNUSED GError **error)
{
    g_autofree char *url =
        g_strconcat(tree_string(self->fetching, "url"), "/latest/api/token", NULL);
    json_auto_t *headers = json_pack("{ss}", "x-aws-ec2-metadata-token-ttl-seconds", "60");
    aws_link_fetch(self->ring->link, "PUT", url, headers, (completion){on_instance_session, self});
}

static void fetch_keys(holder *self, G_GNUC_UNUSED GError **error)
{
    on_keys(self, self->fetching, NULL);
}

/* Each either sets `error` or leads to on_keys. */
static const struct {
    const char *type;
    void (*fetch)(holder *self, GError **error);
} fetchers[] = {
    {"keys", fetch_keys},       {"role", fetch_role},           {"web", fetch_web},
    {"process", fetch_process}, {"container", fetch_container}, {"instance", fetch_instance},
    {"checked", fetch_checked},
};

static void fetch(holder *self)
{
    g_autoptr(GError) error = NULL;
    json_decref(self->fetching);
    self->fetching = tree_is(self->source, "type", "chain")
                         ? key_source_find(self->ring->environment, &error)
                         : json_incref(self->source);
    for (size_t i = 0; i < G_N_ELEMENTS(fetchers); i++) {
        if (tree_is(self->fetching, "type", fetchers[i].type)) {
            fetchers[i].fetch(self, &error);
            if (error != NULL)
                on_keys(self, NULL, error);
            return;
        }
    }
    if (error == NULL)
        fail(&error, ERROR_INVALID, "a setting is not valid UTF-8");
    on_keys(self, NULL, error);
}

static holder *holder_of(keyring *self, json_t *source, const char *region)
{
    g_autofree char *text = tree_dump_sorted(source);
    g_autofree char *name = g_strconcat(region, text, NULL);
    holder *found = g_hash_table_lookup(self->holders, name);
    if (found == NULL) {
        found = g_new(holder, 1);
        *found = (holder){self, json_incref(source), g_strdup(region), .session = json_object(),
                          .waiting = g_array_new(false, false, sizeof(completion))};
        g_hash_table_insert(self->holders, g_steal_pointer(&name), found);
    }
    return found;
}

void keyring_get(keyring *self, json_t *source, const char *region, completion done)
{
    holder *found = holder_of(self, source, region);
    if (loop_now(self->events) < found->renew_at) {
        complete(done, found->keys, NULL);
        return;
    }
    g_array_append_val(found->waiting, done);
    if (found->waiting->len == 1)
        fetch(found);
}
