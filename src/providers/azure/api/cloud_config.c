#include "providers/azure/api/cloud_config.h"

#include <string.h>

#include "providers/azure/api/vm_template.h"

static const record_field config_fields[] = {
    FIELD(azure_cloud_config, cloud, "cloud"),
    FIELD(azure_cloud_config, tenant, "tenantId"),
    FIELD(azure_cloud_config, subscription, "subscriptionId"),
    FIELD(azure_cloud_config, location, "location"),
    FIELD(azure_cloud_config, network.group, "resourceGroup"),
    FIELD(azure_cloud_config, network.name, "vnetName"),
    FIELD(azure_cloud_config, network.network_group, "vnetResourceGroup"),
    FIELD(azure_cloud_config, network.first_subnet, "subnetName"),
    FIELD(azure_cloud_config, network.security_group, "securityGroupName"),
    FIELD(azure_cloud_config, network.network_group, "securityGroupResourceGroup"),
    FIELD(azure_cloud_config, network.route_table, "routeTableName"),
    FIELD(azure_cloud_config, network.balancer, "loadBalancerName"),
    FIELD(azure_cloud_config, client, "aadClientId"),
    FIELD(azure_cloud_config, client_secret, "aadClientSecret"),
    FIELD(azure_cloud_config, managed_identity, "userAssignedIdentityID"),
};
static const record_type config_record = RECORD_TYPE(azure_cloud_config, config_fields);

/* azure.json has the spec's names for these settings, but numbers in place of quantities. */
static void add_settings(json_t *section, const json_t *settings)
{
    tree_each_member(name, value, settings)
        json_object_set_new(section, name,
                            json_is_string(value) ? azure_decimal(value) : json_copy(value));
}

static void add_overrides(json_t *file, const json_t *overrides)
{
    add_settings(file, tree_get(overrides, "backOffs"));
    tree_each(limit, tree_get(overrides, "rateLimits")) {
        json_auto_t *section = json_object();
        add_settings(section, tree_get(limit, "config"));
        if (tree_is(limit, "name", "defaultRateLimit"))
            json_object_update(file, section);
        else
            json_object_set(file, tree_string(limit, "name"), section);
    }
}

void azure_cloud_config_store(const azure_cloud_config *config, object_meta *secret)
{
    static const char *const keys[] = {"azure.json", "control-plane-azure.json",
                                       "worker-node-azure.json"};
    json_auto_t *file = json_object();
    add_overrides(file, config->overrides);
    json_object_update_new(file,
                           json_pack("{ss ss si sb sb sb}", "vmType", "vmss", "loadBalancerSku",
                                     "Standard", "maximumLoadBalancerRuleCount", 250,
                                     "useInstanceMetadata", true, "enableVmssFlexNodes", true,
                                     "useManagedIdentityExtension", config->uses_managed_identity));
    record_write(&config_record, config, file);
    g_autofree char *text =
        json_dumps(file, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set_new(tree_ensure_object(secret->tree, "data"), keys[i],
                            json_string(encoded));
}
