/* The names by which `install`, the manager and the API server find each other. */
#pragma once
#include "api/kind.h"
#include "api/names.h"

#define MANAGER_LEASE "drover"
#define WEBHOOK_CONFIGURATION "drover"
#define WEBHOOK_CONFIGURATION_PATH \
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/" WEBHOOK_CONFIGURATION
#define WEBHOOK_SECRET "drover-webhook"
#define SECRETS_PATH "/api/v1/namespaces/" SYSTEM_NAMESPACE "/secrets"
#define WEBHOOK_SECRET_PATH SECRETS_PATH "/" WEBHOOK_SECRET

#define PATH_ADMIT "/drover/admit"
#define PATH_CONVERT "/drover/convert"

#define LABEL_MANAGED_BY "app.kubernetes.io/managed-by"
#define MANAGED_BY_DROVER "drover"

/* On the CRDs of `install --no-manager`: a digest of them all. */
#define ANNOTATION_NO_MANAGER "drover/no-manager"

/* Within a CRD. */
#define CONVERSION_CLIENT "spec.conversion.webhook.clientConfig"

const api_kind *webhook_configuration_kind(void);

/* Whether drover installed this CRD, and nobody has taken it back since. */
bool crd_is_ours(const json_t *crd);

/* The name or address that a webhook's clientConfig makes the API server expect, for g_free. */
char *webhook_host(const json_t *client_config);

/* The path of a kind's CRD on the API server. */
GString *crd_path(const api_kind *kind);
