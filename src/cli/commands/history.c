/* drover history */
#include <string.h>

#include "app/group.h"
#include "app/history/query.h"
#include "base/nonempty.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/plan.h"
#include "cli/show/terminal.h"

enum {
    ENTRIES_SHOWN = 100, /* To a person who has given no time and no limit. */
    COMMIT_DIGITS = 10,
};

static struct {
    char *output, *since, *until, *type, *user, *reason;
    int limit;
} options = {.limit = -1};

/* Text */

static const char *subject_of(arena *memory, const json_t *entry)
{
    const api_kind *known = kind_by_alias(tree_string(entry, "kind"));
    const api_kind spelt_out = {.name = tree_string(entry, "kind")};
    return arena_text(memory,
                      short_title(is_group_kind(known) ? known : &spelt_out,
                                  tree_string(entry, "namespace"), tree_string(entry, "name")));
}

/* The last part of a provider ID, unless that is only a number within its group. */
static const char *short_instance(const char *id)
{
    const char *last = id != NULL ? strrchr(id, '/') : NULL;
    if (last == NULL)
        return id;
    for (int more = last[1 + strspn(last + 1, "0123456789")] == '\0' ? 2 : 0; more > 0; more--) {
        const char *earlier = g_strrstr_len(id, last - id, "/");
        last = earlier != NULL ? earlier : last;
    }
    return last + 1;
}

static const char *author_of(arena *memory, const json_t *entry)
{
    const char *host = tree_string(entry, "host"), *commit = tree_string(entry, "commit");
    const char *text =
        arena_printf(memory, "%s  %s by %s%s%s", tree_string(entry, "time"),
                     nonempty_or(tree_string(entry, "command"), "edit"),
                     nonempty_or(tree_string(entry, "user"),
                                 nonempty_or(tree_string(entry, "tool"), "somebody")),
                     host ? "@" : "", host ? host : "");
    if (commit == NULL)
        return text;
    return arena_printf(memory, "%s, commit %.*s%s", text, COMMIT_DIGITS, commit,
                        tree_bool(entry, "modified") ? " with local edits" : "");
}

static void print_change(arena *memory, const json_t *entry, bool is_wide)
{
    say_wrapped(stdout, TONE_BUSY, "    ", "%s %s", tree_string(entry, "action"),
                subject_of(memory, entry));
    if (!is_wide && tree_is(entry, "action", "created"))
        return;
    tree_each(field, tree_get(entry, "fields")) {
        field_edit edit = {.path = nonempty_or(tree_string(field, "path"), "?"),
                           .old = tree_get(field, "old"),
                           .value = tree_get(field, "new")};
        say_wrapped(stdout, TONE_PLAIN, "        ", "%s", edit_format(memory, &edit));
    }
    if (tree_int(entry, "moreFields", 0) > 0)
        say_line(stdout, TONE_FAINT, "        and %" G_GINT64_FORMAT " more",
                 tree_int(entry, "moreFields", 0));
}

static void append_fact(GString *line, const char *lead, const char *value)
{
    if (is_nonempty(value))
        g_string_append_printf(line, "%s%s", lead, value);
}

/* One line, for grep. It names the Machine only where there is no Node to name. */
static void print_machine(arena *memory, const json_t *entry, bool is_wide)
{
    const char *instance = tree_string(entry, "instance"), *node = tree_string(entry, "node");
    const char *since = tree_string(entry, "leavingSince");
    g_autoptr(GString) line = g_string_new(tree_string(entry, "time"));
    append_fact(line, "  ", subject_of(memory, entry));
    append_fact(line, "  ", tree_string(entry, "action"));
    append_fact(line, ": ", tree_string(entry, "reason"));
    append_fact(line, "  node=", node);
    append_fact(line, "  instance=", is_wide ? instance : short_instance(instance));
    append_fact(line, "  machine=", is_wide || node == NULL ? tree_string(entry, "machine") : NULL);
    append_fact(line, "  zone=", is_wide ? tree_string(entry, "zone") : NULL);
    append_fact(line, "  type=", is_wide ? tree_string(entry, "instanceType") : NULL);
    if (is_wide && since != NULL)
        append_fact(
            line, "  took=",
            age_format(instant_parse(tree_string(entry, "time")) - instant_parse(since)).text);
    append_fact(line, "  ", tree_string(entry, "message"));
    say_wrapped(stdout, TONE_PLAIN, "", "%s", line->str);
}

static void print_text(const GPtrArray *entries, bool is_wide)
{
    g_autoptr(arena) memory = arena_new();
    const char *last_author = NULL;
    array_each(const json_t, entry, entries) {
        const char *author = tree_is(entry, "type", "change") ? author_of(memory, entry) : NULL;
        if (author != NULL && g_strcmp0(author, last_author) != 0)
            say_wrapped(stdout, TONE_STRONG, "", "%s", author);
        if (author != NULL)
            print_change(memory, entry, is_wide);
        else
            print_machine(memory, entry, is_wide);
        last_author = author;
    }
}

/* An entry a line, as a long history would otherwise be millions of lines. */
static void print_items(const GPtrArray *entries)
{
    const char *separator = "";
    (void)fputs("{\"items\": [", stdout);
    array_each(const json_t, entry, entries) {
        g_autofree char *text = json_dumps(entry, JSON_ENSURE_ASCII);
        printf("%s\n  %s", separator, text);
        separator = ",";
    }
    puts("\n]}");
}

/* Options */

static bool parse_age(const char *text, GTimeSpan *age)
{
    char *unit = NULL;
    gint64 days = g_ascii_strtoll(text, &unit, 10);
    if (unit == text || !g_str_equal(unit, "d"))
        return duration_parse(text, age) && *age >= 0;
    *age = CLAMP(days, 0, G_MAXINT16) * G_TIME_SPAN_DAY;
    return days >= 0;
}

/* A date stands for its start, or with `is_end` for its last second. */
static bool parse_time(const char *option, const char *text, instant now, bool is_end,
                       instant *when, GError **error)
{
    GTimeSpan age = 0;
    g_autofree char *of_day = g_strconcat(text, is_end ? "T23:59:59Z" : "T00:00:00Z", NULL);
    if (text == NULL)
        return true;
    *when =
        parse_age(text, &age) ? MAX(now - age, 1) : MAX(instant_parse(text), instant_parse(of_day));
    return *when != 0 || fail(error, ERROR_INVALID,
                              "%s: expected an age such as 90m or 7d, a date such as 2026-03-17, "
                              "or a time such as 2026-03-17T09:30:00Z",
                              option);
}

static bool parse_query(const connection *source, const char *subject, history_query *query,
                        GError **error)
{
    instant now = state_now(source->file);
    /* A provider ID has slashes, but no kind. */
    const char *slash = subject != NULL && !strstr(subject, "://") ? strchr(subject, '/') : NULL;
    g_autofree char *typed = slash != NULL ? g_strndup(subject, (size_t)(slash - subject)) : NULL;
    query->name = slash != NULL ? slash + 1 : subject;
    return (typed == NULL || (query->kind = kind_as_typed(source, typed, error)) != NULL) &&
           parse_time("--since", options.since, now, false, &query->since, error) &&
           parse_time("--until", options.until, now, true, &query->until, error);
}

static exit_status run_history(char **arguments, GError **error)
{
    if (g_strv_length(arguments) > 1)
        return usage_error(error, "name at most one object, Node or instance");
    if (options.limit < -1)
        return usage_error(error, "--limit: expected a number of entries, or 0 for all");
    if (choice_of("--output", options.output, (const char *[]){"text", "wide", "json", NULL},
                  error) < 0 ||
        choice_of("--type", options.type, (const char *[]){"change", "machine", NULL}, error) < 0 ||
        !flags_agree(error))
        return STATUS_USAGE;
    g_autoptr(connection) source = connection_open(flags_store(), false, error);
    if (source == NULL)
        return STATUS_FAILED;
    bool is_json = g_strcmp0(options.output, "json") == 0;
    if (options.limit < 0)
        options.limit = is_json || options.since != NULL ? 0 : ENTRIES_SHOWN;
    history_query query = {.type = options.type,
                           .user = options.user,
                           .reason = options.reason,
                           .limit = (size_t)options.limit};
    if (!parse_query(source, arguments[0], &query, error))
        return STATUS_USAGE;
    connection_announce(source, &console);

    g_autoptr(arena) memory = arena_new();
    history_result found;
    if (!history_read(memory, source, &query, &found, error))
        return STATUS_FAILED;
    if (found.damaged > 0)
        say_line(stderr, TONE_BUSY, "Part of the history is damaged, and is left out.");
    if (found.has_earlier)
        say_line(stderr, TONE_FAINT, "These are the latest %d entries; --limit 0 shows all.",
                 options.limit);
    if (is_json)
        print_items(found.entries);
    else if (found.entries->len > 0)
        print_text(found.entries, g_strcmp0(options.output, "wide") == 0);
    else
        say_line(stderr, TONE_PLAIN, "No entries found%s.",
                 source->namespace != NULL ? " in this namespace; -A looks in all" : "");
    return STATUS_DONE;
}

static const GOptionEntry history_options[] = {
    {"since", 0, 0, G_OPTION_ARG_STRING, &options.since,
     "From an age (90m, 7d), a date, or an RFC 3339 time", "WHEN"},
    {"until", 0, 0, G_OPTION_ARG_STRING, &options.until, "Up to such a time", "WHEN"},
    {"type", 0, 0, G_OPTION_ARG_STRING, &options.type, "change or machine", "TYPE"},
    {"user", 0, 0, G_OPTION_ARG_STRING, &options.user, "Only that user's changes", "NAME"},
    {"reason", 0, 0, G_OPTION_ARG_STRING, &options.reason,
     "Only machines that ended for it, such as Unhealthy", "REASON"},
    {"limit", 0, 0, G_OPTION_ARG_INT, &options.limit, "Only the latest entries; 0 for all", "N"},
    {"output", 'o', 0, G_OPTION_ARG_STRING, &options.output, "text, wide or json", "FORMAT"},
    {NULL},
};

const command history_command = {
    .name = "history",
    .arguments = "[KIND/NAME | NODE | INSTANCE]",
    .summary = "Show who changed what, and which machines came and went",
    .examples = "drover history md/web --since 7d\n"
                "drover history i-0123456789abcdef0\n"
                "drover history --reason Unhealthy -o json",
    .options = {history_options, store_options, listing_options},
    .run = run_history,
};
