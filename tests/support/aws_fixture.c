#include "aws_fixture.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/nonempty.h"

static void log_request(const http_request *request)
{
    const char *path = g_getenv("DROVER_AWS_REQUESTS");
    if (path == NULL)
        return;
    json_auto_t *entry = json_pack(
        "{ss ss ss* ss%}", "method", request->method, "url", request->url, "target",
        tree_string(request->headers, "x-amz-target"), "body", request->body, request->body_length);
    g_autofree char *line = tree_dump(entry);
    FILE *file = fopen(path, "a");
    g_assert_nonnull(file);
    g_assert_cmpint(fprintf(file, "%s\n", line), >, 0);
    g_assert_cmpint(fclose(file), ==, 0);
}

static void on_call(void *data, const char *action, const json_t *params,
                    const http_request *request)
{
    aws_fixture *self = data;
    if (self->is_meddling)
        return;
    log_request(request);
    g_autofree char *body = g_strndup(request->body, request->body_length);
    g_autofree char *text =
        *body == '{' ? g_strdup(body) : g_uri_unescape_string(g_strdelimit(body, "+", ' '), NULL);
    const char *signature = tree_string(request->headers, "authorization");
    const char *key = signature != NULL ? strchr(signature, '=') + 1 : "";
    json_array_append_new(self->calls,
                          json_pack("{ss so so ss%}", "action", action, "params",
                                    json_deep_copy(params), "text", json_sprintf("%s&", text),
                                    "signer", key, strcspn(key, "/")));
}

static void on_launch(void *data, G_GNUC_UNUSED const char *group,
                      G_GNUC_UNUSED const char *provider_id)
{
    aws_fixture *self = data;
    self->launched++;
    self->most_alive = MAX(self->most_alive, self->launched - self->ended);
}

static void on_end(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                   bool by_request)
{
    aws_fixture *self = data;
    self->ended++;
    const json_t *node =
        tree_find(fixture_list(self->fixture, "nodes"), "spec.providerID", provider_id);
    if (by_request && node != NULL)
        self->undrained += !tree_bool(node, "spec.unschedulable") ||
                           tree_find(fixture_list(self->fixture, "pods"), "spec.nodeName",
                                     tree_string(node, "metadata.name")) != NULL;
}

aws_fixture *aws_fixture_new(guint32 seed)
{
    aws_fixture *self = g_new(aws_fixture, 1);
    *self = (aws_fixture){fixture_new(seed), .memory = arena_new(), .calls = json_array()};
    self->cloud = simulation_cloud(fixture_simulation(self->fixture), &simulated_aws);
    self->faults = sim_aws_faults(self->cloud);
    sim_aws_observe(self->cloud, on_call, self);
    world_observe(fixture_simulation(self->fixture)->shared,
                  &(world_observer){on_launch, on_end, self});
    fixture_apply(
        self->fixture,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: shop}, spec: {"
        " infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: "
        "shop}}}\n"
        "---\n"
        "{" AWS_VERSION ", kind: AWSCluster, metadata: {name: shop}, spec: {"
        " region: " AWS_REGION ", sshKeyName: shop-key, network: {"
        "  securityGroupOverrides: {node: sg-node},"
        "  subnets: [{id: subnet-1a}, {id: subnet-1b}, {id: subnet-2a, isPublic: true}]}}}");
    aws_set_bootstrap_data(self, "#cloud-config\nruncmd: [join first-token]\n");
    return self;
}

void aws_fixture_free(aws_fixture *self)
{
    fixture_free(self->fixture);
    arena_free(self->memory);
    json_decref(self->calls);
    g_free(self);
}

void aws_set_bootstrap_data(aws_fixture *self, const char *text)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    fixture_apply(self->fixture,
                  "{apiVersion: v1, kind: Secret, metadata: {name: join, labels: "
                  "{cluster.x-k8s.io/cluster-name: shop}}, data: {value: '%s'}}",
                  encoded);
}

static const char *decoded(aws_fixture *self, const char *encoded, bool is_gzipped)
{
    enum {
        LONGEST = 1 << 16
    };
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    if (!is_gzipped)
        return arena_text(self->memory, g_strndup((const char *)bytes, length));
    char *text = arena_alloc(self->memory, LONGEST, 1);
    z_stream stream = {.next_in = bytes,
                       .avail_in = (uInt)length,
                       .next_out = (Bytef *)text,
                       .avail_out = LONGEST - 1};
    g_assert_cmpint(inflateInit2(&stream, 16 + MAX_WBITS), ==, Z_OK);
    g_assert_cmpint(inflate(&stream, Z_FINISH), ==, Z_STREAM_END);
    inflateEnd(&stream);
    return text;
}

const char *aws_last_bootstrap_data(aws_fixture *self)
{
    const char *encoded = NULL;
    tree_each(call, self->calls)
        encoded = nonempty_or(
            tree_string(call, "params.UserData"),
            nonempty_or(tree_string(call, "params.LaunchTemplateData.UserData"), encoded));
    const char *user_data = decoded(self, encoded, false);
    tree_each(call, self->calls) {
        const char *piece = nonempty_or(tree_string(call, "params.SecretBinary"),
                                        tree_string(call, "params.Value"));
        if (piece != NULL && strstr(user_data, tree_string(call, "params.Name")) != NULL)
            return decoded(self, piece, true);
    }
    return user_data;
}

void aws_use_eks(aws_fixture *self, const char *name)
{
    fixture_apply(
        self->fixture,
        "{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: AWSManagedControlPlane,"
        " metadata: {name: shop, annotations: {cluster.x-k8s.io/managed-by: external}},"
        " spec: {region: " AWS_REGION ", eksClusterName: %s,"
        "  network: {subnets: [{id: subnet-1a}, {id: subnet-1b}]}}}",
        name);
    fixture_patch(self->fixture, "cluster/shop",
                  "spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io,"
                  " kind: AWSManagedControlPlane, name: shop}}");
}

void aws_use_nodeadm(fixture *f, const char *group, const char *spec)
{
    bool is_pool = g_str_has_prefix(group, "mp/");
    const char *kind = is_pool ? "NodeadmConfig" : "NodeadmConfigTemplate";
    fixture_apply(f,
                  "{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: %s, metadata: {name: "
                  "web}, spec: {%s%s%s}}",
                  kind, is_pool ? "" : "template: {spec: {", spec, is_pool ? "" : "}}");
    fixture_patch(f, group,
                  "spec: {template: {spec: {bootstrap: {dataSecretName: null, configRef: {"
                  " apiGroup: bootstrap.cluster.x-k8s.io, kind: %s, name: web}}}}}",
                  kind);
}

void aws_add_pool(aws_fixture *self, const char *name, int replicas, const char *spec)
{
    fixture_apply(self->fixture,
                  "{" AWS_VERSION
                  ", kind: AWSMachinePool, metadata: {name: %s}, spec: {minSize: 0, maxSize: 10,"
                  " awsLaunchTemplate: {instanceType: m5.large}}}",
                  name);
    fixture_patch(self->fixture, arena_printf(self->memory, "awsmp/%s", name), "spec: {%s}", spec);
    fixture_apply(
        self->fixture,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: %s}, spec: {"
        " clusterName: shop, replicas: %d, template: {spec: {"
        "  clusterName: shop, version: v1.33.2, bootstrap: {dataSecretName: join},"
        "  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, "
        "name: %s}}}}}",
        name, replicas, name);
}

aws_fixture *aws_fixture_with_pool(int replicas, const char *spec)
{
    aws_fixture *self = aws_fixture_new(1);
    aws_add_pool(self, "web", replicas, spec);
    aws_settle(self);
    return self;
}

void aws_add_template(aws_fixture *self, const char *name, const char *spec)
{
    fixture_apply(
        self->fixture,
        "{" AWS_VERSION
        ", kind: AWSMachineTemplate, metadata: {name: %s}, spec: {template: {spec: {%s %s}}}}",
        name, strstr(spec, "instanceType") != NULL ? "" : "instanceType: m5.large,", spec);
}

void aws_add_deployment(aws_fixture *self, int replicas, const char *spec)
{
    aws_add_template(self, "v1", spec);
    fixture_apply(
        self->fixture,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: "
        "web}, spec: {"
        " clusterName: shop, replicas: %d, selector: {}, template: {spec: {"
        "  clusterName: shop, version: v1.33.2, bootstrap: {dataSecretName: join},"
        "  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: "
        "AWSMachineTemplate, name: v1}}}}}",
        replicas);
}

void aws_settle(aws_fixture *self)
{
    fixture_run_for(self->fixture, SECONDS(1));
    fixture_settle(self->fixture);
}

typedef struct {
    aws_fixture *owner;
    const char *subject, *reason;
    size_t count;
} awaited;

static bool has_reason(fixture *f, void *data)
{
    const awaited *goal = data;
    return g_strcmp0(fixture_waiting_reason(f, goal->subject), goal->reason) == 0;
}

void aws_await_reason(aws_fixture *self, const char *object, const char *reason)
{
    fixture_run_until(self->fixture, has_reason, &(awaited){self, object, reason});
}

static bool has_calls(G_GNUC_UNUSED fixture *f, void *data)
{
    const awaited *goal = data;
    return aws_count_calls(goal->owner, goal->subject) >= goal->count;
}

void aws_await_calls(aws_fixture *self, const char *action, size_t count)
{
    fixture_run_until(self->fixture, has_calls, &(awaited){self, action, .count = count});
}

size_t aws_count_calls(aws_fixture *self, const char *action)
{
    size_t count = 0;
    tree_each(call, self->calls)
        count += action == NULL || tree_is(call, "action", action);
    return count;
}

json_t *aws_last_call(aws_fixture *self, const char *action)
{
    json_t *last = NULL;
    tree_each(call, self->calls)
        last = tree_is(call, "action", action) ? call : last;
    return last;
}

void aws_assert_only_reads(aws_fixture *self)
{
    tree_each(call, self->calls) {
        const char *action = tree_string(call, "action");
        if (!g_regex_match_simple("^(Describe|Get|Simulate|AssumeRole)", action, 0, 0))
            g_assert_cmpstr(tree_string(call, "params.DryRun"), ==, "true");
        g_assert_null(strstr(tree_string(call, "text"), "UserData"));
    }
}

bool aws_was_sent(aws_fixture *self, const char *action, const char *param)
{
    g_autofree char *whole = g_strconcat("&", param, "&", NULL);
    tree_each(call, self->calls) {
        if (tree_is(call, "action", action) && strstr(tree_string(call, "text"), whole) != NULL)
            return true;
    }
    return false;
}

void aws_meddle(aws_fixture *self, http_request request)
{
    json_auto_t *headers =
        json_pack("{ss}", "authorization", "Credential=OTHER/0/" AWS_REGION "/any");
    json_auto_t *reply_headers = json_object();
    g_autoptr(GString) reply = g_string_new(NULL);
    http_response response = {200, reply_headers, reply};
    request.headers = headers;
    self->is_meddling = true;
    simulated_aws.handle(self->cloud, &request, &response);
    self->is_meddling = false;
    if (response.status != 200)
        g_error("%s %s: %s", request.url, request.body, reply->str);
}

G_GNUC_PRINTF(3, 0)
static void meddle(aws_fixture *self, const char *version, const char *format, va_list arguments)
{
    g_autofree char *form = g_strdup_vprintf(format, arguments);
    g_autofree char *body = g_strdup_printf("Version=%s&Action=%s", version, form);
    aws_meddle(self, (http_request){
                         .method = "POST", .url = "/", .body = body, .body_length = strlen(body)});
}

void aws_meddle_ec2(aws_fixture *self, const char *form, ...)
{
    va_list arguments;
    va_start(arguments, form);
    meddle(self, "2016-11-15", form, arguments);
    va_end(arguments);
}

void aws_meddle_scaling(aws_fixture *self, const char *form, ...)
{
    va_list arguments;
    va_start(arguments, form);
    meddle(self, "2011-01-01", form, arguments);
    va_end(arguments);
}

G_GNUC_PRINTF(2, 3)
static void simulate(aws_fixture *self, const char *form, ...)
{
    va_list arguments;
    va_start(arguments, form);
    meddle(self, "", form, arguments);
    va_end(arguments);
}

void aws_reclaim(aws_fixture *self, const char *instance_id)
{
    simulate(self, "SimulateSpotReclaim&InstanceId=%s", instance_id);
}

void aws_swap_account(aws_fixture *self, bool is_swapped)
{
    self->faults->other_account = is_swapped;
    fixture_restart(self->fixture);
    json_array_clear(self->calls);
}

void aws_forget_account(aws_fixture *self, const char *kind)
{
    simulation_stop(fixture_simulation(self->fixture));
    fixture_patch(self->fixture, "cluster/shop",
                  "metadata: {annotations: {drover/cloud-account: null}}");
    tree_each(object, fixture_list(self->fixture, kind))
        fixture_patch(self->fixture, fixture_name(self->fixture, object),
                      "metadata: {annotations: {drover/aws-place: '{\"region\": \"" AWS_REGION
                      "\", \"cluster\": \"shop\"}'}}");
}

const char *aws_many_tags(aws_fixture *self, const char *prefix, int count)
{
    g_autoptr(GString) tags = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(tags, "%s%d: x, ", prefix, i);
    return arena_printf(self->memory, "additionalTags: {%s}", tags->str);
}

void aws_remove_security_groups(aws_fixture *self)
{
    fixture_patch(self->fixture, "awsc/shop", "spec: {network: {securityGroupOverrides: null}}");
}

json_t *aws_resource(aws_fixture *self, const char *kind, const char *name)
{
    return json_object_get(sim_aws_resources(self->cloud, kind),
                           arena_printf(self->memory, AWS_REGION "/%s", name));
}

size_t aws_count_resources(aws_fixture *self, const char *kind)
{
    return json_object_size(sim_aws_resources(self->cloud, kind));
}

json_t *aws_alive(aws_fixture *self)
{
    json_t *alive = arena_tree(self->memory, json_array());
    tree_each_member(key, instance, sim_aws_resources(self->cloud, "instance")) {
        if (tree_int(instance, "instanceState.code", 0) < 32)
            json_array_append(alive, instance);
    }
    return alive;
}

int aws_count_alive(aws_fixture *self, const char *path, const char *text)
{
    int count = 0;
    tree_each(instance, aws_alive(self))
        count += tree_is(instance, path, text);
    return count;
}
