/* The manager's figures, in Prometheus' text format. */
#pragma once
#include "engine/engine.h"
#include "webhook/server.h"

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `running` is NULL on a replica that does not lead. */
void metrics_write(GString *out, const engine *running, webhook_stats webhooks,
                   instant certificate_expiry);
