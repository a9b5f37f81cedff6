#include "api/core/policy.h"

#include "api/core/window.h"
#include "api/names.h"

enum {
    DEFAULT_DEADLINE_SECONDS = 600
};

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

/* Much less than an hour, and a slip of the unit would replace machines as fast as they boot. */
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

const policy_annotation policy_annotations[] = {
    {ANNOTATION_PROGRESS_DEADLINE, "600",
     "Seconds that a rollout may go without progress before it is reported as failed. Work carries "
     "on. The default is 600.",
     false, parse_deadline},
    {ANNOTATION_HISTORY_LIMIT, "3", "How many empty old sets to keep for `drover rollout undo`.",
     true, parse_history_limit},
    {ANNOTATION_CANARY, "10m",
     "One new machine must be Ready for this long before any more are replaced.", false,
     parse_canary},
    {ANNOTATION_AUTO_ROLLBACK, "true",
     "When the progress deadline passes, go back to the revision before, and stay there until the "
     "template changes or the rollout is restarted.",
     true, parse_auto_rollback},
    {ANNOTATION_MAX_AGE, "720h",
     "Machines older than this are replaced, within the rollout's limits. At least 1h.", false,
     parse_max_age},
    {ANNOTATION_WINDOW, "Mon-Fri 22:00-04:00 Europe/Berlin",
     "Replacements start only in these hours; scaling and repair go on. Separate several windows "
     "with semicolons.",
     false, parse_window},
    {ANNOTATION_SPREAD, "true",
     "Keep machines even over the Cluster's failure domains, unless the template names one.", false,
     parse_spread},
    {0},
};

bool policy_read(const object_meta *group, rollout_policy *policy, GError **error)
{
    rollout_policy read = {.deadline = SECONDS(DEFAULT_DEADLINE_SECONDS)};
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
