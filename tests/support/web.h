/* A Cluster "lab" with templates "v1", "v2", "v3" and "broken", and a deployment "web". */
#pragma once
#include "fixture.h"

#define WEB "md/web"

/* Names a test after its function. */
#define ADD_TEST(function) g_test_add_func("/" #function, function)

fixture *web_new(void);
fixture *web_seeded(guint32 seed);

/* Creates a deployment from template "v1". `spec` is more YAML for its spec, such as "paused:
 * true". */
void web_create(fixture *self, const char *name, int replicas, const char *spec);

/* A rig on which "web" has settled. */
fixture *web_deployed(int replicas, const char *spec);

#define ROLLING(surge, unavailable)                                              \
    "rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: " surge \
    ", maxUnavailable: " unavailable "}}}"

void web_roll(fixture *self, const char *template);
void web_annotate(fixture *self, const char *object, const char *key, const char *value);
void web_add_health_check(fixture *self, const char *spec);

/* "machine/NAME" of the nth Machine by name, and the name of its Node. */
const char *web_machine(fixture *self, size_t index);
const char *web_node_name(fixture *self, const char *machine);
const char *web_node(fixture *self, const char *machine);
void web_set_node_ready(fixture *self, const char *machine, const char *status);

/* The live Machines made from a template. */
json_t *web_made_from(fixture *self, const char *template);
int web_count_from(fixture *self, const char *template);

/* A field of a condition, or NULL. */
const char *web_condition(fixture *self, const char *object, const char *type, const char *field);
const char *web_annotation(fixture *self, const char *object, const char *key);

/* Gives a settled group a label and a taint, takes them away, and asserts that its Nodes follow. */
void web_check_labels_and_taints(fixture *self, const char *group);

/* The extremes over every state from web_trace on. Serving is judged by the Nodes. */
typedef struct {
    int most, fewest_serving, most_sets;
    int created, deleted;
    json_t *seen;
} web_extremes;

/* Lasts as long as the program, or until the next call. */
const web_extremes *web_trace(fixture *self);
