/* Users' files as checked objects: make a set, load into it, then check it. Whatever is wrong, an
 * unreadable file included, becomes a fault, so that one run reports everything. */
#pragma once
#include "api/admission.h"
#include "schema/fault.h"

typedef struct {
    const char *file; /* As it was named or found; "-" for standard input. */
    int line;
    const api_kind *kind; /* NULL when the text is no object, which `faults` then explains. */
    const char *version;  /* As written. */
    const char *namespace;
    const char *name; /* "" when there is none. */
    bool has_schema;  /* Other kinds pass unchecked and unconverted. */
    bool is_source;   /* Another object of the input names it: see provider_kind.sources_path. */
    json_t *written;  /* At the stored version, without defaults. Status is kept. */
    json_t *object;   /* The same with the defaults of a create. */
    json_t *unreconciled; /* From references_add_unreconciled, or NULL. Only when validating. */
    fault_list faults;    /* In the order of the file, at the paths that the file uses. */
} manifest;

typedef enum {
    MANIFESTS_TO_APPLY,    /* An object without a name, or given twice, is an error. */
    MANIFESTS_TO_DELETE,   /* The same, but only what identifies an object must be right. */
    MANIFESTS_TO_VALIDATE, /* Only the faults are wanted: the trees are not kept. */
    MANIFESTS_TO_CONVERT,  /* No namespace is filled in. */
} manifest_purpose;

typedef struct {
    manifest_purpose purpose;
    const char *namespace; /* For objects that name none; NULL means "default". */
    bool no_substitution;  /* Leave ${VAR} alone. */
    char **variables;      /* "NAME=value", ending in NULL; NULL means the environment. */
    const admission_context *context; /* May be NULL. */
} manifest_options;

enum {
    MANIFEST_OBJECT_LIMIT = 200000,
    MANIFEST_FAULT_LIMIT = 100000,
    MANIFEST_VALUE_LIMIT = 5000000,
    MANIFEST_KEPT_VALUE_LIMIT = 1000000, /* Unless the purpose is to validate. */
};

typedef struct manifest_set manifest_set;

/* What `options` points to must outlive the set. */
manifest_set *manifests_new(manifest_options options);
void manifests_free(manifest_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(manifest_set, manifests_free)

/* A file, "-", or a folder: its .yaml, .yml and .json files at any depth, in order of name. */
void manifests_load(manifest_set *set, const char *path);
void manifests_load_text(manifest_set *set, const char *file, const char *text);

/* Adds the warnings that compare objects; call it once, after loading. False if any fault is an
 * error, and then no object may be used. */
bool manifests_check(manifest_set *set);

/* In input order, with Lists unwrapped. They belong to the set. */
size_t manifests_count(const manifest_set *set);
const manifest *manifests_get(const manifest_set *set, size_t index);

/* A line a fault, safe for a terminal: "file:line:column: error: Kind name: path: cause".
 * For g_free. */
char *manifests_report(const manifest_set *set, bool with_warnings);

/* One line of the report, and the same without the position and severity. For g_free. */
char *manifest_fault_line(const manifest *m, const fault *found);
char *manifest_describe_fault(const manifest *m, const fault *found);
