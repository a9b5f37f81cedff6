/* The course of a deployment at its full size, from a sample's pace and the rollout decision. */
#pragma once
#include "app/plan/change_counts.h"
#include "rollout/rollout.h"

typedef struct {
    int before;
    rollout_limits limits; /* For the size that it is to have. */
    bool replaces;
    GTimeSpan canary, max_age;
} full_size;

/* A new score. Each machine does as those of `sample` did. */
change_counts *change_counts_extrapolate(const change_counts *sample, full_size group);
