#include "cli/show/report.h"

#include "api/meta.h"
#include "api/references.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/show/terminal.h"

static const struct {
    const char *id, *summary;
} classes[] = {
    [FAULT_SYNTAX] = {"syntax", "The file cannot be read as manifests."},
    [FAULT_UNKNOWN] = {"unknown", "There is no such field, kind or version."},
    [FAULT_TYPE] = {"type", "A value has the wrong type."},
    [FAULT_MISSING] = {"missing", "A required field is absent."},
    [FAULT_VALUE] = {"value", "A value is outside what its field allows."},
    [FAULT_RULE] = {"rule", "The object violates a rule of its kind."},
    [FAULT_WARNING] = {"warning", "The object is valid, but may not do what was meant."},
};

static const char *severity_of(const fault *found)
{
    return found->class == FAULT_WARNING ? "warning" : "error";
}

report_counts report_count(const manifest_set *set)
{
    report_counts counts = {0};
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *m = manifests_get(set, i);
        int errors = (int)faults_errors(&m->faults);
        counts.errors += errors;
        counts.warnings += (int)m->faults.count - errors;
        counts.invalid += errors > 0;
        counts.valid += errors == 0 && m->has_schema;
        counts.skipped += errors == 0 && !m->has_schema;
    }
    return counts;
}

static json_t *unreconciled_in(const manifest_set *set)
{
    json_t *kinds = json_object();
    for (size_t i = 0; i < manifests_count(set); i++)
        json_object_update(kinds, manifests_get(set, i)->unreconciled);
    return kinds;
}

void report_text(const manifest_set *set)
{
    g_autofree char *lines = manifests_report(set, true);
    report_counts n = report_count(set);
    json_auto_t *kinds = unreconciled_in(set);
    g_autofree char *note = describe_unreconciled(kinds);
    (void)fputs(lines, stdout);
    if (note != NULL)
        say_line(stdout, TONE_PLAIN, "note: %s", note);
    printf("%d valid, %d invalid, %d skipped; %d error%s, %d warning%s\n", n.valid, n.invalid,
           n.skipped, n.errors, plural_ending(n.errors), n.warnings, plural_ending(n.warnings));
}

static json_t *each_fault(const manifest_set *set,
                          json_t *(*render)(const manifest *, const fault *))
{
    json_t *rendered = json_array();
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *m = manifests_get(set, i);
        for (size_t j = 0; j < m->faults.count; j++)
            json_array_append_new(rendered, render(m, &m->faults.items[j]));
    }
    return rendered;
}

static json_t *json_fault(const manifest *m, const fault *found)
{
    g_autofree char *file = g_utf8_make_valid(m->file, -1);
    return json_pack("{ss si si ss ss ss ss ss ss ss}", "file", file, "line", found->position.line,
                     "column", found->position.column, "severity", severity_of(found), "class",
                     classes[found->class].id, "kind", m->kind != NULL ? m->kind->name : "",
                     "namespace", m->namespace, "name", m->name, "path", found->path, "message",
                     found->message);
}

void report_json(const manifest_set *set)
{
    report_counts n = report_count(set);
    json_auto_t *kinds = unreconciled_in(set);
    json_auto_t *report =
        json_pack("{s{si si si si si} so so}", "summary", "valid", n.valid, "invalid", n.invalid,
                  "skipped", n.skipped, "errors", n.errors, "warnings", n.warnings, "faults",
                  each_fault(set, json_fault), "unreconciled", tree_sorted_keys(kinds));
    print_json(report);
}

static json_t *sarif_result(const manifest *m, const fault *found)
{
    g_autofree char *uri = g_uri_escape_string(m->file, "/", false);
    g_autofree char *text = manifest_describe_fault(m, found);
    json_t *region = found->position.line == 0
                         ? NULL
                         : json_pack("{si si}", "startLine", found->position.line, "startColumn",
                                     found->position.column);
    return json_pack("{ss ss s{ss} s[{s{s{ss+} so*}}]}", "ruleId", classes[found->class].id,
                     "level", severity_of(found), "message", "text", text, "locations",
                     "physicalLocation", "artifactLocation", "uri", *uri == '/' ? "file://" : "",
                     uri, "region", region);
}

void report_sarif(const manifest_set *set)
{
    json_t *rules = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        json_array_append_new(rules, json_pack("{ss s{ss}}", "id", classes[i].id,
                                               "shortDescription", "text", classes[i].summary));
    json_t *driver =
        json_pack("{ss ss so}", "name", "drover", "version", DROVER_VERSION, "rules", rules);
    json_auto_t *report = json_pack("{ss ss s[{s{so} ss so}]}", "$schema",
                                    "https://json.schemastore.org/sarif-2.1.0.json", "version",
                                    "2.1.0", "runs", "tool", "driver", driver, "columnKind",
                                    "unicodeCodePoints", "results", each_fault(set, sarif_result));
    print_json(report);
}

/* XML has no way to write most control characters, nor U+FFFE and U+FFFF. */
static char *xml_text(const char *text)
{
    g_autofree char *visible = printable(text);
    g_autoptr(GString) legal = g_string_new(visible);
    g_string_replace(legal, "\xef\xbf\xbe", "?", 0);
    g_string_replace(legal, "\xef\xbf\xbf", "?", 0);
    return g_markup_escape_text(legal->str, -1);
}

static void print_junit_faults(const manifest *m, const char *element, bool warnings)
{
    bool is_open = false;
    for (size_t i = 0; i < m->faults.count; i++) {
        const fault *found = &m->faults.items[i];
        if ((found->class == FAULT_WARNING) != warnings)
            continue;
        g_autofree char *line = manifest_fault_line(m, found);
        g_autofree char *text = xml_text(line);
        if (!is_open && warnings)
            printf("<%s>", element);
        else if (!is_open)
            printf("<%s type=\"%s\" message=\"%s\">", element, classes[found->class].id, text);
        is_open = true;
        printf("%s\n", text);
    }
    if (is_open)
        printf("</%s>", element);
}

static void print_junit_case(const manifest *m)
{
    g_autofree char *title = m->kind != NULL ? object_title(m->kind, m->namespace, m->name)
                                             : g_strdup_printf("line %d", m->line);
    g_autofree char *name = xml_text(title);
    g_autofree char *file = xml_text(m->file);
    printf("    <testcase classname=\"%s\" name=\"%s\" file=\"%s\">", file, name, file);
    if (!m->has_schema && faults_errors(&m->faults) == 0)
        printf("<skipped/>");
    print_junit_faults(m, "failure", false);
    print_junit_faults(m, "system-out", true);
    printf("</testcase>\n");
}

void report_junit(const manifest_set *set)
{
    report_counts n = report_count(set);
    g_autofree char *totals =
        g_strdup_printf("name=\"drover validate\" tests=\"%zu\" failures=\"%d\" errors=\"0\"",
                        manifests_count(set), n.invalid);
    printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n", totals);
    printf("  <testsuite %s skipped=\"%d\">\n", totals, n.skipped);
    for (size_t i = 0; i < manifests_count(set); i++)
        print_junit_case(manifests_get(set, i));
    printf("  </testsuite>\n</testsuites>\n");
}
