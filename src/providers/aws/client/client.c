/* A read is {access, listing, params, key} and a mutation {access, api, action, params, once},
 * and a read of an EKS token {access, eksCluster}, where access is {region, source}. Each becomes a
 * job, which several reads may share. */
#include "providers/aws/client/client.h"

#include "base/tree.h"
#include "providers/aws/client/eks_token.h"
#include "providers/aws/client/key_source.h"
#include "providers/aws/client/keyring.h"
#include "providers/aws/client/listing.h"

enum {
    MOST_IN_FLIGHT = 8, /* AWS throttles by account, and others share it. */
    /* AWS allows about two launches a second, and reads must not wait behind them. */
    MOST_LAUNCHES_IN_FLIGHT = 4,
    MOST_PAGES = 1000,
    GATHER_MILLISECONDS = 20,
};

typedef struct {
    service base;
    loop *events;
    keyring keys; /* With the link and the environment, which the client owns. */
    GQueue queued, queued_launches;
    GHashTable *gathering; /* The queued jobs that have room for more keys, by what they share. */
    int in_flight, launches_in_flight;
    timer *dispatch;
} client;

typedef struct {
    const char *key; /* NULL unless batched. */
    completion done;
} caller;

typedef struct {
    client *owner;
    json_t *request;
    const aws_listing *listing; /* NULL for a mutation or a token. */
    char *shared;               /* Its name in `gathering`. */
    GArray *callers;
    json_t *keys, *params, *items;
    int pages;
    bool renewed, is_launch;
} job;

static void dispatch_soon(client *self, GTimeSpan delay);

static void complete_callers(const job *work, json_t *result, const GError *error)
{
    json_auto_t *by_key = json_object();
    tree_each(key, work->keys)
        json_object_set_new(by_key, json_string_value(key), json_array());
    tree_each(item, work->keys != NULL ? result : NULL)
        json_array_append(json_object_get(by_key, tree_string(item, work->listing->key_path)),
                          item);

    for (guint i = 0; i < work->callers->len; i++) {
        const caller *each = &g_array_index(work->callers, caller, i);
        bool has_share = each->key != NULL && error == NULL;
        complete(each->done, has_share ? json_object_get(by_key, each->key) : result, error);
    }
}

static void job_end(job *work, json_t *result, const GError *error)
{
    complete_callers(work, result, error);
    json_decref(work->request);
    json_decref(work->keys);
    json_decref(work->params);
    json_decref(work->items);
    g_array_unref(work->callers);
    g_free(work->shared);
    g_free(work);
}

static void job_finish(job *work, json_t *result, const GError *error)
{
    client *self = work->owner;
    self->in_flight--;
    self->launches_in_flight -= work->is_launch;
    job_end(work, result, error);
    if (!error_is(error, ERROR_CANCELLED))
        dispatch_soon(self, 0);
}

static void job_send(job *work);

static void on_page(job *work, const json_t *page)
{
    g_autoptr(GError) error = NULL;
    const char *cursor = aws_listing_next(work->listing, page);
    if (!aws_listing_collect(work->listing, page, work->items))
        fail(&error, ERROR_UNCERTAIN, "%s: the reply has no %s", work->listing->action,
             work->listing->items);
    else if (cursor != NULL && ++work->pages == MOST_PAGES)
        fail(&error, ERROR_LIMIT, "%s: more than the limit of %d pages", work->listing->action,
             MOST_PAGES);

    if (error != NULL || cursor == NULL) {
        job_finish(work, error == NULL ? work->items : NULL, error);
        return;
    }
    tree_set_string(work->params, work->listing->api == AWS_EKS ? "nextToken" : "NextToken",
                    cursor);
    job_send(work);
}

static void on_result(void *data, json_t *result, const GError *error)
{
    job *work = data;
    if (error_is(error, ERROR_UNAUTHORIZED) && !work->renewed) {
        work->renewed = true;
        token_cache_renew_all(work->owner->keys.cache);
        job_send(work);
    } else if (error == NULL && work->listing != NULL) {
        on_page(work, result);
    } else if (work->listing != NULL &&
               aws_listing_collect_refusal(work->listing, error, work->items)) {
        job_finish(work, work->items, NULL);
    } else {
        job_finish(work, result, error);
    }
}

static void on_keys(void *data, json_t *keys, const GError *error)
{
    job *work = data;
    if (error != NULL) {
        /* Whatever went wrong, it says nothing about the resource that was asked for. */
        g_autoptr(GError) failure = NULL;
        bool passes = error_is(error, ERROR_CANCELLED) || error_is(error, ERROR_THROTTLED);
        fail(&failure, passes ? error->code : ERROR_UNAUTHORIZED, "AWS credentials: %s",
             error->message);
        job_finish(work, NULL, failure);
        return;
    }
    const json_t *request = work->request;
    if (tree_string(request, "eksCluster") != NULL) {
        json_auto_t *token =
            eks_token_new(keys, tree_string(request, "access.region"),
                          tree_string(request, "eksCluster"), loop_now(work->owner->events));
        job_finish(work, token, NULL);
        return;
    }
    aws_call call = {
        .api = work->listing ? work->listing->api : (aws_api)tree_int(request, "api", 0),
        .region = tree_string(request, "access.region"),
        .action = work->listing ? work->listing->action : tree_string(request, "action"),
        .params = work->params,
    };
    aws_link_call(work->owner->keys.link, &call, keys, !tree_bool(request, "once"),
                  (completion){on_result, work});
}

static void job_send(job *work)
{
    token_cache_get(work->owner->keys.cache, tree_get(work->request, "access"),
                    (completion){on_keys, work});
}

static void stop_gathering(job *work)
{
    if (work->shared != NULL)
        g_hash_table_remove(work->owner->gathering, work->shared);
    g_clear_pointer(&work->shared, g_free);
}

static job *next_job(client *self)
{
    if (self->in_flight == MOST_IN_FLIGHT)
        return NULL;
    job *launch = self->launches_in_flight < MOST_LAUNCHES_IN_FLIGHT
                      ? g_queue_pop_head(&self->queued_launches)
                      : NULL;
    return launch != NULL ? launch : g_queue_pop_head(&self->queued);
}

static void dispatch(void *data)
{
    client *self = data;

    for (job *work; (work = next_job(self)) != NULL;) {
        json_t *params = tree_get(work->request, "params");
        stop_gathering(work);
        work->params = work->listing != NULL ? aws_listing_params(work->listing, params, work->keys)
                                             : json_incref(params);
        self->in_flight++;
        self->launches_in_flight += work->is_launch;
        job_send(work);
    }
}

static void dispatch_soon(client *self, GTimeSpan delay)
{
    if (self->queued.length + self->queued_launches.length > 0)
        loop_ensure(self->events, &self->dispatch, delay, dispatch, self);
}

static job *job_new(client *self, json_t *request, const aws_listing *listing)
{
    job *work = g_new(job, 1);
    *work = (job){self, json_incref(request), listing, .items = json_array(),
                  .callers = g_array_new(false, false, sizeof(caller))};
    work->is_launch = tree_is(request, "action", "RunInstances");
    g_queue_push_tail(work->is_launch ? &self->queued_launches : &self->queued, work);
    return work;
}

static job *batch_for(client *self, json_t *request, const aws_listing *listing)
{
    json_auto_t *common = json_copy(request);
    json_object_del(common, "key");
    g_autofree char *shared = tree_dump_sorted(common);
    job *work = g_hash_table_lookup(self->gathering, shared);
    if (work == NULL) {
        work = job_new(self, request, listing);
        work->keys = json_array();
        work->shared = g_steal_pointer(&shared);
        g_hash_table_insert(self->gathering, work->shared, work);
    }
    json_array_append(work->keys, tree_get(request, "key"));
    if (json_array_size(work->keys) == listing->most_keys)
        stop_gathering(work);
    return work;
}

static void submit_alone(service *base, json_t *request, completion done)
{
    client *self = (client *)base;
    g_array_append_vals(job_new(self, request, NULL)->callers, &(caller){.done = done}, 1);
    dispatch_soon(self, 0);
}

static void client_read(service *base, json_t *request, completion done)
{
    client *self = (client *)base;
    if (tree_get(request, "listing") == NULL) {
        submit_alone(base, request, done);
        return;
    }
    const aws_listing *listing = aws_listing_get((aws_listing_id)tree_int(request, "listing", 0));
    caller added = {tree_string(request, "key"), done};
    job *work = added.key ? batch_for(self, request, listing) : job_new(self, request, listing);
    g_array_append_val(work->callers, added);
    dispatch_soon(self, MILLISECONDS(GATHER_MILLISECONDS));
}

static void client_free(service *base)
{
    client *self = (client *)base;
    g_autoptr(GError) cancelled = error_new(ERROR_CANCELLED, "the AWS client has stopped");
    aws_link_free(self->keys.link);
    g_hash_table_unref(self->gathering);
    while (!g_queue_is_empty(&self->queued))
        job_end(g_queue_pop_head(&self->queued), NULL, cancelled);
    while (!g_queue_is_empty(&self->queued_launches))
        job_end(g_queue_pop_head(&self->queued_launches), NULL, cancelled);
    loop_cancel(self->events, &self->dispatch);
    token_cache_free(self->keys.cache);
    g_strfreev(self->keys.environment);
    g_free(self);
}

service *aws_client_new(const aws_client_options *options)
{
    client *self = g_new(client, 1);
    *self = (client){
        .base = {"aws", client_read, submit_alone, client_free},
        .events = options->events,
        .keys = {.events = options->events,
                 .environment = environment_with_profile(options->environment)},
        .gathering = g_hash_table_new(g_str_hash, g_str_equal),
    };
    self->keys.link = aws_link_new(self->events, options->http, self->keys.environment);
    self->keys.cache = token_cache_new(self->events, MINUTES(15), keyring_fetch, &self->keys);
    return &self->base;
}
