/* Summing up conditions: an unusual status outweighs Unknown, which outweighs the usual one. */
#include "base/nonempty.h"
#include "controllers/cluster/internal.h"

static const char *describe(arena *memory, const api_kind *kind, const char *name, condition found)
{
    const char *message = found.message;
    if (found.status == CONDITION_ABSENT)
        message = arena_printf(memory, "%s is not reported yet", found.type);
    else if (!is_nonempty(message))
        message = arena_printf(memory, "%s is %s", found.type, condition_status_text(found.status));
    else if (kind == NULL)
        message = arena_printf(memory, "%s: %s", found.type, message);
    return kind != NULL ? arena_printf(memory, "%s %s: %s", kind->name, name, message) : message;
}

void aggregate_add(arena *memory, aggregate *sum, const api_kind *kind, const char *name,
                   condition found)
{
    condition_status status = MAX(found.status, CONDITION_UNKNOWN);
    sum->added++;
    if (status == condition_status_of(!sum->is_negative) || status < sum->worst)
        return;
    if (status > sum->worst) {
        sum->worst = status;
        sum->message = describe(memory, kind, name, found);
        sum->culprits = 0;
    }
    sum->culprits++;
}

condition aggregate_result(arena *memory, const aggregate *sum)
{
    condition result = {sum->type, sum->worst, sum->quality, sum->message};
    if (sum->worst == CONDITION_ABSENT)
        result.status = condition_status_of(!sum->is_negative);
    if (sum->added == 0 && sum->empty_reason != NULL)
        result.reason = sum->empty_reason;
    else if (result.status != CONDITION_TRUE)
        result.reason = arena_printf(
            memory, result.status == CONDITION_FALSE ? "Not%s" : "%sUnknown", sum->quality);
    if (sum->culprits > 1)
        result.message = arena_printf(memory, "%s (and %zu more)", sum->message, sum->culprits - 1);
    return result;
}
