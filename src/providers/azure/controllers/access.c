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

/* Tenants cannot write to these, so an identity in one may name any Secret or file. */
static const char *const trusted_namespaces[] = {SYSTEM_NAMESPACE, "capz-system", NULL};

verdict azure_cluster_of(pass *p, const pool_context *context, const azure_cluster **cluster)
{
    object_ref ref = context->cluster->infrastructure;
    if (ref_kind(ref) != &azure_cluster_kind)
        ref = context->cluster->control_plane;
    if (ref_kind(ref) != &azure_cluster_kind && ref_kind(ref) != &azure_control_plane_kind)
        return verdict_failed(
            p, "NotAnAzureCluster",
            "Cluster %s refers to neither an AzureCluster nor an AzureManagedControlPlane",
            context->cluster_name);
    *cluster = (const azure_cluster *)referenced(p, ref);
    return *cluster != NULL ? verdict_settled() : reference_missing(p, ref);
}

static verdict credentials_of(pass *p, const azure_placement *at, const azure_login *login,
                              azure_credentials *credentials)
{
    *credentials = (azure_credentials){.tenant = login->tenant, .client = login->client};
    for (size_t i = 0; i < G_N_ELEMENTS(identity_types); i++) {
        if (g_strcmp0(login->type, identity_types[i].type) == 0)
            credentials->proof = (int)identity_types[i].proof;
    }
    if (credentials->proof == PROOF_AMBIENT)
        return verdict_failed(p, "UnsupportedIdentity",
                              "AzureClusterIdentity %s: spec.type: drover cannot log in with %s",
                              at->identity_name, given_or(login->type, "none"));
    if (credentials->proof == PROOF_CERTIFICATE && is_given(login->certificate_path))
        credentials->certificate_path = login->certificate_path;
    else if (credentials->proof == PROOF_CERTIFICATE || credentials->proof == PROOF_SECRET) {
        size_t length = 0;
        const char *namespace = given_or(login->secret_namespace, at->identity_namespace);
        const char *bytes = pass_secret(p, namespace, login->secret_name, "clientSecret", &length);
        if (bytes == NULL)
            return verdict_waiting(
                p, "WaitingForCredentials",
                "the Secret of AzureClusterIdentity %s is missing from namespace "
                "%s, or has no key \"clientSecret\"",
                at->identity_name, namespace);
        credentials->secret =
            arena_text(pass_arena(p), g_base64_encode((const guchar *)bytes, length));
    }
    return verdict_settled();
}

/* Whether it names no file of drover's, and no Secret of a namespace other than the identity's. */
static bool keeps_to_its_namespace(const azure_login *login, const char *namespace)
{
    return !is_given(login->certificate_path) &&
           g_str_equal(given_or(login->secret_namespace, namespace), namespace);
}

/* Anybody who can edit a pool can edit its placement. So what is recorded of an identity counts
 * only for a deletion, and only if it reaches no further than the pool's own namespace. */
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

void azure_list_credentials(pass *p, const azure_cluster *cluster, GPtrArray *records)
{
    const char *namespace = given_or(cluster->identity_namespace, cluster->meta.namespace);
    const azure_identity *identity =
        pass_get_in(p, &azure_identity_kind, namespace, given_or(cluster->identity_name, NULL));
    if (identity == NULL || !may_reach_its_proof(identity) ||
        !tenancy_allows(p, identity->allowed_namespaces, cluster->meta.namespace))
        return;
    const azure_login *login = &identity->login;
    const void *secret = pass_get_in(p, &secret_kind, given_or(login->secret_namespace, namespace),
                                     given_or(login->secret_name, NULL));
    g_ptr_array_add(records, (void *)identity);
    if (secret != NULL)
        g_ptr_array_add(records, (void *)secret);
}

static verdict log_in(pass *p, const object_meta *own, azure_placement *at,
                      azure_credentials *credentials)
{
    *credentials = (azure_credentials){0};
    if (at->identity_name == NULL)
        return verdict_settled();
    const azure_identity *identity = pass_get_in(
        p, &azure_identity_kind, given_or(at->identity_namespace, ""), at->identity_name);
    if (identity == NULL) {
        if (own->deleting && at->login.type != NULL && stays_within(at, &at->login, own->namespace))
            return credentials_of(p, at, &at->login, credentials);
        return verdict_waiting(p, "WaitingForCredentials", "AzureClusterIdentity %s does not exist",
                               at->identity_name);
    }
    if (!tenancy_allows(p, identity->allowed_namespaces, own->namespace))
        return verdict_failed(
            p, "IdentityNotAllowed",
            "spec.allowedNamespaces of AzureClusterIdentity %s leaves out namespace %s",
            at->identity_name, own->namespace);
    if (!may_reach_its_proof(identity))
        return verdict_failed(p, "IdentityNotAllowed",
                              "AzureClusterIdentity %s has a spec.certPath, or a Secret in another "
                              "namespace, which only one in " SYSTEM_NAMESPACE
                              " or capz-system may",
                              at->identity_name);
    at->login =
        stays_within(at, &identity->login, own->namespace) ? identity->login : (azure_login){0};
    return credentials_of(p, at, &identity->login, credentials);
}

const char *azure_account_name(pass *p, const azure_placement *at, const char *tenant)
{
    g_autofree char *subscription = g_ascii_strdown(at->subscription, -1);
    return arena_printf(pass_arena(p), "azure/%s/%s/%s", azure_cloud_named(at->environment)->name,
                        subscription, tenant);
}

/* The Cluster's record comes first, as that is where an operator accepts another account. */
static const char *recorded_tenant(pass *p, const azure_placement *at, const char *pools_account)
{
    const char *accounts[] = {cluster_named(p, at->cluster).traits->cloud_account, pools_account};
    const char *prefix = azure_account_name(p, at, "");
    for (size_t i = 0; i < G_N_ELEMENTS(accounts); i++) {
        if (accounts[i] != NULL && g_str_has_prefix(accounts[i], prefix))
            return accounts[i] + strlen(prefix);
    }
    return NULL;
}

static verdict reach(pass *p, const object_meta *own, azure_placement at, const char *account,
                     azure_target *target)
{
    const char *names[] = {at.subscription, at.group, at.name, at.aks_cluster};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i] != NULL && strchr(names[i], '/') != NULL)
            return verdict_failed(p, "InvalidName", "\"%s\" cannot be a name in Azure", names[i]);
    }
    if (azure_cloud_named(at.environment) == NULL)
        return verdict_failed(p, "UnknownCloud",
                              "spec.azureEnvironment must be AzurePublicCloud, AzureChinaCloud or "
                              "AzureUSGovernmentCloud, not %s",
                              at.environment);
    azure_credentials credentials;
    verdict state = log_in(p, own, &at, &credentials);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (!is_settled(state))
        return state;
    *target = azure_target_at(pass_arena(p), &at, &credentials);
    target->tenant = recorded_tenant(p, &at, account);
    return state;
}

verdict azure_return_to(pass *p, const object_meta *own, const char *placement, const char *account,
                        azure_target *target)
{
    azure_placement at;
    if (!azure_placement_parse(pass_arena(p), placement, &at))
        return verdict_waiting(p, "WaitingForPool", "its pool has not been found in Azure yet");
    return reach(p, own, at, account, target);
}

verdict azure_return_to_pool(pass *p, const object_meta *own, const object_meta *pool,
                             azure_target *target)
{
    return azure_return_to(p, own, meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT),
                           meta_annotation(pool, ANNOTATION_CLOUD_ACCOUNT), target);
}

bool azure_is_placed_and_deleting(const object_meta *pool)
{
    return pool->deleting && meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT) != NULL;
}

/* Editing the cluster's group or subscription must not leave one fleet behind and build another. */
static verdict refuse_to_move(pass *p, const azure_placement *recorded, azure_target *target)
{
    azure_target before = azure_target_at(pass_arena(p), recorded, &target->credentials);
    bool is_same = azure_is_same_resource(&before, target);
    target->at.claimed = is_same && recorded->claimed;
    if (!is_same && azure_read_target(p, &before, false) != NULL)
        return verdict_failed(
            p, "PlacementChanged",
            "it is at %s, and its cluster now points to %s; undo that, or delete the pool first",
            before.id, target->id);
    return pass_sure(p) ? verdict_settled() : verdict_unsure(p);
}

verdict azure_locate(pass *p, const object_meta *own, const azure_cluster *cluster,
                     azure_placement wanted, azure_target *target)
{
    azure_placement recorded;
    bool was_placed = azure_placement_parse(
        pass_arena(p), meta_annotation(own, ANNOTATION_AZURE_PLACEMENT), &recorded);
    wanted.store = was_placed ? recorded.store : pass_store_identity(p);
    wanted.environment = cluster->environment;
    wanted.subscription =
        is_given(cluster->subscription) ? cluster->subscription : azure_usual_subscription(p);
    if (wanted.subscription == NULL)
        return verdict_failed(p, "NoSubscription", "%s %s needs spec.subscriptionID",
                              cluster->meta.kind->name, cluster->meta.name);
    if (is_given(cluster->identity_name)) {
        wanted.identity_name = cluster->identity_name;
        wanted.identity_namespace = given_or(cluster->identity_namespace, own->namespace);
    }
    verdict state = reach(p, own, wanted, meta_annotation(own, ANNOTATION_CLOUD_ACCOUNT), target);
    return is_settled(state) && was_placed ? refuse_to_move(p, &recorded, target) : state;
}

verdict azure_reconcile_pool(pass *p, object_meta *own, const pool_driver *driver)
{
    /* Upstream's note to clusterctl, which nobody else would take away. */
    meta_set_annotation(own, ANNOTATION_BLOCK_MOVE, NULL);
    return pool_reconcile(p, own, driver);
}

bool azure_needs_attention(verdict reached)
{
    static const char *const passing[] = {"ReadFailed", "WriteFailed", "ProgressDeadlineExceeded",
                                          "RolledBack", NULL};
    return reached.state == VERDICT_FAILED && !g_strv_contains(passing, reached.reason);
}

void azure_report(pass *p, object_meta *own, condition wanted)
{
    condition_set(own, CONDITIONS_OLD_FORM, wanted, pass_now(p));
}
