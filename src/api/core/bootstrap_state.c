#include "api/core/bootstrap_state.h"

#include "api/names.h"
#include "api/state_annotation.h"

enum {
    MOST_BYTES = 128 * 1024 /* Half of what an object's annotations may hold. */
};

static const record_field revision_fields[] = {
    FIELD(bootstrap_revision, secret_name, "dataSecretName"),
    FIELD(bootstrap_revision, digest, "digest"),
    FIELD(bootstrap_revision, version, "version"),
    FIELD(bootstrap_revision, spec, "spec"),
};
static const record_type revision_record = RECORD_TYPE(bootstrap_revision, revision_fields);

static const record_field state_fields[] = {
    FIELD(bootstrap_state, generation, "generation"),
    FIELD(bootstrap_state, version, "version"),
    FIELD(bootstrap_state, expires, "expires"),
};
static const record_type state_record = RECORD_TYPE(bootstrap_state, state_fields);

bootstrap_state bootstrap_state_read(arena *memory, const object_meta *config)
{
    const json_t *tree = state_annotation_read(memory, config, ANNOTATION_BOOTSTRAP_STATE);
    const json_t *list = tree_get(tree, "revisions");
    bootstrap_state state = {.revisions =
                                 arena_array(memory, bootstrap_revision, json_array_size(list))};
    record_read(&state_record, tree, &state);
    tree_each(entry, list) {
        if (tree_string(entry, "dataSecretName") != NULL)
            record_read(&revision_record, entry, &state.revisions[state.count++]);
    }
    return state;
}

void bootstrap_state_write(object_meta *config, const bootstrap_state *state)
{
    json_auto_t *tree = record_to_tree(&state_record, state);
    json_t *list = tree_ensure_array(tree, "revisions");
    size_t bytes = 0;
    for (size_t i = 0; i < state->count; i++) {
        json_t *entry = record_to_tree(&revision_record, &state->revisions[i]);
        bytes += json_dumpb(entry, NULL, 0, JSON_COMPACT);
        if (bytes > MOST_BYTES)
            tree_set(entry, "spec", NULL);
        json_array_append_new(list, entry);
    }
    state_annotation_write(config, ANNOTATION_BOOTSTRAP_STATE, tree);
}
