/* Which members go first, and which zones new ones go to. */
#include "rollout/internal.h"

typedef enum {
    RANK_MARKED,
    RANK_NOT_MADE,
    RANK_UNHEALTHY,
    RANK_NOT_READY,
    RANK_NOT_AVAILABLE,
    RANK_SERVING,
    RANK_PROTECTED,
    RANK_DEFERRED,
} rank;

/* The lowest goes first, by `need`, then by the fullest zone, then by `order`. */
typedef struct {
    const rollout_member *member;
    gint64 need, order;
    bool is_put_off; /* It must go in the end, and its drain is blocked. That outranks `order`. */
    int taken;       /* Of the machines that it stands for. */
} candidate;

typedef struct {
    const char *name;
    int population;
    int renewed; /* Its up-to-date members, and those that the victims so far make room for. */
    size_t count;
    candidate heap[];
} zone;

static rank rank_of(const rollout_member *member)
{
    if (member->marked)
        return RANK_MARKED;
    if (member->name == NULL)
        return RANK_NOT_MADE;
    if (member->protected && !member->urgent)
        return RANK_PROTECTED;
    if (member->available)
        return RANK_SERVING;
    if (member->ready)
        return RANK_NOT_AVAILABLE;
    return member->unhealthy ? RANK_UNHEALTHY : RANK_NOT_READY;
}

static candidate candidate_of(const decider *d, const rollout_member *member)
{
    const rollout_input *in = d->in;
    /* Of members that do not serve, a later revision is the likelier never to have worked. */
    gint64 revision =
        member->available ? member->revision_number : -(gint64)member->revision_number;
    /* `need` packs three keys: the rank, then urgent, outdated and up to date in that order, then
     * the revision. */
    member_class class = class_of(d, member);
    gint64 tier = (is_deferred(d, member) ? RANK_DEFERRED : rank_of(member)) * 3 +
                  (class != URGENT) + (class == UP_TO_DATE);
    candidate made = {.member = member,
                      .need = tier * G_MAXUINT32 + revision,
                      .is_put_off = member->blocked && is_to_replace(d, member)};
    /* Of those that wait out minReadySeconds, an old one has served and only flickered. */
    bool is_waiting = rank_of(member) == RANK_NOT_AVAILABLE;
    if (!is_waiting && (in->order == DELETE_OLDEST || rollout_is_expired(in, member, in->now)))
        made.order = member->created;
    else if (is_waiting || in->order == DELETE_NEWEST)
        made.order = -member->created;
    return made;
}

static bool goes_before(const candidate *a, const candidate *b)
{
    if (a->need != b->need)
        return a->need < b->need;
    if (a->is_put_off != b->is_put_off)
        return b->is_put_off;
    if (a->order != b->order)
        return a->order < b->order;
    if (a->member->blocked != b->member->blocked)
        return b->member->blocked;
    return g_strcmp0(a->member->name, b->member->name) < 0;
}

/* A heap, as most decisions take one member of thousands. */
static void sift_down(zone *z, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < z->count; at = child) {
        child += child + 1 < z->count && goes_before(&z->heap[child + 1], &z->heap[child]);
        if (!goes_before(&z->heap[child], &z->heap[at]))
            return;
        candidate parent = z->heap[at];
        z->heap[at] = z->heap[child];
        z->heap[child] = parent;
    }
}

/* The member's zone, which is added if it is new. Without spread, all members are in one zone. */
static zone *zone_of(const decider *d, GPtrArray *zones, const rollout_member *member)
{
    const char *name = d->in->policy.spread ? member->zone : NULL;
    array_each(zone, z, zones) {
        if (same_text(z->name, name))
            return z;
    }
    zone *added = g_malloc(sizeof(zone) + d->in->member_count * sizeof(candidate));
    /* A zone that is no longer listed is emptied first. */
    bool is_unlisted =
        d->in->zones != NULL && (name == NULL || !g_strv_contains(d->in->zones, name));
    *added = (zone){.name = name, .population = is_unlisted ? G_MAXINT / 2 : 0};
    g_ptr_array_add(zones, added);
    return added;
}

static bool is_ranked_by_health(const candidate *c)
{
    rank its = rank_of(c->member);
    return its != RANK_MARKED && its != RANK_PROTECTED;
}

/* A cloud launches into its emptiest zone, so room is made where up-to-date members are fewest.
 * Always taking from the fullest would leave the zones uneven when the rollout ends. */
static bool gives_before(const decider *d, const zone *a, const zone *b, bool cloud_refills)
{
    if (d->in->cloud_rebalances && a->population != b->population && is_ranked_by_health(a->heap) &&
        is_ranked_by_health(b->heap))
        return a->population > b->population;
    if (a->heap->need == b->heap->need && cloud_refills && a->renewed != b->renewed)
        return a->renewed < b->renewed;
    if (a->heap->need == b->heap->need && a->heap->is_put_off == b->heap->is_put_off &&
        a->population != b->population)
        return a->population > b->population;
    return goes_before(a->heap, b->heap);
}

static void list_removal(decider *d, const rollout_member *member)
{
    if (d->removed == NULL)
        d->removed = arena_list(d->memory);
    g_ptr_array_add(d->removed, (void *)member);
    d->out.remove = (const rollout_member **)d->removed->pdata;
    d->out.remove_count = d->removed->len;
}

void remove_member(decider *d, const rollout_member *member)
{
    list_removal(d, member);
    d->classes[member - d->in->members] = GOING;
}

void remove_victims(decider *d, member_class classes, int count)
{
    if (count <= 0)
        return;
    g_autoptr(GPtrArray) zones = g_ptr_array_new_with_free_func(g_free);
    each_member(each, d->in) {
        if ((class_of(d, each) & (classes | UP_TO_DATE)) == 0)
            continue;
        zone *z = zone_of(d, zones, each);
        z->population += weight_of(each);
        z->renewed += weight_of(each) * (class_of(d, each) == UP_TO_DATE);
        if ((class_of(d, each) & classes) != 0)
            z->heap[z->count++] = candidate_of(d, each);
    }
    array_each(zone, z, zones) {
        for (size_t at = z->count / 2; at-- > 0;)
            sift_down(z, at);
    }
    bool cloud_refills =
        classes == TO_REPLACE && d->in->zones == NULL && d->in->mode == ROLLOUT_ROLLING;
    for (; count > 0; count--) {
        zone *best = NULL;
        array_each(zone, z, zones) {
            if (z->count > 0 && (best == NULL || gives_before(d, z, best, cloud_refills)))
                best = z;
        }
        if (best == NULL)
            return;
        best->population--;
        best->renewed++;
        if (++best->heap->taken < weight_of(best->heap->member)) {
            list_removal(d, best->heap->member);
            continue;
        }
        remove_member(d, best->heap->member);
        best->heap[0] = best->heap[--best->count];
        sift_down(best, 0);
    }
}

void choose_zones(decider *d)
{
    const char *const *zones = d->in->zones;
    if (!d->in->policy.spread || zones == NULL || zones[0] == NULL || d->out.add == 0)
        return;
    guint count = g_strv_length((char **)zones);
    int *populations = arena_array(d->memory, int, count);
    each_member(each, d->in) {
        bool stays =
            class_of(d, each) == UP_TO_DATE || (class_of(d, each) != GOING && is_deferred(d, each));
        for (guint i = 0; i < count && stays; i++)
            populations[i] += weight_of(each) * same_text(zones[i], each->zone);
    }
    for (const char *const *each = d->in->neighbours; each != NULL && *each != NULL; each++) {
        for (guint i = 0; i < count; i++)
            populations[i] += same_text(zones[i], *each);
    }
    d->out.add_zones = arena_array(d->memory, const char *, (size_t)d->out.add);
    for (int added = 0; added < d->out.add; added++) {
        guint emptiest = 0;
        for (guint i = 1; i < count; i++)
            emptiest = populations[i] < populations[emptiest] ? i : emptiest;
        populations[emptiest]++;
        d->out.add_zones[added] = zones[emptiest];
    }
}
