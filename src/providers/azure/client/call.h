/* The requests that reconcilers make of the Azure service. */
#pragma once
#include "providers/azure/client/credentials.h"

#define AZURE_SERVICE "azure"

/* In the body of a scale set. */
#define PROFILE "properties.virtualMachineProfile"
#define OS_PROFILE PROFILE ".osProfile"

/* In the body of a virtual machine. */
#define VM_OS_PROFILE "properties.osProfile"

/* In a network interface. */
#define ADDRESSES "properties.ipConfigurations"

/* Azure ignores the case of names and IDs. NULL matches nothing. */
static inline bool azure_is_same_name(const char *a, const char *b)
{
    return a != NULL && b != NULL && g_ascii_strcasecmp(a, b) == 0;
}

/* How the service turns a reply into a result. A resource or a list that does not exist reads as
 * JSON null. */
typedef enum {
    READ_RESOURCE,
    READ_LIST,       /* The items of all pages. */
    READ_INSTANCES,  /* A list, as azure_instance records by the last part of their IDs. */
    READ_MACHINES,   /* The same, each with its "tags". */
    READ_AKS_NODES,  /* A list, as the ARM IDs of its machines. */
    READ_SIZES,      /* A list, as azure_size records by their names in lower case. */
    READ_STARTED,    /* A write, as the token of its operation. */
    READ_PROGRESS,   /* An Azure-AsyncOperation URL, as an azure_progress. */
    READ_LOCATION,   /* A Location URL, likewise. */
    READ_TENANT,     /* A subscription, as the ID of its tenant. */
    READ_KUBECONFIG, /* An AKS cluster's credentials: see aks_read_credentials. */
    READ_TOKEN,      /* No request: the credentials' own token, for a token_source. */
    READ_SETTINGS,   /* No request: the subscription that the environment names. */
} azure_reading;

typedef struct {
    azure_credentials credentials;
    int reading;        /* An azure_reading. */
    const char *method; /* NULL means GET. */
    const char *path;   /* With its query. When polling, the whole URL that Azure gave. */
    json_t *body;
    const char *if_match;
    bool only_if_absent;
    bool may_be_forbidden; /* A 403 reads as JSON false. */

    /* Azure requires an SSH key or a password for each machine. The service adds a random one
     * as it sends the body, so that reconciles stay deterministic. */
    bool needs_login;

    /* If set, nothing is created or reported absent unless the subscription is of this tenant. */
    const char *tenant;
    bool only_in_tenant; /* Check `tenant` before this call too. */

    bool for_deletion; /* Keeps the query from sharing a result from before the deletion began. */
} azure_call;

extern const record_type azure_call_record;

azure_call azure_tenant_call(arena *memory, const char *subscription);
