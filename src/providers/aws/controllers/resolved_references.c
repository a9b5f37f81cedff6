#include "providers/aws/controllers/resolved_references.h"

#include "api/names.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/controllers/image.h"

#define INVALID "InvalidConfiguration"

reconcile_result resolve_security_groups(const aws_scope *scope, const aws_instance_spec *spec,
                                         const json_t *overrides, json_t **groups)
{
    const char *const roles[] = {"node", scope->is_eks ? "node-eks-additional" : "lb"};
    reconcile_result state = result_settled();
    *groups = arena_tree(ctx_arena(scope->ctx), json_object());
    /* An imported pool lists all the groups that it has. */
    for (size_t i = 0; i < G_N_ELEMENTS(roles) && !is_imported(scope->obj); i++) {
        const char *id = nonempty_or(tree_string(overrides, roles[i]),
                                     aws_cluster_group(scope->cluster, roles[i]));
        bool has_provider = scope->cluster->groups != NULL &&
                            meta_annotation(&scope->cluster->meta, ANNOTATION_MANAGED_BY) == NULL;
        if (id != NULL)
            json_object_set_new(*groups, id, json_object());
        else if (has_provider)
            state = result_waiting(scope->ctx, "WaitingForClusterInfrastructure",
                                   "the cluster has no %s security group yet", roles[i]);
    }
    tree_each(entry, spec->security_groups) {
        aws_reference group = aws_reference_of(entry);
        if (group.id != NULL)
            json_object_set_new(*groups, group.id, json_object());
        else if (group.filters != NULL)
            state = first_unsettled(state,
                                    ec2_find_security_groups(&scope->aws, group.filters, *groups));
    }
    return state;
}

reconcile_result add_eks_security_group(const aws_scope *scope, const aws_instance_spec *spec,
                                        const machine_spec *its_machine, const json_t *named,
                                        json_t *groups)
{
    bool is_needed = joins_eks_natively(scope, spec, its_machine) ||
                     (scope->is_eks && json_object_size(named) == 0);
    if (!is_needed || aws_cluster_group(scope->cluster, "node") != NULL)
        return result_settled();
    eks_cluster cluster = {0};
    reconcile_result state = scope_describe_eks(scope, &cluster);
    json_object_set_new(groups, cluster.security_group, json_object());
    return state;
}

reconcile_result refuse_without_groups(const aws_scope *scope)
{
    return result_failed(scope->ctx, INVALID,
                         "its instances would have no security group: set "
                         "spec.network.securityGroupOverrides.node of %s %s",
                         scope->cluster->meta.kind->name, scope->cluster->meta.name);
}

reconcile_result check_architectures(const aws_scope *scope, const json_t *types)
{
    const char *by_is_arm[2] = {0};
    tree_each(name, json_array_size(types) > 1 ? types : NULL) {
        ec2_type type;
        if (is_settled(ec2_describe_type(&scope->aws, json_string_value(name), &type)))
            by_is_arm[type.is_arm] = json_string_value(name);
    }
    if (by_is_arm[false] == NULL || by_is_arm[true] == NULL)
        return result_settled();
    return result_failed(scope->ctx, INVALID,
                         "one image cannot serve both %s, which is x86_64, and %s, which is arm64",
                         by_is_arm[false], by_is_arm[true]);
}

static reconcile_result resolve_root(const aws_scope *scope, aws_volume wanted, launch_facts *facts)
{
    ec2_root root = {0};
    reconcile_result state = ec2_describe_root(&scope->aws, facts->image_id, &root);
    facts->root_device = nonempty_or(wanted.device, root.device);
    if (!is_settled(state))
        return state;
    if (facts->root_device == NULL)
        return result_failed(scope->ctx, "ImageNotFound", "%s has no image %s", scope->aws.region,
                             facts->image_id);
    if (root.device != NULL && !g_str_equal(root.device, facts->root_device))
        return result_failed(scope->ctx, INVALID,
                             "rootVolume.deviceName must be %s, as in image %s", root.device,
                             facts->image_id);
    if (wanted.size < root.size)
        return result_failed(scope->ctx, INVALID,
                             "rootVolume.size must be at least the %d of image %s", root.size,
                             facts->image_id);
    return state;
}

reconcile_result resolve_launch(const aws_scope *scope, const aws_instance_spec *spec,
                                const char *sized_like, const machine_spec *its_machine,
                                launch_facts *facts)
{
    facts->ssh_key = spec->ssh_key != NULL ? spec->ssh_key : scope->cluster->ssh_key;
    reconcile_result state =
        resolve_image(scope, (image_request){spec, sized_like, its_machine}, &facts->image_id);
    if (is_settled(state) && spec->root_volume != NULL)
        state = resolve_root(scope, aws_volume_of(spec->root_volume), facts);
    return state;
}

reconcile_result resolve_machine_launch(const aws_scope *scope, const aws_machine *obj,
                                        const machine_spec *its_machine, launch_facts *facts)
{
    const aws_instance_spec *spec = &obj->instance;
    reconcile_result state = resolve_launch(scope, spec, spec->type, its_machine, facts);
    state = first_unsettled(
        state, resolve_security_groups(scope, spec, obj->group_overrides, &facts->security_groups));
    if (!is_settled(state) || json_array_size(obj->interfaces) > 0)
        return state;
    json_t *groups = facts->security_groups;
    if (tree_get(obj->group_overrides, "node") == NULL)
        state = add_eks_security_group(scope, spec, its_machine, groups, groups);
    return is_settled(state) && json_object_size(groups) == 0 ? refuse_without_groups(scope)
                                                              : state;
}
