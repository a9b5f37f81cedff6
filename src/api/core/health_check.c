#include "api/core/health_check.h"

#include <string.h>

#include "api/core/group.h"

unhealthy_condition unhealthy_condition_of(const json_t *entry)
{
    return (unhealthy_condition){tree_string(entry, "type"),
                                 condition_status_parse(tree_string(entry, "status")),
                                 (int)tree_int(entry, "timeoutSeconds", 0)};
}

static int number_after(const char *text, char mark)
{
    const char *found = strchr(text, mark);
    gint64 number = found != NULL ? g_ascii_strtoll(found + 1, NULL, 10) : 0;
    return (int)CLAMP(number, 0, G_MAXINT);
}

unhealthy_limits health_check_limits(const health_check *check, int total)
{
    const char *range = check->unhealthy_range;
    if (range != NULL)
        return (unhealthy_limits){number_after(range, '['), number_after(range, '-')};
    if (check->most_unhealthy == NULL)
        return (unhealthy_limits){0, total};
    return (unhealthy_limits){0, count_or_percent(check->most_unhealthy, total, false)};
}

static const record_field criteria_fields[] = {
    FIELD(health_criteria, cluster_name, "clusterName"),
    FIELD(health_criteria, selector, "selector"),
    FIELD(health_criteria, startup_timeout, "checks.nodeStartupTimeoutSeconds"),
    FIELD(health_criteria, node_conditions, "checks.unhealthyNodeConditions"),
    FIELD(health_criteria, machine_conditions, "checks.unhealthyMachineConditions"),
};
static const record_type criteria_record = RECORD_TYPE(health_criteria, criteria_fields);

static const record_field check_fields[] = {
    NESTED(health_check, criteria, "spec", &criteria_record),
    FIELD(health_check, most_unhealthy, "spec.remediation.triggerIf.unhealthyLessThanOrEqualTo"),
    FIELD(health_check, unhealthy_range, "spec.remediation.triggerIf.unhealthyInRange"),
    FIELD(health_check, template_api_version, "spec.remediation.templateRef.apiVersion"),
    FIELD(health_check, template_kind, "spec.remediation.templateRef.kind"),
    FIELD(health_check, template_name, "spec.remediation.templateRef.name"),
    FIELD(health_check, observed_generation, "status.observedGeneration"),
    COUNTER(health_check, expected, "status.expectedMachines"),
    COUNTER(health_check, healthy, "status.currentHealthy"),
    COUNTER(health_check, remediations_allowed, "status.remediationsAllowed"),
    FIELD(health_check, targets, "status.targets"),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    *(health_criteria *)indexed = ((const health_check *)record)->criteria;
}

const api_kind health_check_kind = {
    CLUSTER_GROUP,
    "MachineHealthCheck",
    "machinehealthchecks",
    "v1beta2",
    {"mhc", "mhcs"},
    .record = &(const record_type)RECORD_TYPE(health_check, check_fields),
    .indexed = &criteria_record,
    .summarize = summarize,
};
