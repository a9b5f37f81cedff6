#include "providers/aws/client/link.h"

#include "base/log.h"
#include "base/tree.h"
#include "cloud/login.h"
#include "cloud/retry.h"
#include "io/process.h"
#include "providers/aws/client/sigv4.h"

enum {
    CALL_ATTEMPTS = 5,
    FETCH_ATTEMPTS = 2,
    FETCH_LIMIT = 64 * 1024,
};

struct aws_link {
    loop *events;
    http_client *http;
    char **environment;
    char *ca_pem;
    GQueue open;
};

typedef struct {
    GList place;
    aws_link *link;
    completion done;
    aws_api api;
    char *action; /* NULL unless it is an API call. */
    retry *sending;
    process *running;
} link_request;

aws_link *aws_link_new(loop *events, http_client *http, char **environment)
{
    aws_link *self = g_new(aws_link, 1);
    *self = (aws_link){events, http, environment};

    g_autoptr(GError) error = NULL;
    const char *bundle = login_variable(environment, "AWS_CA_BUNDLE");
    if (bundle != NULL && !g_file_get_contents(bundle, &self->ca_pem, NULL, &error)) {
        log_line(LEVEL_ERROR, NULL, "AWS_CA_BUNDLE: %s", error->message);
        self->ca_pem = g_strdup("unreadable"); /* Trust nobody, rather than the system's roots. */
    }
    return self;
}

static link_request *begin(aws_link *self, completion done)
{
    link_request *work = g_new(link_request, 1);
    *work = (link_request){.place.data = work, .link = self, .done = done};
    g_queue_push_tail_link(&self->open, &work->place);
    return work;
}

static void finish(void *data, json_t *result, const GError *error)
{
    link_request *work = data;
    g_queue_unlink(&work->link->open, &work->place);
    complete(work->done, result, error);
    g_free(work->action);
    g_free(work);
}

void aws_link_free(aws_link *self)
{
    g_autoptr(GError) cancelled = error_new(ERROR_CANCELLED, "the AWS client has stopped");
    for (link_request *work; (work = g_queue_peek_head(&self->open)) != NULL;) {
        retry_cancel(&work->sending);
        process_cancel(&work->running);
        finish(work, NULL, cancelled);
    }
    g_free(self->ca_pem);
    g_free(self);
}

static void on_call_response(void *data, const http_response *response, const GError *error)
{
    link_request *work = data;
    g_autoptr(GError) failure = error_copy(error);
    json_auto_t *result = NULL;
    if (failure == NULL) {
        result = aws_result_of(work->api, work->action, response->body, &failure);
        if (failure != NULL)
            failure->code = ERROR_UNCERTAIN; /* Something accepted it, and then said nonsense. */
    }
    g_prefix_error(&failure, "%s: ", work->action);
    finish(work, result, failure);
}

void aws_link_call(aws_link *self, const aws_call *call, const json_t *keys, bool repeatable,
                   completion done)
{
    g_autoptr(arena) memory = arena_new();
    http_request request = aws_request_of(memory, call, self->environment);
    request.transport.ca_pem = self->ca_pem;
    request.signature.key_id = tree_string(keys, "AccessKeyId");
    request.signature.secret = tree_string(keys, "SecretAccessKey");
    aws_put_text((json_t *)request.headers, "x-amz-security-token",
                 tree_string(keys, "SessionToken"));
    if (keys != NULL && aws_api_is_rest(call->api))
        sigv4_add_headers(memory, &request, loop_now(self->events));
    else if (keys != NULL)
        request.signature.signer = &aws_sigv4;

    link_request *work = begin(self, done);
    work->api = call->api;
    work->action = g_strdup(call->action);
    retry_policy policy = {self->events, self->http, aws_accept, repeatable, CALL_ATTEMPTS};
    work->sending = retry_send(&policy, &request, on_call_response, work);
}

static bool accept_plain(const http_response *response, GError **error)
{
    if (response->status == 200)
        return true;
    bool passing = response->status == 429 || response->status >= 500;
    return fail(error, passing ? ERROR_THROTTLED : ERROR_FAILED, "HTTP status %d",
                response->status);
}

static void on_fetch_response(void *data, const http_response *response, const GError *error)
{
    json_auto_t *body = error == NULL ? json_string_nocheck(response->body->str) : NULL;
    finish(data, body, error);
}

void aws_link_fetch(aws_link *self, const char *method, const char *url, const json_t *headers,
                    completion done)
{
    http_request request = {
        .method = method,
        .url = url,
        .headers = headers,
        .timeout = SECONDS(2),
        .reply_limit = FETCH_LIMIT,
        .transport.proxy = "",
    };
    link_request *work = begin(self, done);
    retry_policy policy = {self->events, self->http, accept_plain, true, FETCH_ATTEMPTS};
    work->sending = retry_send(&policy, &request, on_fetch_response, work);
}

void aws_link_run(aws_link *self, const char *const *argv, completion done)
{
    link_request *work = begin(self, done);
    work->running =
        process_run_json(self->events, argv, NULL, MINUTES(1), (completion){finish, work});
}
