#include <string.h>

#include "api/names.h"
#include "api/provider_table.h"
#include "providers/azure/api/cluster.h"
#include "providers/azure/api/kinds.h"
#include "providers/azure/api/rules.h"
#include "providers/azure/client/service.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/import/import.h"
#include "providers/azure/sim/sim_azure.h"

#define ASO_POLICY "serviceoperator.azure.com/reconcile-policy"

static namespaced_name client_secret_of(const void *record)
{
    const azure_identity *identity = record;
    const azure_login *login = &identity->login;
    bool has_password = login->type != NULL && g_str_has_suffix(login->type, "ServicePrincipal");
    return (namespaced_name){
        .namespace = nonempty_or(login->secret_namespace, identity->meta.namespace),
        .name = has_password ? login->secret_name : NULL,
    };
}

static const char *agent_pool_conflict(const json_t *object)
{
    const json_t *policy = json_object_get(tree_get(object, "metadata.annotations"), ASO_POLICY);
    if (tree_is(policy, "", "skip") || tree_find(tree_get(object, "metadata.ownerReferences"),
                                                 "kind", azure_managed_pool_kind.name) == NULL)
        return NULL;
    return "would have Azure Service Operator rewrite its AKS pool every hour, and delete it with "
           "the object: annotate it with " ASO_POLICY "=skip";
}

static const delegate_kind aso_agent_pool = {.group = "containerservice.azure.com",
                                             .kind = "ManagedClustersAgentPool",
                                             .conflict = agent_pool_conflict};

static const char *machine_conflict(const json_t *object)
{
    return json_object_get(tree_get(object, "metadata.labels"), LABEL_CONTROL_PLANE) != NULL
               ? "is of a control plane, and drover runs only workers"
               : NULL;
}

static const delegate_kind own_machines = {
    .group = INFRASTRUCTURE_GROUP, .kind = "AzureMachine", .conflict = machine_conflict};

static const char *const cloud_config_verbs[] = {"create", "patch", NULL};

static const provider_kind kinds[] = {
    {&azure_machine_pool_kind, &azure_machine_pool_rules, &azure_machine_pool_controller,
     .in_place_paths =
         (const char *const[]){"spec.additionalTags", "spec.systemAssignedIdentityRole",
                               "spec.strategy", NULL},
     .warning_conditions = (const char *const[]){CONDITION_CLOUD_CONFIG, NULL},
     .secret_verbs = cloud_config_verbs},
    {&azure_pool_machine_kind, &azure_pool_machine_rules, &azure_pool_machine_controller},
    {&azure_managed_pool_kind, &azure_managed_pool_rules, &azure_managed_pool_controller,
     .in_place_paths = (const char *const[]){"spec", NULL},
     .updating_paths =
         (const char *const[]){"spec.taints", "spec.nodeLabels", "spec.additionalTags", NULL},
     .warning_conditions = (const char *const[]){"VersionApplied", "SpecApplied", NULL},
     .delegate = &aso_agent_pool},
    {&azure_machine_kind, &azure_machine_rules, &azure_machine_controller,
     .delegate = &own_machines, .secret_verbs = cloud_config_verbs},
    {&azure_machine_template_kind, &azure_machine_template_rules, &azure_template_controller,
     .warning_conditions = (const char *const[]){CONDITION_CLOUD_CONFIG, NULL},
     .secret_verbs = cloud_config_verbs},
    {&azure_cluster_kind, .replacing_paths = (const char *const[]){"spec.networkSpec", NULL}},
    {&azure_control_plane_kind, .has_native_login = true},
    {&azure_identity_kind, .login_secret = client_secret_of},
    {0},
};

static service *client_new(loop *events, http_client *http, bool simulated)
{
    g_auto(GStrv) environment = simulated ? NULL : g_get_environ();
    return azure_service_new(&(azure_options){.events = events,
                                              .http = http,
                                              .environment = environment,
                                              .token = simulated ? "simulated" : NULL});
}

/* `az` reads the boot log of a virtual machine, but not that of a Uniform set's instance. */
static const char *console_command(arena *memory, const char *id)
{
    g_auto(GStrv) parts = g_strsplit(id, "/", -1);
    if (g_strv_length(parts) != 11)
        return arena_printf(memory, "az vm boot-diagnostics get-boot-log --ids '%s'", id);
    return arena_printf(memory,
                        "az serial-console connect --subscription '%s' -g '%s' -n '%s' "
                        "--instance-id '%s'",
                        parts[2], parts[4], parts[8], parts[10]);
}

static const char *join_hint(arena *memory, const char *provider_id)
{
    if (!g_regex_match_simple("^azure:///subscriptions(/[\\w.()-]+)+\\z", provider_id, 0, 0))
        return NULL;
    return arena_printf(memory,
                        "On Azure, also check that its subnet has outbound access, and that the "
                        "cluster runs cloud-provider-azure. For its console, run `%s`",
                        console_command(memory, provider_id + strlen("azure://")));
}

const provider_table azure_provider = {
    .name = "azure",
    .title = "Azure",
    .kinds = kinds,
    .client_new = client_new,
    .credential_variables =
        (const char *const[]){"AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD",
                              "AZURE_PASSWORD", "ARM_CLIENT_SECRET", NULL},
    .importer = &azure_importer,
    .simulator = &simulated_azure,
    .preflight = &azure_preflight,
    .join_hint = join_hint,
};
