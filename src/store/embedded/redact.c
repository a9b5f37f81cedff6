#include "store/embedded/redact.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "base/tree.h"

static const char *const kept_fields[] = {"apiVersion", "kind",      "metadata",
                                          "type",       "immutable", NULL};
static const char *const kept_metadata[] = {
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "ownerReferences",
    "labels",
    "annotations",
    NULL,
};
static const char *const kept_annotations[] = {ANNOTATION_SECRET_DIGEST, ANNOTATION_SECRET_SOURCE,
                                               ANNOTATION_SIMULATED, NULL};
static const char *const kept_labels[] = {LABEL_CLUSTER, NULL};

/* Also kept are markers, such as the label `<cluster>: owned` on a Secret that a provider made. */
static const char *const kept_values[] = {"", "true", "false", "owned", NULL};

static void keep_keys_and_markers(json_t *secret, const char *path, const char *const *keys)
{
    json_auto_t *kept = json_object();
    tree_each_member(key, value, tree_get(secret, path)) {
        bool is_marker =
            json_is_string(value) && g_strv_contains(kept_values, json_string_value(value));
        if (is_marker || g_strv_contains(keys, key))
            json_object_set(kept, key, value);
    }
    tree_set(secret, path, json_object_size(kept) > 0 ? g_steal_pointer(&kept) : NULL);
}

void secret_redact(json_t *secret)
{
    tree_keep_only(secret, kept_fields);
    tree_keep_only(tree_unshare(secret, "metadata"), kept_metadata);
    keep_keys_and_markers(secret, "metadata.labels", kept_labels);
    keep_keys_and_markers(secret, "metadata.annotations", kept_annotations);
}

char *row_redact(const object_row *row)
{
    if (*row->group != '\0' || !g_str_equal(row->kind, secret_kind.name))
        return NULL;
    json_auto_t *stored = tree_parse(row->body, strlen(row->body), NULL);
    json_auto_t *redacted = tree_draft(stored);
    secret_redact(redacted);
    return tree_equal(stored, redacted) ? NULL : tree_dump(redacted);
}
