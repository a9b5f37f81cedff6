#include "providers/aws/client/nodegroup.h"

#include <string.h>

#include "engine/permit.h"

static const record_field sizes_fields[] = {
    FIELD(nodegroup_sizes, min_size, "minSize"),
    FIELD(nodegroup_sizes, max_size, "maxSize"),
    FIELD(nodegroup_sizes, desired, "desiredSize"),
};
static const record_type sizes_record = RECORD_TYPE(nodegroup_sizes, sizes_fields);

static const record_field nodegroup_fields[] = {
    FIELD(eks_nodegroup, arn, "nodegroupArn"),
    FIELD(eks_nodegroup, image_type, "amiType"),
    FIELD(eks_nodegroup, role, "nodeRole"),
    FIELD(eks_nodegroup, revision.version, "version"),
    FIELD(eks_nodegroup, revision.release, "releaseVersion"),
    FIELD(eks_nodegroup, revision.template_id, "launchTemplate.id"),
    FIELD(eks_nodegroup, template_name, "launchTemplate.name"),
    NESTED(eks_nodegroup, sizes, "scalingConfig", &sizes_record),
    FIELD(eks_nodegroup, subnets, "subnets"),
    FIELD(eks_nodegroup, instance_types, "instanceTypes"),
    FIELD(eks_nodegroup, tags, "tags"),
};
static const record_type nodegroup_record = RECORD_TYPE(eks_nodegroup, nodegroup_fields);

/* Reading */

static const char *watch_key_of(const aws_access *aws, const char *cluster, const char *name)
{
    return aws_watch_key(aws, "nodegroup",
                         arena_printf(ctx_arena(aws->ctx), "%s/%s", cluster, name));
}

static json_t *naming(const char *cluster, const char *name)
{
    return json_pack("{ss ss}", "clusterName", cluster, "nodegroupName", name);
}

static reconcile_result describe(const aws_access *aws, const char *cluster, const char *name,
                                 aws_poll poll, json_t **items)
{
    aws_query query = {.listing = LIST_NODEGROUP,
                       .params = naming(cluster, name),
                       .watch_key = watch_key_of(aws, cluster, name),
                       .poll = poll};
    return aws_list(aws, query, items);
}

void nodegroup_watch(const aws_access *aws, const char *cluster, const char *name)
{
    describe(aws, cluster, name, POLL_BUSY, NULL);
}

reconcile_result nodegroup_find(const aws_access *aws, const char *cluster, const char *name,
                                const eks_nodegroup **found)
{
    json_t *items = NULL;
    reconcile_result state = describe(aws, cluster, name, POLL_GROUP, &items);
    const json_t *entry = json_array_get(items, 0);
    *found = NULL;
    if (entry == NULL)
        return state;

    eks_nodegroup *nodegroup = arena_array(ctx_arena(aws->ctx), eks_nodegroup, 1);
    *nodegroup = (eks_nodegroup){
        .cluster = cluster,
        .name = name,
        .status = aws_text(entry, "status"),
        .revision.template_version = aws_number(entry, "launchTemplate.version"),
        .group_name =
            tree_string(json_array_get(tree_get(entry, "resources.autoScalingGroups"), 0), "name"),
        .launches_first = !tree_is(entry, "updateConfig.updateStrategy", "MINIMAL"),
        .described = entry,
    };
    record_read(&nodegroup_record, entry, nodegroup);
    if (nodegroup->arn == NULL || !nodegroup->sizes.desired.is_set)
        return result_waiting(aws->ctx, "AWSUnavailable", "EKS describes %s only in part", name);
    *found = nodegroup;
    return state;
}

/* NULL for none. */
static const char *in_one_line(arena *memory, const json_t *faults, const char *code,
                               const char *message)
{
    const char *line = NULL;
    tree_each(each, faults)
        line = arena_printf(memory, "%s%s%s: %.300s", nonempty_or(line, ""), line ? "; " : "",
                            aws_text(each, code), aws_text(each, message));
    return line != NULL ? arena_text(memory, g_utf8_make_valid(line, -1)) : NULL;
}

const char *nodegroup_issues(arena *memory, const eks_nodegroup *nodegroup, const char **code)
{
    const json_t *issues = tree_get(nodegroup->described, "health.issues");
    *code = nonempty_or(tree_string(json_array_get(issues, 0), "code"), "Unknown");
    return in_one_line(memory, issues, "code", "message");
}

/* Comparing */

static const char *capacity_type_of(const aws_managed_pool *pool)
{
    if (g_strcmp0(pool->instance.market, "CapacityBlock") == 0)
        return "CAPACITY_BLOCK";
    return g_strcmp0(pool->capacity_type, "spot") == 0 ? "SPOT" : "ON_DEMAND";
}

static bool differs(const char *wanted, const char *present)
{
    return is_nonempty(wanted) && g_strcmp0(wanted, present) != 0;
}

static bool has_other_access(const aws_remote_access *wanted, const json_t *present)
{
    const json_t *sources = tree_get(present, "sourceSecurityGroups");
    return wanted->given != NULL &&
           (present == NULL || differs(wanted->ssh_key, tree_string(present, "ec2SshKey")) ||
            wanted->is_public != (json_array_size(sources) == 0) ||
            !tree_contains_all(sources, wanted->sources));
}

const char *nodegroup_fixed_difference(arena *memory, const eks_nodegroup *nodegroup,
                                       const aws_managed_pool *pool)
{
    const json_t *has = nodegroup->described;
    const char *role = strrchr(nonempty_or(nodegroup->role, ""), '/');
    bool is_custom = tree_is(has, "amiType", "CUSTOM");
    const struct {
        const char *field, *member;
        bool is_other;
    } settings[] = {
        {"subnetIDs", "subnets",
         json_array_size(pool->subnet_ids) > 0 &&
             !(tree_contains_all(nodegroup->subnets, pool->subnet_ids) &&
               tree_contains_all(pool->subnet_ids, nodegroup->subnets))},
        {"roleName", "nodeRole", differs(pool->role_name, role != NULL ? role + 1 : NULL)},
        {"awsLaunchTemplate", "launchTemplate",
         (pool->template != NULL) != (nodegroup->revision.template_id != NULL) ||
             differs(pool->template_name, nodegroup->template_name)},
        {"amiType", "amiType",
         !is_custom &&
             (aws_pool_has_own_image(pool) || differs(pool->image_type, nodegroup->image_type))},
        {"instanceType", "instanceTypes",
         is_nonempty(pool->instance_type) &&
             !tree_contains(nodegroup->instance_types, pool->instance_type)},
        {"capacityType", "capacityType",
         !tree_is(has, "capacityType", capacity_type_of(pool)) &&
             !(aws_pool_borrows_template(pool) && tree_is(has, "capacityType", "CAPACITY_BLOCK"))},
        {"diskSize", "diskSize",
         pool->disk_size != 0 && pool->disk_size != tree_int(has, "diskSize", 0)},
        {"remoteAccess", "remoteAccess",
         has_other_access(&pool->remote_access, tree_get(has, "remoteAccess"))},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const json_t *present = tree_get(has, settings[i].member);
        if (settings[i].is_other)
            return arena_printf(memory,
                                "node group %s has %s for spec.%s, and EKS cannot change that",
                                nodegroup->name,
                                present ? arena_text(memory, tree_dump_sorted(present)) : "nothing",
                                settings[i].field);
    }
    return NULL;
}

/* Taints are a map from "KEY:EFFECT" to the value. */
static json_t *config_of(arena *memory, const json_t *labels, const json_t *taints, gint64 count,
                         gint64 percentage, bool repairs)
{
    json_t *by_key = json_object();
    tree_each(entry, taints) {
        aws_taint taint = aws_taint_of(entry);
        g_autofree char *effect = g_strdelimit(g_ascii_strup(taint.effect, -1), "-", '_');
        json_object_set_new(by_key, arena_printf(memory, "%s:%s", taint.key, effect),
                            json_string(taint.value));
    }
    return arena_tree(memory,
                      json_pack("{sO so s{sI} s{sb}}", "labels", tags_merged(memory, labels, NULL),
                                "taints", by_key, "updateConfig",
                                percentage > 0 ? "maxUnavailablePercentage" : "maxUnavailable",
                                (json_int_t)(percentage > 0 ? percentage : MAX(count, 1)),
                                "nodeRepairConfig", "enabled", repairs));
}

json_t *nodegroup_config(arena *memory, const eks_nodegroup *nodegroup)
{
    const json_t *has = nodegroup->described;
    return config_of(memory, tree_get(has, "labels"), tree_get(has, "taints"),
                     tree_int(has, "updateConfig.maxUnavailable", 0),
                     tree_int(has, "updateConfig.maxUnavailablePercentage", 0),
                     tree_bool(has, "nodeRepairConfig.enabled"));
}

json_t *nodegroup_wanted_config(arena *memory, const aws_managed_pool *pool)
{
    return config_of(memory, pool->labels, pool->taints, pool->max_unavailable,
                     pool->max_unavailable_percentage, pool->repairs);
}

/* Changing */

/* Sets a parameter unless it is an empty map or list. Takes over `value`. */
static void put_some(json_t *params, const char *path, json_t *value)
{
    if (json_object_size(value) + json_array_size(value) > 0)
        tree_set(params, path, value);
    else
        json_decref(value);
}

/* A new list, from a config's map. */
static json_t *taint_list(const json_t *taints)
{
    json_t *list = json_array();
    tree_each_member(name, value, taints) {
        const char *effect = strrchr(name, ':');
        json_array_append_new(list, json_pack("{ss% ss* ss}", "key", name, (size_t)(effect - name),
                                              "value", nonempty_or(json_string_value(value), NULL),
                                              "effect", effect + 1));
    }
    return list;
}

static void put_revision(json_t *params, nodegroup_revision revision)
{
    aws_put_text(params, "version", revision.version);
    aws_put_text(params, "releaseVersion", revision.release);
    if (revision.template_id != NULL)
        tree_set(params, "launchTemplate",
                 json_pack("{ss so}", "id", revision.template_id, "version",
                           json_sprintf("%d", revision.template_version)));
}

static aws_change change_of(const aws_access *aws, const char *action, const char *cluster,
                            const char *name, json_t *params)
{
    nodegroup_watch(aws, cluster, name);
    return (aws_change){.api = AWS_EKS,
                        .action = action,
                        .subject = name,
                        .params = params,
                        .watch_keys = {watch_key_of(aws, cluster, name)}};
}

reconcile_result nodegroup_create(const aws_access *aws, const aws_managed_pool *pool,
                                  const nodegroup_facts *facts)
{
    const json_t *config = nodegroup_wanted_config(ctx_arena(aws->ctx), pool);
    json_t *params = naming(facts->cluster, facts->name);
    json_object_update_new(params,
                           json_pack("{ss sO sO so sO ss}", "nodeRole", facts->role, "subnets",
                                     facts->subnets, "tags", facts->tags, "scalingConfig",
                                     record_to_tree(&sizes_record, &facts->sizes), "updateConfig",
                                     tree_get(config, "updateConfig"), "capacityType",
                                     capacity_type_of(pool)));
    put_revision(params, facts->revision);
    aws_put_text(params, "amiType", facts->image_type);
    aws_put_number(params, "diskSize", pool->disk_size);
    aws_put_text(params, "remoteAccess.ec2SshKey", facts->ssh_key);
    aws_put_flag(params, "nodeRepairConfig.enabled", pool->repairs);
    put_some(params, "remoteAccess.sourceSecurityGroups", json_incref(facts->ssh_sources));
    put_some(params, "instanceTypes", json_pack("[s*]", nonempty_or(pool->instance_type, NULL)));
    put_some(params, "labels", json_incref(tree_get(config, "labels")));
    put_some(params, "taints", taint_list(tree_get(config, "taints")));

    aws_change change = change_of(aws, "CreateNodegroup", facts->cluster, facts->name, params);
    change.harmless = ERROR_CONFLICT;
    return aws_make(aws, change);
}

static tag_changes changes_in(arena *memory, const json_t *present, const json_t *wanted,
                              const char *part)
{
    return tags_compare(memory, tree_get(present, part), tree_get(wanted, part),
                        tree_get(present, part));
}

/* The parameters of UpdateNodegroupConfig that differ. EKS replaces updateConfig and
 * nodeRepairConfig whole, so what the spec cannot say of them is sent back as it is. */
static json_t *config_changes(arena *memory, const eks_nodegroup *nodegroup,
                              const aws_managed_pool *pool)
{
    const json_t *present = nodegroup_config(memory, nodegroup);
    const json_t *wanted = nodegroup_wanted_config(memory, pool);
    tag_changes labels = changes_in(memory, present, wanted, "labels");
    tag_changes taints = changes_in(memory, present, wanted, "taints");
    json_t *params = arena_tree(memory, json_object());
    put_some(params, "labels.addOrUpdateLabels", json_incref(labels.set));
    put_some(params, "labels.removeLabels", tree_sorted_keys(labels.remove));
    put_some(params, "taints.addOrUpdateTaints", taint_list(taints.set));
    put_some(params, "taints.removeTaints", taint_list(taints.remove));
    if (tags_differ(changes_in(memory, present, wanted, "updateConfig"))) {
        json_object_set(params, "updateConfig", tree_get(wanted, "updateConfig"));
        aws_put_text(params, "updateConfig.updateStrategy",
                     tree_string(nodegroup->described, "updateConfig.updateStrategy"));
    }
    if (tags_differ(changes_in(memory, present, wanted, "nodeRepairConfig"))) {
        if (pool->repairs)
            json_object_set(params, "nodeRepairConfig",
                            tree_get(nodegroup->described, "nodeRepairConfig"));
        tree_set(params, "nodeRepairConfig.enabled", json_boolean(pool->repairs));
    }
    return params;
}

reconcile_result nodegroup_update_config(const aws_access *aws, const eks_nodegroup *nodegroup,
                                         const asg_group *group, const aws_managed_pool *pool,
                                         nodegroup_sizes sizes)
{
    json_t *changes = config_changes(ctx_arena(aws->ctx), nodegroup, pool);
    put_some(changes, "scalingConfig", record_to_tree(&sizes_record, &sizes));
    if (json_object_size(changes) == 0)
        return result_settled();
    if (MIN(int_or(sizes.desired, G_MAXINT), int_or(sizes.max_size, G_MAXINT)) <
        MIN(group->settings.desired, group->active))
        asg_require_permits(aws, group);
    json_t *params = naming(nodegroup->cluster, nodegroup->name);
    json_object_update(params, changes);
    reconcile_result state = aws_make(
        aws, change_of(aws, "UpdateNodegroupConfig", nodegroup->cluster, nodegroup->name, params));
    return first_unsettled(state, aws_under_way(aws->ctx, "UpdateNodegroupConfig"));
}

/* Takes over `value`. */
static reconcile_result edit_tags(const aws_access *aws, const eks_nodegroup *nodegroup,
                                  const char *action, const char *param, json_t *value)
{
    json_auto_t *params = json_pack("{ss}", "resourceArn", nodegroup->arn);
    put_some(params, param, value);
    if (tree_get(params, param) == NULL)
        return result_settled();
    reconcile_result state = aws_make(
        aws, change_of(aws, action, nodegroup->cluster, nodegroup->name, json_incref(params)));
    return first_unsettled(state, aws_under_way(aws->ctx, action));
}

reconcile_result nodegroup_retag(const aws_access *aws, const eks_nodegroup *nodegroup,
                                 tag_changes changes)
{
    reconcile_result removal =
        edit_tags(aws, nodegroup, "UntagResource", "tagKeys", tree_sorted_keys(changes.remove));
    return first_unsettled(
        edit_tags(aws, nodegroup, "TagResource", "tags", json_incref(changes.set)), removal);
}

reconcile_result nodegroup_delete(const aws_access *aws, const eks_nodegroup *nodegroup,
                                  const asg_group *group)
{
    if (group != NULL)
        asg_require_permits(aws, group);
    aws_change change = change_of(aws, "DeleteNodegroup", nodegroup->cluster, nodegroup->name,
                                  naming(nodegroup->cluster, nodegroup->name));
    change.harmless = ERROR_NOT_FOUND;
    change.hold = AWS_READS_LAG;
    return aws_make(aws, change);
}

reconcile_result nodegroup_update_version(const aws_access *aws, const eks_nodegroup *nodegroup,
                                          nodegroup_revision revision, const char *token)
{
    ctx_require_permit(aws->ctx, PERMIT_MANAGED_POOL);
    json_t *params = naming(nodegroup->cluster, nodegroup->name);
    put_revision(params, revision);
    tree_set_string(params, "clientRequestToken", token);
    aws_change change =
        change_of(aws, "UpdateNodegroupVersion", nodegroup->cluster, nodegroup->name, params);
    change.key = token;
    return first_unsettled(aws_make(aws, change), aws_under_way(aws->ctx, change.action));
}

const char *nodegroup_update_id(reconcile_context *ctx, const char *token)
{
    return tree_string(ctx_reply(ctx, token).value, "update.id");
}

reconcile_result nodegroup_find_update(const aws_access *aws, const eks_nodegroup *nodegroup,
                                       const char *id, nodegroup_update *update)
{
    json_t *items = NULL;
    aws_query query = {.listing = LIST_NODEGROUP_UPDATE,
                       .params = json_pack("{ss ss ss}", "name", nodegroup->cluster, "updateId", id,
                                           "nodegroupName", nodegroup->name),
                       .poll = POLL_BUSY};
    reconcile_result state = aws_list(aws, query, &items);
    const json_t *entry = json_array_get(items, 0);
    *update = (nodegroup_update){.is_seen = entry != NULL,
                                 .is_running = tree_is(entry, "status", "InProgress")};
    if (tree_is(entry, "status", "Failed") || tree_is(entry, "status", "Cancelled"))
        update->failure = nonempty_or(in_one_line(ctx_arena(aws->ctx), tree_get(entry, "errors"),
                                                  "errorCode", "errorMessage"),
                                      aws_text(entry, "status"));
    return state;
}
