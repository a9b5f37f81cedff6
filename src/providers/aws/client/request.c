#include "providers/aws/client/request.h"

#include "base/digest.h"

#define UNDER_WAY "Updating"
#define USUAL_HOLD SECONDS(30)
#define RETRY_PASSING_AFTER SECONDS(15)
#define SHORTEST_PAUSE SECONDS(5)
#define LONGEST_PAUSE MINUTES(2)
#define REFUSAL_LASTS_AFTER SECONDS(35)

static const struct {
    GTimeSpan period;
    bool is_spread;
} polls[] = {
    [POLL_BUSY] = {SECONDS(5)},           [POLL_GROUP] = {MINUTES(1)},
    [POLL_IDLE] = {MINUTES(5)},           [POLL_LOOK_UP] = {MINUTES(120), true},
    [POLL_RARELY] = {MINUTES(480), true},
};

static bool needs_somebody(const GError *error)
{
    return error_is(error, ERROR_INVALID) || error_is(error, ERROR_FORBIDDEN) ||
           error_is(error, ERROR_UNAUTHORIZED);
}

static reconcile_result result_of(reconcile_context *ctx, const GError *error)
{
    if (!needs_somebody(error))
        return result_waiting(ctx, "AWSUnavailable", "%s", error->message);
    return result_failed(ctx, error_is(error, ERROR_INVALID) ? "AWSRefused" : "AWSAccessDenied",
                         "%s", error->message);
}

/* A period that is spread is up to twice as long, by an amount that follows from the request. */
static GTimeSpan period_of(const aws_query *query)
{
    GTimeSpan period = polls[query->poll].period;
    if (!polls[query->poll].is_spread || query->params == NULL)
        return period;
    g_autofree char *text = tree_dump_sorted(query->params);
    guint32 scrambled = g_str_hash(text) * 2654435761U;
    return period + period / 1024 * (scrambled >> 22);
}

reconcile_result aws_list(const aws_access *aws, aws_query query, json_t **items)
{
    GTimeSpan period = period_of(&query);
    json_t *request = json_pack("{sO si ss* so*}", "access", aws->tree, "listing", query.listing,
                                "key", query.key, "params", query.params);
    query_result got = ctx_query(
        aws->ctx, (query_spec){"aws", request, query.watch_key, period, .optional = true});
    if (got.error != NULL && !error_is(got.error, ERROR_NOT_FOUND))
        return result_of(aws->ctx, got.error);
    if (got.error == NULL && got.value == NULL)
        return result_incomplete(aws->ctx);
    if (items != NULL)
        *items = got.error == NULL ? got.value : arena_tree(ctx_arena(aws->ctx), json_array());
    return result_settled();
}

static const char *key_of(arena *memory, const aws_change *change)
{
    if (change->key != NULL)
        return change->key;
    return arena_printf(memory, "%s %.16s", change->action, digest_of_tree(change->params).text);
}

/* For how long AWS had been refusing a change when it last did; negative if it did not. */
static GTimeSpan refused_for(reconcile_context *ctx, const char *key, const aws_change *change,
                             query_result last)
{
    json_t *first = tree_ensure_object(ctx_scratch(ctx), "awsFirstRefusals");
    if (!needs_somebody(last.error) &&
        !(change->must_find && error_is(last.error, ERROR_NOT_FOUND))) {
        json_object_del(first, key);
        return -1;
    }
    if (json_object_get(first, key) == NULL)
        json_object_set_new(first, key, json_integer(last.when));
    return MAX(last.when - json_integer_value(json_object_get(first, key)), 0);
}

/* IAM takes some seconds to spread a new profile, which AWS meanwhile refuses as invalid. */
static reconcile_result result_of_refusal(reconcile_context *ctx, const GError *error,
                                          GTimeSpan lasted)
{
    if (lasted < 0 || error_is(error, ERROR_FORBIDDEN) || error_is(error, ERROR_UNAUTHORIZED))
        return result_of(ctx, error);
    return lasted < REFUSAL_LASTS_AFTER ? result_waiting(ctx, "AWSRefused", "%s", error->message)
                                        : result_failed(ctx, "AWSRefused", "%s", error->message);
}

reconcile_result aws_make(const aws_access *aws, aws_change change)
{
    reconcile_context *ctx = aws->ctx;
    arena *memory = ctx_arena(ctx);
    arena_tree(memory, change.params);
    const char *key = key_of(memory, &change);
    query_result last = ctx_reply(ctx, key);
    if (change.last != NULL)
        *change.last = last;

    GTimeSpan lasted = refused_for(ctx, key, &change, last);
    bool is_harmless = change.harmless != ERROR_FAILED && error_is(last.error, change.harmless);
    bool was_accepted = last.error != NULL ? is_harmless : last.value != NULL;
    GTimeSpan hold = change.hold != 0 ? change.hold : USUAL_HOLD;
    if (was_accepted && !ctx_reached(ctx, last.when + hold))
        return result_settled();

    const char *description = arena_printf(memory, "%s %s", change.action, change.subject);
    reconcile_result outcome = aws_under_way(ctx, description);
    if (last.error != NULL && !is_harmless) {
        outcome = result_of_refusal(ctx, last.error, lasted);
        bool may_be_done = change.once && error_is(last.error, ERROR_UNCERTAIN);
        GTimeSpan pause =
            lasted < 0 ? RETRY_PASSING_AFTER : CLAMP(lasted, SHORTEST_PAUSE, LONGEST_PAUSE);
        if (!ctx_reached(ctx, last.when + (may_be_done ? hold : pause)))
            return outcome;
    }
    json_t *request =
        json_pack("{sO si ss sO sb}", "access", aws->tree, "api", change.api, "action",
                  change.action, "params", change.params, "once", change.once);
    ctx_mutate(ctx, (mutation){"aws",
                               request,
                               description,
                               {change.watch_keys[0], change.watch_keys[1]},
                               key,
                               .tolerant = true});
    return outcome;
}

reconcile_result aws_under_way(reconcile_context *ctx, const char *what)
{
    return result_waiting(ctx, UNDER_WAY, "%s is under way", what);
}

bool aws_is_under_way(reconcile_result state)
{
    return g_strcmp0(state.reason, UNDER_WAY) == 0;
}

const char *aws_watch_key(const aws_access *aws, const char *kind, const char *name)
{
    return arena_printf(ctx_arena(aws->ctx), "aws/%s/%s/%s", aws->region, kind, name);
}
