/* Manifests for the groups that a cloud already has. */
#pragma once
#include "cloud/import.h"
#include "engine/service.h"
#include "io/loop.h"

typedef struct {
    const char *name; /* Of the objects. */
    const char *text;
} imported_text;

typedef struct {
    arena *memory;
    imported_text cluster;
    GPtrArray *groups;   /* Of imported_text. */
    const char *secrets; /* The Secrets that must not be shown, or NULL. */
    json_t *warnings;    /* Sentences: what is left out, and what another tool still owns. */
} import_result;

/* Reads the cloud through `services`, which end in NULL. The manifests say that their secrets are
 * in the file `secrets_path`. */
import_result *import_fleet(const importer *from, const import_request *request,
                            const char *secrets_path, loop *events, service *const *services,
                            GError **error);

void import_result_free(import_result *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(import_result, import_result_free)

/* The cluster and all groups, as one file. For g_free. */
char *import_result_text(const import_result *self);

/* A valid name for an object, from any name in a cloud. For g_free. */
char *import_object_name(const char *cloud_name);

/* import_text.c: fills in all of `result` but its memory. */
void import_write(import_result *result, const import_request *request, const imported_fleet *fleet,
                  const char *secrets_path);
