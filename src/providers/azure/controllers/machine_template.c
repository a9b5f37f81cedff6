/* AzureMachineTemplate: gives its machines their azure.json, tells the autoscaler what one of them
 * offers, and tells people of virtual machines that have lost their object. */
#include "api/core/machine_deployment.h"
#include "controllers/adoption.h"
#include "providers/azure/client/catalogue.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/strays.h"
#include "providers/azure/controllers/vm_settings.h"

typedef struct {
    azure_target target;
    vm_settings settings;
    azure_size size; /* Zeroed if Azure does not tell it. */
} template_scope;

static reconcile_result look_up(reconcile_context *ctx, const azure_machine_template *obj,
                                cluster_view cluster, bool is_optional, template_scope *s)
{
    *s = (template_scope){0};
    reconcile_result state =
        azure_locate_machine(ctx, &obj->meta, cluster, &obj->spec, "", &s->target, &s->settings);
    if (is_settled(state) && obj->spec.template.size != NULL)
        azure_find_size(ctx, &s->target, s->settings.location, obj->spec.template.size, is_optional,
                        &s->size);
    return ctx_reads_complete(ctx) ? state : result_incomplete(ctx);
}

static void report_capacity(arena *memory, azure_machine_template *obj, const azure_size *size)
{
    obj->capacity =
        arena_tree(memory, json_pack("{so so so*}", "cpu", json_sprintf("%d", size->cpus), "memory",
                                     json_sprintf("%dMi", size->memory_mib), "nvidia.com/gpu",
                                     size->gpus > 0 ? json_sprintf("%d", size->gpus) : NULL));
    obj->architecture = size->is_arm ? "arm64" : "amd64";
    obj->operating_system = azure_is_windows(&obj->spec.template) ? "windows" : "linux";
}

/* Warns if the bootstrap template of one of its deployments mounts an azure.json that has no
 * credentials in it. */
static void judge_cloud_config(const template_scope *s, azure_machine_template *obj)
{
    reconcile_context *ctx = s->settings.ctx;
    condition judged = {.type = CONDITION_CLOUD_CONFIG};
    summary_list deployments = ctx_scan_all(ctx, &machine_deployment_kind);
    list_each(each, deployments) {
        const machine_deployment *user = ctx_open(ctx, each);
        const machine_spec *spec = &user->spec.template.spec;
        if (judged.status == CONDITION_ABSENT &&
            g_strcmp0(spec->infrastructure.name, obj->meta.name) == 0)
            judged = azure_judge_cloud_config(&s->settings, spec->bootstrap);
    }
    azure_report(ctx, &obj->meta, judged);
}

/* The list may be from before a Machine's deletion, which is no reason for a warning. */
static bool still_exists(reconcile_context *ctx, const azure_target *target, const char *name)
{
    azure_target listed = virtual_machine_named(ctx_arena(ctx), target, name);
    virtual_machine vm;
    return virtual_machine_read(ctx, &listed, azure_sweep_period(0, false), &vm) &&
           vm.resource != NULL;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    azure_machine_template *obj = record;
    cluster_view cluster;
    template_scope s;
    if (!template_is_in_use(ctx, &obj->meta, &cluster) ||
        !is_settled(look_up(ctx, obj, cluster, true, &s)))
        return result_settled();
    if (s.size.cpus > 0)
        report_capacity(ctx_arena(ctx), obj, &s.size);
    if (s.target.tenant == NULL)
        s.target.tenant = json_string_value(azure_query_tenant(ctx, &s.target).value);
    azure_write_cloud_config(&s.settings);
    judge_cloud_config(&s, obj);

    const json_t *all = virtual_machine_list(ctx, &s.target, false);
    const json_t *strays = vm_strays_find(ctx, &s.target, all, NULL);
    if (all == NULL)
        return result_settled();
    bool has_strays = json_array_size(strays) > 0;
    if (has_strays)
        virtual_machine_list(ctx, &s.target, true);
    if (!has_strays || still_exists(ctx, &s.target, json_string_value(json_array_get(strays, 0))))
        report_strays(ctx, &obj->meta,
                      has_strays ? vm_strays_describe(ctx, &s.target, strays) : NULL);
    return remove_surplus_strays(ctx, &obj->meta, cluster);
}

/* The zones in which the region offers the size. None if a zone, a reservation or a scale set in
 * the spec decides the place. */
static reconcile_result failure_domains(reconcile_context *ctx, const void *template,
                                        const char *cluster_name, json_t *names)
{
    const azure_machine_spec *spec = &((const azure_machine_template *)template)->spec;
    if (is_nonempty(spec->zone) || is_nonempty(spec->scale_set) ||
        is_nonempty(spec->reservation_group))
        return result_settled();
    template_scope s;
    reconcile_result state = look_up(ctx, template, cluster_named(ctx, cluster_name), false, &s);
    json_auto_t *usable = json_array();
    tree_each(zone, s.size.zones) {
        const char *name = nonempty_or(json_string_value(zone), "");
        bool has_disks = !azure_wants_ultra_disk(&spec->template) || s.size.ultra_disk ||
                         tree_contains(s.size.ultra_disk_zones, name);
        if (has_disks && !tree_contains(s.size.restricted_zones, name))
            json_array_append(usable, zone);
    }
    json_array_extend(names, arena_tree(ctx_arena(ctx), tree_sorted_strings(usable)));
    return state;
}

static void size_of(reconcile_context *ctx, const void *template, const char *cluster_name,
                    machine_size *size)
{
    template_scope s;
    look_up(ctx, template, cluster_named(ctx, cluster_name), true, &s);
    *size = (machine_size){.cpus = s.size.cpus, .memory_mib = s.size.memory_mib};
}

const controller azure_template_controller = {
    .name = "azuremachinetemplate",
    .kind = &azure_machine_template_kind,
    .reconcile = reconcile,
    .account = &azure_account,
    .failure_domains = failure_domains,
    .machine_size = size_of,
    .supplies_secrets = true,
};
