#include "store/kube/lease.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "base/log.h"
#include "store/kube/resource.h"

#define RETRY_PERIOD SECONDS(2)
#define RENEW_DEADLINE SECONDS(10)
#define REQUEST_TIMEOUT SECONDS(4)

/* Holders with a scope each renew an annotation of one Lease, so that a single conditional write
 * decides among all candidates. Meanwhile the spec names nobody in particular. */
#define SHARE_PREFIX "holder.drover/"
#define SHARED_HOLDER "(shared)"

enum {
    DURATION_SECONDS = 15
};

struct kube_lease {
    kube_client *client;
    loop *events;
    char *name, *identity, *title;
    json_t *scope;
    char *share_key; /* NULL without a scope. */
    bool has_reported_rival, has_seen_write;
    GError *trouble;
    GString *collection, *path;
    timer_callback changed;
    void (*renewed)(void *data, GTimeSpan left);
    void *data;
    kube_call *call;
    timer *next_try;
    timer *deadline; /* Set while the lease is held. */

    /* Expiry is judged by how long the record has not changed here, never by another's clock. */
    json_t *record;
    GTimeSpan seen_at, claimed_at;
    json_t *shares_seen_at; /* By annotation. */
};

static void campaign(void *data);

static json_t *annotations_of(const json_t *record)
{
    return tree_get(record, "metadata.annotations");
}

static void observe(kube_lease *self, json_t *record)
{
    if (!tree_equal(tree_get(record, "spec"), tree_get(self->record, "spec"))) {
        self->seen_at = loop_uptime(self->events);
        self->has_seen_write = self->record != NULL;
    }
    json_t *seen_at = json_object();
    tree_each_member(key, share, annotations_of(record)) {
        bool is_same = tree_equal(share, json_object_get(annotations_of(self->record), key));
        if (g_str_has_prefix(key, SHARE_PREFIX))
            json_object_set_new(seen_at, key,
                                is_same ? json_incref(json_object_get(self->shares_seen_at, key))
                                        : json_integer(loop_uptime(self->events)));
    }
    json_decref(self->shares_seen_at);
    self->shares_seen_at = seen_at;
    json_decref(self->record);
    self->record = json_incref(record);
}

static void try_later(kube_lease *self, const GError *error)
{
    g_clear_error(&self->trouble);
    if (error != NULL && !error_is(error, ERROR_CONFLICT) && !error_is(error, ERROR_EXISTS)) {
        log_line(LEVEL_WARNING, self->title, "%s", error->message);
        self->trouble = g_error_copy(error);
    }
    loop_schedule(self->events, &self->next_try, RETRY_PERIOD, campaign, self);
}

static void stand_down(kube_lease *self, const char *why)
{
    loop_cancel(self->events, &self->deadline);
    log_line(LEVEL_WARNING, self->title, "no longer the leader: %s", why);
    self->changed(self->data);
}

static void on_deadline(void *self)
{
    stand_down(self, "the lease could not be renewed in time");
}

static void on_claimed(void *data, json_t *record, const GError *error)
{
    kube_lease *self = data;
    self->call = NULL;
    /* Jitter, or holders with different scopes that once renewed together would always conflict. */
    if (self->scope != NULL && error_is(error, ERROR_CONFLICT))
        loop_schedule(self->events, &self->next_try, loop_random(self->events) % MILLISECONDS(200),
                      campaign, self);
    else
        try_later(self, error);
    /* The deadline counts from when the request left, as a rival's wait may have begun that
     * early. */
    GTimeSpan left = self->claimed_at + RENEW_DEADLINE - loop_uptime(self->events);
    if (error != NULL || left <= 0)
        return;
    observe(self, record);
    bool was_held = kube_lease_is_held(self);
    loop_schedule(self->events, &self->deadline, left, on_deadline, self);
    self->has_reported_rival = false;
    if (self->renewed != NULL)
        self->renewed(self->data, left);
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

static bool has_expired(const kube_lease *self, const json_t *seen_at)
{
    return loop_uptime(self->events) >= json_integer_value(seen_at) + SECONDS(DURATION_SECONDS);
}

/* The record as it was last seen, with this candidate's claim and without the expired ones. */
static json_t *claimed_record(const kube_lease *self, bool exists)
{
    json_auto_t *now = micro_time(loop_now(self->events));
    json_t *record = exists ? tree_copy(self->record)
                            : json_pack("{s{ss so*}}", "metadata", "name", self->name,
                                        "annotations", tree_copy(annotations_of(self->record)));
    const char *holder = self->scope != NULL ? SHARED_HOLDER : self->identity;
    if (!tree_is(record, "spec.holderIdentity", holder)) {
        gint64 transitions = tree_int(record, "spec.leaseTransitions", -1);
        tree_set_string(record, "spec.holderIdentity", holder);
        tree_set(record, "spec.acquireTime", json_incref(now));
        tree_set(record, "spec.leaseTransitions", json_integer(transitions + 1));
    }
    tree_set(record, "spec.renewTime", json_incref(now));
    tree_set(record, "spec.leaseDurationSeconds", json_integer(DURATION_SECONDS));

    tree_each_member(key, seen_at, self->shares_seen_at) {
        if (has_expired(self, seen_at))
            json_object_del(annotations_of(record), key);
    }
    if (self->scope != NULL) {
        json_auto_t *share = json_pack("{ss sO sO}", "holderIdentity", self->identity, "scope",
                                       self->scope, "renewTime", now);
        g_autofree char *text = tree_dump(share);
        json_object_set_new(tree_ensure_object(record, "metadata.annotations"), self->share_key,
                            json_string(text));
    }
    return record;
}

static void claim(kube_lease *self, bool exists)
{
    json_auto_t *record = claimed_record(self, exists);
    kube_request request = exists ? request_for("PUT", self->path, record)
                                  : request_for("POST", self->collection, record);
    self->claimed_at = loop_uptime(self->events);
    self->call = kube_client_send(self->client, &request, (completion){on_claimed, self});
}

static bool scopes_overlap(const json_t *a, const json_t *b)
{
    tree_each_member(key, items, a) {
        const json_t *others = json_object_get(b, key);
        bool has_common = others == NULL;
        tree_each(item, items)
            has_common = has_common || tree_contains(others, json_string_value(item));
        if (!has_common)
            return false;
    }
    return true;
}

/* Who else holds some of what this candidate claims, for g_free; or NULL. */
static char *find_rival(const kube_lease *self)
{
    const char *holder = tree_string(self->record, "spec.holderIdentity");
    gint64 seconds = tree_int(self->record, "spec.leaseDurationSeconds", DURATION_SECONDS);
    if (holder != NULL &&
        !g_strv_contains((const char *[]){"", SHARED_HOLDER, self->identity, NULL}, holder) &&
        loop_uptime(self->events) < self->seen_at + SECONDS(seconds))
        return g_strdup(holder);

    tree_each_member(key, seen_at, self->shares_seen_at) {
        const char *text = json_string_value(json_object_get(annotations_of(self->record), key));
        json_auto_t *share = text != NULL ? tree_parse(text, strlen(text), NULL) : NULL;
        holder = tree_string(share, "holderIdentity");
        if (holder != NULL && !g_str_equal(holder, self->identity) && !has_expired(self, seen_at) &&
            scopes_overlap(self->scope, tree_get(share, "scope")))
            return g_strdup(holder);
    }
    return NULL;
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
    g_autofree char *rival = find_rival(self);
    if (rival == NULL) {
        claim(self, error == NULL);
        return;
    }
    try_later(self, NULL);
    if (!self->has_reported_rival)
        log_line(LEVEL_INFO, self->title, "standing by, as %s holds it", rival);
    self->has_reported_rival = true;
    if (kube_lease_is_held(self))
        stand_down(self, "another holds the lease");
}

static void campaign(void *data)
{
    kube_lease *self = data;
    kube_request request = request_for("GET", self->path, NULL);
    self->call = kube_client_send(self->client, &request, (completion){on_read, self});
}

kube_lease *kube_lease_new(kube_client *client, lease_candidate candidate, timer_callback changed,
                           void *data)
{
    kube_resource leases = {&lease_kind, "v1"};
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA1, candidate.identity, -1);
    kube_lease *self = g_new(kube_lease, 1);
    *self =
        (kube_lease){.client = client,
                     .events = kube_client_loop(client),
                     .name = g_strdup(candidate.name),
                     .identity = g_strdup(candidate.identity),
                     .title = g_strdup_printf("Lease %s/%s", candidate.namespace, candidate.name),
                     .scope = tree_copy(candidate.scope),
                     .share_key = candidate.scope ? g_strconcat(SHARE_PREFIX, digest, NULL) : NULL,
                     .collection = kube_path(leases, candidate.namespace, NULL, NULL),
                     .path = kube_path(leases, candidate.namespace, candidate.name, NULL),
                     .changed = changed,
                     .renewed = candidate.renewed,
                     .data = data};
    campaign(self);
    return self;
}

bool kube_lease_is_held(const kube_lease *self)
{
    return self->deadline != NULL;
}

lease_view kube_lease_view(const kube_lease *self)
{
    g_autofree char *rival = find_rival(self);
    return (lease_view){.record = self->record,
                        .has_rival = rival != NULL,
                        .is_rival_alive = rival != NULL && self->has_seen_write,
                        .trouble = self->trouble};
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
    /* A JSON Patch test guards this, as a renewal in flight may have changed the
     * resourceVersion. */
    json_auto_t *patch =
        self->scope != NULL
            ? json_pack("{s{s{sn}}}", "metadata", "annotations", self->share_key)
            : json_pack("[{ss ss ss} {ss ss}]", "op", "test", "path", "/spec/holderIdentity",
                        "value", self->identity, "op", "remove", "path", "/spec/holderIdentity");
    kube_request request = request_for("PATCH", self->path, patch);
    request.content_type = self->scope != NULL ? MERGE_PATCH : JSON_PATCH;
    json_decref(kube_client_fetch(self->client, &request, NULL));
}

void kube_lease_free(kube_lease *self)
{
    if (self == NULL)
        return;
    stop_campaign(self);
    json_decref(self->record);
    json_decref(self->shares_seen_at);
    json_decref(self->scope);
    g_clear_error(&self->trouble);
    g_free(self->share_key);
    g_string_free(self->collection, true);
    g_string_free(self->path, true);
    g_free(self->title);
    g_free(self->identity);
    g_free(self->name);
    g_free(self);
}
