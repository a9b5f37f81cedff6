#include "fleet_model.h"

fleet_model *fleet_model_new(loop *events)
{
    fleet_model *self = g_new(fleet_model, 1);
    *self = (fleet_model){.events = events,
                          .memory = arena_new(),
                          .by_provider_id = g_hash_table_new(g_str_hash, g_str_equal)};
    return self;
}

void fleet_model_free(fleet_model *self)
{
    g_hash_table_destroy(self->by_provider_id);
    arena_free(self->memory);
    g_free(self);
}

member *fleet_member(fleet_model *self, const char *provider_id)
{
    member *found = provider_id ? g_hash_table_lookup(self->by_provider_id, provider_id) : NULL;
    if (found != NULL || provider_id == NULL)
        return found;
    member *added = arena_array(self->memory, member, 1);
    *added = (member){.next = self->first,
                      .provider_id = arena_copy(self->memory, provider_id),
                      .revision = REVISION_UNKNOWN,
                      .launched = NEVER,
                      .registered = NEVER,
                      .ready_since = NEVER};
    g_hash_table_insert(self->by_provider_id, (char *)added->provider_id, added);
    return self->first = added;
}

GTimeSpan fleet_now(const fleet_model *self)
{
    return loop_uptime(self->events);
}

GTimeSpan member_ready_for(const fleet_model *fleet, const member *self)
{
    return fleet_now(fleet) - self->ready_since;
}

bool is_serving(const fleet_model *fleet, const member *self, GTimeSpan min_ready)
{
    return self->is_wanted && member_ready_for(fleet, self) >= min_ready;
}

int fleet_count_running(const fleet_model *self)
{
    int count = 0;
    fleet_each(each, self)
        count += each->is_running;
    return count;
}

int fleet_count_serving(const fleet_model *self, GTimeSpan min_ready)
{
    int count = 0;
    fleet_each(each, self)
        count += is_serving(self, each, min_ready);
    return count;
}
