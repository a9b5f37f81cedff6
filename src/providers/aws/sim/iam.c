/* IAM's reads and its policy simulator. Every role and instance profile exists, unless its name
 * has "missing" in it. */
#include <string.h>

#include "providers/aws/sim/account.h"

#define ROLE_PATH "/simulated/"

static bool lists(const char *const *actions, const char *action)
{
    const char *colon = strchr(action, ':');
    return actions != NULL && g_strv_contains(actions, colon != NULL ? colon + 1 : action);
}

static json_t *describe(sim_call *call, const char *type, const char *in_arn)
{
    const char *param = arena_printf(call->memory, "%sName", type);
    const char *name = sim_text(call, param);
    if (name == NULL || !g_regex_match_simple("^[\\w+=,.@-]+\\z", name, 0, 0))
        return sim_reject(call, "ValidationError", "%s is not valid.", param);
    if (sim_is_missing(name))
        return sim_reject(call, "NoSuchEntity", "%s %s cannot be found.", type, name);
    return json_pack(
        "{s{ss ss so}}", type, param, name, "Path", ROLE_PATH, "Arn",
        json_sprintf("arn:aws:iam::%s:%s" ROLE_PATH "%s", call->cloud->id, in_arn, name));
}

static json_t *get_role(sim_call *call)
{
    return describe(call, "Role", "role");
}

static json_t *get_instance_profile(sim_call *call)
{
    return describe(call, "InstanceProfile", "instance-profile");
}

/* As in IAM, each result lists the condition keys of all statements, also of unrelated ones. */
static json_t *decide(sim_call *call, const char *action, const json_t *resource)
{
    const aws_faults *faults = &call->cloud->faults;
    bool is_conditional = lists(faults->conditional, action);
    bool is_allowed =
        !lists(faults->denied, action) && !is_conditional && !faults->has_conditional_scp;
    json_t *keys =
        json_pack("[ss*]", "iam:AWSServiceName", is_conditional ? "aws:ResourceTag/team" : NULL);
    const char *decision = is_allowed ? "allowed" : "implicitDeny";
    return json_pack("{ss sO ss s[] s{sb} s[{sO ss so}]}", "EvalActionName", action,
                     "EvalResourceName", resource, "EvalDecision", decision, "MissingContextValues",
                     "OrganizationsDecisionDetail", "AllowedByOrganizations",
                     !faults->has_conditional_scp, "ResourceSpecificResults", "EvalResourceName",
                     resource, "EvalResourceDecision", decision, "MissingContextValues", keys);
}

static json_t *simulate_principal_policy(sim_call *call)
{
    const char *principal = nonempty_or(sim_text(call, "PolicySourceArn"), "");
    if (!g_regex_match_simple("^arn:[\\w-]+:iam::\\d{12}:(user|role|group)/", principal, 0, 0))
        return sim_reject(call, "InvalidInput", "Name a user, a group or a role.");
    if (strstr(principal, ":role/") != NULL && strstr(principal, ":role" ROLE_PATH) == NULL)
        return sim_reject(call, "NoSuchEntity", "There is no role with that path.");
    json_auto_t *any = json_string("*");
    const json_t *resource = json_array_get(tree_get(call->params, "ResourceArns"), 0);
    json_t *results = json_array();
    tree_each(action, tree_get(call->params, "ActionNames"))
        json_array_append_new(results, decide(call, nonempty_or(json_string_value(action), ""),
                                              resource != NULL ? resource : any));
    return json_pack("{so sb}", "EvaluationResults", results, "IsTruncated", false);
}

const sim_action sim_iam_actions[] = {
    {"GetRole", get_role},
    {"GetInstanceProfile", get_instance_profile},
    {"SimulatePrincipalPolicy", simulate_principal_policy},
    {0},
};
