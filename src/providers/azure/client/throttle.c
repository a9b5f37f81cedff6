#include "providers/azure/client/throttle.h"

#include <string.h>

#include "base/tree.h"
#include "cloud/retry.h"

enum {
    USUAL_HOLD_SECONDS = 60,
    REFILL_SECONDS = 20, /* Compute's slowest buckets gain a token every 15 s. */
    INSTANCES_LISTED_PER_SECOND = 6,
};

char *azure_bucket_of(const char *method, const char *path)
{
    g_autofree char *resource = g_ascii_strdown(path, (gssize)strcspn(path, "?"));
    if (!g_str_equal(method, "GET"))
        return g_strconcat(method, " ", resource, NULL);
    g_auto(GStrv) parts = g_strsplit(resource, "/", 4);
    const char *provider = strstr(resource, "/providers/");
    provider = provider != NULL ? provider + strlen("/providers/") : "";
    return g_strdup_printf(
        "%s %s %.*s", g_str_has_suffix(resource, "/virtualmachines") ? "LIST" : "GET",
        g_strv_length(parts) > 2 ? parts[2] : "", (int)strcspn(provider, "/"), provider);
}

GTimeSpan azure_throttle_delay(const azure_throttle *self, const char *bucket)
{
    GTimeSpan end = json_integer_value(json_object_get(self->holds, bucket));
    return MAX(0, end - loop_uptime(self->events));
}

void azure_throttle_hold(azure_throttle *self, const char *bucket, GTimeSpan delay)
{
    GTimeSpan now = loop_uptime(self->events);
    if (delay <= azure_throttle_delay(self, bucket))
        return;
    tree_each_member(key, end, self->holds) {
        if (json_integer_value(end) <= now)
            json_object_del(self->holds, key);
    }
    json_object_set_new(self->holds, bucket, json_integer(now + delay));
}

/* The headers hold a number, or "Provider/Bucket;number" for each bucket that was charged. */
static gint64 least_remaining(const json_t *headers)
{
    gint64 least = G_MAXINT64;
    tree_each_member(name, value, headers) {
        if (!g_str_has_prefix(name, "x-ms-ratelimit-remaining-") || !json_is_string(value))
            continue;
        g_auto(GStrv) entries = g_strsplit(json_string_value(value), ",", -1);
        for (char **entry = entries; *entry != NULL; entry++) {
            char *mark = strrchr(*entry, ';');
            gint64 left = 0;
            if (g_ascii_string_to_signed(g_strstrip(mark ? mark + 1 : *entry), 10, 0, least, &left,
                                         NULL))
                least = left;
        }
    }
    return least;
}

void azure_throttle_learn(azure_throttle *self, const char *bucket, const http_response *response)
{
    const char *charge = tree_string(response->headers, "x-ms-request-charge");
    gint64 cost = charge != NULL ? g_ascii_strtoll(charge, NULL, 10) : 1;
    gint64 lacking = CLAMP(cost, 1, G_MAXINT16) - least_remaining(response->headers);
    GTimeSpan asked = retry_after(response);
    if (response->status == 429)
        azure_throttle_hold(self, bucket, asked > 0 ? asked : SECONDS(USUAL_HOLD_SECONDS));
    else if (lacking > 0)
        azure_throttle_hold(
            self, bucket, SECONDS(MAX(REFILL_SECONDS, 1 + lacking / INSTANCES_LISTED_PER_SECOND)));
}
