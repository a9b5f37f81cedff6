#include "sim/cloud.h"

#include "api/provider_table.h"
#include "base/tree.h"
#include "sim/network.h"

/* A list, with a link for each cloud. */
struct cloud_set {
    const simulated_cloud *cloud;
    void *state;
    cloud_set *next;
};

cloud_set *cloud_set_new(world *shared)
{
    cloud_set *first = NULL, **end = &first;
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        const simulated_cloud *cloud = (*each)->simulator;
        if (cloud == NULL)
            continue;
        *end = g_new(cloud_set, 1);
        **end = (cloud_set){.cloud = cloud, .state = cloud->start(shared)};
        end = &(*end)->next;
    }
    return first;
}

void cloud_set_free(cloud_set *self)
{
    while (self != NULL) {
        g_autofree cloud_set *freed = self;
        self = freed->next;
        freed->cloud->free(freed->state);
    }
}

void *cloud_set_state(const cloud_set *self, const simulated_cloud *cloud)
{
    while (self != NULL && self->cloud != cloud)
        self = self->next;
    return self != NULL ? self->state : NULL;
}

void cloud_set_route(cloud_set *self, http_client *network)
{
    for (; self != NULL; self = self->next) {
        for (const char *const *hosts = self->cloud->hosts; *hosts != NULL; hosts++)
            network_route(network, *hosts, self->cloud->handle, self->state);
    }
}

static void review_token(const cloud_set *self, const http_request *request,
                         http_response *response)
{
    json_auto_t *answer = tree_parse(request->body, request->body_length, NULL);
    const char *token = tree_string(answer, "spec.token");
    if (token == NULL) {
        response->status = 400;
        return;
    }
    while (self != NULL && !self->cloud->authenticates(self->state, token))
        self = self->next;
    tree_set(answer, "spec", NULL);
    tree_set(answer, "status", json_pack("{sb}", "authenticated", self != NULL));
    tree_set_string(answer, "status.user.username", self != NULL ? "drover-simulator" : NULL);
    g_autofree char *text = tree_dump(answer);
    tree_set_string(response->headers, "content-type", "application/json");
    g_string_append(response->body, text);
}

void cloud_set_handle(void *self, const http_request *request, http_response *response)
{
    if (g_str_equal(request->method, "POST") &&
        g_str_has_prefix(request->url, "/simulator/token-review")) {
        review_token(self, request, response);
        return;
    }
    for (const cloud_set *each = self; each != NULL; each = each->next) {
        if (each->cloud->serves(request)) {
            each->cloud->handle(each->state, request, response);
            return;
        }
    }
    response->status = 404;
    g_string_append(response->body, "This request is for none of the simulated clouds.\n");
}

void cloud_set_populate(cloud_set *self, json_t *object)
{
    for (; self != NULL; self = self->next) {
        if (self->cloud->populate != NULL)
            self->cloud->populate(self->state, object);
    }
}
