#include "app/connection.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "app/interrupt.h"
#include "app/kubernetes/no_manager.h"
#include "base/suggest.h"
#include "io/real_http.h"
#include "io/real_loop.h"
#include "store/admitting_store.h"
#include "store/call.h"
#include "store/embedded/lock.h"
#include "store/embedded/mailbox.h"
#include "store/kube/kube_store.h"

char *state_title(const char *path, const char *cloud)
{
    return cloud != NULL ? g_strdup_printf("state file %s (%s cloud)", path, cloud)
                         : g_strdup_printf("state file %s", path);
}

static instant last_commit(const state_file *file)
{
    const char *clock = file != NULL ? state_file_setting(file, SETTING_CLOCK) : NULL;
    return clock != NULL ? g_ascii_strtoll(clock, NULL, 10) : 0;
}

instant state_now(const state_file *file)
{
    return MAX(last_commit(file), g_get_real_time());
}

static bool open_server(connection *self, store_location where, bool writes, GError **error)
{
    kubeconfig *config = kubeconfig_load(where.kubeconfig, error);
    if (config == NULL)
        return false;
    if (self->namespace == NULL && !where.all_namespaces)
        self->namespace = config->namespace != NULL ? config->namespace : "default";
    self->title = g_strdup_printf("API server %s (context %s)", config->server, config->context);
    self->address = g_strdup(config->server);
    self->kubeconfig = where.kubeconfig;
    self->http = real_http_new(self->events);
    self->objects = kube_store_new(self->events, self->http, config, (kube_options){!writes});
    return true;
}

static bool open_file(connection *self, const char *path, GError **error)
{
    self->state_path = path;
    self->file = state_file_open(path, STATE_READ, error);
    if (self->file == NULL)
        return false;
    self->title = state_title(path, state_file_setting(self->file, SETTING_CLOUD));
    self->objects = embedded_store_new(self->file, self->events, SPACE_OBJECTS, NULL, error);
    return self->objects != NULL;
}

connection *connection_open(store_location where, bool writes, GError **error)
{
    g_autoptr(connection) self = g_new0(connection, 1);
    self->events = real_loop_new();
    self->namespace = where.all_namespaces ? NULL : where.namespace;
    bool is_open = where.kubeconfig ? open_server(self, where, writes, error)
                                    : open_file(self, where.state_path, error);
    return is_open ? g_steal_pointer(&self) : NULL;
}

connection *connection_open_to_writer(const char *state_path, GError **error)
{
    mailbox_address to = {.state_path = state_path, .gives_up = is_interrupted};
    instant now = 0;
    if (!mailbox_read_clock(to, &now, error))
        return NULL;
    connection *self = g_new0(connection, 1);
    self->events = real_loop_new();
    self->state_path = state_path;
    self->objects = mailbox_store_new(self->events, to);
    self->clock_ahead = now - loop_now(self->events);
    self->history = history_writer_new(self->events, self->objects, 0);
    history_writer_shift_clock(self->history, self->clock_ahead);
    return self;
}

instant connection_now(const connection *self)
{
    return loop_now(self->events) + self->clock_ahead;
}

void connection_close(connection *self)
{
    if (self == NULL)
        return;
    history_writer_close(self->history);
    store_free(self->objects);
    command_lease_release(self->lease);
    state_file_close(self->file);
    http_client_free(self->http);
    loop_free(self->events);
    g_free(self->title);
    g_free(self->address);
    g_free(self->identity);
    g_free(self);
}

store *connection_new_store(const connection *self, bool writes, GError **error)
{
    kubeconfig *config = kubeconfig_load(self->kubeconfig, error);
    return config != NULL
               ? kube_store_new(self->events, self->http, config, (kube_options){!writes})
               : NULL;
}

/* JSON null if there is none. A user who may not read it can only be a manager's. */
static json_t *read_cluster_crd(connection *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *name = g_strconcat(cluster_kind.plural, ".", cluster_kind.group, NULL);
    store_request request = {.verb = STORE_GET, .kind = &crd_kind, .name = name};
    json_t *crd = store_call(self->events, self->objects, &request, &problem);
    if (error_is(problem, ERROR_NOT_FOUND) || error_is(problem, ERROR_FORBIDDEN))
        return json_null();
    if (crd == NULL)
        g_propagate_error(error, g_steal_pointer(&problem));
    return crd;
}

bool connection_find_installation(connection *self, GError **error)
{
    if (self->file != NULL)
        return true;
    json_auto_t *crd = read_cluster_crd(self, error);
    if (!crd_has_no_manager(crd))
        return crd != NULL;
    store_request request = {.verb = STORE_GET, .kind = &namespace_kind, .name = "kube-system"};
    json_auto_t *home = store_call(self->events, self->objects, &request, error);
    if (home == NULL || !no_manager_check_schemas(crd, error))
        return false;
    self->has_no_manager = true;
    self->identity = g_strdup(tree_string(home, "metadata.uid")); /* The same as a manager's. */
    self->objects = admitting_store_new(self->events, self->objects);
    return true;
}

bool connection_still_has_no_manager(connection *self, GError **error)
{
    json_auto_t *crd = read_cluster_crd(self, error);
    if (crd_has_no_manager(crd))
        return no_manager_check_schemas(crd, error);
    return crd != NULL &&
           fail(error, ERROR_CONFLICT, "a manager has been installed meanwhile; run this again");
}

bool connection_is_driven(const connection *self)
{
    if (self->file != NULL)
        return lock_is_held(self->state_path);
    return !self->has_no_manager || command_lease_is_in_use(self->events, self->objects);
}

instant connection_idle_since(const connection *self)
{
    if (self->file == NULL)
        return lease_idle_since(self->events, self->objects);
    if (lock_is_held(self->state_path))
        return 0;
    /* A run that changes nothing commits nothing. */
    return MAX(last_commit(self->file), lock_last_held(self->state_path));
}

void connection_announce(const connection *self, const reporter *output)
{
    output->notice(NOTICE_CONTEXT, "Using %s%s", self->title,
                   self->has_no_manager ? ", which has no manager" : "");
    const char *moved = self->file != NULL ? state_file_setting(self->file, SETTING_MOVED) : NULL;
    if (moved != NULL)
        output->notice(NOTICE_CAUTION, "Its objects were moved to %s; this is how they were then.",
                       moved);
}

bool connection_each(connection *self, const api_kind *kind, const char *name, object_visitor visit,
                     void *data, GError **error)
{
    store_request request = {STORE_LIST, kind, kind->cluster_scoped ? NULL : self->namespace, name};
    if (self->file != NULL)
        return embedded_scan(self->file, kind == &node_kind ? SPACE_WORKLOAD : SPACE_OBJECTS,
                             &request, visit, data, error);

    g_autofree char *selector = name != NULL ? g_strconcat("metadata.name=", name, NULL) : NULL;
    request.field_selector = selector;
    request.visit = visit;
    request.visit_data = data;
    json_auto_t *objects = store_call(self->events, self->objects, &request, error);
    tree_each(object, objects)
        visit(data, object);
    return objects != NULL;
}

const api_kind *kind_as_typed(const connection *self, const char *typed, GError **error)
{
    const api_kind *known = kind_by_alias(typed);
    if (known != NULL)
        return known;

    suggestion nearest = {.typed = typed};
    for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++)
        suggestion_offer(&nearest, (*kind)->plural);
    json_auto_t *stored = self->file != NULL ? state_file_kinds(self->file, SPACE_OBJECTS) : NULL;
    tree_each(entry, stored) {
        const api_kind *kind = kind_of(tree_string(entry, "group"), tree_string(entry, "kind"));
        if (kind_is_spelt(kind, typed))
            return kind;
        suggestion_offer(&nearest, kind->plural);
    }
    const char *dot = strchr(typed, '.');
    if (dot != NULL && g_ascii_isupper(*typed)) {
        g_autofree char *name = g_strndup(typed, (size_t)(dot - typed));
        return kind_of(dot + 1, name);
    }
    if (nearest.best != NULL)
        fail(error, ERROR_INVALID, "unknown kind '%s'; did you mean '%s'?", typed, nearest.best);
    else
        fail(error, ERROR_INVALID, "unknown kind '%s'; other people's are written as Kind.group",
             typed);
    return NULL;
}
