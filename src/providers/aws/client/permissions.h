/* Asking AWS what the caller may do, without doing it. Each function is settled once its result is
 * set. */
#pragma once
#include "providers/aws/client/request.h"

typedef struct {
    const char *refusal; /* "Code: what AWS said", or NULL if the call would have succeeded. */
    const char *denied;  /* The action that the caller lacks, if that is the refusal. */
} ec2_dry_run;

/* `listing` is one of the dry runs. */
reconcile_result ec2_try(const aws_access *aws, aws_listing_id listing, json_t *params,
                         ec2_dry_run *outcome);

/* `resource` is an ARN from its service on, with no partition. Appends to `denied` those of
 * `actions` that the caller's policies surely deny, and to `unknown` those whose decision rests on
 * something that IAM's simulator cannot evaluate. */
reconcile_result iam_simulate(const aws_access *aws, const json_t *actions, const char *resource,
                              json_t *denied, json_t *unknown);

/* `profile` is a name or an ARN. */
reconcile_result iam_has_profile(const aws_access *aws, const char *profile, bool *exists);
