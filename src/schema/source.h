/* The files of schemas/, parsed when first asked for. For this folder alone. */
#pragma once
#include "base/tree.h"

/* The tree of NAME.yaml, or NULL. Borrowed. */
json_t *source_find(const char *name);

/* `text` without its "@version" ending, for g_free; NULL if that ending leaves `version` out. */
char *source_select(const char *text, const char *version);
