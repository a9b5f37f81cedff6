/* The program's log, on standard error. Never give it a Secret's value or a credential. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARNING,
    LEVEL_ERROR,
    LEVEL_OFF,
} log_level;

/* Until this is called, warnings and errors are logged as text. */
void log_configure(log_level least, bool as_json);

/* Returns the level that it replaces. */
log_level log_set_level(log_level least);
bool log_wants(log_level level);

/* `object` names what the line is about, as "Machine default/web-1", and may be NULL. */
void log_line(log_level level, const char *object, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A copy of `text` that a terminal will only display: control characters and invalid UTF-8 are
 * spelt as escapes. For g_free. */
char *printable(const char *text);
