#include "app/command_lease.h"

#include <unistd.h>

#include "api/kubernetes/kinds.h"
#include "app/interrupt.h"
#include "base/log.h"
#include "base/nonempty.h"
#include "store/call.h"
#include "store/kube/lease.h"
#include "webhook/endpoint.h"

#define LEASE_TITLE "the Lease " SYSTEM_NAMESPACE "/" MANAGER_LEASE
#define LOST "stopped, as this command has lost " LEASE_TITLE "; run it again to carry on"
#define LONGEST_TROUBLE SECONDS(30)
#define LONGEST_SILENCE MINUTES(1) /* The Lease's duration, and room for clocks that differ. */

struct command_lease {
    loop *events;
    kube_client *client;
    kube_lease *lease;
};

/* Tells a colleague whom to ask. Containers can agree in all but the random part. */
static char *holder_identity(void)
{
    GString *identity = g_string_new(NULL);
    g_string_printf(identity, "%s@%s (process %d", g_get_user_name(), g_get_host_name(), getpid());
    if (g_getenv("GITHUB_RUN_ID") != NULL)
        g_string_append_printf(identity, ", GitHub run %.20s", g_getenv("GITHUB_RUN_ID"));
    g_string_append_printf(identity, ", id %08x)", g_random_int());
    g_autofree char *text = g_string_free(identity, false);
    return printable(text);
}

static char *describe_holder(const json_t *record)
{
    const char *holder = tree_string(record, "spec.holderIdentity");
    instant since = instant_parse(tree_string(record, "spec.acquireTime"));
    if (!is_nonempty(holder))
        return NULL;
    return g_strdup_printf("%s has held " LEASE_TITLE " since %s", holder,
                           since != 0 ? instant_format(since).text : "an unknown time");
}

static json_t *read_lease(loop *events, store *server, GError **error)
{
    store_request request = {STORE_GET, &lease_kind, SYSTEM_NAMESPACE, MANAGER_LEASE};
    return store_call(events, server, &request, error);
}

static instant renewal_of(const json_t *record)
{
    return instant_parse(tree_string(record, "spec.renewTime"));
}

static bool is_in_use(loop *events, const json_t *record)
{
    return is_nonempty(tree_string(record, "spec.holderIdentity")) &&
           loop_now(events) < renewal_of(record) + LONGEST_SILENCE;
}

/* NULL if nobody has renewed it lately. */
static json_t *read_if_in_use(loop *events, store *server, GError **error)
{
    json_auto_t *record = read_lease(events, server, error);
    return is_in_use(events, record) ? g_steal_pointer(&record) : NULL;
}

instant lease_idle_since(loop *events, store *server)
{
    json_auto_t *record = read_lease(events, server, NULL);
    return is_in_use(events, record) ? 0 : renewal_of(record);
}

bool command_lease_is_in_use(loop *events, store *server)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *record = read_if_in_use(events, server, &error);
    return record != NULL || (error != NULL && !error_is(error, ERROR_NOT_FOUND));
}

char *command_lease_holder(loop *events, store *server)
{
    json_auto_t *record = read_if_in_use(events, server, NULL);
    return describe_holder(record);
}

static void on_renewed(G_GNUC_UNUSED void *data, GTimeSpan left)
{
    exit_after(left, LOST);
}

static void on_changed(void *data)
{
    if (!command_lease_is_held(data))
        exit_after(0, LOST);
}

static bool is_lasting(const GError *trouble, GTimeSpan duration)
{
    return duration > LONGEST_TROUBLE || error_is(trouble, ERROR_FORBIDDEN) ||
           error_is(trouble, ERROR_UNAUTHORIZED) || error_is(trouble, ERROR_NOT_FOUND);
}

static bool await_turn(command_lease *self, when_held choice, const reporter *output,
                       GError **error)
{
    g_autofree char *announced = NULL;
    GTimeSpan last_answer = loop_uptime(self->events);
    for (; !command_lease_is_held(self); await_time(self->events, MILLISECONDS(10))) {
        lease_view seen = kube_lease_view(self->lease);
        g_autofree char *holder = seen.has_rival ? describe_holder(seen.record) : NULL;
        if (seen.trouble == NULL)
            last_answer = loop_uptime(self->events);
        else if (is_lasting(seen.trouble, loop_uptime(self->events) - last_answer))
            return fail(error, ERROR_FAILED, "cannot take " LEASE_TITLE ": %s",
                        seen.trouble->message);
        if (is_interrupted(error)) {
            g_prefix_error(error, "nothing was changed while waiting for " LEASE_TITLE ": ");
            return false;
        }
        if (holder == NULL)
            continue;
        if (choice == WHEN_HELD_STAND_BY) {
            output->notice(NOTICE_CONTEXT, "%s, and runs the controllers.", holder);
            return true;
        }
        if (choice == WHEN_HELD_FAIL && seen.is_rival_alive)
            return fail(error, ERROR_CONFLICT,
                        "%s, and is still running.\nNothing was changed. Run this again later, "
                        "or give `apply` and `delete` the option --wait.",
                        holder);
        if (g_strcmp0(holder, announced) != 0)
            output->notice(NOTICE_CAUTION, "%s. %s", holder,
                           choice == WHEN_HELD_WAIT ? "Waiting for it."
                                                    : "If it has died, the Lease is free in 15 s.");
        g_free(announced);
        announced = g_steal_pointer(&holder);
    }
    return true;
}

command_lease *command_lease_take(loop *events, http_client *http, const char *kubeconfig_path,
                                  when_held choice, const reporter *output, GError **error)
{
    kubeconfig *config = kubeconfig_load(kubeconfig_path, error);
    if (config == NULL)
        return NULL;
    g_autofree char *identity = holder_identity();
    g_autoptr(command_lease) self = g_new(command_lease, 1);
    *self =
        (command_lease){.events = events, .client = kube_client_new(events, http, config, false)};
    lease_candidate candidate = {.namespace = SYSTEM_NAMESPACE,
                                 .name = MANAGER_LEASE,
                                 .identity = identity,
                                 .renewed = on_renewed};
    self->lease = kube_lease_new(self->client, candidate, on_changed, self);
    run_while_awaiting_input(events);
    return await_turn(self, choice, output, error) ? g_steal_pointer(&self) : NULL;
}

bool command_lease_is_held(const command_lease *self)
{
    return self != NULL && kube_lease_is_held(self->lease);
}

void command_lease_release(command_lease *self)
{
    if (self == NULL)
        return;
    cancel_exit();
    run_while_awaiting_input(NULL);
    kube_lease_release(self->lease);
    kube_lease_free(self->lease);
    kube_client_free(self->client);
    g_free(self);
}
