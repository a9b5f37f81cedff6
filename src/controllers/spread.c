#include "controllers/spread.h"

#include "api/names.h"
#include "controllers/machine_pool_member.h"

/* The controller of the infrastructure template, if it can list failure domains. */
static const controller *provider_of(const reconcile_context *ctx, const machine_spec *spec)
{
    const controller *provider = ctx_controller(ctx, ref_kind(spec->infrastructure));
    return provider != NULL && provider->failure_domains != NULL ? provider : NULL;
}

static bool span_failure_domains(summary_list machines)
{
    const char *first = NULL;
    list_each(each, machines) {
        const char *domain = indexed_fields_of(each)->failure_domain;
        first = first != NULL ? first : domain;
        if (domain != NULL && !g_str_equal(domain, first))
            return true;
    }
    return false;
}

void spread_record_default(reconcile_context *ctx, machine_deployment *obj, bool is_new,
                           summary_list machines)
{
    const machine_spec *spec = &obj->spec.template.spec;
    if (provider_of(ctx, spec) == NULL)
        return;
    bool was_spread = meta_annotation(&obj->meta, ANNOTATION_SPREAD_BY_DEFAULT) != NULL;
    /* A deployment that adopts instances is new only to this store. */
    bool adopts = asks_to_adopt(&obj->meta) && spec->failure_domain == NULL && machines.count > 1;
    bool is_spread = ((is_new || was_spread) && !adopts) || span_failure_domains(machines);
    if (is_spread != was_spread) {
        meta_set_annotation(&obj->meta, ANNOTATION_SPREAD_BY_DEFAULT, is_spread ? "true" : NULL);
        ctx_checkpoint(ctx);
    }
}

/* A preexisting cluster has no provider to list its failure domains, so its subnets decide. */
static bool network_decides(const reconcile_context *ctx, const machine_set *set,
                            cluster_view cluster)
{
    return provider_of(ctx, &set->spec.template.spec) != NULL && cluster.indexed->preexisting &&
           (ctx_is_standalone(ctx) || json_array_size(cluster.indexed->failure_domains) == 0);
}

bool machine_set_is_spread(reconcile_context *ctx, const machine_set *set, cluster_view cluster)
{
    const char *asked = meta_annotation(&set->meta, ANNOTATION_SPREAD);
    if (set->spec.template.spec.failure_domain != NULL)
        return false;
    if (asked != NULL)
        return g_str_equal(asked, "true");
    return meta_annotation(&set->meta, ANNOTATION_SPREAD_BY_DEFAULT) != NULL &&
           (!cluster.indexed->provisioned || network_decides(ctx, set, cluster));
}

static const char *const *texts_of(reconcile_context *ctx, const json_t *array)
{
    const char **texts = arena_array(ctx_arena(ctx), const char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        texts[i] = json_string_value(json_array_get(array, i));
    return json_array_size(array) > 0 ? texts : NULL;
}

const char *const *spread_listed_domains(reconcile_context *ctx, const machine_set *set,
                                         cluster_view cluster)
{
    return network_decides(ctx, set, cluster) ? NULL
                                              : texts_of(ctx, cluster.indexed->failure_domains);
}

reconcile_result spread_find_domains(reconcile_context *ctx, const machine_set *set,
                                     cluster_view cluster, const char *const **names)
{
    if (!cluster.indexed->provisioned)
        return result_waiting(ctx, "WaitingForFailureDomains",
                              "the Cluster has not listed its failure domains yet");
    const machine_spec *spec = &set->spec.template.spec;
    const object_meta *template = referenced(ctx, spec->infrastructure);
    reconcile_result state = result_settled();
    *names = spread_listed_domains(ctx, set, cluster);
    if (template != NULL && network_decides(ctx, set, cluster)) {
        json_t *found = arena_tree(ctx_arena(ctx), json_array());
        state =
            provider_of(ctx, spec)->failure_domains(ctx, template, set->spec.cluster_name, found);
        *names = texts_of(ctx, found);
    }
    if (is_settled(state) && *names == NULL &&
        meta_annotation(&set->meta, ANNOTATION_SPREAD) != NULL)
        ctx_event(ctx, true, "NotSpread",
                  ANNOTATION_SPREAD " has no effect: the Cluster has no failure domains, or the "
                                    "template ties its machines to one");
    return state;
}
