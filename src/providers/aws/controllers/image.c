#include "providers/aws/controllers/image.h"

#include <string.h>

#include "api/status_notes.h"
#include "providers/aws/client/catalogue.h"

#define INVALID "InvalidConfiguration"

/* Where the Cluster API project publishes its images. */
#define USUAL_IMAGE_OWNER "819546954734"
#define USUAL_IMAGE_FORMAT "capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*"
#define USUAL_BASE_OS "ubuntu-24.04"

bool has_no_bootstrap_source(const machine_spec *spec)
{
    return ref_kind(spec->bootstrap) == NULL && !is_nonempty(spec->data_secret_name);
}

static bool needs_node_config(const machine_spec *spec)
{
    const api_kind *kind = ref_kind(spec->bootstrap);
    return kind == &nodeadm_config_kind || kind == &nodeadm_template_kind ||
           has_no_bootstrap_source(spec);
}

bool joins_eks_natively(const aws_scope *scope, const aws_instance_spec *instance,
                        const machine_spec *spec)
{
    return needs_node_config(spec) && eks_image_of(scope, instance, spec).os != EKS_OS_NONE;
}

static aws_image_lookup lookup_of(const aws_scope *scope, const aws_instance_spec *instance)
{
    const aws_image_lookup *own = &instance->lookup, *inherited = &scope->cluster->lookup;
    return (aws_image_lookup){.format = nonempty_or(own->format, inherited->format),
                              .owner = nonempty_or(own->owner, inherited->owner),
                              .base_os = nonempty_or(own->base_os, inherited->base_os)};
}

eks_image eks_image_of(const aws_scope *scope, const aws_instance_spec *instance,
                       const machine_spec *spec)
{
    const eks_image named[] = {eks_image_of_base_os(instance->lookup.base_os),
                               eks_image_of_lookup_type(instance->eks_image),
                               eks_image_of_base_os(lookup_of(scope, instance).base_os)};
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++) {
        if (named[i].os != EKS_OS_NONE)
            return named[i];
    }
    bool has_config = needs_node_config(spec) && !has_no_bootstrap_source(spec);
    if (!scope->is_eks && !has_config)
        return (eks_image){0};
    bool has_al2 =
        !needs_node_config(spec) && is_nonempty(spec->version) && aws_eks_has_al2(spec->version);
    return (eks_image){.os = has_al2 ? EKS_OS_AL2 : EKS_OS_AL2023};
}

/* EKS_OS_NONE if the image is searched for by its name. */
static eks_image published_image(const aws_scope *scope, image_request wanted)
{
    aws_image_lookup lookup = lookup_of(scope, wanted.instance);
    bool has_other_os =
        is_nonempty(lookup.base_os) && eks_image_of_base_os(lookup.base_os).os == EKS_OS_NONE;
    if (is_nonempty(lookup.format) || is_nonempty(lookup.owner) || has_other_os)
        return (eks_image){0};
    return eks_image_of(scope, wanted.instance, wanted.machine);
}

/* An EKS group that names no version has its cluster's. */
static reconcile_result resolve_query(const aws_scope *scope, image_request wanted,
                                      eks_image_query *query)
{
    *query = (eks_image_query){.image = published_image(scope, wanted),
                               .version = wanted.machine->version};
    eks_cluster cluster = {0};
    reconcile_result state = result_settled();
    if (!is_nonempty(query->version) && query->image.os != EKS_OS_NONE) {
        state = scope_describe_eks(scope, &cluster);
        query->version = cluster.version;
    }
    if (is_settled(state) && !is_nonempty(query->version))
        return result_failed(scope->ctx, INVALID,
                             "there is no ami.id, and no Kubernetes version to find one by");
    ec2_type type = {0};
    if (is_settled(state) && is_nonempty(wanted.sized_like))
        state = ec2_describe_type(&scope->aws, wanted.sized_like, &type);
    query->is_arm = type.is_arm;
    return state;
}

reconcile_result resolve_image(const aws_scope *scope, image_request wanted, const char **id)
{
    *id = wanted.instance->image_id;
    if (is_nonempty(*id))
        return result_settled();
    eks_image_query query;
    reconcile_result state = resolve_query(scope, wanted, &query);
    if (!is_settled(state))
        return state;
    if (query.image.os != EKS_OS_NONE)
        return ec2_find_eks_image(&scope->aws, query, id);

    aws_image_lookup lookup = lookup_of(scope, wanted.instance);
    const char *format = nonempty_or(lookup.format, USUAL_IMAGE_FORMAT);
    const char *base_os = nonempty_or(lookup.base_os, USUAL_BASE_OS);
    g_autofree char *name = aws_image_name(format, base_os, query.version);
    g_autofree char *any_version = aws_image_name(format, base_os, "*");
    if (name == NULL)
        return result_failed(scope->ctx, INVALID,
                             "imageLookupFormat may use only {{.BaseOS}} and {{.K8sVersion}}");
    return ec2_find_image(&scope->aws, nonempty_or(lookup.owner, USUAL_IMAGE_OWNER), name,
                          any_version, query.is_arm, id);
}

/* NULL unless the spec pins a release, and AWS has a later one. */
static const char *newer_release(const aws_scope *scope, image_request wanted)
{
    eks_image_query query;
    const char *pinned = published_image(scope, wanted).release, *newest = NULL;
    if (pinned != NULL && is_settled(resolve_query(scope, wanted, &query)))
        ec2_find_newest_eks_release(&scope->aws, query, &newest);
    return newest != NULL && strverscmp(newest, pinned) > 0 ? newest : NULL;
}

void report_image(const aws_scope *scope, image_request wanted, const json_t *in_use,
                  bool is_moving, const char *note)
{
    arena *memory = ctx_arena(scope->ctx);
    const char *id = NULL;
    if (!is_settled(resolve_image(scope, wanted, &id)))
        return;
    bool is_looked_up = !is_nonempty(wanted.instance->image_id);
    bool is_behind = json_object_size(in_use) > (json_object_get(in_use, id) != NULL);
    g_autofree char *images = tree_join(arena_tree(memory, tree_sorted_keys(in_use)), ", ");
    json_t *notes = arena_tree(memory, json_pack("[s*]", note));
    const char *release = is_looked_up ? newer_release(scope, wanted) : NULL;
    if (release != NULL)
        json_array_append_new(notes, json_sprintf("a newer image release exists: %s", release));
    else if (is_looked_up && is_behind)
        json_array_append_new(notes, json_sprintf(is_moving ? "new machines get the image %s"
                                                            : "a newer image exists: %s",
                                                  id));
    status_notes_write(scope->obj,
                       (status_notes){.image = nonempty_or(images, id), .notes = notes});
}
