/* The launch template of a node group. EKS replaces every node for any new version, so drover adds
 * one only when the instances or their user data are to differ. */
#include <string.h>

#include "providers/aws/client/eks.h"
#include "providers/aws/client/user_data.h"
#include "providers/aws/controllers/image.h"
#include "providers/aws/controllers/managed_pool.h"
#include "providers/aws/controllers/resolved_references.h"

#define INVALID "InvalidConfiguration"

const char *eks_template_name(const eks_scope *eks)
{
    if (eks->nodegroup != NULL && eks->nodegroup->template_name != NULL)
        return eks->nodegroup->template_name;
    const char *recorded = meta_annotation(&eks->obj->meta, ANNOTATION_AWS_TEMPLATE);
    const char *usual =
        arena_printf(ctx_arena(eks->ctx), "%.64s-%s", eks->scope.cluster_name, eks->name);
    return nonempty_or(recorded, nonempty_or(eks->obj->template_name, usual));
}

static reconcile_result resolve_borrowed(eks_scope *eks)
{
    const aws_managed_pool *obj = eks->obj;
    eks->wanted.template_version = obj->template_number;
    if (eks->nodegroup != NULL)
        return result_settled();
    const launch_template *template = NULL;
    reconcile_result state = template_find(&eks->scope.aws, obj->template_name, &template);
    template = template_as_of(eks->ctx, template, obj->template_number);
    if (template == NULL)
        return first_unsettled(state, result_failed(eks->ctx, INVALID,
                                                    "there is no version %d of launch template %s",
                                                    obj->template_number, obj->template_name));
    eks->wanted.template_id = template->id;
    eks->has_own_image = tree_get(template->ranges[0].settings, "ImageId") != NULL;
    eks->template_type = tree_string(template->ranges[0].settings, "InstanceType");
    return state;
}

/* EKS adds the cluster security group only to a template that has no group at all. */
static reconcile_result resolve_groups(const eks_scope *eks, json_t **groups)
{
    const aws_scope *scope = &eks->scope;
    reconcile_result state = resolve_security_groups(scope, &eks->obj->instance, NULL, groups);
    if (json_object_size(*groups) == 0 || aws_cluster_group(scope->cluster, "node") != NULL)
        return state;
    eks_cluster cluster = {0};
    state = first_unsettled(
        state, eks_describe_cluster(&scope->aws, scope->cluster_name, POLL_RARELY, &cluster));
    json_object_set_new(*groups, cluster.security_group, json_object());
    return state;
}

static bool has_image_family(const eks_scope *eks, const char *prefix)
{
    const char *type = eks->nodegroup != NULL ? eks->nodegroup->image_type : eks->obj->image_type;
    return g_str_has_prefix(nonempty_or(type, "AL2023"), prefix);
}

/* A node group's user data cannot be protected, so data with a credential is refused, unless the
 * user allows it or drover took the node group over with such data. */
static bool refuses_credentials(const eks_scope *eks)
{
    const object_meta *obj = &eks->obj->meta;
    return g_strcmp0(meta_annotation(obj, ANNOTATION_AWS_USER_DATA), "plain") != 0 &&
           (eks->nodegroup == NULL || meta_annotation(obj, ANNOTATION_AWS_PARKED) != NULL);
}

static reconcile_result check_user_data(const eks_scope *eks, const char *data)
{
    if (!eks->has_own_image && has_image_family(eks, "AL") &&
        strcasestr(data, "multipart/mixed") == NULL)
        return result_failed(
            eks->ctx, INVALID,
            "the bootstrap data must be MIME multipart, as EKS merges it with its own");
    if (refuses_credentials(eks) && user_data_needs_protection(data))
        return result_failed(eks->ctx, INVALID,
                             "the bootstrap data may hold a credential, and a node group's can "
                             "only go unprotected: annotate AWSManagedMachinePool %s "
                             "with " ANNOTATION_AWS_USER_DATA ": plain",
                             eks->obj->meta.name);
    return result_settled();
}

static reconcile_result resolve_content(eks_scope *eks)
{
    const aws_managed_pool *obj = eks->obj;
    const aws_instance_spec *spec = &obj->instance;
    const machine_spec *each_node = &eks->pool->context.pool->template.spec;
    template_content *content = &eks->content;
    *content = (template_content){.spec = spec, .enclave = obj->enclave};
    reconcile_result state = resolve_groups(eks, &content->facts.security_groups);
    if (eks->has_own_image)
        state = first_unsettled(
            state, resolve_launch(&eks->scope, spec, spec->type, each_node, &content->facts));
    else
        content->facts.root_device =
            nonempty_or(aws_volume_of(spec->root_volume).device,
                        has_image_family(eks, "WINDOWS") ? "/dev/sda1" : "/dev/xvda");
    content->facts.ssh_key = spec->ssh_key;

    bool has_data = !has_no_bootstrap_source(each_node);
    if (!has_data && eks->has_own_image && !joins_eks_natively(&eks->scope, spec, each_node))
        return result_failed(eks->ctx, INVALID,
                             "EKS does not make an image of your own join the cluster: give the "
                             "MachinePool bootstrap data");
    state = first_unsettled(
        state, aws_fill_template(&eks->scope, obj->tags,
                                 has_data || eks->has_own_image ? each_node : NULL, content));
    return is_settled(state) && has_data ? check_user_data(eks, content->user_data) : state;
}

/* Whether a template's latest version makes the wanted instances, whatever its tags. */
static bool holds_content(const eks_scope *eks, const launch_template *template)
{
    return template != NULL &&
           template_compare(eks->ctx, template, &eks->content) != TEMPLATE_NEW_REVISION &&
           template_has_data(template, &eks->content);
}

static reconcile_result admit_template(const eks_scope *eks, bool would_change)
{
    const aws_managed_pool *obj = eks->obj;
    const launch_template *template = eks->template;
    const char *resource = arena_printf(ctx_arena(eks->ctx), "launch template %s", template->name);
    reconcile_result state =
        scope_admit(&eks->scope, template->tags, obj->meta.name, resource, &obj->meta);
    bool may_change = scope_claim(&eks->scope, template->tags, obj->meta.name) == CLAIM_OURS ||
                      asks_to_adopt(&obj->meta) || g_strcmp0(template->id, obj->template_id) == 0;
    if (is_settled(state) && would_change && !may_change)
        return scope_refuse_change(&eks->scope, resource, "the instances that it makes");
    return state;
}

reconcile_result eks_resolve_template(eks_scope *eks)
{
    const eks_nodegroup *nodegroup = eks->nodegroup;
    nodegroup_revision *wanted = &eks->wanted;
    eks->template_type = eks->obj->instance.type;
    eks->has_own_image = nodegroup != NULL ? g_strcmp0(nodegroup->image_type, "CUSTOM") == 0
                                           : aws_pool_has_own_image(eks->obj);
    *wanted = nodegroup != NULL ? nodegroup->revision : (nodegroup_revision){0};
    if (eks->obj->template == NULL || (nodegroup != NULL && wanted->template_id == NULL))
        return result_settled();
    if (aws_pool_borrows_template(eks->obj))
        return resolve_borrowed(eks);

    const launch_template *template = NULL;
    reconcile_result state = template_find(&eks->scope.aws, eks_template_name(eks), &template);
    if (!is_settled(state = first_unsettled(state, resolve_content(eks))))
        return state;
    if (nodegroup != NULL && (template == NULL || !g_str_equal(template->id, wanted->template_id)))
        return result_waiting(eks->ctx, "LaunchTemplateNotFound",
                              "launch template %s is not to be seen, and EKS takes no other",
                              wanted->template_id);
    if (template == NULL)
        return state;

    /* A read from before the version in use was made would lead to replacing the nodes again. */
    if (template->latest < wanted->template_version) {
        template_watch(&eks->scope.aws, template->name);
        return aws_under_way(eks->ctx, "reading the launch template");
    }
    eks->template = template;
    wanted->template_id = template->id;
    if (!holds_content(eks, template_as_of(eks->ctx, template, wanted->template_version)))
        wanted->template_version = holds_content(eks, template) ? template->latest : 0;
    state = admit_template(eks, wanted->template_version == 0);
    if (!is_settled(state))
        eks->template = NULL;
    return state;
}

reconcile_result eks_ensure_template(eks_scope *eks)
{
    const aws_access *aws = &eks->scope.aws;
    if (eks->content.spec == NULL || eks->wanted.template_version != 0)
        return result_settled();
    meta_set_annotation(&eks->obj->meta, ANNOTATION_AWS_TEMPLATE, eks_template_name(eks));
    if (eks->nodegroup == NULL)
        meta_set_annotation(&eks->obj->meta, ANNOTATION_AWS_PARKED, "{}");
    ctx_checkpoint(eks->ctx);
    if (eks->template == NULL)
        return eks->template_state = template_create(
                   aws, eks_template_name(eks),
                   scope_tags(&eks->scope, eks->obj->tags, eks->obj->meta.name), &eks->content);

    json_auto_t *needed = json_array();
    if (eks->nodegroup != NULL)
        json_array_append_new(needed,
                              json_sprintf("%d", eks->nodegroup->revision.template_version));
    template_prune(aws, eks->template, needed);
    return eks->template_state =
               template_add_version(aws, eks->template, &eks->content, TEMPLATE_NEW_REVISION);
}
