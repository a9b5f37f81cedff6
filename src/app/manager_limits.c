#include "app/manager_limits.h"

#include "api/names.h"
#include "store/call.h"

#define LIFETIME MINUTES(2)
#define RENEWAL SECONDS(40)

GPtrArray *manager_limits_of(const change *wanted, const change_plan *plan)
{
    arena *memory = wanted->memory;
    g_autofree char *run = g_uuid_string_random();
    planned_removals limit = {.run = g_intern_string(run), .is_shared = wanted->shares_limit};
    GPtrArray *groups = arena_list(memory);
    g_autoptr(GHashTable) by_title = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(const step, each, wanted->steps) {
        if (!is_group_kind(each->kind))
            continue;
        limited_group *group = arena_array(memory, limited_group, 1);
        *group = (limited_group){
            .key = object_key_of(memory, each->kind, each->namespace, each->name),
            .limit = limit,
            .apply_set = each->type == STEP_APPLY ? wanted->apply_set : NULL,
            .is_deleted = each->type == STEP_DELETE,
        };
        g_hash_table_insert(by_title, (char *)each->title, group);
        g_ptr_array_add(groups, group);
    }
    array_each(const planned_group, planned, plan->groups) {
        limited_group *group = g_hash_table_lookup(by_title, planned->key.title);
        bool is_changed = planned->is_edited || planned->is_deleted;
        if (group == NULL && !is_changed)
            continue;
        if (group == NULL) {
            group = arena_array(memory, limited_group, 1);
            *group = (limited_group){.key = planned->key, .limit = limit};
            g_ptr_array_add(groups, group);
        }
        group->limit.allowed = planned_group_removals(planned);
        group->is_changed = is_changed;
        group->is_deleted |= planned->is_deleted;
    }
    return groups;
}

/* Takes over `annotations`. A group that does not exist needs none. */
static bool annotate_group(connection *server, object_key key, json_t *annotations, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_auto_t *patch = json_pack("{s{so}}", "metadata", "annotations", annotations);
    store_request request = {.verb = STORE_PATCH,
                             .kind = key.kind,
                             .namespace = key.namespace,
                             .name = key.name,
                             .body = patch,
                             .metadata_suffices = true};
    json_auto_t *reply = store_call(server->events, server->objects, &request, &problem);
    return reply != NULL || error_is(problem, ERROR_NOT_FOUND) ||
           fail(error, (error_code)problem->code, "cannot hold %s to the plan: %s", key.title,
                problem->message);
}

/* With a `lifetime` of 0 the limit does not lapse. */
static bool write_limit(connection *server, limited_group *group, GTimeSpan lifetime,
                        GError **error)
{
    group->limit.expires = lifetime != 0 ? connection_now(server) + lifetime : 0;
    g_autofree char *text = planned_removals_format(&group->limit);
    return annotate_group(server, group->key,
                          json_pack("{ss ss*}", ANNOTATION_PLANNED_REMOVALS, text,
                                    ANNOTATION_APPLY_SET, group->apply_set),
                          error);
}

bool manager_limits_place(connection *server, GPtrArray *groups, bool is_applied, GError **error)
{
    array_each(limited_group, group, groups) {
        group->limit.is_applied = is_applied;
        if (!write_limit(server, group, LIFETIME, error))
            return false;
    }
    return true;
}

bool manager_limits_check(connection *server, GPtrArray *groups, limited_group *group,
                          const object_meta *live, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    planned_removals found = planned_removals_read(memory, live);
    group->is_lifted = found.run == NULL && group->limit.is_shared;
    if (group->is_lifted)
        return true;
    if (found.is_shared && g_strcmp0(found.run, group->limit.run) != 0) {
        group->limit = (planned_removals){.run = g_intern_string(found.run),
                                          .allowed = found.allowed,
                                          .is_applied = true,
                                          .is_shared = true};
    }
    if (g_strcmp0(found.run, group->limit.run) != 0)
        return fail(error, ERROR_CONFLICT,
                    "another command has taken over %s, so this plan no longer holds for it",
                    group->key.title);
    group->limit.counted = found.counted;
    if (found.refusal == NULL) {
        /* A renewal that fails is tried again at the next look. */
        if (found.expires - connection_now(server) < LIFETIME - RENEWAL)
            write_limit(server, group, LIFETIME, NULL);
        return true;
    }
    if (!write_limit(server, group, 0, error))
        return false;
    array_each(limited_group, other, groups) {
        if (other->is_changed && other != group)
            write_limit(server, other, 0, NULL);
    }
    return fail(error, ERROR_CONFLICT,
                "stopped, as %s.\nThe manager keeps to this plan, apart from repairs, until the "
                "next apply or until you remove the annotation " ANNOTATION_PLANNED_REMOVALS ".",
                found.refusal);
}

void manager_limits_lift(connection *server, GPtrArray *groups)
{
    array_each(const limited_group, group, groups)
        annotate_group(server, group->key,
                       json_pack("{sn sn ss*}", ANNOTATION_PLANNED_REMOVALS,
                                 ANNOTATION_COUNTED_REMOVALS, ANNOTATION_APPLY_SET,
                                 group->apply_set),
                       NULL);
}
