/* What the parts of the stand-in provider share. As an outside party, it spells its own fields. */
#pragma once
#include "sim/stand_in/stand_in.h"

#define STAND_IN_FINALIZER "drover/stand-in"
#define BOOT_TIME SECONDS(30)
#define SHUTDOWN_TIME SECONDS(5)

typedef struct {
    const char *group;
    const char *node_name, *provider_id;
    const char *version;
    bool is_broken;
    instant launched;
} stand_in_instance;

/* service.c: `action` is "Launch", "Boot" or "Terminate", and each is harmless to repeat. */
void stand_in_act(pass *p, const char *action, const stand_in_instance *instance);

/* The fields that the clouds add to a cluster object, as a patch; NULL while that is pending. */
const json_t *stand_in_furnishings(pass *p, const object_meta *object);

/* stand_in.c */
void stand_in_report_ready(object_meta *object);
bool stand_in_is_broken(const object_meta *object);

/* Unique among the objects of all namespaces. */
const char *stand_in_host_name(pass *p, const object_meta *object);

verdict stand_in_reconcile_pool(pass *p, void *record);
