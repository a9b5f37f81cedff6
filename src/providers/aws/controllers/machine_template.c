/* AWSMachineTemplate: tells the autoscaler what one machine offers, and people of instances that
 * have lost their object. */
#include "controllers/adoption.h"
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

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    aws_machine_template *obj = record;
    cluster_view cluster;
    aws_scope scope;
    instance_list strays;
    if (!template_is_in_use(ctx, &obj->meta, &cluster) ||
        !is_settled(scope_open(ctx, &obj->meta, cluster, &scope)))
        return result_settled();
    report_capacity(&scope, obj);
    if (!is_settled(strays_find(&scope, "*", POLL_IDLE, &strays)))
        return result_settled();
    report_strays(ctx, &obj->meta, strays.count > 0 ? strays_describe(&scope, strays) : NULL);
    if (strays.count == 0)
        return result_settled();
    strays_find(&scope, "*", POLL_GROUP, &strays);
    return remove_surplus_strays(ctx, &obj->meta, cluster);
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
