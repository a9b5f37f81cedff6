/* A Cluster is written many times while its fleet grows. If each write woke each new machine, the
 * work would grow with the square of the fleet. */
#include "fixture.h"

static const char manifests[] =
    "apiVersion: cluster.x-k8s.io/v1beta2\n"
    "kind: Cluster\n"
    "metadata: {name: shop}\n"
    "spec: {controlPlaneEndpoint: {host: shop.example, port: 6443}}\n"
    "---\n"
    "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\n"
    "kind: KubeadmConfigTemplate\n"
    "metadata: {name: web}\n"
    "spec: {template: {spec: {preKubeadmCommands: [date]}}}\n"
    "---\n"
    "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\n"
    "kind: DockerMachineTemplate\n"
    "metadata: {name: web}\n"
    "spec: {template: {spec: {customImage: stable}}}\n"
    "---\n"
    "apiVersion: cluster.x-k8s.io/v1beta2\n"
    "kind: MachineDeployment\n"
    "metadata: {name: web}\n"
    "spec:\n"
    "  clusterName: shop\n"
    "  replicas: %d\n"
    "  selector: {}\n"
    "  template:\n"
    "    spec:\n"
    "      clusterName: shop\n"
    "      version: v1.33.5\n"
    "      bootstrap:\n"
    "        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate,\n"
    "                    name: web}\n"
    "      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io,\n"
    "                          kind: DockerMachineTemplate, name: web}\n";

static guint64 reconciles_for_a_write_to_the_cluster(int booting_machines)
{
    g_autoptr(fixture) rig = fixture_new(1);
    fixture_apply(rig, manifests, booting_machines);
    fixture_run_for(rig, SECONDS(15));
    g_assert_cmpuint(fixture_count(rig, "secrets"), ==, booting_machines);
    g_assert_cmpuint(fixture_count(rig, "nodes"), ==, 0);

    const engine *running = fixture_simulation(rig)->running;
    guint64 before = engine_get_stats(running).reconciles;
    fixture_patch(rig, "cluster/shop", "metadata: {annotations: {note: any}}");
    fixture_run_for(rig, SECONDS(1));
    return engine_get_stats(running).reconciles - before;
}

static void test_cluster_wakes_no_machine(void)
{
    guint64 with_few = reconciles_for_a_write_to_the_cluster(2);
    g_assert_cmpuint(with_few, >, 0);
    g_assert_cmpuint(reconciles_for_a_write_to_the_cluster(20), ==, with_few);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/a-write-wakes-no-booting-machine", test_cluster_wakes_no_machine);
    return g_test_run();
}
