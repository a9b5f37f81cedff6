#include "providers/azure/client/token.h"

#include <string.h>

#include "base/nonempty.h"
#include "cloud/login.h"
#include "cloud/retry.h"
#include "io/process.h"
#include "providers/azure/client/keys.h"
#include "providers/azure/client/reply.h"

#define USUAL_TOKEN_FILE "/var/run/secrets/azure/tokens/azure-identity-token"
#define METADATA_SERVICE "http://169.254.169.254"
#define JWT_ASSERTION "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

enum {
    RENEWAL_MARGIN_SECONDS = 300,
    CLI_TIMEOUT_SECONDS = 60,
    REPLY_LIMIT = 1 << 20,
};

typedef struct {
    const azure_options *options;
    token_entry *entry;
    retry *exchange;
    process *helper;
} login;

char *azure_address(const azure_options *options, const char *variable, const char *usual)
{
    const char *url = nonempty_or(login_variable(options->environment, variable), usual);
    return g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
}

static void give_up(login *self, error_code code, const char *why)
{
    g_autoptr(GError) error = NULL;
    fail(&error, code, "cannot log in to Azure: %s", why);
    token_cache_fill(self->entry, NULL, 0, error);
}

static void deliver(login *self, json_t *token, gint64 lifetime_seconds)
{
    if (json_is_string(token))
        token_cache_fill(self->entry, token, SECONDS(CLAMP(lifetime_seconds, 0, 24 * 3600)), NULL);
    else
        give_up(self, ERROR_FAILED, "the reply holds no token");
}

static void on_reply(void *data, const http_response *response, const GError *error)
{
    login *self = data;
    self->exchange = NULL;
    if (error != NULL) {
        /* Whatever went wrong here, the call that needed the token was never sent. */
        give_up(self, response && response->status / 100 == 4 ? ERROR_UNAUTHORIZED : ERROR_FAILED,
                error->message);
    } else {
        json_auto_t *reply = tree_parse(response->body->str, response->body->len, NULL);
        const char *as_text = tree_string(reply, "expires_in"); /* From the metadata service. */
        deliver(self, tree_get(reply, "access_token"),
                as_text ? g_ascii_strtoll(as_text, NULL, 10) : tree_int(reply, "expires_in", 0));
    }
}

static void on_cli_output(void *data, json_t *output, const GError *error)
{
    login *self = data;
    self->helper = NULL;
    if (error != NULL) {
        g_autofree char *why = g_strconcat(
            error->message, "; run `az login`, or give the cluster an identityRef", NULL);
        give_up(self, ERROR_UNAUTHORIZED, why);
    } else {
        /* Older versions give only a local time with no zone: ask those again soon. */
        gint64 now = loop_now(self->options->events) / SECONDS(1);
        gint64 end = tree_int(output, "expires_on", now + RENEWAL_MARGIN_SECONDS);
        deliver(self, tree_get(output, "accessToken"), MAX(end, now) - now);
    }
}

static void send_request(login *self, http_request request)
{
    retry_policy policy = {self->options->events, self->options->http, azure_accept, true};
    request.reply_limit = REPLY_LIMIT;
    self->exchange = retry_send(&policy, &request, on_reply, self);
}

static void add_parameter(GString *form, const char *name, const char *value)
{
    g_string_append_printf(form, "&%s=", name);
    g_string_append_uri_escaped(form, value, NULL, false);
}

static void ask_metadata_service(login *self, const azure_credentials *credentials,
                                 const char *resource)
{
    g_autofree char *host =
        azure_address(self->options, "AZURE_POD_IDENTITY_AUTHORITY_HOST", METADATA_SERVICE);
    g_autoptr(GString) url = g_string_new(host);
    g_string_append(url, "/metadata/identity/oauth2/token?api-version=2018-02-01");
    add_parameter(url, "resource", resource);
    if (credentials->client != NULL)
        add_parameter(url, "client_id", credentials->client);
    json_auto_t *headers = json_pack("{ss}", "metadata", "true");
    send_request(self, (http_request){"GET", url->str, headers, .transport.proxy = ""});
}

static void ask_cli(login *self, const char *resource, const char *subscription)
{
    const char *const argv[] = {"az",
                                "account",
                                "get-access-token",
                                "--output",
                                "json",
                                "--resource",
                                resource,
                                subscription != NULL ? "--subscription" : NULL,
                                subscription,
                                NULL};
    self->helper = process_run_json(self->options->events, argv, NULL, SECONDS(CLI_TIMEOUT_SECONDS),
                                    (completion){on_cli_output, self});
}

/* Files are read anew each time, as they are rotated. */
static GBytes *read_proof(const login *self, const azure_credentials *credentials, GError **error)
{
    const char *path = credentials->certificate_path;
    if (credentials->proof == PROOF_WORKLOAD_IDENTITY) {
        path = login_variable(self->options->environment, "AZURE_FEDERATED_TOKEN_FILE");
        path = path != NULL ? path : USUAL_TOKEN_FILE;
    }
    gsize length = 0;
    if (path == NULL) {
        guchar *decoded = g_base64_decode(credentials->secret ? credentials->secret : "", &length);
        return g_bytes_new_take(decoded, length);
    }
    char *contents = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(path, &contents, &length, NULL)) {
        fail(error, ERROR_UNAUTHORIZED, "cannot read the file %s", path);
        return NULL;
    }
    return g_bytes_new_take(contents, length);
}

/* Without the line end that editors and `echo` leave. */
static char *trimmed_text(GBytes *bytes)
{
    gsize length = 0;
    const char *text = g_bytes_get_data(bytes, &length);
    return g_strstrip(g_strndup(length > 0 ? text : "", length));
}

static bool add_proof(const login *self, GString *form, const azure_credentials *credentials,
                      const char *url, GError **error)
{
    g_autoptr(GBytes) material = read_proof(self, credentials, error);
    if (material == NULL)
        return false;
    g_autofree char *proof = credentials->proof == PROOF_CERTIFICATE
                                 ? azure_sign_assertion(material, credentials->client, url,
                                                        loop_now(self->options->events), error)
                                 : trimmed_text(material);
    if (proof == NULL)
        return false;
    bool is_secret = credentials->proof == PROOF_SECRET;
    if (!is_secret)
        add_parameter(form, "client_assertion_type", JWT_ASSERTION);
    add_parameter(form, is_secret ? "client_secret" : "client_assertion", proof);
    return true;
}

static void ask_directory(login *self, const azure_credentials *credentials, const char *resource,
                          GError **error)
{
    if (credentials->tenant == NULL || credentials->client == NULL) {
        fail(error, ERROR_UNAUTHORIZED, "the tenant ID or the client ID is not set");
        return;
    }
    g_autofree char *host = azure_address(self->options, "AZURE_AUTHORITY_HOST",
                                          azure_cloud_named(credentials->environment)->login);
    g_autofree char *tenant = g_uri_escape_string(credentials->tenant, NULL, false);
    g_autofree char *url = g_strdup_printf("%s/%s/oauth2/v2.0/token", host, tenant);
    g_autofree char *scope =
        g_strconcat(resource, g_str_has_suffix(resource, "/") ? "" : "/", ".default", NULL);
    g_autoptr(GString) form = g_string_new("grant_type=client_credentials");
    add_parameter(form, "client_id", credentials->client);
    add_parameter(form, "scope", scope);
    if (!add_proof(self, form, credentials, url, error))
        return;
    json_auto_t *headers = json_pack("{ss}", "content-type", "application/x-www-form-urlencoded");
    send_request(self, (http_request){"POST", url, headers, form->str, form->len});
}

/* The variables that Azure's own tools read. The metadata service is never tried on a guess. */
static azure_credentials from_environment(arena *memory, const azure_options *options,
                                          const char *environment)
{
    azure_credentials found = {environment, PROOF_CLI,
                               login_variable(options->environment, "AZURE_TENANT_ID"),
                               login_variable(options->environment, "AZURE_CLIENT_ID")};
    const char *secret = login_variable(options->environment, "AZURE_CLIENT_SECRET");
    const char *certificate = login_variable(options->environment, "AZURE_CLIENT_CERTIFICATE_PATH");
    if (secret != NULL) {
        found.proof = PROOF_SECRET;
        found.secret = arena_text(memory, g_base64_encode((const guchar *)secret, strlen(secret)));
    } else if (certificate != NULL) {
        found.proof = PROOF_CERTIFICATE;
        found.certificate_path = certificate;
    } else if (login_variable(options->environment, "AZURE_FEDERATED_TOKEN_FILE") != NULL) {
        found.proof = PROOF_WORKLOAD_IDENTITY;
    }
    return found;
}

static void cancel_login(void *data)
{
    login *self = data;
    retry_cancel(&self->exchange);
    process_cancel(&self->helper);
    g_free(self);
}

static void log_in(void *options, token_entry *entry, json_t *source, arena *memory)
{
    login *self = arena_own(memory, g_new(login, 1), cancel_login);
    *self = (login){.options = options, .entry = entry};
    azure_credentials credentials;
    record_read(&azure_credentials_record, source, &credentials);
    const char *subscription = credentials.subscription, *audience = credentials.audience;
    if (credentials.proof == PROOF_AMBIENT)
        credentials = from_environment(memory, self->options, credentials.environment);
    const char *resource =
        audience != NULL
            ? audience
            : arena_printf(memory, "%s/", azure_cloud_named(credentials.environment)->manager);

    g_autoptr(GError) error = NULL;
    if (self->options->token != NULL)
        deliver(self, arena_tree(memory, json_string(self->options->token)), G_MAXINT);
    else if (credentials.proof == PROOF_MANAGED_IDENTITY)
        ask_metadata_service(self, &credentials, resource);
    else if (credentials.proof == PROOF_CLI)
        ask_cli(self, resource, subscription);
    else
        ask_directory(self, &credentials, resource, &error);
    if (error != NULL)
        give_up(self, (error_code)error->code, error->message);
}

token_cache *azure_tokens_new(const azure_options *options)
{
    return token_cache_new(options->events, SECONDS(RENEWAL_MARGIN_SECONDS), log_in,
                           (void *)options);
}
