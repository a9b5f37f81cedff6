#include <glib.h>

#include "api/core/group.h"
#include "control/rollout/arithmetic.h"

/* A generation with nothing under way. */
#define AT(count, ready)           \
    {                              \
        count, count, count, ready \
    }

static const struct step_case {
    const char *name;
    rollout_limits limits;
    rollout_pace pace;
    generation old, current;
    int old_want, current_want;
} cases[] = {
    {"/step/surges-first", {3, 1, 0}, PACE_FULL, AT(3, 3), AT(0, 0), 3, 1},
    {"/step/available-frees-an-old-one", {3, 1, 0}, PACE_FULL, AT(3, 3), AT(1, 1), 2, 1},
    {"/step/leaving-uses-surge", {3, 1, 0}, PACE_FULL, {2, 3, 2, 2}, AT(1, 1), 2, 1},
    {"/step/no-surge-removes-first", {3, 0, 1}, PACE_FULL, AT(3, 3), AT(0, 0), 2, 0},
    {"/step/both-bounds", {10, 3, 2}, PACE_FULL, AT(10, 10), AT(0, 0), 8, 3},
    {"/step/all-unhealthy-is-no-licence", {10, 1, 0}, PACE_FULL, AT(10, 0), AT(1, 0), 10, 1},
    {"/step/scale-down-under-the-ceiling", {2, 1, 0}, PACE_FULL, AT(8, 8), AT(3, 0), 2, 1},
    {"/step/canary-is-one", {10, 3, 2}, PACE_CANARY, AT(10, 10), AT(0, 0), 10, 1},
    {"/step/canary-makes-room", {10, 0, 2}, PACE_CANARY, AT(10, 10), AT(0, 0), 9, 0},
    {"/step/canary-grows-the-old", {12, 1, 0}, PACE_CANARY, AT(10, 10), AT(1, 1), 12, 1},
    {"/step/finish-starts-none", {3, 1, 1}, PACE_FINISH, AT(3, 3), AT(0, 0), 3, 0},
    {"/step/finish-ends-one", {3, 1, 0}, PACE_FINISH, AT(3, 3), AT(1, 1), 2, 1},
    {"/step/finish-scales-up", {5, 1, 0}, PACE_FINISH, AT(3, 3), AT(0, 0), 3, 2},
    {"/step/frozen-removes-none", {3, 1, 1}, PACE_FROZEN, AT(3, 3), AT(1, 1), 3, 1},
    {"/step/frozen-picks-no-victim", {2, 1, 0}, PACE_FROZEN, AT(3, 0), AT(1, 0), 3, 1},
};

static void test_step(const void *row)
{
    const struct step_case *c = row;
    generation sets[] = {c->old, c->current};
    rollout_step(c->limits, c->pace, sets, 2);
    g_assert_cmpint(sets[0].want, ==, c->old_want);
    g_assert_cmpint(sets[1].want, ==, c->current_want);
}

static void test_percentages(void)
{
    json_auto_t *quarter = json_string("25%"), *negative = json_integer(-1),
                *bare = json_string("1");
    g_assert_cmpint(count_or_percent(quarter, 10, true), ==, 3);
    g_assert_cmpint(count_or_percent(quarter, 10, false), ==, 2);
    g_assert_cmpint(count_or_percent(negative, 10, true), ==, 0);
    g_assert_cmpint(count_or_percent(bare, 10, true), ==, 0);
    g_assert_cmpint(rollout_limits_of(3, 0, 0).unavailable, ==, 1);
}

static void test_paused_resize(void)
{
    generation sets[] = {AT(8, 8), AT(3, 0)};
    rollout_resize((rollout_limits){10, 3, 2}, false, sets, 2);
    g_assert_cmpint(sets[0].want, ==, 8);
    g_assert_cmpint(sets[1].want, ==, 3);
    rollout_resize((rollout_limits){20, 2, 2}, true, sets, 2);
    g_assert_cmpint(sets[0].want, ==, 16);
    g_assert_cmpint(sets[1].want, ==, 6);
}

/* One thing that a set or one of its machines might do next. Old machines that are sick stay so. */
static void let_happen(GRand *random, generation *set, bool is_current)
{
    int event = g_rand_int_range(random, 0, 4);
    if (event == 0 && set->have < set->want) {
        set->have++;
        set->live++;
    } else if (event == 1 && set->live > set->want) {
        set->live--;
        set->available = MIN(set->available, set->live);
    } else if (event == 2 && set->have > set->live) {
        set->have--;
    } else if (event == 3 && is_current && set->available < set->live) {
        set->available++;
    }
}

static void roll_at_random(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int replicas = g_rand_int_range(random, 0, 12), surge = g_rand_int_range(random, 0, 4);
    rollout_limits limits = rollout_limits_of(replicas, surge, g_rand_int_range(random, 0, 4));
    generation sets[3] = {0};
    int serving = 0;
    for (int i = 0; i < replicas; i++) {
        generation *set = &sets[g_rand_int_range(random, 0, 2)];
        bool is_well = g_rand_int_range(random, 0, 5) > 0;
        *set = (generation){set->want + 1, set->have + 1, set->live + 1, set->available + is_well};
        serving += is_well;
    }

    int floor = MIN(serving, replicas - limits.unavailable);
    for (int step = 0; sets[0].have + sets[1].have > 0 || sets[2].available < replicas; step++) {
        g_assert_cmpint(step, <, 20000);
        if (g_rand_int_range(random, 0, 3) == 0)
            rollout_step(limits, (rollout_pace)MAX(g_rand_int_range(random, -6, 4), 0), sets, 3);
        int index = g_rand_int_range(random, 0, 3);
        let_happen(random, &sets[index], index == 2);
        g_assert_cmpint(sets[0].have + sets[1].have + sets[2].have, <=, replicas + limits.surge);
        g_assert_cmpint(sets[0].available + sets[1].available + sets[2].available, >=, floor);
    }
    g_assert_cmpint(sets[2].have, ==, replicas);
}

static void test_any_rollout_keeps_its_bounds_and_ends(void)
{
    for (guint32 seed = 0; seed < 5000; seed++)
        roll_at_random(seed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].name, &cases[i], test_step);
    g_test_add_func("/percentages", test_percentages);
    g_test_add_func("/paused-resize", test_paused_resize);
    g_test_add_func("/any-rollout-keeps-its-bounds-and-ends",
                    test_any_rollout_keeps_its_bounds_and_ends);
    return g_test_run();
}
