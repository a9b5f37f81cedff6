/* The reads that drover makes: how each is paged and batched, and what is kept of its reply. */
#pragma once
#include "providers/aws/client/wire.h"

typedef enum {
    LIST_GROUPS,
    LIST_GROUPS_IN_FULL,
    LIST_SCALING_POLICIES,
    LIST_SCHEDULED_ACTIONS,
    LIST_HOOKS,
    LIST_LATEST_REFRESH,
    LIST_LATEST_ACTIVITIES,
    LIST_TEMPLATES,
    LIST_TEMPLATE_VERSIONS,
    LIST_USER_DATA,
    LIST_INSTANCES,
    LIST_INSTANCES_IN_FULL,
    LIST_INSTANCES_BY_ID,
    LIST_INSTANCES_BY_MACHINE,
    LIST_IMAGES,
    LIST_INSTANCE_TYPES,
    LIST_SUBNETS,
    LIST_SECURITY_GROUPS,
    LIST_EKS_CLUSTER,
    LIST_EKS_VERSION,
    LIST_NODEGROUPS,
    LIST_NODEGROUP,
    LIST_NODEGROUP_UPDATE,
    LIST_PARAMETER,
    LIST_CALLER,

    /* For the preflight. */
    LIST_IMAGES_BY_ID,
    LIST_INSTANCE_TYPES_BY_NAME,
    LIST_SUBNETS_BY_ID,
    LIST_SECURITY_GROUPS_BY_ID,
    LIST_INSTANCE_SIZES,
    LIST_QUOTA,
    LIST_ROLE,
    LIST_PROFILE,
    LIST_DECISIONS,
    TRY_RUN_INSTANCES,
    TRY_CREATE_TEMPLATE,
    TRY_CREATE_VERSION,
} aws_listing_id;

#define AWS_TAG_MACHINE "MachineName"

typedef struct {
    aws_api api;
    const char *action;
    const char *items; /* Where a reply has them. */
    int page_size;     /* 0 to ask for none. */
    bool first_page_only;

    /* It is sent with DryRun. Its one item has EC2's "message", and whether it was "denied". */
    bool is_dry_run;

    /* Reads that differ only in a key go together, in a parameter or a filter of this name. */
    const char *key_name;
    const char *key_path; /* The key in an item as it is kept. */
    size_t most_keys;

    const char *const *kept; /* NULL keeps all. Tags are kept too, as a map under "tags". */
} aws_listing;

const aws_listing *aws_listing_get(aws_listing_id id);

/* New parameters for a first page. Either of `params` and `keys` may be NULL. */
json_t *aws_listing_params(const aws_listing *listing, const json_t *params, json_t *keys);

/* Appends the items of one page. False for any other reply, which is not an empty list. */
bool aws_listing_collect(const aws_listing *listing, const json_t *page, json_t *items);

/* Appends a dry run's item. False if `refusal`, which may be NULL, is no answer to a dry run. */
bool aws_listing_collect_refusal(const aws_listing *listing, const GError *refusal, json_t *items);

/* The cursor of the next page, or NULL. */
const char *aws_listing_next(const aws_listing *listing, const json_t *page);
