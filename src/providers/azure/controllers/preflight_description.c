/* Describes scale sets and deployments for the preflight, from what would be written to Azure. */
#include "providers/azure/controllers/preflight.h"
#include "providers/azure/controllers/scale_set_scope.h"

static const record_field launch_fields[] = {
    NESTED(azure_launch, credentials, "credentials", &azure_credentials_record),
    FIELD(azure_launch, tenant, "tenant"),
    FIELD(azure_launch, subscription, "subscription"),
    FIELD(azure_launch, location, "location"),
    FIELD(azure_launch, object, "object"),
    FIELD(azure_launch, refusal, "refusal"),
    FIELD(azure_launch, exists, "exists"),
    FIELD(azure_launch, size_name, "sizeName"),
    FIELD(azure_launch, size_field, "sizeField"),
    NESTED(azure_launch, size, "size", &azure_size_record),
    NESTED(azure_launch, former_size, "formerSize", &azure_size_record),
    FIELD(azure_launch, is_spot, "isSpot"),
    FIELD(azure_launch, may_restart, "mayRestart"),
    FIELD(azure_launch, image, "image"),
    FIELD(azure_launch, image_field, "imageField"),
    FIELD(azure_launch, is_image_new, "isImageNew"),
    FIELD(azure_launch, subnets, "subnets"),
    FIELD(azure_launch, former_subnets, "formerSubnets"),
    FIELD(azure_launch, subnet_field, "subnetField"),
    FIELD(azure_launch, actions, "actions"),
};
const record_type azure_launch_record = RECORD_TYPE(azure_launch, launch_fields);

azure_launch azure_launch_of(reconcile_context *ctx, const azure_target *target,
                             const char *location, const char *size, const char *former_size)
{
    arena *memory = ctx_arena(ctx);
    const object_meta *obj = ctx_object(ctx);
    azure_launch launch = {
        .credentials = target->credentials,
        .tenant = target->tenant,
        .subscription = target->at.subscription,
        .location = location,
        .object = arena_text(memory, object_title(obj->kind, obj->namespace, obj->name)),
        .size_name = size,
        .subnets = arena_tree(memory, json_object()),
        .former_subnets = arena_tree(memory, json_object()),
        .actions = arena_tree(memory, json_array()),
    };
    if (location != NULL && size != NULL)
        azure_find_size(ctx, target, location, size, true, &launch.size);
    if (location != NULL && former_size != NULL)
        azure_find_size(ctx, target, location, former_size, true, &launch.former_size);
    return launch;
}

static void count_addresses(const json_t *body, json_t *by_subnet)
{
    tree_each(interface, tree_get(body, INTERFACES)) {
        tree_each(address, tree_get(interface, ADDRESSES)) {
            const char *id = tree_string(address, "properties.subnet.id");
            if (id != NULL && !azure_is_ipv6(address))
                json_object_set_new(
                    by_subnet, id,
                    json_integer(json_integer_value(json_object_get(by_subnet, id)) + 1));
        }
    }
}

/* Writing the model needs a permission on each resource that the model names. Writing only the
 * capacity needs none of these. */
static void add_linked_actions(const vm_settings *s, bool has_principal, azure_need need,
                               const azure_launch *launch)
{
    const azure_vm_identity *identity = s->identity;
    tree_each_member(id, count, launch->subnets)
        azure_add_action(launch->actions, need, AZURE_JOIN_SUBNET, id, id);
    tree_each(id, azure_user_identities(ctx_arena(s->ctx), identity))
        azure_add_action(launch->actions, need,
                         "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action",
                         json_string_value(id), json_string_value(id));
    if (g_strcmp0(identity->type, "SystemAssigned") == 0 && !has_principal &&
        !is_nonempty(identity->role_scope))
        azure_add_action(launch->actions, need, "Microsoft.Authorization/roleAssignments/write",
                         s->target->id, NULL);
}

static const char *refusal_in(reconcile_result state)
{
    return state.state == RESULT_FAILED && state.cause == CAUSE_OTHER ? state.message : NULL;
}

static void add_set_actions(const scale_set_scope *s, const azure_launch *launch)
{
    const char *id = s->target.id, *existing = launch->exists ? id : NULL;
    azure_add_action(launch->actions, launch->exists ? NEEDED_TO_LAUNCH : NEEDED_TO_CHANGE,
                     "Microsoft.Compute/virtualMachineScaleSets/write", id, existing);
    if (s->target.at.flexible)
        azure_add_action(launch->actions, NEEDED_TO_END, "Microsoft.Compute/virtualMachines/delete",
                         id, NULL);
    else
        azure_add_action(launch->actions, NEEDED_TO_END,
                         "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/delete", id,
                         existing);
}

json_t *scale_set_describe_launch(scale_set_scope *s)
{
    const azure_template *template = &s->obj->template;
    azure_launch launch =
        azure_launch_of(s->ctx, &s->target, s->obj->location, template->size, s->set.size);
    launch.exists = s->set.resource != NULL;
    launch.is_spot = template->spot != NULL;
    launch.size_field = "spec.template.vmSize";
    launch.image_field = "spec.template.image";
    launch.subnet_field = "spec.template.networkInterfaces";
    add_set_actions(s, &launch);

    bool is_written = g_strcmp0(s->pool->group.revision, s->wanted.id) != 0;
    json_t *model = NULL;
    reconcile_result state = s->resolved;
    if (is_settled(state))
        state = scale_set_model_of(s, &s->wanted, is_written, &model);
    launch.refusal = refusal_in(state);
    if (is_settled(state)) {
        json_auto_t *changes = json_array();
        scale_set_compare(&s->set, model, changes);
        launch.image = tree_get(model, IMAGE);
        launch.is_image_new = tree_find(changes, "name", "image") != NULL;
        count_addresses(model, launch.subnets);
        count_addresses(s->set.resource, launch.former_subnets);
    }
    if (is_settled(state) && is_written)
        add_linked_actions(&s->settings, s->set.principal != NULL, NEEDED_TO_CHANGE, &launch);
    return arena_tree(ctx_arena(s->ctx), record_to_tree(&azure_launch_record, &launch));
}

/* The body of its virtual machines, laid out as a scale set's. NULL unless `state` is settled. */
static json_t *body_of(const vm_settings *s, const char *version, json_t *zones,
                       reconcile_result *state)
{
    vm_profile profile = azure_machine_profile(s);
    profile.template_path = "spec.template.spec";
    profile.zones = zones;
    *state = azure_machine_image(s, version, &profile.image);
    *state = first_unsettled(*state, azure_fit_to_size(s->ctx, &profile));
    g_autoptr(GError) error = NULL;
    json_t *body =
        is_settled(*state) ? vm_profile_body(ctx_arena(s->ctx), &profile, PROFILE, &error) : NULL;
    if (error != NULL)
        *state = result_failed(s->ctx, "InvalidTemplate", "%s", error->message);
    return body;
}

static json_t *zones_of(arena *memory, const preflight_subject *subject, const char *named)
{
    json_t *zones = arena_tree(memory, json_array());
    for (size_t i = 0; i < subject->domain_count; i++)
        json_array_append_new(
            zones, json_string(nonempty_or(subject->domains[i], nonempty_or(named, NULL))));
    return zones;
}

json_t *azure_describe_deployment(reconcile_context *ctx, const preflight_subject *subject)
{
    arena *memory = ctx_arena(ctx);
    const azure_machine_template *template = subject->template, *former = subject->former_template;
    const char *version = subject->set->spec.template.spec.version;
    azure_target target;
    vm_settings settings;
    if (template->meta.kind != &azure_machine_template_kind ||
        !is_settled(azure_locate_machine(ctx, provider_clone(memory, &template->meta, "sample"),
                                         cluster_named(ctx, subject->set->spec.cluster_name),
                                         &template->spec, "sample", &target, &settings)))
        return NULL;
    azure_launch launch =
        azure_launch_of(ctx, &target, settings.location, template->spec.template.size,
                        former != NULL ? former->spec.template.size : NULL);
    launch.object = arena_text(
        memory, object_title(template->meta.kind, template->meta.namespace, template->meta.name));
    launch.exists = true; /* Nothing is made for a deployment but its machines. */
    launch.is_spot = template->spec.template.spot != NULL;
    launch.size_field = "spec.template.spec.vmSize";
    launch.image_field = "spec.template.spec.image";
    launch.subnet_field = "spec.template.spec.networkInterfaces";
    azure_add_action(launch.actions, NEEDED_TO_LAUNCH, "Microsoft.Compute/virtualMachines/write",
                     target.id, NULL);
    azure_add_action(launch.actions, NEEDED_TO_END, "Microsoft.Compute/virtualMachines/delete",
                     target.id, NULL);

    reconcile_result state;
    const json_t *body =
        body_of(&settings, version, zones_of(memory, subject, template->spec.zone), &state);
    launch.refusal = refusal_in(state);
    launch.image = tree_get(body, IMAGE);
    launch.is_image_new = true;
    count_addresses(body, launch.subnets);
    add_linked_actions(&settings, false, NEEDED_TO_LAUNCH, &launch);
    if (former != NULL) {
        settings.template = &former->spec.template;
        count_addresses(body_of(&settings, version, NULL, &state), launch.former_subnets);
    }
    return arena_tree(memory, record_to_tree(&azure_launch_record, &launch));
}
