#include "controllers/node_search.h"

node_search find_node(reconcile_context *ctx, const char *cluster_name, const char *provider_id,
                      const char *known_name)
{
    if (provider_id == NULL)
        return (node_search){0};
    node_search found = {ctx_workload(ctx, cluster_name)};
    if (found.access.cluster == NULL)
        return found;

    /* By provider ID even once the name is known, as clouds give old names to new instances. */
    summary_list matches = workload_nodes_with_id(ctx, found.access.cluster, provider_id);
    list_each(match, matches) {
        if (matches.count == 1 || g_strcmp0(match->name, known_name) == 0)
            found.node = ctx_open(ctx, match);
    }
    if (found.node == NULL && matches.count > 1)
        found.ambiguity = arena_printf(ctx_arena(ctx), "%zu Nodes have the provider ID %s",
                                       matches.count, provider_id);
    return found;
}
