#include "base/substitute.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    NESTING_LIMIT = 16,
    FAULTS_LIMIT = 100,
};

typedef struct {
    const char *at, *end;
    char **variables;
    const char *line_start;
    int line;
    text_position placeholder; /* Of the outermost one being read. */
    substitution result;
} scanner;

G_GNUC_PRINTF(2, 3) static void report(scanner *s, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    GArray *faults = s->result.faults;
    for (guint i = 0; i < faults->len; i++) {
        if (g_str_equal(g_array_index(faults, placeholder_fault, i).message, message))
            return;
    }
    placeholder_fault found = {s->placeholder, g_steal_pointer(&message)};
    g_array_append_val(faults, found);
}

static bool accept(scanner *s, const char *text)
{
    size_t length = strlen(text);
    bool found = (size_t)(s->end - s->at) >= length && memcmp(s->at, text, length) == 0;
    s->at += found ? length : 0;
    return found;
}

static char *read_name(scanner *s)
{
    while (accept(s, " "))
        continue;
    const char *start = s->at;
    while (s->at < s->end && (g_ascii_isalnum(*s->at) || *s->at == '_'))
        s->at++;
    char *name = g_strndup(start, (size_t)(s->at - start));
    while (accept(s, " "))
        continue;
    return name;
}

static bool expand(scanner *s, GString *out, int depth, bool is_used);

/* Reads up to one of `stops`, which must come on the same line. */
static bool read_argument(scanner *s, GString *out, const char *stops, int depth, bool is_used)
{
    while (s->at < s->end && *s->at != '\n' && out->len <= TEXT_FILE_LIMIT) {
        if (strchr(stops, *s->at) != NULL)
            return true;
        if (accept(s, "\\/"))
            g_string_append_c(out, '/');
        else if (!accept(s, "${"))
            g_string_append_c(out, *s->at++);
        else if (!expand(s, out, depth + 1, is_used))
            return false;
    }
    return false;
}

static void change_case(GString *value, bool all, char (*change)(char))
{
    for (size_t i = 0; i < (all ? value->len : MIN(value->len, 1)); i++)
        value->str[i] = change(value->str[i]);
}

static bool keep_part(GString *value, const char *offset, const char *length)
{
    guint64 from = 0, count = G_MAXUINT32;
    if (!g_ascii_string_to_unsigned(offset, 10, 0, G_MAXUINT32, &from, NULL) ||
        (*length != '\0' && !g_ascii_string_to_unsigned(length, 10, 0, G_MAXUINT32, &count, NULL)))
        return false;
    g_string_erase(value, 0, (gssize)MIN(from, value->len));
    g_string_truncate(value, count);
    return true;
}

static bool trim(GString *value, const GString *part, bool from_start)
{
    if (from_start && g_str_has_prefix(value->str, part->str))
        g_string_erase(value, 0, (gssize)strlen(part->str));
    else if (!from_start && g_str_has_suffix(value->str, part->str))
        g_string_truncate(value, value->len - strlen(part->str));
    return strpbrk(part->str, "*?[") == NULL;
}

/* Reads what follows a variable's name, other than a default, and applies it to `value`. */
static bool transform(scanner *s, GString *value, int depth, bool is_used)
{
    if (accept(s, "^")) {
        change_case(value, accept(s, "^"), g_ascii_toupper);
        return true;
    }
    if (accept(s, ",")) {
        change_case(value, accept(s, ","), g_ascii_tolower);
        return true;
    }
    if (s->at == s->end || *s->at == '\0' || strchr("/:#%", *s->at) == NULL)
        return true;

    const char mark[] = {*s->at++, '\0'};
    bool is_doubled = *mark != ':' && accept(s, mark);
    bool takes_two = *mark == '/' || *mark == ':';
    const char either_stop[] = {'}', *mark, '\0'};
    g_autoptr(GString) first = g_string_new(NULL);
    g_autoptr(GString) second = g_string_new(NULL);
    if (!read_argument(s, first, takes_two ? either_stop : "}", depth, is_used) ||
        (accept(s, mark) && !read_argument(s, second, "}", depth, is_used)))
        return false;
    if (!takes_two)
        return trim(value, first, *mark == '#');
    if (*mark == ':')
        return keep_part(value, first->str, second->str);
    if (*first->str == '\0' || value->len * second->len > TEXT_FILE_LIMIT)
        return false;
    g_string_replace(value, first->str, second->str, is_doubled ? 0 : 1);
    return true;
}

/* Reads the rest of a placeholder. One in an unused default may name an unset variable. */
static bool expand(scanner *s, GString *out, int depth, bool is_used)
{
    bool wants_length = accept(s, "#");
    g_autofree char *name = read_name(s);
    if (*name == '\0' || depth > NESTING_LIMIT)
        return false;
    const char *given = g_environ_getenv(s->variables, name);
    g_autoptr(GString) value = g_string_new(given);

    bool has_default = accept(s, ":=") || accept(s, ":-") || accept(s, "=");
    if (has_default) {
        g_autoptr(GString) ignored = g_string_new(NULL);
        bool is_taken = value->len == 0;
        if (!read_argument(s, is_taken ? value : ignored, "}", depth, is_used && is_taken))
            return false;
    } else if (!transform(s, value, depth, is_used)) {
        return false;
    }
    if (!accept(s, "}"))
        return false;

    if (given == NULL && !has_default && is_used)
        report(s, "${%.80s} is not set, and has no default", name);
    if (wants_length)
        g_string_append_printf(out, "%zu", value->len);
    else
        g_string_append_len(out, value->str, (gssize)value->len);
    return true;
}

static void copy_until(scanner *s, const char *stop)
{
    g_string_append_len(s->result.text, s->at, stop - s->at);
    for (const char *at = s->at; (at = memchr(at, '\n', (size_t)(stop - at))) != NULL; s->line++)
        s->line_start = ++at;
    s->at = stop;
}

static void replace_placeholder(scanner *s)
{
    GString *text = s->result.text;
    size_t start = text->len;
    if (!expand(s, text, 0, true))
        report(s, "a malformed placeholder on line %d; write $${ for a literal ${", s->line);
    for (size_t i = start; i < text->len; i++) {
        if (text->str[i] == '\n') {
            int line = s->line + (int)s->result.added_lines->len + 1;
            g_array_append_val(s->result.added_lines, line);
        }
    }
}

static void clear_fault(void *found)
{
    g_free(((placeholder_fault *)found)->message);
}

substitution substitute(const char *text, size_t length, char **variables)
{
    scanner s = {text, text + length, variables, .line_start = text, .line = 1};
    s.result = (substitution){g_string_sized_new(length),
                              g_array_new(false, false, sizeof(placeholder_fault)),
                              g_array_new(false, false, sizeof(int))};
    g_array_set_clear_func(s.result.faults, clear_fault);

    while (s.at < s.end && s.result.faults->len < FAULTS_LIMIT) {
        const char *dollar = memchr(s.at, '$', (size_t)(s.end - s.at));
        copy_until(&s, dollar != NULL ? dollar : s.end);
        s.placeholder = (text_position){s.line, (int)(s.at - s.line_start) + 1};
        if (accept(&s, "${"))
            replace_placeholder(&s);
        else if (accept(&s, "$$") || accept(&s, "$"))
            g_string_append_c(s.result.text, '$');
        if (s.result.text->len > TEXT_FILE_LIMIT) {
            report(&s, "placeholders expand past the limit of %d MiB", TEXT_FILE_LIMIT >> 20);
            break;
        }
    }
    return s.result;
}

void substitution_clear(substitution *result)
{
    if (result->text == NULL)
        return;
    g_string_free(result->text, true);
    g_array_unref(result->faults);
    g_array_unref(result->added_lines);
    *result = (substitution){0};
}

int substitution_source_line(const substitution *result, int line)
{
    guint low = 0, high = result->added_lines != NULL ? result->added_lines->len : 0;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(result->added_lines, int, middle) <= line)
            low = middle + 1;
        else
            high = middle;
    }
    return line - (int)low;
}
