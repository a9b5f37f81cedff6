#include "store/kube/credentials.h"

#include "base/tree.h"
#include "io/process.h"

#define TOKEN_FILE_PERIOD MINUTES(1)
#define PLUGIN_TIMEOUT MINUTES(2)
#define EXPIRY_MARGIN SECONDS(10)

struct kube_credentials {
    loop *events;
    const kubeconfig *config;
    completion refreshed;
    json_t *current; /* An ExecCredential's status; a token file fills its token. */
    guint version;
    GTimeSpan good_until; /* Uptime. */
    process *plugin;
};

static void replace(kube_credentials *self, json_t *current, GTimeSpan lifetime)
{
    json_decref(self->current);
    self->current = current;
    self->version++;
    self->good_until = loop_uptime(self->events) + lifetime;
}

/* A file that is empty or unreadable is being replaced, so the previous token stays in use. */
static void read_token_file(kube_credentials *self)
{
    g_autofree char *token = NULL;
    if (g_file_get_contents(self->config->token_file, &token, NULL, NULL) && *g_strstrip(token))
        replace(self, json_pack("{ss}", "token", token), TOKEN_FILE_PERIOD);
}

static GTimeSpan lifetime_of(loop *events, const json_t *status)
{
    instant expiry = instant_parse(tree_string(status, "expirationTimestamp"));
    if (expiry == 0)
        return G_MAXINT64 / 2;
    /* One that is about to expire still serves the requests that waited for it. */
    return MAX(expiry - loop_now(events) - EXPIRY_MARGIN, SECONDS(1));
}

static void on_plugin_done(void *data, json_t *output, const GError *failure)
{
    kube_credentials *self = data;
    self->plugin = NULL;
    json_t *status = tree_get(output, "status");
    g_autoptr(GError) error = NULL;
    if (failure != NULL)
        fail(&error, ERROR_UNAUTHORIZED, "the credential plugin failed: %s", failure->message);
    else if (!tree_string(status, "token") && !tree_string(status, "clientKeyData"))
        fail(&error, ERROR_UNAUTHORIZED, "the credential plugin gave neither a token nor a key");
    else
        replace(self, json_incref(status), lifetime_of(self->events, status));
    complete(self->refreshed, NULL, error);
}

bool kube_credentials_ready(kube_credentials *self)
{
    const kubeconfig *config = self->config;
    if (loop_uptime(self->events) < self->good_until)
        return true;
    if (config->token_file != NULL)
        read_token_file(self);
    if (config->plugin.argv != NULL && self->plugin == NULL)
        self->plugin = process_run_json(self->events, config->plugin.argv, config->plugin.variables,
                                        PLUGIN_TIMEOUT, (completion){on_plugin_done, self});
    return self->plugin == NULL;
}

guint kube_credentials_apply(const kube_credentials *self, json_t *headers,
                             http_transport *transport)
{
    json_object_update(headers, self->config->headers);
    const char *token = tree_string(self->current, "token");
    if (token != NULL)
        json_object_set_new(headers, "authorization", json_sprintf("Bearer %s", token));
    if (tree_string(self->current, "clientKeyData") != NULL) {
        transport->certificate_pem = tree_string(self->current, "clientCertificateData");
        transport->key_pem = tree_string(self->current, "clientKeyData");
    }
    return self->version;
}

bool kube_credentials_reject(kube_credentials *self, guint version)
{
    if (version == self->version)
        self->good_until = 0;
    return self->config->token_file != NULL || self->config->plugin.argv != NULL;
}

kube_credentials *kube_credentials_new(loop *events, const kubeconfig *config, completion refreshed)
{
    kube_credentials *self = g_new(kube_credentials, 1);
    *self = (kube_credentials){.events = events, .config = config, .refreshed = refreshed};
    return self;
}

void kube_credentials_free(kube_credentials *self)
{
    process_cancel(&self->plugin);
    json_decref(self->current);
    g_free(self);
}
