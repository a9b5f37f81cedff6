#include "store/kube/verbs.h"

#include "store/kube/pager.h"

typedef struct {
    json_t *items;
    object_visitor visit;
    void *visit_data;
    completion done;
} whole_list;

static void on_page(void *data, json_t *items, G_GNUC_UNUSED bool first)
{
    const whole_list *list = data;
    tree_each(item, items) {
        if (list->visit != NULL)
            list->visit(list->visit_data, item);
        else
            json_array_append(list->items, item);
    }
}

static void on_listed(void *data, G_GNUC_UNUSED json_t *version, const GError *error)
{
    g_autofree whole_list *list = data;
    complete(list->done, error == NULL ? list->items : NULL, error);
    json_decref(list->items);
}

static void list_all(kube_client *client, kube_resource resource, const store_request *request,
                     completion done)
{
    g_autoptr(GString) path = kube_path(resource, request->namespace, NULL, NULL);
    kube_path_add(path, "fieldSelector", request->field_selector);
    kube_path_add(path, "labelSelector", request->label_selector);
    whole_list *list = g_new(whole_list, 1);
    *list = (whole_list){json_array(), request->visit, request->visit_data, done};
    kube_pager_start(client, &(kube_list){resource, path->str, .on_page = on_page},
                     (completion){on_listed, list});
}

/* The default propagation policy is Background. webhook/drain_guard.c relies on none being sent. */
static json_t *delete_options(const store_request *request)
{
    json_t *options = json_object();
    if (!kube_is_stand_in_uid(request->uid))
        tree_set_string(options, "preconditions.uid", request->uid);
    if (request->grace_seconds > 0)
        tree_set(options, "gracePeriodSeconds", json_integer(request->grace_seconds));
    return options;
}

static json_t *body_of(kube_resource resource, const store_request *request)
{
    json_t *body = NULL;
    switch (request->verb) {
    case STORE_CREATE:
        body = json_copy(request->body);
        kube_resource_stamp(resource, body);
        return body;
    case STORE_DELETE:
        return delete_options(request);
    case STORE_EVICT:
        return json_pack("{ss ss s{ss} so}", "apiVersion", "policy/v1", "kind", "Eviction",
                         "metadata", "name", request->name, "deleteOptions",
                         delete_options(request));
    default:
        if (!kube_is_stand_in_uid(tree_string(request->body, "metadata.uid")))
            return json_incref(request->body);
        body = tree_draft(request->body);
        tree_set(body, "metadata.uid", NULL);
        return body;
    }
}

static void on_object(void *data, json_t *object, const GError *error)
{
    g_autofree completion *done = data;
    if (error == NULL)
        kube_ensure_uid(object);
    complete(*done, object, error);
}

void kube_perform(kube_client *client, kube_resource resource, const store_request *request,
                  completion done)
{
    static const struct {
        const char *method, *subresource, *content_type, *field_manager;
        kube_reply reply;
    } verbs[] = {
        [STORE_GET] = {"GET"},
        [STORE_CREATE] = {"POST", NULL, NULL, FIELD_MANAGER},
        [STORE_PATCH] = {"PATCH", NULL, MERGE_PATCH, FIELD_MANAGER},
        [STORE_PATCH_STATUS] = {"PATCH", "status", MERGE_PATCH, FIELD_MANAGER},
        [STORE_DELETE] = {"DELETE", .reply = REPLY_UNWANTED},
        [STORE_EVICT] = {"POST", "eviction", .reply = REPLY_UNWANTED},
    };
    store_verb verb = request->verb;
    if (verb == STORE_LIST) {
        list_all(client, resource, request, done);
        return;
    }
    const char *name = verb == STORE_CREATE ? NULL : request->name;
    g_autoptr(GString) path =
        kube_path(resource, request->namespace, name, verbs[verb].subresource);
    kube_path_add(path, "fieldManager", verbs[verb].field_manager);
    json_auto_t *body = body_of(resource, request);
    bool is_brief = request->metadata_suffices && verbs[verb].reply == REPLY_OBJECT;
    kube_request call = {verbs[verb].method,
                         path->str,
                         body,
                         verbs[verb].content_type,
                         .accept = is_brief ? ACCEPT_METADATA : NULL,
                         .impatient = verb == STORE_EVICT, /* Its 429 is a budget's answer. */
                         .reply = verbs[verb].reply};
    kube_client_send(client, &call, (completion){on_object, g_memdup2(&done, sizeof done)});
}
