/* Durations, instants and maintenance windows. */
#include "api/core/window.h"
#include "base/clock.h"
#include "schema/format.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autofree char *text = g_strndup((const char *)bytes, length);
    GTimeSpan duration = 0, again = 0;
    if (duration_parse(text, &duration)) {
        g_assert(duration_parse(duration_format(duration).text, &again));
        g_assert(ABS(duration - again) < SECONDS(1));
    }
    if (format_named("time")->accepts(text))
        instant_format(instant_parse(text));

    const instant now = SECONDS(1900000000);
    window_state state;
    if (window_at(text, now, &state, NULL))
        g_assert(state.until > now);
    return 0;
}
