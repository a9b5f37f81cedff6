/* EKS's routes, and its clusters, which are made up as they are asked for. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define VERSION "1.34"

/* A named group is a parameter, and so is each member of the query and of the body. */
static const struct {
    const char *action, *method, *pattern;
} routes[] = {
    {"DescribeCluster", "GET", "^/clusters/(?<name>[^/]+)$"},
};

static void read_path(sim_call *call, const char *pattern, const GMatchInfo *match)
{
    for (const char *at = pattern; (at = strstr(at, "(?<")) != NULL;) {
        at += strlen("(?<");
        g_autofree char *name = g_strndup(at, strcspn(at, ">"));
        g_autofree char *escaped = g_match_info_fetch_named(match, name);
        g_autofree char *value = g_uri_unescape_string(escaped, NULL);
        json_object_set_new(call->params, name, json_string(value));
    }
}

/* A name that is repeated gives an array. */
static void read_query(sim_call *call, const char *query)
{
    GUriParamsIter each;
    g_uri_params_iter_init(&each, query, -1, "&", G_URI_PARAMS_NONE);
    for (;;) {
        g_autofree char *name = NULL, *value = NULL;
        if (!g_uri_params_iter_next(&each, &name, &value, NULL))
            return;
        json_t *earlier = json_object_get(call->params, name);
        if (json_is_array(earlier))
            json_array_append_new(earlier, json_string(value));
        else
            json_object_set_new(call->params, name,
                                earlier != NULL ? json_pack("[Os]", earlier, value)
                                                : json_string(value));
    }
}

void sim_eks_read_request(sim_call *call, const http_request *request)
{
    const char *mark = strchrnul(request->url, '?');
    g_autofree char *path = g_strndup(request->url, (size_t)(mark - request->url));
    call->action = "";
    call->params =
        arena_tree(call->memory, request->body_length > 0
                                     ? tree_parse(request->body, request->body_length, NULL)
                                     : json_object());
    for (size_t i = 0; i < G_N_ELEMENTS(routes) && json_is_object(call->params); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(routes[i].pattern, G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (g_str_equal(routes[i].method, request->method) &&
            g_regex_match(pattern, path, 0, &match)) {
            call->action = routes[i].action;
            read_path(call, routes[i].pattern, match);
            read_query(call, mark + (*mark == '?'));
            return;
        }
    }
}

json_t *sim_eks_cluster(sim_call *call, const char *name)
{
    if (name == NULL || !g_regex_match_simple("^[0-9A-Za-z][A-Za-z0-9_-]{0,99}\\z", name, 0, 0))
        return sim_reject(call, "InvalidParameterException", "The cluster's name is not valid.");
    if (sim_is_missing(name))
        return sim_reject(call, "ResourceNotFoundException", "No cluster found for name: %s.",
                          name);
    const aws_faults *faults = &call->cloud->faults;
    world_api_server server = world_get_api_server(call->cloud->shared);
    json_t *cluster = json_pack(
        "{ss so ss ss s{ss} s{ss ss s[ss]} so}", "name", name, "arn",
        json_sprintf("arn:aws:eks:%s:%s:cluster/%s", call->region, call->cloud->id, name), "status",
        faults->eks_is_creating ? "CREATING" : "ACTIVE", "version",
        nonempty_or(faults->eks_version, VERSION), "accessConfig", "authenticationMode", "API",
        "resourcesVpcConfig", "vpcId", "vpc-00000000000000001", "clusterSecurityGroupId",
        sim_id_for(call, "sg-", name), "subnetIds", "subnet-0000000000000000a",
        "subnet-0000000000000000b", "kubernetesNetworkConfig",
        strstr(name, "ipv6") != NULL
            ? json_pack("{ss ss}", "ipFamily", "ipv6", "serviceIpv6Cidr", "fd30:1c53:5f8a::/108")
            : json_pack("{ss ss}", "ipFamily", "ipv4", "serviceIpv4Cidr", "10.100.0.0/16"));
    if (!faults->eks_is_creating) {
        tree_set_string(cluster, "endpoint", server.url);
        tree_set_string(cluster, "certificateAuthority.data", server.ca_data);
    }
    return arena_tree(call->memory, cluster);
}

static json_t *describe_cluster(sim_call *call)
{
    json_t *cluster = sim_eks_cluster(call, sim_text(call, "name"));
    return cluster != NULL ? json_pack("{sO}", "cluster", cluster) : NULL;
}

const sim_action sim_eks_actions[] = {
    {"DescribeCluster", describe_cluster},
    {0},
};
