#include "azure_wire.h"

#include <string.h>

#include "base/yaml.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"

static void serve(void *data, const http_request *request, http_response *response)
{
    azure_wire *self = data;
    json_array_append_new(
        self->requests,
        json_pack("{ss ss ss so ss% sI}", "host", tree_string(request->headers, "host"), "method",
                  request->method, "url", request->url, "headers", json_deep_copy(request->headers),
                  "body", request->body ? request->body : "", request->body_length, "time",
                  (json_int_t)(loop_uptime(self->events) / SECONDS(1))));
    const json_t *reply = json_array_get(self->script, 0);
    if (reply == NULL)
        g_error("the script has no reply to %s %s", request->method, request->url);
    g_autofree char *body = tree_dump(tree_get(reply, "body"));
    response->status = (int)tree_int(reply, "status", 200);
    json_object_update(response->headers, tree_get(reply, "headers"));
    g_string_assign(response->body, body != NULL ? body : "");
    json_array_remove(self->script, 0);
}

azure_wire *azure_wire_new(const char *variables)
{
    azure_wire *self = g_new(azure_wire, 1);
    *self = (azure_wire){virtual_loop_new(1, instant_parse("2030-01-07T00:00:00Z")),
                         .script = json_array(), .requests = json_array()};
    self->network = network_new(self->events);
    network_route(self->network, "*", serve, self);
    g_auto(GStrv) environment = g_strsplit(variables != NULL ? variables : "", " ", -1);
    self->client = azure_service_new(&(azure_options){self->events, self->network, environment,
                                                      .token = variables == NULL ? "given" : NULL});
    return self;
}

void azure_wire_free(azure_wire *self)
{
    self->client->free(self->client);
    http_client_free(self->network);
    loop_free(self->events);
    json_decref(self->script);
    json_decref(self->requests);
    json_decref(self->result);
    g_clear_error(&self->error);
    g_free(self);
}

void azure_wire_script(azure_wire *self, const char *yaml)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *replies = yaml_parse(yaml, strlen(yaml), &error);
    g_assert_no_error(error);
    json_array_extend(self->script, replies);
}

static void on_done(void *data, json_t *result, const GError *error)
{
    azure_wire *self = data;
    g_assert_false(self->is_done);
    self->is_done = true;
    self->result = json_incref(result);
    self->error = error != NULL ? g_error_copy(error) : NULL;
}

json_t *azure_wire_call(azure_wire *self, azure_call call)
{
    g_clear_pointer(&self->result, tree_release);
    g_clear_error(&self->error);
    self->is_done = false;
    json_auto_t *request = record_to_tree(&azure_call_record, &call);
    (call.method != NULL ? self->client->mutate : self->client->read)(self->client, request,
                                                                      (completion){on_done, self});
    g_assert_false(self->is_done);
    while (!self->is_done)
        g_assert_true(virtual_loop_step(self->events, MINUTES(60)));
    return self->result;
}
