/* The AWS client alone, against scripted servers on the simulated network. */
#include <glib/gstdio.h>
#include <string.h>

#include "base/xml.h"
#include "providers/aws/client/client.h"
#include "providers/aws/client/listing.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"
#include "web.h"

#define KEYS "AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=s"
#define NO_GROUPS                                                                                  \
    "<R><DescribeAutoScalingGroupsResult><AutoScalingGroups/></DescribeAutoScalingGroupsResult></" \
    "R>"

typedef struct {
    int status;
    const char *body;
} scripted;

typedef struct {
    loop *events;
    http_client *network;
    service *aws;
    arena *memory;
    const scripted *script; /* Ends in an empty entry; then there are no groups. */
    json_t *requests;       /* To AWS but for STS: host, signer, token and body. */
    int key_fetches, answers;
    json_t *result;
    GError *error;
} bench;

static void serve_keys(bench *self, const char *id, bool as_xml, http_response *response)
{
    time_text expiry = instant_format(loop_now(self->events) + MINUTES(60));
    self->key_fetches++;
    g_string_printf(
        response->body,
        as_xml ? "<AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
                 "<SessionToken>session</SessionToken><Expiration>%s</Expiration>"
               : "{\"AccessKeyId\": \"%s\", \"SecretAccessKey\": \"s\", \"Token\": \"session\","
                 " \"Expiration\": \"%s\"}",
        id, expiry.text);
}

static const char *signer_of(bench *self, const http_request *request)
{
    const char *signature = tree_string(request->headers, "authorization");
    const char *key = signature != NULL ? strchr(signature, '=') + 1 : "unsigned";
    return arena_printf(self->memory, "%.*s", (int)strcspn(key, "/"), key);
}

/* The key says how it was got, as in "role-by-FILE". */
static void serve_sts(void *data, const http_request *request, http_response *response)
{
    bench *self = data;
    bool is_web = strstr(request->body, "&WebIdentityToken=file-token") != NULL;
    const char *action = is_web ? "AssumeRoleWithWebIdentity" : "AssumeRole";
    serve_keys(
        self,
        arena_printf(self->memory, "%s-by-%s", is_web ? "web" : "role", signer_of(self, request)),
        true, response);
    g_string_prepend(response->body,
                     arena_printf(self->memory, "<R><%sResult><Credentials>", action));
    g_string_append_printf(response->body, "</Credentials></%sResult></R>", action);
}

static void serve_sso(G_GNUC_UNUSED void *data, const http_request *request,
                      http_response *response)
{
    g_assert_cmpstr(request->url, ==,
                    "/federation/credentials?account_id=123&role_name=Admin%20Access");
    g_assert_cmpstr(tree_string(request->headers, "x-amz-sso_bearer_token"), ==, "bearer");
    g_string_assign(response->body,
                    "{\"roleCredentials\": {\"accessKeyId\": \"SSO\", \"secretAccessKey\": \"s\","
                    " \"sessionToken\": \"t\", \"expiration\": 1893459600000}}");
}

static void serve_nearby(void *data, const http_request *request, http_response *response)
{
    bool has_session = tree_is(request->headers, "x-aws-ec2-metadata-token", "session-token");
    if (g_str_equal(request->method, "PUT") && g_str_equal(request->url, "/latest/api/token"))
        g_string_assign(response->body, "session-token");
    else if (has_session && g_str_has_suffix(request->url, "/security-credentials/"))
        g_string_assign(response->body, "node-role\n");
    else if (has_session && g_str_has_suffix(request->url, "/node-role"))
        serve_keys(data, "INSTANCE", false, response);
    else if (tree_is(request->headers, "authorization", "file-token"))
        serve_keys(data, "CONTAINER", false, response);
    else
        response->status = 401;
}

static void serve_api(void *data, const http_request *request, http_response *response)
{
    bench *self = data;
    json_array_append_new(self->requests,
                          json_pack("{ss ss ss* ss}", "host", tree_string(request->headers, "host"),
                                    "signer", signer_of(self, request), "token",
                                    tree_string(request->headers, "x-amz-security-token"), "body",
                                    request->body));
    scripted next = self->script != NULL && self->script->status != 0 ? *self->script++
                                                                      : (scripted){200, NO_GROUPS};
    response->status = next.status;
    g_string_assign(response->body, next.body);
}

static void throttle(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const http_request *request,
                     http_response *response)
{
    response->status = 503;
    g_string_assign(response->body, "<R><Code>RequestLimitExceeded</Code></R>");
}

static bench *bench_new(const char *variables)
{
    bench *self = g_new(bench, 1);
    *self = (bench){virtual_loop_new(1, instant_parse("2030-01-01T00:00:00Z")),
                    .memory = arena_new(), .requests = json_array()};
    self->network = network_new(self->events);
    network_route(self->network, "sts.*", serve_sts, self);
    network_route(self->network, "portal.sso.eu-north-1.amazonaws.com", serve_sso, NULL);
    network_route(self->network, "127.0.0.1*", serve_nearby, self);
    network_route(self->network, "throttled.test", throttle, NULL);
    network_route(self->network, "*", serve_api, self);
    g_auto(GStrv) environment = g_strsplit(variables, " ", -1);
    if (g_environ_getenv(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT") == NULL)
        environment = g_environ_setenv(environment, "AWS_EC2_METADATA_DISABLED", "true", true);
    self->aws = aws_client_new(&(aws_client_options){self->events, self->network, environment});
    return self;
}

static void bench_free(bench *self)
{
    if (self->aws != NULL)
        self->aws->free(self->aws);
    http_client_free(self->network);
    loop_free(self->events);
    json_decref(self->requests);
    g_clear_error(&self->error);
    arena_free(self->memory);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bench, bench_free)

static void on_answer(void *data, json_t *result, const GError *error)
{
    bench *self = data;
    self->answers++;
    self->result = arena_tree(self->memory, json_incref(result));
    g_clear_error(&self->error);
    self->error = error != NULL ? g_error_copy(error) : NULL;
}

static void run_for(bench *self, GTimeSpan duration)
{
    GTimeSpan end = loop_uptime(self->events) + duration;
    while (loop_uptime(self->events) < end)
        virtual_loop_step(self->events, end - loop_uptime(self->events));
}

static json_t *access_in(const char *region)
{
    return json_pack("{ss s{ss}}", "region", region, "source", "type", "chain");
}

static void ask(bench *self, const char *region, const char *name)
{
    json_auto_t *request =
        json_pack("{so si ss}", "access", access_in(region), "listing", LIST_GROUPS, "key", name);
    self->aws->read(self->aws, request, (completion){on_answer, self});
}

static void read_group(bench *self, const char *region)
{
    ask(self, region, "web");
    run_for(self, MINUTES(1));
}

static const char *last(bench *self, const char *field)
{
    return tree_string(json_array_get(self->requests, json_array_size(self->requests) - 1), field);
}

#define SSO_ROLE "sso_account_id=123\nsso_role_name=Admin Access\n"
#define SSO_PROFILE \
    "[default]\nsso_session=work\n" SSO_ROLE "[sso-session work]\nsso_region=eu-north-1\n"
#define SSO_TOKEN(time) "{\"accessToken\": \"bearer\", \"expiresAt\": \"2030-01-01T" time ":00Z\"}"

/* Where the AWS CLI keeps the SSO session "work", and the login "me". */
#define SSO_FILE ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json"
#define LOGIN_FILE \
    ".aws/login/cache/2744ccd10c7533bd736ad890f9dd5cab2adb27b07d500b9493f29cdc420cb2e0.json"

/* In `variables` and the files, @ stands for the home folder, which has a file "token". */
static const struct chain_case {
    const char *name, *variables, *config, *credentials;
    const char *signer, *complaint;
    const char *session; /* The content of both files of the AWS CLI. */
} chains[] = {
    {"/keys/environment-first", KEYS, NULL,
     "[default]\naws_access_key_id=FILE\naws_secret_access_key=s", "ENV"},
    {"/keys/half-an-environment", "AWS_ACCESS_KEY_ID=ENV",
     .complaint = "both its ID and its secret"},
    {"/keys/web-identity", "AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=@/token",
     .signer = "web-by-unsigned"},
    {"/keys/file-as-people-save-it", "", NULL,
     "\uFEFF; mine\r\n[ default ]\r\n# aws_access_key_id = OLD\r\naws_access_key_id = FILE "
     "\r\naws_secret_access_key = s=\r\n",
     "FILE"},
    {"/keys/credentials-over-config", "AWS_PROFILE=ops",
     "[profile ops]\naws_access_key_id=CONFIG\naws_secret_access_key=s",
     "[ops]\naws_access_key_id=FILE", "FILE"},
    {"/keys/chained-roles", "AWS_PROFILE=c",
     "[profile c]\nrole_arn=c\nsource_profile=b\n[profile b]\nrole_arn=b\nsource_profile=b",
     "[b]\naws_access_key_id=FILE\naws_secret_access_key=s", "role-by-role-by-FILE"},
    {"/keys/profile-with-web-identity", "",
     "[default]\nrole_arn=r\nweb_identity_token_file=@/token", NULL, "web-by-unsigned"},
    {"/keys/role-from-instance", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1",
     "[default]\nrole_arn=r\ncredential_source=Ec2InstanceMetadata", NULL, "role-by-INSTANCE"},
    {"/keys/circle", "",
     "[default]\nrole_arn=r\nsource_profile=b\n[profile b]\nrole_arn=r\nsource_profile=default",
     .complaint = "circle"},
    {"/keys/unknown-profile", "AWS_PROFILE=typo", .complaint = "profile typo"},
    {"/keys/default-profile", "AWS_DEFAULT_PROFILE=ops", NULL,
     "[ops]\nAWS_ACCESS_KEY_ID=FILE\nAWS_SECRET_ACCESS_KEY=s", "FILE"},
    {"/keys/sso/session", "", SSO_PROFILE, .signer = "SSO", .session = SSO_TOKEN("01:00")},
    {"/keys/sso/older-profile", "",
     "[default]\nsso_start_url=work\nsso_region=eu-north-1\n" SSO_ROLE, .signer = "SSO",
     .session = SSO_TOKEN("01:00")},
    {"/keys/sso/signs-a-role", "AWS_PROFILE=a",
     SSO_PROFILE "[profile a]\nrole_arn=r\nsource_profile=default", .signer = "role-by-SSO",
     .session = SSO_TOKEN("01:00")},
    {"/keys/sso/no-such-session", "", "[default]\nsso_session=work\n" SSO_ROLE,
     .complaint = "sso_region"},
    {"/keys/login", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1",
     "[default]\nlogin_session=me", .signer = "LOGIN",
     .session = "{\"accessToken\": {\"accessKeyId\": \"LOGIN\", \"secretAccessKey\": \"s\","
                " \"expiresAt\": \"2030-01-01T00:15:00Z\"}}"},
    {"/keys/container",
     "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1/k "
     "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=@/token",
     "[default]\nregion=x", NULL, "CONTAINER"},
    {"/keys/container-in-the-clear", "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://keys.example/k",
     .complaint = "must be https"},
    {"/keys/instance", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1/",
     .signer = "INSTANCE"},
    {"/keys/none", "", .complaint = "none are set"},
};

static char *with_home(const char *text, const char *home)
{
    g_auto(GStrv) pieces = g_strsplit(text, "@", -1);
    return g_strjoinv(home, pieces);
}

static void write_home_file(const char *home, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *filled = with_home(text != NULL ? text : "", home);
    g_mkdir_with_parents(folder, 0700);
    g_assert_true(g_file_set_contents(path, filled, -1, NULL));
}

static void remove_home(void *home)
{
    static const char *const made[] = {
        "token",    ".aws/config", ".aws/credentials", SSO_FILE,     ".aws/sso/cache",
        ".aws/sso", LOGIN_FILE,    ".aws/login/cache", ".aws/login", ".aws",
        ""};
    for (size_t i = 0; i < G_N_ELEMENTS(made); i++) {
        g_autofree char *path = g_build_filename(home, made[i], NULL);
        (void)remove(path);
    }
    g_free(home);
}

static bench *bench_at_home(const struct chain_case *c)
{
    char *home = g_dir_make_tmp("drover-XXXXXX", NULL);
    g_test_queue_destroy(remove_home, home);
    write_home_file(home, "token", "file-token\n");
    write_home_file(home, ".aws/config", c->config);
    write_home_file(home, ".aws/credentials", c->credentials);
    write_home_file(home, SSO_FILE, c->session);
    write_home_file(home, LOGIN_FILE, c->session);
    g_autofree char *variables = g_strconcat("HOME=@ ", c->variables, NULL);
    g_autofree char *filled = with_home(variables, home);
    return bench_new(g_strchomp(filled));
}

static const char *const settings[][4] = {
    {"/settings/endpoint", KEYS, "[default]\nendpoint_url = http://own.test", "own.test"},
    {"/settings/variable-first", KEYS " AWS_ENDPOINT_URL=http://all.test",
     "[default]\nendpoint_url = http://own.test", "all.test"},
    {"/settings/fips-and-not-those-of-s3", KEYS " AWS_PROFILE=ops",
     "[profile ops]\ns3 =\n  endpoint_url = http://s3.test\nuse_fips_endpoint = true",
     "autoscaling-fips.us-east-2.amazonaws.com"},
};

static void a_profile_chooses_the_endpoint(const void *data)
{
    const char *const *row = data;
    g_autoptr(bench) self =
        bench_at_home(&(struct chain_case){.variables = row[1], .config = row[2]});
    read_group(self, "us-east-2");
    g_assert_cmpstr(last(self, "host"), ==, row[3]);
}

static void the_first_source_of_keys_wins(const void *row)
{
    const struct chain_case *c = row;
    g_autoptr(bench) self = bench_at_home(c);
    read_group(self, "eu-west-1");
    g_assert_cmpstr(last(self, "signer"), ==, c->signer);
    if (c->complaint != NULL)
        g_assert_nonnull(strstr(self->error->message, c->complaint));
}

static void keys_are_shared_and_renewed_early(void)
{
    g_autoptr(bench) self = bench_new("AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1");
    for (int minute = 0; minute < 44; minute++)
        read_group(self, "eu-west-1");
    g_assert_cmpint(self->key_fetches, ==, 1);
    g_assert_cmpstr(last(self, "token"), ==, "session");
    run_for(self, MINUTES(2));
    read_group(self, "eu-west-1");
    g_assert_cmpint(self->key_fetches, ==, 2);

    self->script = (scripted[]){{400, "<E><Error><Code>ExpiredToken</Code></Error></E>"}, {0}};
    read_group(self, "eu-west-1");
    g_assert_no_error(self->error);
    g_assert_cmpint(self->key_fetches, ==, 3);
}

static void an_eks_token_ends_no_later_than_its_keys(void)
{
    g_autoptr(bench) self = bench_new("AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1");
    json_auto_t *request =
        json_pack("{so ss}", "access", access_in("eu-west-1"), "eksCluster", "shop");
    static const char *const ends[] = {"2030-01-01T00:14:00Z", "2030-01-01T01:00:00Z"};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        self->aws->read(self->aws, request, (completion){on_answer, self});
        run_for(self, MINUTES(50));
        g_assert_cmpstr(tree_string(self->result, "expirationTimestamp"), ==, ends[i]);
        network_set_faults(self->network, (faults){.refused = 100}); /* So the keys stay. */
    }
}

static void each_region_has_its_endpoint(void)
{
    static const char *const cases[][3] = {
        {"", "us-gov-west-1", "autoscaling.us-gov-west-1.amazonaws.com"},
        {"", "cn-north-1", "autoscaling.cn-north-1.amazonaws.com.cn"},
        {"", "us-isob-east-1", "autoscaling.us-isob-east-1.sc2s.sgov.gov"},
        {" AWS_USE_FIPS_ENDPOINT=True", "us-east-2", "autoscaling-fips.us-east-2.amazonaws.com"},
        {" AWS_USE_FIPS_ENDPOINT=true", "us-gov-west-1", "autoscaling.us-gov-west-1.amazonaws.com"},
        {" AWS_ENDPOINT_URL=http://all.test", "eu-west-1", "all.test"},
        {" AWS_ENDPOINT_URL=http://all.test AWS_ENDPOINT_URL_AUTO_SCALING=http://one.test/",
         "eu-west-1", "one.test"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *variables = g_strconcat(KEYS, cases[i][0], NULL);
        g_autoptr(bench) self = bench_new(variables);
        read_group(self, cases[i][1]);
        g_assert_cmpstr(last(self, "host"), ==, cases[i][2]);
    }
    g_assert_false(aws_region_is_valid("other.test/"));
    g_assert_false(aws_region_is_valid(""));
}

static void reads_are_batched_by_region(void)
{
    g_autoptr(bench) self = bench_new(KEYS);
    for (int i = 0; i < 250; i++)
        ask(self, "eu-west-1", arena_printf(self->memory, "pool-%d", i));
    read_group(self, "us-east-1");
    g_assert_cmpint(self->answers, ==, 251);
    g_assert_cmpuint(json_array_size(self->requests), ==, 4);
}

#define PAGE(groups, rest)                                                                       \
    "<R><DescribeAutoScalingGroupsResult><AutoScalingGroups>" groups "</AutoScalingGroups>" rest \
    "</DescribeAutoScalingGroupsResult></R>"
#define WEB_GROUP "<member><AutoScalingGroupName>web</AutoScalingGroupName><Novel/></member>"
#define REFUSAL(code)                   \
    "<ErrorResponse><Error><Code>" code \
    "</Code><Message>no\nsecret</Message></Error></ErrorResponse>"

static const struct reply_case {
    const char *name;
    scripted script[6];
    int groups; /* -1 for a failure. */
    error_code class;
    size_t requests;
} replies[] = {
    {"/reply/empty-first-page",
     {{200, PAGE("", "<NextToken>a&amp;b</NextToken>")}, {200, PAGE(WEB_GROUP, "")}},
     1,
     .requests = 2},
    {"/reply/second-page-fails",
     {{200, PAGE(WEB_GROUP, "<NextToken>n</NextToken>")}, {403, REFUSAL("AccessDenied")}},
     -1,
     ERROR_FORBIDDEN,
     2},
    {"/reply/throttled",
     {{400, REFUSAL("Throttling")}, {503, REFUSAL("RequestLimitExceeded")}},
     0,
     .requests = 3},
    {"/reply/always-down",
     {{502, "<html>"}, {500, ""}, {500, ""}, {500, ""}, {500, ""}},
     -1,
     ERROR_UNCERTAIN,
     5},
    {"/reply/no-capacity-is-no-outage",
     {{500, REFUSAL("InsufficientInstanceCapacity")}},
     -1,
     ERROR_FAILED,
     1},
    {"/reply/json-refusal",
     {{400, "{\"__type\": \"x#ValidationException\"}"}},
     -1,
     ERROR_INVALID,
     1},
    {"/reply/a-proxys-page-is-not-an-empty-list",
     {{200, "<html><body>Sign in</body></html>"}},
     -1,
     ERROR_UNCERTAIN,
     1},
    {"/reply/a-bare-404-is-not-an-absence", {{404, ""}}, -1, ERROR_FAILED, 1},
    {"/reply/cut-short", {{200, "<R><DescribeAutoScalingGroupsResult>"}}, -1, ERROR_UNCERTAIN, 1},
};

static void a_read_is_whole_or_fails(const void *row)
{
    const struct reply_case *c = row;
    g_autoptr(bench) self = bench_new(KEYS);
    self->script = c->script;
    read_group(self, "eu-west-1");
    g_assert_cmpuint(json_array_size(self->requests), ==, c->requests);
    g_assert_cmpint(self->result != NULL ? (int)json_array_size(self->result) : -1, ==, c->groups);
    if (c->groups < 0) {
        g_assert_error(self->error, DROVER_ERROR, (int)c->class);
        g_assert_null(strstr(self->error->message, "secret"));
    }
}

static void a_call_that_must_not_repeat_does_not(void)
{
    g_autoptr(bench) self = bench_new(KEYS);
    self->script = (scripted[]){{503, ""}, {0}};
    json_auto_t *request =
        json_pack("{so si ss s{ss} sb}", "access", access_in("eu-west-1"), "api", AWS_AUTOSCALING,
                  "action", "Act", "params", "Name", "a b&c=é*", "once", true);
    self->aws->mutate(self->aws, request, (completion){on_answer, self});
    run_for(self, MINUTES(1));
    g_assert_error(self->error, DROVER_ERROR, ERROR_UNCERTAIN);
    g_assert_cmpuint(json_array_size(self->requests), ==, 1);
    g_assert_cmpstr(last(self, "body"), ==,
                    "Action=Act&Version=2011-01-01&Name=a+b%26c%3D%C3%A9%2A");
}

static void throttled_launches_hold_up_no_read(void)
{
    g_autoptr(bench) self = bench_new(KEYS " AWS_ENDPOINT_URL_EC2=http://throttled.test");
    json_auto_t *launch = json_pack("{so si ss}", "access", access_in("eu-west-1"), "api", AWS_EC2,
                                    "action", "RunInstances");
    for (int i = 0; i < 300; i++)
        self->aws->mutate(self->aws, launch, UNHEEDED);
    ask(self, "eu-west-1", "web");
    run_for(self, SECONDS(1));
    g_assert_cmpint(self->answers, ==, 1);
}

static void freeing_cancels_whatever_is_open(void)
{
    for (int milliseconds = 0; milliseconds < 900; milliseconds += 150) {
        g_autoptr(bench) self = bench_new("AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1");
        network_set_faults(self->network, (faults){.latency = MILLISECONDS(120)});
        for (int i = 0; i < 12; i++)
            ask(self, arena_printf(self->memory, "region-%d", i), "web");
        run_for(self, MILLISECONDS(milliseconds));
        self->aws->free(self->aws);
        self->aws = NULL;
        g_assert_cmpint(self->answers, ==, 12);
        g_assert_error(self->error, DROVER_ERROR, ERROR_CANCELLED);
    }
}

static void xml_becomes_a_tree(void)
{
    static const char *const cases[][2] = {
        {"<?xml version='1.0'?><r xmlns='n'>\n <a>1 &lt; 2</a>\n <b/></r>",
         "{\"a\":\"1 < 2\",\"b\":\"\"}"},
        {"<r><item><item>x</item></item><item><k><![CDATA[<]]></k></item></r>",
         "[[\"x\"],{\"k\":\"<\"}]"},
        {"<!DOCTYPE r [<!ENTITY e 'x'>]><r>&e;</r>", NULL},
        {"<r><a></r>", NULL},
        {"", NULL},
    };
    static const char *const items[] = {"item", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *tree = xml_parse(cases[i][0], strlen(cases[i][0]), items, NULL);
        g_autofree char *text = tree_dump(tree);
        g_assert_cmpstr(text, ==, cases[i][1]);
    }
    g_autoptr(GString) deep = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    for (int i = 0; i < 40; i++)
        g_string_append(deep, "<a><b/>");
    g_assert_null(xml_parse(deep->str, deep->len, items, &error));
    g_assert_error(error, DROVER_ERROR, ERROR_LIMIT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(chains); i++)
        g_test_add_data_func(chains[i].name, &chains[i], the_first_source_of_keys_wins);
    ADD_TEST(keys_are_shared_and_renewed_early);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        g_test_add_data_func(settings[i][0], settings[i], a_profile_chooses_the_endpoint);
    ADD_TEST(an_eks_token_ends_no_later_than_its_keys);
    ADD_TEST(each_region_has_its_endpoint);
    ADD_TEST(reads_are_batched_by_region);
    for (size_t i = 0; i < G_N_ELEMENTS(replies); i++)
        g_test_add_data_func(replies[i].name, &replies[i], a_read_is_whole_or_fails);
    ADD_TEST(a_call_that_must_not_repeat_does_not);
    ADD_TEST(throttled_launches_hold_up_no_read);
    ADD_TEST(freeing_cancels_whatever_is_open);
    ADD_TEST(xml_becomes_a_tree);
    return g_test_run();
}
