/* clusterctl's placeholders, which are replaced as text before a file is parsed.
 *
 *   ${V}  ${ V }                 the value; an error if V is unset
 *   ${V:=d}  ${V=d}  ${V:-d}     d if V is unset or empty; d may hold placeholders
 *   ${V^^} ${V^} ${V,,} ${V,}    upper or lower case, of all or of the first letter
 *   ${V/a/b} ${V//a/b}           the first a, or each, replaced
 *   ${V#a} ${V%a}                without the prefix or suffix a, which has no wildcards
 *   ${V:2} ${V:2:5} ${#V}        a part; the length
 *   $$                           one $
 *
 * $V and $(command) are left alone. */
#pragma once
#include "base/yaml.h"

typedef struct {
    text_position position;
    char *message; /* Names a variable, but never its value. */
} placeholder_fault;

typedef struct {
    GString *text;
    GArray *faults;      /* Of placeholder_fault: one for each unset variable or bad placeholder. */
    GArray *added_lines; /* The lines of `text` that began inside a value, in order. */
} substitution;

/* `variables` is "NAME=value", ending in NULL. */
substitution substitute(const char *text, size_t length, char **variables);

void substitution_clear(substitution *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(substitution, substitution_clear)

/* The line of the original text that a line of the result came from. A zeroed substitution maps
 * each line to itself. */
int substitution_source_line(const substitution *result, int line);
