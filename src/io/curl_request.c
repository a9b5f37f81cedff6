#include "io/curl_request.h"

#include <openssl/ssl.h>
#include <string.h>

#include "base/nonempty.h"
#include "base/tree.h"

enum {
    BUFFER_BYTES = 16384,
    STREAM_BUFFER_BYTES = 4096, /* There is a stream for each cluster, and most are quiet. */
    CONNECT_SECONDS = 10,
    /* A peer that vanishes during a stream is noticed after about a minute. */
    KEEPALIVE_IDLE_SECONDS = 15,
    KEEPALIVE_INTERVAL_SECONDS = 5,
};

typedef char curl_text;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(curl_text, curl_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

static bool is_one_line(const char *text)
{
    return text != NULL && strpbrk(text, "\r\n") == NULL;
}

static bool is_token(const char *text)
{
    static const char allowed[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_.";
    return text != NULL && *text != '\0' && text[strspn(text, allowed)] == '\0';
}

static void add_header(curl_request *self, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, *value != '\0' ? ": " : ";", value, NULL);
    self->headers = curl_slist_append(self->headers, line);
}

static bool set_headers(curl_request *self, CURL *handle, const http_request *request,
                        GError **error)
{
    tree_each_member(name, value, request->headers) {
        if (!is_token(name))
            return fail(error, ERROR_INVALID, "a header's name is malformed");
        json_auto_t *lines = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
        tree_each(line, lines) {
            if (!is_one_line(json_string_value(line)))
                return fail(error, ERROR_INVALID, "the header %s is not one line of text", name);
            add_header(self, name, json_string_value(line));
        }
    }
    /* Before 8.3, libcurl signs a suppressed header although it does not send it. */
    if (request->signature.signer == NULL)
        self->headers = curl_slist_append(self->headers, "Expect:");
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "drover/" DROVER_VERSION);
    return true;
}

static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    return part;
}

static bool is_loopback(const char *host)
{
    return g_str_equal(host, "localhost") || g_str_equal(host, "[::1]") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}

/* libcurl verifies the name in the URL. So the URL gets that name, and CONNECT_TO the address. */
static bool set_server_name(curl_request *self, CURL *handle, CURLU *url, const char *name,
                            GError **error)
{
    if (!is_token(name) || curl_url_set(url, CURLUPART_HOST, name, 0) != CURLUE_OK)
        return fail(error, ERROR_INVALID, "the TLS server name is malformed");
    g_autoptr(curl_text) renamed = url_part(url, CURLUPART_URL);
    g_autofree char *route = g_strconcat("::", self->origin, NULL);
    self->connect_to = curl_slist_append(NULL, route);
    add_header(self, "Host", self->origin);
    curl_easy_setopt(handle, CURLOPT_URL, renamed);
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, self->connect_to);
    return true;
}

/* The proxy that libcurl would take from the environment, or NULL. */
static const char *proxy_from_environment(const char *scheme)
{
    const char *specific = g_str_equal(scheme, "http")
                               ? g_getenv("http_proxy")
                               : nonempty_or(g_getenv("https_proxy"), g_getenv("HTTPS_PROXY"));
    return nonempty_or(specific, nonempty_or(g_getenv("all_proxy"), g_getenv("ALL_PROXY")));
}

static void set_proxy(CURL *handle, const char *proxy, const char *scheme, const char *host)
{
    if (proxy != NULL)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    else
        proxy = is_loopback(host) ? "" : proxy_from_environment(scheme);

    /* In kubectl, socks5 has the proxy resolve names, which libcurl calls socks5h. */
    g_autofree char *renamed = proxy != NULL && g_str_has_prefix(proxy, "socks5:")
                                   ? g_strconcat("socks5h", strchr(proxy, ':'), NULL)
                                   : NULL;
    curl_easy_setopt(handle, CURLOPT_PROXY, renamed != NULL ? renamed : proxy);
}

static bool set_address(curl_request *self, CURL *handle, const http_request *request,
                        GError **error)
{
    g_autoptr(CURLU) url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, request->url, CURLU_PATH_AS_IS) != CURLUE_OK)
        return fail(error, ERROR_INVALID, "the URL is malformed");
    g_autoptr(curl_text) scheme = url_part(url, CURLUPART_SCHEME);
    g_autoptr(curl_text) host = url_part(url, CURLUPART_HOST);
    g_autoptr(curl_text) port = url_part(url, CURLUPART_PORT);
    if (!g_str_equal(scheme, "https") && !g_str_equal(scheme, "http"))
        return fail(error, ERROR_INVALID, "the URL is neither https nor http");

    self->origin = g_strconcat(host, ":", port, NULL);
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    set_proxy(handle, request->transport.proxy, scheme, host);
    const char *name = request->transport.server_name;
    return name == NULL || set_server_name(self, handle, url, name, error);
}

/* Most connections are idle most of the time, and each would hold 34 KiB of buffers. */
static CURLcode save_buffers(G_GNUC_UNUSED CURL *handle, void *context, G_GNUC_UNUSED void *data)
{
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    return CURLE_OK;
}

/* libcurl would parse the system's roots, a megabyte of them, for each connection. */
static CURLcode share_system_roots(CURL *handle, void *context, void *data)
{
    static X509_STORE *roots;
    if (roots == NULL) {
        roots = X509_STORE_new();
        X509_STORE_set_default_paths(roots);
    }
    SSL_CTX_set1_cert_store(context, roots);
    return save_buffers(handle, context, data);
}

static void set_pem(CURL *handle, CURLoption option, const char *pem)
{
    if (pem != NULL)
        curl_easy_setopt(handle, option,
                         (&(struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void set_tls(CURL *handle, const http_transport *transport)
{
    curl_easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    set_pem(handle, CURLOPT_CAINFO_BLOB, transport->ca_pem);
    set_pem(handle, CURLOPT_SSLCERT_BLOB, transport->certificate_pem);
    set_pem(handle, CURLOPT_SSLKEY_BLOB, transport->key_pem);
    curl_easy_setopt(handle, CURLOPT_KEYPASSWD, ""); /* Never ask for one on the terminal. */
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, save_buffers);
    if (transport->insecure) {
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    } else if (transport->ca_pem == NULL) {
        curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, share_system_roots);
    }
}

static bool set_signature(CURL *handle, const http_request *request, GError **error)
{
    const http_signature *signature = &request->signature;
    if (signature->signer == NULL)
        return true;
    if (!is_token(signature->region) || !is_token(signature->service) ||
        !is_one_line(signature->key_id))
        return fail(error, ERROR_INVALID, "the region or access key ID is malformed");
    return signature->signer->sign(signature, handle) ||
           fail(error, ERROR_FAILED, "libcurl cannot sign the request");
}

static bool set_method(CURL *handle, const http_request *request, GError **error)
{
    if (!is_token(request->method))
        return fail(error, ERROR_INVALID, "the method is malformed");
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)g_str_equal(request->method, "HEAD"));
    if (request->body_length > 0 || *request->method == 'P') { /* POST, PUT and PATCH. */
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        curl_easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, request->body ? request->body : "");
    }
    return true;
}

static void set_connection(CURL *handle, const http_request *request)
{
    GTimeSpan timeout = request->timeout > 0 ? request->timeout : SECONDS(30);
    long buffer = request->on_data != NULL ? STREAM_BUFFER_BYTES : BUFFER_BYTES;
    /* An API server drops the watches of an HTTP/2 connection that is busy with writes. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, buffer);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)MAX(1, timeout / MILLISECONDS(1)));
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_IDLE_SECONDS);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_INTERVAL_SECONDS);
}

bool curl_request_apply(curl_request *self, CURL *handle, const http_request *request,
                        GError **error)
{
    set_connection(handle, request);
    set_tls(handle, &request->transport);
    return set_address(self, handle, request, error) && set_method(handle, request, error) &&
           set_signature(handle, request, error) && set_headers(self, handle, request, error);
}

void curl_request_clear(curl_request *self)
{
    curl_slist_free_all(self->headers);
    curl_slist_free_all(self->connect_to);
    g_free(self->origin);
}
