#include "controllers/rollout_victims.h"

#include "controllers/drain.h"

#define BLOCK_REMEMBERED MINUTES(5)

enum {
    MOST_BLOCKED = 100 /* With this many known, the next victims are taken as they come. */
};

bool mark_blocked_drains(reconcile_context *ctx, const rollout_input *input,
                         const rollout_decision *decision)
{
    json_t *scratch = ctx_scratch(ctx);
    if (tree_int(scratch, "blocked.until", 0) <= ctx_now(ctx))
        tree_set(scratch, "blocked", NULL);
    bool any = false;
    for (size_t i = 0; i < decision->remove_count; i++) {
        const rollout_member *victim = decision->remove[i];
        if (victim->blocked || victim->marked || victim->broken || victim->urgent ||
            json_object_size(tree_get(scratch, "blocked.names")) >= MOST_BLOCKED)
            continue;
        drain d = drain_of_machine(ctx, victim->source);
        if (d.node == NULL || !drain_is_blocked(&d) || !ctx_reads_complete(ctx))
            continue;
        if (tree_get(scratch, "blocked.until") == NULL)
            tree_set(scratch, "blocked.until", json_integer(ctx_now(ctx) + BLOCK_REMEMBERED));
        json_object_set_new(tree_ensure_object(scratch, "blocked.names"), victim->name,
                            json_true());
    }

    const json_t *names = tree_get(scratch, "blocked.names");
    for (size_t i = 0; names != NULL && i < input->member_count; i++) {
        rollout_member *each = (rollout_member *)&input->members[i];
        if (!each->blocked && each->name != NULL && json_object_get(names, each->name) != NULL)
            any = each->blocked = true;
    }
    return any;
}
