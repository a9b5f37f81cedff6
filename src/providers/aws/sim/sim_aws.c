#include <string.h>

#include "providers/aws/api/cluster.h"
#include "providers/aws/sim/compute.h"
#include "providers/aws/sim/protocol.h"

#define TICK SECONDS(2)

static json_t *simulate_faults(sim_call *call)
{
    aws_faults *faults = &call->cloud->faults;
    faults->lag = SECONDS(sim_number(call->params, "Lag", 0));
    faults->throttled = sim_number(call->params, "Throttled", 0);
    faults->page_size = sim_number(call->params, "PageSize", 0);
    faults->image_releases = MIN(sim_number(call->params, "ImageReleases", 0), 100);
    faults->vcpu_quota = sim_number(call->params, "VCPUQuota", 0);
    faults->subnet_addresses = sim_number(call->params, "SubnetAddresses", 0);
    call->cloud->denied_over_http[0] = g_intern_string(sim_text(call, "Denied"));
    faults->denied = call->cloud->denied_over_http;
    faults->other_account = tree_is(call->params, "OtherAccount", "true");
    return json_object();
}

static json_t *simulate_reclaim(sim_call *call)
{
    sim_terminate(call, sim_text(call, "InstanceId"), false);
    return json_object();
}

static const sim_action own_actions[] = {
    {"SimulateFaults", simulate_faults},
    {"SimulateSpotReclaim", simulate_reclaim},
    {0},
};

typedef struct {
    const char *name; /* A Query API's Version, or a JSON API's target. */
    aws_protocol protocol;
    const sim_action *tables[4];
} api;

static const api apis[] = {
    {"2016-11-15",
     PROTOCOL_EC2,
     {sim_instance_actions, sim_template_actions, sim_catalogue_actions}},
    {"2011-01-01", PROTOCOL_QUERY, {sim_group_actions, sim_member_actions, sim_refresh_actions}},
    {"2011-06-15", PROTOCOL_QUERY, {sim_sts_actions}},
    {"2010-05-08", PROTOCOL_QUERY, {sim_iam_actions}},
    {"ServiceQuotasV20190624", PROTOCOL_JSON, {sim_quota_actions}},
    {"AmazonSSM", PROTOCOL_JSON, {sim_ssm_actions}},
    {"secretsmanager", PROTOCOL_JSON, {sim_secret_actions}},
    {NULL, PROTOCOL_QUERY, {own_actions}},
};

static const api eks_api = {"eks", PROTOCOL_REST, {sim_eks_actions, sim_nodegroup_actions}};

static const struct {
    const char *throttled, *denied;
} codes[] = {
    [PROTOCOL_EC2] = {"RequestLimitExceeded", "UnauthorizedOperation"},
    [PROTOCOL_QUERY] = {"Throttling", "AccessDenied"},
    [PROTOCOL_JSON] = {"ThrottlingException", "AccessDeniedException"},
    [PROTOCOL_REST] = {"TooManyRequestsException", "AccessDeniedException"},
};

static sim_call call_begin(sim_aws *self, arena *memory, const char *region)
{
    return (sim_call){self, memory, region, .key_id = "",
                      .now = loop_now(world_loop(self->shared))};
}

static void keep_ticking(sim_aws *self);

static void tick(void *data)
{
    sim_aws *self = data;
    g_autoptr(arena) memory = arena_new();
    sim_call call = call_begin(self, memory, NULL);

    bool changing = account_step(&call, "instance", sim_instance_step);
    changing |= account_step(&call, "nodegroup", sim_nodegroup_step);
    if (account_step(&call, "group", sim_group_step) || changing)
        keep_ticking(self);
}

static void keep_ticking(sim_aws *self)
{
    loop_ensure(world_loop(self->shared), &self->tick, TICK, tick, self);
}

/* From "... Credential=KEY/DATE/REGION/SERVICE/aws4_request". */
static const char *region_of(arena *memory, const http_request *request)
{
    const char *signature = tree_string(request->headers, "authorization");
    g_auto(GStrv) parts = g_strsplit(signature != NULL ? signature : "", "/", 4);
    bool is_named = g_strv_length(parts) == 4 && g_str_is_ascii(parts[2]);
    return is_named ? arena_copy(memory, parts[2]) : "us-east-1";
}

static bool is_for_eks(const http_request *request)
{
    return g_str_has_prefix(request->url, "/clusters/") || g_str_has_prefix(request->url, "/tags/");
}

static const char *key_id_of(arena *memory, const http_request *request)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "Credential=([\\w-]+)/", nonempty_or(tree_string(request->headers, "authorization"), ""),
        G_REGEX_RAW, 0);
    return g_strv_length(parts) > 1 ? arena_copy(memory, parts[1]) : "";
}

/* Fills the call's action and parameters. */
static const api *read_request(sim_call *call, const http_request *request)
{
    if (is_for_eks(request)) {
        sim_eks_read_request(call, request);
        return &eks_api;
    }
    const char *body = request->body != NULL ? request->body : "";
    const char *target = tree_string(request->headers, "x-amz-target");
    const char *dot = target != NULL && g_str_is_ascii(target) ? strchr(target, '.') : NULL;
    call->params = arena_tree(call->memory, dot ? tree_parse(body, request->body_length, NULL)
                                                : protocol_read_form(body, request->body_length));
    const char *name = dot != NULL ? arena_printf(call->memory, "%.*s", (int)(dot - target), target)
                                   : sim_text(call, "Version");
    call->action = nonempty_or(dot != NULL ? dot + 1 : sim_text(call, "Action"), "");

    const api *found = apis;
    while (found->name != NULL && g_strcmp0(found->name, name) != 0)
        found++;
    return found;
}

static json_t *serve(sim_call *call, const api *served)
{
    const char *action = call->action;
    const aws_faults *faults = &call->cloud->faults;
    if (served->name != NULL && faults->throttled > 0 &&
        (int)(loop_random(world_loop(call->cloud->shared)) % 100) < faults->throttled)
        return sim_reject(call, codes[served->protocol].throttled, "Rate exceeded");
    if (faults->denied != NULL && g_strv_contains(faults->denied, action))
        return sim_reject(call, codes[served->protocol].denied, "Not authorized to perform %s",
                          action);

    for (const sim_action *const *table = served->tables; *table != NULL; table++) {
        for (const sim_action *each = *table; each->name != NULL; each++) {
            if (g_str_equal(each->name, action))
                return arena_tree(call->memory, each->serve(call));
        }
    }
    return sim_reject(call, "InvalidAction", "The simulator has no action '%s'.", action);
}

static int rest_status_of(const char *code)
{
    static const struct {
        const char *code;
        int status;
    } statuses[] = {{"AccessDeniedException", 403},
                    {"ResourceNotFoundException", 404},
                    {"ResourceInUseException", 409},
                    {"TooManyRequestsException", 429},
                    {"Unavailable", 503}};
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++) {
        if (g_str_equal(statuses[i].code, code))
            return statuses[i].status;
    }
    return 400;
}

static int status_of(const char *code)
{
    if (g_str_equal(code, "RequestLimitExceeded") || g_str_equal(code, "Unavailable"))
        return 503;
    if (g_str_equal(code, "DryRunOperation"))
        return 412;
    if (g_str_equal(code, "NoSuchEntity"))
        return 404;
    if (g_str_equal(code, "AccessDenied") || g_str_equal(code, "UnauthorizedOperation"))
        return 403;
    return g_str_equal(code, "InsufficientInstanceCapacity") ? 500 : 400;
}

static sim_aws *account_new(world *shared, const char *name)
{
    sim_aws *self = g_new0(sim_aws, 1);
    self->shared = shared;
    guint64 number = g_str_equal(name, "simulated")
                         ? 123456789012 /* State files hold ARNs with this ID. */
                         : g_ascii_strtoull(digest_of_text(name).text + 49, NULL, 16);
    g_snprintf(self->id, sizeof self->id, "%012" G_GUINT64_FORMAT, number % 1000000000000);
    account_load(self);
    if (json_object_size(self->present) > 0)
        keep_ticking(self);
    return self;
}

/* The second account has a world of its own, so its instances join no cluster. */
static sim_aws *account_reached(sim_aws *self, const http_request *request)
{
    const char *signature = tree_string(request->headers, "authorization");
    if (!self->faults.other_account && (signature == NULL || strstr(signature, "STRANGER") == NULL))
        return self;
    if (self->stranger == NULL)
        self->stranger = account_new(world_new(world_loop(self->shared), NULL, NULL), self->id);
    return self->stranger;
}

static void handle(void *cloud, const http_request *request, http_response *response)
{
    sim_aws *self = cloud;
    g_autoptr(arena) memory = arena_new();
    sim_call call = call_begin(self, memory, region_of(memory, request));
    const api *served = read_request(&call, request);
    const char *action = call.action;
    if (g_str_equal(action, "GetCallerIdentity"))
        call.key_id = key_id_of(memory, request);
    if (self->observe != NULL)
        self->observe(self->observer_data, action, call.params, request);
    if (served->name != NULL)
        call.cloud = account_reached(self, request);

    const json_t *reply = serve(&call, served);
    if (g_strcmp0(self->faults.unanswered, action) == 0)
        reply = sim_reject(&call, "Unavailable", "The server is overloaded.");
    if (!g_str_has_prefix(action, "Describe"))
        keep_ticking(call.cloud);

    tree_set_string(response->headers, "content-type", protocol_content_type(served->protocol));
    if (reply != NULL) {
        protocol_write_reply(response->body, served->protocol, action, reply);
    } else {
        bool is_rest = served->protocol == PROTOCOL_REST;
        response->status = is_rest ? rest_status_of(call.code) : status_of(call.code);
        tree_set_string(response->headers, "x-amzn-errortype", is_rest ? call.code : NULL);
        protocol_write_refusal(response->body, served->protocol, call.code, call.message);
    }
}

aws_faults *sim_aws_faults(sim_aws *self)
{
    return &self->faults;
}

const json_t *sim_aws_resources(sim_aws *self, const char *kind)
{
    return tree_get(self->present, kind);
}

void sim_aws_observe(sim_aws *self, aws_call_observer observe, void *data)
{
    self->observe = observe;
    self->observer_data = data;
}

static json_t *invent_subnets(arena *memory, const char *region)
{
    json_t *subnets = arena_tree(memory, json_array());
    for (int is_public = 0; is_public <= 1; is_public++) {
        for (const char *letter = "abc"; *letter != '\0'; letter++) {
            const char *id = arena_printf(memory, "subnet-%016d%c", is_public, *letter);
            const char *zone = arena_printf(memory, "%s%c", region, *letter);
            json_array_append_new(subnets, aws_subnet_entry(id, zone, is_public));
        }
    }
    return subnets;
}

/* A cluster that lists subnets describes a network that exists. It gets no security groups. */
static void populate(void *cloud, json_t *object)
{
    static const char *const roles[] = {"node", "lb", "node-eks-additional"};
    const api_kind *kind = kind_of_object(object);
    if (kind != &aws_cluster_kind && kind != &aws_control_plane_kind)
        return;
    g_autoptr(arena) memory = arena_new();
    aws_cluster *cluster = object_decode(memory, kind, object);
    sim_call call = call_begin(cloud, memory, cluster->region);
    if (kind == &aws_control_plane_kind && cluster->region != NULL)
        sim_eks_set_version(&call, aws_eks_name(memory, cluster),
                            tree_string(object, "spec.version"));
    if (cluster->region == NULL || json_array_size(cluster->subnets) > 0)
        return;
    cluster->subnets = invent_subnets(memory, cluster->region);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        aws_cluster_set_group(cluster, roles[i], arena_printf(memory, "sg-%017zu", i + 1));
    object_encode(cluster);
}

static void *start(world *shared)
{
    return account_new(shared, world_account(shared));
}

static void stop(void *cloud)
{
    sim_aws *self = cloud;
    loop_cancel(world_loop(self->shared), &self->tick);
    account_clear(self);
    if (self->stranger != NULL) {
        world *its_world = self->stranger->shared;
        stop(self->stranger);
        world_free(its_world);
    }
    g_free(self);
}

static bool serves(const http_request *request)
{
    return is_for_eks(request) ||
           (g_str_equal(request->method, "POST") && g_str_equal(request->url, "/"));
}

const simulated_cloud simulated_aws = {
    .name = "aws",
    .hosts = {"*.amazonaws.*", "*.c2s.ic.gov", "*.sc2s.sgov.gov", "*.csp.hci.ic.gov",
              "*.cloud.adc-e.uk"},
    .start = start,
    .handle = handle,
    .free = stop,
    .populate = populate,
    .serves = serves,
    .authenticates = sim_eks_authenticates,
};
