/* The Azure client against scripted replies: logins, paging, errors, operations and throttling. */
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include "azure_fixture.h"
#include "azure_wire.h"
#include "providers/azure/client/reply.h"

#define SET SET_ID("web") "?api-version=1"
#define ARM "https://management.azure.com"
#define TOKEN "{body: {access_token: t0, expires_in: 3600}}"
#define RESOURCE "{body: {id: x}}"
#define GET_SET ((azure_call){.path = SET})
#define BY_SECRET                                                                        \
    {                                                                                    \
        .proof = PROOF_SECRET, .tenant = "te/nant", .client = "me", .secret = "YSZiPWMK" \
    }

static json_t *request_at(const azure_wire *w, size_t index)
{
    return json_array_get(w->requests, index);
}

static const struct cloud_case {
    const char *environment, *variables, *login, *manager, *scope;
} clouds[] = {
    {"AzurePublicCloud", "", "login.microsoftonline.com", "management.azure.com",
     "management.azure.com"},
    {"AzureChinaCloud", "", "login.chinacloudapi.cn", "management.chinacloudapi.cn",
     "management.chinacloudapi.cn"},
    {"AzureUSGovernmentCloud", "", "login.microsoftonline.us", "management.usgovcloudapi.net",
     "management.usgovcloudapi.net"},
    {NULL,
     "AZURE_AUTHORITY_HOST=http://login.test/ AZURE_RESOURCE_MANAGER_ENDPOINT=http://arm.test/",
     "login.test", "arm.test", "management.azure.com"},
};

static void test_secret(const void *row)
{
    const struct cloud_case *c = row;
    g_autoptr(azure_wire) w = azure_wire_new(c->variables);
    azure_wire_script(w, "[" TOKEN "," RESOURCE "]");
    azure_call call = {BY_SECRET, .path = SET};
    call.credentials.environment = c->environment;
    g_assert_nonnull(azure_wire_call(w, call));
    g_autofree char *wanted = g_strdup_printf(
        "[{host: %s, method: POST, url: /te%%2Fnant/oauth2/v2.0/token, body: "
        "'grant_type=client_credentials"
        "&client_id=me&scope=https%%3A%%2F%%2F%s%%2F.default&client_secret=a%%26b%%3Dc'},"
        " {host: %s, url: '" SET "', headers: {authorization: Bearer t0}}]",
        c->login, c->scope, c->manager);
    assert_holds(w->requests, wanted);
}

static void test_token_lifetime(void)
{
    g_autoptr(azure_wire) w =
        azure_wire_new("AZURE_TENANT_ID=t AZURE_CLIENT_ID=c AZURE_CLIENT_SECRET=s");
    azure_wire_script(w, "[" TOKEN "," RESOURCE "," RESOURCE "," TOKEN "," RESOURCE
                         ", {status: 401}," TOKEN ", {status: 401}]");
    azure_wire_call(w, GET_SET);
    virtual_loop_run_for(w->events, MINUTES(54));
    azure_wire_call(w, GET_SET);
    g_assert_cmpuint(json_array_size(w->requests), ==, 3);
    virtual_loop_run_for(w->events, MINUTES(2));
    azure_wire_call(w, GET_SET);
    g_assert_cmpuint(json_array_size(w->requests), ==, 5);
    azure_wire_call(w, GET_SET);
    g_assert_error(w->error, DROVER_ERROR, ERROR_UNAUTHORIZED);
    g_assert_cmpuint(json_array_size(w->script), ==, 0);
}

static void test_audience(void)
{
    g_autoptr(azure_wire) w = azure_wire_new("");
    azure_wire_script(w, "[" TOKEN "," RESOURCE ", {body: {access_token: t1, expires_in: 3600}},"
                         " {body: {access_token: t2, expires_in: 3600}}]");
    azure_wire_call(w, (azure_call){BY_SECRET, .path = SET});
    azure_call call = {BY_SECRET, .reading = READ_TOKEN};
    call.credentials.audience = "app";
    g_assert_cmpstr(tree_string(azure_wire_call(w, call), "token"), ==, "t1");
    g_assert_nonnull(strstr(tree_string(request_at(w, 2), "body"), "&scope=app%2F.default&"));
    virtual_loop_run_for(w->events, MINUTES(54));
    const json_t *given = azure_wire_call(w, call);
    g_assert_cmpstr(tree_string(given, "token"), ==, "t1");
    g_assert_cmpint(instant_parse(tree_string(given, "expirationTimestamp")), <,
                    loop_now(w->events) + MINUTES(5));
    virtual_loop_run_for(w->events, MINUTES(2));
    g_assert_cmpstr(tree_string(azure_wire_call(w, call), "token"), ==, "t2");
}

static void test_login_refused(void)
{
    g_autoptr(azure_wire) w = azure_wire_new("");
    azure_wire_script(w, "[{status: 404, body: {error: invalid_tenant, error_description: \"No "
                         "such.\\r\\nTrace ID: 7\"}}]");
    azure_wire_call(w, (azure_call){BY_SECRET, .path = SET});
    g_assert_error(w->error, DROVER_ERROR, ERROR_UNAUTHORIZED);
    g_assert_cmpstr(w->error->message, ==,
                    "cannot log in to Azure: invalid_tenant: No such. (HTTP 404)");
}

static void test_workload_identity(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "token", NULL);
    g_autofree char *variable = g_strconcat("AZURE_FEDERATED_TOKEN_FILE=", path, NULL);
    g_autoptr(azure_wire) w = azure_wire_new(variable);
    azure_call call = {{.proof = PROOF_WORKLOAD_IDENTITY, .tenant = "t", .client = "c"},
                       .path = SET};
    azure_wire_call(w, call);
    g_assert_nonnull(strstr(w->error->message, path));

    const char *const files[][2] = {{"first\n", "jwt-bearer&client_assertion=first"},
                                    {"second", "=second"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_assert_true(g_file_set_contents(path, files[i][0], -1, NULL));
        azure_wire_script(w, "[" TOKEN "," RESOURCE "]");
        g_assert_nonnull(azure_wire_call(w, call));
        g_assert_true(g_str_has_suffix(tree_string(request_at(w, 2 * i), "body"), files[i][1]));
        virtual_loop_run_for(w->events, MINUTES(60));
    }
    g_assert_no_errno(remove(path));
    g_assert_no_errno(remove(folder));
}

static void test_managed_identity(void)
{
    g_autoptr(azure_wire) w =
        azure_wire_new("AZURE_POD_IDENTITY_AUTHORITY_HOST=http://metadata.test");
    azure_wire_script(w, "[{body: {access_token: t0, expires_in: '86399'}}," RESOURCE "," RESOURCE
                         "]");
    azure_call call = {{.proof = PROOF_MANAGED_IDENTITY, .client = "me"}, .path = SET};
    g_assert_nonnull(azure_wire_call(w, call));
    virtual_loop_run_for(w->events, MINUTES(600));
    g_assert_nonnull(azure_wire_call(w, call));
    assert_holds(
        request_at(w, 0),
        "{host: metadata.test, headers: {metadata: 'true'}, url: '/metadata/identity/oauth2/token"
        "?api-version=2018-02-01&resource=https%3A%2F%2Fmanagement.azure.com%2F&client_id=me'}");
}

static guchar *from_base64url(const char *text, gsize *length)
{
    g_autofree char *padded = g_strdup_printf("%s%.*s", text, (int)(-strlen(text) % 4), "===");
    return g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), length);
}

static json_t *part_of(const char *encoded)
{
    gsize length = 0;
    g_autofree char *text = (char *)from_base64url(encoded, &length);
    return tree_parse(text, length, NULL);
}

static char *bundle_of(EVP_PKEY *key, X509 *certificate, bool as_pem)
{
    BIO *out = BIO_new(BIO_s_mem());
    PKCS12 *archive =
        as_pem ? NULL : PKCS12_create("", NULL, key, certificate, NULL, 0, 0, 0, 0, 0);
    g_assert_true(as_pem ? PEM_write_bio_X509(out, certificate) &&
                               PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL)
                         : i2d_PKCS12_bio(out, archive));
    guchar *bytes = NULL;
    long length = BIO_get_mem_data(out, &bytes);
    char *encoded = g_base64_encode(bytes, (gsize)length);
    PKCS12_free(archive);
    BIO_free(out);
    return encoded;
}

static void check_assertion(const char *jwt, EVP_PKEY *key, X509 *certificate)
{
    g_auto(GStrv) parts = g_strsplit(jwt, ".", -1);
    json_auto_t *header = part_of(parts[0]);
    json_auto_t *claims = part_of(parts[1]);
    assert_holds(header, "alg: RS256");
    assert_holds(claims,
                 "{aud: 'https://login.microsoftonline.com/t/oauth2/v2.0/token', iss: c, sub: c,"
                 " nbf: 1893974400, exp: 1893975000}");
    gsize length = 0;
    guchar digest[EVP_MAX_MD_SIZE];
    unsigned digest_length = 0;
    X509_digest(certificate, EVP_sha1(), digest, &digest_length);
    g_autofree guchar *thumbprint = from_base64url(tree_string(header, "x5t"), &length);
    g_assert_cmpmem(thumbprint, length, digest, digest_length);

    g_autofree guchar *signature = from_base64url(parts[2], &length);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key);
    g_assert_cmpint(EVP_DigestVerify(context, signature, length, (const guchar *)jwt,
                                     (size_t)(strrchr(jwt, '.') - jwt)),
                    ==, 1);
    EVP_MD_CTX_free(context);
}

static void test_certificate(void)
{
    EVP_PKEY *key = EVP_RSA_gen(1024);
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 1);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    for (int as_pem = 0; as_pem <= 1; as_pem++) {
        g_autoptr(azure_wire) w = azure_wire_new("");
        azure_call call = {
            {.proof = PROOF_CERTIFICATE, .tenant = "t", .client = "c", .secret = "eA=="},
            .path = SET};
        azure_wire_call(w, call);
        g_assert_error(w->error, DROVER_ERROR, ERROR_INVALID);

        g_autofree char *bundle = bundle_of(key, certificate, as_pem);
        call.credentials.secret = bundle;
        azure_wire_script(w, "[" TOKEN "," RESOURCE "]");
        g_assert_nonnull(azure_wire_call(w, call));
        check_assertion(strrchr(tree_string(request_at(w, 0), "body"), '=') + 1, key, certificate);
    }
    X509_free(certificate);
    EVP_PKEY_free(key);
}

/* The network is simulated, so none of these is ever reached. */
static void test_token_stays_home(void)
{
    static const char *const elsewhere[] = {
        "https://other.test/x",
        "http://management.azure.com/x",
        ARM ".other.test/x",
        ARM "@other.test/x",
        ARM ":8443/x",
        "//other.test/x",
        "https://management.chinacloudapi.cn/x",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(elsewhere); i++) {
        g_autoptr(azure_wire) w = azure_wire_new(NULL);
        const json_t *polled =
            azure_wire_call(w, (azure_call){.reading = READ_PROGRESS, .path = elsewhere[i]});
        g_assert_cmpint(tree_int(polled, "state", 0), ==, OPERATION_LOST);
        g_autofree char *page =
            g_strdup_printf("[{body: {value: [1], nextLink: '%s'}}]", elsewhere[i]);
        azure_wire_script(w, page);
        g_assert_null(azure_wire_call(w, (azure_call){.reading = READ_LIST, .path = SET}));
        g_assert_error(w->error, DROVER_ERROR, ERROR_FAILED);
        g_assert_cmpuint(json_array_size(w->requests), ==, 1);
    }
}

static const struct reply_case {
    const char *name;
    azure_call call;
    const char *script;
    const char *result; /* NULL with no error: absent. */
    int error;
} replies[] = {
#define NONE (-1)
#define LIST                              \
    {                                     \
        .reading = READ_LIST, .path = SET \
    }
#define WRITE(verb)                                            \
    {                                                          \
        .reading = READ_STARTED, .method = (verb), .path = SET \
    }
#define POLL(how)                                   \
    {                                               \
        .reading = (how), .path = ARM "/op?s=a%2Bb" \
    }
#define MISSING "{status: 404, body: {error: {code: ResourceNotFound}}}"
    {"absent", {.path = SET}, "[" MISSING "]", NULL, NONE},
    {"proxy-404", {.path = SET}, "[{status: 404, body: nothing here}]", NULL, ERROR_INVALID},
    {"no-subscription",
     {.path = SET},
     "[{status: 404, body: {error: {code: SubscriptionNotFound}}}]",
     NULL,
     ERROR_INVALID},
#define TENANT "0a0a0a0a-0000-0000-0000-000000000000"
#define SUBSCRIPTION                                                     \
    {                                                                    \
        .reading = READ_TENANT, .path = "/subscriptions/s?api-version=1" \
    }
    {"tenant", SUBSCRIPTION, "[{body: {tenantId: ABC}}]", "abc", NONE},
    {"tenant-from-challenge", SUBSCRIPTION,
     "[{status: 403}, {status: 401, headers: {www-authenticate:"
     " 'Bearer authorization_uri=\"https://login.windows.net/" TENANT "\", error=\"x\"'}}]",
     TENANT, NONE},
    {"tenant-unnamed", SUBSCRIPTION, "[{status: 403}, {status: 401}]", NULL, ERROR_FAILED},
    {"tenant-of-nothing", SUBSCRIPTION, "[" MISSING "]", NULL, ERROR_NOT_FOUND},
    {"absent-here",
     {.path = SET, .tenant = "a"},
     "[" MISSING ", {body: {tenantId: a}}]",
     NULL,
     NONE},
    {"absent-elsewhere",
     {.path = SET, .tenant = "a"},
     "[" MISSING ", {body: {tenantId: b}}]",
     NULL,
     ERROR_FORBIDDEN},
    {"not-created-elsewhere",
     {.reading = READ_STARTED, .method = "PUT", .path = SET, .only_if_absent = true, .tenant = "a"},
     "[{body: {tenantId: b}}]",
     NULL,
     ERROR_FORBIDDEN},
    {"not-a-resource", {.path = SET}, "[{body: welcome}]", NULL, ERROR_FAILED},
    {"redirect",
     {.path = SET},
     "[{status: 302, headers: {location: 'https://other.test/'}}]",
     NULL,
     ERROR_INVALID},
    {"dots",
     {.path = "/subscriptions/s/resourceGroups/../x?api-version=1"},
     "[]",
     NULL,
     ERROR_INVALID},
    {"empty-name",
     {.path = "/subscriptions/s/resourceGroups/?api-version=1"},
     "[]",
     NULL,
     ERROR_INVALID},
    {"forbidden", {.path = SET}, "[{status: 403}]", NULL, ERROR_FORBIDDEN},
    {"may-be-forbidden", {.path = SET, .may_be_forbidden = true}, "[{status: 403}]", "false", NONE},
    {"retried", {.path = SET}, "[{status: 503}, {status: 408}, " RESOURCE "]", "id: x", NONE},
    {"given-up",
     {.path = SET},
     "[{status: 500}, {status: 502}, {status: 504}, {status: 503}]",
     NULL,
     ERROR_UNCERTAIN},
    {"pages", LIST,
     "[{body: {value: [], nextLink: '" ARM ":443/2'}}, {body: {value: [1], nextLink: '" ARM "/3'}},"
     " {body: {value: [2], nextLink: ''}}]",
     "[1, 2]", NONE},
    {"page-lost", LIST, "[{body: {value: [1], nextLink: '" ARM "/2'}}, " MISSING "]", NULL,
     ERROR_NOT_FOUND},
    {"not-a-list", LIST, "[{body: {}}]", NULL, ERROR_FAILED},
    {"nameless-instance",
     {.reading = READ_INSTANCES, .path = SET},
     "[{body: {value: [{}]}}]",
     NULL,
     ERROR_FAILED},
    {"started", WRITE("PUT"), "[{status: 201, headers: {azure-asyncoperation: u}}]",
     "{method: PUT, asyncURL: u}", NONE},
    {"stale", WRITE("PUT"), "[{status: 412}]", NULL, ERROR_CONFLICT},
    {"flat-conflict", WRITE("PUT"), "[{status: 409, body: {code: OperationNotAllowed}}]", NULL,
     ERROR_CONFLICT},
    {"quota", WRITE("PUT"),
     "[{status: 409, body: {error: {code: OperationNotAllowed, message: exceeds Cores quota}}}]",
     NULL, ERROR_INVALID},
    {"fixed-property", WRITE("PUT"), "[{status: 409, body: {code: PropertyChangeNotAllowed}}]",
     NULL, ERROR_INVALID},
    {"no-such-size", WRITE("PUT"), "[{status: 409, body: {code: SkuNotAvailable}}]", NULL,
     ERROR_INVALID},
    {"locked", WRITE("DELETE"), "[{status: 409, body: {code: ScopeLocked}}]", NULL, ERROR_INVALID},
    {"busy-as-400", WRITE("PUT"),
     "[{status: 400, body: {code: OperationNotAllowed, message: an in-progress upgrade}}]", NULL,
     ERROR_CONFLICT},
    {"new-principal", WRITE("PUT"), "[{status: 400, body: {code: PrincipalNotFound}}]", NULL,
     ERROR_CONFLICT},
    {"no-group", WRITE("PUT"), "[" MISSING "]", NULL, ERROR_NOT_FOUND},
    {"deleted-already", WRITE("DELETE"), "[" MISSING "]", NULL, NONE},
    {"running", POLL(READ_PROGRESS), "[{body: {status: Accepted}}]", "state: null", NONE},
    {"succeeded", POLL(READ_PROGRESS), "[{body: {status: succeeded}}]", "state: 1", NONE},
    {"canceled", POLL(READ_PROGRESS), "[{body: {status: Canceled}}]",
     "{state: 2, problem: Canceled}", NONE},
    {"failed-for-good", POLL(READ_PROGRESS),
     "[{body: {status: Failed, error: {code: QuotaExceeded}}}]", "{state: 2, lasting: true}", NONE},
    {"poll-forbidden", POLL(READ_PROGRESS), "[{status: 403}]", "state: 3", NONE},
    {"poll-expired", POLL(READ_LOCATION), "[" MISSING "]", "state: 3", NONE},
    {"location-running", POLL(READ_LOCATION), "[{status: 202}]", "state: null", NONE},
    {"location-done", POLL(READ_LOCATION), "[{status: 204}]", "state: 1", NONE},
    {"location-failed", POLL(READ_LOCATION), "[{status: 400, body: {code: A, message: b}}]",
     "{state: 2, problem: 'A: b'}", NONE},
};

static void test_reply(const void *row)
{
    const struct reply_case *c = row;
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_wire_script(w, c->script);
    azure_wire_call(w, c->call);
    g_assert_cmpint(w->error != NULL ? w->error->code : NONE, ==, c->error);
    g_assert_cmpint(w->result != NULL, ==, c->result != NULL);
    if (c->result != NULL)
        assert_holds(w->result, c->result);
    g_assert_cmpuint(json_array_size(w->script), ==, 0);
}

static gint64 seconds_between(const azure_wire *w, size_t first)
{
    return tree_int(request_at(w, first + 1), "time", 0) -
           tree_int(request_at(w, first), "time", 0);
}

static void test_throttling(void)
{
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_wire_script(
        w,
        "[{status: 429, headers: {retry-after: '17'}},"
        " {body: {id: x}, headers: {x-ms-request-charge: '100',"
        "  x-ms-ratelimit-remaining-resource: 'Microsoft.Compute/A;900, Microsoft.Compute/B;99'}},"
        " {status: 429, headers: {retry-after: '1200'}}," RESOURCE "," RESOURCE "]");
    g_assert_nonnull(azure_wire_call(w, GET_SET));
    g_assert_cmpint(seconds_between(w, 0), >=, 17);
    azure_wire_call(w, GET_SET);
    g_assert_cmpint(seconds_between(w, 1), >=, 20);
    g_assert_error(w->error, DROVER_ERROR, ERROR_THROTTLED);

    /* All of that provider's reads are held back, and no other's. */
    azure_wire_call(w, (azure_call){.path = SET_ID("other") "?api-version=1"});
    g_assert_error(w->error, DROVER_ERROR, ERROR_THROTTLED);
    g_assert_nonnull(azure_wire_call(w, (azure_call){.path = POOL_ID("web") "?api-version=1"}));
    virtual_loop_run_for(w->events, SECONDS(1200));
    g_assert_nonnull(azure_wire_call(w, GET_SET));
}

static void test_lists_wait(void)
{
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_call list = {.reading = READ_INSTANCES,
                       .path = SET_ID("web") "/virtualMachines?api-version=1"};
    azure_wire_script(w,
                      "[{body: {value: []}, headers: {x-ms-request-charge: '900',"
                      "  x-ms-ratelimit-remaining-resource: 'Microsoft.Compute/A;180'}}," RESOURCE
                      ", {status: 429, headers: {retry-after: '100'}}, {body: {value: []}}]");
    g_assert_nonnull(azure_wire_call(w, list));
    g_assert_nonnull(azure_wire_call(w, GET_SET));
    g_assert_nonnull(azure_wire_call(w, list));
    g_assert_cmpint(seconds_between(w, 0), ==, 0);
    g_assert_cmpint(seconds_between(w, 1), >=, 120);
    g_assert_cmpint(seconds_between(w, 2), >=, 100);
}

static void test_polls_wait(void)
{
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_wire_script(w, "[{status: 202, headers: {location: '" ARM
                         "/op?s=a%2Bb', retry-after: '45'}}, {status: 200}]");
    azure_wire_call(w, (azure_call)WRITE("DELETE"));
    while (tree_int(azure_wire_call(w, (azure_call)POLL(READ_LOCATION)), "state", 0) ==
           OPERATION_RUNNING)
        virtual_loop_run_for(w->events, SECONDS(10));
    g_assert_cmpint(seconds_between(w, 0), ==, 50);
    assert_holds(request_at(w, 1), "url: '/op?s=a%2Bb'");
}

static void test_write(void)
{
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_wire_script(w, "[{}, {}]");
    json_auto_t *body = json_pack("{sf}", "price", 0.05);
    azure_wire_call(w, (azure_call){.reading = READ_STARTED, .method = "PUT", SET, body, "\"7\""});
    azure_wire_call(
        w,
        (azure_call){.reading = READ_STARTED, .method = "PUT", SET, body, .only_if_absent = true});
    assert_holds(w->requests,
                 "[{body: '{\"price\":0.05}', headers: {if-match: '\"7\"', if-none-match: null}},"
                 " {headers: {if-match: null, if-none-match: '*'}}]");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(clouds); i++) {
        g_autofree char *name = g_strconcat("/login/secret/", clouds[i].manager, NULL);
        g_test_add_data_func(name, &clouds[i], test_secret);
    }
    g_test_add_func("/login/audience", test_audience);
    g_test_add_func("/login/lifetime", test_token_lifetime);
    g_test_add_func("/login/refused", test_login_refused);
    g_test_add_func("/login/workload-identity", test_workload_identity);
    g_test_add_func("/login/managed-identity", test_managed_identity);
    g_test_add_func("/login/certificate", test_certificate);
    g_test_add_func("/login/token-stays-home", test_token_stays_home);
    for (size_t i = 0; i < G_N_ELEMENTS(replies); i++) {
        g_autofree char *name = g_strconcat("/reply/", replies[i].name, NULL);
        g_test_add_data_func(name, &replies[i], test_reply);
    }
    g_test_add_func("/pace/lists", test_lists_wait);
    g_test_add_func("/pace/throttling", test_throttling);
    g_test_add_func("/pace/polls", test_polls_wait);
    g_test_add_func("/write", test_write);
    return g_test_run();
}
