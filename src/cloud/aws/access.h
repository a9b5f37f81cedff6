/* From a cluster's identityRef to the keys that its workers may use. */
#pragma once
#include "api/aws/cluster.h"
#include "cloud/aws/request.h"

/* Settled once `aws` is filled. Each identity on the way must allow `namespace`. An unset
 * reference means drover's own credentials. */
verdict aws_access_of(pass *p, const char *namespace, const char *region, aws_identity_ref identity,
                      aws_access *aws);
