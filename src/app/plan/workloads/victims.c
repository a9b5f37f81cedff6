/* Among equal machines, a scale-down takes those whose drain is not blocked. The rehearsal has read
 * no Pods, so its choice is made again here. */
#include "app/plan/internal.h"
#include "app/plan/workloads/internal.h"

const rollout_input *keep_scale_down(arena *memory, const rollout_input *input)
{
    rollout_member *members = arena_array(memory, rollout_member, input->member_count);
    for (size_t i = 0; i < input->member_count; i++) {
        members[i] = input->members[i];
        members[i].name = arena_copy(memory, members[i].name);
        members[i].revision = arena_copy(memory, members[i].revision);
        members[i].zone = arena_copy(memory, members[i].zone);
        members[i].source = NULL;
    }
    rollout_input *kept = arena_array(memory, rollout_input, 1);
    *kept = (rollout_input){
        .now = input->now,
        .policy = {.spread = input->policy.spread, .max_age = input->policy.max_age},
        .limits = input->limits,
        .order = input->order,
        .target = arena_copy(memory, input->target),
        .restarted = input->restarted,
        .zones = arena_own(memory, g_strdupv((char **)input->zones), (GDestroyNotify)g_strfreev),
        .cloud_rebalances = input->cloud_rebalances,
        .members = members,
        .member_count = input->member_count,
    };
    return kept;
}

/* `blocked` is a set of provider IDs. */
static void choose_again(arena *memory, const changing_group *group, GHashTable *blocked)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(const listed_machine, each, group->members) {
        if (!g_hash_table_contains(blocked, each->provider_id))
            continue;
        g_hash_table_add(names, (char *)each->name);
        g_hash_table_add(names, (char *)each->provider_id);
    }
    if (g_hash_table_size(names) == 0)
        return;

    const rollout_input *input = group->scale_down;
    GPtrArray *ending = arena_list(memory);
    int staying = 0;
    for (size_t i = 0; i < input->member_count; i++) {
        rollout_member *each = (rollout_member *)&input->members[i];
        staying += !each->leaving;
        if (each->name == NULL)
            continue;
        each->blocked = !each->marked && g_hash_table_contains(names, each->name);
        if (each->leaving)
            g_ptr_array_add(ending, (char *)each->name);
    }
    for (const rollout_member **victim =
             rollout_victims(memory, input, staying - input->limits.replicas);
         *victim != NULL; victim++) {
        if ((*victim)->name != NULL)
            g_ptr_array_add(ending, (char *)(*victim)->name);
    }
    g_ptr_array_add(ending, NULL);
    group->shown->machines.ending = (const char **)ending->pdata;
    set_fates_by_name(group);
}

void choose_victims(inventory *self, arena *memory)
{
    g_autoptr(GHashTable) blocked = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(const pod_summary, pod, self->pods) {
        if ((pod->workload->surges ? pod->after_surge : pod->eviction.verdict) != EVICTION_ALLOWED)
            g_hash_table_add(blocked, (char *)pod->node->member->provider_id);
    }
    array_each(const changing_cluster, cluster, self->clusters) {
        array_each(const changing_group, group, cluster->groups) {
            if (group->scale_down != NULL)
                choose_again(memory, group, blocked);
        }
    }
    GPtrArray *going = arena_list(self->memory);
    array_each(pod_summary, pod, self->pods) {
        if (node_may_go(pod->node))
            g_ptr_array_add(going, pod);
    }
    self->pods = going;
}
