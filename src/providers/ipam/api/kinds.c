#include "providers/ipam/api/kinds.h"

#include <arpa/inet.h>
#include <string.h>

#include "api/core/versions.h"
#include "api/meta.h"
#include "api/names.h"
#include "base/nonempty.h"

#define IPAM_GROUP "ipam." CLUSTER_GROUP

/* "false" on a v1alpha1 claim whose cluster label is there only to stand for spec.clusterName. */
#define ANNOTATION_LABEL_WAS_SET "conversion." CLUSTER_GROUP "/cluster-name-label-set"

const api_kind ip_claim_kind = {IPAM_GROUP, "IPAddressClaim", "ipaddressclaims", "v1beta2",
                                .record = &bare_record};
const api_kind ip_address_kind = {IPAM_GROUP, "IPAddress", "ipaddresses", "v1beta2",
                                  .record = &bare_record};

static void keep_spec(const review *r)
{
    review_immutable(r, "spec");
}

/* IPAddressClaim */

/* Clients of the older versions write an empty reference until the claim has an address. */
static void drop_empty_address(json_t *claim)
{
    if (!is_nonempty(tree_string(claim, "status.addressRef.name")))
        tree_set(claim, "status.addressRef", NULL);
}

/* v1alpha1 has the cluster's name in a label. A field that the label cannot stand for is left for
 * the conversion annotation to keep, with "" for one that is absent. */
static void cluster_name_to_label(json_t *claim)
{
    object_meta meta = {.tree = claim};
    const char *name = tree_string(claim, "spec.clusterName");
    if (name != NULL && meta_label(&meta, LABEL_CLUSTER) == NULL) {
        meta_set_label(&meta, LABEL_CLUSTER, name);
        annotate(claim, ANNOTATION_LABEL_WAS_SET, "false");
    }
    if (g_strcmp0(name, meta_label(&meta, LABEL_CLUSTER)) == 0)
        tree_set(claim, "spec.clusterName", NULL);
    else if (name == NULL)
        tree_set_string(claim, "spec.clusterName", "");
}

static void claim_from_v1alpha1(json_t *claim)
{
    object_meta meta = {.tree = claim};
    if (tree_get(claim, "spec.clusterName") == NULL)
        tree_set_string(claim, "spec.clusterName", meta_label(&meta, LABEL_CLUSTER));
    if (g_strcmp0(annotation_of(claim, ANNOTATION_LABEL_WAS_SET), "false") == 0)
        meta_set_label(&meta, LABEL_CLUSTER, NULL);
    if (json_object_size(meta_labels(&meta)) == 0)
        tree_set(claim, "metadata.labels", NULL);
    annotate(claim, ANNOTATION_LABEL_WAS_SET, NULL);
    drop_empty_address(claim);
}

const kind_rules ip_claim_rules = {
    .kind = &ip_claim_kind,
    .versions = {{"v1alpha1", false, status_moves, claim_from_v1alpha1, cluster_name_to_label},
                 {"v1beta1", false, status_moves, drop_empty_address},
                 {"v1beta2"}},
    .check_update = keep_spec,
};

/* IPAddress */

/* 32 for an IPv4 address, 128 for an IPv6 address, which may end in a zone, and otherwise 0. */
static int bits_of(const char *text)
{
    struct in6_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) == 1)
        return 32;
    g_autofree char *bare = g_strndup(text, strcspn(text, "%"));
    return inet_pton(AF_INET6, bare, &parsed) == 1 && !g_str_has_suffix(text, "%") ? 128 : 0;
}

static int check_ip(const review *r, const char *path)
{
    const char *text = tree_string(r->object, path);
    int bits = text != NULL ? bits_of(text) : 0;
    if (text != NULL && bits == 0)
        review_reject(r, path, "must be an IP address, such as 192.0.2.10, with no prefix");
    return bits;
}

static void check_pool_of_claim(const review *r)
{
    const char *name = tree_string(r->object, "spec.claimRef.name");
    if (r->old != NULL || name == NULL || r->context->list_named == NULL)
        return;
    json_auto_t *found = r->context->list_named(r->context->data, &ip_claim_kind,
                                                tree_string(r->object, "metadata.namespace"), name);
    const json_t *pool = tree_get(json_array_get(found, 0), "spec.poolRef");
    if (found == NULL)
        review_reject(r, "spec.claimRef", "cannot be checked, as the claim cannot be read");
    else if (pool != NULL && !tree_equal(pool, tree_get(r->object, "spec.poolRef")))
        review_reject(r, "spec.poolRef", "must be the pool that IPAddressClaim %s names", name);
}

static void check_address(const review *r)
{
    if (check_ip(r, "spec.address") == 32 && tree_int(r->object, "spec.prefix", 0) > 32)
        review_reject(r, "spec.prefix", "must be 32 or less for an IPv4 address");
    check_ip(r, "spec.gateway");
    check_pool_of_claim(r);
}

const kind_rules ip_address_rules = {
    .kind = &ip_address_kind,
    .versions = {{"v1alpha1"}, {"v1beta1"}, {"v1beta2"}},
    .check = check_address,
    .check_update = keep_spec,
};
