/* Defaults and checks that several core kinds have. `path` is where the thing is in the object. */
#pragma once
#include "api/rules.h"

/* These take the object's spec, which may be NULL. */
void default_cluster_label(const review *r, const json_t *spec);
void check_cluster_name(const review *r, const json_t *spec);

/* These take a Machine's spec, or that of a template. */
void default_machine_spec(json_t *spec);
void check_machine_spec(const review *r, const json_t *spec, const char *path);
void check_bootstrap_source(const review *r, const json_t *spec, const char *path);

/* `name` is the object's, or NULL. */
void check_name_is_label(const review *r, const char *name);

/* Records a reference, so that `validate` can warn if its object is not in the input. `path` must
 * outlive the check. */
void note_reference(const review *r, const json_t *reference, const char *path);

/* False if it is malformed. */
bool check_selector(const review *r, const json_t *selector, const char *path);

/* An integer or a percentage such as "25%", neither negative. Returns the number, or -1. */
gint64 check_count_or_percent(const review *r, const json_t *value, const char *path);
