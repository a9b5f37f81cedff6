#include "app/kubernetes/dry_run.h"

#include <string.h>

/* The server checks nothing in a namespace that has yet to be made, so this one stands in. */
#define STAND_IN "default"

/* Some refusals are only for the lack of an object that the installation writes earlier: the role
 * of a binding, or the quota for the Pods' priority class. */
static bool needs_earlier_object(const GError *refusal)
{
    return error_is(refusal, ERROR_NOT_FOUND) ||
           strstr(refusal->message, "insufficient quota to match these scopes") != NULL;
}

static bool check_object(api_server *server, write_mode mode, const json_t *object,
                         GString *refusals, GError **error)
{
    const char *namespace = tree_string(object, "metadata.namespace");
    bool has_namespace = true;
    if (namespace != NULL && !api_server_has_namespace(server, namespace, &has_namespace, error))
        return false;
    json_auto_t *placed = tree_draft(object);
    if (!has_namespace)
        tree_set_string(placed, "metadata.namespace", STAND_IN);

    g_autoptr(GError) refusal = NULL;
    if (api_server_dry_run(server, mode, placed, &refusal) || needs_earlier_object(refusal))
        return true;
    g_string_append_printf(refusals, "\n%s", refusal->message);
    if (!has_namespace)
        g_string_append_printf(refusals, " (create the namespace %s to have it checked there)",
                               namespace);
    return true;
}

/* A Deployment is accepted even where its Pods are not. Their ServiceAccount may not exist yet. */
static json_t *pod_of(const json_t *deployment)
{
    json_t *pod = tree_copy(tree_get(deployment, "spec.template"));
    tree_set_string(pod, "apiVersion", "v1");
    tree_set_string(pod, "kind", "Pod");
    tree_set_string(pod, "metadata.namespace", tree_string(deployment, "metadata.namespace"));
    tree_set_string(pod, "metadata.name", tree_string(deployment, "metadata.name"));
    tree_set_string(pod, "spec.serviceAccountName", "default");
    return pod;
}

bool dry_run_installation(api_server *server, const json_t *objects, const json_t *crds,
                          GError **error)
{
    g_autoptr(GString) refusals = g_string_new(NULL);
    tree_each(object, objects) {
        json_auto_t *pod = tree_is(object, "kind", "Deployment") ? pod_of(object) : NULL;
        if (!check_object(server, WRITE_APPLY, object, refusals, error) ||
            (pod != NULL && !check_object(server, WRITE_CREATE, pod, refusals, error)))
            return false;
    }
    tree_each(crd, crds) {
        if (!check_object(server, write_mode_of_crd(crd), crd, refusals, error))
            return false;
    }
    return refusals->len == 0 ||
           fail(error, ERROR_INVALID, "the API server would refuse these:%s", refusals->str);
}
