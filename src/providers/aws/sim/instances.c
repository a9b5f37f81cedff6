/* EC2 instances: their calls, and their life from pending to terminated. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define STARTING_TAKES SECONDS(5)
#define JOINING_TAKES SECONDS(25)
#define STOPPING_TAKES SECONDS(10)
#define PROFILE_SPREADS_IN SECONDS(10)
#define REMEMBERED_FOR MINUTES(60)

enum {
    LONGEST_USER_DATA = 16384,
    LONGEST_CLIENT_TOKEN = 64,
    MOST_FILTER_VALUES = 200, /* In all filters of one request. */
};

bool sim_check_launch(sim_call *call, const json_t *data)
{
    const char *image = tree_string(data, "ImageId"), *user_data = tree_string(data, "UserData");
    gsize length = 0;
    g_free(g_base64_decode(user_data != NULL ? user_data : "", &length));
    if (length > LONGEST_USER_DATA)
        return sim_reject(call, "InvalidUserData.Malformed", "User data is limited to %d bytes.",
                          LONGEST_USER_DATA);
    if (image != NULL && !g_str_has_prefix(image, "ami-"))
        return sim_reject(call, "InvalidAMIID.Malformed", "%s is not an image ID.", image);
    return true;
}

static const json_t *security_groups_of(const json_t *data)
{
    const json_t *interface = json_array_get(tree_get(data, "NetworkInterface"), 0);
    return tree_get(interface != NULL ? interface : data, "SecurityGroupId");
}

/* A profile with "recent" in its name counts as made when it is first used. */
static bool is_unknown_yet(sim_call *call, const char *profile)
{
    if (profile == NULL || strstr(profile, "recent") == NULL)
        return false;
    json_auto_t *made = json_pack("{sI}", "made", (json_int_t)call->now);
    if (account_get(call, "profile", profile) == NULL)
        account_put(call, "profile", profile, made);
    return call->now <
           tree_int(account_get(call, "profile", profile), "made", 0) + PROFILE_SPREADS_IN;
}

bool sim_check_references(sim_call *call, const json_t *data)
{
    static const struct {
        const char *param, *code;
    } named[] = {
        {"ImageId", "InvalidAMIID.NotFound"},
        {"InstanceType", "InvalidParameterValue"},
        {"KeyName", "InvalidKeyPair.NotFound"},
        {"IamInstanceProfile.Name", "InvalidParameterValue"},
        {"IamInstanceProfile.Arn", "InvalidParameterValue"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++) {
        if (sim_is_missing(tree_string(data, named[i].param)))
            return sim_reject(call, named[i].code, "%s %s does not exist.", named[i].param,
                              tree_string(data, named[i].param));
    }
    tree_each(id, security_groups_of(data)) {
        if (sim_is_missing(json_string_value(id)))
            return sim_reject(call, "InvalidGroup.NotFound", "Security group %s does not exist.",
                              json_string_value(id));
    }
    if (is_unknown_yet(call, tree_string(data, "IamInstanceProfile.Name")))
        return sim_reject(call, "InvalidParameterValue", "Invalid IAM Instance Profile name");
    return true;
}

/* Auto Scaling launches with a role of its own. */
static bool may_pass_role(sim_call *call, const json_t *data)
{
    const char *const *denied = call->cloud->faults.denied;
    return data != call->params || tree_get(data, "IamInstanceProfile") == NULL || denied == NULL ||
           !g_strv_contains(denied, "PassRole") ||
           sim_reject(
               call, "UnauthorizedOperation",
               "The caller is not authorized to perform: iam:PassRole on the profile's role.");
}

static bool can_launch(sim_call *call, const json_t *data, const char *subnet)
{
    const char *type = tree_string(data, "InstanceType");
    if (!may_pass_role(call, data) || !sim_check_references(call, data))
        return false;
    if (type == NULL || tree_string(data, "ImageId") == NULL)
        return sim_reject(call, "MissingParameter", "An image and an instance type are required.");
    if (sim_is_missing(subnet))
        return sim_reject(call, "InvalidSubnetID.NotFound", "Subnet %s does not exist.", subnet);
    if (!g_str_equal(sim_type_architecture(type),
                     sim_image_architecture(call, tree_string(data, "ImageId"))))
        return sim_reject(call, "InvalidParameterValue",
                          "The architectures of %s and of the image differ.", type);
    if (sim_ends_as_dry_run(call) || !sim_has_room(call, data, subnet))
        return false;
    if (call->cloud->faults.lacks_capacity || strstr(type, "scarce") != NULL ||
        strstr(subnet, "scarce") != NULL)
        return sim_reject(call, "InsufficientInstanceCapacity", "There is no %s capacity in %s.",
                          type, sim_zone_of(call, subnet));

    bool serves_tags = tree_is(data, "MetadataOptions.InstanceMetadataTags", "enabled");
    tree_each(tag, serves_tags ? sim_tags_for(data, "instance") : NULL) {
        const char *key = tree_string(tag, "Key");
        if (key != NULL && strpbrk(key, "/ ") != NULL)
            return sim_reject(call, "InvalidParameterValue", "Tag key %s cannot be in metadata.",
                              key);
    }
    return true;
}

static void save(sim_call *call, json_t *instance)
{
    account_put(call, "instance", tree_string(instance, "instanceId"), instance);
}

static void enter_state(sim_call *call, json_t *instance, int code, const char *name)
{
    tree_set(instance, "instanceState", json_pack("{siss}", "code", code, "name", name));
    tree_set(instance, "_since", json_integer(call->now));
    save(call, instance);
}

static const char *provider_id_of(sim_call *call, const json_t *instance)
{
    return arena_printf(call->memory, "aws:///%s/%s",
                        tree_string(instance, "placement.availabilityZone"),
                        tree_string(instance, "instanceId"));
}

static json_t *group_set(const json_t *ids)
{
    json_t *set = json_array();
    tree_each(id, ids)
        json_array_append_new(set, json_pack("{sO}", "groupId", id));
    if (json_array_size(set) == 0)
        json_array_append_new(set, json_pack("{ss}", "groupId", "sg-default"));
    return set;
}

/* Addresses are never used twice, so neither are the names of Nodes. */
static void give_address(sim_call *call, json_t *instance, bool is_public)
{
    json_int_t serial = tree_int(account_get(call, "counter", "address"), "last", 9) + 1;
    account_put(call, "counter", "address",
                arena_tree(call->memory, json_pack("{sI}", "last", serial)));
    int a = (int)(serial >> 16) & 255, b = (int)(serial >> 8) & 255, c = (int)serial & 255;
    tree_set(instance, "privateIpAddress", json_sprintf("10.%d.%d.%d", a, b, c));
    tree_set(instance, "privateDnsName",
             json_sprintf("ip-10-%d-%d-%d.%s.compute.internal", a, b, c, call->region));
    if (is_public)
        tree_set(instance, "ipAddress", json_sprintf("198.18.%d.%d", b, c));
}

/* The IDs of its volume and its interface end in the digits of the instance's ID. */
static void attach_parts(json_t *instance, const json_t *groups)
{
    const char *digits = tree_string(instance, "instanceId") + strlen("i-");
    tree_set(instance, "blockDeviceMapping",
             json_pack("[{ss s{so}}]", "deviceName", "/dev/sda1", "ebs", "volumeId",
                       json_sprintf("vol-%s", digits)));
    tree_set(instance, "networkInterfaceSet",
             json_pack("[{so s{si} so}]", "networkInterfaceId", json_sprintf("eni-%s", digits),
                       "attachment", "deviceIndex", 0, "groupSet", group_set(groups)));
}

static void set_dns_options(json_t *instance, const json_t *options)
{
    static const char *const names[][2] = {
        {"EnableResourceNameDnsARecord", "privateDnsNameOptions.enableResourceNameDnsARecord"},
        {"EnableResourceNameDnsAAAARecord",
         "privateDnsNameOptions.enableResourceNameDnsAAAARecord"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (tree_get(options, names[i][0]) != NULL || tree_get(instance, names[i][1]) == NULL)
            tree_set(instance, names[i][1], json_boolean(tree_is(options, names[i][0], "true")));
    }
}

json_t *sim_fetched_secrets(const json_t *data)
{
    const char *encoded = tree_string(data, "UserData");
    if (encoded == NULL)
        return tree_copy(tree_get(data, "_fetches"));
    gsize length = 0;
    g_autofree char *bytes = (char *)g_base64_decode(encoded, &length);
    g_autofree char *text = g_strndup(length > 0 ? bytes : "", length);
    const char *last_call =
        g_str_has_prefix(text, "#cloud-boothook\n") ? g_strrstr(text, "\nmain(") : NULL;
    const char *list = last_call != NULL ? strchr(last_call, '[') : NULL;
    return list != NULL ? tree_parse(list, strcspn(list, ")"), NULL) : NULL;
}

json_t *sim_launch(sim_call *call, const json_t *data, const char *subnet, const char *owner)
{
    if (!can_launch(call, data, subnet))
        return NULL;
    json_t *instance = arena_tree(
        call->memory,
        json_pack("{ss ss ss ss s{ss} ss ss ss*}", "instanceId", sim_new_id(call, "i-"), "imageId",
                  tree_string(data, "ImageId"), "instanceType", tree_string(data, "InstanceType"),
                  "subnetId", subnet, "placement", "availabilityZone", sim_zone_of(call, subnet),
                  "launchTime", instant_format(call->now).text, "_owner", owner, "keyName",
                  tree_string(data, "KeyName")));
    if (!sim_add_tags(call, instance, sim_tags_for(data, "instance")))
        return NULL;

    const json_t *interface = json_array_get(tree_get(data, "NetworkInterface"), 0);
    tree_set(instance, "_fetches", sim_fetched_secrets(data));
    account_put_unsaved(call, tree_string(instance, "instanceId"), tree_get(data, "UserData"));
    give_address(call, instance, tree_is(interface, "AssociatePublicIpAddress", "true"));
    attach_parts(instance, security_groups_of(data));
    bool wants_tokens =
        strstr(sim_image_name(call, tree_string(data, "ImageId")), "linux-2023") != NULL;
    tree_set_string(instance, "metadataOptions.httpTokens",
                    nonempty_or(tree_string(data, "MetadataOptions.HttpTokens"),
                                wants_tokens ? "required" : "optional"));
    tree_set(instance, "cpuOptions",
             json_pack("{si si}", "coreCount", sim_cpus_of(tree_string(data, "InstanceType")) / 2,
                       "threadsPerCore", 2));
    set_dns_options(instance, tree_get(data, "PrivateDnsNameOptions"));
    tree_set_string(instance, "instanceLifecycle",
                    tree_string(data, "InstanceMarketOptions.MarketType"));
    enter_state(call, instance, 0, "pending");
    world_report_launch(call->cloud->shared, owner, provider_id_of(call, instance));
    world_report_instance_data(
        call->cloud->shared, provider_id_of(call, instance),
        json_string_value(json_array_get(tree_get(instance, "_fetches"), 0)));
    return instance;
}

void sim_terminate(sim_call *call, const char *instance_id, bool by_request)
{
    json_t *instance = account_get(call, "instance", instance_id);
    if (instance == NULL || has_ended(instance))
        return;
    tree_set_string(instance, "stateReason.message",
                    by_request ? "Client.UserInitiatedShutdown" : "Server.SpotInstanceTermination");
    enter_state(call, instance, 32, "shutting-down");
    account_put_unsaved(call, instance_id, NULL);
    world_report_end(call->cloud->shared, tree_string(instance, "_owner"),
                     provider_id_of(call, instance), by_request);
    if (tree_bool(instance, "_joined"))
        world_leave(call->cloud->shared, tree_string(instance, "privateDnsName"));
}

/* The Kubernetes version is in the name of an image that was looked up. */
static const char *kubelet_version_of(sim_call *call, const char *image)
{
    g_auto(GStrv) pieces = g_regex_split_simple("(?<![0-9.])(1\\.[0-9]+)(\\.[0-9]+|)", image, 0, 0);
    if (g_strv_length(pieces) < 3)
        return "v1.33.0";
    return arena_printf(call->memory, "v%s%s", pieces[1], *pieces[2] != '\0' ? pieces[2] : ".0");
}

static void join(sim_call *call, json_t *instance)
{
    const char *image = sim_image_name(call, tree_string(instance, "imageId"));
    world_instance booted = {tree_string(instance, "privateDnsName"),
                             provider_id_of(call, instance), kubelet_version_of(call, image),
                             image};
    bool has_data = true;
    tree_each(name, tree_get(instance, "_fetches"))
        has_data &= account_get(call, "secret", json_string_value(name)) != NULL;
    if (has_data)
        world_join(call->cloud->shared, &booted);
    tree_set(instance, "_fetches", NULL);
    tree_set(instance, "_joined", json_true());
    save(call, instance);
}

static void forget(sim_call *call, const json_t *instance)
{
    if (tree_string(instance, "_token") != NULL)
        account_remove(call, "token", tree_string(instance, "_token"));
    account_remove(call, "instance", tree_string(instance, "instanceId"));
}

bool sim_instance_step(sim_call *call, json_t *instance)
{
    const char *state = tree_string(instance, "instanceState.name");
    GTimeSpan age = call->now - tree_int(instance, "_since", 0);
    if (g_str_equal(state, "terminated")) {
        if (age >= REMEMBERED_FOR)
            forget(call, instance);
        return false;
    }
    if (g_str_equal(state, "running") && tree_bool(instance, "_joined"))
        return false;

    if (g_str_equal(state, "pending") && age >= STARTING_TAKES)
        enter_state(call, instance, 16, "running");
    else if (g_str_equal(state, "running") && age >= JOINING_TAKES)
        join(call, instance);
    else if (g_str_equal(state, "shutting-down") && age >= STOPPING_TAKES)
        enter_state(call, instance, 48, "terminated");
    return true;
}

static json_t *reservation_of(const char *owner, const json_t *instance)
{
    const char *digits = tree_string(instance, "instanceId") + strlen("i-");
    return json_pack("{so ss s[o]}", "reservationId", json_sprintf("r-%s", digits), "ownerId",
                     owner, "instancesSet", sim_with_tag_set(instance));
}

static json_t *run_instances(sim_call *call)
{
    const char *token = sim_text(call, "ClientToken");
    if (sim_number(call->params, "MinCount", 0) != 1 ||
        sim_number(call->params, "MaxCount", 0) != 1)
        return sim_reject(call, "Unsupported", "The simulator launches one instance a call.");
    if (token != NULL && strlen(token) > LONGEST_CLIENT_TOKEN)
        return sim_reject(call, "InvalidParameterValue", "The client token is too long.");
    if (!sim_check_launch(call, call->params))
        return NULL;

    const json_t *interface = json_array_get(tree_get(call->params, "NetworkInterface"), 0);
    const char *subnet = tree_string(interface != NULL ? interface : call->params, "SubnetId");
    subnet = subnet != NULL ? subnet : "subnet-0000000000000000a";

    /* A token counts only within one zone. */
    const char *key =
        arena_printf(call->memory, "%s/%s", sim_zone_of(call, subnet), token != NULL ? token : "");
    hex_digest digest = digest_of_tree(call->params);
    const json_t *earlier = account_get(call, "token", key);
    if (earlier != NULL && !tree_is(earlier, "request", digest.text))
        return sim_reject(call, "IdempotentParameterMismatch", "The token was used differently.");
    json_t *instance = account_get(call, "instance", tree_string(earlier, "instance"));
    const json_t *name = tree_find(sim_tags_for(call->params, "instance"), "Key", "Name");
    if (instance == NULL)
        instance =
            sim_launch(call, call->params, subnet, nonempty_or(tree_string(name, "Value"), ""));
    if (has_ended(instance))
        return sim_reject(call, "IdempotentInstanceTerminated", "The token's instance has ended.");

    /* A launch that finds no capacity uses its token up too. */
    if (token != NULL && (instance != NULL || g_str_has_prefix(call->code, "Insufficient"))) {
        json_auto_t *use = json_pack("{ss sO*}", "request", digest.text, "instance",
                                     tree_get(instance, "instanceId"));
        account_put(call, "token", key, use);
    }
    if (instance == NULL)
        return NULL;
    tree_set_string(instance, "_token", token != NULL ? key : NULL);
    save(call, instance);
    return reservation_of(call->cloud->id, instance);
}

static json_t *refuse_unknown(sim_call *call, const char *id)
{
    return sim_reject(call, "InvalidInstanceID.NotFound", "The instance ID '%s' does not exist",
                      id != NULL ? id : "");
}

static json_t *describe_instances(sim_call *call)
{
    static const char *const fields[] = {"instance-id",
                                         "instanceId",
                                         "instance-state-name",
                                         "instanceState.name",
                                         "tag:aws:autoscaling:groupName",
                                         "_owner",
                                         NULL};
    size_t values = 0;
    tree_each(filter, tree_get(call->params, "Filter"))
        values += json_array_size(tree_get(filter, "Value"));
    if (values > MOST_FILTER_VALUES)
        return sim_reject(call, "FilterLimitExceeded", "The filters have too many values.");
    const json_t *required = tree_get(call->params, "InstanceId");
    const json_t *ids = required != NULL ? required : sim_filter(call, "instance-id");
    json_t *candidates =
        ids != NULL ? arena_tree(call->memory, json_array()) : account_view_all(call, "instance");
    tree_each(id, ids) {
        json_t *instance = account_view(call, "instance", json_string_value(id));
        if (instance == NULL && required != NULL)
            return refuse_unknown(call, json_string_value(id));
        json_array_append(candidates, instance);
    }
    json_auto_t *found = json_array();
    tree_each(instance, candidates) {
        if (sim_matches(call, instance, fields))
            json_array_append_new(found, reservation_of(call->cloud->id, instance));
    }
    return sim_page(call, found, "reservationSet", 1000);
}

static json_t *describe_attribute(sim_call *call)
{
    const char *id = sim_text(call, "InstanceId");
    if (account_view(call, "instance", id) == NULL)
        return refuse_unknown(call, id);
    json_t *user_data = account_get_unsaved(call, id);
    if (!tree_is(call->params, "Attribute", "userData") || user_data == NULL)
        return sim_reject(call, "Unsupported",
                          "The simulator has only the user data that RunInstances was given, until "
                          "the instance ends.");
    return json_pack("{ss s{sO}}", "instanceId", id, "userData", "value", user_data);
}

static json_t *terminate_instances(sim_call *call)
{
    json_auto_t *changes = json_array();
    tree_each(id, tree_get(call->params, "InstanceId")) {
        const json_t *instance = account_get(call, "instance", json_string_value(id));
        if (instance == NULL)
            return refuse_unknown(call, json_string_value(id));
        sim_terminate(call, json_string_value(id), true);
        json_array_append_new(changes, json_pack("{sOsO}", "instanceId", id, "currentState",
                                                 tree_get(instance, "instanceState")));
    }
    return json_pack("{sO}", "instancesSet", changes);
}

static json_t *done(void)
{
    return json_pack("{sb}", "return", true);
}

static json_t *modify_interface(sim_call *call)
{
    const char *id = sim_text(call, "NetworkInterfaceId");
    const char *digits = id != NULL && g_str_has_prefix(id, "eni-") ? id + strlen("eni-") : "";
    json_t *instance = account_get(call, "instance", arena_printf(call->memory, "i-%s", digits));
    if (instance == NULL)
        return sim_reject(call, "InvalidNetworkInterfaceID.NotFound",
                          "There is no such interface.");
    attach_parts(instance, tree_get(call->params, "SecurityGroupId"));
    save(call, instance);
    return done();
}

static json_t *modify_dns_options(sim_call *call)
{
    json_t *instance = account_get(call, "instance", sim_text(call, "InstanceId"));
    if (instance == NULL)
        return refuse_unknown(call, sim_text(call, "InstanceId"));
    set_dns_options(instance, call->params);
    save(call, instance);
    return done();
}

/* The tags of volumes and interfaces are accepted and forgotten. */
static json_t *edit_tags(sim_call *call)
{
    bool adding = g_str_equal(call->action, "CreateTags");
    tree_each(entry, tree_get(call->params, "ResourceId")) {
        const char *id = json_is_string(entry) ? json_string_value(entry) : "";
        if (g_str_has_prefix(id, "vol-") || g_str_has_prefix(id, "eni-"))
            continue;
        json_auto_t *spec = json_pack("{ss}", "LaunchTemplateId", id);
        json_t *template = g_str_has_prefix(id, "lt-") ? sim_template_find(call, spec) : NULL;
        json_t *resource = template != NULL ? template : account_get(call, "instance", id);
        if (resource == NULL)
            return sim_reject(call, "InvalidID", "There is no resource %s.", id);
        if (!adding)
            sim_remove_tags(resource, tree_get(call->params, "Tag"));
        else if (!sim_add_tags(call, resource, tree_get(call->params, "Tag")))
            return NULL;
        if (template != NULL)
            account_put(call, "template", tree_string(template, "launchTemplateName"), template);
        else
            save(call, resource);
    }
    return done();
}

const sim_action sim_instance_actions[] = {
    {"RunInstances", run_instances},
    {"DescribeInstances", describe_instances},
    {"DescribeInstanceAttribute", describe_attribute},
    {"TerminateInstances", terminate_instances},
    {"ModifyNetworkInterfaceAttribute", modify_interface},
    {"ModifyPrivateDnsNameOptions", modify_dns_options},
    {"CreateTags", edit_tags},
    {"DeleteTags", edit_tags},
    {0},
};
