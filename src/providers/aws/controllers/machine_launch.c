/* Gives an AWSMachine its instance, and never a second one. */
#include <string.h>

#include "api/core/machine_set.h"
#include "api/names.h"
#include "providers/aws/client/user_data.h"
#include "providers/aws/controllers/ingredients.h"
#include "providers/aws/controllers/machine.h"
#include "providers/aws/controllers/strays.h"

#define INVALID "InvalidConfiguration"

const char *machine_tag_of(pass *p, const aws_machine *own)
{
    const char *name = meta_owner(&own->meta, &machine_kind).name;
    return arena_printf(pass_arena(p), "%s/%s", own->meta.namespace,
                        name != NULL ? name : own->meta.name);
}

/* What lasts when Machines are made anew under other names: their deployment, or else their set. */
static object_ref group_of(const aws_machine_pass *mp)
{
    const object_meta *meta = &mp->owner->meta;
    if (meta_label(meta, LABEL_DEPLOYMENT) != NULL)
        return (object_ref){CLUSTER_GROUP, machine_deployment_kind.name,
                            meta_label(meta, LABEL_DEPLOYMENT)};
    if (meta_label(meta, LABEL_SET) != NULL)
        return (object_ref){CLUSTER_GROUP, machine_set_kind.name, meta_label(meta, LABEL_SET)};
    return (object_ref){CLUSTER_GROUP, machine_kind.name, meta->name};
}

json_t *machine_tags(const aws_machine_pass *mp)
{
    json_t *tags = scope_tags(&mp->scope, mp->own->tags, group_of(mp).name);
    json_object_set_new(tags, AWS_TAG_MACHINE, json_string(machine_tag_of(mp->p, mp->own)));
    return instance_tags(mp->p, &mp->own->instance, tags);
}

verdict machine_search(const aws_machine_pass *mp, const ec2_instance **found)
{
    instance_list named;
    verdict state = ec2_find_of_machine(&mp->scope.aws, machine_tag_of(mp->p, mp->own), &named);
    *found = NULL;
    for (size_t i = 0; i < named.count && *found == NULL; i++) {
        claim whose = scope_claim(&mp->scope, named.items[i].tags, NULL);
        if (whose == CLAIM_OURS || whose == CLAIM_OPEN)
            *found = &named.items[i];
    }
    return state;
}

/* Only a zone that the user named binds. One that was chosen to spread a set does not. */
static bool may_take(const aws_machine_pass *mp, const ec2_instance *instance)
{
    const summary *set =
        pass_peek(mp->p, &machine_set_kind, meta_owner(&mp->owner->meta, &machine_set_kind).name);
    const char *zone = set != NULL ? ((const set_traits *)set->traits)->template.spec.failure_domain
                                   : mp->owner->spec.failure_domain;
    bool is_ours = scope_claim(&mp->scope, instance->tags, NULL) == CLAIM_OURS;
    return (is_ours || g_strcmp0(instance->type, mp->own->instance.type) == 0) &&
           (!is_given(zone) || g_str_equal(zone, instance->zone));
}

/* An instance that this store launched may be of any of its group's templates. */
static verdict mark_if_outdated(const aws_machine_pass *mp, const ec2_instance *instance)
{
    const aws_instance_spec *spec = &mp->own->instance;
    launch_facts facts = {0};
    if (scope_claim(&mp->scope, instance->tags, NULL) != CLAIM_OURS)
        return verdict_settled();
    verdict state = resolve_launch(&mp->scope, spec, spec->type, mp->owner->spec.version, &facts);
    if (is_settled(state) && (g_strcmp0(instance->image_id, facts.image_id) != 0 ||
                              g_strcmp0(instance->type, spec->type) != 0))
        meta_set_annotation(pass_edit(mp->p, mp->owner), ANNOTATION_REPLACE, "true");
    return state;
}

/* Siblings adopt side by side, so each first notes its choice, and keeps it only if it then finds
 * itself alone with it. Of several, the first by name waits for the others to give way. */
static verdict confirm_choice(const aws_machine_pass *mp, const char *id,
                              const ec2_instance **instance)
{
    pass *p = mp->p;
    object_meta *own = &mp->own->meta;
    summary_list rivals = pass_scan_key(p, &aws_machine_kind, id);
    bool gives_way = false;
    list_each(each, rivals) {
        const aws_machine *other = pass_open(p, each);
        gives_way |= other->provider_id != NULL || strcmp(each->name, own->name) < 0;
    }
    verdict state = verdict_settled();
    if (!gives_way && rivals.count == 1) {
        state = ec2_find(&mp->scope.aws, id, POLL_BUSY, instance);
        if (*instance != NULL && !is_settled(state = mark_if_outdated(mp, *instance)))
            *instance = NULL;
        gives_way = is_settled(state);
    }
    if (gives_way)
        meta_set_annotation(own, ANNOTATION_AWS_ADOPTING, NULL);
    return *instance != NULL ? state
                             : either(state, verdict_waiting(p, "Adopting", "adopting %s", id));
}

/* Settled, with no instance, if its group has no stray instance that it could take. */
static verdict adopt_stray(const aws_machine_pass *mp, const ec2_instance **instance)
{
    pass *p = mp->p;
    object_meta *own = &mp->own->meta;
    if (meta_annotation(own, ANNOTATION_AWS_ADOPTING) != NULL)
        return confirm_choice(
            mp, arena_copy(pass_arena(p), meta_annotation(own, ANNOTATION_AWS_ADOPTING)), instance);
    object_ref group = group_of(mp);
    instance_list strays;
    verdict state = strays_find(&mp->scope, group.name, POLL_GROUP, &strays);
    size_t start = g_str_hash(own->name);
    for (size_t i = 0; i < strays.count && is_settled(state); i++) {
        const ec2_instance *each = &strays.items[(start + i) % strays.count], *latest = NULL;
        const object_meta *adopter = referenced(p, group);
        state = scope_admit(&mp->scope, each->tags, group.name,
                            arena_printf(pass_arena(p), "instance %s", each->id),
                            adopter != NULL && !asks_to_adopt(own) ? adopter : own);
        /* The list can still show an instance that has ended, and whose object has just gone. */
        if (is_settled(state) && may_take(mp, each))
            state = ec2_find(&mp->scope.aws, each->id, POLL_BUSY, &latest);
        if (latest != NULL && !ec2_has_ended(latest)) {
            meta_set_annotation(own, ANNOTATION_AWS_ADOPTING, each->id);
            return verdict_waiting(p, "Adopting", "adopting %s", each->id);
        }
    }
    return state;
}

verdict machine_discard_user_data(const aws_machine_pass *mp)
{
    aws_machine *own = mp->own;
    if (!is_given(own->secret_prefix))
        return verdict_settled();
    verdict state = user_data_discard(
        &mp->scope.aws, (parked_data){own->secret_prefix, int_or(own->secret_count, 0)});
    if (is_settled(state)) {
        own->secret_prefix = NULL;
        own->secret_count = (optional_int){0};
    }
    return state;
}

static verdict park_user_data(const aws_machine_pass *mp, const bootstrap_data *data,
                              ec2_launch *launch)
{
    aws_machine *own = mp->own;
    if (!user_data_can_be_parked(data->bytes))
        return verdict_failed(
            mp->p, INVALID,
            "Secret %s holds neither cloud-config nor a script, so it can only go "
            "unprotected: set cloudInit.insecureSkipSecretsManager",
            data->secret_name);
    GBytes *compressed = user_data_compressed(mp->p, data->bytes, data->length);
    parked_data place = user_data_place(mp->p, own->secret_backend, own->meta.uid, compressed);
    if (g_strcmp0(own->secret_prefix, place.prefix) != 0) {
        verdict state = machine_discard_user_data(mp);
        if (!is_settled(state))
            return state;
    }
    own->secret_prefix = place.prefix;
    own->secret_count = some_int(place.count);
    pass_checkpoint(mp->p);
    launch->user_data = user_data_stub(&mp->scope.aws, place);
    launch->user_data_length = strlen(launch->user_data);
    return user_data_park(&mp->scope.aws, place, compressed, launch->tags);
}

static verdict prepare_user_data(const aws_machine_pass *mp, const bootstrap_data *data,
                                 ec2_launch *launch)
{
    pass *p = mp->p;
    const aws_machine *own = mp->own;
    const char *format = pass_secret(p, own->meta.namespace, data->secret_name, "format", NULL);
    bool is_ignition = own->ignition != NULL || g_strcmp0(format, "ignition") == 0;
    if (is_ignition && own->ignition == NULL)
        return verdict_failed(p, INVALID,
                              "Secret %s holds Ignition data, which can only go unprotected: set "
                              "ignition.storageType to UnencryptedUserData",
                              data->secret_name);
    if (!is_ignition && !own->unprotected)
        return park_user_data(mp, data, launch);

    launch->user_data = data->bytes;
    launch->user_data_length = data->length;
    if (!is_ignition && json_is_false(own->uncompressed))
        launch->user_data = g_bytes_get_data(user_data_compressed(p, data->bytes, data->length),
                                             &launch->user_data_length);
    return verdict_settled();
}

/* A client token counts only within a zone, so every try goes to the subnet of the first. */
static verdict choose_subnet(const aws_machine_pass *mp, ec2_launch *launch)
{
    const aws_machine *own = mp->own;
    aws_subnet subnet = {""};
    verdict state = verdict_settled();
    if (json_array_size(own->interfaces) == 0)
        state = resolve_machine_subnet(&mp->scope, own, mp->owner->spec.failure_domain, &subnet);
    const char *tried = meta_annotation(&own->meta, ANNOTATION_AWS_LAUNCH);
    launch->subnet_id = arena_copy(pass_arena(mp->p), tried != NULL ? tried : subnet.id);
    launch->wants_ipv6 =
        g_strcmp0(own->primary_ipv6, "enabled") == 0 ||
        (own->primary_ipv6 == NULL && subnet.is_ipv6 && mp->scope.cluster->vpc_ipv6);
    return state;
}

static verdict launch_instance(const aws_machine_pass *mp, const ec2_instance **instance)
{
    aws_machine *own = mp->own;
    const aws_instance_spec *spec = &own->instance;
    const char *first_uid = meta_annotation(&own->meta, ANNOTATION_ORIGINAL_UID);
    ec2_launch launch = {own, .tags = machine_tags(mp),
                         .token = first_uid ? first_uid : own->meta.uid};
    bootstrap_data data;
    verdict state = bootstrap_data_of(mp->p, own->meta.namespace, &mp->owner->spec, &data);
    state = either(state, resolve_launch(&mp->scope, spec, spec->type, mp->owner->spec.version,
                                         &launch.facts));
    state = either(state, resolve_security_groups(&mp->scope, spec, own->group_overrides,
                                                  &launch.facts.security_groups));
    state = either(state, choose_subnet(mp, &launch));
    if (is_settled(state))
        state = prepare_user_data(mp, &data, &launch);
    if (!is_settled(state))
        return state;
    if (launch.user_data_length > LONGEST_USER_DATA)
        return verdict_failed(mp->p, INVALID,
                              "the user data is %zu bytes, and EC2 takes at most %d",
                              launch.user_data_length, LONGEST_USER_DATA);

    meta_set_annotation(&own->meta, ANNOTATION_AWS_LAUNCH, launch.subnet_id);
    pass_checkpoint(mp->p);
    state = ec2_run(&mp->scope.aws, &launch, instance);
    if (!is_settled(state) && !aws_is_under_way(state))
        state.reason = "InstanceProvisionFailed";
    return state;
}

verdict machine_provide(const aws_machine_pass *mp, const ec2_instance **instance)
{
    if (meta_label(&mp->owner->meta, LABEL_CONTROL_PLANE) != NULL)
        return verdict_failed(mp->p, INVALID, "drover launches only workers, not control planes");
    verdict state = machine_search(mp, instance);
    if (*instance == NULL)
        state = either(state, adopt_stray(mp, instance));
    return is_settled(state) && *instance == NULL ? launch_instance(mp, instance) : state;
}
