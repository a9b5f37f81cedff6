/* What an unquoted YAML scalar means to kubectl. For the YAML reader and writer alone. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

/* A new null, boolean or number; NULL if `text` is a string. */
json_t *yaml_scalar_resolve(const char *text);

/* `.inf` and `.nan`, which JSON cannot hold. */
bool yaml_scalar_is_not_finite(const char *text);
