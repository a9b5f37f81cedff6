#include <locale.h>
#include <stdio.h>

#include "base/error.h"
#include "base/recycle.h"
#include "cli/command.h"
#include "cli/show/terminal.h"

static void print_error(const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say_wrapped(stderr, TONE_PLAIN, line == lines ? "" : "  ", "%s%s",
                    line == lines ? "drover: " : "", *line);
}

static exit_status dispatch(char **words, const command **chosen, GError **error)
{
    if (words[0] == NULL)
        return command_run(command_named("help", NULL), words, error);
    if (g_str_equal(words[0], "--version") || g_str_equal(words[0], "version")) {
        printf("drover %s\n", DROVER_VERSION);
        return STATUS_DONE;
    }
    bool wants_help = g_str_equal(words[0], "--help") || g_str_equal(words[0], "-h");
    *chosen = command_named(wants_help ? "help" : words[0], error);
    return *chosen != NULL ? command_run(*chosen, words + 1, error) : STATUS_USAGE;
}

int main(int argc, char **argv)
{
    /* Manifests are UTF-8 whatever the user's locale is, and so are names on the command line. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    recycle_tree_blocks();

    g_autoptr(GError) error = NULL;
    const command *chosen = NULL;
    exit_status status = dispatch(argv + MIN(argc, 1), &chosen, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && error == NULL) {
        fail(&error, ERROR_FAILED, "cannot write to standard output");
        status = STATUS_FAILED;
    }
    if (error != NULL)
        print_error(error);
    if (status == STATUS_USAGE) {
        (void)fprintf(stderr, "See 'drover %s%s--help'.\n", chosen != NULL ? chosen->name : "",
                      chosen != NULL ? " " : "");
    }
    return (int)status;
}
