/* Azure Resource Manager as far as workers use it: scale sets, virtual machines, AKS pools,
 * and logins. Any group, network, image or AKS cluster that a request names is taken to exist,
 * unless it is called "missing". An AKS cluster has a version only once somebody has PUT one, and
 * uses Microsoft Entra ID unless it has "local" in its name. */
#pragma once
#include "sim/cloud.h"

typedef struct sim_azure sim_azure;

extern const simulated_cloud simulated_azure;

/* Counts say how many of the next requests or operations are hit. Over HTTP, PUT them to
 * /simulator/azure/faults; a GET there gives them with the counters. */
typedef struct {
    int failures;  /* Operations that end as Failed. One instance that they launch fails too. */
    int conflicts; /* Writes that get a 409. */
    int throttled; /* Requests that get a 429. */
    int retry_after_seconds;
    int operation_seconds; /* 0: as long as is usual for each. */
    int page_size;         /* If set, lists are paged, and begin with an empty page. */
    bool polls_forbidden, role_removal_forbidden, subscription_forbidden;
    bool subscription_unknown; /* Requests get a 404, SubscriptionNotFound. */
    bool wrong_tenant;         /* Requests get a 401, as with a token of another tenant. */
    bool other_account;        /* Requests go to another tenant, which is empty at first. */
    bool location_only;        /* Operations have no Azure-AsyncOperation header. */
    bool extension_fails;      /* New instances boot and join, and are reported as Failed. */
    bool reuses_ids;           /* A new instance of a Uniform set gets the lowest free ID. */
    bool terse_lists;          /* A listed instance has its state only in its instance view. */
    bool ignores_tags;         /* An update succeeds, and leaves the tags as they were. */
    bool no_capacity;          /* Every creation of a single virtual machine ends as Failed. */
    int node_image_releases;   /* How many newer node images AKS has published. */
    int restricted_zone;       /* The subscription may use no size in this zone. */
    int vcpu_quota;            /* For the whole subscription. 0: no limit. */
    int family_vcpu_quota;     /* For each family of sizes. 0: no limit. */
    int subnet_prefix_length;  /* Of every subnet. 0: no subnet is ever full. */

    /* These shape the list of the caller's permissions. Requests are refused by `authorize`. */
    const char *lacked_action;
    bool has_narrow_roles; /* They are on single resources, and a resource group shows none. */

    /* Counters. */
    int reads, writes, logins, refused_as_too_many;
    int writes_to_other_account;
} sim_azure_faults;
