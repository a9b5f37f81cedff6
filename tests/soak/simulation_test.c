/* The real engine, reconcilers and cloud clients under random edits, faults and mistakes. A seed is
 * a whole run, and chooses the scenario and the profile. DROVER_SEEDS=FIRST:COUNT[:STRIDE] chooses
 * the seeds, DROVER_PROFILE gives them all one profile, and with --verbose each step is printed. */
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
};

static const scenario *scenario_of(guint32 seed)
{
    return &scenarios[seed % scenario_count];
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
static const profile *profile_of(guint32 seed)
{
    const char *name = g_getenv("DROVER_PROFILE");
    const profile *drawn = name != NULL ? profile_named(name)
                                        : &profiles[seed / scenario_count % G_N_ELEMENTS(profiles)];
    return scenario_has(scenario_of(seed), drawn->needs) ? drawn : &profiles[0];
}

static void run_seed(const void *data)
{
    guint32 seed = GPOINTER_TO_UINT(data);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    trial t = {.about = scenario_of(seed), .seed = seed, .random = random};
    profile_of(seed)->run(&t);
    trial_end(&t);
}

static void add_seed(guint seed)
{
    g_autofree char *name =
        g_strdup_printf("/%u-%s-%s", seed, scenario_of(seed)->name, profile_of(seed)->name);
    g_test_add_data_func(name, GUINT_TO_POINTER(seed), run_seed);
}

int main(int argc, char **argv)
{
    static const guint once_failed[] = {4827,  4372,  5163,  232,   249,   276,   407,   537,
                                        542,   592,   772,   777,   826,   853,   941,   1353,
                                        2117,  2195,  2516,  2605,  2802,  3487,  3686,  4192,
                                        4898,  5642,  9807,  11177, 11572, 11642, 12822, 16022,
                                        32893, 43632, 59053, 69478, 93296, 8006,  4927,  9926};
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
        add_seed(first + i * stride);
    for (size_t i = 0; range == NULL && i < G_N_ELEMENTS(once_failed); i++)
        add_seed(once_failed[i]);
    return g_test_run();
}
