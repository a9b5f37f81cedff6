#include "providers/aws/client/request.h"

#include "base/digest.h"

#define UNDER_WAY "Updating"
#define USUAL_HOLD SECONDS(30)
#define RETRY_PASSING_AFTER SECONDS(15)
#define RETRY_REFUSED_AFTER MINUTES(2)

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

static verdict verdict_of(pass *p, const GError *error)
{
    if (!needs_somebody(error))
        return verdict_waiting(p, "AWSUnavailable", "%s", error->message);
    return verdict_failed(p, error_is(error, ERROR_INVALID) ? "AWSRefused" : "AWSAccessDenied",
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

verdict aws_list(const aws_access *aws, aws_query query, json_t **items)
{
    GTimeSpan period = period_of(&query);
    json_t *request = json_pack("{sO si ss* so*}", "access", aws->tree, "listing", query.listing,
                                "key", query.key, "params", query.params);
    answer got =
        pass_ask(aws->p, (question){"aws", request, query.topic, period, .optional = true});
    if (got.error != NULL && !error_is(got.error, ERROR_NOT_FOUND))
        return verdict_of(aws->p, got.error);
    if (got.error == NULL && got.value == NULL)
        return verdict_unsure(aws->p);
    *items = got.error == NULL ? got.value : arena_tree(pass_arena(aws->p), json_array());
    return verdict_settled();
}

static const char *key_of(arena *memory, const aws_change *change)
{
    if (change->key != NULL)
        return change->key;
    return arena_printf(memory, "%s %.16s", change->action, digest_of_tree(change->params).text);
}

aws_outcome aws_make(const aws_access *aws, aws_change change)
{
    pass *p = aws->p;
    arena *memory = pass_arena(p);
    arena_tree(memory, change.params);
    const char *key = key_of(memory, &change);
    answer last = pass_reply(p, key);

    bool is_harmless = change.harmless != ERROR_FAILED && error_is(last.error, change.harmless);
    bool was_accepted = last.error != NULL ? is_harmless : last.value != NULL;
    GTimeSpan hold = change.hold != 0 ? change.hold : USUAL_HOLD;
    if (was_accepted && !pass_reached(p, last.when + hold))
        return (aws_outcome){verdict_settled(), last.error == NULL ? last.value : NULL};

    const char *description = arena_printf(memory, "%s %s", change.action, change.subject);
    aws_outcome outcome = {aws_under_way(p, description)};
    if (last.error != NULL && !is_harmless) {
        outcome = (aws_outcome){verdict_of(p, last.error), .error = last.error};
        bool may_be_done = change.once && error_is(last.error, ERROR_UNCERTAIN);
        GTimeSpan pause = needs_somebody(last.error) ? RETRY_REFUSED_AFTER : RETRY_PASSING_AFTER;
        if (!pass_reached(p, last.when + (may_be_done ? hold : pause)))
            return outcome;
    }
    json_t *request =
        json_pack("{sO si ss sO sb}", "access", aws->tree, "api", change.api, "action",
                  change.action, "params", change.params, "once", change.once);
    pass_mutate(p, (mutation){"aws",
                              request,
                              description,
                              {change.topics[0], change.topics[1], change.topics[2]},
                              key,
                              .tolerant = true,
                              .action = change.action});
    return outcome;
}

verdict aws_under_way(pass *p, const char *what)
{
    return verdict_waiting(p, UNDER_WAY, "%s is under way", what);
}

bool aws_is_under_way(verdict state)
{
    return g_strcmp0(state.reason, UNDER_WAY) == 0;
}

const char *aws_topic(const aws_access *aws, const char *kind, const char *name)
{
    return arena_printf(pass_arena(aws->p), "aws/%s/%s/%s", aws->region, kind, name);
}
