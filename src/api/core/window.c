#include "api/core/window.h"

#include <string.h>

enum {
    MINUTES_IN_DAY = 24 * 60,
    EVERY_DAY = 0x7f,
};

typedef struct {
    unsigned days;     /* Bit 0 is Monday. */
    int opens, closes; /* Minutes after the midnight that starts the opening day. */
} weekly_hours;

static int day_number(const char *name)
{
    static const char *const days[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday"};
    for (int day = 0; day < 7; day++) {
        if (strlen(name) >= 3 && g_ascii_strncasecmp(name, days[day], strlen(name)) == 0)
            return day;
    }
    return -1;
}

static bool parse_days(const char *text, unsigned *days, GError **error)
{
    g_auto(GStrv) spans = g_strsplit(text, ",", 0);
    *days = 0;
    for (char **span = spans; *span != NULL; span++) {
        char *dash = strchr(g_strstrip(*span), '-');
        if (dash != NULL)
            *dash = '\0';
        int day = day_number(*span), last = dash != NULL ? day_number(dash + 1) : day;
        if (day < 0 || last < 0)
            return fail(error, ERROR_INVALID, "\"%s\" is not a list of days such as Mon-Fri,Sun",
                        text);
        for (; day != last; day = (day + 1) % 7)
            *days |= 1U << day;
        *days |= 1U << last;
    }
    return true;
}

static int minutes_of(const GMatchInfo *match, int group)
{
    g_autofree char *text = g_match_info_fetch(match, group);
    char *colon = NULL;
    gint64 hours = g_ascii_strtoll(text, &colon, 10);
    return (int)(hours * 60 + g_ascii_strtoll(colon + 1, NULL, 10));
}

/* `day` counts from 1970. A time that the clocks skip means the moment after the gap. */
static instant local_time(GTimeZone *zone, gint64 day, int minutes)
{
    g_autoptr(GDateTime) date =
        g_date_time_new_from_unix_utc((day * MINUTES_IN_DAY + minutes) * 60);
    g_autoptr(GDateTime) time = g_date_time_new(
        zone, g_date_time_get_year(date), g_date_time_get_month(date),
        g_date_time_get_day_of_month(date), minutes % MINUTES_IN_DAY / 60, minutes % 60, 0);
    return SECONDS(g_date_time_to_unix(time));
}

static void merge_hours(weekly_hours hours, GTimeZone *zone, instant now, window_state *state)
{
    /* The local date is within a day of UTC's, and an open window may have begun the day before. */
    gint64 today = now / G_TIME_SPAN_DAY;
    for (gint64 day = today - 2; day <= today + 8; day++) {
        if ((hours.days & 1U << (day + 3) % 7) == 0) /* Day 0 was a Thursday. */
            continue;
        instant opens = local_time(zone, day, hours.opens);
        instant closes = local_time(zone, day, hours.closes);
        if (now >= closes)
            continue;
        state->open |= now >= opens;
        state->until = MIN(state->until, now >= opens ? closes : opens);
    }
}

/* NULL if there is none. GLib reads a zone's file again unless somebody still holds that zone. */
static GTimeZone *zone_named(const char *name)
{
    static GTimeZone *held;
    GTimeZone *zone = g_time_zone_new_identifier(name);
    g_clear_pointer(&held, g_time_zone_unref);
    return held = zone;
}

static bool merge_window(const char *text, instant now, window_state *state, GError **error)
{
    static GRegex *shape;
    if (shape == NULL)
        shape = g_regex_new("^\\s*([A-Za-z, -]*?)\\s*(\\d?\\d:[0-5]\\d)-(\\d?\\d:[0-5]\\d)"
                            "\\s*([A-Za-z][\\w/+-]*|)\\s*$",
                            G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(shape, text, 0, &match))
        return fail(error, ERROR_INVALID, "must be like \"Mon-Fri 22:00-04:00 Europe/Berlin\"");

    weekly_hours hours = {EVERY_DAY, minutes_of(match, 2), minutes_of(match, 3)};
    g_autofree char *days = g_match_info_fetch(match, 1);
    if (*days != '\0' && !parse_days(days, &hours.days, error))
        return false;
    if (hours.opens >= MINUTES_IN_DAY || hours.closes > MINUTES_IN_DAY ||
        hours.opens == hours.closes)
        return fail(error, ERROR_INVALID, "needs two different times from 00:00 to 24:00");
    if (hours.closes < hours.opens)
        hours.closes += MINUTES_IN_DAY;

    g_autofree char *zone_name = g_match_info_fetch(match, 4);
    GTimeZone *zone = zone_named(*zone_name != '\0' ? zone_name : "UTC");
    /* GLib also takes POSIX rules, in which UTC+2 lies west of Greenwich. */
    bool is_rule = strchr(zone_name, '/') == NULL && strpbrk(zone_name, "0123456789") != NULL;
    if (zone == NULL || is_rule)
        return fail(error, ERROR_INVALID, "\"%s\" is not a time zone such as Europe/Berlin",
                    zone_name);
    merge_hours(hours, zone, now, state);
    return true;
}

bool window_at(const char *text, instant now, window_state *state, GError **error)
{
    enum {
        LONGEST_TEXT = 1024
    };
    if (*text == '\0' || strlen(text) > LONGEST_TEXT)
        return fail(error, ERROR_INVALID, "must have from 1 to %d characters", LONGEST_TEXT);

    window_state merged = {.until = G_MAXINT64};
    g_auto(GStrv) windows = g_strsplit(text, ";", 0);
    for (char **window = windows; *window != NULL; window++) {
        if (!merge_window(*window, now, &merged, error))
            return false;
    }
    *state = merged;
    return true;
}
