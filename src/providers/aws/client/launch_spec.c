#include "providers/aws/client/launch_spec.h"

#include "base/patch.h"
#include "providers/aws/client/wire.h"

#define VOLUMES "BlockDeviceMapping"
#define GROUPS "SecurityGroupId"
#define RESERVATION "CapacityReservationSpecification"

enum {
    SMALLEST_VOLUME = 8 /* GiB, in a spec. */
};

/* With an interface, a template has its security groups there. */
static json_t *primary_interface(const json_t *data)
{
    tree_each(each, tree_get(data, "NetworkInterface")) {
        if (aws_number(each, "DeviceIndex") == 0 && aws_number(each, "NetworkCardIndex") == 0)
            return each;
    }
    return NULL;
}

static json_t *security_groups_of(const json_t *data)
{
    json_t *of_interface = tree_get(primary_interface(data), GROUPS);
    return of_interface != NULL ? of_interface : tree_get(data, GROUPS);
}

/* Reading */

static void copy_text(json_t *spec, const char *field, const json_t *data, const char *parameter)
{
    aws_put_text(spec, field, tree_string(data, parameter));
}

static void copy_flag(json_t *spec, const char *field, const json_t *data, const char *parameter)
{
    aws_put_flag(spec, field, tree_is(data, parameter, "true"));
}

static void read_volumes(json_t *spec, const json_t *data, const char *root_device)
{
    tree_each(each, tree_get(data, VOLUMES)) {
        const char *device = tree_string(each, "DeviceName");
        if (device == NULL || aws_number(each, "Ebs.VolumeSize") < SMALLEST_VOLUME)
            continue;
        json_t *volume =
            json_pack("{ss si}", "deviceName", device, "size", aws_number(each, "Ebs.VolumeSize"));
        copy_text(volume, "type", each, "Ebs.VolumeType");
        aws_put_number(volume, "iops", aws_number(each, "Ebs.Iops"));
        if (tree_is(volume, "type", "gp3"))
            aws_put_number(volume, "throughput", aws_number(each, "Ebs.Throughput"));
        copy_flag(volume, "encrypted", each, "Ebs.Encrypted");
        copy_text(volume, "encryptionKey", each, "Ebs.KmsKeyId");
        if (g_strcmp0(device, root_device) == 0)
            tree_set(spec, "rootVolume", volume);
        else
            json_array_append_new(tree_ensure_array(spec, "nonRootVolumes"), volume);
    }
}

static void read_market(json_t *spec, const json_t *data)
{
    if (tree_is(data, "InstanceMarketOptions.MarketType", "spot"))
        copy_text(tree_ensure_object(spec, "spotMarketOptions"), "maxPrice", data,
                  "InstanceMarketOptions.SpotOptions.MaxPrice");
    copy_text(spec, "capacityReservationId", data,
              RESERVATION ".CapacityReservationTarget.CapacityReservationId");
    if (tree_is(data, "InstanceMarketOptions.MarketType", "capacity-block"))
        tree_set_string(spec, "marketType", "CapacityBlock");
}

/* A spec has defaults for HttpTokens and the hop limit, whereas a template leaves them to the image
 * and the account. So the options are read only if the template sets both. */
static void read_metadata_options(json_t *spec, const json_t *options)
{
    int hops = aws_number(options, "HttpPutResponseHopLimit");
    if (tree_string(options, "HttpTokens") == NULL || hops == 0)
        return;
    json_t *said = tree_ensure_object(spec, "instanceMetadataOptions");
    copy_text(said, "httpTokens", options, "HttpTokens");
    aws_put_number(said, "httpPutResponseHopLimit", hops);
    copy_text(said, "httpEndpoint", options, "HttpEndpoint");
    copy_text(said, "httpProtocolIpv6", options, "HttpProtocolIpv6");
    copy_text(said, "instanceMetadataTags", options, "InstanceMetadataTags");
}

json_t *launch_spec_of(const json_t *data, const char *root_device)
{
    json_t *spec = json_object();
    copy_text(spec, "instanceType", data, "InstanceType");
    copy_text(spec, "ami.id", data, "ImageId");
    copy_text(spec, "iamInstanceProfile", data, "IamInstanceProfile.Name");
    copy_text(spec, "iamInstanceProfile", data, "IamInstanceProfile.Arn");
    copy_text(spec, "sshKeyName", data, "KeyName");
    tree_each(id, security_groups_of(data))
        json_array_append_new(tree_ensure_array(spec, "additionalSecurityGroups"),
                              json_pack("{sO}", "id", id));
    read_volumes(spec, data, root_device);
    read_market(spec, data);
    read_metadata_options(spec, tree_get(data, "MetadataOptions"));
    const json_t *names = tree_get(data, "PrivateDnsNameOptions");
    copy_text(spec, "privateDnsName.hostnameType", names, "HostnameType");
    copy_flag(spec, "privateDnsName.enableResourceNameDnsARecord", names,
              "EnableResourceNameDnsARecord");
    copy_flag(spec, "privateDnsName.enableResourceNameDnsAAAARecord", names,
              "EnableResourceNameDnsAAAARecord");
    copy_flag(spec, "enclaveOptions.enabled", data, "EnclaveOptions.Enabled");
    return spec;
}

/* Editing */

/* New data: what drover would write for the spec of `data`. */
static json_t *as_specified(const json_t *data)
{
    json_auto_t *tree = launch_spec_of(data, NULL), *groups = json_object();
    aws_instance_spec spec;
    record_read(&aws_instance_record, tree, &spec);
    tree_each(id, security_groups_of(data))
        json_object_set(groups, json_string_value(id), id);
    launch_facts facts = {
        .image_id = spec.image_id, .ssh_key = spec.ssh_key, .security_groups = groups};
    return launch_data_of_template(&spec, &facts, tree_bool(tree, "enclaveOptions.enabled"));
}

/* A copy that a merge patch can edit: volumes by their device, and security groups at the top. */
static json_t *unfolded(const json_t *data)
{
    json_t *copy = tree_copy(data);
    tree_set(copy, GROUPS, tree_copy(security_groups_of(data)));
    json_object_del(primary_interface(copy), GROUPS);
    json_object_del(copy, VOLUMES);
    tree_each(each, tree_get(data, VOLUMES))
        json_object_set_new(tree_ensure_object(copy, VOLUMES), aws_text(each, "DeviceName"),
                            tree_copy(each));
    return copy;
}

static void fold(json_t *data)
{
    json_auto_t *volumes = json_incref(tree_get(data, VOLUMES));
    json_object_del(data, VOLUMES);
    tree_each_member(device, volume, volumes)
        json_array_append(tree_ensure_array(data, VOLUMES), volume);
    if (json_object_set(primary_interface(data), GROUPS, tree_get(data, GROUPS)) == 0)
        json_object_del(data, GROUPS);
}

static bool is_within(const json_t *part, const json_t *whole)
{
    tree_each_member(key, value, part) {
        if (!is_within(value, json_object_get(whole, key)))
            return false;
    }
    return json_is_object(part) || tree_equal(part, whole);
}

json_t *launch_data_beyond_spec(const json_t *data)
{
    json_auto_t *specified = as_specified(data);
    json_auto_t *all = unfolded(data), *said = unfolded(specified);
    json_auto_t *plain_all = launch_data_normalized(all),
                *plain_said = launch_data_normalized(said);
    json_t *names = json_array();
    tree_each_member(name, value, plain_all) {
        if (!is_within(value, json_object_get(plain_said, name)))
            json_array_append_new(names, json_string(name));
    }
    return names;
}

json_t *launch_data_rebase(const json_t *base, const json_t *wanted, const char *root_device)
{
    json_auto_t *specified = as_specified(base);
    json_auto_t *before = unfolded(specified), *after = unfolded(wanted);
    json_auto_t *edits = patch_between(before, after);
    json_t *data = unfolded(base);
    patch_apply(data, edits);

    /* A template that was made from an instance names the snapshot of its image. */
    json_t *root = root_device ? json_object_get(tree_get(data, VOLUMES), root_device) : NULL;
    if (tree_get(edits, "ImageId") != NULL)
        json_object_del(tree_get(root, "Ebs"), "SnapshotId");
    fold(data);
    return data;
}
