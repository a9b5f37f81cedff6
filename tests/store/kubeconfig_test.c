#include <stdio.h>
#include <string.h>

#include "base/tree.h"
#include "store/kube/kubeconfig.h"

static char *config_with(const char *cluster, const char *user)
{
    return g_strdup_printf("current-context: c\n"
                           "contexts: [{name: c, context: {cluster: k, user: u, namespace: ns}}]\n"
                           "clusters: [{name: k, cluster: {%s}}]\n"
                           "users: [{name: u, user: {%s}}]\n",
                           cluster, user);
}

#define SERVER "server: 'https://api.example:6443/base/'"

static const struct refusal {
    const char *name, *cluster, *user, *message;
} refusals[] = {
    {"exec", SERVER, "exec: {command: helper}", "*exec: *may run no command"},
    {"token-file", SERVER, "tokenFile: token", "*tokenFile: *may read no file"},
    {"key-file", SERVER, "client-key: key.pem", "*client-key: *may read no file"},
    {"certificate-file", SERVER, "client-certificate: c.pem", "*may read no file"},
    {"authority-file", SERVER ", certificate-authority: ca.pem", "", "*may read no file"},
    {"auth-provider", SERVER, "auth-provider: {name: oidc}", "*use an exec plugin"},
    {"no-server", "", "", "cluster \"k\": server: is missing"},
    {"other-scheme", "server: 'ftp://api.example'", "", "*server: expected a URL*"},
    {"password-in-url", "server: 'https://me:hunter2@api.example'", "", "*expected a URL*"},
    {"proxy-with-path", SERVER ", proxy-url: 'socks5://proxy.example/a'", "", "*proxy-url: *"},
    {"not-pem", SERVER, "client-key-data: hunter2", "*client-key-data: expected PEM"},
    {"not-yaml", SERVER, "token: 'hunter2", "*line *"},
};

static void test_refusal(const void *data)
{
    const struct refusal *row = data;
    g_autofree char *text = config_with(row->cluster, row->user);
    g_autoptr(GError) error = NULL;
    g_assert_null(kubeconfig_parse(text, &error));
    g_assert_true(g_pattern_match_simple(row->message, error->message));
    g_assert_null(strstr(error->message, "hunter2"));
}

static void test_values(void)
{
    g_autofree char *text =
        config_with(SERVER ", tls-server-name: inner", "token: abc, as: jo, as-groups: [a, b]");
    g_autoptr(kubeconfig) config = kubeconfig_parse(text, NULL);
    g_assert_cmpstr(config->server, ==, "https://api.example:6443/base");
    g_assert_cmpstr(config->namespace, ==, "ns");
    g_assert_cmpstr(config->transport.server_name, ==, "inner");
    g_autofree char *headers = tree_dump_sorted(config->headers);
    g_assert_cmpstr(headers, ==,
                    "{\"authorization\":\"Bearer abc\",\"impersonate-group\":[\"a\",\"b\"],"
                    "\"impersonate-user\":\"jo\"}");
}

static void test_no_credentials_without_tls(void)
{
    g_autofree char *text = config_with("server: 'http://api.example'", "token: abc");
    g_autoptr(kubeconfig) config = kubeconfig_parse(text, NULL);
    g_assert_cmpuint(json_object_size(config->headers), ==, 0);
}

static char *save(const char *folder, const char *name, const char *text)
{
    char *path = g_build_filename(folder, name, NULL);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

static void test_credentials_come_before_a_plugin(void)
{
    static const char *const users[] = {
        "token: abc",
        "username: jo, password: abc",
        "client-certificate-data: LS0tLS1CRUdJTiBY, client-key-data: LS0tLS1CRUdJTiBY",
    };
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(users); i++) {
        g_autofree char *user = g_strconcat(users[i], ", exec: {command: 'false'}", NULL);
        g_autofree char *text = config_with(SERVER, user);
        g_autofree char *path = save(folder, "config", text);
        g_autoptr(kubeconfig) config = kubeconfig_load(path, NULL);
        g_assert_cmpint(remove(path), ==, 0);
        g_assert_nonnull(config);
        g_assert_null(config->plugin.argv);
    }
    g_assert_cmpint(remove(folder), ==, 0);
}

static void test_merging(void)
{
    g_autofree char *here = g_dir_make_tmp(NULL, NULL), *there = g_dir_make_tmp(NULL, NULL);
    g_autofree char *text = config_with(SERVER, "tokenFile: token, exec: {command: ./helper}");
    g_autofree char *plugin_text = config_with(SERVER, "exec: {command: ./helper}");
    g_autofree char *third = save(here, "third", plugin_text);
    g_autofree char *token = save(here, "token", "abc\n");
    g_autofree char *second = save(here, "second", text);
    g_autofree char *first =
        save(there, "first",
             "\xef\xbb\xbf"
             "clusters:\r\n- name: k\r\n  cluster: {server: first.example}\r\n");
    g_autofree char *list = g_strjoin(":", first, "absent", "", second, NULL);
    g_setenv("KUBECONFIG", list, true);

    g_autoptr(kubeconfig) config = kubeconfig_load(NULL, NULL);
    g_assert_cmpstr(config->server, ==, "https://first.example");
    g_assert_cmpstr(config->token_file, ==, token);
    g_assert_null(config->plugin.argv);
    g_autoptr(kubeconfig) with_plugin = kubeconfig_load(third, NULL);
    g_assert_true(g_str_has_prefix(with_plugin->plugin.argv[0], here));

    g_autoptr(GError) error = NULL;
    g_assert_null(kubeconfig_load(first, &error));
    g_assert_true(g_str_has_suffix(error->message, "first: current-context: is not set"));

    const char *made[] = {token, first, second, third, here, there};
    for (size_t i = 0; i < G_N_ELEMENTS(made); i++)
        g_assert_cmpint(remove(made[i]), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autofree char *name = g_strconcat("/kubeconfig/secret-refuses/", refusals[i].name, NULL);
        g_test_add_data_func(name, &refusals[i], test_refusal);
    }
    g_test_add_func("/kubeconfig/values", test_values);
    g_test_add_func("/kubeconfig/no-credentials-without-tls", test_no_credentials_without_tls);
    g_test_add_func("/kubeconfig/credentials-come-before-a-plugin",
                    test_credentials_come_before_a_plugin);
    g_test_add_func("/kubeconfig/merging", test_merging);
    return g_test_run();
}
