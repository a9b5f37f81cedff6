/* A survey is a chain of requests: the webhook configuration, the Secret, then each CRD. Any
 * change to one of them starts another, and so does any failure. */
#include "webhook/certificate_rotator.h"

#include "api/kubernetes/kinds.h"
#include "api/rules.h"
#include "base/log.h"
#include "store/kube/watch.h"
#include "webhook/certificate.h"
#include "webhook/endpoint.h"

#define SETTLING_TIME MILLISECONDS(200)
#define LONGEST_PAUSE SECONDS(30)

/* The wall clock can jump, so a far-off rotation is not left to one long timer. */
#define LONGEST_REST G_TIME_SPAN_HOUR

typedef void (*step)(certificate_rotator *self, json_t *reply);

struct certificate_rotator {
    kube_client *client;
    loop *events;
    webhook_server *webhooks;
    GTimeSpan rotation_period;
    timer_callback surveyed;
    void *data;
    kube_watch *watches[3];
    timer *next_survey;
    bool outdated; /* Something changed during the survey. */
    int failures;

    /* The survey under way. */
    kube_call *call;
    step next_step;
    json_t *configuration;
    size_t kind_index;

    /* What surveys have found. */
    GHashTable *owned;
    char *bundle;
    bool bundle_is_trusted; /* A whole survey has seen it everywhere. */
    instant rotated_at, expiry;
};

static void start_survey(void *data);

static void survey_after(certificate_rotator *self, GTimeSpan delay)
{
    loop_schedule(self->events, &self->next_survey, delay, start_survey, self);
}

static void on_reply(void *data, json_t *reply, const GError *error)
{
    certificate_rotator *self = data;
    self->call = NULL;
    if (error == NULL) {
        self->next_step(self, reply);
        return;
    }
    bool lost_race = error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_EXISTS);
    log_line(lost_race ? LEVEL_DEBUG : LEVEL_WARNING, NULL, "cannot check the installation: %s",
             error->message);
    survey_after(self, backoff_after(++self->failures, SETTLING_TIME, LONGEST_PAUSE));
}

static void on_read(void *data, json_t *reply, const GError *error)
{
    bool absent = error_is(error, ERROR_NOT_FOUND);
    on_reply(data, absent ? NULL : reply, absent ? NULL : error);
}

/* `then` gets NULL if the object is absent. */
static void read_object(certificate_rotator *self, const char *path, step then)
{
    self->next_step = then;
    self->call =
        kube_client_send(self->client, &(kube_request){"GET", path}, (completion){on_read, self});
}

/* Changes `old`, if it is still as it was read, or creates the object if `old` is NULL. */
static void write_object(certificate_rotator *self, const char *path, const json_t *old,
                         json_t *body, step then)
{
    tree_set_string(body, "metadata.resourceVersion", tree_string(old, "metadata.resourceVersion"));
    g_autoptr(GString) url = g_string_new(path);
    kube_path_add(url, "fieldManager", FIELD_MANAGER);
    kube_request request = {old ? "PATCH" : "POST", url->str, body, old ? MERGE_PATCH : NULL};
    self->next_step = then;
    self->call = kube_client_send(self->client, &request, (completion){on_reply, self});
}

static void end_survey(certificate_rotator *self)
{
    self->failures = 0;
    self->bundle_is_trusted = true;
    GTimeSpan rest = self->rotated_at + self->rotation_period - loop_now(self->events);
    if (self->outdated)
        survey_after(self, SETTLING_TIME);
    else if (certificate_rotator_is_installed(self))
        survey_after(self, CLAMP(rest, SECONDS(1), LONGEST_REST));
    self->surveyed(self->data);
}

/* The CRDs */

static void on_crd(certificate_rotator *self, json_t *crd);

static void read_next_crd(certificate_rotator *self, G_GNUC_UNUSED json_t *reply)
{
    const kind_rules *rules = rules_list()[self->kind_index];
    if (rules == NULL) {
        end_survey(self);
        return;
    }
    g_autoptr(GString) path = crd_path(rules->kind);
    read_object(self, path->str, on_crd);
}

static void on_crd(certificate_rotator *self, json_t *crd)
{
    const api_kind *kind = rules_list()[self->kind_index++]->kind;
    bool is_ours = crd_is_ours(crd);
    webhook_server_set_foreign(self->webhooks, kind, crd != NULL && !is_ours);
    if (is_ours)
        g_hash_table_add(self->owned, (void *)kind);
    else
        g_hash_table_remove(self->owned, kind);

    if (!is_ours || tree_is(crd, CONVERSION_CLIENT ".caBundle", self->bundle)) {
        read_next_crd(self, NULL);
        return;
    }
    json_auto_t *patch = json_object();
    tree_set_string(patch, CONVERSION_CLIENT ".caBundle", self->bundle);
    g_autoptr(GString) path = crd_path(kind);
    write_object(self, path->str, crd, patch, read_next_crd);
}

/* The certificate */

static void trust_in_configuration(certificate_rotator *self)
{
    json_t *webhooks = tree_get(self->configuration, "webhooks");
    bool differs = false;
    tree_each(webhook, webhooks) {
        differs |= !tree_is(webhook, "clientConfig.caBundle", self->bundle);
        tree_set_string(webhook, "clientConfig.caBundle", self->bundle);
    }
    json_auto_t *patch = json_pack("{sO}", "webhooks", webhooks);
    if (differs)
        write_object(self, WEBHOOK_CONFIGURATION_PATH, self->configuration, patch, read_next_crd);
    else
        read_next_crd(self, NULL);
}

static void serve(certificate_rotator *self, const keyring *ring)
{
    g_autofree char *bundle = keyring_bundle(ring);
    if (g_strcmp0(bundle, self->bundle) == 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!webhook_server_set_certificate(self->webhooks, ring->current.certificate,
                                        ring->current.key, &error))
        log_line(LEVEL_ERROR, NULL, "cannot serve webhooks: %s", error->message);
    g_free(self->bundle);
    self->bundle = g_steal_pointer(&bundle);
    self->bundle_is_trusted = false;
    self->rotated_at = keyring_rotated_at(ring);
    self->expiry = keyring_expiry(ring);
}

static char *host_of(const json_t *configuration)
{
    return webhook_host(
        tree_get(json_array_get(tree_get(configuration, "webhooks"), 0), "clientConfig"));
}

static void on_secret(certificate_rotator *self, json_t *secret)
{
    instant now = loop_now(self->events);
    g_autofree char *host = host_of(self->configuration);
    g_auto(keyring) ring = keyring_read(secret);
    if (!keyring_repair(&ring, host, now)) {
        serve(self, &ring);
        if (!self->bundle_is_trusted || now < self->rotated_at + self->rotation_period) {
            trust_in_configuration(self);
            return;
        }
        keyring_rotate(&ring, host, now);
    }
    log_line(LEVEL_INFO, "Secret " SYSTEM_NAMESPACE "/" WEBHOOK_SECRET,
             "issuing a certificate for %s", host);
    json_auto_t *body = keyring_secret(&ring);
    write_object(self, secret != NULL ? WEBHOOK_SECRET_PATH : SECRETS_PATH, secret, body,
                 on_secret);
}

static void on_configuration(certificate_rotator *self, json_t *configuration)
{
    g_autofree char *host = host_of(configuration);
    json_decref(self->configuration);
    self->configuration = host != NULL ? json_incref(configuration) : NULL;
    if (self->configuration != NULL) {
        read_object(self, WEBHOOK_SECRET_PATH, on_secret);
    } else {
        g_hash_table_remove_all(self->owned);
        g_clear_pointer(&self->bundle, g_free);
        end_survey(self);
    }
}

static void start_survey(void *data)
{
    certificate_rotator *self = data;
    self->outdated = false;
    self->kind_index = 0;
    read_object(self, WEBHOOK_CONFIGURATION_PATH, on_configuration);
}

/* Watching */

static void on_outdated(certificate_rotator *self)
{
    if (self->call == NULL && !self->outdated)
        survey_after(self, SETTLING_TIME);
    self->outdated = true;
}

static void on_changed(void *data, G_GNUC_UNUSED json_t *object, G_GNUC_UNUSED bool gone)
{
    on_outdated(data);
}

static void on_synced(void *data, G_GNUC_UNUSED guint64 version,
                      G_GNUC_UNUSED provider_contract contract)
{
    on_outdated(data);
}

static kube_watch *watch_ours(certificate_rotator *self, const api_kind *kind,
                              const char *namespace)
{
    store_watcher watcher = {.namespace = namespace,
                             .label = LABEL_MANAGED_BY "=" MANAGED_BY_DROVER,
                             .changes_only = true,
                             .changed = on_changed,
                             .synced = on_synced,
                             .data = self};
    return kube_watch_new(self->client, (kube_resource){kind, "v1"}, &watcher, WATCH_METADATA_ONLY);
}

certificate_rotator *certificate_rotator_new(kube_client *client, webhook_server *webhooks,
                                             GTimeSpan rotation_period, timer_callback surveyed,
                                             void *data)
{
    certificate_rotator *self = g_new(certificate_rotator, 1);
    *self = (certificate_rotator){.client = client,
                                  .events = kube_client_loop(client),
                                  .webhooks = webhooks,
                                  .rotation_period = rotation_period,
                                  .surveyed = surveyed,
                                  .data = data,
                                  .owned = g_hash_table_new(NULL, NULL)};
    start_survey(self);
    self->watches[0] = watch_ours(self, webhook_configuration_kind(), NULL);
    self->watches[1] = watch_ours(self, &secret_kind, SYSTEM_NAMESPACE);
    self->watches[2] = watch_ours(self, &crd_kind, NULL);
    return self;
}

void certificate_rotator_free(certificate_rotator *self)
{
    if (self == NULL)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(self->watches); i++)
        kube_watch_free(self->watches[i]);
    kube_call_cancel(&self->call);
    loop_cancel(self->events, &self->next_survey);
    json_decref(self->configuration);
    g_hash_table_unref(self->owned);
    g_free(self->bundle);
    g_free(self);
}

bool certificate_rotator_is_installed(const certificate_rotator *self)
{
    return self->bundle != NULL;
}

bool certificate_rotator_owns(const certificate_rotator *self, const api_kind *kind)
{
    return g_hash_table_contains(self->owned, kind);
}

instant certificate_rotator_certificate_expiry(const certificate_rotator *self)
{
    return self->expiry;
}
