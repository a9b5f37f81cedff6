#include "api/scheduling/resources.h"

#include <string.h>

#define LARGEST_AMOUNT 1e30

static double multiplier_of(const char *suffix)
{
    static const char prefixes[] = "KMGTPE";
    static const struct {
        const char *suffix;
        double multiplier;
    } small[] = {{"n", 1e-6}, {"u", 1e-3}, {"m", 1}, {"", 1e3}, {"k", 1e6}};
    for (size_t i = 0; i < G_N_ELEMENTS(small); i++) {
        if (g_str_equal(suffix, small[i].suffix))
            return small[i].multiplier;
    }
    const char *prefix = strchr(prefixes, *suffix);
    bool is_binary = g_str_equal(suffix + 1, "i");
    if (prefix == NULL || !(is_binary || suffix[1] == '\0'))
        return 0;
    double multiplier = 1e3;
    for (const char *at = prefixes; at <= prefix; at++)
        multiplier *= is_binary ? 1024 : 1000;
    return multiplier;
}

double quantity_thousandths(const json_t *quantity)
{
    double amount = json_number_value(quantity) * 1e3;
    if (json_is_string(quantity)) {
        char *suffix = NULL;
        amount = g_ascii_strtod(json_string_value(quantity), &suffix);
        amount *= multiplier_of(suffix);
    }
    if (!(amount > 0))
        return 0;
    /* Whole numbers add up exactly. */
    return amount < (double)G_MAXINT64 ? (double)(gint64)(amount + 0.5)
                                       : MIN(amount, LARGEST_AMOUNT);
}

double resource_amount(const json_t *list, const char *name)
{
    return json_real_value(json_object_get(list, name));
}

static void set_amount(json_t *list, const char *name, double amount)
{
    json_object_set_new(list, name, json_real(amount));
}

void resources_add(json_t *list, const json_t *other, double factor)
{
    tree_each_member(name, amount, list != NULL ? other : NULL)
        set_amount(list, name, resource_amount(list, name) + factor * json_real_value(amount));
}

static void add_quantities(json_t *list, const json_t *quantities)
{
    tree_each_member(name, quantity, quantities)
        set_amount(list, name, resource_amount(list, name) + quantity_thousandths(quantity));
}

static void raise_to(json_t *list, const json_t *least)
{
    tree_each_member(name, amount, least)
        set_amount(list, name, MAX(resource_amount(list, name), json_real_value(amount)));
}

/* Init containers run one at a time, each beside the sidecars that were started before it. */
json_t *pod_requests(const object_meta *pod)
{
    const json_t *spec = tree_get(pod->tree, "spec");
    json_t *total = json_object();
    json_auto_t *while_starting = json_object();
    tree_each(container, tree_get(spec, "initContainers")) {
        const json_t *requests = tree_get(container, "resources.requests");
        json_auto_t *meanwhile = json_copy(total);
        add_quantities(meanwhile, requests);
        raise_to(while_starting, meanwhile);
        if (tree_is(container, "restartPolicy", "Always"))
            add_quantities(total, requests);
    }
    tree_each(container, tree_get(spec, "containers"))
        add_quantities(total, tree_get(container, "resources.requests"));
    raise_to(total, while_starting);
    tree_each_member(name, quantity, tree_get(spec, "resources.requests"))
        set_amount(total, name, quantity_thousandths(quantity));
    add_quantities(total, tree_get(spec, "overhead"));
    set_amount(total, "pods", 1e3);
    return total;
}

json_t *node_allocatable(const object_meta *node)
{
    const json_t *quantities = tree_get(node->tree, "status.allocatable");
    json_t *list = json_object_size(quantities) > 0 ? json_object() : NULL;
    add_quantities(list, quantities);
    return list;
}

const char *resources_lacking(const json_t *available, const json_t *requests)
{
    tree_each_member(name, amount, available != NULL ? requests : NULL) {
        if (json_real_value(amount) > MAX(resource_amount(available, name), 0))
            return name;
    }
    return NULL;
}
