#include "app/kubernetes/move.h"

#include <string.h>

#include "api/admitted.h"
#include "api/core/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "app/history/writer.h"
#include "app/kubernetes/api_server.h"
#include "app/kubernetes/move_set.h"
#include "app/kubernetes/no_manager.h"
#include "app/secret_files.h"
#include "app/session.h"
#include "store/kube/kube_store.h"

/* Time for the manager's watches to show every moved object, as they are not ordered against each
 * other. */
#define SETTLING_TIME SECONDS(2)

typedef struct {
    move_options options;
    api_server *server;
    state_file *file;
    store *embedded;
    json_t *objects;
    json_t *new_uids; /* By old UID. */
    bool has_no_manager;
} move;

static void move_clear(move *self)
{
    json_decref(self->new_uids);
    json_decref(self->objects);
    store_free(self->embedded);
    state_file_close(self->file);
    api_server_close(self->server);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(move, move_clear)

static bool is_cluster(const json_t *object)
{
    return kind_of_object(object) == &cluster_kind;
}

static bool find_copy(const move *self, const json_t *object, json_t **copy, GError **error)
{
    g_autoptr(GString) path = path_of_object(object, true, NULL);
    return api_server_find(self->server, path->str, copy, error);
}

static bool is_our_copy(const json_t *copy, const json_t *object)
{
    return g_strcmp0(annotation_of(copy, ANNOTATION_STORE_IDENTITY),
                     annotation_of(object, ANNOTATION_STORE_IDENTITY)) == 0;
}

static bool patch(const move *self, const json_t *object, const char *subresource,
                  const json_t *body, GError **error)
{
    g_autoptr(GString) path = path_of_object(object, true, subresource);
    kube_path_add(path, "fieldManager", FIELD_MANAGER);
    json_auto_t *stored = kube_client_fetch(
        self->server->client, &(kube_request){"PATCH", path->str, body, MERGE_PATCH}, error);
    return stored != NULL;
}

/* Opening */

static bool open_file(move *self, GError **error)
{
    self->file = state_file_open(self->options.state_path, STATE_REMAINS, error);
    if (self->file == NULL)
        return false;
    const char *moved = state_file_setting(self->file, SETTING_MOVED);
    if (moved != NULL)
        return g_str_equal(moved, kube_client_config(self->server->client)->server) ||
               fail(error, ERROR_CONFLICT, "this fleet was already moved to %s", moved);
    if (g_strcmp0(state_file_setting(self->file, SETTING_CLOUD), "simulated") == 0)
        return fail(error, ERROR_INVALID,
                    "this fleet is simulated, and a manager would build it in the real cloud");
    state_file_close(self->file);
    self->file = state_file_open(self->options.state_path, STATE_WRITE, error);
    return self->file != NULL;
}

static bool find_installation(move *self, GError **error)
{
    json_auto_t *crd = NULL;
    if (!api_server_find_crd(self->server, &cluster_kind, &crd, error))
        return false;
    self->has_no_manager = crd_has_no_manager(crd);
    return !self->has_no_manager || no_manager_check_schemas(crd, error);
}

static bool load(move *self, GError **error)
{
    loop *events = self->server->events;
    secret_source secrets = secret_files(self->options.at_hand);
    self->embedded = embedded_store_new(self->file, events, SPACE_OBJECTS, &secrets, error);
    if (self->embedded == NULL || !secret_files_check(events, self->embedded, secrets, error))
        return false;
    self->objects = move_set_load(events, self->embedded, secrets,
                                  state_file_setting(self->file, SETTING_IDENTITY),
                                  self->options.output, error);
    tree_each(object, self->has_no_manager ? self->objects : NULL)
        admitted_record(object);
    return self->objects != NULL;
}

/* Checks that come before the state file is retired */

/* A cluster or cloud that only the manager can reach is left for it to check. */
static bool verify_fleet(const move *self, GError **error)
{
    state_file *copy = state_file_open(self->options.state_path, STATE_COPY, error);
    session_options options = {.only_reads = true,
                               .secrets = secret_files(self->options.at_hand),
                               .workload_kubeconfig = self->options.workload_kubeconfig};
    g_autoptr(session) checking = copy != NULL ? session_open(copy, options, error) : NULL;
    g_autoptr(GError) problem = NULL;
    if (checking == NULL ||
        (session_check(checking, &problem) && session_verify(checking, &problem)))
        return checking != NULL;
    if (error_is(problem, ERROR_CONFLICT) || self->options.workload_kubeconfig != NULL)
        return fail(error, problem->code, "%s", problem->message);
    self->options.output->notice(
        NOTICE_CAUTION, "The %s will check the fleet, as that cannot be done from here: %s",
        self->has_no_manager ? "next apply" : "manager", problem->message);
    return true;
}

static bool provide_kind(const move *self, const json_t *object, GError **error)
{
    const api_kind *kind = kind_of_object(object);
    json_auto_t *crd = NULL;
    if (is_data_kind(kind))
        return true;
    if (!api_server_find_crd(self->server, kind, &crd, error))
        return false;
    if (crd != NULL)
        return true;
    crd = move_set_open_crd(object);
    if (crd == NULL)
        return fail(error, ERROR_NO_SUCH_KIND,
                    "the cluster has no CRD for %s: run `drover install`, or install its provider",
                    kind->name);
    return api_server_put(self->server, WRITE_CREATE, crd, error) &&
           api_server_await_crd(self->server, crd, error);
}

static bool is_first(json_t *seen, const char *key)
{
    return key != NULL && !json_object_get(seen, key) && !json_object_set(seen, key, json_true());
}

/* Fleets may share a Secret, a ConfigMap or an identity, if they agree on it. */
static bool can_share(const json_t *copy, const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    return (is_data_kind(kind) || kind->cluster_scoped) &&
           tree_equal(tree_get(copy, "data"), tree_get(object, "data")) &&
           tree_equal(tree_get(copy, "spec"), tree_get(object, "spec"));
}

static bool rehearse(const move *self, const json_t *object, GError **error)
{
    json_auto_t *copy = NULL, *unpacked = move_set_unpack(object, NULL);
    if (!find_copy(self, object, &copy, error))
        return false;
    if (copy != NULL && (is_our_copy(copy, object) || can_share(copy, object)))
        return true;
    return api_server_dry_run(self->server, WRITE_CREATE, unpacked, error);
}

static bool prepare(const move *self, GError **error)
{
    json_auto_t *kinds = json_object(), *namespaces = json_object();
    tree_each(object, self->objects) {
        const char *namespace = tree_string(object, "metadata.namespace");
        if ((is_first(kinds, tree_string(object, "kind")) && !provide_kind(self, object, error)) ||
            (is_first(namespaces, namespace) &&
             !api_server_ensure_namespace(self->server, namespace, error)) ||
            !rehearse(self, object, error))
            return false;
    }
    return true;
}

/* Moving */

/* A kind without the status subresource took its status when it was created. */
static bool carry_status(const move *self, const json_t *object, const json_t *copy, GError **error)
{
    json_t *status = tree_get(object, "status");
    if (status == NULL || tree_equal(status, tree_get(copy, "status")))
        return true;
    json_auto_t *body = json_pack("{sO}", "status", status);
    g_autoptr(GError) cause = NULL;
    return patch(self, object, "status", body, &cause) || error_is(cause, ERROR_NOT_FOUND) ||
           error_is(cause, ERROR_NO_SUCH_KIND) || fail(error, cause->code, "%s", cause->message);
}

static bool carry(const move *self, const json_t *object, GError **error)
{
    json_auto_t *copy = NULL, *unpacked = move_set_unpack(object, self->new_uids);
    if (!find_copy(self, object, &copy, error))
        return false;
    if (copy == NULL &&
        (copy = api_server_write(self->server, WRITE_CREATE, unpacked, error)) == NULL)
        return false;
    json_object_set(self->new_uids, tree_string(object, "metadata.uid"),
                    tree_get(copy, "metadata.uid"));
    return !is_our_copy(copy, object) || carry_status(self, object, copy, error);
}

static bool carry_all(const move *self, bool only_clusters, GError **error)
{
    tree_each(object, self->objects) {
        if ((!only_clusters || is_cluster(object)) && !carry(self, object, error))
            return false;
    }
    return true;
}

/* A failure is only a warning, as the state file can still be read. */
static void carry_history(const move *self)
{
    loop *events = self->server->events;
    kubeconfig *config = kubeconfig_load(self->options.target_kubeconfig, NULL);
    if (config == NULL)
        return;
    g_autoptr(store) target = kube_store_new(events, self->server->http, config, (kube_options){0});
    g_autoptr(history_writer) history = history_writer_new(events, target, 0);
    history_copy(history, self->embedded);
}

/* Counts the Clusters that are paused for the move, and with `release`, restores their
 * spec.paused. */
static int held_clusters(const move *self, bool release, GError **error)
{
    int held = 0;
    tree_each(object, self->objects) {
        json_auto_t *copy = NULL;
        if (is_cluster(object) && !find_copy(self, object, &copy, error))
            return -1;
        const char *before = annotation_of(copy, ANNOTATION_MOVING);
        if (before == NULL)
            continue;
        held++;
        json_auto_t *body =
            json_pack("{s{s{sn}} s{so}}", "metadata", "annotations", ANNOTATION_MOVING, "spec",
                      "paused", g_str_equal(before, "paused") ? json_true() : json_null());
        if (release && !patch(self, object, NULL, body, error))
            return -1;
    }
    return held;
}

static int count_of(const move *self, const api_kind *kind)
{
    int count = 0;
    tree_each(object, self->objects)
        count += kind_of_object(object) == kind;
    return count;
}

/* Once any Cluster runs, the file is out of date, and nothing more may be copied from it. */
static bool finish(const move *self, GError **error)
{
    int held = held_clusters(self, false, error);
    if (held == 0)
        return fail(error, ERROR_CONFLICT, "this fleet was already moved to %s",
                    state_file_setting(self->file, SETTING_MOVED));
    if (held > 0 && (held < count_of(self, &cluster_kind) || carry_all(self, false, error))) {
        carry_history(self);
        g_usleep(SETTLING_TIME);
        if (held_clusters(self, true, error) >= 0)
            return true;
    }
    g_prefix_error(error, "the fleet is safe but paused; run this again to finish: ");
    return false;
}

bool move_fleet(move_options options, GError **error)
{
    g_auto(move) self = {options, api_server_open(options.target_kubeconfig, error),
                         .new_uids = json_object()};
    if (self.server == NULL || !open_file(&self, error) || !find_installation(&self, error) ||
        !load(&self, error))
        return false;

    const char *server = kube_client_config(self.server->client)->server;
    bool has_begun = state_file_setting(self.file, SETTING_MOVED) != NULL;
    if (!has_begun &&
        !(verify_fleet(&self, error) && prepare(&self, error) && carry_all(&self, true, error) &&
          state_file_set(self.file, SETTING_MOVED, server, error))) {
        if (strstr((*error)->message, "failed calling webhook") != NULL)
            g_prefix_error(error, "is the manager running?\n");
        g_prefix_error(error, "the fleet stays in its state file: ");
        return false;
    }
    if (!finish(&self, error))
        return false;
    tree_each(object, self.has_no_manager ? NULL : self.objects) {
        if (is_cluster(object))
            warn_if_manager_cannot_reach(self.server, object, options.output);
    }
    options.output->notice(
        NOTICE_SUCCESS,
        "Moved %zu objects, %d of them Machines, to %s. The state file can now only be read.",
        json_array_size(self.objects), count_of(&self, &machine_kind), server);
    return true;
}
