/* Where an object's AWS resources are, how they are tagged, and which of them it may touch. */
#pragma once
#include "cloud/tags.h"
#include "controllers/machine_pool_member.h"
#include "controllers/observation.h"
#include "providers/aws/client/access.h"
#include "providers/aws/client/eks.h"

#define TAG_STORE "drover:store"
#define TAG_OWNER "drover:owner"

typedef struct {
    reconcile_context *ctx;
    object_meta *obj;
    aws_access aws;
    const char *cluster_name; /* As tags spell it. */
    aws_identity_ref identity;
    const aws_cluster *cluster; /* NULL only for an object that is being deleted. */
    bool is_eks;

    /* An account is confirmed once it is on record, or a resource of the object is found in it. */
    const char *account;
    bool is_account_confirmed;
} aws_scope;

/* The Cluster's reference to its AWSManagedControlPlane or AWSCluster. Unset if it has neither. */
object_ref aws_cluster_ref(const cluster_indexed_fields *cluster);

/* The cluster's name in tags and in EKS. `cluster_name` is the Cluster's. */
const char *aws_cluster_name(reconcile_context *ctx, const aws_cluster *cluster,
                             const char *cluster_name);

/* Settled once `scope` is filled. An object that is being deleted goes by what it remembers. */
reconcile_result scope_open(reconcile_context *ctx, object_meta *obj, cluster_view cluster,
                            aws_scope *scope);

/* Records the scope in annotations and adds the finalizer, before any later effect. */
void scope_commit(const aws_scope *scope, const char *finalizer);

/* The value of TAG_OWNER for the resources of the pool, deployment or lone machine `owner`. */
const char *scope_owner_tag(const aws_scope *scope, const char *owner);

/* The cluster's additional tags with the object's on top. */
json_t *scope_extra_tags(const aws_scope *scope, const json_t *own_tags);

/* drover's two tags. */
json_t *scope_owner_tags(const aws_scope *scope, const char *owner);

/* The tags that Cluster API's own provider would set, unless the object is imported. With
 * an `owner`, drover's are added. */
json_t *scope_tags(const aws_scope *scope, const json_t *own_tags, const char *owner);

/* Fails if a resource cannot have that many tags. Admission sees only one object's. */
reconcile_result scope_check_tag_count(const aws_scope *scope, const json_t *tags);

/* The changes that take drover's own tags off a resource that has `tags`. */
tag_changes scope_untagging(const aws_scope *scope, const json_t *tags);

/* How a key or a map of tags must be spelt on an instance with this spec. */
const char *instance_tag_key(reconcile_context *ctx, const aws_instance_spec *spec,
                             const char *key);
json_t *instance_tags(reconcile_context *ctx, const aws_instance_spec *spec, const json_t *tags);

typedef enum {
    CLAIM_OURS,
    CLAIM_OPEN, /* The cluster's, and made by another controller. */
    CLAIM_OTHER_STORE,
    CLAIM_FOREIGN,
} claim;

/* With no `owner`, any in the object's cluster and namespace will do. */
claim scope_claim(const aws_scope *scope, const json_t *tags, const char *owner);

/* Settled unless its tags forbid using a resource. `adopter` is where drover/adopt would go. */
reconcile_result scope_admit(const aws_scope *scope, const json_t *tags, const char *owner,
                             const char *resource, const object_meta *adopter);

/* The refusal of somebody else's resource, of which `change` would be changed. */
reconcile_result scope_refuse_change(const aws_scope *scope, const char *resource,
                                     const char *change);

/* The EKS cluster that has the scope's cluster's name. */
reconcile_result scope_describe_eks(const aws_scope *scope, eks_cluster *cluster);

/* All zero if AWS does not tell it. `type` may be NULL. */
machine_size scope_machine_size(const aws_scope *scope, const char *type);

/* A condition of the older form. A change that is under way does not make a true one false. */
void scope_report(reconcile_context *ctx, object_meta *obj, const char *type,
                  reconcile_result state);
