#include "providers/aws/client/key_source.h"

#include <string.h>

#include "base/nonempty.h"
#include "base/tree.h"
#include "cloud/login.h"
#include "providers/aws/client/wire.h"

#define SSO_SESSION "sso-session "

enum {
    LONGEST_PROFILE_CHAIN = 8
};

static json_t *keys_source(const char *id, const char *secret, const char *token, GError **error)
{
    json_t *source = json_pack("{ss ss ss ss*}", "type", "keys", "AccessKeyId", id,
                               "SecretAccessKey", secret, "SessionToken", token);
    if (source == NULL)
        fail(error, ERROR_INVALID, "an access key needs both its ID and its secret");
    return source;
}

static json_t *web_source(const char *role, const char *session, const char *file, GError **error)
{
    json_t *source = json_pack("{ssss s{ssss}}", "type", "web", "tokenFile", file, "params",
                               "RoleArn", role, "RoleSessionName", nonempty_or(session, "drover"));
    if (source == NULL)
        fail(error, ERROR_INVALID, "a web identity needs both a token file and a role ARN");
    return source;
}

static json_t *environment_source(char **environment, GError **error)
{
    return keys_source(login_variable(environment, "AWS_ACCESS_KEY_ID"),
                       login_variable(environment, "AWS_SECRET_ACCESS_KEY"),
                       login_variable(environment, "AWS_SESSION_TOKEN"), error);
}

/* The authorization token may cross only TLS, loopback, or the link to an ECS or EKS agent. */
static bool may_carry_token(const char *url)
{
    static const char *const hosts[] = {"localhost",      "::1",          "169.254.170.2",
                                        "169.254.170.23", "fd00:ec2::23", NULL};
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *host = uri != NULL ? g_uri_get_host(uri) : NULL;
    if (host == NULL)
        return false;
    bool is_loopback = g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127.");
    return g_str_equal(g_uri_get_scheme(uri), "https") || is_loopback ||
           g_strv_contains(hosts, host);
}

static char *container_url(char **environment)
{
    const char *path = login_variable(environment, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    return path != NULL
               ? g_strconcat("http://169.254.170.2", path, NULL)
               : g_strdup(login_variable(environment, "AWS_CONTAINER_CREDENTIALS_FULL_URI"));
}

static json_t *container_source(char **environment, GError **error)
{
    g_autofree char *url = container_url(environment);
    if (url == NULL || !may_carry_token(url))
        return fail_null(
            error, ERROR_INVALID,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or name the loopback or an agent");
    return json_pack("{ssss ss* ss*}", "type", "container", "url", url, "token",
                     login_variable(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN"), "tokenFile",
                     login_variable(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"));
}

static json_t *instance_source(char **environment, GError **error)
{
    if (login_switch(environment, "AWS_EC2_METADATA_DISABLED"))
        return fail_null(error, ERROR_UNAUTHORIZED,
                         "none are set: see AWS_PROFILE or AWS_ACCESS_KEY_ID");
    const char *url = nonempty_or(login_variable(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
                                  "http://169.254.169.254");
    int length = (int)strlen(url) - g_str_has_suffix(url, "/");
    return json_pack("{ss ss#}", "type", "instance", "url", url, length);
}

/* `section` is the text between the brackets. NULL if it is not a profile's. An SSO session is kept
 * among the profiles, under its whole heading. */
static json_t *profile_of(json_t *profiles, char *section, bool is_config)
{
    g_strstrip(section);
    if (is_config && g_str_has_prefix(section, "profile "))
        section = g_strchug(section + strlen("profile "));
    else if (is_config && !g_str_equal(section, "default") &&
             !g_str_has_prefix(section, SSO_SESSION))
        return NULL;
    if (json_object_get(profiles, section) == NULL)
        json_object_set_new(profiles, section, json_object());
    return json_object_get(profiles, section);
}

/* GKeyFile refuses these files' semicolon comments, and quotes the line when it does. */
static void read_profiles(json_t *profiles, const char *path, bool is_config)
{
    g_autofree char *text = NULL;
    if (path == NULL || !g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(g_str_has_prefix(text, "\uFEFF") ? text + 3 : text, "\n", -1);
    json_t *profile = NULL;
    size_t parent_indent = G_MAXSIZE; /* Of a key such as "s3 =", whose settings follow it. */
    for (char **next = lines; *next != NULL; next++) {
        size_t indent = strspn(*next, " \t");
        char *line = g_strstrip(*next);
        char *mark = strchr(line, *line == '[' ? ']' : '=');
        if (mark == NULL || *line == '#' || *line == ';' || indent > parent_indent)
            continue;
        parent_indent = *mark == '=' && mark[1] == '\0' ? indent : G_MAXSIZE;
        *mark = '\0';
        g_autofree char *key = g_strchomp(g_ascii_strdown(line, -1));
        if (*line == '[')
            profile = profile_of(profiles, line + 1, is_config);
        else if (*g_strchug(mark + 1) != '\0')
            json_object_set_new(profile, key, json_string(mark + 1));
    }
}

static json_t *load_profiles(char **environment)
{
    static const struct {
        const char *variable, *name;
        bool is_config;
    } files[] = {{"AWS_CONFIG_FILE", "config", true},
                 {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}};

    json_t *profiles = json_object();
    const char *home = login_variable(environment, "HOME");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *usual = home ? g_build_filename(home, ".aws", files[i].name, NULL) : NULL;
        const char *path = nonempty_or(login_variable(environment, files[i].variable), usual);
        read_profiles(profiles, path, files[i].is_config);
    }
    return profiles;
}

static bool names_a_source(const json_t *profile)
{
    static const char *const keys[] = {"role_arn",    "aws_access_key_id", "credential_process",
                                       "sso_session", "sso_start_url",     "login_session",
                                       NULL};
    tree_each_member(key, value, profile) {
        if (g_strv_contains(keys, key))
            return true;
    }
    return false;
}

/* The AWS CLI names a session's file by a digest. `folder` is under ~/.aws. */
static char *cache_file(char **environment, const char *chosen_folder, const char *folder,
                        GChecksumType digest, const char *session)
{
    g_autofree char *name = g_compute_checksum_for_string(digest, session, -1);
    if (chosen_folder != NULL)
        return g_strdup_printf("%s/%s.json", chosen_folder, name);
    return g_strdup_printf("%s/.aws/%s/cache/%s.json",
                           nonempty_or(login_variable(environment, "HOME"), ""), folder, name);
}

/* An older profile has the session's settings in itself. */
static json_t *sso_source(char **environment, const json_t *profiles, const char *name,
                          GError **error)
{
    const json_t *profile = json_object_get(profiles, name);
    const char *session_name = tree_string(profile, "sso_session");
    g_autofree char *heading = g_strconcat(SSO_SESSION, session_name, NULL);
    const json_t *session = session_name != NULL ? json_object_get(profiles, heading) : profile;
    const char *region = tree_string(session, "sso_region");
    const char *cache_key = nonempty_or(session_name, tree_string(session, "sso_start_url"));
    g_autofree char *file = cache_file(environment, NULL, "sso", G_CHECKSUM_SHA1, cache_key);
    json_t *source = json_pack(
        "{ss ss ss ss s{ss ss}}", "type", "sso", "profile", name, "cacheFile", file, "region",
        aws_region_is_valid(region) ? region : NULL, "params", "account_id",
        tree_string(profile, "sso_account_id"), "role_name", tree_string(profile, "sso_role_name"));
    if (source == NULL)
        fail(error, ERROR_INVALID,
             "single sign-on needs sso_account_id, sso_role_name and the session's sso_region");
    return source;
}

static json_t *login_source(char **environment, const char *name, const char *session)
{
    g_autofree char *file =
        cache_file(environment, login_variable(environment, "AWS_LOGIN_CACHE_DIRECTORY"), "login",
                   G_CHECKSUM_SHA256, session);
    return json_pack("{ss ss ss}", "type", "login", "profile", name, "cacheFile", file);
}

/* What a profile holds itself, leaving its role aside. */
static json_t *own_source(char **environment, const json_t *profiles, const char *name,
                          GError **error)
{
    const json_t *profile = json_object_get(profiles, name);
    const char *command = tree_string(profile, "credential_process");
    const char *id = tree_string(profile, "aws_access_key_id");
    if (id != NULL)
        return keys_source(id, tree_string(profile, "aws_secret_access_key"),
                           tree_string(profile, "aws_session_token"), error);
    if (command != NULL)
        return json_pack("{ssss}", "type", "process", "command", command);
    if (tree_string(profile, "sso_session") != NULL ||
        tree_string(profile, "sso_start_url") != NULL)
        return sso_source(environment, profiles, name, error);
    if (tree_string(profile, "login_session") != NULL)
        return login_source(environment, name, tree_string(profile, "login_session"));
    return fail_null(error, ERROR_INVALID, "it has no keys, role, session or credential_process");
}

static json_t *profile_source(char **environment, const json_t *profiles, const char *name,
                              int depth, GError **error);

static json_t *role_signer(char **environment, const json_t *profiles, const char *name, int depth,
                           GError **error)
{
    const json_t *profile = json_object_get(profiles, name);
    const char *parent = tree_string(profile, "source_profile");
    if (g_strcmp0(parent, name) == 0)
        return own_source(environment, profiles, name, error);
    if (parent != NULL)
        return profile_source(environment, profiles, parent, depth + 1, error);
    if (tree_is(profile, "credential_source", "Environment"))
        return environment_source(environment, error);
    if (tree_is(profile, "credential_source", "EcsContainer"))
        return container_source(environment, error);
    if (tree_is(profile, "credential_source", "Ec2InstanceMetadata"))
        return instance_source(environment, error);
    return fail_null(error, ERROR_INVALID,
                     "role_arn needs a source_profile or a credential_source");
}

static json_t *role_source(const json_t *profile, json_t *signer)
{
    const char *session = nonempty_or(tree_string(profile, "role_session_name"), "drover");
    return json_pack("{ss so s{ss ss ss* ss*}}", "type", "role", "source", signer, "params",
                     "RoleArn", tree_string(profile, "role_arn"), "RoleSessionName", session,
                     "ExternalId", tree_string(profile, "external_id"), "DurationSeconds",
                     tree_string(profile, "duration_seconds"));
}

static json_t *profile_source(char **environment, const json_t *profiles, const char *name,
                              int depth, GError **error)
{
    const json_t *profile = json_object_get(profiles, name);
    const char *role = tree_string(profile, "role_arn");
    const char *token_file = tree_string(profile, "web_identity_token_file");
    json_t *source = NULL;
    if (profile == NULL)
        fail(error, ERROR_INVALID, "it is in neither the config file nor the credentials file");
    else if (depth > LONGEST_PROFILE_CHAIN)
        fail(error, ERROR_INVALID, "source_profile goes round in a circle");
    else if (role == NULL)
        source = own_source(environment, profiles, name, error);
    else if (token_file != NULL)
        source = web_source(role, tree_string(profile, "role_session_name"), token_file, error);
    else if ((source = role_signer(environment, profiles, name, depth, error)) != NULL)
        source = role_source(profile, source);

    if (source == NULL)
        g_prefix_error(error, "profile %s: ", name);
    return source;
}

static const char *chosen_profile(char **environment)
{
    return nonempty_or(login_variable(environment, "AWS_PROFILE"),
                       login_variable(environment, "AWS_DEFAULT_PROFILE"));
}

char **environment_with_profile(char **environment)
{
    static const char *const settings[][2] = {{"endpoint_url", "AWS_ENDPOINT_URL"},
                                              {"ca_bundle", "AWS_CA_BUNDLE"},
                                              {"use_fips_endpoint", "AWS_USE_FIPS_ENDPOINT"}};
    json_auto_t *profiles = load_profiles(environment);
    const json_t *profile =
        json_object_get(profiles, nonempty_or(chosen_profile(environment), "default"));
    char **filled = g_strdupv(environment);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *value = tree_string(profile, settings[i][0]);
        if (value != NULL && login_variable(filled, settings[i][1]) == NULL)
            filled = g_environ_setenv(filled, settings[i][1], value, true);
    }
    return filled;
}

json_t *key_source_find(char **environment, GError **error)
{
    if (login_variable(environment, "AWS_ACCESS_KEY_ID") != NULL)
        return environment_source(environment, error);

    const char *token_file = login_variable(environment, "AWS_WEB_IDENTITY_TOKEN_FILE");
    if (token_file != NULL)
        return web_source(login_variable(environment, "AWS_ROLE_ARN"),
                          login_variable(environment, "AWS_ROLE_SESSION_NAME"), token_file, error);

    json_auto_t *profiles = load_profiles(environment);
    const char *chosen = chosen_profile(environment);
    if (chosen != NULL || names_a_source(json_object_get(profiles, "default")))
        return profile_source(environment, profiles, nonempty_or(chosen, "default"), 0, error);

    g_autofree char *agent = container_url(environment);
    return agent != NULL ? container_source(environment, error)
                         : instance_source(environment, error);
}
