/* ClusterResourceSets and IPAM objects under random edits, faults and mistakes. A seed is a whole
 * run; DROVER_SEEDS=FIRST:COUNT chooses them. After every change to either store:
 *
 * - What a binding records as applied is in the workload cluster, at the revision of its hash.
 * - Nothing is applied twice under ApplyOnce, nor to a Cluster that is paused or not selected.
 * - The state file holds nothing of a Secret's values.
 * - Nothing writes to an IPAM object. */
#include "api/kubernetes/kinds.h"
#include "base/digest.h"
#include "base/log.h"
#include "store/call.h"
#include "store/embedded/embedded.h"
#include "web.h"

#define BINDING "clusterresourcesetbinding/lab"
#define SECRET_VALUE "hunter2"
#define HEAD(group, kind, name)                                                                    \
    "{apiVersion: " group ".cluster.x-k8s.io/v1beta1, kind: " kind ", metadata: {name: " name "}," \
    " "
#define POOL "poolRef: {apiGroup: example.org, kind: Pool, name: p}"

enum {
    SETS = 3,
    OBJECTS_PER_SOURCE = 3,
    USUAL_SEEDS = 40,
};

/* Each has one source of its own name, whose objects are the ConfigMaps NAME-0 and so on. */
typedef struct {
    const char *name, *kind, *strategy;
    int revision;
    bool is_broken;
    bool has_lost_object; /* NAME-0 was deleted after it had been recorded as applied. */
} set_model;

typedef struct {
    fixture *f;
    simulation *sim;
    GRand *random;
    set_model sets[SETS];
    json_t *revisions; /* By hash. */
    int swaps;         /* While drover ran. */
    bool is_excluded;  /* The Cluster is paused or not selected, and drover knows. */
    guint64 last_write;
    guint64 claim_version, address_version;
} run;

static int draw(const run *r, int below)
{
    return g_rand_int_range(r->random, 0, below);
}

static bool is_secret(const set_model *set)
{
    return g_str_equal(set->kind, "Secret");
}

static bool applies_once(const set_model *set)
{
    return g_str_equal(set->strategy, "ApplyOnce");
}

/* Invariants */

static json_t *applied_object(const run *r, const set_model *set, int index)
{
    g_autofree char *name = g_strdup_printf("%s-%d", set->name, index);
    return embedded_get(r->sim->nodes, &config_map_kind, "extras", name);
}

static const json_t *entry_of(const run *r, const set_model *set)
{
    const json_t *sets = tree_get(fixture_get(r->f, BINDING), "spec.bindings");
    const json_t *bound = tree_find(sets, "clusterResourceSetName", set->name);
    return json_array_get(tree_get(bound, "resources"), 0);
}

static void check_set(const run *r, const set_model *set)
{
    const json_t *entry = entry_of(r, set);
    for (int i = 0; i < OBJECTS_PER_SOURCE && tree_bool(entry, "applied"); i++) {
        json_auto_t *object = applied_object(r, set, i);
        const json_t *revision = json_object_get(r->revisions, tree_string(entry, "hash"));
        g_assert_nonnull(revision);
        g_assert_true((object == NULL) == (i == 0 && set->has_lost_object));
        if (!applies_once(set) && !is_secret(set))
            g_assert_true(tree_equal(tree_get(object, "data.revision"), revision));
    }
}

static void check_invariants(fixture *f, void *data)
{
    run *r = data;
    for (const set_model *set = r->sets; set < r->sets + SETS; set++)
        check_set(r, set);

    json_auto_t *applied = embedded_list(r->sim->nodes, &config_map_kind, "extras");
    guint64 last_write = r->last_write;
    tree_each(object, applied) {
        last_write = MAX(last_write, object_version(object));
        g_assert_false(tree_is(object, "data.password", SECRET_VALUE));
    }
    g_assert_true(!r->is_excluded || last_write == r->last_write);
    r->last_write = last_write;

    g_assert_cmpuint(object_version(fixture_get(f, "ipaddressclaim/a")), ==, r->claim_version);
    g_assert_cmpuint(object_version(fixture_get(f, "ipaddress/a")), ==, r->address_version);
}

/* The operator */

static void write_source(run *r, const set_model *set)
{
    g_autoptr(GString) text = g_string_new(set->is_broken ? "[" : "");
    g_autofree char *revision = g_strdup_printf("r%d", set->revision);
    for (int i = 0; i < OBJECTS_PER_SOURCE; i++)
        g_string_append_printf(text,
                               "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-%d, "
                               "namespace: extras}, data: {revision: %s, password: %s}}\n---\n",
                               set->name, i, revision, is_secret(set) ? SECRET_VALUE : "none");
    g_autofree char *hash = g_strconcat("sha256:", digest_of_text(text->str).text, NULL);
    if (!set->is_broken)
        json_object_set_new(r->revisions, hash, json_string(revision));
    g_string_replace(text, "\n", "\\n", 0);
    fixture_apply(r->f, "{apiVersion: v1, kind: %s, metadata: {name: %s}, %s: {all: \"%s\"}}",
                  set->kind, set->name,
                  is_secret(set) ? "type: addons.cluster.x-k8s.io/resource-set, stringData"
                                 : "data",
                  text->str);
}

static void write_set(const run *r, const set_model *set)
{
    fixture_apply(
        r->f,
        HEAD("addons", "ClusterResourceSet", "%s") "spec: {strategy: %s,"
                                                   " clusterSelector: {matchLabels: {extras: all}},"
                                                   " resources: [{kind: %s, name: %s}]}}",
        set->name, set->strategy, set->kind, set->name);
}

static set_model *draw_set(run *r)
{
    return &r->sets[draw(r, SETS)];
}

/* There are few revisions, so that an earlier one often comes back. */
static void edit_source(run *r)
{
    set_model *set = draw_set(r);
    set->revision = draw(r, 3);
    set->is_broken = draw(r, 6) == 0;
    write_source(r, set);
}

static void delete_applied_object(run *r)
{
    set_model *set = draw_set(r);
    if (!applies_once(set) || set->has_lost_object || !tree_bool(entry_of(r, set), "applied"))
        return;
    g_autofree char *name = g_strconcat(set->name, "-0", NULL);
    set->has_lost_object = true;
    store_request request = {STORE_DELETE, &config_map_kind, "extras", name};
    json_decref(store_call(r->sim->events, r->sim->nodes, &request, NULL));
}

static void set_faults(run *r, bool are_on)
{
    store *links[] = {r->sim->objects_link, r->sim->nodes_link};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        faults odds = {.latency = MILLISECONDS(1 + draw(r, 40))};
        odds.refused = are_on ? draw(r, 10) : 0;
        odds.server_errors = are_on ? draw(r, 10) : 0;
        odds.lost_replies = are_on ? draw(r, 15) : 0;
        store_link_set_faults(links[i], odds);
        store_link_delay_watches(links[i], are_on && draw(r, 3) == 0 ? SECONDS(draw(r, 15)) : 0);
    }
}

static void begin_faults(run *r)
{
    set_faults(r, true);
}

static void stop(run *r)
{
    simulation_stop(r->sim);
    fixture_run_for(r->f, SECONDS(1 + draw(r, 20)));
}

static void crash(run *r)
{
    stop(r);
    simulation_start(r->sim);
}

static void cut_off(run *r)
{
    store *link = draw(r, 2) ? r->sim->objects_link : r->sim->nodes_link;
    store_link_cut(link, ERROR_UNCERTAIN);
    fixture_run_for(r->f, SECONDS(draw(r, 60)));
    store_link_restore(link);
}

static void exclude_cluster(run *r)
{
    fixture_patch(r->f, "cluster/lab", "%s",
                  draw(r, 2) ? "spec: {paused: true}" : "metadata: {labels: {extras: none}}");
    fixture_run_for(r->f, MINUTES(1)); /* Longer than any watch is late. */
    r->is_excluded = true;
    edit_source(r);
    fixture_run_for(r->f, MINUTES(2));
    r->is_excluded = false;
    fixture_patch(r->f, "cluster/lab",
                  "{metadata: {labels: {extras: all}}, spec: {paused: false}}");
}

/* Only a write that is already on its way can reach the other cluster. */
static void swap_cluster(run *r)
{
    store *other = fixture_other_workload_cluster(r->f);
    bool is_stopped = draw(r, 2);
    if (is_stopped)
        stop(r);
    r->swaps += !is_stopped;
    fixture_swap_workload_cluster(r->f, true);
    if (is_stopped)
        simulation_start(r->sim);
    edit_source(r);
    fixture_run_for(r->f, MINUTES(3));
    json_auto_t *strays = embedded_list(other, &config_map_kind, "extras");
    g_assert_cmpuint(json_array_size(strays), <=, (size_t)r->swaps);
    fixture_swap_workload_cluster(r->f, false);
}

/* The run */

static void converge(run *r)
{
    set_faults(r, false);
    for (set_model *set = r->sets; set < r->sets + SETS; set++) {
        set->is_broken = false;
        write_source(r, set);
    }
    fixture_run_for(r->f, MINUTES(6));
    fixture_settle(r->f);
    for (set_model *set = r->sets; set < r->sets + SETS; set++) {
        g_autofree char *name = g_strconcat("clusterresourceset/", set->name, NULL);
        g_autofree char *revision = g_strdup_printf("r%d", set->revision);
        const json_t *entry = entry_of(r, set);
        g_assert_cmpstr(web_condition(r->f, name, "ResourcesApplied", "status"), ==, "True");
        g_assert_true(tree_bool(entry, "applied"));
        g_assert_true(
            applies_once(set) ||
            tree_is(json_object_get(r->revisions, tree_string(entry, "hash")), "", revision));
    }
    size_t mutations = json_array_size(fixture_mutations(r->f));
    crash(r);
    fixture_run_for(r->f, MINUTES(5));
    g_assert_cmpuint(json_array_size(fixture_mutations(r->f)), ==, mutations);
}

/* Either the sets or their Cluster go. What was applied stays. */
static void take_apart(run *r)
{
    bool deletes_sets = draw(r, 2);
    begin_faults(r);
    tree_each(object, fixture_list(r->f, deletes_sets ? "clusterresourcesets" : "clusters"))
        fixture_delete(r->f, fixture_name(r->f, object));
    fixture_run_for(r->f, MILLISECONDS(draw(r, 300)));
    crash(r);
    fixture_run_for(r->f, SECONDS(30));
    set_faults(r, false);
    fixture_run_for(r->f, MINUTES(6));
    fixture_settle(r->f);
    g_assert_null(fixture_get(r->f, BINDING));
    g_assert_cmpuint(fixture_count(r->f, "clusterresourcesets"), ==, deletes_sets ? 0 : SETS);
    for (set_model *set = r->sets; set < r->sets + SETS; set++) {
        json_auto_t *kept = applied_object(r, set, 1);
        g_assert_nonnull(kept);
    }
}

static void set_up(run *r)
{
    fixture_apply(r->f, HEAD("ipam", "IPAddressClaim", "a") "spec: {clusterName: lab, " POOL "}}");
    fixture_apply(r->f, HEAD("ipam", "IPAddress", "a") "spec: {claimRef: {name: a}, " POOL
                                                       ", address: 192.0.2.1, prefix: 24}}");
    r->claim_version = object_version(fixture_get(r->f, "ipaddressclaim/a"));
    r->address_version = object_version(fixture_get(r->f, "ipaddress/a"));
    fixture_patch(r->f, "cluster/lab", "metadata: {labels: {extras: all}}");
    fixture_settle(r->f);
    fixture_on_change(r->f, check_invariants, r);
    for (set_model *set = r->sets; set < r->sets + SETS; set++) {
        write_set(r, set);
        write_source(r, set);
    }
}

static void run_seed(const void *data)
{
    static void (*const steps[])(run * r) = {
        edit_source, edit_source, edit_source,     edit_source, delete_applied_object, begin_faults,
        crash,       crash,       exclude_cluster, cut_off,     swap_cluster,
    };
    guint32 seed = GPOINTER_TO_UINT(data);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(fixture) f = web_seeded(seed);
    json_auto_t *revisions = json_object();
    run r = {f,
             fixture_simulation(f),
             random,
             {{"once", "ConfigMap", "ApplyOnce"},
              {"again", "ConfigMap", "Reconcile"},
              {"private", "Secret", "Reconcile"}},
             revisions};
    set_up(&r);
    for (int i = 0; i < 30; i++) {
        fixture_run_for(f, MILLISECONDS(draw(&r, 4) > 0 ? draw(&r, 600) : draw(&r, 30000)));
        steps[draw(&r, G_N_ELEMENTS(steps))](&r);
    }
    converge(&r);
    take_apart(&r);
    fixture_on_change(f, NULL, NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    log_configure(g_test_verbose() ? LEVEL_DEBUG : LEVEL_OFF, false);
    const char *range = g_getenv("DROVER_SEEDS");
    char *rest = "";
    guint first = range != NULL ? (guint)g_ascii_strtoull(range, &rest, 10) : 0;
    guint count = *rest == ':'    ? (guint)g_ascii_strtoull(rest + 1, NULL, 10)
                  : range != NULL ? 1
                                  : USUAL_SEEDS;
    for (guint seed = first; seed < first + count; seed++) {
        g_autofree char *name = g_strdup_printf("/resource-set/%u", seed);
        g_test_add_data_func(name, GUINT_TO_POINTER(seed), run_seed);
    }
    return g_test_run();
}
