/* A Machine's bootstrap and infrastructure objects: making them, and reading what they report. */
#include "api/inheritance.h"
#include "api/instance_facts.h"
#include "api/names.h"
#include "controllers/machine.h"

#define ANNOTATION_CERTIFICATES_EXPIRY "machine." CLUSTER_GROUP "/certificates-expiry"

void machine_find_providers(machine_scope *self)
{
    const machine_spec *spec = &self->m->spec;
    self->bootstrap_ready =
        (condition){"BootstrapConfigReady", CONDITION_TRUE, "DataSecretProvided"};
    if (ref_kind(spec->bootstrap) != NULL)
        self->bootstrap_ready =
            condition_of(self->bootstrap_ready.type,
                         find_provider(self->ctx, spec->bootstrap, &self->bootstrap));
    self->infrastructure_ready =
        condition_of("InfrastructureReady",
                     find_provider(self->ctx, spec->infrastructure, &self->infrastructure));
}

/* Only for a Machine that is still being made: an object that is lost later is never recreated. */
static void clone_template(machine_scope *self, object_ref template_ref, object_ref ref,
                           condition *ready)
{
    arena *memory = ctx_arena(self->ctx);
    const machine *m = self->m;
    if (g_strcmp0(ready->reason, "DoesNotExist") != 0 || self->labels == NULL ||
        self->set->deleting || !ref_equal(ref, ref_to_clone(memory, template_ref, m->meta.name)))
        return;
    const object_meta *template = referenced(self->ctx, template_ref);
    if (template == NULL) {
        *ready = condition_of(ready->type, reference_missing(self->ctx, template_ref));
        return;
    }
    object_meta *clone = provider_clone(memory, template, m->meta.name);
    meta_inherit(clone, self->labels, self->annotations);
    meta_set_owner(clone, &m->meta, true);
    ctx_create(self->ctx, clone);
    *ready =
        condition_of(ready->type, result_waiting(self->ctx, "Creating", "%s %s is being created",
                                                 ref.kind, ref.name));
}

static provider_report follow(machine_scope *self, const object_meta *provider, provider_role role,
                              condition *ready)
{
    control_provider(self->ctx, &self->m->meta, provider, self->m->spec.cluster_name);
    if (self->set != NULL && self->labels != NULL && !provider->deleting &&
        !meta_has_inherited(provider, self->labels, self->annotations))
        meta_inherit(ctx_edit(self->ctx, provider), self->labels, self->annotations);

    provider_report reported = report_of(self->ctx, provider, role);
    *ready = provider_condition(self->ctx, ready->type, provider, &reported);
    if (reported.failure_reason != NULL || reported.failure_message != NULL) {
        self->m->failure_reason = reported.failure_reason;
        self->m->failure_message = reported.failure_message;
    }
    return reported;
}

/* managedFields would double the size of every later write, watch event and conversion. Only an
 * update can drop it, so that is done in the Machine's first updates. */
static void drop_managed_fields(const machine_scope *self)
{
    if (self->set != NULL && !ctx_is_standalone(self->ctx))
        meta_drop_field_ownership(&self->m->meta);
}

static void follow_bootstrap(machine_scope *self)
{
    machine *m = self->m;
    if (self->bootstrap != NULL) {
        provider_report reported =
            follow(self, self->bootstrap, ROLE_BOOTSTRAP, &self->bootstrap_ready);
        if (reported.done && reported.data_secret_name != NULL &&
            m->spec.data_secret_name == NULL) {
            m->spec.data_secret_name = reported.data_secret_name;
            drop_managed_fields(self);
        }
    }
    m->bootstrapped |= m->spec.data_secret_name != NULL;
}

/* The control plane's provider writes the annotation, and reads the status to replace a Machine in
 * time. The Machine's own annotation comes first. */
static void follow_certificates(const machine_scope *self)
{
    const char *expiry = meta_annotation(&self->m->meta, ANNOTATION_CERTIFICATES_EXPIRY);
    if (expiry == NULL && self->bootstrap != NULL)
        expiry = meta_annotation(self->bootstrap, ANNOTATION_CERTIFICATES_EXPIRY);
    if (ctx_reads_complete(self->ctx))
        self->m->certificates_expire = instant_parse(expiry);
}

static void follow_infrastructure(machine_scope *self)
{
    machine *m = self->m;
    provider_report reported =
        follow(self, self->infrastructure, ROLE_MACHINE, &self->infrastructure_ready);
    self->interruptible = reported.interruptible;
    if (reported.provider_id == NULL || !(reported.done || m->provisioned))
        return;
    if (m->spec.provider_id == NULL)
        drop_managed_fields(self);
    m->provisioned = true;
    m->spec.provider_id = reported.provider_id;
    m->addresses = reported.addresses;
    m->failure_domain = reported.failure_domain;
    instance_facts facts = instance_facts_read(ctx_arena(self->ctx), self->infrastructure);
    facts.is_spot |= reported.interruptible;
    instance_facts_write(&m->meta, facts);
}

void machine_follow_providers(machine_scope *self)
{
    const machine *m = self->m;
    if (self->set != NULL && m->spec.provider_id == NULL && !m->provisioned) {
        const machine_spec *template =
            &((const machine_set_indexed_fields *)self->set->indexed)->template.spec;
        ctx_begin_independent(self->ctx);
        if (g_strcmp0(m->spec.data_secret_name, template->data_secret_name) == 0)
            clone_template(self, template->bootstrap, m->spec.bootstrap, &self->bootstrap_ready);
        clone_template(self, template->infrastructure, m->spec.infrastructure,
                       &self->infrastructure_ready);
        ctx_end_independent(self->ctx);
    }
    follow_bootstrap(self);
    if (meta_label(&m->meta, LABEL_CONTROL_PLANE) != NULL)
        follow_certificates(self);
    if (self->infrastructure != NULL)
        follow_infrastructure(self);
}
