/* What --controllers and --namespace give to drover, for `install` and `manager` alike. */
#pragma once
#include "api/kind.h"

typedef struct {
    char *controllers; /* Separated by commas; NULL for the default. */
    char *namespace;   /* NULL for all. */
} manager_scope;

bool scope_check(const manager_scope *scope, GError **error);

/* Whether upstream's core manager serves the kind. `--controllers core` names all of those. */
bool is_core_kind(const api_kind *kind);

/* Whether --controllers names the kind, its controller or its provider. */
bool scope_names(const manager_scope *scope, const api_kind *kind);

/* As scope_names, but true for every kind when --controllers was not given. */
bool scope_includes(const manager_scope *scope, const api_kind *kind);

/* Whether the scope includes any controller of the kind's provider. */
bool scope_includes_provider(const manager_scope *scope, const api_kind *kind);

/* A new tree, as in store/kube/lease.h; NULL if the scope is everything. */
json_t *scope_for_lease(const manager_scope *scope);
