#include "engine/fence.h"

#include "api/core/kinds.h"
#include "api/names.h"
#include "engine/internal.h"

struct fence {
    fence_status status;
    verdict why; /* Its strings are interned. */
    task *cluster;
};

/* Every pass depends on what it is told. Only those that were held back wait for the opening. */
static topic verdict_topic(const fence *self)
{
    return topic_of(self, 0, NULL, NULL);
}

static topic opening_topic(const fence *self)
{
    return topic_of(self, 1, NULL, NULL);
}

static fence *fence_of(task *cluster)
{
    if (cluster->fence == NULL) {
        cluster->fence = g_new0(fence, 1);
        cluster->fence->cluster = cluster;
    }
    return cluster->fence;
}

void fence_free(fence *self)
{
    if (self == NULL)
        return;
    shared_text_release(self->why.reason);
    shared_text_release(self->why.message);
    g_free(self);
}

fencing pass_fencing(const pass *p)
{
    return p->engine->options.fencing;
}

fence_status fence_get(pass *p)
{
    return fence_of(p->task)->status;
}

static bool lets_passes_run(fence_state state)
{
    return state == FENCE_ON_REQUEST || state == FENCE_OPEN;
}

void fence_set(pass *p, fence_state state, verdict why)
{
    fence *self = fence_of(p->task);
    fence_state before = self->status.state;
    verdict old = self->why;
    self->status.state = state;
    self->status.is_requested &= state != FENCE_OPEN;
    self->why = why;
    self->why.reason = shared_text(why.reason);
    self->why.message = shared_text(why.message);

    bool is_news = state != before && !(lets_passes_run(state) && lets_passes_run(before));
    if (is_news || old.reason != self->why.reason)
        engine_publish(p->engine, verdict_topic(self));
    if (state != before)
        engine_publish(p->engine, opening_topic(self));
    shared_text_release(old.reason);
    shared_text_release(old.message);
}

void fence_forget_uses(pass *p)
{
    fence_status *status = &fence_of(p->task)->status;
    status->first_use = status->last_use = 0;
}

bool pass_is_fenced(const pass *p)
{
    return p->engine->is_fenced;
}

static verdict reason_of(pass *p, const fence *self)
{
    verdict why = self->why;
    why.reason = arena_copy(p->memory, why.reason);
    why.message = arena_copy(p->memory, why.message);
    return why;
}

bool fence_enter(pass *p)
{
    const char *name = tree_string(p->own->tree, "spec.clusterName");
    if (!p->engine->is_fenced || p->own->kind == &cluster_kind)
        return true;
    const entry *cluster = (const entry *)pass_peek(
        p, &cluster_kind, name != NULL ? name : meta_label(p->own, LABEL_CLUSTER));
    if (cluster == NULL || cluster->task == NULL)
        return !p->pending;

    p->fence = fence_of(cluster->task);
    pass_subscribe(p, verdict_topic(p->fence));
    if (p->fence->status.state == FENCE_CLOSED)
        pass_refuse(p, reason_of(p, p->fence));
    return p->fence->status.state != FENCE_CHECKING;
}

void fence_check_change(pass *p)
{
    if (p->fence != NULL && p->fence->status.state == FENCE_UNVERIFIED && !p->own->deleting)
        pass_refuse(p, reason_of(p, p->fence));
}

bool fence_admits_effects(pass *p)
{
    fence *self = p->fence;
    if (self == NULL)
        return true;
    fence_status *status = &self->status;
    if (status->state == FENCE_ON_REQUEST) {
        pass_subscribe(p, opening_topic(self));
        if (!status->is_requested)
            task_wake(self->cluster);
        status->is_requested = true;
        return false;
    }
    status->last_use = p->now;
    if (status->first_use == 0) {
        status->first_use = p->now;
        task_wake(self->cluster);
    }
    return true;
}
