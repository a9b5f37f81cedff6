/* The API server's refusals, sorted into drover's classes. */
#pragma once
#include "base/error.h"

/* Sets `error` from an HTTP status and the Status object that came with it, if any. A resource
 * version or continue token that the server no longer has is ERROR_CONFLICT. Returns false. */
bool kube_status_fail(GError **error, int code, const json_t *status);
