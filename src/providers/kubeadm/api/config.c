#include "providers/kubeadm/api/config.h"

#include "api/convert.h"
#include "api/core/versions.h"
#include "api/meta.h"
#include "providers/kubeadm/api/rules.h"

const api_kind kubeadm_config_kind = {BOOTSTRAP_GROUP, "KubeadmConfig", "kubeadmconfigs", "v1beta2",
                                      .record = &bare_record};
const api_kind kubeadm_template_kind = {BOOTSTRAP_GROUP, "KubeadmConfigTemplate",
                                        "kubeadmconfigtemplates", "v1beta2",
                                        .record = &bare_record};

#define DISCOVERY "joinConfiguration.discovery."

static const record_field spec_fields[] = {
    FIELD(kubeadm_spec, join, "joinConfiguration"),
    FIELD(kubeadm_spec, endpoint, DISCOVERY "bootstrapToken.apiServerEndpoint"),
    FIELD(kubeadm_spec, ca_hashes, DISCOVERY "bootstrapToken.caCertHashes"),
    FIELD(kubeadm_spec, discovery_path, DISCOVERY "file.kubeConfigPath"),
    FIELD(kubeadm_spec, discovery_kubeconfig, DISCOVERY "file.kubeConfig"),
    FIELD(kubeadm_spec, boot_commands, "bootCommands"),
    FIELD(kubeadm_spec, pre_commands, "preKubeadmCommands"),
    FIELD(kubeadm_spec, post_commands, "postKubeadmCommands"),
    FIELD(kubeadm_spec, verbosity, "verbosity"),
};
static const record_type spec_record = RECORD_TYPE(kubeadm_spec, spec_fields);

kubeadm_spec kubeadm_spec_read(const json_t *spec)
{
    kubeadm_spec read;
    record_read(&spec_record, spec, &read);
    return read;
}

/* Versions */

static json_t *arguments_up(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    if (!json_is_object(old))
        return NULL;
    json_t *list = json_array();
    json_auto_t *names = tree_sorted_keys(old);
    tree_each(name, names)
        json_array_append_new(list, json_pack("{sO sO}", "name", name, "value",
                                              json_object_get(old, json_string_value(name))));
    return list;
}

json_t *kubeadm_arguments_as_map(const json_t *list)
{
    json_t *map = json_object();
    tree_each(argument, list)
        json_object_set(map, tree_string(argument, "name"), tree_get(argument, "value"));
    return map;
}

static json_t *arguments_down(const json_t *stored, const conversion *c G_GNUC_UNUSED)
{
    return json_is_array(stored) ? kubeadm_arguments_as_map(stored) : NULL;
}

static const field_codec arguments = {arguments_up, arguments_down};

static const field_move spec_moves[] = {
    {"joinConfiguration.nodeRegistration.kubeletExtraArgs", .codec = &arguments},
    {DISCOVERY "timeout", "joinConfiguration.timeouts.tlsBootstrapSeconds", &duration_as_seconds},
    {"initConfiguration.nodeRegistration.kubeletExtraArgs", .codec = &arguments},
    {"clusterConfiguration.apiServer.extraArgs", .codec = &arguments},
    {"clusterConfiguration.controllerManager.extraArgs", .codec = &arguments},
    {"clusterConfiguration.scheduler.extraArgs", .codec = &arguments},
    {"clusterConfiguration.etcd.local.extraArgs", .codec = &arguments},
    {0},
};

static const field_move config_moves[] = {
    {"spec", .inside = spec_moves},
    {"status.conditions", "status.deprecated.v1beta1.conditions"},
    {"status.failureReason", "status.deprecated.v1beta1.failureReason"},
    {"status.failureMessage", "status.deprecated.v1beta1.failureMessage"},
    {"status.v1beta2.conditions", "status.conditions"},
    {"status.ready", "status.initialization.dataSecretCreated"},
    {0},
};

static const field_move template_moves[] = {
    {"spec.template.spec", .inside = spec_moves},
    {0},
};

const kind_rules kubeadm_config_rules = {
    &kubeadm_config_kind,
    CORE_VERSIONS(config_moves),
    .check = kubeadm_check,
    .check_served = kubeadm_check_served,
};

const kind_rules kubeadm_template_rules = {
    &kubeadm_template_kind,
    CORE_VERSIONS(template_moves),
    .check = kubeadm_check,
    .check_served = kubeadm_check_served,
};
