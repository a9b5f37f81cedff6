/* EKS's managed node groups: the calls that define them. nodegroup_steps.c makes them act. */
#include "providers/aws/sim/nodegroups.h"

#include <string.h>

#define INVALID "InvalidParameterException"
#define IN_USE "ResourceInUseException"
#define NOT_FOUND "ResourceNotFoundException"
#define UPDATES_KEPT_FOR MINUTES(6 * 60)

enum {
    MOST_GROUPS = 30,
    MOST_NODES = 450,
    MOST_TAINTS = 50,
    MOST_TAGS = 50,
    LARGEST_PAGE = 100,
};

void sim_nodegroup_save(sim_call *call, json_t *nodegroup)
{
    account_put(call, "nodegroup", sim_nodegroup_key(call, nodegroup), nodegroup);
}

void sim_nodegroup_enter(sim_call *call, json_t *nodegroup, const char *status)
{
    tree_set_string(nodegroup, "status", status);
    tree_set(nodegroup, "modifiedAt", json_integer(call->now / SECONDS(1)));
    tree_set(nodegroup, "_since", json_integer(call->now));
}

void sim_update_save(sim_call *call, json_t *update)
{
    tree_each(each, account_get_all(call, "update")) {
        if (SECONDS(tree_int(each, "createdAt", 0)) + UPDATES_KEPT_FOR < call->now)
            account_remove(call, "update", tree_string(each, "id"));
    }
    account_put(call, "update", tree_string(update, "id"), update);
}

static json_t *reply_with(const char *name, const json_t *resource)
{
    json_t *shown = json_object();
    tree_each_member(key, value, resource) {
        if (*key != '_')
            json_object_set(shown, key, value);
    }
    return json_pack("{so}", name, shown);
}

static json_t *refuse_unknown(sim_call *call)
{
    return sim_reject(call, NOT_FOUND, "No node group found for name: %s.",
                      sim_nodegroup_key(call, call->params));
}

/* A copy of the node group that the call names, or NULL after a refusal. */
static json_t *named(sim_call *call)
{
    const json_t *found = account_get(call, "nodegroup", sim_nodegroup_key(call, call->params));
    return found != NULL ? arena_tree(call->memory, tree_copy(found)) : refuse_unknown(call);
}

static void take_params(const sim_call *call, json_t *nodegroup, const char *const *names)
{
    for (; *names != NULL; names++) {
        if (tree_get(call->params, *names) != NULL)
            tree_set(nodegroup, *names, tree_copy(tree_get(call->params, *names)));
    }
}

/* Checks */

static bool check_config(sim_call *call, const json_t *nodegroup)
{
    gint64 least = tree_int(nodegroup, "scalingConfig.minSize", -1),
           most = tree_int(nodegroup, "scalingConfig.maxSize", -1),
           desired = tree_int(nodegroup, "scalingConfig.desiredSize", -1);
    if (least < 0 || most < 1 || desired < least || desired > most)
        return sim_reject(call, INVALID, "The desired size must be from minSize to maxSize.");
    if (most > MOST_NODES)
        return sim_reject(call, "ResourceLimitExceededException",
                          "A node group has at most %d nodes.", MOST_NODES);
    gint64 count = tree_int(nodegroup, "updateConfig.maxUnavailable", 0),
           share = tree_int(nodegroup, "updateConfig.maxUnavailablePercentage", 0);
    if ((count != 0) == (share != 0) || MIN(count, share) < 0 || MAX(count, share) > 100)
        return sim_reject(call, INVALID, "Give maxUnavailable or its percentage, from 1 to 100.");
    if (json_array_size(tree_get(nodegroup, "taints")) > MOST_TAINTS ||
        json_object_size(tree_get(nodegroup, "tags")) > MOST_TAGS)
        return sim_reject(call, INVALID, "There are too many taints or tags.");
    tree_each(taint, tree_get(nodegroup, "taints")) {
        if (!g_regex_match_simple("^(NO_EXECUTE|(PREFER_|)NO_SCHEDULE)\\z",
                                  nonempty_or(tree_string(taint, "effect"), ""), 0, 0))
            return sim_reject(call, INVALID, "A taint's effect is not valid.");
    }
    return true;
}

static bool check_template(sim_call *call, const json_t *nodegroup, const json_t *data)
{
    static const char *const barred[] = {"IamInstanceProfile", "InstanceMarketOptions.SpotOptions",
                                         "HibernationOptions", "InstanceInitiatedShutdownBehavior"};
    for (size_t i = 0; i < G_N_ELEMENTS(barred); i++) {
        if (tree_get(data, barred[i]) != NULL)
            return sim_reject(call, INVALID, "The launch template must not have %s.", barred[i]);
    }
    if (tree_is(data, "InstanceMarketOptions.MarketType", "spot"))
        return sim_reject(call, INVALID, "The launch template must not ask for spot instances.");
    if (tree_get(nodegroup, "diskSize") != NULL || tree_get(nodegroup, "remoteAccess") != NULL)
        return sim_reject(call, INVALID, "Disk size and remote access go into the template.");
    if (tree_get(data, "InstanceType") != NULL && tree_get(nodegroup, "instanceTypes") != NULL)
        return sim_reject(call, INVALID, "Instance types are in the request and in the template.");
    bool names_image = sim_text(call, "version") || sim_text(call, "releaseVersion") ||
                       (sim_text(call, "amiType") && !tree_is(call->params, "amiType", "CUSTOM"));
    if (tree_get(data, "ImageId") != NULL && names_image)
        return sim_reject(call, INVALID, "With an image ID, omit amiType and both versions.");
    return true;
}

/* Images */

/* Sets the release, and returns the image's ID or NULL after a refusal. */
static const char *choose_image(sim_call *call, json_t *nodegroup, const char *instance_type)
{
    const char *type = tree_string(nodegroup, "amiType"),
               *version = tree_string(nodegroup, "version");
    bool is_bottlerocket = g_str_has_prefix(type, "BOTTLEROCKET");
    const char *release =
        nonempty_or(sim_text(call, "releaseVersion"),
                    arena_printf(call->memory, "%s.0-2025%04d", is_bottlerocket ? "1.50" : version,
                                 101 + call->cloud->faults.image_releases));
    const char *refusal = NULL;
    if (g_str_equal(type, "CUSTOM"))
        refusal = "needs a launch template with an image";
    else if (g_str_has_prefix(type, "AL2_") && strverscmp(version, "1.32") > 0)
        refusal = "is only for Kubernetes 1.32 and earlier";
    else if ((strstr(type, "ARM") != NULL) !=
             g_str_equal(sim_type_architecture(instance_type), "arm64"))
        refusal = "does not suit the instance type";
    else if (!is_bottlerocket && !g_str_has_prefix(release, version))
        refusal = "has no such release for this Kubernetes version";
    if (refusal != NULL) {
        sim_reject(call, INVALID, "AMI type %s %s.", type, refusal);
        return NULL;
    }
    tree_set_string(nodegroup, "releaseVersion", release);
    return sim_image_named(call, arena_printf(call->memory, "eks-%s-%s-%s-%s", version, type,
                                              sim_type_architecture(instance_type), release));
}

/* Names the template by ID, name and number. Returns that version, or NULL after a refusal. */
static const json_t *pin_template(sim_call *call, json_t *nodegroup)
{
    const json_t *given = tree_get(nodegroup, "launchTemplate");
    json_auto_t *spec = json_pack("{ss* ss*}", "LaunchTemplateId", tree_string(given, "id"),
                                  "LaunchTemplateName", tree_string(given, "name"));
    const json_t *template = sim_template_find(call, spec);
    const json_t *version = sim_template_version(template, tree_string(given, "version"));
    if (version == NULL)
        return sim_reject(call, INVALID, "The launch template or its version does not exist.");
    tree_set(nodegroup, "launchTemplate",
             json_pack("{sO sO sO}", "id", tree_get(template, "launchTemplateId"), "name",
                       tree_get(template, "launchTemplateName"), "version",
                       tree_get(version, "versionNumber")));
    return check_template(call, nodegroup, tree_get(version, "_data")) ? version : NULL;
}

/* Sets "_data", and what follows from the image. False after a refusal. */
static bool plan_launches(sim_call *call, const json_t *cluster, json_t *nodegroup)
{
    const json_t *version = NULL;
    if (tree_get(nodegroup, "launchTemplate") && (version = pin_template(call, nodegroup)) == NULL)
        return false;
    json_t *data = version != NULL ? tree_copy(tree_get(version, "_data")) : json_object();
    tree_set(nodegroup, "_data", data);
    if (tree_get(data, "InstanceType") == NULL && tree_get(nodegroup, "instanceTypes") == NULL)
        tree_set(nodegroup, "instanceTypes", json_pack("[s]", "t3.medium"));
    json_object_update_missing_new(
        data, json_pack("{sO* ss* s[O]}", "InstanceType",
                        json_array_get(tree_get(nodegroup, "instanceTypes"), 0), "KeyName",
                        tree_string(nodegroup, "remoteAccess.ec2SshKey"), "SecurityGroupId",
                        tree_get(cluster, "resourcesVpcConfig.clusterSecurityGroupId")));
    const char *image = tree_string(data, "ImageId"), *type = tree_string(data, "InstanceType");
    if (type == NULL || !sim_check_references(call, data))
        return sim_reject(call, INVALID, "%s", nonempty_or(call->message, "No instance type."));
    if (image != NULL) {
        tree_set_string(nodegroup, "amiType", "CUSTOM");
        tree_set_string(nodegroup, "releaseVersion", image);
        return true;
    }
    /* EKS merges the user data of Amazon Linux with its own. */
    bool is_merged = g_str_has_prefix(tree_string(nodegroup, "amiType"), "AL");
    tree_set(nodegroup, "_cannot_merge",
             json_boolean(is_merged && tree_bool(version, "_not_mime")));
    image = choose_image(call, nodegroup, type);
    tree_set_string(data, "ImageId", image);
    return image != NULL;
}

/* Creating, reading and deleting */

static json_t *names_in_cluster(sim_call *call, const json_t *nodegroups)
{
    json_t *names = arena_tree(call->memory, json_array());
    tree_each(each, nodegroups) {
        if (tree_is(each, "clusterName", sim_text(call, "clusterName")))
            json_array_append(names, tree_get(each, "nodegroupName"));
    }
    return names;
}

static bool check_creation(sim_call *call, const json_t *cluster)
{
    const char *name = nonempty_or(sim_text(call, "nodegroupName"), "");
    const char *role = nonempty_or(sim_text(call, "nodeRole"), "");
    const char *version = sim_text(call, "version");
    json_t *subnets = tree_get(call->params, "subnets");
    if (!tree_is(cluster, "status", "ACTIVE"))
        return sim_reject(call, "InvalidRequestException", "The cluster is not active.");
    if (!g_regex_match_simple("^[0-9A-Za-z][A-Za-z0-9_-]{0,62}\\z", name, 0, 0))
        return sim_reject(call, INVALID, "The node group's name is not valid.");
    if (!g_regex_match_simple("^arn:aws[a-z-]*:iam::[0-9]{12}:role/.", role, 0, 0) ||
        strstr(role, call->cloud->id) == NULL || sim_is_missing(role))
        return sim_reject(call, INVALID, "The role %s does not exist, or cannot be assumed.", role);
    bool has_subnets = json_array_size(subnets) > 0;
    tree_each(subnet, subnets)
        has_subnets &= json_is_string(subnet) && !sim_is_missing(json_string_value(subnet));
    if (!has_subnets)
        return sim_reject(call, INVALID, "The subnets do not exist.");
    if (version != NULL && !tree_is(cluster, "version", version))
        return sim_reject(call, INVALID, "A new node group has its cluster's version.");
    if (tree_get(call->params, "remoteAccess") && !sim_text(call, "remoteAccess.ec2SshKey"))
        return sim_reject(call, INVALID, "Remote access needs an SSH key.");
    if (json_array_size(names_in_cluster(call, account_get_all(call, "nodegroup"))) >= MOST_GROUPS)
        return sim_reject(call, "ResourceLimitExceededException",
                          "A cluster has at most %d node groups.", MOST_GROUPS);
    return true;
}

static json_t *usual_nodegroup(sim_call *call, const json_t *cluster)
{
    const char *id = sim_new_id(call, "");
    return json_pack("{so ss sO sI ss ss s{si si si} s{si} s{} s{} s{s[]}}", "nodegroupArn",
                     json_sprintf("arn:aws:eks:%s:%s:nodegroup/%s/%s", call->region,
                                  call->cloud->id, sim_nodegroup_key(call, call->params), id),
                     "_id", id, "version", tree_get(cluster, "version"), "createdAt",
                     (json_int_t)(call->now / SECONDS(1)), "capacityType", "ON_DEMAND", "amiType",
                     "AL2023_x86_64_STANDARD", "scalingConfig", "minSize", 1, "maxSize", 2,
                     "desiredSize", 2, "updateConfig", "maxUnavailable", 1, "labels", "tags",
                     "health", "issues");
}

static json_t *create_nodegroup(sim_call *call)
{
    static const char *const given[] = {"clusterName",
                                        "nodegroupName",
                                        "scalingConfig",
                                        "diskSize",
                                        "subnets",
                                        "instanceTypes",
                                        "amiType",
                                        "remoteAccess",
                                        "nodeRole",
                                        "labels",
                                        "taints",
                                        "tags",
                                        "launchTemplate",
                                        "updateConfig",
                                        "capacityType",
                                        "nodeRepairConfig",
                                        NULL};
    const json_t *cluster = sim_eks_cluster(call, sim_text(call, "clusterName"));
    if (cluster == NULL)
        return NULL;
    const json_t *other = account_get(call, "nodegroup", sim_nodegroup_key(call, call->params));
    if (other != NULL)
        return tree_is(other, "_token", sim_text(call, "clientRequestToken"))
                   ? reply_with("nodegroup", other)
                   : sim_reject(call, IN_USE, "A node group of that name exists already.");

    json_t *nodegroup = arena_tree(call->memory, usual_nodegroup(call, cluster));
    take_params(call, nodegroup, given);
    if (tree_string(nodegroup, "amiType") == NULL)
        return sim_reject(call, INVALID, "The AMI type is not valid.");
    if (!check_creation(call, cluster) || !check_config(call, nodegroup) ||
        !plan_launches(call, cluster, nodegroup))
        return NULL;
    if (tree_get(nodegroup, "launchTemplate") == NULL && tree_get(nodegroup, "diskSize") == NULL)
        tree_set(nodegroup, "diskSize", json_integer(20));
    tree_set_string(nodegroup, "_token", sim_text(call, "clientRequestToken"));
    sim_nodegroup_enter(call, nodegroup, "CREATING");
    sim_nodegroup_save(call, nodegroup);
    return reply_with("nodegroup", nodegroup);
}

static json_t *describe_nodegroup(sim_call *call)
{
    const json_t *found = account_view(call, "nodegroup", sim_nodegroup_key(call, call->params));
    return found != NULL ? reply_with("nodegroup", found) : refuse_unknown(call);
}

static json_t *list_nodegroups(sim_call *call)
{
    int size = sim_number(call->params, "maxResults", LARGEST_PAGE);
    if (sim_eks_cluster(call, sim_text(call, "clusterName")) == NULL)
        return NULL;
    if (size < 1 || size > LARGEST_PAGE)
        return sim_reject(call, INVALID, "A page holds from 1 to %d items.", LARGEST_PAGE);
    tree_set(call->params, "MaxResults", json_integer(size));
    tree_set_string(call->params, "NextToken", sim_text(call, "nextToken"));
    return sim_page(call, names_in_cluster(call, account_view_all(call, "nodegroup")), "nodegroups",
                    LARGEST_PAGE);
}

static json_t *delete_nodegroup(sim_call *call)
{
    json_t *nodegroup = named(call);
    if (nodegroup == NULL)
        return NULL;
    if (tree_is(nodegroup, "status", "UPDATING"))
        return sim_reject(call, IN_USE, "The node group is being updated.");
    if (!tree_is(nodegroup, "status", "DELETING"))
        sim_nodegroup_enter(call, nodegroup, "DELETING");
    sim_nodegroup_save(call, nodegroup);
    return reply_with("nodegroup", nodegroup);
}

/* Updates. Each edits a copy of the node group, which takes its place once the update has ended. */

static bool is_same_taint(const json_t *a, const json_t *b)
{
    return tree_is(a, "key", tree_string(b, "key")) &&
           tree_is(a, "effect", tree_string(b, "effect"));
}

static bool lists_taint(const json_t *taints, const json_t *taint)
{
    tree_each(each, taints) {
        if (is_same_taint(each, taint))
            return true;
    }
    return false;
}

static bool edit_config(sim_call *call, json_t *nodegroup)
{
    const json_t *removed = tree_get(call->params, "taints.removeTaints");
    json_t *added = tree_get(call->params, "taints.addOrUpdateTaints");
    json_auto_t *taints = json_array();
    tree_each(taint, tree_get(nodegroup, "taints")) {
        if (lists_taint(removed, taint) && lists_taint(added, taint))
            return sim_reject(call, INVALID, "A taint cannot be both removed and updated.");
        if (!lists_taint(removed, taint) && !lists_taint(added, taint))
            json_array_append(taints, taint);
    }
    json_array_extend(taints, added);
    tree_set(nodegroup, "taints", json_array_size(taints) > 0 ? json_incref(taints) : NULL);

    json_t *labels = tree_ensure_object(nodegroup, "labels");
    json_object_update(labels, tree_get(call->params, "labels.addOrUpdateLabels"));
    tree_each(key, tree_get(call->params, "labels.removeLabels"))
        json_object_del(labels, json_string_value(key));
    json_object_update(tree_ensure_object(nodegroup, "scalingConfig"),
                       tree_get(call->params, "scalingConfig"));
    take_params(call, nodegroup, (const char *const[]){"updateConfig", "nodeRepairConfig", NULL});
    return check_config(call, nodegroup);
}

static bool edit_version(sim_call *call, json_t *nodegroup)
{
    const json_t *cluster = sim_eks_cluster(call, sim_text(call, "clusterName"));
    const json_t *given = tree_get(call->params, "launchTemplate");
    const json_t *in_use = tree_get(nodegroup, "launchTemplate");
    const char *version = nonempty_or(sim_text(call, "version"), tree_string(cluster, "version"));
    const char *release = arena_copy(call->memory, tree_string(nodegroup, "releaseVersion"));
    bool is_custom = tree_is(nodegroup, "amiType", "CUSTOM");
    if (given != NULL && !tree_is(in_use, "id", tree_string(given, "id")) &&
        !tree_is(in_use, "name", tree_string(given, "name")))
        return sim_reject(call, INVALID, "A node group keeps the template that it was made with.");
    if (strverscmp(version, tree_string(cluster, "version")) > 0)
        return sim_reject(call, INVALID, "The version is above the cluster's.");
    if (strverscmp(version, tree_string(nodegroup, "version")) < 0)
        return sim_reject(call, INVALID, "A node group cannot go back to an earlier version.");

    tree_set_string(nodegroup, "version", version);
    take_params(call, nodegroup, (const char *const[]){"launchTemplate", NULL});
    if (!plan_launches(call, cluster, nodegroup))
        return false;
    if (is_custom != tree_is(nodegroup, "amiType", "CUSTOM") ||
        tree_bool(nodegroup, "_cannot_merge"))
        return sim_reject(call, INVALID,
                          "The template's image or user data does not suit the group.");
    if (!is_custom && strverscmp(tree_string(nodegroup, "releaseVersion"), release) < 0)
        return sim_reject(call, INVALID, "A node group cannot go back to an earlier release.");
    return true;
}

static json_t *start_update(sim_call *call)
{
    bool is_of_version = g_str_equal(call->action, "UpdateNodegroupVersion");
    const char *token = sim_text(call, "clientRequestToken");
    json_t *nodegroup = named(call), *after = named(call);
    if (nodegroup == NULL)
        return NULL;
    const char *id = token != NULL ? sim_id_for(call, tree_string(nodegroup, "_id"), token)
                                   : sim_new_id(call, "");
    const json_t *repeated = account_get(call, "update", id);
    if (repeated != NULL)
        return tree_is(repeated, "_request", digest_of_tree(call->params).text)
                   ? reply_with("update", repeated)
                   : sim_reject(call, INVALID, "The token was used for another request.");
    if (!tree_is(nodegroup, "status", "ACTIVE") && !tree_is(nodegroup, "status", "DEGRADED"))
        return sim_reject(call, IN_USE, "The node group is %s.", tree_string(nodegroup, "status"));
    if (!(is_of_version ? edit_version(call, after) : edit_config(call, after)))
        return NULL;
    if (!is_of_version && tree_equal(nodegroup, after))
        return sim_reject(call, INVALID, "The update changes nothing.");

    json_t *update = json_pack("{ss ss ss sI s[] ss sO sb sO*}", "id", id, "status", "InProgress",
                               "type", is_of_version ? "VersionUpdate" : "ConfigUpdate",
                               "createdAt", (json_int_t)(call->now / SECONDS(1)), "errors",
                               "_request", digest_of_tree(call->params).text, "_after", after,
                               "_force", tree_bool(call->params, "force"), "_sizes",
                               tree_get(call->params, "scalingConfig"));
    tree_set(nodegroup, "_update", update);
    sim_nodegroup_enter(call, nodegroup, "UPDATING");
    sim_nodegroup_save(call, nodegroup);
    sim_update_save(call, arena_tree(call->memory, tree_copy(update)));
    return reply_with("update", update);
}

/* A node group's update is found only together with the node group's name. */
static json_t *describe_update(sim_call *call)
{
    const json_t *update = account_view(call, "update", sim_text(call, "updateId"));
    if (update == NULL || sim_text(call, "nodegroupName") == NULL)
        return sim_reject(call, NOT_FOUND, "No update found.");
    return reply_with("update", update);
}

static json_t *edit_tags(sim_call *call)
{
    json_t *nodegroup = arena_tree(
        call->memory, tree_copy(tree_find(account_get_all(call, "nodegroup"), "nodegroupArn",
                                          sim_text(call, "resourceArn"))));
    if (nodegroup == NULL)
        return sim_reject(call, "NotFoundException", "The resource was not found.");
    json_t *tags = tree_ensure_object(nodegroup, "tags");
    json_object_update(tags, tree_get(call->params, "tags"));
    json_object_del(tags, sim_text(call, "tagKeys"));
    tree_each(key, tree_get(call->params, "tagKeys"))
        json_object_del(tags, json_string_value(key));
    if (json_object_size(tags) > MOST_TAGS)
        return sim_reject(call, "BadRequestException", "There are too many tags.");
    sim_nodegroup_save(call, nodegroup);
    return json_object();
}

const sim_action sim_nodegroup_actions[] = {
    {"CreateNodegroup", create_nodegroup},
    {"DescribeNodegroup", describe_nodegroup},
    {"ListNodegroups", list_nodegroups},
    {"DeleteNodegroup", delete_nodegroup},
    {"UpdateNodegroupConfig", start_update},
    {"UpdateNodegroupVersion", start_update},
    {"DescribeUpdate", describe_update},
    {"TagResource", edit_tags},
    {"UntagResource", edit_tags},
    {0},
};
