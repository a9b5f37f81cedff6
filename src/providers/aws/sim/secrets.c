/* STS, SSM's parameters and Secrets Manager. Of a secret, only a digest is saved. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define EKS_IMAGES "/aws/service/eks/optimized-ami/"
#define BOTTLEROCKET_IMAGES "/aws/service/bottlerocket/"

enum {
    LONGEST_PARAMETER = 4096,
    LONGEST_SECRET = 65536 / 3 * 4,
    SHORTEST_TOKEN = 32,
    LAST_MINOR_WITH_AL2 = 32,
    FIRST_AL2023 = 20250901, /* The first release is v20250901, */
    FIRST_BOTTLEROCKET = 47, /* or 1.47.0, and each of faults.image_releases adds one. */
};

static json_t *assume_role(sim_call *call)
{
    const char *role = sim_text(call, "RoleArn");
    int seconds = sim_number(call->params, "DurationSeconds", 3600);
    if (role == NULL || sim_text(call, "RoleSessionName") == NULL || seconds < 900)
        return sim_reject(call, "ValidationError",
                          "A role, a session name and a duration are needed.");
    if (sim_is_missing(role))
        return sim_reject(call, "AccessDenied", "Not authorized to assume %s", role);

    /* The key names its role, so that a test can see who signed what. */
    const char *name = strrchr(role, '/') != NULL ? strrchr(role, '/') + 1 : "role";
    return json_pack("{s{so ss ss ss}}", "Credentials", "AccessKeyId", json_sprintf("ASIA%s", name),
                     "SecretAccessKey", "simulated", "SessionToken", sim_new_id(call, "session-"),
                     "Expiration", instant_format(call->now + SECONDS(seconds)).text);
}

static json_t *get_caller_identity(sim_call *call)
{
    const char *id = call->cloud->id;
    json_t *arn = g_str_has_prefix(call->key_id, "ASIA")
                      ? json_sprintf("arn:aws:sts::%s:assumed-role/%s/session", id,
                                     call->key_id + strlen("ASIA"))
                      : json_sprintf("arn:aws:iam::%s:user/simulated", id);
    return json_pack("{ss ss so}", "Account", id, "UserId", "AIDASIMULATED", "Arn", arn);
}

const sim_action sim_sts_actions[] = {
    {"GetCallerIdentity", get_caller_identity},
    {"AssumeRole", assume_role},
    {"AssumeRoleWithWebIdentity", assume_role},
    {0},
};

static void keep(sim_call *call, const char *name, const json_t *value)
{
    json_auto_t *secret = json_pack("{ss ss*}", "_digest", digest_of_tree(value).text, "_token",
                                    sim_text(call, "ClientRequestToken"));
    account_put(call, "secret", name, secret);
    world_report_data(call->cloud->shared, name, json_string_value(value));
}

static json_t *forget(sim_call *call, const char *name, const char *code_if_absent)
{
    if (account_get(call, "secret", name) == NULL)
        return sim_reject(call, code_if_absent, "It does not exist.");
    account_put_unsaved(call, name, NULL);
    account_remove(call, "secret", name);
    return json_object();
}

/* Which of the releases that the simulator has, counted from 0, a folder stands for; or -1. */
static int release_number(sim_call *call, const char *folder, bool is_bottlerocket)
{
    int newest = call->cloud->faults.image_releases;
    if (g_str_equal(folder, is_bottlerocket ? "latest" : "recommended"))
        return newest;
    for (int i = 0; i <= newest; i++) {
        const char *pattern =
            is_bottlerocket
                ? arena_printf(call->memory, "1.%d.0", FIRST_BOTTLEROCKET + i)
                : arena_printf(call->memory, "amazon-eks-node-al2023-*-v%d", FIRST_AL2023 + i);
        if (g_pattern_match_simple(pattern, folder))
            return i;
    }
    return -1;
}

/* `path` is "VARIANT/.../RELEASE/LEAF". NULL if there is no such parameter. */
static const char *describe_image(sim_call *call, const char *path, bool is_bottlerocket)
{
    g_autofree char *leaf = g_path_get_basename(path), *parent = g_path_get_dirname(path);
    g_autofree char *folder = g_path_get_basename(parent), *variant = g_path_get_dirname(parent);
    const char *minor = strchr(path, '.');
    int release = release_number(call, folder, is_bottlerocket);
    if (release < 0 || minor == NULL ||
        (!is_bottlerocket && strstr(path, "/amazon-linux-2023/") == NULL &&
         g_ascii_strtoll(minor + 1, NULL, 10) > LAST_MINOR_WITH_AL2))
        return NULL;
    if (g_str_equal(leaf, "image_id"))
        return sim_image_named(
            call, arena_printf(call->memory, "eks-%s/recommended/image_id-%d", variant, release));
    if (is_bottlerocket && g_str_equal(leaf, "image_version"))
        return arena_printf(call->memory, "1.%d.0-5ed15786", FIRST_BOTTLEROCKET + release);
    if (!is_bottlerocket && g_str_equal(leaf, "image_name"))
        return arena_printf(call->memory, "amazon-eks-node-al2023-x86_64-standard-v%d",
                            FIRST_AL2023 + release);
    return NULL;
}

static json_t *get_parameter(sim_call *call)
{
    const char *name = nonempty_or(sim_text(call, "Name"), ""), *value = NULL;
    if (g_str_has_prefix(name, EKS_IMAGES))
        value = describe_image(call, name + strlen(EKS_IMAGES), false);
    else if (g_str_has_prefix(name, BOTTLEROCKET_IMAGES))
        value = describe_image(call, name + strlen(BOTTLEROCKET_IMAGES), true);
    if (value == NULL)
        return sim_reject(call, "ParameterNotFound",
                          "Only the parameters of EKS's images can be read.");
    return json_pack("{s{ssssss}}", "Parameter", "Name", name, "Type", "String", "Value", value);
}

static json_t *put_parameter(sim_call *call)
{
    const char *name = sim_text(call, "Name");
    const json_t *value = tree_get(call->params, "Value");
    if (name == NULL || json_string_length(value) == 0 ||
        json_string_length(value) > LONGEST_PARAMETER)
        return sim_reject(call, "ValidationException", "A value is 1 to %d characters.",
                          LONGEST_PARAMETER);
    if (account_get(call, "secret", name) != NULL && !tree_bool(call->params, "Overwrite"))
        return sim_reject(call, "ParameterAlreadyExists", "The parameter already exists.");
    keep(call, name, value);
    return json_pack("{si}", "Version", 1);
}

static json_t *delete_parameter(sim_call *call)
{
    return forget(call, sim_text(call, "Name"), "ParameterNotFound");
}

const sim_action sim_ssm_actions[] = {
    {"GetParameter", get_parameter},
    {"PutParameter", put_parameter},
    {"DeleteParameter", delete_parameter},
    {0},
};

static json_t *create_secret(sim_call *call)
{
    const char *name = sim_text(call, "Name"), *token = sim_text(call, "ClientRequestToken");
    const json_t *value = tree_get(call->params, "SecretBinary");
    if (name == NULL || token == NULL || strlen(token) < SHORTEST_TOKEN ||
        json_string_length(value) > LONGEST_SECRET)
        return sim_reject(call, "InvalidParameterException",
                          "The name, token or value is invalid.");
    const json_t *existing = account_get(call, "secret", name);
    if (existing != NULL && !tree_is(existing, "_token", token))
        return sim_reject(call, "ResourceExistsException", "The secret already exists.");
    keep(call, name, value);
    account_put_unsaved(call, name, value);
    return json_pack("{ss}", "Name", name);
}

static json_t *get_secret_value(sim_call *call)
{
    const char *name = sim_text(call, "SecretId");
    if (account_get(call, "secret", name) == NULL)
        return sim_reject(call, "ResourceNotFoundException", "It does not exist.");
    return json_pack("{ss sO*}", "Name", name, "SecretBinary", account_get_unsaved(call, name));
}

static json_t *delete_secret(sim_call *call)
{
    return forget(call, sim_text(call, "SecretId"), "ResourceNotFoundException");
}

const sim_action sim_secret_actions[] = {
    {"CreateSecret", create_secret},
    {"GetSecretValue", get_secret_value},
    {"DeleteSecret", delete_secret},
    {0},
};
