/* The real loop, client, server and process runner, against each other on loopback. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/tree.h"
#include "io/http_server.h"
#include "io/process.h"
#include "io/real_http.h"
#include "io/real_loop.h"
#include "providers/aws/client/sigv4.h"
#include "webhook/certificate.h"

typedef struct {
    loop *events;
    http_client *http;
    http_server *server;
    bool postponing;
    int requests;
    json_t *seen; /* The headers of the last request. */
    GString *text;
    int status;
    GError *error;
} bench;

static void echo(void *data, const http_request *request, http_response *response)
{
    bench *b = data;
    b->requests++;
    json_decref(b->seen);
    b->seen = json_deep_copy(request->headers);
    g_string_printf(response->body, "%s %s %s", request->method, request->url, request->body);
    if (b->postponing)
        response->status = HTTP_STATUS_LATER;
}

static void set_up(bench *b, G_GNUC_UNUSED const void *data)
{
    b->events = real_loop_new();
    b->http = real_http_new(b->events);
    b->server = http_server_new(b->events, "127.0.0.1:0", echo, b, NULL);
    b->text = g_string_new(NULL);
}

static void tear_down(bench *b, G_GNUC_UNUSED const void *data)
{
    http_client_free(b->http);
    http_server_free(b->server);
    loop_free(b->events);
    json_decref(b->seen);
    g_string_free(b->text, true);
    g_clear_error(&b->error);
}

static void on_reply(void *data, const http_response *response, const GError *error)
{
    bench *b = data;
    g_clear_error(&b->error);
    b->error = error != NULL ? g_error_copy(error) : NULL;
    b->status = response != NULL ? response->status : 0;
    g_string_assign(b->text, response != NULL ? response->body->str : "");
    loop_stop(b->events);
}

static void fetch(bench *b, const char *scheme, http_request request)
{
    g_autofree char *url =
        g_strdup_printf("%s://127.0.0.1:%d/a?b=c", scheme, http_server_port(b->server));
    request.url = url;
    request.method = request.method != NULL ? request.method : "GET";
    http_send(b->http, &request, on_reply, b);
    loop_run(b->events);
}

static void test_round_trip(bench *b, G_GNUC_UNUSED const void *data)
{
    json_auto_t *headers = json_pack("{ss}", "x-colour", "red");
    fetch(b, "http", (http_request){"PATCH", NULL, headers, "body", 4});
    g_assert_cmpstr(b->text->str, ==, "PATCH /a?b=c body");
    g_assert_cmpstr(tree_string(b->seen, "x-colour"), ==, "red");
}

static void test_header_stays_one_line(bench *b, G_GNUC_UNUSED const void *data)
{
    json_auto_t *headers = json_pack("{ss}", "authorization", "token\r\nx-second: line");
    fetch(b, "http", (http_request){.headers = headers});
    g_assert_error(b->error, DROVER_ERROR, ERROR_INVALID);
    g_assert_null(strstr(b->error->message, "token"));
    g_assert_cmpint(b->requests, ==, 0);
}

static void test_reply_limit(bench *b, G_GNUC_UNUSED const void *data)
{
    fetch(b, "http", (http_request){.reply_limit = 3});
    g_assert_error(b->error, DROVER_ERROR, ERROR_LIMIT);
}

static void test_signature(bench *b, G_GNUC_UNUSED const void *data)
{
    fetch(b, "http",
          (http_request){"POST", .signature = {&aws_sigv4, "eu-west-1", "ec2", "KEY", "secret"}});
    g_assert_true(g_pattern_match_simple("AWS4-HMAC-SHA256 Credential=KEY/*/eu-west-1/ec2/*",
                                         tree_string(b->seen, "authorization")));
}

static void test_timeout_is_uncertain(bench *b, G_GNUC_UNUSED const void *data)
{
    b->postponing = true;
    fetch(b, "http", (http_request){"POST", .timeout = SECONDS(2)});
    g_assert_error(b->error, DROVER_ERROR, ERROR_UNCERTAIN);
}

static void resume_when_asked(void *data)
{
    bench *b = data;
    b->postponing = b->requests == 0;
    if (b->postponing)
        loop_after(b->events, MILLISECONDS(1), resume_when_asked, b);
    else
        http_server_resume(b->server);
}

static void test_postponed_reply(bench *b, G_GNUC_UNUSED const void *data)
{
    resume_when_asked(b);
    fetch(b, "http", (http_request){"PUT", .body = "x", .body_length = 1});
    g_assert_cmpstr(b->text->str, ==, "PUT /a?b=c x");
    g_assert_cmpint(b->requests, ==, 2);
}

static void test_tls(bench *b, G_GNUC_UNUSED const void *data)
{
    g_auto(key_pair) ours = key_pair_issue("api.example", loop_now(b->events));
    g_auto(key_pair) other = key_pair_issue("api.example", loop_now(b->events));
    g_assert_false(http_server_set_certificate(b->server, ours.certificate, other.key, NULL));
    g_assert_true(http_server_set_certificate(b->server, ours.certificate, ours.key, NULL));

    /* Later rows must not ride on the connection that an earlier one opened. */
    const struct {
        http_transport transport;
        bool connects;
    } rows[] = {
        {{ours.certificate, .server_name = "api.example", .proxy = ""}, true},
        {{other.certificate, .server_name = "api.example", .proxy = ""}, false},
        {{ours.certificate}, false},
        {{.insecure = true}, true},
        {{0}, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        fetch(b, "https", (http_request){.transport = rows[i].transport});
        g_assert_cmpint(b->status, ==, rows[i].connects ? 200 : 0);
        g_assert_true(rows[i].connects || error_is(b->error, ERROR_FAILED));
    }
}

/* A SOCKS5 proxy for one connection. It returns the host name that it was asked for, if any. */
static void *read_socks_request(void *listener)
{
    int peer = accept(*(int *)listener, NULL, NULL);
    guchar bytes[300] = {0};
    g_assert_cmpint(read(peer, bytes, sizeof bytes), >, 2);
    g_assert_cmpint(write(peer, "\5\0", 2), ==, 2);
    bool has_name = read(peer, bytes, sizeof bytes) > 5 && bytes[3] == 3;
    close(peer);
    return has_name ? g_strndup((char *)bytes + 5, bytes[4]) : NULL;
}

static void test_socks5_proxy_resolves_names(bench *b, G_GNUC_UNUSED const void *data)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    g_assert(listener >= 0);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    g_assert_no_errno(bind(listener, (struct sockaddr *)&address, size));
    g_assert_no_errno(getsockname(listener, (struct sockaddr *)&address, &size));
    g_assert_no_errno(listen(listener, 1));
    g_autofree char *proxy = g_strdup_printf("socks5://127.0.0.1:%d", ntohs(address.sin_port));
    g_setenv("https_proxy", proxy, true);
    g_setenv("no_proxy", "other.localhost", true);

    const char *given[] = {proxy, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++) {
        GThread *thread = g_thread_new("proxy", read_socks_request, &listener);
        http_request request = {"GET", "https://api.localhost/", .transport.proxy = given[i]};
        http_send(b->http, &request, on_reply, b);
        loop_run(b->events);
        g_autofree char *name = g_thread_join(thread);
        g_assert_cmpstr(name, ==, "api.localhost");
    }
    g_unsetenv("https_proxy");
    close(listener);
}

static void on_output(void *data, json_t *result, const GError *error)
{
    bench *b = data;
    g_string_assign(b->text, error != NULL ? error->message : tree_string(result, "said"));
    loop_stop(b->events);
}

static void test_process(bench *b, G_GNUC_UNUSED const void *data)
{
    static const struct {
        const char *script, *outcome;
    } rows[] = {
        {"echo \"{\\\"said\\\": \\\"$WORD\\\"}\"", "hello"},
        {"echo hunter2", "sh: malformed JSON*"},
        {"echo '{}'; exit 3", "sh: exited with status 3"},
        {"exec yes", "sh: wrote more than*"},
    };
    json_auto_t *variables = json_pack("{ss}", "WORD", "hello");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const char *argv[] = {"sh", "-c", rows[i].script, NULL};
        process_run_json(b->events, argv, variables, MINUTES(1), (completion){on_output, b});
        loop_run(b->events);
        g_assert_true(g_pattern_match_simple(rows[i].outcome, b->text->str));
    }
    const char *slow[] = {"sleep", "60", NULL};
    process_run_json(b->events, slow, NULL, MILLISECONDS(10), (completion){on_output, b});
    loop_run(b->events);
    g_assert_cmpstr(b->text->str, ==, "sleep: did not finish in time");
}

static void spin(void *data)
{
    loop_after(((bench *)data)->events, 0, spin, data);
}

static void test_timers_do_not_starve_io(bench *b, G_GNUC_UNUSED const void *data)
{
    spin(b);
    fetch(b, "http", (http_request){0});
    g_assert_cmpint(b->status, ==, 200);
}

static void test_open_file_limit(bench *b, G_GNUC_UNUSED const void *unused)
{
    struct rlimit files;
    g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &files));
    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, files.rlim_max}));
    http_client_free(real_http_new(b->events));
    g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &files));
    g_assert_cmpuint(files.rlim_cur, ==, files.rlim_max);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(bench *, const void *);
    } tests[] = {
        {"/http/round-trip", test_round_trip},
        {"/http/header-stays-one-line", test_header_stays_one_line},
        {"/http/reply-limit", test_reply_limit},
        {"/http/aws-signature", test_signature},
        {"/http/timeout-is-uncertain", test_timeout_is_uncertain},
        {"/http/postponed-reply", test_postponed_reply},
        {"/http/tls", test_tls},
        {"/http/socks5-proxy-resolves-names", test_socks5_proxy_resolves_names},
        {"/http/room-for-a-thousand-clusters", test_open_file_limit},
        {"/process/outcomes", test_process},
        {"/loop/timers-do-not-starve-io", test_timers_do_not_starve_io},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add(tests[i].name, bench, NULL, set_up, tests[i].run, tear_down);
    return g_test_run();
}
