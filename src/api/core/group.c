#include "api/core/group.h"

static const record_field status_fields[] = {
    FIELD(group_status, observed_generation, "observedGeneration"),
    COUNTER(group_status, replicas, "replicas"),
    COUNTER(group_status, ready, "readyReplicas"),
    COUNTER(group_status, available, "availableReplicas"),
    COUNTER(group_status, up_to_date, "upToDateReplicas"),
    COUNTER(group_status, nodes_ready, "deprecated.v1beta1.readyReplicas"),
    COUNTER(group_status, nodes_available, "deprecated.v1beta1.availableReplicas"),
};
const record_type group_status_record = RECORD_TYPE(group_status, status_fields);

int count_or_percent(const json_t *value, int total, bool round_up)
{
    const gint64 most = G_MAXINT / 4; /* Leaves room to add a few together. */
    gint64 count = json_integer_value(value);
    if (json_is_string(value)) {
        char *end = NULL;
        gint64 percent = g_ascii_strtoll(json_string_value(value), &end, 10);
        if (g_str_equal(end, "%"))
            count = (CLAMP(percent, 0, most) * total + (round_up ? 99 : 0)) / 100;
    }
    return (int)CLAMP(count, 0, most);
}
