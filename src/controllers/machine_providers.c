/* A Machine's bootstrap and infrastructure objects: making them, and reading what they report. */
#include "api/inheritance.h"
#include "api/names.h"
#include "controllers/machine.h"

static bool is_another_machines(const machine_pass *mp, const object_meta *provider)
{
    owner_ref owner = meta_controller(provider);
    return owner.kind == &machine_kind && g_strcmp0(owner.name, mp->m->meta.name) != 0;
}

/* An object that another Machine controls is never touched, least of all deleted. */
static const object_meta *find_provider(const machine_pass *mp, object_ref ref, condition *ready)
{
    const object_meta *provider = referenced(mp->p, ref);
    if (provider == NULL && ref_kind(ref) != NULL) {
        *ready = condition_of(ready->type, reference_missing(mp->p, ref));
    } else if (provider != NULL && is_another_machines(mp, provider)) {
        *ready = condition_of(ready->type,
                              verdict_failed(mp->p, "OwnedByAnother", "%s %s belongs to Machine %s",
                                             ref.kind, ref.name, meta_controller(provider).name));
        return NULL;
    }
    return provider;
}

void machine_find_providers(machine_pass *mp)
{
    mp->bootstrap_ready = (condition){"BootstrapConfigReady"};
    mp->infrastructure_ready = (condition){"InfrastructureReady"};
    mp->bootstrap = find_provider(mp, mp->m->spec.bootstrap, &mp->bootstrap_ready);
    mp->infrastructure = find_provider(mp, mp->m->spec.infrastructure, &mp->infrastructure_ready);
}

/* Only for a Machine that is still being made: one that was lost later is never made again. */
static void clone_template(machine_pass *mp, object_ref template_ref, object_ref ref,
                           condition *ready)
{
    arena *memory = pass_arena(mp->p);
    const machine *m = mp->m;
    if (g_strcmp0(ready->reason, "DoesNotExist") != 0 || mp->labels == NULL || mp->set->deleting ||
        !ref_equal(ref, ref_to_clone(memory, template_ref, m->meta.name)))
        return;
    const object_meta *template = referenced(mp->p, template_ref);
    if (template == NULL) {
        *ready = condition_of(ready->type, reference_missing(mp->p, template_ref));
        return;
    }
    object_meta *clone = provider_clone(memory, template, m->meta.name);
    meta_inherit(clone, mp->labels, mp->annotations);
    meta_set_owner(clone, &m->meta, true);
    pass_create(mp->p, clone);
    *ready = condition_of(ready->type, verdict_waiting(mp->p, "Creating", "%s %s is being created",
                                                       ref.kind, ref.name));
}

static provider_report follow(machine_pass *mp, const object_meta *provider, provider_role role,
                              condition *ready)
{
    control_provider(mp->p, &mp->m->meta, provider, mp->m->spec.cluster_name);
    if (mp->set != NULL && mp->labels != NULL && !provider->deleting &&
        !meta_has_inherited(provider, mp->labels, mp->annotations))
        meta_inherit(pass_edit(mp->p, provider), mp->labels, mp->annotations);

    provider_report reported = report_of(mp->p, provider, role);
    *ready = provider_condition(mp->p, ready->type, provider, &reported);
    if (reported.failure_reason != NULL || reported.failure_message != NULL) {
        mp->m->failure_reason = reported.failure_reason;
        mp->m->failure_message = reported.failure_message;
    }
    return reported;
}

/* Field ownership would double the size of every later write, watch event and conversion. It can be
 * dropped only by an update, so this rides on the first ones. */
static void lighten(const machine_pass *mp)
{
    if (mp->set != NULL && !pass_is_standalone(mp->p))
        meta_drop_field_ownership(&mp->m->meta);
}

static void follow_bootstrap(machine_pass *mp)
{
    machine *m = mp->m;
    if (mp->bootstrap != NULL) {
        provider_report reported = follow(mp, mp->bootstrap, ROLE_BOOTSTRAP, &mp->bootstrap_ready);
        if (reported.done && reported.data_secret_name != NULL &&
            m->spec.data_secret_name == NULL) {
            m->spec.data_secret_name = reported.data_secret_name;
            lighten(mp);
        }
    } else if (ref_kind(m->spec.bootstrap) == NULL) {
        mp->bootstrap_ready.status = TRUTH_TRUE;
        mp->bootstrap_ready.reason = "DataSecretProvided";
    }
    m->bootstrapped |= m->spec.data_secret_name != NULL;
}

static void follow_infrastructure(machine_pass *mp)
{
    machine *m = mp->m;
    provider_report reported =
        follow(mp, mp->infrastructure, ROLE_MACHINE, &mp->infrastructure_ready);
    mp->interruptible = reported.interruptible;
    if (reported.provider_id == NULL || !(reported.done || m->provisioned))
        return;
    if (m->spec.provider_id == NULL)
        lighten(mp);
    m->provisioned = true;
    m->spec.provider_id = reported.provider_id;
    m->addresses = reported.addresses;
    m->failure_domain = reported.failure_domain;
}

void machine_follow_providers(machine_pass *mp)
{
    const machine *m = mp->m;
    if (mp->set != NULL && m->spec.provider_id == NULL && !m->provisioned) {
        const machine_spec *template = &((const set_traits *)mp->set->traits)->template.spec;
        pass_begin_independent(mp->p);
        if (g_strcmp0(m->spec.data_secret_name, template->data_secret_name) == 0)
            clone_template(mp, template->bootstrap, m->spec.bootstrap, &mp->bootstrap_ready);
        clone_template(mp, template->infrastructure, m->spec.infrastructure,
                       &mp->infrastructure_ready);
        pass_end_independent(mp->p);
    }
    follow_bootstrap(mp);
    if (mp->infrastructure != NULL)
        follow_infrastructure(mp);
}
