/* The write barrier: an object gets no new pass until the cache shows what its last one did. */
#include "engine/internal.h"

struct barrier {
    engine *engine;
    run *held;
    expectation expected;
};

static topic object_topic(const expectation *expected)
{
    return table_topic(expected->table, FACET_OBJECT, expected->namespace, expected->name);
}

static topic state_topic(const table *source)
{
    return table_topic(source, FACET_STATE, NULL, NULL);
}

static bool holds(const expectation *expected)
{
    if (expected->uid == NULL)
        return expected->table->seen >= expected->version;
    const entry *object = table_find(expected->table, expected->namespace, expected->name);
    return object == NULL || !g_str_equal(object->summary.uid, expected->uid) ||
           (expected->or_deleting && object->summary.deleting);
}

barrier *barrier_raise(engine *owner, run *held, expectation expected)
{
    if (holds(&expected))
        return NULL;
    barrier *self = g_new(barrier, 1);
    *self = (barrier){owner, held, expected};
    multimap_add(owner->barriers, object_topic(&expected), self);
    multimap_add(owner->barriers, state_topic(expected.table), self);
    return self;
}

void barrier_free(barrier *self)
{
    multimap_remove(self->engine->barriers, object_topic(&self->expected), self);
    multimap_remove(self->engine->barriers, state_topic(self->expected.table), self);
    g_free(self);
}

static void lift(engine *owner, topic key, bool force)
{
    /* Backwards, as lifting one moves the last into its place. */
    for (guint i = multimap_get(owner->barriers, key)->count; i-- > 0;) {
        barrier *self = multimap_get(owner->barriers, key)->items[i];
        if (force || holds(&self->expected))
            run_barrier_lifted(self->held, self);
    }
}

void barriers_check(engine *owner, const entry *changed)
{
    const summary *names = &changed->summary;
    lift(owner, table_topic(changed->table, FACET_OBJECT, names->namespace, names->name), false);
}

void barriers_check_table(engine *owner, const table *source, bool force)
{
    lift(owner, state_topic(source), force);
}
