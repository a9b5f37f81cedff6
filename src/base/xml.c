#include "base/xml.h"

#include <expat.h>

#include "base/message.h"

enum {
    DEEPEST = 32,
    LONGEST_PARENT = 32,
};

typedef struct {
    XML_Parser parser;
    const char *const *item_names;
    json_t *open[DEEPEST]; /* The content of each open element; NULL until it has a child. */
    char names[DEEPEST][LONGEST_PARENT];
    int depth, elements;
    GString *text;
    json_t *root;
    GError *error;
} reader;

/* `why` may have a %d for `limit`. */
static void refuse(reader *self, error_code code, const char *why, int limit)
{
    if (self->error == NULL)
        fail(&self->error, code, why, limit);
    XML_StopParser(self->parser, XML_FALSE);
}

static bool is_item(const reader *self, const char *name)
{
    char in_parent[2 * LONGEST_PARENT];
    g_strlcpy(g_stpcpy(g_stpcpy(in_parent, self->names[self->depth - 1]), "/"), name,
              LONGEST_PARENT);
    return g_strv_contains(self->item_names, name) || g_strv_contains(self->item_names, in_parent);
}

static void on_start(void *data, const char *name, G_GNUC_UNUSED const char **attributes)
{
    reader *self = data;
    if (self->depth == DEEPEST) {
        refuse(self, ERROR_LIMIT, "XML nested deeper than the limit of %d levels", DEEPEST);
        return;
    }
    if (++self->elements > MESSAGE_VALUE_LIMIT) {
        refuse(self, ERROR_LIMIT, "more than the limit of %d XML elements", MESSAGE_VALUE_LIMIT);
        return;
    }
    if (self->depth > 0 && self->open[self->depth - 1] == NULL)
        self->open[self->depth - 1] = is_item(self, name) ? json_array() : json_object();
    g_strlcpy(self->names[self->depth], name, LONGEST_PARENT);
    self->open[self->depth++] = NULL;
    g_string_truncate(self->text, 0);
}

static void on_end(void *data, const char *name)
{
    reader *self = data;
    if (self->error != NULL)
        return;
    json_t *content = self->open[--self->depth];
    if (content == NULL)
        content = json_stringn_nocheck(self->text->str, self->text->len);

    if (self->depth == 0)
        self->root = content;
    else if (json_is_array(self->open[self->depth - 1]))
        json_array_append_new(self->open[self->depth - 1], content);
    else
        json_object_set_new_nocheck(self->open[self->depth - 1], name, content);
}

static void on_text(void *data, const char *text, int length)
{
    reader *self = data;
    g_string_append_len(self->text, text, length);
}

static void on_doctype(void *data, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const char *system,
                       G_GNUC_UNUSED const char *public, G_GNUC_UNUSED int has_subset)
{
    refuse(data, ERROR_INVALID, "XML with a document type", 0);
}

json_t *xml_parse(const char *text, size_t length, const char *const *item_names, GError **error)
{
    if (length > G_MAXINT)
        return fail_null(error, ERROR_LIMIT, "XML longer than 2 GiB");
    g_autoptr(GString) characters = g_string_new(NULL);
    reader self = {.parser = XML_ParserCreate(NULL), .item_names = item_names, .text = characters};
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);

    if (XML_Parse(self.parser, text, (int)length, XML_TRUE) != XML_STATUS_OK && !self.error) {
        fail(&self.error, ERROR_INVALID, "malformed XML at line %lu: %s",
             XML_GetCurrentLineNumber(self.parser), XML_ErrorString(XML_GetErrorCode(self.parser)));
    }
    XML_ParserFree(self.parser);
    if (self.error == NULL)
        return self.root;

    while (self.depth > 0)
        json_decref(self.open[--self.depth]);
    json_decref(self.root);
    g_propagate_error(error, self.error);
    return NULL;
}
