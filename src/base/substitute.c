#include "base/substitute.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MARK_EDGE "\uE000" /* A character for private use. */

enum {
    NESTING_LIMIT = 16,
    FAULTS_LIMIT = 100,
};

typedef struct {
    const char *at, *end;
    char **variables;
    unsigned marks;
    personal_marker *mark_of;
    variable_mark doubt; /* A doubtful value in the placeholder being read. */
    const char *line_start;
    int line;
    text_position placeholder; /* Where the outermost placeholder being read starts. */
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

/* Whether `pattern` matches the text before `cut`, or else the text from there on. */
static bool part_matches(const GString *value, const char *pattern, size_t cut, bool is_prefix)
{
    if (!is_prefix)
        return fnmatch(pattern, value->str + cut, 0) == 0;
    g_autofree char *prefix = g_strndup(value->str, cut);
    return fnmatch(pattern, prefix, 0) == 0;
}

static bool trim(GString *value, const GString *pattern, bool is_prefix, bool is_longest)
{
    if (value->len * pattern->len > TEXT_FILE_LIMIT)
        return false;
    for (size_t i = 0; i <= value->len; i++) {
        size_t cut = is_prefix == is_longest ? value->len - i : i;
        if (part_matches(value, pattern->str, cut, is_prefix)) {
            g_string_erase(value, is_prefix ? 0 : (gssize)cut, is_prefix ? (gssize)cut : -1);
            break;
        }
    }
    return true;
}

/* `anchor` is '#' for the start of the value, and '%' for its end. */
static void replace_end(GString *value, char anchor, const char *old, const char *new)
{
    if (anchor == '#' && g_str_has_prefix(value->str, old))
        g_string_prepend(g_string_erase(value, 0, (gssize)strlen(old)), new);
    else if (anchor == '%' && g_str_has_suffix(value->str, old))
        g_string_append(g_string_truncate(value, value->len - strlen(old)), new);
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
        return trim(value, first, *mark == '#', is_doubled);
    if (*mark == ':')
        return keep_part(value, first->str, second->str);
    if (*first->str == '\0' || value->len * second->len > TEXT_FILE_LIMIT)
        return false;
    if (!is_doubled && (*first->str == '#' || *first->str == '%'))
        replace_end(value, *first->str, first->str + 1, second->str);
    else
        g_string_replace(value, first->str, second->str, is_doubled ? 0 : 1);
    return true;
}

/* The mark that a value needs, or 0 if YAML reads it as it is written. */
static mark_type doubt_about(const char *value)
{
    const char *start = value + strspn(value, " \t\r\n");
    if (*start == '\0')
        return MARK_BLANK;
    if (*start == '0' && start[1] != '\0' && start[strspn(start, "01234567")] == '\0')
        return MARK_OCTAL;
    if (strchr("nN~#&!\"'", *start) == NULL || strchr(start, '\n') != NULL)
        return 0;
    json_auto_t *read = yaml_parse(start, strlen(start), NULL);
    return json_is_null(read) || (json_is_string(read) && json_string_length(read) == 0) ? MARK_NULL
                                                                                         : 0;
}

static void note_doubt(scanner *s, mark_type type, const char *name)
{
    if (type == 0 || (s->doubt.type & (MARK_UNSET | MARK_CREDENTIAL)) != 0)
        return;
    s->doubt.type = type;
    g_strlcpy(s->doubt.name, name, sizeof s->doubt.name);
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
    bool is_taken = has_default && value->len == 0;
    if (has_default) {
        g_autoptr(GString) ignored = g_string_new(NULL);
        if (!read_argument(s, is_taken ? value : ignored, "}", depth, is_used && is_taken))
            return false;
    } else if (!transform(s, value, depth, is_used)) {
        return false;
    }
    if (!accept(s, "}"))
        return false;

    bool is_unset = given == NULL && !has_default;
    if (is_used && is_unset && (s->marks & MARK_UNSET) == 0)
        report(s,
               "${%.80s} is not set, and has no default; to leave it as it is, write $${%.80s} or "
               "use --no-substitution",
               name, name);
    else if (is_used && !is_taken && value->len > 0 && s->mark_of != NULL && s->mark_of(name) != 0)
        note_doubt(s, s->mark_of(name), name);
    else if (is_used && !is_taken)
        note_doubt(s, is_unset ? MARK_UNSET : doubt_about(value->str), name);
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

/* A placeholder alone on its line stands for whole lines of YAML, so a mark there would not
 * parse. */
static bool fills_its_line(const scanner *s)
{
    const char *next = s->at;
    while (next < s->end && *next != '\n' && g_ascii_isspace(*next))
        next++;
    return strspn(s->line_start, " \t") == (size_t)s->placeholder.column - 1 &&
           (next == s->end || *next == '\n');
}

/* `start` is where the placeholder's value begins. Its newlines stay, to keep line numbers. */
static void leave_mark(scanner *s, size_t start)
{
    GString *text = s->result.text;
    mark_type type = s->doubt.type;
    bool is_personal = (type & MARK_PERSONAL) != 0;
    bool is_doubtful = type == MARK_UNSET || (type != 0 && type == doubt_about(text->str + start));
    if (!is_personal && (!is_doubtful || fills_its_line(s)))
        return;
    s->result.has_marks = true;
    if ((s->marks & type) == 0)
        return;
    if (type != MARK_BLANK && !is_personal)
        g_string_truncate(text, start);
    g_autofree char *mark =
        g_strdup_printf(MARK_EDGE "%d%s" MARK_EDGE, g_bit_nth_lsf(type, -1), s->doubt.name);
    g_string_insert(text, (gssize)start, mark);
}

bool substitution_next_mark(const char **rest, variable_mark *found)
{
    const char *start = *rest != NULL ? strstr(*rest, MARK_EDGE) : NULL;
    const char *type = start != NULL ? start + strlen(MARK_EDGE) : "";
    const char *end = g_ascii_isdigit(*type) ? strstr(type, MARK_EDGE) : NULL;
    if (end == NULL)
        return false;
    found->type = (mark_type)(1 << g_ascii_digit_value(*type));
    g_strlcpy(found->name, type + 1, MIN(sizeof found->name, (size_t)(end - type)));
    *rest = end + strlen(MARK_EDGE);
    return true;
}

static void replace_placeholder(scanner *s)
{
    GString *text = s->result.text;
    size_t start = text->len;
    s->doubt.type = 0;
    if (!expand(s, text, 0, true))
        report(s, "a malformed placeholder on line %d; write $${ for a literal ${", s->line);
    leave_mark(s, start);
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

substitution substitute(const char *text, size_t length, char **variables, unsigned marks,
                        personal_marker *mark_of)
{
    scanner s = {text, text + length, variables, marks, mark_of, .line_start = text, .line = 1};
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

char *substitution_escape(const char *text)
{
    GString *escaped = g_string_sized_new(strlen(text));
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '$' && (at[1] == '$' || at[1] == '{'))
            g_string_append_c(escaped, '$');
        g_string_append_c(escaped, *at);
    }
    return g_string_free(escaped, false);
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
