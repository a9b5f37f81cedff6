#include <string.h>

#include "api/core/machine.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "base/patch.h"
#include "providers/fake/internal.h"

#define ANNOTATION_LAUNCHED "drover/simulated-launch"

void fake_report_ready(object_meta *object)
{
    tree_set(object->tree, "status.ready", json_true());
    tree_set(object->tree, "status.initialization.provisioned", json_true());
}

bool fake_is_broken(const object_meta *object)
{
    g_autofree char *spec = tree_dump(tree_get(object->tree, "spec"));
    return spec != NULL && strstr(spec, "broken") != NULL;
}

const char *fake_host_name(reconcile_context *ctx, const object_meta *object)
{
    if (g_str_equal(object->namespace, "default"))
        return object->name;
    return arena_printf(ctx_arena(ctx), "%s.%s", object->name, object->namespace);
}

/* Secrets, and the objects that they belong to */

/* One set of keys serves as bootstrap data and as a login. */
static json_t *secret_values(const char *name)
{
    return json_pack("{ss so ss}", "format", "cloud-config", "value",
                     json_sprintf("#cloud-config\n# Simulated bootstrap data of %s.\n", name),
                     "clientSecret", "simulated");
}

static void make_up_secret(reconcile_context *ctx, const object_meta *owner, const char *namespace,
                           const char *name)
{
    if (ctx_get_in(ctx, &secret_kind, namespace, name) != NULL)
        return;
    object_meta *secret = object_new(ctx_arena(ctx), &secret_kind, namespace, name);
    meta_set_label(secret, LABEL_CLUSTER, meta_label(owner, LABEL_CLUSTER));
    meta_set_annotation(secret, ANNOTATION_SIMULATED, "true");
    if (g_str_equal(namespace, owner->namespace))
        meta_set_owner(secret, owner, true);
    tree_set(secret->tree, "stringData", secret_values(name));
    ctx_create(ctx, secret);
}

/* Manifests usually leave out the Secret with the password, and a simulated cloud accepts any. */
static reconcile_result reconcile_identity(reconcile_context *ctx, void *record)
{
    const object_meta *identity = record;
    namespaced_name secret = provider_kind_of(identity->kind)->login_secret(record);
    if (secret.name != NULL)
        make_up_secret(ctx, identity, secret.namespace, secret.name);
    return result_settled();
}

controller fake_identity_controller(const api_kind *kind)
{
    return (controller){.name = FAKE_PROVIDER, .kind = kind, .reconcile = reconcile_identity};
}

json_t *fake_recall(const json_t *secret)
{
    if (annotation_of(secret, ANNOTATION_SIMULATED) == NULL)
        return NULL;
    return json_pack("{so}", "stringData", secret_values(tree_string(secret, "metadata.name")));
}

static reconcile_result reconcile_bootstrap(reconcile_context *ctx, void *record)
{
    object_meta *config = record;
    if (config->deleting || tree_string(config->tree, "status.dataSecretName") != NULL)
        return result_settled();

    make_up_secret(ctx, config, config->namespace, config->name);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    tree_set_string(config->tree, "status.dataSecretName", config->name);
    tree_set(config->tree, "status.ready", json_true());
    tree_set(config->tree, "status.initialization.dataSecretCreated", json_true());
    return result_settled();
}

/* Infrastructure machines */

static reconcile_result retire_machine(reconcile_context *ctx, object_meta *infra,
                                       const fake_instance *instance)
{
    if (meta_has_finalizer(infra, FAKE_FINALIZER)) {
        if (!ctx_reached(ctx, infra->deleted + SHUTDOWN_TIME))
            return result_waiting(ctx, "InstanceStopping", "the instance is shutting down");
        fake_act(ctx, "Terminate", instance);
    }
    meta_remove_finalizer(infra, FAKE_FINALIZER);
    return result_settled();
}

static void launch_machine(reconcile_context *ctx, object_meta *infra, fake_instance *instance)
{
    meta_add_finalizer(infra, FAKE_FINALIZER);
    ctx_checkpoint(ctx);
    instance->launched = ctx_now(ctx);
    fake_act(ctx, "Launch", instance);
    meta_set_annotation(infra, ANNOTATION_LAUNCHED, instant_format(instance->launched).text);
    tree_set_string(infra->tree, "spec.providerID", instance->provider_id);
    instance->provider_id = tree_string(infra->tree, "spec.providerID");
}

static reconcile_result reconcile_machine(reconcile_context *ctx, void *record)
{
    object_meta *infra = record;
    provider_report report = provider_read(ctx_arena(ctx), infra, ROLE_MACHINE, CONTRACT_ANY);
    fake_instance instance = {
        .group = infra->name,
        .node_name = fake_host_name(ctx, infra),
        .provider_id = report.provider_id != NULL
                           ? report.provider_id
                           : arena_printf(ctx_arena(ctx), "simulated:///%s", infra->uid),
        .launched = instant_parse(meta_annotation(infra, ANNOTATION_LAUNCHED)),
    };
    if (infra->deleting)
        return retire_machine(ctx, infra, &instance);
    if (report.done)
        return result_settled();

    const machine *owner = ctx_get(ctx, &machine_kind, meta_owner(infra, &machine_kind).name);
    if (owner == NULL || owner->spec.data_secret_name == NULL)
        return result_waiting(ctx, "WaitingForMachine",
                              "it has no Machine with bootstrap data yet");
    if (instance.launched == 0)
        launch_machine(ctx, infra, &instance);
    if (!ctx_reached(ctx, instance.launched + BOOT_TIME))
        return result_waiting(ctx, "InstanceBooting", "the instance is booting");

    instance.version = owner->spec.version;
    instance.is_broken = fake_is_broken(infra);
    fake_act(ctx, "Boot", &instance);
    fake_report_ready(infra);
    return result_settled();
}

/* Clusters and control planes. Some kinds are both, so each reports as both. */

static reconcile_result reconcile_cluster(reconcile_context *ctx, void *record)
{
    object_meta *cluster = record;
    if (cluster->deleting)
        return result_settled();
    const json_t *fields = fake_cluster_fields(ctx, cluster);
    if (fields == NULL)
        return result_incomplete(ctx);

    json_auto_t *additions = json_pack("{sO* sO*}", "spec", tree_get(fields, "spec"), "status",
                                       tree_get(fields, "status"));
    patch_apply(cluster->tree, additions);
    fake_report_ready(cluster);
    tree_set(cluster->tree, "status.initialized", json_true());
    tree_set(cluster->tree, "status.initialization.controlPlaneInitialized", json_true());
    tree_set(cluster->tree, "status.externalManagedControlPlane", json_true());
    tree_set_string(cluster->tree, "status.version", tree_string(cluster->tree, "spec.version"));
    return result_settled();
}

controller fake_controller(const api_kind *kind, provider_role role)
{
    static reconcile_result (*const reconcilers[])(reconcile_context *, void *) = {
        [ROLE_BOOTSTRAP] = reconcile_bootstrap,   [ROLE_MACHINE] = reconcile_machine,
        [ROLE_POOL] = fake_reconcile_pool,        [ROLE_CLUSTER] = reconcile_cluster,
        [ROLE_CONTROL_PLANE] = reconcile_cluster,
    };
    return (controller){FAKE_PROVIDER, kind, reconcilers[role]};
}
