/* clusterctl's placeholders, which are replaced as text before a file is parsed.
 *
 *   ${V}  ${ V }                 the value; an error if V is unset
 *   ${V:=d}  ${V=d}  ${V:-d}     d if V is unset or empty; d may hold placeholders
 *   ${V^^} ${V^} ${V,,} ${V,}    upper or lower case, of all or of the first letter
 *   ${V/a/b} ${V//a/b}           the first a, or each, replaced
 *   ${V/#a/b} ${V/%a/b}          an a at the start, or at the end, replaced
 *   ${V#p} ${V%p}                without the shortest prefix or suffix that the pattern p matches
 *   ${V##p} ${V%%p}              without the longest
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
    bool has_marks;      /* Whether `text` would hold a mark if every type were asked for. */
} substitution;

/* The tree does not show which variable filled a field, or left it empty. To find the field, the
 * text is filled a second time, with a mark that survives parsing. */
typedef enum {
    MARK_UNSET = 1 << 0, /* Takes the place of the fault. */
    MARK_BLANK = 1 << 1,
    MARK_NULL = 1 << 2,       /* Such as "null", "~" or "# note", unless the text quotes it. */
    MARK_OCTAL = 1 << 3,      /* Digits that start with 0. */
    MARK_CREDENTIAL = 1 << 4, /* A variable with which the operator signs in. */
    MARK_SHELL = 1 << 5,      /* One that every shell has, such as HOME. */
    MARK_PERSONAL = MARK_CREDENTIAL | MARK_SHELL,
    MARK_DOUBTFUL = MARK_BLANK | MARK_NULL | MARK_OCTAL | MARK_PERSONAL,
} mark_type;

typedef struct {
    mark_type type;
    char name[81];
} variable_mark;

/* One of MARK_PERSONAL for a variable that is set for the operator's own use, or else 0. */
typedef mark_type personal_marker(const char *name);

/* `variables` is "NAME=value", ending in NULL. `marks` are the types of mark to leave, or 0.
 * `mark_of` may be NULL. */
substitution substitute(const char *text, size_t length, char **variables, unsigned marks,
                        personal_marker *mark_of);

/* Finds the next mark in a parsed string, which may be NULL, and moves `*rest` past it. */
bool substitution_next_mark(const char **rest, variable_mark *found);

/* Text that `substitute` turns back into `text`. For g_free. */
char *substitution_escape(const char *text);

void substitution_clear(substitution *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(substitution, substitution_clear)

/* The line of the original text that a line of the result came from. A zeroed substitution maps
 * each line to itself. */
int substitution_source_line(const substitution *result, int line);
