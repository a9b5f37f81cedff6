/* AWSMachineTemplate: tells the autoscaler what one machine offers, and people of instances that
 * have lost their object. */
#include <string.h>

#include "api/core/machine_set.h"
#include "api/names.h"
#include "controllers/adoption.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/controllers/bootstrap_data.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/image.h"
#include "providers/aws/controllers/strays.h"
#include "providers/aws/controllers/subnets.h"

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

static const machine_set_indexed_fields *fields_of(const summary *set)
{
    return set->indexed;
}

/* A MachineSet of this template that no later one has superseded, or NULL. */
static const summary *current_user(const aws_scope *scope, const char *cluster_name)
{
    summary_list sets =
        ctx_scan_labelled(scope->ctx, &machine_set_kind, LABEL_CLUSTER, cluster_name);
    const summary *user = NULL;
    list_each(each, sets) {
        object_ref used = fields_of(each)->template.spec.infrastructure;
        if (ref_kind(used) != scope->obj->kind || !g_str_equal(used.name, scope->obj->name) ||
            (user != NULL && strcmp(user->name, each->name) < 0))
            continue;
        bool is_superseded = false;
        list_each(other, sets)
            is_superseded |= each->controller_uid != NULL &&
                             g_strcmp0(other->controller_uid, each->controller_uid) == 0 &&
                             fields_of(other)->revision > fields_of(each)->revision;
        user = is_superseded ? user : each;
    }
    return user;
}

/* Whether another MachineSet of the same deployment still has Machines. */
static bool is_rolling_out(const aws_scope *scope, const char *cluster_name, const summary *set)
{
    summary_list sets =
        ctx_scan_labelled(scope->ctx, &machine_set_kind, LABEL_CLUSTER, cluster_name);
    list_each(other, sets) {
        if (other != set && set->controller_uid != NULL &&
            g_strcmp0(other->controller_uid, set->controller_uid) == 0 &&
            ctx_scan_controlled(scope->ctx, &machine_kind, other->uid).count > 0)
            return true;
    }
    return false;
}

static void report_images(const aws_scope *scope, const char *cluster_name)
{
    const summary *set = current_user(scope, cluster_name);
    if (set == NULL) {
        meta_set_annotation(scope->obj, ANNOTATION_STATUS_NOTES, NULL);
        return;
    }
    const char *owner = scope_owner_tag(scope, nonempty_or(fields_of(set)->deployment, set->name));
    instance_list fleet = {0};
    if (!is_settled(ec2_find_tagged(&scope->aws, TAG_OWNER, scope_owner_tag(scope, "*"), POLL_IDLE,
                                    &fleet)))
        return;

    /* The list may be minutes old, so an instance counts only while it has its object. */
    json_auto_t *in_use = json_object();
    for (const ec2_instance *each = fleet.items; each < fleet.items + fleet.count; each++) {
        if (tree_is(each->tags, TAG_OWNER, owner) &&
            ctx_scan_key(scope->ctx, &aws_machine_kind, each->id).count > 0)
            json_object_set(in_use, each->image_id, json_true());
    }
    const aws_machine *sample =
        (aws_machine *)provider_clone(ctx_arena(scope->ctx), scope->obj, "sample");
    const machine_spec *spec = &fields_of(set)->template.spec;
    report_image(scope, (image_request){&sample->instance, sample->instance.type, spec}, in_use,
                 is_rolling_out(scope, cluster_name, set), NULL);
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
    report_images(&scope, cluster.object->name);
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

static reconcile_result check_bootstrap_data(reconcile_context *ctx, const void *template,
                                             const machine_spec *spec)
{
    aws_machine *sample = (aws_machine *)provider_clone(ctx_arena(ctx), template, "sample");
    aws_scope scope;
    bootstrap_data data;
    reconcile_result state =
        scope_open(ctx, &sample->meta, cluster_named(ctx, spec->cluster_name), &scope);
    return is_settled(state) ? aws_bootstrap_data_of(&scope, &sample->instance, spec, &data)
                             : state;
}

const controller aws_template_controller = {
    .name = "awsmachinetemplate",
    .kind = &aws_machine_template_kind,
    .reconcile = reconcile,
    .account = &aws_account,
    .failure_domains = failure_domains,
    .machine_size = size_of,
    .check_bootstrap_data = check_bootstrap_data,
};
