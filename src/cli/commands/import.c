/* drover import */
#include "app/import.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "api/provider_table.h"
#include "app/clients.h"
#include "app/interrupt.h"
#include "base/nonempty.h"
#include "base/text.h"
#include "cli/changes.h"
#include "cli/options.h"
#include "cli/show/terminal.h"
#include "io/real_http.h"
#include "io/real_loop.h"

enum {
    MOST_IMPORTERS = 8
};

/* The providers that have an importer, and the values of their options. */
static struct source {
    const provider_table *provider;
    char *place, *managed_cluster;
} sources[MOST_IMPORTERS];

static const char *source_names[MOST_IMPORTERS + 1];
static GOptionEntry source_options[2 * MOST_IMPORTERS + 1];
static char *cluster, **groups, *output_dir;

static GOptionEntry entry_of(import_option option, char **value)
{
    return (GOptionEntry){.long_name = option.name,
                          .arg = G_OPTION_ARG_STRING,
                          .arg_data = (void *)value,
                          .description = option.description,
                          .arg_description = option.value};
}

static void list_sources(void)
{
    size_t count = 0;
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        const importer *from = (*each)->importer;
        if (from == NULL)
            continue;
        g_assert(count < MOST_IMPORTERS);
        sources[count].provider = *each;
        source_names[count] = (*each)->name;
        source_options[2 * count] = entry_of(from->place, &sources[count].place);
        source_options[2 * count + 1] =
            entry_of(from->managed_cluster, &sources[count].managed_cluster);
        count++;
    }
}

static const struct source *chosen_source(char **arguments, GError **error)
{
    int index = choice_of("the cloud", nonempty_or(arguments[0], ""), source_names, error);
    if (index < 0)
        return NULL;
    const struct source *chosen = &sources[index];
    const importer *from = chosen->provider->importer;
    for (const struct source *other = sources; other->provider != NULL; other++) {
        const importer *its = other->provider->importer;
        if (other != chosen && (other->place != NULL || other->managed_cluster != NULL))
            return fail_null(error, ERROR_INVALID, "--%s and --%s are for %s", its->place.name,
                             its->managed_cluster.name, other->provider->title);
    }
    if (arguments[1] != NULL)
        return fail_null(error, ERROR_INVALID, "groups are named with --group: --group %s",
                         arguments[1]);
    if (!is_nonempty(chosen->place) || is_nonempty(cluster) == is_nonempty(chosen->managed_cluster))
        return fail_null(error, ERROR_INVALID, "give --%s, and either --%s or --cluster",
                         from->place.name, from->managed_cluster.name);
    return chosen;
}

/* Files */

typedef struct {
    const char *path, *text;
    bool is_secret;
} output_file;

/* A file that differs may have been edited since an earlier import. */
static bool may_write(const output_file *file, GError **error)
{
    g_autofree char *present = NULL;
    if (!g_file_test(file->path, G_FILE_TEST_EXISTS) ||
        (g_file_get_contents(file->path, &present, NULL, NULL) && g_str_equal(present, file->text)))
        return true;
    return fail(error, ERROR_EXISTS, "%s exists, with other contents; move it away first",
                file->path);
}

/* Adds the file's name to the .gitignore beside it. */
static bool hide_from_git(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *list = g_build_filename(folder, ".gitignore", NULL), *present = NULL;
    if (g_file_test(list, G_FILE_TEST_EXISTS) && !g_file_get_contents(list, &present, NULL, error))
        return false;
    g_autoptr(GString) text = g_string_new(present);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_autofree char *rule = g_strconcat("/", name, NULL);
    if (g_strv_contains((const char *const *)lines, rule))
        return true;
    bool ends_line = text->len == 0 || g_str_has_suffix(text->str, "\n");
    g_string_append_printf(text, "%s%s\n", ends_line ? "" : "\n", rule);
    return g_file_set_contents(list, text->str, -1, error);
}

static bool write_files(const GArray *files, GError **error)
{
    for (guint i = 0; i < files->len; i++) {
        if (!may_write(&g_array_index(files, output_file, i), error))
            return false;
    }
    if (output_dir != NULL && g_mkdir_with_parents(output_dir, 0777) != 0)
        return fail(error, ERROR_FAILED, "cannot make %s: %s", output_dir, g_strerror(errno));
    for (guint i = 0; i < files->len; i++) {
        output_file file = g_array_index(files, output_file, i);
        if ((file.is_secret && !hide_from_git(file.path, error)) ||
            !g_file_set_contents_full(file.path, file.text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                      file.is_secret ? 0600 : 0666, error))
            return false;
    }
    return true;
}

static void add_manifest(GArray *files, arena *memory, const char *prefix, imported_text part)
{
    output_file file = {.path =
                            arena_printf(memory, "%s/%s-%s.yaml", output_dir, prefix, part.name),
                        .text = part.text};
    g_array_append_val(files, file);
}

static bool deliver(const import_result *result, const char *secrets_path, GError **error)
{
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(output_file));
    output_file secrets = {.path = secrets_path, .text = result->secrets, .is_secret = true};
    if (secrets.text != NULL)
        g_array_append_val(files, secrets);
    if (output_dir != NULL)
        add_manifest(files, result->memory, "cluster", result->cluster);
    array_each(const imported_text, group, output_dir != NULL ? result->groups : NULL)
        add_manifest(files, result->memory, "pool", *group);
    if (!write_files(files, error))
        return false;
    if (secrets.text != NULL)
        say_line(stderr, TONE_BUSY,
                 "User data that may hold a secret is in %s, which only you can read. The "
                 ".gitignore beside it keeps it out of Git.",
                 secrets_path);
    if (output_dir == NULL)
        (void)fputs(arena_text(result->memory, import_result_text(result)), stdout);
    return true;
}

/* The command */

static import_result *read_cloud(const importer *from, const import_request *request,
                                 const char *secrets_path, GError **error)
{
    g_autoptr(loop) events = real_loop_new();
    http_client *http = real_http_new(events);
    GPtrArray *services = services_new(events, http, false);
    import_result *result =
        import_fleet(from, request, secrets_path, events, (service *const *)services->pdata, error);
    g_ptr_array_unref(services);
    http_client_free(http);
    return result;
}

static exit_status run_import(char **arguments, GError **error)
{
    const struct source *chosen = chosen_source(arguments, error);
    if (chosen == NULL)
        return STATUS_USAGE;
    import_request request = {.place = chosen->place,
                              .cluster = nonempty_or(chosen->managed_cluster, cluster),
                              .is_managed = is_nonempty(chosen->managed_cluster),
                              .groups = groups};
    g_autofree char *name = import_object_name(request.cluster);
    g_autofree char *file = g_strconcat(name, "-secrets.yaml", NULL);
    g_autofree char *secrets_path = g_build_filename(nonempty_or(output_dir, ""), file, NULL);
    exit_on_interruption(0);
    g_autoptr(import_result) result =
        read_cloud(chosen->provider->importer, &request, secrets_path, error);
    if (result == NULL)
        return STATUS_FAILED;
    tree_each(warning, result->warnings)
        say_line(stderr, TONE_BUSY, "%s", json_string_value(warning));
    guint count = result->groups->len;
    if (count == 0) {
        fail(error, ERROR_NOT_FOUND, "cluster %s has no group in %s that can be imported%s",
             request.cluster, request.place,
             groups == NULL ? "; name one that lacks the cluster's tag with --group" : "");
        return STATUS_FAILED;
    }
    if (!deliver(result, secrets_path, error))
        return STATUS_FAILED;
    say_line(stderr, TONE_FAINT, "Described %u group%s. Nothing was changed.", count,
             plural_ending((int)count));
    return STATUS_DONE;
}

static const GOptionEntry import_options[] = {
    {"cluster", 0, 0, G_OPTION_ARG_STRING, &cluster,
     "Any other cluster, as its groups' tags name it", "NAME"},
    {"group", 0, 0, G_OPTION_ARG_STRING_ARRAY, &groups,
     "Only this group, even without the cluster's tag; may be repeated", "NAME"},
    {"output-dir", 0, 0, G_OPTION_ARG_FILENAME, &output_dir,
     "Write a file for each group, instead of printing", "FOLDER"},
    {NULL},
};

const command import_command = {
    .name = "import",
    .arguments = "CLOUD",
    .summary = "Print manifests for the groups that a cluster already has",
    .examples = "drover import aws --region eu-west-1 --eks-cluster prod > fleet.yaml\n"
                "drover import azure --resource-group shop --aks-cluster prod --output-dir fleet",
    .options = {source_options, import_options},
    .fill_options = list_sources,
    .run = run_import,
};
