#include "providers/azure/controllers/identity.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "cloud/tenancy.h"

static const struct {
    const char *type;
    azure_proof proof;
} identity_types[] = {
    {"ServicePrincipal", PROOF_SECRET},
    {"ManualServicePrincipal", PROOF_SECRET},
    {"ServicePrincipalCertificate", PROOF_CERTIFICATE},
    {"WorkloadIdentity", PROOF_WORKLOAD_IDENTITY},
    {"UserAssignedMSI", PROOF_MANAGED_IDENTITY},
};

/* Tenants cannot write to these namespaces, so an identity in one may name any Secret or
 * file. */
static const char *const trusted_namespaces[] = {SYSTEM_NAMESPACE, "capz-system", NULL};

static reconcile_result credentials_of(reconcile_context *ctx, const azure_placement *at,
                                       const azure_login *login, azure_credentials *credentials)
{
    *credentials = (azure_credentials){.tenant = login->tenant, .client = login->client};
    for (size_t i = 0; i < G_N_ELEMENTS(identity_types); i++) {
        if (g_strcmp0(login->type, identity_types[i].type) == 0)
            credentials->proof = (int)identity_types[i].proof;
    }
    if (credentials->proof == PROOF_AMBIENT)
        return result_failed(ctx, "UnsupportedIdentity",
                             "AzureClusterIdentity %s: spec.type: drover cannot log in with %s",
                             at->identity_name, nonempty_or(login->type, "none"));
    if (credentials->proof == PROOF_CERTIFICATE && is_nonempty(login->certificate_path))
        credentials->certificate_path = login->certificate_path;
    else if (credentials->proof == PROOF_CERTIFICATE || credentials->proof == PROOF_SECRET) {
        size_t length = 0;
        const char *namespace = nonempty_or(login->secret_namespace, at->identity_namespace);
        const char *bytes = ctx_secret(ctx, namespace, login->secret_name, "clientSecret", &length);
        if (bytes == NULL)
            return result_waiting(ctx, "WaitingForCredentials",
                                  "the Secret of AzureClusterIdentity %s is missing from namespace "
                                  "%s, or has no key \"clientSecret\"",
                                  at->identity_name, namespace);
        credentials->secret =
            arena_text(ctx_arena(ctx), g_base64_encode((const guchar *)bytes, length));
    }
    return result_settled();
}

/* Whether the login names no local file, and no Secret outside `namespace`. */
static bool keeps_to_its_namespace(const azure_login *login, const char *namespace)
{
    return !is_nonempty(login->certificate_path) &&
           g_str_equal(nonempty_or(login->secret_namespace, namespace), namespace);
}

/* Anybody who can edit a pool can edit its placement annotation. So a recorded login is used
 * only for a deletion, and only if it stays within the pool's own namespace. */
static bool stays_within(const azure_placement *at, const azure_login *login, const char *namespace)
{
    return g_strcmp0(at->identity_namespace, namespace) == 0 &&
           keeps_to_its_namespace(login, namespace);
}

static bool may_read_its_secret(const azure_identity *identity)
{
    return keeps_to_its_namespace(&identity->login, identity->meta.namespace) ||
           g_strv_contains(trusted_namespaces, identity->meta.namespace);
}

void azure_list_credentials(reconcile_context *ctx, const azure_cluster *cluster,
                            GPtrArray *records)
{
    const char *namespace = nonempty_or(cluster->identity_namespace, cluster->meta.namespace);
    const azure_identity *identity =
        ctx_get_in(ctx, &azure_identity_kind, namespace, nonempty_or(cluster->identity_name, NULL));
    if (identity == NULL || !may_read_its_secret(identity) ||
        !tenancy_allows(ctx, identity->allowed_namespaces, cluster->meta.namespace))
        return;
    const azure_login *login = &identity->login;
    const void *secret =
        ctx_get_in(ctx, &secret_kind, nonempty_or(login->secret_namespace, namespace),
                   nonempty_or(login->secret_name, NULL));
    g_ptr_array_add(records, (void *)identity);
    if (secret != NULL)
        g_ptr_array_add(records, (void *)secret);
}

reconcile_result azure_log_in(reconcile_context *ctx, const object_meta *obj, azure_placement *at,
                              azure_credentials *credentials)
{
    *credentials = (azure_credentials){0};
    if (at->identity_name == NULL)
        return result_settled();
    const azure_identity *identity = ctx_get_in(
        ctx, &azure_identity_kind, nonempty_or(at->identity_namespace, ""), at->identity_name);
    if (identity == NULL) {
        if (obj->deleting && at->login.type != NULL && stays_within(at, &at->login, obj->namespace))
            return credentials_of(ctx, at, &at->login, credentials);
        return result_waiting(ctx, "WaitingForCredentials",
                              "AzureClusterIdentity %s does not exist", at->identity_name);
    }
    if (!tenancy_allows(ctx, identity->allowed_namespaces, obj->namespace))
        return result_failed(
            ctx, "IdentityNotAllowed",
            "spec.allowedNamespaces of AzureClusterIdentity %s leaves out namespace %s",
            at->identity_name, obj->namespace);
    if (!may_read_its_secret(identity))
        return result_failed(ctx, "IdentityNotAllowed",
                             "AzureClusterIdentity %s has a spec.certPath, or a Secret in another "
                             "namespace, which only one in " SYSTEM_NAMESPACE " or capz-system may",
                             at->identity_name);
    at->login =
        stays_within(at, &identity->login, obj->namespace) ? identity->login : (azure_login){0};
    return credentials_of(ctx, at, &identity->login, credentials);
}
