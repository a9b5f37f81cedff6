/* What a plan has found out about the workloads, in words. */
#include "base/text.h"
#include "cli/show/plan_page.h"

enum {
    MOST_OF_A_TYPE = 3,
    MOST_UNREAD = 3,
};

static const struct {
    const char *label;
    tone manner;
} styles[] = {
    [FINDING_VOLUME_STRANDED] = {"stranded", TONE_BAD},
    [FINDING_NO_ROOM] = {"no room", TONE_BAD},
    [FINDING_NEEDS_NEW_NODES] = {"room", TONE_BUSY},
    [FINDING_SINGLE_REPLICA] = {"goes down", TONE_BUSY},
    [FINDING_NO_CONTROLLER] = {"lost", TONE_BUSY},
    [FINDING_BUDGET_BUSY] = {"busy", TONE_BUSY},
    [FINDING_AWAITS_COMPLETION] = {"waits", TONE_PLAIN},
    [FINDING_EMPTY_DIR] = {"emptyDir", TONE_PLAIN},
};

const char *workload_label(const workload_finding *finding)
{
    if (finding_blocks(finding))
        return finding->is_certain ? "blocks" : "may block";
    return styles[finding->type].label != NULL ? styles[finding->type].label : "delays";
}

static tone tone_of(const workload_finding *finding)
{
    if (styles[finding->type].label != NULL)
        return styles[finding->type].manner;
    return finding_blocks(finding) ? TONE_BAD : TONE_BUSY;
}

static const char *misfit_text(arena *memory, pod_misfit found)
{
    switch (found.cause) {
    case MISFIT_NONE:
    case MISFIT_NO_NODE:
        break;
    case MISFIT_VOLUME:
        return found.zone != NULL
                   ? arena_printf(memory, "has a volume in zone %s, where no Node is left for it",
                                  found.zone)
                   : "has a volume that none of the Nodes left can use";
    case MISFIT_SELECTOR:
        return "selects none of the Nodes left";
    case MISFIT_TAINT:
        return "does not tolerate the taints of the Nodes left";
    case MISFIT_ANTI_AFFINITY:
        return "keeps its Pods apart, and too few Nodes are left for that";
    case MISFIT_RESOURCE:
        return g_str_equal(found.resource, "pods")
                   ? "needs a place, and the Nodes left are at their limit of Pods"
                   : arena_printf(memory, "requests more %s than the Nodes left have free",
                                  found.resource);
    }
    return "has no Node left to run on";
}

/* The rest of a sentence that begins with the subject. */
static const char *predicate_of(arena *memory, const workload_finding *found)
{
    const char *needs = arena_printf(memory, "it needs %d healthy Pod%s of %d", found->needed,
                                     plural_ending(found->needed), found->expected);
    switch (found->type) {
    case FINDING_BUDGET_BLOCKS:
        return arena_printf(memory, "never allows an eviction: %s",
                            found->expected > found->needed || found->expected == 0
                                ? "Kubernetes cannot tell how many Pods it should have"
                                : needs);
    case FINDING_BUDGET_RUNS_OUT:
        return arena_printf(memory, "%s used up by Pods that do not come back: %s",
                            found->is_certain ? "is" : "may be", needs);
    case FINDING_SEVERAL_BUDGETS:
        return arena_printf(memory, "shares Pods with budget %s, and such Pods cannot be evicted",
                            found->other_budget);
    case FINDING_SURGE_HAS_NO_ROOM:
        return arena_printf(memory, "gets a new Pod before each eviction, and %s no room for one",
                            found->is_certain ? "there is" : "there may be");
    case FINDING_NEVER_COMPLETES:
        return "never completes, and the drain is told to wait until it does";
    case FINDING_VOLUME_STRANDED:
    case FINDING_NO_ROOM:
        return misfit_text(memory, found->unplaced);
    case FINDING_NEEDS_NEW_NODES:
        return "must get Nodes that suit the Pods for which no other Node has room";
    case FINDING_SINGLE_REPLICA:
        return "has one replica";
    case FINDING_NO_CONTROLLER:
        return "has no controller to make it again";
    case FINDING_BUDGET_BUSY:
        return arena_printf(memory, "waits for Pods to recover: %s, and has %d", needs,
                            found->healthy);
    case FINDING_AWAITS_COMPLETION:
        return "must run to completion first";
    case FINDING_EMPTY_DIR:
        break;
    }
    return "loses what is in its emptyDir";
}

const char *workload_text(const page *self, const workload_finding *found)
{
    GString *text = g_string_new(found->subject.title);
    g_string_append_printf(text, " %s (", predicate_of(self->memory, found));
    int named = MIN(found->pod_count, self->verbose ? FINDING_PODS_NAMED : 1);
    for (int i = 0; i < named; i++) {
        named_pod pod = found->pods[i];
        if (found->type != FINDING_NO_CONTROLLER)
            g_string_append_printf(text, "%s%s ", i > 0 ? ", " : "", pod.name);
        g_string_append_printf(text, "on %s", pod.node);
    }
    if (found->pod_count > named)
        g_string_append_printf(text, ", and %d more", found->pod_count - named);
    g_string_append_c(text, ')');
    if (found->drain_timeout != 0)
        g_string_append_printf(text, "; a drain gives up after %s",
                               duration_format(found->drain_timeout).text);
    if (!found->is_certain && !finding_blocks(found) && found->type != FINDING_NEEDS_NEW_NODES)
        g_string_append(text, "; it depends on which Nodes go and come");
    return arena_text(self->memory, g_string_free(text, false));
}

static bool are_alike(const workload_finding *a, const workload_finding *b)
{
    return a->type == b->type && finding_blocks(a) == finding_blocks(b);
}

/* So many of one type could otherwise hide all others. */
static void print_findings(const page *self, const GPtrArray *findings)
{
    int alike = 0;
    for (guint i = 0; i < findings->len; i++) {
        const workload_finding *found = findings->pdata[i];
        if (++alike <= MOST_OF_A_TYPE || self->verbose)
            print_fact(self, workload_label(found), tone_of(found), "%s",
                       workload_text(self, found));
        if (i + 1 < findings->len && are_alike(found, findings->pdata[i + 1]))
            continue;
        if (alike > MOST_OF_A_TYPE && !self->verbose)
            print_fact(self, "", TONE_FAINT, "and %d more of these", alike - MOST_OF_A_TYPE);
        alike = 0;
    }
}

static const char *heading_of(const page *self, const workload_report *report)
{
    if (report->nodes == 0)
        return "not checked";
    const char *nodes =
        arena_printf(self->memory, "%d Node%s", report->nodes, plural_ending(report->nodes));
    bool is_complete = workload_report_is_complete(report);
    if (report->pods == 0 && is_complete)
        return arena_printf(self->memory, "no Pod to move from %s", nodes);
    return arena_printf(self->memory, "%d Pod%s on %s%s", report->pods, plural_ending(report->pods),
                        nodes,
                        !is_complete                ? ", checked only in part"
                        : report->findings->len > 0 ? ""
                                                    : ", and nothing in the way");
}

bool print_workloads(const page *self, const workload_report *report)
{
    size_t unread = report != NULL ? json_array_size(report->unread) : 0;
    if (report == NULL || (report->nodes == 0 && unread == 0))
        return false;
    say_titled(self->out, "Workloads:", unread + report->findings->len > 0 ? TONE_BUSY : TONE_GOOD,
               heading_of(self, report));
    size_t shown = self->verbose ? unread : MIN(unread, MOST_UNREAD);
    for (size_t i = 0; i < shown; i++)
        print_fact(self, "unread", TONE_BAD, "%s",
                   json_string_value(json_array_get(report->unread, i)));
    if (unread > shown)
        print_fact(self, "", TONE_FAINT, "and %zu more of these", unread - shown);
    print_findings(self, report->findings);
    return true;
}

const char *workloads_sentence(const workload_report *report)
{
    blockage worst = workload_blockage(report);
    if (worst != BLOCKS_NEVER)
        return worst == BLOCKS_SURELY ? " A drain will block." : " A drain may block.";
    return report != NULL && !workload_report_is_complete(report)
               ? " Not all workloads could be checked."
               : "";
}
