/* Scale sets as AzureMachinePools. What a spec leaves out stays on the set (scale_set_merge.h), so
 * identities, extensions, keys and data disks are only listed. */
#include <string.h>

#include "providers/azure/client/scale_set_model.h"
#include "providers/azure/controllers/ownership.h"
#include "providers/azure/import/import.h"

#define NOTICE PROFILE ".scheduledEventsProfile.terminateNotificationProfile"
#define BOOT_DIAGNOSTICS PROFILE ".diagnosticsProfile.bootDiagnostics"

/* The parts of an ID, such as /subscriptions/S/resourceGroups/G/providers/P/TYPE/N/subnets/NAME. */
enum {
    ID_SUBSCRIPTION = 2,
    ID_GROUP = 4,
    ID_NETWORK = 8,
    ID_SUBNET = 10,
    ID_COMMUNITY_GALLERY = 2,
    ID_COMMUNITY_IMAGE = 4,
    ID_COMMUNITY_VERSION = 6,
};

static const kept_setting kept_settings[] = {
    {"identity", "identities"},
    {EXTENSIONS, "extensions"},
    {DATA_DISKS, "data disks"},
    {OS_PROFILE ".adminUsername", "its login"},
    {OS_PROFILE ".secrets", "certificates"},
    {PROFILE ".licenseType", "a licence"},
    {PROFILE ".capacityReservation", "a capacity reservation"},
    {"properties.automaticRepairsPolicy.enabled", "automatic repairs"},
    {"properties.scaleInPolicy", "a scale-in policy"},
    {"properties.proximityPlacementGroup", "a placement group"},
    {"properties.singlePlacementGroup", "a single placement group"},
    {0},
};

static const kept_setting kept_of_interfaces[] = {
    {"properties.networkSecurityGroup", "security groups"},
    {"properties.applicationSecurityGroups", "security groups"},
    {"properties.loadBalancerBackendAddressPools", "backend pools"},
    {"properties.applicationGatewayBackendAddressPools", "backend pools"},
    {"properties.publicIPAddressConfiguration", "public addresses"},
    {0},
};

/* NULL if the ID, which may be NULL, is shorter. */
static const char *part_of(const azure_import *self, const char *id, guint index)
{
    g_auto(GStrv) parts = g_strsplit(nonempty_or(id, ""), "/", -1);
    return index < g_strv_length(parts) ? arena_copy(self->memory, parts[index]) : NULL;
}

static const json_t *first_interface(const scale_set *set)
{
    return json_array_get(tree_get(set->resource, INTERFACES), 0);
}

static const char *subnet_of(const scale_set *set)
{
    return tree_string(json_array_get(tree_get(first_interface(set), ADDRESSES), 0),
                       "properties.subnet.id");
}

/* The cluster's object has one network, which is that of the first set. */
static bool fits_network(const azure_import *self, const scale_set *set)
{
    const char *subnet = subnet_of(set);
    const json_t *network = tree_get(self->fleet->spec, "networkSpec.vnet");
    bool fits = part_of(self, subnet, ID_SUBNET) != NULL &&
                azure_is_same_name(part_of(self, subnet, ID_SUBSCRIPTION), self->at.subscription);
    tree_each(address, tree_get(first_interface(set), ADDRESSES))
        fits &= azure_is_same_name(tree_string(address, "properties.subnet.id"), subnet);
    return fits && (network == NULL || (azure_is_same_name(part_of(self, subnet, ID_NETWORK),
                                                           tree_string(network, "name")) &&
                                        azure_is_same_name(part_of(self, subnet, ID_GROUP),
                                                           tree_string(network, "resourceGroup"))));
}

static bool has_steady_instances(const scale_set *set)
{
    bool are_steady = (int)json_object_size(set->instances) == set->capacity;
    tree_each_member(id, entry, set->instances) {
        azure_instance instance;
        record_read(&azure_instance_record, entry, &instance);
        are_steady &= azure_instance_is_steady(&instance);
    }
    return are_steady;
}

static const char *obstacle_of(const azure_import *self, const scale_set *set)
{
    const json_t *properties = tree_get(set->resource, "properties");
    const char *mode = nonempty_or(tree_string(properties, "upgradePolicy.mode"), "Manual");
    if (tree_get(set->tags, "aks-managed-poolName") || tree_get(set->tags, "poolName"))
        return "AKS runs it for an agent pool";
    if (tree_get(set->resource, PROFILE) == NULL)
        return "it has no profile from which to make instances";
    if (!azure_is_same_name(mode, "Manual"))
        return arena_printf(self->memory,
                            "with upgrade mode %s, Azure replaces instances undrained", mode);
    if (tree_bool(properties, "upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade"))
        return "with automatic OS upgrades, Azure replaces instances undrained";
    if (tree_bool(properties, "overprovision"))
        return "it overprovisions, so Azure deletes instances that may have joined";
    if (tree_get(set->image, "sharedGalleryImageId") != NULL || set->image == NULL)
        return "no field can name its image";
    if (!fits_network(self, set))
        return "its subnets are not one subnet of the cluster's network";
    if (!azure_is_at_rest(set->state))
        return "Azure is working on it";
    if (!has_steady_instances(set))
        return "some instances are stopped, failed or missing, and drover would replace them";
    return NULL;
}

static json_t *image_of(const azure_import *self, const scale_set *set)
{
    const char *community = tree_string(set->image, "communityGalleryImageId");
    const json_t *plan = tree_get(set->resource, "plan");
    if (tree_string(set->image, "id") != NULL)
        return json_pack("{sO}", "id", tree_get(set->image, "id"));
    if (community != NULL)
        return azure_image_tree(&(azure_image){
            .gallery = part_of(self, community, ID_COMMUNITY_GALLERY),
            .name = part_of(self, community, ID_COMMUNITY_IMAGE),
            .version = nonempty_or(part_of(self, community, ID_COMMUNITY_VERSION), "latest")});
    return azure_image_tree(&(azure_image){.publisher = tree_string(set->image, "publisher"),
                                           .offer = tree_string(set->image, "offer"),
                                           .sku = tree_string(set->image, "sku"),
                                           .version = tree_string(set->image, "version"),
                                           .has_plan = plan != NULL});
}

static void describe_network(const azure_import *self, imported_group *out, const scale_set *set)
{
    const json_t *interface = first_interface(set);
    int addresses = 0;
    import_list_kept(out, interface, kept_of_interfaces);
    tree_each(address, tree_get(interface, ADDRESSES)) {
        addresses += !azure_is_ipv6(address);
        import_list_kept(out, address, kept_of_interfaces);
    }
    if (json_array_size(tree_get(set->resource, INTERFACES)) > 1)
        json_array_append_new(out->kept, json_string("further interfaces"));
    azure_interface first = {.subnet = part_of(self, subnet_of(set), ID_SUBNET),
                             .addresses = addresses > 1 ? addresses : 0,
                             .accelerated = json_boolean(
                                 tree_bool(interface, "properties.enableAcceleratedNetworking"))};
    tree_set(out->spec, "template.networkInterfaces",
             json_pack("[o]", record_to_tree(&azure_interface_record, &first)));

    json_t *cluster = self->fleet->spec;
    tree_set_string(cluster, "location", tree_string(set->resource, "location"));
    tree_set_string(cluster, "networkSpec.vnet.name", part_of(self, subnet_of(set), ID_NETWORK));
    tree_set_string(cluster, "networkSpec.vnet.resourceGroup",
                    part_of(self, subnet_of(set), ID_GROUP));
    if (tree_find(tree_get(cluster, "networkSpec.subnets"), "name", first.subnet) == NULL)
        json_array_append_new(tree_ensure_array(cluster, "networkSpec.subnets"),
                              json_pack("{ssss}", "name", first.subnet, "role", "node"));
}

static json_t *template_of(const azure_import *self, const scale_set *set)
{
    const json_t *resource = set->resource;
    azure_template template = {.size = set->size,
                               .image = arena_tree(self->memory, image_of(self, set))};
    vm_profile_read(tree_get(resource, PROFILE), &template);
    if (tree_is(resource, PROFILE ".priority", "Spot")) {
        template.spot = arena_tree(self->memory, json_object());
        template.max_price = arena_tree(
            self->memory, azure_price_text(tree_get(resource, PROFILE ".billingProfile.maxPrice")));
    }
    if (!tree_bool(resource, BOOT_DIAGNOSTICS ".enabled")) {
        template.boot_diagnostics = "Disabled";
        template.diagnostics_uri = NULL;
    } else if (template.diagnostics_uri != NULL) {
        template.boot_diagnostics = "UserManaged";
    }
    const char *notice = tree_string(resource, NOTICE ".notBeforeTimeout");
    if (tree_bool(resource, NOTICE ".enable") && notice != NULL && g_str_has_prefix(notice, "PT"))
        template.termination_notice_minutes =
            some_int((int)g_ascii_strtoll(notice + strlen("PT"), NULL, 10));
    template.ultra_ssd = tree_bool(resource, ULTRA_SSD) ? json_true() : NULL;
    return record_to_tree(&azure_template_record, &template);
}

static const char *sizer_of(const scale_set *set, const json_t *autoscale_settings)
{
    if (tree_is(set->tags, "cluster-autoscaler-enabled", "true"))
        return "the cluster autoscaler";
    tree_each(each, autoscale_settings) {
        if (tree_bool(each, "properties.enabled") &&
            azure_is_same_name(tree_string(each, "properties.targetResourceUri"),
                               tree_string(set->resource, "id")))
            return "Azure's autoscale";
    }
    return NULL;
}

static void add_notes(imported_group *out, const scale_set *set)
{
    size_t earlier = scale_set_count_other_images(set);
    g_autofree char *image = azure_image_key(set->image);
    import_add_note(out, "Azure does not show custom data, so the set keeps what it has. "
                         "To change that, as when its join token ends, put it under "
                         "\"value\" in a Secret and name that in dataSecretName, which "
                         "replaces the instances.");
    if (g_str_has_suffix(image, "latest"))
        import_add_note(out, "Azure looks its image up at each launch. Writing a "
                             "version pins it, and replaces the instances.");
    if (earlier > 0)
        import_add_note(out,
                        "Instances with another image: %zu. They stay until "
                        "a change, or `drover rollout restart`.",
                        earlier);
}

static void describe(const azure_import *self, const char *name, const json_t *autoscale_settings)
{
    azure_target target = azure_import_target(self, name);
    scale_set set;
    if (!scale_set_read(self->ctx, &target, false, &set) || set.resource == NULL)
        return;
    imported_group *out = import_add_group(self->ctx, self->fleet, "scale set", name);
    json_t *spec = out->spec;
    tree_set_string(spec, "location", tree_string(set.resource, "location"));
    azure_import_tags(self, out, set.tags);
    out->left_out = nonempty_or(out->left_out, obstacle_of(self, &set));
    if (out->left_out != NULL)
        return;
    out->kind = &azure_machine_pool_kind;
    out->replicas = set.capacity;
    out->sized_by = sizer_of(&set, autoscale_settings);
    out->zones = set.zones;
    tree_set_string(spec, "orchestrationMode", set.orchestration);
    tree_set(spec, "platformFaultDomainCount",
             json_incref(tree_get(set.resource, "properties.platformFaultDomainCount")));
    tree_set(spec, "zoneBalance",
             tree_bool(set.resource, "properties.zoneBalance") ? json_true() : NULL);
    tree_set(spec, "template", template_of(self, &set));
    import_list_kept(out, set.resource, kept_settings);
    describe_network(self, out, &set);
    add_notes(out, &set);
}

static bool is_of_cluster(const azure_import *self, const json_t *tags)
{
    azure_target any = azure_import_target(self, "");
    const char *key = arena_printf(self->memory, "kubernetes.io_cluster_%s", self->at.cluster);
    return json_object_get(tags, key) != NULL || azure_is_of_cluster(&any, tags) ||
           tree_is(tags, "cluster-autoscaler-name", self->at.cluster);
}

reconcile_result azure_import_scale_sets(const azure_import *self)
{
    azure_call list = {.reading = READ_LIST};
    const json_t *sets =
        azure_import_read(self, list, "Microsoft.Compute/virtualMachineScaleSets", COMPUTE_API);
    const json_t *autoscale_settings =
        azure_import_read(self, list, "Microsoft.Insights/autoscalesettings", "2022-10-01");
    if (sets == NULL)
        return result_failed(self->ctx, "GroupNotFound", "there is no resource group %s",
                             self->at.group);
    self->fleet->kind = &azure_cluster_kind;
    tree_set_string(self->fleet->spec, "resourceGroup", self->at.group);
    tree_each(each, sets) {
        const char *name = tree_string(each, "name");
        if (name == NULL || !import_wants(self->request, name))
            continue;
        if (self->request->groups != NULL || is_of_cluster(self, tree_get(each, "tags")))
            describe(self, name, autoscale_settings);
        else
            import_add_group(self->ctx, self->fleet, "scale set", name)->left_out =
                "no tag says that it is of this cluster; if it is, name it with --group";
    }
    return result_settled();
}
