/* The simulated AWS: EC2, Auto Scaling, STS, SSM, Secrets Manager and EKS in their wire formats. It
 * checks no signatures.
 *
 * Any well-formed image, subnet, security group, key, profile or EKS cluster exists, unless its
 * name has "missing" in it. An instance type or a subnet with "scarce" in it has no capacity, and
 * an image with "broken" in it gives Nodes that never become Ready. A search hides an image with
 * "deprecated" in it, and a profile with "recent" in it is refused for its first 10 s. Keys whose
 * ID has "STRANGER" in it belong to a second account, which starts empty.
 * An EKS cluster with "ipv6" in its name has IPv6 Services.
 * An image is for x86_64 unless it has "arm64" in it.
 * Action=SimulateSpotReclaim takes an instance back, with no hook to delay it. */
#pragma once
#include "sim/cloud.h"

typedef struct sim_aws sim_aws;

extern const simulated_cloud simulated_aws;

/* All zero: none. Over HTTP, Action=SimulateFaults sets the numbers, as Lag (in seconds),
 * Throttled, PageSize, ImageReleases, VCPUQuota and SubnetAddresses; Denied=ACTION; and
 * OtherAccount=true. */
typedef struct {
    GTimeSpan lag;                  /* Reads show the world as it was this long ago. */
    int throttled;                  /* Percentage of calls. */
    int page_size;                  /* Fewer items a page than were asked for. */
    int image_releases;             /* Newer images that each look-up finds. */
    bool lacks_capacity;            /* For any instance type. */
    const char *const *denied;      /* Actions that the caller's policy lacks; ends in NULL. */
    const char *const *conditional; /* Actions that it allows on a condition, which holds. */
    bool has_conditional_scp; /* IAM's simulator denies everything, and no real call is denied. */
    int vcpu_quota;           /* For On-Demand Standard instances. */
    int subnet_addresses;     /* Of each subnet. */
    const char *unanswered;   /* An action that is carried out, but answered with a 503. */
    const char *eks_version;  /* Of all EKS clusters, such as "1.33". */
    bool eks_is_creating;     /* They have no endpoint yet. */

    /* All keys belong to the second account. Real keys never change their account, so a client need
     * not notice before it fetches keys again: restart it whenever this changes. */
    bool other_account;
} aws_faults;

/* May be edited at any time. */
aws_faults *sim_aws_faults(sim_aws *self);

/* The present resources of a kind ("group", "template", "instance" or "secret") by
 * "region/name", in the form of AWS's replies. Members that start with "_" are private. */
const json_t *sim_aws_resources(sim_aws *self, const char *kind);

/* Shows each call before it is served. `params` is nested as the parameters' names are. */
typedef void (*aws_call_observer)(void *data, const char *action, const json_t *params,
                                  const http_request *request);
void sim_aws_observe(sim_aws *self, aws_call_observer observe, void *data);
