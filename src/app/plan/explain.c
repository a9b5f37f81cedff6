/* What a change does to the objects, and what each edit can mean for a group's machines. */
#include "api/core/machine_deployment.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/plan/internal.h"

static json_t *stored(const planner *self, const api_kind *kind, const char *namespace,
                      const char *name)
{
    return kind && name
               ? arena_tree(self->memory, embedded_get(self->copy->objects, kind, namespace, name))
               : NULL;
}

static json_t *all_stored(const planner *self, const api_kind *kind)
{
    return arena_tree(self->memory, embedded_list(self->copy->objects, kind, NULL));
}

static const planned_object *changed_object(const planner *self, const api_kind *kind,
                                            const char *namespace, const char *name)
{
    g_autofree char *title = kind && name ? object_title(kind, namespace, name) : NULL;
    return title != NULL ? g_hash_table_lookup(self->changed, title) : NULL;
}

static bool is_deleted(const planned_object *object)
{
    return object != NULL && object->action == PLAN_DELETE;
}

/* Objects */

static void list_object(const planner *self, const step *made, const json_t *old)
{
    planned_object *object = arena_array(self->memory, planned_object, 1);
    if (made->type == STEP_DELETE) {
        object->action = PLAN_DELETE;
    } else if (old != NULL) {
        object->action = PLAN_CHANGE;
        object->edits =
            edits_between(self->memory, old, stored(self, made->kind, made->namespace, made->name));
    }
    if ((made->type != STEP_APPLY && old == NULL) ||
        (object->action == PLAN_CHANGE && object->edits->len == 0))
        return;
    object->key = object_key_of(self->memory, made->kind, made->namespace, made->name);
    g_ptr_array_add(self->plan->objects, object);
    g_hash_table_insert(self->changed, (char *)object->key.title, object);
}

/* Groups */

group_record *find_group(const planner *self, const api_kind *kind, const char *namespace,
                         const char *name)
{
    g_autofree char *title = kind && name ? object_title(kind, namespace, name) : NULL;
    return title != NULL ? g_tree_lookup(self->groups, title) : NULL;
}

static group_record *group_for(const planner *self, const json_t *object)
{
    object_key key = object_key_of(self->memory, kind_of_object(object),
                                   tree_string(object, "metadata.namespace"),
                                   tree_string(object, "metadata.name"));
    group_record *group = g_tree_lookup(self->groups, key.title);
    if (group == NULL) {
        group = arena_array(self->memory, group_record, 1);
        group->shown = (planned_group){.key = key,
                                       .causes = arena_list(self->memory),
                                       .unreached = arena_list(self->memory),
                                       .drift = arena_list(self->memory)};
        group->cluster = arena_copy(self->memory, tree_string(object, "spec.clusterName"));
        g_tree_insert(self->groups, (char *)key.title, group);
    }
    return group;
}

/* Deployments and pools, and the MachineSets and worker Machines that belong to neither. */
static void each_group(const planner *self, void (*visit)(const planner *self, json_t *object))
{
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_pool_kind,
                                     &machine_set_kind, &machine_kind};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        bool may_belong = kinds[i] == &machine_set_kind || kinds[i] == &machine_kind;
        tree_each(object, all_stored(self, kinds[i])) {
            const object_meta meta = {.tree = object};
            if (!may_belong || (meta_controller(&meta).kind == NULL &&
                                meta_label(&meta, LABEL_CONTROL_PLANE) == NULL))
                visit(self, object);
        }
    }
}

/* Until it is seen again after the change, it counts as deleted. */
static void note_existing(const planner *self, json_t *object)
{
    group_record *group = group_for(self, object);
    group_view view = {.desired = 1, .total = 1};
    if (is_group_kind(group->shown.key.kind))
        view = group_view_of(self->memory, object);
    group->existed = group->shown.is_deleted = true;
    group->stored_size = view.desired;
    group->stored_count = view.total;
}

/* Edits */

static void add_edit(const planner *self, GPtrArray *edits, field_edit edit, const char *object)
{
    array_each(const field_edit, other, edits) {
        if (g_str_equal(other->path, edit.path))
            return;
    }
    field_edit *added = arena_array(self->memory, field_edit, 1);
    *added = edit;
    added->object = object;
    g_ptr_array_add(edits, added);
}

static void add_causes(const planner *self, planned_group *group, object_key edited,
                       const GPtrArray *edits)
{
    array_each(const field_edit, edit, edits) {
        if (edit_may_replace(edited.kind, edit->path))
            add_edit(self, group->causes, *edit, edited.title);
    }
}

/* A new template's name says little: what differs inside it says more. */
static void add_template_edits(const planner *self, planned_group *group, const json_t *set,
                               const json_t *deployment)
{
    provider_references old = references_of(set), wanted = references_of(deployment);
    const char *namespace = group->key.namespace;
    for (size_t i = 0; i < G_N_ELEMENTS(old.items); i++) {
        provider_reference now = wanted.items[i];
        const json_t *before = stored(self, old.items[i].kind, namespace, old.items[i].name);
        const json_t *after = stored(self, now.kind, namespace, now.name);
        if (before == NULL || after == NULL || old.items[i].kind != now.kind)
            continue;
        array_each(const field_edit, edit, edits_between(self->memory, before, after)) {
            if (group->template_edits == NULL)
                group->template_edits = arena_list(self->memory);
            if (g_str_has_prefix(edit->path, "spec"))
                add_edit(self, group->template_edits, *edit,
                         arena_text(self->memory, object_title(now.kind, namespace, now.name)));
        }
    }
}

/* Each MachineSet that has machines is compared, which also explains a rollout under way. */
static void examine_set(const planner *self, json_t *tree)
{
    group_view set = group_view_of(self->memory, tree);
    const char *name = meta_owner(set.meta, &machine_deployment_kind).name;
    json_t *deployment = stored(self, &machine_deployment_kind, set.meta->namespace, name);
    if (deployment == NULL || set.total == 0 ||
        machine_spec_difference(set.template, group_view_of(self->memory, deployment).template) ==
            NULL)
        return;
    planned_group *group = &group_for(self, deployment)->shown;
    add_causes(self, group, group->key, template_edits_between(self->memory, tree, deployment));
    add_template_edits(self, group, tree, deployment);
}

static bool reaches_machines(const planned_object *edited)
{
    bool reaches = false;
    array_each(const field_edit, edit, edited->edits)
        reaches |= edit_updates_machines(edited->key.kind, edit->path);
    return reaches;
}

/* For the group itself, or for a pool's infrastructure: machines follow the edits of those. */
static void examine_followed(const planner *self, group_record *group, const planned_object *edited)
{
    if (edited == NULL)
        return;
    group->shown.is_edited = true;
    group->shown.is_deleted |= is_deleted(edited);
    add_causes(self, &group->shown, edited->key, edited->edits);
    group->updates_machines |= reaches_machines(edited);
}

/* For a template or bootstrap data, which only new machines are made from. */
static void examine_source(const planner *self, planned_group *group, const planned_object *edited)
{
    if (edited == NULL)
        return;
    group->is_edited = true;
    array_each(const field_edit, edit, edited->edits) {
        if (!g_str_has_prefix(edit->path, "metadata"))
            add_edit(self, group->unreached, (field_edit){.path = edit->path}, edited->key.title);
    }
}

/* Machines take some of their settings from the Cluster's own provider objects. Only a pool makes a
 * new revision of them. */
static void examine_cluster(const planner *self, group_record *group, const json_t *cluster)
{
    planned_group *shown = &group->shown;
    provider_references found = references_of(cluster);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        const planned_object *edited =
            changed_object(self, found.items[i].kind, shown->key.namespace, found.items[i].name);
        if (edited == NULL)
            continue;
        if (shown->key.kind == &machine_pool_kind &&
            provider_kind_of(edited->key.kind)->replacing_paths != NULL)
            add_causes(self, shown, edited->key, edited->edits);
        group->updates_machines |= reaches_machines(edited);
        shown->is_edited |= group->updates_machines ||
                            (shown->key.kind == &machine_pool_kind && shown->causes->len > 0);
    }
}

/* No controller needs to be asked: nothing becomes of its machines. */
static void count_orphaned(const planner *self, group_record *group)
{
    planned_group *shown = &group->shown;
    shown->is_orphaned = shown->is_deleted = shown->is_edited = group->is_counted = true;
    shown->machines = (rollout_projection){.before = group->stored_count,
                                           .after = group->stored_count,
                                           .peak = group->stored_count,
                                           .least_available = group->stored_count,
                                           .ending = arena_array(self->memory, const char *, 1)};
}

/* Whether it is a bootstrap config that drover serves. On a server, another provider may. */
static bool makes_revisions(const planner *self, object_key config)
{
    const controller *by = controller_for(config.kind);
    return by != NULL && by->bootstrap_driver != NULL &&
           (self->plan->basis != PLAN_FROM_SERVER ||
            annotation_of(stored(self, config.kind, config.namespace, config.name),
                          ANNOTATION_BOOTSTRAP_STATE) != NULL);
}

static void examine_group(const planner *self, json_t *tree)
{
    group_record *group = group_for(self, tree);
    object_key key = group->shown.key;
    const char *cluster_name = tree_string(tree, "spec.clusterName");
    const json_t *cluster = stored(self, &cluster_kind, key.namespace, cluster_name);
    group->shown.is_deleted =
        tree_get(tree, "metadata.deletionTimestamp") != NULL ||
        tree_get(cluster, "metadata.deletionTimestamp") != NULL ||
        is_deleted(changed_object(self, &cluster_kind, key.namespace, cluster_name));
    if (asks_to_orphan(&(object_meta){.tree = tree}) ||
        asks_to_orphan(&(object_meta){.tree = (json_t *)cluster})) {
        count_orphaned(self, group);
        return;
    }
    if (key.kind == &machine_kind)
        return;

    examine_followed(self, group, g_hash_table_lookup(self->changed, key.title));
    provider_references found = references_of(tree);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        const planned_object *edited =
            changed_object(self, found.items[i].kind, key.namespace, found.items[i].name);
        if (edited != NULL && key.kind == &machine_pool_kind &&
            makes_revisions(self, edited->key)) {
            group->shown.is_edited = true;
            add_causes(self, &group->shown, edited->key, edited->edits);
        } else if (found.items[i].role != ROLE_POOL) {
            examine_source(self, &group->shown, edited);
        } else if (edited != NULL) {
            examine_followed(self, group, edited);
            group->provider_edits = edited->edits;
        }
    }
    const char *secret = group_view_of(self->memory, tree).template->data_secret_name;
    examine_source(self, &group->shown, changed_object(self, &secret_kind, key.namespace, secret));
    if (cluster != NULL)
        examine_cluster(self, group, cluster);
}

group_record *group_of_machine(const planner *self, json_t *tree)
{
    const char *namespace = tree_string(tree, "metadata.namespace");
    owner_ref owner = meta_controller(&(object_meta){.tree = tree});
    if (owner.kind == NULL)
        return find_group(self, &machine_kind, namespace, tree_string(tree, "metadata.name"));
    if (owner.kind == &machine_set_kind && !find_group(self, owner.kind, namespace, owner.name))
        owner = meta_controller(&(object_meta){stored(self, owner.kind, namespace, owner.name)});
    return find_group(self, owner.kind, namespace, owner.name);
}

/* Deleting a Machine, or asking for its replacement, is an edit of its group. */
static void examine_machine(const planner *self, json_t *tree)
{
    group_record *group = group_of_machine(self, tree);
    if (group != NULL && group->shown.key.kind != &machine_kind)
        group->shown.is_edited = true;
}

bool explain_change(planner *self, GError **error)
{
    json_auto_t *before = json_object();
    array_each(const step, next, self->planned->steps)
        json_object_set(before, next->title, stored(self, next->kind, next->namespace, next->name));
    each_group(self, note_existing);
    /* The second stage of an apply deletes the groups that it prunes. */
    for (int stage = 0; stage <= change_is(self->planned, STEP_APPLY); stage++) {
        if (!change_make(self->planned, stage, self->copy->events, self->copy->objects, error))
            return false;
    }

    array_each(const step, made, self->planned->steps)
        list_object(self, made, json_object_get(before, made->title));
    tree_each(set, all_stored(self, &machine_set_kind))
        examine_set(self, set);
    each_group(self, examine_group);
    array_each(const step, made, self->planned->steps) {
        if (made->kind == &machine_kind && made->type != STEP_APPLY)
            examine_machine(self, json_object_get(before, made->title));
    }
    self->plan->not_in_files =
        arena_tree(self->memory, change_is(self->planned, STEP_APPLY)
                                     ? change_absentees(self->planned, self->copy->objects)
                                     : json_array());
    return true;
}
