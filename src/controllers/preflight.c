#include "controllers/preflight.h"

#include "api/names.h"

#define REASON "PreflightCheckFailed"

enum {
    MOST_MINORS_BEHIND = 3
};

typedef struct {
    gint64 parts[3];
} version;

static version version_of(const char *text)
{
    version parsed = {{0}};
    text += *text == 'v';
    for (size_t i = 0; i < G_N_ELEMENTS(parsed.parts); i++) {
        char *end = NULL;
        gint64 part = g_ascii_strtoll(text, &end, 10);
        parsed.parts[i] = CLAMP(part, 0, G_MAXINT);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return parsed;
}

static bool is_older(version a, version b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(a.parts); i++) {
        if (a.parts[i] != b.parts[i])
            return a.parts[i] < b.parts[i];
    }
    return false;
}

static bool applies(const object_meta *group, const char *check)
{
    const char *skipped = meta_annotation(group, ANNOTATION_SKIP_PREFLIGHT);
    g_auto(GStrv) names = g_strsplit(skipped != NULL ? skipped : "", ",", 0);
    for (char **name = names; *name != NULL; name++) {
        if (g_str_equal(g_strstrip(*name), check) || g_str_equal(*name, "All"))
            return false;
    }
    return true;
}

static gint64 minors_behind(const machine_spec *spec, const char *control_plane)
{
    return spec->version != NULL
               ? version_of(control_plane).parts[1] - version_of(spec->version).parts[1]
               : 0;
}

const char *kubelet_skew(arena *memory, const object_meta *group, const machine_spec *spec,
                         const char *control_plane)
{
    gint64 behind = minors_behind(spec, control_plane);
    if ((behind >= 0 && behind <= MOST_MINORS_BEHIND) || !applies(group, "KubernetesVersionSkew"))
        return NULL;
    return arena_printf(memory,
                        "KubernetesVersionSkew: a worker at %s may be neither ahead of the control "
                        "plane (%s) nor more than %d minor versions behind it",
                        spec->version, control_plane, MOST_MINORS_BEHIND);
}

const char *kubeadm_skew(arena *memory, const object_meta *group, const machine_spec *spec,
                         const char *control_plane)
{
    if (minors_behind(spec, control_plane) == 0 ||
        g_strcmp0(spec->bootstrap.kind, "KubeadmConfigTemplate") != 0 ||
        !applies(group, "KubeadmVersionSkew"))
        return NULL;
    return arena_printf(memory, "KubeadmVersionSkew: kubeadm %s cannot join a control plane at %s",
                        spec->version, control_plane);
}

static reconcile_result check_skew(reconcile_context *ctx, const machine_set *set,
                                   const char *control_plane)
{
    const machine_spec *spec = &set->spec.template.spec;
    const char *skew = kubelet_skew(ctx_arena(ctx), &set->meta, spec, control_plane);
    if (skew == NULL)
        skew = kubeadm_skew(ctx_arena(ctx), &set->meta, spec, control_plane);
    return skew != NULL ? result_failed(ctx, REASON, "%s", skew) : result_settled();
}

reconcile_result preflight_check(reconcile_context *ctx, const machine_set *set,
                                 cluster_view cluster)
{
    /* On the embedded store a control plane is only described: nothing reports what it runs. */
    if (ctx_is_standalone(ctx))
        return result_settled();
    const object_meta *object = referenced(ctx, cluster.indexed->control_plane);
    if (object == NULL)
        return ref_kind(cluster.indexed->control_plane) == NULL
                   ? result_settled()
                   : reference_missing(ctx, cluster.indexed->control_plane);
    provider_report control_plane = report_of(ctx, object, ROLE_CONTROL_PLANE);
    if (control_plane.version == NULL)
        return result_settled();

    const char *running = control_plane.running_version;
    bool is_changing =
        running == NULL || is_older(version_of(running), version_of(control_plane.version));
    if (is_changing && !cluster.indexed->preexisting && applies(&set->meta, "ControlPlaneIsStable"))
        return result_waiting(ctx, REASON, "ControlPlaneIsStable: %s %s is not at %s yet",
                              object->kind->name, object->name, control_plane.version);
    return check_skew(ctx, set, control_plane.version);
}
