#include "providers/azure/controllers/vm_settings.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "providers/azure/api/cloud_config.h"
#include "providers/azure/client/catalogue.h"

#define REFERENCE_GALLERY "ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019"

enum {
    LARGEST_CUSTOM_DATA = 65535
};

/* The reference images of these releases are in the marketplace, and not in the gallery. */
static const struct {
    const char *first, *last;
} marketplace_releases[] = {
    {"1.27.14", "1.27.16"},
    {"1.28.1", "1.28.12"},
    {"1.29.1", "1.29.7"},
    {"1.30.0", "1.30.3"},
};

reconcile_result azure_locate_machine(reconcile_context *ctx, const object_meta *obj,
                                      cluster_view cluster, const azure_machine_spec *spec,
                                      const char *name, azure_target *target, vm_settings *settings)
{
    const azure_cluster *found = NULL;
    reconcile_result state = azure_cluster_of(ctx, cluster, &found);
    if (!is_settled(state))
        return state;
    if (!is_nonempty(found->location))
        return result_failed(ctx, "InvalidTemplate", "%s %s needs spec.location",
                             found->meta.kind->name, found->meta.name);
    *settings = (vm_settings){.ctx = ctx,
                              .obj = obj,
                              .template = &spec->template,
                              .identity = &spec->identity,
                              .cluster = found,
                              .target = target,
                              .location = found->location};
    azure_placement wanted = {.group = azure_cluster_network(ctx_arena(ctx), found).group,
                              .name = name,
                              .cluster = cluster.object->name,
                              .is_vm = true};
    return azure_locate(ctx, obj, found, wanted, target);
}

const char *azure_reference_image_name(const vm_settings *s)
{
    if (!azure_is_windows(s->template))
        return "capi-ubun2-2404";
    const char *release = meta_annotation(s->obj, ANNOTATION_WINDOWS_VERSION);
    bool has_year = release != NULL && g_str_has_prefix(release, "windows-");
    return arena_printf(ctx_arena(s->ctx), "capi-win-%s-containerd",
                        has_year ? release + strlen("windows-") : "2022");
}

azure_image azure_reference_image(const vm_settings *s, const char *version)
{
    azure_image listed = {.publisher = "cncf-upstream", .offer = "capi", .sku = "ubuntu-2204-gen1"};
    for (size_t i = 0; i < G_N_ELEMENTS(marketplace_releases) && !azure_is_windows(s->template);
         i++) {
        if (strverscmp(version, marketplace_releases[i].first) >= 0 &&
            strverscmp(version, marketplace_releases[i].last) <= 0)
            listed.version = azure_find_image_version(
                s->ctx, s->target, s->location, listed.publisher, listed.offer, listed.sku,
                arena_printf(ctx_arena(s->ctx), "1%s.", version + strlen("1.")));
    }
    if (listed.version != NULL)
        return listed;
    return (azure_image){
        .gallery = REFERENCE_GALLERY, .name = azure_reference_image_name(s), .version = version};
}

reconcile_result azure_machine_image(const vm_settings *s, const char *version, azure_image *image)
{
    if (s->template->image != NULL)
        *image = azure_image_read(s->template->image);
    else if (version != NULL)
        *image = azure_reference_image(s, version + (*version == 'v'));
    else
        return result_failed(s->ctx, "NoImage", "give spec.image, or a version in the Machine");
    return ctx_reads_complete(s->ctx) ? result_settled() : result_incomplete(s->ctx);
}

vm_profile azure_machine_profile(const vm_settings *s)
{
    return (vm_profile){.template = s->template,
                        .template_path = "spec",
                        .identity = s->identity,
                        .target = s->target,
                        .location = s->location,
                        .network = azure_cluster_network(ctx_arena(s->ctx), s->cluster)};
}

reconcile_result azure_fit_to_size(reconcile_context *ctx, vm_profile *desired)
{
    azure_size size = {0};
    g_autoptr(GError) error = NULL;
    /* A VM size that is not listed is left for Azure to accept or refuse. */
    if (azure_find_size(ctx, desired->target, desired->location, desired->template->size, false,
                        &size) &&
        !vm_profile_fits_size(desired, &size, &error))
        return result_failed(ctx, "InvalidTemplate", "%s", error->message);
    desired->size_is_accelerated = size.accelerated_networking;
    return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
}

reconcile_result azure_custom_data(reconcile_context *ctx, const machine_spec *spec,
                                   const char **encoded)
{
    bootstrap_data data;
    reconcile_result state = bootstrap_data_of(ctx, ctx_object(ctx)->namespace, spec, &data);
    if (!is_settled(state))
        return state;
    if (data.length > LARGEST_CUSTOM_DATA)
        return result_failed(ctx, "BootstrapDataTooLarge",
                             "Secret %s holds %zu bytes, and Azure takes %d", data.secret_name,
                             data.length, LARGEST_CUSTOM_DATA);
    *encoded = arena_text(ctx_arena(ctx), g_base64_encode((const guchar *)data.bytes, data.length));
    return state;
}

static azure_cloud_config cloud_config_of(const vm_settings *s)
{
    arena *memory = ctx_arena(s->ctx);
    const azure_credentials *login = &s->target->credentials;
    azure_cloud_config config = {azure_cloud_named(login->environment)->name,
                                 nonempty_or(login->tenant, s->target->tenant),
                                 s->target->at.subscription,
                                 s->location,
                                 azure_cluster_network(memory, s->cluster),
                                 .overrides = s->cluster->config_overrides,
                                 .uses_managed_identity = azure_has_identity(s->identity)};
    const char *identity =
        json_string_value(json_array_get(azure_user_identities(memory, s->identity), 0));
    if (identity != NULL)
        config.managed_identity = azure_find_client_id(s->ctx, s->target, identity);
    if (!config.uses_managed_identity)
        config.client = login->client;
    if (!config.uses_managed_identity && login->proof == PROOF_SECRET) {
        gsize length = 0;
        g_autofree char *secret = (char *)g_base64_decode(login->secret, &length);
        config.client_secret = g_strstrip(arena_printf(memory, "%.*s", (int)length, secret));
    }
    return config;
}

static const char *cloud_config_name(const vm_settings *s)
{
    return arena_printf(ctx_arena(s->ctx), "%s-azure-json", s->obj->name);
}

static bool is_users(const vm_settings *s, const object_meta *secret)
{
    return secret != NULL && g_strcmp0(meta_label(secret, s->target->at.cluster), "owned") != 0;
}

void azure_write_cloud_config(const vm_settings *s)
{
    reconcile_context *ctx = s->ctx;
    const char *cluster = s->target->at.cluster;
    const char *name = cloud_config_name(s);
    const object_meta *found = ctx_get(ctx, &secret_kind, name);
    if (is_users(s, found))
        return;
    /* A pool and a template can have one name, and would write it in turns. */
    const api_kind *writer = found != NULL ? meta_controller(found).kind : NULL;
    if (writer != NULL && writer != s->obj->kind)
        return;

    azure_cloud_config config = cloud_config_of(s);
    if (!ctx_reads_complete(ctx))
        return;
    object_meta *secret = found != NULL
                              ? ctx_edit(ctx, found)
                              : object_new(ctx_arena(ctx), &secret_kind, s->obj->namespace, name);
    azure_cloud_config_store(&config, secret);
    if (found == NULL) {
        meta_set_label(secret, cluster, "owned");
        meta_set_label(secret, LABEL_CLUSTER, cluster);
        meta_set_owner(secret, s->obj, true);
        ctx_create(ctx, secret);
    }
}

/* drover's own credentials can do far more than a node may, so they are never copied. */
condition azure_judge_cloud_config(const vm_settings *s, object_ref bootstrap)
{
    arena *memory = ctx_arena(s->ctx);
    const char *name = cloud_config_name(s);
    bool has_credentials = azure_has_identity(s->identity) ||
                           s->target->credentials.proof == PROOF_SECRET ||
                           is_users(s, ctx_get(s->ctx, &secret_kind, name));
    const object_meta *config = has_credentials ? NULL : referenced(s->ctx, bootstrap);
    g_autofree char *spec = config != NULL ? tree_dump(tree_get(config->tree, "spec")) : NULL;
    if (spec == NULL || strstr(spec, arena_printf(memory, "\"%s\"", name)) == NULL)
        return (condition){.type = CONDITION_CLOUD_CONFIG};
    return (condition){.type = CONDITION_CLOUD_CONFIG,
                       .status = CONDITION_FALSE,
                       .reason = "CloudConfigWithoutCredentials",
                       .message = arena_printf(
                           memory,
                           "%s %s gives the nodes Secret %s, in which there is nothing to sign in "
                           "to Azure with; set spec.identity",
                           bootstrap.kind, bootstrap.name, name),
                       .severity = "Warning"};
}
