/* What a state file may hold of a Secret. */
#pragma once
#include "store/embedded/state_file.h"

/* Removes all but the fields, labels and annotations that are known to hold no secret. */
void secret_redact(json_t *secret);

/* For a row that an earlier release may have written: the redacted body for g_free, or NULL if
 * there is nothing to remove. */
char *row_redact(const object_row *row);
