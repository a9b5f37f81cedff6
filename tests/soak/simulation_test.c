/* The real engine, reconcilers and cloud clients under random edits, faults and mistakes. A seed is
 * a whole run, and chooses the scenario and the profile. DROVER_SEEDS=FIRST:COUNT[:STRIDE] chooses
 * the seeds, DROVER_SCENARIO and DROVER_PROFILE override their choices, and with --verbose each
 * step is printed. */
#include "base/log.h"
#include "base/recycle.h"
#include "profiles.h"

typedef struct {
    const char *name;
    void (*run)(trial *t);
    scenario_feature needs;
} profile;

/* One that is listed twice is drawn twice as often. */
static const profile profiles[] = {
    {"faults", run_faults},
    {"policies", run_policies},
    {"deletions", run_deletions},
    {"bad-image", run_bad_image, HAS_PACING},
    {"wrong-cluster", run_wrong_cluster},
    {"stopped", run_stopped_for_good},
    {"faults", run_faults},
    {"silent-watch", run_silent_watch},
    {"policies", run_policies},
    {"old-state", run_old_state},
    {"max-age", run_max_age, HAS_PACING},
    {"wrong-account", run_wrong_account, HAS_OWN_PROVIDER},
    {"rename", run_rename, HAS_POOL},
    {"replace", run_replace, HAS_PACING},
    {"tokens", run_tokens, HAS_PACING | HAS_OWN_PROVIDER},
    {"pacing", run_pacing},
    {"pacing", run_pacing},
};

typedef struct {
    guint32 seed;
    const char *scenario, *profile; /* If NULL, the seed chooses. */
} test_run;

static const test_run once_failed[] = {
    {151, "nodeadm", "stopped"},
    {232, "asg", "silent-watch"},
    {249, "aks", "faults"},
    {276, "ec2", "bad-image"},
    {407, "asg", "bad-image"},
    {537, "asg", "bad-image"},
    {542, "asg", "wrong-cluster"},
    {592, "asg", "policies"},
    {772, "asg", "wrong-account"},
    {553, "ec2", "tokens"},
    {777, "asg", "rename"},
    {826, "ec2", "old-state"},
    {845, "azure-vm", "pacing"},
    {853, "scale-set", "policies"},
    {941, "ec2", "faults"},
    {1353, "scale-set", "max-age"},
    {1602, "asg", "wrong-cluster"},
    {2117, "asg", "silent-watch"},
    {2195, "deployment", "max-age"},
    {2516, "ec2", "old-state"},
    {2565, "azure-vm", "faults"},
    {2605, "deployment", "policies"},
    {2802, "asg", "policies"},
    {3487, "asg", "policies"},
    {3686, "ec2", "old-state"},
    {4192, "asg", "faults"},
    {4372, "asg", "bad-image"},
    {4827, "asg", "bad-image"},
    {4898, "scale-set", "wrong-cluster"},
    {4927, "asg", "max-age"},
    {5163, "scale-set", "stopped"},
    {5642, "asg", "max-age"},
    {8006, "ec2", "deletions"},
    {9807, "asg", "wrong-account"},
    {9926, "ec2", "old-state"},
    {11177, "asg", "rename"},
    {4816, "deployment", "deletions"},
    {7274, "asg", "old-state"},
    {3479, "nodeadm", "tokens"},
    {6797, "azure-vm", "old-state"},
    {9675, "scale-set", "old-state"},
    {10495, "nodeadm", "old-state"},
    {11572, "asg", "faults"},
    {12462, "eks", "rename"},
    {11642, "asg", "policies"},
    {12822, "asg", "bad-image"},
    {12006, "ec2", "old-state"},
    {14111, "nodeadm", "tokens"},
    {15776, "deployment", "faults"},
    {16425, "ec2", "old-state"},
    {16893, "azure-vm", "wrong-account"},
    {15197, "asg", "max-age"},
    {17332, "asg", "policies"},
    {18378, "scale-set", "old-state"},
    {16022, "asg", "faults"},
    {32893, "scale-set", "faults"},
    {43632, "asg", "bad-image"},
    {59053, "scale-set", "faults"},
    {69478, "scale-set", "wrong-account"},
    {93296, "ec2", "wrong-cluster"},
};

static const scenario *scenario_of(const test_run *run)
{
    if (run->scenario == NULL)
        return &scenarios[run->seed % scenario_count];
    for (size_t i = 0; i < scenario_count; i++) {
        if (g_str_equal(scenarios[i].name, run->scenario))
            return &scenarios[i];
    }
    g_error("there is no scenario '%s'", run->scenario);
}

static const profile *profile_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        if (g_str_equal(profiles[i].name, name))
            return &profiles[i];
    }
    g_error("there is no profile '%s'", name);
}

/* The first stands in for one that does not apply to the scenario. */
static const profile *profile_of(const test_run *run)
{
    const profile *drawn = run->profile != NULL
                               ? profile_named(run->profile)
                               : &profiles[run->seed / scenario_count % G_N_ELEMENTS(profiles)];
    return scenario_has(scenario_of(run), drawn->needs) ? drawn : &profiles[0];
}

static void run_seed(const void *data)
{
    const test_run *run = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(run->seed);
    trial t = {.about = scenario_of(run), .seed = run->seed, .random = random};
    profile_of(run)->run(&t);
    trial_end(&t);
}

static void add_run(const char *folder, test_run run)
{
    g_autofree char *name = g_strdup_printf("%s/%u-%s-%s", folder, run.seed,
                                            scenario_of(&run)->name, profile_of(&run)->name);
    g_test_add_data_func_full(name, g_memdup2(&run, sizeof run), run_seed, g_free);
}

int main(int argc, char **argv)
{
    recycle_tree_blocks();
    g_test_init(&argc, &argv, NULL);
    log_configure(g_test_verbose() ? LEVEL_DEBUG : LEVEL_OFF, false);
    const char *range = g_getenv("DROVER_SEEDS");
    guint every_pairing = (guint)(scenario_count * G_N_ELEMENTS(profiles));
    guint first = 0, count = range != NULL ? 1 : every_pairing, stride = 1;
    guint *parts[] = {&first, &count, &stride};
    g_auto(GStrv) given = g_strsplit(range != NULL ? range : "", ":", G_N_ELEMENTS(parts));
    for (size_t i = 0; given[i] != NULL; i++)
        *parts[i] = (guint)g_ascii_strtoull(given[i], NULL, 10);
    for (guint i = 0; i < count; i++)
        add_run("", (test_run){first + i * stride, g_getenv("DROVER_SCENARIO"),
                               g_getenv("DROVER_PROFILE")});
    for (size_t i = 0; range == NULL && i < G_N_ELEMENTS(once_failed); i++)
        add_run("/once-failed", once_failed[i]);
    return g_test_run();
}
