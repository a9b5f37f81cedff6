#include "cli/changes.h"

#include <string.h>
#include <unistd.h>

#include "app/by_name.h"
#include "app/interrupt.h"
#include "app/saved_plan.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/show/plan.h"
#include "cli/show/progress.h"
#include "cli/show/terminal.h"
#include "store/kube/kubeconfig.h"

G_GNUC_PRINTF(2, 3) static void print_notice(notice_level level, const char *format, ...)
{
    static const tone tones[] = {
        [NOTICE_CONTEXT] = TONE_FAINT, [NOTICE_CAUTION] = TONE_BUSY, [NOTICE_PROBLEM] = TONE_BAD,
        [NOTICE_DETAIL] = TONE_FAINT,  [NOTICE_WARNING] = TONE_BUSY, [NOTICE_SUCCESS] = TONE_GOOD,
    };
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    FILE *out = level >= NOTICE_DETAIL ? stdout : stderr;
    say_wrapped(out, tones[level], "", "%s", text);
    (void)fflush(out);
}

static void print_stage(const change *self, int stage)
{
    static const char *const words[][3] = {
        [STEP_APPLY] = {"unchanged", "created", "changed"},
        [STEP_PATCH] = {"unchanged", "created", "changed"},
        [STEP_DELETE] = {"gone", "", "deleting"},
    };
    g_autoptr(grid) lines = grid_new();
    array_each(const step, made, self->steps) {
        if (made->stage != stage)
            continue;
        bool is_control_plane = g_str_equal(made->kind->group, CONTROL_PLANE_GROUP);
        grid_add(lines, made->outcome == MERGE_UNCHANGED ? TONE_FAINT : TONE_GOOD, "%s",
                 words[made->type][made->outcome]);
        grid_add(lines, TONE_PLAIN, "%s%s", made->title,
                 is_control_plane ? " (only read: drover does not act on control planes)" : "");
        grid_wrap_row(lines, "");
        grid_end_row(lines);
    }
    tree_each(title, stage == 0 ? self->ignored : NULL) {
        grid_add(lines, TONE_FAINT, "ignored");
        grid_add(lines, TONE_FAINT, "%s (drover does not act on this kind)",
                 json_string_value(title));
        grid_wrap_row(lines, "");
        grid_end_row(lines);
    }
    grid_print(lines, stdout);
    (void)fflush(stdout);
}

const reporter console = {
    .notice = print_notice,
    .stage_made = print_stage,
    .progress = progress_show,
};

char *default_namespace(GError **error)
{
    if (flags.namespace != NULL || flags.kubeconfig == NULL)
        return g_strdup(flags.namespace != NULL ? flags.namespace : "default");
    g_autoptr(kubeconfig) config = kubeconfig_load(flags.kubeconfig, error);
    return config != NULL ? g_strdup(config->namespace != NULL ? config->namespace : "default")
                          : NULL;
}

change *change_from_files(const GPtrArray *paths, step_type type, const char *namespace,
                          GError **error)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_copy((GPtrArray *)paths, NULL, NULL);
    g_ptr_array_add(ended, NULL);
    manifest_options options = {
        .purpose = type == STEP_DELETE ? MANIFESTS_TO_DELETE : MANIFESTS_TO_APPLY,
        .namespace = g_intern_string(namespace),
    };
    manifest_set *set = input_load((char **)ended->pdata, options);
    g_autofree char *report = NULL;
    change *made = change_from_manifests(set, type, &report, error);
    (void)fputs(report, stderr);
    for (guint i = 0; made != NULL && i < paths->len; i++) {
        g_autofree char *path = g_canonicalize_filename(paths->pdata[i], "/.");
        made->source = arena_printf(made->memory, "%s%s\n", i > 0 ? made->source : "", path);
        made->is_piped |= g_str_equal(paths->pdata[i], "-");
    }
    return made;
}

bool plan_matches_fail_on(const change_plan *plan)
{
    if (flags.fail_on == NULL)
        return false;
    if (plan->is_uncertain)
        return true;
    if (g_str_equal(flags.fail_on, "blocked"))
        return !workload_report_is_complete(plan->workloads) ||
               workload_blockage(plan->workloads) != BLOCKS_NEVER;
    if (plan_replaces_machines(plan))
        return true;
    if (g_str_equal(flags.fail_on, "remove"))
        return plan->summary.remove > 0;
    return g_str_equal(flags.fail_on, "change") && plan_changes_anything(plan);
}

static bool ask(GError **error)
{
    char reply[16] = "";
    say(stderr, TONE_STRONG, "Go ahead? [y/N] ");
    bool has_reply = await_input(STDIN_FILENO) && fgets(reply, sizeof reply, stdin) != NULL;
    if (!has_reply || !isatty(STDIN_FILENO))
        (void)fputc('\n', stderr);
    g_strstrip(reply);
    return g_ascii_strcasecmp(reply, "y") == 0 || g_ascii_strcasecmp(reply, "yes") == 0 ||
           fail(error, ERROR_FAILED, "nothing was changed%s",
                has_reply ? "" : "; to go ahead unasked, give --yes");
}

bool check_printed_preflight(const change_plan *plan, GError **error)
{
    return plan_passes_preflight(plan, NULL) ||
           fail(error, ERROR_FAILED,
                "the preflight failed, and nothing was changed; the plan says why");
}

static bool has_matched, has_begun;

static bool approve(const change *wanted, const change_plan *plan, GError **error)
{
    plan_print(plan, flags.verbose, stdout);
    (void)fflush(stdout);
    if (!check_printed_preflight(plan, error))
        return false;
    json_auto_t *present = flags.saved_plan != NULL ? saved_plan_new(wanted, plan) : NULL;
    if (present != NULL && !saved_plan_check(flags.saved_plan, present, error))
        return false;
    if (plan_matches_fail_on(plan)) {
        has_matched = !has_begun; /* --watch outlives the refusal of files that it reads again. */
        return fail(error, ERROR_FAILED, "the plan matches --fail-on %s; nothing was changed",
                    flags.fail_on);
    }
    if (!flags.yes && present == NULL && plan_needs_consent(plan, flags.watch) && !ask(error))
        return false;
    (void)fputc('\n', stdout);
    has_begun = true;
    return true;
}

/* Drops a saved plan, which was made for the earlier files. A pipe cannot be read twice. */
static change *read_again(GError **error)
{
    g_clear_pointer(&flags.saved_plan, json_decref);
    array_each(const char, path, flags.files) {
        if (g_str_equal(path, "-") ||
            !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
            return fail_null(
                error, ERROR_INVALID,
                "'%s' is no file or folder that can be read again; nothing was changed", path);
    }
    g_autofree char *namespace = default_namespace(error);
    return namespace != NULL ? change_from_files(flags.files, STEP_APPLY, namespace, error) : NULL;
}

apply_options flags_apply_options(void)
{
    return (apply_options){
        .store = flags_store(),
        .cloud = flags.cloud,
        .workload_kubeconfig = flags.workload_kubeconfig,
        .watch = flags.watch,
        .waits_for_turn = flags.wait,
        .prune = flags.prune,
        .only = flags.only,
        .no_refresh = flags.no_refresh,
        .skip_preflight = flags.skip_preflight,
        .approve = approve,
        .read_again = read_again,
        .output = &console,
    };
}

exit_status apply_with_flags(change *wanted, GError **error)
{
    apply_options options = flags_apply_options();
    wanted->command = command_as_typed();
    catch_interruptions(flags.timeout);
    if (change_apply(wanted, &options, error))
        return STATUS_DONE;
    return has_matched ? STATUS_MATCHED : STATUS_FAILED;
}

/* Commands that name their objects */

static char **secret_paths;

const GOptionEntry secret_options[] = {
    {"filename", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &secret_paths,
     "Where Secrets are, if their files have moved", "PATH"},
    {NULL},
};

/* Reads the files of -f only for the values of their Secrets. Nothing in them is applied. */
static bool borrow_secrets(change *wanted, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (char **path = secret_paths; path != NULL && *path != NULL; path++)
        g_ptr_array_add(paths, *path);
    if (paths->len == 0)
        return true;
    const step *first = wanted->steps->pdata[0];
    wanted->lender =
        arena_own(wanted->memory, change_from_files(paths, STEP_APPLY, first->namespace, error),
                  (GDestroyNotify)change_free);
    return wanted->lender != NULL;
}

bool is_kind_and_name(const char *typed)
{
    const char *slash = strchr(typed, '/');
    return slash != NULL && slash != typed && slash[1] != '\0' && strchr(slash + 1, '/') == NULL;
}

const object_meta *find_as_typed(arena *memory, connection *source, const char *typed,
                                 GError **error)
{
    g_auto(GStrv) parts = g_strsplit(typed, "/", 2);
    const api_kind *kind = kind_as_typed(source, parts[0], error);
    return kind != NULL ? find_by_name(memory, source, kind, parts[1], error) : NULL;
}

exit_status apply_by_name(change_builder build, char **arguments, GError **error)
{
    if (!flags_agree(error))
        return STATUS_USAGE;
    exit_on_interruption(flags.timeout);
    g_autoptr(change) wanted = change_new();
    g_autoptr(connection) source = connection_open(flags_store(), false, error);
    if (source == NULL || !build(wanted, source, arguments, error))
        return STATUS_FAILED;
    g_clear_pointer(&source, connection_close);
    if (wanted->steps->len == 0)
        return STATUS_DONE;
    return borrow_secrets(wanted, error) ? apply_with_flags(wanted, error) : STATUS_FAILED;
}

/* Saved plans */

static json_t *strings_to_json(char *const *strings, guint count)
{
    json_t *array = json_array();
    for (guint i = 0; i < count; i++)
        json_array_append_new(array, json_string(strings[i]));
    return array;
}

bool save_plan(const change *wanted, const change_plan *plan, const char *path, GError **error)
{
    json_auto_t *saved = saved_plan_new(wanted, plan);
    tree_set(saved, "flags",
             json_pack("{so so sb ss* ss*}", "files",
                       strings_to_json((char **)flags.files->pdata, flags.files->len), "only",
                       strings_to_json(flags.only, flags.only ? g_strv_length(flags.only) : 0),
                       "prune", flags.prune, "namespace", flags.namespace, "cloud", flags.cloud));
    return saved_plan_write(saved, path, error);
}

bool load_plan(const char *path, GError **error)
{
    flags.saved_plan = saved_plan_read(path, error);
    const json_t *saved = tree_get(flags.saved_plan, "flags");
    tree_each(file, flags.files == NULL ? tree_get(saved, "files") : NULL)
        take_path("--filename", json_is_string(file) ? json_string_value(file) : "", NULL, NULL);
    g_autoptr(GStrvBuilder) only = g_strv_builder_new();
    tree_each(group, tree_get(saved, "only"))
        g_strv_builder_add(only, json_string_value(group));
    if (json_array_size(tree_get(saved, "only")) > 0)
        flags.only = g_strv_builder_end(only);
    flags.prune = tree_bool(saved, "prune");
    if (flags.namespace == NULL)
        flags.namespace = g_strdup(tree_string(saved, "namespace"));
    if (flags.cloud == NULL)
        flags.cloud = g_strdup(tree_string(saved, "cloud"));
    return flags.saved_plan != NULL;
}
