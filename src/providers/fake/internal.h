/* What the files of the fake provider share. Like any third-party provider, it spells its own field
 * paths. */
#pragma once
#include "providers/fake/fake.h"

#define FAKE_FINALIZER "drover/stand-in"
#define BOOT_TIME SECONDS(30)
#define SHUTDOWN_TIME SECONDS(5)

typedef struct {
    const char *group;
    const char *node_name, *provider_id;
    const char *version;
    bool is_broken;
    instant launched;
} fake_instance;

/* service.c: `action` is "Launch", "Boot" or "Terminate", and each is harmless to repeat. */
void fake_act(reconcile_context *ctx, const char *action, const fake_instance *instance);

/* The fields that the clouds add to a cluster object, as a patch; NULL while that is pending. */
const json_t *fake_cluster_fields(reconcile_context *ctx, const object_meta *object);

/* fake.c */
void fake_report_ready(object_meta *object);
bool fake_is_broken(const object_meta *object);

/* Unique among the objects of all namespaces. */
const char *fake_host_name(reconcile_context *ctx, const object_meta *object);

reconcile_result fake_reconcile_pool(reconcile_context *ctx, void *record);
