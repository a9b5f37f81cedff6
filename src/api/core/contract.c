#include "api/core/contract.h"

#include <string.h>

#include "api/names.h"
#include "base/nonempty.h"

static const record_field object_ref_fields[] = {
    FIELD(object_ref, group, "apiGroup"),
    FIELD(object_ref, kind, "kind"),
    FIELD(object_ref, name, "name"),
};
const record_type object_ref_record = RECORD_TYPE(object_ref, object_ref_fields);

const api_kind *ref_kind(object_ref ref)
{
    if (ref.group == NULL || ref.kind == NULL || ref.name == NULL)
        return NULL;
    return kind_of(ref.group, ref.kind);
}

bool ref_equal(object_ref a, object_ref b)
{
    return g_strcmp0(a.group, b.group) == 0 && g_strcmp0(a.kind, b.kind) == 0 &&
           g_strcmp0(a.name, b.name) == 0;
}

static const char *made_kind(arena *memory, const char *template_kind)
{
    size_t length = strlen(template_kind);
    if (g_str_has_suffix(template_kind, "Template"))
        length -= strlen("Template");
    return arena_text(memory, g_strndup(template_kind, length));
}

object_ref ref_to_clone(arena *memory, object_ref template, const char *name)
{
    if (ref_kind(template) == NULL)
        return (object_ref){0};
    return (object_ref){template.group, made_kind(memory, template.kind), name};
}

object_meta *provider_clone(arena *memory, const object_meta *template, const char *name)
{
    static const char *const kept[] = {"spec", "metadata.labels", "metadata.annotations"};
    const api_kind *kind = kind_of(template->kind->group, made_kind(memory, template->kind->name));
    json_t *tree =
        json_pack("{ss ss s{ss ss}}", "apiVersion", template->api_version, "kind", kind->name,
                  "metadata", "namespace", template->namespace, "name", name);
    const json_t *source = tree_get(template->tree, "spec.template");
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        tree_set(tree, kept[i], json_incref(tree_get(source, kept[i])));

    object_meta *clone = object_decode(memory, kind, arena_tree(memory, tree));
    meta_set_annotation(clone, ANNOTATION_CLONED_FROM_NAME, template->name);
    meta_set_annotation(clone, ANNOTATION_CLONED_FROM_KIND,
                        arena_printf(memory, "%s.%s", template->kind->name, kind->group));
    return clone;
}

static const record_field report_fields[] = {
    FIELD(provider_report, failure_reason, "status.failureReason"),
    FIELD(provider_report, failure_message, "status.failureMessage"),
    FIELD(provider_report, data_secret_name, "status.dataSecretName"),
    FIELD(provider_report, provider_id, "spec.providerID"),
    FIELD(provider_report, failure_domain, "status.failureDomain"),
    FIELD(provider_report, addresses, "status.addresses"),
    FIELD(provider_report, interruptible, "status.interruptible"),
    FIELD(provider_report, provider_ids, "spec.providerIDList"),
    FIELD(provider_report, replicas, "status.replicas"),
    FIELD(provider_report, machine_kind, "status.infrastructureMachineKind"),
    FIELD(provider_report, endpoint, "spec.controlPlaneEndpoint"),
    FIELD(provider_report, failure_domains, "status.failureDomains"),
    FIELD(provider_report, version, "spec.version"),
    FIELD(provider_report, running_version, "status.version"),
};
static const record_type report_record = RECORD_TYPE(provider_report, report_fields);

static bool is_done(const json_t *tree, provider_role role, provider_contract contract)
{
    static const struct {
        const char *v1beta1, *v1beta2;
    } flags[] = {
        [ROLE_BOOTSTRAP] = {"status.ready", "status.initialization.dataSecretCreated"},
        [ROLE_MACHINE] = {"status.ready", "status.initialization.provisioned"},
        [ROLE_POOL] = {"status.ready", "status.initialization.provisioned"},
        [ROLE_CLUSTER] = {"status.ready", "status.initialization.provisioned"},
        [ROLE_CONTROL_PLANE] = {"status.initialized",
                                "status.initialization.controlPlaneInitialized"},
    };
    /* Pool providers write the older flag whatever their label says, as upstream reads no other. */
    if (role == ROLE_POOL)
        contract = CONTRACT_ANY;
    return (contract != CONTRACT_V1BETA2 && tree_bool(tree, flags[role].v1beta1)) ||
           (contract != CONTRACT_V1BETA1 && tree_bool(tree, flags[role].v1beta2));
}

json_t *failure_domains_as_list(const json_t *by_name)
{
    json_t *list = json_array();
    json_auto_t *names = tree_sorted_keys(by_name);
    tree_each(name, names) {
        json_t *domain = json_pack("{sO}", "name", name);
        json_object_update_missing(domain, json_object_get(by_name, json_string_value(name)));
        json_array_append_new(list, domain);
    }
    return list;
}

provider_report provider_read(arena *memory, const object_meta *object, provider_role role,
                              provider_contract contract)
{
    provider_report report = {.done = is_done(object->tree, role, contract)};
    record_read(&report_record, object->tree, &report);
    if (report.failure_domain == NULL)
        report.failure_domain = tree_string(object->tree, "spec.failureDomain");
    if (report.failure_domain == NULL)
        report.failure_domain = meta_annotation(object, ANNOTATION_FAILURE_DOMAIN);
    report.failure_domain = nonempty_or(report.failure_domain, NULL);
    report.provider_id = nonempty_or(report.provider_id, NULL);
    report.data_secret_name = nonempty_or(report.data_secret_name, NULL);
    report.machine_kind = nonempty_or(report.machine_kind, NULL);
    if (json_is_object(report.failure_domains))
        report.failure_domains =
            arena_tree(memory, failure_domains_as_list(report.failure_domains));
    if (json_array_size(report.failure_domains) == 0)
        report.failure_domains = NULL;
    if (!is_nonempty(tree_string(report.endpoint, "host")))
        report.endpoint = NULL;

    report.ready = condition_get(object, CONDITIONS, "Ready");
    if (report.ready.status == CONDITION_ABSENT)
        report.ready.status = condition_status_of(report.done);
    if (!is_nonempty(report.ready.reason))
        report.ready.reason = report.ready.status == CONDITION_TRUE ? "Ready" : "NotReady";
    report.ready.message = nonempty_or(report.ready.message, report.failure_message);
    return report;
}

static optional_int count_at(const json_t *tree, const char *path)
{
    gint64 count = tree_int(tree, path, -1);
    return count >= 0 ? some_int((int)MIN(count, G_MAXINT)) : (optional_int){0};
}

replica_counts control_plane_counts_of(const object_meta *control_plane, provider_contract contract)
{
    const json_t *tree = control_plane != NULL ? control_plane->tree : NULL;
    replica_counts counts = {
        .desired = count_at(tree, "spec.replicas"),
        .replicas = count_at(tree, "status.replicas"),
        .ready = count_at(tree, "status.readyReplicas"),
        .available = count_at(tree, "status.availableReplicas"),
        .up_to_date = count_at(tree, "status.upToDateReplicas"),
    };
    if (contract != CONTRACT_V1BETA1)
        return counts;
    /* The older contract counts the unavailable, and many providers leave out a count of 0. */
    optional_int unavailable = count_at(tree, "status.unavailableReplicas");
    counts.available = unavailable.is_set && counts.desired.is_set
                           ? some_int(MAX(counts.desired.value - unavailable.value, 0))
                           : counts.ready;
    counts.up_to_date = count_at(tree, "status.updatedReplicas");
    return counts;
}
