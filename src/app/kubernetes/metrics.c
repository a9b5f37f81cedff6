#include "app/kubernetes/metrics.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static void describe(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void count_unsettled(void *data, const summary *object, reconcile_result last)
{
    g_autofree char *reason = g_strdup(last.reason != NULL ? last.reason : "");
    g_strcanon(reason, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
    g_autofree char *labels =
        g_strdup_printf("kind=\"%s\",state=\"%s\",reason=\"%s\"", object->kind->name,
                        last.state == RESULT_FAILED ? "failed" : "waiting", reason);
    json_int_t before = json_integer_value(json_object_get(data, labels));
    json_object_set_new(data, labels, json_integer(before + 1));
}

static void write_unsettled(GString *out, const engine *running)
{
    json_auto_t *counts = json_object();
    if (running != NULL)
        engine_each_unsettled(running, count_unsettled, counts);
    describe(out, "drover_unsettled_objects", "Objects that wait for something or have failed.");
    json_auto_t *keys = tree_sorted_keys(counts);
    tree_each(key, keys) {
        const char *labels = json_string_value(key);
        g_string_append_printf(out, "drover_unsettled_objects{%s} %" JSON_INTEGER_FORMAT "\n",
                               labels, json_integer_value(json_object_get(counts, labels)));
    }
}

static double cpu_seconds(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static double resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    const char *second =
        g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
    return second != NULL ? g_ascii_strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

void metrics_write(GString *out, const engine *running, webhook_stats webhooks,
                   instant certificate_expiry)
{
    engine_stats work = running != NULL ? engine_get_stats(running) : (engine_stats){0};
    const struct {
        const char *name;
        double value;
        const char *help;
    } figures[] = {
        {"drover_leader", running != NULL, "Whether this replica runs the controllers."},
        {"drover_synced", work.synced, "Whether every controller's kind has been listed."},
        {"drover_objects", (double)work.objects, "Objects that a controller looks after."},
        {"drover_passes_total", (double)work.reconciles, "Runs of a reconciler."},
        {"drover_writes_total", (double)work.writes, "Writes to API servers."},
        {"drover_failed_writes_total", (double)work.failed_writes, "Writes that failed."},
        {"drover_reads_total", (double)work.reads, "Reads that the cache could not serve."},
        {"drover_cloud_mutations_total", (double)work.mutations, "Changes asked of a cloud."},
        {"drover_admissions_total", (double)webhooks.admitted, "Writes that admission let in."},
        {"drover_rejections_total", (double)webhooks.rejected, "Writes that admission refused."},
        {"drover_conversions_total", (double)webhooks.conversions, "Conversion requests."},
        {"drover_certificate_expiry_timestamp_seconds", (double)certificate_expiry / 1e6,
         "When the webhooks' certificate expires."},
        {"process_cpu_seconds_total", cpu_seconds(), "Processor time used."},
        {"process_resident_memory_bytes", resident_bytes(), "Resident memory."},
    };
    describe(out, "drover_build_info", "The version that runs.");
    g_string_append(out, "drover_build_info{version=\"" DROVER_VERSION "\"} 1\n");
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        describe(out, figures[i].name, figures[i].help);
        g_string_append_printf(out, "%s %.15g\n", figures[i].name, figures[i].value);
    }
    write_unsettled(out, running);
}
