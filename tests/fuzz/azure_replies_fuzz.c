/* Azure's replies, and the operations that are stored in a status. */
#include "providers/azure/api/future.h"
#include "providers/azure/client/catalogue.h"
#include "providers/azure/client/reply.h"
#include "providers/azure/client/target.h"
#include "providers/azure/client/throttle.h"
#include "sim/virtual_loop.h"
#include "target.h"

static void read_items(arena *memory, const json_t *body)
{
    json_t *all = arena_tree(memory, json_object());
    tree_each(item, tree_get(body, "value")) {
        azure_add_instance(all, item);
        azure_add_aks_node(all, item);
        azure_add_size(all, item);
    }
    tree_each_member(id, value, all)
        azure_provider_id(memory, id);
}

static void read_as_future(arena *memory, const uint8_t *bytes, size_t length)
{
    g_autofree char *data = g_base64_encode(bytes, length);
    json_t *object = json_pack("{s{s[{ss ss}]}}", "status", "longRunningOperationStates",
                               "serviceName", "data", data);
    azure_future_get(memory, &(object_meta){arena_tree(memory, object)});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const int statuses[] = {200, 202, 400, 404, 409, 429};
    g_autoptr(arena) memory = arena_new();
    g_autoptr(loop) events = virtual_loop_new(0, 1);
    g_autoptr(GString) text = g_string_new_len((const char *)bytes, (gssize)length);
    json_t *body = arena_tree(memory, tree_parse(text->str, text->len, NULL));
    azure_throttle throttle = {events, arena_tree(memory, json_object())};
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++) {
        g_autoptr(GError) error = NULL;
        http_response response = {statuses[i], tree_get(body, "headers"), text};
        g_assert(azure_accept(&response, &error) || g_utf8_validate(error->message, -1, NULL));
        json_decref(azure_read_progress(&response, i % 2));
        json_decref(azure_read_started("PUT", "/", &response));
        azure_throttle_learn(&throttle, "bucket", &response);
    }
    read_items(memory, body);
    read_as_future(memory, bytes, length);
    return 0;
}
