#include "base/clock.h"

#include <string.h>
#include <time.h>

instant instant_parse(const char *text)
{
    /* GLib also takes ISO 8601's other forms, which RFC 3339 leaves out. */
    if (text == NULL || strlen(text) < strlen("2006-01-02T15:04:05Z") || text[7] != '-' ||
        g_ascii_toupper(text[10]) != 'T' || text[13] != ':' || text[16] != ':')
        return 0;
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    if (time == NULL)
        return 0;
    return SECONDS(g_date_time_to_unix(time)) + g_date_time_get_microsecond(time);
}

time_text instant_format(instant when)
{
    time_text out = {""};
    time_t seconds = when / G_TIME_SPAN_SECOND;
    struct tm parts;
    if (gmtime_r(&seconds, &parts) != NULL)
        (void)strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

/* Consumes a unit and returns its length in microseconds, or 0 when there is none. */
static double take_unit(const char **text)
{
    static const struct {
        const char *name;
        double microseconds;
    } units[] = {
        {"ns", 1e-3}, {"us", 1},  {"\u00b5s", 1}, {"\u03bcs", 1},
        {"ms", 1e3},  {"s", 1e6}, {"m", 60e6},    {"h", 3600e6},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_has_prefix(*text, units[i].name)) {
            *text += strlen(units[i].name);
            return units[i].microseconds;
        }
    }
    return 0;
}

bool duration_parse(const char *text, GTimeSpan *duration)
{
    const double longest = (double)G_MAXINT64 / 1000; /* Go counts nanoseconds in 64 bits. */
    if (text == NULL)
        return false;
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (g_str_equal(text, "0"))
        text = "0s";

    double total = 0;
    do {
        size_t digits = strspn(text, "0123456789.");
        char *end = NULL;
        double amount = g_ascii_strtod(text, &end);
        if (digits == 0 || end != text + digits)
            return false;
        text = end;
        double unit = take_unit(&text);
        total += amount * unit;
        if (unit == 0 || total > longest)
            return false;
    } while (*text != '\0');

    *duration = (GTimeSpan)(negative ? -total : total);
    return true;
}

time_text duration_format(GTimeSpan duration)
{
    long long total = ABS(duration / G_TIME_SPAN_SECOND);
    long long hours = total / 3600, minutes = total / 60 % 60, seconds = total % 60;
    const char *sign = duration <= -G_TIME_SPAN_SECOND ? "-" : "";
    time_text out;
    if (hours > 0)
        g_snprintf(out.text, sizeof out.text, "%s%lldh%lldm%llds", sign, hours, minutes, seconds);
    else if (minutes > 0)
        g_snprintf(out.text, sizeof out.text, "%s%lldm%llds", sign, minutes, seconds);
    else
        g_snprintf(out.text, sizeof out.text, "%s%llds", sign, seconds);
    return out;
}

GTimeSpan backoff_after(int failures, GTimeSpan first, GTimeSpan limit)
{
    GTimeSpan delay = first;
    for (int i = 1; i < failures && delay < limit; i++)
        delay *= 2;
    return MIN(delay, limit);
}
