/* AWSMachineTemplate: tells the autoscaler what one machine offers, and people of instances that
 * have lost their object. */
#include "api/core/machine_deployment.h"
#include "api/names.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/ingredients.h"
#include "providers/aws/controllers/strays.h"

static void report_capacity(const aws_scope *scope, aws_machine_template *own)
{
    arena *memory = pass_arena(scope->p);
    ec2_type type;
    if (own->cpus != NULL || !is_given(own->instance_type) ||
        !is_settled(ec2_describe_type(&scope->aws, own->instance_type, &type)))
        return;
    own->cpus = arena_printf(memory, "%d", type.cpus);
    own->memory = arena_printf(memory, "%dMi", type.memory_mib);
    own->architecture = type.is_arm ? "arm64" : "amd64";
    own->operating_system = "linux";
    if (type.nvidia_gpus > 0)
        aws_template_set_gpus(own, type.nvidia_gpus);
}

/* Returns whether there are any. */
static bool report_strays(const aws_scope *scope)
{
    pass *p = scope->p;
    instance_list strays;
    if (!is_settled(strays_find(scope, "*", POLL_IDLE, &strays)))
        return false;
    condition found = {CONDITION_ACCOUNTED_FOR, truth_of(strays.count == 0), "StrayInstances",
                       .severity = "Warning"};
    if (strays.count > 0) {
        found.message = strays_describe(scope, strays);
        pass_event(p, true, found.reason, "%s", found.message);
        strays_find(scope, "*", POLL_GROUP, &strays);
    }
    condition_set(scope->own, CONDITIONS_OLD_FORM, found, pass_now(p));
    return strays.count > 0;
}

/* An old state that an operator has accepted knows nothing of later launches. Once a deployment has
 * adopted as many of them as it wants, the rest are its surplus. */
static verdict remove_surplus(pass *p, const aws_machine_template *own, cluster_view cluster)
{
    verdict state = verdict_settled();
    if (meta_annotation(pass_open(p, cluster.object), ANNOTATION_ACCEPT_STATE) == NULL)
        return state;
    summary_list deployments = pass_scan_all(p, &machine_deployment_kind);
    list_each(each, deployments) {
        const machine_deployment *user = pass_open(p, each);
        if (g_strcmp0(user->spec.template.spec.infrastructure.name, own->meta.name) == 0 &&
            g_strcmp0(user->spec.cluster_name, cluster.object->name) == 0 && !user->paused &&
            meta_annotation(&user->meta, ANNOTATION_PAUSED) == NULL &&
            user->status.available >= int_or(user->spec.replicas, 1))
            state = either(state, strays_remove(p, cluster, each->name));
    }
    return state;
}

static verdict reconcile(pass *p, void *record)
{
    aws_machine_template *own = record;
    const char *owner = meta_owner(&own->meta, &cluster_kind).name;
    cluster_view cluster =
        cluster_named(p, owner != NULL ? owner : meta_label(&own->meta, LABEL_CLUSTER));
    aws_scope scope;
    if (cluster.traits->provisioned && !cluster.traits->paused && !own->meta.deleting &&
        is_settled(scope_open(p, &own->meta, cluster, &scope))) {
        report_capacity(&scope, own);
        if (report_strays(&scope))
            return remove_surplus(p, own, cluster);
    }
    return verdict_settled();
}

static verdict failure_domains(pass *p, const void *template, const char *cluster_name,
                               json_t *names)
{
    aws_machine *sample = (aws_machine *)provider_clone(pass_arena(p), template, "sample");
    aws_scope scope;
    verdict state = scope_open(p, &sample->meta, cluster_named(p, cluster_name), &scope);
    return is_settled(state) ? resolve_machine_zones(&scope, sample, names) : state;
}

const controller aws_template_controller = {
    .name = "awsmachinetemplate",
    .kind = &aws_machine_template_kind,
    .reconcile = reconcile,
    .account = &aws_account,
    .failure_domains = failure_domains,
};
