/* drover status */
#include <string.h>

#include "api/core/bootstrap_state.h"
#include "api/core/cluster.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "api/status_notes.h"
#include "app/connection.h"
#include "app/converge.h"
#include "app/group.h"
#include "base/nonempty.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"

enum {
    MACHINES_SHOWN = 10 /* Of each state under one parent, unless it was asked for by name. */
};

static char *output;

typedef struct branch {
    const api_kind *kind;
    const char *namespace, *name, *label, *figures, *notes;
    object_trouble why;
    json_t *facts; /* For JSON. May be NULL. */
    const char *parent_uid, *cluster_key;
    instant created;
    bool is_ready;
    const struct branch *parent;
    GPtrArray *children;
} branch;

typedef struct {
    arena *memory;
    connection *source;
    const char *wanted; /* A name, or NULL. */
    bool is_json;
    GPtrArray *branches;
    GHashTable *index; /* By UID, and Clusters also by "namespace/name". */

    GPtrArray *kinds; /* Of the pools' infrastructure and bootstrap configs. */
    grid *rows;
} survey;

static branch *add_branch(survey *self, const object_meta *meta, const char *cluster)
{
    branch *added = arena_array(self->memory, branch, 1);
    bool is_root = meta->kind == &cluster_kind;
    *added = (branch){
        .kind = meta->kind,
        .namespace = arena_copy(self->memory, meta->namespace),
        .name = arena_copy(self->memory, meta->name),
        .label = arena_text(self->memory,
                            object_title(meta->kind, is_root ? meta->namespace : NULL, meta->name)),
        .figures = "",
        .why = trouble_of(self->memory, meta),
        .parent_uid = arena_copy(self->memory, meta_controller(meta).uid),
        .cluster_key =
            arena_printf(self->memory, "%s/%s", meta->namespace, cluster != NULL ? cluster : ""),
        .created = meta->created,
        .children = arena_list(self->memory),
    };
    added->is_ready = added->why.reason == NULL;
    g_ptr_array_add(self->branches, added);
    g_hash_table_insert(self->index, arena_copy(self->memory, meta->uid), added);
    if (is_root)
        g_hash_table_insert(self->index, (char *)added->cluster_key, added);
    return added;
}

/* For a trouble that no condition reports. `message` may be NULL. */
static void add_trouble(branch *shown, const char *message)
{
    if (shown->why.reason == NULL)
        shown->why.message = message;
    shown->is_ready &= message == NULL;
}

/* Why a group is not ready although its conditions report no fault, or NULL. An old MachineSet
 * counts as ready while its machines are available. */
static const char *unreported_trouble(const group_view *group)
{
    if (!group->is_observed)
        return "no controller has seen its last change yet";
    if (group->meta->kind == &machine_set_kind && group->available == group->desired)
        return NULL;
    if (group_has_arrived(group))
        return NULL;
    return group->is_held ? "old machines stay until they are deleted" : "machines are changing";
}

static void note_group(survey *self, arena *scratch, json_t *tree)
{
    group_view group = group_view_of(scratch, tree);
    if (group.meta->kind == &machine_set_kind && group.total == 0 && group.desired == 0 &&
        meta_controller(group.meta).kind != NULL)
        return;
    branch *added = add_branch(self, group.meta, group.cluster);
    add_trouble(added, unreported_trouble(&group));
    added->facts =
        arena_tree(self->memory, json_pack("{s{si si si si si} ss*}", "machines", "desired",
                                           group.desired, "total", group.total, "ready",
                                           group.ready, "available", group.available, "upToDate",
                                           group.up_to_date, "version", group.template->version));
    added->figures = arena_printf(self->memory, "%d/%d ready", group.ready, group.desired);
    if (group.up_to_date < group.total)
        added->figures = arena_printf(self->memory, "%s, %d old", added->figures,
                                      group.total - group.up_to_date);
    if (group.template->version != NULL)
        added->figures =
            arena_printf(self->memory, "%s, %s", added->figures, group.template->version);

    provider_references found = references_of(tree);
    for (size_t i = 0; group.meta->kind == &machine_pool_kind && i < G_N_ELEMENTS(found.items);
         i++) {
        const api_kind *kind = found.items[i].kind;
        if (kind != NULL && !g_ptr_array_find(self->kinds, kind, NULL))
            g_ptr_array_add(self->kinds, (void *)kind);
    }
}

/* A pool's config is shown for its token, or its trouble. A Machine repeats its own config's. */
static void note_bootstrap_config(survey *self, arena *scratch, const object_meta *config)
{
    instant expires = bootstrap_state_read(scratch, config).expires;
    if (meta_controller(config).kind != &machine_pool_kind ||
        (expires == 0 && trouble_of(scratch, config).reason == NULL))
        return;
    branch *added = add_branch(self, config, meta_label(config, LABEL_CLUSTER));
    if (expires == 0)
        return;
    bool has_ended = expires <= state_now(self->source->file);
    added->figures = arena_printf(self->memory, "token %s %s", has_ended ? "ended" : "ends",
                                  instant_format(expires).text);
    added->facts =
        arena_tree(self->memory, json_pack("{ss}", "tokenExpires", instant_format(expires).text));
    add_trouble(added, has_ended ? "no new instance can join until drover renews it" : NULL);
}

static void note_provider(survey *self, arena *scratch, const object_meta *meta)
{
    status_notes said = status_notes_read(scratch, meta);
    if (!g_ptr_array_find(self->kinds, meta->kind, NULL) &&
        trouble_of(scratch, meta).reason == NULL && said.image == NULL)
        return;
    const char *cluster =
        nonempty_or(meta_label(meta, LABEL_CLUSTER), meta_owner(meta, &cluster_kind).name);
    branch *added = add_branch(self, meta, cluster);
    bool has_several = said.image != NULL && strchr(said.image, ',') != NULL;
    added->figures =
        has_several ? "mixed images" : arena_copy(self->memory, nonempty_or(said.image, ""));
    added->facts =
        arena_tree(self->memory, json_pack("{ss* sO*}", "image", said.image, "notes", said.notes));
    GString *notes = g_string_new(has_several ? said.image : NULL);
    tree_each(note, said.notes) {
        if (json_is_string(note))
            g_string_append_printf(notes, "%s%s", notes->len > 0 ? "; " : "",
                                   json_string_value(note));
    }
    added->notes = arena_text(self->memory, g_string_free(notes, false));
}

static void note_object(void *data, json_t *tree)
{
    survey *self = data;
    const api_kind *kind = kind_of_object(tree);
    g_autoptr(arena) scratch = arena_new();
    const object_meta *meta = object_decode(scratch, kind, tree);
    if (kind == &cluster_kind) {
        const char *phase = ((const capi_cluster *)meta)->phase;
        branch *added = add_branch(self, meta, meta->name);
        added->figures = arena_copy(self->memory, phase != NULL ? phase : "");
        added->facts = arena_tree(self->memory, json_pack("{ss*}", "phase", phase));
    } else if (kind == &machine_kind) {
        const machine *m = (const machine *)meta;
        branch *added = add_branch(self, meta, m->spec.cluster_name);
        added->is_ready &= condition_get_status(meta, "Ready") == CONDITION_TRUE;
        added->figures = arena_copy(self->memory, m->phase != NULL ? m->phase : "Pending");
        if (self->is_json)
            added->facts =
                arena_tree(self->memory, json_pack("{ss ss* ss*}", "phase", added->figures, "node",
                                                   m->node_name, "instance", m->spec.provider_id));
    } else if (kind == &machine_deployment_kind || kind == &machine_set_kind ||
               kind == &machine_pool_kind) {
        note_group(self, scratch, tree);
    } else if (g_str_equal(kind->group, BOOTSTRAP_GROUP)) {
        note_bootstrap_config(self, scratch, meta);
    } else {
        note_provider(self, scratch, meta);
    }
}

/* A server need not have every kind. */
static bool visit_kind(survey *self, const api_kind *kind, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return connection_each(self->source, kind, NULL, note_object, self, &problem) ||
           error_is(problem, ERROR_NO_SUCH_KIND) ||
           fail(error, ERROR_FAILED, "%s", problem->message);
}

static bool gather(survey *self, GError **error)
{
    bool is_read = visit_kind(self, &cluster_kind, error) &&
                   visit_kind(self, &machine_deployment_kind, error) &&
                   visit_kind(self, &machine_set_kind, error) &&
                   visit_kind(self, &machine_pool_kind, error) &&
                   visit_kind(self, &health_check_kind, error);
    for (guint i = 0; i < self->kinds->len && is_read; i++)
        is_read = visit_kind(self, self->kinds->pdata[i], error);

    /* Templates report the instances that carry drover's tags and belong to no object. */
    for (const kind_rules *const *rules = rules_list(); *rules != NULL && is_read; rules++) {
        if (g_str_has_suffix((*rules)->kind->name, "Template") &&
            controller_for((*rules)->kind) != NULL)
            is_read = visit_kind(self, (*rules)->kind, error);
    }
    return is_read && visit_kind(self, &machine_kind, error);
}

/* A group repeats the trouble of what it waits for, so that is said once, at the top. Machines
 * that only have the same trouble each say it. */
static bool is_said_above(const branch *shown)
{
    for (const branch *above = shown->parent; above != NULL; above = above->parent) {
        const char *said = above->why.message;
        if (said != NULL && shown->why.message != NULL &&
            strstr(said, shown->why.message) != NULL &&
            (shown->kind != &machine_kind || strstr(said, shown->name) != NULL))
            return true;
    }
    return false;
}

/* `lead` is the tree before the row, and `indent` the tree below it. */
static void add_row(const survey *self, const branch *shown, const char *lead, const char *indent)
{
    grid_add(self->rows, shown->kind == &machine_kind ? TONE_PLAIN : TONE_STRONG, "%s%s", lead,
             shown->label);
    grid_add(self->rows, shown->is_ready ? TONE_GOOD : TONE_BUSY, "%s %s",
             shown->is_ready ? "✓" : "✗", shown->figures);
    grid_add(self->rows, TONE_FAINT, "%s",
             age_format(state_now(self->source->file) - shown->created).text);
    const char *why = is_said_above(shown) ? "" : trouble_text(self->memory, shown->why);
    if (why != NULL)
        grid_add(self->rows, TONE_BUSY, "%s", why);
    else
        grid_add(self->rows, TONE_PLAIN, "%s", shown->notes != NULL ? shown->notes : "");
    grid_wrap_row(self->rows, arena_printf(self->memory, "%s%s", indent,
                                           shown->children->len > 0 ? "│  " : "   "));
    grid_end_row(self->rows);
}

static void add_children(const survey *self, const branch *parent, const char *indent)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    int machines[2] = {0}; /* By whether they are ready. */
    array_each(branch, child, parent->children) {
        if (child->kind != &machine_kind || self->wanted != NULL ||
            ++machines[child->is_ready] <= MACHINES_SHOWN)
            g_ptr_array_add(shown, child);
    }
    int more_ready = MAX(machines[true] - MACHINES_SHOWN, 0),
        more_unready = MAX(machines[false] - MACHINES_SHOWN, 0);
    for (guint i = 0; i < shown->len; i++) {
        bool is_last = i + 1 == shown->len && more_ready + more_unready == 0;
        g_autofree char *lead = g_strconcat(indent, is_last ? "└─ " : "├─ ", NULL);
        g_autofree char *deeper = g_strconcat(indent, is_last ? "   " : "│  ", NULL);
        add_row(self, shown->pdata[i], lead, deeper);
        add_children(self, shown->pdata[i], deeper);
    }
    if (more_ready + more_unready > 0) {
        grid_add(self->rows, TONE_FAINT, "%s└─ and %d more", indent, more_ready + more_unready);
        grid_add(self->rows, more_unready > 0 ? TONE_BUSY : TONE_GOOD, "%s %d ready",
                 more_unready > 0 ? "✗" : "✓", more_ready);
        grid_wrap_row(self->rows, arena_printf(self->memory, "%s   ", indent));
        grid_end_row(self->rows);
    }
}

/* Branches were gathered parents first. Taking only earlier ones as parents rules out cycles. */
static branch *parent_of(const survey *self, GHashTable *earlier, const branch *child)
{
    branch *parent = child->parent_uid ? g_hash_table_lookup(self->index, child->parent_uid) : NULL;
    if (parent == NULL)
        parent = g_hash_table_lookup(self->index, child->cluster_key);
    return g_hash_table_contains(earlier, parent) ? parent : NULL;
}

/* Links the branches, and returns those that were asked for. */
static GPtrArray *grow_trees(const survey *self)
{
    GPtrArray *roots = arena_list(self->memory);
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    array_each(branch, each, self->branches) {
        branch *parent = parent_of(self, earlier, each);
        if (parent != NULL)
            g_ptr_array_add(parent->children, each);
        if (self->wanted != NULL ? g_str_equal(each->name, self->wanted) &&
                                       (parent == NULL || !g_str_equal(parent->name, self->wanted))
                                 : parent == NULL)
            g_ptr_array_add(roots, each);
        else
            each->parent = parent;
        g_hash_table_add(earlier, each);
    }
    return roots;
}

static void print_trees(const survey *self, const GPtrArray *roots, int *lines_drawn)
{
    grid_add_heading(self->rows, (const char *[]){"NAME", "STATE", "AGE", NULL});
    array_each(const branch, root, roots) {
        add_row(self, root, "", "");
        add_children(self, root, "");
    }
    if (roots->len == 0) {
        grid_add(self->rows, TONE_FAINT, "(none%s)",
                 self->source->namespace != NULL ? " in this namespace; -A looks in all" : "");
        grid_end_row(self->rows);
    }
    if (flags.watch && terminal_is_live(stdout))
        grid_redraw(self->rows, stdout, lines_drawn);
    else
        grid_print(self->rows, stdout);
}

static json_t *branches_to_json(const GPtrArray *branches)
{
    json_t *items = json_array();
    array_each(const branch, each, branches) {
        json_t *item = json_pack("{ss ss ss sb ss* ss* ss}", "kind", each->kind->name, "namespace",
                                 each->namespace, "name", each->name, "ready", each->is_ready,
                                 "reason", each->why.reason, "message", each->why.message,
                                 "created", instant_format(each->created).text);
        json_object_update(item, each->facts);
        if (each->children->len > 0)
            json_object_set_new(item, "children", branches_to_json(each->children));
        json_array_append_new(items, item);
    }
    return items;
}

/* What lasts from one look to the next. */
typedef struct {
    int count, lines_drawn;
    instant idle_since;
} looks;

static void tell_age(const connection *source, instant idle_since, looks *so_far)
{
    if (idle_since == so_far->idle_since)
        return;
    so_far->idle_since = idle_since;
    so_far->lines_drawn = 0;
    if (idle_since == 0)
        say_line(stderr, TONE_FAINT, "The controllers are running now.");
    else
        say_wrapped(
            stderr, TONE_BUSY, "", "No controller runs, so these facts are at least %s old (%s).",
            age_format(state_now(source->file) - idle_since).text, instant_format(idle_since).text);
}

static bool show_status(const char *wanted, looks *so_far, GError **error)
{
    g_autoptr(connection) source = connection_open(flags_store(), false, error);
    if (source == NULL)
        return false;
    if (so_far->count++ == 0)
        connection_announce(source, &console);
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GHashTable) index = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(grid) rows = grid_new();
    survey self = {.memory = memory,
                   .source = source,
                   .wanted = wanted,
                   .is_json = g_strcmp0(output, "json") == 0,
                   .branches = arena_list(memory),
                   .index = index,
                   .kinds = arena_list(memory),
                   .rows = rows};
    if (!gather(&self, error))
        return false;
    GPtrArray *roots = grow_trees(&self);
    if (roots->len == 0 && wanted != NULL)
        return fail(error, ERROR_NOT_FOUND, "there is no Cluster, group or Machine named '%s'",
                    wanted);
    instant idle_since = connection_idle_since(source);
    if (self.is_json) {
        json_auto_t *tree = json_pack("{ss* so}", "idleSince",
                                      idle_since != 0 ? instant_format(idle_since).text : NULL,
                                      "items", branches_to_json(roots));
        print_json(tree);
    } else {
        tell_age(source, idle_since, so_far);
        print_trees(&self, roots, &so_far->lines_drawn);
    }
    return true;
}

static exit_status run_status(char **arguments, GError **error)
{
    if (g_strv_length(arguments) > 1)
        return usage_error(error, "name at most one Cluster, group or Machine");
    if (choice_of("--output", output, (const char *[]){"text", "json", NULL}, error) < 0 ||
        !flags_agree(error))
        return STATUS_USAGE;
    const char *slash = arguments[0] != NULL ? strrchr(arguments[0], '/') : NULL;
    if (flags.watch)
        catch_interruptions(flags.timeout);
    for (looks so_far = {0}; !is_interrupted(NULL); g_usleep(SECONDS(2))) {
        if (!show_status(slash != NULL ? slash + 1 : arguments[0], &so_far, error))
            return STATUS_FAILED;
        if (!flags.watch || fflush(stdout) != 0)
            break;
    }
    return STATUS_DONE;
}

static const GOptionEntry status_options[] = {
    {"watch", 'w', 0, G_OPTION_ARG_NONE, &flags.watch, "Look again every two seconds"},
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "text or json", "FORMAT"},
    {NULL},
};

const command status_command = {
    .name = "status",
    .arguments = "[NAME]",
    .summary = "Show the fleet as a tree, and why anything is not ready",
    .examples = "drover status\n"
                "drover status web --watch\n"
                "drover status -A --kubeconfig management.kubeconfig",
    .options = {status_options, store_options, listing_options},
    .run = run_status,
};
