/* XML documents that carry data, as trees. */
#pragma once
#include "base/tree.h"

/* A new tree of the root element's content, or NULL with ERROR_INVALID or ERROR_LIMIT.
 *
 * An element with no children is a string. One whose children are named in `item_names`, which
 * ends in NULL, is an array of them; any other is an object. So an empty list reads as "".
 * A name there can be "parent/name", for an element that is an item only in that parent.
 * Attributes are dropped, and a document type is refused. The error quotes none of the text. */
json_t *xml_parse(const char *text, size_t length, const char *const *item_names, GError **error);
