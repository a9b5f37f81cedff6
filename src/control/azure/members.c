/* The instances of a scale set, and their objects. */
#include <stdlib.h>
#include <string.h>

#include "api/core/name_template.h"
#include "api/names.h"
#include "control/azure/pool_pass.h"

enum {
    MOST_REPORTED = 100
};

static const azure_pool_machine_traits *traits_of(const summary *object)
{
    return object->traits;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const summary *const *)a)->name, (*(const summary *const *)b)->name);
}

summary_list set_objects(pass *p, const azure_machine_pool *own)
{
    summary_list objects = pass_scan_key(p, &azure_pool_machine_kind, own->meta.name);
    qsort((void *)objects.items, objects.count, sizeof *objects.items, compare_names);
    return objects;
}

const char *set_object_name(const pool_pass *s, const char *instance_id)
{
    g_autofree char *suffix = g_strdelimit(g_ascii_strdown(instance_id, -1), "_", '-');
    return arena_printf(pass_arena(s->p), "%s-%s", s->own->meta.name, suffix);
}

/* drover changes a set's model only while every instance has an object, so one that is new to it
 * has the set's. In a set that it is taking over, a rollout may be half done. */
static const char *model_of(const pool_pass *s, const azure_instance *instance)
{
    if (azure_is_stamped(&s->target, s->set.tags))
        return s->set_digest;
    g_autofree char *image = azure_image_key(s->set.image);
    return instance->image == NULL || g_str_equal(instance->image, image) ? s->set_digest
                                                                          : "unknown";
}

static void create_object(pool_pass *s, const azure_instance *instance)
{
    pass *p = s->p;
    const char *name = set_object_name(s, instance->id);
    azure_pool_machine *made =
        object_new(pass_arena(p), &azure_pool_machine_kind, s->own->meta.namespace, name);
    made->instance_id = instance->id;
    made->provider_id = scale_set_provider_id(pass_arena(p), &s->target, instance->id);
    meta_set_label(&made->meta, s->context.cluster_name, "owned");
    meta_set_label(&made->meta, LABEL_CLUSTER, s->context.cluster_name);
    meta_set_label(&made->meta, LABEL_POOL, pool_label(p, s->context.pool));
    meta_set_label(&made->meta, LABEL_AZURE_POOL,
                   arena_text(pass_arena(p), name_as_label(s->own->meta.name)));
    meta_set_annotation(&made->meta, ANNOTATION_AZURE_MODEL, model_of(s, instance));
    meta_set_owner(&made->meta, &s->own->meta, false);
    meta_add_finalizer(&made->meta, FINALIZER_AZURE_POOL_MACHINE);
    pass_create(p, made);
}

static void have_it_look_again(pass *p, const summary *object)
{
    if (object != NULL && traits_of(object)->steady)
        ((azure_pool_machine *)pass_edit(p, pass_open(p, object)))->state = NULL;
}

verdict set_match_objects(pool_pass *s)
{
    pass *p = s->p;
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    s->members = arena_array(pass_arena(p), member, json_object_size(s->set.instances));
    pass_begin_independent(p);
    tree_each_member(id, entry, s->set.instances) {
        member found = {.object = pass_peek(p, &azure_pool_machine_kind, set_object_name(s, id))};
        scale_set_instance(&s->set, id, &found.instance);
        g_hash_table_add(listed, (void *)found.object);
        if (!azure_instance_is_steady(&found.instance))
            have_it_look_again(p, found.object);
        s->members[s->member_count++] = found;
    }
    summary_list objects = set_objects(p, s->own);
    s->unlisted.items = objects.items;
    list_each(object, objects) {
        if (g_hash_table_contains(listed, object))
            continue;
        have_it_look_again(p, object);
        s->unlisted.items[s->unlisted.count++] = object;
    }
    pass_end_independent(p);
    return verdict_settled();
}

/* Whether it was complete already. */
static bool enrol(pool_pass *s, member *each)
{
    if (each->object == NULL && is_being_deleted(each))
        return true;
    if (each->object == NULL) {
        create_object(s, &each->instance);
        return false;
    }
    if (traits_of(each->object)->model == NULL) {
        meta_set_annotation(pass_edit(s->p, pass_open(s->p, each->object)), ANNOTATION_AZURE_MODEL,
                            model_of(s, &each->instance));
        return false;
    }
    each->machine = pool_machine(s->p, each->object->name);
    return true;
}

verdict set_enrol_instances(pool_pass *s)
{
    pass *p = s->p;
    arena *memory = pass_arena(p);
    const char *prefix = scale_set_provider_id(memory, &s->target, "");
    json_auto_t *provider_ids = json_object();
    bool is_complete = true;
    pass_begin_independent(p);
    each_member(each, s) {
        is_complete &= enrol(s, each);
        each->provider_id = arena_text(memory, g_strconcat(prefix, each->instance.id, NULL));
        json_object_set_new(provider_ids, each->provider_id, json_true());
    }
    list_each(object, s->unlisted) {
        if (traits_of(object)->gone || object->deleting)
            instance_retire(p, object, pool_machine(p, object->name));
        else /* A Node whose ID leaves the list is deleted, so a list that lags must not decide. */
            json_object_set_new(provider_ids,
                                ((const azure_pool_machine *)pass_open(p, object))->provider_id,
                                json_true());
    }
    pass_end_independent(p);
    s->own->provider_ids = provider_id_list(p, provider_ids);

    if (!is_complete)
        return verdict_waiting(p, "RecordingInstances", "new instances are being given objects");
    /* A set that is made again counts from 0 again, and its instances would inherit them. */
    if (s->set.resource == NULL && s->unlisted.count > 0)
        return verdict_waiting(p, "ScaleSetMissing", "the scale set is gone; its objects go first");
    return verdict_settled();
}

static gint64 order_of(const pool_pass *s, const member *each, instant created)
{
    if (g_strcmp0(s->own->delete_policy, "Random") == 0)
        return g_str_hash(each->object->uid);
    return g_strcmp0(s->own->delete_policy, "Newest") == 0 ? -created : created;
}

static void judge(pool_pass *s, member *each)
{
    if (each->object == NULL) {
        each->standing = MEMBER_LEAVING;
        return;
    }
    const azure_pool_machine_traits *own = traits_of(each->object);
    const machine_traits *core = instance_traits(each->machine);
    instant created = each->instance.created != 0 ? each->instance.created : each->object->created;
    bool has_failed = own->failed || core->remediation != NULL;

    each->marked = own->marked || core->marked;
    each->available = own->ready && core->available && !each->marked && !has_failed;
    each->node_ready = core->node_ready;
    each->has_model = g_str_equal(own->model, s->digest);
    each->order = order_of(s, each, created);
    if (each->object->deleting || (each->machine != NULL && each->machine->deleting) ||
        is_being_deleted(each))
        each->standing = MEMBER_LEAVING;
    else if (has_failed && !own->ready)
        each->standing = MEMBER_BROKEN;
    else if (has_failed || each->marked || !each->has_model ||
             is_expired(s->p, &s->policy, created))
        each->standing = MEMBER_STALE;
}

static int compare_members(const void *a, const void *b)
{
    const member *first = a, *second = b;
    if (first->marked != second->marked)
        return second->marked - first->marked;
    if (first->available != second->available)
        return first->available - second->available;
    /* A failed read or write of our own can make one that serves unavailable for a moment. */
    if (first->node_ready != second->node_ready)
        return first->node_ready - second->node_ready;
    if (first->crowding != second->crowding)
        return second->crowding - first->crowding;
    if (first->order != second->order)
        return first->order < second->order ? -1 : 1;
    return strverscmp(first->instance.id, second->instance.id);
}

/* Sorted by this, members are taken from whichever zone has the most left. */
static void measure_crowding(pool_pass *s)
{
    json_auto_t *counts = json_object();
    for (size_t i = s->member_count; i-- > 0;) {
        member *each = &s->members[i];
        if (each->instance.zone == NULL || each->standing > MEMBER_STALE)
            continue;
        each->crowding = (int)json_integer_value(json_object_get(counts, each->instance.zone));
        json_object_set_new(counts, each->instance.zone, json_integer(each->crowding + 1));
    }
}

/* A longer list would have to be written again at each step of a rollout. */
static void report_members(const pool_pass *s)
{
    arena *memory = pass_arena(s->p);
    s->own->instances = NULL;
    if (s->member_count == 0 || s->member_count > MOST_REPORTED)
        return;
    s->own->instances = arena_tree(memory, json_array());
    each_member(each, s) {
        azure_pool_instance entry = {each->instance.id,
                                     each->instance.name,
                                     each->provider_id,
                                     each->instance.state,
                                     each->object != NULL ? traits_of(each->object)->version : NULL,
                                     json_boolean(each->has_model)};
        json_array_append_new(s->own->instances,
                              record_to_tree(&azure_pool_instance_record, &entry));
    }
}

verdict set_take_census(pool_pass *s)
{
    verdict refusal;
    if (!policy_of(s->p, &s->context.pool->meta, &s->policy, &refusal))
        return refusal;
    group_census *census = &s->census;
    int ready = 0;
    each_member(each, s) {
        judge(s, each);
        census->fresh += each->standing == MEMBER_FRESH;
        census->fresh_available += each->standing == MEMBER_FRESH && each->available;
        census->stale += each->standing == MEMBER_STALE;
        census->stale_available += each->standing == MEMBER_STALE && each->available;
        census->leaving += each->standing > MEMBER_STALE;
        ready += each->object != NULL && traits_of(each->object)->ready;
    }
    if (!pass_sure(s->p))
        return verdict_unsure(s->p);
    report_members(s);
    qsort(s->members, s->member_count, sizeof *s->members, compare_members);
    if (s->policy.spread) {
        measure_crowding(s);
        qsort(s->members, s->member_count, sizeof *s->members, compare_members);
    }
    s->own->replicas = ready;
    s->is_counted = true;
    return verdict_settled();
}

void set_retire_members(pool_pass *s, standing which, int count)
{
    bool failed_to_join = false;
    pass_begin_independent(s->p);
    for (const member *each = s->members; each < s->members + s->member_count && count > 0;
         each++) {
        if (each->standing != which)
            continue;
        count--;
        if (each->machine == NULL) /* Without its Machine, nothing would drain it. */
            continue;
        pass_delete_summary(s->p, each->machine);
        failed_to_join |=
            which == MEMBER_BROKEN && each->has_model && !instance_traits(each->machine)->has_node;
    }
    pass_end_independent(s->p);
    if (failed_to_join)
        join_failure_record(s->p, &s->own->meta, s->digest);
}

summary_list set_machines_with_model(pool_pass *s)
{
    summary_list machines = {arena_array(pass_arena(s->p), const summary *, s->member_count)};
    each_member(each, s) {
        if (each->has_model && each->machine != NULL)
            machines.items[machines.count++] = each->machine;
    }
    return machines;
}
