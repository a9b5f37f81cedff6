#include "cli/run/parts.h"

#include "cloud/aws/client.h"
#include "cloud/azure/service.h"
#include "control/aws/controllers.h"
#include "control/azure/controllers.h"
#include "control/core/controllers.h"

static const controller *const controllers[] = {
    &cluster_controller,
    &deployment_controller,
    &set_controller,
    &machine_controller,
    &pool_controller,
    &health_check_controller,
    &aws_pool_controller,
    &aws_machine_controller,
    &aws_template_controller,
    &azure_machine_pool_controller,
    &azure_pool_machine_controller,
    &azure_managed_pool_controller,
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

static service *aws_service(loop *events, http_client *http, bool simulated)
{
    g_auto(GStrv) environment =
        simulated ? g_strsplit("AWS_ACCESS_KEY_ID=SIMULATED AWS_SECRET_ACCESS_KEY=none", " ", -1)
                  : g_get_environ();
    return aws_client_new(&(aws_client_options){events, http, environment});
}

static service *azure_service(loop *events, http_client *http, bool simulated)
{
    g_auto(GStrv) environment = simulated ? NULL : g_get_environ();
    return azure_service_new(
        &(azure_options){events, http, environment, .token = simulated ? "simulated" : NULL});
}

GPtrArray *services_new(loop *events, http_client *http, bool simulated)
{
    GPtrArray *services = g_ptr_array_new_with_free_func(free_service);
    g_ptr_array_add(services, aws_service(events, http, simulated));
    g_ptr_array_add(services, azure_service(events, http, simulated));
    g_ptr_array_add(services, NULL);
    return services;
}
