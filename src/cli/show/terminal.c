#include "cli/show/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"

enum {
    COLUMN_GAP = 3,
    NARROW_GAP = 2,
    HANGING_INDENT = 4,
    LEAST_TEXT_WIDTH = 16, /* After a lead, however narrow the window is. */
};

typedef struct {
    char *text;
    tone manner;
    bool ends_row;
    char *lead; /* Of the first cell in a row that may wrap. */
} cell;

struct grid {
    GArray *cells;
    GArray *widths;
    guint column;
    guint row_start; /* The index of the present row's first cell. */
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

/* All zero for a file or a pipe. */
static struct winsize window_of(FILE *out)
{
    struct winsize window = {0};
    if (ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && (window.ws_row == 0 || window.ws_col == 0))
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return window;
}

int terminal_width(FILE *out)
{
    struct winsize window = window_of(out);
    return window.ws_col > 0 ? window.ws_col : G_MAXINT;
}

static int width_of(const char *text)
{
    return (int)g_utf8_strlen(text, -1);
}

/* The bytes of `text` for a line with that much room: whole words, unless one is longer. */
static int length_that_fits(const char *text, int room)
{
    if (width_of(text) <= room)
        return (int)strlen(text);
    const char *end = g_utf8_offset_to_pointer(text, room), *space = end;
    while (space > text && *space != ' ')
        space--;
    while (space > text && space[-1] == ' ')
        space--;
    return (int)((space > text ? space : end) - text);
}

/* Where lines go, and how many more there is room for. */
typedef struct {
    FILE *out;
    bool has_colour;
    int width, lines_left;
} pane;

static pane pane_of(FILE *out)
{
    return (pane){out, terminal_is_live(out), terminal_width(out), G_MAXINT};
}

static void end_line(pane *self)
{
    (void)fputc('\n', self->out);
    self->lines_left--;
}

/* `used` columns of the first line are taken. The others start with `lead`. */
static void put_wrapped(pane *self, tone manner, int used, const char *lead, const char *text)
{
    while (true) {
        int length = length_that_fits(text, MAX(self->width - used, LEAST_TEXT_WIDTH));
        put(self->out, self->has_colour, manner, text, length);
        end_line(self);
        text += length + strspn(text + length, " ");
        if (*text == '\0' || self->lines_left == 0)
            return;
        (void)fputs(lead, self->out);
        used = width_of(lead);
    }
}

void say_wrapped(FILE *out, tone manner, const char *lead, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    pane window = pane_of(out);
    bool is_label = lead[strspn(lead, " ")] != '\0';
    g_autofree char *indent =
        g_strnfill((gsize)width_of(lead) + (is_label ? 0 : HANGING_INDENT), ' ');
    put(out, window.has_colour, is_label ? TONE_FAINT : TONE_PLAIN, lead, G_MAXINT);
    put_wrapped(&window, manner, width_of(lead), indent, text);
}

void say_titled(FILE *out, const char *title, tone manner, const char *text)
{
    g_autofree char *head = printable(title), *rest = printable(text);
    g_autofree char *indent = g_strnfill(HANGING_INDENT, ' ');
    pane window = pane_of(out);
    put(out, window.has_colour, TONE_STRONG, head, G_MAXINT);
    (void)fputs(*rest != '\0' ? " " : "", out);
    put_wrapped(&window, manner, width_of(head) + 1, indent, rest);
}

void print_json(const json_t *tree)
{
    g_autofree char *text = json_dumps(tree, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    puts(text);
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
    for (guint i = 0; i < self->cells->len; i++) {
        g_free(g_array_index(self->cells, cell, i).text);
        g_free(g_array_index(self->cells, cell, i).lead);
    }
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
    *width = MAX(*width, width_of(added.text));
}

void grid_end_row(grid *self)
{
    g_array_index(self->cells, cell, self->cells->len - 1).ends_row = true;
    self->column = 0;
    self->row_start = self->cells->len;
}

void grid_wrap_row(grid *self, const char *lead)
{
    g_array_index(self->cells, cell, self->row_start).lead = g_strdup(lead);
}

void grid_add_heading(grid *self, const char *const *titles)
{
    for (; *titles != NULL; titles++)
        grid_add(self, TONE_FAINT, "%s", *titles);
    grid_wrap_row(self, " ");
    grid_end_row(self);
}

/* A column that is left out has a width below 0. */
static gint64 width_with_gap(const grid *self, int gap)
{
    gint64 sum = -gap;
    for (guint i = 0; i < self->widths->len; i++)
        sum += g_array_index(self->widths, int, i) >= 0 ? g_array_index(self->widths, int, i) + gap
                                                        : 0;
    return sum;
}

/* NULL if no column has that title. */
static int *width_titled(const grid *self, const char *title)
{
    for (guint i = 0; i < self->widths->len; i++) {
        if (g_str_equal(g_array_index(self->cells, cell, i).text, title))
            return &g_array_index(self->widths, int, i);
    }
    return NULL;
}

bool grid_drop_columns(grid *self, int width, const char *const *titles)
{
    if (*titles == NULL || width_with_gap(self, NARROW_GAP) <= width)
        return false;
    int *column = width_titled(self, *titles);
    if (column == NULL)
        return grid_drop_columns(self, width, titles + 1);
    int own_width = *column;
    *column = -1;
    grid_drop_columns(self, width, titles + 1);
    /* A wide column that went later may have made room for this one again. */
    if (width_with_gap(self, NARROW_GAP) + NARROW_GAP + own_width <= width)
        *column = own_width;
    return true;
}

/* What does not fit of a row goes below as one text, in the tone of its last cell. */
static void print_below(pane *window, const char *lead, const cell *next)
{
    g_autoptr(GString) rest = g_string_new(next->text);
    while (!next->ends_row) {
        if (*(++next)->text != '\0')
            g_string_append_printf(rest, "  %s", next->text);
    }
    (void)fputs(lead, window->out);
    put_wrapped(window, next->manner, width_of(lead), lead, rest->str);
}

/* Where the cell after one that begins at `start` and ends at `end` begins. If the window has no
 * room for the columns before the last, a row that may wrap lines up only its second cell. */
static int next_start(const grid *self, const pane *window, bool may_wrap, guint column, int start,
                      int end)
{
    int width = g_array_index(self->widths, int, column);
    int last_width = g_array_index(self->widths, int, self->widths->len - 1);
    if (width < 0)
        return start;
    if (width_with_gap(self, COLUMN_GAP) <= window->width)
        return start + width + COLUMN_GAP;
    if (!may_wrap || width_with_gap(self, NARROW_GAP) - last_width - NARROW_GAP <= window->width)
        return start + width + NARROW_GAP;
    return MAX(end, column == 0 ? MIN(width, window->width * 3 / 5) : 0) + NARROW_GAP;
}

/* With `cuts`, a row that may not wrap ends at the window's edge. */
static void print_row(const grid *self, pane *window, const cell *first, bool cuts)
{
    int start = 0, cursor = 0;
    for (const cell *next = first;; next++) {
        guint column = (guint)(next - first);
        int shown = g_array_index(self->widths, int, column) >= 0 ? width_of(next->text) : 0;
        bool overflows = first->lead != NULL && shown > 0 && shown > window->width - start;
        if (overflows && *first->lead == '\0' && next->ends_row) {
            g_autofree char *indent = g_strnfill((gsize)start, ' ');
            (void)fputs(indent + cursor, window->out);
            put_wrapped(window, next->manner, start, indent, next->text);
            return;
        }
        if (overflows) {
            if (next != first)
                end_line(window);
            if (window->lines_left > 0)
                print_below(window, next != first ? first->lead : "", next);
            return;
        }
        shown = cuts ? MIN(shown, window->width - start) : shown;
        if (shown > 0) {
            (void)fprintf(window->out, "%*s", start - cursor, "");
            int length = (int)(g_utf8_offset_to_pointer(next->text, shown) - next->text);
            put(window->out, window->has_colour, next->manner, next->text, length);
            cursor = start + shown;
        }
        if (next->ends_row)
            break;
        start = next_start(self, window, first->lead != NULL, column, start, cursor);
    }
    end_line(window);
}

static void print_rows(const grid *self, pane *window, bool cuts)
{
    const cell *cells = (const cell *)(const void *)self->cells->data;
    for (guint i = 0; i < self->cells->len && window->lines_left > 0; i++) {
        if (i == 0 || cells[i - 1].ends_row)
            print_row(self, window, &cells[i], cuts);
    }
}

void grid_print(const grid *self, FILE *out)
{
    pane window = pane_of(out);
    print_rows(self, &window, false);
}

void grid_redraw(const grid *self, FILE *out, int *lines)
{
    pane window = pane_of(out);
    int height = MAX(window_of(out).ws_row - 1, 1);
    window.lines_left = height;
    window.width--; /* Some terminals begin a new line after the last column. */
    if (*lines > 0)
        (void)fprintf(out, "\033[%dA\033[J", *lines);
    print_rows(self, &window, true);
    *lines = height - window.lines_left;
    (void)fflush(out);
}
