/* Trees as JSON text, compressed against recent objects of the same kind, which they resemble. */
#pragma once
#include <glib.h>
#include <jansson.h>

typedef struct packed packed;

/* One for each kind. Starts zeroed. */
typedef struct {
    GBytes *dictionary;
    guint misfits;
} packer;

void packer_clear(packer *self);

packed *pack(packer *self, const json_t *tree);
json_t *unpack(const packed *text);
void packed_free(packed *text);
