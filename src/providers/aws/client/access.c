#include "providers/aws/client/access.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "cloud/tenancy.h"
#include "providers/aws/api/kinds.h"

#define REFUSED "IdentityRefused"

enum {
    LONGEST_CHAIN = 8
};

/* Only a namespace that tenants cannot write to may hold a cluster-wide identity's keys. */
static const char *const key_namespaces[] = {SYSTEM_NAMESPACE, AWS_PROVIDER_NAMESPACE};

static const char *secret_text(reconcile_context *ctx, const char *namespace, const char *name,
                               const char *key)
{
    const char *value = ctx_secret(ctx, namespace, name, key, NULL);
    return value != NULL ? g_strstrip(arena_copy(ctx_arena(ctx), value)) : NULL;
}

static reconcile_result static_source(reconcile_context *ctx, const aws_identity *identity,
                                      json_t **source)
{
    const char *name = identity->secret_name;
    for (size_t i = 0; i < G_N_ELEMENTS(key_namespaces) && ctx_reads_complete(ctx); i++) {
        const char *in = key_namespaces[i];
        *source = json_pack("{ss ss ss ss*}", "type", "keys", "AccessKeyId",
                            secret_text(ctx, in, name, "AccessKeyID"), "SecretAccessKey",
                            secret_text(ctx, in, name, "SecretAccessKey"), "SessionToken",
                            secret_text(ctx, in, name, "SessionToken"));
        if (arena_tree(ctx_arena(ctx), *source) != NULL)
            return result_settled();
    }
    return result_waiting(ctx, "IdentityNotFound",
                          "there is no Secret %s/%s with AccessKeyID and SecretAccessKey",
                          key_namespaces[0], name);
}

static json_t *role_source(reconcile_context *ctx, const aws_identity *identity, json_t *signer)
{
    json_t *params = json_object();
    aws_put_text(params, "RoleArn", identity->role);
    aws_put_text(params, "RoleSessionName", nonempty_or(identity->session, "drover"));
    aws_put_text(params, "ExternalId", identity->external_id);
    aws_put_text(params, "Policy", identity->policy);
    aws_put_number(params, "DurationSeconds", identity->duration);
    tree_each(arn, identity->policy_arns)
        json_array_append_new(tree_ensure_array(params, "PolicyArns"),
                              json_pack("{sO}", "arn", arn));
    return arena_tree(ctx_arena(ctx),
                      json_pack("{ss sO so}", "type", "role", "source", signer, "params", params));
}

static reconcile_result source_of(reconcile_context *ctx, const char *namespace,
                                  aws_identity_ref ref, int depth, json_t **source)
{
    if (ref.kind == NULL)
        ref = (aws_identity_ref){aws_controller_identity_kind.name, "default"};
    const api_kind *kind = aws_identity_kind(ref.kind);
    bool is_own = kind == &aws_controller_identity_kind;
    if (kind == NULL || ref.name == NULL || (is_own && !g_str_equal(ref.name, "default")))
        return result_failed(ctx, REFUSED, "identityRef names no possible %s", ref.kind);
    if (depth == LONGEST_CHAIN)
        return result_failed(ctx, REFUSED, "the sourceIdentityRef of %s leads in a circle",
                             ref.name);

    const aws_identity *identity = ctx_get(ctx, kind, ref.name);
    if (identity == NULL && !is_own)
        return result_waiting(ctx, "IdentityNotFound", "%s %s does not exist", ref.kind, ref.name);
    if (identity != NULL && !tenancy_allows(ctx, identity->allowed_namespaces, namespace))
        return result_failed(ctx, REFUSED, "the allowedNamespaces of %s %s leave out %s", ref.kind,
                             ref.name, namespace);

    *source = arena_tree(ctx_arena(ctx), json_pack("{ss}", "type", "chain"));
    if (is_own)
        return result_settled();
    if (kind == &aws_static_identity_kind)
        return static_source(ctx, identity, source);
    reconcile_result signer = identity->source.kind != NULL
                                  ? source_of(ctx, namespace, identity->source, depth + 1, source)
                                  : result_settled();
    if (is_settled(signer))
        *source = role_source(ctx, identity, *source);
    return signer;
}

reconcile_result aws_access_of(reconcile_context *ctx, const char *namespace, const char *region,
                               aws_identity_ref identity, aws_access *aws)
{
    if (!aws_region_is_valid(region))
        return result_failed(ctx, "InvalidRegion", "the cluster's spec.region names no AWS region");
    json_t *source = NULL;
    reconcile_result found = source_of(ctx, namespace, identity, 0, &source);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (is_settled(found)) {
        json_t *tree = json_pack("{sssO}", "region", region, "source", source);
        *aws = (aws_access){ctx, region, arena_tree(ctx_arena(ctx), tree)};
    }
    return found;
}

reconcile_result aws_identify(const aws_access *aws, const char **account)
{
    json_t *callers = NULL;
    reconcile_result state =
        aws_list(aws, (aws_query){.listing = LIST_CALLER, .poll = POLL_RARELY}, &callers);
    *account = tree_string(json_array_get(callers, 0), "Account");
    if (is_settled(state) && *account == NULL)
        return result_waiting(aws->ctx, "AWSUnavailable", "GetCallerIdentity named no account");
    return state;
}

bool aws_arn_is_in(const char *arn, const char *account)
{
    g_auto(GStrv) parts = g_strsplit(arn, ":", 6);
    return g_strv_length(parts) == 6 && g_str_equal(parts[4], account);
}

void aws_require_account(aws_access *aws, const char *account)
{
    aws->tree =
        arena_tree(ctx_arena(aws->ctx),
                   json_pack("{ss s{ss ss sO}}", "region", aws->region, "source", "type", "checked",
                             "account", account, "source", tree_get(aws->tree, "source")));
}

void aws_credential_records(reconcile_context *ctx, aws_identity_ref ref, GPtrArray *records)
{
    for (int depth = 0; depth < LONGEST_CHAIN && ref.kind != NULL; depth++) {
        const aws_identity *identity = ctx_get(ctx, aws_identity_kind(ref.kind), ref.name);
        if (identity == NULL)
            return;
        g_ptr_array_add(records, (void *)identity);
        for (size_t i = 0; i < G_N_ELEMENTS(key_namespaces); i++) {
            const void *secret =
                ctx_get_in(ctx, &secret_kind, key_namespaces[i], identity->secret_name);
            if (secret != NULL)
                g_ptr_array_add(records, (void *)secret);
            if (secret != NULL || !ctx_reads_complete(ctx))
                break; /* The manager may have no rights in the next namespace. */
        }
        ref = identity->source;
    }
}
