/* Tells a plan how a pool's group and launch template differ from its spec. */
#include "providers/aws/controllers/pool.h"

static const char *text_of(reconcile_context *ctx, const json_t *value)
{
    return json_is_string(value) ? json_string_value(value)
                                 : arena_text(ctx_arena(ctx), tree_dump_sorted(value));
}

void aws_observe_trees(reconcile_context *ctx, drift kind, const json_t *in_cloud,
                       const json_t *in_files)
{
    arena *memory = ctx_arena(ctx);
    if (json_is_object(in_cloud) || json_is_object(in_files)) {
        tree_each(key,
                  arena_tree(memory, tree_sorted_keys(tags_merged(memory, in_cloud, in_files)))) {
            const char *name = json_string_value(key);
            drift inner = kind;
            inner.what = arena_printf(memory, "%s %s", kind.what, name);
            aws_observe_trees(ctx, inner, json_object_get(in_cloud, name),
                              json_object_get(in_files, name));
        }
        return;
    }
    kind.in_cloud = text_of(ctx, in_cloud);
    kind.in_files = text_of(ctx, in_files);
    observe_drift(ctx, kind);
}

static void observe_settings(const asg_scope *asg)
{
    static const struct {
        const char *parameter;
        drift kind;
    } settings[] = {
        {"MinSize", {"minimum size", .path = "spec.minSize"}},
        {"MaxSize", {"maximum size", .path = "spec.maxSize"}},
        {"DefaultCooldown", {"cool-down", .path = "spec.defaultCoolDown"}},
        {"DefaultInstanceWarmup", {"instance warm-up", .path = "spec.defaultInstanceWarmup"}},
        {"CapacityRebalance", {"capacity rebalance", .path = "spec.capacityRebalance"}},
        {"VPCZoneIdentifier", {"subnets"}},
        {"MixedInstancesPolicy", {"mixed instances policy", .path = "spec.mixedInstancesPolicy"}},
    };
    asg_settings wanted = asg->wanted;

    /* A bound that has given way to a rollout's capacity is no drift. */
    if (wanted.min_size != MIN(asg->obj->min_size, asg->group->units.desired))
        wanted.min_size = asg->obj->min_size;
    if (wanted.max_size != MAX(asg->obj->max_size, asg->group->units.desired))
        wanted.max_size = asg->obj->max_size;
    asg_difference differing = asg_compare(asg->ctx, asg->group, &wanted);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        aws_observe_trees(asg->ctx, settings[i].kind,
                          tree_get(differing.present, settings[i].parameter),
                          tree_get(differing.wanted, settings[i].parameter));
}

/* Reports the names that only one of two arrays has, other than `ignored`. */
static void observe_names(reconcile_context *ctx, drift kind, const json_t *in_cloud,
                          const json_t *in_files, const char *ignored)
{
    tree_each(each, in_cloud) {
        if (!tree_contains(in_files, json_string_value(each)) && !tree_is(each, "", ignored))
            aws_observe_trees(ctx, kind, each, NULL);
    }
    tree_each(each, in_files) {
        if (!tree_contains(in_cloud, json_string_value(each)))
            aws_observe_trees(ctx, kind, NULL, each);
    }
}

/* The drain hook is part of an adoption, and no drift. */
static void observe_hooks(const asg_scope *asg, bool adopts)
{
    json_t *present = NULL, *wanted = arena_tree(ctx_arena(asg->ctx), json_array());
    if (!is_settled(asg_list_hooks(&asg->scope.aws, asg->group, &present)))
        return;
    if (!adopts || tree_contains(present, AWS_DRAIN_HOOK))
        json_array_append_new(wanted, json_string(AWS_DRAIN_HOOK));
    tree_each(entry, asg->obj->hooks)
        json_array_append_new(wanted, json_string(aws_hook_of(entry).name));
    observe_names(asg->ctx, (drift){"lifecycle hook", .path = "spec.lifecycleHooks"},
                  asg_managed_hooks(asg, present), wanted, AWS_READY_HOOK);
}

/* Only a tag that drover has set, and still wants so, can drift. */
void aws_observe_tags(const aws_scope *scope, const json_t *own_tags, const json_t *in_cloud)
{
    arena *memory = ctx_arena(scope->ctx);
    const json_t *applied = state_annotation_read(memory, scope->obj, ANNOTATION_AWS_TAGS);
    tree_each_member(key, value, scope_extra_tags(scope, own_tags)) {
        if (tree_equal(value, json_object_get(applied, key)))
            aws_observe_trees(
                scope->ctx,
                (drift){arena_printf(memory, "tag %s", key), .path = "spec.additionalTags"},
                json_object_get(in_cloud, key), value);
    }
}

void aws_observe_template(reconcile_context *ctx, const version_range *launched,
                          const template_content *content)
{
    arena *memory = ctx_arena(ctx);
    if (g_str_equal(launched->revision, template_revision(ctx, content)))
        return;
    json_t *present = tags_merged(memory, launched->settings, NULL);
    json_t *wanted = arena_tree(memory, template_settings(content));
    aws_observe_trees(ctx, (drift){"image"}, tree_get(launched->settings, "ImageId"),
                      arena_tree(memory, json_string(content->facts.image_id)));
    for (const char *const *key = (const char *const[]){"ImageId", "Tags", NULL}; *key != NULL;
         key++) {
        json_object_del(present, *key);
        json_object_del(wanted, *key);
    }
    aws_observe_trees(ctx, (drift){"launch template"}, present, wanted);
}

void asg_observe(const asg_scope *asg, group_observation *seen)
{
    const aws_machine_pool *obj = asg->obj;
    const char *first_override = json_string_value(json_array_get(asg->wanted.instance_types, 0));
    seen->size_after =
        scope_machine_size(&asg->scope, nonempty_or(first_override, obj->instance.type));
    if (!is_nonempty(obj->instance.image_id))
        seen->image = tree_string(asg->pool->target.resolved, "image");
    if (asg->group == NULL)
        return;
    seen->size_before = asg->group->member_count > 0
                            ? scope_machine_size(&asg->scope, asg->group->members[0].type)
                            : seen->size_after;
    seen->adopts = scope_claim(&asg->scope, asg->group->tags, obj->meta.name) != CLAIM_OURS;

    json_t *suspended = arena_tree(ctx_arena(asg->ctx), aws_pool_suspended_processes(obj));
    if (json_array_size(asg->wanted.subnets) > 1 && !tree_contains(suspended, AWS_REBALANCING))
        seen->may_replace_more = asg_most_evened(asg);
    seen->may_replace_more += asg->group->warm; /* Those may have been made before a change. */
    observe_settings(asg);
    observe_names(asg->ctx, (drift){"suspended process", .path = "spec.suspendProcesses"},
                  asg->group->suspended, suspended, AWS_REBALANCING);
    observe_hooks(asg, seen->adopts);
    aws_observe_tags(&asg->scope, obj->tags, asg->group->tags);
}
