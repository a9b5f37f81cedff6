/* Text for people. Whatever passes through here is made printable, and is coloured only on a
 * terminal. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "base/clock.h"

typedef enum {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_FAINT,
    TONE_GOOD,
    TONE_BUSY,
    TONE_BAD,
} tone;

/* Whether colour and redrawing are wanted there. */
bool terminal_is_live(FILE *out);

void say(FILE *out, tone manner, const char *format, ...) G_GNUC_PRINTF(3, 4);
void say_line(FILE *out, tone manner, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A line that starts with `lead`. On a terminal it is broken between words to fit the window, and
 * goes on after a label's width, or else a little further in. Elsewhere it stays whole, for grep.
 */
void say_wrapped(FILE *out, tone manner, const char *lead, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* A wrapped line that starts with a title in bold. */
void say_titled(FILE *out, const char *title, tone manner, const char *text);

/* The columns of a terminal's window; G_MAXINT for a file or a pipe. */
int terminal_width(FILE *out);

/* Indented, on standard output. */
void print_json(const json_t *tree);

/* As kubectl shows an age: "45s", "12m", "3h20m", "9d". */
time_text age_format(GTimeSpan age);

/* Columns that line up. */
typedef struct grid grid;

grid *grid_new(void);
void grid_free(grid *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grid, grid_free)

void grid_add(grid *self, tone manner, const char *format, ...) G_GNUC_PRINTF(3, 4);
void grid_end_row(grid *self);

/* Lets this row go on below, in lines that start with `lead`, if it is wider than the window.
 * With an empty lead, the last cell goes on in its own column. */
void grid_wrap_row(grid *self, const char *lead);

/* A row of titles, which end in NULL. */
void grid_add_heading(grid *self, const char *const *titles);

/* Leaves out the columns with these titles, one by one, until the grid is no wider than `width`.
 * `titles` ends in NULL. Returns whether any was left out. */
bool grid_drop_columns(grid *self, int width, const char *const *titles);
void grid_print(const grid *self, FILE *out);

/* On a terminal: replaces the `*lines` that were drawn last. What does not fit is left out. */
void grid_redraw(const grid *self, FILE *out, int *lines);
