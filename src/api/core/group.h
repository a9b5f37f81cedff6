/* The status that sets, deployments and pools have in common. */
#pragma once
#include "api/record.h"

typedef struct {
    int observed_generation;
    int replicas, ready, available, up_to_date;

    /* For v1beta1 clients, to whom ready means a Ready Node. */
    int nodes_ready, nodes_available;
} group_status;

extern const record_type group_status_record;

/* A count, or a percentage of `total` such as "25%". Anything else, and anything negative, is 0. */
int count_or_percent(const json_t *value, int total, bool round_up);
