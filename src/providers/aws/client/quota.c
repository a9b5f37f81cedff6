#include "providers/aws/client/quota.h"

#include <string.h>

#include "base/nonempty.h"

/* A family is the letters with which an instance type begins. */
static const struct {
    const char *families[12];
    const char *on_demand, *spot;
} classes[] = {
    {{"a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"}, "L-1216C47A", "L-34B43A08"},
    {{"g", "gr", "vt"}, "L-DB2E81BA", "L-3819A6DF"},
    {{"p"}, "L-417A185B", "L-7212CCBC"},
    {{"x"}, "L-7295265B", "L-E3A00192"},
    {{"f"}, "L-74FC7D96", "L-88CF9481"},
    {{"inf"}, "L-1945791B", "L-B5D1601B"},
    {{"trn"}, "L-2C3B7624", "L-6B0D517C"},
    {{"dl"}, "L-6E869C2A", "L-85EED4F7"},
};

const char *ec2_quota_of(const char *type, bool is_spot)
{
    g_autofree char *family = g_strndup(type, strspn(type, G_CSET_a_2_z));
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (g_strv_contains(classes[i].families, family))
            return is_spot ? classes[i].spot : classes[i].on_demand;
    }
    return NULL;
}

/* Dedicated Hosts and Capacity Blocks have quotas of their own. */
static gint64 count_used(const json_t *instances, const char *code)
{
    gint64 used = 0;
    tree_each(each, instances) {
        bool is_spot = tree_is(each, "instanceLifecycle", "spot");
        bool counts = (is_spot || *aws_text(each, "instanceLifecycle") == '\0') &&
                      !tree_is(each, "placement.tenancy", "host");
        if (counts && g_strcmp0(ec2_quota_of(aws_text(each, "instanceType"), is_spot), code) == 0)
            used += (gint64)aws_number(each, "cpuOptions.coreCount") *
                    aws_number(each, "cpuOptions.threadsPerCore");
    }
    return used;
}

/* A thousand groups may ask, so the sum is kept for as long as the list stays the same. */
static gint64 used_of(const aws_access *aws, json_t *instances, const char *code)
{
    json_t *sums = tree_ensure_object(ctx_scratch(aws->ctx), "awsQuotas");
    g_autofree char *key = g_strdup_printf("%s %p", code, (void *)instances);
    if (json_object_get(sums, key) == NULL)
        json_object_set_new(sums, key,
                            json_pack("{sO sI}", "instances", instances, "used",
                                      (json_int_t)count_used(instances, code)));
    return tree_int(json_object_get(sums, key), "used", 0);
}

reconcile_result ec2_read_quota(const aws_access *aws, const char *code, ec2_quota *quota)
{
    json_t *found = NULL, *instances = NULL;
    json_t *params = json_pack("{ss ss}", "ServiceCode", "ec2", "QuotaCode", code);
    reconcile_result state = aws_list(
        aws, (aws_query){.listing = LIST_QUOTA, .params = params, .poll = POLL_RARELY}, &found);
    const json_t *entry = json_array_get(found, 0);
    if (!json_is_number(tree_get(entry, "Value")))
        return first_unsettled(state, result_failed(aws->ctx, "AWSRefused",
                                                    "Service Quotas has no value for %s in %s",
                                                    code, aws->region));
    params = json_pack("{s[{ss s[ss]}]}", "Filter", "Name", "instance-state-name", "Value",
                       "pending", "running");
    state = aws_list(
        aws, (aws_query){.listing = LIST_INSTANCE_SIZES, .params = params, .poll = POLL_RARELY},
        &instances);
    if (is_settled(state))
        *quota = (ec2_quota){
            .name = nonempty_or(tree_string(entry, "QuotaName"), code),
            .limit = (gint64)CLAMP(json_number_value(tree_get(entry, "Value")), 0, G_MAXINT),
            .used = used_of(aws, instances, code)};
    return state;
}
