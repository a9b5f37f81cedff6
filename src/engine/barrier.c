/* The write barrier: an object is not reconciled again until the cache shows its last writes. It
 * does for every controller what expectations do for Kubernetes' ReplicaSet controller. */
#include "engine/internal.h"

struct barrier {
    engine *engine;
    effect_batch *held;
    expectation expected;
};

static watch_key object_watch_key(const expectation *expected)
{
    return informer_watch_key(expected->informer, INDEX_OBJECT, expected->namespace,
                              expected->name);
}

static watch_key state_watch_key(const informer *source)
{
    return informer_watch_key(source, INDEX_STATE, NULL, NULL);
}

static bool holds(const expectation *expected)
{
    if (expected->uid == NULL)
        return expected->informer->seen >= expected->version;
    const cache_entry *object =
        informer_find(expected->informer, expected->namespace, expected->name);
    return object == NULL || !g_str_equal(object->summary.uid, expected->uid) ||
           (expected->or_deleting && object->summary.deleting);
}

barrier *barrier_raise(engine *owner, effect_batch *held, expectation expected)
{
    if (holds(&expected))
        return NULL;
    barrier *self = g_new(barrier, 1);
    *self = (barrier){owner, held, expected};
    multimap_add(owner->barriers, object_watch_key(&expected), self);
    multimap_add(owner->barriers, state_watch_key(expected.informer), self);
    return self;
}

void barrier_free(barrier *self)
{
    multimap_remove(self->engine->barriers, object_watch_key(&self->expected), self);
    multimap_remove(self->engine->barriers, state_watch_key(self->expected.informer), self);
    g_free(self);
}

static void lift(engine *owner, watch_key key, bool force)
{
    /* Backwards, as lifting one moves the last into its place. */
    for (guint i = multimap_get(owner->barriers, key)->count; i-- > 0;) {
        barrier *self = multimap_get(owner->barriers, key)->items[i];
        if (force || holds(&self->expected))
            effect_batch_barrier_lifted(self->held, self);
    }
}

void barriers_check(engine *owner, const cache_entry *changed)
{
    lift(owner, cache_entry_watch_key(changed, INDEX_OBJECT), false);
}

void barriers_check_informer(engine *owner, const informer *source, bool force)
{
    lift(owner, state_watch_key(source), force);
}
