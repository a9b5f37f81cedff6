#include "providers/aws/client/sigv4.h"

#include <curl/curl.h>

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
    return json_sprintf("AWS4-HMAC-SHA256 Credential=%s/19700101/%s/%s/aws4_request, "
                        "SignedHeaders=host, Signature=0",
                        signature->key_id, signature->region, signature->service);
}

const http_signer aws_sigv4 = {.sign = sign, .simulate = simulate};
