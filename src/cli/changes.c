#include "cli/changes.h"

#include <unistd.h>

#include "app/interrupt.h"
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
    say_line(out, tones[level], "%s", text);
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
        grid_end_row(lines);
    }
    tree_each(title, stage == 0 ? self->ignored : NULL) {
        grid_add(lines, TONE_FAINT, "ignored");
        grid_add(lines, TONE_FAINT, "%s (drover does not act on this kind)",
                 json_string_value(title));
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
    return made;
}

static bool ask_to_approve(const change_plan *plan, GError **error)
{
    plan_print(plan, flags.verbose, stdout);
    if (plan_removes_machines(plan)) {
        char reply[16] = "";
        say(stderr, TONE_STRONG, "Go ahead? [y/N] ");
        bool has_reply = await_input(STDIN_FILENO) && fgets(reply, sizeof reply, stdin) != NULL;
        if (!has_reply || !isatty(STDIN_FILENO))
            (void)fputc('\n', stderr);
        if (is_interrupted(error))
            return false;
        g_strstrip(reply);
        if (g_ascii_strcasecmp(reply, "y") != 0 && g_ascii_strcasecmp(reply, "yes") != 0)
            return fail(error, ERROR_FAILED, "nothing was changed%s",
                        has_reply ? "" : "; to go ahead unasked, give --yes");
    }
    (void)fputc('\n', stdout);
    return true;
}

apply_options flags_apply_options(void)
{
    return (apply_options){
        .store = flags_store(),
        .cloud = flags.cloud,
        .workload_kubeconfig = flags.workload_kubeconfig,
        .watch = flags.watch,
        .approve = flags.yes ? NULL : ask_to_approve,
        .output = &console,
    };
}

exit_status apply_with_flags(change *wanted, GError **error)
{
    apply_options options = flags_apply_options();
    catch_interruptions(flags.timeout);
    return change_apply(wanted, &options, error) ? STATUS_DONE : STATUS_FAILED;
}
