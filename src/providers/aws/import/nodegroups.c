/* EKS's managed node groups as AWSManagedMachinePools. */
#include <string.h>

#include "providers/aws/client/nodegroup.h"
#include "providers/aws/import/import.h"

static const kept_setting kept_settings[] = {
    {"remoteAccess", "remote access"},
    {"updateConfig.updateStrategy", "an update strategy", "DEFAULT"},
    {"tags", "tags"},
    {0},
};

static const char *obstacle_of(arena *memory, const eks_nodegroup *nodegroup,
                               const asg_group *group)
{
    if (!g_str_equal(nodegroup->status, "ACTIVE") && !g_str_equal(nodegroup->status, "DEGRADED"))
        return arena_printf(memory, "its status is %s", nodegroup->status);
    return group == NULL ? "its Auto Scaling group is gone" : NULL;
}

/* arn:aws:iam::ACCOUNT:role/PATH/NAME */
static void describe_role(json_t *spec, const char *arn)
{
    const char *path = strchr(arn, '/'), *name = strrchr(arn, '/');
    if (name != NULL)
        tree_set_string(spec, "roleName", name + 1);
    if (name != path)
        tree_set(spec, "rolePath", json_stringn(path, (size_t)(name - path) + 1));
}

static void describe_instances(imported_group *out, const eks_nodegroup *nodegroup)
{
    json_t *spec = out->spec;
    const nodegroup_revision *revision = &nodegroup->revision;
    bool has_template = revision->template_id != NULL;
    tree_set_string(spec, "amiType", nodegroup->image_type);
    if (g_strcmp0(nodegroup->image_type, "CUSTOM") != 0) {
        tree_set_string(spec, "amiVersion", revision->release);
        import_add_note(out, "amiVersion pins the image: change it with version.");
    }
    if (tree_is(nodegroup->described, "capacityType", "SPOT"))
        tree_set_string(spec, "capacityType", "spot");
    if (json_array_size(nodegroup->instance_types) == 1 && !has_template)
        json_object_set(spec, "instanceType", json_array_get(nodegroup->instance_types, 0));
    else if (json_array_size(nodegroup->instance_types) > 0)
        json_array_append_new(out->kept, json_string("its instance types"));
    if (has_template)
        tree_set(spec, "awsLaunchTemplate",
                 json_pack("{ss* si}", "name", nodegroup->template_name, "versionNumber",
                           revision->template_version));
    else
        tree_set(spec, "diskSize", json_incref(tree_get(nodegroup->described, "diskSize")));
}

static void describe_config(arena *memory, json_t *spec, const eks_nodegroup *nodegroup)
{
    const json_t *config = nodegroup_config(memory, nodegroup);
    tree_set(spec, "scaling",
             json_pack("{sisi}", "minSize", nodegroup->sizes.min_size.value, "maxSize",
                       nodegroup->sizes.max_size.value));
    if (json_object_size(tree_get(config, "labels")) > 0)
        json_object_set(spec, "labels", tree_get(config, "labels"));
    tree_each(entry, tree_get(nodegroup->described, "taints")) {
        aws_taint taint = aws_taint_of(entry);
        g_autofree char *effect = g_strdelimit(g_ascii_strdown(taint.effect, -1), "_", '-');
        json_array_append_new(
            tree_ensure_array(spec, "taints"),
            json_pack("{ss ss ss}", "key", taint.key, "value", taint.value, "effect", effect));
    }
    if (tree_int(config, "updateConfig.maxUnavailable", 0) != 1)
        json_object_set(spec, "updateConfig", tree_get(config, "updateConfig"));
    if (tree_bool(config, "nodeRepairConfig.enabled"))
        json_object_set(spec, "nodeRepairConfig", tree_get(config, "nodeRepairConfig"));
}

static reconcile_result describe(const aws_import *import, const char *name)
{
    const eks_nodegroup *nodegroup = NULL;
    const asg_group *group = NULL;
    reconcile_result state =
        nodegroup_find(&import->aws, import->request->cluster, name, &nodegroup);
    if (nodegroup == NULL)
        return state;
    if (nodegroup->group_name != NULL)
        state = asg_find(&import->aws, nodegroup->group_name, &group);
    imported_group *out = import_add_group(import->ctx, import->fleet, "node group", name);
    aws_import_owner(import, out, nodegroup->tags);
    out->left_out = nonempty_or(out->left_out, obstacle_of(import->memory, nodegroup, group));
    if (out->left_out != NULL || group == NULL)
        return state;

    out->kind = &aws_managed_pool_kind;
    if (nodegroup->revision.version != NULL)
        out->version = arena_printf(import->memory, "%s.0", nodegroup->revision.version);
    out->replicas = group->settings.desired;
    /* EKS gives every group the autoscaler's tags, so only a range of sizes shows that one is
     * autoscaled. */
    if (nodegroup->sizes.min_size.value < nodegroup->sizes.max_size.value)
        out->sized_by = "the cluster autoscaler";
    tree_set_string(out->spec, "eksNodegroupName", name);
    json_object_set(out->spec, "subnetIDs", nodegroup->subnets);
    describe_role(out->spec, nonempty_or(nodegroup->role, ""));
    describe_instances(out, nodegroup);
    describe_config(import->memory, out->spec, nodegroup);
    import_list_kept(out, nodegroup->described, kept_settings);
    return state;
}

reconcile_result aws_import_nodegroups(const aws_import *import)
{
    json_t *names = NULL;
    aws_query query = {.listing = LIST_NODEGROUPS,
                       .params = json_pack("{ss}", "clusterName", import->request->cluster),
                       .poll = POLL_RARELY};
    reconcile_result state = aws_list(&import->aws, query, &names);
    tree_each(each, names) {
        const char *name = json_string_value(each);
        if (name != NULL && import_wants(import->request, name))
            state = first_unsettled(state, describe(import, name));
    }
    return state;
}
