#include "providers/aws/client/ec2.h"

#include <stdlib.h>
#include <string.h>

#include "engine/permit.h"

bool ec2_has_ended(const ec2_instance *instance)
{
    return g_strcmp0(instance->state, "terminated") == 0 ||
           g_strcmp0(instance->state, "shutting-down") == 0;
}

const char *ec2_provider_id(reconcile_context *ctx, const char *zone, const char *instance_id)
{
    return arena_printf(ctx_arena(ctx), "aws:///%s/%s", zone, instance_id);
}

static json_t *addresses_of(const json_t *entry)
{
    static const char *const kinds[][2] = {
        {"InternalDNS", "privateDnsName"}, {"InternalIP", "privateIpAddress"},
        {"InternalIP", "ipv6Address"},     {"ExternalDNS", "dnsName"},
        {"ExternalIP", "ipAddress"},
    };
    json_t *addresses = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (is_nonempty(tree_string(entry, kinds[i][1])))
            json_array_append_new(addresses,
                                  aws_address(kinds[i][0], tree_string(entry, kinds[i][1])));
    }
    return addresses;
}

static ec2_instance instance_of(arena *memory, const json_t *entry)
{
    const json_t *interface =
        tree_find(tree_get(entry, "networkInterfaceSet"), "attachment.deviceIndex", "0");
    ec2_instance instance = {
        .id = tree_string(entry, "instanceId"),
        .zone = tree_string(entry, "placement.availabilityZone"),
        .subnet = tree_string(entry, "subnetId"),
        .launched = instant_parse(tree_string(entry, "launchTime")),
        .type = tree_string(entry, "instanceType"),
        .image_id = tree_string(entry, "imageId"),
        .state = tree_string(entry, "instanceState.name"),
        .state_reason = tree_string(entry, "stateReason.message"),
        .is_spot = tree_is(entry, "instanceLifecycle", "spot"),
        .tags = tree_get(entry, "tags"),
        .addresses = arena_tree(memory, addresses_of(entry)),
        .parts = arena_tree(memory, json_pack("[O*]", tree_get(entry, "instanceId"))),
        .interface_id = tree_string(interface, "networkInterfaceId"),
        .security_groups = arena_tree(memory, json_object()),
        .dns_a_record =
            tree_is(entry, "privateDnsNameOptions.enableResourceNameDnsARecord", "true"),
        .dns_aaaa_record =
            tree_is(entry, "privateDnsNameOptions.enableResourceNameDnsAAAARecord", "true"),
    };
    json_array_append(instance.parts, tree_get(interface, "networkInterfaceId"));

    /* Volumes that outlive the instance are the cluster's, not the machine's. */
    tree_each(device, tree_get(entry, "blockDeviceMapping")) {
        if (!tree_is(device, "ebs.deleteOnTermination", "false"))
            json_array_append(instance.parts, tree_get(device, "ebs.volumeId"));
    }
    tree_each(group, tree_get(interface, "groupSet"))
        json_object_set_new(instance.security_groups, tree_string(group, "groupId"), json_object());
    return instance;
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const ec2_instance *)a)->id, ((const ec2_instance *)b)->id);
}

static instance_list instances_of(reconcile_context *ctx, const json_t *entries)
{
    instance_list list = {arena_array(ctx_arena(ctx), ec2_instance, json_array_size(entries))};
    tree_each(entry, entries) {
        ec2_instance instance = instance_of(ctx_arena(ctx), entry);
        if (instance.id != NULL && instance.zone != NULL)
            list.items[list.count++] = instance;
    }
    qsort(list.items, list.count, sizeof(ec2_instance), by_id);
    return list;
}

static reconcile_result find(const aws_access *aws, aws_query query, instance_list *found)
{
    json_t *entries = NULL;
    reconcile_result state = aws_list(aws, query, &entries);
    *found = instances_of(aws->ctx, entries);
    return state;
}

reconcile_result ec2_find(const aws_access *aws, const char *id, aws_poll poll,
                          const ec2_instance **found)
{
    instance_list list;
    aws_query query = {LIST_INSTANCES_BY_ID, id, .watch_key = aws_watch_key(aws, "instance", id),
                       poll};
    reconcile_result state = find(aws, query, &list);
    *found = list.count > 0 ? list.items : NULL;
    return state;
}

void ec2_watch(const aws_access *aws, const char *id)
{
    const ec2_instance *unused = NULL;
    ec2_find(aws, id, POLL_BUSY, &unused);
}

static json_t *living(void)
{
    return json_pack("{s[{ss s[ssss]}]}", "Filter", "Name", "instance-state-name", "Value",
                     "pending", "running", "stopping", "stopped");
}

reconcile_result ec2_find_of_machine(const aws_access *aws, const char *machine_tag,
                                     instance_list *found)
{
    return find(aws,
                (aws_query){LIST_INSTANCES_BY_MACHINE, machine_tag, living(), .poll = POLL_BUSY},
                found);
}

static json_t *living_with_tag(const char *key, const char *value)
{
    json_t *params = living();
    json_array_append_new(
        tree_get(params, "Filter"),
        json_pack("{so s[s]}", "Name", json_sprintf("tag:%s", key), "Value", value));
    return params;
}

reconcile_result ec2_find_tagged(const aws_access *aws, const char *key, const char *value,
                                 aws_poll poll, instance_list *found)
{
    aws_query query = {.listing = LIST_INSTANCES,
                       .params = living_with_tag(key, value),
                       .watch_key = aws_watch_key(aws, "fleet", ""),
                       .poll = poll};
    return find(aws, query, found);
}

reconcile_result ec2_find_of_group(const aws_access *aws, const char *group, instance_list *found)
{
    aws_query query = {.listing = LIST_INSTANCES_IN_FULL,
                       .params = living_with_tag("aws:autoscaling:groupName", group),
                       .watch_key = aws_watch_key(aws, "members", group),
                       .poll = POLL_BUSY};
    return find(aws, query, found);
}

const ec2_instance *ec2_pick(instance_list list, const char *id)
{
    return list.count > 0 ? bsearch(&(ec2_instance){.id = id}, list.items, list.count,
                                    sizeof(ec2_instance), by_id)
                          : NULL;
}

static json_t *interfaces_of(const ec2_launch *launch)
{
    const aws_machine *machine = launch->machine;
    json_t *interfaces = json_array();
    tree_each(id, machine->interfaces)
        json_array_append_new(interfaces,
                              json_pack("{sisO}", "DeviceIndex", (int)json_array_size(interfaces),
                                        "NetworkInterfaceId", id));
    if (json_array_size(interfaces) > 0)
        return interfaces;

    json_t *made = json_pack("{si ss so sO*}", "DeviceIndex", 0, "SubnetId", launch->subnet_id,
                             "SecurityGroupId", tree_sorted_keys(launch->facts.security_groups),
                             "AssociatePublicIpAddress", machine->public_ip);
    aws_put_text(made, "InterfaceType", machine->interface_type);
    aws_put_number(made, "Ipv6AddressCount", launch->wants_ipv6);
    aws_put_flag(made, "PrimaryIpv6", launch->wants_ipv6);
    json_array_append_new(interfaces, made);
    return interfaces;
}

static void put_hardware(json_t *params, const aws_machine *machine)
{
    aws_put_text(params, "Placement.Tenancy", machine->tenancy);
    aws_put_text(params, "Placement.GroupName", machine->placement_group);
    aws_put_number(params, "Placement.PartitionNumber", machine->partition);
    aws_put_text(params, "Placement.HostId", machine->host_id);
    if (g_strcmp0(machine->tenancy, "host") == 0)
        aws_put_text(params, "Placement.Affinity", machine->host_affinity);
    if (is_nonempty(machine->confidential_compute))
        aws_put_text(params, "CpuOptions.AmdSevSnp",
                     g_str_equal(machine->confidential_compute, "Disabled") ? "disabled"
                                                                            : "enabled");
    aws_put_text(params, "CpuOptions.NestedVirtualization", machine->nested_virtualization);
}

json_t *ec2_launch_params(const ec2_launch *launch)
{
    const aws_machine *machine = launch->machine;
    json_t *params = launch_data_of(&machine->instance, &launch->facts);
    json_object_update_new(params,
                           json_pack("{si si ss* so}", "MinCount", 1, "MaxCount", 1, "ClientToken",
                                     launch->token, "NetworkInterface", interfaces_of(launch)));
    put_hardware(params, machine);
    launch_data_set_user_data(params, launch->user_data, launch->user_data_length);
    launch_data_add_tags(params, "instance", launch->tags);
    launch_data_add_tags(params, "volume", launch->tags);
    if (json_array_size(machine->interfaces) == 0)
        launch_data_add_tags(params, "network-interface", launch->tags);
    return params;
}

reconcile_result ec2_run(const aws_access *aws, const ec2_launch *launch,
                         const ec2_instance **launched, bool *is_spent)
{
    /* A token that is refused as used may have launched an instance, which its tags will show. */
    query_result last;
    reconcile_result state =
        aws_make(aws, (aws_change){AWS_EC2, "RunInstances", launch->machine->meta.name,
                                   ec2_launch_params(launch), .hold = AWS_READS_LAG + SECONDS(15),
                                   .harmless = ERROR_EXISTS, .must_find = true, .last = &last});
    if (error_is(last.error, ERROR_EXISTS)) {
        *is_spent = !is_settled(state);
        return result_waiting(aws->ctx, "AWSRefused",
                              "%s; launching anew unless an instance shows up",
                              last.error->message);
    }
    instance_list made = instances_of(aws->ctx, tree_get(last.value, "instancesSet"));
    *launched = is_settled(state) && made.count > 0 ? made.items : NULL;
    return *launched != NULL ? state
                             : first_unsettled(state, aws_under_way(aws->ctx, "RunInstances"));
}

static aws_change change_of(const aws_access *aws, const char *action, const char *id,
                            json_t *params)
{
    ec2_watch(aws, id);
    return (aws_change){AWS_EC2, action, id, params, {aws_watch_key(aws, "instance", id)}};
}

reconcile_result ec2_terminate(const aws_access *aws, const char *provider_id)
{
    const char *id = aws_instance_id_of(provider_id);
    ctx_require_permit(aws->ctx, provider_id);
    aws_change change =
        change_of(aws, "TerminateInstances", id, json_pack("{s[s]}", "InstanceId", id));
    change.watch_keys[1] = aws_watch_key(aws, "fleet", "");
    change.harmless = ERROR_NOT_FOUND;
    return aws_make(aws, change);
}

reconcile_result ec2_set_security_groups(const aws_access *aws, const ec2_instance *instance,
                                         const json_t *groups)
{
    if (instance->interface_id == NULL || json_object_size(groups) == 0 ||
        tree_equal(groups, instance->security_groups))
        return result_settled();
    json_t *params = json_pack("{ssso}", "NetworkInterfaceId", instance->interface_id,
                               "SecurityGroupId", tree_sorted_keys(groups));
    return aws_make(aws, change_of(aws, "ModifyNetworkInterfaceAttribute", instance->id, params));
}

static void put_if_other(json_t *params, const char *name, json_t *wanted, bool actual)
{
    if (wanted != NULL && json_is_true(wanted) != actual)
        json_object_set(params, name, wanted);
}

static json_t *dns_changes(const ec2_instance *instance, const aws_instance_spec *spec)
{
    json_t *params = json_object();
    put_if_other(params, "EnableResourceNameDnsARecord", spec->dns_a_record,
                 instance->dns_a_record);
    put_if_other(params, "EnableResourceNameDnsAAAARecord", spec->dns_aaaa_record,
                 instance->dns_aaaa_record);
    return params;
}

bool ec2_has_dns_records(const ec2_instance *instance, const aws_instance_spec *spec)
{
    json_auto_t *changes = dns_changes(instance, spec);
    return json_object_size(changes) == 0;
}

reconcile_result ec2_set_dns_records(const aws_access *aws, const ec2_instance *instance,
                                     const aws_instance_spec *spec)
{
    json_auto_t *params = dns_changes(instance, spec);
    if (json_object_size(params) == 0)
        return result_settled();
    tree_set_string(params, "InstanceId", instance->id);
    return aws_make(
        aws, change_of(aws, "ModifyPrivateDnsNameOptions", instance->id, json_incref(params)));
}

static reconcile_result edit_tags(const aws_access *aws, const char *action, json_t *ids,
                                  const char *watch_key, const json_t *tags)
{
    if (json_object_size(tags) == 0)
        return result_settled();
    json_t *params = json_pack("{sOso}", "ResourceId", ids, "Tag", aws_tag_list(tags));
    const char *subject = json_string_value(json_array_get(ids, 0));
    return aws_make(aws, (aws_change){AWS_EC2, action, subject, params, {watch_key}});
}

reconcile_result ec2_retag(const aws_access *aws, json_t *ids, const char *watch_key,
                           tag_changes changes)
{
    reconcile_result removal = edit_tags(aws, "DeleteTags", ids, watch_key, changes.remove);
    reconcile_result addition = edit_tags(aws, "CreateTags", ids, watch_key, changes.set);
    return first_unsettled(addition, removal);
}
