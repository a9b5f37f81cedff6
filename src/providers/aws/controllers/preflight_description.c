/* Describes pools and deployments for the preflight, from what their controllers would launch. */
#include <string.h>

#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/image.h"
#include "providers/aws/controllers/machine.h"
#include "providers/aws/controllers/managed_pool.h"
#include "providers/aws/controllers/pool.h"
#include "providers/aws/controllers/preflight.h"
#include "providers/aws/controllers/resolved_references.h"
#include "providers/aws/controllers/subnets.h"

static const record_field launch_fields[] = {
    FIELD(aws_launch, access, "access"),
    FIELD(aws_launch, account, "account"),
    FIELD(aws_launch, object, "object"),
    FIELD(aws_launch, cluster, "cluster"),
    FIELD(aws_launch, is_pool, "isPool"),
    FIELD(aws_launch, refusal_reason, "refusalReason"),
    FIELD(aws_launch, refusal, "refusal"),
    FIELD(aws_launch, image, "image"),
    FIELD(aws_launch, profile, "profile"),
    FIELD(aws_launch, types, "types"),
    FIELD(aws_launch, has_overrides, "hasOverrides"),
    FIELD(aws_launch, subnets, "subnets"),
    FIELD(aws_launch, names_subnets, "namesSubnets"),
    FIELD(aws_launch, security_groups, "securityGroups"),
    FIELD(aws_launch, own_security_groups, "ownSecurityGroups"),
    FIELD(aws_launch, is_spot, "isSpot"),
    FIELD(aws_launch, splits_purchase, "splitsPurchase"),
    FIELD(aws_launch, is_reserved, "isReserved"),
    FIELD(aws_launch, former_types, "formerTypes"),
    FIELD(aws_launch, former_subnets, "formerSubnets"),
    FIELD(aws_launch, run, "run"),
    FIELD(aws_launch, create_template, "createTemplate"),
    FIELD(aws_launch, add_version, "addVersion"),
    FIELD(aws_launch, group, "group"),
    FIELD(aws_launch, has_group, "hasGroup"),
    FIELD(aws_launch, nodegroup, "nodegroup"),
    FIELD(aws_launch, eks_cluster, "eksCluster"),
    FIELD(aws_launch, lacks_template, "lacksTemplate"),
    FIELD(aws_launch, upgrades, "upgrades"),
    FIELD(aws_launch, has_several_zones, "hasSeveralZones"),
    FIELD(aws_launch, secret_backend, "secretBackend"),
};
const record_type aws_launch_record = RECORD_TYPE(aws_launch, launch_fields);

static const char *title_of(arena *memory, const object_meta *obj)
{
    return arena_text(memory, object_title(obj->kind, obj->namespace, obj->name));
}

static void add_distinct(json_t *array, const char *text)
{
    if (is_nonempty(text) && !tree_contains(array, text))
        json_array_append_new(array, json_string(text));
}

/* What pools and deployments have in common. `resolved` is the result of their look-ups. */
static aws_launch launch_of(const aws_scope *scope, const object_meta *obj,
                            const aws_instance_spec *spec, const launch_facts *facts,
                            reconcile_result resolved)
{
    arena *memory = ctx_arena(scope->ctx);
    bool has_failed = resolved.state == RESULT_FAILED;
    return (aws_launch){
        .access = scope->aws.tree,
        .account = scope->account,
        .object = title_of(memory, obj),
        .cluster = title_of(memory, &scope->cluster->meta),
        .refusal_reason = has_failed ? resolved.reason : NULL,
        .refusal = has_failed ? resolved.message : NULL,
        .image = nonempty_or(facts->image_id, NULL),
        .profile = nonempty_or(spec->profile, NULL),
        .types = arena_tree(memory, json_pack("[s*]", nonempty_or(spec->type, NULL))),
        .security_groups = facts->security_groups,
        .own_security_groups = spec->security_groups,
        .is_spot = aws_instance_is_spot(spec),
        .is_reserved = is_nonempty(spec->reservation_id) ||
                       g_strcmp0(spec->market, "CapacityBlock") == 0 ||
                       g_strcmp0(spec->reservation_preference, "CapacityReservationsOnly") == 0,
        .former_types = arena_tree(memory, json_array()),
    };
}

/* Pools */

/* Auto Scaling tries a launch in the caller's name whenever a group gets a new template version. */
static void add_pool_calls(const aws_scope *scope, const template_content *content,
                           const launch_template *template, const char *name,
                           const json_t *own_tags, aws_launch *launch)
{
    arena *memory = ctx_arena(scope->ctx);
    json_t *data = arena_tree(memory, template_data(content));
    if (template == NULL) {
        launch->create_template = arena_tree(
            memory, json_pack("{ss sO}", "LaunchTemplateName", name, "LaunchTemplateData", data));
        launch_data_add_tags(launch->create_template, "launch-template",
                             scope_tags(scope, own_tags, scope->obj->name));
    } else {
        launch->add_version =
            arena_tree(memory, json_pack("{ss sO}", "LaunchTemplateId", template->id,
                                         "LaunchTemplateData", data));
    }
    if (launch->image == NULL)
        return;
    launch->run = arena_tree(memory, tree_copy(data));
    json_object_update_new(launch->run, json_pack("{si si sO* sO*}", "MinCount", 1, "MaxCount", 1,
                                                  "InstanceType", json_array_get(launch->types, 0),
                                                  "SubnetId", json_array_get(launch->subnets, 0)));
}

static void add_group(const aws_scope *scope, const asg_group *group, const char *name,
                      aws_launch *launch)
{
    g_auto(GStrv) parts = g_strsplit(group != NULL ? nonempty_or(group->arn, "") : "", ":", 3);
    launch->has_group = group != NULL;
    launch->group =
        g_strv_length(parts) == 3
            ? arena_copy(ctx_arena(scope->ctx), parts[2])
            : arena_printf(ctx_arena(scope->ctx),
                           "autoscaling:%s:%s:autoScalingGroup:*:autoScalingGroupName/%s",
                           scope->aws.region, scope->account, name);
    if (group == NULL)
        return;
    launch->former_subnets = group->settings.subnets;
    for (size_t i = 0; i < group->member_count; i++)
        add_distinct(launch->former_types, group->members[i].type);
}

json_t *asg_describe_launch(const asg_scope *asg, const group_observation *seen)
{
    const aws_machine_pool *obj = asg->obj;
    const asg_settings *wanted = &asg->wanted;
    aws_launch launch = launch_of(&asg->scope, &obj->meta, &obj->instance, &asg->content.facts,
                                  first_unsettled(asg->template_state, asg->subnets));
    launch.is_pool = true;
    launch.has_overrides = json_array_size(wanted->instance_types) > 0;
    if (launch.has_overrides)
        launch.types = wanted->instance_types;
    if (wanted->is_mixed && wanted->on_demand_share < 100) {
        launch.is_spot = true;
        launch.splits_purchase = wanted->on_demand_share > 0 || wanted->on_demand_base > 0;
    }
    launch.subnets = is_settled(asg->subnets) ? wanted->subnets : NULL;
    launch.names_subnets = json_array_size(obj->subnets) > 0;
    launch.has_several_zones = seen->may_replace_more > 0;
    const char *place = asg->content.parked.prefix;
    if (place != NULL &&
        (asg->template == NULL || !template_has_data(asg->template, &asg->content)))
        launch.secret_backend =
            g_str_has_prefix(place, PARAMETER_PREFIX) ? "ssm-parameter-store" : "secrets-manager";
    add_group(&asg->scope, asg->group, obj->meta.name, &launch);
    if (is_settled(asg->template_state) &&
        g_strcmp0(asg->pool->target.id, asg->pool->group.revision) != 0)
        add_pool_calls(&asg->scope, &asg->content, asg->template, asg_template_name(asg), obj->tags,
                       &launch);
    return arena_tree(ctx_arena(asg->ctx), record_to_tree(&aws_launch_record, &launch));
}

json_t *eks_describe_launch(const eks_scope *eks)
{
    arena *memory = ctx_arena(eks->ctx);
    const aws_scope *scope = &eks->scope;
    const aws_managed_pool *obj = eks->obj;
    const eks_nodegroup *nodegroup = eks->nodegroup;
    json_t *subnets = nodegroup != NULL ? nodegroup->subnets : NULL;
    reconcile_result found =
        nodegroup != NULL ? result_settled() : eks_resolve_subnets(eks, &subnets);
    aws_launch launch = launch_of(scope, &obj->meta, &obj->instance, &eks->content.facts,
                                  first_unsettled(eks->template_state, found));
    add_group(scope, eks->group, arena_printf(memory, "eks-%s-*", eks->name), &launch);
    const char *place = arena_printf(memory, "eks:%s:%s", scope->aws.region, scope->account);
    launch.eks_cluster = arena_printf(memory, "%s:cluster/%s", place, scope->cluster_name);
    launch.nodegroup =
        arena_printf(memory, "%s:nodegroup/%s/%s/*", place, scope->cluster_name, eks->name);
    launch.is_pool = true;
    launch.has_group = nodegroup != NULL;
    launch.lacks_template = obj->template == NULL;
    launch.upgrades = eks->needs_upgrade;
    launch.is_spot = g_strcmp0(obj->capacity_type, "spot") == 0;
    launch.subnets = is_settled(found) ? subnets : NULL;
    launch.names_subnets = json_array_size(obj->subnet_ids) > 0;

    /* A template that drover does not write may have any type. */
    if (nodegroup != NULL && json_array_size(nodegroup->instance_types) > 0)
        launch.types = nodegroup->instance_types;
    else if (nodegroup != NULL && aws_pool_borrows_template(obj))
        launch.types = eks->needs_upgrade ? NULL : launch.former_types;
    else
        launch.types = arena_tree(
            memory, json_pack("[s]", nonempty_or(obj->instance_type,
                                                 nonempty_or(eks->template_type, "t3.medium"))));
    if (is_settled(eks->template_state) && eks->content.spec != NULL &&
        eks->wanted.template_version == 0)
        add_pool_calls(scope, &eks->content, eks->template, eks_template_name(eks), obj->tags,
                       &launch);
    return arena_tree(memory, record_to_tree(&aws_launch_record, &launch));
}

/* Deployments */

static aws_machine *sample_of(reconcile_context *ctx, const preflight_subject *subject,
                              const void *template)
{
    return (aws_machine *)provider_clone(ctx_arena(ctx), template, subject->set->meta.name);
}

/* A machine that names its interfaces takes no new address. */
static reconcile_result list_subnets(const aws_scope *scope, const preflight_subject *subject,
                                     const aws_machine *sample, json_t **ids)
{
    reconcile_result state = result_settled();
    *ids = arena_tree(ctx_arena(scope->ctx), json_array());
    for (size_t i = 0; i < subject->domain_count && json_array_size(sample->interfaces) == 0; i++) {
        aws_subnet subnet;
        reconcile_result found =
            resolve_machine_subnet(scope, sample, subject->domains[i], &subnet);
        if (is_settled(found))
            add_distinct(*ids, subnet.id);
        state = first_unsettled(state, found);
    }
    return state;
}

json_t *aws_describe_deployment(reconcile_context *ctx, const preflight_subject *subject)
{
    arena *memory = ctx_arena(ctx);
    const machine_set *set = subject->set;
    const object_meta *template = subject->template;
    aws_scope scope;
    if (template->kind != &aws_machine_template_kind)
        return NULL;
    aws_machine *sample = sample_of(ctx, subject, template);
    if (!is_settled(
            scope_open(ctx, &sample->meta, cluster_named(ctx, set->spec.cluster_name), &scope)))
        return NULL;

    ec2_launch tried = {.machine = sample, .tags = machine_tags_in(&scope, sample, set->meta.name)};
    json_t *subnets = NULL;
    reconcile_result state =
        resolve_machine_launch(&scope, sample, &set->spec.template.spec, &tried.facts);
    state = first_unsettled(state, list_subnets(&scope, subject, sample, &subnets));
    aws_launch launch = launch_of(&scope, template, &sample->instance, &tried.facts, state);
    aws_reference named = aws_reference_of(sample->subnet);
    launch.subnets = subnets;
    launch.names_subnets = named.id != NULL || named.filters != NULL;
    launch.is_reserved |= g_strcmp0(sample->tenancy, "host") == 0;
    if (json_array_size(sample->interfaces) > 0)
        launch.security_groups = NULL;
    if (sample->ignition == NULL && !sample->unprotected &&
        !joins_eks_natively(&scope, &sample->instance, &set->spec.template.spec))
        launch.secret_backend = nonempty_or(sample->secret_backend, "secrets-manager");
    tried.subnet_id = aws_text(json_array_get(subnets, 0), "");
    if (is_settled(state))
        launch.run = arena_tree(memory, ec2_launch_params(&tried));
    if (subject->former_template != NULL) {
        const aws_machine *former = sample_of(ctx, subject, subject->former_template);
        add_distinct(launch.former_types, former->instance.type);
        if (!is_settled(list_subnets(&scope, subject, former, &launch.former_subnets)))
            launch.former_subnets = subnets;
    }
    return arena_tree(memory, record_to_tree(&aws_launch_record, &launch));
}
