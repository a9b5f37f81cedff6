/* Updates in which EKS replaces a node group's nodes. One update carries the version, the release
 * and the template, so that each node is replaced once. */
#include <string.h>

#include "base/digest.h"
#include "controllers/gate.h"
#include "providers/aws/client/eks.h"
#include "providers/aws/controllers/managed_pool.h"

/* Each attempt launches nodes and evicts Pods, so the pause after a failure doubles. */
#define FIRST_PAUSE MINUTES(5)
#define LONGEST_PAUSE MINUTES(240)

/* Kept from before an update is asked for until the node group shows its result. */
typedef struct {
    const char *revision; /* A digest. */
    const char *token;    /* NULL between attempts. */
    const char *id;       /* If the reply was lost, a request with the same token gives it again. */
    instant since;        /* Of the ID, or between attempts, of the failure. */
    int failures;
    const char *failure;
} upgrade_state;

static const record_field upgrade_fields[] = {
    FIELD(upgrade_state, revision, "revision"),
    FIELD(upgrade_state, token, "token"),
    FIELD(upgrade_state, id, "id"),
    FIELD(upgrade_state, since, "since"),
    FIELD(upgrade_state, failures, "failures"),
    FIELD(upgrade_state, failure, "failure"),
};
static const record_type upgrade_record = RECORD_TYPE(upgrade_state, upgrade_fields);

static upgrade_state read_upgrade(const eks_scope *eks)
{
    upgrade_state stored;
    record_read(&upgrade_record,
                state_annotation_read(ctx_arena(eks->ctx), &eks->obj->meta, ANNOTATION_EKS_UPDATE),
                &stored);
    return stored;
}

static void write_upgrade(const eks_scope *eks, upgrade_state stored)
{
    json_auto_t *tree = record_to_tree(&upgrade_record, &stored);
    state_annotation_write(&eks->obj->meta, ANNOTATION_EKS_UPDATE, tree);
}

/* What is wanted */

/* "1.33" for "v1.33.5". NULL if the MachinePool names no version. */
static const char *asked_version(const eks_scope *eks)
{
    const char *version = nonempty_or(eks->pool->context.pool->template.spec.version, "");
    g_auto(GStrv) parts = g_strsplit(version + (*version == 'v'), ".", 3);
    return g_strv_length(parts) >= 2
               ? arena_printf(ctx_arena(eks->ctx), "%s.%s", parts[0], parts[1])
               : NULL;
}

static reconcile_result await_control_plane(const eks_scope *eks, const char *version)
{
    const char *name = eks->scope.cluster_name, *running = NULL;
    reconcile_result state = eks_cluster_version(&eks->scope.aws, name, &running);
    if (version == NULL || !version_exceeds(version, running))
        return state;
    return result_waiting(eks->ctx, "WaitingForControlPlane",
                          "version %s is above %s, which EKS cluster %s runs; raise that with `aws "
                          "eks update-cluster-version`",
                          version, running, name);
}

/* The version is always named, as EKS would otherwise move to the cluster's. */
static void resolve_image(eks_scope *eks, nodegroup_revision present)
{
    nodegroup_revision *wanted = &eks->wanted;
    wanted->version = wanted->release = NULL;
    if (eks->has_own_image)
        return;
    wanted->version = version_later_of(asked_version(eks), present.version);
    wanted->release = nonempty_or(eks->obj->release, NULL);
    bool is_lower = managed_report_downgrade(eks->pool, "EKS", asked_version(eks), present.version);
    if (wanted->release == NULL || g_strcmp0(wanted->version, present.version) != 0)
        return;
    if (is_lower || managed_report_downgrade(eks->pool, "EKS", wanted->release, present.release))
        wanted->release = version_later_of(wanted->release, present.release);
}

reconcile_result eks_resolve_revision(eks_scope *eks)
{
    const eks_nodegroup *nodegroup = eks->nodegroup;
    nodegroup_revision present = nodegroup != NULL ? nodegroup->revision : (nodegroup_revision){0};
    const nodegroup_revision *wanted = &eks->wanted;
    reconcile_result state = eks->template_state = eks_resolve_template(eks);
    resolve_image(eks, present);
    if (!is_settled(state))
        return state;
    eks->needs_upgrade =
        nodegroup != NULL &&
        ((wanted->version != NULL && g_strcmp0(wanted->version, present.version) != 0) ||
         (wanted->release != NULL && g_strcmp0(wanted->release, present.release) != 0) ||
         wanted->template_version != present.template_version);
    if (nodegroup != NULL && !eks->needs_upgrade) {
        if (is_settled(eks->pool->group.busy))
            meta_set_annotation(&eks->obj->meta, ANNOTATION_EKS_UPDATE, NULL);
        return state;
    }
    return await_control_plane(eks, is_nonempty(eks->obj->instance.image_id) ? NULL
                                                                             : asked_version(eks));
}

/* Making it so */

reconcile_result eks_await_upgrade(const eks_scope *eks)
{
    reconcile_context *ctx = eks->ctx;
    upgrade_state stored = read_upgrade(eks);
    if (stored.token != NULL && stored.id == NULL &&
        (stored.id = nodegroup_update_id(ctx, stored.token)) != NULL) {
        stored.since = ctx_now(ctx);
        write_upgrade(eks, stored);
    }
    if (stored.id == NULL || eks_is(eks, "UPDATING"))
        return result_settled();

    nodegroup_update update;
    reconcile_result state =
        nodegroup_find_update(&eks->scope.aws, eks->nodegroup, stored.id, &update);
    if (update.is_running || (!update.is_seen && !ctx_reached(ctx, stored.since + AWS_READS_LAG)))
        return first_unsettled(state, aws_under_way(ctx, "EKS's update of the nodes"));
    if (update.failure != NULL) {
        write_upgrade(eks, (upgrade_state){.revision = stored.revision,
                                           .since = ctx_now(ctx),
                                           .failures = stored.failures + 1,
                                           .failure = update.failure});
        ctx_event(ctx, true, "UpdateFailed", "%s", update.failure);
    }
    return state;
}

const char *eks_upgrade_failure(const eks_scope *eks)
{
    return read_upgrade(eks).failure;
}

static reconcile_result await_next_attempt(const eks_scope *eks, upgrade_state stored)
{
    if (stored.token != NULL || stored.failures <= 0)
        return result_settled();
    instant next = stored.since + backoff_after(stored.failures, FIRST_PAUSE, LONGEST_PAUSE);
    if (ctx_reached(eks->ctx, next))
        return result_settled();
    return result_failed(eks->ctx, "UpdateFailed",
                         "EKS could not replace the nodes (%s); drover forces nothing, and tries "
                         "again from %s",
                         nonempty_or(stored.failure, "Unknown"), instant_format(next).text);
}

reconcile_result eks_start_upgrade(eks_scope *eks)
{
    reconcile_context *ctx = eks->ctx;
    arena *memory = ctx_arena(ctx);
    reconcile_result state = eks_ensure_template(eks);
    if (!is_settled(state))
        return state;
    nodegroup_revision wanted = eks->wanted;
    json_auto_t *parts =
        json_pack("[s? s? i]", wanted.version, wanted.release, wanted.template_version);
    const char *revision = arena_printf(memory, "%.16s", digest_of_tree(parts).text);
    upgrade_state stored = read_upgrade(eks);
    if (g_strcmp0(stored.revision, revision) != 0)
        stored = (upgrade_state){.revision = revision};
    if (!is_settled(state = await_next_attempt(eks, stored)))
        return state;
    state = gate_delegate(ctx, eks->pool->context.cluster_name, eks->pool->group.capacity, 0);
    if (!is_settled(state))
        return state;

    if (stored.token == NULL) {
        const char *unique = arena_printf(memory, "%s %s %" G_GINT64_FORMAT, eks->nodegroup->arn,
                                          revision, ctx_now(ctx));
        stored.token = arena_copy(memory, digest_as_uuid(digest_of_text(unique)).text);
        write_upgrade(eks, stored);
        ctx_checkpoint(ctx);
    }
    return nodegroup_update_version(&eks->scope.aws, eks->nodegroup, wanted, stored.token);
}
