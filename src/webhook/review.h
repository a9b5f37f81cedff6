/* Responses to the API server's AdmissionReviews and ConversionReviews. */
#pragma once
#include "api/admission.h"

/* What an AdmissionReview is about, or NULL. */
const api_kind *review_kind(const json_t *review);

/* Each of these returns a new review with the response, or NULL if `review` holds no request. Those
 * that take a mutable `review` edit it. */

/* Defaults and rules in one call. `random` names an object that has only a generateName. */
json_t *review_admission(json_t *review, const admission_context *context, guint32 random);

/* Allows the write without checking it. */
json_t *review_waived(const json_t *review);

json_t *review_refused(const json_t *review, const GError *error);

json_t *review_conversion(json_t *review, const admission_context *context);
