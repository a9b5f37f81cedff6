#include "providers/aws/controllers/subnets.h"

#include "providers/aws/client/catalogue.h"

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

/* Adds the zone's subnets of that `type`. With no `type` it adds the private ones, and any others
 * that are `in_use`. */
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
