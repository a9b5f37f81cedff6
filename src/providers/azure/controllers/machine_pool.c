/* The pool driver of AzureMachinePools. An instance is ended by its own object (pool_machine.c). */
#include <string.h>

#include "api/core/name_template.h"
#include "api/names.h"
#include "providers/azure/api/future.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/scale_set_pass.h"

enum {
    LONGEST_WINDOWS_NAME = 9,
    WINDOWS_NAME_TAIL = 5,
    LARGEST_SET = 1000,
    MOST_REPORTED = 100, /* A longer list would be written again at each step of a rollout. */
};

/* Finding the set */

/* Windows allows short host names, and those start with the set's name. */
static const char *set_name(const scale_set_pass *s)
{
    const char *name = s->own->meta.name;
    size_t length = strlen(name);
    if (!azure_pool_is_windows(s->own) || length <= LONGEST_WINDOWS_NAME)
        return name;
    return arena_printf(pass_arena(s->p), "win-%s", name + length - WINDOWS_NAME_TAIL);
}

static verdict locate(scale_set_pass *s)
{
    const pool_context *context = &s->pool->context;
    verdict state = pool_awaits_owners(s->p, context);
    state = is_settled(state) ? azure_cluster_of(s->p, context, &s->cluster) : state;
    if (!is_settled(state))
        return state;
    azure_placement wanted = {.group = azure_cluster_network(pass_arena(s->p), s->cluster).group,
                              .name = set_name(s),
                              .cluster = context->cluster_name,
                              .flexible = azure_pool_is_flexible(s->own)};
    return azure_locate(s->p, &s->own->meta, s->cluster, wanted, &s->target);
}

static verdict claim(scale_set_pass *s)
{
    pass *p = s->p;
    azure_machine_pool *own = s->own;
    const char *provider_id = azure_provider_id(pass_arena(p), s->target.id);
    json_auto_t *ids = json_pack("[s]", provider_id);
    azure_resource found = {.pool = s->pool,
                            .finalizer = FINALIZER_POOL,
                            .target = &s->target,
                            .tags = s->set.tags,
                            .provider_ids = ids};
    json_auto_t *changes = json_array();
    bool exists = s->pool->group.exists;
    if (own->meta.deleting)
        return azure_claim(&found, NULL);
    if (exists && (g_strcmp0(s->set.orchestration, "Flexible") == 0) != s->target.at.flexible)
        return verdict_failed(p, "InvalidTemplate",
                              "spec.orchestrationMode differs from that of %s", s->target.id);
    verdict state = azure_owner_of(&found) == OWNER_UNKNOWN && !asks_to_adopt(&own->meta)
                        ? scale_set_list_changes(s, changes)
                        : verdict_settled();
    own->machine_kind = azure_pool_machine_kind.name;
    state = is_settled(state) ? azure_claim(&found, changes) : state;
    if (exists && is_settled(state))
        own->provider_id = provider_id;
    return state;
}

/* Members */

static const azure_pool_machine_traits *traits_of(const summary *object)
{
    static const azure_pool_machine_traits none;
    return object != NULL ? object->traits : &none;
}

static const char *object_name(const scale_set_pass *s, const char *instance_id)
{
    g_autofree char *suffix = g_strdelimit(g_ascii_strdown(instance_id, -1), "_", '-');
    return arena_printf(pass_arena(s->p), "%s-%s", s->own->meta.name, suffix);
}

static size_t count_objects(const scale_set_pass *s)
{
    return pass_scan_key(s->p, &azure_pool_machine_kind, s->own->meta.name).count;
}

/* The object of a steady instance reads nothing from Azure until it is told that there is news. */
static void wake_object(pass *p, const summary *object)
{
    if (traits_of(object)->steady)
        ((azure_pool_machine *)pass_edit(p, pass_open(p, object)))->state = NULL;
}

/* drover changes a set's model only while every instance has an object, so one that is new to it
 * has the set's revision. After a take-over, or with an old state, a rollout may be half done, and
 * then the image tells. It is not asked if Azure spells it differently on every instance. */
static const char *revision_of_new(const scale_set_pass *s, const azure_instance *instance)
{
    g_autofree char *image = azure_image_key(s->set.image);
    bool has_model = instance->image == NULL || g_str_equal(instance->image, image) ||
                     (azure_is_stamped(&s->target, s->set.tags) &&
                      scale_set_count_other_images(&s->set) == json_object_size(s->set.instances));
    return has_model ? s->pool->group.revision : REVISION_UNKNOWN;
}

static pool_member member_of(scale_set_pass *s, const azure_instance *instance, const char *prefix)
{
    pass *p = s->p;
    const summary *object = pass_peek(p, &azure_pool_machine_kind, object_name(s, instance->id));
    const azure_pool_machine_traits *traits = traits_of(object);
    pool_member member = {
        .instance = instance,
        .id = instance->id,
        .provider_id = arena_text(pass_arena(p), g_strconcat(prefix, instance->id, NULL)),
        .zone = instance->zone,
        .revision = traits->model != NULL ? traits->model : revision_of_new(s, instance),
        .created = instance->created,
        .state = g_str_equal(instance->state, "Deleting") ? INSTANCE_ENDING : INSTANCE_ACTIVE,
        .object = object,
        .marked = traits->marked,
        .failed = traits->failed,
    };
    if (!azure_instance_is_steady(instance))
        wake_object(p, object);
    if (object != NULL && traits->model == NULL && member.revision != NULL) {
        meta_set_annotation(pass_edit(p, pass_open(p, object)), ANNOTATION_AZURE_MODEL,
                            member.revision);
        s->is_enrolling = true;
    }
    return member;
}

/* Returns how many are active. */
static int list_members(scale_set_pass *s)
{
    arena *memory = pass_arena(s->p);
    pool_group *group = &s->pool->group;
    size_t count = json_object_size(s->set.instances);
    const char *prefix = scale_set_provider_id(memory, &s->target, "");
    azure_instance *instance = arena_array(memory, azure_instance, count);
    int active = 0;
    group->members = arena_array(memory, pool_member, count);
    pass_begin_independent(s->p);
    tree_each_member(id, entry, s->set.instances) {
        record_read(&azure_instance_record, entry, instance);
        pool_member member = member_of(s, instance++, prefix);
        group->members[group->member_count++] = member;
        active += member.state == INSTANCE_ACTIVE;
    }
    pass_end_independent(s->p);
    return active;
}

static object_meta *new_object(pool_pass *pp, const pool_member *member)
{
    scale_set_pass *s = pp->cloud;
    arena *memory = pass_arena(pp->p);
    azure_pool_machine *made = object_new(memory, &azure_pool_machine_kind, pp->own->namespace,
                                          object_name(s, member->id));
    made->instance_id = member->id;
    made->provider_id = member->provider_id;
    meta_set_label(&made->meta, s->target.at.cluster, "owned");
    meta_set_label(&made->meta, LABEL_AZURE_POOL, arena_text(memory, name_as_label(pp->own->name)));
    meta_set_annotation(&made->meta, ANNOTATION_AZURE_MODEL, member->revision);
    meta_add_finalizer(&made->meta, FINALIZER_AZURE_POOL_MACHINE);
    s->is_enrolling = true;
    return &made->meta;
}

static bool is_gone(pool_pass *pp, const summary *object)
{
    wake_object(pp->p, object);
    return traits_of(object)->gone;
}

/* The group */

/* Capacity that has no instance yet. Soon after a write the list may just be behind; later it
 * means that Azure has given up on them, or has evicted them. */
static bool awaits_instances(scale_set_pass *s)
{
    const pool_group *group = &s->pool->group;
    json_t *notes = pass_notes(s->p);
    bool is_busy = s->work.running || (group->exists && !azure_is_at_rest(s->set.state));
    if (is_busy || (int)group->member_count >= s->set.capacity) {
        tree_set(notes, "shortSince", NULL);
        return is_busy;
    }
    instant since = tree_int(notes, "shortSince", pass_now(s->p));
    tree_set(notes, "shortSince", json_integer(since));
    return !pass_reached(s->p, since + MINUTES(1) + 2 * azure_sweep_period(s->set.capacity, true));
}

static void describe_group(scale_set_pass *s)
{
    pool_group *group = &s->pool->group;
    group->is_deleting = g_strcmp0(s->set.state, "Deleting") == 0;
    group->capacity = list_members(s);
    if (awaits_instances(s)) {
        group->capacity += MAX(s->set.capacity - (int)group->member_count, 0);
        group->busy = azure_work_verdict(s->p, &s->work, "WaitingForAzure",
                                         "Azure is working on the scale set");
        s->is_changing = true;
    } else if (!group->exists && count_objects(s) > 0) {
        /* A set that is made again counts from 0 again, and its instances would inherit them. */
        group->busy =
            verdict_waiting(s->p, "ScaleSetMissing", "the scale set is gone; its objects go first");
    }
    if (s->pool->sized_externally)
        group->capacity = s->set.capacity;
}

static verdict observe(pool_pass *pp)
{
    scale_set_pass *s = pp->cloud;
    pass *p = pp->p;
    *s = (scale_set_pass){.p = p, .pool = pp, .own = (azure_machine_pool *)pp->own};
    verdict state = azure_is_placed_and_deleting(pp->own)
                        ? azure_return_to_pool(p, pp->own, pp->own, &s->target)
                        : locate(s);
    if (!is_settled(state) || !is_settled(state = azure_pin_tenant(p, pp->own, &s->target)))
        return state;
    s->target.is_going = pp->own->deleting;
    s->work = azure_work_follow(p, pp->own, &s->target, FUTURE_OF_SET, s->target.at.name);
    if (!scale_set_read(p, &s->target, false, &s->set))
        return verdict_unsure(p);
    pp->group.exists = s->set.resource != NULL;
    state = claim(s);
    if (!is_settled(state) || pp->group.is_foreign)
        return state;
    if (!pp->own->deleting) {
        scale_set_write_cloud_config(s);
        scale_set_resolve(s);
    }
    describe_group(s);
    return pass_sure(p) ? state : verdict_unsure(p);
}

static verdict resolve(pool_pass *pp, pool_revision *target)
{
    const scale_set_pass *s = pp->cloud;
    const azure_machine_pool *own = s->own;
    int surge = own->max_surge != NULL ? count_or_percent(own->max_surge, pp->size, true) : 1;
    pp->surge = MIN(surge, MAX(LARGEST_SET - pp->size, 1));
    pp->unavailable = count_or_percent(own->max_unavailable, pp->size, false);
    pp->delays.end = MINUTES(int_or(own->template.termination_notice_minutes, 0));
    pp->order = g_strcmp0(own->delete_policy, "Newest") == 0 ? DELETE_NEWEST : DELETE_OLDEST;
    if (g_strcmp0(own->delete_policy, "Random") == 0)
        pp->order = DELETE_ANY;
    target->id = s->wanted.id;
    target->resolved = s->wanted.resolved;
    return s->resolved;
}

static verdict destroy(pool_pass *pp)
{
    scale_set_pass *s = pp->cloud;
    pass *p = pp->p;
    if (!pp->group.is_foreign && (pp->group.exists || s->work.running)) {
        bool may_grow =
            (int)pp->group.member_count < s->set.capacity && !is_settled(pp->group.busy);
        if (!s->work.running && !pp->group.is_deleting && !may_grow)
            azure_work_start(p, &s->target, scale_set_delete(p, &s->target, &s->set));
        return azure_work_verdict(p, &s->work, "ScaleSetDeleting", "deleting the scale set");
    }
    verdict state = pp->group.is_foreign ? verdict_settled() : scale_set_sync_roles(s, s->own);
    if (is_settled(state) && count_objects(s) > 0)
        return verdict_waiting(p, "InstanceLeaving",
                               "waiting for the objects of its instances to go");
    return state;
}

/* Status */

/* Sets the count of those that are Ready, and the lowest version that a Node runs. */
static void report_members(const scale_set_pass *s)
{
    const pool_pass *pp = s->pool;
    azure_machine_pool *own = s->own;
    bool lists = pp->group.member_count > 0 && pp->group.member_count <= MOST_REPORTED;
    own->instances = lists ? arena_tree(pass_arena(s->p), json_array()) : NULL;
    own->replicas = 0;
    own->version = NULL;
    pool_each_member(each, pp) {
        const azure_pool_machine_traits *traits = traits_of(each->object);
        const azure_instance *instance = each->instance;
        own->replicas += traits->ready;
        if (traits->version != NULL &&
            (own->version == NULL || strverscmp(traits->version, own->version) < 0))
            own->version = traits->version;
        azure_pool_instance entry = {
            .id = each->id,
            .name = instance->name,
            .provider_id = each->provider_id,
            .state = instance->state,
            .version = traits->version,
            .latest_model = json_boolean(g_strcmp0(each->revision, s->wanted.id) == 0),
        };
        if (lists)
            json_array_append_new(own->instances,
                                  record_to_tree(&azure_pool_instance_record, &entry));
    }
}

static void report_set(const scale_set_pass *s)
{
    const pool_pass *pp = s->pool;
    azure_machine_pool *own = s->own;
    bool is_new = !pp->group.exists || g_strcmp0(s->set.state, "Creating") == 0;
    /* One instance that failed leaves the whole set Failed until its next write. */
    bool has_failed = g_strcmp0(s->set.state, "Failed") == 0 && own->replicas < pp->size;
    bool is_current = pp->group.exists && g_strcmp0(pp->group.revision, s->wanted.id) == 0 &&
                      pp->decision.counts.outdated == 0;

    own->state = s->set.state;
    own->ready = json_boolean(!is_new);
    azure_report(s->p, &own->meta,
                 (condition){"ScaleSetRunning", truth_of(!is_new && !has_failed),
                             has_failed ? "ScaleSetProvisionFailed" : "ScaleSetCreating",
                             s->work.problem, has_failed ? "Error" : "Info"});
    azure_report(
        s->p, &own->meta,
        (condition){"ScaleSetModelUpdated", truth_of(is_current), "ScaleSetModelOutOfDate"});
    azure_report(
        s->p, &own->meta,
        (condition){"ScaleSetDesiredReplicas", truth_of(own->replicas == pp->size),
                    own->replicas < pp->size ? "ScaleSetScalingUp" : "ScaleSetScalingDown"});
}

static void report_status(pool_pass *pp, verdict state)
{
    scale_set_pass *s = pp->cloud;
    azure_machine_pool *own = (azure_machine_pool *)pp->own;
    if (s->is_changing || s->target.is_going || pp->decision.counts.leaving > 0)
        scale_set_read(pp->p, &s->target, true, &s->set);
    if (pp->is_decided && pass_sure(pp->p)) {
        report_members(s);
        report_set(s);
    }
    if (pp->is_decided && is_settled(state))
        own->last_reconciled_replicas = some_int(pp->size);
    own->provider_ids = pp->provider_ids;
    own->failure_reason = azure_needs_attention(state) ? state.reason : NULL;
    own->failure_message = azure_needs_attention(state) ? state.message : NULL;
    azure_report(pp->p, pp->own, condition_of("Ready", state));
}

static const pool_driver driver = {
    .context_size = sizeof(scale_set_pass),
    .finalizer = FINALIZER_POOL,
    .instance_kind = &azure_pool_machine_kind,
    .observe = observe,
    .new_object = new_object,
    .is_gone = is_gone,
    .resolve = resolve,
    .ensure = scale_set_ensure,
    .destroy = destroy,
    .report = report_status,
};

static verdict reconcile(pass *p, void *record)
{
    return azure_reconcile_pool(p, record, &driver);
}

const controller azure_machine_pool_controller = {
    .name = "azuremachinepool",
    .kind = &azure_machine_pool_kind,
    .reconcile = reconcile,
    .account = &azure_account,
};
