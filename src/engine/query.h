/* Answers from services, kept and refreshed for as long as some pass subscribes to them. */
#pragma once
#include "engine/multimap.h"
#include "engine/reconcile.h"
#include "engine/service.h"
#include "io/loop.h"

typedef struct queries queries;
typedef struct query query;

typedef struct {
    void (*publish)(void *data, watch_key changed);
    bool (*has_subscribers)(void *data, watch_key wanted);
    void *data;
} query_listener;

queries *queries_new(loop *events, query_listener listener);
void queries_free(queries *self);
loop *queries_loop(const queries *self);
guint64 queries_reads(const queries *self);

/* Starts a read if there is no answer. `subscription` is what the asker must subscribe to. */
query *queries_request(queries *self, service *source, json_t *request, watch_key subject,
                       GTimeSpan period, watch_key *subscription);

/* Borrowed until the loop runs again. */
query_result query_latest_result(const query *asked);

/* Has queries_refresh(cause) reach this query too. */
void query_link(query *asked, watch_key cause);
bool queries_linked(const queries *self, watch_key cause);

/* Reads again; the old answers stand meanwhile. */
void queries_refresh(queries *self, watch_key cause);

/* The answers on that subject are pending again, and those on their way do not count. */
void queries_outdate(queries *self, watch_key subject);
void queries_outdate_service(queries *self, const service *source);

/* Before `source` goes. */
void queries_drop_service(queries *self, const service *source);
