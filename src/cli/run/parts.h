/* The controllers and services that drover has, for every command that runs an engine. */
#pragma once
#include "engine/pass.h"
#include "engine/service.h"
#include "io/http.h"
#include "io/loop.h"

/* Ends in NULL. */
const controller *const *controller_list(void);

/* NULL if drover does not reconcile the kind. */
const controller *controller_for(const api_kind *kind);

/* A new array of services whose `pdata` ends in NULL; releasing it frees them. When `simulated`,
 * they take no credentials and no endpoints from the environment or from files. */
GPtrArray *services_new(loop *events, http_client *http, bool simulated);
