#include "cloud/tenancy.h"

#include "api/kubernetes/kinds.h"
#include "api/selector.h"

bool tenancy_allows(reconcile_context *ctx, const json_t *allowed, const char *namespace)
{
    if (!json_is_object(allowed))
        return false;
    const json_t *list = tree_get(allowed, "list");
    const json_t *selector = tree_get(allowed, "selector");

    /* A list that was emptied must not open the identity to all. */
    if (selector_is_empty(selector))
        return list == NULL || tree_contains(list, namespace);
    if (tree_contains(list, namespace))
        return true;
    const object_meta *found = ctx_get(ctx, &namespace_kind, namespace);
    return found != NULL && selector_matches(selector, meta_labels(found));
}
