/* What scale sets and single virtual machines both work out before they are written. */
#pragma once
#include "providers/azure/api/machine.h"
#include "providers/azure/client/vm_profile.h"
#include "providers/azure/controllers/access.h"

/* An object that describes virtual machines, and where they go. */
typedef struct {
    reconcile_context *ctx;
    const object_meta *obj;
    const azure_template *template;
    const azure_vm_identity *identity;
    const azure_cluster *cluster;
    const azure_target *target;
    const char *location;
} vm_settings;

/* For an AzureMachine or a template: settled once `target` is that of the virtual machine `name` in
 * the Cluster's resource group, and `settings` are filled. */
reconcile_result azure_locate_machine(reconcile_context *ctx, const object_meta *obj,
                                      cluster_view cluster, const azure_machine_spec *spec,
                                      const char *name, azure_target *target,
                                      vm_settings *settings);

/* The Cluster API project's image for a Kubernetes version, which has no "v". */
azure_image azure_reference_image(const vm_settings *s, const char *version);
const char *azure_reference_image_name(const vm_settings *s);

/* The image of an AzureMachine whose Machine has that version, which may be NULL. */
reconcile_result azure_machine_image(const vm_settings *s, const char *version, azure_image *image);

/* The profile of an AzureMachine, without its image and its zone. */
vm_profile azure_machine_profile(const vm_settings *s);

/* Fails if the VM size lacks something that `desired` needs, and sets `size_is_accelerated`. */
reconcile_result azure_fit_to_size(reconcile_context *ctx, vm_profile *desired);

/* Settled once `encoded` is the bootstrap data of `spec`, in base64. */
reconcile_result azure_custom_data(reconcile_context *ctx, const machine_spec *spec,
                                   const char **encoded);

/* Writes the Secret NAME-azure-json. The usual KubeadmConfigs mount it, so it must come before the
 * bootstrap data. */
void azure_write_cloud_config(const vm_settings *s);

/* A warning if that bootstrap config mounts the Secret, and drover has no credentials to put in
 * it. Otherwise the condition is absent. */
condition azure_judge_cloud_config(const vm_settings *s, object_ref bootstrap);
