#include "api/object_text.h"

#include <string.h>

#include "api/inheritance.h"
#include "base/message.h"

static const char opening[] = "\"managedFields\":[";

/* From the quote that opens a string to the one that closes it, or to the last character. */
static const char *end_of_string(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return MIN(at, end - 1);
}

static GString *without_managed_fields(const char *text, size_t length, int metadata_depth)
{
    GString *kept = g_string_sized_new(length);
    const char *end = text + length, *uncopied = text, *entries = NULL;
    int depth = 0;
    for (const char *at = text; at < end; at++) {
        if (*at == '"') {
            if (depth == metadata_depth && (size_t)(end - at) > strlen(opening) &&
                memcmp(at, opening, strlen(opening)) == 0)
                entries = at + strlen(opening);
            at = end_of_string(at, end);
        } else if (*at == ']' && entries != NULL && depth == metadata_depth) {
            if (!managed_fields_hand_down(entries, (size_t)(at - entries))) {
                g_string_append_len(kept, uncopied, entries - uncopied);
                uncopied = at;
            }
            entries = NULL;
        } else {
            depth += (*at == '{') - (*at == '}');
        }
    }
    return g_string_append_len(kept, uncopied, end - uncopied);
}

json_t *objects_parse(const char *text, size_t length, int wrappers, GError **error)
{
    if (memmem(text, length, opening, strlen(opening)) == NULL)
        return message_parse(text, length, error);
    g_autoptr(GString) shorter = without_managed_fields(text, length, wrappers + 2);
    return message_parse(shorter->str, shorter->len, error);
}
