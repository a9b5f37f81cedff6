/* The names of a MachineSet's Machines, and of a MachineDeployment's MachineSets. */
#pragma once
#include "base/error.h"

#define DEFAULT_NAME_TEMPLATE "{{ .machineSet.name }}-{{ .random }}"

typedef struct {
    char text[6];
} name_suffix;

/* Five characters that spell no word. */
name_suffix name_suffix_of(guint32 random);

/* Fills in .machineSet.name, .cluster.name and .random; any other action is ERROR_INVALID. A result
 * past 63 characters is cut, and ends in `random`. For g_free. */
char *name_template_render(const char *template, const char *set_name, const char *cluster_name,
                           const char *random, GError **error);

/* `name` if it is a valid label value, or else the hash that stands for it. For g_free. */
char *name_as_label(const char *name);
