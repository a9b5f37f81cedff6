/* Bootstrap data that waits in Secrets Manager or SSM, so that it is not in an instance's user
 * data. */
#pragma once
#include "providers/aws/client/request.h"

/* Policies for nodes grant access by these names. */
#define SECRET_PREFIX "aws.cluster.x-k8s.io/"
#define PARAMETER_PREFIX "/cluster.x-k8s.io/"

/* Where the pieces of one machine's or one pool's data are. */
typedef struct {
    const char *prefix;
    int count;
} parked_data;

/* The gzipped bytes, which last for the reconcile. */
GBytes *user_data_compressed(reconcile_context *ctx, const char *bytes, size_t length);

/* Whether the boot stub can hand such data to cloud-init: cloud-config, or a script. */
bool user_data_can_be_parked(const char *bytes);

/* Whether it may hold a credential. */
bool user_data_needs_protection(const char *bytes);

/* The place for this compressed data. `owner` is unique to the machine or the pool. */
parked_data user_data_place(reconcile_context *ctx, const char *backend, const char *owner,
                            GBytes *compressed);

/* Settled once all pieces are there, or are gone. */
reconcile_result user_data_park(const aws_access *aws, parked_data place, GBytes *compressed,
                                const json_t *tags);
reconcile_result user_data_discard(const aws_access *aws, parked_data place);

/* The user data: a boot hook that fetches the pieces. */
const char *user_data_stub(const aws_access *aws, parked_data place);
