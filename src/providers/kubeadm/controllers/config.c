/* KubeadmConfig: the bootstrap driver that makes cloud-config for `kubeadm join`. */
#include "api/bootstrap/cloud_config.h"
#include "api/core/bootstrap_state.h"
#include "providers/kubeadm/api/rules.h"
#include "providers/kubeadm/api/user_data.h"
#include "providers/kubeadm/controllers/controllers.h"

typedef struct {
    const char *token;
} kubeadm_scope;

static reconcile_result check_input(const bootstrap_scope *self, bootstrap_input input)
{
    unsupported_field found = kubeadm_find_unsupported(input.spec);
    if (found.path != NULL)
        return result_failed(self->ctx, "InvalidConfiguration", "spec.%s: %s", found.path,
                             found.why);
    if (kubeadm_api_version(input.version) == NULL)
        return result_failed(self->ctx, "InvalidConfiguration",
                             "%s must be v1.22 or later, as it decides the form of kubeadm's "
                             "configuration",
                             self->pool != NULL ? "the MachinePool's spec.template.spec.version"
                                                : "the Machine's spec.version");
    return result_settled();
}

static bool needs_token(const bootstrap_scope *self, bootstrap_input input)
{
    return is_settled(check_input(self, input)) &&
           kubeadm_spec_read(input.spec).discovery_path == NULL;
}

static reconcile_result prepare(bootstrap_scope *self, bootstrap_input current)
{
    kubeadm_scope *scope = self->provider;
    bootstrap_state state = bootstrap_state_read(ctx_arena(self->ctx), self->obj);
    bool is_needed = needs_token(self, current);
    for (size_t i = 0; i < state.count; i++)
        is_needed |= needs_token(
            self, (bootstrap_input){state.revisions[i].spec, state.revisions[i].version});
    return is_needed ? token_keep(self, &scope->token) : token_release(self);
}

static reconcile_result render(bootstrap_scope *self, bootstrap_input input, const char **data)
{
    const kubeadm_scope *scope = self->provider;
    kubeadm_spec spec = kubeadm_spec_read(input.spec);
    join_discovery discovery = {.token = scope->token};
    json_t *config = NULL;
    reconcile_result state = check_input(self, input);
    if (!is_settled(state) || !is_settled(state = discovery_resolve(self, &spec, &discovery)) ||
        !is_settled(state = bootstrap_cloud_config(self, input.spec, &config)))
        return state;
    if (!ctx_reads_complete(self->ctx))
        return result_incomplete(self->ctx);
    kubeadm_add_join(config, &spec, kubeadm_api_version(input.version), &discovery);
    *data = arena_text(ctx_arena(self->ctx), cloud_config_dump(config));
    return state;
}

static const bootstrap_driver driver = {
    .context_size = sizeof(kubeadm_scope),
    .format = "cloud-config",
    .has_current_status = true,
    .variant = kubeadm_api_version,
    .prepare = prepare,
    .render = render,
    .release = token_release,
};

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    return bootstrap_reconcile(ctx, record, &driver);
}

const controller kubeadm_config_controller = {"kubeadmconfig", &kubeadm_config_kind, reconcile,
                                              .bootstrap_driver = &driver};
