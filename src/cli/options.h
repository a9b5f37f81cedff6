/* The options that the commands on objects share. */
#pragma once
#include "app/connection.h"
#include "app/kubernetes/scope.h"

typedef struct {
    char *state;
    char *kubeconfig;
    char *namespace;
    gboolean all_namespaces;

    GPtrArray *files; /* Of -f; NULL when there are none. */
    GPtrArray *from;  /* Of --from, likewise. */

    char *cloud;
    char *workload_kubeconfig;
    gboolean yes;
    gboolean watch, wait;
    gboolean verbose;
    gboolean prune;
    gboolean no_refresh, skip_preflight;
    char **only;
    char *fail_on;
    json_t *saved_plan; /* Of --plan. */
    GTimeSpan timeout;  /* 0 for none. */
} shared_options;

extern shared_options flags;
extern manager_scope chosen_scope;

extern const GOptionEntry store_options[];     /* --state, --kubeconfig, -n */
extern const GOptionEntry listing_options[];   /* -A */
extern const GOptionEntry file_options[];      /* -f PATH... */
extern const GOptionEntry cloud_options[];     /* --cloud, --workload-kubeconfig */
extern const GOptionEntry changing_options[];  /* --yes, --timeout, --wait */
extern const GOptionEntry preflight_options[]; /* --skip-preflight */
extern const GOptionEntry planning_options[];  /* --prune, --only, --fail-on, --verbose */
extern const GOptionEntry scope_options[];     /* --controllers, -n, for chosen_scope */

/* For an option table: -f and --from, and the paths that follow either. */
gboolean take_path(const char *option, const char *value, void *unused, GError **error);

gboolean take_timeout(const char *option, const char *value, void *unused, GError **error);

const char *flags_state_path(void);
store_location flags_store(void);

/* Refuses options that contradict each other. */
bool flags_agree(GError **error);
