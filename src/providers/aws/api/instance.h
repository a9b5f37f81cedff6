/* What a pool's launch template and an AWSMachine both say about an instance. */
#pragma once
#include "api/rules.h"
#include "base/nonempty.h"
#include "providers/aws/api/kinds.h"

typedef struct {
    const char *format, *owner, *base_os;
} aws_image_lookup;

typedef struct {
    const char *type;
    const char *image_id;
    const char *eks_image;
    aws_image_lookup lookup;
    const char *profile;
    const char *ssh_key;     /* NULL to inherit one, "" for none. */
    json_t *security_groups; /* Of aws_reference. */
    json_t *root_volume;     /* An aws_volume. */
    json_t *data_volumes;

    json_t *spot;
    const char *max_price;
    const char *market;
    const char *reservation_id, *reservation_preference;

    const char *metadata_endpoint, *metadata_tokens, *metadata_ipv6, *metadata_tags;
    int metadata_hop_limit;
    const char *hostname_type;
    json_t *dns_a_record, *dns_aaaa_record; /* Booleans. */
} aws_instance_spec;

extern const record_type aws_image_lookup_record;
extern const record_type aws_instance_record;

bool aws_instance_is_spot(const aws_instance_spec *spec);

/* Whether the instance can read its tags, which bars slashes from their keys. */
bool aws_instance_reads_tags(const aws_instance_spec *spec);

typedef struct {
    const char *device, *type, *key;
    int size, iops, throughput;
    bool encrypted;
} aws_volume;

aws_volume aws_volume_of(const json_t *entry);

/* A subnet or a security group. */
typedef struct {
    const char *id;
    json_t *filters; /* Of aws_filter; NULL when there are none. */
} aws_reference;

aws_reference aws_reference_of(const json_t *entry);

typedef struct {
    const char *name;
    json_t *values;
} aws_filter;

aws_filter aws_filter_of(const json_t *entry);

/* A name pattern with {{.BaseOS}} and {{.K8sVersion}} filled in, for g_free. NULL if it has any
 * other action. */
char *aws_image_name(const char *format, const char *base_os, const char *kubernetes_version);

/* Whether EKS has Amazon Linux 2 images for a version such as "v1.33.2". */
bool aws_eks_has_al2(const char *kubernetes_version);

enum {
    AWS_MOST_TAGS = 50 /* Of one resource. */
};

/* Rules for the object at `path`. */
void aws_check_instance(const review *r, const char *path);
void aws_check_reference(const review *r, const char *path, const json_t *entry);
void aws_check_tags(const review *r, const char *path);
void aws_check_machine_tags(const review *r, const char *path); /* drover adds one more to these. */
void aws_check_ignition(const review *r, const char *path);

/* The versions of every AWS kind. The arguments, if any, are v1alpha3's moves. */
// clang-format off
#define AWS_VERSIONS(...) \
    {{"v1alpha3", .file_only = true, __VA_ARGS__}, {"v1alpha4", .file_only = true}, \
     {"v1beta1", .file_only = true}, {"v1beta2"}}
// clang-format on
