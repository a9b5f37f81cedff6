/* Deleting objects by name, unless what stays still needs them. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/references.h"
#include "api/rules.h"
#include "app/by_name.h"
#include "store/call.h"

/* Who uses an object */

/* A Secret is named in a field such as dataSecretName or clientSecret.name. Any other object is
 * named beside its kind. */
static bool mentions(const json_t *tree, const step *target, bool is_in_secret_field)
{
    if (json_is_string(tree))
        return is_in_secret_field && tree_is(tree, "", target->name);
    bool found = tree_is(tree, "kind", target->kind->name) && tree_is(tree, "name", target->name);
    tree_each(item, tree)
        found = found || mentions(item, target, is_in_secret_field);
    tree_each_member(key, value, tree) {
        bool holds_secret = (target->kind == &secret_kind && strcasestr(key, "secret") != NULL) ||
                            (is_in_secret_field && g_str_equal(key, "name"));
        found = found || mentions(value, target, holds_secret);
    }
    return found;
}

typedef struct {
    const change *wanted;
    connection *source;
    arena *memory;
} user_search;

/* Whether the change deletes the object, its Cluster or one of its owners. */
static bool goes(const user_search *self, const object_meta *object)
{
    const change *wanted = self->wanted;
    const char *namespace = object->namespace;
    object_key group = group_in_labels(self->memory, namespace, meta_labels(object));
    owner_ref owner = meta_controller(object);
    return change_find(wanted, object->kind, namespace, object->name) ||
           change_find(wanted, owner.kind, namespace, owner.name) ||
           change_find(wanted, group.kind, namespace, group.name) ||
           change_find(wanted, &cluster_kind, namespace,
                       tree_string(object->tree, "spec.clusterName"));
}

/* An empty MachineSet of a deployment is only its history. */
static bool is_history(const object_meta *object)
{
    return object->kind == &machine_set_kind && meta_controller(object).kind != NULL &&
           tree_int(object->tree, "spec.replicas", 0) == 0 &&
           tree_int(object->tree, "status.replicas", 0) == 0;
}

static bool check_user(const user_search *self, const step *target, json_t *tree, GError **error)
{
    if (!mentions(tree_get(tree, "spec"), target, false))
        return true;
    const object_meta *user = object_decode(self->memory, kind_of_object(tree), tree);
    return goes(self, user) || is_history(user) ||
           fail(error, ERROR_CONFLICT, "%s is in use by %s", target->title,
                title_in(self->memory, user));
}

/* Another project's control plane or bootstrap config can use a template or a Secret too. */
static bool check_foreign_users(const user_search *self, const step *target, const json_t *referrer,
                                GError **error)
{
    provider_reference ref = references_of(referrer).items[1];
    if (ref.kind == NULL || rules_of(ref.kind) != NULL || kind_of_object(referrer) == &machine_kind)
        return true;
    g_autoptr(GError) problem = NULL;
    store_request request = {STORE_GET, ref.kind, tree_string(referrer, "metadata.namespace"),
                             ref.name};
    json_t *found = arena_tree(
        self->memory, store_call(self->source->events, self->source->objects, &request, &problem));
    if (found != NULL)
        return check_user(self, target, found, error);
    return error_is(problem, ERROR_NOT_FOUND) || error_is(problem, ERROR_NO_SUCH_KIND) ||
           fail(error, ERROR_FAILED, "cannot tell whether %s is in use: %s", target->title,
                problem->message);
}

static bool check_unused(const user_search *self, const step *target, GError **error)
{
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        const char *namespace = *target->namespace != '\0' ? target->namespace : NULL;
        json_t *objects =
            arena_tree(self->memory, store_list(self->source->events, self->source->objects,
                                                (*rules)->kind, namespace, error));
        if (objects == NULL)
            return false;
        tree_each(object, objects) {
            if (!check_user(self, target, object, error) ||
                !check_foreign_users(self, target, object, error))
                return false;
        }
    }
    return true;
}

/* What may be deleted */

static bool check_stands_alone(const user_search *self, const object_meta *object, GError **error)
{
    const change *wanted = self->wanted;
    owner_ref owner = meta_controller(object);
    const char *title = title_in(self->memory, object);
    if (object->kind == &machine_kind && !wanted->orphans)
        return true;
    return owner.kind == NULL || change_find(wanted, owner.kind, object->namespace, owner.name) ||
           fail(error, ERROR_INVALID, "%s belongs to %s %s, and goes only with that", title,
                owner.kind->name, owner.name);
}

/* A Machine's group fills its place. */
static bool note_machine(change *wanted, connection *source, const object_meta *chosen,
                         const reporter *output, GError **error)
{
    if (!check_is_worker(chosen, error))
        return false;
    const object_meta *group = find_group_of(wanted->memory, source, chosen, error);
    const char *title = title_in(wanted->memory, group != NULL ? group : chosen);
    change_confine(wanted, title);
    if (group == NULL || change_deletion_of(wanted, title) != NULL)
        return *error == NULL;
    wanted->refills = true;
    output->notice(NOTICE_CAUTION,
                   "%s makes another machine only as %s goes. 'drover replace' adds one first.",
                   title, chosen->name);
    return true;
}

static bool add_deletion(change *wanted, const object_meta *object, GError **error)
{
    const api_kind *kind = object->kind;
    if (kind != &secret_kind && !g_str_has_suffix(kind->group, CLUSTER_GROUP))
        return fail(error, ERROR_INVALID, "drover does not delete a %s by name%s", kind->name,
                    kind == &node_kind ? "; 'drover replace' takes a Node's name" : "");
    if (change_find(wanted, kind, object->namespace, object->name) != NULL)
        return true;
    change_add(wanted, (step){.type = STEP_DELETE,
                              .kind = kind,
                              .namespace = object->namespace,
                              .name = object->name,
                              .uid = object->uid,
                              .stage = !g_str_equal(kind->group, CLUSTER_GROUP)});
    if (merge_was_applied(object->tree))
        change_remark(wanted, "If %s is still in your files, their next apply makes it again.",
                      title_in(wanted->memory, object));
    return true;
}

bool change_delete(change *wanted, connection *source, const GPtrArray *objects,
                   const reporter *output, GError **error)
{
    array_each(const object_meta, object, objects) {
        if (!add_deletion(wanted, object, error))
            return false;
    }
    g_autoptr(arena) memory = arena_new();
    user_search search = {.wanted = wanted, .source = source, .memory = memory};
    bool reaches_all_groups = false;
    array_each(const object_meta, object, objects) {
        const step *target = change_find(wanted, object->kind, object->namespace, object->name);
        if ((object->kind == &machine_kind &&
             !note_machine(wanted, source, object, output, error)) ||
            (target->stage == 1 && !check_unused(&search, target, error)) ||
            !check_stands_alone(&search, object, error))
            return false;
        if (object->kind != &machine_kind)
            change_confine(wanted, target->title);
        reaches_all_groups |= object->kind == &cluster_kind;
    }
    if (reaches_all_groups)
        wanted->only = NULL;
    return true;
}
