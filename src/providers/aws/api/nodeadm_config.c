#include "providers/aws/api/nodeadm_config.h"

#include "api/bootstrap/rules.h"
#include "api/meta.h"

const api_kind nodeadm_config_kind = {BOOTSTRAP_GROUP, "NodeadmConfig", "nodeadmconfigs", "v1beta2",
                                      .record = &bare_record};
const api_kind nodeadm_template_kind = {BOOTSTRAP_GROUP, "NodeadmConfigTemplate",
                                        "nodeadmconfigtemplates", "v1beta2",
                                        .record = &bare_record};

static void check(const review *r)
{
    bootstrap_check_shared_fields(r);
    if (tree_find(tree_get(bootstrap_spec_of(r), "files"), "contentFormat", "Template") != NULL)
        bootstrap_reject(r, "files", "drover has no contentFormat Template");
}

const kind_rules nodeadm_config_rules = {&nodeadm_config_kind, {{"v1beta2"}}, .check = check};
const kind_rules nodeadm_template_rules = {&nodeadm_template_kind, {{"v1beta2"}}, .check = check};
