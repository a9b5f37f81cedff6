/* drover install */
#include <string.h>

#include "api/core/contract.h"
#include "api/core/kinds.h"
#include "api/meta.h"
#include "api/rules.h"
#include "app/clients.h"
#include "app/command_lease.h"
#include "app/kubernetes/dry_run.h"
#include "app/kubernetes/installation.h"
#include "app/kubernetes/inventory.h"
#include "app/kubernetes/no_manager.h"
#include "app/kubernetes/rbac.h"
#include "app/kubernetes/takeover.h"
#include "base/nonempty.h"
#include "base/yaml.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"
#include "webhook/certificate.h"
#include "webhook/endpoint.h"

static struct {
    char *kubeconfig, *image, *webhook_url, *api_versions;
    gboolean print, all_crds, dry_run, no_manager, print_rbac;
} options;

static const GOptionEntry own_options[] = {
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &options.kubeconfig,
     "The cluster to install in (default: kubectl's)", "FILE"},
    {"image", 0, 0, G_OPTION_ARG_STRING, &options.image,
     "Run the manager in the cluster, from this image", "REF"},
    {"webhook-url", 0, 0, G_OPTION_ARG_STRING, &options.webhook_url,
     "Where the API server reaches a manager that you run yourself", "URL"},
    {"no-manager", 0, 0, G_OPTION_ARG_NONE, &options.no_manager,
     "Install only the CRDs: each command then runs the controllers"},
    {"api-versions", 0, 0, G_OPTION_ARG_STRING, &options.api_versions,
     "Serve these, and each kind's stored version (default: all but a Machine's v1alpha4)", "LIST"},
    {"print", 0, 0, G_OPTION_ARG_NONE, &options.print, "Print the objects and change nothing"},
    {"all-crds", 0, 0, G_OPTION_ARG_NONE, &options.all_crds,
     "With --print and no --kubeconfig: no other Cluster API provider is in the cluster"},
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &options.dry_run,
     "Make every check and change nothing; upstream may still be running"},
    {"print-rbac", 0, 0, G_OPTION_ARG_NONE, &options.print_rbac,
     "With --no-manager: print the roles for planning and applying in namespace -n"},
    {0},
};

/* Options */

static bool is_known_version(const char *name)
{
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        const api_version *version = rules_version(*rules, name);
        if (version != NULL && !version->file_only)
            return true;
    }
    return false;
}

static bool check_no_manager_options(GError **error)
{
    if (options.image != NULL || options.webhook_url != NULL || options.api_versions != NULL ||
        chosen_scope.controllers != NULL)
        return fail(error, ERROR_INVALID,
                    "--image, --webhook-url, --api-versions and --controllers need a manager");
    if (chosen_scope.namespace != NULL && !options.print_rbac)
        return fail(error, ERROR_INVALID, "with --no-manager, --namespace is for --print-rbac");
    return scope_check(&chosen_scope, error);
}

static bool check_options(GStrv versions, GError **error)
{
    if (options.dry_run && (options.print || options.print_rbac))
        return fail(error, ERROR_INVALID, "--dry-run does not go with --print or --print-rbac");
    if (options.all_crds && (!options.print || options.kubeconfig != NULL))
        return fail(error, ERROR_INVALID,
                    "--all-crds is for --print without --kubeconfig; given a cluster, drover "
                    "finds out which CRDs it lacks");
    if (options.no_manager)
        return check_no_manager_options(error);
    if (options.print_rbac)
        return fail(error, ERROR_INVALID, "--print-rbac is for --no-manager; try --print");
    if (options.image != NULL && options.webhook_url != NULL)
        return fail(error, ERROR_INVALID, "give --image or --webhook-url, not both");
    if (options.image == NULL && options.webhook_url == NULL && !options.print)
        return fail(error, ERROR_INVALID,
                    "say where the manager runs: --image in the cluster, or --webhook-url outside; "
                    "or give --no-manager");
    if (options.image != NULL && !g_regex_match_simple("^[!-~]+\\z", options.image, 0, 0))
        return fail(error, ERROR_INVALID, "--image: expected a reference such as NAME:TAG");
    if (options.webhook_url != NULL &&
        !g_regex_match_simple("^https://([\\w.-]+|\\[[0-9a-fA-F:]+\\])(:\\d{1,5})?(/[\\w./-]*)?\\z",
                              options.webhook_url, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID, "--webhook-url: expected https://HOST:PORT");
    for (char **version = versions; version != NULL && *version != NULL; version++) {
        if (!is_known_version(*version))
            return fail(error, ERROR_INVALID, "--api-versions: no kind has a version \"%s\"",
                        *version);
    }
    return scope_check(&chosen_scope, error);
}

/* Which CRDs become drover's */

/* The kind that a template without a controller is for, as their CRDs go together; else `kind`. */
static const api_kind *reconciled_kind(const api_kind *kind)
{
    g_autoptr(arena) memory = arena_new();
    object_ref template = {kind->group, kind->name, ""};
    return controller_for(kind) == NULL ? ref_kind(ref_to_clone(memory, template, "")) : kind;
}

static bool may_take_over(const api_kind *kind)
{
    if (is_core_kind(kind))
        return chosen_scope.namespace == NULL && scope_includes(&chosen_scope, kind);
    /* A kind that drover only reads, such as an infrastructure cluster, stays with its provider. */
    kind = reconciled_kind(kind);
    return controller_for(kind) != NULL && scope_names(&chosen_scope, kind);
}

static bool is_needed(const api_kind *kind)
{
    return controller_for(kind) != NULL ? scope_includes(&chosen_scope, kind)
                                        : scope_includes_provider(&chosen_scope, kind);
}

static bool is_blind(const api_server *server)
{
    return server == NULL && !options.all_crds;
}

/* Fills `kinds` with those whose CRDs are to be written, and `existing` with their present CRDs.
 * Without a server to ask, every CRD is assumed to be another program's, or with --all-crds to be
 * absent. */
static bool choose_kinds(api_server *server, GPtrArray *kinds, json_t *existing,
                         takeover_obstacles *obstacles, GError **error)
{
    bool takes_core = false, has_core = false;
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        const api_kind *kind = (*rules)->kind;
        json_auto_t *crd = NULL;
        if (server != NULL && !api_server_find_crd(server, kind, &crd, error))
            return false;
        bool is_foreign =
            is_blind(server) || (crd != NULL && !crd_is_ours(crd) && !crd_has_no_manager(crd));
        has_core |= kind == &cluster_kind && crd_is_ours(crd);
        if (is_foreign ? may_take_over(kind) : crd != NULL || is_needed(kind)) {
            g_ptr_array_add(kinds, (void *)kind);
            json_object_set(existing, kind->name, crd);
            takes_core |= is_foreign && is_core_kind(kind);
            if (is_foreign && crd != NULL && !is_core_kind(kind) &&
                !takeover_check_provider(server, kind, obstacles, error))
                return false;
        } else if (crd != NULL && !is_core_kind(kind) && controller_for(kind) != NULL &&
                   chosen_scope.controllers == NULL) {
            say_line(stderr, TONE_PLAIN,
                     "Leaving %s to whoever installed it; --controllers takes it.", kind->name);
        }
    }
    /* An upgrade can take over more kinds, and leaves no ClusterClass worse off than it was. */
    return server == NULL || !takes_core ||
           ((has_core || takeover_check_classes(server, obstacles, error)) &&
            takeover_check_core(server, obstacles, error));
}

static json_t *make_crds(const installation *wanted, const json_t *existing,
                         takeover_obstacles *obstacles)
{
    json_t *crds = json_array();
    array_each(const api_kind, kind, wanted->kinds) {
        json_t *crd = installation_crd(wanted, kind), *old = json_object_get(existing, kind->name);
        json_array_append_new(crds, crd);
        g_autoptr(GError) misfit = NULL;
        if (old != NULL && !takeover_adapt(crd, old, &misfit))
            g_string_append_printf(obstacles->lasting, "\n%s", misfit->message);
        annotate(crd, ANNOTATION_NO_MANAGER, NULL);
    }
    return crds;
}

/* A dry run is made while the other manager runs, so that is no obstacle to it. */
static bool check_obstacles(const takeover_obstacles *found, GError **error)
{
    const char *running = options.dry_run ? "" : found->while_running->str;
    const char *hint = found->is_of_core ? "\nTo run beside upstream instead, give --namespace, or "
                                           "--controllers without the core."
                                         : "";
    return (found->lasting->len == 0 && *running == '\0') ||
           fail(error, ERROR_CONFLICT, "cannot take over, so nothing was changed:%s%s%s",
                found->lasting->str, running, hint);
}

/* Printing */

static void print_objects(const json_t *objects)
{
    static const char *const server_fields[] = {"uid", "resourceVersion", "generation",
                                                "creationTimestamp"};
    tree_each(object, objects) {
        for (size_t i = 0; i < G_N_ELEMENTS(server_fields); i++)
            json_object_del(tree_get(object, "metadata"), server_fields[i]);
        g_autofree char *text = yaml_dump(object);
        printf("---\n%s", text);
    }
}

/* Writing */

/* Sets `*secret` only if it must be written. */
static bool prepare_certificate(api_server *server, installation *wanted, json_t **secret,
                                GError **error)
{
    json_auto_t *stored = NULL, *client = installation_client(wanted, PATH_ADMIT);
    if (!api_server_find(server, WEBHOOK_SECRET_PATH, &stored, error))
        return false;
    g_autofree char *host = webhook_host(client);
    if (host == NULL)
        return fail(error, ERROR_INVALID, "--webhook-url: expected https://HOST:PORT");
    g_auto(keyring) ring = keyring_read(stored);
    if (keyring_repair(&ring, host, loop_now(server->events)))
        *secret = keyring_secret(&ring);
    wanted->ca_bundle = keyring_bundle(&ring);
    return true;
}

static bool write_all(api_server *server, const json_t *objects, const json_t *crds, GError **error)
{
    tree_each(object, objects) {
        if (!api_server_put(server, WRITE_APPLY, object, error))
            return false;
    }
    tree_each(crd, crds) {
        if (!api_server_put(server, write_mode_of_crd(crd), crd, error))
            return false;
    }
    tree_each(crd, crds) {
        if (!api_server_await_crd(server, crd, error))
            return false;
    }
    return true;
}

/* `remaining` is what has yet to be stopped. */
static bool check_all(api_server *server, const json_t *objects, const json_t *crds,
                      const char *remaining, GError **error)
{
    if (!dry_run_installation(server, objects, crds, error))
        return false;
    g_autofree char *title = api_server_title(server);
    say_line(stdout, TONE_GOOD, "drover %s can be installed in %s. Nothing was changed.",
             DROVER_VERSION, title);
    g_auto(GStrv) lines = g_strsplit(remaining, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say_line(stdout, TONE_PLAIN, "%s", line == lines ? "Before you install it:" : *line);
    return true;
}

static void report(const api_server *server, const installation *wanted, const json_t *crds)
{
    g_autofree char *title = api_server_title(server);
    say_line(stdout, TONE_GOOD, "Installed drover %s with %zu CRDs in %s.", DROVER_VERSION,
             json_array_size(crds), title);
    if (wanted->image != NULL) {
        printf("Follow it with: kubectl -n " SYSTEM_NAMESPACE
               " rollout status deployment/drover\n");
        return;
    }
    printf("Now run `drover manager");
    if (chosen_scope.controllers != NULL)
        printf(" --controllers %s", chosen_scope.controllers);
    if (chosen_scope.namespace != NULL)
        printf(" --namespace %s", chosen_scope.namespace);
    printf("` where the API server reaches it as %s.\n", wanted->webhook_url);
}

static bool install(api_server *server, installation *wanted, GError **error)
{
    bool only_prints = server == NULL || options.print;
    json_auto_t *existing = json_object(), *secret = NULL;
    g_auto(takeover_obstacles) obstacles = takeover_obstacles_new();
    if (!choose_kinds(server, wanted->kinds, existing, &obstacles, error) ||
        (!only_prints && !prepare_certificate(server, wanted, &secret, error)))
        return false;
    json_auto_t *crds = make_crds(wanted, existing, &obstacles);
    json_auto_t *objects = installation_objects(wanted);
    bool is_core = g_ptr_array_find(wanted->kinds, &cluster_kind, NULL);
    if (!check_obstacles(&obstacles, error) || !rbac_add(server, wanted, objects, error) ||
        (!is_blind(server) && !installation_add_open_crds(server, &chosen_scope, crds, error)) ||
        (is_core && !inventory_add_crd(server, crds, error)))
        return false;
    if (is_blind(server))
        say_wrapped(stderr, TONE_BUSY, "",
                    "This leaves out the CRDs that another provider may own, such as those of a "
                    "cloud's clusters. To print the missing ones, give --kubeconfig, or if the "
                    "cluster has no other provider, --all-crds.");
    if (only_prints) {
        print_objects(crds);
        print_objects(objects);
        return true;
    }
    if (secret != NULL)
        json_array_insert(objects, 1, secret); /* After its Namespace. */
    if (options.dry_run)
        return check_all(server, objects, crds, obstacles.while_running->str, error);

    /* No command may be running the controllers while the store becomes a manager's. */
    g_autoptr(command_lease) lease = NULL;
    if (crd_has_no_manager(json_object_get(existing, cluster_kind.name))) {
        lease = command_lease_take(server->events, server->http, options.kubeconfig, WHEN_HELD_FAIL,
                                   &console, error);
        if (lease == NULL || !no_manager_hand_over(server, options.kubeconfig, &console, error))
            return false;
    }
    const char *namespace = chosen_scope.namespace;
    if ((namespace != NULL && !api_server_ensure_namespace(server, namespace, error)) ||
        !write_all(server, objects, crds, error) || !rbac_prune(server, objects, error) ||
        (is_core && !inventory_register(server, error)))
        return false;
    report(server, wanted, crds);
    return true;
}

static bool install_without_manager(api_server *server, GError **error)
{
    json_auto_t *crds = no_manager_crds(server, error), *objects = no_manager_objects();
    if (crds == NULL)
        return false;
    if (options.print) {
        print_objects(crds);
        print_objects(objects);
        return true;
    }
    if (options.dry_run)
        return check_all(server, objects, crds, "", error);
    if (!write_all(server, objects, crds, error))
        return false;
    g_autofree char *title = api_server_title(server);
    say_line(stdout, TONE_GOOD, "Installed %zu CRDs, and no manager, in %s.", json_array_size(crds),
             title);
    printf(
        "Give `drover plan` and `drover apply` that --kubeconfig. They run the controllers.\n"
        "For the rights that they need: drover install --no-manager --print-rbac -n NAMESPACE\n");
    return true;
}

static exit_status run(G_GNUC_UNUSED char **arguments, GError **error)
{
    g_auto(GStrv) versions =
        options.api_versions ? g_strsplit(options.api_versions, ",", -1) : NULL;
    if (!check_options(versions, error))
        return STATUS_USAGE;
    if (options.print_rbac) {
        json_auto_t *roles = no_manager_rbac(nonempty_or(chosen_scope.namespace, "default"));
        print_objects(roles);
        return STATUS_DONE;
    }
    bool is_offline = options.print && options.kubeconfig == NULL;
    g_autoptr(api_server) server = is_offline ? NULL : api_server_open(options.kubeconfig, error);
    if (server == NULL && !is_offline)
        return STATUS_FAILED;
    if (options.no_manager)
        return install_without_manager(server, error) ? STATUS_DONE : STATUS_FAILED;

    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    installation wanted = {options.image, options.webhook_url, &chosen_scope, versions, kinds};
    if (options.webhook_url == NULL && options.image == NULL)
        wanted.image = "drover:" DROVER_VERSION;
    while (options.webhook_url != NULL && g_str_has_suffix(options.webhook_url, "/"))
        *strrchr(options.webhook_url, '/') = '\0';
    bool installed = install(server, &wanted, error);
    g_free(wanted.ca_bundle);
    return installed ? STATUS_DONE : STATUS_FAILED;
}

const command install_command = {
    .name = "install",
    .summary = "Install the CRDs, webhooks, RBAC and manager in a Kubernetes cluster",
    .examples = "drover install --image registry.example/drover:" DROVER_VERSION "\n"
                "drover install --image registry.example/drover:" DROVER_VERSION " --dry-run\n"
                "drover install --no-manager --kubeconfig prod.kubeconfig\n"
                "drover install --webhook-url https://127.0.0.1:9443\n"
                "drover install --image registry.example/drover:" DROVER_VERSION
                " --controllers core,aws --print",
    .options = {own_options, scope_options},
    .run = run,
};
