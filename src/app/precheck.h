/* Refusing a deletion or a rollout command at once, where the controllers would only hold it up. */
#pragma once
#include "app/change.h"

/* Fails if the change deletes what the machines that it leaves need in order to be drained and
 * ended: their Cluster's kubeconfig, credentials, or infrastructure or control-plane object. */
bool precheck_in_use(const change *wanted, loop *events, store *objects, GError **error);

/* Fails if a manager has found the wrong cluster, account or state. An apply may be the cure for
 * that, and a pause does no harm, so both pass. */
bool precheck_verified(const change *wanted, loop *events, store *objects, GError **error);

/* Refuses to orphan what another provider would destroy on its deletion. */
bool precheck_orphan(const change *wanted, loop *events, store *objects, GError **error);
