#include "cloud/retry.h"

#include "base/arena.h"
#include "base/tree.h"

enum {
    USUAL_ATTEMPTS = 4,
    LONGEST_WAIT_SECONDS = 30,
    LONGEST_RETRY_AFTER_SECONDS = 3600,
};

struct retry {
    arena *memory; /* Holds this struct, and all that `request` points to. */
    retry_policy policy;
    http_request request;
    http_callback done;
    void *data;
    int failures;
    http_exchange *exchange;
    timer *pause;
};

static http_request copy_request(arena *memory, const http_request *request)
{
    http_request copy = *request;
    const char **texts[] = {
        &copy.method,
        &copy.url,
        &copy.transport.ca_pem,
        &copy.transport.certificate_pem,
        &copy.transport.key_pem,
        &copy.transport.server_name,
        &copy.transport.proxy,
        &copy.signature.region,
        &copy.signature.service,
        &copy.signature.key_id,
        &copy.signature.secret,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = arena_copy(memory, *texts[i]);
    copy.headers = arena_tree(memory, tree_copy(request->headers));
    if (request->body != NULL) {
        GString *body = g_string_new_len(request->body, (gssize)request->body_length);
        copy.body = arena_text(memory, g_string_free(body, false));
    }
    return copy;
}

GTimeSpan retry_after(const http_response *response)
{
    const char *text = response != NULL ? tree_string(response->headers, "retry-after") : NULL;
    guint64 seconds = 0;
    if (text == NULL || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &seconds, NULL))
        return 0;
    return SECONDS(MIN(seconds, LONGEST_RETRY_AFTER_SECONDS));
}

static bool may_repeat(const retry *self, const http_response *response, const GError *error)
{
    int attempts = self->policy.attempts > 0 ? self->policy.attempts : USUAL_ATTEMPTS;
    if (self->failures >= attempts || retry_after(response) > SECONDS(LONGEST_WAIT_SECONDS))
        return false;
    if (error_is(error, ERROR_UNCERTAIN))
        return self->policy.idempotent;
    bool never_sent = response == NULL && error_is(error, ERROR_FAILED);
    return never_sent || error_is(error, ERROR_THROTTLED);
}

/* Between half and all of the back-off, so that callers that failed together do not return so. */
static GTimeSpan jittered_backoff(const retry *self)
{
    GTimeSpan half = backoff_after(self->failures, SECONDS(1), SECONDS(LONGEST_WAIT_SECONDS)) / 2;
    return half + (GTimeSpan)loop_random(self->policy.events) % half;
}

static void attempt(void *data);

static void on_response(void *data, const http_response *response, const GError *error)
{
    retry *self = data;
    self->exchange = NULL;
    g_autoptr(GError) refusal = NULL;
    if (error == NULL && !self->policy.accept(response, &refusal))
        error = refusal;

    self->failures += error != NULL;
    if (error != NULL && may_repeat(self, response, error)) {
        GTimeSpan delay = retry_after(response) + jittered_backoff(self);
        loop_schedule(self->policy.events, &self->pause, delay, attempt, self);
        return;
    }
    arena *memory = self->memory;
    self->done(self->data, response, error);
    arena_free(memory);
}

static void attempt(void *data)
{
    retry *self = data;

    self->exchange = http_send(self->policy.http, &self->request, on_response, self);
}

retry *retry_send(const retry_policy *policy, const http_request *request, http_callback done,
                  void *data)
{
    arena *memory = arena_new();
    retry *self = arena_array(memory, retry, 1);
    *self = (retry){memory, *policy, copy_request(memory, request), done, data};
    attempt(self);
    return self;
}

void retry_cancel(retry **running)
{
    retry *self = g_steal_pointer(running);
    if (self == NULL)
        return;
    http_cancel(self->policy.http, &self->exchange);
    loop_cancel(self->policy.events, &self->pause);
    arena_free(self->memory);
}
