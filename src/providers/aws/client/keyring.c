#include "providers/aws/client/keyring.h"

#include <string.h>

#include "base/nonempty.h"
#include "base/tree.h"
#include "providers/aws/client/key_source.h"

#define SESSION_MARGIN MINUTES(5) /* The AWS CLI renews a session that has less left. */
#define LAST_MILLISECOND G_GINT64_CONSTANT(253402300799000) /* Of the year 9999. */

typedef struct key_fetch key_fetch;

/* Goes on from the result of the step before, or ends in deliver or give_up. */
typedef void (*fetch_step)(key_fetch *self, json_t *result);

struct key_fetch {
    keyring *ring;
    token_entry *entry;
    arena *memory;
    json_t *access;
    json_t *source;  /* For a chain, what it led to. */
    json_t *offered; /* Keys whose account STS is being asked for. */
    json_t *session; /* Headers for the metadata service. */
    fetch_step next;
};

static void give_up(key_fetch *self, const GError *error)
{
    g_autoptr(GError) failure = g_error_copy(error);
    const char *type = tree_string(self->source, "type");
    if (g_strcmp0(type, "instance") == 0)
        g_prefix_error(&failure, "none are set, and the instance metadata service gave none: ");
    else if (type != NULL && !g_str_equal(type, "checked"))
        g_prefix_error(&failure, "%s: ", type);
    if (self->offered != NULL && error_is(error, ERROR_UNCERTAIN))
        failure->code = ERROR_THROTTLED; /* The call that wanted the keys was never sent. */
    token_cache_fill(self->entry, NULL, 0, failure);
}

static void refuse(key_fetch *self, const char *why)
{
    g_autoptr(GError) error = error_new(ERROR_UNAUTHORIZED, "%s", why);
    give_up(self, error);
}

static void on_step(void *data, json_t *result, const GError *error)
{
    key_fetch *self = data;
    if (error != NULL)
        give_up(self, error);
    else
        self->next(self, result);
}

static completion then(key_fetch *self, fetch_step next)
{
    self->next = next;
    return (completion){on_step, self};
}

static void deliver(key_fetch *self, json_t *reply)
{
    const json_t *given = tree_get(reply, "Credentials") ? tree_get(reply, "Credentials") : reply;
    const char *token = tree_string(given, tree_get(given, "Token") ? "Token" : "SessionToken");
    json_auto_t *keys =
        json_pack("{ss ss ss* ss*}", "AccessKeyId", tree_string(given, "AccessKeyId"),
                  "SecretAccessKey", tree_string(given, "SecretAccessKey"), "SessionToken", token,
                  "Expiration", tree_string(given, "Expiration"));

    /* Keys with no expiry are read again too, as a file may have been given new ones. */
    instant expiry = instant_parse(tree_string(given, "Expiration"));
    GTimeSpan lifetime = expiry != 0 ? expiry - loop_now(self->ring->events) : MINUTES(30);
    if (keys == NULL)
        refuse(self, "the reply has no AccessKeyId and SecretAccessKey");
    else
        token_cache_fill(self->entry, keys, lifetime, NULL);
}

static void deliver_text(key_fetch *self, json_t *text)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *reply = tree_parse(json_string_value(text), json_string_length(text), &error);
    complete(then(self, deliver), reply, error);
}

static void call_sts(key_fetch *self, const char *action, const json_t *params, const json_t *keys,
                     fetch_step next)
{
    aws_call call = {AWS_STS, tree_string(self->access, "region"), action, params};
    aws_link_call(self->ring->link, &call, keys, true, then(self, next));
}

static void assume_role(key_fetch *self, json_t *keys)
{
    call_sts(self, "AssumeRole", tree_get(self->source, "params"), keys, deliver);
}

static void check_account(key_fetch *self, json_t *caller)
{
    const char *wanted = tree_string(self->source, "account");
    const char *actual = nonempty_or(tree_string(caller, "Account"), "unknown");
    if (g_str_equal(actual, wanted)) {
        deliver(self, self->offered);
        return;
    }
    token_cache_forget(self->ring->cache, self->access);
    refuse(self, arena_printf(self->memory, "they are for account %.20s, and the fleet is in %s",
                              actual, wanted));
}

static void identify_caller(key_fetch *self, json_t *keys)
{
    self->offered = arena_tree(self->memory, json_incref(keys));
    call_sts(self, "GetCallerIdentity", NULL, keys, check_account);
}

static void get_inner_keys(key_fetch *self, fetch_step next)
{
    json_auto_t *access = json_pack("{sO sO}", "region", tree_get(self->access, "region"), "source",
                                    tree_get(self->source, "source"));
    token_cache_get(self->ring->cache, access, then(self, next));
}

static void assume_web_role(key_fetch *self, const char *token)
{
    json_auto_t *params = json_copy(tree_get(self->source, "params"));
    tree_set_string(params, "WebIdentityToken", token);
    call_sts(self, "AssumeRoleWithWebIdentity", params, NULL, deliver);
}

static void run_process(key_fetch *self)
{
    g_auto(GStrv) argv = NULL;
    if (g_shell_parse_argv(tree_string(self->source, "command"), NULL, &argv, NULL))
        aws_link_run(self->ring->link, (const char *const *)argv, then(self, deliver));
    else
        refuse(self, "credential_process has unbalanced quotes");
}

/* Sessions of the AWS CLI. drover reads the CLI's cache, and leaves it to the CLI to renew a
 * session, as that uses up a refresh token in the same file. */

static void on_exported(void *data, json_t *keys, const GError *error)
{
    key_fetch *self = data;
    if (error == NULL || error_is(error, ERROR_CANCELLED)) {
        complete(then(self, deliver), keys, error);
        return;
    }
    refuse(self, arena_printf(self->memory,
                              "the session needs renewing, which the AWS CLI did not do (%s): run "
                              "`aws %s --profile %s`",
                              error->message,
                              tree_is(self->source, "type", "sso") ? "sso login" : "login",
                              tree_string(self->source, "profile")));
}

static void renew_session(key_fetch *self)
{
    const char *profile =
        arena_printf(self->memory, "--profile=%s", tree_string(self->source, "profile"));
    const char *const argv[] = {"aws",   "configure",        "export-credentials",
                                profile, "--format=process", NULL};
    aws_link_run(self->ring->link, argv, (completion){on_exported, self});
}

/* NULL unless the time at `expiry_path` is still some minutes off. */
static const json_t *read_session(key_fetch *self, const char *expiry_path)
{
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(tree_string(self->source, "cacheFile"), &text, &length, NULL))
        return NULL;
    const json_t *session = arena_tree(self->memory, tree_parse(text, length, NULL));
    instant expiry = instant_parse(tree_string(session, expiry_path));
    return expiry > loop_now(self->ring->events) + SESSION_MARGIN ? session : NULL;
}

static void deliver_camel_case(key_fetch *self, const json_t *keys, const char *expiry)
{
    json_auto_t *spelt =
        json_pack("{ss* ss* ss* ss}", "AccessKeyId", tree_string(keys, "accessKeyId"),
                  "SecretAccessKey", tree_string(keys, "secretAccessKey"), "SessionToken",
                  tree_string(keys, "sessionToken"), "Expiration", expiry);
    deliver(self, spelt);
}

static void deliver_role_keys(key_fetch *self, json_t *reply)
{
    const json_t *keys = tree_get(reply, "roleCredentials");
    instant expiry = MILLISECONDS(CLAMP(tree_int(keys, "expiration", 0), 0, LAST_MILLISECOND));
    deliver_camel_case(self, keys, instant_format(expiry).text);
}

static void use_sso_session(key_fetch *self)
{
    const char *token = tree_string(read_session(self, "expiresAt"), "accessToken");
    json_auto_t *headers = json_pack("{ss*}", "x-amz-sso_bearer_token", token);
    aws_call call = {AWS_SSO, tree_string(self->source, "region"), "GetRoleCredentials",
                     tree_get(self->source, "params"), headers};
    if (token != NULL)
        aws_link_call(self->ring->link, &call, NULL, true, then(self, deliver_role_keys));
    else
        renew_session(self);
}

static void use_login_session(key_fetch *self)
{
    const json_t *keys = tree_get(read_session(self, "accessToken.expiresAt"), "accessToken");
    if (keys != NULL)
        deliver_camel_case(self, keys, tree_string(keys, "expiresAt"));
    else
        renew_session(self);
}

/* Agents and the metadata service */

static void call_agent(key_fetch *self, const char *token)
{
    json_auto_t *headers = json_pack("{ss*}", "authorization", token);
    if (token != NULL && strpbrk(token, "\r\n") != NULL)
        refuse(self, "the authorization token has more than one line");
    else
        aws_link_fetch(self->ring->link, "GET", tree_string(self->source, "url"), headers,
                       then(self, deliver_text));
}

static void get_metadata(key_fetch *self, const char *role, fetch_step next)
{
    g_autofree char *url = g_strconcat(tree_string(self->source, "url"),
                                       "/latest/meta-data/iam/security-credentials/", role, NULL);
    aws_link_fetch(self->ring->link, "GET", url, self->session, then(self, next));
}

static void get_instance_keys(key_fetch *self, json_t *text)
{
    g_autofree char *line = g_strdup(json_string_value(text));
    g_autofree char *role = g_uri_escape_string(g_strstrip(line), "+=,@", false);
    get_metadata(self, role, deliver_text);
}

static void get_instance_role(key_fetch *self, json_t *token)
{
    self->session = arena_tree(self->memory, json_pack("{sO}", "x-aws-ec2-metadata-token", token));
    get_metadata(self, "", get_instance_keys);
}

static void open_metadata_session(key_fetch *self)
{
    g_autofree char *url = g_strconcat(tree_string(self->source, "url"), "/latest/api/token", NULL);
    json_auto_t *headers = json_pack("{ss}", "x-aws-ec2-metadata-token-ttl-seconds", "60");
    aws_link_fetch(self->ring->link, "PUT", url, headers, then(self, get_instance_role));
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

void keyring_fetch(void *ring, token_entry *entry, json_t *access, arena *memory)
{
    key_fetch *self = arena_array(memory, key_fetch, 1);
    *self = (key_fetch){.ring = ring,
                        .entry = entry,
                        .memory = memory,
                        .access = access,
                        .source = tree_get(access, "source")};
    g_autoptr(GError) error = NULL;
    if (tree_is(self->source, "type", "chain"))
        self->source = arena_tree(memory, key_source_find(self->ring->environment, &error));
    g_autofree char *token = read_token(self->source, &error);

    if (error != NULL)
        give_up(self, error);
    else if (tree_is(self->source, "type", "keys"))
        deliver(self, self->source);
    else if (tree_is(self->source, "type", "role"))
        get_inner_keys(self, assume_role);
    else if (tree_is(self->source, "type", "checked"))
        get_inner_keys(self, identify_caller);
    else if (tree_is(self->source, "type", "web"))
        assume_web_role(self, token);
    else if (tree_is(self->source, "type", "process"))
        run_process(self);
    else if (tree_is(self->source, "type", "sso"))
        use_sso_session(self);
    else if (tree_is(self->source, "type", "login"))
        use_login_session(self);
    else if (tree_is(self->source, "type", "container"))
        call_agent(self, token);
    else if (tree_is(self->source, "type", "instance"))
        open_metadata_session(self);
    else
        refuse(self, "a setting is not valid UTF-8");
}
