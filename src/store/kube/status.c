#include "store/kube/status.h"

#include "base/tree.h"

static error_code class_of(int code, const json_t *status)
{
    const json_t *causes = tree_get(status, "details.causes");
    switch (code) {
    case 400:
        return ERROR_INVALID;
    case 401:
        return ERROR_UNAUTHORIZED;
    case 403:
        return ERROR_FORBIDDEN;
    case 404: /* Only the server's word about a named object shows that it is absent. */
        return tree_string(status, "details.name") != NULL ? ERROR_NOT_FOUND : ERROR_NO_SUCH_KIND;
    case 409:
        return tree_is(status, "reason", "AlreadyExists") ? ERROR_EXISTS : ERROR_CONFLICT;
    case 410:
        return ERROR_CONFLICT;
    case 413:
        return ERROR_LIMIT;
    case 422: /* This is how a patch fails whose UID precondition does not hold. */
        return tree_find(causes, "field", "metadata.uid") != NULL ? ERROR_CONFLICT : ERROR_INVALID;
    case 429:
        return ERROR_THROTTLED;
    default:
        if (tree_find(causes, "reason", "ResourceVersionTooLarge") != NULL)
            return ERROR_CONFLICT;
        return code >= 500 ? ERROR_UNCERTAIN : ERROR_FAILED;
    }
}

bool kube_status_fail(GError **error, int code, const json_t *status)
{
    /* Cluster API's in-memory provider sends a Go error that wraps the Status. */
    if (tree_get(status, "ErrStatus") != NULL)
        status = tree_get(status, "ErrStatus");
    error_code class = class_of(code, status);
    const char *message = tree_string(status, "message");
    if (message == NULL)
        return fail(error, class, "the API server answered with status %d", code);
    const json_t *causes = tree_get(status, "details.causes");
    const char *budget = tree_string(tree_find(causes, "reason", "DisruptionBudget"), "message");
    return fail(error, class, "%s%s%s", message, budget ? " " : "", budget ? budget : "");
}
