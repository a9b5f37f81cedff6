#include "providers/kubeadm/api/rules.h"

#include "api/bootstrap/rules.h"
#include "providers/kubeadm/api/config.h"

#define DISCOVERY "joinConfiguration.discovery."
#define NEEDS_UPSTREAM "; this needs Cluster API's own kubeadm bootstrap provider"

void kubeadm_check(const review *r)
{
    const json_t *spec = bootstrap_spec_of(r);
    bootstrap_check_shared_fields(r);
    bootstrap_check_unique(r, "joinConfiguration.nodeRegistration.kubeletExtraArgs", "name");
    const json_t *user = tree_get(spec, DISCOVERY "file.kubeConfig.user");
    if (tree_get(user, "exec") != NULL && tree_get(user, "authProvider") != NULL)
        bootstrap_reject(r, DISCOVERY "file.kubeConfig.user.exec",
                         "cannot be set with authProvider");
    if (tree_get(spec, "ignition") != NULL && !tree_is(spec, "format", "ignition"))
        bootstrap_reject(r, "ignition", "needs format: ignition");
}

unsupported_field kubeadm_find_unsupported(const json_t *spec)
{
    if (tree_is(spec, "format", "ignition"))
        return (unsupported_field){"format", "drover makes no Ignition data" NEEDS_UPSTREAM};
    if (tree_get(spec, "joinConfiguration.controlPlane") != NULL)
        return (unsupported_field){"joinConfiguration.controlPlane",
                                   "drover joins only workers" NEEDS_UPSTREAM};
    if (tree_find(tree_get(spec, "files"), "contentFormat", "Template") != NULL)
        return (unsupported_field){"files", "drover has no contentFormat Template" NEEDS_UPSTREAM};
    if (tree_bool(spec, DISCOVERY "file.kubeConfig.cluster.insecureSkipTLSVerify"))
        return (unsupported_field){DISCOVERY "file.kubeConfig.cluster.insecureSkipTLSVerify",
                                   "drover has every machine check the cluster's CA"};
    return (unsupported_field){0};
}

void kubeadm_check_served(const review *r)
{
    const json_t *spec = bootstrap_spec_of(r);
    unsupported_field found = kubeadm_find_unsupported(spec);
    if (found.path != NULL)
        bootstrap_reject(r, found.path, found.why);
    /* Upstream's provider writes its tokens there, and its objects must be able to move in. */
    if (tree_get(spec, DISCOVERY "bootstrapToken.token") != NULL &&
        tree_get(r->object, "metadata.ownerReferences") == NULL)
        bootstrap_reject(r, DISCOVERY "bootstrapToken.token",
                         "leave it out, as drover makes the tokens and stores none");
}
