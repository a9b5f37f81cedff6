/* The providers' clients, for every command that runs an engine. */
#pragma once
#include "api/provider_table.h"
#include "engine/reconcile.h"
#include "engine/service.h"
#include "io/http.h"
#include "io/loop.h"

/* A new array of services whose `pdata` ends in NULL; releasing it frees them. When `simulated`,
 * they take no credentials and no endpoints from the environment or from files. */
GPtrArray *services_new(loop *events, http_client *http, bool simulated);
