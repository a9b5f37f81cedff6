/* JSON that arrives over the network. A limit on its bytes is not enough, as each "{}," takes over
 * 200 bytes in a tree. */
#pragma once
#include "base/error.h"

enum {
    MESSAGE_VALUE_LIMIT = 1000000
};

/* As tree_parse, or NULL with ERROR_LIMIT. */
json_t *message_parse(const char *text, size_t length, GError **error);

/* An upper bound on the values that start in this piece of JSON, after the first. */
size_t message_count_values(const char *text, size_t length);
