/* The one write that brings a scale set its model, capacity, tags and bootstrap data. The capacity
 * is never lowered: Azure does that as it deletes an instance. */
#include "base/digest.h"
#include "cloud/tags.h"
#include "providers/azure/controllers/scale_set_pass.h"

#define TAG_CUSTOM_DATA "capz-custom-data-hash"

enum {
    LARGEST_CUSTOM_DATA = 65535
};

/* A capacity that crosses the deletion of an instance would add one too many. An instance's object
 * waits for the pool's write in turn. */
static bool is_deleting_instances(const pool_pass *pp)
{
    pool_each_member(each, pp) {
        if (each->state == INSTANCE_ENDING || pass_under_way(pp->p, each->object).mutations > 0)
            return true;
    }
    return false;
}

static json_t *tags_of(scale_set_pass *s, const pool_revision *revision)
{
    arena *memory = pass_arena(s->p);
    json_t *tags = azure_tags_for(s->p, &s->own->meta, &s->target, s->set.tags,
                                  tags_merged(memory, s->cluster->tags, s->own->tags));
    const char *const own[][2] = {
        {owned_tag(s), "owned"},
        {arena_printf(memory, "kubernetes.io_cluster_%s", s->target.at.cluster), "owned"},
        {"sigs.k8s.io_cluster-api-provider-azure_role", "node"},
        {"Name", s->target.at.name},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        json_object_set_new(tags, own[i][0], json_string(own[i][1]));
    if (revision != NULL)
        tree_set_string(tags, TAG_MODEL, revision->id);
    return tags;
}

/* Azure never shows custom data, so a tag keeps its digest. */
static verdict add_custom_data(scale_set_pass *s, const pool_revision *revision,
                               scale_set_change *change)
{
    pass *p = s->p;
    bootstrap_data data;
    verdict state =
        bootstrap_data_of(p, s->own->meta.namespace, &revision->pool->template.spec, &data);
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

/* The pool records which extensions are its own, so that a later model takes only those away. */
static verdict add_model(scale_set_pass *s, const pool_revision *revision, scale_set_change *change)
{
    arena *memory = pass_arena(s->p);
    object_meta *own = &s->own->meta;
    json_t *model = NULL;
    verdict state = scale_set_model_of(s, revision, false, &model);
    if (!is_settled(state))
        return state;
    json_t *names = scale_set_model_extensions(memory, model);
    if (g_strcmp0(s->pool->group.revision, revision->id) != 0) {
        json_object_update(names, memo_read(memory, own, ANNOTATION_AZURE_EXTENSIONS));
        state = scale_set_model_of(s, revision, true, &change->model);
    }
    memo_write(own, ANNOTATION_AZURE_EXTENSIONS, names);
    return state;
}

verdict scale_set_ensure(pool_pass *pp, const pool_revision *revision, int capacity)
{
    scale_set_pass *s = pp->cloud;
    pass *p = pp->p;
    bool is_stamped = azure_is_stamped(&s->target, s->set.tags);
    if (s->is_enrolling)
        return verdict_waiting(p, "RecordingInstances", "new instances are being given objects");
    if (!is_settled(pp->group.busy) || (revision == NULL && !is_stamped))
        return verdict_settled();

    scale_set_change change = {.tags = tags_of(s, revision)};
    int listed = (int)pp->group.member_count, add = MAX(capacity - pp->group.capacity, 0);
    bool is_short = listed < s->set.capacity && !pp->sized_externally;
    if (!pp->group.exists || ((add > 0 || is_short) && !is_deleting_instances(pp)))
        change.capacity = some_int(listed + add);
    verdict state = revision != NULL ? add_model(s, revision, &change) : verdict_settled();

    /* New bootstrap data rides along with the next write, unless somebody else adds instances. The
     * write that takes a set over changes nothing but its tags. */
    bool has_new_tags = !tree_equal(change.tags, s->set.tags);
    bool is_due = change.model != NULL || change.capacity.is_set;
    if (is_settled(state) && revision != NULL &&
        (is_due || (is_stamped && (has_new_tags || pp->sized_externally))))
        state = add_custom_data(s, revision, &change);
    if (!is_settled(state))
        return state;
    if (!is_due && !has_new_tags && change.custom_data == NULL)
        return revision != NULL ? scale_set_sync_roles(s, revision->object) : state;

    s->is_changing = true;
    azure_work_start(p, &s->target, scale_set_write(p, &s->target, &s->set, change));
    return pp->group.exists
               ? azure_work_verdict(p, &s->work, "ScaleSetUpdating", "updating the scale set")
               : azure_work_verdict(p, &s->work, "ScaleSetCreating", "creating the scale set");
}
