#include "controllers/spread.h"

#include "api/names.h"

/* The controller of the infrastructure template, if it can list failure domains. */
static const controller *provider_of(const pass *p, const machine_spec *spec)
{
    const controller *provider = pass_controller(p, ref_kind(spec->infrastructure));
    return provider != NULL && provider->failure_domains != NULL ? provider : NULL;
}

static bool span_failure_domains(summary_list machines)
{
    const char *first = NULL;
    list_each(each, machines) {
        const char *domain = traits_of(each)->failure_domain;
        first = first != NULL ? first : domain;
        if (domain != NULL && !g_str_equal(domain, first))
            return true;
    }
    return false;
}

void spread_record_default(pass *p, machine_deployment *own, bool is_new, summary_list machines)
{
    const machine_spec *spec = &own->spec.template.spec;
    if (provider_of(p, spec) == NULL)
        return;
    bool was_spread = meta_annotation(&own->meta, ANNOTATION_SPREAD_BY_DEFAULT) != NULL;
    /* A deployment that adopts instances is new only to this store. */
    bool adopts = g_strcmp0(meta_annotation(&own->meta, ANNOTATION_ADOPT), "true") == 0 &&
                  spec->failure_domain == NULL && machines.count > 1;
    bool is_spread = ((is_new || was_spread) && !adopts) || span_failure_domains(machines);
    if (is_spread != was_spread) {
        meta_set_annotation(&own->meta, ANNOTATION_SPREAD_BY_DEFAULT, is_spread ? "true" : NULL);
        pass_checkpoint(p);
    }
}

/* A cluster that no provider makes has nobody to list its failure domains. */
static bool network_decides(const pass *p, const machine_set *set, cluster_view cluster)
{
    return provider_of(p, &set->spec.template.spec) != NULL && cluster.traits->preexisting &&
           (pass_is_standalone(p) || json_array_size(cluster.traits->failure_domains) == 0);
}

bool set_is_spread(pass *p, const machine_set *set, cluster_view cluster)
{
    const char *asked = meta_annotation(&set->meta, ANNOTATION_SPREAD);
    if (set->spec.template.spec.failure_domain != NULL)
        return false;
    if (asked != NULL)
        return g_str_equal(asked, "true");
    return meta_annotation(&set->meta, ANNOTATION_SPREAD_BY_DEFAULT) != NULL &&
           (!cluster.traits->provisioned || network_decides(p, set, cluster));
}

static const char *const *texts_of(pass *p, const json_t *array)
{
    const char **texts = arena_array(pass_arena(p), const char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        texts[i] = json_string_value(json_array_get(array, i));
    return json_array_size(array) > 0 ? texts : NULL;
}

const char *const *spread_listed_domains(pass *p, const machine_set *set, cluster_view cluster)
{
    return network_decides(p, set, cluster) ? NULL : texts_of(p, cluster.traits->failure_domains);
}

verdict spread_find_domains(pass *p, const machine_set *set, cluster_view cluster,
                            const char *const **names)
{
    if (!cluster.traits->provisioned)
        return verdict_waiting(p, "WaitingForFailureDomains",
                               "the Cluster has not listed its failure domains yet");
    const machine_spec *spec = &set->spec.template.spec;
    const object_meta *template = referenced(p, spec->infrastructure);
    verdict state = verdict_settled();
    *names = spread_listed_domains(p, set, cluster);
    if (template != NULL && network_decides(p, set, cluster)) {
        json_t *found = arena_tree(pass_arena(p), json_array());
        state = provider_of(p, spec)->failure_domains(p, template, set->spec.cluster_name, found);
        *names = texts_of(p, found);
    }
    if (is_settled(state) && *names == NULL &&
        meta_annotation(&set->meta, ANNOTATION_SPREAD) != NULL)
        pass_event(p, true, "NotSpread",
                   ANNOTATION_SPREAD " has no effect: the Cluster has no failure domains, or the "
                                     "template ties its machines to one");
    return state;
}
