/* What the simulated clouds share: a clock, a place to keep their resources, and one workload
 * cluster that their instances join. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

typedef struct world world;

/* Where a world is kept between runs. Values must hold no user data or secret, only digests. */
typedef struct {
    json_t *(*load)(void *data, const char *prefix); /* A new object: each key with that prefix. */
    void (*save)(void *data, const char *key, const json_t *value); /* NULL removes it. */
    void *data;
} world_storage;

/* Borrows its arguments. Without `nodes` instances join nothing; without `storage` nothing is
 * kept. */
world *world_new(loop *events, store *nodes, const world_storage *storage);
void world_free(world *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(world, world_free)

loop *world_loop(const world *self);

/* The text from which each cloud derives the ID of its account. It is the same in every world,
 * unless world_use_new_account was called before the clouds started. */
const char *world_account(const world *self);
void world_use_new_account(world *self);

/* Where a managed cluster says that its API server is. Unless it is set, that is a closed port of
 * the loopback address. */
typedef struct {
    const char *url;
    const char *ca_data; /* PEM, in base64. */
} world_api_server;

world_api_server world_get_api_server(const world *self);

/* Borrows the strings. */
void world_set_api_server(world *self, world_api_server server);

/* Keep one resource under one key, such as "PROVIDER/instance/ID". Loading gives a new object of
 * those with the prefix, by the rest of their keys. */
json_t *world_load(world *self, const char *prefix);
void world_save(world *self, const char *key, const json_t *value);

typedef struct {
    const char *node_name;
    const char *provider_id;
    const char *kubelet_version;
    const char *image; /* With "broken" in it the Node is never Ready; with "nokubelet", absent. */
} world_instance;

/* An instance has booted: its Node registers, with the uninitialized taint. Harmless to repeat. */
void world_join(world *self, const world_instance *instance);

/* An instance has stopped or ended: its Node's conditions become Unknown. The Node stays. */
void world_leave(world *self, const char *node_name);

/* As a managed cluster's cloud drains a Node: cordons it, and asks once to evict each Pod that is
 * of no DaemonSet. Call it again until it returns true, which means that the last call found none.
 */
bool world_drain(world *self, const char *node_name);

/* For checking guarantees. `by_request`: an API call of the client ended it, directly or not. */
typedef struct {
    void (*launched)(void *data, const char *group, const char *provider_id);
    void (*ended)(void *data, const char *group, const char *provider_id, bool by_request);
    void *data;
    void (*booted)(void *data, const world_instance *instance);
} world_observer;

void world_observe(world *self, const world_observer *observer);

/* A cloud reports each instance that it starts or stops billing for. `group` is the name of its
 * pool, or of the machine that it was launched for. */
void world_report_launch(world *self, const char *group, const char *provider_id);
void world_report_end(world *self, const char *group, const char *provider_id, bool by_request);

/* For checking bootstrap data, which the world does not keep. Set all of it, or nothing. */
typedef struct {
    void (*received)(void *data, const char *name, const char *base64);
    void (*launched)(void *data, const char *provider_id, const char *name);
    bool (*may_join)(void *data, const char *provider_id);
    void *data;
} world_data_observer;

void world_observe_data(world *self, const world_data_observer *observer);

/* A cloud reports the data that it is given, under a name such as its digest, and which of it each
 * instance will boot from. */
void world_report_data(world *self, const char *name, const char *base64);
void world_report_instance_data(world *self, const char *provider_id, const char *name);
