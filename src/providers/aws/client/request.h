/* How a reconciler reads from AWS and changes it. A refusal comes back as a result, leaves the
 * reconcile's reads complete, and stops no other effect. So one broken thing does not halt the
 * rest. */
#pragma once
#include "engine/reconcile.h"
#include "providers/aws/client/listing.h"

/* How long after a change a read may still not show it, even if an earlier read did. */
#define AWS_READS_LAG MINUTES(2)

/* A region and the keys for it; see access.h. */
typedef struct {
    reconcile_context *ctx;
    const char *region;
    json_t *tree;
} aws_access;

/* How often a read is repeated. Of several queries for one read, the shortest period counts. */
typedef enum {
    POLL_BUSY,    /* Something is under way. */
    POLL_GROUP,   /* Well within the time for which a hook holds an instance. */
    POLL_IDLE,    /* Batched reads of what seldom changes. */
    POLL_LOOK_UP, /* Hours. These cannot be batched, and are spread out instead. */
    POLL_RARELY,
} aws_poll;

typedef struct {
    aws_listing_id listing;
    const char *key;
    json_t *params; /* Taken over. */
    const char *watch_key;
    aws_poll poll;
} aws_query;

/* Settled once `*items` is set to an array, which is empty for what AWS says it does not have.
 * `items` is NULL for a query that only hastens a read. */
reconcile_result aws_list(const aws_access *aws, aws_query query, json_t **items);

typedef struct {
    aws_api api;
    const char *action;
    const char *subject;
    json_t *params; /* Taken over. */
    const char *watch_keys[2];

    /* Reads lag, so a change that was accepted is not sent again for this long; 0 means 30 s. It is
     * the same change if it has the same `key`, or without one, the same parameters. */
    GTimeSpan hold;
    const char *key;

    bool once;           /* Repeating it would do it twice. */
    error_code harmless; /* A refusal that means it was done already; ERROR_FAILED for none. */
    bool must_find; /* What it names and AWS does not find is a refusal, and no passing fault. */
    query_result *last; /* Optional: gets the outcome of the last attempt. */
} aws_change;

/* Settled if AWS has accepted the change within its hold. */
reconcile_result aws_make(const aws_access *aws, aws_change change);

/* The result for a change that is on its way, or that reads do not show yet. */
reconcile_result aws_under_way(reconcile_context *ctx, const char *what);
bool aws_is_under_way(reconcile_result state);

/* The name under which reads of one resource are outdated. */
const char *aws_watch_key(const aws_access *aws, const char *kind, const char *name);
