/* Groups that somebody else made through AWS's own API: imported, adopted, upgraded and orphaned.
 */
#include <string.h>

#include "aws_fixture.h"
#include "importing.h"

#define DATA "&LaunchTemplateData."
#define MIXED "&MixedInstancesPolicy."
#define CLUSTER_TAG "&Tags.member.1.Key=kubernetes.io/cluster/Prod_1&Tags.member.1.Value=owned"
#define NODE_CONFIG                                                                      \
    "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n    name: " \
    "Prod_1\n    cidr: 10.100.0.0/16\n"
#define SCRIPT "#!/bin/sh\njoin --token hunter2 \"${HOME}\" $$\n"

static const import_request whole_cluster = {AWS_REGION, "Prod_1"};

static const char *escaped(aws_fixture *t, const char *text)
{
    return arena_text(t->memory, g_uri_escape_string(text, NULL, false));
}

static const char *user_data(aws_fixture *t, const char *bytes, size_t length)
{
    return arena_printf(
        t->memory, DATA "UserData=%s",
        escaped(t, arena_text(t->memory, g_base64_encode((const guchar *)bytes, length))));
}

/* What the cloud has */

static json_t *without(aws_fixture *t, const json_t *tree, const char *const *paths)
{
    json_t *copy = arena_tree(t->memory, tree_copy(tree));
    for (; *paths != NULL; paths++)
        tree_set(copy, *paths, NULL);
    return copy;
}
#define WITHOUT(t, tree, ...) without(t, tree, (const char *const[]){__VA_ARGS__, NULL})

static json_t *settings_of(aws_fixture *t, const json_t *group)
{
    return WITHOUT(t, group, "_activities", "_rebalancing", "_repurchase");
}

static const json_t *version_of(aws_fixture *t, const json_t *group)
{
    const json_t *spec =
        tree_get(group, "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification");
    spec = spec != NULL ? spec : tree_get(group, "LaunchTemplate");
    const json_t *template = aws_resource(t, "template", tree_string(spec, "LaunchTemplateName"));
    const char *number = tree_string(spec, "Version");
    if (*number == '$')
        number = tree_string(template,
                             number[1] == 'L' ? "latestVersionNumber" : "defaultVersionNumber");
    return tree_find(tree_get(template, "_versions"), "versionNumber", number);
}

static json_t *snapshot(aws_fixture *t, const char *kind)
{
    return arena_tree(t->memory, tree_copy(sim_aws_resources(t->cloud, kind)));
}

/* Random groups */

static void maybe(GRand *dice, GString *form, int percent, const char *params)
{
    if (dice_chance(dice, percent))
        g_string_append(form, params);
}

static const char *random_data(aws_fixture *t, GRand *dice, bool is_mixed)
{
    GString *form = g_string_new(DATA "InstanceType=m5.large");
    g_string_append(form,
                    dice_pick(dice, "", DATA "SecurityGroupId.1=sg-b" DATA "SecurityGroupId.2=sg-a",
                              DATA "NetworkInterface.1.DeviceIndex=0" DATA
                                   "NetworkInterface.1.AssociatePublicIpAddress=false" DATA
                                   "NetworkInterface.1.SecurityGroupId.1=sg-b" DATA
                                   "NetworkInterface.1.SecurityGroupId.2=sg-a"));
    g_string_append(form,
                    dice_pick(dice, "", DATA "IamInstanceProfile.Name=nodes",
                              DATA "IamInstanceProfile.Arn=arn:aws:iam::1:instance-profile/nodes"));
    g_string_append(form, dice_pick(dice, "", DATA "MetadataOptions.HttpTokens=required",
                                    DATA "MetadataOptions.HttpTokens=optional" DATA
                                         "MetadataOptions.HttpPutResponseHopLimit=1",
                                    DATA "MetadataOptions.HttpTokens=required" DATA
                                         "MetadataOptions.HttpPutResponseHopLimit=2"));
    if (dice_chance(dice, 60)) {
        g_string_append(form, DATA "BlockDeviceMapping.1.DeviceName=/dev/sda1" DATA
                                   "BlockDeviceMapping.1.Ebs.VolumeSize=80");
        maybe(dice, form, 50,
              DATA "BlockDeviceMapping.1.Ebs.VolumeType=gp3" DATA
                   "BlockDeviceMapping.1.Ebs.Throughput=250");
        maybe(dice, form, 50, DATA "BlockDeviceMapping.1.Ebs.Encrypted=true");
        g_string_append(form, dice_pick(dice, "",
                                        DATA "BlockDeviceMapping.2.DeviceName=/dev/sdb" DATA
                                             "BlockDeviceMapping.2.VirtualName=ephemeral0",
                                        DATA "BlockDeviceMapping.2.DeviceName=/dev/sdb" DATA
                                             "BlockDeviceMapping.2.NoDevice=",
                                        DATA "BlockDeviceMapping.2.DeviceName=/dev/sdf" DATA
                                             "BlockDeviceMapping.2.Ebs.VolumeSize=100" DATA
                                             "BlockDeviceMapping.2.Ebs.SnapshotId=snap-1" DATA
                                             "BlockDeviceMapping.2.Ebs.DeleteOnTermination=false"));
    }
    maybe(dice, form, 30, DATA "KeyName=ops");
    maybe(dice, form, 30, DATA "Monitoring.Enabled=true" DATA "EbsOptimized=false");
    maybe(dice, form, 30, DATA "Placement.Tenancy=dedicated" DATA "CpuOptions.CoreCount=1");
    maybe(dice, form, 20, DATA "LicenseSpecification.1.LicenseConfigurationArn=arn:aws:license");
    maybe(dice, form, 20, DATA "PrivateDnsNameOptions.HostnameType=resource-name");
    maybe(dice, form, is_mixed ? 0 : 25,
          DATA "InstanceMarketOptions.MarketType=spot" DATA
               "InstanceMarketOptions.SpotOptions.MaxPrice=0.25");
    maybe(dice, form, 40,
          DATA "TagSpecification.1.ResourceType=instance" DATA
               "TagSpecification.1.Tag.1.Key=team" DATA "TagSpecification.1.Tag.1.Value=" DATA
               "TagSpecification.2.ResourceType=network-interface" DATA
               "TagSpecification.2.Tag.1.Key=cost" DATA "TagSpecification.2.Tag.1.Value=7");
    g_string_append(form, dice_pick(dice, "", user_data(t, NODE_CONFIG, strlen(NODE_CONFIG)),
                                    user_data(t, SCRIPT, strlen(SCRIPT)),
                                    user_data(t, "\x1f\x8b\0\xff", 4)));
    return arena_text(t->memory, g_string_free(form, false));
}

static void add_source(GRand *dice, GString *form, const char *template, bool is_mixed, int weight)
{
    const char *prefix =
        is_mixed ? MIXED "LaunchTemplate.LaunchTemplateSpecification." : "&LaunchTemplate.";
    g_string_append_printf(form, "%sLaunchTemplateName=%s%sVersion=%s", prefix, template, prefix,
                           dice_pick(dice, "1", "$Latest", "$Default"));
    for (int i = 1; is_mixed && i <= 2; i++) {
        g_string_append_printf(form, MIXED "LaunchTemplate.Overrides.member.%d.InstanceType=%s", i,
                               i == 1 ? "m5.large" : "m5.xlarge");
        if (weight > 1)
            g_string_append_printf(form,
                                   MIXED "LaunchTemplate.Overrides.member.%d.WeightedCapacity=%d",
                                   i, weight * i);
    }
    maybe(dice, form, is_mixed ? 50 : 0,
          MIXED "InstancesDistribution.SpotMaxPrice=0.5" MIXED
                "InstancesDistribution.OnDemandPercentageAboveBaseCapacity=0" MIXED
                "InstancesDistribution.SpotAllocationStrategy=price-capacity-optimized");
}

static void add_extras(aws_fixture *t, GRand *dice, const char *name, bool is_mixed)
{
    static const char *const calls[] = {
        ("PutLifecycleHook&LifecycleHookName=logs&HeartbeatTimeout=30&DefaultResult=CONTINUE"
         "&LifecycleTransition=autoscaling:EC2_INSTANCE_TERMINATING"),
        "SuspendProcesses&ScalingProcesses.member.1=AZRebalance",
        "PutScalingPolicy&PolicyName=cpu",
        "PutScheduledUpdateGroupAction&ScheduledActionName=night",
        "PutWarmPool&PoolState=Stopped",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(calls) - is_mixed; i++) {
        if (dice_chance(dice, 25))
            aws_meddle_scaling(t, "%s&AutoScalingGroupName=%s", calls[i], name);
    }
}

/* Returns its number of instances. */
static int add_random_group(aws_fixture *t, GRand *dice, const char *name, const char *template,
                            bool is_mixed)
{
    int size = g_rand_int_range(dice, 0, 4), weight = is_mixed && dice_chance(dice, 50) ? 2 : 1;
    g_autoptr(GString) form = g_string_new(NULL);
    g_string_printf(form,
                    "&MinSize=%d&DesiredCapacity=%d&MaxSize=%d&VPCZoneIdentifier=%s" CLUSTER_TAG,
                    g_rand_int_range(dice, 0, size + 1) * weight, size * weight,
                    (size + g_rand_int_range(dice, size == 0, 3)) * weight,
                    dice_pick(dice, "subnet-1a", "subnet-1b,subnet-1a"));
    add_source(dice, form, template, is_mixed, weight);
    g_string_append(form,
                    dice_pick(dice, "", "&Tags.member.2.Key=k8s.io/cluster-autoscaler/enabled",
                              "&Tags.member.2.Key=Name&Tags.member.2.Value=%24%7Bx%7D&Tags.member."
                              "2.PropagateAtLaunch=true"));
    maybe(dice, form, 40,
          "&TargetGroupARNs.member.1=arn:aws:elasticloadbalancing:web&HealthCheckType=ELB");
    maybe(dice, form, 40,
          "&TerminationPolicies.member.1=OldestInstance&MaxInstanceLifetime=864000");
    g_string_append(form, dice_pick(dice, "", "&DefaultCooldown=0",
                                    "&DefaultCooldown=45&DefaultInstanceWarmup=20"));
    maybe(dice, form, 30, "&CapacityRebalance=true");
    aws_meddle_scaling(t, "CreateAutoScalingGroup&AutoScalingGroupName=%s%s", escaped(t, name),
                       form->str);
    add_extras(t, dice, escaped(t, name), is_mixed);
    return size;
}

/* The two groups may share a template, which gets a later version once they have their instances.
 */
static int add_random_groups(aws_fixture *t, GRand *dice)
{
    const char *names[] = {dice_pick(dice, "web", "Web Nodes/${A}", "1"),
                           dice_pick(dice, "WEB", "batch #2")};
    bool is_mixed = dice_chance(dice, 40), shares = dice_chance(dice, 40);
    int machines = 0;
    for (int i = 0; i < 2; i++) {
        const char *template = i == 0 || shares ? "first" : "second";
        if (i == 0 || !shares)
            aws_meddle_ec2(t, "CreateLaunchTemplate&LaunchTemplateName=%s" DATA "ImageId=ami-old%s",
                           template, random_data(t, dice, is_mixed));
        machines += add_random_group(t, dice, names[i], template, is_mixed);
    }
    fixture_run_for(t->fixture, MINUTES(5));
    if (dice_chance(dice, 50))
        aws_meddle_ec2(
            t, "CreateLaunchTemplateVersion&LaunchTemplateName=first" DATA "ImageId=ami-later%s",
            random_data(t, dice, is_mixed));
    return machines;
}

static void assert_only_marked(aws_fixture *t, const json_t *groups)
{
    tree_each_member(key, before, groups) {
        const json_t *now = json_object_get(sim_aws_resources(t->cloud, "group"), key);
        g_assert_nonnull(tree_get(now, "_tags.drover:store"));
        g_assert_nonnull(tree_get(now, "_hooks.drover-drain"));
        assert_unchanged(settings_of(t, before),
                         WITHOUT(t, settings_of(t, now), "_tags.drover:store", "_tags.drover:owner",
                                 "_hooks.drover-drain"));
    }
}

/* Only the image is new, and so the template that has it. */
static void assert_only_upgraded(aws_fixture *t, const json_t *before, const json_t *old_version,
                                 const json_t *now)
{
    const char *const pointers[] = {
        "LaunchTemplate", "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification", NULL};
    json_t *after = without(t, settings_of(t, now), pointers);
    if (json_object_size(tree_get(after, "_hooks")) == 0)
        json_object_del(after, "_hooks");
    assert_unchanged(without(t, settings_of(t, before), pointers), after);

    const json_t *version = version_of(t, now);
    g_assert_cmpstr(tree_string(version, "_data.ImageId"), ==, "ami-new");
    g_assert_cmpstr(tree_string(version, "_userData"), ==, tree_string(old_version, "_userData"));
    json_t *old_data = WITHOUT(t, tree_get(old_version, "_data"), "ImageId");
    json_t *data = WITHOUT(t, tree_get(version, "_data"), "ImageId");

    /* These are the defaults, which a spec with any of the options spells out. */
    static const char *const defaults[][2] = {{"MetadataOptions.HttpEndpoint", "enabled"},
                                              {"MetadataOptions.HttpProtocolIpv6", "disabled"},
                                              {"MetadataOptions.InstanceMetadataTags", "disabled"}};
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (tree_is(data, defaults[i][0], defaults[i][1]))
            tree_set(data, defaults[i][0], NULL);
    }
    assert_unchanged(old_data, data);
}

static void random_groups_keep_their_settings(const void *seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(aws_fixture) t = aws_fixture_new(GPOINTER_TO_UINT(seed));
    fixture *f = t->fixture;
    int machines = add_random_groups(t, dice);
    const json_t *groups = snapshot(t, "group"), *templates = snapshot(t, "template");
    const json_t *instances = snapshot(t, "instance");
    json_t *versions = arena_tree(t->memory, json_object());
    tree_each_member(key, group, groups)
        json_object_set_new(versions, key, tree_copy(version_of(t, group)));

    import_request request = whole_cluster;
    request.is_managed = dice_chance(dice, 50);
    const import_result *imported = fixture_import(f, "aws", request);
    g_assert_cmpuint(imported->groups->len, ==, 2);
    g_assert_null(strstr(arena_text(t->memory, import_result_text(imported)), "hunter2"));
    assert_unchanged(groups, snapshot(t, "group"));

    fixture_adopt(f, imported, dice_chance(dice, 50), machines);
    assert_only_marked(t, groups);
    assert_unchanged(templates, snapshot(t, "template"));
    assert_unchanged(instances, snapshot(t, "instance"));

    tree_each(pool, fixture_list(f, "awsmp"))
        fixture_patch(f, fixture_name(f, pool), "spec: {awsLaunchTemplate: {ami: {id: ami-new}}}");
    aws_settle(t);
    g_assert_cmpint(aws_count_alive(t, "imageId", "ami-new"), ==, machines);
    g_assert_cmpint(t->launched - t->ended, ==, machines);
    g_assert_cmpint(t->undrained, ==, 0);

    int ended = t->ended;
    web_annotate(f, "cluster/prod-1", "drover/orphan", "true");
    fixture_run(f);
    g_assert_cmpuint(fixture_count(f, "machines") + fixture_count(f, "awsmp"), ==, 0);
    g_assert_cmpint(t->ended, ==, ended);
    tree_each_member(key, before, groups)
        assert_only_upgraded(t, before, json_object_get(versions, key),
                             json_object_get(sim_aws_resources(t->cloud, "group"), key));
    tree_each_member(key, template, sim_aws_resources(t->cloud, "template")) {
        g_assert_null(tree_get(template, "_tags.drover:store"));
        if (json_object_get(templates, key) != NULL)
            assert_unchanged(json_object_get(templates, key), template);
    }
}

/* Single cases */

/* The group "web" of two instances, with its template "theirs". Both get more parameters. */
static aws_fixture *with_group(const char *data, const char *settings)
{
    aws_fixture *t = aws_fixture_new(1);
    aws_meddle_ec2(t,
                   "CreateLaunchTemplate&LaunchTemplateName=theirs" DATA "ImageId=ami-old" DATA
                   "InstanceType=m5.large%s%s",
                   data, user_data(t, SCRIPT, strlen(SCRIPT)));
    aws_meddle_scaling(
        t,
        "CreateAutoScalingGroup&AutoScalingGroupName=web&MinSize=2&MaxSize=9&VPCZoneIdentifier="
        "subnet-1a%s%s%s",
        strstr(settings, MIXED)
            ? ""
            : "&LaunchTemplate.LaunchTemplateName=theirs&LaunchTemplate.Version=$Latest",
        strstr(settings, "Tags.member.1") ? "" : CLUSTER_TAG, settings);
    fixture_run_for(t->fixture, MINUTES(5));
    return t;
}

static aws_fixture *adopted(const char *data, const char *settings)
{
    aws_fixture *t = with_group(data, settings);
    fixture_adopt(t->fixture, fixture_import(t->fixture, "aws", whole_cluster), false, 2);
    return t;
}

static const json_t *data_in_use(aws_fixture *t)
{
    return tree_get(version_of(t, aws_resource(t, "group", "web")), "_data");
}

static const struct unsafe_case {
    const char *name, *settings, *call, *reason;
} unsafe_cases[] = {
    {"another-cluster", "&Tags.member.1.Key=kubernetes.io/cluster/dev", NULL, "of cluster dev"},
    {"control-plane", "&Tags.member.2.Key=k8s.io/role/control-plane", NULL, "control plane"},
    {"node-group", "&Tags.member.2.Key=eks:nodegroup-name", NULL, "managed node group"},
    {"managed-already", "&Tags.member.2.Key=drover:store&Tags.member.2.Value=x", NULL,
     "drover manages it"},
    {"refreshing", "", "StartInstanceRefresh", "instance refresh"},
    {"reuses-instances", "", "PutWarmPool&InstanceReusePolicy.ReuseOnScaleIn=true", "warm pool"},
    {"counts-vcpus", "&DesiredCapacityType=vcpu", NULL, "vCPUs"},
    {"cannot-grow", "", "UpdateAutoScalingGroup&MinSize=0&MaxSize=0", "spec.maxSize"},
    {"two-templates",
     MIXED "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName=theirs" MIXED
           "LaunchTemplate.Overrides.member.1.InstanceType=m6g.large" MIXED
           "LaunchTemplate.Overrides.member.1.LaunchTemplateSpecification.LaunchTemplateName=arm",
     NULL, "of their own"},
};

static void an_unsafe_group_is_left_out(const void *row)
{
    const struct unsafe_case *c = row;
    g_autoptr(aws_fixture) t = with_group("", c->settings);
    if (c->call != NULL)
        aws_meddle_scaling(t, "%s&AutoScalingGroupName=web", c->call);
    import_request request = whole_cluster;
    request.groups = (char *[]){"web", NULL};
    const import_result *imported = fixture_import(t->fixture, "aws", request);
    g_assert_cmpuint(imported->groups->len, ==, 0);
    g_assert_null(imported->secrets);
    g_assert_nonnull(import_warning(imported, c->reason));
}

static void another_tool_is_named(void)
{
    static const char *const tags[][2] = {{"ManagedBy&Tags.member.2.Value=Terraform", "Terraform"},
                                          {"aws:cloudformation:stack-name", "CloudFormation"},
                                          {"alpha.eksctl.io/nodegroup-name", "eksctl"}};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        g_autofree char *tag = g_strconcat("&Tags.member.2.Key=", tags[i][0], NULL);
        g_autoptr(aws_fixture) t = with_group("", tag);
        const import_result *imported = fixture_import(t->fixture, "aws", whole_cluster);
        g_assert_cmpuint(imported->groups->len, ==, 1);
        g_assert_nonnull(import_warning(imported, tags[i][1]));
    }
}

static void a_group_is_found_by_its_instances_or_by_its_name(void)
{
    g_autoptr(aws_fixture) untagged = with_group("", "&Tags.member.1.Key=team");
    g_assert_cmpuint(fixture_import(untagged->fixture, "aws", whole_cluster)->groups->len, ==, 0);
    import_request request = whole_cluster;
    request.groups = (char *[]){"web", NULL};
    fixture_adopt(untagged->fixture, fixture_import(untagged->fixture, "aws", request), false, 2);

    g_autoptr(aws_fixture) t =
        adopted(DATA "TagSpecification.1.ResourceType=instance" DATA
                     "TagSpecification.1.Tag.1.Key=kubernetes.io/cluster/Prod_1",
                "&Tags.member.1.Key=team");
    g_assert_nonnull(fixture_get(t->fixture, AWS_POOL));
}

static void only_hooks_that_the_spec_had_are_removed(void)
{
    g_autoptr(aws_fixture) t =
        adopted("", "&LifecycleHookSpecificationList.member.1.LifecycleHookName=theirs"
                    "&LifecycleHookSpecificationList.member.1.LifecycleTransition=autoscaling:EC2_"
                    "INSTANCE_TERMINATING");
    fixture_patch(t->fixture, AWS_POOL,
                  "spec: {lifecycleHooks: [{name: ours, lifecycleTransition: "
                  "'autoscaling:EC2_INSTANCE_TERMINATING'}]}");
    aws_settle(t);
    g_assert_nonnull(tree_get(aws_resource(t, "group", "web"), "_hooks.ours"));
    fixture_patch(t->fixture, AWS_POOL, "spec: {lifecycleHooks: null}");
    aws_settle(t);
    g_assert_null(tree_get(aws_resource(t, "group", "web"), "_hooks.ours"));
    g_assert_nonnull(tree_get(aws_resource(t, "group", "web"), "_hooks.theirs"));
}

static void edits_reach_an_interface_and_drop_the_old_images_snapshot(void)
{
    g_autoptr(aws_fixture) t = adopted(DATA "NetworkInterface.1.DeviceIndex=0" DATA
                                            "NetworkInterface.1.SecurityGroupId.1=sg-a" DATA
                                            "BlockDeviceMapping.1.DeviceName=/dev/sda1" DATA
                                            "BlockDeviceMapping.1.Ebs.VolumeSize=80" DATA
                                            "BlockDeviceMapping.1.Ebs.SnapshotId=snap-old",
                                       "");
    fixture_patch(
        t->fixture, AWS_POOL,
        "spec: {awsLaunchTemplate: {ami: {id: ami-new}, additionalSecurityGroups: [{id: sg-b}]}}");
    aws_settle(t);
    g_autofree char *data = tree_dump(data_in_use(t));
    g_assert_nonnull(strstr(data, "{\"DeviceIndex\":\"0\",\"SecurityGroupId\":[\"sg-b\"]}"));
    g_assert_null(strstr(data, "snap-old"));
    g_assert_cmpint(aws_count_alive(t, "imageId", "ami-new"), ==, 2);
}

static void new_tags_and_new_user_data_replace_nothing(void)
{
    g_autoptr(aws_fixture) t = adopted("", "");
    const char *old_data = arena_copy(
        t->memory, tree_string(version_of(t, aws_resource(t, "group", "web")), "_userData"));
    fixture_patch(t->fixture, AWS_POOL, "spec: {additionalTags: {team: shop}}");
    aws_settle(t);
    g_assert_cmpint(aws_count_alive(t, "_tags.team", "shop"), ==, 2);
    g_assert_nonnull(tree_get(data_in_use(t), "TagSpecification"));
    fixture_apply(t->fixture, "{apiVersion: v1, kind: Secret, metadata: {name: web-bootstrap}, "
                              "stringData: {value: new}}");
    fixture_run(t->fixture);
    g_assert_cmpstr(tree_string(version_of(t, aws_resource(t, "group", "web")), "_userData"), !=,
                    old_data);
    g_assert_cmpint(t->ended, ==, 0);

    fixture_patch(t->fixture, "mp/web",
                  "spec: {template: {spec: {bootstrap: {dataSecretName: join}}}}");
    aws_settle(t);
    g_assert_cmpint(t->ended, ==, 2);
}

static void an_edit_that_is_taken_back_keeps_the_first_instances(void)
{
    g_autoptr(aws_fixture) t = adopted("", "");
    fixture_patch(t->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-broken}}}");
    fixture_run_for(t->fixture, MINUTES(15));
    aws_meddle_ec2(t, "DeleteLaunchTemplate&LaunchTemplateName=theirs");
    fixture_restart(t->fixture);
    fixture_patch(t->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-old}}}");
    aws_settle(t);
    g_assert_cmpint(t->launched, ==, 3);
    g_assert_cmpint(aws_count_alive(t, "imageId", "ami-old"), ==, 2);
    g_assert_cmpstr(tree_string(data_in_use(t), "ImageId"), ==, "ami-old");
}

static void weighted_groups_scale_by_instances(void)
{
    g_autoptr(aws_fixture) t =
        adopted("", "&DesiredCapacity=7" MIXED
                    "LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName=theirs" MIXED
                    "LaunchTemplate.LaunchTemplateSpecification.Version=1" MIXED
                    "LaunchTemplate.Overrides.member.1.InstanceType=m5.xlarge" MIXED
                    "LaunchTemplate.Overrides.member.1.WeightedCapacity=4" MIXED
                    "LaunchTemplate.Overrides.member.2.InstanceType=m5.large" MIXED
                    "LaunchTemplate.Overrides.member.2.WeightedCapacity=2");
    g_assert_cmpuint(aws_count_calls(t, "UpdateAutoScalingGroup"), ==, 0);
    for (const int *replicas = (const int[]){4, 1, 0}; *replicas > 0; replicas++) {
        fixture_patch(t->fixture, "mp/web", "spec: {replicas: %d}", *replicas);
        aws_settle(t);
        g_assert_cmpint(t->launched - t->ended, ==, *replicas);
    }
    g_assert_cmpint(t->launched, ==, 4);
    g_assert_cmpint(t->undrained, ==, 0);
}

static void deletion_spares_the_template_that_the_group_came_with(void)
{
    g_autoptr(aws_fixture) t = adopted("", "");
    fixture_patch(t->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-new}}}");
    aws_settle(t);
    g_assert_cmpuint(aws_count_resources(t, "template"), ==, 2);
    fixture_delete(t->fixture, "mp/web");
    fixture_run(t->fixture);
    g_assert_cmpuint(aws_count_resources(t, "group"), ==, 0);
    g_assert_cmpuint(aws_count_resources(t, "template"), ==, 1);
    g_assert_nonnull(aws_resource(t, "template", "theirs"));
}

static void a_group_that_is_gone_is_not_made_anew(void)
{
    g_autoptr(aws_fixture) t = adopted("", "");
    aws_meddle_scaling(t, "DeleteAutoScalingGroup&AutoScalingGroupName=web&ForceDelete=true");
    aws_await_reason(t, AWS_POOL, "GroupNotFound");
    fixture_run(t->fixture);
    g_assert_cmpuint(aws_count_calls(t, "CreateAutoScalingGroup"), ==, 0);
}

static void adoption_needs_its_annotation_and_the_name_stays(void)
{
    g_autoptr(aws_fixture) t = with_group("", "");
    g_autofree char *text = import_result_text(fixture_import(t->fixture, "aws", whole_cluster));
    g_autoptr(GString) edited = g_string_new(text);
    g_string_replace(edited, "drover/adopt: unowned", "drover/adopt: \"false\"", 0);
    fixture_apply(t->fixture, "%s", edited->str);
    aws_await_reason(t, AWS_POOL, "OwnedByAnother");

    fixture_apply(t->fixture, "%s", text);
    aws_settle(t);
    fixture_apply(t->fixture, "%s", edited->str);
    aws_settle(t);
    g_string_replace(edited, "drover/imported-from: web", "drover/imported-from: other", 0);
    g_assert_nonnull(strstr(fixture_refusal(t->fixture, edited->str), "cannot be changed"));
}

static void a_group_is_adopted_only_where_its_nodes_are(void)
{
    g_autoptr(aws_fixture) t = with_group("", "");
    fixture_adopt_through_wrong_cluster(t->fixture,
                                        fixture_import(t->fixture, "aws", whole_cluster), 2);
}

static void a_group_without_nodes_is_adopted_on_request(void)
{
    g_autoptr(aws_fixture) t = with_group("", "");
    g_autofree char *text = import_result_text(fixture_import(t->fixture, "aws", whole_cluster));
    tree_each(node, fixture_list(t->fixture, "nodes"))
        fixture_delete(t->fixture, fixture_name(t->fixture, node));
    fixture_apply(t->fixture, "%s", text);
    aws_await_reason(t, AWS_POOL, "NodesNotFound");
    web_annotate(t->fixture,
                 fixture_name(t->fixture, json_array_get(fixture_list(t->fixture, "clusters"), 0)),
                 "drover/adopt-without-nodes", "true");
    fixture_run(t->fixture);
    g_assert_cmpuint(fixture_count(t->fixture, "machines"), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_seeded_tests("random", 24, random_groups_keep_their_settings);
    for (size_t i = 0; i < G_N_ELEMENTS(unsafe_cases); i++) {
        g_autofree char *name = g_strconcat("/left-out/", unsafe_cases[i].name, NULL);
        g_test_add_data_func(name, &unsafe_cases[i], an_unsafe_group_is_left_out);
    }
    ADD_TEST(another_tool_is_named);
    ADD_TEST(a_group_is_found_by_its_instances_or_by_its_name);
    ADD_TEST(only_hooks_that_the_spec_had_are_removed);
    ADD_TEST(edits_reach_an_interface_and_drop_the_old_images_snapshot);
    ADD_TEST(new_tags_and_new_user_data_replace_nothing);
    ADD_TEST(an_edit_that_is_taken_back_keeps_the_first_instances);
    ADD_TEST(weighted_groups_scale_by_instances);
    ADD_TEST(deletion_spares_the_template_that_the_group_came_with);
    ADD_TEST(a_group_that_is_gone_is_not_made_anew);
    ADD_TEST(adoption_needs_its_annotation_and_the_name_stays);
    ADD_TEST(a_group_is_adopted_only_where_its_nodes_are);
    ADD_TEST(a_group_without_nodes_is_adopted_on_request);
    return g_test_run();
}
