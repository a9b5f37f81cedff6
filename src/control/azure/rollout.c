/* What to do next with a scale set. It grows by its capacity, and shrinks only by instances that
 * have been drained. */
#include "base/digest.h"
#include "cloud/tags.h"
#include "control/azure/pool_pass.h"

#define TAG_CUSTOM_DATA "capz-custom-data-hash"

enum {
    LARGEST_CUSTOM_DATA = 65535,
    LARGEST_SET = 1000,
};

static int listed(const pool_pass *s)
{
    return (int)json_object_size(s->set.instances);
}

static bool is_sized_externally(const pool_pass *s)
{
    return s->set.resource != NULL && pool_is_sized_externally(s->context.pool);
}

static bool has_model(const pool_pass *s)
{
    return g_str_equal(s->set_digest, s->digest);
}

/* Capacity that has no instance yet. Soon after a write the list may just be behind; later it
 * means that Azure has given up on them, or has evicted them. */
static bool awaits_instances(pool_pass *s)
{
    json_t *notes = pass_notes(s->p);
    bool is_busy = s->work.running || (s->set.resource != NULL && !azure_is_at_rest(s->set.state));
    if (is_busy || listed(s) >= s->set.capacity) {
        tree_set(notes, "shortSince", NULL);
        return is_busy;
    }
    instant since = tree_int(notes, "shortSince", pass_now(s->p));
    tree_set(notes, "shortSince", json_integer(since));
    return !pass_reached(s->p, since + MINUTES(1) + 2 * azure_sweep_period(s->set.capacity, true));
}

/* Azure lowers the capacity as it deletes an instance, so a capacity that crosses a deletion would
 * add one too many. An instance's object waits for the pool's write in turn. */
static bool is_deleting_instances(const pool_pass *s)
{
    each_member(each, s) {
        if (is_being_deleted(each) || pass_under_way(s->p, each->object).mutations > 0)
            return true;
    }
    return false;
}

/* Choosing which instances go takes knowing which of them serve. */
static pacing pace_of(pool_pass *s, int replicas)
{
    if (s->census.stale == 0 && (replicas == 0 || s->census.fresh <= replicas))
        return (pacing){PACE_FULL};
    pacing sight = pacing_by_sight(s->p, s->context.cluster_name);
    if (sight.pace == PACE_FROZEN || s->census.stale == 0)
        return sight;
    return pacing_of(s->p, &s->policy, set_machines_with_model(s));
}

/* `held` says why the step is smaller than the limits allow. */
static group_step next_step(pool_pass *s, verdict *held)
{
    if (is_sized_externally(s))
        return (group_step){0};
    int replicas = int_or(s->context.pool->replicas, 0);
    int surge = s->own->max_surge != NULL ? count_or_percent(s->own->max_surge, replicas, true) : 1;
    surge = MIN(surge, MAX(LARGEST_SET - replicas, 1));
    int unavailable = count_or_percent(s->own->max_unavailable, replicas, false);
    pacing pace = pace_of(s, replicas);
    group_step step =
        rollout_renew(rollout_limits_of(replicas, surge, unavailable), pace.pace, s->census);
    verdict backoff = join_backoff(s->p, &s->own->meta, s->digest, set_machines_with_model(s));
    if (!is_settled(backoff))
        step.add = 0;
    if (pace.pace == PACE_FROZEN)
        step.remove_fresh = 0;
    s->is_idling = pace.is_idling;
    *held = either(backoff, pace.why);
    return step;
}

static json_t *tags_of(pool_pass *s)
{
    arena *memory = pass_arena(s->p);
    const char *cluster = s->context.cluster_name;
    json_t *tags = azure_tags_for(s->p, &s->own->meta, &s->target, s->set.tags,
                                  tags_merged(memory, s->cluster->tags, s->own->tags));
    const char *const own[][2] = {
        {owned_tag(s), "owned"},
        {arena_printf(memory, "kubernetes.io_cluster_%s", cluster), "owned"},
        {"sigs.k8s.io_cluster-api-provider-azure_role", "node"},
        {"Name", s->target.at.name},
        {TAG_MODEL, s->digest},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        json_object_set_new(tags, own[i][0], json_string(own[i][1]));
    return tags;
}

/* Azure never shows custom data, so a tag keeps its digest. */
static verdict add_custom_data(pool_pass *s, scale_set_change *change)
{
    pass *p = s->p;
    bootstrap_data data;
    verdict state =
        bootstrap_data_of(p, s->own->meta.namespace, &s->context.pool->template.spec, &data);
    if (!is_settled(state))
        return state;
    if (data.length > LARGEST_CUSTOM_DATA)
        return verdict_failed(p, "BootstrapDataTooLarge",
                              "Secret %s holds %zu bytes, and Azure takes %d", data.secret_name,
                              data.length, LARGEST_CUSTOM_DATA);
    char *encoded =
        arena_text(pass_arena(p), g_base64_encode((const guchar *)data.bytes, data.length));
    hex_digest digest = digest_of_text(encoded);
    if (change->model != NULL || !tree_is(s->set.tags, TAG_CUSTOM_DATA, digest.text))
        change->custom_data = encoded;
    tree_set_string(change->tags, TAG_CUSTOM_DATA, digest.text);
    return state;
}

/* Settled if the set needs no write. Never sets a capacity below the instances that exist. */
static verdict write_set(pool_pass *s, int add)
{
    scale_set_change change = {.tags = tags_of(s)};
    bool is_short = listed(s) < s->set.capacity && !is_sized_externally(s);
    if (s->set.resource == NULL || ((add > 0 || is_short) && !is_deleting_instances(s)))
        change.capacity = some_int(listed(s) + add);

    /* New bootstrap data rides along with the next write, unless somebody else adds instances. */
    bool is_due = !has_model(s) || change.capacity.is_set || !tree_equal(change.tags, s->set.tags);
    if (!is_due && !is_sized_externally(s))
        return verdict_settled();
    verdict state = has_model(s) ? verdict_settled() : set_model_for_writing(s, &change.model);
    bool is_only_claim =
        has_model(s) && !change.capacity.is_set && !azure_is_stamped(&s->target, s->set.tags);
    state = is_settled(state) && !is_only_claim ? add_custom_data(s, &change) : state;
    if (!is_settled(state) || (!is_due && change.custom_data == NULL))
        return state;

    s->is_writing = true;
    azure_work_start(s->p, &s->target, scale_set_write(s->p, &s->target, &s->set, change));
    if (s->set.resource == NULL)
        return azure_work_verdict(s->p, &s->work, "ScaleSetCreating", "creating the scale set");
    return azure_work_verdict(s->p, &s->work, "ScaleSetUpdating", "updating the scale set");
}

static verdict await_members(pool_pass *s)
{
    bool is_ours_to_fix = !is_sized_externally(s);
    each_member(each, s) {
        if (each->standing == MEMBER_LEAVING)
            return verdict_waiting(s->p, "InstanceLeaving", "waiting for %s to go",
                                   each->object != NULL ? each->object->name : each->instance.id);
        bool should_serve =
            each->standing == MEMBER_FRESH || (is_ours_to_fix && each->standing == MEMBER_BROKEN);
        if (should_serve && !each->available)
            return verdict_waiting(s->p, "InstanceNotReady",
                                   "waiting for the Node of %s to be Ready", each->object->name);
    }
    if (s->unlisted.count > 0)
        return verdict_waiting(s->p, "InstanceLeaving", "waiting for instances to go");
    if (is_ours_to_fix &&
        (s->census.stale > 0 || s->census.fresh != int_or(s->context.pool->replicas, 0)))
        return verdict_waiting(s->p, "RollingOut", "instances are being added or removed");
    return verdict_settled();
}

verdict set_steer(pool_pass *s)
{
    if (is_sized_externally(s))
        pool_follow_size(s->p, s->context.pool, s->set.capacity);
    else
        set_retire_members(s, MEMBER_BROKEN, G_MAXINT);
    if (awaits_instances(s)) {
        s->is_writing = true;
        return azure_work_verdict(s->p, &s->work, "WaitingForAzure",
                                  "Azure is working on the scale set");
    }

    verdict held = verdict_settled();
    group_step step = next_step(s, &held);
    /* Nothing is given up for a model that Azure has yet to accept. */
    if (has_model(s)) {
        memo_write(&s->own->meta, ANNOTATION_AZURE_EXTENSIONS,
                   scale_set_model_extensions(pass_arena(s->p), s->model));
        set_retire_members(s, MEMBER_STALE, step.remove_stale);
        set_retire_members(s, MEMBER_FRESH, step.remove_fresh);
    }
    verdict state = write_set(s, step.add);
    if (!is_settled(state))
        return state;
    return either(set_sync_roles(s), either(held, await_members(s)));
}
