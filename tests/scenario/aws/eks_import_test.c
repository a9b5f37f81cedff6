/* Managed node groups that somebody else made through EKS's own API: imported, adopted, upgraded
 * and orphaned. */
#include <string.h>

#include "eks_fixture.h"
#include "importing.h"

#define NODEGROUPS "/clusters/Prod_1/node-groups"
#define DATA "&LaunchTemplateData."

static const import_request whole_cluster = {AWS_REGION, "Prod_1", .is_managed = true};

static aws_fixture *new_cluster(guint32 seed)
{
    aws_fixture *t = aws_fixture_new(seed);
    t->faults->eks_version = "1.32";
    return t;
}

static void add_nodegroup(aws_fixture *t, const char *name, const char *settings)
{
    eks_meddle(t, "POST", NODEGROUPS,
               arena_printf(t->memory, "{nodegroupName: %s, subnets: [subnet-1b, subnet-1a], %s}",
                            name, settings));
}

static json_t *snapshot(aws_fixture *t, const char *kind)
{
    json_t *copy = arena_tree(t->memory, tree_copy(sim_aws_resources(t->cloud, kind)));
    tree_each_member(name, resource, copy) {
        if (json_object_size(tree_get(resource, "tags")) == 0)
            json_object_del(resource, "tags");
        tree_each_member(key, unused, resource) {
            if (*key == '_' && !g_str_equal(key, "_tags") && !g_str_equal(key, "_hooks") &&
                !g_str_equal(key, "_versions"))
                json_object_del(resource, key);
        }
    }
    return copy;
}

/* Returns what CreateNodegroup says of its instances. */
static const char *random_instances(aws_fixture *t, GRand *dice, const char *name)
{
    const char *types =
        dice_pick(dice, "", "instanceTypes: [m5.large],", "instanceTypes: [m5.xlarge, m5.large],");
    const char *image =
        dice_pick(dice, "", "amiType: BOTTLEROCKET_x86_64,", "releaseVersion: 1.32.0-20240101,");
    if (dice_chance(dice, 50))
        return arena_printf(
            t->memory, "%s %s %s", types, image,
            dice_pick(dice, "", "diskSize: 80,",
                      "remoteAccess: {ec2SshKey: ops, sourceSecurityGroups: [sg-a]},"));
    bool is_custom = dice_chance(dice, 40);
    const char *data = arena_printf(t->memory, DATA "CpuOptions.CoreCount=1%s",
                                    *types == '\0' ? DATA "InstanceType=m5.large" : "");
    aws_meddle_ec2(t, "CreateLaunchTemplate&LaunchTemplateName=of-%s%s%s", name, data,
                   is_custom ? DATA "ImageId=ami-old" : "");
    aws_meddle_ec2(t, "CreateLaunchTemplateVersion&LaunchTemplateName=of-%s%s%s", name, data,
                   is_custom ? DATA "ImageId=ami-new" : DATA "KeyName=ops");
    return arena_printf(t->memory, "%s %s launchTemplate: {name: of-%s, version: '1'},", types,
                        is_custom ? "" : image, name);
}

/* Returns its number of instances. */
static int add_random_nodegroup(aws_fixture *t, GRand *dice, const char *name)
{
    int size = g_rand_int_range(dice, 0, 4);
    g_autoptr(GString) settings = g_string_new(random_instances(t, dice, name));
    g_string_append(settings, dice_pick(dice, "", "capacityType: SPOT,"));
    g_string_append(settings, dice_pick(dice, "", "labels: {example.com/team: 'true', n: '1'},"));
    g_string_append(settings, dice_pick(dice, "", "tags: {team: '${x}'},"));
    g_string_append(settings, dice_pick(dice, "", "nodeRepairConfig: {enabled: true},"));
    g_string_append(settings, dice_pick(dice, "",
                                        "taints: [{key: a, effect: PREFER_NO_SCHEDULE},"
                                        " {key: a, value: b, effect: NO_EXECUTE}],"));
    g_string_append(settings,
                    dice_pick(dice, "", "updateConfig: {maxUnavailablePercentage: 50},",
                              "updateConfig: {maxUnavailable: 1, updateStrategy: MINIMAL},",
                              "updateConfig: {maxUnavailable: 2},"));
    g_string_append_printf(settings, "scalingConfig: {minSize: %d, desiredSize: %d, maxSize: %d},",
                           g_rand_int_range(dice, 0, size + 1), size,
                           size + g_rand_int_range(dice, size == 0, 2));
    g_string_append_printf(settings, "nodeRole: 'arn:aws:iam::123456789012:role/%s'",
                           dice_pick(dice, "nodes", "teams/web/nodes"));
    add_nodegroup(t, name, settings->str);
    return size;
}

static json_t *without(json_t *resources, const char *const *paths)
{
    tree_each_member(name, resource, resources) {
        for (const char *const *path = paths; *path != NULL; path++)
            tree_set(resource, *path, NULL);
    }
    return resources;
}
#define WITHOUT(resources, ...) without(resources, (const char *const[]){__VA_ARGS__, NULL})

static void upgrade(fixture *f, const json_t *pool)
{
    const char *name = tree_string(pool, "metadata.name");
    g_autofree char *owner = g_strconcat("mp/", name, NULL);
    if (tree_get(pool, "spec.awsLaunchTemplate") != NULL) {
        fixture_patch(f, fixture_name(f, pool), "spec: {awsLaunchTemplate: {versionNumber: 2}}");
        return;
    }
    fixture_patch(f, fixture_name(f, pool), "spec: {amiVersion: null}");
    fixture_patch(f, owner, "spec: {template: {spec: {version: v1.33.0}}}");
}

static void random_nodegroups_keep_their_settings(const void *seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(aws_fixture) t = new_cluster(GPOINTER_TO_UINT(seed));
    fixture *f = t->fixture;
    int machines = add_random_nodegroup(t, dice, "web");
    machines += add_random_nodegroup(t, dice, dice_pick(dice, "WEB", "batch_2"));
    fixture_run_for(f, MINUTES(10));
    json_t *nodegroups = snapshot(t, "nodegroup"), *groups = snapshot(t, "group");
    const json_t *templates = snapshot(t, "template"), *instances = snapshot(t, "instance");

    const import_result *imported = fixture_import(f, "aws", whole_cluster);
    g_assert_cmpuint(imported->groups->len, ==, 2);
    g_assert_cmpuint(json_array_size(imported->warnings), ==, 0);
    fixture_adopt(f, imported, false, machines);
    tree_each_member(name, nodegroup, snapshot(t, "nodegroup"))
        g_assert_nonnull(tree_get(nodegroup, "tags.drover:store"));
    assert_unchanged(nodegroups,
                     WITHOUT(snapshot(t, "nodegroup"), "tags.drover:store", "tags.drover:owner"));
    assert_unchanged(groups, snapshot(t, "group"));
    assert_unchanged(templates, snapshot(t, "template"));
    assert_unchanged(instances, snapshot(t, "instance"));

    t->faults->eks_version = "1.33";
    tree_each(pool, fixture_list(f, "awsmmp"))
        upgrade(f, pool);
    aws_settle(t);
    g_assert_cmpint(t->ended, >=, machines);
    g_assert_cmpint(t->launched - t->ended, ==, machines);

    int ended = t->ended;
    web_annotate(f, "cluster/prod-1", "drover/orphan", "true");
    fixture_run(f);
    g_assert_cmpuint(fixture_count(f, "machines") + fixture_count(f, "awsmmp"), ==, 0);
    g_assert_cmpint(t->ended, ==, ended);
    const char *const revision[] = {"version", "releaseVersion", "launchTemplate.version",
                                    "modifiedAt", NULL};
    assert_unchanged(without(nodegroups, revision), without(snapshot(t, "nodegroup"), revision));
    tree_each_member(name, template, templates) {
        if (g_str_has_prefix(tree_string(template, "launchTemplateName"), "of-"))
            assert_unchanged(template, json_object_get(snapshot(t, "template"), name));
    }
}

#define SMALL                                        \
    "nodeRole: 'arn:aws:iam::123456789012:role/n', " \
    "scalingConfig: {minSize: 0, desiredSize: 0, maxSize: 1}"

static void a_busy_nodegroup_is_left_out(void)
{
    g_autoptr(aws_fixture) t = new_cluster(1);
    add_nodegroup(t, "old", SMALL ", tags: {alpha.eksctl.io/nodegroup-name: old}");
    fixture_run_for(t->fixture, MINUTES(10));
    add_nodegroup(t, "new", SMALL);
    const import_result *imported = fixture_import(t->fixture, "aws", whole_cluster);
    g_assert_cmpuint(imported->groups->len, ==, 1);
    g_assert_nonnull(import_warning(imported, "node group new: its status is CREATING"));
    g_assert_nonnull(import_warning(imported, "eksctl still manages node group old"));
}

static void every_page_is_read_unless_groups_are_named(void)
{
    g_autoptr(aws_fixture) t = new_cluster(1);
    for (int i = 0; i < 3; i++)
        add_nodegroup(t, arena_printf(t->memory, "web%d", i), SMALL);
    fixture_run_for(t->fixture, MINUTES(10));
    t->faults->page_size = 2;
    import_request request = whole_cluster;
    g_assert_cmpuint(fixture_import(t->fixture, "aws", request)->groups->len, ==, 3);
    request.groups = (char *[]){"web2", NULL};
    g_assert_cmpuint(fixture_import(t->fixture, "aws", request)->groups->len, ==, 1);
}

static void a_nodegroup_is_adopted_only_where_its_nodes_are(void)
{
    g_autoptr(aws_fixture) t = new_cluster(1);
    add_nodegroup(t, "web",
                  "nodeRole: 'arn:aws:iam::123456789012:role/n', scalingConfig: {minSize: 2, "
                  "desiredSize: 2, maxSize: 2}");
    fixture_run_for(t->fixture, MINUTES(10));
    fixture_adopt_through_wrong_cluster(t->fixture,
                                        fixture_import(t->fixture, "aws", whole_cluster), 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_seeded_tests("random", 16, random_nodegroups_keep_their_settings);
    ADD_TEST(a_busy_nodegroup_is_left_out);
    ADD_TEST(every_page_is_read_unless_groups_are_named);
    ADD_TEST(a_nodegroup_is_adopted_only_where_its_nodes_are);
    return g_test_run();
}
