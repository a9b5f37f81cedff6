#include "api/core/versions.h"

#include <string.h>

#include "api/convert.h"
#include "api/core/contract.h"
#include "api/names.h"

/* A new reference with the kind and name of another. Takes over `first_value`, if any. */
static json_t *pick(const json_t *reference, const char *first_key, json_t *first_value)
{
    json_t *picked = json_object();
    json_object_set_new_nocheck(picked, first_key, first_value);
    json_object_set_nocheck(picked, "kind", tree_get(reference, "kind"));
    json_object_set_nocheck(picked, "name", tree_get(reference, "name"));
    return picked;
}

/* A kind that has left its group is stored under the new one, so references must follow it. */
static json_t *current_group(const char *group, const char *kind)
{
    for (const kind_rules *const *each = rules_list();
         g_str_has_prefix(group, "exp.") && *each != NULL; each++) {
        if (g_strcmp0((*each)->former_group, group) == 0 &&
            g_strcmp0((*each)->kind->name, kind) == 0)
            return json_string((*each)->kind->group);
    }
    return json_string_nocheck(group);
}

static json_t *reference_up(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    if (!json_is_object(old) || tree_get(old, "apiGroup") != NULL)
        return NULL;
    const char *text = tree_string(old, "apiVersion");
    const char *slash = text != NULL ? strchr(text, '/') : NULL;
    g_autofree char *group = slash != NULL ? g_strndup(text, (size_t)(slash - text)) : NULL;
    return pick(old, "apiGroup",
                group != NULL ? current_group(group, tree_string(old, "kind")) : NULL);
}

static const char *version_for(const api_kind *kind, const conversion *c)
{
    const admission_context *context = c->context;
    const char *served = context != NULL && context->provider_version != NULL
                             ? context->provider_version(context->data, kind)
                             : NULL;
    if (served != NULL)
        return served;
    /* Cluster API's own bootstrap kinds are released with the core ones, at the same versions. */
    const kind_rules *rules = rules_of(kind);
    bool has_same_version = rules != NULL && g_str_equal(kind->group, BOOTSTRAP_GROUP) &&
                            rules_version(rules, c->version) != NULL;
    return kind->version != NULL && !has_same_version ? kind->version : c->version;
}

static json_t *in_own_namespace(json_t *reference, const conversion *c)
{
    tree_set_string(reference, "namespace", c->namespace);
    return reference;
}

static json_t *reference_down(const json_t *stored, const conversion *c)
{
    const char *group = tree_string(stored, "apiGroup"), *name = tree_string(stored, "kind");
    if (group == NULL)
        return NULL;
    const api_kind *kind = kind_of(group, name != NULL ? name : "");
    g_autofree char *text = kind_api_version(kind, version_for(kind, c));
    return in_own_namespace(pick(stored, "apiVersion", json_string(text)), c);
}

/* Whether it says no more than apiVersion, kind and name. No namespace means the object's own. */
static bool is_local(const json_t *old, const conversion *c)
{
    const char *namespace = tree_string(old, "namespace");
    return json_object_size(old) == 3 + (size_t)(namespace != NULL) &&
           tree_get(old, "apiVersion") != NULL && tree_get(old, "kind") != NULL &&
           tree_get(old, "name") != NULL &&
           (namespace == NULL || *namespace == '\0' || g_strcmp0(namespace, c->namespace) == 0);
}

static bool is_local_and_current(const json_t *old, const conversion *c)
{
    const api_kind *kind = kind_of_object(old);
    return kind != NULL && *kind->group != '\0' && is_local(old, c) &&
           g_str_equal(version_of_object(old), version_for(kind, c));
}

static const field_codec reference = {reference_up, reference_down, is_local_and_current,
                                      "apiVersion", "apiGroup"};

static json_t *template_up(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    json_auto_t *stored = pick(old, "apiVersion", json_incref(tree_get(old, "apiVersion")));
    return json_is_object(old) && !json_equal(old, stored) ? g_steal_pointer(&stored) : NULL;
}

static json_t *template_down(const json_t *stored, const conversion *c)
{
    bool is_stored_form = json_is_object(stored) && json_object_size(stored) <= 3 &&
                          tree_get(stored, "namespace") == NULL;
    return is_stored_form ? in_own_namespace(tree_copy(stored), c) : NULL;
}

static const field_codec template_reference = {template_up, template_down, is_local};

static json_t *node_up(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    return json_is_object(old) ? json_pack("{sO*}", "name", tree_get(old, "name")) : NULL;
}

static json_t *node_down(const json_t *stored, const conversion *c G_GNUC_UNUSED)
{
    if (json_object_size(stored) != 1)
        return NULL;
    return json_pack("{ss ss sO*}", "apiVersion", "v1", "kind", "Node", "name",
                     tree_get(stored, "name"));
}

static const field_codec node_reference = {node_up, node_down};

static json_t *unchanged(const json_t *value G_GNUC_UNUSED, const conversion *c G_GNUC_UNUSED)
{
    return NULL;
}

static json_t *phase_down(const json_t *stored, const conversion *c G_GNUC_UNUSED)
{
    return tree_is(stored, "", "Updating") ? json_string("Running") : NULL;
}

static const field_codec machine_phase = {unchanged, phase_down};

static json_t *domains_up(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    return json_is_object(old) ? failure_domains_as_list(old) : NULL;
}

static json_t *domains_down(const json_t *stored, const conversion *c G_GNUC_UNUSED)
{
    if (!json_is_array(stored))
        return NULL;
    json_t *domains = json_object();
    tree_each(domain, stored) {
        json_t *rest = json_copy(domain);
        json_object_del(rest, "name");
        json_object_set_new(domains, tree_string(domain, "name"), rest);
    }
    return domains;
}

static const field_codec failure_domains = {domains_up, domains_down};

// clang-format off
#define DEPRECATED(field) {field, "deprecated.v1beta1." field}
#define PROMOTED(field) {"v1beta2." field, field}
// clang-format on

/* The DEPRECATED rows come first, as the PROMOTED rows reuse some of their names. */
static const field_move status[] = {
    DEPRECATED("conditions"),
    DEPRECATED("readyReplicas"),
    DEPRECATED("availableReplicas"),
    DEPRECATED("unavailableReplicas"),
    DEPRECATED("updatedReplicas"),
    DEPRECATED("fullyLabeledReplicas"),
    DEPRECATED("failureReason"),
    DEPRECATED("failureMessage"),
    PROMOTED("conditions"),
    PROMOTED("readyReplicas"),
    PROMOTED("availableReplicas"),
    PROMOTED("upToDateReplicas"),
    PROMOTED("controlPlane"),
    PROMOTED("workers"),
    {"bootstrapReady", "initialization.bootstrapDataSecretCreated"},
    {"infrastructureReady", "initialization.infrastructureProvisioned"},
    {"controlPlaneReady", "initialization.controlPlaneInitialized"},
    {0},
};

const field_move status_moves[] = {
    {"status", .inside = status},
    {0},
};

static const field_move timeouts[] = {
    {"nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds", &duration_as_seconds},
    {"nodeVolumeDetachTimeout", "deletion.nodeVolumeDetachTimeoutSeconds", &duration_as_seconds},
    {"nodeDeletionTimeout", "deletion.nodeDeletionTimeoutSeconds", &duration_as_seconds},
    {0},
};

static const field_move machine_spec[] = {
    {"bootstrap.configRef", .codec = &reference},
    {"infrastructureRef", .codec = &reference},
    {"", .inside = timeouts},
    {0},
};

const field_move machine_moves[] = {
    {"spec", .inside = machine_spec},
    {"status", .inside = status},
    {"status.nodeRef", .codec = &node_reference},
    {"status.phase", .codec = &machine_phase},
    {0},
};

const field_move machine_pool_moves[] = {
    {"spec.template.spec", .inside = machine_spec},
    {"spec.minReadySeconds", "spec.template.spec.minReadySeconds"},
    {"status", .inside = status},
    {0},
};

const field_move machine_set_moves[] = {
    {"", .inside = machine_pool_moves},
    {"spec.deletePolicy", "spec.deletion.order"},
    {"spec.machineNamingStrategy", "spec.machineNaming"},
    {0},
};

const field_move machine_deployment_moves[] = {
    {"", .inside = machine_pool_moves},
    {"spec.strategy.rollingUpdate.deletePolicy", "spec.deletion.order"},
    {"spec.strategy.remediation", "spec.remediation"},
    {"spec.strategy", "spec.rollout.strategy"},
    {"spec.rolloutAfter", "spec.rollout.after"},
    {"spec.machineNamingStrategy", "spec.machineNaming"},
    {0},
};

static const field_move condition_test[] = {
    {"timeout", "timeoutSeconds", &duration_as_seconds},
    {0},
};

static const field_move health_check_spec[] = {
    {"unhealthyConditions", "checks.unhealthyNodeConditions", .inside = condition_test},
    {"unhealthyMachineConditions", "checks.unhealthyMachineConditions", .inside = condition_test},
    {"nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds", &duration_as_seconds},
    {"maxUnhealthy", "remediation.triggerIf.unhealthyLessThanOrEqualTo"},
    {"unhealthyRange", "remediation.triggerIf.unhealthyInRange"},
    {"remediationTemplate", "remediation.templateRef", &template_reference},
    {"enable", "enabled"}, /* Only within a Cluster's topology. */
    {0},
};

const field_move health_check_moves[] = {
    {"spec", .inside = health_check_spec},
    {"status", .inside = status},
    {0},
};

static const field_move topology_part[] = {
    {"", .inside = timeouts},
    {"machineHealthCheck", "healthCheck", .inside = health_check_spec},
    {"strategy.rollingUpdate.deletePolicy", "deletion.order"},
    {"strategy.remediation.maxInFlight", "healthCheck.remediation.maxInFlight"},
    {"strategy", "rollout.strategy"},
    {0},
};

const field_move cluster_moves[] = {
    {"spec.infrastructureRef", .codec = &reference},
    {"spec.controlPlaneRef", .codec = &reference},
    {"spec.topology.class", "spec.topology.classRef.name"},
    {"spec.topology.classNamespace", "spec.topology.classRef.namespace"},
    {"spec.topology.controlPlane", .inside = topology_part},
    {"spec.topology.workers.machineDeployments", .inside = topology_part},
    {"spec.topology.workers.machinePools", .inside = topology_part},
    {"status", .inside = status},
    {"status.failureDomains", .codec = &failure_domains},
    {0},
};

/* Converting down removes a well-formed annotation. So one that is found when converting up was set
 * by the object's writer, and wins over the field. */
static void field_to_annotation(json_t *object, const char *field, const char *key, gint64 absent,
                                gint64 implied)
{
    json_t *spec = tree_get(object, "spec");
    gint64 value = tree_int(spec, field, absent);
    json_object_del(spec, field);
    if (value != implied && annotation_of(object, key) == NULL) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, value);
        annotate(object, key, text);
    }
}

static void annotation_to_field(json_t *object, const char *field, const char *key)
{
    const char *text = annotation_of(object, key);
    gint64 value = 0;
    if (text != NULL && g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &value, NULL)) {
        json_object_set_new(tree_ensure_object(object, "spec"), field, json_integer(value));
        annotate(object, key, NULL);
    }
}

/* The history limit defaults to 1 in the older versions and to 0 in v1beta2. Each direction spells
 * out its source's default, so that a trip through the other version changes nothing. */
void machine_deployment_up(json_t *object)
{
    if (!json_is_object(tree_get(object, "spec")))
        return;
    field_to_annotation(object, "progressDeadlineSeconds", ANNOTATION_PROGRESS_DEADLINE, G_MININT64,
                        G_MININT64);
    field_to_annotation(object, "revisionHistoryLimit", ANNOTATION_HISTORY_LIMIT, 1, 0);
}

void machine_deployment_down(json_t *object)
{
    json_object_set_new(tree_get(object, "spec"), "revisionHistoryLimit", json_integer(0));
    annotation_to_field(object, "progressDeadlineSeconds", ANNOTATION_PROGRESS_DEADLINE);
    annotation_to_field(object, "revisionHistoryLimit", ANNOTATION_HISTORY_LIMIT);
}
