/* The course of a deployment at its full size, from a sample's pace and the rollout decision. */
#pragma once
#include "app/plan/score.h"
#include "rollout/rollout.h"

typedef struct {
    int before;
    rollout_limits limits; /* For the size that it is to have. */
    bool replaces;
    GTimeSpan canary, max_age;
} full_size;

/* A new score. Each machine does as those of `sample` did. */
score *score_enlarge(const score *sample, full_size group);
