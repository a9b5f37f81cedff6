#include "providers/azure/api/future.h"

#include <string.h>

#include "providers/azure/api/kinds.h"

#define FUTURES "status.longRunningOperationStates"

static json_t *decode(arena *memory, const char *data)
{
    gsize length = 0;
    g_autofree char *standard = g_strdelimit(g_strdelimit(g_strdup(data), "-", '+'), "_", '/');
    g_autofree char *text = (char *)g_base64_decode(standard, &length);
    json_t *decoded = arena_tree(memory, tree_parse(text, length, NULL));

    /* Upstream before v1.11 stored an AutoRest future, and not the Go SDK's token. */
    const char *url = tree_string(decoded, "pollingURI");
    if (url == NULL)
        return tree_get(decoded, "token");
    const char *kind = tree_is(decoded, "pollingMethod", "Location") ? "locURL" : "asyncURL";
    return arena_tree(memory,
                      json_pack("{ss ss*}", kind, url, "method", tree_string(decoded, "method")));
}

static const char *service_of(const object_meta *object)
{
    if (object->kind == &azure_managed_pool_kind)
        return "agentpools";
    if (object->kind == &azure_machine_kind)
        return "virtualmachine";
    return object->kind == &azure_pool_machine_kind ? "scalesetvms" : "scalesets";
}

azure_future azure_future_get(arena *memory, const object_meta *object)
{
    /* A copy, as the caller may replace the entry. */
    const json_t *entry = arena_tree(
        memory,
        tree_copy(tree_find(tree_get(object->tree, FUTURES), "serviceName", service_of(object))));
    const char *data = tree_string(entry, "data");
    return (azure_future){tree_string(entry, "name"), tree_string(entry, "resourceGroup"),
                          tree_string(entry, "type"), data != NULL ? decode(memory, data) : NULL};
}

/* The Go SDK's name for the response, which upstream checks. */
static json_t *response_type(const object_meta *object, azure_future future)
{
    const char *client =
        object->kind == &azure_managed_pool_kind ? "AgentPools" : "VirtualMachineScaleSets";
    bool is_uniform = future.name[strspn(future.name, G_CSET_DIGITS)] == '\0';
    if (object->kind == &azure_pool_machine_kind)
        client = is_uniform ? "VirtualMachineScaleSetVMs" : "VirtualMachines";
    if (object->kind == &azure_machine_kind)
        client = "VirtualMachines";
    return json_sprintf("%sClient%sResponse", client,
                        g_str_equal(future.type, "DELETE") ? "Delete" : "CreateOrUpdate");
}

static char *encode(const object_meta *object, azure_future future)
{
    json_auto_t *data =
        json_pack("{so s{ss ss ss ss ss ss}}", "type", response_type(object, future), "token",
                  "asyncURL", "", "locURL", "", "origURL", "", "method", future.type, "finalState",
                  "", "state", "InProgress");
    json_object_update(tree_get(data, "token"), future.token);
    g_autofree char *text = tree_dump(data);
    char *standard = g_base64_encode((const guchar *)text, strlen(text));
    return g_strdelimit(g_strdelimit(standard, "+", '-'), "/", '_');
}

void azure_future_set(object_meta *object, azure_future future)
{
    json_auto_t *entries = json_array();
    tree_each(entry, tree_get(object->tree, FUTURES)) {
        if (!tree_is(entry, "serviceName", service_of(object)))
            json_array_append(entries, entry);
    }
    if (future.token != NULL) {
        g_autofree char *data = encode(object, future);
        json_array_append_new(entries,
                              json_pack("{ss ss ss ss* ss}", "type", future.type, "serviceName",
                                        service_of(object), "name", future.name, "resourceGroup",
                                        future.group, "data", data));
    }
    tree_set(object->tree, FUTURES, json_array_size(entries) > 0 ? json_incref(entries) : NULL);
}
