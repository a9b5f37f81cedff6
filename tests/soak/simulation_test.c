/* The real engine, reconcilers and cloud clients under random edits and faults. A seed is a whole
 * run: DROVER_SEEDS=FIRST:COUNT[:STRIDE] chooses them, and with --verbose each step is printed. */
#include "base/log.h"
#include "base/recycle.h"
#include "referee.h"

enum {
    USUAL_SEEDS = 25
};

typedef struct {
    const subject *about;
    void *owner;
    rig *r;
    simulation *sim;
    GRand *random;
    referee judge;
    group_shape shape;
    int revision, pods;
    bool is_broken;
} trial;

static int draw(const trial *t, int below)
{
    return g_rand_int_range(t->random, 0, below);
}

static void narrate(const trial *t, const char *step)
{
    log_line(LEVEL_INFO, NULL, "=== %s: %s", instant_format(rig_now(t->r)).text, step);
}

/* As a scheduler would: a Pod on every Node that takes one. */
static void schedule(trial *t)
{
    const json_t *pods = rig_list(t->r, "pods");
    tree_each(node, rig_list(t->r, "nodes")) {
        const char *name = tree_string(node, "metadata.name");
        const char *provider_id = tree_string(node, "spec.providerID");
        if (json_object_get(t->judge.ready, provider_id) == NULL ||
            json_object_get(t->judge.wanted, provider_id) == NULL ||
            tree_bool(node, "spec.unschedulable") ||
            tree_find(tree_get(node, "spec.taints"), "effect", "NoSchedule") != NULL ||
            tree_find(pods, "spec.nodeName", name) != NULL)
            continue;
        g_autofree char *pod = g_strdup_printf("pod-%d", t->pods++);
        rig_add_pod(t->r, pod, name, "app");
    }
}

static bool has_written(rig *r, void *goal)
{
    const gint64 *until = goal;
    return (gint64)(rig_writes(r) + json_array_size(rig_mutations(r))) >= until[0] ||
           rig_now(r) >= until[1];
}

/* Just after some effect has been sent, so that crashes fall between any two. */
static void crash(trial *t)
{
    gint64 until[] = {(gint64)(rig_writes(t->r) + json_array_size(rig_mutations(t->r))) + 1 +
                          draw(t, 8),
                      rig_now(t->r) + SECONDS(30)};
    rig_run_until(t->r, has_written, until);
    narrate(t, "crash");
    simulation_stop(t->sim);
    rig_run_for(t->r,
                SECONDS(1 + draw(t, 20))); /* As long as a Lease makes the next leader wait. */
    simulation_start(t->sim);
}

static faults draw_faults(const trial *t)
{
    return (faults){MILLISECONDS(1 + draw(t, 20)),
                    MILLISECONDS(draw(t, 200)),
                    draw(t, 10),
                    draw(t, 10),
                    draw(t, 10),
                    draw(t, 15)};
}

static void set_weather(trial *t, bool is_bad)
{
    const faults fair = {.latency = MILLISECONDS(2)};
    store *links[] = {t->sim->objects_link, t->sim->nodes_link};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        store_link_set_faults(links[i], is_bad && draw(t, 2) ? draw_faults(t) : fair);
        store_link_delay_watches(links[i],
                                 is_bad && draw(t, 3) == 0 ? MILLISECONDS(draw(t, 15000)) : 0);
    }
    network_set_faults(t->sim->network, is_bad && draw(t, 2) ? draw_faults(t) : fair);
    if (t->about->upset_cloud != NULL)
        t->about->upset_cloud(t->owner, is_bad && draw(t, 2) ? t->random : NULL);
}

static void reclaim(trial *t)
{
    json_auto_t *ids = tree_sorted_keys(t->judge.instances);
    if (t->about->reclaim == NULL || json_array_size(ids) == 0)
        return;
    narrate(t, "an instance is reclaimed");

    t->judge.reclaimed++;
    t->about->reclaim(
        t->owner, tree_string(json_array_get(ids, (size_t)draw(t, (int)json_array_size(ids))), ""));
}

static void revise(trial *t, int revision, bool broken)
{
    narrate(t, broken ? "a broken template" : "another template");
    t->is_broken = broken;
    t->about->revise(t->r, t->owner, revision, broken);
}

static void scale(trial *t)
{
    narrate(t, "another size");
    t->shape.replicas = draw(t, 5);
    referee_widen_limits(&t->judge, t->shape);
    rig_patch(t->r, t->about->group, "spec: {replicas: %d}", t->shape.replicas);
}

/* Changes are lost meanwhile, and the watches start again from a list, as after a 410. */
static void cut_off(trial *t)
{
    store *link = draw(t, 2) ? t->sim->objects_link : t->sim->nodes_link;
    narrate(t, link == t->sim->objects_link ? "the store is unreachable"
                                            : "the workload cluster is unreachable");
    store_link_cut(link, draw(t, 2) ? ERROR_UNAUTHORIZED : ERROR_UNCERTAIN);
    if (draw(t, 2))
        scale(t);
    rig_run_for(t->r, SECONDS(draw(t, 60)));
    store_link_restore(link);
}

static void take_step(trial *t)
{
    int choice = draw(t, 16);
    if (choice < 3)
        revise(t, ++t->revision, draw(t, 5) == 0);
    else if (choice == 3)
        revise(t, draw(t, t->revision + 1), false);
    else if (choice < 6)
        scale(t);
    else if (choice < 10)
        crash(t);
    else if (choice == 10)
        cut_off(t);
    else if (choice == 11)
        reclaim(t);
    else if (choice == 12)
        virtual_loop_jump(t->sim->events, SECONDS(draw(t, 120) - 60));
    else
        set_weather(t, true);
    rig_run_for(t->r, MILLISECONDS(draw(t, 2) ? draw(t, 200) : draw(t, 90000)));
    schedule(t);
}

static size_t count_objects(const trial *t)
{
    static const char *const kinds[] = {"machines", "awsmachines", "ampm",
                                        "LabMachine." INFRASTRUCTURE_GROUP};
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        count += rig_count(t->r, kinds[i]);
    return count;
}

static void settle(trial *t)
{
    narrate(t, "calm");
    set_weather(t, false);
    for (guint64 seen = G_MAXUINT64;
         seen != rig_writes(t->r) + json_array_size(rig_mutations(t->r));) {
        rig_settle(t->r);
        seen = rig_writes(t->r) + json_array_size(rig_mutations(t->r));
        rig_run_for(t->r, MINUTES(11)); /* Longer than any cloud read goes unrefreshed. */
    }
}

static void assert_converges(trial *t)
{
    if (t->is_broken)
        revise(t, ++t->revision, false);
    settle(t);
    size_t replicas = (size_t)t->shape.replicas;
    g_assert_cmpuint(json_object_size(t->judge.instances), ==, replicas);
    g_assert_cmpuint(json_object_size(t->judge.ready), ==, replicas);
    g_assert_cmpuint(count_objects(t), ==, t->about->cloud_rolls ? 0 : 2 * replicas);
    referee_reset_limits(&t->judge, t->shape);
}

static void assert_leaves_nothing(trial *t)
{
    narrate(t, "deletion");
    t->judge.least_serving = 0;
    set_weather(t, true);
    /* Until drover has written to a pool, the cloud's is the user's to delete. */
    bool is_unclaimed = t->about->cloud_pool != NULL &&
                        tree_get(rig_get(t->r, t->about->group), "metadata.finalizers") == NULL;
    rig_delete(t->r, t->about->group);
    if (is_unclaimed)
        rig_delete(t->r, t->about->cloud_pool);
    crash(t);
    settle(t);
    g_assert_null(rig_get(t->r, t->about->group));
    g_assert_cmpuint(json_object_size(t->judge.instances) + count_objects(t), ==, 0);
    if (t->about->count_resources != NULL)
        g_assert_cmpuint(t->about->count_resources(t->owner), ==, 0);
}

static void run_seed(const void *data)
{
    guint32 seed = GPOINTER_TO_UINT(data);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    trial t = {&subjects[seed % subject_count], .random = random};
    t.shape = (group_shape){1 + draw(&t, 3), draw(&t, 3), draw(&t, 2)};
    t.shape.unavailable |= t.shape.surge == 0;
    t.r = t.about->create(seed, t.shape, &t.owner);
    t.sim = rig_simulation(t.r);
    referee_start(&t.judge, t.about, t.r);
    referee_reset_limits(&t.judge, t.shape);

    if (draw(&t, 4) > 0)
        assert_converges(&t);
    set_weather(&t, true);
    for (int steps = 3 + draw(&t, 8); steps > 0; steps--)
        take_step(&t);
    if (draw(&t, 4) > 0)
        assert_converges(&t);
    assert_leaves_nothing(&t);

    referee_stop(&t.judge);
    t.about->free(t.owner);
}

static void add_seed(guint seed)
{
    g_autofree char *name = g_strdup_printf("/%u-%s", seed, subjects[seed % subject_count].name);
    g_test_add_data_func(name, GUINT_TO_POINTER(seed), run_seed);
}

int main(int argc, char **argv)
{
    static const guint once_failed[] = {232,   407,   537,   542,   592,   772,   777,   826,
                                        1353,  2117,  4192,  4898,  5642,  9807,  11177, 11572,
                                        11642, 12822, 16022, 32893, 43632, 59053, 69478, 93296};
    recycle_tree_blocks();
    g_test_init(&argc, &argv, NULL);
    log_configure(g_test_verbose() ? LEVEL_DEBUG : LEVEL_OFF, false);
    const char *range = g_getenv("DROVER_SEEDS");
    guint first = 0, count = range != NULL ? 1 : USUAL_SEEDS, stride = 1;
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
