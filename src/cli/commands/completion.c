/* drover completion */
#include <stdio.h>

#include "cli/command.h"

static void print_bash(void)
{
    printf("_drover() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
           "    case $COMP_CWORD:${COMP_WORDS[1]}:$word in\n    1:*) words='");
    for (const command *const *each = command_list(); *each != NULL; each++)
        printf("%s ", (*each)->name);
    printf("--version' ;;\n");
    for (const command *const *each = command_list(); *each != NULL; each++) {
        printf("    *:%s:-*) words='", (*each)->name);
        g_autoptr(GPtrArray) options = command_options(*each);
        array_each(const GOptionEntry, entry, options)
            printf("--%s ", entry->long_name);
        printf("--help' ;;\n");
    }
    printf("    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
           "complete -o default -F _drover drover\n");
}

static void print_described(const char *prefix, const char *name, const char *description)
{
    g_autofree char *entry = g_strconcat(prefix, name, ":", description, NULL);
    g_autofree char *quoted = g_shell_quote(entry);
    printf("        %s\n", quoted);
}

static void print_zsh(void)
{
    printf("#compdef drover\nlocal -a choices\ncase $CURRENT:$words[2]:$words[CURRENT] in\n"
           "    2:*) choices=(\n");
    for (const command *const *each = command_list(); *each != NULL; each++)
        print_described("", (*each)->name, (*each)->summary);
    printf("    ) ;;\n");
    for (const command *const *each = command_list(); *each != NULL; each++) {
        g_autoptr(GPtrArray) options = command_options(*each);
        printf("    *:%s:-*) choices=(\n", (*each)->name);
        array_each(const GOptionEntry, entry, options)
            print_described("--", entry->long_name, entry->description);
        printf("    ) ;;\n");
    }
    printf("    *) _files; return ;;\nesac\n_describe drover choices\n");
}

static void print_fish(void)
{
    for (const command *const *each = command_list(); *each != NULL; each++) {
        g_autofree char *summary = g_shell_quote((*each)->summary);
        printf("complete -c drover -f -n __fish_use_subcommand -a %s -d %s\n", (*each)->name,
               summary);
        g_autoptr(GPtrArray) options = command_options(*each);
        array_each(const GOptionEntry, entry, options) {
            g_autofree char *description = g_shell_quote(entry->description);
            printf("complete -c drover -n '__fish_seen_subcommand_from %s' -l %s%s -d %s\n",
                   (*each)->name, entry->long_name, entry->arg_description != NULL ? " -r" : "",
                   description);
        }
    }
}

static exit_status run_completion(char **arguments, GError **error)
{
    static const char *const shells[] = {"bash", "zsh", "fish", NULL};
    static void (*const printers[])(void) = {print_bash, print_zsh, print_fish};
    if (g_strv_length(arguments) != 1)
        return usage_error(error, "name one shell: bash, zsh or fish");
    int shell = choice_of("the shell", arguments[0], shells, error);
    if (shell < 0)
        return STATUS_USAGE;
    printers[shell]();
    return STATUS_DONE;
}

const command completion_command = {
    .name = "completion",
    .arguments = "bash|zsh|fish",
    .summary = "Print a shell's completions",
    .examples = "source <(drover completion bash)",
    .run = run_completion,
};
