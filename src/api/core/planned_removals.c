#include "api/core/planned_removals.h"

#include "api/names.h"
#include "api/state_annotation.h"

static const record_field limit_fields[] = {
    FIELD(planned_removals, run, "run"),          FIELD(planned_removals, allowed, "allowed"),
    FIELD(planned_removals, expires, "expires"),  FIELD(planned_removals, is_applied, "applied"),
    FIELD(planned_removals, is_shared, "shared"),
};
static const record_type limit_record = RECORD_TYPE(planned_removals, limit_fields);

planned_removals planned_removals_read(arena *memory, const object_meta *group)
{
    planned_removals limit = {0};
    record_read(&limit_record, state_annotation_read(memory, group, ANNOTATION_PLANNED_REMOVALS),
                &limit);
    const json_t *count = state_annotation_read(memory, group, ANNOTATION_COUNTED_REMOVALS);
    if (limit.run != NULL && tree_is(count, "run", limit.run)) {
        limit.counted = (int)tree_int(count, "counted", 0);
        limit.refusal = tree_string(count, "refusal");
    }
    return limit;
}

char *planned_removals_format(const planned_removals *limit)
{
    json_auto_t *tree = record_to_tree(&limit_record, limit);
    return tree_dump_sorted(tree);
}

char *planned_removals_observed(const planned_removals *limit, int generation)
{
    return g_strdup_printf("generation %d, run %s", generation, limit->run);
}

void planned_removals_write_count(object_meta *group, const planned_removals *limit)
{
    json_auto_t *count = json_pack("{ss si ss*}", "run", limit->run, "counted", limit->counted,
                                   "refusal", limit->refusal);
    state_annotation_write(group, ANNOTATION_COUNTED_REMOVALS, count);
}
