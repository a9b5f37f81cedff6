/* Deployments of EC2 instances in a cluster that lists no failure domains. */
#include "api/names.h"
#include "aws_fixture.h"

#define SUBNETS                                                                         \
    "[{id: subnet-1a, availabilityZone: eu-west-1a}, {id: subnet-1b}, {id: subnet-2b}," \
    " {id: subnet-1c}, {id: subnet-3b, isPublic: true}, {id: subnet-3c, isPublic: true}]"

static aws_fixture *deployed(int replicas, const char *template, const char *spread)
{
    aws_fixture *aws = aws_fixture_new(1);
    fixture_patch(aws->fixture, "awsc/shop", "spec: {network: {subnets: " SUBNETS "}}");
    aws_add_deployment(aws, 0, template);
    if (spread != NULL)
        web_annotate(aws->fixture, WEB, ANNOTATION_SPREAD, spread);
    fixture_patch(aws->fixture, WEB, "spec: {replicas: %d}", replicas);
    aws_settle(aws);
    return aws;
}

/* The number of instances in zones a, b and c, such as "2 2 2". */
static const char *by_zone(aws_fixture *aws)
{
    const char *path = "placement.availabilityZone";
    return arena_printf(aws->memory, "%d %d %d", aws_count_alive(aws, path, AWS_REGION "a"),
                        aws_count_alive(aws, path, AWS_REGION "b"),
                        aws_count_alive(aws, path, AWS_REGION "c"));
}

static void change(aws_fixture *aws, const char *patch)
{
    fixture_patch(aws->fixture, WEB, "%s", patch);
    aws_settle(aws);
}

#define UPGRADE "spec: {template: {spec: {version: v1.34.1}}}"

static const struct zones_case {
    const char *name, *template, *spread, *zones;
} zones_cases[] = {
    {"/zones/by-default", "", NULL, "2 2 2"},
    {"/zones/asked-for", "", "true", "2 2 2"},
    {"/zones/declined", "", "false", "6 0 0"},
    {"/zones/public-subnets", "publicIP: true", NULL, "0 3 3"},
    {"/zones/subnet-filter", "subnet: {filters: [{name: 'tag:tier', values: [web]}]}", NULL,
     "2 2 2"},
    {"/zones/named-subnet", "subnet: {id: subnet-1c}", NULL, "0 0 6"},
    {"/zones/placement-group", "placementGroupName: close", NULL, "6 0 0"},
};

static void test_zones(const void *row)
{
    const struct zones_case *c = row;
    g_autoptr(aws_fixture) aws = deployed(6, c->template, c->spread);
    g_assert_cmpstr(by_zone(aws), ==, c->zones);
    change(aws, UPGRADE);
    g_assert_cmpstr(by_zone(aws), ==, c->zones);
    g_assert_cmpint(aws->launched, ==, 12);
}

static void named_failure_domain_wins(void)
{
    g_autoptr(aws_fixture) aws = deployed(0, "", NULL);
    change(aws, "spec: {replicas: 3, template: {spec: {failureDomain: eu-west-1b}}}");
    g_assert_cmpstr(by_zone(aws), ==, "0 3 0");
}

/* As 0.1.0 left it: in the first subnet's zone, with no record of a default. */
static aws_fixture *deployed_in_one_zone(int replicas)
{
    aws_fixture *aws = deployed(replicas, "", "false");
    change(aws, "metadata: {annotations: {" ANNOTATION_SPREAD
                ": null, " ANNOTATION_SPREAD_BY_DEFAULT ": null}}");
    return aws;
}

static void existing_deployment_keeps_its_zone(void)
{
    g_autoptr(aws_fixture) aws = deployed_in_one_zone(2);
    change(aws, "spec: {replicas: 0}");
    change(aws, "spec: {replicas: 3}");
    change(aws, UPGRADE);
    g_assert_cmpstr(by_zone(aws), ==, "3 0 0");
}

static void spread_that_is_turned_on_counts_the_machines_that_run(void)
{
    g_autoptr(aws_fixture) aws = deployed_in_one_zone(3);
    change(aws, "metadata: {annotations: {" ANNOTATION_SPREAD ": 'true'}}");
    g_assert_cmpint(aws->launched, ==, 3);
    change(aws, "spec: {replicas: 5}");
    g_assert_cmpstr(by_zone(aws), ==, "3 1 1");
    change(aws, "spec: {replicas: 3}");
    g_assert_cmpstr(by_zone(aws), ==, "1 1 1");
}

static void spread_deployment_that_loses_its_record_stays_spread(void)
{
    g_autoptr(aws_fixture) aws = deployed(3, "", NULL);
    change(aws, "metadata: {annotations: {" ANNOTATION_SPREAD_BY_DEFAULT ": null}}");
    change(aws, UPGRADE);
    g_assert_cmpstr(by_zone(aws), ==, "1 1 1");
}

/* The user learns of the instances only once the deployment has made its Machines. */
static void adopt_and_upgrade(const char *zones, const char *expected)
{
    g_autoptr(aws_fixture) aws = deployed(0, "", NULL);
    for (const char *zone = zones; *zone != '\0'; zone++)
        aws_meddle_ec2(aws,
                       "RunInstances&MinCount=1&MaxCount=1&ImageId=ami-1&InstanceType=m5.large"
                       "&SubnetId=subnet-1%c&TagSpecification.1.ResourceType=instance"
                       "&TagSpecification.1.Tag.1.Key=drover:store"
                       "&TagSpecification.1.Tag.1.Value=lost"
                       "&TagSpecification.1.Tag.2.Key=drover:owner"
                       "&TagSpecification.1.Tag.2.Value=shop/default/web",
                       *zone);
    fixture_patch(aws->fixture, WEB, "spec: {replicas: 3}");
    fixture_run(aws->fixture);
    change(aws, "metadata: {annotations: {" ANNOTATION_ADOPT ": 'true'}}");
    g_assert_cmpint(aws->launched, ==, 3);
    change(aws, "metadata: {annotations: {" ANNOTATION_ADOPT ": null}}");
    change(aws, UPGRADE);
    g_assert_cmpstr(by_zone(aws), ==, expected);
}

static void adopted_instances_keep_their_zones(void)
{
    adopt_and_upgrade("aaa", "3 0 0");
    adopt_and_upgrade("abc", "1 1 1");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(zones_cases); i++)
        g_test_add_data_func(zones_cases[i].name, &zones_cases[i], test_zones);
    ADD_TEST(named_failure_domain_wins);
    ADD_TEST(existing_deployment_keeps_its_zone);
    ADD_TEST(spread_that_is_turned_on_counts_the_machines_that_run);
    ADD_TEST(spread_deployment_that_loses_its_record_stays_spread);
    ADD_TEST(adopted_instances_keep_their_zones);
    return g_test_run();
}
