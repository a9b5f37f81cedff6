/* AWSMachine and AWSMachineTemplate, under a MachineDeployment. */
#include <string.h>

#include "aws_fixture.h"

static json_t *first_of(aws_fixture *self, const char *kind)
{
    return json_array_get(fixture_list(self->fixture, kind), 0);
}

static const char *first_machine(aws_fixture *self)
{
    fixture_run_for(self->fixture, SECONDS(1));
    return fixture_name(self->fixture, first_of(self, "awsm"));
}

static char *user_data_of(aws_fixture *self, gsize *length)
{
    const char *encoded = tree_string(aws_last_call(self, "RunInstances"), "params.UserData");
    g_autofree guchar *bytes = g_base64_decode(encoded, length);
    return arena_text(self->memory,
                      g_string_free(g_string_new_len((char *)bytes, (gssize)*length), false));
}

static void a_deployment_makes_rolls_and_ends_instances(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 3, "");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "m5.large"), ==, 3);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, WEB), "status.availableReplicas", 0), ==,
                    3);
    g_assert_nonnull(
        tree_find(tree_get(first_of(self, "machines"), "status.addresses"), "type", "InternalIP"));

    aws_add_template(self, "v2", "instanceType: g5.2xlarge");
    fixture_patch(self->fixture, WEB, "spec: {template: {spec: {infrastructureRef: {name: v2}}}}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "g5.2xlarge"), ==, 3);
    const json_t *capacity = tree_get(fixture_get(self->fixture, "awsmt/v2"), "status.capacity");
    g_assert_cmpstr(tree_string(capacity, "cpu"), ==, "8");
    g_assert_cmpstr(json_string_value(json_object_get(capacity, "nvidia.com/gpu")), ==, "1");
    g_assert_cmpstr(web_condition(self->fixture, "awsmt/v2", "InstancesAccountedFor", "status"), ==,
                    "True");

    fixture_delete(self->fixture, "awsc/shop");
    fixture_delete(self->fixture, "cluster/shop");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->ended, ==, 6);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void one_instance_whatever_happens(const void *spec)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    *self->faults = (aws_faults){.lag = SECONDS(30), .unanswered = "RunInstances"};
    aws_add_deployment(self, 1, spec);
    aws_await_calls(self, "RunInstances", 2);

    /* The next try would differ in every way that it can. */
    self->faults->image_releases = 1;
    self->faults->unanswered = NULL;
    aws_set_bootstrap_data(self, "#cloud-config\nruncmd: [join second-token]\n");
    fixture_patch(self->fixture, "awsc/shop", "spec: {network: {subnets: [{id: subnet-1b}]}}");
    fixture_restart(self->fixture);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
    g_assert_cmpint(aws_count_alive(self, "_tags.Name", "custom"), ==, 1);
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==, 0);
}

static void deleting_mid_launch_leaks_nothing(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    *self->faults = (aws_faults){.lag = SECONDS(30), .unanswered = "RunInstances"};
    aws_add_deployment(self, 1, "");
    aws_await_calls(self, "RunInstances", 1);
    fixture_restart(self->fixture);
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
    g_assert_cmpint(self->ended, ==, 1);
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==, 0);
}

static void an_instance_that_only_its_launch_showed_is_ended(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    *self->faults = (aws_faults){.lag = SECONDS(90)};
    aws_add_deployment(self, 1, "");
    aws_await_calls(self, "RunInstances", 1);
    fixture_run_for(self->fixture, SECONDS(1));
    simulation_stop(fixture_simulation(self->fixture));
    const char *name =
        fixture_name(self->fixture, json_array_get(fixture_list(self->fixture, "awsmachines"), 0));
    fixture_patch_status(self->fixture, name, "instanceState: running");
    fixture_delete(self->fixture, WEB);
    simulation_start(fixture_simulation(self->fixture));
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 1);
}

static void a_machine_whose_instance_ended_is_replaced(const void *minutes_away)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 2, "spotMarketOptions: {}");
    aws_settle(self);
    const char *lost = first_machine(self);
    simulation_stop(fixture_simulation(self->fixture));
    aws_reclaim(self, tree_string(first_of(self, "awsm"), "spec.instanceID"));
    fixture_run_for(self->fixture, MINUTES(GPOINTER_TO_INT(minutes_away)));

    /* EC2 forgets ended instances when it next changes. */
    aws_meddle_ec2(self, "CreateTags");
    fixture_run_for(self->fixture, SECONDS(5));
    simulation_start(fixture_simulation(self->fixture));
    fixture_run_for(self->fixture, MINUTES(4));
    g_assert_null(fixture_get(self->fixture, lost));
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, WEB), "status.availableReplicas", 0), ==,
                    2);
}

static void a_deleted_awsmachine_is_drained_first(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "");
    aws_settle(self);
    fixture_add_pod(self->fixture, "app", tree_string(first_of(self, "nodes"), "metadata.name"),
                    "shop");
    fixture_add_budget(self->fixture, "shop", 1);
    fixture_delete(self->fixture, first_machine(self));
    fixture_run_for(self->fixture, MINUTES(20));
    g_assert_cmpint(self->ended, ==, 0);
    fixture_delete(self->fixture, "pdb/shop");
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 1);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void the_wrong_account_is_never_taken_for_an_empty_one(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 2, "");
    aws_settle(self);
    aws_swap_account(self, true);
    fixture_delete(self->fixture, WEB);
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpuint(fixture_count(self->fixture, "awsm"), ==, 2);
    g_assert_cmpuint(aws_count_calls(self, NULL), ==, aws_count_calls(self, "GetCallerIdentity"));

    aws_swap_account(self, false);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_fleet_with_no_recorded_account_is_refused_in_the_wrong_one(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 2, "");
    aws_settle(self);
    aws_forget_account(self, "awsm");
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    aws_swap_account(self, true);
    fixture_patch(self->fixture, WEB, "spec: {replicas: 3}");
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, WEB), ==, "WrongCloudAccount");
    g_assert_null(web_annotation(self->fixture, "cluster/shop", "drover/cloud-account"));
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
    g_assert_cmpuint(fixture_count(self->fixture, "awsm"), ==, 2);

    aws_swap_account(self, false);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->ended, ==, 0);
}

static void nothing_is_launched_without_a_security_group(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_remove_security_groups(self);
    aws_add_deployment(self, 1, "");
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 0);
    g_assert_nonnull(strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"),
                            "securityGroupOverrides"));
}

static void a_token_that_a_failed_launch_used_up_is_replaced(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    self->faults->lacks_capacity = true;
    aws_add_deployment(self, 1, "");
    aws_await_calls(self, "RunInstances", 1);
    aws_set_bootstrap_data(self, "#cloud-config\nruncmd: [join second-token]\n");
    self->faults->lacks_capacity = false;
    fixture_run_for(self->fixture, MINUTES(1));
    g_assert_nonnull(strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"),
                            "IdempotentParameterMismatch"));
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpint(self->launched, ==, 1);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 1);
}

static void a_token_whose_instance_ended_unseen_is_replaced(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    self->faults->unanswered = "RunInstances";
    aws_add_deployment(self, 1, "");
    aws_await_calls(self, "RunInstances", 1);
    aws_reclaim(self, tree_string(json_array_get(aws_alive(self), 0), "instanceId"));
    self->faults->unanswered = NULL;
    fixture_run_for(self->fixture, MINUTES(6));
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 1);
}

static void a_new_profile_is_tried_again_soon(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "iamInstanceProfile: recent");
    for (int second = 0; second < 20; second++) {
        fixture_run_for(self->fixture, SECONDS(1));
        g_assert_cmpuint(engine_get_stats(fixture_simulation(self->fixture)->running).failed, ==,
                         0);
    }
    g_assert_cmpint(self->launched, ==, 1);
}

static void a_group_that_stays_unknown_is_a_failure(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "additionalSecurityGroups: [{id: sg-missing}]");
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_cmpuint(engine_get_stats(fixture_simulation(self->fixture)->running).failed, >, 0);
    g_assert_nonnull(strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"),
                            "sg-missing"));
    g_assert_cmpuint(aws_count_calls(self, "RunInstances"), <=, 6);
}

static void too_many_tags_with_the_clusters_are_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    g_assert_nonnull(fixture_refusal(
        self->fixture, arena_printf(self->memory,
                                    "{" AWS_VERSION ", kind: AWSMachine, metadata: {name: full},"
                                    " spec: {instanceType: m5.large, %s}}",
                                    aws_many_tags(self, "web", 44))));
    fixture_patch(self->fixture, "awsc/shop", "spec: {%s}", aws_many_tags(self, "shop", 1));
    aws_add_deployment(self, 1, aws_many_tags(self, "web", 43));
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_nonnull(
        strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"), "51 tags"));
    fixture_patch(self->fixture, "awsc/shop", "spec: {additionalTags: null}");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
}

static void a_large_deployment_keeps_within_the_filter_limit(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 210, "cloudInit: {insecureSkipSecretsManager: true}");
    aws_await_calls(self, "RunInstances", 1);
    fixture_restart(self->fixture);
    fixture_run_for(self->fixture, SECONDS(1));
    size_t most = 0;
    tree_each(call, self->calls) {
        size_t values = 0;
        tree_each(filter, tree_get(call, "params.Filter"))
            values += json_array_size(tree_get(filter, "Value"));
        most = MAX(most, values);
    }
    g_assert_cmpuint(most, ==, 200);
}

static void trouble_with_the_api_leaves_machines_ready(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "");
    aws_settle(self);
    self->faults->denied = (const char *const[]){"DescribeInstances", NULL};
    aws_await_reason(self, first_machine(self), "AWSAccessDenied");
    fixture_run(self->fixture);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, WEB), "status.availableReplicas", 0), ==,
                    1);
}

static void user_data_is_protected(const void *backend)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    g_autoptr(GString) data = g_string_new("#cloud-config\n# first-token ");
    g_autoptr(GRand) noise = g_rand_new_with_seed(1);
    while (data->len < 20000)
        g_string_append_printf(data, "%x", g_rand_int(noise));
    aws_set_bootstrap_data(self, data->str);
    aws_add_deployment(
        self, 1,
        arena_printf(self->memory, "cloudInit: {secureSecretsBackend: %s}", (const char *)backend));
    aws_await_calls(self, "RunInstances", 1);

    gsize length = 0;
    const char *stub = user_data_of(self, &length);
    g_assert_true(g_str_has_prefix(stub, "#cloud-boothook\n#!"));
    g_assert_null(strstr(stub, "first-token"));
    g_assert_nonnull(
        strstr(stub, tree_string(first_of(self, "awsm"), "spec.cloudInit.secretPrefix")));
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==,
                     g_str_has_prefix(backend, "ssm") ? 4 : 1);

    aws_settle(self);
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==, 0);
    g_assert_null(tree_get(first_of(self, "awsm"), "spec.cloudInit.secretPrefix"));
}

static const char *const plain[][3] = {
    {"/user-data/skipped", "cloudInit: {insecureSkipSecretsManager: true}", "#cloud-config"},
    {"/user-data/gzipped",
     "cloudInit: {insecureSkipSecretsManager: true}, uncompressedUserData: false", "\x1f\x8b"},
    {"/user-data/ignition",
     "ignition: {storageType: UnencryptedUserData}, uncompressedUserData: false", "#cloud"},
};

static void user_data_is_plain_when_asked(const void *row)
{
    const char *const *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, c[1]);
    aws_settle(self);
    gsize length = 0;
    g_assert_true(g_str_has_prefix(user_data_of(self, &length), c[2]));
    g_assert_cmpuint(aws_count_calls(self, "CreateSecret"), ==, 0);
}

static const char *const unusable[][4] = {
    {"/refused/ignition", "", "{value: '{}', format: ignition}", "ignition.storageType"},
    {"/refused/format", "", "{value: 'kind: NodeConfig'}", "insecureSkipSecretsManager"},
    {"/refused/root-device", "rootVolume: {size: 8, deviceName: /dev/xvda}", NULL,
     "rootVolume.deviceName"},
    {"/refused/image", "imageLookupBaseOS: missing", NULL, "no x86_64 image"},
    {"/refused/subnet", "subnet: {id: subnet-missing}", NULL, "spec.subnet"},
    {"/refused/capacity", "instanceType: m5.scarce", NULL, "InsufficientInstanceCapacity"},
};

static void a_launch_is_refused_with_the_cause(const void *row)
{
    const char *const *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    if (c[2] != NULL)
        fixture_patch(self->fixture, "secret/join", "stringData: %s", c[2]);
    aws_add_deployment(self, 1, c[1]);
    fixture_run_for(self->fixture, MINUTES(1));
    g_assert_nonnull(
        strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"), c[3]));
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 0);
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==, 0);
}

static const char *const effects[][2] = {
    {"subnet: {id: subnet-9c}", "NetworkInterface.1.SubnetId=subnet-9c"},
    {"publicIP: true", "NetworkInterface.1.SubnetId=subnet-2a"},
    {"publicIP: false", "NetworkInterface.1.AssociatePublicIpAddress=false"},
    {"assignPrimaryIPv6: enabled", "NetworkInterface.1.PrimaryIpv6=true"},
    {"networkInterfaceType: efa", "NetworkInterface.1.InterfaceType=efa"},
    {"networkInterfaces: [eni-1, eni-2]", "NetworkInterface.2.NetworkInterfaceId=eni-2"},
    {"securityGroupOverrides: {node: sg-own}", "NetworkInterface.1.SecurityGroupId.1=sg-own"},
    {"tenancy: host, hostID: h-0123456789abcdef0", "Placement.HostId=h-0123456789abcdef0"},
    {"tenancy: host, hostAffinity: host", "Placement.Affinity=host"},
    {"placementGroupName: g, placementGroupPartition: 2", "Placement.PartitionNumber=2"},
    {"cpuOptions: {confidentialCompute: AMDEncryptedVirtualizationNestedPaging}",
     "CpuOptions.AmdSevSnp=enabled"},
    {"cpuOptions: {nestedVirtualization: enabled}", "CpuOptions.NestedVirtualization=enabled"},
    {"marketType: CapacityBlock, capacityReservationId: cr-1",
     "InstanceMarketOptions.MarketType=capacity-block"},
    {"rootVolume: {size: 30, type: gp3, throughput: 200}",
     "BlockDeviceMapping.1.Ebs.Throughput=200"},
    {"instanceMetadataOptions: {instanceMetadataTags: enabled}",
     "MetadataOptions.InstanceMetadataTags=enabled"},
};

static void a_field_reaches_the_launch(const void *row)
{
    const char *const *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, c[0]);
    aws_settle(self);
    g_assert_true(aws_was_sent(self, "RunInstances", c[1]));
}

static void a_machine_goes_to_its_failure_domain(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 0, "");
    fixture_patch(self->fixture, WEB,
                  "spec: {replicas: 1, template: {spec: {failureDomain: eu-west-1b}}}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1b"), ==, 1);
}

static void some_fields_change_in_place(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1,
                       "additionalTags: {old: x}, additionalSecurityGroups: [{id: sg-old}]");
    aws_settle(self);
    fixture_patch(
        self->fixture, first_machine(self),
        "spec: {additionalTags: {old: null, new: x}, additionalSecurityGroups: [{id: sg-new}],"
        " privateDnsName: {enableResourceNameDnsARecord: true}}");
    aws_settle(self);
    const json_t *instance = json_array_get(aws_alive(self), 0);
    const json_t *groups =
        tree_get(json_array_get(tree_get(instance, "networkInterfaceSet"), 0), "groupSet");
    g_assert_true(tree_is(instance, "_tags.new", "x") && tree_get(instance, "_tags.old") == NULL);
    g_assert_cmpuint(json_array_size(groups), ==, 2);
    g_assert_nonnull(tree_find(groups, "groupId", "sg-new"));
    g_assert_true(tree_bool(instance, "privateDnsNameOptions.enableResourceNameDnsARecord"));
    g_assert_cmpint(self->launched, ==, 1);
}

static void leave_instances_behind(aws_fixture *self, const char *maker, int count)
{
    for (int i = 0; i < count; i++)
        aws_meddle_ec2(
            self,
            "RunInstances&MinCount=1&MaxCount=1&ImageId=ami-1&InstanceType=m5.large"
            "&TagSpecification.1.ResourceType=instance"
            "&TagSpecification.1.Tag.1.Key=drover:store&TagSpecification.1.Tag.1.Value=%s"
            "&TagSpecification.1.Tag.2.Key=drover:owner&TagSpecification.1.Tag.2.Value=shop/"
            "default/web",
            maker);
}

static void a_lost_store_builds_no_second_fleet(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    leave_instances_behind(self, "lost", 5);
    aws_add_deployment(self, 6, "");
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, first_machine(self)), ==,
                    "OwnedByAnotherStore");
    g_assert_nonnull(strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"),
                            "MachineDeployment web with drover/adopt"));
    g_assert_cmpint(self->launched, ==, 5);

    web_annotate(self->fixture, WEB, "drover/adopt", "true");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(aws_count_alive(self, "_tags.drover:store", "lost"), ==, 0);
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 6);
}

static void an_upstream_deployment_is_not_doubled(void)
{
    static const char *const machines[] = {"web-x7k2p-aaaaa", "web-x7k2p-bbbbb",
                                           "web-large-x7k2p-ccccc"};
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        aws_meddle_ec2(
            self,
            "RunInstances&MinCount=1&MaxCount=1&ImageId=ami-1&InstanceType=m5.large"
            "&TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Value=owned"
            "&TagSpecification.1.Tag.1.Key=sigs.k8s.io/cluster-api-provider-aws/cluster/shop"
            "&TagSpecification.1.Tag.2.Key=MachineName&TagSpecification.1.Tag.2.Value=default/%s",
            machines[i]);
    aws_add_deployment(self, 3, "");
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_nonnull(strstr(web_condition(self->fixture, first_machine(self), "Ready", "message"),
                            "MachineDeployment web with drover/adopt"));

    web_annotate(self->fixture, WEB, "drover/adopt", "true");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 4);
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 3);
    g_assert_cmpint(aws_count_alive(self, "_tags.MachineName", "default/web-large-x7k2p-ccccc"), ==,
                    1);
}

static void strays_are_reported_and_never_ended(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    leave_instances_behind(self, "lost", 1);
    aws_add_deployment(self, 0, "");
    fixture_run(self->fixture);
    g_assert_nonnull(
        strstr(web_condition(self->fixture, "awsmt/v1", "InstancesAccountedFor", "message"),
               tree_string(json_array_get(aws_alive(self), 0), "instanceId")));
    fixture_delete(self->fixture, "cluster/shop");
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 0);
}

static void naming_a_strangers_instance_does_not_end_it(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "");
    aws_settle(self);
    aws_meddle_ec2(self, "RunInstances&MinCount=1&MaxCount=1&ImageId=ami-1&InstanceType=c5.large");
    const json_t *stranger = tree_find(aws_alive(self), "instanceType", "c5.large");
    fixture_patch(self->fixture, first_machine(self), "spec: {providerID: 'aws:///eu-west-1a/%s'}",
                  tree_string(stranger, "instanceId"));
    aws_await_reason(self, first_machine(self), "OwnedByAnother");
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 1);
}

/* A deployment of one, and two more instances that its store launched and has forgotten. */
static aws_fixture *with_own_strays(void)
{
    aws_fixture *self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "ami: {id: ami-1}");
    aws_settle(self);
    const char *maker = tree_string(json_array_get(aws_alive(self), 0), "_tags.drover:store");
    leave_instances_behind(self, arena_copy(self->memory, maker), 2);
    fixture_restart(self->fixture);
    fixture_run(self->fixture);
    g_assert_cmpint(self->ended, ==, 0);
    return self;
}

static void an_old_state_adopts_the_instances_that_it_lacks(void)
{
    g_autoptr(aws_fixture) self = with_own_strays();
    fixture_patch(self->fixture, WEB, "spec: {replicas: 3}");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, WEB), "status.availableReplicas", 0), ==,
                    3);
}

static void an_old_state_drains_its_surplus_away(void)
{
    g_autoptr(aws_fixture) self = with_own_strays();
    fixture_patch(self->fixture, WEB, "spec: {replicas: 2}");
    web_annotate(self->fixture, "cluster/shop", "drover/accept-old-state", "7");
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->ended, ==, 1);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void deleting_a_deployment_ends_its_strays(void)
{
    g_autoptr(aws_fixture) self = with_own_strays();
    fixture_delete(self->fixture, WEB);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 3);
    g_assert_cmpint(self->undrained, ==, 0);
}

/* A Machine and an AWSMachine called "lone". */
static void claim_instance(aws_fixture *self, const char *id, const char *spec)
{
    fixture_apply(
        self->fixture,
        "{" AWS_VERSION ", kind: AWSMachine, metadata: {name: lone}, spec: {"
        " instanceType: m5.large, providerID: 'aws:///eu-west-1a/%s', %s}}\n---\n"
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: lone}, spec: {"
        " clusterName: shop, bootstrap: {dataSecretName: join}, infrastructureRef: {"
        "  apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachine, name: lone}}}",
        id, spec);
    fixture_run_for(self->fixture, MINUTES(2));
}

static void a_second_object_for_an_instance_is_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_deployment(self, 1, "");
    aws_settle(self);
    const json_t *first = first_of(self, "awsm");
    claim_instance(self, tree_string(first, "spec.instanceID"), "");
    g_assert_nonnull(strstr(web_condition(self->fixture, "awsm/lone", "Ready", "message"),
                            tree_string(first, "metadata.name")));
    fixture_delete(self->fixture, "machine/lone");
    aws_settle(self);
    g_assert_cmpint(self->launched - self->ended, ==, 1);
    g_assert_cmpuint(aws_count_calls(self, "TerminateInstances"), ==, 0);
}

static void somebody_elses_instance_is_taken_only_as_it_is(const void *spec)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    bool is_taken = *(const char *)spec == '\0';
    aws_meddle_ec2(self, "RunInstances&MinCount=1&MaxCount=1&ImageId=ami-1&InstanceType=m5.large"
                         "&SecurityGroupId.1=sg-node&TagSpecification.1.ResourceType=instance"
                         "&TagSpecification.1.Tag.1.Value=owned&TagSpecification.1.Tag.1.Key="
                         "sigs.k8s.io/cluster-api-provider-aws/cluster/shop");
    claim_instance(self, tree_string(json_array_get(aws_alive(self), 0), "instanceId"), spec);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, "awsm/lone"), ==,
                    is_taken ? NULL : "OwnedByAnother");
    fixture_delete(self->fixture, "machine/lone");
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, is_taken);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, is_taken ? 2 : 0);
}

static void instances_are_adopted_only_where_their_nodes_are(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    fixture *f = self->fixture;
    fixture_swap_workload_cluster(f, true);
    leave_instances_behind(self, "lost", 3);
    aws_add_deployment(self, 3, "");
    web_annotate(f, WEB, "drover/adopt", "true");
    fixture_run(f);
    g_assert_cmpstr(fixture_waiting_reason(f, first_machine(self)), ==, "NodesNotFound");
    g_assert_cmpint(aws_count_alive(self, "_tags.drover:store", "lost"), ==, 3);

    /* One instance without a Node does not stand in the way. */
    fixture_delete(f, fixture_name(f, first_of(self, "nodes")));
    fixture_swap_workload_cluster(f, false);
    fixture_run(f);
    g_assert_cmpint(aws_count_alive(self, "_tags.drover:store", "lost"), ==, 0);
    g_assert_cmpint(self->launched, ==, 3);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_deployment_makes_rolls_and_ends_instances);
    g_test_add_data_func("/one-instance/protected", "additionalTags: {Name: custom}",
                         one_instance_whatever_happens);
    g_test_add_data_func(
        "/one-instance/plain",
        "additionalTags: {Name: custom}, cloudInit: {insecureSkipSecretsManager: true}",
        one_instance_whatever_happens);
    ADD_TEST(deleting_mid_launch_leaks_nothing);
    ADD_TEST(an_instance_that_only_its_launch_showed_is_ended);
    g_test_add_data_func("/gone/just-now", GINT_TO_POINTER(1),
                         a_machine_whose_instance_ended_is_replaced);
    g_test_add_data_func("/gone/and-forgotten", GINT_TO_POINTER(120),
                         a_machine_whose_instance_ended_is_replaced);
    ADD_TEST(a_deleted_awsmachine_is_drained_first);
    ADD_TEST(the_wrong_account_is_never_taken_for_an_empty_one);
    ADD_TEST(an_old_state_adopts_the_instances_that_it_lacks);
    ADD_TEST(an_old_state_drains_its_surplus_away);
    ADD_TEST(deleting_a_deployment_ends_its_strays);
    ADD_TEST(a_second_object_for_an_instance_is_refused);
    g_test_add_data_func("/take-over/unchanged", "",
                         somebody_elses_instance_is_taken_only_as_it_is);
    g_test_add_data_func("/take-over/changed", "additionalSecurityGroups: [{id: sg-more}]",
                         somebody_elses_instance_is_taken_only_as_it_is);
    ADD_TEST(trouble_with_the_api_leaves_machines_ready);
    g_test_add_data_func("/user-data/secrets-manager", "secrets-manager", user_data_is_protected);
    g_test_add_data_func("/user-data/ssm", "ssm-parameter-store", user_data_is_protected);
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        g_test_add_data_func(plain[i][0], plain[i], user_data_is_plain_when_asked);
    for (size_t i = 0; i < G_N_ELEMENTS(unusable); i++)
        g_test_add_data_func(unusable[i][0], unusable[i], a_launch_is_refused_with_the_cause);
    for (size_t i = 0; i < G_N_ELEMENTS(effects); i++) {
        g_autofree char *path = g_strconcat("/field/", effects[i][1], NULL);
        g_test_add_data_func(path, effects[i], a_field_reaches_the_launch);
    }
    ADD_TEST(a_machine_goes_to_its_failure_domain);
    ADD_TEST(some_fields_change_in_place);
    ADD_TEST(a_lost_store_builds_no_second_fleet);
    ADD_TEST(strays_are_reported_and_never_ended);
    ADD_TEST(naming_a_strangers_instance_does_not_end_it);
    ADD_TEST(a_fleet_with_no_recorded_account_is_refused_in_the_wrong_one);
    ADD_TEST(nothing_is_launched_without_a_security_group);
    ADD_TEST(a_token_that_a_failed_launch_used_up_is_replaced);
    ADD_TEST(a_token_whose_instance_ended_unseen_is_replaced);
    ADD_TEST(a_new_profile_is_tried_again_soon);
    ADD_TEST(a_group_that_stays_unknown_is_a_failure);
    ADD_TEST(too_many_tags_with_the_clusters_are_refused);
    ADD_TEST(a_large_deployment_keeps_within_the_filter_limit);
    ADD_TEST(an_upstream_deployment_is_not_doubled);
    ADD_TEST(instances_are_adopted_only_where_their_nodes_are);
    return g_test_run();
}
