/* The Secret CLUSTER-kubeconfig of a Cluster that has no control-plane provider to write it. */
#include "api/core/admin_kubeconfig.h"
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "api/names.h"
#include "controllers/cluster/internal.h"

/* The key is NULL if the Secret CLUSTER-ca is not there yet, or if the CA is kept elsewhere. */
static cluster_ca read_ca(reconcile_context *ctx, const object_meta *cluster)
{
    const char *name = arena_printf(ctx_arena(ctx), "%s-ca", cluster->name);
    return (cluster_ca){ctx_secret(ctx, cluster->namespace, name, "tls.crt", NULL),
                        ctx_secret(ctx, cluster->namespace, name, "tls.key", NULL)};
}

static object_meta *create_secret(reconcile_context *ctx, const object_meta *cluster,
                                  const char *name)
{
    object_meta *secret = object_new(ctx_arena(ctx), &secret_kind, cluster->namespace, name);
    tree_set_string(secret->tree, "type", CLUSTER_SECRET_TYPE);
    meta_set_label(secret, LABEL_CLUSTER, cluster->name);
    meta_set_owner(secret, cluster, false);
    ctx_create(ctx, secret);
    return secret;
}

/* A kubeconfig that somebody else supplied is never replaced. */
static bool is_due(reconcile_context *ctx, const object_meta *secret, const char *kubeconfig)
{
    if (kubeconfig == NULL || !tree_is(secret->tree, "type", CLUSTER_SECRET_TYPE) ||
        g_strcmp0(meta_owner(secret, &cluster_kind).uid, ctx_object(ctx)->uid) != 0)
        return false;
    instant renewal = admin_kubeconfig_renewal_time(kubeconfig);
    return renewal != 0 && ctx_reached(ctx, renewal);
}

reconcile_result cluster_keep_kubeconfig(const cluster_scope *self)
{
    reconcile_context *ctx = self->ctx;
    arena *memory = ctx_arena(ctx);
    const object_meta *cluster = &self->obj->meta;
    /* A command is given its way in, and a state file could not keep the Secret's value. */
    if (ctx_is_standalone(ctx) || ref_kind(self->obj->control_plane) != NULL)
        return result_settled();
    const char *server = cluster_server_url(memory, self->obj);
    const char *name = arena_printf(memory, "%s-kubeconfig", cluster->name);
    const object_meta *secret = ctx_get(ctx, &secret_kind, name);
    const char *old = secret != NULL ? secret_get(memory, secret->tree, "value", NULL) : NULL;
    if (secret != NULL ? !is_due(ctx, secret, old) : server == NULL)
        return result_settled();
    cluster_ca ca = read_ca(ctx, cluster);
    if (ca.certificate == NULL || ca.key == NULL)
        return result_settled();

    g_autoptr(GError) error = NULL;
    g_autofree char *text =
        secret != NULL ? admin_kubeconfig_renew(old, ca, ctx_now(ctx), &error)
                       : admin_kubeconfig_new(cluster->name, server, ca, ctx_now(ctx), &error);
    if (text == NULL)
        return result_failed(ctx, "InvalidClusterCA",
                             "cannot write Secret %s with Secret %s-ca: %s", name, cluster->name,
                             error->message);
    object_meta *draft =
        secret != NULL ? ctx_edit_unchanged(ctx, secret) : create_secret(ctx, cluster, name);
    secret_set(draft->tree, "value", text);
    return result_settled();
}
