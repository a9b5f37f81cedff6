/* The results of queries to services, cached and refreshed while some object subscribes to them. */
#pragma once
#include "engine/engine.h"
#include "engine/multimap.h"

typedef struct queries queries;
typedef struct query query;

queries *queries_new(engine *owner);
void queries_free(queries *self);

/* Results that own their value and their error. */
query_result query_result_copy(query_result result);
void query_result_clear(query_result *result);

/* Starts a read if there is no result. The caller must subscribe to `subscription`. */
query *queries_request(queries *self, service *source, json_t *request, watch_key subject,
                       GTimeSpan period, watch_key *subscription);

/* Borrowed until the loop runs again. */
query_result query_latest_result(const query *entry);

/* Makes queries_refresh(cause) refresh this query too. */
void query_link(query *entry, watch_key cause);
bool queries_linked(const queries *self, watch_key cause);

/* Repeats the queries linked to `cause`. Their old results stand meanwhile. */
void queries_refresh(queries *self, watch_key cause);

/* Makes the queries about `subject` pending again, and discards their reads in flight. */
void queries_outdate(queries *self, watch_key subject);
void queries_outdate_service(queries *self, const service *source);

/* Call before freeing `source`. */
void queries_drop_service(queries *self, const service *source);
