/* The preflight's checks of permissions. EC2 answers dry runs, and IAM's simulator judges the other
 * calls. Neither can be batched, so each is made for the first group that needs it. */
#include "providers/aws/client/permissions.h"
#include "providers/aws/client/user_data.h"
#include "providers/aws/controllers/preflight.h"

#define CHECK_PROFILE "instance profile"
#define CHECK_DRY_RUN "dry run"

/* A key for preflight_is_first and preflight_may_read. Other credentials may get other answers. */
static const char *key_of(const aws_check *self, const char *subject)
{
    return arena_printf(ctx_arena(self->aws.ctx), "aws %x %s", tree_hash(self->aws.tree), subject);
}

static void report_missing(const aws_check *self, const char *action, bool is_needed)
{
    preflight_fault(self->group, CHECK_PERMISSIONS, is_needed,
                    (preflight_field){.object = self->group->title},
                    "the credentials for account %s lack %s%s", self->launch.account, action,
                    is_needed ? "" : ", which a later change will need");
}

/* Simulations */

typedef struct {
    const char *name;
    bool is_needed; /* By this plan. */
} action;

static void simulate(const aws_check *self, const char *resource, const action *actions,
                     size_t count)
{
    json_auto_t *names = json_array(), *denied = json_array(), *unknown = json_array();
    g_autoptr(GString) needs = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(names, json_string(actions[i].name));
        g_string_append_printf(needs, "%s=%d ", actions[i].name, actions[i].is_needed);
    }
    if (!preflight_is_first(self->group, key_of(self, needs->str)) ||
        !aws_check_has_read(self, CHECK_PERMISSIONS,
                            iam_simulate(&self->aws, names, resource, denied, unknown)))
        return;
    preflight_pass(self->group, CHECK_PERMISSIONS);
    for (size_t i = 0; i < count; i++) {
        if (tree_contains(denied, actions[i].name))
            report_missing(self, actions[i].name, actions[i].is_needed);
        else if (tree_contains(unknown, actions[i].name) && actions[i].is_needed)
            preflight_skip(self->group, CHECK_PERMISSIONS,
                           "%s depends on a condition that IAM cannot simulate", actions[i].name);
    }
}

static void simulate_pool(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    bool ends = self->group->ended > 0, grows = self->group->launched > 0;
    const action actions[] = {
        {"autoscaling:UpdateAutoScalingGroup", launch->has_group && grows},
        {"autoscaling:TerminateInstanceInAutoScalingGroup", ends},
        {"autoscaling:CompleteLifecycleAction", ends},
        {"autoscaling:SuspendProcesses", ends && launch->has_several_zones},
        {"autoscaling:ResumeProcesses", ends && launch->has_several_zones},
        {"autoscaling:CreateAutoScalingGroup", true},
    };
    simulate(self, launch->group, actions, G_N_ELEMENTS(actions) - launch->has_group);
}

static void simulate_nodegroup(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    const rollout_projection *machines = &self->group->machines;
    const action to_create = {"eks:CreateNodegroup", true};
    const action to_shrink = {"autoscaling:TerminateInstanceInAutoScalingGroup",
                              machines->counts.remove > 0};
    const action to_update[] = {
        {"eks:UpdateNodegroupConfig", launch->has_group && machines->counts.create > 0},
        {"eks:UpdateNodegroupVersion", launch->upgrades},
        {"eks:DescribeUpdate", launch->upgrades},
    };
    if (!launch->has_group)
        simulate(self, launch->eks_cluster, &to_create, 1);
    simulate(self, launch->nodegroup, to_update, G_N_ELEMENTS(to_update));
    simulate(self, launch->group, &to_shrink, 1);
}

static void simulate_deployment(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    arena *memory = ctx_arena(self->aws.ctx);
    const char *place = arena_printf(memory, "%s:%s", self->aws.region, launch->account);
    const action to_end = {"ec2:TerminateInstances", self->group->ended > 0};
    simulate(self, arena_printf(memory, "ec2:%s:instance/*", place), &to_end, 1);
}

static void simulate_secrets(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    arena *memory = ctx_arena(self->aws.ctx);
    const char *place = arena_printf(memory, "%s:%s", self->aws.region, launch->account);
    static const action of_ssm[] = {
        {"ssm:PutParameter", true}, {"ssm:AddTagsToResource", true}, {"ssm:DeleteParameter", true}};
    static const action of_secrets[] = {{"secretsmanager:CreateSecret", true},
                                        {"secretsmanager:TagResource", true},
                                        {"secretsmanager:DeleteSecret", true}};
    if (g_str_equal(launch->secret_backend, "ssm-parameter-store"))
        simulate(self, arena_printf(memory, "ssm:%s:parameter" PARAMETER_PREFIX "*", place), of_ssm,
                 G_N_ELEMENTS(of_ssm));
    else
        simulate(self, arena_printf(memory, "secretsmanager:%s:secret:" SECRET_PREFIX "*", place),
                 of_secrets, G_N_ELEMENTS(of_secrets));
}

/* Dry runs */

/* The refusals that a real launch would get too, whatever its zone and however soon. */
static const struct {
    const char *code, *field;
} lasting_refusals[] = {
    {"InvalidKeyPair.", "sshKeyName"},
    {"OptInRequired", "ami"},
    {"InvalidBlockDeviceMapping", NULL},
};

static void report_refusal(const aws_check *self, const char *refusal)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lasting_refusals); i++) {
        if (g_str_has_prefix(refusal, lasting_refusals[i].code)) {
            preflight_fault(self->group, CHECK_DRY_RUN, true,
                            aws_instance_field(self, lasting_refusals[i].field), "%s", refusal);
            return;
        }
    }
    preflight_fault(self->group, CHECK_DRY_RUN, false, aws_instance_field(self, NULL), "%s",
                    refusal);
}

/* A policy may allow launches only from a launch template, which a pool does not have yet. */
static void dry_run(const aws_check *self, aws_listing_id listing, json_t *params)
{
    ec2_dry_run outcome;
    if (!aws_check_has_read(self, CHECK_DRY_RUN, ec2_try(&self->aws, listing, params, &outcome)))
        return;
    bool lacks_template = listing == TRY_RUN_INSTANCES && self->launch.is_pool;
    if (outcome.refusal == NULL)
        preflight_pass(self->group, CHECK_DRY_RUN);
    else if (outcome.denied == NULL)
        report_refusal(self, outcome.refusal);
    else if (lacks_template && !g_str_equal(outcome.denied, "iam:PassRole"))
        preflight_fault(self->group, CHECK_PERMISSIONS, false,
                        (preflight_field){.object = self->group->title},
                        "the credentials for account %s lack %s, unless from a launch template",
                        self->launch.account, outcome.denied);
    else
        report_missing(self, outcome.denied, true);
}

/* False if it is known not to exist. */
static bool check_profile(const aws_check *self)
{
    const char *profile = self->launch.profile;
    bool exists = false;
    if (profile == NULL ||
        !preflight_may_read(self->group, CHECK_PROFILE, "instance profiles",
                            key_of(self, profile)) ||
        !aws_check_has_read(self, CHECK_PROFILE, iam_has_profile(&self->aws, profile, &exists)))
        return true;
    if (exists)
        preflight_pass(self->group, CHECK_PROFILE);
    else
        preflight_fault(self->group, CHECK_PROFILE, true,
                        aws_instance_field(self, "iamInstanceProfile"),
                        "account %s has no instance profile %s", self->launch.account, profile);
    return exists;
}

/* Launches with one profile and one SSH key count as alike. */
static void try_launch(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    const char *key = key_of(self, arena_printf(ctx_arena(self->aws.ctx), "launch %d %s %s",
                                                launch->is_pool, nonempty_or(launch->profile, ""),
                                                aws_text(launch->run, "KeyName")));
    if (launch->run != NULL && preflight_is_first(self->group, key) &&
        preflight_may_read(self->group, CHECK_DRY_RUN, "kinds of launch", key))
        dry_run(self, TRY_RUN_INSTANCES, launch->run);
}

void aws_check_permissions(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    if (launch->nodegroup != NULL)
        simulate_nodegroup(self);
    else if (launch->is_pool)
        simulate_pool(self);
    else
        simulate_deployment(self);
    if (launch->secret_backend != NULL && (launch->is_pool || self->group->launched > 0))
        simulate_secrets(self);
    if (launch->create_template != NULL &&
        preflight_is_first(self->group, key_of(self, "template")))
        dry_run(self, TRY_CREATE_TEMPLATE, launch->create_template);
    if (launch->add_version != NULL && preflight_is_first(self->group, key_of(self, "version")))
        dry_run(self, TRY_CREATE_VERSION, launch->add_version);
    bool is_launched = self->group->launched > 0 || (launch->is_pool && launch->run != NULL);
    if (is_launched && check_profile(self))
        try_launch(self);
}
