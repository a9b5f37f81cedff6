/* EKS's routes, and its clusters, which are made up as they are asked for. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define VERSION "1.34"
#define NODEGROUPS "^/clusters/(?<clusterName>[^/]+)/node-groups"
#define NODEGROUP NODEGROUPS "/(?<nodegroupName>[^/]+)"

enum {
    LONGEST_TOKEN = 4096
};

/* A named group is a parameter, and so is each member of the query and of the body. */
static const struct {
    const char *action, *method, *pattern;
} routes[] = {
    {"DescribeCluster", "GET", "^/clusters/(?<name>[^/]+)$"},
    {"CreateNodegroup", "POST", NODEGROUPS "$"},
    {"ListNodegroups", "GET", NODEGROUPS "$"},
    {"DescribeNodegroup", "GET", NODEGROUP "$"},
    {"DeleteNodegroup", "DELETE", NODEGROUP "$"},
    {"UpdateNodegroupConfig", "POST", NODEGROUP "/update-config$"},
    {"UpdateNodegroupVersion", "POST", NODEGROUP "/update-version$"},
    {"DescribeUpdate", "GET", "^/clusters/(?<name>[^/]+)/updates/(?<updateId>[^/]+)$"},
    {"TagResource", "POST", "^/tags/(?<resourceArn>[^/]+)$"},
    {"UntagResource", "DELETE", "^/tags/(?<resourceArn>[^/]+)$"},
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

void sim_eks_set_version(sim_call *call, const char *name, const char *version)
{
    g_auto(GStrv) parts = g_regex_split_simple("^v?(\\d+\\.\\d+)", nonempty_or(version, ""), 0, 0);
    if (g_strv_length(parts) > 1 &&
        !tree_is(account_get(call, "cluster", name), "version", parts[1]))
        account_put(call, "cluster", name,
                    arena_tree(call->memory, json_pack("{ss}", "version", parts[1])));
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
        nonempty_or(
            faults->eks_version,
            nonempty_or(tree_string(account_get(call, "cluster", name), "version"), VERSION)),
        "accessConfig", "authenticationMode", "API", "resourcesVpcConfig", "vpcId",
        "vpc-00000000000000001", "clusterSecurityGroupId", sim_id_for(call, "sg-", name),
        "subnetIds", "subnet-0000000000000000a", "subnet-0000000000000000b",
        "kubernetesNetworkConfig",
        strstr(name, "ipv6") != NULL
            ? json_pack("{ss ss}", "ipFamily", "ipv6", "serviceIpv6Cidr", "fd30:1c53:5f8a::/108")
            : json_pack("{ss ss}", "ipFamily", "ipv4", "serviceIpv4Cidr", "10.100.0.0/16"));
    if (!faults->eks_is_creating) {
        tree_set_string(cluster, "endpoint", server.url);
        tree_set_string(cluster, "certificateAuthority.data", server.ca_data);
    }
    return arena_tree(call->memory, cluster);
}

/* NULL unless the token holds a URL of STS. */
static GHashTable *token_params(const char *token)
{
    if (strlen(token) > LONGEST_TOKEN ||
        !g_regex_match_simple("^k8s-aws-v1\\.[\\w-]+\\z", token, G_REGEX_RAW, 0))
        return NULL;
    g_autofree char *encoded = g_strconcat(strchr(token, '.') + 1, "===", NULL);
    gsize length = 0;
    g_autofree guchar *bytes =
        g_base64_decode(g_strdelimit(g_strdelimit(encoded, "-", '+'), "_", '/'), &length);
    g_autofree char *url = g_strndup((const char *)bytes, length);
    if (!g_regex_match_simple("^https://sts\\.[a-z0-9-]+\\.amazonaws\\.com(\\.cn)?/\\?", url,
                              G_REGEX_RAW, 0))
        return NULL;
    return g_uri_parse_params(strchr(url, '?') + 1, -1, "&", G_URI_PARAMS_NONE, NULL);
}

bool sim_eks_authenticates(void *cloud, const char *token)
{
    static const char *const patterns[][2] = {
        {"Action", "GetCallerIdentity"},
        {"Version", "2011-06-15"},
        {"X-Amz-Algorithm", "AWS4-HMAC-SHA256"},
        {"X-Amz-Credential", "*/sts/aws4_request"},
        {"X-Amz-Date", "????????T??????Z"},
        {"X-Amz-Expires", "?*"},
        {"X-Amz-SignedHeaders", "host;x-k8s-aws-id"},
        {"X-Amz-Signature", "?*"},
    };
    g_autoptr(GHashTable) params = token_params(token);
    if (params == NULL)
        return false;
    g_hash_table_remove(params, "X-Amz-Security-Token");
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        const char *value = g_hash_table_lookup(params, patterns[i][0]);
        if (value == NULL || !g_pattern_match_simple(patterns[i][1], value))
            return false;
    }
    g_autoptr(GDateTime) made =
        g_date_time_new_from_iso8601(g_hash_table_lookup(params, "X-Amz-Date"), NULL);
    instant now = loop_now(world_loop(((sim_aws *)cloud)->shared));
    return g_hash_table_size(params) == G_N_ELEMENTS(patterns) && made != NULL &&
           now < SECONDS(g_date_time_to_unix(made)) + MINUTES(15) &&
           strstr(g_hash_table_lookup(params, "X-Amz-Credential"), "STRANGER") == NULL;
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
