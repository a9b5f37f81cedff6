#include "providers/azure/controllers/access.h"

#include <string.h>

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

static object_ref reference_of(cluster_view cluster)
{
    object_ref ref = cluster.indexed->infrastructure;
    return ref_kind(ref) == &azure_cluster_kind ? ref : cluster.indexed->control_plane;
}

const azure_cluster *azure_described_by(reconcile_context *ctx, cluster_view cluster)
{
    return (const azure_cluster *)referenced(ctx, reference_of(cluster));
}

reconcile_result azure_cluster_of(reconcile_context *ctx, cluster_view cluster,
                                  const azure_cluster **found)
{
    if (cluster.object == NULL)
        return result_waiting(ctx, "ClusterNotFound", "its Cluster does not exist");
    object_ref ref = reference_of(cluster);
    if (ref_kind(ref) != &azure_cluster_kind && ref_kind(ref) != &azure_control_plane_kind)
        return result_failed(
            ctx, "NotAnAzureCluster",
            "Cluster %s refers to neither an AzureCluster nor an AzureManagedControlPlane",
            cluster.object->name);
    *found = azure_described_by(ctx, cluster);
    return *found != NULL ? result_settled() : reference_missing(ctx, ref);
}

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

static bool may_reach_its_proof(const azure_identity *identity)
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
    if (identity == NULL || !may_reach_its_proof(identity) ||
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

static reconcile_result log_in(reconcile_context *ctx, const object_meta *obj, azure_placement *at,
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
    if (!may_reach_its_proof(identity))
        return result_failed(ctx, "IdentityNotAllowed",
                             "AzureClusterIdentity %s has a spec.certPath, or a Secret in another "
                             "namespace, which only one in " SYSTEM_NAMESPACE " or capz-system may",
                             at->identity_name);
    at->login =
        stays_within(at, &identity->login, obj->namespace) ? identity->login : (azure_login){0};
    return credentials_of(ctx, at, &identity->login, credentials);
}

const char *azure_account_name(reconcile_context *ctx, const azure_placement *at,
                               const char *tenant)
{
    g_autofree char *subscription = g_ascii_strdown(at->subscription, -1);
    return arena_printf(ctx_arena(ctx), "azure/%s/%s/%s", azure_cloud_named(at->environment)->name,
                        subscription, tenant);
}

/* The Cluster's annotation wins over the pool's, as that is where an operator accepts another
 * account. */
static const char *recorded_tenant(reconcile_context *ctx, const azure_placement *at,
                                   const char *pools_account)
{
    const char *accounts[] = {cluster_named(ctx, at->cluster).indexed->cloud_account,
                              pools_account};
    const char *prefix = azure_account_name(ctx, at, "");
    for (size_t i = 0; i < G_N_ELEMENTS(accounts); i++) {
        if (accounts[i] != NULL && g_str_has_prefix(accounts[i], prefix))
            return accounts[i] + strlen(prefix);
    }
    return NULL;
}

static reconcile_result reach(reconcile_context *ctx, const object_meta *obj, azure_placement at,
                              const char *account, azure_target *target)
{
    const char *names[] = {at.subscription, at.group, at.name, at.aks_cluster};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i] != NULL && strchr(names[i], '/') != NULL)
            return result_failed(ctx, "InvalidName", "\"%s\" cannot be a name in Azure", names[i]);
    }
    if (azure_cloud_named(at.environment) == NULL)
        return result_failed(ctx, "UnknownCloud",
                             "spec.azureEnvironment must be AzurePublicCloud, AzureChinaCloud or "
                             "AzureUSGovernmentCloud, not %s",
                             at.environment);
    azure_credentials credentials;
    reconcile_result state = log_in(ctx, obj, &at, &credentials);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (!is_settled(state))
        return state;
    *target = azure_target_at(ctx_arena(ctx), &at, &credentials);
    target->tenant = recorded_tenant(ctx, &at, account);
    return state;
}

reconcile_result azure_return_to(reconcile_context *ctx, const object_meta *obj,
                                 const char *placement, const char *account, azure_target *target)
{
    azure_placement at;
    if (!azure_placement_parse(ctx_arena(ctx), placement, &at))
        return result_waiting(ctx, "WaitingForPool", "its pool has not been found in Azure yet");
    return reach(ctx, obj, at, account, target);
}

reconcile_result azure_return_to_pool(reconcile_context *ctx, const object_meta *obj,
                                      const object_meta *pool, azure_target *target)
{
    return azure_return_to(ctx, obj, meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT),
                           meta_annotation(pool, ANNOTATION_CLOUD_ACCOUNT), target);
}

bool azure_is_placed_and_deleting(const object_meta *pool)
{
    return pool->deleting && meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT) != NULL;
}

/* Editing the cluster's group or subscription must not leave one fleet behind and build another. */
static reconcile_result refuse_to_move(reconcile_context *ctx, const azure_placement *recorded,
                                       azure_target *target)
{
    azure_target before = azure_target_at(ctx_arena(ctx), recorded, &target->credentials);
    bool is_same = azure_is_same_resource(&before, target);
    target->at.claimed = is_same && recorded->claimed;
    if (!is_same && azure_read_target(ctx, &before, false) != NULL)
        return result_failed(
            ctx, "PlacementChanged",
            "it is at %s, and its cluster now points to %s; undo that, or delete the pool first",
            before.id, target->id);
    return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
}

reconcile_result azure_locate(reconcile_context *ctx, const object_meta *obj,
                              const azure_cluster *cluster, azure_placement wanted,
                              azure_target *target)
{
    azure_placement recorded;
    bool was_placed = azure_placement_parse(
        ctx_arena(ctx), meta_annotation(obj, ANNOTATION_AZURE_PLACEMENT), &recorded);
    wanted.store = was_placed ? recorded.store : ctx_store_identity(ctx);
    wanted.environment = cluster->environment;
    wanted.subscription =
        is_nonempty(cluster->subscription) ? cluster->subscription : azure_usual_subscription(ctx);
    if (wanted.subscription == NULL)
        return result_failed(ctx, "NoSubscription", "%s %s needs spec.subscriptionID",
                             cluster->meta.kind->name, cluster->meta.name);
    if (is_nonempty(cluster->identity_name)) {
        wanted.identity_name = cluster->identity_name;
        wanted.identity_namespace = nonempty_or(cluster->identity_namespace, obj->namespace);
    }
    reconcile_result state =
        reach(ctx, obj, wanted, meta_annotation(obj, ANNOTATION_CLOUD_ACCOUNT), target);
    return is_settled(state) && was_placed ? refuse_to_move(ctx, &recorded, target) : state;
}

reconcile_result azure_reconcile_pool(reconcile_context *ctx, object_meta *obj,
                                      const pool_driver *driver)
{
    /* Upstream sets this for clusterctl, and is no longer there to remove it. */
    meta_set_annotation(obj, ANNOTATION_BLOCK_MOVE, NULL);
    return pool_reconcile(ctx, obj, driver);
}

bool azure_needs_attention(reconcile_result reached)
{
    static const char *const passing[] = {"ReadFailed", "WriteFailed", "ProgressDeadlineExceeded",
                                          "RolledBack", NULL};
    return reached.state == RESULT_FAILED && !g_strv_contains(passing, reached.reason);
}

void azure_report(reconcile_context *ctx, object_meta *obj, condition wanted)
{
    condition_set(obj, CONDITIONS_OLD_FORM, wanted, ctx_now(ctx));
}
