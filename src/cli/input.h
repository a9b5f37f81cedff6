/* The options of the commands that only read manifests, and the loading itself. */
#pragma once
#include "api/manifest.h"
#include "api/rules.h"

/* --no-substitution */
extern const GOptionEntry input_options[];

/* A new set with every path loaded, yet to be checked. */
manifest_set *input_load(char **paths, manifest_options options);

/* --api-version */
extern const GOptionEntry version_options[];

/* The rules of a kind as a user spelt it, and the version that was asked for, by default the stored
 * one. NULL with an error that suggests a kind or lists the versions. */
const kind_rules *input_kind(const char *alias, const char **version, GError **error);

/* What must be in a file for input_load to read `text`. For g_free. */
char *input_escape(const char *text);
