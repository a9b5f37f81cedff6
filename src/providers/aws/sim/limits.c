/* The quota of vCPUs, as Service Quotas tells it and EC2 enforces it, and subnets' addresses. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define STANDARD_QUOTA "L-1216C47A"

enum {
    AMPLE_VCPUS = 1000000,
    AMPLE_ADDRESSES = 65531,
};

static bool is_standard(const char *type, const char *market)
{
    return market == NULL && g_regex_match_simple("^[acdhimrtz][0-9]", type, 0, 0);
}

int sim_free_addresses(sim_call *call, const char *subnet)
{
    int free = call->cloud->faults.subnet_addresses;
    if (free == 0)
        return AMPLE_ADDRESSES;
    tree_each(each, account_get_all(call, "instance"))
        free -= !has_ended(each) && tree_is(each, "subnetId", subnet);
    return MAX(free, 0);
}

bool sim_has_room(sim_call *call, const json_t *data, const char *subnet)
{
    const char *type = tree_string(data, "InstanceType");
    int quota = call->cloud->faults.vcpu_quota;
    if (sim_free_addresses(call, subnet) == 0)
        return sim_reject(call, "InsufficientFreeAddressesInSubnet", "Subnet %s is full.", subnet);
    if (quota == 0 || !is_standard(type, tree_string(data, "InstanceMarketOptions.MarketType")))
        return true;
    int used = sim_cpus_of(type);
    tree_each(each, account_get_all(call, "instance")) {
        const char *its_type = tree_string(each, "instanceType");
        if (!has_ended(each) && is_standard(its_type, tree_string(each, "instanceLifecycle")))
            used += sim_cpus_of(its_type);
    }
    return used <= quota ||
           sim_reject(call, "VcpuLimitExceeded", "That would exceed the limit of %d vCPUs.", quota);
}

static json_t *get_service_quota(sim_call *call)
{
    const char *code = nonempty_or(sim_text(call, "QuotaCode"), "");
    if (!tree_is(call->params, "ServiceCode", "ec2") || !g_str_has_prefix(code, "L-"))
        return sim_reject(call, "NoSuchResourceException", "There is no such quota.");
    bool is_limited = g_str_equal(code, STANDARD_QUOTA);
    int limit = is_limited ? call->cloud->faults.vcpu_quota : 0;
    return json_pack("{s{ss ss ss sf}}", "Quota", "ServiceCode", "ec2", "QuotaCode", code,
                     "QuotaName", is_limited ? "On-Demand Standard instances" : "Other instances",
                     "Value", (double)(limit > 0 ? limit : AMPLE_VCPUS));
}

const sim_action sim_quota_actions[] = {
    {"GetServiceQuota", get_service_quota},
    {0},
};
