/* The projection by itself: known rollouts as a table, and its weighted members by seed. */
#include "rollout/projection.h"

#include <string.h>

#define HOURS(n) MINUTES(60 * (n))
#define NOON (instant_parse("2030-01-07T12:00:00Z"))

static const char *const earlier[] = {"a", NULL};

/* "3a 2b? a-": each word is a number, a revision, and then + asked for, ? starting, x unhealthy,
 * r Ready but not available, - leaving, ! marked or p protected. They are named m0, m1, ..., and
 * were made a second apart. */
static rollout_input group_of(arena *memory, const char *text, rollout_input input)
{
    GArray *members = arena_own(memory, g_array_new(false, false, sizeof(rollout_member)),
                                (GDestroyNotify)g_array_unref);
    instant noon = NOON;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word != NULL; word++) {
        char *flags = NULL;
        gint64 count = g_ascii_strtoll(*word, &flags, 10);
        bool serves = strpbrk(flags, "+?x") == NULL;
        for (gint64 i = 0; i < (flags == *word ? 1 : count); i++) {
            rollout_member made = {
                .name = strchr(flags, '+') ? NULL : arena_printf(memory, "m%u", members->len),
                .revision = *flags == 'a' ? "a" : "b",
                .created = noon - HOURS(24) + SECONDS(members->len),
                .joined = strpbrk(flags, "+?") == NULL,
                .ready = serves,
                .available = serves && strchr(flags, 'r') == NULL,
                .unhealthy = !serves,
                .leaving = strchr(flags, '-') != NULL,
                .marked = strchr(flags, '!') != NULL,
                .protected = strchr(flags, 'p') != NULL,
            };
            g_array_append_val(members, made);
        }
    }
    input.now = input.running_since = noon;
    input.policy.deadline = input.policy.deadline != 0 ? input.policy.deadline : MINUTES(10);
    input.target = "b";
    input.state.target = input.state.completed[0] = "a";
    input.earlier = earlier;
    input.members = (const rollout_member *)(void *)members->data;
    input.member_count = members->len;
    return input;
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row reads.
static const struct projection_case {
    const char *name, *members;
    rollout_limits limits;
    projection_counts counts;
    int peak, least_available;
    rollout_wait_reason waits_for;
    rollout_input input;
    const char *ending;
} cases[] = {
    // clang-format off
    {"at-rest", "3b", {3, 1, 0}, {0, 0, 0}, 3, 3, .ending = ""},
    {"new", "", {3, 1, 0}, {3, 0, 0}, 3, 0},
    {"surge", "3a", {3, 1, 0}, {0, 3, 0}, 4, 3, .ending = "m0 m1 m2"},
    {"no-surge", "3a", {3, 0, 1}, {0, 3, 0}, 3, 2},
    {"grows-and-replaces", "3a", {5, 1, 0}, {2, 3, 0}, 6, 3},
    {"deleted", "2a b", {0, 1, 0}, {0, 0, 3}, 3, 0},
    {"scale-down-by-name", "20b b! 20b", {39, 1, 0}, {0, 0, 2}, 41, 39, .input.order = DELETE_NEWEST, .ending = "m20 m40"},
    {"under-way", "2a a- b b+", {4, 1, 0}, {0, 3, 0}, 5, 3},
    {"ready-one-becomes-available", "3a br", {3, 1, 0}, {0, 2, 1}, 4, 3},
    {"warm-up-hides-no-dip", "3a", {3, 1, 1}, {0, 3, 0}, 4, 2, .input.delays.warmup = MINUTES(5)},
    {"asked-for-and-given-up", "2b 2b+", {2, 1, 0}, {0, 0, 0}, 2, 2},
    {"paused", "3a", {4, 1, 0}, {1, 0, 0}, 4, 3, WAIT_PAUSED, {.mode = ROLLOUT_PAUSED}},
    {"on-delete", "3a", {3, 1, 0}, {0, 0, 0}, 3, 3, WAIT_NONE, {.mode = ROLLOUT_ON_DELETE}},
    {"unreachable", "3a", {3, 1, 0}, {0, 0, 0}, 3, 3, WAIT_UNREACHABLE, {.unreachable = true}},
    {"unhealthy-new-one-stalls", "3a bx", {3, 1, 0}, {0, 0, 0}, 4, 3, WAIT_STARTING},
    {"unhealthy-new-one-is-rolled-back", "3a bx", {3, 1, 0}, {0, 0, 1}, 4, 3, WAIT_NONE, {.policy.auto_rollback = true}, "m3"},
    {"short-deadline-rolls-nothing-back", "3a", {3, 1, 0}, {0, 3, 0}, 4, 3, WAIT_NONE, {.policy = {.auto_rollback = true, .deadline = SECONDS(5)}}},
    {"growth-outside-the-window-is-replaced-too", "3a", {5, 1, 0}, {2, 5, 0}, 6, 3, WAIT_NONE, {.policy.window = "02:00-03:00"}},
    {"maximum-age-shorter-than-the-rollout", "500b", {500, 1, 0}, {0, 500, 0}, 501, 500, WAIT_NONE, {.policy.max_age = HOURS(1)}},
    {"machines-expire-during-the-rollout", "500b", {500, 1, 0}, {0, 500, 0}, 501, 500, WAIT_NONE, {.policy.max_age = HOURS(24)}},
    {"machines-expire-later", "500b", {500, 1, 0}, {0, 0, 0}, 500, 500, WAIT_NONE, {.policy.max_age = HOURS(25)}},
    {"large-one-at-a-time", "10000a", {10000, 1, 0}, {0, 10000, 0}, 10001, 10000},
    {"large-by-quarters", "10000a", {10000, 2500, 2500}, {0, 10000, 0}, 12500, 7500},
    {"large-with-policies", "10000a", {10000, 1, 0}, {0, 10000, 0}, 10001, 10000, WAIT_NONE, {.policy = {.window = "Mon-Fri 22:00-04:00 Europe/Berlin", .canary = HOURS(2), .max_age = HOURS(48), .spread = true}, .delays.warmup = MINUTES(5)}},
    // clang-format on
};

static void assert_counts(projection_counts got, projection_counts wanted)
{
    g_assert_cmpint(got.create, ==, wanted.create);
    g_assert_cmpint(got.replace, ==, wanted.replace);
    g_assert_cmpint(got.remove, ==, wanted.remove);
}

static void test_projection(const void *row)
{
    const struct projection_case *c = row;
    g_autoptr(arena) memory = arena_new();
    rollout_input input = group_of(memory, c->members, c->input);
    input.limits = c->limits;
    rollout_projection got = rollout_project(memory, &input);
    assert_counts(got.counts, c->counts);
    g_assert_cmpint(got.peak, ==, c->peak);
    g_assert_cmpint(got.least_available, ==, c->least_available);
    g_assert_cmpint(got.waits_for, ==, c->waits_for);
    projection_step first = got.steps[0], last = got.steps[got.step_count - 1];
    g_assert_cmpint(first.old + first.unavailable, ==, got.before);
    g_assert_cmpint(last.old + last.fresh + last.unavailable, ==, got.after);
    if (c->ending != NULL)
        g_assert_cmpstr(arena_text(memory, g_strjoinv(" ", (char **)got.ending)), ==, c->ending);
}

static void test_waits_count_in_the_duration(void)
{
    g_autoptr(arena) memory = arena_new();
    rollout_input input = group_of(memory, "2a", (rollout_input){.limits = {2, 1, 0}});
    GTimeSpan plain = rollout_project(memory, &input).duration;
    input.policy.canary = MINUTES(20);
    g_assert_cmpint(rollout_project(memory, &input).duration, ==, plain + MINUTES(20));
    input.policy.window = "14:00-15:00";
    rollout_projection held = rollout_project(memory, &input);
    g_assert_cmpint(held.held_until, ==, NOON + HOURS(2));
    g_assert_cmpint(held.duration, ==, plain + MINUTES(20) + HOURS(2));
}

/* A decision on members with copies must be the one on as many single members. */
static void test_copies_change_no_decision(void)
{
    static const char *const kinds[] = {"a", "b", "a?", "b?", "a-", "b-", "ax", "bx", "ap", "b+"};
    for (guint32 seed = 0; seed < 3000; seed++) {
        g_autoptr(arena) memory = arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new("b");
        int counts[G_N_ELEMENTS(kinds)], total = 1;
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            counts[i] = g_rand_boolean(random) ? g_rand_int_range(random, 1, 8) : 0;
            total += counts[i];
            g_string_append_printf(text, " %d%s", counts[i], kinds[i]);
        }
        rollout_input single = {.mode = g_rand_int_range(random, 0, 6) % 4 % 3,
                                .order = DELETE_OLDEST};
        single.limits.replicas = g_rand_int_range(random, 0, total + 4);
        single.limits.surge = g_rand_int_range(random, 0, 9);
        single.limits.unavailable = g_rand_int_range(random, 0, 5);
        single.policy.canary = g_rand_boolean(random) ? G_MAXINT64 / 2 : 0;
        single = group_of(memory, text->str, single);

        rollout_member members[G_N_ELEMENTS(kinds) + 1] = {single.members[0]};
        rollout_input weighted = single;
        weighted.members = members;
        weighted.member_count = 1;
        for (size_t i = 0, at = 1; i < G_N_ELEMENTS(kinds); at += (size_t)counts[i++]) {
            if (counts[i] > 0) {
                members[weighted.member_count] = single.members[at];
                members[weighted.member_count++].copies = counts[i] - 1;
            }
        }
        rollout_decision a = rollout_decide(memory, &single), b = rollout_decide(memory, &weighted);
        g_assert_cmpint(a.add, ==, b.add);
        g_assert_cmpstr(a.revision, ==, b.revision);
        g_assert_cmpint(a.wait.reason, ==, b.wait.reason);
        g_assert_cmpint(a.state.remaining, ==, b.state.remaining);
        g_assert_cmpmem(&a.counts, sizeof a.counts, &b.counts, sizeof b.counts);
        g_assert_cmpuint(a.remove_count, ==, b.remove_count);
        for (size_t i = 0; i < a.remove_count; i++) {
            g_assert_cmpstr(a.remove[i]->revision, ==, b.remove[i]->revision);
            g_assert_cmpint(a.remove[i]->available, ==, b.remove[i]->available);
        }
    }
}

static void test_managed(void)
{
    g_autoptr(arena) memory = arena_new();
    managed_rollout pool = {.now = NOON, .nodes = 10, .limits = {12, 3, 1}};
    rollout_projection got = rollout_project_managed(memory, &pool);
    assert_counts(got.counts, (projection_counts){.create = 2});
    g_assert_cmpint(got.peak, ==, 12);
    g_assert_cmpint(got.least_available, ==, 10);

    pool.upgrades = true;
    pool.policy.window = "14:00-15:00";
    got = rollout_project_managed(memory, &pool);
    assert_counts(got.counts, (projection_counts){.create = 2, .replace = 10});
    g_assert_cmpint(got.peak, ==, 15);
    g_assert_cmpint(got.least_available, ==, 9);
    g_assert_cmpint(got.held_until, ==, NOON + HOURS(2));

    pool.policy.paused = true;
    pool.limits.replicas = 4;
    got = rollout_project_managed(memory, &pool);
    assert_counts(got.counts, (projection_counts){.remove = 6});
    g_assert_cmpint(got.waits_for, ==, WAIT_PAUSED);
    g_assert_cmpint(got.outdated, ==, 4);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/projection/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_projection);
    }
    g_test_add_func("/projection/waits-count-in-the-duration", test_waits_count_in_the_duration);
    g_test_add_func("/projection/copies-change-no-decision", test_copies_change_no_decision);
    g_test_add_func("/projection/managed", test_managed);
    return g_test_run();
}
