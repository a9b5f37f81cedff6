/* The workload cluster's controllers, scheduler and kubelets, on the virtual clock, for
 * Deployments, DaemonSets and budgets in the namespace "default". A workload's Pods are labelled
 * app=NAME. Each goes to the open Node with the fewest Pods, and is Ready 20 s later. */
#pragma once
#include "fixture.h"

typedef struct pod_controllers pod_controllers;

pod_controllers *pod_controllers_new(fixture *f);
void pod_controllers_free(pod_controllers *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pod_controllers, pod_controllers_free)

/* Pods for which `crashes` is true run, and are not Ready. NULL for none. */
typedef bool (*crash_rule)(void *data, const char *app, const json_t *node);
void pod_controllers_crash(pod_controllers *self, crash_rule crashes, void *data);

void add_deployment(fixture *f, const char *name, int replicas);
void add_daemon_set(fixture *f, const char *name);

/* Its Pods that are Ready and not being deleted: on that Node, or with NULL on any. */
int count_ready_pods(fixture *f, const char *app, const char *node_name);
