#include "app/clients.h"

static void free_service(void *data)
{
    service *self = data;
    if (self != NULL)
        self->free(self);
}

GPtrArray *services_new(loop *events, http_client *http, bool simulated)
{
    GPtrArray *services = g_ptr_array_new_with_free_func(free_service);
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        if ((*each)->client_new != NULL)
            g_ptr_array_add(services, (*each)->client_new(events, http, simulated));
    }
    g_ptr_array_add(services, NULL);
    return services;
}
