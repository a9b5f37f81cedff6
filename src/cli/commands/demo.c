/* drover demo */
#include "app/converge.h"
#include "app/plan/machine_counter.h"
#include "base/embedded.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/show/plan.h"
#include "cli/show/terminal.h"

extern const embedded_file demo_files[];

#define CANARY_GROUP "MachineDeployment default/web"

enum {
    SPEED = 90 /* Simulated seconds to a real one, when somebody is watching. */
};

static const struct scene {
    const char *title;
    const char *variables[3];
    bool shows_plan;
    bool is_rolled_back;
} scenes[] = {
    {"Create the fleet", {"KUBERNETES_VERSION=v1.33.5"}},
    {"Upgrade Kubernetes, after a look at the plan",
     {"KUBERNETES_VERSION=v1.34.1"},
     .shows_plan = true},
    {"Ship a bad image: the canary stops it, and it is rolled back",
     {"KUBERNETES_VERSION=v1.34.1", "IMAGE=broken"},
     .is_rolled_back = true},
};

static change *change_for(const struct scene *scene, GError **error)
{
    manifest_set *set = manifests_new((manifest_options){.variables = (char **)scene->variables});
    for (const embedded_file *file = demo_files; file->name != NULL; file++)
        manifests_load_text(set, file->name, file->text);
    return change_from_manifests(set, STEP_APPLY, NULL, error);
}

static bool show_plan(const struct scene *scene, change *wanted, GError **error)
{
    g_autoptr(change) earlier = change_for(scene - 1, error);
    g_autoptr(change_plan) plan =
        earlier != NULL ? plan_predict((fleet){.earlier = earlier}, wanted, error) : NULL;
    if (plan == NULL)
        return false;
    plan_print(plan, stdout);
    putchar('\n');
    return fflush(stdout) == 0;
}

static void sum_up(const struct scene *scene, GHashTable *by_group)
{
    if (scene->is_rolled_back) {
        const change_counts *tried = g_hash_table_lookup(by_group, CANARY_GROUP);
        say_line(stdout, TONE_GOOD,
                 "Rolled back. Of web's %d machines, %d were replaced, and never fewer than %d "
                 "were available.",
                 tried->before, MIN(tried->added, tried->removed), tried->least_available);
        return;
    }
    int added = 0, replaced = 0;
    g_autoptr(GList) groups = g_hash_table_get_values(by_group);
    for (const GList *link = groups; link != NULL; link = link->next) {
        const change_counts *group = link->data;
        added += group->added;
        replaced += MIN(group->added, group->removed);
    }
    say_line(stdout, TONE_GOOD, "%d machines created, %d replaced.", added - replaced, replaced);
}

static bool play(session *stage, const struct scene *scene, GError **error)
{
    putchar('\n');
    say_line(stdout, TONE_STRONG, "%d. %s", (int)(scene - scenes) + 1, scene->title);
    putchar('\n');
    (void)fflush(stdout);
    g_autoptr(change) wanted = change_for(scene, error);
    if (wanted == NULL || (scene->shows_plan && !show_plan(scene, wanted, error)))
        return false;

    g_autoptr(machine_counter) counted = machine_counter_new(stage->sim);
    g_autoptr(GError) problem = NULL;
    if (!change_make(wanted, 0, stage->events, stage->objects, error))
        return false;
    bool finished = run_until_converged(stage, (converge_options){.output = &console}, &problem);
    json_auto_t *web = embedded_get(stage->objects, &machine_deployment_kind, "default", "web");
    bool was_rolled_back = !finished && condition_get_status(&(object_meta){.tree = web},
                                                             "RolledBack") == CONDITION_TRUE;
    if (scene->is_rolled_back ? !was_rolled_back : !finished)
        return fail(error, ERROR_FAILED, "%s",
                    finished ? "the bad image was not stopped" : problem->message);
    g_autoptr(GHashTable) by_group = machine_counter_result(counted);
    sum_up(scene, by_group);
    return true;
}

static exit_status run_demo(G_GNUC_UNUSED char **arguments, GError **error)
{
    g_autoptr(session) stage =
        session_open(state_file_new(), (session_options){.simulated = true}, error);
    if (stage == NULL)
        return STATUS_FAILED;
    virtual_loop_pace(stage->events, terminal_is_live(stderr) ? SPEED : 0);
    say_line(stdout, TONE_PLAIN,
             "drover's real reconcilers, on a simulated cloud and clock. Nothing is kept.");
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        if (!play(stage, &scenes[i], error))
            return STATUS_FAILED;
    }
    putchar('\n');
    say_line(stdout, TONE_PLAIN, "These were the files in examples/. Next, try them or your own:");
    say_line(stdout, TONE_STRONG, "  drover apply -f examples/deployment.yaml --cloud simulated");
    return STATUS_DONE;
}

const command demo_command = {
    .name = "demo",
    .summary = "Watch a fleet be created, upgraded and saved from a bad image",
    .examples = "drover demo",
    .run = run_demo,
};
