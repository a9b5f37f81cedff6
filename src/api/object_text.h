/* Objects as an API server writes them. */
#pragma once
#include "base/error.h"

/* As message_parse, for a text whose objects each lie inside `wrappers` JSON objects: none in a
 * plain reply, one in a list or a watch event. Their managedFields are often half of the text, so
 * they are left empty, unless api/inheritance.h has a use for them. */
json_t *objects_parse(const char *text, size_t length, int wrappers, GError **error);
