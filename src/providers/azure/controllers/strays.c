#include "providers/azure/controllers/strays.h"

#include "api/names.h"
#include "cloud/machine.h"
#include "cloud/tags.h"
#include "controllers/adoption.h"
#include "controllers/gate.h"
#include "providers/azure/client/role_assignment.h"
#include "providers/azure/client/vm_parts.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/vm_settings.h"

static bool is_worker(const azure_target *target, const json_t *tags)
{
    return azure_is_of_cluster(target, tags) &&
           tree_is(json_object_get(tags, TAG_ROLE), "", "node");
}

/* With a NULL `group`, whether it is of any group in the reconciled object's namespace. */
static bool is_of_group(reconcile_context *ctx, const json_t *tags, const char *group)
{
    g_auto(GStrv) parts = g_strsplit(nonempty_or(tree_string(tags, TAG_GROUP), ""), "/", 2);
    return g_strv_length(parts) == 2 && g_str_equal(parts[0], ctx_object(ctx)->namespace) &&
           (group == NULL || g_str_equal(parts[1], group));
}

reconcile_result vm_admit(reconcile_context *ctx, const azure_target *target, const json_t *tags,
                          const object_meta *adopter)
{
    if (!is_worker(target, tags))
        return result_failed(ctx, "OwnedElsewhere",
                             "%s exists, and by its tags is no worker of Cluster %s", target->id,
                             target->at.cluster);
    if (tree_get(tags, TAG_STORE) == NULL)
        return result_settled();
    if (!is_of_group(ctx, tags, NULL))
        return result_failed(ctx, "OwnedElsewhere", "%s belongs to %s", target->id,
                             nonempty_or(tree_string(tags, TAG_OWNER), "another object"));
    if (azure_is_stamped(target, tags) || adopter == NULL || asks_to_adopt_from_any_store(adopter))
        return result_settled();
    return result_failed(ctx, "OwnedElsewhere",
                         "%s belongs to another state file or management cluster; if that is gone "
                         "for good, " HOW_TO_ADOPT,
                         target->id, adopter->kind->name, adopter->name);
}

summary_list azure_machines_naming(reconcile_context *ctx, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    return ctx_scan_key(ctx, &azure_machine_kind, key);
}

json_t *vm_strays_find(reconcile_context *ctx, const azure_target *target, const json_t *all,
                       const char *group)
{
    json_t *names = arena_tree(ctx_arena(ctx), json_array());
    tree_each_member(name, listed, all) {
        const json_t *tags = tree_get(listed, "tags");
        if (is_of_group(ctx, tags, group) && is_worker(target, tags) &&
            azure_machines_naming(ctx, name).count == 0)
            json_array_append_new(names, json_string(name));
    }
    return names;
}

json_t *vm_strays_find_upstream(reconcile_context *ctx, const azure_target *target,
                                const json_t *all, const char *deployment)
{
    json_t *names = arena_tree(ctx_arena(ctx), json_array());
    tree_each_member(name, listed, all) {
        const json_t *tags = tree_get(listed, "tags");
        if (tree_get(tags, TAG_STORE) == NULL && is_worker(target, tags) &&
            is_machine_name_of(deployment, name) && azure_machines_naming(ctx, name).count == 0)
            json_array_append_new(names, json_string(name));
    }
    return names;
}

reconcile_result vm_strays_check_nodes(reconcile_context *ctx, const azure_target *target,
                                       const json_t *all, const char *group)
{
    arena *memory = ctx_arena(ctx);
    json_auto_t *provider_ids = json_array();
    tree_each_member(name, listed, all) {
        const json_t *tags = tree_get(listed, "tags");
        if (is_worker(target, tags) &&
            (is_of_group(ctx, tags, group) || is_machine_name_of(group, name)))
            json_array_append_new(provider_ids,
                                  json_string(azure_provider_id(
                                      memory, virtual_machine_named(memory, target, name).id)));
    }
    return adoption_check_nodes(ctx, target->at.cluster,
                                arena_printf(memory, "the group %s", group), provider_ids);
}

const char *vm_strays_describe(reconcile_context *ctx, const azure_target *target,
                               const json_t *names)
{
    return describe_strays(ctx, arena_printf(ctx_arena(ctx), "resource group %s", target->at.group),
                           names);
}

/* Removal */

/* The parts of the strays that are being deleted, by name. No object is left to record them. */
static json_t *parts_of_strays(reconcile_context *ctx)
{
    return tree_ensure_object(ctx_scratch(ctx), "azureStrays");
}

static reconcile_result end_stray(reconcile_context *ctx, const azure_target *stray)
{
    virtual_machine vm;
    if (!virtual_machine_read(ctx, stray, azure_sweep_period(0, true), &vm) ||
        vm.resource == NULL || !azure_is_stamped(stray, vm.tags) ||
        !azure_is_at_rest(vm.instance.state))
        return result_settled();
    gate_subject subject = {.cluster_name = stray->at.cluster,
                            .provider_id = azure_provider_id(ctx_arena(ctx), stray->id)};
    const json_t *roles =
        vm.principal != NULL ? role_assignments_of(ctx, stray, vm.principal) : NULL;
    reconcile_result state = gate_request(ctx, subject);
    if (!is_settled(state))
        return state;
    json_t *parts = json_array();
    vm_parts_add_attached(parts, stray, &vm);
    json_object_set_new(parts_of_strays(ctx), stray->at.name, parts);
    tree_each(entry, roles) {
        role_assignment each;
        record_read(&role_assignment_record, entry, &each);
        azure_send(ctx, stray, role_assignment_delete(ctx_arena(ctx), &each), true);
    }
    azure_send(ctx, stray, virtual_machine_delete(ctx, stray), false);
    return state;
}

/* Removes the parts of each stray that has been deleted, and so is no longer in `all`. */
static reconcile_result remove_parts(reconcile_context *ctx, const azure_target *target,
                                     const json_t *all)
{
    tree_each_member(name, parts, parts_of_strays(ctx)) {
        if (json_object_get(all, name) != NULL)
            continue;
        azure_target stray = virtual_machine_named(ctx_arena(ctx), target, name);
        object_meta *unstored = object_new(ctx_arena(ctx), &azure_machine_kind, "", name);
        azure_work work = azure_work_follow(ctx, unstored, &stray, name);
        reconcile_result state = vm_parts_remove(&work, parts);
        if (!is_settled(state))
            return state;
        json_object_del(parts_of_strays(ctx), name);
    }
    return result_settled();
}

reconcile_result vm_strays_remove(reconcile_context *ctx, cluster_view cluster,
                                  const char *deployment)
{
    /* A Cluster that has recorded no account has had no virtual machine of drover's. Without its
     * AzureCluster or its credentials, nothing says where to look. */
    azure_target target;
    vm_settings settings;
    if (!azure_runs_machines(ctx) || cluster.indexed->cloud_account == NULL ||
        !is_settled(azure_locate_machine(ctx, ctx_object(ctx), cluster, &(azure_machine_spec){0},
                                         "", &target, &settings)))
        return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
    target.is_deleting = true;
    const json_t *all = virtual_machine_list(ctx, &target, true);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);

    json_t *ours = arena_tree(ctx_arena(ctx), json_array());
    reconcile_result state = remove_parts(ctx, &target, all);
    tree_each(name, vm_strays_find(ctx, &target, all, deployment)) {
        azure_target stray =
            virtual_machine_named(ctx_arena(ctx), &target, json_string_value(name));
        if (!azure_is_stamped(&target, tree_get(json_object_get(all, stray.at.name), "tags")))
            continue;
        json_array_append(ours, name);
        if (deployment != NULL)
            state = first_unsettled(state, end_stray(ctx, &stray));
    }
    if (json_array_size(ours) == 0)
        return state;
    return first_unsettled(
        state, result_waiting(ctx, "StrayInstances", "%s", vm_strays_describe(ctx, &target, ours)));
}
