/* AWSMachineTemplate: tells the autoscaler what one machine offers, and people of instances that
 * have lost their object. */
#include "api/core/machine_deployment.h"
#include "api/names.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/resolved_references.h"
#include "providers/aws/controllers/strays.h"

static void report_capacity(const aws_scope *scope, aws_machine_template *obj)
{
    arena *memory = ctx_arena(scope->ctx);
    ec2_type type;
    if (obj->cpus != NULL || !is_nonempty(obj->instance_type) ||
        !is_settled(ec2_describe_type(&scope->aws, obj->instance_type, &type)))
        return;
    obj->cpus = arena_printf(memory, "%d", type.cpus);
    obj->memory = arena_printf(memory, "%dMi", type.memory_mib);
    obj->architecture = type.is_arm ? "arm64" : "amd64";
    obj->operating_system = "linux";
    if (type.nvidia_gpus > 0)
        aws_template_set_gpus(obj, type.nvidia_gpus);
}

/* Returns whether the cluster has stray instances. */
static bool report_strays(const aws_scope *scope)
{
    reconcile_context *ctx = scope->ctx;
    instance_list strays;
    if (!is_settled(strays_find(scope, "*", POLL_IDLE, &strays)))
        return false;
    condition found = {CONDITION_ACCOUNTED_FOR, condition_status_of(strays.count == 0),
                       "StrayInstances", .severity = "Warning"};
    if (strays.count > 0) {
        found.message = strays_describe(scope, strays);
        ctx_event(ctx, true, found.reason, "%s", found.message);
        strays_find(scope, "*", POLL_GROUP, &strays);
    }
    condition_set(scope->obj, CONDITIONS_OLD_FORM, found, ctx_now(ctx));
    return strays.count > 0;
}

/* An old state that an operator has accepted knows nothing of later launches. Once a deployment has
 * adopted as many of them as it wants, the rest are its surplus. */
static reconcile_result remove_surplus(reconcile_context *ctx, const aws_machine_template *obj,
                                       cluster_view cluster)
{
    reconcile_result state = result_settled();
    if (meta_annotation(ctx_open(ctx, cluster.object), ANNOTATION_ACCEPT_STATE) == NULL)
        return state;
    summary_list deployments = ctx_scan_all(ctx, &machine_deployment_kind);
    list_each(each, deployments) {
        const machine_deployment *user = ctx_open(ctx, each);
        if (g_strcmp0(user->spec.template.spec.infrastructure.name, obj->meta.name) == 0 &&
            g_strcmp0(user->spec.cluster_name, cluster.object->name) == 0 && !user->paused &&
            meta_annotation(&user->meta, ANNOTATION_PAUSED) == NULL &&
            user->status.available >= int_or(user->spec.replicas, 1))
            state = first_unsettled(state, strays_remove(ctx, cluster, each->name));
    }
    return state;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    aws_machine_template *obj = record;
    const char *owner = meta_owner(&obj->meta, &cluster_kind).name;
    cluster_view cluster =
        cluster_named(ctx, owner != NULL ? owner : meta_label(&obj->meta, LABEL_CLUSTER));
    aws_scope scope;
    if (cluster.indexed->provisioned && !cluster.indexed->paused && !obj->meta.deleting &&
        is_settled(scope_open(ctx, &obj->meta, cluster, &scope))) {
        report_capacity(&scope, obj);
        if (report_strays(&scope))
            return remove_surplus(ctx, obj, cluster);
    }
    return result_settled();
}

static reconcile_result failure_domains(reconcile_context *ctx, const void *template,
                                        const char *cluster_name, json_t *names)
{
    aws_machine *sample = (aws_machine *)provider_clone(ctx_arena(ctx), template, "sample");
    aws_scope scope;
    reconcile_result state =
        scope_open(ctx, &sample->meta, cluster_named(ctx, cluster_name), &scope);
    return is_settled(state) ? resolve_machine_zones(&scope, sample, names) : state;
}

static void size_of(reconcile_context *ctx, const void *template, const char *cluster_name,
                    machine_size *size)
{
    aws_machine *sample = (aws_machine *)provider_clone(ctx_arena(ctx), template, "sample");
    aws_scope scope;
    if (is_settled(scope_open(ctx, &sample->meta, cluster_named(ctx, cluster_name), &scope)))
        *size = scope_machine_size(&scope, sample->instance.type);
}

const controller aws_template_controller = {
    .name = "awsmachinetemplate",
    .kind = &aws_machine_template_kind,
    .reconcile = reconcile,
    .account = &aws_account,
    .failure_domains = failure_domains,
    .machine_size = size_of,
};
