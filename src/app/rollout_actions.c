#include "app/rollout_actions.h"

#include "api/core/bootstrap_state.h"
#include "api/core/machine_deployment.h"
#include "api/core/policy.h"
#include "api/edits.h"
#include "api/names.h"
#include "api/references.h"
#include "app/by_name.h"
#include "base/patch.h"
#include "store/call.h"

bool rollout_target_find(rollout_target *self, GError **error)
{
    const object_meta *found =
        find_by_name(self->memory, self->source, self->kind, self->name, error);
    if (found == NULL)
        return false;
    self->live = found->tree;
    self->edited =
        object_decode(self->memory, self->kind, arena_tree(self->memory, tree_copy(self->live)));
    return true;
}

static void add_patch(const rollout_target *self, json_t *live, object_meta *edited)
{
    json_t *patch = patch_between(live, object_encode(edited));
    change_add_patch(self->wanted, object_decode(self->memory, edited->kind, live),
                     patch != NULL ? patch : json_object());
}

static json_t *fetch(const rollout_target *self, provider_reference ref, GError **error)
{
    store_request request = {STORE_GET, ref.kind, self->edited->namespace, ref.name};
    return arena_tree(self->memory,
                      store_call(self->source->events, self->source->objects, &request, error));
}

/* An editable copy of a pool's provider object, whose tree as it is stored is put in `live`. */
static object_meta *fetch_provider(const rollout_target *self, json_t **live, GError **error)
{
    provider_reference ref = references_of(self->live).items[0];
    *live = fetch(self, ref, error);
    return *live != NULL
               ? object_decode(self->memory, ref.kind, arena_tree(self->memory, tree_copy(*live)))
               : NULL;
}

/* NULL for a deployment, and for a pool of a provider that is not drover's. */
static const pool_capabilities *capabilities_of(const rollout_target *self)
{
    return pool_capabilities_of(references_of(self->live).items[0].kind);
}

static bool check_has_revisions(const rollout_target *self, GError **error)
{
    const pool_capabilities *can = capabilities_of(self);
    return self->kind == &machine_deployment_kind || (can != NULL && !can->managed) ||
           fail(error, ERROR_INVALID,
                "MachinePool %s has no revisions, as drover does not replace its machines itself",
                self->name);
}

/* History */

static int compare_revisions(const void *a, const void *b)
{
    int first = ((const revision *)a)->entry.number, second = ((const revision *)b)->entry.number;
    return (first > second) - (first < second);
}

/* A deployment's MachineSets count as revisions too, including those that are older than its
 * history annotation. */
static bool add_sets(const rollout_target *self, GArray *revisions, GError **error)
{
    json_t *all = store_list(self->source->events, self->source->objects, &machine_set_kind,
                             self->edited->namespace, error);
    tree_each(tree, arena_tree(self->memory, all)) {
        const machine_set *set = object_decode(self->memory, &machine_set_kind, tree);
        if (g_strcmp0(meta_controller(&set->meta).uid, self->edited->uid) != 0 ||
            set->meta.deleting)
            continue;
        revision found = {
            .entry = {.id = set->meta.name,
                      .number = (int)meta_int_annotation(&set->meta, ANNOTATION_REVISION, 0),
                      .created = set->meta.created,
                      .group_fields = revision_fields_of(self->memory, tree,
                                                         (const char *[]){"spec.template", NULL})},
            .machines = set->status.replicas,
        };
        g_array_append_val(revisions, found);
    }
    return all != NULL;
}

bool read_revisions(const rollout_target *self, group_revisions *found, GError **error)
{
    GArray *revisions = arena_own(self->memory, g_array_new(false, false, sizeof(revision)),
                                  (GDestroyNotify)g_array_unref);
    *found = (group_revisions){.revisions = revisions};
    if (!check_has_revisions(self, error))
        return false;
    if (self->kind == &machine_pool_kind)
        found->provider = fetch_provider(self, &found->provider_live, error);
    if (self->kind == &machine_pool_kind ? found->provider == NULL
                                         : !add_sets(self, revisions, error))
        return false;

    revision_history kept =
        revision_history_read(self->memory, found->provider ? found->provider : self->edited);
    for (size_t i = 0; i < kept.count; i++) {
        bool has_set = false;
        for (guint k = 0; k < revisions->len; k++)
            has_set |= g_array_index(revisions, revision, k).entry.number == kept.entries[i].number;
        if (!has_set)
            g_array_append_vals(revisions, &(revision){.entry = kept.entries[i]}, 1);
    }
    g_array_sort(revisions, compare_revisions);
    return true;
}

static json_t *with_fields(const rollout_target *self, const json_t *object, const json_t *fields)
{
    json_t *copy = arena_tree(self->memory, tree_copy(object));
    revision_fields_restore(fields, copy);
    json_object_del(tree_unshare(copy, "spec.template.metadata.labels"), LABEL_TEMPLATE_HASH);
    return copy;
}

GPtrArray *edits_to_revision(const rollout_target *self, const group_revisions *all,
                             const revision_entry *a, const revision_entry *b)
{
    GPtrArray *edits =
        edits_between(self->memory, with_fields(self, self->live, a ? a->group_fields : NULL),
                      with_fields(self, self->live, b->group_fields));
    const json_t *provider = all->provider_live;
    if (provider != NULL)
        g_ptr_array_extend(edits,
                           edits_between(self->memory,
                                         with_fields(self, provider, a ? a->provider_fields : NULL),
                                         with_fields(self, provider, b->provider_fields)),
                           NULL, NULL);
    return edits;
}

/* Changes */

static bool would_replace(const rollout_target *self, const group_revisions *all,
                          const revision_entry *entry)
{
    array_each(field_edit, edit, edits_to_revision(self, all, NULL, entry)) {
        if (all->provider != NULL || edit_may_replace(self->kind, edit->path))
            return true;
    }
    return false;
}

static const revision_entry *revision_to_restore(const rollout_target *self,
                                                 const group_revisions *all, int to_revision,
                                                 GError **error)
{
    for (guint i = all->revisions->len; i-- > 0;) {
        const revision_entry *entry = &g_array_index(all->revisions, revision, i).entry;
        /* Restoring a pool's fields does not take back what a look-up has found since. */
        bool is_newest = i + 1 == all->revisions->len;
        if (all->provider != NULL && !is_newest &&
            (to_revision == 0 || entry->number == to_revision) && !would_replace(self, all, entry))
            return fail_null(
                error, ERROR_CONFLICT,
                "revision %d differs only in what undo cannot restore, such as the image that a "
                "look-up found; name that in the manifest",
                entry->number);
        if (to_revision != 0 ? entry->number == to_revision : would_replace(self, all, entry))
            return entry;
    }
    if (to_revision != 0)
        return fail_null(error, ERROR_NOT_FOUND,
                         "revision %d is not kept; 'drover rollout history' lists those that are",
                         to_revision);
    return fail_null(error, ERROR_NOT_FOUND, "%s has no earlier revision to go back to",
                     self->name);
}

/* drover keeps a pool's earlier bootstrap configs on the config itself. */
static bool restore_bootstrap(rollout_target *self, provider_reference ref,
                              const revision_entry *entry, GError **error)
{
    if (ref.kind == NULL)
        return true;
    json_t *live = fetch(self, ref, NULL);
    bootstrap_state state = bootstrap_state_read(self->memory, &(object_meta){.tree = live});
    for (size_t i = 0; i < state.count; i++) {
        const bootstrap_revision *kept = &state.revisions[i];
        if (kept->spec == NULL ||
            g_strcmp0(kept->secret_name, revision_data_secret_name(entry)) != 0)
            continue;
        json_t *restored = arena_tree(self->memory, tree_copy(live));
        tree_set(restored, "spec", json_incref(kept->spec));
        add_patch(self, live, object_decode(self->memory, ref.kind, restored));
        return true;
    }
    return state.count == 0 ||
           fail(error, ERROR_NOT_FOUND,
                "%s %s no longer has its spec of revision %d; apply that from your files",
                ref.kind->name, ref.name, entry->number);
}

const revision_entry *rollout_undo(rollout_target *self, int to_revision, GError **error)
{
    group_revisions all;
    const revision_entry *entry = read_revisions(self, &all, error)
                                      ? revision_to_restore(self, &all, to_revision, error)
                                      : NULL;
    if (entry == NULL)
        return NULL;
    json_t *restored = with_fields(self, self->live, entry->group_fields);
    provider_references found = references_of(restored);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        if (found.items[i].kind != NULL && fetch(self, found.items[i], error) == NULL) {
            g_prefix_error(error, "revision %d needs an object that must be applied again first: ",
                           entry->number);
            return NULL;
        }
    }
    if (all.provider != NULL && !restore_bootstrap(self, found.items[1], entry, error))
        return NULL;
    /* A restart later than the revision would make its remaining machines outdated. */
    if (instant_parse(tree_string(restored, "spec.rollout.after")) > entry->created)
        tree_set(restored, "spec.rollout.after", NULL);
    meta_set_annotation(&(object_meta){.tree = restored}, ANNOTATION_RESTARTED_AT, NULL);
    if (all.provider != NULL)
        add_patch(self, all.provider_live,
                  object_decode(self->memory, all.provider->kind,
                                with_fields(self, all.provider_live, entry->provider_fields)));
    add_patch(self, self->live, object_decode(self->memory, self->kind, restored));

    if (self->wanted->remarks->len > 0) {
        g_ptr_array_set_size(self->wanted->remarks, 0);
        change_remark(self->wanted, "Your files still have the newer template: the next apply of "
                                    "them rolls forward again.");
    }
    return entry;
}

bool rollout_restart(rollout_target *self, GError **error)
{
    instant now = state_now(self->source->file);
    const pool_capabilities *can = capabilities_of(self);
    if ((can == NULL || !can->restarts) && !check_has_revisions(self, error))
        return false;
    if (tree_bool(self->live, "spec.paused") ||
        g_strcmp0(meta_annotation(self->edited, ANNOTATION_ROLLOUT_PAUSED), "true") == 0)
        return fail(error, ERROR_CONFLICT, "%s is paused; resume it first", self->name);
    if (self->kind == &machine_deployment_kind)
        ((machine_deployment *)self->edited)->rollout_after = now;
    else
        meta_set_annotation(self->edited, ANNOTATION_RESTARTED_AT, instant_format(now).text);
    add_patch(self, self->live, self->edited);
    return true;
}

/* Another provider's pool has only Cluster API's own pause, which also stops its scaling. */
static bool set_paused(rollout_target *self, bool paused, GError **error)
{
    const char *value = paused ? "true" : NULL;
    bool is_own_pool = capabilities_of(self) != NULL;
    if (self->kind == &machine_deployment_kind) {
        ((machine_deployment *)self->edited)->paused = paused;
    } else if (!is_own_pool || !paused) {
        json_t *live = NULL;
        object_meta *provider = fetch_provider(self, &live, error);
        if (provider == NULL)
            return false;
        meta_set_annotation(provider, ANNOTATION_PAUSED, value);
        meta_set_annotation(self->edited, ANNOTATION_PAUSED, value);
        add_patch(self, live, provider);
    }
    if (is_own_pool)
        meta_set_annotation(self->edited, ANNOTATION_ROLLOUT_PAUSED, value);
    add_patch(self, self->live, self->edited);
    return true;
}

bool rollout_pause(rollout_target *self, GError **error)
{
    self->wanted->only_holds = true;
    return set_paused(self, true, error);
}

bool rollout_resume(rollout_target *self, GError **error)
{
    self->wanted->shares_limit = true;
    return set_paused(self, false, error);
}
