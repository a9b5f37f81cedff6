#include "store/kube/pager.h"

/* A page of Machines takes about 3 MB as trees. */
#define PAGE_SIZE "100"

struct kube_pager {
    kube_client *client;
    kube_list list;
    char *path;
    kube_call *call;
    int pages;
    completion done;
};

static void on_reply(void *data, json_t *page, const GError *error);

static void pager_free(kube_pager *self)
{
    kube_call_cancel(&self->call);
    g_free(self->path);
    g_free(self);
}

static void request_page(kube_pager *self, const char *token)
{
    g_autoptr(GString) path = g_string_new(self->path);
    kube_path_add(path, "limit", self->list.version_only ? "1" : PAGE_SIZE);
    kube_path_add(path, "continue", token);
    kube_request request = {"GET", path->str,
                            .accept = self->list.metadata_only ? ACCEPT_METADATA_LIST : NULL,
                            .reply = REPLY_LIST};
    self->call = kube_client_send(self->client, &request, (completion){on_reply, self});
}

static void finish(kube_pager *self, json_t *version, const GError *error)
{
    completion done = self->done;
    pager_free(self);
    complete(done, version, error);
}

static void on_reply(void *data, json_t *page, const GError *error)
{
    kube_pager *self = data;
    self->call = NULL;
    json_t *version = tree_get(page, "metadata.resourceVersion");
    g_autoptr(GError) malformed = NULL;
    /* Taking some other reply for an empty list would make every object look deleted. */
    if (error == NULL && (!json_is_string(version) || json_object_get(page, "items") == NULL))
        fail(&malformed, ERROR_FAILED, "the API server's reply is not a list");
    if (error != NULL || malformed != NULL) {
        finish(self, NULL, error != NULL ? error : malformed);
        return;
    }

    json_t *items = self->list.version_only ? NULL : tree_get(page, "items");
    tree_each(item, items) {
        kube_resource_stamp(self->list.resource, item);
        kube_ensure_uid(item);
    }
    self->list.on_page(self->done.data, items, self->pages++ == 0);

    const char *token = tree_string(page, "metadata.continue");
    if (token != NULL && *token != '\0' && !self->list.version_only)
        request_page(self, token);
    else
        finish(self, version, NULL);
}

kube_pager *kube_pager_start(kube_client *client, const kube_list *list, completion done)
{
    kube_pager *self = g_new(kube_pager, 1);
    *self = (kube_pager){client, *list, g_strdup(list->path), .done = done};
    request_page(self, NULL);
    return self;
}

void kube_pager_cancel(kube_pager **pager)
{
    g_clear_pointer(pager, pager_free);
}
