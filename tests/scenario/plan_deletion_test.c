/* A group is deleted straight after a command was interrupted, while its cloud is still adding or
 * replacing machines. The plan must count them, or its limit would stop the deletion. */
#include "api/core/kinds.h"
#include "azure_fixture.h"
#include "eks_fixture.h"
#include "engine/removal_limit.h"
#include "planning.h"

#define LAG SECONDS(5)

enum {
    SIZE = 3,
    MOST_CALLS = 3,
};

typedef struct {
    aws_fixture *aws;
    azure_fixture *azure;
} cloud;

static cloud auto_scaling_group(void)
{
    aws_fixture *aws = aws_fixture_new(1);
    aws_add_pool(aws, "web", SIZE, "");
    return (cloud){.aws = aws};
}

static cloud node_group(void)
{
    aws_fixture *aws = eks_fixture_new(1);
    eks_add_pool(aws, SIZE, "");
    return (cloud){.aws = aws};
}

static cloud aws_deployment(void)
{
    aws_fixture *aws = aws_fixture_new(1);
    aws_add_deployment(aws, SIZE, "");
    return (cloud){.aws = aws};
}

static cloud scale_set(void)
{
    azure_fixture *azure = azure_fixture_new(1, false);
    azure_add_set(azure, "web", SIZE, "");
    return (cloud){.azure = azure};
}

static cloud aks_pool(void)
{
    azure_fixture *azure = azure_fixture_new(1, true);
    azure_add_aks_pool(azure, "web", SIZE, "");
    return (cloud){.azure = azure};
}

static cloud azure_deployment(void)
{
    azure_fixture *azure = azure_fixture_new(1, false);
    azure_add_deployment(azure, SIZE, "");
    return (cloud){.azure = azure};
}

static const struct group_case {
    const char *name;
    cloud (*make)(void);
    const api_kind *kind;
    GTimeSpan longest_lag; /* Of the cloud's reads. */
} groups[] = {
    {"auto-scaling-group", auto_scaling_group, &machine_pool_kind, LAG},
    {"node-group", node_group, &machine_pool_kind, LAG},
    {"aws-deployment", aws_deployment, &machine_deployment_kind},
    {"scale-set", scale_set, &machine_pool_kind},
    {"aks-pool", aks_pool, &machine_pool_kind},
    {"azure-deployment", azure_deployment, &machine_deployment_kind},
};

static const struct edit_case {
    const char *name, *patch;
} edits[] = {
    {"creation", NULL},
    {"growth", "spec: {replicas: 5}"},
    {"scale-down", "spec: {replicas: 1}"},
    {"upgrade", "spec: {template: {spec: {version: v1.33.9}}}"},
};

typedef struct {
    const struct group_case *group;
    const struct edit_case *edit;
} deletion_case;

static int as_planned(const void *plan, G_GNUC_UNUSED const char *group)
{
    const GPtrArray *planned = ((const change_plan *)plan)->groups;
    return planned->len > 0 ? planned_group_removals(planned->pdata[0]) : 0;
}

typedef struct {
    size_t calls;
    instant latest;
} moment;

static bool has_come(fixture *f, void *wanted)
{
    return json_array_size(fixture_mutations(f)) >= ((const moment *)wanted)->calls ||
           fixture_now(f) >= ((const moment *)wanted)->latest;
}

static bool has_gone_or_stopped(fixture *f, void *group)
{
    return fixture_get(f, group) == NULL ||
           engine_exceeded_limit(fixture_simulation(f)->running) != NULL;
}

/* Interrupts the edit soon after its nth call to the cloud. False if it made fewer. */
static bool delete_after(const deletion_case *c, size_t calls, GTimeSpan lag)
{
    cloud made = c->group->make();
    g_autoptr(aws_fixture) aws = made.aws;
    g_autoptr(azure_fixture) azure = made.azure;
    fixture *f = aws != NULL ? aws->fixture : azure->f;
    simulation *sim = fixture_simulation(f);
    const char *group = c->group->kind == &machine_pool_kind ? "mp/web" : "md/web";
    if (c->edit->patch != NULL) {
        fixture_settle(f);
        fixture_settle(f);
        fixture_patch(f, group, "%s", c->edit->patch);
    }
    if (aws != NULL)
        aws->faults->lag = lag;
    moment interruption = {json_array_size(fixture_mutations(f)) + calls,
                           fixture_now(f) + MINUTES(2)};
    fixture_run_until(f, has_come, &interruption);
    if (fixture_now(f) >= interruption.latest)
        return false;
    fixture_run_for(f, MILLISECONDS(100));
    simulation_stop(sim);

    g_autoptr(change) deletion = change_new();
    change_add(
        deletion,
        (step){.type = STEP_DELETE, .kind = c->group->kind, .namespace = "default", .name = "web"});
    g_autoptr(change_plan) plan = fixture_plan(f, deletion, true);
    fixture_delete(f, group);
    simulation_start(sim);
    engine_limit_removals(sim->running, (removal_limits){.allowance = as_planned, .data = plan});
    fixture_run_until(f, has_gone_or_stopped, (void *)group);
    if (engine_exceeded_limit(sim->running) != NULL) {
        g_test_fail_printf("after call %zu: %s", calls, engine_exceeded_limit(sim->running));
        return false;
    }
    g_assert_cmpint(aws != NULL ? aws->launched - aws->ended : azure->launched - azure->ended, ==,
                    0);
    return true;
}

static void test_deletion(const void *row)
{
    const deletion_case *c = row;
    for (GTimeSpan lag = 0; lag <= c->group->longest_lag; lag += LAG) {
        size_t calls = 1;
        while (calls <= MOST_CALLS && delete_after(c, calls, lag))
            calls++;
        if (c->edit->patch == NULL)
            g_assert_true(calls > 1 || g_test_failed());
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    static deletion_case cases[G_N_ELEMENTS(groups) * G_N_ELEMENTS(edits)];
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cases[i] =
            (deletion_case){&groups[i / G_N_ELEMENTS(edits)], &edits[i % G_N_ELEMENTS(edits)]};
        g_autofree char *path =
            g_strdup_printf("/%s/%s", cases[i].group->name, cases[i].edit->name);
        g_test_add_data_func(path, &cases[i], test_deletion);
    }
    return g_test_run();
}
