/* drover demo */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "app/converge.h"
#include "base/embedded.h"
#include "base/yaml.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/show/plan.h"
#include "cli/show/terminal.h"

extern const embedded_file demo_files[];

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
    {"Upgrade Kubernetes: the plan foresees that a drain would block",
     {"KUBERNETES_VERSION=v1.34.1"},
     .shows_plan = true},
    {"Ship a bad image: the canary stops it, and it is rolled back",
     {"KUBERNETES_VERSION=v1.34.1", "IMAGE=broken"},
     .is_rolled_back = true},
};

static change *change_for(const struct scene *scene, GError **error)
{
    manifest_set *set = manifests_new((manifest_options){.variables = (char **)scene->variables});
    for (const embedded_file *file = demo_files; file->name != NULL; file++) {
        /* The files that can reach a real cloud have no variables. */
        g_autoptr(GString) text = g_string_new(file->text);
        g_string_replace(text, "version: v1.33.5", "version: ${KUBERNETES_VERSION:=v1.33.5}", 0);
        manifests_load_text(set, file->name, text->str);
    }
    return change_from_manifests(set, STEP_APPLY, NULL, error);
}

/* A database whose budget keeps its only Pod, with the status that Kubernetes would give. */
#define DATABASE                                                                              \
    "[{apiVersion: v1, kind: Pod,"                                                            \
    "  metadata: {namespace: shop, name: db-0, uid: pod, labels: {app: db}, ownerReferences:" \
    "    [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set, controller: true}]},"  \
    "  spec: {nodeName: %s}, status: {phase: Running, conditions: [{type: Ready, status: "    \
    "'True'}]}},"                                                                             \
    " {apiVersion: policy/v1, kind: PodDisruptionBudget,"                                     \
    "  metadata: {namespace: shop, name: db, uid: budget},"                                   \
    "  spec: {minAvailable: 1, selector: {matchLabels: {app: db}}},"                          \
    "  status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}}]"

static bool serves_web(const json_t *m)
{
    const object_meta meta = {.tree = (json_t *)m};
    return g_strcmp0(meta_label(&meta, LABEL_DEPLOYMENT), "web") == 0 &&
           tree_get(m, "metadata.deletionTimestamp") == NULL &&
           condition_get_status(&meta, "Available") == CONDITION_TRUE;
}

static bool start_database(const session *stage, GError **error)
{
    json_auto_t *machines = embedded_list(stage->objects, &machine_kind, NULL);
    const char *node = "none";
    tree_each(each, machines)
        node = serves_web(each) ? tree_string(each, "status.nodeRef.name") : node;
    g_autofree char *text = g_strdup_printf(DATABASE, node);
    json_auto_t *objects = yaml_parse(text, strlen(text), error);
    tree_each(object, objects)
        embedded_import(stage->sim->nodes, object);
    return objects != NULL;
}

static bool show_plan(session *stage, change *wanted, GError **error)
{
    g_autoptr(change_plan) plan =
        start_database(stage, error)
            ? plan_from_server(stage->events, stage->objects, wanted, error)
            : NULL;
    if (plan == NULL)
        return false;
    plan_check_workloads(plan, stage);
    json_array_clear(plan->notes); /* They are for people who are about to apply. */
    plan_print(plan, false, stdout);
    if (workload_blockage(plan->workloads) != BLOCKS_SURELY)
        return fail(error, ERROR_FAILED, "the plan did not foresee the block");
    putchar('\n');
    embedded_forget(stage->sim->nodes, &disruption_budget_kind, "shop", "db");
    say_line(stdout, TONE_PLAIN,
             "That budget is deleted before any machine is touched, and the upgrade goes ahead.");
    putchar('\n');
    return fflush(stdout) == 0;
}

/* What a scene does to the Machines. Those that both come and go in it are left out. */
typedef struct {
    json_t *added; /* A set of names. */
    int removed;
    int web_available, web_least_available;
} scene_counts;

static void count_change(void *data, const api_kind *kind, const json_t *old, const json_t *object)
{
    scene_counts *counts = data;
    if (kind != &machine_kind)
        return;
    if (old == NULL)
        json_object_set_new(counts->added, tree_string(object, "metadata.name"), json_true());
    if (object == NULL)
        counts->removed += json_object_del(counts->added, tree_string(old, "metadata.name")) != 0;
    counts->web_available += serves_web(object) - serves_web(old);
    counts->web_least_available = MIN(counts->web_least_available, counts->web_available);
}

static void sum_up(const struct scene *scene, const scene_counts *counts, int web_before)
{
    int added = (int)json_object_size(counts->added), replaced = MIN(added, counts->removed);
    if (scene->is_rolled_back)
        say_line(stdout, TONE_GOOD,
                 "Rolled back. Of web's %d machines, %d were replaced, and never fewer than %d "
                 "were available.",
                 web_before, replaced, counts->web_least_available);
    else
        say_line(stdout, TONE_GOOD, "%d machines created, %d replaced.", added - replaced,
                 replaced);
}

static bool play(session *stage, const struct scene *scene, GError **error)
{
    putchar('\n');
    say_line(stdout, TONE_STRONG, "%d. %s", (int)(scene - scenes) + 1, scene->title);
    putchar('\n');
    (void)fflush(stdout);
    g_autoptr(change) wanted = change_for(scene, error);
    if (wanted == NULL || (scene->shows_plan && !show_plan(stage, wanted, error)))
        return false;

    json_auto_t *added = json_object(),
                *machines = embedded_list(stage->objects, &machine_kind, NULL);
    int web_before = 0;
    tree_each(each, machines)
        web_before += serves_web(each);
    scene_counts counts = {
        .added = added, .web_available = web_before, .web_least_available = web_before};
    g_autoptr(GError) problem = NULL;
    embedded_observe(stage->objects, count_change, &counts);
    bool finished = change_make(wanted, 0, stage->events, stage->objects, &problem) &&
                    run_until_converged(stage, (converge_options){.output = &console}, &problem);
    embedded_observe(stage->objects, NULL, NULL);
    json_auto_t *web = embedded_get(stage->objects, &machine_deployment_kind, "default", "web");
    bool was_rolled_back = !finished && condition_get_status(&(object_meta){.tree = web},
                                                             "RolledBack") == CONDITION_TRUE;
    if (scene->is_rolled_back ? !was_rolled_back : !finished)
        return fail(error, ERROR_FAILED, "%s",
                    finished ? "the bad image was not stopped" : problem->message);
    sum_up(scene, &counts, web_before);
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
