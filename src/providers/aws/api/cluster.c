#include "providers/aws/api/cluster.h"

static const record_field cluster_fields[] = {
    FIELD(aws_cluster, region, "spec.region"),
    FIELD(aws_cluster, identity.kind, "spec.identityRef.kind"),
    FIELD(aws_cluster, identity.name, "spec.identityRef.name"),
    FIELD(aws_cluster, eks_name, "spec.eksClusterName"),
    FIELD(aws_cluster, vpc_id, "spec.network.vpc.id"),
    FIELD(aws_cluster, vpc_ipv6, "spec.network.vpc.ipv6"),
    FIELD(aws_cluster, subnets, "spec.network.subnets"),
    FIELD(aws_cluster, group_overrides, "spec.network.securityGroupOverrides"),
    FIELD(aws_cluster, groups, "status.networkStatus.securityGroups"),
    FIELD(aws_cluster, tags, "spec.additionalTags"),
    NESTED(aws_cluster, lookup, "spec", &aws_image_lookup_record),
    FIELD(aws_cluster, ssh_key, "spec.sshKeyName"),
};
static const record_type cluster_record = RECORD_TYPE(aws_cluster, cluster_fields);

const api_kind aws_cluster_kind = {
    INFRASTRUCTURE_GROUP,      "AWSCluster", "awsclusters", "v1beta2", {"awsc"},
    .record = &cluster_record,
};

const api_kind aws_control_plane_kind = {
    CONTROL_PLANE_GROUP, "AWSManagedControlPlane",  "awsmanagedcontrolplanes", "v1beta2",
    {"awsmcp"},          .record = &cluster_record,
};

const char *aws_default_eks_name(arena *memory, const object_meta *meta)
{
    return g_strdelimit(arena_printf(memory, "%s_%s", nonempty_or(meta->namespace, "default"),
                                     nonempty_or(meta->name, "")),
                        ".", '_');
}

const char *aws_eks_name(arena *memory, const aws_cluster *control_plane)
{
    return nonempty_or(control_plane->eks_name, aws_default_eks_name(memory, &control_plane->meta));
}

const char *aws_cluster_group(const aws_cluster *cluster, const char *role)
{
    const char *override = tree_string(cluster->group_overrides, role);
    return nonempty_or(override, tree_string(tree_get(cluster->groups, role), "id"));
}

void aws_cluster_set_group(aws_cluster *cluster, const char *role, const char *id)
{
    json_t *groups = tree_ensure_object(cluster->meta.tree, "status.networkStatus.securityGroups");
    json_object_set_new(groups, role, json_pack("{ssss}", "id", id, "name", role));
    cluster->groups = groups;
}

bool aws_tags_reserve_for_pods(const json_t *tags)
{
    return tree_is(json_object_get(tags, AWS_PROVIDER "/association"), "", "secondary");
}

aws_subnet aws_subnet_of(const json_t *entry)
{
    return (aws_subnet){
        .id = nonempty_or(tree_string(entry, "resourceID"), tree_string(entry, "id")),
        .zone = nonempty_or(tree_string(entry, "availabilityZone"), NULL),
        .is_public = tree_bool(entry, "isPublic"),
        .is_ipv6 = tree_bool(entry, "isIpv6"),
        .is_edge = tree_is(entry, "zoneType", "local-zone") ||
                   tree_is(entry, "zoneType", "wavelength-zone"),
        .is_for_pods = aws_tags_reserve_for_pods(tree_get(entry, "tags")),
    };
}

json_t *aws_subnet_entry(const char *id, const char *zone, bool is_public)
{
    return json_pack("{sssssb}", "id", id, "availabilityZone", zone, "isPublic", is_public);
}

static const record_field identity_fields[] = {
    FIELD(aws_identity, allowed_namespaces, "spec.allowedNamespaces"),
    FIELD(aws_identity, secret_name, "spec.secretRef"),
    FIELD(aws_identity, role, "spec.roleARN"),
    FIELD(aws_identity, session, "spec.sessionName"),
    FIELD(aws_identity, external_id, "spec.externalID"),
    FIELD(aws_identity, policy, "spec.inlinePolicy"),
    FIELD(aws_identity, policy_arns, "spec.policyARNs"),
    FIELD(aws_identity, duration, "spec.durationSeconds"),
    FIELD(aws_identity, source.kind, "spec.sourceIdentityRef.kind"),
    FIELD(aws_identity, source.name, "spec.sourceIdentityRef.name"),
};
static const record_type identity_record = RECORD_TYPE(aws_identity, identity_fields);

const api_kind aws_controller_identity_kind = {
    INFRASTRUCTURE_GROUP,
    "AWSClusterControllerIdentity",
    "awsclustercontrolleridentities",
    "v1beta2",
    {"awsci"},
    .cluster_scoped = true,
    .record = &identity_record,
};

const api_kind aws_role_identity_kind = {
    INFRASTRUCTURE_GROUP,
    "AWSClusterRoleIdentity",
    "awsclusterroleidentities",
    "v1beta2",
    {"awsri"},
    .cluster_scoped = true,
    .record = &identity_record,
};

const api_kind aws_static_identity_kind = {
    INFRASTRUCTURE_GROUP,
    "AWSClusterStaticIdentity",
    "awsclusterstaticidentities",
    "v1beta2",
    {"awssi"},
    .cluster_scoped = true,
    .record = &identity_record,
};

const api_kind *aws_identity_kind(const char *name)
{
    const api_kind *kind = kind_of(INFRASTRUCTURE_GROUP, name);
    return kind->record == &identity_record ? kind : NULL;
}

static void check_cluster(const review *r)
{
    aws_check_tags(r, "spec.additionalTags");
}

static void check_cluster_update(const review *r)
{
    review_immutable_once_set(r, "spec.region");
}

static void check_controller_identity(const review *r)
{
    if (!tree_is(r->object, "metadata.name", "default"))
        review_reject(r, "metadata.name", "must be default");
}

static const field_move cluster_moves[] = {{"spec.networkSpec", "spec.network"}, {0}};

const kind_rules aws_cluster_rules = {&aws_cluster_kind, AWS_VERSIONS(.moves = cluster_moves),
                                      .check = check_cluster, .check_update = check_cluster_update};
const kind_rules aws_control_plane_rules = {
    &aws_control_plane_kind, AWS_VERSIONS(.moves = cluster_moves), .check = check_cluster,
    .check_update = check_cluster_update};
const kind_rules aws_controller_identity_rules = {&aws_controller_identity_kind, AWS_VERSIONS(),
                                                  .check = check_controller_identity};
const kind_rules aws_role_identity_rules = {&aws_role_identity_kind, AWS_VERSIONS()};
const kind_rules aws_static_identity_rules = {&aws_static_identity_kind, AWS_VERSIONS()};
