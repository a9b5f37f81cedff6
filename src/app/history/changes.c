#include "app/history/changes.h"

#include <string.h>

#include "api/edits.h"
#include "api/names.h"
#include "base/log.h"
#include "base/nonempty.h"

#define COMMIT_HEADER "# branch.oid "

enum {
    LONGEST_NAME = 200, /* Characters of a user, a host or a command. */
    LONGEST_VALUE = 200 /* Bytes of JSON. */
};

/* Who made it */

static void set_text(json_t *author, const char *key, const char *text)
{
    g_autofree char *plain = printable(text);
    g_autofree char *cut = g_utf8_substring(plain, 0, MIN(g_utf8_strlen(plain, -1), LONGEST_NAME));
    json_object_set_new(author, key, json_string(cut));
}

/* The status of just these files. With these options Git writes nothing, and runs no hook. */
static char *git_status(const char *const *files)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "git", "--no-optional-locks", "--literal-pathspecs", "-c",
                            "core.fsmonitor=false", "status", "--porcelain=v2", "--branch",
                            "--no-ahead-behind", "--untracked-files", "--ignored", "--", NULL);
    for (const char *const *file = files; *file != NULL; file++) {
        g_autofree char *path = g_canonicalize_filename(*file, NULL);
        g_strv_builder_add(words, path);
    }
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autofree char *folder = g_path_get_dirname(files[0]), *output = NULL;
    int status = 0;
    bool has_run =
        g_spawn_sync(folder, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                     NULL, &output, NULL, &status, NULL);
    return has_run && g_spawn_check_wait_status(status, NULL) ? g_steal_pointer(&output) : NULL;
}

static void find_commit(json_t *author, const char *const *files)
{
    g_autofree char *status = git_status(files);
    g_auto(GStrv) lines = g_strsplit(status != NULL ? status : "", "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (g_str_has_prefix(*line, COMMIT_HEADER) && strchr(*line, '(') == NULL)
            set_text(author, "commit", *line + strlen(COMMIT_HEADER));
        else if (**line != '#' && **line != '\0' && tree_get(author, "commit") != NULL)
            json_object_set_new(author, "modified", json_true());
    }
}

json_t *history_author(const char *command, const char *const *files)
{
    json_t *author = json_object();
    const char *started_job = nonempty_or(g_getenv("GITHUB_ACTOR"), g_getenv("GITLAB_USER_LOGIN"));
    if (command != NULL)
        set_text(author, "command", command);
    set_text(author, "user", nonempty_or(started_job, g_get_user_name()));
    set_text(author, "host", g_get_host_name());
    if (files[0] != NULL)
        find_commit(author, files);
    return author;
}

/* What it changed */

/* Scripts, files and URLs can hold passwords, whatever their field is called. So a value is kept
 * only if it is a number, a flag, a short word, or a list of those. */
static bool is_harmless(const json_t *value)
{
    tree_each(item, value) {
        if (!is_harmless(item))
            return false;
    }
    return !json_is_object(value) &&
           (!json_is_string(value) || strpbrk(json_string_value(value), " \t\n@?=") == NULL);
}

static bool may_keep(const char *path, const json_t *value)
{
    g_autofree char *text = value != NULL ? tree_dump(value) : NULL;
    const char *annotation = strstr(path, "annotations");
    if (text == NULL || strlen(text) > LONGEST_VALUE)
        return text == NULL;
    if (annotation == NULL)
        return is_harmless(value);
    const char *key =
        annotation + strspn(annotation + strlen("annotations"), ".[") + strlen("annotations");
    return g_str_has_prefix(key, ANNOTATION_PREFIX) || g_str_has_prefix(key, CLUSTER_GROUP "/");
}

static json_t *field_of(const field_edit *edit)
{
    bool keeps_values = may_keep(edit->path, edit->old) && may_keep(edit->path, edit->value);
    return json_pack("{ss sO* sO*}", "path", edit->path, "old", keeps_values ? edit->old : NULL,
                     "new", keeps_values ? edit->value : NULL);
}

void history_add_change(history_writer *history, const json_t *author, history_change made)
{
    json_t *entry =
        json_pack("{ss ss ss* ss}", "action", made.action, "kind", made.kind->name, "namespace",
                  made.kind->cluster_scoped ? NULL : made.namespace, "name", made.name);
    json_object_update(entry, (json_t *)author);
    array_each(const field_edit, edit, made.edits)
        json_array_append_new(tree_ensure_array(entry, "fields"), field_of(edit));
    history_add(history, HISTORY_CHANGES, entry);
}
