/* Orphaning: an object is deleted, and the machines that it stands for go on running.
 *
 * An object with the annotation drover/orphan is never reconciled again. The engine calls its
 * controller's `release` instead, and then removes Cluster API's finalizers and deletes it. As no
 * deletion comes first, a manager that does not know the annotation ends nothing either. */
#pragma once
#include "engine/reconcile.h"

/* Whether the group or the Cluster of the reconciled object has the annotation, which may not have
 * been passed down to the object yet. */
bool ctx_is_being_orphaned(reconcile_context *ctx);
