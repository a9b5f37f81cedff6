/* A store as seen across a network, which can be slow, lossy or down. */
#pragma once
#include "sim/faults.h"
#include "store/store.h"

/* Borrows `target`, which must outlive it. It starts with no faults. */
store *store_link_new(loop *events, store *target);

/* For requests. A refusal is ERROR_FAILED; a server error or a lost reply is ERROR_UNCERTAIN. */
void store_link_set_faults(store *self, faults odds);

/* Changes reach watchers this late, in order. Snapshots are not held back. */
void store_link_delay_watches(store *self, GTimeSpan delay);

/* A load balancer hangs: the watches that are open get no changes and no error, while requests and
 * new watches work. After 90 s the client gives up on each stream, resumes it and catches up. */
void store_link_silence_watches(store *self);

/* Another server answers at the same address, also for requests that are on their way. Open watches
 * break, or if silent are given up on in time, and get a snapshot of `target` with no error. It is
 * borrowed until the next redirect. */
void store_link_redirect(store *self, store *target);

/* Requests fail with `code` and watches are troubled, until it is restored. Changes are lost
 * meanwhile, so each watch then gets a new snapshot. */
void store_link_cut(store *self, error_code code);
void store_link_restore(store *self);

/* How many requests other than reads it has been given. */
guint64 store_link_writes(const store *self);
