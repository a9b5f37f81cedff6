#include "providers/aws/client/catalogue.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_VERSIONS_NAMED = 20
};

/* A look-up that finds nothing is repeated soon, as somebody is likely creating the resource. */
static reconcile_result look_up(const aws_access *aws, aws_listing_id listing, json_t *params,
                                aws_poll poll, json_t **items)
{
    json_auto_t *asked = params;
    reconcile_result state =
        aws_list(aws, (aws_query){listing, .params = json_incref(asked), .poll = poll}, items);
    if (is_settled(state) && json_array_size(*items) == 0)
        aws_list(aws, (aws_query){listing, .params = json_incref(asked), .poll = POLL_IDLE}, NULL);
    return state;
}

reconcile_result ec2_describe_type(const aws_access *aws, const char *name, ec2_type *type)
{
    json_t *items = NULL;
    reconcile_result state = look_up(
        aws, LIST_INSTANCE_TYPES, json_pack("{s[s]}", "InstanceType", name), POLL_RARELY, &items);
    const json_t *entry = json_array_get(items, 0);
    if (entry == NULL)
        return items == NULL ? state
                             : result_failed(aws->ctx, "InvalidConfiguration",
                                             "%s has no instance type %s", aws->region, name);
    *type = (ec2_type){
        .is_arm = tree_contains(tree_get(entry, "processorInfo.supportedArchitectures"), "arm64"),
        .cpus = aws_number(entry, "vCpuInfo.defaultVCpus"),
        .memory_mib = aws_number(entry, "memoryInfo.sizeInMiB"),
        .nvidia_gpus = aws_number(
            tree_find(tree_get(entry, "gpuInfo.gpus"), "manufacturer", "NVIDIA"), "count"),
    };
    return state;
}

static void add_filter(json_t *params, const char *name, json_t *values)
{
    json_array_append_new(tree_ensure_array(params, "Filter"),
                          json_pack("{ssso}", "Name", name, "Value", values));
}

static json_t *params_of_filters(const json_t *filters)
{
    json_t *params = json_object();
    tree_each(entry, filters)
        add_filter(params, aws_filter_of(entry).name, tree_copy(aws_filter_of(entry).values));
    return params;
}

static bool is_newer(const json_t *image, const json_t *other)
{
    int order = g_strcmp0(tree_string(image, "creationDate"), tree_string(other, "creationDate"));
    return order != 0 ? order > 0
                      : g_strcmp0(tree_string(image, "imageId"), tree_string(other, "imageId")) > 0;
}

static json_t *image_search(const char *owner, const char *pattern, const char *processor)
{
    const char *const filters[][2] = {{"owner-id", owner},
                                      {"name", pattern},
                                      {"architecture", processor},
                                      {"state", "available"},
                                      {"virtualization-type", "hvm"}};
    json_t *params = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        add_filter(params, filters[i][0], json_pack("[s]", filters[i][1]));
    return params;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* "; it has images for 1.32.3 1.33.1" for the Kubernetes versions in the images' names, or "". */
static const char *latest_versions_in(arena *memory, const json_t *images)
{
    GPtrArray *versions = arena_list(memory);
    tree_each(image, images) {
        g_auto(GStrv) parts =
            g_regex_split_simple("(?<![\\d.])(1\\.\\d+\\.\\d+)", aws_text(image, "name"), 0, 0);
        if (g_strv_length(parts) > 1 &&
            !g_ptr_array_find_with_equal_func(versions, parts[1], g_str_equal, NULL))
            g_ptr_array_add(versions, arena_copy(memory, parts[1]));
    }
    g_ptr_array_sort(versions, by_version);
    GString *text = g_string_new(versions->len > 0 ? "; it has images for" : "");
    for (guint i = versions->len - MIN(versions->len, MOST_VERSIONS_NAMED); i < versions->len; i++)
        g_string_append_printf(text, " %s", (const char *)versions->pdata[i]);
    return arena_text(memory, g_string_free(text, false));
}

reconcile_result ec2_find_image(const aws_access *aws, const char *owner, const char *pattern,
                                const char *any_version, bool is_arm, const char **id)
{
    const char *processor = is_arm ? "arm64" : "x86_64";
    json_t *params = image_search(owner, pattern, processor), *images = NULL;
    json_auto_t *wider = json_copy(params);
    reconcile_result state = look_up(aws, LIST_IMAGES, params, POLL_LOOK_UP, &images);

    /* A search hides deprecated images, although they still launch. A pool that found no image
     * could not even write a new join token to its template. */
    if (is_settled(state) && json_array_size(images) == 0) {
        aws_put_flag(wider, "IncludeDeprecated", true);
        images = NULL;
        state = look_up(aws, LIST_IMAGES, json_incref(wider), POLL_LOOK_UP, &images);
    }

    const json_t *newest = NULL;
    tree_each(image, images)
        newest = is_newer(image, newest) ? image : newest;
    *id = tree_string(newest, "imageId");
    if (images == NULL || *id != NULL)
        return state;
    look_up(aws, LIST_IMAGES, image_search(owner, any_version, processor), POLL_LOOK_UP, &images);
    return result_failed(aws->ctx, "ImageNotFound", "account %s has no %s image named %s in %s%s",
                         owner, processor, pattern, aws->region,
                         latest_versions_in(ctx_arena(aws->ctx), images));
}

static const char *minor_release(arena *memory, const char *version)
{
    g_auto(GStrv) numbers = g_strsplit(version + (*version == 'v'), ".", 3);
    return arena_printf(memory, "%s.%s", numbers[0] ? numbers[0] : "",
                        numbers[0] && numbers[1] ? numbers[1] : "");
}

/* The folder of SSM's public parameters that describes the image. */
static const char *folder_of(arena *memory, eks_image_query query)
{
    eks_image image = query.image;
    const char *minor = minor_release(memory, query.version);
    const char *processor = query.is_arm ? "arm64" : "x86_64";
    if (image.os == EKS_OS_BOTTLEROCKET)
        return arena_printf(memory, "/aws/service/bottlerocket/aws-k8s-%s%s%s/%s/%s", minor,
                            image.nvidia ? "-nvidia" : "", image.fips ? "-fips" : "", processor,
                            nonempty_or(image.release, "latest"));
    const char *root = arena_printf(memory, "/aws/service/eks/optimized-ami/%s", minor);
    if (image.os == EKS_OS_AL2)
        return arena_printf(memory, "%s/amazon-linux-2%s/recommended", root,
                            image.nvidia   ? "-gpu"
                            : query.is_arm ? "-arm64"
                                           : "");
    const char *variant = image.nvidia ? "nvidia" : "standard", *name = "recommended";
    if (image.release != NULL)
        name = arena_printf(memory, "amazon-eks-node-al2023-%s-%s-%s-%s", processor, variant, minor,
                            image.release);
    return arena_printf(memory, "%s/amazon-linux-2023/%s/%s/%s", root, processor, variant, name);
}

static reconcile_result read_image_parameter(const aws_access *aws, eks_image_query query,
                                             const char *leaf, const char **value)
{
    arena *memory = ctx_arena(aws->ctx);
    const char *name = arena_printf(memory, "%s/%s", folder_of(memory, query), leaf);
    json_t *found = NULL;
    reconcile_result state =
        look_up(aws, LIST_PARAMETER, json_pack("{ss}", "Name", name), POLL_LOOK_UP, &found);
    *value = tree_string(json_array_get(found, 0), "Value");
    if (found != NULL && *value == NULL)
        return result_failed(aws->ctx, "ImageNotFound",
                             "SSM has no %s: see ami.eksLookupType and imageLookupBaseOS", name);
    return state;
}

reconcile_result ec2_find_eks_image(const aws_access *aws, eks_image_query query, const char **id)
{
    return read_image_parameter(aws, query, "image_id", id);
}

/* Bottlerocket's version is "RELEASE-COMMIT", and the name of Amazon Linux ends in "-RELEASE". */
reconcile_result ec2_find_newest_eks_release(const aws_access *aws, eks_image_query query,
                                             const char **release)
{
    bool is_bottlerocket = query.image.os == EKS_OS_BOTTLEROCKET;
    const char *text = NULL;
    query.image.release = NULL;
    reconcile_result state =
        read_image_parameter(aws, query, is_bottlerocket ? "image_version" : "image_name", &text);
    g_auto(GStrv) words = g_strsplit(nonempty_or(text, "-"), "-", -1);
    if (is_settled(state))
        *release =
            arena_copy(ctx_arena(aws->ctx), words[is_bottlerocket ? 0 : g_strv_length(words) - 1]);
    return state;
}

reconcile_result ec2_describe_root(const aws_access *aws, const char *image_id, ec2_root *root)
{
    json_t *images = NULL;
    reconcile_result state = result_settled();
    if (!g_str_has_prefix(image_id, "resolve:")) /* AWS looks such an image up at each launch. */
        state = look_up(aws, LIST_IMAGES, json_pack("{s[s]}", "ImageId", image_id), POLL_RARELY,
                        &images);
    const json_t *image = json_array_get(images, 0);
    const char *device = tree_string(image, "rootDeviceName");
    const json_t *volume = tree_find(tree_get(image, "blockDeviceMapping"), "deviceName", device);
    *root = (ec2_root){device, aws_number(volume, "ebs.volumeSize")};
    return state;
}

reconcile_result ec2_find_security_groups(const aws_access *aws, const json_t *filters, json_t *ids)
{
    json_t *groups = NULL;
    reconcile_result state =
        look_up(aws, LIST_SECURITY_GROUPS, params_of_filters(filters), POLL_LOOK_UP, &groups);
    tree_each(group, groups)
        json_object_set_new(ids, tree_string(group, "groupId"), json_object());
    return state;
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const aws_subnet *)a)->id, ((const aws_subnet *)b)->id);
}

/* Appends those that are in the VPC, or those that are not. */
static void add_subnets(subnet_list *subnets, const json_t *found, const char *vpc_id, bool inside)
{
    size_t first = subnets->count;
    tree_each(entry, found) {
        if (tree_is(entry, "vpcId", vpc_id) == inside && tree_string(entry, "subnetId") != NULL)
            subnets->items[subnets->count++] = (aws_subnet){
                .id = tree_string(entry, "subnetId"),
                .zone = tree_string(entry, "availabilityZone"),
                .is_for_pods = aws_tags_reserve_for_pods(tree_get(entry, "tags")),
            };
    }
    qsort(subnets->items + first, subnets->count - first, sizeof(aws_subnet), by_id);
}

reconcile_result ec2_find_subnets(const aws_access *aws, const json_t *filters, json_t *ids,
                                  const char *vpc_id, subnet_list *subnets)
{
    json_t *params = params_of_filters(filters), *found = NULL;
    if (filters == NULL)
        add_filter(params, "subnet-id", tree_copy(ids));
    reconcile_result state =
        look_up(aws, LIST_SUBNETS, params, filters ? POLL_LOOK_UP : POLL_RARELY, &found);
    *subnets = (subnet_list){arena_array(ctx_arena(aws->ctx), aws_subnet, json_array_size(found))};
    add_subnets(subnets, found, vpc_id, true);
    add_subnets(subnets, found, vpc_id, false);
    return state;
}
