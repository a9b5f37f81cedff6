/* drover plan */
#include "cli/show/plan.h"
#include "app/interrupt.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/show/terminal.h"

static char *output, *out_path;

static change_plan *plan_from_older_files(change *wanted, const char *namespace, GError **error)
{
    say_line(stderr, TONE_FAINT, "Using the fleet that the --from files describe");
    g_autoptr(change) earlier = change_from_files(flags.from, STEP_APPLY, namespace, error);
    return earlier != NULL ? plan_from_files(earlier, wanted, true, error) : NULL;
}

/* A person has just read the causes in the text. Other formats go to a program or a file. */
static bool check_plan(const change_plan *plan, GError **error)
{
    bool is_text = output == NULL || g_str_equal(output, "text");
    if (plan->problem == NULL)
        return is_text ? check_printed_preflight(plan, error) : plan_passes_preflight(plan, error);
    if (!is_text)
        return fail(error, ERROR_FAILED, "%s", plan->problem);
    return fail(error, ERROR_FAILED, "%s; the plan says why",
                plan->is_uncertain ? "the plan is incomplete" : "the change cannot finish");
}

static exit_status run_plan(G_GNUC_UNUSED char **arguments, GError **error)
{
    if (flags.files == NULL)
        return usage_error(error, "name the manifests with -f");
    if (!flags_agree(error) ||
        choice_of("--output", output, (const char *[]){"text", "json", "markdown", NULL}, error) <
            0)
        return STATUS_USAGE;
    if (flags.from != NULL && (out_path != NULL || flags.only != NULL))
        return usage_error(error, "--out and --only need a fleet, and --from has only files");
    if (flags.no_refresh && out_path != NULL)
        return usage_error(error,
                           "a plan to be applied must read the cloud; leave out --no-refresh");

    if ((flags.no_refresh || flags.from != NULL) && g_strcmp0(flags.fail_on, "blocked") == 0)
        return usage_error(error, "--fail-on blocked needs the Pods, which %s does not read",
                           flags.no_refresh ? "--no-refresh" : "--from");

    exit_on_interruption(flags.timeout);
    g_autofree char *namespace = default_namespace(error);
    g_autoptr(change) wanted =
        namespace ? change_from_files(flags.files, STEP_APPLY, namespace, error) : NULL;
    if (wanted == NULL)
        return STATUS_FAILED;
    catch_interruptions(flags.timeout);
    apply_options options = flags_apply_options();
    g_autoptr(change_plan) plan = flags.from ? plan_from_older_files(wanted, namespace, error)
                                             : change_predict(wanted, &options, error);
    if (plan == NULL || is_interrupted(error))
        return STATUS_FAILED;

    json_auto_t *tree = g_strcmp0(output, "json") == 0 ? plan_to_json(plan) : NULL;
    if (tree != NULL)
        print_json(tree);
    else if (g_strcmp0(output, "markdown") == 0)
        plan_print_markdown(plan, flags.verbose, stdout);
    else
        plan_print(plan, flags.verbose, stdout);

    if (!check_plan(plan, error))
        return STATUS_FAILED;
    if (out_path != NULL && !save_plan(wanted, plan, out_path, error))
        return STATUS_FAILED;
    return plan_matches_fail_on(plan) ? STATUS_MATCHED : STATUS_DONE;
}

static const GOptionEntry plan_options[] = {
    {"from", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
     "Start from what these older manifests describe", "PATH..."},
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "text, json or markdown", "FORMAT"},
    {"out", 0, 0, G_OPTION_ARG_FILENAME, &out_path, "Save the plan for 'drover apply --plan'",
     "FILE"},
    {"no-refresh", 0, 0, G_OPTION_ARG_NONE, &flags.no_refresh,
     "Plan from the state alone, without reading the cloud"},
    {"timeout", 0, 0, G_OPTION_ARG_CALLBACK, take_timeout, "Give up after this long", "DURATION"},
    {NULL},
};

const command plan_command = {
    .name = "plan",
    .arguments = "-f PATH...",
    .summary = "Show what applying the manifests would do, and change nothing",
    .examples = "drover plan -f fleet/ --prune --out fleet.plan\n"
                "drover plan -f fleet/ --kubeconfig management.kubeconfig --fail-on replace\n"
                "drover plan -f fleet/ --from ../main/fleet/ -o markdown",
    .options = {file_options, plan_options, planning_options, preflight_options, input_options,
                store_options, cloud_options},
    .run = run_plan,
};
