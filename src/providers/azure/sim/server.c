#include <string.h>

#include "api/record.h"
#include "providers/azure/sim/state.h"

#define SUBSCRIPTION "/subscriptions/(?<subscription>[^/]+)"
#define GROUP SUBSCRIPTION "/resourceGroups/(?<group>[^/]+)/providers"
#define SET "(?<id>" GROUP "/Microsoft.Compute/virtualMachineScaleSets/(?<name>[^/]+))"
#define INSTANCE SET "/virtualMachines/(?<member>[^/]+)"
#define MEMBER GROUP "/Microsoft.Compute/virtualMachines/(?<member>[^/]+)"
#define EXTENSION MEMBER "/extensions/(?<name>[^/]+)"
#define PART                                                         \
    GROUP "/(?<member>Microsoft.Compute/(?:disks|availabilitySets)|" \
          "Microsoft.Network/(?:networkInterfaces|publicIPAddresses))/(?<name>[^/]+)"
#define AKS GROUP "/Microsoft.ContainerService/managedClusters/(?<member>[^/]+)"
#define POOL "(?<id>" AKS "/agentPools/(?<name>[^/]+))"
#define ROLES SUBSCRIPTION ".*/providers/Microsoft.Authorization/roleAssignments"
#define LOCATION SUBSCRIPTION "/providers/Microsoft.Compute/locations/[^/]+"
#define AUTOSCALE GROUP "/Microsoft.Insights/autoscalesettings"
#define ACTION "/(powerOff|deallocate|start|simulateEviction)"
#define LOGIN "/[^/]+/oauth2/v2.0/token"
#define METADATA "/metadata/identity/oauth2/token"
#define FAULTS "/simulator/azure/faults"

static void exchange_faults(sim_call *call);

static const struct route {
    const char *method, *pattern;
    sim_route serve;
} routes[] = {
    {"GET", SET, sim_get_set},
    {"PUT", SET, sim_write_set},
    {"PATCH", SET, sim_write_set},
    {"DELETE", SET, sim_delete_set},
    {"POST", SET "/delete", sim_delete_instances},
    {"GET", SET "/virtualMachines", sim_list_instances},
    {"GET", INSTANCE, sim_get_instance},
    {"GET", INSTANCE "/instanceView", sim_get_instance_view},
    {"DELETE", INSTANCE, sim_delete_instance},
    {"POST", INSTANCE ACTION, sim_act_on_instance},
    {"GET", GROUP "/Microsoft.Compute/virtualMachineScaleSets", sim_list_sets},
    {"GET", GROUP "/Microsoft.Compute/virtualMachines", sim_list_members},
    {"GET", MEMBER, sim_get_instance},
    {"GET", MEMBER "/instanceView", sim_get_instance_view},
    {"DELETE", MEMBER, sim_delete_instance},
    {"POST", MEMBER ACTION, sim_act_on_instance},
    {"PUT", MEMBER, sim_create_vm},
    {"PATCH", MEMBER, sim_update_vm},
    {"GET", EXTENSION, sim_get_extension},
    {"PUT", EXTENSION, sim_write_extension},
    {"GET", PART, sim_get_part},
    {"PUT", PART, sim_write_part},
    {"DELETE", PART, sim_delete_part},
    {"GET", AKS, sim_get_aks_cluster},
    {"PUT", AKS, sim_write_aks_cluster},
    {"POST", AKS "/listClusterUserCredential", sim_list_aks_credentials},
    {"POST", POOL "/upgradeNodeImageVersion", sim_upgrade_pool_image},
    {"POST", POOL "/abort", sim_abort_pool},
    {"GET", AKS "/agentPools", sim_list_pools},
    {"GET", POOL, sim_get_pool},
    {"PUT", POOL, sim_write_pool},
    {"DELETE", POOL, sim_delete_pool},
    {"GET", POOL "/machines", sim_list_pool_machines},
    {"GET", POOL "/upgradeProfiles/default", sim_get_upgrade_profile},
    {"GET", SUBSCRIPTION "/providers/[^/]+/locations/[^/]+/operations/(?<name>[^/]+)",
     sim_poll_operation},
    {"GET", SUBSCRIPTION "/providers/Microsoft.Compute/skus", sim_list_sizes},
    {"GET", LOCATION "/publishers/.+/versions", sim_list_image_versions},
    {"GET", GROUP "/Microsoft.ManagedIdentity/userAssignedIdentities/(?<name>[^/]+)",
     sim_get_identity},
    {"GET", LOCATION "/usages", sim_list_usages},
    {"GET", LOCATION "/publishers/.+/versions/[^/]+", sim_get_image},
    {"GET", LOCATION "/communityGalleries/[^/]+/images/[^/]+(/versions/[^/]+)?", sim_get_image},
    {"GET", GROUP "/Microsoft.Compute/(galleries/[^/]+/)?images/[^/]+(/versions/[^/]+)?",
     sim_get_image},
    {"GET", GROUP "/Microsoft.Network/virtualNetworks/[^/]+/subnets/(?<name>[^/]+)",
     sim_get_subnet},
    {"GET", GROUP "(/.+/providers)?/Microsoft.Authorization/permissions", sim_list_permissions},
    {"GET", AUTOSCALE, sim_list_autoscale_settings},
    {"PUT", AUTOSCALE "/(?<name>[^/]+)", sim_write_autoscale_setting},
    {"GET", ROLES, sim_list_roles},
    {"PUT", ROLES "/(?<name>[^/]+)", sim_assign_role},
    {"DELETE", ROLES "/(?<name>[^/]+)", sim_remove_role},
    {"GET", SUBSCRIPTION, sim_get_subscription},
    {"POST", LOGIN, sim_log_in},
    {"GET", METADATA, sim_log_in},
    {"GET", FAULTS, exchange_faults},
    {"PUT", FAULTS, exchange_faults},
};

/* The limits that Microsoft documents, for the buckets that a pool can empty. */
static const struct bucket {
    const char *name;
    int burst, per_minute;
} buckets[] = {
    {"Microsoft.Compute/CreateVMScaleSet", 12, 4},
    {"Microsoft.Compute/GetVMScaleSet", 36, 12},
    {"Microsoft.Compute/HighCostGetVMScaleSet", 1080, 360},
    {"Microsoft.ContainerService/PutAgentPool", 20, 1},
};

static const record_field fault_fields[] = {
    COUNTER(sim_azure_faults, failures, "failures"),
    COUNTER(sim_azure_faults, conflicts, "conflicts"),
    COUNTER(sim_azure_faults, throttled, "throttled"),
    COUNTER(sim_azure_faults, retry_after_seconds, "retryAfterSeconds"),
    COUNTER(sim_azure_faults, operation_seconds, "operationSeconds"),
    COUNTER(sim_azure_faults, page_size, "pageSize"),
    FIELD(sim_azure_faults, polls_forbidden, "pollsForbidden"),
    FIELD(sim_azure_faults, role_removal_forbidden, "roleRemovalForbidden"),
    FIELD(sim_azure_faults, subscription_forbidden, "subscriptionForbidden"),
    FIELD(sim_azure_faults, subscription_unknown, "subscriptionUnknown"),
    FIELD(sim_azure_faults, wrong_tenant, "wrongTenant"),
    FIELD(sim_azure_faults, other_account, "otherAccount"),
    FIELD(sim_azure_faults, location_only, "locationOnly"),
    FIELD(sim_azure_faults, extension_fails, "extensionFails"),
    FIELD(sim_azure_faults, reuses_ids, "reusesIDs"),
    FIELD(sim_azure_faults, terse_lists, "terseLists"),
    FIELD(sim_azure_faults, ignores_tags, "ignoresTags"),
    FIELD(sim_azure_faults, no_capacity, "noCapacity"),
    COUNTER(sim_azure_faults, node_image_releases, "nodeImageReleases"),
    COUNTER(sim_azure_faults, restricted_zone, "restrictedZone"),
    COUNTER(sim_azure_faults, vcpu_quota, "vCPUQuota"),
    COUNTER(sim_azure_faults, family_vcpu_quota, "familyVCPUQuota"),
    COUNTER(sim_azure_faults, subnet_prefix_length, "subnetPrefixLength"),
    FIELD(sim_azure_faults, lacked_action, "lackedAction"),
    FIELD(sim_azure_faults, has_narrow_roles, "hasNarrowRoles"),
    COUNTER(sim_azure_faults, reads, "reads"),
    COUNTER(sim_azure_faults, writes, "writes"),
    COUNTER(sim_azure_faults, logins, "logins"),
    COUNTER(sim_azure_faults, refused_as_too_many, "refusedAsTooMany"),
    COUNTER(sim_azure_faults, writes_to_other_account, "writesToOtherAccount"),
};
static const record_type faults_record = RECORD_TYPE(sim_azure_faults, fault_fields);

static void exchange_faults(sim_call *call)
{
    if (call->body != NULL)
        record_read(&faults_record, call->body, &call->cloud->faults);
    call->cloud->faults.lacked_action = g_intern_string(call->cloud->faults.lacked_action);
    sim_reply(call, 200, record_to_tree(&faults_record, &call->cloud->faults));
}

void sim_set_header(sim_call *call, const char *name, const char *value)
{
    json_object_set_new(call->response->headers, name, json_string(value));
}

void sim_reply(sim_call *call, int status, json_t *body)
{
    call->response->status = status;
    if (arena_tree(call->memory, body) == NULL)
        return;
    sim_set_header(call, "content-type", "application/json; charset=utf-8");
    if (tree_string(body, "etag") != NULL)
        sim_set_header(call, "etag", tree_string(body, "etag"));
    g_string_assign(call->response->body, arena_text(call->memory, tree_dump(body)));
}

const char *sim_origin(const sim_call *call)
{
    const char *host = tree_string(call->request->headers, "host");
    host = host != NULL ? host : "localhost";
    return arena_printf(call->memory, "%s://%s",
                        g_str_has_prefix(host, "management.") ? "https" : "http", host);
}

void sim_reply_list(sim_call *call, json_t *items)
{
    sim_reply_pages(call, items, G_MAXINT);
}

void sim_reply_pages(sim_call *call, json_t *items, int page_size)
{
    arena_tree(call->memory, items);
    const char *token = g_hash_table_lookup(call->query, "$skiptoken");
    size_t next = token != NULL ? g_ascii_strtoull(token, NULL, 10) : 0;
    if (call->cloud->faults.page_size > 0)
        page_size = token != NULL ? call->cloud->faults.page_size : 0;
    json_t *page = json_pack("{s[]}", "value");
    for (; page_size > 0 && next < json_array_size(items); page_size--)
        json_array_append(tree_get(page, "value"), json_array_get(items, next++));
    if (next < json_array_size(items)) {
        const char *url = call->request->url, *old = strstr(url, "&$skiptoken=");
        g_autoptr(GString) link = g_string_new_len(url, old != NULL ? old - url : -1);
        g_string_replace(link, "%20", " ", 0); /* Azure repeats a filter with its spaces raw. */
        tree_set(page, "nextLink",
                 json_sprintf("%s%s&$skiptoken=%zu", sim_origin(call), link->str, next));
    }
    sim_reply(call, 200, page);
}

bool sim_refuse(sim_call *call, int status, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *error =
        json_pack("{ss so?}", "code", code, "message", json_vsprintf(format, arguments));
    va_end(arguments);
    bool is_flat = strcasestr(call->path, "/agentPools/") != NULL;
    if (is_flat)
        tree_set_string(error, "subcode", "");
    sim_reply(call, status, is_flat ? error : json_pack("{so}", "error", error));
    return false;
}

static bool refuse_as_too_many(sim_call *call, gint64 seconds)
{
    call->cloud->faults.refused_as_too_many++;
    sim_set_header(call, "retry-after", arena_printf(call->memory, "%" G_GINT64_FORMAT, seconds));
    bool is_aks = strcasestr(call->path, "/Microsoft.ContainerService/") != NULL;
    return sim_refuse(call, 429, is_aks ? "Throttled" : "OperationNotAllowed",
                      "Too many requests.");
}

/* A bucket is kept as the time at which it will be full again. */
bool sim_spend(sim_call *call, const char *bucket, const char *scope, int charge)
{
    const struct bucket *limit = buckets;
    while (!g_str_has_suffix(limit->name, bucket))
        limit++;
    const char *key = arena_printf(call->memory, "%s %s", bucket, scope);
    GTimeSpan now = loop_uptime(world_loop(call->cloud->shared));
    GTimeSpan each = MINUTES(1) / limit->per_minute;
    GTimeSpan full = MAX(now, json_integer_value(json_object_get(call->cloud->buckets, key)));
    GTimeSpan spare = each * (limit->burst - charge) - (full - now);

    sim_set_header(call, "x-ms-request-charge", arena_printf(call->memory, "%d", charge));
    sim_set_header(call, "x-ms-ratelimit-remaining-resource",
                   arena_printf(call->memory, "%s;%d", limit->name, (int)(MAX(spare, 0) / each)));
    if (spare < 0)
        return refuse_as_too_many(call, 1 + -spare / SECONDS(1));
    json_object_set_new(call->cloud->buckets, key, json_integer(full + each * charge));
    return true;
}

bool sim_preconditions_hold(sim_call *call, const char *etag)
{
    const char *wanted = tree_string(call->request->headers, "if-match");
    bool only_new = tree_is(call->request->headers, "if-none-match", "*");
    if ((wanted != NULL && g_strcmp0(wanted, etag) != 0) || (only_new && etag != NULL))
        return sim_refuse(call, 412, "PreconditionFailed", "The resource has another ETag.");
    return true;
}

static bool use_up(int *count)
{
    return *count > 0 && (*count)-- > 0;
}

static bool challenge(sim_call *call, const char *code, const char *message)
{
    sim_set_header(call, "www-authenticate",
                   arena_printf(call->memory,
                                "Bearer authorization_uri=\"https://login.windows.net/%s\", "
                                "error=\"invalid_token\"",
                                sim_tenant(call)));
    return sim_refuse(call, 401, code, "%s", message);
}

static bool is_read(const http_request *request)
{
    return g_str_equal(request->method, "GET") ||
           strstr(request->url, "/listClusterUserCredential?") != NULL;
}

/* What Resource Manager does before a provider sees the request. */
static bool admit(sim_call *call)
{
    sim_azure_faults *faults = &call->cloud->faults;
    const char *authorization = tree_string(call->request->headers, "authorization");
    bool reads = is_read(call->request);
    faults->reads += reads;
    faults->writes += !reads;
    if (faults->subscription_unknown)
        return sim_refuse(call, 404, "SubscriptionNotFound", "There is no such subscription.");
    if (authorization == NULL || !g_str_has_prefix(authorization, "Bearer "))
        return challenge(call, "AuthenticationFailed", "There is no bearer token.");
    if (sim_aks_authenticates(call->cloud, authorization + strlen("Bearer ")))
        return challenge(call, "InvalidAuthenticationTokenAudience", "The token is for AKS.");
    if (faults->wrong_tenant)
        return challenge(call, "InvalidAuthenticationTokenTenant",
                         "The token is not of the subscription's tenant.");
    if (!g_hash_table_contains(call->query, "api-version"))
        return sim_refuse(call, 400, "MissingApiVersionParameter", "Give an api-version.");
    if (use_up(&faults->throttled))
        return refuse_as_too_many(call, MAX(1, faults->retry_after_seconds));
    if (!reads && use_up(&faults->conflicts))
        return sim_refuse(call, 409, "OperationNotAllowed", "Another operation is in progress.");
    if (call->request->body_length > 0 && !json_is_object(call->body))
        return sim_refuse(call, 400, "InvalidRequestContent", "The body is not a JSON object.");
    return call->cloud->authorize == NULL || call->cloud->authorize(call);
}

static const char *captured(sim_call *call, const GMatchInfo *match, const char *name)
{
    return arena_text(call->memory, g_match_info_fetch_named(match, name));
}

static const struct route *find_route(sim_call *call)
{
    static GRegex *compiled[G_N_ELEMENTS(routes)];
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (!g_str_equal(routes[i].method, call->request->method))
            continue;
        if (compiled[i] == NULL)
            compiled[i] = g_regex_new(arena_printf(call->memory, "^%s$", routes[i].pattern),
                                      G_REGEX_CASELESS, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(compiled[i], call->path, 0, &match))
            continue;
        call->subscription = captured(call, match, "subscription");
        call->group = captured(call, match, "group");
        call->id = captured(call, match, "id");
        call->name = captured(call, match, "name");
        call->member = captured(call, match, "member");
        call->fleet = call->id != NULL ? sim_fleet_find(call->cloud, call->id) : NULL;
        return &routes[i];
    }
    return NULL;
}

static void *start(world *shared);

static sim_azure *account_for(sim_azure *self, const http_request *request)
{
    if (!self->faults.other_account || !g_str_has_prefix(request->url, "/subscriptions/"))
        return self;
    if (self->other_account == NULL) {
        self->other_account = start(world_new(world_loop(self->shared), NULL, NULL));
        self->other_account->tenant_seed = "another account";
    }
    self->faults.writes_to_other_account += !is_read(request);
    return self->other_account;
}

static void handle(void *data, const http_request *request, http_response *response)
{
    g_autoptr(arena) memory = arena_new();
    const char *mark = strchrnul(request->url, '?');
    g_autofree char *path = g_uri_unescape_segment(request->url, mark, "/");
    g_autoptr(GHashTable) query =
        g_uri_parse_params(mark + (*mark == '?'), -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    bool readable = path != NULL && query != NULL && g_utf8_validate(path, -1, NULL) &&
                    strchr(request->url, ' ') == NULL;
    sim_call call = {account_for(data, request), memory, request, response,
                     readable ? path : "",       query};
    if (request->body_length > 0)
        call.body = arena_tree(memory, tree_parse(request->body, request->body_length, NULL));

    const struct route *route = find_route(&call);
    if (route == NULL)
        sim_refuse(&call, 400, "InvalidResourceType", "The simulator does not serve this request.");
    else if (call.subscription == NULL || admit(&call))
        route->serve(&call);
}

static bool serves(const http_request *request)
{
    return g_regex_match_simple("^(/subscriptions/|" LOGIN "|" METADATA "|" FAULTS ")",
                                request->url, G_REGEX_CASELESS, 0);
}

static void *start(world *shared)
{
    sim_azure *self = g_new(sim_azure, 1);
    *self = (sim_azure){
        .shared = shared,
        .fleets = sim_fleets_load(shared),
        .operations = world_load(shared, "azure/operation/"),
        .roles = world_load(shared, "azure/role/"),
        .clusters = world_load(shared, "azure/cluster"),
        .parts = world_load(shared, "azure/part"),
        .autoscale = world_load(shared, "azure/autoscale"),
        .buckets = json_object(),
        .tenant_seed = world_account(shared),
    };
    sim_operations_schedule(self);
    return self;
}

static void stop(void *data)
{
    sim_azure *self = data;
    if (self->other_account != NULL) {
        world *other = self->other_account->shared;
        stop(self->other_account);
        world_free(other);
    }
    loop_cancel(world_loop(self->shared), &self->alarm);
    json_decref(self->roles);
    json_decref(self->fleets);
    json_decref(self->operations);
    json_decref(self->clusters);
    json_decref(self->parts);
    json_decref(self->autoscale);
    json_decref(self->buckets);
    g_free(self);
}

const simulated_cloud simulated_azure = {
    .name = "azure",
    .hosts = {"management.azure.com", "management.chinacloudapi.cn", "management.usgovcloudapi.net",
              "login.microsoftonline.*", "login.chinacloudapi.cn"},
    .start = start,
    .handle = handle,
    .free = stop,
    .serves = serves,
    .authenticates = sim_aks_authenticates,
};
