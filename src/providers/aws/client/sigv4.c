#include "providers/aws/client/sigv4.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/nonempty.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

static bool sign(const http_signature *signature, void *handle)
{
    g_autofree char *scope =
        g_strdup_printf("aws:amz:%s:%s", signature->region, signature->service);
    return curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope) == CURLE_OK &&
           curl_easy_setopt(handle, CURLOPT_USERNAME, signature->key_id) == CURLE_OK &&
           curl_easy_setopt(handle, CURLOPT_PASSWORD, signature->secret) == CURLE_OK;
}

static json_t *simulate(const http_signature *signature)
{
    return json_sprintf(ALGORITHM " Credential=%s/19700101/%s/%s/aws4_request, "
                                  "SignedHeaders=host, Signature=0",
                        signature->key_id, signature->region, signature->service);
}

const http_signer aws_sigv4 = {.sign = sign, .simulate = simulate};

typedef struct {
    arena *memory;
    const http_request *request;
    GUri *url;
    const char *time, *scope;
    const char *header_names, *header_lines;
} signing;

static const char *time_of(arena *memory, instant now)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(now / SECONDS(1));
    return arena_text(memory, g_date_time_format(time, "%Y%m%dT%H%M%SZ"));
}

static const char *host_of(arena *memory, GUri *url)
{
    g_autofree char *text =
        g_uri_join(G_URI_FLAGS_NONE, NULL, NULL, g_uri_get_host(url),
                   g_uri_get_port(url) == (g_str_equal(g_uri_get_scheme(url), "https") ? 443 : 80)
                       ? -1
                       : g_uri_get_port(url),
                   "", NULL, NULL);
    return arena_copy(memory, text + strlen("//"));
}

/* False if the URL is malformed. */
static bool begin(signing *self, arena *memory, const http_request *request, instant now)
{
    GUri *url = g_uri_parse(request->url, G_URI_FLAGS_ENCODED, NULL);
    if (url == NULL || g_uri_get_host(arena_own(memory, url, (GDestroyNotify)g_uri_unref)) == NULL)
        return false;
    *self = (signing){memory, request, url, time_of(memory, now)};
    self->scope = arena_printf(memory, "%.8s/%s/%s/aws4_request", self->time,
                               request->signature.region, request->signature.service);

    json_auto_t *headers = tree_draft(request->headers);
    tree_set_string(headers, "host", host_of(memory, url));
    json_auto_t *sorted = tree_sorted_keys(headers);
    GString *lines = g_string_new(NULL);
    tree_each(each, sorted) {
        const char *name = json_string_value(each);
        g_string_append_printf(lines, "%s:%s\n", name, tree_string(headers, name));
    }
    self->header_names = arena_text(memory, tree_join(sorted, ";"));
    self->header_lines = arena_text(memory, g_string_free(lines, false));
    return true;
}

static const char *sorted_query(arena *memory, const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(nonempty_or(query, ""), "&", -1);
    qsort(pairs, g_strv_length(pairs), sizeof *pairs, compare_strings);
    return arena_text(memory, g_strjoinv("&", pairs));
}

static const char *signature_of(const signing *self, const char *query)
{
    const http_request *request = self->request;
    g_autofree char *path = g_uri_escape_string(g_uri_get_path(self->url), "/", false);
    g_autofree char *canonical = g_strjoin(
        "\n", request->method, path, sorted_query(self->memory, query), self->header_lines,
        self->header_names, digest_of_bytes(request->body, request->body_length).text, NULL);
    g_autofree char *text =
        g_strjoin("\n", ALGORITHM, self->time, self->scope, digest_of_text(canonical).text, NULL);

    /* The key is derived from the secret through each part of the scope in turn. */
    g_autofree char *secret = g_strconcat("AWS4", request->signature.secret, NULL);
    g_auto(GStrv) parts = g_strsplit(self->scope, "/", -1);
    guchar derived[32];
    const guchar *key = (const guchar *)secret;
    gsize length = strlen(secret);
    for (char **part = parts; *part != NULL; part++) {
        GHmac *hmac = g_hmac_new(G_CHECKSUM_SHA256, key, length);
        g_hmac_update(hmac, (const guchar *)*part, -1);
        key = derived;
        length = sizeof derived;
        g_hmac_get_digest(hmac, derived, &length);
        g_hmac_unref(hmac);
    }
    return arena_text(self->memory,
                      g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, length, text, -1));
}

void sigv4_add_headers(arena *memory, const http_request *request, instant now)
{
    json_t *headers = (json_t *)request->headers;
    tree_set_string(headers, "x-amz-date", time_of(memory, now));
    signing self;
    if (begin(&self, memory, request, now))
        tree_set(headers, "authorization",
                 json_sprintf(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                              request->signature.key_id, self.scope, self.header_names,
                              signature_of(&self, g_uri_get_query(self.url))));
}

const char *sigv4_presign(arena *memory, const http_request *request, const char *session_token,
                          int seconds, instant now)
{
    signing self;
    if (!begin(&self, memory, request, now))
        return NULL;
    const char *const added[][2] = {
        {"Algorithm", ALGORITHM},
        {"Credential", arena_printf(memory, "%s/%s", request->signature.key_id, self.scope)},
        {"Date", self.time},
        {"Expires", arena_printf(memory, "%d", seconds)},
        {"SignedHeaders", self.header_names},
        {"Security-Token", session_token},
    };
    g_autoptr(GString) url = g_string_new(request->url);
    for (size_t i = 0; i < G_N_ELEMENTS(added) && added[i][1] != NULL; i++) {
        g_string_append_printf(url, "&X-Amz-%s=", added[i][0]);
        g_string_append_uri_escaped(url, added[i][1], NULL, false);
    }
    return arena_printf(memory, "%s&X-Amz-Signature=%s", url->str,
                        signature_of(&self, strchr(url->str, '?') + 1));
}
