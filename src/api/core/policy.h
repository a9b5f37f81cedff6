/* drover's rollout settings, which are annotations of a MachineDeployment or a MachinePool. */
#pragma once
#include "api/meta.h"
#include "base/error.h"

typedef struct {
    GTimeSpan deadline;
    int history_limit;
    GTimeSpan canary; /* 0 for none. */
    bool auto_rollback;
    GTimeSpan max_age; /* 0 for none. */
    const char *window;
    bool spread;
} rollout_policy;

/* False, naming the annotation, if one is malformed. */
bool policy_read(const object_meta *group, rollout_policy *policy, GError **error);

typedef struct {
    const char *key;
    const char *example;
    const char *description;
    bool deployments_only;

    /* Stores `value` in `policy`, or says what is wrong with it. */
    bool (*parse)(const char *value, rollout_policy *policy, GError **error);
} policy_annotation;

/* Ends in an empty entry. */
extern const policy_annotation policy_annotations[];
