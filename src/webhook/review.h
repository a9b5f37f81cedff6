/* The API server's questions: may this object be stored, and what is it at another version? */
#pragma once
#include "api/admission.h"

/* Each returns a new review with the response, or NULL if `review` holds no request. */

/* Defaults and rules in one call. `random` names an object that has only a generateName. */
json_t *review_admission(json_t *review, const admission_context *context, guint32 random);

json_t *review_conversion(json_t *review, const admission_context *context);
