/* Scale sets from creation to deletion: size, rollouts, repair and policies. */
#include "azure_fixture.h"

#define WEB SET_ID("web")
#define NEW_IMAGE "spec: {template: {image: {id: /images/new}}}"
#define OLD_IMAGE "template: {image: {id: /images/old}}"
#define BAD_IMAGE "spec: {template: {image: {id: /images/broken}}}"
#define FLEXIBLE "orchestrationMode: Flexible"

static azure_fixture *running_set(int replicas, const char *spec)
{
    azure_fixture *a = azure_fixture_new(1, false);
    azure_add_set(a, "web", replicas, spec);
    azure_settle(a);
    g_assert_cmpint(azure_serving(a), ==, replicas);
    azure_watch(a);
    return a;
}

static int count_latest(azure_fixture *a, bool latest)
{
    int count = 0;
    tree_each(object, fixture_list(a->f, "ampm"))
        count += tree_get(object, "status.latestModelApplied") == json_boolean(latest);
    return count;
}

static void assert_size(azure_fixture *a, int size)
{
    g_assert_cmpint(a->launched - a->ended, ==, size);
    g_assert_cmpint(azure_serving(a), ==, size);
    g_assert_cmpint(count_latest(a, true), ==, size);
    g_assert_cmpuint(fixture_count(a->f, "machines"), ==, size);
    g_assert_cmpuint(fixture_count(a->f, "nodes"), ==, size);
    g_assert_cmpuint(json_array_size(tree_get(fixture_get(a->f, "mp/web"), "spec.providerIDList")),
                     ==, size);
    g_assert_cmpint(tree_int(azure_call_arm(a, "GET", WEB, NULL), "sku.capacity", -1), ==, size);
}

static void test_creation(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    assert_size(a, 2);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
    assert_holds(
        fixture_get(a->f, "amp/web"),
        "{spec: {providerIDList: ['" INSTANCE("web", "0") "', '" INSTANCE(
            "web",
            "1") "']},"
                 " status: {ready: true, replicas: 2, provisioningState: Succeeded, version: "
                 "v1.33.0,"
                 " longRunningOperationStates: null, image: {computeGallery: {version: 1.33.0}}}}");
    assert_holds(
        fixture_get(a->f, "ampm/web-1"),
        "{spec: {instanceID: '1', providerID: '" INSTANCE(
            "web",
            "1") "'},"
                 " status: {ready: true, instanceName: web000001, provisioningState: Succeeded,"
                 " latestModelApplied: true, version: v1.33.0, nodeRef: {kind: Node, name: "
                 "web000001}}}");
}

static void test_scaling(const void *spec)
{
    g_autoptr(azure_fixture) a = running_set(2, spec);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 5}");
    azure_settle(a);
    assert_size(a, 5);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 0}");
    azure_settle(a);
    assert_size(a, 0);
    g_assert_cmpint(a->launched, ==, 5);
    g_assert_cmpuint(fixture_count_mutations(a->f, "DeleteInstance"), ==, 5);
}

static void test_idle_cost(const void *size)
{
    g_autoptr(azure_fixture) a = running_set(GPOINTER_TO_INT(size), "");
    sim_azure_faults before = *a->faults;
    guint64 writes = fixture_writes(a->f);
    fixture_run_for(a->f, 10 * MINUTES(2));
    g_assert_cmpint(a->faults->reads - before.reads, ==,
                    10 * (2 + 1)); /* The 1 is the tenant's read. */
    g_assert_cmpint(a->faults->writes, ==, before.writes);
    g_assert_cmpuint(fixture_writes(a->f), ==, writes);
    g_assert_cmpint(a->faults->refused_as_too_many, ==, 0);
}

static const struct change {
    const char *name, *object, *patch;
    bool replaces;
} changes[] = {
    {"image", "amp/web", NEW_IMAGE, true},
    {"size", "amp/web", "spec: {template: {vmSize: Standard_D4s_v3}}", true},
    {"os-disk", "amp/web", "spec: {template: {osDisk: {diskSizeGB: 99}}}", true},
    {"data-disk", "amp/web", "spec: {template: {dataDisks: [{nameSuffix: a, diskSizeGB: 8}]}}",
     true},
    {"subnet", "amp/web", "spec: {template: {subnetName: other}}", true},
    {"ssh-key", "amp/web", "spec: {template: {sshPublicKey: c3NoLWVkMjU1MTkgQUFBQW5ldw==}}", true},
    {"extension", "amp/web",
     "spec: {template: {vmExtensions: [{name: A, publisher: B, version: '1'}]}}", true},
    {"identity", "amp/web", "spec: {identity: SystemAssigned}", true},
    {"version", "mp/web", "spec: {template: {spec: {version: v1.34.0}}}", true},
    {"zones", "mp/web", "spec: {failureDomains: ['1', '2']}", true},
    {"bootstrap-secret", "mp/web", "spec: {template: {spec: {bootstrap: {dataSecretName: other}}}}",
     true},
    {"tags", "amp/web", "spec: {additionalTags: {team: a}}", false},
    {"strategy", "amp/web", "spec: {strategy: {rollingUpdate: {maxSurge: 2}}}", false},
    {"same-subnet-by-name", "amp/web",
     "spec: {template: {networkInterfaces: [{subnetName: nodes}]}}", false},
    {"join-token", "secret/join", "stringData: {value: token-2}", false},
};

static void test_change(const void *row)
{
    const struct change *c = row;
    g_autoptr(azure_fixture) a = running_set(3, "");
    fixture_apply(
        a->f, "{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {value: x}}");
    fixture_patch(a->f, c->object, "%s", c->patch);
    fixture_run_for(a->f, SECONDS(5));
    g_assert_cmpint(count_latest(a, false), ==, c->replaces ? 3 : 0);
    azure_settle(a);
    assert_size(a, 3);
    g_assert_cmpint(a->ended, ==, c->replaces ? 3 : 0);
    g_assert_cmpint(a->most_instances, <=, 4);
    g_assert_cmpint(a->least_serving, ==, 3);
}

static const struct limits {
    const char *name, *spec;
    int most, least;
} limits[] = {
    {"surge", "strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}", 8, 6},
    {"unavailable", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}", 6, 4},
    {"percentages", "strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}", 8, 5},
    {"rounded-to-nothing", "strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}", 6, 5},
    {"flexible", FLEXIBLE, 7, 6},
};

static void test_limits(const void *row)
{
    const struct limits *c = row;
    g_autoptr(azure_fixture) a = running_set(6, c->spec);
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    assert_size(a, 6);
    g_assert_cmpint(a->launched, ==, 12);
    g_assert_cmpint(a->most_instances, ==, c->most);
    g_assert_cmpint(a->least_serving, ==, c->least);
}

static void test_delete_policy(const void *policy)
{
    g_autofree char *spec =
        g_strdup_printf("strategy: {rollingUpdate: {deletePolicy: %s}}", (const char *)policy);
    g_autoptr(azure_fixture) a = running_set(1, spec);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 1}");
    azure_settle(a);
    assert_size(a, 1);
    if (!g_str_equal(policy, "Random"))
        g_assert_nonnull(
            fixture_get(a->f, g_str_equal(policy, "Oldest") ? "ampm/web-1" : "ampm/web-0"));
}

static void test_marked_goes_first(const void *object)
{
    g_autoptr(azure_fixture) a = running_set(3, "");
    fixture_patch(a->f, object,
                  "metadata: {annotations: {cluster.x-k8s.io/delete-machine: 'yes'}}");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    assert_size(a, 2);
    g_assert_null(fixture_get(a->f, "ampm/web-1"));
    g_assert_cmpint(a->launched, ==, 3);
}

static void test_bad_image(void)
{
    g_autoptr(azure_fixture) a = running_set(3, "");
    fixture_patch(a->f, "amp/web", BAD_IMAGE);
    fixture_run_for(a->f, MINUTES(120));
    g_assert_cmpint(a->ended, ==, 0);
    g_assert_cmpint(a->launched, ==, 4);
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, "ProgressDeadlineExceeded");

    fixture_patch(a->f, "amp/web", "spec: {template: {image: null}}");
    azure_settle(a);
    assert_size(a, 3);
    g_assert_cmpint(a->ended, ==, 1);
    g_assert_cmpint(a->least_serving, ==, 3);
}

static void test_revision_lost_in_rollout(void)
{
    g_autoptr(azure_fixture) a = running_set(2, OLD_IMAGE);
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/canary: 1h}}");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_run_for(a->f, MINUTES(10));
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/canary: null}}");
    fixture_run_for(a->f, SECONDS(10));
    fixture_patch(a->f, "ampm/web-1", "metadata: {annotations: {drover/azure-model: null}}");
    azure_settle(a);
    g_assert_null(fixture_get(a->f, "ampm/web-1"));
    assert_size(a, 2);
}

static void test_two_edits(void)
{
    static const char *const edits[][2] = {
        {"mp/web", "spec: {template: {spec: {version: v1.34.0}}}"}, {"amp/web", NEW_IMAGE}};
    static const int gaps[] = {3, 50};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(gaps); i++) {
        g_autoptr(azure_fixture) a = running_set(3, "template: {image: {id: /images/old}}");
        fixture_patch(a->f, edits[i % 2][0], "%s", edits[i % 2][1]);
        fixture_run_for(a->f, SECONDS(gaps[i / 2]));
        fixture_patch(a->f, edits[1 - i % 2][0], "%s", edits[1 - i % 2][1]);
        azure_settle(a);
        assert_size(a, 3);
        g_assert_cmpint(a->least_serving, ==, 3);
        g_assert_cmpint(a->most_instances, ==, 4);
        tree_each(instance,
                  tree_get(azure_call_arm(a, "GET", WEB "/virtualMachines", NULL), "value"))
            assert_holds(instance,
                         "properties: {storageProfile: {imageReference: {id: /images/new}}}");
    }
}

static void test_halted(const void *power)
{
    g_autoptr(azure_fixture) a =
        running_set(3, "template: {spotVMOptions: {evictionPolicy: Deallocate}}");
    if (g_str_equal(power, "evicted"))
        sim_azure_evict(a->cloud, INSTANCE("web", "1"));
    else
        sim_azure_set_power(a->cloud, INSTANCE("web", "1"), power);
    fixture_run_for(a->f, MINUTES(4));
    g_assert_cmpstr(azure_condition_reason(a, "ampm/web-1", "InstanceRunning"), ==,
                    "InstanceStopped");
    assert_holds(fixture_get(a->f, "ampm/web-1"), "status: {ready: false, failureReason: null}");
    g_assert_cmpint(a->launched, ==, 3);
    fixture_restart(a->f);
    azure_settle(a);
    assert_size(a, 3);
    g_assert_null(fixture_get(a->f, "ampm/web-1"));
    g_assert_cmpint(a->launched, ==, 4);
}

static void test_evicted_and_deleted(void)
{
    g_autoptr(azure_fixture) a =
        running_set(3, "template: {spotVMOptions: {evictionPolicy: Delete}}");
    fixture_patch(
        a->f, "machine/web-1",
        "metadata: {annotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/look: x}}");
    sim_azure_evict(a->cloud, INSTANCE("web", "1"));
    fixture_run(a->f);
    assert_holds(fixture_get(a->f, "ampm/web-1"),
                 "status: {ready: false, failureReason: InstanceNotFound}");
    fixture_patch(
        a->f, "machine/web-1",
        "metadata: {annotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/look: null}}");
    azure_settle(a);
    assert_size(a, 3);
    g_assert_cmpint(a->launched, ==, 4);
}

static void test_failed_for_a_moment(void)
{
    g_autoptr(azure_fixture) a = running_set(4, "");
    sim_azure_set_state(a->cloud, INSTANCE("web", "2"), "Failed");
    fixture_run_for(a->f, MINUTES(2) + SECONDS(5));
    assert_holds(fixture_get(a->f, "ampm/web-2"), "status: {provisioningState: Failed}");
    sim_azure_set_state(a->cloud, INSTANCE("web", "2"), "Succeeded");
    fixture_run_for(a->f, MINUTES(30));
    assert_size(a, 4);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
}

static void test_failed_but_serving(void)
{
    g_autoptr(azure_fixture) a = running_set(4, "");
    sim_azure_set_state(a->cloud, INSTANCE("web", "2"), "Failed");
    azure_settle(a);
    assert_size(a, 4);
    g_assert_null(fixture_get(a->f, "ampm/web-2"));
    g_assert_cmpint(a->ended, ==, 1);
    g_assert_cmpint(a->least_serving, ==, 4);
}

static void test_one_of_four_fails(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    a->faults->failures = 1;
    azure_add_set(a, "web", 4, "");
    fixture_run_for(a->f, MINUTES(3));
    assert_holds(fixture_get(a->f, "amp/web"),
                 "status: {provisioningState: Failed, ready: true, replicas: 3}");
    azure_settle(a);
    assert_size(a, 4);
    g_assert_null(fixture_get(a->f, "ampm/web-0"));
    g_assert_cmpint(a->ended, ==, 1);
    g_assert_cmpuint(fixture_count_mutations(a->f, "DeleteScaleSet"), ==, 0);
}

static void test_launches_keep_failing(void)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    for (int minute = 0; minute < 12 * 60; minute++) {
        tree_each(object, fixture_list(a->f, "ampm")) {
            if (tree_is(object, "status.provisioningState", "Creating"))
                a->faults->failures = 1;
        }
        fixture_run_for(a->f, SECONDS(30));
    }
    g_assert_cmpint(a->launched, >, 5);
    g_assert_cmpint(a->launched, <, 14); /* Without a back-off there would be sixty. */
    g_assert_cmpint(a->least_serving, ==, 1);
}

static void test_shrinking_unseen(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    store *nodes = fixture_simulation(a->f)->nodes_link;
    store_link_cut(nodes, ERROR_UNAUTHORIZED);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 1}");
    fixture_run_for(a->f, MINUTES(3));
    tree_each(each, fixture_list(a->f, "machines"))
        g_assert_null(tree_get(each, "metadata.deletionTimestamp"));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, "WorkloadUnreachable");

    store_link_restore(nodes);
    azure_settle(a);
    assert_size(a, 1);
}

static void test_unready_node_goes_first(void)
{
    g_autoptr(azure_fixture) a =
        running_set(1, "strategy: {rollingUpdate: {deletePolicy: Oldest}}");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    fixture_patch(a->f, "mp/web",
                  "spec: {template: {spec: {readinessGates: [{conditionType: Unmet}]}}}");
    fixture_patch_status(a->f, "node/web000001", "conditions: [{type: Ready, status: 'False'}]");
    fixture_run_for(a->f, MINUTES(1));

    fixture_patch(a->f, "mp/web", "spec: {replicas: 1}");
    fixture_run_for(a->f, MINUTES(5));
    g_assert_nonnull(fixture_get(a->f, "machine/web-0"));
    g_assert_null(fixture_get(a->f, "machine/web-1"));
}

static void test_outside_autoscaler(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    g_autofree char *before = g_strdup(sim_azure_custom_data_digest(a->cloud, WEB));
    fixture_patch(a->f, "mp/web",
                  "metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: autoscaler}}");
    azure_call_arm(a, "PATCH", WEB, "sku: {capacity: 5}");
    fixture_patch(a->f, "secret/join", "stringData: {value: token-2}");
    azure_settle(a);
    g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "dG9rZW4tMg==", -1);
    g_assert_cmpstr(before, !=, wanted);
    g_assert_cmpstr(sim_azure_custom_data_digest(a->cloud, WEB), ==, wanted);
    assert_size(a, 5);

    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 1}");
    azure_settle(a);
    assert_holds(fixture_get(a->f, "mp/web"), "spec: {replicas: 5}");
    g_assert_cmpint(count_latest(a, false), ==, 5);
    g_assert_cmpint(a->launched, ==, 5);
    g_assert_cmpint(a->ended, ==, 0);
}

static void test_token_rides_along(void)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    fixture_patch(a->f, "secret/join", "stringData: {value: token-2}");
    azure_settle(a);
    g_assert_cmpint(a->faults->writes, ==, 1);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "dG9rZW4tMg==", -1);
    g_assert_cmpstr(sim_azure_custom_data_digest(a->cloud, WEB), ==, wanted);
    assert_size(a, 2);
}

static void test_tags(void)
{
    g_autoptr(azure_fixture) a = running_set(1, "additionalTags: {team: a, cost: b}");
    json_auto_t *body =
        json_pack("{sO}", "tags", tree_get(azure_call_arm(a, "GET", WEB, NULL), "tags"));
    tree_set_string(body, "tags.policy", "added");
    g_autofree char *text = tree_dump(body);
    azure_call_arm(a, "PATCH", WEB, text);
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);

    fixture_patch(a->f, "amp/web", "spec: {additionalTags: {team: null}}");
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 2);
    assert_holds(azure_call_arm(a, "GET", WEB, NULL), "tags: {policy: added, cost: b, team: null}");
}

static void test_two_pools(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, "");
    azure_add_set(a, "api", 1, "");
    azure_settle(a);
    assert_holds(fixture_get(a->f, "mp/web"),
                 "{spec: {providerIDList: ['" INSTANCE(
                     "web", "0") "']},"
                                 " status: {nodeRefs: [{name: web000000}]}}");
    assert_holds(fixture_get(a->f, "mp/api"),
                 "{spec: {providerIDList: ['" INSTANCE(
                     "api", "0") "']},"
                                 " status: {nodeRefs: [{name: api000000}]}}");
    fixture_delete(a->f, "mp/api");
    azure_settle(a);
    assert_size(a, 1);
}

static void test_deleting_drains(const void *object)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    fixture_add_pod(a->f, "db", "web000000", "db");
    fixture_add_budget(a->f, "db", 1);
    fixture_delete(a->f, object);
    fixture_run_for(a->f, MINUTES(20));
    g_assert_cmpint(a->ended, ==, 0);
    fixture_add_budget(a->f, "db", 0);
    azure_settle(a);
    g_assert_null(fixture_get(a->f, "ampm/web-0"));
    g_assert_cmpint(a->ended, ==, g_str_equal(object, "mp/web") ? 2 : 1);
}

static void test_older_drain_timeout(const void *object)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    fixture_apply(a->f,
                  "{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4, kind: AzureMachinePool,"
                  " metadata: {name: web}, spec: {location: westeurope, nodeDrainTimeout: 10m,"
                  " template: {vmSize: Standard_D2s_v3, osDisk: {osType: Linux},"
                  " sshPublicKey: c3NoLWVkMjU1MTkgQUFBQXRlc3Q=}}}");
    fixture_add_pod(a->f, "db", "web000000", "db");
    fixture_add_budget(a->f, "db", 1);
    fixture_delete(a->f, object);
    fixture_run_for(a->f, MINUTES(10));
    g_assert_cmpint(a->ended, ==, 0);
    a->drains_by_itself = true;
    fixture_run_for(a->f, MINUTES(2));
    g_assert_cmpint(a->ended, ==, 1);
}

static void test_deletion(const void *spec)
{
    for (int seconds = 0; seconds <= 120; seconds += 30) {
        g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
        azure_add_set(a, "web", 3, spec);
        fixture_run_for(a->f, SECONDS(seconds));
        fixture_delete(a->f, "mp/web");
        azure_settle(a);
        g_assert_cmpint(a->launched, <=, 3);
        g_assert_cmpint(a->ended, ==, a->launched);
        g_assert_null(azure_call_arm(a, "GET", WEB, NULL));
        g_assert_cmpuint(fixture_count(a->f, "amp") + fixture_count(a->f, "ampm") +
                             fixture_count(a->f, "mp") + fixture_count(a->f, "machines"),
                         ==, 0);
        g_assert_cmpint(azure_serving(a), ==, 0);
        g_assert_null(fixture_get(a->f, "secret/web-azure-json"));
    }
}

static void test_deletion_waits_for_no_sweep(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    fixture_run_for(a->f, MINUTES(2) - fixture_now(a->f) % MINUTES(2) + SECONDS(10));
    fixture_delete(a->f, "mp/web");
    fixture_run_for(a->f, MINUTES(1));
    g_assert_null(fixture_get(a->f, "mp/web"));
}

static void test_set_vanishes(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    a->drains_by_itself = true;
    azure_call_arm(a, "DELETE", WEB, NULL);
    azure_settle(a);
    assert_size(a, 2);
    g_assert_cmpint(a->launched, ==, 4);
}

static void test_window(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    fixture_patch(a->f, "mp/web",
                  "metadata: {annotations: {drover/maintenance-window: '03:00-05:00'}}");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, "OutsideMaintenanceWindow");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpint(a->launched, ==, 3);
    g_assert_cmpint(a->ended, ==, 0);
    fixture_settle(a->f);
    assert_size(a, 3);
}

static void test_canary(void)
{
    g_autoptr(azure_fixture) a =
        running_set(4, "strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 1}}");
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/canary: 30m}}");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_run_for(a->f, MINUTES(29));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, "CanaryOnTrial");
    g_assert_cmpint(a->launched, ==, 5);
    g_assert_cmpint(a->ended, ==, 0);
    fixture_settle(a->f);
    assert_size(a, 4);
}

static int count_with_image(azure_fixture *a, const char *id)
{
    int count = 0;
    tree_each(instance, tree_get(azure_call_arm(a, "GET", WEB "/virtualMachines", NULL), "value"))
        count += tree_is(instance, "properties.storageProfile.imageReference.id", id);
    return count;
}

static void annotate_pool(azure_fixture *a, const char *annotations)
{
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {%s}}", annotations);
}

static void test_growth_is_no_canary(void)
{
    g_autoptr(azure_fixture) a = running_set(3, OLD_IMAGE);
    annotate_pool(a, "drover/canary: 2h");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 5}");
    fixture_run_for(a->f, MINUTES(115));
    g_assert_cmpint(count_with_image(a, "/images/new"), ==, 1);
    g_assert_cmpint(count_with_image(a, "/images/old"), ==, 5);
    fixture_restart(a->f);
    fixture_settle(a->f);
    assert_size(a, 5);
    g_assert_cmpint(count_with_image(a, "/images/new"), ==, 5);
}

static void test_automatic_rollback(void)
{
    g_autoptr(azure_fixture) a =
        running_set(4, OLD_IMAGE ", strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 2}}");
    annotate_pool(a, "drover/auto-rollback: 'true'");
    fixture_patch(a->f, "amp/web",
                  "spec: {template: {image: {id: /images/broken},"
                  " vmExtensions: [{name: A, publisher: B, version: '1'}]}}");
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "mp/web"), ==, "RolledBack");
    g_assert_cmpint(a->least_serving, ==, 4);
    g_assert_cmpint(a->launched, ==, 6);
    g_assert_cmpint(a->ended, ==, 2);
    assert_holds(tree_get(azure_call_arm(a, "GET", WEB, NULL), "properties.virtualMachineProfile"),
                 "{storageProfile: {imageReference: {id: /images/old}},"
                 " extensionProfile: {extensions: []}}");

    fixture_patch(a->f, "mp/web", "spec: {replicas: 5}");
    fixture_run(a->f);
    g_assert_cmpint(count_with_image(a, "/images/old"), ==, 5);
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    assert_size(a, 5);
}

static void test_restart(void)
{
    g_autoptr(azure_fixture) a = running_set(3, "");
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/restarted-at: '%s'}}",
                  instant_format(fixture_now(a->f)).text);
    azure_settle(a);
    assert_size(a, 3);
    g_assert_cmpint(a->ended, ==, 3);
    g_assert_cmpint(a->least_serving, ==, 3);
    g_assert_cmpuint(fixture_count_mutations(a->f, "UpdateScaleSet"), ==, 0);
}

static void test_paused_rollout(void)
{
    g_autoptr(azure_fixture) a = running_set(2, OLD_IMAGE);
    annotate_pool(a, "drover/rollout-paused: 'true'");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpint(count_with_image(a, "/images/old"), ==, 3);
    assert_holds(fixture_get(a->f, "mp/web"), "status: {readyReplicas: 3, upToDateReplicas: 0}");
    annotate_pool(a, "drover/rollout-paused: null");
    azure_settle(a);
    g_assert_cmpint(count_with_image(a, "/images/new"), ==, 3);
}

static void test_version_is_what_runs(void)
{
    g_autoptr(azure_fixture) a = running_set(2, OLD_IMAGE);
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.34.1}}}");
    fixture_run(a->f);
    assert_holds(fixture_get(a->f, "amp/web"), "status: {version: v1.33.0}");
    assert_holds(fixture_get(a->f, "mp/web"), "status: {readyReplicas: 2, upToDateReplicas: 0}");
}

static void test_long_minimum_ready_time(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {minReadySeconds: 900}}}");
    fixture_run_for(a->f, MINUTES(20));
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    for (int minute = 0; minute < 45; minute++) {
        fixture_run_for(a->f, MINUTES(1));
        g_assert_cmpstr(fixture_waiting_reason(a->f, "mp/web"), !=, "ProgressDeadlineExceeded");
    }
    g_assert_cmpint(count_with_image(a, "/images/new"), ==, 2);
}

static void test_maximum_age(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/max-machine-age: 2h}}");
    fixture_run_for(a->f, MINUTES(100));
    g_assert_cmpint(a->launched, ==, 2);
    fixture_run_for(a->f, MINUTES(30));
    assert_size(a, 2);
    g_assert_cmpint(a->ended, ==, 2);
    g_assert_cmpint(a->least_serving, ==, 2);
}

static void test_spread(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 6, "strategy: {rollingUpdate: {deletePolicy: Random}}");
    fixture_patch(a->f, "mp/web",
                  "{metadata: {annotations: {drover/spread: 'true'}}, spec: {failureDomains: ['1', "
                  "'2', '3']}}");
    azure_settle(a);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    azure_settle(a);
    json_auto_t *zones = json_object();
    tree_each(instance, tree_get(azure_call_arm(a, "GET", WEB "/virtualMachines", NULL), "value"))
        json_object_set(zones, json_string_value(json_array_get(tree_get(instance, "zones"), 0)),
                        instance);
    g_assert_cmpuint(json_object_size(zones), ==, 3);
    assert_size(a, 3);
}

static void test_health_check(void)
{
    g_autoptr(azure_fixture) a = running_set(3, "");
    fixture_apply(
        a->f,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: web},"
        " spec: {clusterName: shop, selector: {matchLabels: {cluster.x-k8s.io/pool-name: web}},"
        " checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: "
        "60}]}}}");
    world_leave(fixture_simulation(a->f)->shared, "web000001");
    azure_settle(a);
    assert_size(a, 3);
    g_assert_null(fixture_get(a->f, "ampm/web-1"));
    g_assert_cmpint(a->ended, ==, 1);
}

static void test_pause(void)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    fixture_patch(a->f, "cluster/shop", "spec: {paused: true}");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_delete(a->f, "ampm/web-0");
    fixture_run(a->f);
    g_assert_cmpint(a->faults->writes, ==, 1);
    fixture_patch(a->f, "cluster/shop", "spec: {paused: false}");
    azure_settle(a);
    assert_size(a, 3);
}

static void test_instances_are_reported(void)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    assert_holds(fixture_get(a->f, "amp/web"),
                 "status: {instances: [{instanceID: '0', instanceName: web000000, version: v1.33.0,"
                 " provisioningState: Succeeded, latestModelApplied: true}]}");
    fixture_patch(a->f, "amp/web", BAD_IMAGE);
    fixture_run_for(a->f, MINUTES(2));
    assert_holds(fixture_get(a->f, "amp/web"),
                 "status: {instances: [{latestModelApplied: false}, {latestModelApplied: true}]}");
}

static guint64 passes_of_rollout(int size)
{
    g_autoptr(azure_fixture) a = running_set(size, "");
    const engine *running = fixture_simulation(a->f)->running;
    guint64 before = engine_get_stats(running).reconciles;
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    return engine_get_stats(running).reconciles - before;
}

static void test_passes_are_linear(void)
{
    g_assert_cmpuint(passes_of_rollout(16), <, 5 * passes_of_rollout(4));
}

static void test_large_pool(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    int size = g_test_thorough() ? 100 : 30;
    azure_add_set(a, "web", size, "strategy: {rollingUpdate: {maxSurge: 50%}}");
    azure_settle(a);
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    assert_size(a, size);
    g_assert_cmpint(a->launched, ==, 2 * size);
    g_test_message("%d reads, %d writes, %d throttled", a->faults->reads, a->faults->writes,
                   a->faults->refused_as_too_many);
    g_assert_cmpint(a->faults->refused_as_too_many, ==, 0);
}

/* Restarts, lost replies, conflicts and throttling, in a rollout that must keep its limits. */
static void test_rough_rollout(const void *seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(azure_fixture) a = azure_fixture_new(GPOINTER_TO_UINT(seed), false);
    azure_add_set(a, "web", 4, GPOINTER_TO_UINT(seed) % 2 ? FLEXIBLE : "");
    azure_settle(a);
    azure_watch(a);
    a->faults->page_size = 2;
    a->faults->location_only = g_rand_boolean(dice);
    a->faults->polls_forbidden = g_rand_int_range(dice, 0, 4) == 0;
    network_set_faults(fixture_simulation(a->f)->network,
                       (faults){MILLISECONDS(50), SECONDS(2), 5, 5, 5, 10});
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    for (int i = 0; i < 25; i++) {
        fixture_run_for(a->f, SECONDS(g_rand_int_range(dice, 1, 60)));
        a->faults->conflicts = g_rand_int_range(dice, 0, 5) == 0;
        if (g_rand_int_range(dice, 0, 3) == 0)
            fixture_restart(a->f);
    }
    network_set_faults(fixture_simulation(a->f)->network, (faults){MILLISECONDS(50)});
    azure_settle(a);
    assert_size(a, 4);
    g_assert_cmpint(a->least_serving, ==, 4);
    g_assert_cmpint(a->most_instances, ==, 5);
    g_assert_cmpint(a->launched, ==, 8);
}

static void test_refused_model_still_scales(const void *patch)
{
    g_autoptr(azure_fixture) a = running_set(3, OLD_IMAGE);
    fixture_patch(a->f, "amp/web", "%s", (const char *)patch);
    fixture_patch(a->f, "secret/join", "stringData: {value: token-2}");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 5}");
    sim_azure_set_power(a->cloud, INSTANCE("web", "1"), "stopped");
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpint(azure_serving(a), ==, 5);
    g_assert_cmpint(a->launched, ==, 6);
    g_assert_cmpint(count_latest(a, false), ==, 5);
    g_assert_nonnull(tree_string(fixture_get(a->f, "amp/web"), "status.failureReason"));
    g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "dG9rZW4tMg==", -1);
    g_assert_cmpstr(sim_azure_custom_data_digest(a->cloud, WEB), ==, wanted);
}

static void test_quota(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    a->faults->vcpu_quota = 4;
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 5}");
    fixture_run_for(a->f, MINUTES(60));
    assert_holds(fixture_get(a->f, "amp/web"), "status: {failureReason: AzureRefused}");
    assert_mentions(tree_string(fixture_get(a->f, "amp/web"), "status.failureMessage"), "quota");
    g_assert_cmpint(a->faults->writes, <, 14);
    a->faults->vcpu_quota = 0;
    azure_settle(a);
    assert_size(a, 5);
}

static void test_flexible_pages(void)
{
    g_autoptr(azure_fixture) a = running_set(51, FLEXIBLE);
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 51);
}

static void test_terse_lists(void)
{
    g_autoptr(azure_fixture) a = running_set(1, FLEXIBLE);
    a->faults->terse_lists = true;
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    assert_size(a, 1);
    assert_holds(fixture_list(a->f, "ampm"), "[{status: {provisioningState: Succeeded}}]");
}

static void test_replacements_fail_alike(void)
{
    g_autoptr(azure_fixture) a = running_set(2, "");
    a->faults->extension_fails = true;
    sim_azure_set_state(a->cloud, INSTANCE("web", "1"), "Failed");
    fixture_run_for(a->f, MINUTES(4));
    assert_mentions(azure_condition_message(a, "ampm/web-1", "InstanceRunning"),
                    "An extension has failed.");
    fixture_run_for(a->f, MINUTES(12 * 60));
    g_assert_cmpint(a->launched, <, 24); /* Without a back-off there would be a hundred. */
    g_assert_cmpint(a->least_serving, ==, 2);
}

/* An autoscaler's new instance takes the ID of an evicted one between two listings. */
static void test_reused_id_is_another_instance(void)
{
    g_autoptr(azure_fixture) a =
        running_set(2, "template: {spotVMOptions: {evictionPolicy: Delete}}");
    a->faults->reuses_ids = true;
    annotate_pool(a, "cluster.x-k8s.io/replicas-managed-by: autoscaler");
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    fixture_run_for(a->f, MINUTES(2) - fixture_now(a->f) % MINUTES(2) - SECONDS(20));
    sim_azure_evict(a->cloud, INSTANCE("web", "1"));
    azure_call_arm(a, "PATCH", WEB, "sku: {capacity: 2}");
    fixture_run_for(a->f, MINUTES(10));
    assert_holds(fixture_get(a->f, "ampm/web-1"),
                 "status: {latestModelApplied: true, ready: true}");
    g_assert_cmpint(a->ended, ==, 1);
}

static void test_reused_ids_in_rollout(void)
{
    g_autoptr(azure_fixture) a =
        running_set(3, "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}");
    a->faults->reuses_ids = true;
    a->faults->operation_seconds = 1;
    fixture_patch(a->f, "amp/web", NEW_IMAGE);
    azure_settle(a);
    assert_size(a, 3);
    g_assert_cmpint(a->launched, ==, 6);
}

static void test_subscription_in_capitals(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    fixture_patch(a->f, "azurecluster/shop", "spec: {subscriptionID: SUB}");
    azure_add_set(a, "web", 1, "");
    azure_settle(a);
    assert_size(a, 1);
}

static void test_throttled_is_waiting(const void *seconds)
{
    g_autoptr(azure_fixture) a = running_set(1, "");
    a->faults->throttled = 2;
    a->faults->retry_after_seconds = GPOINTER_TO_INT(seconds);
    fixture_restart(a->f);
    for (int i = 0; i < 40; i++) {
        fixture_run_for(a->f, SECONDS(10));
        g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), !=, "ReadFailed");
    }
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    assert_size(a, 2);
}

static void add(const char *group, const char *name, const void *row, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/set/%s/%s", group, name);
    g_test_add_data_func(path, row, test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/set/creation", test_creation);
    add("scaling", "uniform", "", test_scaling);
    add("scaling", "flexible", FLEXIBLE, test_scaling);
    add("idle", "3", GINT_TO_POINTER(3), test_idle_cost);
    add("idle", "100", GINT_TO_POINTER(100), test_idle_cost);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        add("change", changes[i].name, &changes[i], test_change);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        add("limits", limits[i].name, &limits[i], test_limits);
    add("delete-policy", "oldest", "Oldest", test_delete_policy);
    add("delete-policy", "newest", "Newest", test_delete_policy);
    add("delete-policy", "random", "Random", test_delete_policy);
    add("marked", "machine", "machine/web-1", test_marked_goes_first);
    add("marked", "instance", "ampm/web-1", test_marked_goes_first);
    g_test_add_func("/set/bad-image", test_bad_image);
    g_test_add_func("/set/revision-lost-in-rollout", test_revision_lost_in_rollout);
    g_test_add_func("/set/two-edits", test_two_edits);
    add("halted", "stopped", "stopped", test_halted);
    add("halted", "evicted", "evicted", test_halted);
    g_test_add_func("/set/evicted-and-deleted", test_evicted_and_deleted);
    g_test_add_func("/set/failed/for-a-moment", test_failed_for_a_moment);
    g_test_add_func("/set/failed/but-serving", test_failed_but_serving);
    g_test_add_func("/set/failed/one-of-four", test_one_of_four_fails);
    g_test_add_func("/set/failed/again-and-again", test_launches_keep_failing);
    g_test_add_func("/set/shrinking-unseen", test_shrinking_unseen);
    g_test_add_func("/set/unready-node-goes-first", test_unready_node_goes_first);
    g_test_add_func("/set/outside-autoscaler", test_outside_autoscaler);
    g_test_add_func("/set/token-rides-along", test_token_rides_along);
    g_test_add_func("/set/tags", test_tags);
    g_test_add_func("/set/two-pools", test_two_pools);
    add("drains", "instance", "ampm/web-0", test_deleting_drains);
    add("drains", "machine", "machine/web-0", test_deleting_drains);
    add("drains", "pool", "mp/web", test_deleting_drains);
    add("drain-timeout", "machine", "machine/web-0", test_older_drain_timeout);
    add("drain-timeout", "pool", "mp/web", test_older_drain_timeout);
    add("deletion", "uniform", "", test_deletion);
    add("deletion", "flexible", FLEXIBLE, test_deletion);
    g_test_add_func("/set/deletion/waits-for-no-sweep", test_deletion_waits_for_no_sweep);
    g_test_add_func("/set/vanishes", test_set_vanishes);
    g_test_add_func("/set/policy/window", test_window);
    g_test_add_func("/set/policy/canary", test_canary);
    g_test_add_func("/set/policy/growth-is-no-canary", test_growth_is_no_canary);
    g_test_add_func("/set/policy/automatic-rollback", test_automatic_rollback);
    g_test_add_func("/set/policy/restart", test_restart);
    g_test_add_func("/set/policy/paused", test_paused_rollout);
    g_test_add_func("/set/policy/long-minimum-ready-time", test_long_minimum_ready_time);
    g_test_add_func("/set/version-is-what-runs", test_version_is_what_runs);
    g_test_add_func("/set/policy/maximum-age", test_maximum_age);
    g_test_add_func("/set/policy/spread", test_spread);
    g_test_add_func("/set/health-check", test_health_check);
    g_test_add_func("/set/pause", test_pause);
    g_test_add_func("/set/instances-are-reported", test_instances_are_reported);
    g_test_add_func("/set/passes-are-linear", test_passes_are_linear);
    add("refused-model", "by-azure",
        "spec: {template: {osDisk: {managedDisk: {storageAccountType: Premium_LRS}}}}",
        test_refused_model_still_scales);
    add("refused-model", "by-size", "spec: {template: {vmSize: Standard_B1s}}",
        test_refused_model_still_scales);
    g_test_add_func("/set/quota", test_quota);
    g_test_add_func("/set/flexible/pages", test_flexible_pages);
    g_test_add_func("/set/flexible/terse-lists", test_terse_lists);
    g_test_add_func("/set/failed/replacements-alike", test_replacements_fail_alike);
    g_test_add_func("/set/reused-id/by-autoscaler", test_reused_id_is_another_instance);
    g_test_add_func("/set/reused-id/in-rollout", test_reused_ids_in_rollout);
    g_test_add_func("/set/subscription-in-capitals", test_subscription_in_capitals);
    add("throttled", "90", GINT_TO_POINTER(90), test_throttled_is_waiting);
    add("throttled", "1200", GINT_TO_POINTER(1200), test_throttled_is_waiting);
    g_test_add_func("/set/large", test_large_pool);
    for (guint seed = 1; seed <= (g_test_thorough() ? 200U : 4U); seed++) {
        g_autofree char *name = g_strdup_printf("%u", seed);
        add("rough", name, GUINT_TO_POINTER(seed), test_rough_rollout);
    }
    return g_test_run();
}
