#include "store/kube/credentials.h"

#include "base/tree.h"
#include "io/process.h"

#define TOKEN_FILE_PERIOD MINUTES(1)
#define PLUGIN_TIMEOUT MINUTES(2)
#define EXPIRY_MARGIN SECONDS(10)

/* A request to a cloud cannot be cancelled, so it may outlive its owner, which is then NULL. */
typedef struct {
    kube_credentials *owner;
} token_request;

struct kube_credentials {
    loop *events;
    const kubeconfig *config;
    completion refreshed;
    json_t *current; /* An ExecCredential's status; a token file fills its token. */
    guint version;
    GTimeSpan good_until; /* Uptime. */
    process *plugin;
    token_request *asking;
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

static void on_cloud_token(void *data, json_t *status, const GError *error)
{
    g_autofree token_request *request = data;
    kube_credentials *self = request->owner;
    if (self == NULL)
        return;
    self->asking = NULL;
    if (error == NULL)
        replace(self, json_incref(status), lifetime_of(self->events, status));

    /* Whatever went wrong, the requests that wait were not sent, and say nothing of an object. */
    g_autoptr(GError) failure =
        error != NULL ? error_new(ERROR_FAILED, "cannot get a token: %s", error->message) : NULL;
    complete(self->refreshed, NULL, failure);
}

static void ask_cloud(kube_credentials *self)
{
    const token_source *cloud = &self->config->cloud;
    self->asking = g_new(token_request, 1);
    self->asking->owner = self;
    cloud->fetch(cloud->provider, cloud->request, (completion){on_cloud_token, self->asking});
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
    if (config->cloud.fetch != NULL && self->asking == NULL)
        ask_cloud(self);
    return self->plugin == NULL && self->asking == NULL;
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
    const kubeconfig *config = self->config;
    return config->token_file != NULL || config->plugin.argv != NULL || config->cloud.fetch != NULL;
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
    if (self->asking != NULL)
        self->asking->owner = NULL;
    json_decref(self->current);
    g_free(self);
}
