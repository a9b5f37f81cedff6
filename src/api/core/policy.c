#include "api/core/policy.h"

#include "api/core/kinds.h"
#include "api/core/window.h"
#include "api/names.h"
#include "api/rules.h"
#include "schema/format.h"

const pool_capabilities *pool_capabilities_of(const api_kind *kind)
{
    const kind_rules *rules = kind != NULL ? rules_of(kind) : NULL;
    return rules != NULL ? rules->pool : NULL;
}

GPtrArray *policy_after(arena *memory, const char *value, const char *namespace, GError **error)
{
    GPtrArray *groups = arena_list(memory);
    g_auto(GStrv) entries = g_strsplit(value, ",", -1);
    for (char **entry = entries; *entry != NULL; entry++) {
        g_auto(GStrv) parts = g_strsplit(g_strstrip(*entry), "/", 4);
        guint count = g_strv_length(parts);
        const api_kind *kind = count == 2 || count == 3 ? kind_by_alias(parts[0]) : NULL;
        if ((kind != &machine_deployment_kind && kind != &machine_pool_kind) ||
            !is_dns_subdomain(parts[1]) || !is_dns_subdomain(parts[count - 1])) {
            fail(error, ERROR_INVALID,
                 "\"%.80s\" is no group; write md/NAME or mp/NAME, or md/NAMESPACE/NAME for one in "
                 "another namespace, with commas between them",
                 *entry);
            return NULL;
        }
        group_ref *named = arena_array(memory, group_ref, 1);
        *named = (group_ref){kind, arena_copy(memory, count == 3 ? parts[1] : namespace),
                             arena_copy(memory, parts[count - 1])};
        g_ptr_array_add(groups, named);
    }
    return groups;
}

static bool is_group_list(const char *value, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    return policy_after(memory, value, "", error) != NULL;
}

bool policy_parse(const policy_annotation *known, const char *value, rollout_policy *policy,
                  GError **error)
{
    void *member = (char *)policy + known->offset;
    gint64 number = 0;
    switch (known->format) {
    case POLICY_SWITCH:
        *(bool *)member = g_str_equal(value, "true");
        return *(bool *)member || g_str_equal(value, "false") ||
               fail(error, ERROR_INVALID, "must be \"true\" or \"false\"");
    case POLICY_COUNT:
    case POLICY_SECONDS:
        if (!g_ascii_string_to_signed(value, 10, known->least, G_MAXINT, &number, NULL))
            return fail(error, ERROR_INVALID, "must be a whole number, %d or more",
                        (int)known->least);
        if (known->format == POLICY_COUNT)
            *(int *)member = (int)number;
        else
            *(GTimeSpan *)member = SECONDS(number);
        return true;
    case POLICY_DURATION:
        return (duration_parse(value, member) && *(GTimeSpan *)member >= known->least) ||
               fail(error, ERROR_INVALID, "must be a duration such as 10m or 720h, and at least %s",
                    duration_format(known->least).text);
    case POLICY_WINDOW:
        *(const char **)member = value;
        return window_at(value, 0, &(window_state){0}, error);
    case POLICY_GROUPS:
        *(const char **)member = *value != '\0' ? value : NULL;
        return is_group_list(value, error);
    case POLICY_TIME:
        *(instant *)member = instant_parse(value) / SECONDS(1) * SECONDS(1);
        return *(instant *)member > 0 ||
               fail(error, ERROR_INVALID, "must be a time such as 2030-01-07T12:00:00Z");
    }
    g_assert_not_reached();
}

const policy_annotation policy_annotations[] = {
    {ANNOTATION_PROGRESS_DEADLINE, "600",
     "Seconds that a rollout may go without progress before it is reported as failed. Work carries "
     "on. The default is 600.",
     FOR_ANY_GROUP, POLICY_SECONDS, offsetof(rollout_policy, deadline), 1},
    {ANNOTATION_HISTORY_LIMIT, "3",
     "How many earlier revisions to keep for `drover rollout undo`. One is always kept.",
     FOR_PACED_GROUPS, POLICY_COUNT, offsetof(rollout_policy, history_limit)},
    {ANNOTATION_CANARY, "10m",
     "One new machine must be Ready for this long before any more are replaced.", FOR_PACED_GROUPS,
     POLICY_DURATION, offsetof(rollout_policy, canary), SECONDS(1)},
    {ANNOTATION_AUTO_ROLLBACK, "true",
     "When the progress deadline passes, go back to the revision before, and stay there until the "
     "template changes or the rollout is restarted.",
     FOR_PACED_GROUPS, POLICY_SWITCH, offsetof(rollout_policy, auto_rollback)},
    /* Without the minimum, a wrong unit would replace machines as fast as they boot. */
    {ANNOTATION_MAX_AGE, "720h",
     "Machines older than this are replaced, within the rollout's limits. At least 1h.",
     FOR_PACED_GROUPS, POLICY_DURATION, offsetof(rollout_policy, max_age), G_TIME_SPAN_HOUR},
    {ANNOTATION_WINDOW, "Mon-Fri 22:00-04:00 Europe/Berlin",
     "Replacements start only in these hours; scaling and repair go on. Separate several windows "
     "with semicolons.",
     FOR_OWN_GROUPS, POLICY_WINDOW, offsetof(rollout_policy, window)},
    {ANNOTATION_SPREAD, "true",
     "Keep machines even over the Cluster's failure domains, unless the template names one.",
     FOR_PACED_GROUPS, POLICY_SWITCH, offsetof(rollout_policy, spread)},
    {ANNOTATION_WAIT_FOR_WORKLOADS, "true",
     "The next batch starts only when the workloads that the last one evicted are as available as "
     "before, and the DaemonSets on the new Nodes are Ready.",
     FOR_PACED_GROUPS, POLICY_SWITCH, offsetof(rollout_policy, wait_for_workloads)},
    {ANNOTATION_AFTER, "mp/system,md/staging/web",
     "Replacements wait until these groups have finished theirs; scaling and repair go on. Each is "
     "KIND/NAME or KIND/NAMESPACE/NAME.",
     FOR_OWN_GROUPS, POLICY_GROUPS, offsetof(rollout_policy, after)},
    {ANNOTATION_ZONE_BY_ZONE, "true",
     "Replaces all machines of one zone before any of the next, in the order of the zones' names.",
     FOR_PACED_GROUPS, POLICY_SWITCH, offsetof(rollout_policy, zone_by_zone)},
    {ANNOTATION_SOAK, "15m", "How long a rollout rests between one batch of machines and the next.",
     FOR_PACED_GROUPS, POLICY_DURATION, offsetof(rollout_policy, soak), SECONDS(1)},
    {ANNOTATION_ROLLOUT_PAUSED, "true",
     "Starts no more replacements in a pool; scaling and repair go on. `drover rollout pause` sets "
     "it.",
     FOR_OWN_POOLS, POLICY_SWITCH, offsetof(rollout_policy, paused)},
    {ANNOTATION_RESTARTED_AT, "2030-01-07T12:00:00Z",
     "Replaces the machines of a pool that were made before this time; a managed pool "
     "moves to its newest image. `drover rollout restart` sets it.",
     FOR_RESTARTABLE_POOLS, POLICY_TIME, offsetof(rollout_policy, restarted)},
    {0},
};

bool policy_read(const object_meta *group, rollout_policy *policy, GError **error)
{
    rollout_policy read = {.deadline = DEFAULT_DEADLINE};
    for (const policy_annotation *known = policy_annotations; known->key != NULL; known++) {
        const char *value = meta_annotation(group, known->key);
        if (value != NULL && !policy_parse(known, value, &read, error)) {
            g_prefix_error(error, "annotation %s: ", known->key);
            return false;
        }
    }
    *policy = read;
    return true;
}
