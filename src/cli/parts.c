#include "cli/parts.h"

#include "control/core/controllers.h"

static const controller *const controllers[] = {
    &cluster_controller,
    &deployment_controller,
    &set_controller,
    &machine_controller,
    &pool_controller,
    &health_check_controller,
    NULL,
};

const controller *const *controller_list(void)
{
    return controllers;
}

const controller *controller_for(const api_kind *kind)
{
    const controller *const *known = controllers;
    while (*known != NULL && (*known)->kind != kind)
        known++;
    return *known;
}

static void free_service(void *data)
{
    service *self = data;
    if (self != NULL)
        self->free(self);
}

GPtrArray *services_new(G_GNUC_UNUSED loop *events, G_GNUC_UNUSED http_client *http,
                        G_GNUC_UNUSED bool simulated)
{
    GPtrArray *services = g_ptr_array_new_with_free_func(free_service);
    g_ptr_array_add(services, NULL);
    return services;
}
