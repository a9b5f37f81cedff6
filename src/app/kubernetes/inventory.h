/* clusterctl's inventory of providers. It must list exactly one core provider: with none,
 * `clusterctl init` installs upstream's over drover and `clusterctl move` refuses the cluster.
 * Where drover has taken over, upstream's entry stays and stands for it. */
#pragma once
#include "app/kubernetes/api_server.h"

/* Appends the inventory's CRD, unless clusterctl has made it. `server` may be NULL. */
bool inventory_add_crd(api_server *server, json_t *crds, GError **error);

/* Writes drover's entry, or removes it if another core provider is listed. */
bool inventory_register(api_server *server, GError **error);

/* Removes drover's entry, and no other. */
bool inventory_remove(api_server *server, GError **error);

/* For the manager: creates the entry in the background, if no core provider is listed. Printed
 * objects cannot hold it, as kubectl cannot apply an object together with its CRD. */
typedef struct inventory_registration inventory_registration;

inventory_registration *inventory_registration_new(kube_client *client);
void inventory_registration_free(inventory_registration *self);
