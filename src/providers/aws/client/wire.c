#include "providers/aws/client/wire.h"

#include <string.h>

#include "base/message.h"
#include "base/nonempty.h"
#include "base/xml.h"
#include "cloud/login.h"

enum {
    LONGEST_REGION = 40,
    LONGEST_COMPLAINT = 500,
};

static const struct {
    const char *name;     /* In host names and signatures. */
    const char *variable; /* Overrides the endpoint. */
    const char *version;  /* Of a Query API. */
    const char *target;   /* Of a JSON API. */
} apis[] = {
    [AWS_EC2] = {"ec2", "AWS_ENDPOINT_URL_EC2", .version = "2016-11-15"},
    [AWS_AUTOSCALING] = {"autoscaling", "AWS_ENDPOINT_URL_AUTO_SCALING", .version = "2011-01-01"},
    [AWS_STS] = {"sts", "AWS_ENDPOINT_URL_STS", .version = "2011-06-15"},
    [AWS_SSM] = {"ssm", "AWS_ENDPOINT_URL_SSM", .target = "AmazonSSM"},
    [AWS_SECRETS_MANAGER] = {"secretsmanager", "AWS_ENDPOINT_URL_SECRETS_MANAGER",
                             .target = "secretsmanager"},
    [AWS_IAM] = {"iam", "AWS_ENDPOINT_URL_IAM", .version = "2010-05-08"},
    [AWS_SERVICE_QUOTAS] = {"servicequotas", "AWS_ENDPOINT_URL_SERVICE_QUOTAS",
                            .target = "ServiceQuotasV20190624"},
    [AWS_EKS] = {"eks", "AWS_ENDPOINT_URL_EKS"},
    [AWS_SSO] = {"portal.sso", "AWS_ENDPOINT_URL_SSO"},
};

/* The actions of REST APIs. {NAME} is a parameter. The others go into the body of a POST, and
 * otherwise into the query. */
static const struct route {
    const char *action, *method, *path;
} routes[] = {
    {"GetRoleCredentials", "GET", "federation/credentials"},
    {"DescribeCluster", "GET", "clusters/{name}"},
    {"CreateNodegroup", "POST", "clusters/{clusterName}/node-groups"},
    {"ListNodegroups", "GET", "clusters/{clusterName}/node-groups"},
    {"DescribeNodegroup", "GET", "clusters/{clusterName}/node-groups/{nodegroupName}"},
    {"DeleteNodegroup", "DELETE", "clusters/{clusterName}/node-groups/{nodegroupName}"},
    {"UpdateNodegroupConfig", "POST",
     "clusters/{clusterName}/node-groups/{nodegroupName}/update-config"},
    {"UpdateNodegroupVersion", "POST",
     "clusters/{clusterName}/node-groups/{nodegroupName}/update-version"},
    {"DescribeUpdate", "GET", "clusters/{name}/updates/{updateId}"},
    {"TagResource", "POST", "tags/{resourceArn}"},
    {"UntagResource", "DELETE", "tags/{resourceArn}"},
};

/* Each partition has one IAM. */
static const struct partition {
    const char *region_prefix, *domain, *iam_region;
    const char *iam_host; /* NULL if it is named like any service of that region. */
} partitions[] = {
    {"cn-", "amazonaws.com.cn", "cn-north-1"},
    {"eusc-", "amazonaws.eu", "eusc-de-east-1"},
    {"us-iso-", "c2s.ic.gov", "us-iso-east-1"},
    {"us-isob-", "sc2s.sgov.gov", "us-isob-east-1"},
    {"us-isof-", "csp.hci.ic.gov", "us-isof-south-1"},
    {"eu-isoe-", "cloud.adc-e.uk", "eu-isoe-west-1"},
    {"us-gov-", "amazonaws.com", "us-gov-west-1", "iam.us-gov"},
    {"", "amazonaws.com", "us-east-1", "iam"},
};

/* The first pattern that matches decides. */
static const struct {
    const char *pattern;
    error_code class;
} refusals[] = {
    {"*Throttl*", ERROR_THROTTLED},
    {"RequestLimitExceeded", ERROR_THROTTLED},
    {"TooManyRequestsException", ERROR_THROTTLED},
    {"ResourceContention", ERROR_THROTTLED},
    {"RequestTimeout*", ERROR_UNCERTAIN},
    {"IDPCommunicationError", ERROR_UNCERTAIN},
    {"*NotFound*", ERROR_NOT_FOUND},
    {"NoSuch*", ERROR_NOT_FOUND},
    {"*AlreadyExists*", ERROR_EXISTS},
    {"ResourceExistsException", ERROR_EXISTS},
    {"IdempotentParameterMismatch", ERROR_EXISTS},
    {"IdempotentInstanceTerminated", ERROR_EXISTS},
    {"*InProgress", ERROR_CONFLICT},
    {"ResourceInUse*", ERROR_CONFLICT},
    {"IncorrectInstanceState", ERROR_CONFLICT},
    {"Insufficient*", ERROR_FAILED},
    {"TagLimitExceeded", ERROR_INVALID},
    {"ResourceLimitExceededException", ERROR_INVALID},
    {"*Exceeded*", ERROR_FAILED},
    {"SpotMaxPriceTooLow", ERROR_FAILED},
    {"AccessDenied*", ERROR_FORBIDDEN},
    {"UnauthorizedOperation", ERROR_FORBIDDEN},
    {"AuthFailure", ERROR_UNAUTHORIZED},
    {"*Signature*", ERROR_UNAUTHORIZED},
    {"InvalidClientTokenId", ERROR_UNAUTHORIZED},
    {"UnrecognizedClientException", ERROR_UNAUTHORIZED},
    {"*Expired*", ERROR_UNAUTHORIZED},
};

static const char *const item_names[] = {"item", "member", "groupSet/groupId", NULL};

bool aws_region_is_valid(const char *region)
{
    size_t length = region != NULL ? strlen(region) : 0;
    return length > 0 && length <= LONGEST_REGION &&
           strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-") == length;
}

static const struct partition *partition_of(const char *region)
{
    const struct partition *found = partitions;
    while (!g_str_has_prefix(region, found->region_prefix))
        found++;
    return found;
}

static const char *serving_region(aws_api api, const char *region)
{
    return api == AWS_IAM ? partition_of(region)->iam_region : region;
}

const char *aws_endpoint(arena *memory, aws_api api, const char *region)
{
    const struct partition *partition = partition_of(region);
    if (api == AWS_IAM && partition->iam_host != NULL)
        return arena_printf(memory, "https://%s.%s/", partition->iam_host, partition->domain);
    return arena_printf(memory, "https://%s.%s.%s/", apis[api].name, serving_region(api, region),
                        partition->domain);
}

/* In GovCloud the ordinary hosts meet FIPS 140, but for that of Secrets Manager. */
static const char *fips_endpoint(arena *memory, aws_api api, const char *region)
{
    const struct partition *partition = partition_of(region);
    bool is_commercial = *partition->region_prefix == '\0';
    if (g_str_has_prefix(region, "us-gov-") && api != AWS_SECRETS_MANAGER)
        return aws_endpoint(memory, api, region);
    if (api == AWS_IAM)
        return arena_printf(memory, "https://iam-fips.%s/", partition->domain);
    if (api == AWS_EKS && is_commercial)
        return arena_printf(memory, "https://fips.eks.%s.%s/", region, partition->domain);
    return arena_printf(memory, "https://%s-fips.%s.%s/", apis[api].name, region,
                        partition->domain);
}

static const char *url_of(arena *memory, const aws_call *call, char **environment)
{
    const char *url = nonempty_or(login_variable(environment, apis[call->api].variable),
                                  login_variable(environment, "AWS_ENDPOINT_URL"));
    if (url == NULL && login_switch(environment, "AWS_USE_FIPS_ENDPOINT"))
        return fips_endpoint(memory, call->api, call->region);
    if (url == NULL)
        return aws_endpoint(memory, call->api, call->region);
    return g_str_has_suffix(url, "/") ? url : arena_printf(memory, "%s/", url);
}

/* As AWS's own SDKs do it, with a plus for a space. */
static void append_escaped(GString *form, const char *text)
{
    for (; *text != '\0'; text++) {
        if (g_ascii_isalnum(*text) || strchr("-_.~", *text) != NULL)
            g_string_append_c(form, *text);
        else if (*text == ' ')
            g_string_append_c(form, '+');
        else
            g_string_append_printf(form, "%%%02X", (guchar)*text);
    }
}

static void append_params(GString *form, const char *name, const json_t *value, const char *item)
{
    if (json_is_object(value)) {
        tree_each_member(key, member, value) {
            g_autofree char *inner = g_strconcat(name, *name != '\0' ? "." : "", key, NULL);
            append_params(form, inner, member, item);
        }
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            g_autofree char *inner = g_strdup_printf("%s.%s%zu", name, item, i + 1);
            append_params(form, inner, json_array_get(value, i), item);
        }
    } else if (value != NULL) {
        g_autofree char *literal = json_is_string(value) ? NULL : tree_dump(value);
        g_string_append_printf(form, "&%s=", name);
        append_escaped(form, literal != NULL ? literal : json_string_value(value));
    }
}

static char *form_of(const aws_call *call)
{
    GString *form = g_string_new(NULL);
    g_string_printf(form, "Action=%s&Version=%s", call->action, apis[call->api].version);
    append_params(form, "", call->params, call->api == AWS_EC2 ? "" : "member.");
    return g_string_free(form, false);
}

bool aws_api_is_rest(aws_api api)
{
    return apis[api].version == NULL && apis[api].target == NULL;
}

/* Removes from `params` those that it uses. */
static void append_path(GString *url, const char *path, json_t *params)
{
    g_auto(GStrv) pieces = g_strsplit_set(path, "{}", -1);
    for (size_t i = 0; pieces[i] != NULL; i++) {
        if (i % 2 == 0) {
            g_string_append(url, pieces[i]);
        } else {
            g_string_append_uri_escaped(url, aws_text(params, pieces[i]), NULL, false);
            json_object_del(params, pieces[i]);
        }
    }
}

static void append_query(GString *url, const char *name, const json_t *value)
{
    tree_each(item, value)
        append_query(url, name, item);
    if (json_is_array(value))
        return;
    g_autofree char *literal = json_is_string(value) ? NULL : tree_dump(value);
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') != NULL ? '&' : '?', name);
    g_string_append_uri_escaped(url, literal != NULL ? literal : json_string_value(value), NULL,
                                false);
}

static http_request rest_request_of(arena *memory, const aws_call *call, char **environment)
{
    const struct route *route = routes;
    while (!g_str_equal(route->action, call->action)) {
        route++;
        g_assert(route < routes + G_N_ELEMENTS(routes));
    }
    json_auto_t *params = call->params != NULL ? tree_draft(call->params) : json_object();
    json_t *headers = arena_tree(memory, json_object());
    json_object_update(headers, (json_t *)call->headers);
    GString *url = g_string_new(url_of(memory, call, environment));
    append_path(url, route->path, params);
    const char *body = "";
    if (g_str_equal(route->method, "POST")) {
        tree_set_string(headers, "content-type", "application/json");
        body = arena_text(memory, tree_dump(params));
    } else {
        tree_each_member(name, value, params)
            append_query(url, name, value);
    }
    return (http_request){
        .method = route->method,
        .url = arena_text(memory, g_string_free(url, false)),
        .headers = headers,
        .body = body,
        .body_length = strlen(body),
        .signature = {.region = call->region, .service = apis[call->api].name},
    };
}

http_request aws_request_of(arena *memory, const aws_call *call, char **environment)
{
    if (aws_api_is_rest(call->api))
        return rest_request_of(memory, call, environment);
    const char *target = apis[call->api].target;
    json_t *headers = arena_tree(memory, json_object());
    tree_set_string(headers, "content-type",
                    target != NULL ? "application/x-amz-json-1.1"
                                   : "application/x-www-form-urlencoded; charset=utf-8");
    if (target != NULL)
        tree_set(headers, "x-amz-target", json_sprintf("%s.%s", target, call->action));

    const char *body = arena_text(memory, target != NULL ? tree_dump(call->params) : form_of(call));
    return (http_request){
        .method = "POST",
        .url = url_of(memory, call, environment),
        .headers = headers,
        .body = body,
        .body_length = strlen(body),
        .signature = {.region = serving_region(call->api, call->region),
                      .service = apis[call->api].name},
    };
}

/* The APIs nest their errors differently, and spell the keys in two ways. */
static const char *find_text(const json_t *tree, const char *name)
{
    tree_each_member(key, value, tree) {
        bool is_it = json_is_string(value) && g_ascii_strcasecmp(key, name) == 0;
        const char *found = is_it ? json_string_value(value) : find_text(value, name);
        if (found != NULL)
            return found;
    }
    return NULL;
}

static error_code class_of(const char *code, int status)
{
    for (size_t i = 0; code != NULL && i < G_N_ELEMENTS(refusals); i++) {
        if (g_pattern_match_simple(refusals[i].pattern, code))
            return refusals[i].class;
    }
    if (status == 429)
        return ERROR_THROTTLED;
    if (status >= 500)
        return ERROR_UNCERTAIN;
    return code != NULL ? ERROR_INVALID : ERROR_FAILED;
}

bool aws_accept(const http_response *response, GError **error)
{
    if (response->status / 100 == 2)
        return true;
    const GString *body = response->body;
    json_auto_t *reply = body->str[0] == '{' ? message_parse(body->str, body->len, NULL)
                                             : xml_parse(body->str, body->len, item_names, NULL);
    const char *type =
        nonempty_or(tree_string(response->headers, "x-amzn-errortype"),
                    nonempty_or(tree_string(reply, "__type"), find_text(reply, "Code")));
    if (type == NULL)
        return fail(error, class_of(NULL, response->status), "HTTP status %d", response->status);

    /* A type may be spelt "NAMESPACE#Code" or "Code:URL". */
    if (strchr(type, '#') != NULL)
        type = strchr(type, '#') + 1;
    g_autofree char *code = g_utf8_make_valid(type, (gssize)strcspn(type, ":"));

    /* Only the first line: later ones can quote the signed request, session token and all. */
    const char *said = nonempty_or(find_text(reply, "Message"), "");
    g_autofree char *line =
        g_utf8_make_valid(said, (gssize)MIN(strcspn(said, "\n"), LONGEST_COMPLAINT));
    return fail(error, class_of(code, response->status), "%.80s: %s", code, line);
}

json_t *aws_result_of(aws_api api, const char *action, const GString *body, GError **error)
{
    if (apis[api].version == NULL)
        return body->len > 0 ? message_parse(body->str, body->len, error) : json_object();
    json_auto_t *reply = xml_parse(body->str, body->len, item_names, error);
    if (reply == NULL)
        return NULL;
    g_autofree char *wrapper = g_strconcat(action, "Result", NULL);
    json_t *result = api == AWS_EC2 ? reply : json_object_get(reply, wrapper);
    return json_is_object(result) ? json_incref(result) : json_object();
}

const char *aws_text(const json_t *reply, const char *path)
{
    return nonempty_or(tree_string(reply, path), "");
}

int aws_number(const json_t *reply, const char *path)
{
    gint64 number = 0;
    g_ascii_string_to_signed(aws_text(reply, path), 10, 0, G_MAXINT / 2, &number, NULL);
    return (int)number;
}

json_t *aws_column(arena *memory, const json_t *rows, const char *field)
{
    json_t *values = arena_tree(memory, json_array());
    tree_each(row, rows)
        json_array_append(values, tree_get(row, field));
    return values;
}

void aws_put_text(json_t *params, const char *path, const char *text)
{
    if (is_nonempty(text))
        tree_set_string(params, path, text);
}

void aws_put_number(json_t *params, const char *path, int number)
{
    if (number != 0)
        tree_set(params, path, json_integer(number));
}

void aws_put_flag(json_t *params, const char *path, bool flag)
{
    if (flag)
        tree_set(params, path, json_true());
}

json_t *aws_tag_list(const json_t *tags)
{
    json_t *list = json_array();
    json_auto_t *keys = tree_sorted_keys(tags);
    tree_each(key, keys) {
        json_t *value = json_object_get(tags, json_string_value(key));
        json_array_append_new(list, json_pack("{sOsO}", "Key", key, "Value", value));
    }
    return list;
}
