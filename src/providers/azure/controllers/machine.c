/* AzureMachine: one virtual machine. */
#include "providers/azure/controllers/machine.h"

#include "api/names.h"
#include "cloud/machine.h"
#include "cloud/tags.h"
#include "controllers/adoption.h"
#include "controllers/gate.h"
#include "controllers/orphan.h"
#include "providers/azure/api/future.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/roles.h"
#include "providers/azure/controllers/strays.h"

#define CONDITION_VM_RUNNING "VMRunning"

/* How long after drover gave up on a request Azure may still act on it. */
#define LATE_CREATION MINUTES(2)

/* How long a failed creation is shown before the Machine is replaced. */
#define FAILURE_SHOWN MINUTES(1)

/* How often a virtual machine is read whose Node is not Ready. */
#define SUSPECT_PERIOD SECONDS(30)

json_t *vm_tags(const vm_scope *s, const json_t *actual)
{
    object_meta *meta = &s->obj->meta;
    json_t *extra = tags_merged(ctx_arena(s->ctx), s->settings.cluster->tags, s->obj->spec.tags);
    json_t *tags = azure_tags_for(s->ctx, meta, &s->target, actual, extra);
    azure_add_worker_tags(tags, &s->target);
    tree_set(tags, TAG_GROUP,
             json_sprintf("%s/%s", meta->namespace, machine_group_of(s->owner).name));
    return tags;
}

json_t *vm_recorded_parts(const vm_scope *s)
{
    arena *memory = ctx_arena(s->ctx);
    json_t *parts = arena_tree(memory, json_array());
    json_array_extend(
        parts, tree_get(state_annotation_read(memory, &s->obj->meta, ANNOTATION_AZURE_LEFTOVERS),
                        "parts"));
    return parts;
}

void vm_record_parts(const vm_scope *s, const json_t *parts)
{
    json_auto_t *state = json_pack("{sO}", "parts", parts);
    if (json_array_size(parts) > 0)
        state_annotation_write(&s->obj->meta, ANNOTATION_AZURE_LEFTOVERS, state);
    else
        meta_set_annotation(&s->obj->meta, ANNOTATION_AZURE_LEFTOVERS, NULL);
}

/* Finding it */

static const char *provider_id_of(const vm_scope *s)
{
    return azure_provider_id(ctx_arena(s->ctx), s->target.id);
}

/* An object that `is_leaving` uses its recorded placement, whatever its cluster says now. */
static reconcile_result locate(vm_scope *s, bool is_leaving)
{
    reconcile_context *ctx = s->ctx;
    azure_machine *obj = s->obj;
    const char *name = azure_machine_vm_name(ctx_arena(ctx), obj);
    reconcile_result state =
        is_leaving && meta_annotation(&obj->meta, ANNOTATION_AZURE_PLACEMENT) != NULL
            ? azure_return_to_pool(ctx, &obj->meta, &obj->meta, &s->target)
            : azure_locate_machine(ctx, &obj->meta, s->cluster, &obj->spec, name, &s->target,
                                   &s->settings);
    if (!is_settled(state))
        return state;
    if (is_nonempty(obj->provider_id) && !azure_is_same_name(obj->provider_id, provider_id_of(s)))
        return result_failed(ctx, "PlacementChanged", "it is at %s, and its cluster points to %s",
                             obj->provider_id, s->target.id);
    state = azure_pin_tenant(ctx, &obj->meta, &s->target);
    s->target.is_deleting = obj->meta.deleting;
    if (is_settled(state))
        s->work = azure_work_follow(ctx, &obj->meta, &s->target, name);
    return state;
}

static bool is_tagged_for(const vm_scope *s, const object_meta *obj)
{
    return azure_is_stamped(&s->target, s->vm.tags) &&
           !azure_is_foreign(&s->target, obj->namespace, obj->name, s->vm.tags);
}

/* Of two objects that name one virtual machine, it belongs to the one that its tags name, or else
 * to the older one that has its provider ID. */
static const object_meta *rival_of(const vm_scope *s)
{
    const azure_machine *obj = s->obj;
    summary_list others = azure_machines_naming(s->ctx, s->target.at.name);
    list_each(each, others) {
        const azure_machine *other = ctx_open(s->ctx, each);
        bool has_id = azure_is_same_name(other->provider_id, provider_id_of(s));
        bool is_older = other->meta.created != obj->meta.created
                            ? other->meta.created < obj->meta.created
                            : g_strcmp0(each->name, obj->meta.name) < 0;
        if (!g_str_equal(each->name, obj->meta.name) &&
            (is_tagged_for(s, &other->meta) ||
             (has_id && (is_older || !is_nonempty(obj->provider_id)))))
            return &other->meta;
    }
    return NULL;
}

/* Settled if the virtual machine, which exists, is this object's to change and to delete. */
static reconcile_result check_ownership(const vm_scope *s)
{
    if (is_tagged_for(s, &s->obj->meta))
        return result_settled();
    const object_meta *rival = rival_of(s);
    if (rival != NULL)
        return result_failed(s->ctx, "OwnedElsewhere", "%s belongs to AzureMachine %s",
                             s->target.id, rival->name);
    const object_meta *meta = &s->obj->meta;
    reconcile_result state =
        vm_admit(s->ctx, &s->target, s->vm.tags, s->target.at.claimed ? NULL : meta);
    if (!is_settled(state) || s->target.at.claimed || azure_is_stamped(&s->target, s->vm.tags) ||
        meta_has_finalizer(meta, FINALIZER_AZURE_MACHINE))
        return state;
    json_auto_t *provider_ids = json_pack("[s]", provider_id_of(s));
    return adoption_check_nodes(s->ctx, s->target.at.cluster, s->target.id, provider_ids);
}

/* Stores the finalizer, the place and the parts before any later effect. */
static void commit(vm_scope *s)
{
    object_meta *meta = &s->obj->meta;
    bool was_upstreams = meta_has_finalizer(meta, FINALIZER_AZURE_MACHINE) &&
                         meta_annotation(meta, ANNOTATION_AZURE_PLACEMENT) == NULL;
    json_t *parts = vm_recorded_parts(s);
    if (s->vm.resource != NULL) {
        s->obj->provider_id = nonempty_or(s->obj->provider_id, provider_id_of(s));
        s->obj->state = s->vm.instance.state;
        s->target.at.claimed &= !is_tagged_for(s, meta);
        meta_set_annotation(meta, ANNOTATION_AZURE_REQUESTED, NULL);
        vm_parts_add_attached(parts, &s->target, &s->vm);
    } else if (was_upstreams) {
        vm_parts_add_upstreams(parts, &s->target, &s->obj->spec);
    }
    vm_record_parts(s, parts);
    azure_placement_record(meta, &s->target.at);
    keep_finalizer(s->ctx, meta, FINALIZER_AZURE_MACHINE);
    ctx_checkpoint(s->ctx);
}

/* Reporting */

static reconcile_result report_down(const vm_scope *s, reconcile_result why)
{
    s->obj->ready = false;
    azure_report(s->ctx, &s->obj->meta, condition_of(CONDITION_VM_RUNNING, why));
    return why;
}

/* The Machine's set replaces it, and its Node needs no drain. */
static reconcile_result report_gone(const vm_scope *s, const char *failure, reconcile_result why)
{
    s->obj->failure_reason = failure;
    s->obj->failure_message = why.message;
    return report_down(s, report_instance_gone(s->ctx, &s->obj->meta, why));
}

static reconcile_result report_failed_creation(const vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    json_t *scratch = ctx_scratch(ctx);
    const char *cause =
        nonempty_or(s->vm.instance.problem, nonempty_or(s->work.problem, "no reason given"));
    reconcile_result why = result_waiting(ctx, "VMProvisionFailed",
                                          "Azure could not create the virtual machine: %s", cause);
    instant since = tree_int(scratch, "failedSince", ctx_now(ctx));
    tree_set(scratch, "failedSince", json_integer(since));
    ctx_event(ctx, true, why.reason, "%s", why.message);
    return ctx_reached(ctx, since + FAILURE_SHOWN) ? report_gone(s, "CreateError", why)
                                                   : report_down(s, why);
}

/* Settled if the virtual machine runs. Once it has run, only its power state counts, as even
 * attaching a disk makes its provisioning state Updating or Failed. */
static reconcile_result report_state(const vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    azure_machine *obj = s->obj;
    const azure_instance *vm = &s->vm.instance;
    bool has_run = obj->ready || s->owner->provisioned || g_strcmp0(vm->power, "running") == 0;
    obj->failure_reason = obj->failure_message = NULL;
    if (g_strcmp0(vm->power, "deallocated") == 0 && g_strcmp0(s->vm.priority, "Spot") == 0)
        return report_gone(
            s, "UpdateError",
            result_waiting(ctx, "VMEvicted", "Azure has evicted the Spot virtual machine"));
    if (!has_run && g_str_equal(vm->state, "Failed"))
        return report_failed_creation(s);
    azure_report(ctx, &obj->meta, (condition){CONDITION_INSTANCE_GONE, CONDITION_ABSENT});
    if (g_str_equal(vm->state, "Deleting"))
        return report_down(
            s, result_waiting(ctx, "VMDeleting", "Azure is deleting the virtual machine"));
    if (azure_instance_is_halted(vm))
        return report_down(
            s, result_waiting(ctx, "VMStopped", "the virtual machine is %s", vm->power));
    if (!has_run || g_str_equal(vm->state, "Creating"))
        return report_down(
            s, result_waiting(ctx, "VMCreating", "Azure is creating the virtual machine"));
    azure_report(ctx, &obj->meta, (condition){CONDITION_VM_RUNNING, CONDITION_TRUE});
    return result_settled();
}

/* Upkeep */

static bool is_idle(const vm_scope *s)
{
    return !s->work.running && azure_is_at_rest(s->vm.instance.state);
}

static reconcile_result keep_tags(const vm_scope *s)
{
    json_t *tags = vm_tags(s, s->vm.tags);
    if (tree_equal(tags, s->vm.tags))
        return result_settled();
    if (is_idle(s))
        azure_work_start(&s->work,
                         virtual_machine_retag(ctx_arena(s->ctx), &s->target, &s->vm, tags));
    return azure_work_result(&s->work, "VMUpdating", "tagging the virtual machine");
}

static reconcile_result add_extensions(const vm_scope *s)
{
    arena *memory = ctx_arena(s->ctx);
    if (s->obj->spec.no_extensions || s->owner->provisioned)
        return result_settled();
    tree_each(extension, vm_extensions(memory, &s->obj->spec.template, &s->target)) {
        if (virtual_machine_has_extension(&s->vm, extension))
            continue;
        if (is_idle(s))
            azure_work_start(&s->work,
                             virtual_machine_add_extension(memory, &s->target, &s->vm, extension));
        return azure_work_result(
            &s->work, "AddingExtension",
            arena_printf(memory, "adding extension %s", tree_string(extension, "name")));
    }
    return result_settled();
}

/* The machine is ready only once it has its role and its extensions, so that no rollout counts on
 * it without them. */
static reconcile_result maintain(vm_scope *s)
{
    azure_machine *obj = s->obj;
    meta_set_annotation(&obj->meta, ANNOTATION_FAILURE_DOMAIN, s->vm.instance.zone);
    instance_facts_write(&obj->meta, azure_instance_facts(&s->vm.instance, s->vm.priority));
    reconcile_result state = report_state(s);
    if (instance_is_gone(&obj->meta))
        return state;
    obj->ready |= is_settled(state) && s->owner->provisioned;
    state = first_unsettled(state, keep_tags(s));
    if (is_settled(state) && s->work.running)
        state = azure_work_result(&s->work, "WaitingForAzure",
                                  "Azure is working on the virtual machine");
    if (is_settled(state))
        state = azure_sync_roles(&s->work, &obj->meta, &obj->spec.identity, s->vm.principal);
    if (!is_settled(state) || !is_settled(state = add_extensions(s)))
        return state;
    azure_work_is_done(s->ctx);
    if (obj->addresses == NULL)
        obj->addresses = virtual_machine_addresses(s->ctx, &s->target, &s->vm);
    if (!ctx_reads_complete(s->ctx)) {
        obj->addresses = NULL;
        return result_incomplete(s->ctx);
    }
    obj->ready = true;
    return state;
}

/* Whether the machine is settled, and the list of its resource group shows no change. All such
 * machines share that list, and need no read of their own. */
static bool needs_nothing(const vm_scope *s)
{
    if (!s->obj->ready || machine_is_suspect(s->owner) ||
        condition_get_status(&s->obj->meta, "Settled") != CONDITION_TRUE)
        return false;
    const json_t *listed =
        json_object_get(virtual_machine_list(s->ctx, &s->target, false), s->target.at.name);
    const json_t *tags = tree_get(listed, "tags");
    azure_instance instance;
    record_read(&azure_instance_record, listed, &instance);
    return !ctx_reads_complete(s->ctx) ||
           (listed != NULL && g_strcmp0(instance.state, s->obj->state) == 0 &&
            tree_equal(vm_tags(s, tags), tags));
}

static reconcile_result advance(vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    azure_machine *obj = s->obj;
    if (s->owner == NULL)
        return result_waiting(ctx, "WaitingForMachine", "no Machine refers to it");
    if (s->cluster.object != NULL && !s->cluster.indexed->provisioned)
        return result_waiting(ctx, "WaitingForClusterInfrastructure",
                              "the cluster's infrastructure is not ready");
    reconcile_result state = locate(s, false);
    if (!is_settled(state))
        return state;
    if (meta_annotation(&obj->meta, ANNOTATION_CLONED_FROM_NAME) == NULL)
        azure_write_cloud_config(&s->settings); /* Otherwise its template has the Secret. */
    if (needs_nothing(s))
        return state;
    GTimeSpan period = machine_is_suspect(s->owner) ? SUSPECT_PERIOD : azure_sweep_period(0, false);
    if (!virtual_machine_read(ctx, &s->target, period, &s->vm))
        return result_incomplete(ctx);
    if (meta_annotation(&obj->meta, ANNOTATION_AZURE_ADOPTING) != NULL)
        return vm_provide(s);
    if (s->vm.resource != NULL && !is_settled(state = check_ownership(s)))
        return state;
    commit(s);
    if (s->vm.resource == NULL && is_nonempty(obj->provider_id))
        return report_gone(
            s, "UpdateError",
            result_waiting(ctx, "VMNotFound", "Azure no longer has %s", s->target.id));

    state = s->vm.resource != NULL ? maintain(s) : report_down(s, vm_provide(s));
    bool is_changing =
        s->vm.resource != NULL ? !azure_is_at_rest(s->vm.instance.state) : s->work.sent != NULL;
    if (is_changing && !s->work.running)
        virtual_machine_read(ctx, &s->target, azure_sweep_period(0, true), &s->vm);
    return state;
}

/* Deletion */

/* Whether a creation that was asked for no later than `since` may still come about. */
static bool may_yet_appear(const vm_scope *s, instant since)
{
    return meta_annotation(&s->obj->meta, ANNOTATION_AZURE_REQUESTED) != NULL && !s->work.refused &&
           (s->work.running || !ctx_reached(s->ctx, since + LATE_CREATION));
}

static reconcile_result delete_vm(const vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    object_meta *meta = &s->obj->meta;
    bool is_under_way = g_str_equal(s->vm.instance.state, "Deleting") ||
                        g_strcmp0(azure_future_get(ctx_arena(ctx), meta).type, "DELETE") == 0;
    if (!is_under_way) {
        reconcile_result permit =
            gate_request(ctx, (gate_subject){.cluster_name = s->target.at.cluster,
                                             .provider_id = provider_id_of(s),
                                             .machine = s->owner,
                                             .object = meta});
        if (!is_settled(permit))
            return permit;
        azure_work_start(&s->work, virtual_machine_delete(ctx, &s->target));
    }
    return azure_work_result(&s->work, "Deleting", "deleting the virtual machine");
}

static reconcile_result retire(vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    object_meta *meta = &s->obj->meta;
    reconcile_result state = locate(s, true);
    if (!is_settled(state))
        return state;
    if (!virtual_machine_read(ctx, &s->target, azure_sweep_period(0, true), &s->vm))
        return result_incomplete(ctx);
    if (s->vm.resource != NULL && !is_settled(check_ownership(s)))
        return state; /* It is somebody else's, with all its parts. */
    commit(s);
    if (s->vm.resource != NULL)
        return delete_vm(s);
    if (may_yet_appear(s, meta->deleted))
        return result_waiting(ctx, "Deleting", "making sure that it has no virtual machine");

    json_t *parts = vm_recorded_parts(s);
    state = azure_sync_roles(&s->work, meta, &s->obj->spec.identity, NULL);
    if (is_settled(state))
        state = vm_parts_remove(&s->work, parts);
    vm_record_parts(s, parts);
    return state;
}

/* Takes drover's tags off the virtual machine. Its role, its extensions and its availability set
 * stay, as it needs them. */
static reconcile_result untag(vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    reconcile_result state = locate(s, true);
    if (!is_settled(state))
        return state;
    if (!virtual_machine_read(ctx, &s->target, azure_sweep_period(0, true), &s->vm))
        return result_incomplete(ctx);
    if (s->vm.resource == NULL && may_yet_appear(s, s->obj->meta.created))
        return result_waiting(ctx, REASON_ORPHANING, "making sure that it has no virtual machine");
    json_t *tags = azure_tags_released(ctx, &s->obj->meta, &s->target, s->vm.tags);
    if (tags == NULL && !s->work.running)
        return state;
    if (tags != NULL && is_idle(s))
        azure_work_start(&s->work, virtual_machine_retag(ctx_arena(ctx), &s->target, &s->vm, tags));
    return azure_work_result(&s->work, REASON_ORPHANING, "removing drover's tags");
}

static reconcile_result release(reconcile_context *ctx, void *record)
{
    vm_scope s = {.ctx = ctx, .obj = record};
    bool is_placed = meta_annotation(record, ANNOTATION_AZURE_PLACEMENT) != NULL;
    return orphan_report(ctx, record, CONDITIONS_OLD_FORM,
                         is_placed ? untag(&s) : result_settled());
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    azure_machine *obj = record;
    object_meta *meta = &obj->meta;
    vm_scope s = {.ctx = ctx,
                  .obj = obj,
                  .owner = ctx_get(ctx, &machine_kind, meta_owner(meta, &machine_kind).name)};
    s.cluster = cluster_named(ctx, s.owner != NULL ? s.owner->spec.cluster_name
                                                   : meta_label(meta, LABEL_CLUSTER));
    if (s.cluster.indexed->paused || meta_annotation(meta, ANNOTATION_PAUSED) != NULL)
        return result_paused(ctx);
    if (meta->deleting && !meta_has_finalizer(meta, FINALIZER_AZURE_MACHINE))
        return result_settled();
    if (meta_label(s.owner != NULL ? &s.owner->meta : meta, LABEL_CONTROL_PLANE) != NULL)
        return result_failed(ctx, "InvalidTemplate",
                             "drover runs only workers, not control planes");

    reconcile_result state = ctx_conclude(ctx, meta->deleting ? retire(&s) : advance(&s));
    if (meta->deleting && is_settled(state)) {
        meta_remove_finalizer(meta, FINALIZER_AZURE_MACHINE);
        return state;
    }
    /* Health checks and rollouts go by Ready, so trouble with Azure's API must not make it
     * false. */
    azure_report(ctx, meta,
                 condition_of("Ready", obj->ready && !meta->deleting ? result_settled() : state));
    if (ctx_reads_complete(ctx))
        azure_report(ctx, meta, condition_of("Settled", state));
    return state;
}

const controller azure_machine_controller = {
    .name = "azuremachine",
    .kind = &azure_machine_kind,
    .reconcile = reconcile,
    .release = release,
    .account = &azure_account,
};
