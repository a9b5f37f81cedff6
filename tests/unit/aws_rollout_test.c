/* AWSMachinePool: launch template versions and instance refreshes. */
#include <string.h>

#include "aws_rig.h"

#define QUICK "refreshPreferences: {instanceWarmup: 10}"
#define SURGING                                                                                  \
    "refreshPreferences: {instanceWarmup: 10, minHealthyPercentage: 100, maxHealthyPercentage: " \
    "110}"

static size_t count_versions(aws_rig *self)
{
    return json_array_size(tree_get(aws_resource(self, "template", "web"), "_versions"));
}

static void edit_template(aws_rig *self, const char *fields)
{
    rig_patch(self->rig, AWS_POOL, "spec: {awsLaunchTemplate: {%s}}", fields);
}

static void assert_rolled_once(aws_rig *self, int replicas)
{
    g_assert_cmpint(aws_count_refreshes(self, "Successful"), ==, 1);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, replicas);
    g_assert_cmpuint(rig_count(self->rig, "machines"), ==, replicas);
    g_assert_cmpint(self->undrained, ==, 0);
    g_assert_null(tree_get(aws_resource(self, "group", "web"), "_hooks.drover-ready"));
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
    {"options", "awsLaunchTemplate: {instanceMetadataOptions: {}, enclaveOptions: {enabled: false},"
                " marketType: OnDemand, capacityReservationPreference: Open}"},
    {"dns", "awsLaunchTemplate: {privateDnsName: {enableResourceNameDnsARecord: false, "
            "hostnameType: ip-name}}"},
    {"spot", "awsLaunchTemplate: {spotMarketOptions: {maxPrice: ''}}"},
    {"spot-market", "awsLaunchTemplate: {marketType: Spot}"},
    {"ipv6", "awsLaunchTemplate: {instanceMetadataOptions: {httpProtocolIpv6: enabled}}"},
    {"metadata-tags",
     "awsLaunchTemplate: {instanceMetadataOptions: {instanceMetadataTags: enabled}}"},
    {"volume", "awsLaunchTemplate: {sshKeyName: '', rootVolume: {size: 8, encrypted: false, iops: "
               "0, type: ''}}"},
};

static void one_version_and_no_refresh(const void *spec)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(1, spec);
    size_t mutations = json_array_size(rig_mutations(self->rig));
    for (int i = 0; i < 3; i++) {
        rig_restart(self->rig);
        rig_run_for(self->rig, MINUTES(6));
    }
    g_assert_cmpuint(count_versions(self), ==, 1);
    g_assert_cmpuint(json_array_size(rig_mutations(self->rig)), ==, mutations);
    g_assert_cmpint(aws_count_refreshes(self, NULL), ==, 0);
}

static void spelling_a_default_out_changes_nothing(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(1, "");
    size_t mutations = json_array_size(rig_mutations(self->rig));
    for (size_t i = 1; !g_str_equal(nothings[i][0], "spot"); i++) {
        rig_patch(self->rig, AWS_POOL, "spec: {%s}", nothings[i][1]);
        aws_settle(self);
    }
    g_assert_cmpuint(json_array_size(rig_mutations(self->rig)), ==, mutations);
}

static void tokens_rotate_without_replacing_anything(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(2, "");
    const char *form = tree_string(aws_last_call(self, "CreateLaunchTemplate"), "text");
    form = strstr(form, "&LaunchTemplateData");
    simulation_stop(rig_simulation(self->rig));
    for (int i = 2; i < 300; i++)
        aws_meddle_ec2(
            self,
            "CreateLaunchTemplateVersion&LaunchTemplateName=web&LaunchTemplateData.KeyName=k");
    aws_meddle_ec2(self, "CreateLaunchTemplateVersion%sX=", form);
    simulation_start(rig_simulation(self->rig));
    g_assert_cmpuint(count_versions(self), ==, 300);

    for (int i = 1; i <= 50; i++) {
        aws_set_bootstrap_data(self, arena_printf(self->memory, "token %d", i));
        rig_run_for(self->rig, SECONDS(10));
    }
    g_assert_cmpuint(aws_count_calls(self, "CreateLaunchTemplateVersion"), ==, 50);
    g_assert_true(aws_was_sent(self, "CreateLaunchTemplateVersion",
                               "LaunchTemplateData.UserData=dG9rZW4gNTA="));
    g_assert_cmpuint(count_versions(self), ==, 4);

    rig_patch(self->rig, "mp/web", "spec: {replicas: 3}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "_template_version", "350"), ==, 1);
    g_assert_cmpint(aws_count_refreshes(self, NULL) + self->ended, ==, 0);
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
    {"enclave", AWS_POOL, "{awsLaunchTemplate: {enclaveOptions: {enabled: true}}}"},
    {"tags", AWS_POOL, "{additionalTags: {team: shop}}"},
    {"cluster-tags", "awsc/shop", "{additionalTags: {team: shop}}"},
    {"version", "mp/web", "{template: {spec: {version: v1.34.0}}}"},
    {"secret-name", "mp/web", "{template: {spec: {bootstrap: {dataSecretName: other}}}}"},
};

static void a_change_survives_a_crash(const void *row)
{
    const char *const *change = row;
    g_autoptr(aws_rig) self = aws_rig_with_pool(2, QUICK);
    rig_apply(self->rig,
              "{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {value: x}}");
    rig_patch(self->rig, change[1], "spec: %s", change[2]);
    aws_await_calls(self, "CreateLaunchTemplateVersion", 1);
    g_assert_cmpint(aws_count_refreshes(self, NULL), ==, 0);
    rig_restart(self->rig);
    aws_settle(self);
    assert_rolled_once(self, 2);
    g_assert_cmpint(aws_count_refreshes(self, NULL), ==, 1);
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpuint(count_versions(self), ==, 2);
}

static void a_second_edit_wins(const void *seconds_apart)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, QUICK);
    edit_template(self, "instanceType: c5.large");
    rig_run_for(self->rig, SECONDS(GPOINTER_TO_INT(seconds_apart)));
    edit_template(self, "instanceType: r5.large");
    aws_settle(self);
    assert_rolled_once(self, 3);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "r5.large"), ==, 3);
}

static void a_token_that_rotates_does_not_disturb_a_rollout(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, SURGING);
    edit_template(self, "instanceType: c5.large");
    for (int i = 0; i < 8; i++) {
        rig_run_for(self->rig, SECONDS(20));
        aws_set_bootstrap_data(self, arena_printf(self->memory, "token %d", i));
    }
    aws_settle(self);
    assert_rolled_once(self, 3);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->most_alive, ==, 4);
}

static void a_newly_published_image_rolls(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(1, QUICK);
    self->faults->image_releases = 1;
    aws_await_calls(self, "StartInstanceRefresh", 1);
    aws_settle(self);
    assert_rolled_once(self, 1);
}

static void a_bad_image_stops_the_rollout(const void *preferences)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(4, preferences);
    edit_template(self, "ami: {id: ami-broken}");
    aws_await_reason(self, AWS_POOL, "NewNodesNotReady");
    rig_restart(self->rig);
    rig_run_for(self->rig, MINUTES(120));
    g_assert_cmpstr(rig_waiting_reason(self->rig, AWS_POOL), ==, "NewNodesNotReady");
    g_assert_cmpint(self->launched, ==, 5);
    g_assert_cmpuint(
        json_array_size(tree_get(aws_resource(self, "group", "web"), "SuspendedProcesses")), ==, 0);
    bool surges = strstr(preferences, "maxHealthy") != NULL;
    g_assert_cmpint(aws_count_alive(self, "imageId", "ami-broken"), ==, surges ? 0 : 1);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 4);

    edit_template(self, "ami: {id: ami-good}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "imageId", "ami-good"), ==, 4);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void mending_a_bad_image_keeps_to_the_surge(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, SURGING);
    edit_template(self, "ami: {id: ami-broken}");
    rig_run_for(self->rig, MINUTES(3));
    self->faults->lag = SECONDS(30);
    edit_template(self, "ami: {id: ami-good}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "imageId", "ami-good"), ==, 3);
    g_assert_cmpint(self->most_alive, ==, 4);
}

static void an_edit_that_overtakes_reads_costs_no_instance(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, SURGING);
    const web_extremes *seen = web_trace(self->rig);
    edit_template(self, "instanceType: c5.large");
    aws_await_calls(self, "StartInstanceRefresh", 1);
    rig_run_for(self->rig, MILLISECONDS(100));
    self->faults->throttled = 100; /* Until AWS has launched the first new instance. */
    edit_template(self, "instanceType: r5.large");
    rig_run_for(self->rig, SECONDS(3));
    self->faults->throttled = 0;
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "r5.large"), ==, 3);
    g_assert_cmpint(seen->fewest_serving, ==, 3);
    g_assert_cmpint(self->most_alive, ==, 4);
}

static void a_refresh_that_reads_do_not_show_keeps_its_gate(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(1, "minSize: 0, " SURGING);
    edit_template(self, "instanceType: c5.large");
    aws_await_calls(self, "PutLifecycleHook", 1);
    rig_run_for(self->rig, SECONDS(1));
    self->faults->lag = SECONDS(60);
    aws_await_calls(self, "StartInstanceRefresh", 1);
    rig_delete(self->rig, web_machine(self->rig, 0));
    rig_run_for(self->rig, SECONDS(50));
    g_assert_cmpuint(aws_count_calls(self, "DeleteLifecycleHook"), ==, 0);
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 1);
    g_assert_cmpint(self->most_alive, <=, 2);
}

static void a_refresh_is_cancelled_under_a_narrower_policy(void)
{
    static const char *const denied[] = {"SuspendProcesses", NULL};
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, SURGING);
    self->faults->denied = denied;
    edit_template(self, "instanceType: c5.large");
    aws_await_calls(self, "StartInstanceRefresh", 1);
    edit_template(self, "instanceType: r5.large");
    aws_settle(self);
    g_assert_cmpint(aws_count_refreshes(self, "Cancelled"), >=, 1);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "r5.large"), ==, 3);
}

static void a_rollout_that_cannot_launch_says_so(const void *preferences)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, preferences);
    edit_template(self, "iamInstanceProfile: missing");
    aws_await_reason(self, AWS_POOL, "LaunchFailed");
    rig_run_for(self->rig, MINUTES(100));
    g_assert_cmpint(self->ended, <=, 1);
    edit_template(self, "iamInstanceProfile: nodes");
    aws_settle(self);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 3);
    g_assert_cmpint(self->ended, >=, 3);
}

static void a_disabled_refresh_leaves_instances_alone(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(2, "refreshPreferences: {disable: true}");
    edit_template(self, "instanceType: c5.large");
    aws_settle(self);
    g_assert_cmpuint(count_versions(self), ==, 2);
    g_assert_cmpint(aws_count_refreshes(self, NULL), ==, 0);
    rig_patch(self->rig, AWS_POOL, "spec: {refreshPreferences: {disable: false}}");
    aws_settle(self);
    assert_rolled_once(self, 2);
}

static void a_refresh_keeps_to_its_window(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(4, "refreshPreferences: {instanceWarmup: 1200}");
    web_annotate(self->rig, "mp/web", "drover/maintenance-window",
                 "Mon 01:00-01:30; Mon 03:00-06:00");
    edit_template(self, "instanceType: c5.large");
    rig_run_for(self->rig, MINUTES(50));
    g_assert_cmpstr(rig_waiting_reason(self->rig, AWS_POOL), ==, "OutsideMaintenanceWindow");
    g_assert_cmpint(self->ended, ==, 0);

    rig_run_for(self->rig, MINUTES(120));
    g_assert_cmpint(self->ended, ==, 2);
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 4);
    g_assert_cmpint(self->launched, ==, 8);
}

static void a_canary_goes_first(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, SURGING);
    web_annotate(self->rig, "mp/web", "drover/canary", "30m");
    edit_template(self, "instanceType: c5.large");
    rig_run_for(self->rig, MINUTES(29));
    g_assert_cmpstr(rig_waiting_reason(self->rig, AWS_POOL), ==, "CanaryOnTrial");
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpint(self->ended, ==, 0);
    rig_run_for(self->rig, MINUTES(10));
    assert_rolled_once(self, 3);
}

static void old_machines_are_replaced_one_at_a_time(void)
{
    g_autoptr(aws_rig) self = aws_rig_with_pool(3, "");
    const web_extremes *seen = web_trace(self->rig);
    web_annotate(self->rig, "mp/web", "drover/max-machine-age", "2h");
    rig_run_for(self->rig, MINUTES(110));
    g_assert_cmpint(self->ended, ==, 0);
    rig_run_for(self->rig, MINUTES(30));
    g_assert_cmpint(self->ended, ==, 3);
    g_assert_cmpint(seen->fewest_serving, ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_life_under_faults(const void *seed)
{
    g_autoptr(aws_rig) self = aws_rig_new(GPOINTER_TO_UINT(seed));
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    *self->faults =
        (aws_faults){SECONDS(g_rand_int_range(dice, 0, 30)), .throttled = 15, .page_size = 1};
    network_set_faults(rig_simulation(self->rig)->network,
                       (faults){MILLISECONDS(20), MILLISECONDS(300), 3, 0, 5, 10});
    aws_add_pool(self, "web", 4, g_rand_boolean(dice) ? QUICK : SURGING);
    aws_settle(self);

    const char *const steps[][2] = {{AWS_POOL, "awsLaunchTemplate: {instanceType: c5.large}"},
                                    {"mp/web", "replicas: 2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        rig_patch(self->rig, steps[i][0], "spec: {%s}", steps[i][1]);
        for (int crash = 0; crash < 4; crash++) {
            rig_run_for(self->rig, MILLISECONDS(g_rand_int_range(dice, 0, 60000)));
            rig_restart(self->rig);
        }
        aws_settle(self);
    }
    assert_rolled_once(self, 2);
    g_assert_cmpuint(count_versions(self), ==, 2);
    g_assert_cmpint(self->launched, ==, 8);
    rig_delete(self->rig, "mp/web");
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
        add_case("stable", nothings[i][0], nothings[i][1], one_version_and_no_refresh);
    ADD_TEST(spelling_a_default_out_changes_nothing);
    ADD_TEST(tokens_rotate_without_replacing_anything);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        add_case("crash", changes[i][0], changes[i], a_change_survives_a_crash);
    add_case("two-edits", "a-second-apart", GINT_TO_POINTER(1), a_second_edit_wins);
    add_case("two-edits", "mid-refresh", GINT_TO_POINTER(70), a_second_edit_wins);
    ADD_TEST(a_token_that_rotates_does_not_disturb_a_rollout);
    ADD_TEST(a_newly_published_image_rolls);
    add_case("bad-image", "ending-first", QUICK, a_bad_image_stops_the_rollout);
    add_case("bad-image", "launching-first", SURGING, a_bad_image_stops_the_rollout);
    ADD_TEST(mending_a_bad_image_keeps_to_the_surge);
    ADD_TEST(an_edit_that_overtakes_reads_costs_no_instance);
    ADD_TEST(a_refresh_that_reads_do_not_show_keeps_its_gate);
    ADD_TEST(a_refresh_is_cancelled_under_a_narrower_policy);
    add_case("cannot-launch", "ending-first", QUICK, a_rollout_that_cannot_launch_says_so);
    add_case("cannot-launch", "launching-first", SURGING, a_rollout_that_cannot_launch_says_so);
    ADD_TEST(a_disabled_refresh_leaves_instances_alone);
    ADD_TEST(a_refresh_keeps_to_its_window);
    ADD_TEST(a_canary_goes_first);
    ADD_TEST(old_machines_are_replaced_one_at_a_time);
    for (guint seed = 1; seed <= (g_test_thorough() ? 200 : 6); seed++) {
        g_autofree char *name = g_strdup_printf("%u", seed);
        add_case("faults", name, GUINT_TO_POINTER(seed), a_life_under_faults);
    }
    return g_test_run();
}
