#include "control/rollout/progress.h"

#define CONDITION "Progressing"
#define OVERDUE "ProgressDeadlineExceeded"

bool progress_is_overdue(verdict tracked)
{
    return g_strcmp0(tracked.reason, OVERDUE) == 0;
}

/* The message starts with the least that has remained so far. Only a new least is progress, so a
 * machine that fails and is replaced over and over cannot keep the clock from running out. */
static int least_remaining(condition last)
{
    gint64 least = last.message != NULL ? g_ascii_strtoll(last.message, NULL, 10) : 0;
    return (int)CLAMP(least, 0, G_MAXINT);
}

void progress_pause(pass *p, object_meta *group, condition_list list)
{
    if (least_remaining(condition_get(group, list, CONDITION)) > 0)
        condition_set(group, list, (condition){CONDITION, TRUTH_UNKNOWN, "OnHold"}, pass_now(p));
}

verdict progress_track(pass *p, object_meta *group, condition_list list, GTimeSpan deadline,
                       progress_facts facts, verdict waiting)
{
    instant now = pass_now(p);
    condition last = condition_get(group, list, CONDITION);
    int least = least_remaining(last);
    bool had_arrived = last.status == TRUTH_TRUE && least == 0;
    if (facts.remaining == 0 || (had_arrived && !facts.is_new_goal && !facts.is_rolling)) {
        condition_set(group, list, (condition){CONDITION, TRUTH_TRUE, "Complete"}, now);
        return waiting;
    }
    if (facts.is_held) {
        condition_set(group, list, (condition){CONDITION, TRUTH_UNKNOWN, "OnHold"}, now);
        return waiting;
    }

    bool has_progressed = facts.is_new_goal || least == 0 || facts.remaining < least;
    least = has_progressed ? facts.remaining : least;
    /* Condition times are cut to whole seconds, and a deadline must never come early. */
    instant due = (has_progressed ? now : last.since) + deadline + SECONDS(1);
    bool is_overdue = (!has_progressed && last.status == TRUTH_FALSE) || pass_reached(p, due);
    const char *left = arena_printf(pass_arena(p), "%d machine%s left to add or remove", least,
                                    least == 1 ? "" : "s");
    if (!is_overdue) {
        /* The older form keeps no message while true. */
        truth status = list == CONDITIONS ? TRUTH_TRUE : TRUTH_UNKNOWN;
        condition_set(group, list,
                      (condition){CONDITION, status, CONDITION, left, .restarts = has_progressed},
                      now);
        return waiting;
    }

    verdict overdue = verdict_failed(p, OVERDUE, "%s, and no progress for %s: %s", left,
                                     duration_format(deadline).text,
                                     waiting.message != NULL ? waiting.message : "cause unknown");
    if (last.status != TRUTH_FALSE)
        pass_event(p, true, OVERDUE, "%s", overdue.message);
    condition_set(group, list,
                  (condition){CONDITION, TRUTH_FALSE, OVERDUE, overdue.message, "Error"}, now);
    return overdue;
}
