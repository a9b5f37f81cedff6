/* YAML and JSON text as trees, read the way kubectl reads it: `on` is true and `0755` is 493.
 * No error quotes a value from the text. */
#pragma once
#include "base/error.h"

enum {
    YAML_DEPTH_LIMIT = 100,
    YAML_DOCUMENT_LIMIT = 32 << 20, /* Bytes. */
    YAML_VALUE_LIMIT = 2000000,     /* In one document. */
    YAML_ALIAS_LIMIT = 64 << 20,    /* What a stream's aliases may add, in bytes of tree. */
};

/* Counted from 1. */
typedef struct {
    int line, column;
} text_position;

/* One document of a stream. It borrows the stream's text. */
typedef struct {
    const char *text;
    size_t length;
    int line;
} yaml_document;

typedef struct {
    yaml_document rest;
    size_t alias_bytes;
    size_t values; /* How many have been read so far. */

    /* Of two equal keys the later counts, as in client-go. A second apiVersion or kind is still
     * refused, as it would lose an object. */
    bool allows_duplicates;
} yaml_stream;

/* `text` is UTF-8; see base/text.h. */
yaml_stream yaml_stream_of(const char *text, size_t length);
bool yaml_stream_ended(const yaml_stream *stream);

/* The next document as a new tree, which is JSON null if the document is empty. After a failure
 * (ERROR_INVALID or ERROR_LIMIT, at `where`) the stream goes on with the document after it. */
json_t *yaml_stream_next(yaml_stream *stream, yaml_document *document, text_position *where,
                         GError **error);

/* A text's first document that is not empty, else JSON null. The error names line and column. */
json_t *yaml_parse(const char *text, size_t length, GError **error);

/* Where a document's values are. It is read again for this, so that valid input pays nothing. */
json_t *yaml_outline(const yaml_document *document);

/* The position of the field at `path` (see base/path.h), or of its nearest parent. */
text_position yaml_locate(const json_t *outline, const char *path);

/* Block-style YAML that reads back as `tree`, without a leading "---". For g_free. */
char *yaml_dump(const json_t *tree);

/* The same, with each short collection of plain values on one line, except annotations. */
char *yaml_dump_compact(const json_t *tree);
