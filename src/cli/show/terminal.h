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

/* Indented, on standard output. */
void print_json(const json_t *tree);

/* "s" unless `count` is 1. */
const char *plural_ending(gint64 count);

/* As kubectl shows an age: "45s", "12m", "3h20m", "9d". */
time_text age_format(GTimeSpan age);

/* Columns that line up. */
typedef struct grid grid;

grid *grid_new(void);
void grid_free(grid *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grid, grid_free)

void grid_add(grid *self, tone manner, const char *format, ...) G_GNUC_PRINTF(3, 4);
void grid_end_row(grid *self);

/* A row of titles, which end in NULL. */
void grid_add_heading(grid *self, const char *const *titles);
void grid_print(const grid *self, FILE *out);

/* On a terminal: replaces the `*lines` that were drawn last, cut to fit the window. */
void grid_redraw(const grid *self, FILE *out, int *lines);
