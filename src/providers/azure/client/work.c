#include "providers/azure/client/work.h"

#include "base/digest.h"
#include "providers/azure/api/future.h"
#include "providers/azure/client/reply.h"

#define REPLY_KEY "azure"

enum {
    POLL_SECONDS = 10,
    FIRST_BACKOFF_SECONDS = 15,
    LONGEST_BACKOFF_MINUTES = 15,
    REPEAT_SECONDS = 60, /* Azure's reads can lag behind a write that succeeded. */
};

/* The state of the object's writes. Losing it in a restart costs one early retry. */
static json_t *scratch_of(reconcile_context *ctx)
{
    return tree_ensure_object(ctx_scratch(ctx), "azureWork");
}

static void record_failure(reconcile_context *ctx, const char *problem, bool refused)
{
    json_t *scratch = scratch_of(ctx);
    int failures = (int)tree_int(scratch, "failures", 0) + 1;
    GTimeSpan pause =
        backoff_after(failures, SECONDS(FIRST_BACKOFF_SECONDS), MINUTES(LONGEST_BACKOFF_MINUTES));
    tree_set(scratch, "failures", json_integer(failures));
    tree_set(scratch, "notBefore", json_integer(ctx_now(ctx) + pause));
    tree_set_string(scratch, "problem", problem);
    tree_set(scratch, "refused", json_boolean(refused));
    json_object_set_new(tree_ensure_object(scratch, "failed"), tree_string(scratch, "digest"),
                        json_boolean(refused));
}

/* `write` is its description, or NULL for an operation that an earlier process began. */
static void record_success(reconcile_context *ctx, const char *write)
{
    json_t *scratch = scratch_of(ctx);
    tree_set(scratch, "failures", NULL);
    tree_set(scratch, "problem", NULL);
    tree_set(scratch, "refused", NULL);
    tree_set(scratch, "failed", NULL);
    GTimeSpan pause = backoff_after((int)tree_int(scratch, "repeats", 0) + 1,
                                    SECONDS(REPEAT_SECONDS), MINUTES(LONGEST_BACKOFF_MINUTES));
    tree_set(scratch, "notBefore", json_integer(ctx_now(ctx) + pause));
    tree_set_string(scratch, "last", write);
}

static bool needs_a_change(const GError *error)
{
    return error_is(error, ERROR_INVALID) || error_is(error, ERROR_NOT_FOUND) ||
           error_is(error, ERROR_FORBIDDEN) || error_is(error, ERROR_UNAUTHORIZED);
}

static void record_reply(reconcile_context *ctx)
{
    json_t *scratch = scratch_of(ctx);
    query_result reply = ctx_reply(ctx, REPLY_KEY);
    if ((reply.value == NULL && reply.error == NULL) || reply.when == tree_int(scratch, "seen", 0))
        return;
    tree_set(scratch, "seen", json_integer(reply.when));
    if (reply.error != NULL && !error_is(reply.error, ERROR_EXISTS)) {
        record_failure(ctx, reply.error->message, needs_a_change(reply.error));
    } else if (reply.error == NULL && azure_poll_url(reply.value) != NULL) {
        tree_set(scratch, "started", tree_copy(reply.value));
        tree_set_string(scratch, "startedBy", tree_string(scratch, "description"));
    } else {
        record_success(ctx, tree_string(scratch, "description"));
    }
}

/* Whether the operation is still running. */
static bool poll_operation(reconcile_context *ctx, const azure_target *target, const json_t *token)
{
    json_t *scratch = scratch_of(ctx);
    const char *url = azure_poll_url(token);
    int reading = tree_is(token, "asyncURL", nonempty_or(url, "")) ? READ_PROGRESS : READ_LOCATION;
    if (url == NULL || tree_is(scratch, "ended", url))
        return false;
    json_t *request = azure_request(target, (azure_call){.reading = reading, .path = url});
    query_result polled =
        ctx_query(ctx, (query_spec){AZURE_SERVICE, request, .period = SECONDS(POLL_SECONDS),
                                    .optional = true});
    azure_progress progress;
    record_read(&azure_progress_record, polled.value, &progress);
    if (progress.state == OPERATION_RUNNING)
        return true;

    if (progress.state == OPERATION_FAILED)
        record_failure(ctx, progress.problem, progress.lasting);
    else
        record_success(ctx, tree_string(scratch, "startedBy"));
    tree_set_string(scratch, "ended", url);
    tree_set(scratch, "started", NULL);
    tree_set(scratch, "startedBy", NULL);
    return false;
}

static const char *scratch_text(reconcile_context *ctx, const char *key)
{
    return arena_copy(ctx_arena(ctx), tree_string(scratch_of(ctx), key));
}

azure_work azure_work_follow(reconcile_context *ctx, object_meta *obj, const azure_target *target,
                             const char *name)
{
    record_reply(ctx);
    azure_future future = azure_future_get(ctx_arena(ctx), obj);
    json_t *started = arena_tree(ctx_arena(ctx), json_incref(tree_get(scratch_of(ctx), "started")));
    if (started != NULL) {
        const char *type = tree_is(started, "method", "DELETE") ? "DELETE" : "PUT";
        future = (azure_future){name, target->at.group, type, started};
    }
    bool running = poll_operation(ctx, target, future.token);
    if (!running)
        future.token = NULL;
    if (!running || started != NULL)
        azure_future_set(obj, future);
    return (azure_work){ctx,
                        target,
                        running,
                        scratch_text(ctx, "problem"),
                        tree_bool(scratch_of(ctx), "refused"),
                        scratch_text(ctx, "last"),
                        scratch_text(ctx, "description")};
}

static hex_digest digest_of_write(azure_write write)
{
    json_auto_t *whole = json_pack("[s s O?]", write.call.method, write.call.path, write.call.body);
    return digest_of_tree(whole);
}

bool azure_work_was_refused(reconcile_context *ctx, azure_write write)
{
    const json_t *failed = tree_get(scratch_of(ctx), "failed");
    return failed != NULL && tree_bool(failed, digest_of_write(write).text);
}

void azure_work_is_done(reconcile_context *ctx)
{
    tree_set(scratch_of(ctx), "digest", NULL);
    tree_set(scratch_of(ctx), "repeats", NULL);
}

azure_write azure_write_of(arena *memory, const char *action, const char *subject, azure_call call)
{
    call.reading = READ_STARTED;
    return (azure_write){.description = arena_printf(memory, "%s %s", action, subject),
                         .call = call};
}

void azure_work_start(const azure_work *work, azure_write wanted)
{
    reconcile_context *ctx = work->ctx;
    json_t *scratch = scratch_of(ctx);
    azure_call call = wanted.call;
    hex_digest digest = digest_of_write(wanted);
    bool has_failed = json_object_get(tree_get(scratch, "failed"), digest.text) != NULL;
    bool is_repeat = !has_failed && tree_is(scratch, "digest", digest.text);
    if (((has_failed || is_repeat) && !ctx_reached(ctx, tree_int(scratch, "notBefore", 0))) ||
        !ctx_reads_complete(ctx))
        return;

    tree_set(scratch, "repeats", json_integer(is_repeat ? tree_int(scratch, "repeats", 0) + 1 : 0));
    tree_set_string(scratch, "digest", digest.text);
    tree_set_string(scratch, "description", wanted.description);
    tree_set(scratch, "notBefore", NULL);
    ctx_mutate(ctx, (mutation){AZURE_SERVICE,
                               azure_request(work->target, call),
                               wanted.description,
                               {work->target->id},
                               REPLY_KEY,
                               .tolerant = true});
}

void azure_send(reconcile_context *ctx, const azure_target *target, azure_write write,
                bool tolerant)
{
    ctx_mutate(ctx, (mutation){AZURE_SERVICE,
                               azure_request(target, write.call),
                               write.description,
                               {target->id},
                               .tolerant = tolerant});
}

reconcile_result azure_work_result(const azure_work *work, const char *reason, const char *doing)
{
    reconcile_context *ctx = work->ctx;
    json_t *scratch = scratch_of(ctx);
    bool is_trying_again = work->running || tree_get(scratch, "notBefore") == NULL;
    if (work->problem == NULL && tree_int(scratch, "repeats", 0) > 1)
        return result_waiting(ctx, reason, "%s; Azure has accepted %s, and does not show it yet",
                              doing, work->sent);
    if (work->problem == NULL)
        return result_waiting(ctx, reason, "%s", doing);
    if (work->refused && !is_trying_again)
        return result_failed(ctx, "AzureRefused", "%s: %s", doing, work->problem);
    return result_waiting(ctx, reason, "%s; the last attempt ended in %s", doing, work->problem);
}

bool azure_is_at_rest(const char *state)
{
    static const char *const final_states[] = {"Succeeded", "Failed", "Canceled", NULL};
    return state != NULL && g_strv_contains(final_states, state);
}
