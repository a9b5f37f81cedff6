/* Admission for an API server that calls no webhook. Anybody may have written its objects, so each
 * is checked as it is read. An annotation records what drover last admitted, so that the rules for
 * updates, such as those of immutable fields, can be checked then too. */
#pragma once
#include "api/admission.h"

/* Writes that record into an object that has been admitted. */
void admitted_record(json_t *object);

/* A new tree: `stored` as it was last admitted, as far as the rules for updates can tell. */
json_t *admitted_form(const json_t *stored);

/* A new tree: `stored` with its defaults, and without the record. It is returned even if `error` is
 * set. An object that is being deleted has no faults. */
json_t *admitted_read(const json_t *stored, GError **error);
