/* What a provider supplies to `drover import`. It only reads, and says what it has found in the
 * terms of its own kinds. The core objects, the names and the text are app/import.c's. */
#pragma once
#include "engine/reconcile.h"

typedef struct {
    const char *place;   /* The value of the importer's place option. */
    const char *cluster; /* As the cloud spells it. */
    bool is_managed;     /* The cloud runs its control plane. */
    char *const *groups; /* Those to import, ending in NULL. NULL for all of the cluster's. */
} import_request;

typedef struct {
    const char *noun, *name; /* Such as "scale set", and its name in the cloud. */
    const char *left_out;    /* Why it cannot be adopted safely. Nothing below counts then. */
    const char *other_owner; /* The tool that its tags name, or NULL. */

    const api_kind *kind;
    json_t *spec;
    int replicas;
    const char *sized_by; /* What changes its size, such as "the cluster autoscaler"; or NULL. */
    const char *version;  /* Of Kubernetes, with no "v". Optional. */
    json_t *zones;        /* Optional: the MachinePool's failure domains. */

    GBytes *user_data; /* NULL if it has none, or the cloud does not show it. */
    bool is_user_data_harmless;

    json_t *kept;  /* Phrases: the settings that the spec cannot express. */
    json_t *notes; /* Sentences for the reader of the manifest. */
} imported_group;

typedef struct {
    const api_kind *kind; /* Of the Cluster's control plane if it is managed, or infrastructure. */
    json_t *spec;
    bool spec_names_cluster; /* Otherwise the object's name has to. */
    GPtrArray *groups;       /* Of imported_group. */
} imported_fleet;

typedef struct {
    const char *name, *value, *description;
} import_option;

typedef struct importer {
    import_option place;           /* Where to look, such as a region. */
    import_option managed_cluster; /* Takes the place of --cluster. */

    /* Settled once `fleet` is filled. All of it lasts for the reconcile. */
    reconcile_result (*read)(reconcile_context *ctx, const import_request *request,
                             imported_fleet *fleet);
} importer;

/* Adds a group to the fleet, with empty `spec`, `kept` and `notes`. */
imported_group *import_add_group(reconcile_context *ctx, imported_fleet *fleet, const char *noun,
                                 const char *name);

/* Appends a sentence to the group's `notes`. */
void import_add_note(imported_group *group, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether the request names the group, or names none. */
bool import_wants(const import_request *request, const char *name);

/* `pattern` is for g_pattern_match_simple, on "key=value" in lower case. */
typedef struct {
    const char *pattern, *tool;
} owner_tag;

/* The tool that has left its mark in a map of tags, or NULL. `known` adds to those that any cloud
 * has, and ends in an empty row. */
const char *import_owner_in_tags(const json_t *tags, const owner_tag *known);

/* A setting at `path` of a resource, and what to call it if the resource has it. */
typedef struct {
    const char *path, *phrase;
    const char *usual; /* Optional: a value that is not worth a mention. */
} kept_setting;

/* Appends to the group's `kept`. `settings` ends in an empty row. */
void import_list_kept(imported_group *group, const json_t *resource, const kept_setting *settings);
