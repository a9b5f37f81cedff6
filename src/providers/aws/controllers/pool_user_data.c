/* Keeps a pool's bootstrap data out of its launch template, which anybody may read who may describe
 * it, and deletes that data once nothing can launch from it.
 *
 * ANNOTATION_AWS_PARKED lists each place before anything is put there. Its presence also says that
 * the pool protects its data. */
#include <string.h>

#include "api/state_annotation.h"
#include "providers/aws/client/user_data.h"
#include "providers/aws/controllers/pool.h"

/* How long unused data is kept, as an instance that has just been launched has yet to fetch it. It
 * must not be shorter than the hold in user_data_park, during which a stored piece is taken to
 * exist. */
#define KEPT_UNUSED MINUTES(60)

static bool is_new(const asg_scope *asg)
{
    return asg->template == NULL && asg->group == NULL &&
           meta_annotation(&asg->obj->meta, ANNOTATION_AWS_TEMPLATE) == NULL;
}

static const char *chosen_store(const asg_scope *asg)
{
    return meta_annotation(&asg->obj->meta, ANNOTATION_AWS_USER_DATA);
}

static bool opts_out(const asg_scope *asg)
{
    return g_strcmp0(chosen_store(asg), "plain") == 0 || asg->obj->ignition != NULL;
}

/* Only a new pool, or one that protects its data already, does so without being asked. The nodes of
 * any other may lack the right to read a secret. */
static bool protects_by_default(const asg_scope *asg)
{
    return is_new(asg) || meta_annotation(&asg->obj->meta, ANNOTATION_AWS_PARKED) != NULL ||
           (asg->template != NULL && asg->template->ranges[0].parked.prefix != NULL);
}

reconcile_result asg_protect_user_data(asg_scope *asg, bootstrap_data *data,
                                       template_content *content)
{
    reconcile_context *ctx = asg->ctx;
    if (opts_out(asg) || !user_data_needs_protection(data->bytes))
        return result_settled();
    if (chosen_store(asg) == NULL && !protects_by_default(asg)) {
        asg->exposes_user_data = true;
        return result_settled();
    }
    if (!user_data_can_be_parked(data->bytes))
        return result_failed(
            ctx, "InvalidConfiguration",
            "Secret %s may hold a credential, and can only go unprotected as it is "
            "neither cloud-config nor a script: annotate AWSMachinePool %s "
            "with " ANNOTATION_AWS_USER_DATA ": plain",
            data->secret_name, asg->obj->meta.name);

    content->compressed = user_data_compressed(ctx, data->bytes, data->length);
    content->parked =
        user_data_place(ctx, chosen_store(asg), scope_owner_tag(&asg->scope, asg->obj->meta.name),
                        content->compressed);
    data->bytes = user_data_stub(&asg->scope.aws, content->parked);
    data->length = strlen(data->bytes);
    return result_settled();
}

/* An object with a member for each prefix, which has its number of pieces, and since when it is
 * unused. Never NULL. */
static json_t *recorded_places(const asg_scope *asg)
{
    arena *memory = ctx_arena(asg->ctx);
    json_t *places = state_annotation_read(memory, &asg->obj->meta, ANNOTATION_AWS_PARKED);
    return places != NULL ? places : arena_tree(memory, json_object());
}

static void add_place(json_t *places, parked_data place)
{
    if (place.prefix != NULL)
        json_object_set_new(places, place.prefix, json_pack("{si}", "pieces", place.count));
}

static parked_data place_of(const char *prefix, const json_t *entry)
{
    return (parked_data){.prefix = prefix, .count = (int)tree_int(entry, "pieces", 0)};
}

reconcile_result asg_track_user_data(const asg_scope *asg, const template_content *wanted,
                                     const version_range *launched)
{
    reconcile_context *ctx = asg->ctx;
    if (wanted->parked.prefix == NULL && !protects_by_default(asg))
        return result_settled();
    json_t *needed = arena_tree(ctx_arena(ctx), json_object()), *places = recorded_places(asg);
    add_place(needed, wanted->parked);
    if (asg->template != NULL)
        add_place(needed, asg->template->ranges[0].parked);
    if (launched != NULL)
        add_place(needed, launched->parked);
    json_object_update(places, needed);

    reconcile_result state = result_settled();
    tree_each_member(prefix, entry, places) {
        if (json_object_get(needed, prefix) != NULL)
            continue;
        if (tree_get(entry, "unusedSince") == NULL)
            tree_set_string(entry, "unusedSince", instant_format(ctx_now(ctx)).text);
        if (!ctx_reached(ctx, instant_parse(tree_string(entry, "unusedSince")) + KEPT_UNUSED))
            continue;
        reconcile_result discarded = user_data_discard(&asg->scope.aws, place_of(prefix, entry));
        if (is_settled(discarded))
            json_object_del(places, prefix);
        state = first_unsettled(state, discarded);
    }
    state_annotation_write(&asg->obj->meta, ANNOTATION_AWS_PARKED, places);
    return state;
}

reconcile_result asg_discard_user_data(const asg_scope *asg)
{
    json_t *places = recorded_places(asg);
    const launch_template *template = NULL;
    reconcile_result state = template_find(&asg->scope.aws, asg_template_name(asg), &template);
    if (template != NULL &&
        scope_claim(&asg->scope, template->tags, asg->obj->meta.name) != CLAIM_OURS)
        return state;
    for (size_t i = 0; template != NULL && i < template->range_count; i++)
        add_place(places, template->ranges[i].parked);
    tree_each_member(prefix, entry, places)
        state = first_unsettled(state, user_data_discard(&asg->scope.aws, place_of(prefix, entry)));
    return state;
}
