/* Which failure domain a set's next machine goes to, and which of its machines go first. */
#include <string.h>

#include "control/core/set.h"

static gint64 population(const placement *where, const char *domain)
{
    return domain != NULL ? json_integer_value(json_object_get(where->domains, domain)) : 0;
}

static void change_population(placement *where, const char *domain, int by)
{
    json_t *count = domain != NULL ? json_object_get(where->domains, domain) : NULL;
    json_integer_set(count, json_integer_value(count) + by);
}

placement placement_of(pass *p, const json_t *domains, summary_list machines)
{
    placement where = {
        .spreads = json_array_size(domains) > 0,
        .domains = arena_tree(pass_arena(p), json_object()),
    };
    if (!where.spreads)
        return where;
    tree_each(name, domains)
        json_object_set_new(where.domains, json_string_value(name), json_integer(0));
    list_each(each, machines)
        change_population(&where, traits_of(each)->failure_domain, !each->deleting);
    return where;
}

const char *placement_take(placement *where)
{
    const char *emptiest = NULL;
    tree_each_member(domain, count, where->domains) {
        if (emptiest == NULL || json_integer_value(count) < population(where, emptiest))
            emptiest = domain;
    }
    change_population(where, emptiest, 1);
    return emptiest;
}

typedef enum {
    RANK_MARKED,
    RANK_UNHEALTHY,
    RANK_UNAVAILABLE, /* A deployment counts on these going before any that serve. */
    RANK_SERVING,
} rank;

typedef struct {
    const summary *machine;
    rank rank;
    gint64 crowding; /* Its place in its failure domain, counted from the last to go. */
    instant age_key;
} candidate;

static rank rank_of(const machine_traits *traits)
{
    if (traits->marked)
        return RANK_MARKED;
    if (traits->available)
        return RANK_SERVING;
    return traits->unhealthy ? RANK_UNHEALTHY : RANK_UNAVAILABLE;
}

static int compare_candidates(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    if (first->crowding != second->crowding)
        return first->crowding > second->crowding ? -1 : 1;
    if (first->age_key != second->age_key)
        return first->age_key < second->age_key ? -1 : 1;
    return strcmp(first->machine->name, second->machine->name);
}

static instant age_key_of(const char *order, const summary *m)
{
    if (g_strcmp0(order, "Oldest") == 0)
        return m->created;
    return g_strcmp0(order, "Newest") == 0 ? -m->created : 0;
}

summary_list choose_victims(pass *p, const machine_set *set, placement *where,
                            summary_list machines, int count)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(candidate));
    list_each(each, machines) {
        rank its_rank = rank_of(traits_of(each));
        candidate entry = {each, its_rank, 0,
                           its_rank >= RANK_UNAVAILABLE ? age_key_of(set->spec.delete_order, each)
                                                        : 0};
        if (!each->deleting)
            g_array_append_val(candidates, entry);
    }
    g_array_sort(candidates, compare_candidates);

    /* Taking each domain's machines in that order, the one with the most left behind it goes next.
     * A machine in no listed domain goes before those. */
    for (guint i = 0; i < candidates->len && where->spreads; i++) {
        candidate *each = &g_array_index(candidates, candidate, i);
        const char *domain = traits_of(each->machine)->failure_domain;
        gint64 crowding = population(where, domain);
        each->crowding = crowding > 0 ? crowding : G_MAXINT;
        change_population(where, domain, -1);
    }
    g_array_sort(candidates, compare_candidates);

    summary_list victims = {arena_alloc(pass_arena(p), (size_t)count, sizeof(void *))};
    while (victims.count < MIN((size_t)count, candidates->len)) {
        victims.items[victims.count] = g_array_index(candidates, candidate, victims.count).machine;
        victims.count++;
    }
    return victims;
}
