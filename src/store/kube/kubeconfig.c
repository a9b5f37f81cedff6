#include "store/kube/kubeconfig.h"

#include <string.h>

#include "base/nonempty.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/yaml.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

/* Where each entry of a merged kubeconfig notes the folder of the file that it came from. */
#define FOLDER_KEY "drover-folder"

enum {
    SECRET_TEXT_LIMIT = 1 << 20
};

/* One named cluster or user. `folder` is NULL when it may not touch this machine. */
typedef struct {
    arena *memory;
    const json_t *fields;
    const char *folder;
} kubeconfig_entry;

static const char *text_of(const json_t *fields, const char *key)
{
    return nonempty_or(tree_string(fields, key), NULL);
}

/* Merging */

static void merge_section(json_t *merged, const json_t *file, const char *section,
                          const char *folder)
{
    json_t *by_name = tree_ensure_object(merged, section);
    tree_each(item, tree_get(file, section)) {
        const char *name = tree_string(item, "name");
        if (name != NULL && json_object_get(by_name, name) == NULL) {
            tree_set(item, FOLDER_KEY, folder != NULL ? json_string_nocheck(folder) : NULL);
            json_object_set(by_name, name, item);
        }
    }
}

/* The first definition of a name wins. */
static bool merge_text(json_t *merged, const char *text, size_t length, const char *folder,
                       GError **error)
{
    json_auto_t *file = yaml_parse(text, length, error);
    if (file == NULL)
        return false;
    if (!json_is_object(file) && !json_is_null(file))
        return fail(error, ERROR_INVALID, "this is not a kubeconfig");
    if (text_of(merged, "current-context") == NULL)
        tree_set_string(merged, "current-context", tree_string(file, "current-context"));
    merge_section(merged, file, "contexts", folder);
    merge_section(merged, file, "clusters", folder);
    merge_section(merged, file, "users", folder);
    return true;
}

static bool merge_file(json_t *merged, const char *path, GError **error)
{
    size_t length = 0;
    g_autofree char *text = text_read(path, &length, error);
    if (text == NULL)
        return false;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    if (merge_text(merged, text, length, folder, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static const json_t *find_named(const json_t *merged, const char *section, const char *name,
                                GError **error)
{
    const json_t *item = name != NULL ? json_object_get(tree_get(merged, section), name) : NULL;
    if (item == NULL)
        fail(error, ERROR_INVALID, "%s: there is none named \"%s\"", section, name ? name : "");
    return item;
}

/* Values */

static bool find_file(kubeconfig_entry from, const char *key, const char **path, GError **error)
{
    const char *given = text_of(from.fields, key);
    if (given == NULL)
        return true;
    if (from.folder == NULL)
        return fail(error, ERROR_FORBIDDEN, "%s: a kubeconfig from a Secret may read no file", key);
    *path = arena_text(from.memory, g_canonicalize_filename(given, from.folder));
    return true;
}

static bool read_file(arena *memory, const char *path, const char **text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    char *contents = NULL;
    if (!g_file_get_contents(path, &contents, NULL, &cause))
        return fail(error, ERROR_INVALID, "%s", cause->message);
    *text = arena_text(memory, contents);
    return true;
}

/* From "<key>-data", or else from the file that `key` names. */
static bool read_pem(kubeconfig_entry from, const char *key, const char **pem, GError **error)
{
    const char *path = NULL;
    const char *encoded = text_of(from.fields, arena_printf(from.memory, "%s-data", key));
    if (!find_file(from, key, &path, error))
        return false;
    if (encoded != NULL) {
        size_t length = 0;
        g_autofree guchar *bytes = g_base64_decode(encoded, &length);
        *pem = arena_text(from.memory, g_strndup((const char *)bytes, length));
    } else if (path == NULL) {
        return true;
    } else if (!read_file(from.memory, path, pem, error)) {
        return false;
    }
    return (*pem != NULL && strstr(*pem, "-----BEGIN ") != NULL) ||
           fail(error, ERROR_INVALID, "%s%s: expected PEM", key, encoded ? "-data" : "");
}

static bool read_server(kubeconfig *config, const char *server, GError **error)
{
    if (server == NULL)
        return fail(error, ERROR_INVALID, "server: is missing");
    char *url =
        arena_printf(config->memory, "%s%s", strstr(server, "://") ? "" : "https://", server);
    if (!g_regex_match_simple("^https?://[^/?#@\\s]+(/[^?#\\s]*)?\\z", url, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "server: expected a URL such as https://host:6443");
    for (char *end = url + strlen(url); end[-1] == '/'; end--)
        end[-1] = '\0';
    config->server = url;
    return true;
}

static bool read_cluster(kubeconfig *config, kubeconfig_entry cluster, GError **error)
{
    http_transport *transport = &config->transport;
    transport->server_name = text_of(cluster.fields, "tls-server-name");
    transport->insecure = tree_bool(cluster.fields, "insecure-skip-tls-verify");
    transport->proxy = text_of(cluster.fields, "proxy-url");
    /* With a path, libcurl would take a proxy for a socket of this machine. */
    if (transport->proxy != NULL && !g_regex_match_simple("^(https?|socks5h?)://[^/\\s]+/?\\z",
                                                          transport->proxy, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "proxy-url: expected http, https or socks5, and a host");
    if (!read_server(config, text_of(cluster.fields, "server"), error) ||
        !read_pem(cluster, "certificate-authority", &transport->ca_pem, error))
        return false;
    return !transport->insecure || transport->ca_pem == NULL ||
           fail(error, ERROR_INVALID,
                "insecure-skip-tls-verify: cannot be combined with a certificate authority");
}

static json_t *describe_cluster(const kubeconfig *config)
{
    const http_transport *transport = &config->transport;
    const char *ca = transport->ca_pem;
    g_autofree char *encoded = ca != NULL ? g_base64_encode((const guchar *)ca, strlen(ca)) : NULL;
    return json_pack("{ss ss* ss* ss* sb}", "server", config->server, "certificate-authority-data",
                     encoded, "tls-server-name", transport->server_name, "proxy-url",
                     transport->proxy, "insecure-skip-tls-verify", transport->insecure);
}

static json_t *plugin_variables(const kubeconfig *config, const json_t *plugin)
{
    json_t *variables = json_object();
    tree_each(variable, tree_get(plugin, "env"))
        json_object_set(variables, tree_string(variable, "name"), tree_get(variable, "value"));
    json_auto_t *request = json_pack("{ss* ss s{sb}}", "apiVersion", text_of(plugin, "apiVersion"),
                                     "kind", "ExecCredential", "spec", "interactive", false);
    if (tree_bool(plugin, "provideClusterInfo"))
        tree_set(request, "spec.cluster", describe_cluster(config));
    g_autofree char *text = tree_dump(request);
    json_object_set_new(variables, "KUBERNETES_EXEC_INFO", json_string(text));
    return variables;
}

static bool read_plugin(kubeconfig *config, kubeconfig_entry user, GError **error)
{
    kubeconfig_entry plugin = {user.memory, tree_get(user.fields, "exec"), user.folder};
    if (plugin.fields == NULL)
        return true;
    if (user.folder == NULL)
        return fail(error, ERROR_FORBIDDEN, "exec: a kubeconfig from a Secret may run no command");

    const json_t *arguments = tree_get(plugin.fields, "args");
    const char **argv = arena_array(user.memory, const char *, json_array_size(arguments) + 2);
    argv[0] = text_of(plugin.fields, "command");
    if (argv[0] == NULL)
        return fail(error, ERROR_INVALID, "exec.command: is missing");
    if (strchr(argv[0], '/') != NULL && !find_file(plugin, "command", &argv[0], error))
        return false;
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        argv[i + 1] = json_string_value(json_array_get(arguments, i));
        if (argv[i + 1] == NULL)
            return fail(error, ERROR_INVALID, "exec.args[%zu]: must be a string", i);
    }
    config->plugin.argv = argv;
    config->plugin.variables = arena_tree(user.memory, plugin_variables(config, plugin.fields));
    return true;
}

static void read_headers(json_t *headers, kubeconfig_entry user)
{
    const char *token = text_of(user.fields, "token"), *name = text_of(user.fields, "username");
    if (token != NULL) {
        g_autofree char *value = g_strchomp(g_strconcat("Bearer ", token, NULL));
        tree_set_string(headers, "authorization", value);
    } else if (name != NULL) {
        g_autofree char *pair = g_strconcat(name, ":", text_of(user.fields, "password"), NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        tree_set(headers, "authorization", json_sprintf("Basic %s", encoded));
    }
    tree_set_string(headers, "impersonate-user", text_of(user.fields, "as"));
    tree_set_string(headers, "impersonate-uid", text_of(user.fields, "as-uid"));
    tree_set(headers, "impersonate-group", json_incref(tree_get(user.fields, "as-groups")));
}

static bool read_user(kubeconfig *config, kubeconfig_entry user, GError **error)
{
    http_transport *transport = &config->transport;
    if (tree_get(user.fields, "auth-provider") != NULL)
        return fail(error, ERROR_INVALID, "auth-provider: is not supported; use an exec plugin");
    read_headers(config->headers, user);
    const char *token = NULL;
    if (!read_pem(user, "client-certificate", &transport->certificate_pem, error) ||
        !read_pem(user, "client-key", &transport->key_pem, error) ||
        !find_file(user, "tokenFile", &config->token_file, error) ||
        (config->token_file != NULL && !read_file(user.memory, config->token_file, &token, error)))
        return false;
    if ((transport->certificate_pem == NULL) != (transport->key_pem == NULL))
        return fail(error, ERROR_INVALID, "client-certificate and client-key must come together");
    if (!read_plugin(config, user, error))
        return false;
    /* As in client-go, a plugin runs only for a user who has no other credentials. */
    if (tree_get(config->headers, "authorization") != NULL || config->token_file != NULL ||
        transport->key_pem != NULL)
        config->plugin.argv = NULL;
    return true;
}

static bool read_named(kubeconfig *config, const json_t *merged, const json_t *context,
                       const char *key, bool (*read)(kubeconfig *, kubeconfig_entry, GError **),
                       GError **error)
{
    const char *name = text_of(context, key);
    const json_t *item = find_named(merged, arena_printf(config->memory, "%ss", key), name, error);
    if (item == NULL)
        return false;
    if (read(config,
             (kubeconfig_entry){config->memory, tree_get(item, key), tree_string(item, FOLDER_KEY)},
             error))
        return true;
    g_prefix_error(error, "%s \"%s\": ", key, name);
    return false;
}

static kubeconfig *read_current_context(json_t *merged, GError **error)
{
    arena *memory = arena_new();
    g_autoptr(kubeconfig) config = arena_array(memory, kubeconfig, 1);
    config->memory = memory;
    config->headers = arena_tree(memory, json_object());
    config->context = text_of(arena_tree(memory, json_incref(merged)), "current-context");
    if (config->context == NULL)
        return fail_null(error, ERROR_INVALID, "current-context: is not set");
    const json_t *named = find_named(merged, "contexts", config->context, error);
    const json_t *context = tree_get(named, "context");
    config->namespace = text_of(context, "namespace");
    if (named == NULL || !read_named(config, merged, context, "cluster", read_cluster, error))
        return NULL;
    /* As with kubectl, credentials never travel without TLS. */
    bool signs_in = text_of(context, "user") != NULL && g_str_has_prefix(config->server, "https:");
    if (signs_in && !read_named(config, merged, context, "user", read_user, error))
        return NULL;
    return g_steal_pointer(&config);
}

/* Sources */

static bool merge_service_account(json_t *merged, GError **error)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = g_getenv("KUBERNETES_SERVICE_PORT");
    if (host == NULL || port == NULL)
        return fail(error, ERROR_INVALID,
                    "there is no kubeconfig: give --kubeconfig, or set $KUBECONFIG");
    g_autofree char *namespace = NULL;
    (void)g_file_get_contents(SERVICE_ACCOUNT "/namespace", &namespace, NULL, NULL);
    json_t *server =
        json_sprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    json_auto_t *file =
        json_pack("{s[{ss s{so* ss}}] s[{ss s{ss}}] s[{ss s{ss ss ss*}}]}", "clusters", "name",
                  "pod", "cluster", "server", server, "certificate-authority", "ca.crt", "users",
                  "name", "pod", "user", "tokenFile", "token", "contexts", "name", "in-cluster",
                  "context", "cluster", "pod", "user", "pod", "namespace", namespace);
    tree_set_string(merged, "current-context", "in-cluster");
    tree_each_member(section, items, file)
        merge_section(merged, file, section, SERVICE_ACCOUNT);
    return true;
}

static bool merge_default_sources(json_t *merged, GError **error)
{
    const char *listed = g_getenv("KUBECONFIG");
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    bool is_listed = listed != NULL && *listed != '\0';
    g_auto(GStrv) paths = g_strsplit(is_listed ? listed : usual, ":", is_listed ? -1 : 1);
    for (char **path = paths; *path != NULL; path++) {
        if (g_file_test(*path, G_FILE_TEST_EXISTS) && !merge_file(merged, *path, error))
            return false;
    }
    if (json_object_size(merged) > 0)
        return true;
    return is_listed ? fail(error, ERROR_INVALID, "no file in $KUBECONFIG exists: %s", listed)
                     : merge_service_account(merged, error);
}

kubeconfig *kubeconfig_load(const char *path, GError **error)
{
    json_auto_t *merged = json_object();
    if (!(path != NULL ? merge_file(merged, path, error) : merge_default_sources(merged, error)))
        return NULL;
    kubeconfig *config = read_current_context(merged, error);
    g_prefix_error(error, "%s: ", path != NULL ? path : "kubeconfig");
    return config;
}

kubeconfig *kubeconfig_parse(const char *text, GError **error)
{
    json_auto_t *merged = json_object();
    size_t length = strlen(text);
    if (length > SECRET_TEXT_LIMIT)
        fail(error, ERROR_LIMIT, "the kubeconfig is larger than the limit of %d bytes",
             SECRET_TEXT_LIMIT);
    else if (!g_utf8_validate_len(text, length, NULL))
        fail(error, ERROR_INVALID, "the kubeconfig is not UTF-8 text");
    else if (merge_text(merged, text, length, NULL, error))
        return read_current_context(merged, error);
    return NULL;
}

void kubeconfig_free(kubeconfig *config)
{
    if (config != NULL)
        arena_free(config->memory);
}
