#include "api/core/policy.h"

#include "api/core/window.h"
#include "api/names.h"
#include "api/rules.h"

const pool_capabilities *pool_capabilities_of(const api_kind *kind)
{
    const kind_rules *rules = kind != NULL ? rules_of(kind) : NULL;
    return rules != NULL ? rules->pool : NULL;
}

static bool parse_count(const char *value, int least, int *count, GError **error)
{
    gint64 number = 0;
    if (!g_ascii_string_to_signed(value, 10, least, G_MAXINT, &number, NULL))
        return fail(error, ERROR_INVALID, "must be a whole number, %d or more", least);
    *count = (int)number;
    return true;
}

static bool parse_span(const char *value, GTimeSpan least, GTimeSpan *span, GError **error)
{
    if (!duration_parse(value, span) || *span < least)
        return fail(error, ERROR_INVALID, "must be a duration such as 10m or 720h, and at least %s",
                    duration_format(least).text);
    return true;
}

static bool parse_switch(const char *value, bool *is_on, GError **error)
{
    *is_on = g_str_equal(value, "true");
    return *is_on || g_str_equal(value, "false") ||
           fail(error, ERROR_INVALID, "must be \"true\" or \"false\"");
}

static bool parse_deadline(const char *value, rollout_policy *policy, GError **error)
{
    int seconds = 0;
    if (!parse_count(value, 1, &seconds, error))
        return false;
    policy->deadline = SECONDS(seconds);
    return true;
}

static bool parse_history_limit(const char *value, rollout_policy *policy, GError **error)
{
    return parse_count(value, 0, &policy->history_limit, error);
}

static bool parse_canary(const char *value, rollout_policy *policy, GError **error)
{
    return parse_span(value, SECONDS(1), &policy->canary, error);
}

static bool parse_auto_rollback(const char *value, rollout_policy *policy, GError **error)
{
    return parse_switch(value, &policy->auto_rollback, error);
}

/* The minimum is an hour, as a wrong unit would otherwise replace machines as fast as they boot. */
static bool parse_max_age(const char *value, rollout_policy *policy, GError **error)
{
    return parse_span(value, G_TIME_SPAN_HOUR, &policy->max_age, error);
}

static bool parse_window(const char *value, rollout_policy *policy, GError **error)
{
    policy->window = value;
    return window_at(value, 0, &(window_state){0}, error);
}

static bool parse_spread(const char *value, rollout_policy *policy, GError **error)
{
    return parse_switch(value, &policy->spread, error);
}

static bool parse_paused(const char *value, rollout_policy *policy, GError **error)
{
    return parse_switch(value, &policy->paused, error);
}

static bool parse_restarted(const char *value, rollout_policy *policy, GError **error)
{
    policy->restarted = instant_parse(value) / SECONDS(1) * SECONDS(1);
    return policy->restarted > 0 ||
           fail(error, ERROR_INVALID, "must be a time such as 2030-01-07T12:00:00Z");
}

const policy_annotation policy_annotations[] = {
    {ANNOTATION_PROGRESS_DEADLINE, "600",
     "Seconds that a rollout may go without progress before it is reported as failed. Work carries "
     "on. The default is 600.",
     FOR_ANY_GROUP, parse_deadline},
    {ANNOTATION_HISTORY_LIMIT, "3",
     "How many earlier revisions to keep for `drover rollout undo`. One is always kept.",
     FOR_PACED_GROUPS, parse_history_limit},
    {ANNOTATION_CANARY, "10m",
     "One new machine must be Ready for this long before any more are replaced.", FOR_PACED_GROUPS,
     parse_canary},
    {ANNOTATION_AUTO_ROLLBACK, "true",
     "When the progress deadline passes, go back to the revision before, and stay there until the "
     "template changes or the rollout is restarted.",
     FOR_PACED_GROUPS, parse_auto_rollback},
    {ANNOTATION_MAX_AGE, "720h",
     "Machines older than this are replaced, within the rollout's limits. At least 1h.",
     FOR_PACED_GROUPS, parse_max_age},
    {ANNOTATION_WINDOW, "Mon-Fri 22:00-04:00 Europe/Berlin",
     "Replacements start only in these hours; scaling and repair go on. Separate several windows "
     "with semicolons.",
     FOR_OWN_GROUPS, parse_window},
    {ANNOTATION_SPREAD, "true",
     "Keep machines even over the Cluster's failure domains, unless the template names one.",
     FOR_PACED_GROUPS, parse_spread},
    {ANNOTATION_ROLLOUT_PAUSED, "true",
     "Starts no more replacements in a pool; scaling and repair go on. `drover rollout pause` sets "
     "it.",
     FOR_OWN_POOLS, parse_paused},
    {ANNOTATION_RESTARTED_AT, "2030-01-07T12:00:00Z",
     "Replaces the machines of a pool that were made before this time. `drover rollout restart` "
     "sets it.",
     FOR_PACED_POOLS, parse_restarted},
    {0},
};

bool policy_read(const object_meta *group, rollout_policy *policy, GError **error)
{
    rollout_policy read = {.deadline = DEFAULT_DEADLINE};
    for (const policy_annotation *known = policy_annotations; known->key != NULL; known++) {
        const char *value = meta_annotation(group, known->key);
        if (value != NULL && !known->parse(value, &read, error)) {
            g_prefix_error(error, "annotation %s: ", known->key);
            return false;
        }
    }
    *policy = read;
    return true;
}
