/* Defaults and checks that several core kinds have. `path` is where the thing is in the object. */
#pragma once
#include "api/rules.h"

void default_cluster_label(const review *r);
void check_cluster_name(const review *r);

void default_machine_spec(const review *r, const char *path);
void check_machine_spec(const review *r, const char *path);
void check_bootstrap_source(const review *r, const char *path);

/* For the warning that its object is not in the input. `path` is kept. */
void note_reference(const review *r, const char *path);

/* False if it is malformed. */
bool check_selector(const review *r, const json_t *selector, const char *path);

/* An integer or a percentage such as "25%", neither negative. Returns the number, or -1. */
gint64 check_count_or_percent(const review *r, const char *path);
