#include "cli/command.h"

#include <string.h>

#include "base/error.h"
#include "base/suggest.h"

exit_status usage_error(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(DROVER_ERROR, ERROR_INVALID, format, arguments));
    va_end(arguments);
    return STATUS_USAGE;
}

/* `nearest` may be NULL. */
static char *did_you_mean(const char *dashes, const char *nearest)
{
    return nearest != NULL ? g_strdup_printf("; did you mean '%s%s'?", dashes, nearest)
                           : g_strdup("");
}

int choice_of(const char *what, const char *given, const char *const *choices, GError **error)
{
    for (int i = 0; choices[i] != NULL; i++) {
        if (given == NULL || g_str_equal(given, choices[i]))
            return i;
    }
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    g_autofree char *hint = did_you_mean("", suggest(given, choices));
    usage_error(error, "%s must be one of %s, not '%s'%s", what, all, given, hint);
    return -1;
}

const command *command_named(const char *name, GError **error)
{
    suggestion nearest = {.typed = name};
    for (const command *const *known = command_list(); *known != NULL; known++) {
        if (g_str_equal(name, (*known)->name))
            return *known;
        suggestion_offer(&nearest, (*known)->name);
    }
    g_autofree char *hint = did_you_mean("", nearest.best);
    usage_error(error, "unknown command '%s'%s", name, hint);
    return NULL;
}

GPtrArray *command_options(const command *chosen)
{
    GPtrArray *all = g_ptr_array_new();
    if (chosen->fill_options != NULL)
        chosen->fill_options();
    for (size_t i = 0; i < G_N_ELEMENTS(chosen->options); i++) {
        for (const GOptionEntry *entry = chosen->options[i]; entry && entry->long_name; entry++) {
            if (*entry->long_name != '\0' && (entry->flags & G_OPTION_FLAG_HIDDEN) == 0)
                g_ptr_array_add(all, (void *)entry);
        }
    }
    return all;
}

char *command_synopsis(const command *chosen)
{
    return g_strdup_printf("drover %s%s%s%s", chosen->name, chosen->arguments ? " " : "",
                           chosen->arguments ? chosen->arguments : "",
                           chosen->options[0] ? " [OPTION...]" : "");
}

char *option_synopsis(const GOptionEntry *entry)
{
    GString *text = g_string_new(NULL);
    if (entry->short_name != '\0')
        g_string_append_printf(text, "-%c, ", entry->short_name);
    g_string_append_printf(text, "--%s", entry->long_name);
    if (entry->arg_description != NULL)
        g_string_append_printf(text, " %s", entry->arg_description);
    return g_string_free(text, false);
}

/* kubectl takes "-oyaml" and "-o=yaml", and GLib only "-o yaml". */
static GStrv with_values_detached(const command *chosen, const GPtrArray *options, char **words)
{
    g_autoptr(GStrvBuilder) detached = g_strv_builder_new();
    g_strv_builder_add(detached, chosen->name);
    for (; *words != NULL; words++) {
        const char *word = *words;
        for (guint i = 0; i < options->len && word == *words && strlen(word) > 2; i++) {
            const GOptionEntry *entry = options->pdata[i];
            if (word[0] == '-' && word[1] == entry->short_name && entry->arg != G_OPTION_ARG_NONE) {
                g_strv_builder_add(detached, (char[]){'-', entry->short_name, '\0'});
                word += word[2] == '=' ? 3 : 2;
            }
        }
        g_strv_builder_add(detached, word);
    }
    return g_strv_builder_end(detached);
}

static void suggest_option(const GPtrArray *options, GError **error)
{
    const char *typed = strchr((*error)->message, '-');
    if (typed == NULL)
        return;
    g_autofree char *flag = g_strndup(typed, strcspn(typed, "="));
    suggestion nearest = {.typed = flag + strspn(flag, "-")};
    array_each(const GOptionEntry, entry, options)
        suggestion_offer(&nearest, entry->long_name);
    g_autofree char *hint = did_you_mean("--", nearest.best);
    g_clear_error(error);
    usage_error(error, "unknown option '%s'%s", flag, hint);
}

/* An empty variable in a script must not choose the default namespace, store or cluster. */
static bool check_values(const GPtrArray *options, GError **error)
{
    array_each(const GOptionEntry, entry, options) {
        bool is_text = entry->arg == G_OPTION_ARG_STRING || entry->arg == G_OPTION_ARG_FILENAME;
        if (is_text && g_strcmp0(*(char **)entry->arg_data, "") == 0)
            return fail(error, ERROR_INVALID, "--%s is empty; give a value, or leave it out",
                        entry->long_name);
    }
    return true;
}

static const char *running;

const char *command_as_typed(void)
{
    return running;
}

exit_status command_run(const command *chosen, char **words, GError **error)
{
    gboolean wants_help = false;
    const GOptionEntry help[] = {{"help", 'h', 0, G_OPTION_ARG_NONE, &wants_help}, {NULL}};
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_set_help_enabled(parser, false);
    g_option_context_add_main_entries(parser, help, NULL);
    if (chosen->fill_options != NULL)
        chosen->fill_options();
    for (size_t i = 0; i < G_N_ELEMENTS(chosen->options) && chosen->options[i] != NULL; i++)
        g_option_context_add_main_entries(parser, chosen->options[i], NULL);

    g_autoptr(GPtrArray) options = command_options(chosen);
    g_auto(GStrv) rest = with_values_detached(chosen, options, words);
    if (!g_option_context_parse_strv(parser, &rest, error)) {
        if (g_error_matches(*error, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION))
            suggest_option(options, error);
        return STATUS_USAGE;
    }
    if (wants_help) {
        command_print_help(chosen);
        return STATUS_DONE;
    }
    if (!check_values(options, error))
        return STATUS_USAGE;
    char **arguments = rest + (g_strcmp0(rest[1], "--") == 0 ? 2 : 1);
    if (chosen->arguments == NULL && *arguments != NULL)
        return usage_error(error, "%s takes no arguments", chosen->name);
    g_autofree char *typed = g_strjoinv(" ", rest);
    running = g_intern_string(typed);
    return chosen->run(arguments, error);
}
