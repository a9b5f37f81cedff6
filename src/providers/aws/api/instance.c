#include "providers/aws/api/instance.h"

#include <string.h>

#include "providers/aws/api/eks_image.h"
#include "schema/format.h"

enum {
    OWN_TAGS = 6, /* The fewest that drover sets. One of them is Name. */
    LONGEST_TAG_KEY = 128,
    LONGEST_TAG_VALUE = 256,
};

static const record_field lookup_fields[] = {
    FIELD(aws_image_lookup, format, "imageLookupFormat"),
    FIELD(aws_image_lookup, owner, "imageLookupOrg"),
    FIELD(aws_image_lookup, base_os, "imageLookupBaseOS"),
};
const record_type aws_image_lookup_record = RECORD_TYPE(aws_image_lookup, lookup_fields);

static const record_field instance_fields[] = {
    FIELD(aws_instance_spec, type, "instanceType"),
    FIELD(aws_instance_spec, image_id, "ami.id"),
    FIELD(aws_instance_spec, eks_image, "ami.eksLookupType"),
    NESTED(aws_instance_spec, lookup, "", &aws_image_lookup_record),
    FIELD(aws_instance_spec, profile, "iamInstanceProfile"),
    FIELD(aws_instance_spec, ssh_key, "sshKeyName"),
    FIELD(aws_instance_spec, security_groups, "additionalSecurityGroups"),
    FIELD(aws_instance_spec, root_volume, "rootVolume"),
    FIELD(aws_instance_spec, data_volumes, "nonRootVolumes"),
    FIELD(aws_instance_spec, spot, "spotMarketOptions"),
    FIELD(aws_instance_spec, max_price, "spotMarketOptions.maxPrice"),
    FIELD(aws_instance_spec, market, "marketType"),
    FIELD(aws_instance_spec, reservation_id, "capacityReservationId"),
    FIELD(aws_instance_spec, reservation_preference, "capacityReservationPreference"),
    FIELD(aws_instance_spec, metadata_endpoint, "instanceMetadataOptions.httpEndpoint"),
    FIELD(aws_instance_spec, metadata_tokens, "instanceMetadataOptions.httpTokens"),
    FIELD(aws_instance_spec, metadata_ipv6, "instanceMetadataOptions.httpProtocolIpv6"),
    FIELD(aws_instance_spec, metadata_tags, "instanceMetadataOptions.instanceMetadataTags"),
    FIELD(aws_instance_spec, metadata_hop_limit, "instanceMetadataOptions.httpPutResponseHopLimit"),
    FIELD(aws_instance_spec, hostname_type, "privateDnsName.hostnameType"),
    FIELD(aws_instance_spec, dns_a_record, "privateDnsName.enableResourceNameDnsARecord"),
    FIELD(aws_instance_spec, dns_aaaa_record, "privateDnsName.enableResourceNameDnsAAAARecord"),
};
const record_type aws_instance_record = RECORD_TYPE(aws_instance_spec, instance_fields);

bool aws_instance_is_spot(const aws_instance_spec *spec)
{
    return spec->spot != NULL || g_strcmp0(spec->market, "Spot") == 0;
}

bool aws_instance_reads_tags(const aws_instance_spec *spec)
{
    return g_strcmp0(spec->metadata_tags, "enabled") == 0;
}

aws_volume aws_volume_of(const json_t *entry)
{
    static const record_field fields[] = {
        FIELD(aws_volume, device, "deviceName"),   FIELD(aws_volume, type, "type"),
        FIELD(aws_volume, key, "encryptionKey"),   FIELD(aws_volume, size, "size"),
        FIELD(aws_volume, iops, "iops"),           FIELD(aws_volume, throughput, "throughput"),
        FIELD(aws_volume, encrypted, "encrypted"),
    };
    aws_volume volume;
    record_read(&(record_type)RECORD_TYPE(aws_volume, fields), entry, &volume);
    return volume;
}

aws_reference aws_reference_of(const json_t *entry)
{
    const char *id = tree_string(entry, "id");
    json_t *filters = tree_get(entry, "filters");
    return (aws_reference){is_nonempty(id) ? id : NULL,
                           json_array_size(filters) > 0 ? filters : NULL};
}

aws_filter aws_filter_of(const json_t *entry)
{
    return (aws_filter){tree_string(entry, "name"), tree_get(entry, "values")};
}

char *aws_image_name(const char *format, const char *base_os, const char *kubernetes_version)
{
    /* Go's templates trim the white space beside an action that has a dash. */
    static const char action[] = "(?:\\s*{{-\\s|{{)\\s*\\.(BaseOS|K8sVersion)\\s*(?:\\s-}}\\s*|}})";
    g_auto(GStrv) pieces = g_regex_split_simple(action, format, 0, 0);
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; pieces[i] != NULL; i++) {
        if (i % 2 == 1 && g_str_equal(pieces[i], "BaseOS"))
            g_string_append(name, base_os);
        else if (i % 2 == 1)
            g_string_append(name, kubernetes_version + (*kubernetes_version == 'v'));
        else if (strstr(pieces[i], "{{") == NULL)
            g_string_append(name, pieces[i]);
        else
            return NULL;
    }
    return g_strdup(name->str);
}

bool aws_eks_has_al2(const char *kubernetes_version)
{
    const char *minor = strchr(kubernetes_version, '.');
    return minor == NULL || g_ascii_strtoll(minor + 1, NULL, 10) < 33;
}

static void reject_field(const review *r, const char *path, const char *field, const char *why)
{
    g_autofree char *full = g_strconcat(path, ".", field, NULL);
    review_reject(r, full, "%s", why);
}

void aws_check_reference(const review *r, const char *path, const json_t *entry)
{
    aws_reference reference = aws_reference_of(entry);
    if (reference.id != NULL && reference.filters != NULL)
        review_reject(r, path, "takes an id or filters, not both");
    tree_each(filter, reference.filters) {
        if (json_array_size(aws_filter_of(filter).values) == 0)
            reject_field(r, path, "filters", "each filter needs at least one value");
    }
}

static void check_volume(const review *r, const char *path, const json_t *entry)
{
    aws_volume volume = aws_volume_of(entry);
    bool provisions_iops = g_strcmp0(volume.type, "io1") == 0 || g_strcmp0(volume.type, "io2") == 0;
    if (provisions_iops && volume.iops == 0)
        reject_field(r, path, "iops", "is required for io1 and io2 volumes");
    if (volume.iops < 0)
        reject_field(r, path, "iops", "must not be negative");
    if (volume.throughput != 0 && g_strcmp0(volume.type, "gp3") != 0)
        reject_field(r, path, "throughput", "is only for gp3 volumes");
    else if (volume.throughput != 0 && (volume.throughput < 125 || volume.throughput > 2000))
        reject_field(r, path, "throughput", "must be from 125 to 2000");
}

static void check_market(const review *r, const char *path, const aws_instance_spec *spec)
{
    bool reserved = is_nonempty(spec->reservation_id);
    if (spec->spot != NULL && is_nonempty(spec->market) && !g_str_equal(spec->market, "Spot"))
        reject_field(r, path, "marketType", "must be Spot when spotMarketOptions is set");
    if (reserved && aws_instance_is_spot(spec))
        reject_field(r, path, "capacityReservationId", "cannot be used for spot instances");
    if (!reserved && g_strcmp0(spec->market, "CapacityBlock") == 0)
        reject_field(r, path, "capacityReservationId", "is required for a CapacityBlock");
    if (reserved && is_nonempty(spec->reservation_preference) &&
        !g_str_equal(spec->reservation_preference, "CapacityReservationsOnly"))
        reject_field(r, path, "capacityReservationPreference",
                     "must be CapacityReservationsOnly when capacityReservationId is set");
}

static void check_eks_image(const review *r, const char *path, const aws_instance_spec *spec)
{
    const char *base_os = nonempty_or(spec->lookup.base_os, "");
    eks_image image = eks_image_of_base_os(base_os);
    eks_image typed = eks_image_of_lookup_type(spec->eks_image);
    g_autofree char *root = g_strconcat(path, ".rootVolume", NULL);
    if (image.os == EKS_OS_NONE && pattern_matches("^(?i)(al2023|bottlerocket)", base_os) &&
        !is_nonempty(spec->lookup.format) && !is_nonempty(spec->lookup.owner))
        reject_field(r, path, "imageLookupBaseOS",
                     "must be al2023[-nvidia][-vYYYYMMDD] or bottlerocket[-nvidia|-fips][-X.Y.Z]");
    if (image.os != EKS_OS_NONE && typed.os != EKS_OS_NONE &&
        (image.os != typed.os || image.nvidia != typed.nvidia))
        reject_field(r, path, "imageLookupBaseOS",
                     "names another kind of image than ami.eksLookupType");
    if (image.os == EKS_OS_BOTTLEROCKET && spec->root_volume != NULL)
        review_warn(r, root,
                    "on Bottlerocket this holds only the system: size the containers' "
                    "disk under nonRootVolumes, with the deviceName /dev/xvdb");
}

void aws_check_instance(const review *r, const char *path)
{
    g_autoptr(arena) memory = arena_new();
    aws_instance_spec spec;
    record_read(&aws_instance_record, tree_get(r->object, path), &spec);

    check_market(r, path, &spec);
    check_eks_image(r, path, &spec);
    check_volume(r, arena_printf(memory, "%s.rootVolume", path), spec.root_volume);
    for (size_t i = 0; i < json_array_size(spec.data_volumes); i++) {
        const char *place = arena_printf(memory, "%s.nonRootVolumes[%zu]", path, i);
        check_volume(r, place, json_array_get(spec.data_volumes, i));
        if (!is_nonempty(aws_volume_of(json_array_get(spec.data_volumes, i)).device))
            reject_field(r, place, "deviceName", "is required");
    }
    for (size_t i = 0; i < json_array_size(spec.security_groups); i++)
        aws_check_reference(r, arena_printf(memory, "%s.additionalSecurityGroups[%zu]", path, i),
                            json_array_get(spec.security_groups, i));

    if (is_nonempty(spec.lookup.format) &&
        arena_text(memory, aws_image_name(spec.lookup.format, "", "")) == NULL)
        reject_field(r, path, "imageLookupFormat", "may use only {{.BaseOS}} and {{.K8sVersion}}");
    if (aws_instance_reads_tags(&spec))
        review_warn(r,
                    arena_printf(memory, "%s.instanceMetadataOptions.instanceMetadataTags", path),
                    "AWS then bars \"/\" and spaces from instance tag keys, so they become \":\", "
                    "also in kubernetes.io/cluster/NAME");
}

static bool is_tag_text(const char *text, size_t longest)
{
    return strlen(text) <= longest && pattern_matches("^[\\p{L}\\p{N}\\s_.:=+@/-]*$", text);
}

static void check_tags(const review *r, const char *path, size_t most)
{
    const json_t *tags = tree_get(r->object, path);
    if (json_object_size(tags) - (json_object_get(tags, "Name") != NULL) > most) {
        review_reject(r, path, "has more than %zu tags, and AWS allows %d with drover's own", most,
                      AWS_MOST_TAGS);
        return;
    }
    tree_each_member(key, value, tags) {
        g_autoptr(GString) place = g_string_new(path);
        path_append_key(place, key);
        if (g_str_has_prefix(key, "aws:") || g_str_has_prefix(key, "drover:"))
            review_reject(r, place->str, "keys that start with aws: or drover: are reserved");
        else if (*key == '\0' || !is_tag_text(key, LONGEST_TAG_KEY))
            review_reject(r, place->str, "a key is 1 to 128 letters, digits, spaces and _.:=+-@/");
        else if (json_is_string(value) && !is_tag_text(json_string_value(value), LONGEST_TAG_VALUE))
            review_reject(r, place->str,
                          "a value is up to 256 letters, digits, spaces and _.:=+-@/");
    }
}

void aws_check_tags(const review *r, const char *path)
{
    check_tags(r, path, AWS_MOST_TAGS - OWN_TAGS);
}

void aws_check_machine_tags(const review *r, const char *path)
{
    check_tags(r, path, AWS_MOST_TAGS - OWN_TAGS - 1);
}

void aws_check_ignition(const review *r, const char *path)
{
    static const char *const stub_settings[] = {"proxy", "tls"};
    const json_t *ignition = tree_get(r->object, path);
    if (ignition != NULL && !tree_is(ignition, "storageType", "UnencryptedUserData"))
        reject_field(r, path, "storageType",
                     "drover does not keep Ignition data in S3: set UnencryptedUserData");
    for (size_t i = 0; i < G_N_ELEMENTS(stub_settings); i++) {
        if (json_object_size(tree_get(ignition, stub_settings[i])) > 0)
            reject_field(r, path, stub_settings[i],
                         "applies only to Ignition data in S3, which drover does not support");
    }
}
