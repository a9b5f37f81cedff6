/* How a node group differs from its spec, for a plan and for a take-over. */
#include "providers/aws/controllers/managed_pool.h"

const char *eks_first_change(const eks_scope *eks)
{
    arena *memory = ctx_arena(eks->ctx);
    nodegroup_sizes present = eks->nodegroup->sizes;
    int size = eks->pool->sized_externally ? present.desired.value
                                           : int_or(eks->pool->context.pool->replicas, 1);
    nodegroup_sizes wanted = eks_sizes_for(eks, size);
    if (eks->needs_upgrade)
        return "its nodes";
    if (size != present.desired.value || wanted.min_size.value != present.min_size.value ||
        wanted.max_size.value != present.max_size.value)
        return "its sizes";
    const json_t *config = nodegroup_config(memory, eks->nodegroup);
    tree_each_member(part, value, nodegroup_wanted_config(memory, eks->obj)) {
        if (!tree_equal(value, json_object_get(config, part)))
            return arena_printf(memory, "its %s", part);
    }
    return NULL;
}

static void observe_bound(const eks_scope *eks, drift kind, optional_int present,
                          optional_int wanted)
{
    json_auto_t *in_cloud = json_integer(present.value), *in_files = json_integer(wanted.value);
    if (wanted.is_set)
        aws_observe_trees(eks->ctx, kind, in_cloud, in_files);
}

static void observe_config(const eks_scope *eks)
{
    static const struct {
        const char *part;
        drift kind;
    } parts[] = {
        {"labels", {"label", .path = "spec.labels", .updates_machines = true}},
        {"taints", {"taint", .path = "spec.taints", .updates_machines = true}},
        {"updateConfig", {"update setting", .path = "spec.updateConfig"}},
        {"nodeRepairConfig", {"node repair", .path = "spec.nodeRepairConfig"}},
    };
    const json_t *present = nodegroup_config(ctx_arena(eks->ctx), eks->nodegroup);
    const json_t *wanted = nodegroup_wanted_config(ctx_arena(eks->ctx), eks->obj);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        aws_observe_trees(eks->ctx, parts[i].kind, tree_get(present, parts[i].part),
                          tree_get(wanted, parts[i].part));
    observe_bound(eks, (drift){"minimum size", .path = "spec.scaling"},
                  eks->nodegroup->sizes.min_size, eks->obj->min_size);
    observe_bound(eks, (drift){"maximum size", .path = "spec.scaling"},
                  eks->nodegroup->sizes.max_size, eks->obj->max_size);
}

static void observe_revision(const eks_scope *eks)
{
    nodegroup_revision present = eks->nodegroup->revision, wanted = eks->wanted;
    if (wanted.version != NULL)
        observe_drift(eks->ctx, (drift){"Kubernetes version", present.version, wanted.version});
    if (wanted.release != NULL)
        observe_drift(eks->ctx, (drift){"image release", present.release, wanted.release});
    if (wanted.template_version == present.template_version)
        return;
    arena *memory = ctx_arena(eks->ctx);
    const launch_template *in_use =
        template_as_of(eks->ctx, eks->template, present.template_version);
    if (in_use != NULL)
        aws_observe_template(eks->ctx, &in_use->ranges[0], &eks->content);
    observe_drift(eks->ctx, (drift){"launch template version",
                                    arena_printf(memory, "%d", present.template_version),
                                    wanted.template_version != 0
                                        ? arena_printf(memory, "%d", wanted.template_version)
                                        : "a new one"});
}

void eks_observe(const eks_scope *eks, group_observation *seen)
{
    const aws_managed_pool *obj = eks->obj;
    const asg_group *group = eks->group;
    if (group != NULL && group->member_count > 0)
        seen->size_before = scope_machine_size(&eks->scope, group->members[0].type);
    const char *type = nonempty_or(obj->instance_type, eks->template_type);
    seen->size_after =
        is_nonempty(type) ? scope_machine_size(&eks->scope, type) : seen->size_before;
    if (!is_nonempty(obj->instance.image_id))
        seen->image = eks->content.facts.image_id;
    seen->launch = eks_describe_launch(eks);
    if (eks->nodegroup == NULL)
        return;
    seen->adopts = scope_claim(&eks->scope, eks->nodegroup->tags, obj->meta.name) != CLAIM_OURS;
    observe_config(eks);
    if (eks->needs_upgrade)
        observe_revision(eks);
    aws_observe_tags(&eks->scope, obj->tags, eks->nodegroup->tags);
}
