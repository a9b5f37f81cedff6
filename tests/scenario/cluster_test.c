/* A Cluster's counters and conditions, its kubeconfig Secret, and what it owns. */
#include <openssl/x509v3.h>
#include <string.h>

#include "api/core/admin_kubeconfig.h"
#include "api/core/cluster.h"
#include "api/kubernetes/secret.h"
#include "api/names.h"
#include "base/yaml.h"
#include "io/pem.h"
#include "providers/fake/fake.h"
#include "web.h"
#include "webhook/certificate.h"

#define CLUSTER "cluster/lab"
#define INFRASTRUCTURE "LabCluster." INFRASTRUCTURE_GROUP "/lab"
#define CONTROL_PLANE "LabControlPlane.controlplane." CLUSTER_GROUP "/lab"
#define KUBECONFIG "secret/lab-kubeconfig"
#define HOOK "pre-drain.delete.hook.machine." CLUSTER_GROUP "/test"
#define DAYS(count) ((count)*G_TIME_SPAN_DAY)

/* `wanted` is like "Available=True/Available ScalingUp=False", and "Type=" for an absent one. */
static void assert_conditions_at(fixture *f, const char *path, const char *wanted)
{
    const json_t *conditions = tree_get(fixture_get(f, CLUSTER), path);
    g_auto(GStrv) items = g_strsplit(wanted, " ", -1);
    for (char **item = items; *item != NULL; item++) {
        g_autofree char *type = g_strndup(*item, strcspn(*item, "="));
        const json_t *found = tree_find(conditions, "type", type);
        g_autofree char *actual =
            g_strconcat(type, "=", tree_string(found, "status"), strchr(*item, '/') ? "/" : NULL,
                        tree_string(found, "reason"), NULL);
        g_assert_cmpstr(actual, ==, *item);
    }
}

static void assert_conditions(fixture *f, const char *wanted)
{
    assert_conditions_at(f, "status.conditions", wanted);
}

static void assert_old_conditions(fixture *f, const char *wanted)
{
    assert_conditions_at(f, "status.deprecated.v1beta1.conditions", wanted);
}

/* Desired, current, ready, available and up to date; -1 where there is none. */
static void assert_counts(fixture *f, const char *side, const char *wanted)
{
    const json_t *counts = tree_get(tree_get(fixture_get(f, CLUSTER), "status"), side);
    g_autofree char *actual = g_strdup_printf(
        "%d %d %d %d %d", (int)tree_int(counts, "desiredReplicas", -1),
        (int)tree_int(counts, "replicas", -1), (int)tree_int(counts, "readyReplicas", -1),
        (int)tree_int(counts, "availableReplicas", -1),
        (int)tree_int(counts, "upToDateReplicas", -1));
    g_assert_cmpstr(actual, ==, wanted);
}

static void assert_message_has(fixture *f, const char *type, const char *part)
{
    const char *message = web_condition(f, CLUSTER, type, "message");
    if (strstr(message, part) == NULL)
        g_error("%s has the message \"%s\", without \"%s\"", type, message, part);
}

static int reconciles, writes; /* Of the Cluster, under run_as_manager. */

static void count_reconcile(G_GNUC_UNUSED void *data, const object_meta *object,
                            G_GNUC_UNUSED reconcile_result result)
{
    reconciles += object->kind == &cluster_kind;
}

static void count_write(G_GNUC_UNUSED void *data, const api_kind *kind,
                        G_GNUC_UNUSED const json_t *object, G_GNUC_UNUSED bool gone)
{
    writes += kind == &cluster_kind;
}

/* Restarts drover as a manager. The test then plays the providers of the Cluster itself. */
static void run_as_manager(fixture *f)
{
    static controller fakes[2];
    fakes[0] = fake_controller(kind_of(INFRASTRUCTURE_GROUP, "LabMachine"), ROLE_MACHINE);
    fakes[1] = fake_controller(kind_of(BOOTSTRAP_GROUP, "LabConfig"), ROLE_BOOTSTRAP);
    simulation *sim = fixture_simulation(f);
    simulation_stop(sim);
    engine_options options = simulation_engine_options(sim);
    options.standalone = false;
    options.observer = (engine_observer){count_reconcile, count_write};
    sim->running = engine_new(&options);
    for (size_t i = 0; i < G_N_ELEMENTS(fakes); i++)
        engine_add_controller(sim->running, &fakes[i]);
}

/* A new Cluster under a manager, of which no provider has reported anything. */
static fixture *managed(void)
{
    fixture *f = web_new();
    simulation_stop(fixture_simulation(f));
    fixture_patch_status(f, CLUSTER, "{conditions: null, initialization: null, deprecated: null}");
    fixture_patch_status(f, INFRASTRUCTURE, "{ready: null, initialization: null}");
    run_as_manager(f);
    return f;
}

static void add_machine(fixture *f, const char *name, const char *labels)
{
    fixture_apply(f,
                  "{apiVersion: " INFRASTRUCTURE_GROUP "/v1beta2, kind: LabMachine,"
                  " metadata: {name: %s}, spec: {}}\n---\n"
                  "{apiVersion: " CLUSTER_GROUP "/v1beta2, kind: Machine,"
                  " metadata: {name: %s, labels: {%s}}, spec: {clusterName: lab,"
                  "  bootstrap: {dataSecretName: join}, infrastructureRef: {apiGroup: "
                  "  " INFRASTRUCTURE_GROUP ", kind: LabMachine, name: %s}}}",
                  name, name, labels, name);
}

static void add_bare_set(fixture *f)
{
    fixture_apply(f, "{apiVersion: " CLUSTER_GROUP "/v1beta2, kind: MachineSet,"
                     " metadata: {name: bare}, spec: {clusterName: lab, replicas: 2,"
                     "  selector: {matchLabels: {set: bare}}, template: {"
                     "   metadata: {labels: {set: bare}}, spec: {clusterName: lab,"
                     "    bootstrap: {configRef: {apiGroup: " BOOTSTRAP_GROUP ","
                     "     kind: LabConfigTemplate, name: join}},"
                     "    infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP ","
                     "     kind: LabMachineTemplate, name: v3}}}}}");
}

/* Workers */

static void a_cluster_with_no_workers_is_available(void)
{
    g_autoptr(fixture) f = web_new();
    fixture_settle(f);
    assert_conditions(f, "Available=True/Available RemoteConnectionProbe=True/ProbeSucceeded "
                         "ControlPlaneAvailable=True/Available WorkersAvailable=True/NoWorkers "
                         "WorkerMachinesReady=True/NoReplicas "
                         "ControlPlaneMachinesUpToDate=True/NoReplicas "
                         "RollingOut=False/NotRollingOut Deleting=False/NotDeleting");
    assert_old_conditions(f, "Ready=True InfrastructureReady=True ControlPlaneInitialized=True");
    assert_counts(f, "workers", "-1 -1 -1 -1 -1");
    assert_counts(f, "controlPlane", "-1 -1 -1 -1 -1");
}

static void every_worker_is_counted_once(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    assert_counts(f, "workers", "3 3 3 3 3");
    add_bare_set(f);
    add_machine(f, "single", "");
    fixture_settle(f);
    assert_counts(f, "workers", "6 6 6 6 3");

    web_set_node_ready(f, "machine/single", "Unknown");
    fixture_run(f);
    assert_counts(f, "workers", "6 6 5 5 3");
    assert_conditions(f, "WorkerMachinesReady=Unknown/ReadyUnknown Available=True");
    assert_message_has(f, "WorkerMachinesReady", "Machine single: ");
    web_set_node_ready(f, web_machine(f, 0), "False");
    fixture_run(f);
    assert_conditions(f, "WorkerMachinesReady=False/NotReady");
    assert_message_has(f, "WorkerMachinesReady", "MachineSet bare: ");
}

static void scaling_shows_until_it_is_done(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    fixture_delete(f, "LabMachineTemplate." INFRASTRUCTURE_GROUP "/v1");
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_run(f);
    assert_counts(f, "workers", "3 2 2 2 2");
    assert_conditions(f, "ScalingUp=True/ScalingUp ScalingDown=False/NotScalingDown "
                         "WorkersAvailable=False/NotAvailable Available=False/NotAvailable");
    assert_message_has(f, "Available", "WorkersAvailable: MachineDeployment web: ");

    const char *leaver = web_machine(f, 0);
    web_annotate(f, leaver, HOOK, "test");
    web_annotate(f, leaver, ANNOTATION_DELETE_MACHINE, "yes");
    fixture_patch(f, WEB, "spec: {replicas: 1}");
    fixture_run(f);
    assert_conditions(f, "ScalingUp=False ScalingDown=True/ScalingDown Available=True");
    web_annotate(f, leaver, HOOK, NULL);
    fixture_run(f);
    assert_conditions(f, "ScalingDown=False");
    assert_counts(f, "workers", "1 1 1 1 1");
}

static void a_rollout_shows_until_it_is_done(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(3));
    assert_counts(f, "workers", "2 3 2 2 1");
    assert_conditions(f, "RollingOut=True/RollingOut WorkerMachinesUpToDate=False/NotUpToDate "
                         "WorkerMachinesReady=False/NotReady Available=True");
    web_roll(f, "v2");
    fixture_settle(f);
    assert_counts(f, "workers", "2 2 2 2 2");
    assert_conditions(f, "RollingOut=False WorkerMachinesUpToDate=True/UpToDate "
                         "WorkerMachinesReady=True/Ready");
}

static void remediation_shows_until_it_is_done(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    const char *sick = web_machine(f, 0);
    web_add_health_check(f, "");
    web_annotate(f, sick, HOOK, "test");
    web_set_node_ready(f, sick, "False");
    fixture_run(f);
    assert_conditions(f, "Remediating=True/Remediating");
    web_annotate(f, sick, HOOK, NULL);
    fixture_settle(f);
    assert_conditions(f, "Remediating=False/NotRemediating");
}

static void a_deleted_cluster_is_not_available(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_annotate(f, web_machine(f, 0), HOOK, "test");
    fixture_delete(f, CLUSTER);
    fixture_run(f);
    assert_conditions(f, "Deleting=True/WaitingForWorkersDeletion Available=False/NotAvailable "
                         "ControlPlaneInitialized=True/" REASON_PREEXISTING);
    assert_counts(f, "workers", "2 1 0 0 1");
}

static void a_large_rollout_seldom_wakes_or_writes_the_cluster(void)
{
    g_autoptr(fixture) f = web_deployed(200, ROLLING("'50%'", "0"));
    run_as_manager(f);
    fixture_run(f);
    reconciles = writes = 0;
    web_roll(f, "v2");
    fixture_run(f);
    assert_counts(f, "workers", "200 200 200 200 200");
    g_test_message("%d reconciles and %d writes", reconciles, writes);
    g_assert_cmpint(reconciles, <, 100);
    g_assert_cmpint(writes, <, 20);
}

static void many_groups_are_counted_in_the_end(void)
{
    g_autoptr(fixture) f = web_new();
    for (int i = 0; i < 60; i++) {
        g_autofree char *name = g_strdup_printf("web%d", i);
        web_create(f, name, 1, "");
    }
    fixture_settle(f);
    assert_counts(f, "workers", "60 60 60 60 60");
    fixture_patch(f, "md/web7", "spec: {template: {spec: {infrastructureRef: {name: broken}}}}");
    fixture_run_for(f, MINUTES(2));
    assert_counts(f, "workers", "60 61 60 60 60");
    g_assert_null(fixture_waiting_reason(f, CLUSTER));
}

/* Availability */

static void a_cluster_whose_api_server_is_down_is_not_available(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    store *link = fixture_simulation(f)->nodes_link;
    store_link_cut(link, ERROR_UNCERTAIN);
    fixture_run_for(f, SECONDS(30));
    assert_conditions(f, "RemoteConnectionProbe=True Available=True");
    fixture_run_for(f, SECONDS(15));
    const char *down = "RemoteConnectionProbe=False/ProbeFailed Available=False/NotAvailable "
                       "ControlPlaneAvailable=False/NotAvailable";
    assert_conditions(f, down);
    assert_message_has(f, "Available", "RemoteConnectionProbe: cannot see the Nodes");
    fixture_restart(f);
    fixture_run_for(f, SECONDS(1));
    assert_conditions(f, down);

    store_link_restore(link);
    fixture_run_for(f, SECONDS(15));
    assert_conditions(f, "RemoteConnectionProbe=True ControlPlaneAvailable=True Available=True");
}

static void the_wrong_workload_cluster_is_not_available(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    fixture_swap_workload_cluster(f, true);
    fixture_run_for(f, SECONDS(15));
    assert_conditions(f, "Available=False Settled=False/" REASON_WRONG_CLUSTER);
}

static const struct gate_case {
    const char *name, *polarity;
    const char *status; /* NULL: nobody has set the gate's condition. */
    const char *wanted;
} gate_cases[] = {
    {"/gate/unreported", "Positive", NULL, "Available=Unknown/AvailableUnknown"},
    {"/gate/unknown", "Negative", "Unknown", "Available=Unknown/AvailableUnknown"},
    {"/gate/met", "Positive", "True", "Available=True"},
    {"/gate/unmet", "Positive", "False", "Available=False/NotAvailable"},
    {"/gate/negative-met", "Negative", "False", "Available=True"},
    {"/gate/negative-unmet", "Negative", "True", "Available=False/NotAvailable"},
};

static void test_gate(const void *row)
{
    const struct gate_case *c = row;
    g_autoptr(fixture) f = web_new();
    fixture_patch(f, CLUSTER, "spec: {availabilityGates: [{conditionType: Audit, polarity: %s}]}",
                  c->polarity);
    if (c->status != NULL)
        fixture_patch_status(f, CLUSTER,
                             "conditions: [{type: Audit, status: '%s', reason: Any, message: '',"
                             " lastTransitionTime: '2030-01-01T00:00:00Z'}]",
                             c->status);
    fixture_settle(f); /* A gate holds up no command. */
    assert_conditions(f, c->wanted);
}

/* Providers */

static fixture *with_control_plane_provider(void)
{
    fixture *f = managed();
    fixture_patch(f, CLUSTER,
                  "spec: {controlPlaneEndpoint: {host: lab.example, port: 6443}, controlPlaneRef:"
                  " {apiGroup: controlplane." CLUSTER_GROUP ", kind: LabControlPlane, name: lab}}");
    return f;
}

static void add_control_plane(fixture *f)
{
    fixture_apply(f, "{apiVersion: controlplane." CLUSTER_GROUP "/v1beta2, kind: LabControlPlane,"
                     " metadata: {name: lab}, spec: {replicas: 3}}");
}

static bool has_our_finalizer(fixture *f, const char *object)
{
    return tree_contains(tree_get(fixture_get(f, object), "metadata.finalizers"), FINALIZER_IN_USE);
}

/* Its provider lets the control plane go at once, and a budget would hold a drain for ever. */
static void a_control_plane_that_its_provider_guards_is_left_to_it(void)
{
    g_autoptr(fixture) f = with_control_plane_provider();
    add_control_plane(f);
    fixture_patch_status(f, INFRASTRUCTURE, "initialization: {provisioned: true}");
    fixture_patch_status(f, CONTROL_PLANE, "initialization: {controlPlaneInitialized: true}");
    web_create(f, "web", 1, "");
    fixture_run(f);
    g_assert_true(has_our_finalizer(f, CONTROL_PLANE));
    fixture_patch(f, CONTROL_PLANE,
                  "metadata: {finalizers: [" FINALIZER_IN_USE ", example.com/own]}");
    fixture_run(f);
    g_assert_false(has_our_finalizer(f, CONTROL_PLANE));
    g_assert_true(has_our_finalizer(f, INFRASTRUCTURE));

    fixture_add_pod(f, "db-0", web_node_name(f, web_machine(f, 0)), "db");
    fixture_add_budget(f, "db", 1);
    fixture_delete(f, CONTROL_PLANE);
    fixture_run_for(f, SECONDS(1));
    fixture_patch(f, CONTROL_PLANE, "metadata: {finalizers: null}");
    simulation_stop(fixture_simulation(f));
    run_as_manager(f);
    g_assert_null(fixture_get(f, CONTROL_PLANE));
    fixture_delete(f, WEB);
    fixture_run(f);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 0);

    add_control_plane(f);
    fixture_run(f);
    g_assert_null(web_annotation(f, CLUSTER, ANNOTATION_CONTROL_PLANE_DELETED));
}

static void the_providers_are_mirrored(void)
{
    g_autoptr(fixture) f = with_control_plane_provider();
    fixture_run(f);
    assert_conditions(f, "InfrastructureReady=False/NotReady Available=False "
                         "ControlPlaneAvailable=False/ObjectDoesNotExist "
                         "ControlPlaneInitialized=Unknown/ObjectDoesNotExist");
    assert_old_conditions(f, "Ready=False/WaitingForControlPlane "
                             "InfrastructureReady=False/WaitingForInfrastructure");

    fixture_patch_status(f, INFRASTRUCTURE, "initialization: {provisioned: true}");
    add_control_plane(f);
    fixture_run(f);
    assert_conditions(f, "InfrastructureReady=True ControlPlaneAvailable=False/NotAvailable");
    assert_counts(f, "controlPlane", "3 -1 -1 -1 -1");

    fixture_patch_status(f, CONTROL_PLANE, "initialization: {controlPlaneInitialized: true}");
    fixture_run(f);
    assert_conditions(f, "ControlPlaneAvailable=True/Available Available=True");
    assert_old_conditions(f, "Ready=True ControlPlaneReady=True");

    fixture_patch_status(f, CONTROL_PLANE,
                         "{replicas: 4, readyReplicas: 2, availableReplicas: 1, upToDateReplicas: "
                         "0, failureReason: Lost, failureMessage: no quorum, conditions: ["
                         " {type: Available, status: 'False', reason: NoQuorum, message: etcd},"
                         " {type: Ready, status: 'False', reason: not a word, severity: Error},"
                         " {type: RollingOut, status: 'True'}]}");
    fixture_run(f);
    assert_counts(f, "controlPlane", "3 4 2 1 0");
    assert_conditions(f, "ControlPlaneAvailable=False/NoQuorum Available=False RollingOut=True "
                         "ScalingUp=False ControlPlaneInitialized=True");
    assert_old_conditions(f, "Ready=False ControlPlaneReady=False InfrastructureReady=True");
    g_assert_cmpstr(
        tree_string(fixture_get(f, CLUSTER), "status.deprecated.v1beta1.failureMessage"), ==,
        "LabControlPlane lab: no quorum");

    fixture_delete(f, CONTROL_PLANE);
    fixture_run(f);
    assert_conditions(f, "ControlPlaneAvailable=False/ObjectDeleted RollingOut=False");
    assert_counts(f, "controlPlane", "-1 -1 -1 -1 -1");
}

static void the_older_contract_counts_the_unavailable(void)
{
    const char *text = "{spec: {replicas: 3}, status: {replicas: 4, readyReplicas: 3, "
                       "updatedReplicas: 1, unavailableReplicas: 1}}";
    json_auto_t *tree = yaml_parse(text, strlen(text), NULL);
    replica_counts counts = control_plane_counts_of(&(object_meta){tree}, CONTRACT_V1BETA1);
    g_assert_cmpint(counts.available.value, ==, 2);
    g_assert_cmpint(counts.up_to_date.value, ==, 1);
    tree_set(tree, "status.unavailableReplicas", NULL);
    counts = control_plane_counts_of(&(object_meta){tree}, CONTRACT_V1BETA1);
    g_assert_cmpint(counts.available.value, ==, 3);
}

static void machines_can_be_the_control_plane(void)
{
    g_autoptr(fixture) f = managed();
    fixture_patch_status(f, INFRASTRUCTURE, "initialization: {provisioned: true}");
    fixture_run(f);
    assert_conditions(f, "ControlPlaneAvailable=False ControlPlaneInitialized=False");
    assert_old_conditions(f, "ControlPlaneInitialized=False/MissingNodeRef ControlPlaneReady=");
    add_machine(f, "first", LABEL_CONTROL_PLANE ": ''");
    fixture_settle(f);
    assert_conditions(f, "ControlPlaneAvailable=True ControlPlaneMachinesReady=True/Ready "
                         "WorkerMachinesReady=True/NoReplicas Available=True");
    assert_counts(f, "controlPlane", "1 1 1 1 0");
    assert_counts(f, "workers", "-1 -1 -1 -1 -1");

    web_set_node_ready(f, "machine/first", "False");
    fixture_run(f);
    assert_conditions(f, "ControlPlaneAvailable=False ControlPlaneMachinesReady=False/NotReady");
}

static void a_control_plane_machine_tells_when_its_certificates_expire(void)
{
    static const char annotation[] = "machine." CLUSTER_GROUP "/certificates-expiry";
    g_autoptr(fixture) f = managed();
    fixture_apply(f,
                  "{apiVersion: " BOOTSTRAP_GROUP "/v1beta2, kind: LabConfig, metadata: {name: own,"
                  " annotations: {%s: '2031-01-01T00:00:00Z'}}, spec: {}}",
                  annotation);
    add_machine(f, "first", LABEL_CONTROL_PLANE ": ''");
    fixture_patch(f, "machine/first",
                  "spec: {bootstrap: {configRef: {apiGroup: " BOOTSTRAP_GROUP
                  ", kind: LabConfig, name: own}}}");
    fixture_run(f);
    g_assert_cmpstr(tree_string(fixture_get(f, "machine/first"), "status.certificatesExpiryDate"),
                    ==, "2031-01-01T00:00:00Z");
    web_annotate(f, "machine/first", annotation, "2030-06-01T02:00:00+02:00");
    fixture_run(f);
    g_assert_cmpstr(tree_string(fixture_get(f, "machine/first"), "status.certificatesExpiryDate"),
                    ==, "2030-06-01T00:00:00Z");
}

/* Owners */

static const json_t *owner_of(fixture *f, const char *object, const char *kind)
{
    return tree_find(tree_get(fixture_get(f, object), "metadata.ownerReferences"), "kind", kind);
}

static void a_bare_set_gives_its_templates_to_the_cluster(void)
{
    g_autoptr(fixture) f = web_new();
    add_bare_set(f);
    fixture_settle(f);
    g_assert_nonnull(owner_of(f, "LabMachineTemplate." INFRASTRUCTURE_GROUP "/v3", "Cluster"));
    g_assert_nonnull(owner_of(f, "LabConfigTemplate." BOOTSTRAP_GROUP "/join", "Cluster"));
    g_assert_null(owner_of(f, "LabMachineTemplate." INFRASTRUCTURE_GROUP "/v1", "Cluster"));
}

static void the_infrastructure_keeps_its_controller(void)
{
    g_autoptr(fixture) f = with_control_plane_provider();
    fixture_apply(f, "{apiVersion: v1, kind: ConfigMap, metadata: {name: maker}}");
    fixture_patch(f, INFRASTRUCTURE,
                  "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap,"
                  " name: maker, uid: %s, controller: true}]}",
                  tree_string(fixture_get(f, "configmap/maker"), "metadata.uid"));
    fixture_run(f);
    g_assert_true(tree_bool(owner_of(f, INFRASTRUCTURE, "ConfigMap"), "controller"));
    g_assert_nonnull(owner_of(f, INFRASTRUCTURE, "Cluster"));
}

static void a_control_plane_hands_what_it_made_to_the_machine(void)
{
    const char *instance = "LabMachine." INFRASTRUCTURE_GROUP "/first";
    g_autoptr(fixture) f = with_control_plane_provider();
    add_control_plane(f);
    add_machine(f, "first", LABEL_CONTROL_PLANE ": ''");
    fixture_patch(f, instance,
                  "metadata: {ownerReferences: [{apiVersion: controlplane." CLUSTER_GROUP
                  "/v1beta2, kind: LabControlPlane, name: lab, uid: %s}]}",
                  tree_string(fixture_get(f, CONTROL_PLANE), "metadata.uid"));
    fixture_run(f);
    g_assert_nonnull(owner_of(f, instance, "Machine"));
    g_assert_null(owner_of(f, instance, "LabControlPlane"));
}

/* The kubeconfig Secret */

static void set_ca(fixture *f, const char *certificate, const char *key)
{
    json_auto_t *secret = json_pack("{ss ss s{ss}}", "apiVersion", "v1", "kind", "Secret",
                                    "metadata", "name", "lab-ca");
    secret_set(secret, "tls.crt", certificate);
    secret_set(secret, "tls.key", key);
    g_autofree char *text = tree_dump(secret);
    fixture_apply(f, "%s", text);
    fixture_run_for(f, MINUTES(2));
}

static fixture *with_endpoint(void)
{
    fixture *f = managed();
    fixture_patch(f, CLUSTER, "spec: {controlPlaneEndpoint: {host: 'fd00::1', port: 6443}}");
    fixture_run(f);
    return f;
}

static const char *kubeconfig_text(arena *memory, fixture *f)
{
    return secret_get(memory, fixture_get(f, KUBECONFIG), "value", NULL);
}

static void assert_signed_admin(const char *text, const key_pair *ca, instant valid_at)
{
    g_autoptr(arena) memory = arena_new();
    json_auto_t *kubeconfig = yaml_parse(text, strlen(text), NULL);
    g_assert_cmpstr(
        tree_string(json_array_get(tree_get(kubeconfig, "clusters"), 0), "cluster.server"), ==,
        "https://[fd00::1]:6443");
    json_auto_t *user = json_pack(
        "{sO}", "data", tree_get(json_array_get(tree_get(kubeconfig, "users"), 0), "user"));
    g_autoptr(X509) certificate =
        pem_certificate(secret_get(memory, user, "client-certificate-data", NULL));
    g_autoptr(EVP_PKEY) key = pem_key(secret_get(memory, user, "client-key-data", NULL));
    g_autoptr(EVP_PKEY) ca_key = pem_key(ca->key);
    char subject[80];
    g_assert_cmpstr(X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof subject),
                    ==, "/O=system:masters/CN=kubernetes-admin");
    g_assert_cmpint(X509_check_private_key(certificate, key), ==, 1);
    g_assert_cmpint(X509_verify(certificate, ca_key), ==, 1);
    g_assert_cmpuint(X509_get_extended_key_usage(certificate), ==, XKU_SSL_CLIENT);
    time_t when = valid_at / SECONDS(1);
    g_assert_cmpint(X509_cmp_time(X509_get0_notBefore(certificate), &when), <, 0);
    g_assert_cmpint(X509_cmp_time(X509_get0_notAfter(certificate), &when), >, 0);
}

/* drover is stopped meanwhile, as months of polling take long to simulate. */
static void come_back_after(fixture *f, GTimeSpan absence)
{
    simulation_stop(fixture_simulation(f));
    fixture_run_for(f, absence);
    run_as_manager(f);
    fixture_run(f);
}

static void the_kubeconfig_is_made_and_renewed(void)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(fixture) f = with_endpoint();
    g_auto(key_pair) ca = key_pair_issue("ca", fixture_now(f));
    set_ca(f, ca.certificate, NULL);
    g_assert_null(fixture_get(f, KUBECONFIG));
    set_ca(f, ca.certificate, ca.key);
    const char *first = kubeconfig_text(memory, f);
    assert_signed_admin(first, &ca, fixture_now(f));
    g_assert_nonnull(owner_of(f, KUBECONFIG, "Cluster"));

    come_back_after(f, DAYS(182));
    g_assert_cmpstr(kubeconfig_text(memory, f), ==, first);
    fixture_run_for(f, DAYS(1));
    assert_signed_admin(kubeconfig_text(memory, f), &ca, fixture_now(f) + DAYS(364));
}

static void a_supplied_kubeconfig_is_never_replaced(void)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(fixture) f = with_endpoint();
    g_auto(key_pair) ca = key_pair_issue("ca", fixture_now(f));
    set_ca(f, ca.certificate, ca.key);
    const char *first = kubeconfig_text(memory, f);
    fixture_patch(f, KUBECONFIG, "metadata: {ownerReferences: null}");
    come_back_after(f, DAYS(200));
    g_assert_cmpstr(kubeconfig_text(memory, f), ==, first);
    g_assert_cmpint(admin_kubeconfig_renewal_time("users: [{user: {token: any}}]"), ==, 0);
    g_assert_cmpint(admin_kubeconfig_renewal_time("users: [{user: {client-certificate-data: x}}]"),
                    ==, 0);
    g_assert_cmpint(admin_kubeconfig_renewal_time("{"), ==, 0);
}

static void a_faulty_ca_is_reported(void)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(fixture) f = with_endpoint();
    g_auto(key_pair) ca = key_pair_issue("ca", fixture_now(f));
    g_auto(key_pair) other = key_pair_issue("other", fixture_now(f));
    set_ca(f, "junk", ca.key);
    assert_conditions(f, "Settled=False/InvalidClusterCA");
    assert_message_has(f, "Settled", "tls.crt holds no certificate");
    set_ca(f, ca.certificate, other.key);
    assert_message_has(f, "Settled", "tls.key is not the key of tls.crt");
    g_assert_null(fixture_get(f, KUBECONFIG));

    set_ca(f, ca.certificate, ca.key);
    const char *first = kubeconfig_text(memory, f);
    set_ca(f, other.certificate, other.key);
    come_back_after(f, DAYS(200));
    assert_message_has(f, "Settled", "another CA signed");
    g_assert_cmpstr(kubeconfig_text(memory, f), ==, first);
}

static void a_provider_or_a_command_needs_no_kubeconfig_made(void)
{
    g_autoptr(fixture) f = with_control_plane_provider();
    g_auto(key_pair) ca = key_pair_issue("ca", fixture_now(f));
    set_ca(f, ca.certificate, ca.key);
    g_assert_null(fixture_get(f, KUBECONFIG));
    fixture_restart(f);
    fixture_patch(f, CLUSTER, "spec: {controlPlaneRef: null}");
    fixture_settle(f);
    g_assert_null(fixture_get(f, KUBECONFIG));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_cluster_with_no_workers_is_available);
    ADD_TEST(every_worker_is_counted_once);
    ADD_TEST(scaling_shows_until_it_is_done);
    ADD_TEST(a_rollout_shows_until_it_is_done);
    ADD_TEST(remediation_shows_until_it_is_done);
    ADD_TEST(a_deleted_cluster_is_not_available);
    ADD_TEST(a_large_rollout_seldom_wakes_or_writes_the_cluster);
    ADD_TEST(many_groups_are_counted_in_the_end);
    ADD_TEST(a_cluster_whose_api_server_is_down_is_not_available);
    ADD_TEST(the_wrong_workload_cluster_is_not_available);
    for (size_t i = 0; i < G_N_ELEMENTS(gate_cases); i++)
        g_test_add_data_func(gate_cases[i].name, &gate_cases[i], test_gate);
    ADD_TEST(a_control_plane_that_its_provider_guards_is_left_to_it);
    ADD_TEST(the_providers_are_mirrored);
    ADD_TEST(the_older_contract_counts_the_unavailable);
    ADD_TEST(machines_can_be_the_control_plane);
    ADD_TEST(a_control_plane_machine_tells_when_its_certificates_expire);
    ADD_TEST(a_control_plane_hands_what_it_made_to_the_machine);
    ADD_TEST(a_bare_set_gives_its_templates_to_the_cluster);
    ADD_TEST(the_infrastructure_keeps_its_controller);
    ADD_TEST(the_kubeconfig_is_made_and_renewed);
    ADD_TEST(a_supplied_kubeconfig_is_never_replaced);
    ADD_TEST(a_faulty_ca_is_reported);
    ADD_TEST(a_provider_or_a_command_needs_no_kubeconfig_made);
    return g_test_run();
}
