/* Label selectors: objects with matchLabels and matchExpressions. */
#pragma once
#include "base/error.h"
#include "base/tree.h"

/* An empty or NULL selector matches everything; an unknown operator matches nothing. */
bool selector_matches(const json_t *selector, const json_t *labels);
bool selector_is_empty(const json_t *selector);

/* For one of matchExpressions. `value` is that of its label, or NULL. */
bool selector_expression_allows(const json_t *expression, const char *value);

/* Whether its terms about `key`, if it has any, hold for `value`. */
bool selector_allows(const json_t *selector, const char *key, const char *value);

/* As a query string, in key order: "a=b,c in (d,e)". For g_free. */
char *selector_format(const json_t *selector);

/* A new selector, from a query string as kubectl takes it. */
json_t *selector_parse(const char *text, GError **error);

/* Adds or replaces one entry of matchLabels. */
void selector_require(json_t *selector, const char *key, const char *value);
