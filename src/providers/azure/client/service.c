#include "providers/azure/client/service.h"

#include <string.h>

#include "base/message.h"
#include "cloud/login.h"
#include "cloud/retry.h"
#include "providers/azure/client/aks_login.h"
#include "providers/azure/client/call.h"
#include "providers/azure/client/catalogue.h"
#include "providers/azure/client/keys.h"
#include "providers/azure/client/reply.h"
#include "providers/azure/client/throttle.h"
#include "providers/azure/client/token.h"

#define URL_SYNTAX \
    "%" G_URI_RESERVED_CHARS_GENERIC_DELIMITERS G_URI_RESERVED_CHARS_SUBCOMPONENT_DELIMITERS

enum {
    MOST_PAGES = 1000,
    /* A longer wait for a rate limit is reported as a failure. The limit takes 167 s to recover
     * from a list of 1,000 instances. */
    LONGEST_READ_QUEUE_SECONDS = 200,
    LONGEST_WRITE_QUEUE_SECONDS = 60,
    MOST_REQUEUES = 3,
    TIMEOUT_SECONDS = 90,
};

typedef struct {
    service base;
    azure_options options;
    token_cache *tokens;
    azure_throttle throttle;
    GQueue jobs;
    char *ssh_key; /* Generated on first use, which is slow. */
} azure_service;

/* One call: it waits for its bucket, gets a token, and sends, once for each page. */
typedef struct {
    GList link;
    azure_service *owner;
    arena *memory;
    azure_call call;
    json_t *identity; /* Its credentials, as the token cache knows them. */
    completion done;
    const char *manager; /* The only address that the token may go to. */
    const char *url, *bucket;
    json_t *items; /* Of the pages so far; NULL unless this is a list. */
    int pages, requeues;
    bool token_renewed, is_anonymous, is_absent;
    timer *pause;
    retry *exchange;
} job;

/* Takes over `result`. */
static void finish(job *self, json_t *result, const GError *error)
{
    g_queue_unlink(&self->owner->jobs, &self->link);
    loop_cancel(self->owner->options.events, &self->pause);
    retry_cancel(&self->exchange);
    complete(self->done, arena_tree(self->memory, result), error);
    arena_free(self->memory);
}

static void give_up(job *self, error_code code, const char *message)
{
    g_autoptr(GError) error = NULL;
    fail(&error, code, "%s", message);
    finish(self, NULL, error);
}

static void report_progress(job *self, azure_progress_state state)
{
    finish(self, record_to_tree(&azure_progress_record, &(azure_progress){(int)state}), NULL);
}

static bool is_poll(const job *self)
{
    return self->call.reading == READ_PROGRESS || self->call.reading == READ_LOCATION;
}

/* The path of a URL at the configured Resource Manager, or NULL for any other. */
static const char *path_at_manager(const job *self)
{
    size_t length = strlen(self->manager);
    if (g_ascii_strncasecmp(self->url, self->manager, length) != 0)
        return NULL;
    const char *rest = self->url + length;
    if (g_str_has_prefix(self->manager, "https://") && g_str_has_prefix(rest, ":443/"))
        rest += strlen(":443");
    return *rest == '/' ? rest : NULL;
}

static void start(void *data);
static void submit(service *base, json_t *request, completion done);

static void on_tenant(void *data, json_t *tenant, const GError *error)
{
    job *self = data;
    if (error != NULL)
        finish(self, NULL, error);
    else if (!tree_is(tenant, "", self->call.tenant))
        give_up(self, ERROR_FORBIDDEN,
                arena_printf(self->memory,
                             "the subscription is in tenant %s, and this fleet is in tenant %s",
                             json_string_value(tenant), self->call.tenant));
    else if (self->is_absent)
        finish(self, NULL, NULL);
    else
        start(self);
}

/* In another tenant every resource looks absent and any can be created, so neither is believed
 * until the tenant has been checked. */
static void check_tenant(job *self)
{
    g_auto(GStrv) parts = g_strsplit(self->call.path, "/", 4);
    g_autofree char *subscription =
        g_strv_length(parts) > 2 ? g_uri_unescape_string(parts[2], NULL) : NULL;
    azure_call call = azure_tenant_call(self->memory, subscription != NULL ? subscription : "");
    call.credentials = self->call.credentials;
    json_auto_t *request = record_to_tree(&azure_call_record, &call);
    submit(&self->owner->base, request, (completion){on_tenant, self});
}

static bool add_item(job *self, json_t *item)
{
    switch (self->call.reading) {
    case READ_INSTANCES:
        return azure_add_instance(self->items, item);
    case READ_MACHINES:
        return azure_add_machine(self->items, item);
    case READ_AKS_NODES:
        return azure_add_aks_node(self->items, item);
    case READ_SIZES:
        return azure_add_size(self->items, item);
    default:
        return json_array_append(self->items, item) == 0;
    }
}

static void read_page(job *self, const json_t *page)
{
    const json_t *items = json_is_array(page) ? page : tree_get(page, "value");
    bool understood = json_is_array(items);
    tree_each(item, items)
        understood = understood && add_item(self, item);

    const char *next = tree_string(page, "nextLink");
    if (!understood) {
        give_up(self, ERROR_FAILED, "Azure's reply is not the list that was asked for");
    } else if (next == NULL || *next == '\0') {
        finish(self, json_incref(self->items), NULL);
    } else if (++self->pages >= MOST_PAGES) {
        give_up(self, ERROR_LIMIT, "Azure's list goes on past the limit of 1,000 pages");
    } else {
        /* The link may repeat a filter with raw spaces. Escapes that it has are left alone. */
        self->url = arena_text(self->memory, g_uri_escape_string(next, URL_SYNTAX, false));
        start(self);
    }
}

static void read_kubeconfig(job *self, const json_t *reply)
{
    json_t *found = aks_read_credentials(reply);
    if (found != NULL)
        finish(self, found, NULL);
    else
        give_up(self, ERROR_FAILED, "Azure's reply holds no kubeconfig");
}

static void read_success(job *self, const http_response *response)
{
    if (self->call.reading == READ_STARTED) {
        json_t *started = azure_read_started(self->call.method, self->url, response);
        const char *poll = azure_poll_url(started);
        if (poll != NULL)
            azure_throttle_hold(&self->owner->throttle, poll, retry_after(response));
        finish(self, started, NULL);
        return;
    }
    g_autoptr(GError) cause = NULL;
    json_auto_t *body = message_parse(response->body->str, response->body->len, &cause);
    if (error_is(cause, ERROR_LIMIT))
        finish(self, NULL, cause);
    else if (self->items != NULL)
        read_page(self, body);
    else if (self->call.reading == READ_KUBECONFIG)
        read_kubeconfig(self, body);
    else if (tree_string(body, "id") != NULL || tree_string(body, "identifier.uniqueId") != NULL)
        finish(self, json_incref(body), NULL);
    else
        give_up(self, ERROR_FAILED, "Azure's reply is not the resource that was asked for");
}

static bool means_absent(const job *self, const GError *error)
{
    bool needs_resource = *self->call.method == 'P'; /* PUT, PATCH and POST. */
    return error_is(error, ERROR_NOT_FOUND) && self->pages == 0 && !needs_resource &&
           self->call.reading != READ_TENANT;
}

static void on_token(void *data, json_t *token, const GError *error);

/* Returns whether it has dealt with the reply. A role on one resource group may not read the
 * subscription, so the request is repeated with no token: Azure's challenge then names the tenant.
 * A token of another tenant gets a 401 the first time, which is a failure. */
static bool read_tenant(job *self, const http_response *response, const GError *error)
{
    if (error_is(error, ERROR_FORBIDDEN) && !self->is_anonymous) {
        self->is_anonymous = true;
        on_token(self, NULL, NULL);
        return true;
    }
    if (error != NULL && !(self->is_anonymous && error_is(error, ERROR_UNAUTHORIZED)))
        return false;
    json_t *tenant = azure_read_tenant(response);
    if (tenant != NULL)
        finish(self, tenant, NULL);
    else
        give_up(self, ERROR_FAILED, "Azure's reply does not name the subscription's tenant");
    return true;
}

static void on_response(void *data, const http_response *response, const GError *error)
{
    job *self = data;
    azure_service *owner = self->owner;
    self->exchange = NULL;
    json_t *progress = NULL;
    if (response != NULL) {
        azure_throttle_learn(&owner->throttle, self->bucket, response);
        if (is_poll(self))
            progress = azure_read_progress(response, self->call.reading == READ_LOCATION);
    }
    if (response != NULL && self->call.reading == READ_TENANT && read_tenant(self, response, error))
        return;

    self->is_absent = means_absent(self, error);
    if (progress != NULL) {
        azure_throttle_hold(&owner->throttle, self->url, retry_after(response));
        finish(self, progress, NULL);
    } else if (error == NULL && response != NULL) {
        read_success(self, response);
    } else if (error_is(error, ERROR_UNAUTHORIZED) && !self->token_renewed) {
        self->token_renewed = true;
        token_cache_forget(owner->tokens, self->identity);
        start(self);
    } else if (error_is(error, ERROR_THROTTLED) && self->call.reading != READ_STARTED &&
               self->requeues++ < MOST_REQUEUES) {
        start(self);
    } else if (error_is(error, ERROR_FORBIDDEN) && self->call.may_be_forbidden) {
        finish(self, json_false(), NULL);
    } else if (self->is_absent && self->call.tenant != NULL && !is_poll(self)) {
        check_tenant(self);
    } else {
        finish(self, NULL, self->is_absent ? NULL : error);
    }
}

static void on_token(void *data, json_t *token, const GError *error)
{
    job *self = data;
    if (error != NULL) {
        finish(self, NULL, error);
        return;
    }
    const azure_call *call = &self->call;
    /* With all 17 digits, a price of 0.05 would have more decimals than Azure allows. */
    g_autofree char *body = json_dumps(call->body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_autofree char *bearer =
        token != NULL ? g_strconcat("Bearer ", json_string_value(token), NULL) : NULL;
    json_auto_t *headers =
        json_pack("{ss* ss* ss* ss*}", "authorization", bearer, "content-type",
                  body != NULL ? "application/json" : NULL, "if-match", call->if_match,
                  "if-none-match", call->only_if_absent ? "*" : NULL);
    http_request request = {call->method,
                            self->url,
                            headers,
                            body,
                            body ? strlen(body) : 0,
                            .timeout = SECONDS(TIMEOUT_SECONDS)};

    /* Each write carries the desired state, so sending it twice is harmless. */
    const azure_options *options = &self->owner->options;
    retry_policy policy = {options->events, options->http, azure_accept, .idempotent = true};
    self->exchange = retry_send(&policy, &request, on_response, self);
}

static void start(void *data)
{
    job *self = data;
    azure_service *owner = self->owner;
    self->pause = NULL;
    const char *path = path_at_manager(self);
    if (path == NULL && is_poll(self)) {
        report_progress(self, OPERATION_LOST);
    } else if (path == NULL) {
        give_up(self, ERROR_FAILED, "Azure's list goes on at another host, which is not followed");
    } else if (azure_throttle_delay(&owner->throttle, self->url) > 0) {
        report_progress(self, OPERATION_RUNNING); /* Azure has asked not to be polled yet. */
    } else {
        self->bucket = arena_text(self->memory, azure_bucket_of(self->call.method, path));
        GTimeSpan delay = azure_throttle_delay(&owner->throttle, self->bucket);
        bool writes = self->call.reading == READ_STARTED;
        if (delay > SECONDS(writes ? LONGEST_WRITE_QUEUE_SECONDS : LONGEST_READ_QUEUE_SECONDS))
            give_up(self, ERROR_THROTTLED, "Azure has asked for a pause in requests");
        else if (delay > 0)
            self->pause = loop_after(owner->options.events, delay, start, self);
        else
            token_cache_get(owner->tokens, self->identity, (completion){on_token, self});
    }
}

static void add_login(azure_service *self, json_t *body)
{
    json_t *profile = tree_get(body, tree_get(body, PROFILE) != NULL ? OS_PROFILE : VM_OS_PROFILE);
    json_t *key = json_array_get(tree_get(profile, "linuxConfiguration.ssh.publicKeys"), 0);
    if (key == NULL) {
        g_autofree char *password = azure_unusable_password();
        tree_set_string(profile, "adminPassword", password);
        return;
    }
    if (self->ssh_key == NULL)
        self->ssh_key = azure_unusable_ssh_key();
    tree_set_string(key, "keyData", self->ssh_key);
}

/* A name such as ".." would turn a request into one for another resource. */
static bool is_plain_path(const char *path)
{
    return *path == '/' && !g_regex_match_simple("^[^?]*/\\.{0,2}[/?]", path, 0, 0);
}

/* The cache renews a token minutes before it ends, so the caller is told to ask again soon. */
static void hand_over_token(void *data, json_t *token, const GError *error)
{
    job *self = data;
    time_text end = instant_format(loop_now(self->owner->options.events) + MINUTES(1));
    finish(self,
           error == NULL ? json_pack("{sO ss}", "token", token, "expirationTimestamp", end.text)
                         : NULL,
           error);
}

static void begin(void *data)
{
    job *self = data;
    const azure_options *options = &self->owner->options;
    const azure_call *call = &self->call;
    self->pause = NULL;
    const azure_cloud *cloud = azure_cloud_named(call->credentials.environment);
    if (call->reading == READ_SETTINGS) {
        finish(self, json_string(login_variable(options->environment, "AZURE_SUBSCRIPTION_ID")),
               NULL);
    } else if (cloud == NULL) {
        give_up(self, ERROR_INVALID, "azureEnvironment names no cloud that drover knows");
    } else if (call->reading == READ_TOKEN) {
        token_cache_get(self->owner->tokens, self->identity, (completion){hand_over_token, self});
    } else if (!is_poll(self) && !is_plain_path(call->path)) {
        give_up(self, ERROR_INVALID, "a name in the resource's ID is empty or only dots");
    } else {
        self->manager =
            arena_text(self->memory,
                       azure_address(options, "AZURE_RESOURCE_MANAGER_ENDPOINT", cloud->manager));
        self->url = is_poll(self) ? call->path
                                  : arena_printf(self->memory, "%s%s", self->manager, call->path);
        if ((call->only_if_absent || call->only_in_tenant) && call->tenant != NULL)
            check_tenant(self);
        else
            start(self);
    }
}

static json_t *empty_list(azure_reading reading)
{
    if (reading == READ_INSTANCES || reading == READ_MACHINES || reading == READ_AKS_NODES ||
        reading == READ_SIZES)
        return json_object();
    return reading == READ_LIST ? json_array() : NULL;
}

static void submit(service *base, json_t *request, completion done)
{
    azure_service *self = (azure_service *)base;
    arena *memory = arena_new();
    job *made = arena_array(memory, job, 1);
    *made = (job){.link.data = made, .owner = self, .memory = memory, .done = done};
    record_read(&azure_call_record, arena_tree(memory, tree_copy(request)), &made->call);
    made->identity =
        arena_tree(memory, record_to_tree(&azure_credentials_record, &made->call.credentials));
    if (made->call.method == NULL)
        made->call.method = "GET";
    if (made->call.needs_login)
        add_login(self, made->call.body);
    made->items = arena_tree(memory, empty_list((azure_reading)made->call.reading));
    g_queue_push_tail_link(&self->jobs, &made->link);
    made->pause = loop_after(self->options.events, 0, begin, made);
}

static void release(service *base)
{
    azure_service *self = (azure_service *)base;
    token_cache_free(self->tokens);
    /* Newest first, as cancelling a tenant check also ends the job that waits for it. */
    while (!g_queue_is_empty(&self->jobs))
        give_up(g_queue_peek_tail(&self->jobs), ERROR_CANCELLED, "the Azure client has stopped");
    json_decref(self->throttle.holds);
    g_strfreev(self->options.environment);

    g_free((char *)self->options.token);
    g_free(self->ssh_key);
    g_free(self);
}

service *azure_service_new(const azure_options *options)
{
    azure_service *self = g_new(azure_service, 1);
    *self = (azure_service){
        .base = {AZURE_SERVICE, submit, submit, release},
        .options = {options->events, options->http, g_strdupv(options->environment),
                    g_strdup(options->token)},
        .throttle = {.events = options->events, .holds = json_object()},
    };
    self->tokens = azure_tokens_new(&self->options);
    return &self->base;
}
