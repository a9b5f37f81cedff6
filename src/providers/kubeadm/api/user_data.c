#include "providers/kubeadm/api/user_data.h"

#include "api/bootstrap/cloud_config.h"
#include "api/bootstrap/jinja.h"
#include "base/nonempty.h"

#define JOIN_FILE "/run/kubeadm/kubeadm-join-config.yaml"

/* Cluster API's providers look for this file to learn that the machine has joined. */
#define SENTINEL_FOLDER "/run/cluster-api"
#define SENTINEL_COMMAND "echo success > " SENTINEL_FOLDER "/bootstrap-success.complete"

/* Takes over `content`. */
static void add_yaml_file(json_t *config, const char *path, json_t *content)
{
    g_autofree char *text = jinja_yaml_dump(content);
    json_decref(content);
    cloud_config_add_file(config, path, text);
}

void kubeadm_add_join(json_t *config, const kubeadm_spec *spec, const char *kubeadm_version,
                      const join_discovery *discovery)
{
    if (spec->discovery_kubeconfig != NULL)
        add_yaml_file(config, spec->discovery_path, discovery_kubeconfig(spec, discovery));
    add_yaml_file(config, JOIN_FILE, join_configuration(spec, kubeadm_version, discovery));
    /* A file makes the folder on Windows too, which has no `mkdir -p`. */
    cloud_config_add_file(config, SENTINEL_FOLDER "/placeholder", "This keeps the folder.\n");

    if (json_array_size(spec->boot_commands) > 0)
        json_object_set(config, "bootcmd", spec->boot_commands);
    g_autofree char *verbosity =
        spec->verbosity.is_set ? g_strdup_printf(" --v %d", spec->verbosity.value) : NULL;
    json_t *commands = tree_ensure_array(config, "runcmd");
    json_array_extend(commands, spec->pre_commands);
    json_array_append_new(commands,
                          json_sprintf("kubeadm join --config " JOIN_FILE "%s && " SENTINEL_COMMAND,
                                       nonempty_or(verbosity, "")));
    json_array_extend(commands, spec->post_commands);
}
