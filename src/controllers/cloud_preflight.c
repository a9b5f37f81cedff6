#include "controllers/cloud_preflight.h"

#include "base/nonempty.h"

enum {
    MOST_READS_OF_A_KIND = 5
};

struct preflight_report {
    arena *memory;
    GPtrArray *results, *limits;
    GHashTable *results_by_key, *limits_by_name;
    json_t *seen;  /* A set of keys. */
    json_t *reads; /* By kind, a set of keys. */
};

/* How much more of a limit than now a group takes, at its peak and when it has finished. */
typedef struct {
    const preflight_group *group;
    gint64 at_peak, at_end;
} demand;

typedef struct {
    preflight_limit limit;
    GPtrArray *demands;
} shared_limit;

preflight_report *preflight_report_new(void)
{
    arena *memory = arena_new();
    preflight_report *self = arena_array(memory, preflight_report, 1);
    *self = (preflight_report){.memory = memory,
                               .results = arena_list(memory),
                               .limits = arena_list(memory),
                               .results_by_key = g_hash_table_new(g_str_hash, g_str_equal),
                               .limits_by_name = g_hash_table_new(g_str_hash, g_str_equal),
                               .seen = arena_tree(memory, json_object()),
                               .reads = arena_tree(memory, json_object())};
    return self;
}

void preflight_report_free(preflight_report *report)
{
    if (report == NULL)
        return;
    g_hash_table_unref(report->results_by_key);
    g_hash_table_unref(report->limits_by_name);
    arena_free(report->memory);
}

static bool add_key(json_t *set, const char *key)
{
    return json_object_get(set, key) == NULL &&
           json_object_set_new_nocheck(set, key, json_true()) == 0;
}

static preflight_result *copy_result(arena *memory, preflight_result result)
{
    preflight_result *copy = arena_array(memory, preflight_result, 1);
    *copy = result;
    copy->message = arena_copy(memory, result.message);
    copy->field = (preflight_field){.object = arena_copy(memory, result.field.object),
                                    .path = arena_copy(memory, result.field.path)};
    return copy;
}

/* Results that differ only in their object are kept as one. */
static void record(preflight_report *self, preflight_result result)
{
    g_autofree char *key =
        g_strdup_printf("%d %s %s", result.status, result.check, nonempty_or(result.message, ""));
    g_autofree char *with_object = g_strconcat(key, "\n", result.field.object, NULL);
    if (!add_key(self->seen, with_object))
        return;
    preflight_result *same = g_hash_table_lookup(self->results_by_key, key);
    if (same != NULL) {
        same->others++;
        return;
    }
    preflight_result *kept = copy_result(self->memory, result);
    g_ptr_array_add(self->results, kept);
    g_hash_table_insert(self->results_by_key, arena_copy(self->memory, key), kept);
}

void preflight_pass(const preflight_group *group, const char *check)
{
    record(group->report, (preflight_result){.check = check, .status = PREFLIGHT_PASSED});
}

void preflight_skip(const preflight_group *group, const char *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    record(group->report,
           (preflight_result){.check = check, .status = PREFLIGHT_NOT_MADE, .message = message});
}

void preflight_fault(const preflight_group *group, const char *check, bool is_certain,
                     preflight_field field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bool refuses = is_certain && group->is_binding;
    record(group->report,
           (preflight_result){.check = check,
                              .status = refuses ? PREFLIGHT_FAILED : PREFLIGHT_WARNING,
                              .message = message,
                              .field = field});
}

bool preflight_is_first(const preflight_group *group, const char *key)
{
    return add_key(group->report->seen, key);
}

bool preflight_may_read(const preflight_group *group, const char *check, const char *kind,
                        const char *key)
{
    json_t *keys = tree_ensure_object(group->report->reads, kind);
    if (json_object_size(keys) < MOST_READS_OF_A_KIND)
        add_key(keys, key);
    if (json_object_get(keys, key) != NULL)
        return true;
    preflight_skip(group, check, "only the first %d %s are checked", MOST_READS_OF_A_KIND, kind);
    return false;
}

/* Limits */

/* A rollout takes most either at its start, when its surge is all new machines, or just before its
 * end, when it is all old ones. Replacing 6 machines of 2 vCPUs by 6 of 4 with a surge of 1 takes 4
 * more at the start, 12 + 2 just before the end, and 12 for good. */
static demand demand_of(const preflight_group *group, gint64 per_new, gint64 per_old)
{
    const rollout_projection *machines = &group->machines;
    gint64 first_added = CLAMP(machines->peak - machines->before, 0, group->launched);
    gint64 last_left =
        CLAMP(machines->peak - MAX(machines->before, machines->after), 0, group->ended);
    gint64 at_end = group->launched * per_new - group->ended * per_old;
    return (demand){.group = group,
                    .at_peak = MAX(first_added * per_new, at_end + last_left * per_old),
                    .at_end = at_end};
}

void preflight_use(const preflight_group *group, preflight_limit limit, int per_new, int per_old)
{
    preflight_report *self = group->report;
    shared_limit *shared = g_hash_table_lookup(self->limits_by_name, limit.name);
    if (shared == NULL) {
        limit.name = arena_copy(self->memory, limit.name);
        limit.free = MAX(limit.free, 0);
        shared = arena_array(self->memory, shared_limit, 1);
        *shared = (shared_limit){.limit = limit, .demands = arena_list(self->memory)};
        g_ptr_array_add(self->limits, shared);
        g_hash_table_insert(self->limits_by_name, (char *)limit.name, shared);
    }
    demand *added = arena_array(self->memory, demand, 1);
    *added = demand_of(group, per_new, per_old);
    g_ptr_array_add(shared->demands, added);
}

static void report_shortage(const shared_limit *shared, const demand *largest, gint64 needed,
                            bool is_certain)
{
    const preflight_limit *limit = &shared->limit;
    preflight_fault(largest->group, limit->check, is_certain,
                    (preflight_field){.object = largest->group->title, .path = "spec.replicas"},
                    "%s: %" G_GINT64_FORMAT " %s are free, and the plan needs %" G_GINT64_FORMAT
                    " more at its peak%s",
                    limit->name, limit->free, limit->unit, needed,
                    needed > largest->at_peak ? ", with other groups" : "");
}

/* A shortage is certain only if no order of the groups avoids it: even after all that shrink have
 * done so, there is no room for one group's peak, or for all groups at their ends. */
static void judge(const shared_limit *shared)
{
    gint64 all_peaks = 0, freed = 0, grown = 0;
    array_each(const demand, each, shared->demands)
        freed -= MIN(each->at_end, 0);

    const demand *largest = NULL, *largest_binding = NULL;
    gint64 worst_peak = 0;
    array_each(const demand, each, shared->demands) {
        all_peaks += each->at_peak;
        if (largest == NULL || each->at_peak > largest->at_peak)
            largest = each;
        if (!each->group->is_binding || each->group->is_under_way)
            continue;
        grown += MAX(each->at_end, 0);
        gint64 peak = each->at_peak - (freed + MIN(each->at_end, 0));
        worst_peak = MAX(worst_peak, peak);
        if (largest_binding == NULL || each->at_peak > largest_binding->at_peak)
            largest_binding = each;
    }
    gint64 least = MAX(worst_peak, grown - freed);
    if (largest_binding != NULL && least > shared->limit.free)
        report_shortage(shared, largest_binding, least, true);
    else if (largest != NULL && all_peaks > shared->limit.free)
        report_shortage(shared, largest, all_peaks, false);
    else if (largest != NULL && all_peaks > 0)
        preflight_pass(largest->group, shared->limit.check);
}

GPtrArray *preflight_conclude(preflight_report *report, arena *memory)
{
    array_each(const shared_limit, each, report->limits)
        judge(each);
    GPtrArray *sorted = arena_list(memory);
    json_auto_t *listed = json_object();
    for (preflight_status status = PREFLIGHT_FAILED; status <= PREFLIGHT_PASSED; status++) {
        array_each(const preflight_result, each, report->results) {
            if (each->status == status && (add_key(listed, each->check) || each->message != NULL))
                g_ptr_array_add(sorted, copy_result(memory, *each));
        }
    }
    return sorted;
}
