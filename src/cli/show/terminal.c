#include "cli/show/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"

enum {
    COLUMN_GAP = 3
};

typedef struct {
    char *text;
    tone manner;
    bool ends_row;
} cell;

struct grid {
    GArray *cells;
    GArray *widths;
    guint column;
    int rows;
};

bool terminal_is_live(FILE *out)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(fileno(out)) && (no_colour == NULL || *no_colour == '\0') &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void put(FILE *out, bool has_colour, tone manner, const char *text, int length)
{
    static const char *const codes[] = {"0", "1", "2", "32", "33", "31"};
    if (has_colour && manner != TONE_PLAIN)
        (void)fprintf(out, "\033[%sm%.*s\033[0m", codes[manner], length, text);
    else
        (void)fprintf(out, "%.*s", length, text);
}

G_GNUC_PRINTF(1, 0) static char *format_printable(const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    return printable(raw);
}

void say(FILE *out, tone manner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    put(out, terminal_is_live(out), manner, text, G_MAXINT);
}

void say_line(FILE *out, tone manner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    put(out, terminal_is_live(out), manner, text, G_MAXINT);
    (void)fputc('\n', out);
}

void print_json(const json_t *tree)
{
    g_autofree char *text = json_dumps(tree, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    puts(text);
}

const char *plural_ending(gint64 count)
{
    return count == 1 ? "" : "s";
}

time_text age_format(GTimeSpan age)
{
    static const struct {
        char letter;
        GTimeSpan length;
    } units[] = {
        {'d', G_TIME_SPAN_DAY},
        {'h', G_TIME_SPAN_HOUR},
        {'m', G_TIME_SPAN_MINUTE},
        {'s', G_TIME_SPAN_SECOND},
    };
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(units) && age < 2 * units[i].length)
        i++;
    int whole = (int)(MAX(age, 0) / units[i].length);
    bool has_finer = i + 1 < G_N_ELEMENTS(units) && whole < 10;
    int rest = has_finer ? (int)(age % units[i].length / units[i + 1].length) : 0;

    time_text shown;
    int length = g_snprintf(shown.text, sizeof shown.text, "%d%c", whole, units[i].letter);
    if (has_finer && rest > 0)
        g_snprintf(shown.text + length, sizeof shown.text - length, "%d%c", rest,
                   units[i + 1].letter);
    return shown;
}

grid *grid_new(void)
{
    grid *self = g_new(grid, 1);
    *self = (grid){g_array_new(false, false, sizeof(cell)), g_array_new(false, true, sizeof(int))};
    return self;
}

void grid_free(grid *self)
{
    if (self == NULL)
        return;
    for (guint i = 0; i < self->cells->len; i++)
        g_free(g_array_index(self->cells, cell, i).text);
    g_array_unref(self->cells);
    g_array_unref(self->widths);
    g_free(self);
}

void grid_add(grid *self, tone manner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cell added = {format_printable(format, arguments), manner};
    va_end(arguments);
    g_array_append_val(self->cells, added);
    g_array_set_size(self->widths, MAX(self->widths->len, self->column + 1));
    int *width = &g_array_index(self->widths, int, self->column++);
    *width = MAX(*width, (int)g_utf8_strlen(added.text, -1));
}

void grid_end_row(grid *self)
{
    g_array_index(self->cells, cell, self->cells->len - 1).ends_row = true;
    self->column = 0;
    self->rows++;
}

void grid_add_heading(grid *self, const char *const *titles)
{
    for (; *titles != NULL; titles++)
        grid_add(self, TONE_FAINT, "%s", *titles);
    grid_end_row(self);
}

static void print_within(const grid *self, FILE *out, int most_columns, int most_rows)
{
    bool has_colour = terminal_is_live(out);
    int column = 0, start = 0, cursor = 0;
    for (guint i = 0; i < self->cells->len && most_rows > 0; i++) {
        const cell *next = &g_array_index(self->cells, cell, i);
        int shown = MIN((int)g_utf8_strlen(next->text, -1), most_columns - start);
        if (shown > 0) {
            (void)fprintf(out, "%*s", start - cursor, "");
            int length = (int)(g_utf8_offset_to_pointer(next->text, shown) - next->text);
            put(out, has_colour, next->manner, next->text, length);
            cursor = start + shown;
        }
        start += g_array_index(self->widths, int, column++) + COLUMN_GAP;
        if (next->ends_row) {
            (void)fputc('\n', out);
            column = start = cursor = 0;
            most_rows--;
        }
    }
}

void grid_print(const grid *self, FILE *out)
{
    print_within(self, out, G_MAXINT, G_MAXINT);
}

void grid_redraw(const grid *self, FILE *out, int *lines)
{
    struct winsize window = {0};
    if (ioctl(fileno(out), TIOCGWINSZ, &window) != 0 || window.ws_row == 0 || window.ws_col == 0)
        window = (struct winsize){.ws_row = 24, .ws_col = 80};
    if (*lines > 0)
        (void)fprintf(out, "\033[%dA\033[J", *lines);
    *lines = MIN(self->rows, window.ws_row - 1);
    print_within(self, out, window.ws_col - 1, *lines);
    (void)fflush(out);
}
