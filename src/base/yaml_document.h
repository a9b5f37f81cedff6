/* One document, from libyaml's events to a tree. For base/yaml_stream.c alone. */
#pragma once
#include "base/yaml.h"

/* As yaml_stream_next, for a document that has been cut from `stream`. */
json_t *yaml_read_document(yaml_stream *stream, const yaml_document *document, text_position *where,
                           GError **error);

int yaml_count_lines(const char *text, size_t length);
