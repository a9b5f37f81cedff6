#include "providers/azure/client/credentials.h"

static const record_field credential_fields[] = {
    FIELD(azure_credentials, environment, "environment"),
    FIELD(azure_credentials, proof, "proof"),
    FIELD(azure_credentials, tenant, "tenant"),
    FIELD(azure_credentials, client, "client"),
    FIELD(azure_credentials, secret, "secret"),
    FIELD(azure_credentials, certificate_path, "certificatePath"),
    FIELD(azure_credentials, subscription, "subscription"),
    FIELD(azure_credentials, audience, "audience"),
};
const record_type azure_credentials_record = RECORD_TYPE(azure_credentials, credential_fields);

static const azure_cloud clouds[] = {
    {"AzurePublicCloud", "https://management.azure.com", "https://login.microsoftonline.com"},
    {"AzureChinaCloud", "https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn"},
    {"AzureUSGovernmentCloud", "https://management.usgovcloudapi.net",
     "https://login.microsoftonline.us"},
};

const azure_cloud *azure_cloud_named(const char *environment)
{
    if (environment == NULL || *environment == '\0')
        return &clouds[0];
    for (size_t i = 0; i < G_N_ELEMENTS(clouds); i++) {
        if (g_str_equal(environment, clouds[i].name))
            return &clouds[i];
    }
    return NULL;
}
