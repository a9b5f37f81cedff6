#include "base/message.h"

#include "base/tree.h"

size_t message_count_values(const char *text, size_t length)
{
    size_t values = 0;
    for (size_t i = 0; i < length; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return values;
}

json_t *message_parse(const char *text, size_t length, GError **error)
{
    if (length <= MESSAGE_VALUE_LIMIT || message_count_values(text, length) <= MESSAGE_VALUE_LIMIT)
        return tree_parse(text, length, error);
    return fail_null(error, ERROR_LIMIT, "more than the limit of %d values in one message",
                     MESSAGE_VALUE_LIMIT);
}
