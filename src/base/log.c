#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/tree.h"

static log_level least_level = LEVEL_WARNING;
static bool log_as_json;

void log_configure(log_level least, bool as_json)
{
    least_level = least;
    log_as_json = as_json;
}

log_level log_set_level(log_level least)
{
    log_level before = least_level;
    least_level = least;
    return before;
}

bool log_wants(log_level level)
{
    return level >= least_level;
}

char *printable(const char *text)
{
    const char *rest = text;
    while (g_ascii_isprint(*rest))
        rest++;
    if (*rest == '\0')
        return g_strdup(text);

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '\n')
            g_string_append(out, "\\n");
        else if (g_unichar_iscntrl(character) || g_unichar_type(character) == G_UNICODE_FORMAT)
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
    }
    return g_string_free(out, false);
}

void log_line(log_level level, const char *object, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warning", "error", "off"};
    if (!log_wants(level))
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = printable(raw);
    g_autofree char *subject = object != NULL ? printable(object) : NULL;
    time_text now = instant_format(g_get_real_time());

    if (log_as_json) {
        json_auto_t *entry = json_pack("{ss ss ss* ss}", "time", now.text, "level",
                                       level_names[level], "object", subject, "message", message);
        g_autofree char *line = tree_dump(entry);
        (void)fprintf(stderr, "%s\n", line);
    } else {
        (void)fprintf(stderr, "%s %-7s %s%s%s\n", now.text, level_names[level],
                      subject != NULL ? subject : "", subject != NULL ? ": " : "", message);
    }
}
