/* Resolves an AzureMachinePool, its MachinePool and its cluster into the desired model. */
#include <string.h>

#include "api/core/revision_history.h"
#include "api/state_annotation.h"
#include "base/digest.h"
#include "providers/azure/controllers/observation.h"
#include "providers/azure/controllers/scale_set_scope.h"

enum {
    DIGEST_LENGTH = 16
};

static const char *pool_version(const scale_set_scope *s)
{
    const char *version = s->pool->context.pool->template.spec.version;
    return version != NULL ? version + (*version == 'v') : NULL;
}

/* The default image is chosen once for each version and then kept, also if upstream chose it:
 * another choice would replace every instance. */
static json_t *default_image(scale_set_scope *s, const char *version, const char *purpose)
{
    arena *memory = ctx_arena(s->ctx);
    object_meta *meta = &s->obj->meta;
    json_t *image =
        json_object_get(state_annotation_read(memory, meta, ANNOTATION_AZURE_IMAGE), purpose);
    if (meta_annotation(meta, ANNOTATION_AZURE_MODEL) == NULL && s->set.resource != NULL)
        image = s->obj->image;
    revision_history history =
        image == NULL ? revision_history_read(memory, meta) : (revision_history){0};
    for (size_t i = 0; i < history.count && image == NULL; i++) {
        if (tree_is(history.entries[i].resolved, "defaultFor", purpose))
            image = tree_get(history.entries[i].resolved, "image");
    }
    if (image == NULL) {
        azure_image chosen = azure_reference_image(&s->settings, version);
        image = arena_tree(memory, azure_image_tree(&chosen));
    }
    state_annotation_write(meta, ANNOTATION_AZURE_IMAGE,
                           arena_tree(memory, json_pack("{sO}", purpose, image)));
    return image;
}

static json_t *image_of(const pool_revision *revision)
{
    json_t *named = ((const azure_machine_pool *)revision->object)->template.image;
    return named != NULL ? named : tree_get(revision->resolved, "image");
}

reconcile_result scale_set_model_of(scale_set_scope *s, const pool_revision *revision,
                                    bool for_writing, json_t **model)
{
    arena *memory = ctx_arena(s->ctx);
    const azure_machine_pool *spec = revision->object;
    vm_profile desired = {.template = &spec->template,
                          .template_path = "spec.template",
                          .identity = &spec->identity,
                          .location = spec->location,
                          .target = &s->target,
                          .network = azure_cluster_network(memory, s->cluster),
                          .image = azure_image_read(image_of(revision)),
                          .zones = revision->pool->failure_domains};
    g_autoptr(GError) error = NULL;

    /* Release 0.1.0 ignored such a balancer, and a new digest would replace every instance. */
    if (!for_writing && desired.network.balancer_is_unnamed)
        desired.network.balancer = NULL;

    reconcile_result state = for_writing ? azure_fit_to_size(s->ctx, &desired) : result_settled();
    if (!ctx_reads_complete(s->ctx))
        return result_incomplete(s->ctx);
    if (!is_settled(state))
        return state;
    *model = scale_set_model(memory, spec, &desired, &error);
    if (*model == NULL)
        return result_failed(s->ctx, "InvalidTemplate", "%s", error->message);
    return result_settled();
}

/* Fills in all of `wanted` but its id. */
static reconcile_result model_of_spec(scale_set_scope *s, json_t **model)
{
    arena *memory = ctx_arena(s->ctx);
    const char *version = pool_version(s);
    s->wanted = (pool_revision){.object = s->obj, .pool = s->pool->context.pool};
    if (s->obj->template.image == NULL && version == NULL)
        return result_failed(s->ctx, "NoImage",
                             "give spec.template.image, or a version in the MachinePool");
    if (azure_pool_is_flexible(s->obj) && version != NULL && strverscmp(version, "1.26") < 0)
        return result_failed(s->ctx, "InvalidTemplate",
                             "spec.orchestrationMode: Flexible needs Kubernetes 1.26 or later");
    if (s->obj->template.image == NULL) {
        const char *purpose =
            arena_printf(memory, "%s %s", azure_reference_image_name(&s->settings), version);
        s->wanted.resolved = arena_tree(memory, json_pack("{ss sO}", "defaultFor", purpose, "image",
                                                          default_image(s, version, purpose)));
    }
    return scale_set_model_of(s, &s->wanted, false, model);
}

reconcile_result scale_set_list_changes(scale_set_scope *s, json_t *changes)
{
    json_t *model = NULL;
    reconcile_result state = model_of_spec(s, &model);
    if (!is_settled(state))
        return state;
    int replicas = int_or(s->pool->context.pool->replicas, 1);
    if (!azure_is_of_cluster(&s->target, s->set.tags))
        json_array_append_new(
            changes, json_sprintf("it is not of Cluster %s", s->pool->context.cluster_name));
    if (replicas != s->set.capacity && !s->pool->sized_externally)
        json_array_append_new(
            changes, json_sprintf("capacity is %d, and would be %d", s->set.capacity, replicas));
    scale_set_compare(&s->set, model, changes);
    size_t outdated = scale_set_count_other_images(&s->set);
    if (outdated > 0)
        json_array_append_new(
            changes,
            json_sprintf("%zu instance%s another image than the set, and would be replaced",
                         outdated, outdated == 1 ? " has" : "s have"));
    if (s->set.principal != NULL && g_strcmp0(s->obj->identity.type, "SystemAssigned") == 0)
        json_array_append_new(changes, json_string("its identity would be assigned a role"));
    return state;
}

/* The bootstrap data itself is left out, as join tokens rotate. */
static const char *digest_of(const scale_set_scope *s, const json_t *model)
{
    const machine_spec *spec = &s->pool->context.pool->template.spec;
    json_auto_t *sources = json_pack("[O s? s?]", model, pool_version(s), spec->data_secret_name);
    return arena_printf(ctx_arena(s->ctx), "%.*s", DIGEST_LENGTH, digest_of_tree(sources).text);
}

void scale_set_resolve(scale_set_scope *s)
{
    reconcile_context *ctx = s->ctx;
    pool_group *group = &s->pool->group;
    json_t *model = NULL;
    group->revision = tree_string(json_object_get(s->set.tags, TAG_MODEL), "");
    s->resolved = s->pool->context.pool->template.spec.data_secret_name != NULL
                      ? model_of_spec(s, &model)
                      : result_waiting(ctx, "WaitingForBootstrapData",
                                       "there is no bootstrap data Secret yet");
    if (is_settled(s->resolved) && scale_set_loses_zone(&s->set, model))
        s->resolved =
            result_failed(ctx, "InvalidTemplate",
                          "the MachinePool's spec.failureDomains lacks a zone of the scale set, "
                          "and Azure can only add zones");
    if (!is_settled(s->resolved))
        return;
    s->wanted.id = digest_of(s, model);
    s->obj->image = image_of(&s->wanted);
    azure_observe_sizes(ctx, &s->target, s->obj->location, s->set.size, s->obj->template.size);
    if (ctx_observation(ctx) != NULL && s->wanted.resolved != NULL)
        ctx_observation(ctx)->image =
            arena_text(ctx_arena(ctx), azure_image_key(tree_get(model, IMAGE)));
    meta_set_annotation(&s->obj->meta, ANNOTATION_AZURE_MODEL, s->wanted.id);

    /* A scale set with no revision tag is upstream's, and one with the right tag may have been
     * edited since. Either is up to date if its image, size and zones match. */
    if (group->exists && (group->revision == NULL || g_str_equal(group->revision, s->wanted.id))) {
        json_auto_t *changes = json_array();
        scale_set_compare(&s->set, model, changes);
        azure_observe_drift(ctx, changes);
        group->revision = json_array_size(changes) == 0 ? s->wanted.id : REVISION_UNKNOWN;
    }
}
