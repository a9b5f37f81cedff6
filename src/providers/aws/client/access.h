/* From a cluster's identityRef to the keys that its workers may use. */
#pragma once
#include "providers/aws/api/cluster.h"
#include "providers/aws/client/request.h"

/* Settled once `aws` is filled. Each identity on the way must allow `namespace`. An unset
 * reference means drover's own credentials. */
reconcile_result aws_access_of(reconcile_context *ctx, const char *namespace, const char *region,
                               aws_identity_ref identity, aws_access *aws);

/* Settled once `*account` is the ID of the account that the keys belong to. */
reconcile_result aws_identify(const aws_access *aws, const char **account);

bool aws_arn_is_in(const char *arn, const char *account);

/* From here on, keys of any other account are refused before a call uses them. */
void aws_require_account(aws_access *aws, const char *account);

/* Adds the records of the identities and the Secret that `ref` leads to. */
void aws_credential_records(reconcile_context *ctx, aws_identity_ref ref, GPtrArray *records);
