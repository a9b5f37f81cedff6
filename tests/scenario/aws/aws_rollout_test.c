/* AWSMachinePool: launch template versions, and replacing instances. */
#include <string.h>

#include "aws_fixture.h"

#define SURGING "refreshPreferences: {instanceWarmup: 10}"
#define ENDING_FIRST                                                                            \
    "refreshPreferences: {instanceWarmup: 10, minHealthyPercentage: 75, maxHealthyPercentage: " \
    "100}"

static json_t *group_of(aws_fixture *self)
{
    return aws_resource(self, "group", "web");
}

static size_t count_versions(aws_fixture *self)
{
    return json_array_size(tree_get(aws_resource(self, "template", "web"), "_versions"));
}

static void edit_template(aws_fixture *self, const char *fields)
{
    fixture_patch(self->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {%s}}", fields);
}

static void assert_at_rest(aws_fixture *self, int replicas)
{
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, replicas);
    g_assert_cmpuint(fixture_count(self->fixture, "machines"), ==, replicas);
    g_assert_cmpint(tree_int(group_of(self), "DesiredCapacity", 0), ==, replicas);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "spec.replicas", 0), ==,
                    replicas);
    g_assert_cmpuint(json_array_size(tree_get(group_of(self), "SuspendedProcesses")), ==, 0);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void forbid_evictions(aws_fixture *self)
{
    tree_each(node, fixture_list(self->fixture, "nodes"))
        fixture_add_pod(self->fixture, tree_string(node, "metadata.name"),
                        tree_string(node, "metadata.name"), "shop");
    fixture_add_budget(self->fixture, "shop", (int)fixture_count(self->fixture, "nodes"));
}

static const char *const nothings[][2] = {
    {"tags", "additionalTags: {team: shop, empty: '', off: 'false'}"},
    {"no-tags", "additionalTags: {}, subnets: [], availabilityZones: [], lifecycleHooks: []"},
    {"group", "capacityRebalance: false, defaultCoolDown: 0s, defaultInstanceWarmup: 5m, "
              "mixedInstancesPolicy: {},"
              " suspendProcesses: {all: false, processes: {launch: false}}, refreshPreferences: "
              "{disable: false}"},
    {"texts",
     "awsLaunchTemplate: {name: '', iamInstanceProfile: '', ami: {id: ''}, imageLookupOrg: '',"
     " imageLookupFormat: '', imageLookupBaseOS: '', capacityReservationId: '', versionNumber: 7}"},
    {"lists",
     "awsLaunchTemplate: {additionalSecurityGroups: [{}, {id: sg-node}], nonRootVolumes: []}"},
    {"options", "awsLaunchTemplate: {enclaveOptions: {enabled: false},"
                " marketType: OnDemand, capacityReservationPreference: Open}"},
    {"dns", "awsLaunchTemplate: {privateDnsName: {enableResourceNameDnsARecord: false}}"},
    {"spot", "awsLaunchTemplate: {spotMarketOptions: {maxPrice: ''}}"},
    {"spot-market", "awsLaunchTemplate: {marketType: Spot}"},
    {"metadata",
     "awsLaunchTemplate: {instanceMetadataOptions: {}, privateDnsName: {hostnameType: ip-name}}"},
    {"ipv6", "awsLaunchTemplate: {instanceMetadataOptions: {httpProtocolIpv6: enabled}}"},
    {"metadata-tags",
     "awsLaunchTemplate: {instanceMetadataOptions: {instanceMetadataTags: enabled}}"},
    {"volume", "awsLaunchTemplate: {sshKeyName: '', rootVolume: {size: 8, encrypted: false, iops: "
               "0, type: ''}}"},
};

static void one_version_and_no_replacement(const void *spec)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, spec);
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    for (int i = 0; i < 3; i++) {
        fixture_restart(self->fixture);
        fixture_run_for(self->fixture, MINUTES(6));
    }
    g_assert_cmpuint(count_versions(self), ==, 1);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
    g_assert_cmpint(self->launched, ==, 1);
}

static void spelling_a_default_out_changes_nothing(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    for (size_t i = 1; !g_str_equal(nothings[i][0], "spot"); i++) {
        fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", nothings[i][1]);
        aws_settle(self);
    }
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
}

static void tokens_rotate_without_replacing_anything(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    const char *form = tree_string(aws_last_call(self, "CreateLaunchTemplate"), "text");
    form = strstr(form, "&LaunchTemplateData");
    simulation_stop(fixture_simulation(self->fixture));
    for (int i = 2; i < 300; i++)
        aws_meddle_ec2(
            self,
            "CreateLaunchTemplateVersion&LaunchTemplateName=web&LaunchTemplateData.KeyName=k");
    aws_meddle_ec2(self, "CreateLaunchTemplateVersion%sX=", form);
    simulation_start(fixture_simulation(self->fixture));
    g_assert_cmpuint(count_versions(self), ==, 300);

    for (int i = 1; i <= 50; i++) {
        aws_set_bootstrap_data(self, arena_printf(self->memory, "#!token %d", i));
        fixture_run_for(self->fixture, SECONDS(10));
    }
    g_assert_cmpuint(aws_count_calls(self, "CreateLaunchTemplateVersion"), ==, 50);
    g_assert_cmpstr(aws_last_bootstrap_data(self), ==, "#!token 50");
    g_assert_cmpuint(count_versions(self), ==, 4);

    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 3}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "_template_version", "350"), ==, 1);
    g_assert_cmpint(self->ended, ==, 0);
}

static const char *const changes[][3] = {
    {"type", AWS_POOL, "{awsLaunchTemplate: {instanceType: c5.large}}"},
    {"image", AWS_POOL, "{awsLaunchTemplate: {ami: {id: ami-2}}}"},
    {"profile", AWS_POOL, "{awsLaunchTemplate: {iamInstanceProfile: other}}"},
    {"key", AWS_POOL, "{awsLaunchTemplate: {sshKeyName: ''}}"},
    {"groups", AWS_POOL, "{awsLaunchTemplate: {additionalSecurityGroups: [{id: sg-2}]}}"},
    {"root-volume", AWS_POOL, "{awsLaunchTemplate: {rootVolume: {size: 20}}}"},
    {"data-volume", AWS_POOL,
     "{awsLaunchTemplate: {nonRootVolumes: [{size: 20, deviceName: /dev/sdb}]}}"},
    {"market", AWS_POOL, "{awsLaunchTemplate: {marketType: Spot}}"},
    {"reservation", AWS_POOL, "{awsLaunchTemplate: {capacityReservationPreference: None}}"},
    {"metadata", AWS_POOL,
     "{awsLaunchTemplate: {instanceMetadataOptions: {httpTokens: required}}}"},
    {"dns", AWS_POOL, "{awsLaunchTemplate: {privateDnsName: {hostnameType: resource-name}}}"},
    {"hop-limit", AWS_POOL,
     "{awsLaunchTemplate: {instanceMetadataOptions: {httpPutResponseHopLimit: 1}}}"},
    {"ip-name", AWS_POOL, "{awsLaunchTemplate: {privateDnsName: {hostnameType: ip-name}}}"},
    {"enclave", AWS_POOL, "{awsLaunchTemplate: {enclaveOptions: {enabled: true}}}"},
    {"version", "mp/web", "{template: {spec: {version: v1.34.0}}}"},
    {"secret-name", "mp/web", "{template: {spec: {bootstrap: {dataSecretName: other}}}}"},
};

static void a_change_survives_a_crash(const void *row)
{
    const char *const *change = row;
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, SURGING);
    fixture_apply(
        self->fixture,
        "{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {value: '#!x'}}");
    fixture_patch(self->fixture, change[1], "spec: %s", change[2]);
    aws_await_calls(self, "CreateLaunchTemplateVersion", 1);
    fixture_restart(self->fixture);
    aws_settle(self);
    assert_at_rest(self, 2);
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpuint(count_versions(self), ==, 2);
    g_assert_cmpstr(tree_string(group_of(self), "LaunchTemplate.Version"), ==, "2");
}

static void tags_change_in_place(const void *object)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    self->faults->lag = SECONDS(20);
    fixture_patch(self->fixture, object, "spec: {additionalTags: {team: shop, brief: x}}");
    fixture_run_for(self->fixture, SECONDS(45));
    fixture_restart(self->fixture);
    fixture_patch(self->fixture, object, "spec: {additionalTags: {team: bank, brief: null}}");
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 4}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "_tags.team", "bank"), ==, 4);
    g_assert_cmpint(aws_count_alive(self, "_tags.brief", "x"), ==, 0);
    g_assert_cmpint(self->launched, ==, 4);
}

static const struct limits_case {
    const char *name, *spec;
    int most_alive, fewest_serving;
} limits[] = {
    {"default", "maxSize: 20", 11, 10},
    {"at-max-size", "minSize: 10, maxSize: 10", 11, 10},
    {"ceiling", "refreshPreferences: {minHealthyPercentage: 100, maxHealthyPercentage: 130}", 13,
     10},
    {"floor",
     "minSize: 10, refreshPreferences: {minHealthyPercentage: 75, maxHealthyPercentage: 100}", 10,
     8},
    {"both", "refreshPreferences: {minHealthyPercentage: 80, maxHealthyPercentage: 120}", 12, 8},
    {"neither", "refreshPreferences: {minHealthyPercentage: 100, maxHealthyPercentage: 100}", 11,
     10},
};

static void a_rollout_uses_its_limits_and_no_more(const void *row)
{
    const struct limits_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(10, c->spec);
    const char *max_size = arena_copy(self->memory, tree_string(group_of(self), "MaxSize"));
    const web_extremes *seen = web_trace(self->fixture);
    edit_template(self, "instanceType: c5.large");
    aws_settle(self);
    assert_at_rest(self, 10);
    g_assert_cmpint(self->launched, ==, 20);
    g_assert_cmpint(self->most_alive, ==, c->most_alive);
    g_assert_cmpint(seen->fewest_serving, ==, c->fewest_serving);
    g_assert_cmpstr(tree_string(group_of(self), "MaxSize"), ==, max_size);
}

static void a_rollout_leaves_aws_nothing_to_rebalance(void)
{
    for (int replicas = 2; replicas <= 7; replicas++) {
        g_autoptr(aws_fixture) self = aws_fixture_with_pool(
            replicas, SURGING ", subnets: [{id: subnet-1a}, {id: subnet-1b}, {id: subnet-1c}]");
        edit_template(self, "instanceType: c5.large");
        aws_settle(self);
        simulation_stop(fixture_simulation(self->fixture));
        fixture_run_for(self->fixture, MINUTES(30));
        assert_at_rest(self, replicas);
        g_assert_cmpint(self->ended, ==, replicas);
    }
}

static void the_warm_up_comes_before_each_step(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(2, "refreshPreferences: {instanceWarmup: 1200}");
    edit_template(self, "instanceType: c5.large");
    for (int ended = 0; ended < 2; ended++) {
        fixture_run_for(self->fixture, MINUTES(20));
        g_assert_cmpint(self->ended, ==, ended);
        g_assert_cmpstr(web_condition(self->fixture, AWS_POOL, "Progressing", "status"), !=,
                        "False");
    }
    aws_settle(self);
    assert_at_rest(self, 2);
}

static void a_long_hook_is_no_lack_of_progress(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(
        2, "lifecycleHooks: [{name: logs, heartbeatTimeout: 30m, defaultResult: CONTINUE,"
           " lifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING'}]");
    edit_template(self, "instanceType: c5.large");
    for (int minute = 0; minute < 80; minute++) {
        fixture_run_for(self->fixture, MINUTES(1));
        g_assert_cmpstr(web_condition(self->fixture, AWS_POOL, "Progressing", "status"), !=,
                        "False");
    }
    assert_at_rest(self, 2);
}

static void an_autoscaler_keeps_its_size_through_a_rollout(const void *growth)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(4, SURGING);
    int size = 4 + GPOINTER_TO_INT(growth);
    web_annotate(self->fixture, "mp/web", "cluster.x-k8s.io/replicas-managed-by", "autoscaler");
    const web_extremes *seen = web_trace(self->fixture);
    edit_template(self, "instanceType: c5.large");
    fixture_run_for(self->fixture, SECONDS(25));
    g_assert_cmpint(tree_int(group_of(self), "DesiredCapacity", 0), ==, 5);
    aws_meddle_scaling(self, "SetDesiredCapacity&AutoScalingGroupName=web&DesiredCapacity=%d",
                       size + 1);
    fixture_restart(self->fixture);
    aws_settle(self);
    assert_at_rest(self, size);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, size);
    g_assert_cmpint(seen->fewest_serving, ==, 4);
}

static const struct placement_case {
    const char *name, *before, *after;
    const char *path, *value;
    int matching, replaced; /* Of six. */
} placements[] = {
    {"zone-dropped", "", "subnets: [{id: subnet-1a}]", "subnetId", "subnet-1a", 6, 3},
    {"zone-added", "", "subnets: [{id: subnet-1a}, {id: subnet-1b}, {id: subnet-1c}]", "subnetId",
     "subnet-1c", 2, 2},
    {"subnet-swapped", "", "subnets: [{id: subnet-1a}, {id: subnet-9b}]", "subnetId", "subnet-9b",
     3, 4}, /* AWS puts the first new one in the other zone. */
    {"to-spot", "",
     "mixedInstancesPolicy: {instancesDistribution: {onDemandPercentageAboveBaseCapacity: 0}}",
     "instanceLifecycle", "spot", 6, 6},
    {"to-a-third", "",
     "mixedInstancesPolicy: {instancesDistribution: {onDemandPercentageAboveBaseCapacity: 0, "
     "onDemandBaseCapacity: 4}}",
     "instanceLifecycle", "spot", 2, 2},
    {"share-removed",
     "mixedInstancesPolicy: {overrides: [{instanceType: c5.large}], instancesDistribution: "
     "{onDemandPercentageAboveBaseCapacity: 0}}",
     "mixedInstancesPolicy: {instancesDistribution: null}", "instanceLifecycle", "spot", 0, 6},
};

static void drover_moves_instances_itself(const void *row)
{
    const struct placement_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(6, c->before);
    const web_extremes *seen = web_trace(self->fixture);
    fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", c->after);
    aws_settle(self);
    fixture_run(self->fixture);
    assert_at_rest(self, 6);
    g_assert_cmpint(aws_count_alive(self, c->path, c->value), ==, c->matching);
    g_assert_cmpint(self->ended, ==, c->replaced);
    g_assert_cmpuint(aws_count_calls(self, "TerminateInstanceInAutoScalingGroup"), ==, c->replaced);
    g_assert_cmpint(self->most_alive, ==, 7);
    g_assert_cmpint(seen->fewest_serving, ==, 6);

    /* No protection is left behind. */
    simulation_stop(fixture_simulation(self->fixture));
    aws_meddle_scaling(self, "SetDesiredCapacity&AutoScalingGroupName=web&DesiredCapacity=0");
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 0);
}

static void a_zone_with_no_capacity_costs_at_most_the_surge(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(8, SURGING);
    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {subnets: [{id: subnet-1a}, {id: subnet-scarce-b}]}");
    aws_await_calls(self, "ResumeProcesses", 1);
    g_assert_cmpint(self->ended, ==, 4 + 1);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void aws_moves_instances_that_nobody_guards(const void *edit)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(4, "");
    simulation_stop(fixture_simulation(self->fixture));
    aws_meddle_scaling(self, "UpdateAutoScalingGroup&AutoScalingGroupName=web&%s",
                       (const char *)edit);
    fixture_run_for(self->fixture, MINUTES(60));
    g_assert_cmpint(self->undrained, >=, 2);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 4);
}

static const char *const interrupted[][2] = {
    {"type", "awsLaunchTemplate: {instanceType: c5.large}"},
    {"subnets", "subnets: [{id: subnet-1a}]"},
    {"spot",
     "mixedInstancesPolicy: {instancesDistribution: {onDemandPercentageAboveBaseCapacity: 0}}"},
};

static void a_rollout_stops_when_drover_does(const void *edit)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(4, SURGING);
    forbid_evictions(self);
    fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", (const char *)edit);
    aws_await_reason(self, AWS_POOL, "Draining");
    simulation_stop(fixture_simulation(self->fixture));
    fixture_run_for(self->fixture, MINUTES(600));
    g_assert_cmpint(self->ended, ==, 0);
    g_assert_cmpint(self->launched, ==, 5);
}

static void a_second_edit_wins(const void *seconds_apart)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, SURGING);
    const web_extremes *seen = web_trace(self->fixture);
    edit_template(self, "instanceType: c5.large");
    fixture_run_for(self->fixture, SECONDS(GPOINTER_TO_INT(seconds_apart)));
    self->faults->lag = SECONDS(30);
    edit_template(self, "instanceType: r5.large");
    aws_settle(self);
    assert_at_rest(self, 3);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "r5.large"), ==, 3);
    g_assert_cmpint(seen->fewest_serving, ==, 3);
    g_assert_cmpint(self->most_alive, ==, 4);
}

static void a_token_that_rotates_does_not_disturb_a_rollout(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, SURGING);
    edit_template(self, "instanceType: c5.large");
    for (int i = 0; i < 8; i++) {
        fixture_run_for(self->fixture, SECONDS(20));
        aws_set_bootstrap_data(self, arena_printf(self->memory, "#!token %d", i));
    }
    aws_settle(self);
    assert_at_rest(self, 3);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->most_alive, ==, 4);
}

static void optional_tokens_override_the_images_default(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(1, "awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}");
    g_assert_cmpint(aws_count_alive(self, "metadataOptions.httpTokens", "required"), ==, 1);
    edit_template(self, "instanceMetadataOptions: {httpTokens: optional}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "metadataOptions.httpTokens", "optional"), ==, 1);
}

static void a_deleted_version_does_not_block_the_next(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    aws_set_bootstrap_data(self, "#!second token");
    fixture_run(self->fixture);
    simulation_stop(fixture_simulation(self->fixture));
    aws_meddle_ec2(self,
                   "DeleteLaunchTemplateVersions&LaunchTemplateName=web&LaunchTemplateVersion.1=2");
    simulation_start(fixture_simulation(self->fixture));
    fixture_run_for(self->fixture, MINUTES(6));
    g_assert_cmpstr(tree_string(group_of(self), "LaunchTemplate.Version"), ==, "3");
}

static void a_newly_published_image_rolls(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, SURGING);
    self->faults->image_releases = 1;
    aws_await_calls(self, "CreateLaunchTemplateVersion", 1);
    aws_settle(self);
    assert_at_rest(self, 1);
    g_assert_cmpint(self->ended, ==, 1);
}

static const struct bad_case {
    const char *name, *preferences, *edit, *reason;
    int serving, launched; /* Of four: the fewest, and by the time that the edit is taken back. */
} bad_edits[] = {
    {"image", SURGING, "ami: {id: ami-broken}", "ProgressDeadlineExceeded", 4, 5},
    {"image-with-slack", "refreshPreferences: {minHealthyPercentage: 50}", "ami: {id: ami-broken}",
     "ProgressDeadlineExceeded", 4, 5},
    {"image-without-surge", ENDING_FIRST, "ami: {id: ami-broken}", "ProgressDeadlineExceeded", 3,
     6},
    {"capacity", SURGING, "instanceType: m5.scarce", "ProgressDeadlineExceeded", 4, 4},
    {"profile", ENDING_FIRST, "iamInstanceProfile: missing", "AWSRefused", 4, 4},
};

static void going_back_replaces_only_the_bad(const void *row)
{
    const struct bad_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(4, c->preferences);
    const web_extremes *seen = web_trace(self->fixture);
    edit_template(self, c->edit);
    aws_await_reason(self, AWS_POOL, c->reason);
    for (int i = 0; i < 5; i++) {
        aws_set_bootstrap_data(self, arena_printf(self->memory, "#!token %d", i));
        fixture_run_for(self->fixture, MINUTES(20));
    }
    fixture_restart(self->fixture);
    edit_template(self, "ami: null, instanceType: m5.large, iamInstanceProfile: null");
    aws_settle(self);
    assert_at_rest(self, 4);
    g_assert_cmpint(seen->fewest_serving, ==, c->serving);
    g_assert_cmpint(self->launched, ==, c->launched);
}

static void a_rollback_launches_the_former_image_with_the_latest_token(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(2, SURGING ", awsLaunchTemplate: {ami: {id: ami-good}}");
    web_annotate(self->fixture, "mp/web", "drover/auto-rollback", "true");
    edit_template(self, "ami: {id: ami-broken}");
    aws_await_reason(self, AWS_POOL, "RolledBack");
    aws_set_bootstrap_data(self, "#!token 50");
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 3}");
    fixture_run(self->fixture);
    assert_at_rest(self, 3);
    g_assert_cmpint(aws_count_alive(self, "imageId", "ami-good"), ==, 3);
    g_assert_cmpint(self->launched, ==, 4);
    const json_t *data =
        tree_get(aws_last_call(self, "CreateLaunchTemplateVersion"), "params.LaunchTemplateData");
    g_assert_true(tree_is(data, "ImageId", "ami-good"));
    g_assert_cmpstr(aws_last_bootstrap_data(self), ==, "#!token 50");
}

static void a_held_rollout_counts_what_runs(const void *spec)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, spec);
    edit_template(self, "instanceType: c5.large");
    fixture_run(self->fixture);
    g_assert_cmpuint(count_versions(self), ==, 2);
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "status.upToDateReplicas", 0),
                    ==, 0);
    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {refreshPreferences: null, suspendProcesses: null}");
    aws_settle(self);
    assert_at_rest(self, 2);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 2);
}

static void somebody_elses_refresh_is_drained_and_not_doubled(const void *preferences)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "refreshPreferences: {disable: true}");
    edit_template(self, "instanceType: c5.large");
    fixture_run(self->fixture);
    aws_meddle_scaling(self, "StartInstanceRefresh&AutoScalingGroupName=web&%s",
                       (const char *)preferences);
    fixture_patch(self->fixture, AWS_POOL, "spec: {refreshPreferences: null}");
    aws_settle(self);
    fixture_run(self->fixture);
    assert_at_rest(self, 3);
    g_assert_true(
        tree_is(json_array_get(tree_get(group_of(self), "_refreshes"), 0), "Status", "Successful"));
    g_assert_cmpint(self->launched, ==, 6);
}

static void a_rollout_keeps_to_its_window(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(4, "refreshPreferences: {instanceWarmup: 720}");
    web_annotate(self->fixture, "mp/web", "drover/maintenance-window",
                 "Mon 01:00-01:30; Mon 03:00-06:00");
    edit_template(self, "instanceType: c5.large");
    fixture_run_for(self->fixture, MINUTES(50));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==,
                    "OutsideMaintenanceWindow");
    g_assert_cmpint(self->launched, ==, 4);

    fixture_run_for(self->fixture, MINUTES(120));
    g_assert_cmpint(self->launched, ==, 7);
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 4);
    g_assert_cmpint(self->launched, ==, 8);
}

static void a_protected_instance_holds_up_no_rollout(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, SURGING);
    aws_meddle_scaling(self,
                       "SetInstanceProtection&AutoScalingGroupName=web&ProtectedFromScaleIn=true&"
                       "InstanceIds.member.1=%s",
                       tree_string(json_array_get(aws_alive(self), 0), "instanceId"));
    edit_template(self, "instanceType: c5.large");
    aws_settle(self);
    assert_at_rest(self, 3);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 3);
}

static void a_canary_goes_first(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, SURGING);
    web_annotate(self->fixture, "mp/web", "drover/canary", "30m");
    edit_template(self, "instanceType: c5.large");
    fixture_run_for(self->fixture, MINUTES(29));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, "CanaryOnTrial");
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpint(self->ended, ==, 0);
    fixture_run_for(self->fixture, MINUTES(10));
    assert_at_rest(self, 3);
    g_assert_cmpint(self->ended, ==, 3);
}

static void old_machines_are_replaced_within_the_limits(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, SURGING);
    const web_extremes *seen = web_trace(self->fixture);
    web_annotate(self->fixture, "mp/web", "drover/max-machine-age", "2h");
    fixture_run_for(self->fixture, MINUTES(110));
    g_assert_cmpint(self->ended, ==, 0);
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpint(self->ended, ==, 3);
    g_assert_cmpint(seen->fewest_serving, ==, 3);
    assert_at_rest(self, 3);
}

static void a_life_under_faults(const void *seed)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(GPOINTER_TO_UINT(seed));
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    *self->faults =
        (aws_faults){SECONDS(g_rand_int_range(dice, 0, 30)), .throttled = 15, .page_size = 1};
    network_set_faults(fixture_simulation(self->fixture)->network,
                       (faults){MILLISECONDS(20), MILLISECONDS(300), 3, 0, 5, 10});
    aws_add_pool(self, "web", 4, g_rand_boolean(dice) ? ENDING_FIRST : SURGING);
    aws_settle(self);

    const char *const steps[][2] = {{AWS_POOL, "awsLaunchTemplate: {instanceType: c5.large}"},
                                    {"mp/web", "replicas: 2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        fixture_patch(self->fixture, steps[i][0], "spec: {%s}", steps[i][1]);
        for (int crash = 0; crash < 4; crash++) {
            fixture_run_for(self->fixture, MILLISECONDS(g_rand_int_range(dice, 0, 60000)));
            fixture_restart(self->fixture);
        }
        aws_settle(self);
    }
    assert_at_rest(self, 2);
    g_assert_cmpuint(count_versions(self), ==, 2);
    g_assert_cmpint(self->launched, ==, 8);
    fixture_delete(self->fixture, "mp/web");
    aws_settle(self);
    g_assert_cmpuint(aws_count_resources(self, "group") + aws_count_resources(self, "template"), ==,
                     0);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void add_case(const char *group, const char *name, const void *data, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/%s/%s", group, name);
    g_test_add_data_func(path, data, test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(nothings); i++)
        add_case("stable", nothings[i][0], nothings[i][1], one_version_and_no_replacement);
    ADD_TEST(spelling_a_default_out_changes_nothing);
    ADD_TEST(tokens_rotate_without_replacing_anything);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        add_case("crash", changes[i][0], changes[i], a_change_survives_a_crash);
    add_case("tags", "pool", AWS_POOL, tags_change_in_place);
    add_case("tags", "cluster", "awsc/shop", tags_change_in_place);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        add_case("limits", limits[i].name, &limits[i], a_rollout_uses_its_limits_and_no_more);
    ADD_TEST(a_rollout_leaves_aws_nothing_to_rebalance);
    ADD_TEST(a_zone_with_no_capacity_costs_at_most_the_surge);
    ADD_TEST(the_warm_up_comes_before_each_step);
    ADD_TEST(a_long_hook_is_no_lack_of_progress);
    add_case("autoscaler", "idle", GINT_TO_POINTER(0),
             an_autoscaler_keeps_its_size_through_a_rollout);
    add_case("autoscaler", "growing", GINT_TO_POINTER(2),
             an_autoscaler_keeps_its_size_through_a_rollout);
    for (size_t i = 0; i < G_N_ELEMENTS(placements); i++)
        add_case("placement", placements[i].name, &placements[i], drover_moves_instances_itself);
    add_case("rebalancing", "zones", "VPCZoneIdentifier=subnet-1a",
             aws_moves_instances_that_nobody_guards);
    add_case(
        "rebalancing", "spot-share",
        "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName=web"
        "&MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity=50",
        aws_moves_instances_that_nobody_guards);
    for (size_t i = 0; i < G_N_ELEMENTS(interrupted); i++)
        add_case("stopped", interrupted[i][0], interrupted[i][1], a_rollout_stops_when_drover_does);
    add_case("two-edits", "a-second-apart", GINT_TO_POINTER(1), a_second_edit_wins);
    add_case("two-edits", "mid-rollout", GINT_TO_POINTER(70), a_second_edit_wins);
    ADD_TEST(a_token_that_rotates_does_not_disturb_a_rollout);
    ADD_TEST(optional_tokens_override_the_images_default);
    ADD_TEST(a_deleted_version_does_not_block_the_next);
    ADD_TEST(a_newly_published_image_rolls);
    for (size_t i = 0; i < G_N_ELEMENTS(bad_edits); i++)
        add_case("bad", bad_edits[i].name, &bad_edits[i], going_back_replaces_only_the_bad);
    ADD_TEST(a_rollback_launches_the_former_image_with_the_latest_token);
    add_case("held", "disabled", "refreshPreferences: {disable: true}",
             a_held_rollout_counts_what_runs);
    add_case("held", "suspended", "suspendProcesses: {processes: {instanceRefresh: true}}",
             a_held_rollout_counts_what_runs);
    add_case("refresh", "ending-first", "Preferences.MinHealthyPercentage=50",
             somebody_elses_refresh_is_drained_and_not_doubled);
    add_case("refresh", "launching-first", "Preferences.MinHealthyPercentage=100",
             somebody_elses_refresh_is_drained_and_not_doubled);
    ADD_TEST(a_rollout_keeps_to_its_window);
    ADD_TEST(a_protected_instance_holds_up_no_rollout);
    ADD_TEST(a_canary_goes_first);
    ADD_TEST(old_machines_are_replaced_within_the_limits);
    for (guint seed = 1; seed <= (g_test_thorough() ? 200 : 6); seed++) {
        g_autofree char *name = g_strdup_printf("%u", seed);
        add_case("faults", name, GUINT_TO_POINTER(seed), a_life_under_faults);
    }
    return g_test_run();
}
