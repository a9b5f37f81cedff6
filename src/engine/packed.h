/* Trees in little memory: flattened, and compressed against recent objects of the same kind, which
 * they resemble. The form never leaves the process. */
#pragma once
#include "api/kind.h"

typedef struct packed packed;

packed *pack(const api_kind *kind, const json_t *tree);
json_t *unpack(const packed *object);
void packed_free(packed *object);
