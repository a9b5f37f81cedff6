#include "store/kube/lease.h"

#include "api/kubernetes/kinds.h"
#include "base/log.h"
#include "store/kube/resource.h"

#define RETRY_PERIOD SECONDS(2)
#define RENEW_DEADLINE SECONDS(10)
#define REQUEST_TIMEOUT SECONDS(4)

enum {
    DURATION_SECONDS = 15
};

struct kube_lease {
    kube_client *client;
    loop *events;
    char *name, *identity, *title;
    GString *collection, *path;
    timer_callback changed;
    void *data;
    kube_call *call;
    timer *next_try;
    timer *deadline; /* Set while the lease is held. */

    /* Expiry is judged by how long the record has not changed here, never by another's clock. */
    json_t *record;
    GTimeSpan seen_at, claimed_at;
};

static void campaign(void *data);

static void observe(kube_lease *self, json_t *record)
{
    if (!tree_equal(tree_get(record, "spec"), tree_get(self->record, "spec")))
        self->seen_at = loop_uptime(self->events);
    json_decref(self->record);
    self->record = json_incref(record);
}

static void try_later(kube_lease *self, const GError *error)
{
    if (error != NULL && !error_is(error, ERROR_CONFLICT) && !error_is(error, ERROR_EXISTS))
        log_line(LEVEL_WARNING, self->title, "%s", error->message);
    self->next_try = loop_after(self->events, RETRY_PERIOD, campaign, self);
}

static void stand_down(kube_lease *self, const char *why)
{
    loop_cancel(self->events, &self->deadline);
    log_line(LEVEL_WARNING, self->title, "no longer the leader: %s", why);
    self->changed(self->data);
}

static void on_deadline(void *data)
{
    kube_lease *self = data;
    self->deadline = NULL;
    stand_down(self, "the lease could not be renewed in time");
}

static void on_claimed(void *data, json_t *record, const GError *error)
{
    kube_lease *self = data;
    self->call = NULL;
    try_later(self, error);
    /* The time runs from when the request left, as it may for whoever waits to take over. */
    GTimeSpan left = self->claimed_at + RENEW_DEADLINE - loop_uptime(self->events);
    if (error != NULL || left <= 0)
        return;
    observe(self, record);
    bool was_held = kube_lease_is_held(self);
    loop_cancel(self->events, &self->deadline);
    self->deadline = loop_after(self->events, left, on_deadline, self);
    if (!was_held) {
        log_line(LEVEL_INFO, self->title, "now the leader, as %s", self->identity);
        self->changed(self->data);
    }
}

static json_t *micro_time(instant when)
{
    time_text whole = instant_format(when);
    return json_sprintf("%.19s.%06dZ", whole.text, (int)(when % SECONDS(1)));
}

static kube_request request_for(const char *method, const GString *path, const json_t *body)
{
    return (kube_request){method,         path->str,        body, .timeout = REQUEST_TIMEOUT,
                          .urgent = true, .impatient = true};
}

static void claim(kube_lease *self)
{
    json_auto_t *now = micro_time(loop_now(self->events));
    json_auto_t *record = self->record != NULL
                              ? tree_copy(self->record)
                              : json_pack("{s{ss}}", "metadata", "name", self->name);
    if (!tree_is(record, "spec.holderIdentity", self->identity)) {
        gint64 transitions = tree_int(record, "spec.leaseTransitions", -1);
        tree_set_string(record, "spec.holderIdentity", self->identity);
        tree_set(record, "spec.acquireTime", json_incref(now));
        tree_set(record, "spec.leaseTransitions", json_integer(transitions + 1));
    }
    tree_set(record, "spec.renewTime", json_incref(now));
    tree_set(record, "spec.leaseDurationSeconds", json_integer(DURATION_SECONDS));

    kube_request request = self->record != NULL ? request_for("PUT", self->path, record)
                                                : request_for("POST", self->collection, record);
    self->claimed_at = loop_uptime(self->events);
    self->call = kube_client_send(self->client, &request, (completion){on_claimed, self});
}

static bool is_held_by_another(const kube_lease *self)
{
    const char *holder = tree_string(self->record, "spec.holderIdentity");
    gint64 seconds = tree_int(self->record, "spec.leaseDurationSeconds", DURATION_SECONDS);
    return holder != NULL && *holder != '\0' && !g_str_equal(holder, self->identity) &&
           loop_uptime(self->events) < self->seen_at + SECONDS(seconds);
}

static void on_read(void *data, json_t *record, const GError *error)
{
    kube_lease *self = data;
    self->call = NULL;
    if (error == NULL)
        observe(self, record);
    else if (!error_is(error, ERROR_NOT_FOUND)) {
        try_later(self, error);
        return;
    }
    /* Deleting the Lease does not depose its holder, who will make it again. */
    if (is_held_by_another(self)) {
        try_later(self, NULL);
        if (kube_lease_is_held(self))
            stand_down(self, "another holds the lease");
        return;
    }
    if (error != NULL)
        observe(self, NULL);
    claim(self);
}

static void campaign(void *data)
{
    kube_lease *self = data;
    self->next_try = NULL;
    kube_request request = request_for("GET", self->path, NULL);
    self->call = kube_client_send(self->client, &request, (completion){on_read, self});
}

kube_lease *kube_lease_new(kube_client *client, const char *namespace, const char *name,
                           const char *identity, timer_callback changed, void *data)
{
    kube_resource leases = {&lease_kind, "v1"};
    kube_lease *self = g_new(kube_lease, 1);
    *self = (kube_lease){.client = client,
                         .events = kube_client_loop(client),
                         .name = g_strdup(name),
                         .identity = g_strdup(identity),
                         .title = g_strdup_printf("Lease %s/%s", namespace, name),
                         .collection = kube_path(leases, namespace, NULL, NULL),
                         .path = kube_path(leases, namespace, name, NULL),
                         .changed = changed,
                         .data = data};
    campaign(self);
    return self;
}

bool kube_lease_is_held(const kube_lease *self)
{
    return self->deadline != NULL;
}

static void stop_campaign(kube_lease *self)
{
    kube_call_cancel(&self->call);
    loop_cancel(self->events, &self->next_try);
    loop_cancel(self->events, &self->deadline);
}

void kube_lease_release(kube_lease *self)
{
    bool was_held = kube_lease_is_held(self);
    stop_campaign(self);
    if (!was_held)
        return;
    /* A test in place of a resource version, which a renewal in flight may have moved on. */
    json_auto_t *patch =
        json_pack("[{ss ss ss} {ss ss}]", "op", "test", "path", "/spec/holderIdentity", "value",
                  self->identity, "op", "remove", "path", "/spec/holderIdentity");
    kube_request request = request_for("PATCH", self->path, patch);
    request.content_type = "application/json-patch+json";
    json_decref(kube_client_fetch(self->client, &request, NULL));
}

void kube_lease_free(kube_lease *self)
{
    if (self == NULL)
        return;
    stop_campaign(self);
    json_decref(self->record);
    g_string_free(self->collection, true);
    g_string_free(self->path, true);
    g_free(self->title);
    g_free(self->identity);
    g_free(self->name);
    g_free(self);
}
