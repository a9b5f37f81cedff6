#include "providers/aws/client/eks_token.h"

#include <string.h>

#include "base/text.h"
#include "base/tree.h"
#include "providers/aws/client/sigv4.h"
#include "providers/aws/client/wire.h"

/* EKS accepts a token for 15 minutes, whatever its URL says. */
#define LIFETIME MINUTES(14)

enum {
    URL_SECONDS = 60
};

json_t *eks_token_new(const json_t *keys, const char *region, const char *cluster, instant now)
{
    g_autoptr(arena) memory = arena_new();
    json_auto_t *headers = json_pack("{ss}", "x-k8s-aws-id", cluster);

    /* The cluster accepts only STS's public hosts, so no endpoint variable applies. */
    http_request request = {
        .method = "GET",
        .url = arena_printf(memory, "%s?Action=GetCallerIdentity&Version=2011-06-15",
                            aws_endpoint(memory, AWS_STS, region)),
        .headers = headers,
        .body = "",
        .signature = {.region = region,
                      .service = "sts",
                      .key_id = tree_string(keys, "AccessKeyId"),
                      .secret = tree_string(keys, "SecretAccessKey")},
    };
    const char *url =
        sigv4_presign(memory, &request, tree_string(keys, "SessionToken"), URL_SECONDS, now);
    g_autofree char *encoded = text_base64url(url, strlen(url));

    instant keys_end = instant_parse(tree_string(keys, "Expiration"));
    instant end = keys_end != 0 ? MIN(keys_end, now + LIFETIME) : now + LIFETIME;
    return json_pack("{so ss}", "token", json_sprintf("k8s-aws-v1.%s", encoded),
                     "expirationTimestamp", instant_format(end).text);
}
