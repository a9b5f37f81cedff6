#include "engine/permit.h"

#include "engine/internal.h"

static char *key_of(const char *provider_id)
{
    return g_ascii_strdown(provider_id != NULL ? provider_id : "", -1);
}

void pass_grant_permit(pass *p, const char *provider_id)
{
    if (p->permits == NULL)
        p->permits = arena_tree(p->memory, json_object());
    g_autofree char *key = key_of(provider_id);
    json_object_set_new_nocheck(p->permits, key, json_true());
}

bool pass_require_permit(pass *p, const char *provider_id)
{
    g_autofree char *key = key_of(provider_id);
    if (json_object_get(p->permits, key) != NULL)
        return true;
    pass_refuse(p, verdict_failed(p, "NoPermit",
                                  "%s was about to be ended without a drain, so nothing was done; "
                                  "this is a bug in drover",
                                  key));
    return false;
}
