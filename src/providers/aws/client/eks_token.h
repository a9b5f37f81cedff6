/* The bearer token of an EKS cluster: a presigned GetCallerIdentity, which the cluster sends to STS
 * to learn who is calling. Making it needs no call. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

/* A new result for a token_source. `keys` are as for aws_link_call. */
json_t *eks_token_new(const json_t *keys, const char *region, const char *cluster, instant now);
