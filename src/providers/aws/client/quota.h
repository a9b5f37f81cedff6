/* EC2's quotas of vCPUs, which are by region, class of instance family and purchase option. */
#pragma once
#include "providers/aws/client/request.h"

/* The code of the quota that an instance type counts against. NULL if that is not known. */
const char *ec2_quota_of(const char *type, bool is_spot);

typedef struct {
    const char *name;
    gint64 limit;
    gint64 used; /* By instances. Unused capacity reservations count too, and are left out. */
} ec2_quota;

/* Settled once `quota` is filled. */
reconcile_result ec2_read_quota(const aws_access *aws, const char *code, ec2_quota *quota);
