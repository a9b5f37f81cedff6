/* The course of a deployment at its full size, from a sample's pace and the rollout arithmetic. */
#pragma once
#include "cli/plan/score.h"
#include "control/rollout/arithmetic.h"

typedef struct {
    int before;
    rollout_limits limits; /* For the size that it is to have. */
    bool replaces;
    GTimeSpan canary;
} full_size;

/* A new score. Each machine does as those of `sample` did. */
score *score_enlarge(const score *sample, full_size group);
