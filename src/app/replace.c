/* Replacing single machines: finding their Machines, and annotating them for the rollout. */
#include <string.h>

#include "api/core/machine_pool.h"
#include "api/core/policy.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/references.h"
#include "app/by_name.h"

enum {
    MATCHES_SHOWN = 5
};

/* One word of the command line. */
typedef struct {
    const char *typed, *name;
    const api_kind *kind; /* Of "node/NAME" and "machine/NAME", or NULL. */
    json_t *matches;
} search;

static search *search_for(arena *memory, const char *typed)
{
    search *self = arena_array(memory, search, 1);
    *self = (search){.typed = typed, .name = typed, .matches = arena_tree(memory, json_array())};
    g_auto(GStrv) parts = g_strsplit(typed, "/", 2);
    const api_kind *kind = g_strv_length(parts) == 2 ? kind_by_alias(parts[0]) : NULL;
    if (kind == &node_kind || kind == &machine_kind) {
        self->kind = kind;
        self->name = strchr(typed, '/') + 1;
    }
    return self;
}

/* An instance goes by its provider ID, or by the last part of that. Clouds vary in case. */
static bool names_instance(const search *self, const char *provider_id)
{
    if (self->kind != NULL || provider_id == NULL || *self->name == '\0')
        return false;
    const char *last = strrchr(provider_id, '/');
    return g_ascii_strcasecmp(self->name, provider_id) == 0 ||
           (last != NULL && g_ascii_strcasecmp(self->name, last + 1) == 0);
}

static void match_machine(void *searches, json_t *object)
{
    array_each(search, each, searches) {
        if ((each->kind != &node_kind && tree_is(object, "metadata.name", each->name)) ||
            (each->kind != &machine_kind && tree_is(object, "status.nodeRef.name", each->name)) ||
            names_instance(each, tree_string(object, "spec.providerID")))
            json_array_append(each->matches, object);
    }
}

static void match_pool(void *data, json_t *pool)
{
    search *self = data;
    bool is_member = tree_find(tree_get(pool, "status.nodeRefs"), "name", self->name) != NULL;
    tree_each(id, tree_get(pool, "spec.providerIDList"))
        is_member |= names_instance(self, json_string_value(id));
    if (is_member)
        json_array_append(self->matches, pool);
}

static bool check_pool_replaces(const char *what, const machine_pool *pool, GError **error)
{
    const pool_capabilities *can =
        pool_capabilities_of(references_of(pool->meta.tree).items[0].kind);
    const char *why = NULL;
    if (can == NULL)
        why = "another provider than drover's own runs it";
    else if (can->managed)
        why = "its cloud replaces its nodes.\nDrain the Node with 'kubectl drain', delete its "
              "instance with the cloud's own tool, and run 'drover apply' to restore the size.";
    else if (pool_is_sized_externally(pool) && !can->rolls_when_autoscaled)
        why = "an autoscaler owns its size, so drover can add no machine to it";
    return why == NULL ||
           fail(error, ERROR_INVALID, "%s is in MachinePool %s, and cannot be replaced alone: %s",
                what, pool->meta.name, why);
}

/* A managed pool's nodes have no Machines. */
static bool explain_no_match(arena *memory, connection *source, search *self, GError **error)
{
    if (!connection_each(source, &machine_pool_kind, NULL, match_pool, self, error))
        return false;
    tree_each(pool, self->matches) {
        if (!check_pool_replaces(self->typed, object_decode(memory, &machine_pool_kind, pool),
                                 error))
            return false;
    }
    return fail(error, ERROR_NOT_FOUND,
                "no Machine%s%s has the name, Node or instance '%s'; 'drover get machines' lists "
                "them",
                source->namespace != NULL ? " in the namespace " : "",
                source->namespace != NULL ? source->namespace : "", self->typed);
}

static bool explain_many_matches(const search *self, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    size_t count = json_array_size(self->matches);
    for (size_t i = 0; i < MIN(count, MATCHES_SHOWN); i++) {
        const json_t *each = json_array_get(self->matches, i);
        g_string_append_printf(lines, "\nmachine/%s -n %s", tree_string(each, "metadata.name"),
                               tree_string(each, "metadata.namespace"));
    }
    return fail(error, ERROR_INVALID, "'%s' matches %zu Machines; name one, such as:%s",
                self->typed, count, lines->str);
}

static const object_meta *group_that_replaces(arena *memory, connection *source,
                                              const object_meta *chosen, GError **error)
{
    if (!check_is_worker(chosen, error))
        return NULL;
    const char *title = title_in(memory, chosen);
    const object_meta *group = find_group_of(memory, source, chosen, error);
    if (group == NULL && *error == NULL)
        fail(error, ERROR_INVALID, "%s is in no group, so nothing would make another", title);
    if (group == NULL || !check_is_reconciled(memory, source, group, error) ||
        (group->kind == &machine_pool_kind &&
         !check_pool_replaces(title, (const machine_pool *)group, error)))
        return NULL;
    if (meta_annotation(chosen, ANNOTATION_PAUSED) != NULL)
        return fail_null(error, ERROR_CONFLICT,
                         "%s is annotated " ANNOTATION_PAUSED ", so it would not be drained",
                         title);
    return group;
}

static bool add_machine(change *wanted, connection *source, const object_meta *chosen, bool cancels,
                        const reporter *output, GError **error)
{
    if (change_find(wanted, chosen->kind, chosen->namespace, chosen->name) != NULL)
        return true;
    const object_meta *group = group_that_replaces(wanted->memory, source, chosen, error);
    if (group == NULL)
        return false;
    bool is_asked = g_strcmp0(meta_annotation(chosen, ANNOTATION_REPLACE), REPLACE_NOW) == 0;
    if (cancels && chosen->deleting)
        return fail(error, ERROR_CONFLICT, "Machine %s has begun to leave, which cannot be undone",
                    chosen->name);
    if (!cancels && (is_asked || chosen->deleting))
        output->notice(NOTICE_CAUTION, "Machine %s is %s already, and is not replaced twice.",
                       chosen->name, chosen->deleting ? "leaving" : "being replaced");
    step *added = change_add_patch(wanted, chosen,
                                   json_pack("{s{s{ss?}}}", "metadata", "annotations",
                                             ANNOTATION_REPLACE, cancels ? NULL : REPLACE_NOW));
    added->ends_machine = !cancels;
    change_confine(wanted, title_in(wanted->memory, group));
    return true;
}

bool change_replace(change *wanted, connection *source, char *const *names, bool cancels,
                    const reporter *output, GError **error)
{
    arena *memory = wanted->memory;
    GPtrArray *searches = arena_list(memory);
    for (; *names != NULL; names++)
        g_ptr_array_add(searches, search_for(memory, *names));
    if (!connection_each(source, &machine_kind, NULL, match_machine, searches, error))
        return false;
    array_each(search, each, searches) {
        if (json_array_size(each->matches) == 0)
            return explain_no_match(memory, source, each, error);
        if (json_array_size(each->matches) > 1)
            return explain_many_matches(each, error);
        const object_meta *chosen =
            object_decode(memory, &machine_kind, json_array_get(each->matches, 0));
        if (!add_machine(wanted, source, chosen, cancels, output, error))
            return false;
    }
    wanted->shares_limit = true;
    return true;
}
