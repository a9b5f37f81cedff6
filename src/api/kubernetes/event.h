#pragma once
#include "api/meta.h"

/* A new Event about `object`. `serial` makes its name unique. */
json_t *event_record_new(const object_meta *object, bool warning, const char *reason,
                         const char *message, instant now, guint32 serial);
