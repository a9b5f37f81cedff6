/* Gives an AWSMachine its instance, and never a second one. */
#include <string.h>

#include "api/names.h"
#include "controllers/adoption.h"
#include "providers/aws/client/user_data.h"
#include "providers/aws/controllers/bootstrap_data.h"
#include "providers/aws/controllers/machine.h"
#include "providers/aws/controllers/resolved_references.h"
#include "providers/aws/controllers/strays.h"
#include "providers/aws/controllers/subnets.h"

#define INVALID "InvalidConfiguration"

const char *machine_tag_of(reconcile_context *ctx, const aws_machine *obj)
{
    const char *name = meta_owner(&obj->meta, &machine_kind).name;
    return arena_printf(ctx_arena(ctx), "%s/%s", obj->meta.namespace,
                        name != NULL ? name : obj->meta.name);
}

json_t *machine_tags_in(const aws_scope *scope, const aws_machine *obj, const char *group)
{
    json_t *tags = scope_tags(scope, obj->tags, group);
    json_object_set_new(tags, AWS_TAG_MACHINE, json_string(machine_tag_of(scope->ctx, obj)));
    return instance_tags(scope->ctx, &obj->instance, tags);
}

json_t *machine_tags(const aws_machine_scope *self)
{
    return machine_tags_in(&self->scope, self->obj, machine_group_of(self->owner).name);
}

reconcile_result machine_search(const aws_machine_scope *self, const ec2_instance **found)
{
    instance_list named;
    reconcile_result state =
        ec2_find_of_machine(&self->scope.aws, machine_tag_of(self->ctx, self->obj), &named);
    *found = NULL;
    for (size_t i = 0; i < named.count && *found == NULL; i++) {
        claim whose = scope_claim(&self->scope, named.items[i].tags, NULL);
        if (whose == CLAIM_OURS || whose == CLAIM_OPEN)
            *found = &named.items[i];
    }
    return state;
}

static bool may_take(const aws_machine_scope *self, const ec2_instance *instance)
{
    bool is_ours = scope_claim(&self->scope, instance->tags, NULL) == CLAIM_OURS;
    return (is_ours || g_strcmp0(instance->type, self->obj->instance.type) == 0) &&
           machine_may_run_in(self->ctx, self->owner, instance->zone);
}

/* A stray that this store launched may be from an earlier template of its group. It is adopted, and
 * then replaced if its image or type differs. */
static reconcile_result mark_if_outdated(const aws_machine_scope *self,
                                         const ec2_instance *instance)
{
    const aws_instance_spec *spec = &self->obj->instance;
    launch_facts facts = {0};
    if (scope_claim(&self->scope, instance->tags, NULL) != CLAIM_OURS)
        return result_settled();
    reconcile_result state =
        resolve_launch(&self->scope, spec, spec->type, &self->owner->spec, &facts);
    if (is_settled(state) && (g_strcmp0(instance->image_id, facts.image_id) != 0 ||
                              g_strcmp0(instance->type, spec->type) != 0))
        meta_set_annotation(ctx_edit(self->ctx, self->owner), ANNOTATION_REPLACE,
                            REPLACE_WHEN_AVAILABLE);
    return state;
}

static reconcile_result confirm_choice(const aws_machine_scope *self, const char *id,
                                       const ec2_instance **instance)
{
    reconcile_context *ctx = self->ctx;
    object_meta *obj = &self->obj->meta;
    adoption_choice choice = adoption_contest(ctx, obj, id);
    bool gives_way = choice == CHOICE_LOST;
    reconcile_result state = result_settled();
    if (choice == CHOICE_WON) {
        state = ec2_find(&self->scope.aws, id, POLL_BUSY, instance);
        if (*instance != NULL && !is_settled(state = mark_if_outdated(self, *instance)))
            *instance = NULL;
        gives_way = is_settled(state);
    }
    if (gives_way)
        meta_set_annotation(obj, ANNOTATION_AWS_ADOPTING, NULL);
    return *instance != NULL
               ? state
               : first_unsettled(state, result_waiting(ctx, "Adopting", "adopting %s", id));
}

static reconcile_result admit_stray(const aws_machine_scope *self, const ec2_instance *stray,
                                    object_ref group)
{
    const object_meta *adopter = adopter_for(self->ctx, &self->obj->meta, group);
    if (scope_claim(&self->scope, stray->tags, NULL) == CLAIM_OPEN && !asks_to_adopt(adopter))
        return result_failed(
            self->ctx, "OwnedByAnother",
            "Cluster API's provider runs instance %s for a deployment of this name; "
            "to take such instances over, " HOW_TO_ADOPT,
            stray->id, adopter->kind->name, adopter->name);
    return scope_admit(&self->scope, stray->tags, group.name,
                       arena_printf(ctx_arena(self->ctx), "instance %s", stray->id), adopter);
}

/* Settled, with no instance, if its group has no stray instance that it could take. */
static reconcile_result adopt_stray(const aws_machine_scope *self, const ec2_instance **instance)
{
    reconcile_context *ctx = self->ctx;
    object_meta *obj = &self->obj->meta;
    if (meta_annotation(obj, ANNOTATION_AWS_ADOPTING) != NULL)
        return confirm_choice(
            self, arena_copy(ctx_arena(ctx), meta_annotation(obj, ANNOTATION_AWS_ADOPTING)),
            instance);
    object_ref group = machine_group_of(self->owner);
    instance_list strays;
    reconcile_result state = strays_find(&self->scope, group.name, POLL_GROUP, &strays);
    if (strays.count == 0 && ref_kind(group) == &machine_deployment_kind)
        state = first_unsettled(state, strays_find_upstream(&self->scope, group.name, &strays));
    size_t start = g_str_hash(obj->name);
    for (size_t i = 0; i < strays.count && is_settled(state); i++) {
        const ec2_instance *each = &strays.items[(start + i) % strays.count], *latest = NULL;
        state = admit_stray(self, each, group);
        if (is_settled(state) && scope_claim(&self->scope, each->tags, NULL) != CLAIM_OURS)
            state = strays_check_nodes(&self->scope, self->cluster_name, group.name, each);
        /* The list can still show an instance that has ended, and whose object has just gone. */
        if (is_settled(state) && may_take(self, each))
            state = ec2_find(&self->scope.aws, each->id, POLL_BUSY, &latest);
        if (latest != NULL && !ec2_has_ended(latest)) {
            meta_set_annotation(obj, ANNOTATION_AWS_ADOPTING, each->id);
            return result_waiting(ctx, "Adopting", "adopting %s", each->id);
        }
    }
    return state;
}

reconcile_result machine_discard_user_data(const aws_machine_scope *self)
{
    aws_machine *obj = self->obj;
    if (!is_nonempty(obj->secret_prefix))
        return result_settled();
    reconcile_result state = user_data_discard(
        &self->scope.aws, (parked_data){obj->secret_prefix, int_or(obj->secret_count, 0)});
    if (is_settled(state)) {
        obj->secret_prefix = NULL;
        obj->secret_count = (optional_int){0};
    }
    return state;
}

static reconcile_result park_user_data(const aws_machine_scope *self, const bootstrap_data *data,
                                       ec2_launch *launch)
{
    aws_machine *obj = self->obj;
    if (!user_data_can_be_parked(data->bytes))
        return result_failed(self->ctx, INVALID,
                             "Secret %s holds neither cloud-config nor a script, so it can only go "
                             "unprotected: set cloudInit.insecureSkipSecretsManager",
                             data->secret_name);
    GBytes *compressed = user_data_compressed(self->ctx, data->bytes, data->length);
    parked_data place = user_data_place(self->ctx, obj->secret_backend, obj->meta.uid, compressed);
    if (g_strcmp0(obj->secret_prefix, place.prefix) != 0) {
        reconcile_result state = machine_discard_user_data(self);
        if (!is_settled(state))
            return state;
    }
    obj->secret_prefix = place.prefix;
    obj->secret_count = some_int(place.count);
    ctx_checkpoint(self->ctx);
    launch->user_data = user_data_stub(&self->scope.aws, place);
    launch->user_data_length = strlen(launch->user_data);
    return user_data_park(&self->scope.aws, place, compressed, launch->tags);
}

static reconcile_result prepare_user_data(const aws_machine_scope *self, const bootstrap_data *data,
                                          ec2_launch *launch)
{
    reconcile_context *ctx = self->ctx;
    const aws_machine *obj = self->obj;
    const char *format =
        is_nonempty(data->secret_name)
            ? ctx_secret(ctx, obj->meta.namespace, data->secret_name, "format", NULL)
            : NULL;
    bool is_ignition = obj->ignition != NULL || g_strcmp0(format, "ignition") == 0;
    if (is_ignition && obj->ignition == NULL)
        return result_failed(ctx, INVALID,
                             "Secret %s holds Ignition data, which can only go unprotected: set "
                             "ignition.storageType to UnencryptedUserData",
                             data->secret_name);
    if (!is_ignition && !obj->unprotected && user_data_needs_protection(data->bytes))
        return park_user_data(self, data, launch);

    launch->user_data = data->bytes;
    launch->user_data_length = data->length;
    if (!is_ignition && json_is_false(obj->uncompressed))
        launch->user_data = g_bytes_get_data(user_data_compressed(ctx, data->bytes, data->length),
                                             &launch->user_data_length);
    return result_settled();
}

/* A client token counts only within a zone, so every try goes to the subnet of the first. */
static reconcile_result choose_subnet(const aws_machine_scope *self, ec2_launch *launch)
{
    const aws_machine *obj = self->obj;
    aws_subnet subnet = {""};
    reconcile_result state = result_settled();
    if (json_array_size(obj->interfaces) == 0)
        state =
            resolve_machine_subnet(&self->scope, obj, self->owner->spec.failure_domain, &subnet);
    const char *tried = meta_annotation(&obj->meta, ANNOTATION_AWS_LAUNCH);
    launch->subnet_id = arena_copy(ctx_arena(self->ctx), tried != NULL ? tried : subnet.id);
    launch->wants_ipv6 =
        g_strcmp0(obj->primary_ipv6, "enabled") == 0 ||
        (obj->primary_ipv6 == NULL && subnet.is_ipv6 && self->scope.cluster->vpc_ipv6);
    return state;
}

/* The UID, and after a token has been used up with no instance to show for it, also the time. */
static const char *client_token(const aws_machine_scope *self)
{
    const aws_machine *obj = self->obj;
    const char *first_uid = meta_annotation(&obj->meta, ANNOTATION_ORIGINAL_UID);
    const char *uid = first_uid ? first_uid : obj->meta.uid;
    const char *attempt = meta_annotation(&obj->meta, ANNOTATION_AWS_ATTEMPT);
    return attempt != NULL ? arena_printf(ctx_arena(self->ctx), "%s-%.20s", uid, attempt) : uid;
}

static reconcile_result launch_instance(const aws_machine_scope *self,
                                        const ec2_instance **instance)
{
    aws_machine *obj = self->obj;
    ec2_launch launch = {obj, .tags = machine_tags(self), .token = client_token(self)};
    bootstrap_data data;
    reconcile_result state =
        aws_bootstrap_data_of(&self->scope, &obj->instance, &self->owner->spec, &data);
    state = first_unsettled(
        state, resolve_machine_launch(&self->scope, obj, &self->owner->spec, &launch.facts));
    state = first_unsettled(state, choose_subnet(self, &launch));
    state = first_unsettled(state, scope_check_tag_count(&self->scope, launch.tags));
    if (is_settled(state))
        state = prepare_user_data(self, &data, &launch);
    if (!is_settled(state))
        return state;
    if (launch.user_data_length > LONGEST_USER_DATA)
        return result_failed(self->ctx, INVALID,
                             "the user data is %zu bytes, and EC2 takes at most %d",
                             launch.user_data_length, LONGEST_USER_DATA);

    meta_set_annotation(&obj->meta, ANNOTATION_AWS_LAUNCH, launch.subnet_id);
    ctx_checkpoint(self->ctx);
    bool is_spent = false;
    state = ec2_run(&self->scope.aws, &launch, instance, &is_spent);
    if (is_spent)
        meta_set_annotation(&obj->meta, ANNOTATION_AWS_ATTEMPT,
                            instant_format(ctx_now(self->ctx)).text);
    if (!is_settled(state) && !aws_is_under_way(state))
        state.reason = "InstanceProvisionFailed";
    return state;
}

reconcile_result machine_provide(const aws_machine_scope *self, const ec2_instance **instance)
{
    if (meta_label(&self->owner->meta, LABEL_CONTROL_PLANE) != NULL)
        return result_failed(self->ctx, INVALID,
                             "drover launches only workers, not control planes");
    reconcile_result state = machine_search(self, instance);
    /* Once a launch has been sent, its instance may exist although no read shows it yet. */
    if (*instance == NULL && meta_annotation(&self->obj->meta, ANNOTATION_AWS_LAUNCH) == NULL)
        state = first_unsettled(state, adopt_stray(self, instance));
    return is_settled(state) && *instance == NULL ? launch_instance(self, instance) : state;
}
