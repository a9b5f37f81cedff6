/* AWSMachineTemplate: tells the autoscaler what one machine offers, and people of instances that
 * have lost their object. Nothing waits for either. */
#include <string.h>

#include "api/names.h"
#include "cloud/aws/catalogue.h"
#include "cloud/aws/ec2.h"
#include "control/aws/controllers.h"
#include "control/aws/ingredients.h"

enum {
    MOST_NAMED = 20
};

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

static bool has_object(pass *p, const ec2_instance *instance)
{
    const char *tag = tree_string(instance->tags, AWS_TAG_MACHINE);
    const char *name = tag != NULL ? strchr(tag, '/') : NULL;
    return pass_scan_key(p, &aws_machine_kind, instance->id).count > 0 ||
           (name != NULL && pass_peek(p, &machine_kind, name + 1) != NULL);
}

static void report_strays(const aws_scope *scope)
{
    pass *p = scope->p;
    const char *owners = scope_owner_tag(scope, "*");
    instance_list fleet;
    if (!is_settled(ec2_find_tagged(&scope->aws, TAG_OWNER, owners, POLL_IDLE, &fleet)))
        return;
    g_autoptr(GString) ids = g_string_new(NULL);
    size_t strays = 0;
    for (size_t i = 0; i < fleet.count; i++) {
        if (!has_object(p, &fleet.items[i]) && strays++ < MOST_NAMED)
            g_string_append_printf(ids, " %s", fleet.items[i].id);
    }
    condition found = {CONDITION_ACCOUNTED_FOR, truth_of(strays == 0), "StrayInstances",
                       .severity = "Warning"};
    if (strays > 0) {
        found.message =
            arena_printf(pass_arena(p), "%zu in %s carry drover's tags but have no object:%s",
                         strays, scope->aws.region, ids->str);
        pass_event(p, true, found.reason, "%s", found.message);
        ec2_find_tagged(&scope->aws, TAG_OWNER, owners, POLL_GROUP, &fleet);
    }
    condition_set(scope->own, CONDITIONS_OLD_FORM, found, pass_now(p));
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
        report_strays(&scope);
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
    .failure_domains = failure_domains,
};
