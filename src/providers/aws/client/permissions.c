#include "providers/aws/client/permissions.h"

#include <string.h>

#include "base/nonempty.h"

enum {
    ARN_PARTITION = 1,
    ARN_ACCOUNT = 4,
    ARN_RESOURCE,
    ARN_PARTS,
};

static reconcile_result read_one(const aws_access *aws, aws_listing_id listing, json_t *params,
                                 const json_t **item)
{
    json_t *items = NULL;
    reconcile_result state = aws_list(
        aws, (aws_query){.listing = listing, .params = params, .poll = POLL_RARELY}, &items);
    *item = json_array_get(items, 0);
    return state;
}

reconcile_result ec2_try(const aws_access *aws, aws_listing_id listing, json_t *params,
                         ec2_dry_run *outcome)
{
    const json_t *answer = NULL;
    reconcile_result state = read_one(aws, listing, json_incref(params), &answer);
    if (!is_settled(state))
        return state;
    arena *memory = ctx_arena(aws->ctx);
    const char *action = aws_listing_get(listing)->action;
    const char *message = aws_text(answer, "message");
    if (g_str_has_prefix(message, action))
        message += MIN(strlen(action) + strlen(": "), strlen(message));
    *outcome =
        (ec2_dry_run){.refusal = g_str_has_prefix(message, "DryRunOperation") ? NULL : message};
    if (!tree_bool(answer, "denied"))
        return state;

    /* A launch takes several actions, and EC2 names the one that is missing. */
    g_auto(GStrv) parts = g_regex_split_simple("to perform: ([a-z0-9]+:\\w+)", message, 0, 0);
    outcome->denied = g_strv_length(parts) > 1 ? arena_copy(memory, parts[1])
                                               : arena_printf(memory, "ec2:%s", action);
    return state;
}

/* Policies belong to a user or a role, and a session's ARN lacks its role's path. */
static reconcile_result find_principal(const aws_access *aws, const char *caller, char **parts,
                                       const char **principal)
{
    if (g_str_has_prefix(parts[ARN_RESOURCE], "user/")) {
        *principal = caller;
        return result_settled();
    }
    g_auto(GStrv) session = g_strsplit(parts[ARN_RESOURCE], "/", 3);
    if (g_strv_length(session) < 2 || !g_str_equal(session[0], "assumed-role"))
        return result_failed(aws->ctx, "AWSRefused", "IAM simulates only users and roles, not %s",
                             caller);
    const json_t *role = NULL;
    reconcile_result state =
        read_one(aws, LIST_ROLE, json_pack("{ss}", "RoleName", session[1]), &role);
    *principal = nonempty_or(tree_string(role, "Arn"),
                             arena_printf(ctx_arena(aws->ctx), "arn:%s:iam::%s:role/%s",
                                          parts[ARN_PARTITION], parts[ARN_ACCOUNT], session[1]));
    return state.state == RESULT_PENDING ? state : result_settled();
}

/* Whether the decision rests on a condition key that the simulation lacks. IAM lists the missing
 * keys of all statements, and its own "iam:" keys never apply to a call to another service. */
static bool lacks_context(const json_t *result)
{
    bool lacks = false;
    tree_each(key, tree_get(result, "MissingContextValues"))
        lacks |= !g_str_has_prefix(aws_text(key, ""), "iam:");
    tree_each(each, tree_get(result, "ResourceSpecificResults"))
        lacks |= lacks_context(each);
    return lacks;
}

/* The simulator also denies what a service control policy allows only on a condition. */
static bool is_conclusive(const json_t *result)
{
    return result != NULL && !lacks_context(result) &&
           !tree_is(result, "OrganizationsDecisionDetail.AllowedByOrganizations", "false");
}

reconcile_result iam_simulate(const aws_access *aws, const json_t *actions, const char *resource,
                              json_t *denied, json_t *unknown)
{
    const json_t *caller = NULL;
    const char *principal = NULL;
    reconcile_result state = read_one(aws, LIST_CALLER, NULL, &caller);
    g_auto(GStrv) parts = g_strsplit(aws_text(caller, "Arn"), ":", ARN_PARTS);
    if (g_strv_length(parts) < ARN_PARTS)
        return first_unsettled(
            state, result_failed(aws->ctx, "AWSRefused", "GetCallerIdentity named no caller"));
    if (!is_settled(state = find_principal(aws, aws_text(caller, "Arn"), parts, &principal)))
        return state;

    json_t *params = json_pack("{ss so s[o] s[{ss ss s[s]}]}", "PolicySourceArn", principal,
                               "ActionNames", tree_copy(actions), "ResourceArns",
                               json_sprintf("arn:%s:%s", parts[ARN_PARTITION], resource),
                               "ContextEntries", "ContextKeyName", "aws:RequestedRegion",
                               "ContextKeyType", "string", "ContextKeyValues", aws->region);
    json_t *results = NULL;
    state =
        aws_list(aws, (aws_query){.listing = LIST_DECISIONS, .params = params, .poll = POLL_RARELY},
                 &results);
    if (is_settled(state) && json_array_size(results) == 0)
        return result_failed(aws->ctx, "AWSRefused", "IAM does not know %s", principal);
    tree_each(action, is_settled(state) ? actions : NULL) {
        const json_t *result = tree_find(results, "EvalActionName", json_string_value(action));
        if (!tree_is(result, "EvalDecision", "allowed"))
            json_array_append(is_conclusive(result) ? denied : unknown, action);
    }
    return state;
}

reconcile_result iam_has_profile(const aws_access *aws, const char *profile, bool *exists)
{
    const char *slash = strrchr(profile, '/');
    const json_t *found = NULL;
    reconcile_result state =
        read_one(aws, LIST_PROFILE,
                 json_pack("{ss}", "InstanceProfileName", slash ? slash + 1 : profile), &found);
    *exists = found != NULL;
    return state;
}
