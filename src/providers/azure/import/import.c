#include "providers/azure/import/import.h"

#include <string.h>

#include "providers/azure/controllers/ownership.h"

azure_target azure_import_target(const azure_import *self, const char *name)
{
    azure_placement at = self->at;
    at.name = name;
    return azure_target_at(self->memory, &at, &(azure_credentials){0});
}

json_t *azure_import_read(const azure_import *self, azure_call call, const char *type,
                          const char *api_version)
{
    azure_target any = azure_import_target(self, "");
    call.path = azure_path(
        self->memory,
        azure_resource_id(self->memory, self->at.subscription, self->at.group, "%s", type),
        api_version);
    return azure_look_up(self->ctx, &any, call);
}

void azure_import_tags(const azure_import *self, imported_group *group, const json_t *tags)
{
    static const owner_tag tools[] = {
        {"sigs.k8s.io_cluster-api-provider-azure_*", "Cluster API's Azure provider"},
        {0},
    };
    group->other_owner = import_owner_in_tags(tags, tools);
    if (tree_string(tags, TAG_STORE) != NULL)
        group->left_out = arena_printf(self->memory, "drover manages it already, as %s",
                                       nonempty_or(tree_string(tags, TAG_OWNER), "a pool"));
    tree_each_member(key, value, tags)
        json_object_set(tree_ensure_object(group->spec, "additionalTags"), key, value);
}

static reconcile_result read_fleet(reconcile_context *ctx, const import_request *request,
                                   imported_fleet *fleet)
{
    azure_import self = {.ctx = ctx,
                         .memory = ctx_arena(ctx),
                         .at = {.subscription = azure_usual_subscription(ctx),
                                .group = request->place,
                                .cluster = request->cluster,
                                .aks_cluster = request->is_managed ? request->cluster : NULL},
                         .request = request,
                         .fleet = fleet};
    if (self.at.subscription == NULL)
        return result_failed(ctx, "NoSubscription",
                             "set AZURE_SUBSCRIPTION_ID, which `az account show --query id` gives");
    azure_target cluster = azure_import_target(&self, request->cluster);
    reconcile_result state = azure_check_names(ctx, &cluster.at);
    if (!is_settled(state))
        return state;
    fleet->spec =
        arena_tree(self.memory, json_pack("{ss}", "subscriptionID", self.at.subscription));
    return request->is_managed ? azure_import_agent_pools(&self) : azure_import_scale_sets(&self);
}

const importer azure_importer = {
    .place = {"resource-group", "NAME", "On Azure: the resource group"},
    .managed_cluster = {"aks-cluster", "NAME", "On Azure: an AKS cluster"},
    .read = read_fleet,
};
