/* Gives an AzureMachine its virtual machine: a stray one of its group, or a new one. */
#include "api/core/machine_deployment.h"
#include "api/names.h"
#include "cloud/tags.h"
#include "controllers/adoption.h"
#include "providers/azure/controllers/machine.h"
#include "providers/azure/controllers/strays.h"

/* Adoption */

static bool has_size(const vm_scope *s, const azure_instance *vm)
{
    return azure_is_same_name(vm->size, s->obj->spec.template.size);
}

/* A stray that this store created is taken whatever its size, as it may be from an earlier template
 * of its group. */
static bool may_take(const vm_scope *s, const virtual_machine *vm)
{
    return (azure_is_stamped(&s->target, vm->tags) || has_size(s, &vm->instance)) &&
           machine_may_run_in(s->ctx, s->owner, vm->instance.zone) &&
           g_strcmp0(vm->instance.state, "Deleting") != 0;
}

static reconcile_result mark_if_outdated(const vm_scope *s)
{
    azure_image image = {0};
    reconcile_result state = azure_machine_image(&s->settings, s->owner->spec.version, &image);
    if (!is_settled(state))
        return state;
    json_auto_t *reference = vm_image_reference(ctx_arena(s->ctx), &image);
    g_autofree char *wanted = azure_image_key(reference);
    if (g_strcmp0(s->vm.instance.image, wanted) != 0 || !has_size(s, &s->vm.instance))
        meta_set_annotation(ctx_edit(s->ctx, s->owner), ANNOTATION_REPLACE, REPLACE_WHEN_AVAILABLE);
    return state;
}

static reconcile_result adopting(const vm_scope *s, const char *name)
{
    return result_waiting(s->ctx, "Adopting", "adopting virtual machine %s", name);
}

/* Takes the stray over if no other machine has chosen it. The scope's target is already that
 * stray. */
static reconcile_result confirm_choice(vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    object_meta *meta = &s->obj->meta;
    g_autofree char *key = g_ascii_strdown(s->target.at.name, -1);
    adoption_choice choice = adoption_contest(ctx, meta, key);
    if (choice == CHOICE_WON && s->vm.resource != NULL && may_take(s, &s->vm)) {
        reconcile_result state = vm_admit(ctx, &s->target, s->vm.tags,
                                          adopter_for(ctx, meta, machine_group_of(s->owner)));
        if (is_settled(state) && azure_is_stamped(&s->target, s->vm.tags))
            state = mark_if_outdated(s);
        if (!is_settled(state))
            return state;
        s->obj->provider_id = azure_provider_id(ctx_arena(ctx), s->target.id);
        s->target.at.claimed = true;
        azure_placement_record(meta, &s->target.at);
    }
    if (choice != CHOICE_CONTESTED)
        meta_set_annotation(meta, ANNOTATION_AZURE_ADOPTING, NULL);
    return adopting(s, s->target.at.name);
}

static reconcile_result admit_stray(const vm_scope *s, const azure_target *stray,
                                    const json_t *tags, object_ref group)
{
    const object_meta *adopter = adopter_for(s->ctx, &s->obj->meta, group);
    if (tree_get(tags, TAG_STORE) == NULL && !asks_to_adopt(adopter))
        return result_failed(
            s->ctx, "OwnedElsewhere",
            "Cluster API's provider runs virtual machine %s for a deployment of this name; to take "
            "such machines over, " HOW_TO_ADOPT,
            stray->at.name, adopter->kind->name, adopter->name);
    return vm_admit(s->ctx, stray, tags, adopter);
}

/* Settled if its group has no stray that it could take. */
static reconcile_result choose_stray(const vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    object_ref group = machine_group_of(s->owner);
    const json_t *all = virtual_machine_list(ctx, &s->target, false);
    json_t *names = vm_strays_find(ctx, &s->target, all, group.name);
    if (json_array_size(names) == 0 && ref_kind(group) == &machine_deployment_kind)
        names = vm_strays_find_upstream(ctx, &s->target, all, group.name);
    size_t count = json_array_size(names), start = g_str_hash(s->obj->meta.name);
    for (size_t i = 0; i < count && ctx_reads_complete(ctx); i++) {
        const char *name = json_string_value(json_array_get(names, (start + i) % count));
        azure_target stray = virtual_machine_named(ctx_arena(ctx), &s->target, name);
        /* The list can still show one that has been deleted, and whose object has just gone. */
        virtual_machine vm;
        if (!virtual_machine_read(ctx, &stray, azure_sweep_period(0, true), &vm) ||
            vm.resource == NULL)
            continue;
        reconcile_result state = admit_stray(s, &stray, vm.tags, group);
        if (is_settled(state) && !azure_is_stamped(&stray, vm.tags))
            state = vm_strays_check_nodes(ctx, &s->target, all, group.name);
        if (!is_settled(state))
            return state;
        if (may_take(s, &vm)) {
            meta_set_annotation(&s->obj->meta, ANNOTATION_AZURE_ADOPTING, name);
            return adopting(s, name);
        }
    }
    return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
}

/* Creation */

/* Without zones, an availability set keeps a group's machines on different racks. */
static reconcile_result join_availability_set(const vm_scope *s, virtual_machine_request *wanted)
{
    arena *memory = ctx_arena(s->ctx);
    const azure_machine_spec *spec = &s->obj->spec;
    object_ref group = machine_group_of(s->owner);
    if (wanted->profile.zones != NULL || json_array_size(s->cluster.indexed->failure_domains) > 0 ||
        ref_kind(group) == &machine_kind || spec->template.spot != NULL ||
        is_nonempty(spec->scale_set) || is_nonempty(spec->reservation_group) ||
        azure_wants_ultra_disk(&spec->template))
        return result_settled();
    json_t *parts = vm_recorded_parts(s),
           *tags = tags_merged(memory, s->settings.cluster->tags, NULL);
    wanted->availability_set = vm_parts_add_availability_set(memory, parts, &s->target, group.name);
    vm_record_parts(s, parts);
    ctx_checkpoint(s->ctx);
    azure_add_cluster_tag(tags, &s->target);
    return availability_set_ensure(&s->work, wanted->availability_set, s->settings.location, tags);
}

static reconcile_result create(const vm_scope *s)
{
    reconcile_context *ctx = s->ctx;
    arena *memory = ctx_arena(ctx);
    const azure_machine_spec *spec = &s->obj->spec;
    const char *zone = nonempty_or(s->owner->spec.failure_domain, spec->zone);
    virtual_machine_request wanted = {
        .spec = spec, .tags = vm_tags(s, NULL), .profile = azure_machine_profile(&s->settings)};
    wanted.profile.zones = is_nonempty(zone) ? arena_tree(memory, json_pack("[s]", zone)) : NULL;
    reconcile_result state = azure_custom_data(ctx, &s->owner->spec, &wanted.custom_data);
    state = first_unsettled(
        state, azure_machine_image(&s->settings, s->owner->spec.version, &wanted.profile.image));
    state = first_unsettled(state, azure_fit_to_size(ctx, &wanted.profile));
    if (!is_settled(state))
        return state;
    meta_set_annotation(&s->obj->meta, ANNOTATION_AZURE_REQUESTED, "true");
    if (!is_settled(state = join_availability_set(s, &wanted)))
        return state;
    azure_write write;
    g_autoptr(GError) error = NULL;
    if (!virtual_machine_create(memory, wanted, &write, &error))
        return result_failed(ctx, "InvalidTemplate", "%s", error->message);
    ctx_checkpoint(ctx);
    if (!s->work.running)
        azure_work_start(&s->work, write);
    return azure_work_result(&s->work, "VMCreating", "creating the virtual machine");
}

reconcile_result vm_provide(vm_scope *s)
{
    const object_meta *meta = &s->obj->meta;
    if (meta_annotation(meta, ANNOTATION_AZURE_ADOPTING) != NULL)
        return confirm_choice(s);
    if (meta_annotation(meta, ANNOTATION_AZURE_REQUESTED) != NULL)
        return create(s);
    /* A creation that upstream began may have left parts, whose names the new ones need. */
    json_t *parts = vm_recorded_parts(s);
    reconcile_result state = vm_parts_remove(&s->work, parts);
    vm_record_parts(s, parts);
    if (is_settled(state))
        state = choose_stray(s);
    return is_settled(state) ? create(s) : state;
}
