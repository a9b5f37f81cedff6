/* The rollout decision by itself: single decisions as a table, and whole rollouts by seed. */
#include <string.h>

#include "api/core/group.h"
#include "rollout/rollout.h"

#define HOURS(n) MINUTES(60 * (n))
#define NOON (instant_parse("2030-01-07T12:00:00Z"))
#define CLOSED "02:00-03:00"

enum {
    MOST_MEMBERS = 128
};

static const char *const earlier[] = {"a", NULL};

/* "a a? b+ b-": each word is a revision, and then + asked for, ? not Ready, - leaving, ! marked,
 * x broken, u urgent, p protected, o a day old, n Ready for a second, or a digit for its zone. */
static size_t parse_members(arena *memory, const char *text, rollout_member *members)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t count = 0;
    for (; words[count] != NULL; count++) {
        const char *flags = words[count] + 1, *zone = strpbrk(flags, "123");
        bool serves = strpbrk(flags, "+?-x") == NULL;
        instant created = NOON - (strchr(flags, 'o') != NULL ? HOURS(24) : MINUTES(30));
        members[count] = (rollout_member){
            .name = strchr(flags, '+') == NULL ? arena_printf(memory, "%02zu", count) : NULL,
            .revision = arena_printf(memory, "%c", words[count][0]),
            .zone = zone != NULL ? arena_printf(memory, "%c", *zone) : NULL,
            .source = arena_copy(memory, words[count]),
            .created = created,
            .ready_since = strchr(flags, 'n') != NULL ? NOON - SECONDS(1) : created,
            .joined = serves,
            .ready = serves,
            .available = serves,
            .leaving = strchr(flags, '-') != NULL,
            .marked = strchr(flags, '!') != NULL,
            .protected = strchr(flags, 'p') != NULL,
            .broken = strchr(flags, 'x') != NULL,
            .urgent = strchr(flags, 'u') != NULL,
        };
    }
    return count;
}

/* The target is "b", and "a" is the last good revision. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row reads.
static const struct decision_case {
    const char *name, *members;
    rollout_limits limits;
    const char *added, *removed;
    rollout_wait_reason wait;
    rollout_input input;
} cases[] = {
    // clang-format off
    {"at-rest", "b b", {2, 1, 0}, "", "", WAIT_NONE},
    {"surges-first", "a a a", {3, 1, 0}, "b", "", WAIT_SCALING},
    {"available-frees-an-old-one", "a a a b", {3, 1, 0}, "", "a", WAIT_SCALING},
    {"starting-frees-none", "a a a b?", {3, 1, 0}, "", "", WAIT_STARTING},
    {"leaving-uses-the-surge", "a a a- b", {3, 1, 0}, "", "", WAIT_LEAVING},
    {"no-surge-removes-first", "a a a", {3, 0, 1}, "", "a", WAIT_SCALING},
    {"untried-revision-costs-no-serving-member", "a a a? a", {4, 1, 2}, "b", "a?", WAIT_SCALING},
    {"trusted-revision-spends-at-once", "a a a a", {4, 1, 2}, "b", "a a", WAIT_SCALING, {.trusts_target = true}},
    {"all-unhealthy-is-no-licence", "a? a? b?", {2, 1, 0}, "", "", WAIT_STARTING},
    {"scale-down-under-the-ceiling", "a a a b? b?", {1, 1, 0}, "", "a a b?", WAIT_STARTING},
    {"going-back-replaces-only-the-bad", "b b b c?", {3, 1, 0}, "", "c?", WAIT_SCALING},
    {"victims-in-order", "bp b b? b+ b!", {1, 1, 0}, "", "b! b+ b? b", WAIT_SCALING},
    {"victims-by-age", "b bo b", {2, 1, 0}, "", "bo", WAIT_SCALING, {.order = DELETE_OLDEST}},
    {"victims-by-zone", "b1 b2 b2 b2 b3 b3", {3, 1, 0}, "", "b2 b2 b3", WAIT_SCALING, {.policy.spread = true}},
    {"scale-down-takes-the-marked-new-one", "a a b! b?", {2, 1, 0}, "", "b!", WAIT_STARTING, {.state.replicas = 3}},
    {"broken-goes-at-once", "b ax", {2, 1, 0}, "b", "ax", WAIT_SCALING},
    {"failed-join-backs-off", "b bx", {2, 1, 0}, "", "bx", WAIT_JOIN_BACKOFF},
    {"failed-canary-stops-no-growth", "a a bx", {3, 1, 0}, "a", "bx", WAIT_CANARY_READY, {.policy.canary = HOURS(2)}},
    {"canary-is-one", "a a a", {3, 2, 1}, "b", "", WAIT_CANARY_READY, {.policy.canary = HOURS(2)}},
    {"canary-makes-room", "a a a", {3, 0, 2}, "", "a", WAIT_CANARY_READY, {.policy.canary = HOURS(2)}},
    {"canary-grows-the-last-good", "a a b", {4, 1, 0}, "a a", "", WAIT_CANARY_TRIAL, {.policy.canary = HOURS(2)}},
    {"canary-grows-the-target-if-it-must", "a a b", {4, 1, 0}, "b", "", WAIT_CANARY_TRIAL, {.policy.canary = HOURS(2), .grows_on_target = true}},
    {"growth-does-not-pass-the-canary", "a a a b b", {4, 1, 0}, "", "", WAIT_CANARY_TRIAL, {.policy.canary = HOURS(2)}},
    {"canary-passes", "a a b", {2, 1, 0}, "", "a", WAIT_SCALING, {.policy.canary = MINUTES(30)}},
    {"stuck-growth-gives-way-to-the-canary", "a a+", {2, 1, 0}, "b", "", WAIT_CANARY_READY, {.policy.canary = HOURS(2), .state.progress_at = 1}},
    {"marked-new-one-frees-none", "a a b!", {2, 1, 0}, "", "", WAIT_SCALING},
    {"passed-canary-stays-passed", "a a bn", {2, 1, 0}, "", "a", WAIT_SCALING, {.policy.canary = HOURS(2), .state.canary_passed = true}},
    {"window-starts-none", "a a a", {3, 1, 1}, "", "", WAIT_WINDOW, {.policy.window = CLOSED}},
    {"window-finishes-one", "a a a b", {3, 1, 0}, "", "a", WAIT_WINDOW, {.policy.window = CLOSED}},
    {"window-grows-the-last-good", "a a", {4, 1, 0}, "a a", "", WAIT_WINDOW, {.policy.window = CLOSED}},
    {"window-holds-the-canary", "a a", {2, 1, 0}, "", "", WAIT_WINDOW, {.policy = {.window = CLOSED, .canary = HOURS(2)}}},
    {"warm-up-holds-the-next-step", "a a bn", {2, 1, 0}, "", "", WAIT_WARMUP, {.delays.warmup = MINUTES(5)}},
    {"expired-is-replaced-with-no-canary", "b bo b", {2, 1, 0}, "", "bo", WAIT_SCALING, {.policy = {.max_age = HOURS(2), .canary = HOURS(2)}}},
    {"paused-keeps-its-surge", "a a b", {2, 1, 0}, "", "", WAIT_PAUSED, {.mode = ROLLOUT_PAUSED}},
    {"paused-scales-up", "a a", {3, 1, 0}, "a", "", WAIT_SCALING, {.mode = ROLLOUT_PAUSED}},
    {"paused-scales-down", "a a a", {1, 1, 0}, "", "a a", WAIT_PAUSED, {.mode = ROLLOUT_PAUSED}},
    {"on-delete-replaces-none", "a a", {2, 1, 0}, "", "", WAIT_NONE, {.mode = ROLLOUT_ON_DELETE}},
    {"on-delete-shrinks-the-old", "b a b", {2, 0, 0}, "", "a", WAIT_SCALING, {.mode = ROLLOUT_ON_DELETE}},
    {"urgent-surges-with-no-surge", "b bu b", {3, 0, 1}, "b", "", WAIT_SCALING},
    {"urgent-spends-no-unavailable", "b bu b", {3, 1, 2}, "b", "", WAIT_SCALING, {.trusts_target = true}},
    {"urgent-waits-even-if-sick", "b bu? b?", {2, 1, 1}, "", "", WAIT_STARTING},
    {"urgent-goes-before-the-outdated", "a aup a b", {3, 1, 0}, "", "aup", WAIT_SCALING},
    {"urgent-leaving-restores-the-limits", "a bu- a b", {3, 1, 1}, "", "a", WAIT_LEAVING},
    {"urgent-grows-the-last-good-in-a-pause", "a au b", {3, 1, 0}, "a", "", WAIT_SCALING, {.mode = ROLLOUT_PAUSED}},
    {"urgent-waits-for-an-old-replacement", "a au a?", {2, 1, 0}, "", "", WAIT_STARTING, {.mode = ROLLOUT_PAUSED}},
    {"urgent-alone-goes-in-a-pause", "a au a b", {3, 2, 1}, "", "au", WAIT_SCALING, {.mode = ROLLOUT_PAUSED}},
    {"urgent-ones-go-one-for-one", "bu bu? b b", {3, 1, 0}, "", "bu?", WAIT_SCALING, {.policy.window = CLOSED}},
    {"urgent-waits-for-the-warm-up", "bu bn", {1, 1, 0}, "", "", WAIT_SCALING, {.policy.window = CLOSED, .delays.warmup = MINUTES(5)}},
    {"urgent-is-replaced-on-delete", "a au", {2, 0, 0}, "b", "", WAIT_SCALING, {.mode = ROLLOUT_ON_DELETE}},
    {"urgent-holds-up-no-scale-down", "au a? a? a?", {1, 1, 0}, "", "a? a?", WAIT_STARTING, {.mode = ROLLOUT_PAUSED}},
    {"urgent-stays-while-unreachable", "b bu b", {2, 1, 0}, "", "", WAIT_UNREACHABLE, {.unreachable = true}},
    {"unreachable-removes-none", "a a a b", {2, 1, 1}, "", "", WAIT_UNREACHABLE, {.unreachable = true}},
    {"unreachable-still-goes-to-zero", "a b", {0, 1, 0}, "", "a b", WAIT_SCALING, {.unreachable = true}},
    // clang-format on
};

static void test_decision(const void *row)
{
    const struct decision_case *c = row;
    g_autoptr(arena) memory = arena_new();
    rollout_member members[MOST_MEMBERS];
    rollout_input input = c->input;
    input.now = NOON;
    input.policy.deadline = MINUTES(10);
    input.limits = c->limits;
    input.target = input.state.target = "b";
    input.state.completed[0] = "a";
    input.earlier = earlier;
    input.members = members;
    input.member_count = parse_members(memory, c->members, members);

    rollout_decision decision = rollout_decide(memory, &input);
    g_autoptr(GString) added = g_string_new(NULL), removed = g_string_new(NULL);
    for (int i = 0; i < decision.add; i++)
        g_string_append_printf(added, " %s", decision.revision);
    for (size_t i = 0; i < decision.remove_count; i++)
        g_string_append_printf(removed, " %s", (const char *)decision.remove[i]->source);
    g_assert_cmpstr(g_strchug(added->str), ==, c->added);
    g_assert_cmpstr(g_strchug(removed->str), ==, c->removed);
    g_assert_cmpint(decision.wait.reason, ==, c->wait);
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

/* A group that carries decisions out. A machine of revision "bad" never becomes Ready. */
typedef struct {
    arena *memory;
    rollout_input input;
    rollout_decision last;
    rollout_member members[MOST_MEMBERS];
    instant changes_at[MOST_MEMBERS]; /* When it becomes Ready, or is gone. */
    GTimeSpan boot, drain;
    GTimeSpan lifetime; /* After which somebody else deletes a new machine; 0 for never. */
    int launched, removed, writes;
    bool was_overdue;
} group;

static void launch(group *g, const char *revision, const char *zone)
{
    size_t at = g->input.member_count++;
    g_assert_cmpuint(at, <, MOST_MEMBERS);
    g->members[at] = (rollout_member){.name = arena_printf(g->memory, "%05d", g->launched++),
                                      .revision = revision,
                                      .zone = zone,
                                      .created = g->input.now};
    g->changes_at[at] = g->input.now + g->boot;
}

static void start_draining(group *g, size_t at)
{
    g->members[at].leaving = true;
    g->members[at].ready = g->members[at].available = false;
    g->changes_at[at] = g->input.now + g->drain;
}

static void let_time_pass(group *g, GTimeSpan span)
{
    instant now = g->input.now += span;
    for (size_t i = g->input.member_count; i-- > 0;) {
        rollout_member *each = &g->members[i];
        if (g->lifetime != 0 && !each->leaving && each->created + g->lifetime <= now)
            start_draining(g, i);
        if (g->changes_at[i] > now)
            continue;
        if (each->leaving) {
            *each = g->members[--g->input.member_count];
            g->changes_at[i] = g->changes_at[g->input.member_count];
        } else if (!g_str_equal(each->revision, "bad")) {
            each->joined = each->ready = true;
            each->ready_since = g->changes_at[i];
            each->available = each->ready_since + g->input.delays.min_ready <= now;
        }
    }
}

static void decide(group *g)
{
    g->last = rollout_decide(g->memory, &g->input);
    g->writes += g->last.state.progress_at != g->input.state.progress_at;
    g->was_overdue |= g->last.progress == PROGRESS_OVERDUE;
    g->input.state = g->last.state;
    for (size_t i = 0; i < g->last.remove_count; i++, g->removed++)
        start_draining(g, (size_t)(g->last.remove[i] - g->members));
    for (int i = 0; i < g->last.add; i++)
        launch(g, g->last.revision, g->last.add_zones != NULL ? g->last.add_zones[i] : NULL);
}

static void run_for(group *g, GTimeSpan span)
{
    for (instant end = g->input.now + span; g->input.now < end; let_time_pass(g, SECONDS(20)))
        decide(g);
}

static int count(const group *g, const char *revision, bool only_available)
{
    int found = 0;
    for (size_t i = 0; i < g->input.member_count; i++)
        found += (revision == NULL || g_str_equal(g->members[i].revision, revision)) &&
                 (!only_available || g->members[i].available);
    return found;
}

/* The places that a rollout has emptied and not filled yet. */
static int count_unfilled(const group *g)
{
    int missing = g->input.limits.replicas;
    for (size_t i = 0; i < g->input.member_count; i++)
        missing -= !g->members[i].leaving;
    return CLAMP(missing, 0, g->input.limits.unavailable);
}

/* At rest on revision "a". */
static group *group_new(arena *memory, rollout_limits limits, rollout_policy policy)
{
    static const char *const zones[] = {"1", "2", "3", NULL};
    group *g = arena_array(memory, group, 1);
    policy.deadline = MINUTES(10);
    *g = (group){.memory = memory, .boot = MINUTES(1), .drain = SECONDS(20)};
    g->input = (rollout_input){.now = NOON,
                               .policy = policy,
                               .limits = limits,
                               .target = "a",
                               .earlier = earlier,
                               .zones = policy.spread ? zones : NULL,
                               .members = g->members};
    run_for(g, MINUTES(2));
    g->launched = g->writes = 0;
    return g;
}

static void test_age_never_rolls_a_completed_revision_back(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){25, 1, 0},
                         (rollout_policy){.max_age = HOURS(24), .auto_rollback = true});
    g->input.target = "b";
    run_for(g, HOURS(26));
    g_assert_cmpint(g->launched, ==, 50);
    g_assert_cmpint(count(g, "b", true), ==, 25);
    g_assert_false(g->was_overdue);
    g_assert_cmpint(g->writes, <, 30);

    g->boot = HOURS(1);
    run_for(g, HOURS(24));
    g_assert_true(g->was_overdue);
    g_assert_cmpint(count(g, "a", false), ==, 0);
}

static void test_bad_revision_is_rolled_back_until_a_restart(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g =
        group_new(memory, (rollout_limits){5, 2, 2}, (rollout_policy){.auto_rollback = true});
    g->input.target = "bad";
    run_for(g, MINUTES(10));
    g_assert_false(g->was_overdue);
    run_for(g, HOURS(1));
    g_assert_cmpstr(g->last.goal, ==, "a");
    g_assert_cmpint(g->launched, ==, 2);
    g_assert_cmpint(g->removed, ==, 2);
    g_assert_cmpint(count(g, "a", true), ==, 5);

    g->input.restarted = g->input.now;
    run_for(g, MINUTES(1));
    g_assert_cmpint(count(g, "bad", false), ==, 2);
}

static void test_short_window_does_not_hide_a_bad_revision(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){3, 1, 0},
                         (rollout_policy){.window = "13:00-13:05", .auto_rollback = true});
    g->input.target = "bad";
    run_for(g, HOURS(2));
    g_assert_cmpint(g->launched, ==, 1);
    g_assert_cmpint(count(g, "bad", false), ==, 0);
}

static void test_replacements_that_outlast_the_window_finish(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g =
        group_new(memory, (rollout_limits){5, 0, 2}, (rollout_policy){.window = "13:00-13:05"});
    g->drain = MINUTES(8);
    g->input.target = "b";
    run_for(g, MINUTES(64));
    g->input.limits.replicas = 6;
    run_for(g, HOURS(1));
    g_assert_cmpint(count(g, "b", true), ==, 2);
    g_assert_cmpint(count(g, "a", true), ==, 4);
    run_for(g, HOURS(48));
    g_assert_cmpint(count(g, "b", true), ==, 6);
    g_assert_cmpint(g->removed, ==, 6);
}

static void test_waits_of_the_manifest_are_excused(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){3, 1, 0}, (rollout_policy){0});
    g->input.delays = (rollout_delays){
        .launch = MINUTES(20), .min_ready = MINUTES(15), .warmup = MINUTES(40), .end = MINUTES(30)};
    g->boot += MINUTES(20);
    g->drain += MINUTES(30);
    g->input.target = "b";
    run_for(g, HOURS(6));
    g_assert_cmpint(count(g, "b", true), ==, 3);
    g_assert_false(g->was_overdue);
}

static void test_time_with_no_controller_does_not_count(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){3, 1, 0}, (rollout_policy){0});
    g->input.target = "bad";
    run_for(g, MINUTES(1));
    let_time_pass(g, HOURS(5));
    g->input.running_since = g->input.now;
    run_for(g, MINUTES(10));
    g_assert_false(g->was_overdue);
    run_for(g, MINUTES(1));
    g_assert_true(g->was_overdue);
}

static void test_runaway_backs_off_and_recovers(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){3, 1, 0}, (rollout_policy){0});
    g->lifetime = SECONDS(40);
    run_for(g, HOURS(7));
    g_assert_cmpint(g->last.wait.reason, ==, WAIT_LAUNCH_BACKOFF);
    g_assert_cmpint(g->launched, <, 50);
    g->lifetime = 0;
    run_for(g, HOURS(3));
    g_assert_cmpint(count(g, "a", true), ==, 3);
    g_assert_cmpint(g->last.state.backoff.launches, ==, 0);
}

/* Each machine of `revision` that is launched meanwhile is lost a minute later: to a health check,
 * or else to somebody who deletes it. */
static void lose_new_machines(group *g, const char *revision, bool by_health_check, GTimeSpan span)
{
    for (instant start = g->input.now; g->input.now < start + span; run_for(g, MINUTES(1))) {
        for (size_t i = 0; i < g->input.member_count; i++) {
            rollout_member *each = &g->members[i];
            if (each->created < start || each->leaving || !g_str_equal(each->revision, revision))
                continue;
            each->broken = by_health_check;
            if (!by_health_check)
                start_draining(g, i);
        }
    }
}

static group *group_with_bad_canary(arena *memory)
{
    group *g = group_new(memory, (rollout_limits){3, 1, 0}, (rollout_policy){.canary = HOURS(2)});
    run_for(g, HOURS(2));
    g->input.target = "bad";
    return g;
}

static void test_failing_canary_stops_no_growth(const void *by_health_check)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_with_bad_canary(memory);
    lose_new_machines(g, "bad", by_health_check != NULL, HOURS(3));
    rollout_wait backoff = g->last.wait;
    g_assert_cmpint(backoff.reason, ==, by_health_check ? WAIT_JOIN_BACKOFF : WAIT_LAUNCH_BACKOFF);
    g_assert_cmpint(backoff.until, >, g->input.now + MINUTES(20));

    /* The first loss of an old machine counts as progress, and the second does not. */
    for (int losses = 0; losses < 2; losses++) {
        start_draining(g, 0);
        run_for(g, MINUTES(6));
        g_assert_cmpint(count(g, "a", true), ==, 3);
    }
    g->input.limits.replicas = 5;
    run_for(g, MINUTES(5));
    g_assert_cmpint(count(g, "a", true), ==, 5);
    g_assert_cmpint(count(g, "bad", false), ==, 0);
    run_for(g, g->last.wait.until - g->input.now + MINUTES(1));
    g_assert_cmpint(count(g, "bad", false), ==, 1);
}

static void test_growth_that_does_not_last_backs_off_during_a_canary(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_with_bad_canary(memory);
    g->input.limits.replicas = 5;
    lose_new_machines(g, "a", false, HOURS(7));
    g_assert_cmpint(g->last.wait.reason, ==, WAIT_LAUNCH_BACKOFF);
    g_assert_cmpint(g->launched, <, 50);
}

static void test_group_with_no_state_at_rest_has_completed(void)
{
    g_autoptr(arena) memory = arena_new();
    group *g = group_new(memory, (rollout_limits){3, 1, 0}, (rollout_policy){0});
    g->input.state = (rollout_state){0};
    g->members[0].ready = g->members[0].available = false;
    decide(g);
    g_assert_cmpint(g->last.progress, ==, PROGRESS_COMPLETE);
    g_assert_cmpstr(g->last.state.completed[0], ==, "a");
    g_assert_cmpint(g->launched + g->removed, ==, 0);
}

/* A rollout with random limits and policies, in which the size changes and the state gets lost. */
static void roll_at_random(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(arena) memory = arena_new();
    int surge = g_rand_int_range(random, 0, 4), unavailable = g_rand_int_range(random, 0, 4);
    int replicas = g_rand_int_range(random, 1, 13);
    rollout_policy policy = {.canary = g_rand_boolean(random) ? MINUTES(20) : 0,
                             .window = g_rand_boolean(random) ? "12:30-12:40; 13:00-20:00" : NULL,
                             .auto_rollback = true,
                             .spread = g_rand_boolean(random)};
    group *g = group_new(memory, rollout_limits_of(replicas, surge, unavailable), policy);
    bool is_bad = g_rand_int_range(random, 0, 4) == 0, has_served = false;
    const char *target = g->input.target = is_bad ? "bad" : "b";
    g->input.grows_on_target = g_rand_boolean(random);
    instant first_ready = 0;
    int begun = 0; /* Replacements that were still to be launched when the window closed. */
    for (int step = 0; step < 500; step++, let_time_pass(g, SECONDS(20))) {
        if (step < 200 && g_rand_int_range(random, 0, 60) == 0)
            replicas = g_rand_int_range(random, 1, 13);
        if (step < 200 && !is_bad && g_rand_int_range(random, 0, 200) == 0)
            g->input.state = (rollout_state){0};
        rollout_limits limits = g->input.limits = rollout_limits_of(replicas, surge, unavailable);
        int existing = count(g, NULL, false), serving = count(g, NULL, true);
        int old_serving = count(g, "a", true), made = count(g, target, false);
        has_served |= count(g, target, true) > 0;
        first_ready = first_ready == 0 && has_served ? g->input.now - SECONDS(20) : first_ready;
        g->boot = SECONDS(g_rand_int_range(random, 20, 120));
        decide(g);

        g_assert_cmpint(count(g, NULL, false), <=, MAX(existing, replicas + surge));
        g_assert_cmpint(count(g, NULL, true), >=, MIN(serving, replicas - limits.unavailable));
        if (surge > 0 && !has_served)
            g_assert_cmpint(count(g, "a", true), >=, MIN(old_serving, replicas));
        bool is_on_trial = policy.canary != 0 && g->last.state.rolled_back_to == NULL &&
                           (first_ready == 0 || g->input.now < first_ready + policy.canary);
        bool is_closed = rollout_window(&policy, g->input.now).reason == WAIT_WINDOW;
        if (is_on_trial)
            g_assert_cmpint(count(g, NULL, true), >=, MIN(serving, replicas - (surge == 0)));
        if ((is_on_trial || is_closed) && !g->input.grows_on_target && old_serving > 0)
            g_assert_cmpint(count(g, target, false), <=,
                            MAX(made + (is_closed ? begun : 0), is_on_trial && !is_closed));
        begun = is_closed ? MAX(begun - (count(g, target, false) - made), 0)
                          : !is_on_trial * count_unfilled(g);
    }
    g_assert_cmpint(count(g, is_bad ? "a" : "b", true), ==, replicas);
    g_assert_cmpint(count(g, NULL, false), ==, replicas);
    g_assert_cmpint(g->was_overdue, ==, is_bad);
    g_assert_cmpint(g->last.wait.reason, ==, WAIT_NONE);
}

static void test_any_rollout_keeps_its_bounds_and_ends(void)
{
    for (guint32 seed = 0; seed < (g_test_thorough() ? 20000 : 500); seed++) {
        g_test_message("seed %u", seed);
        roll_at_random(seed);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/decision/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_decision);
    }
    g_test_add_func("/percentages", test_percentages);
    g_test_add_func("/age-never-rolls-a-completed-revision-back",
                    test_age_never_rolls_a_completed_revision_back);
    g_test_add_func("/bad-revision-is-rolled-back-until-a-restart",
                    test_bad_revision_is_rolled_back_until_a_restart);
    g_test_add_func("/short-window-does-not-hide-a-bad-revision",
                    test_short_window_does_not_hide_a_bad_revision);
    g_test_add_func("/replacements-that-outlast-the-window-finish",
                    test_replacements_that_outlast_the_window_finish);
    g_test_add_func("/waits-of-the-manifest-are-excused", test_waits_of_the_manifest_are_excused);
    g_test_add_func("/time-with-no-controller-does-not-count",
                    test_time_with_no_controller_does_not_count);
    g_test_add_func("/runaway-backs-off-and-recovers", test_runaway_backs_off_and_recovers);
    g_test_add_data_func("/canary-that-fails-to-join-stops-no-growth", "",
                         test_failing_canary_stops_no_growth);
    g_test_add_data_func("/canary-that-keeps-going-stops-no-growth", NULL,
                         test_failing_canary_stops_no_growth);
    g_test_add_func("/growth-that-does-not-last-backs-off-during-a-canary",
                    test_growth_that_does_not_last_backs_off_during_a_canary);
    g_test_add_func("/group-with-no-state-at-rest-has-completed",
                    test_group_with_no_state_at_rest_has_completed);
    g_test_add_func("/any-rollout-keeps-its-bounds-and-ends",
                    test_any_rollout_keeps_its_bounds_and_ends);
    return g_test_run();
}
