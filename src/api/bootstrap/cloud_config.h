/* The fields that bootstrap kinds share (schemas/bootstrap_parts.yaml), as cloud-config. */
#pragma once
#include "base/tree.h"

/* Gives the value of a contentFrom or a passwdFrom, with a NUL after it; NULL if it is absent. */
typedef struct {
    const char *(*read)(void *data, const char *field, const char *name, const char *key,
                        size_t *length);
    void *data;
} secret_reader;

/* A new tree with the sections for the files, ntp, users, diskSetup and mounts of `spec`. It is
 * incomplete if a Secret's value was absent. */
json_t *cloud_config_of(const json_t *spec, const secret_reader *secrets);

/* Adds a file that only root can read. */
void cloud_config_add_file(json_t *config, const char *path, const char *content);

/* The user data, as a Jinja template. For g_free. */
char *cloud_config_dump(const json_t *config);
