/* What a provider has seen of an instance, beyond what Cluster API has fields for. It notes them on
 * its own object, and the Machine copies them in the write that takes the provider ID. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *zone, *type, *image; /* Each may be NULL. */
    bool is_spot;
} instance_facts;

/* All zero if the object has none. */
instance_facts instance_facts_read(arena *memory, const object_meta *meta);

/* Facts that say nothing leave the object as it is. */
void instance_facts_write(object_meta *meta, instance_facts facts);
