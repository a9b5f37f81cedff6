/* Which requests must wait, because Azure has said so or a rate limit is nearly used up. */
#pragma once
#include "io/http.h"
#include "io/loop.h"

typedef struct {
    loop *events;
    json_t *holds; /* When each ends, on the steady clock. */
} azure_throttle;

/* Reads of one provider in one subscription share a bucket, and its lists of instances another;
 * writes have one for each resource. For g_free. */
char *azure_bucket_of(const char *method, const char *path);

/* How long requests of that bucket should still wait; 0 if they may go. */
GTimeSpan azure_throttle_delay(const azure_throttle *self, const char *bucket);

void azure_throttle_hold(azure_throttle *self, const char *bucket, GTimeSpan delay);

/* Holds the bucket if the reply is a 429, or says that another such request would get one. */
void azure_throttle_learn(azure_throttle *self, const char *bucket, const http_response *response);
