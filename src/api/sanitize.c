#include "api/sanitize.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"

void sanitize_forget_history(json_t *object)
{
    static const char *const learnt[] = {"status", "spec.providerID", "spec.providerIDList",
                                         "metadata.finalizers", "metadata.ownerReferences"};
    for (size_t i = 0; i < G_N_ELEMENTS(learnt); i++)
        tree_set(object, learnt[i], NULL);
    if (tree_get(object, "spec.template.spec.bootstrap.configRef") != NULL)
        tree_set(object, "spec.template.spec.bootstrap.dataSecretName", NULL);
    json_object_del(tree_get(object, "metadata.annotations"), ANNOTATION_STORE_IDENTITY);
    sanitize_forget_place(object);
}

void sanitize_forget_place(json_t *object)
{
    static const char *const records[] = {ANNOTATION_WORKLOAD_UID, ANNOTATION_CLOUD_ACCOUNT,
                                          ANNOTATION_STATE_SERIAL};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        json_object_del(tree_get(object, "metadata.annotations"), records[i]);
}

void sanitize_release(json_t *object)
{
    tree_set(object, "metadata.finalizers", NULL);
    const json_t *ready = tree_find(tree_get(object, "status.conditions"), "type", "Ready");
    bool is_done =
        tree_bool(object, "status.ready") || tree_get(object, "status.initialization") != NULL;
    if (!is_done && !tree_is(ready, "status", "True"))
        tree_set(object, "status.conditions", NULL);
}

bool sanitize_set_identity_aside(json_t *object, bool aside)
{
    const char *from = aside ? "spec.identityRef" : "metadata.identityRef";
    json_t *identity = json_incref(tree_get(object, from));
    tree_set(object, from, NULL);
    if (identity != NULL)
        tree_set(object, aside ? "metadata.identityRef" : "spec.identityRef", identity);
    return identity != NULL;
}

json_t *placeholder_new(const api_kind *kind, const char *namespace, const char *name)
{
    g_autofree char *api_version = kind_api_version(kind, kind->version ? kind->version : "v1");
    g_autofree char *title = g_strjoin("/", kind->group, kind->name, namespace, name, NULL);
    g_autofree char *uid = g_compute_checksum_for_string(G_CHECKSUM_SHA1, title, -1);
    json_t *object =
        json_pack("{ss ss s{ss ss ss si}}", "apiVersion", api_version, "kind", kind->name,
                  "metadata", "namespace", namespace, "name", name, "uid", uid, "generation", 1);
    if (kind == &secret_kind)
        tree_set_string(object, "stringData.value", "#cloud-config\n");
    return object;
}
