#include "api/instance_facts.h"

#include "api/names.h"
#include "api/state_annotation.h"

static const record_field facts_fields[] = {
    FIELD(instance_facts, zone, "zone"),
    FIELD(instance_facts, type, "type"),
    FIELD(instance_facts, image, "image"),
    FIELD(instance_facts, is_spot, "spot"),
};
static const record_type facts_record = RECORD_TYPE(instance_facts, facts_fields);

instance_facts instance_facts_read(arena *memory, const object_meta *meta)
{
    instance_facts facts = {0};
    record_read(&facts_record, state_annotation_read(memory, meta, ANNOTATION_INSTANCE), &facts);
    return facts;
}

void instance_facts_write(object_meta *meta, instance_facts facts)
{
    json_auto_t *tree = record_to_tree(&facts_record, &facts);
    if (json_object_size(tree) > 0)
        state_annotation_write(meta, ANNOTATION_INSTANCE, tree);
}
