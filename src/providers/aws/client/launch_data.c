#include "providers/aws/client/launch_data.h"

#include <string.h>

#include "providers/aws/client/wire.h"

static json_t *volume_params(const json_t *entry, const char *device)
{
    aws_volume volume = aws_volume_of(entry);
    json_t *params =
        json_pack("{s{sisb}}", "Ebs", "VolumeSize", volume.size, "DeleteOnTermination", true);
    aws_put_text(params, "DeviceName", device != NULL ? device : volume.device);
    aws_put_text(params, "Ebs.VolumeType", volume.type);
    aws_put_number(params, "Ebs.Iops", volume.iops);
    aws_put_number(params, "Ebs.Throughput", volume.throughput);
    aws_put_flag(params, "Ebs.Encrypted", volume.encrypted || is_nonempty(volume.key));
    aws_put_text(params, "Ebs.KmsKeyId", volume.key);
    return params;
}

static void put_market(json_t *data, const aws_instance_spec *spec)
{
    static const char *const preferences[][2] = {
        {"Open", "open"},
        {"None", "none"},
        {"CapacityReservationsOnly", "capacity-reservations-only"}};
    if (aws_instance_is_spot(spec))
        aws_put_text(data, "InstanceMarketOptions.MarketType", "spot");
    else if (g_strcmp0(spec->market, "CapacityBlock") == 0)
        aws_put_text(data, "InstanceMarketOptions.MarketType", "capacity-block");
    aws_put_text(data, "InstanceMarketOptions.SpotOptions.MaxPrice", spec->max_price);

    aws_put_text(data,
                 "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId",
                 spec->reservation_id);
    for (size_t i = 0; i < G_N_ELEMENTS(preferences); i++) {
        if (g_strcmp0(spec->reservation_preference, preferences[i][0]) == 0)
            aws_put_text(data, "CapacityReservationSpecification.CapacityReservationPreference",
                         preferences[i][1]);
    }
}

json_t *launch_data_of(const aws_instance_spec *spec, const launch_facts *facts)
{
    json_t *data = json_object();
    bool is_arn = spec->profile != NULL && g_str_has_prefix(spec->profile, "arn:");
    aws_put_text(data, "ImageId", facts->image_id);
    aws_put_text(data, "InstanceType", spec->type);
    aws_put_text(data, "KeyName", facts->ssh_key);
    aws_put_text(data, is_arn ? "IamInstanceProfile.Arn" : "IamInstanceProfile.Name",
                 spec->profile);
    put_market(data, spec);

    if (spec->root_volume != NULL)
        json_array_append_new(tree_ensure_array(data, "BlockDeviceMapping"),
                              volume_params(spec->root_volume, facts->root_device));
    tree_each(volume, spec->data_volumes)
        json_array_append_new(tree_ensure_array(data, "BlockDeviceMapping"),
                              volume_params(volume, NULL));

    aws_put_text(data, "MetadataOptions.HttpEndpoint", spec->metadata_endpoint);
    aws_put_text(data, "MetadataOptions.HttpTokens", spec->metadata_tokens);
    aws_put_text(data, "MetadataOptions.HttpProtocolIpv6", spec->metadata_ipv6);
    aws_put_text(data, "MetadataOptions.InstanceMetadataTags", spec->metadata_tags);
    aws_put_number(data, "MetadataOptions.HttpPutResponseHopLimit", spec->metadata_hop_limit);
    aws_put_text(data, "PrivateDnsNameOptions.HostnameType", spec->hostname_type);
    tree_set(data, "PrivateDnsNameOptions.EnableResourceNameDnsARecord",
             json_copy(spec->dns_a_record));
    tree_set(data, "PrivateDnsNameOptions.EnableResourceNameDnsAAAARecord",
             json_copy(spec->dns_aaaa_record));
    return data;
}

json_t *launch_data_of_template(const aws_instance_spec *spec, const launch_facts *facts,
                                bool enclave)
{
    json_t *data = launch_data_of(spec, facts);
    if (json_object_size(facts->security_groups) > 0)
        tree_set(data, "SecurityGroupId", tree_sorted_keys(facts->security_groups));
    aws_put_flag(data, "EnclaveOptions.Enabled", enclave);
    return data;
}

void launch_data_set_user_data(json_t *data, const char *bytes, size_t length)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, length);
    aws_put_text(data, "UserData", encoded);
}

void launch_data_add_tags(json_t *data, const char *resource, const json_t *tags)
{
    if (json_object_size(tags) == 0)
        return;
    json_t *all = tree_ensure_array(data, "TagSpecification");
    if (tree_find(all, "ResourceType", resource) == NULL)
        json_array_append_new(all, json_pack("{ss}", "ResourceType", resource));
    json_t *entry = tree_find(all, "ResourceType", resource);
    json_auto_t *merged = json_copy((json_t *)tags);
    tree_each(tag, tree_get(entry, "Tag"))
        json_object_update_missing_new(
            merged, json_pack("{ss}", aws_text(tag, "Key"), aws_text(tag, "Value")));
    json_object_set_new(entry, "Tag", aws_tag_list(merged));
}

/* A reply's "tagSet" is a request's "Tag". For g_free. */
static char *parameter_name(const char *key)
{
    if (g_str_equal(key, "groupSet"))
        return g_strdup("SecurityGroupId");
    if (g_str_equal(key, "licenseSet"))
        return g_strdup("LicenseSpecification");
    char *name = g_strndup(key, strlen(key) - (g_str_has_suffix(key, "Set") ? 3 : 0));
    *name = g_ascii_toupper(*name);
    return name;
}

/* NULL for an empty list, and for what no request has. */
static json_t *as_parameter(const char *name, const json_t *value)
{
    static const char *const left_out[] = {"State", "IsPrimaryIpv6", "Operator", "UserData", NULL};
    static const char *const may_be_empty[] = {"Value", "NoDevice", NULL};
    if (g_strv_contains(left_out, name) ||
        (tree_is(value, "", "") && !g_strv_contains(may_be_empty, name)))
        return NULL;
    if (json_is_string(value))
        return json_incref((json_t *)value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    tree_each(item, value)
        json_array_append_new(copy, as_parameter(name, item));
    tree_each_member(key, member, value) {
        g_autofree char *inner = parameter_name(key);
        json_object_set_new(copy, inner, as_parameter(inner, member));
    }
    return copy;
}

json_t *launch_data_of_reply(const json_t *reply)
{
    return json_is_object(reply) ? as_parameter("", reply) : json_object();
}

/* HttpTokens, the hop limit and HostnameType have no default of their own: the image, the account
 * or the subnet decides. */
static bool is_default(const char *name, const char *value)
{
    static const char *const defaults[][2] = {
        {"HttpEndpoint", "enabled"},          {"HttpProtocolIpv6", "disabled"},
        {"InstanceMetadataTags", "disabled"}, {"CapacityReservationPreference", "open"},
        {"SpotInstanceType", "one-time"},     {"InstanceInterruptionBehavior", "terminate"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (g_str_equal(name, defaults[i][0]))
            return g_str_equal(value, defaults[i][1]);
    }
    return g_str_equal(name, "State") || g_str_equal(name, "UserData") ||
           (!g_str_equal(name, "Value") && (*value == '\0' || g_str_equal(value, "false")));
}

static json_t *normalized_scalar(const char *name, const json_t *value)
{
    g_autofree char *text =
        json_is_string(value) ? g_strdup(json_string_value(value)) : tree_dump(value);
    char price[G_ASCII_DTOSTR_BUF_SIZE];
    if (is_default(name, text))
        return NULL;
    if (g_str_equal(name, "MaxPrice"))
        return json_string(g_ascii_formatd(price, sizeof price, "%f", g_ascii_strtod(text, NULL)));
    return json_string(text);
}

static json_t *normalized(const char *name, const json_t *value);

static json_t *normalized_list(const char *name, const json_t *list)
{
    json_auto_t *by_text = json_object();
    tree_each(item, list) {
        json_t *clean = normalized(name, item);
        g_autofree char *text = tree_dump_sorted(clean);
        json_object_set_new(by_text, text, clean);
    }
    json_auto_t *order = tree_sorted_keys(by_text);
    json_t *sorted = json_array_size(order) > 0 ? json_array() : NULL;
    tree_each(text, order)
        json_array_append(sorted, json_object_get(by_text, json_string_value(text)));
    return sorted;
}

/* NULL for what says nothing. */
static json_t *normalized(const char *name, const json_t *value)
{
    if (json_is_array(value))
        return normalized_list(name, value);
    if (!json_is_object(value))
        return normalized_scalar(name, value);
    json_auto_t *object = json_object();
    tree_each_member(key, member, value) {
        g_autofree char *inner = parameter_name(key);
        json_object_set_new(object, inner, normalized(inner, member));
    }
    return json_object_size(object) > 0 ? g_steal_pointer(&object) : NULL;
}

json_t *launch_data_normalized(const json_t *data)
{
    json_t *clean = json_is_object(data) ? normalized("", data) : NULL;
    if (clean == NULL)
        clean = json_object();
    const json_t *tagged =
        tree_find(tree_get(clean, "TagSpecification"), "ResourceType", "instance");
    json_t *tags = tree_ensure_object(clean, "Tags");
    tree_each(tag, tree_get(tagged, "Tag"))
        json_object_set(tags, tree_string(tag, "Key"), tree_get(tag, "Value"));
    json_object_del(clean, "TagSpecification");
    return clean;
}
