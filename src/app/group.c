#include "app/group.h"

#include "api/core/bootstrap_state.h"
#include "api/core/cluster.h"
#include "api/core/machine_deployment.h"
#include "api/core/machine_pool.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "base/nonempty.h"
#include "store/call.h"

bool is_group_kind(const api_kind *kind)
{
    return kind == &machine_deployment_kind || kind == &machine_pool_kind ||
           kind == &machine_set_kind;
}

static group_view view_of(const object_meta *meta, const char *cluster, optional_int replicas,
                          const machine_template *template, const group_status *status)
{
    condition settled = condition_get(meta, CONDITIONS, "Settled");
    bool is_rolling_back = condition_get_status(meta, "RolledBack") == CONDITION_TRUE;
    bool has_failed =
        g_strcmp0(settled.reason, is_rolling_back ? "RolledBack" : "ProgressDeadlineExceeded") == 0;
    return (group_view){
        .meta = meta,
        .cluster = cluster,
        .template = &template->spec,
        .desired = meta->deleting ? 0 : int_or(replicas, 1),
        .total = status->replicas,
        .ready = status->ready,
        .available = status->available,
        .up_to_date = MIN(status->up_to_date, status->replicas),
        .observed_generation = status->observed_generation,
        .is_observed = status->observed_generation >= meta->generation,
        .is_held = condition_get_status(meta, "Paused") == CONDITION_TRUE,
        .is_settled = settled.status != CONDITION_FALSE,
        .failure = has_failed ? settled : (condition){0},
    };
}

/* Only the v1beta1 form of a condition has a severity. A failed read or write is tried again. */
static bool pool_has_failed(const object_meta *pool)
{
    condition ready = condition_get(pool, CONDITIONS_DEPRECATED, "Ready");
    return g_strcmp0(ready.severity, "Error") == 0 && !pool->deleting &&
           g_strcmp0(ready.reason, "WriteFailed") != 0 &&
           g_strcmp0(ready.reason, "ReadFailed") != 0;
}

group_view group_view_of(arena *memory, json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    const void *record = object_decode(memory, kind, object);
    if (kind == &machine_pool_kind) {
        const machine_pool *pool = record;
        group_view view =
            view_of(record, pool->cluster_name, pool->replicas, &pool->template, &pool->status);
        view.is_held |=
            view.is_observed && !view.meta->deleting && !view.is_settled &&
            g_strcmp0(condition_get(record, CONDITIONS, "Settled").reason, "Paused") == 0;
        if (view.failure.reason == NULL && pool_has_failed(view.meta))
            view.failure = condition_get(view.meta, CONDITIONS, "Settled");
        return view;
    }
    if (kind == &machine_set_kind) {
        const machine_set *set = record;
        group_view view = view_of(record, set->spec.cluster_name, set->spec.replicas,
                                  &set->spec.template, &set->status);
        view.up_to_date = meta_controller(record).kind == NULL ? view.total : view.up_to_date;
        return view;
    }
    const machine_deployment *deployment = record;
    group_view view = view_of(record, deployment->spec.cluster_name, deployment->spec.replicas,
                              &deployment->spec.template, &deployment->status);
    bool leaves_old = deployment->paused || deployment_is_on_delete(deployment);
    view.is_held |= leaves_old && view.is_observed && !view.meta->deleting &&
                    (deployment->paused || view.total == view.desired) &&
                    view.up_to_date < view.total && view.total >= view.desired &&
                    view.available == view.total;
    return view;
}

bool group_has_arrived(const group_view *group)
{
    /* A pool can be told to keep its outdated machines, and then it is settled with them. */
    bool is_current =
        group->up_to_date == group->desired || group->meta->kind == &machine_pool_kind;
    return group->is_observed && group->is_settled && !group->meta->deleting &&
           group->total == group->desired && is_current && group->available == group->desired;
}

instant pool_token_expiry(arena *memory, loop *events, store *objects, const json_t *pool)
{
    provider_reference ref = references_of(pool).items[1];
    store_request get = {STORE_GET, ref.kind, tree_string(pool, "metadata.namespace"), ref.name};
    json_auto_t *config = ref.kind != NULL ? store_call(events, objects, &get, NULL) : NULL;
    return bootstrap_state_read(memory, &(object_meta){.tree = config}).expires;
}

char *short_title(const api_kind *kind, const char *namespace, const char *name)
{
    const char *word = kind->short_names[0] != NULL ? kind->short_names[0] : kind->name;
    if (namespace == NULL || *namespace == '\0' || g_str_equal(namespace, "default"))
        return g_strconcat(word, "/", name, NULL);
    return g_strconcat(word, "/", namespace, "/", name, NULL);
}

object_key object_key_of(arena *memory, const api_kind *kind, const char *namespace,
                         const char *name)
{
    return (object_key){.kind = kind,
                        .namespace = arena_copy(memory, namespace != NULL ? namespace : ""),
                        .name = arena_copy(memory, name),
                        .title = arena_text(memory, object_title(kind, namespace, name))};
}

object_key group_in_labels(arena *memory, const char *namespace, const json_t *labels)
{
    static const struct {
        const char *label;
        const api_kind *kind;
    } owners[] = {
        {LABEL_DEPLOYMENT, &machine_deployment_kind},
        {LABEL_POOL, &machine_pool_kind},
        {LABEL_SET, &machine_set_kind},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
        const char *name = json_string_value(json_object_get(labels, owners[i].label));
        if (name != NULL)
            return object_key_of(memory, owners[i].kind, namespace, name);
    }
    return (object_key){0};
}

static const char *on_one_line(arena *memory, const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        g_strstrip(g_strdelimit(*line, "*", ' '));
    return arena_text(memory, g_strjoinv("; ", lines));
}

/* There is none if the condition is absent, or has its `normal` status. */
static object_trouble trouble_in(arena *memory, const object_meta *object, const char *type,
                                 condition_status normal)
{
    condition found = condition_get(object, CONDITIONS, type);
    if (found.status == CONDITION_ABSENT || found.status == normal)
        return (object_trouble){0};
    return (object_trouble){
        .reason = arena_copy(memory, nonempty_or(found.reason, type)),
        .message = is_nonempty(found.message) ? on_one_line(memory, found.message) : NULL};
}

object_trouble trouble_of(arena *memory, const object_meta *object)
{
    /* The conditions that explain most come first. */
    static const struct {
        const char *type;
        condition_status normal;
        bool repeats_groups; /* On a Cluster, it says only what its groups say. */
    } signs[] = {
        {"Paused", CONDITION_FALSE},
        {"Deleting", CONDITION_FALSE},
        {"Settled", CONDITION_TRUE},
        {"Ready", CONDITION_TRUE},
        {CONDITION_CONNECTION_PROBE, CONDITION_TRUE},
        {"ControlPlaneAvailable", CONDITION_TRUE},
        {"RollingOut", CONDITION_FALSE, true},
        {"ScalingUp", CONDITION_FALSE, true},
        {"ScalingDown", CONDITION_FALSE, true},
        {"Available", CONDITION_TRUE, true},
        {"MachinesReady", CONDITION_TRUE},
        {"InfrastructureReady", CONDITION_TRUE},
        {"RemediationAllowed", CONDITION_TRUE},
        {CONDITION_ACCOUNTED_FOR, CONDITION_TRUE},
    };
    object_trouble found = {0};
    for (size_t i = 0; found.reason == NULL && i < G_N_ELEMENTS(signs); i++) {
        if (object->kind != &cluster_kind || !signs[i].repeats_groups)
            found = trouble_in(memory, object, signs[i].type, signs[i].normal);
    }
    for (const char *const *type = provider_kind_of(object->kind)->warning_conditions;
         found.reason == NULL && type != NULL && *type != NULL; type++)
        found = trouble_in(memory, object, *type, CONDITION_TRUE);
    return found.reason == NULL && object->deleting ? (object_trouble){.reason = "Deleting"}
                                                    : found;
}

const char *trouble_text(arena *memory, object_trouble found)
{
    if (found.reason == NULL || found.message == NULL)
        return found.reason != NULL ? found.reason : found.message;
    return arena_printf(memory, "%s [%s]", found.message, found.reason);
}
