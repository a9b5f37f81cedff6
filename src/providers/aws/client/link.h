/* Single exchanges with AWS and with the sources of credentials. */
#pragma once
#include "io/loop.h"
#include "providers/aws/client/wire.h"

typedef struct aws_link aws_link;

/* Borrows all three. */
aws_link *aws_link_new(loop *events, http_client *http, char **environment);

/* Completes open work with ERROR_CANCELLED. Those completions must start nothing. */
void aws_link_free(aws_link *self);

/* Completes with the call's result. `keys` has AccessKeyId, SecretAccessKey and perhaps
 * SessionToken; with NULL the call is not signed. A call that is not `repeatable` is not sent again
 * when its outcome is unknown. */
void aws_link_call(aws_link *self, const aws_call *call, const json_t *keys, bool repeatable,
                   completion done);

/* Completes with the body, as a string, of a plain exchange with a service close by. */
void aws_link_fetch(aws_link *self, const char *method, const char *url, const json_t *headers,
                    completion done);

/* Completes with the JSON that a command prints. */
void aws_link_run(aws_link *self, const char *const *argv, completion done);
