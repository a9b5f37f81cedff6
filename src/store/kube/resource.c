#include "store/kube/resource.h"

#include <string.h>

#include "base/digest.h"
#include "base/nonempty.h"

#define STAND_IN_PREFIX "no-uid-"

static void add_step(GString *path, const char *step)
{
    if (step == NULL || *step == '\0')
        return;
    g_string_append_c(path, '/');
    if (g_str_equal(step, ".") || g_str_equal(step, ".."))
        g_string_append(path, "%25"); /* A dot segment must not climb the path. */
    /* The server decodes a path before it splits it, so a slash is escaped twice. */
    size_t start = path->len;
    g_string_append_uri_escaped(path, step, NULL, false);
    for (const char *slash; (slash = strstr(path->str + start, "%2F")) != NULL;)
        g_string_insert(path, slash + 1 - path->str, "25");
}

GString *kube_path(kube_resource resource, const char *namespace, const char *name,
                   const char *subresource)
{
    const api_kind *kind = resource.kind;
    GString *path = g_string_new(*kind->group != '\0' ? "/apis" : "/api");
    add_step(path, kind->group);
    add_step(path, resource.version);
    if (!kind->cluster_scoped && namespace != NULL && *namespace != '\0') {
        add_step(path, "namespaces");
        add_step(path, namespace);
    }
    add_step(path, kind->plural);
    add_step(path, name);
    add_step(path, subresource);
    return path;
}

void kube_path_add(GString *path, const char *key, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_c(path, strchr(path->str, '?') != NULL ? '&' : '?');
    g_string_append_c(g_string_append(path, key), '=');
    g_string_append_uri_escaped(path, value, NULL, false);
}

void kube_resource_stamp(kube_resource resource, json_t *object)
{
    g_autofree char *api_version = kind_api_version(resource.kind, resource.version);
    if (!tree_is(object, "apiVersion", api_version))
        json_object_set_new(object, "apiVersion", json_string(api_version));
    if (!tree_is(object, "kind", resource.kind->name))
        json_object_set_new(object, "kind", json_string(resource.kind->name));
}

void kube_ensure_uid(json_t *object)
{
    const json_t *meta = tree_get(object, "metadata");
    if (nonempty_or(tree_string(meta, "uid"), NULL) != NULL || tree_string(meta, "name") == NULL)
        return;
    json_auto_t *identity = json_pack("[O? O? O?]", tree_get(meta, "namespace"),
                                      tree_get(meta, "name"), tree_get(meta, "creationTimestamp"));
    tree_set(object, "metadata.uid",
             json_sprintf(STAND_IN_PREFIX "%.16s", digest_of_tree(identity).text));
}

bool kube_is_stand_in_uid(const char *uid)
{
    return uid != NULL && g_str_has_prefix(uid, STAND_IN_PREFIX);
}
