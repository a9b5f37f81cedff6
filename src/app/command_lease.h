/* The Lease under which a command runs the controllers, on an API server that has no manager. It is
 * the manager's own Lease, so the two never act at once. It is renewed while the loop runs.
 *
 * A process that loses the Lease exits where it stands, as it would in a crash. That also holds for
 * one that was stopped or suspended for longer than the Lease lasts: it exits as it wakes. */
#pragma once
#include "app/reporter.h"
#include "io/http.h"
#include "io/loop.h"
#include "store/store.h"

typedef struct command_lease command_lease;

/* What to do on finding that a live process holds the Lease. */
typedef enum {
    WHEN_HELD_FAIL,
    WHEN_HELD_WAIT,
    WHEN_HELD_STAND_BY, /* Return at once, and take the Lease whenever it comes free. */
} when_held;

/* A holder that has died is always waited for, which takes up to 15 s. */
command_lease *command_lease_take(loop *events, http_client *http, const char *kubeconfig_path,
                                  when_held choice, const reporter *output, GError **error);

/* False for NULL. */
bool command_lease_is_held(const command_lease *self);

/* Stop writing first. */
void command_lease_release(command_lease *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(command_lease, command_lease_release)

/* For a command that only reads. These go by this host's clock, so nothing may depend on them for
 * its safety. The first is true as well if the Lease cannot be read. The second gives "HOLDER has
 * held the Lease since TIME", for g_free, or NULL. */
bool command_lease_is_in_use(loop *events, store *server);
char *command_lease_holder(loop *events, store *server);

/* When the Lease was last renewed, by a command or a manager; 0 if it is in use or cannot be read.
 */
instant lease_idle_since(loop *events, store *server);
