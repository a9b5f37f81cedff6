#include "providers/aws/controllers/resolved_references.h"

#include "api/names.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/controllers/image.h"

#define INVALID "InvalidConfiguration"

reconcile_result resolve_security_groups(const aws_scope *scope, const aws_instance_spec *spec,
                                         const json_t *overrides, json_t **groups)
{
    const char *const roles[] = {"node", scope->is_eks ? "node-eks-additional" : "lb"};
    reconcile_result state = result_settled();
    *groups = arena_tree(ctx_arena(scope->ctx), json_object());
    /* An imported pool lists all the groups that it has. */
    for (size_t i = 0; i < G_N_ELEMENTS(roles) && !is_imported(scope->obj); i++) {
        const char *id = nonempty_or(tree_string(overrides, roles[i]),
                                     aws_cluster_group(scope->cluster, roles[i]));
        bool has_provider = scope->cluster->groups != NULL &&
                            meta_annotation(&scope->cluster->meta, ANNOTATION_MANAGED_BY) == NULL;
        if (id != NULL)
            json_object_set_new(*groups, id, json_object());
        else if (has_provider)
            state = result_waiting(scope->ctx, "WaitingForClusterInfrastructure",
                                   "the cluster has no %s security group yet", roles[i]);
    }
    tree_each(entry, spec->security_groups) {
        aws_reference group = aws_reference_of(entry);
        if (group.id != NULL)
            json_object_set_new(*groups, group.id, json_object());
        else if (group.filters != NULL)
            state = first_unsettled(state,
                                    ec2_find_security_groups(&scope->aws, group.filters, *groups));
    }
    return state;
}

reconcile_result add_eks_security_group(const aws_scope *scope, const aws_instance_spec *spec,
                                        const machine_spec *its_machine, const json_t *named,
                                        json_t *groups)
{
    bool is_needed = joins_eks_natively(scope, spec, its_machine) ||
                     (scope->is_eks && json_object_size(named) == 0);
    if (!is_needed || aws_cluster_group(scope->cluster, "node") != NULL)
        return result_settled();
    eks_cluster cluster = {0};
    reconcile_result state = scope_describe_eks(scope, &cluster);
    json_object_set_new(groups, cluster.security_group, json_object());
    return state;
}

reconcile_result refuse_without_groups(const aws_scope *scope)
{
    return result_failed(scope->ctx, INVALID,
                         "its instances would have no security group: set "
                         "spec.network.securityGroupOverrides.node of %s %s",
                         scope->cluster->meta.kind->name, scope->cluster->meta.name);
}

reconcile_result check_architectures(const aws_scope *scope, const json_t *types)
{
    const char *by_is_arm[2] = {0};
    tree_each(name, json_array_size(types) > 1 ? types : NULL) {
        ec2_type type;
        if (is_settled(ec2_describe_type(&scope->aws, json_string_value(name), &type)))
            by_is_arm[type.is_arm] = json_string_value(name);
    }
    if (by_is_arm[false] == NULL || by_is_arm[true] == NULL)
        return result_settled();
    return result_failed(scope->ctx, INVALID,
                         "one image cannot serve both %s, which is x86_64, and %s, which is arm64",
                         by_is_arm[false], by_is_arm[true]);
}

static reconcile_result resolve_root(const aws_scope *scope, aws_volume wanted, launch_facts *facts)
{
    ec2_root root = {0};
    reconcile_result state = ec2_describe_root(&scope->aws, facts->image_id, &root);
    facts->root_device = nonempty_or(wanted.device, root.device);
    if (!is_settled(state))
        return state;
    if (facts->root_device == NULL)
        return result_failed(scope->ctx, "ImageNotFound", "%s has no image %s", scope->aws.region,
                             facts->image_id);
    if (root.device != NULL && !g_str_equal(root.device, facts->root_device))
        return result_failed(scope->ctx, INVALID,
                             "rootVolume.deviceName must be %s, as in image %s", root.device,
                             facts->image_id);
    if (wanted.size < root.size)
        return result_failed(scope->ctx, INVALID,
                             "rootVolume.size must be at least the %d of image %s", root.size,
                             facts->image_id);
    return state;
}

reconcile_result resolve_launch(const aws_scope *scope, const aws_instance_spec *spec,
                                const char *sized_like, const machine_spec *its_machine,
                                launch_facts *facts)
{
    facts->ssh_key = spec->ssh_key != NULL ? spec->ssh_key : scope->cluster->ssh_key;
    reconcile_result state =
        resolve_image(scope, (image_request){spec, sized_like, its_machine}, &facts->image_id);
    if (is_settled(state) && spec->root_volume != NULL)
        state = resolve_root(scope, aws_volume_of(spec->root_volume), facts);
    return state;
}

reconcile_result resolve_machine_launch(const aws_scope *scope, const aws_machine *obj,
                                        const machine_spec *its_machine, launch_facts *facts)
{
    const aws_instance_spec *spec = &obj->instance;
    reconcile_result state = resolve_launch(scope, spec, spec->type, its_machine, facts);
    state = first_unsettled(
        state, resolve_security_groups(scope, spec, obj->group_overrides, &facts->security_groups));
    if (!is_settled(state) || json_array_size(obj->interfaces) > 0)
        return state;
    json_t *groups = facts->security_groups;
    if (tree_get(obj->group_overrides, "node") == NULL)
        state = add_eks_security_group(scope, spec, its_machine, groups, groups);
    return is_settled(state) && json_object_size(groups) == 0 ? refuse_without_groups(scope)
                                                              : state;
}

/* A cluster that is only described may leave its subnets' zones out. */
static reconcile_result fill_zones(const aws_scope *scope, subnet_list subnets)
{
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < subnets.count; i++) {
        if (subnets.items[i].zone == NULL)
            json_array_append_new(ids, json_string(subnets.items[i].id));
    }
    if (json_array_size(ids) == 0)
        return result_settled();
    subnet_list found;
    reconcile_result state = ec2_find_subnets(&scope->aws, NULL, ids, NULL, &found);
    for (size_t i = 0; i < subnets.count; i++) {
        for (size_t j = 0; j < found.count; j++) {
            if (g_str_equal(subnets.items[i].id, found.items[j].id))
                subnets.items[i].zone = found.items[j].zone;
        }
    }
    return state;
}

static subnet_list cluster_subnets(const aws_scope *scope)
{
    const json_t *entries = scope->cluster->subnets;
    subnet_list subnets = {
        arena_array(ctx_arena(scope->ctx), aws_subnet, json_array_size(entries))};
    tree_each(entry, entries) {
        aws_subnet subnet = aws_subnet_of(entry);
        if (subnet.id != NULL && g_str_has_prefix(subnet.id, "subnet-"))
            subnets.items[subnets.count++] = subnet;
    }
    return subnets;
}

/* `type` is "public", "private", or anything else for both. `zone` may be NULL. */
static bool suits(const aws_subnet *subnet, const char *type, const char *zone)
{
    bool is_public = g_strcmp0(type, "public") == 0, is_private = g_strcmp0(type, "private") == 0;
    if (subnet->is_edge || (zone != NULL && g_strcmp0(subnet->zone, zone) != 0))
        return false;
    return !(is_public || is_private) || (subnet->is_public == is_public && !subnet->is_for_pods);
}

static reconcile_result no_subnet(const aws_scope *scope, const char *type, const char *zone)
{
    bool is_narrow = type != NULL && !g_str_equal(type, "all");
    return result_failed(scope->ctx, "SubnetNotFound",
                         "spec.network.subnets of %s %s has no %s subnet%s%s",
                         scope->cluster->meta.kind->name, scope->cluster->meta.name,
                         is_narrow ? type : "usable", zone ? " in " : "", zone ? zone : "");
}

static reconcile_result add_suitable(const aws_scope *scope, subnet_list subnets, const char *type,
                                     const char *zone, json_t *ids)
{
    size_t before = json_array_size(ids);
    for (size_t i = 0; i < subnets.count; i++) {
        if (suits(&subnets.items[i], type, zone))
            json_array_append_new(ids, json_string(subnets.items[i].id));
    }
    return json_array_size(ids) > before ? result_settled() : no_subnet(scope, type, zone);
}

/* With no `type` a zone adds its private subnets, and a group keeps any others that it has there.
 */
static reconcile_result add_of_zone(const aws_scope *scope, subnet_list subnets, const char *type,
                                    const char *zone, const json_t *in_use, json_t *ids)
{
    size_t before = json_array_size(ids);
    for (size_t i = 0; i < subnets.count && type == NULL; i++) {
        const aws_subnet *each = &subnets.items[i];
        if (tree_contains(in_use, each->id) && suits(each, "all", zone) &&
            !suits(each, "private", zone))
            json_array_append_new(ids, json_string(each->id));
    }
    reconcile_result state = add_suitable(scope, subnets, nonempty_or(type, "private"), zone, ids);
    return json_array_size(ids) > before ? result_settled() : state;
}

/* The filters of all entries make one search. */
static reconcile_result add_listed(const aws_scope *scope, const json_t *references, json_t *ids)
{
    json_auto_t *filters = json_array();
    tree_each(entry, references) {
        json_array_append_new(ids, json_string(aws_reference_of(entry).id));
        json_array_extend(filters, aws_reference_of(entry).filters);
    }
    subnet_list found = {0};
    reconcile_result state = json_array_size(filters) > 0
                                 ? ec2_find_subnets(&scope->aws, filters, NULL, NULL, &found)
                                 : result_settled();
    for (size_t i = 0; i < found.count; i++) {
        if (!found.items[i].is_for_pods)
            json_array_append_new(ids, json_string(found.items[i].id));
    }
    if (is_settled(state) && json_array_size(ids) == 0)
        return result_failed(scope->ctx, "SubnetNotFound",
                             "no subnet matches all filters of spec.subnets");
    return state;
}

reconcile_result resolve_pool_subnets(const aws_scope *scope, const aws_machine_pool *pool,
                                      const json_t *failure_domains, const json_t *in_use,
                                      json_t **ids)
{
    if (json_array_size(pool->subnets) == 0)
        return resolve_zone_subnets(scope, pool->zones, pool->subnet_type, failure_domains, in_use,
                                    ids);
    *ids = arena_tree(ctx_arena(scope->ctx), json_array());
    return add_listed(scope, pool->subnets, *ids);
}

reconcile_result resolve_zone_subnets(const aws_scope *scope, const json_t *zones, const char *type,
                                      const json_t *failure_domains, const json_t *in_use,
                                      json_t **ids)
{
    *ids = arena_tree(ctx_arena(scope->ctx), json_array());
    zones = json_array_size(zones) > 0 ? zones : failure_domains;
    subnet_list subnets = cluster_subnets(scope);
    if (json_array_size(zones) == 0)
        return add_suitable(scope, subnets, "private", NULL, *ids);
    reconcile_result state = fill_zones(scope, subnets);
    tree_each(zone, zones)
        state = first_unsettled(
            state, add_of_zone(scope, subnets, type, json_string_value(zone), in_use, *ids));
    return state;
}

static reconcile_result named_subnet(const aws_scope *scope, aws_reference named, const char *zone,
                                     aws_subnet *subnet)
{
    json_auto_t *ids = json_pack("[s*]", named.id);
    subnet_list found, known = cluster_subnets(scope);
    reconcile_result state =
        ec2_find_subnets(&scope->aws, named.filters, ids, scope->cluster->vpc_id, &found);
    for (size_t i = 0; i < found.count; i++) {
        *subnet = found.items[i];
        if ((subnet->is_for_pods && named.id == NULL) ||
            (zone && g_strcmp0(subnet->zone, zone) != 0))
            continue;
        for (size_t j = 0; j < known.count; j++)
            subnet->is_ipv6 |= known.items[j].is_ipv6 && g_str_equal(known.items[j].id, subnet->id);
        return state;
    }
    return first_unsettled(state, result_failed(scope->ctx, "SubnetNotFound",
                                                "spec.subnet matches no subnet%s%s",
                                                zone ? " in " : "", zone ? zone : ""));
}

reconcile_result resolve_machine_subnet(const aws_scope *scope, const aws_machine *obj,
                                        const char *zone, aws_subnet *subnet)
{
    aws_reference named = aws_reference_of(obj->subnet);
    zone = is_nonempty(zone) ? zone : NULL;
    if (named.id != NULL || named.filters != NULL)
        return named_subnet(scope, named, zone, subnet);

    const char *type = json_is_true(obj->public_ip) ? "public" : "private";
    subnet_list subnets = cluster_subnets(scope);
    reconcile_result state = zone != NULL ? fill_zones(scope, subnets) : result_settled();
    for (size_t i = 0; i < subnets.count; i++) {
        *subnet = subnets.items[i];
        if (suits(subnet, type, zone))
            return state;
    }
    return first_unsettled(state, no_subnet(scope, type, zone));
}

reconcile_result resolve_machine_zones(const aws_scope *scope, const aws_machine *spec,
                                       json_t *zones)
{
    aws_reference named = aws_reference_of(spec->subnet);
    if (named.id != NULL || json_array_size(spec->interfaces) > 0 ||
        is_nonempty(spec->placement_group) || is_nonempty(spec->host_id) ||
        is_nonempty(spec->instance.reservation_id))
        return result_settled();

    const char *type = json_is_true(spec->public_ip) ? "public" : "private";
    subnet_list subnets = cluster_subnets(scope);
    reconcile_result state =
        named.filters != NULL
            ? ec2_find_subnets(&scope->aws, named.filters, NULL, scope->cluster->vpc_id, &subnets)
            : fill_zones(scope, subnets);
    for (size_t i = 0; i < subnets.count; i++) {
        const aws_subnet *each = &subnets.items[i];
        bool is_usable = named.filters != NULL ? !each->is_for_pods : suits(each, type, NULL);
        if (is_usable && each->zone != NULL && !tree_contains(zones, each->zone))
            json_array_append_new(zones, json_string(each->zone));
    }
    return state;
}
