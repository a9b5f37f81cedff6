/* Who calls Azure, and in which of its clouds. */
#pragma once
#include "api/record.h"

typedef enum {
    PROOF_AMBIENT, /* What the environment's variables name, or else the az CLI's login. */
    PROOF_SECRET,
    PROOF_CERTIFICATE,
    PROOF_WORKLOAD_IDENTITY,
    PROOF_MANAGED_IDENTITY,
    PROOF_CLI,
} azure_proof;

typedef struct {
    const char *environment; /* As azureEnvironment spells it; NULL for the public cloud. */
    int proof;               /* An azure_proof. */
    const char *tenant, *client;
    const char *secret; /* In base64: the client secret, or a certificate with its key. */
    const char *certificate_path;
    const char *subscription; /* Tells the az CLI which of its accounts to use. */
    const char *audience;     /* Whom the token is for; NULL for Resource Manager. */
} azure_credentials;

extern const record_type azure_credentials_record;

typedef struct {
    const char *name;
    const char *manager; /* Azure Resource Manager's URL, with no slash at the end. */
    const char *login;
} azure_cloud;

/* NULL for a name that is not known. */
const azure_cloud *azure_cloud_named(const char *environment);
