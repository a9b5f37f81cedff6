/* The stories that a seed can tell. Each starts a trial and runs it to its end. */
#pragma once
#include "chaos.h"

/* rollout_profiles.c */
void run_faults(trial *t);
void run_policies(trial *t);
void run_bad_image(trial *t);
void run_max_age(trial *t);
void run_replace(trial *t);
void run_stopped_for_good(trial *t);

/* Starts drover on a group of that shape. */
void start_group(trial *t, group_shape shape, group_policies policies);

/* Starts drover on a drawn group with `policies`, and waits until that is at rest. */
void build_group(trial *t, group_policies policies);

/* Up to `most` random edits and faults. */
void take_random_steps(trial *t, int most);

/* mistake_profiles.c */
void run_deletions(trial *t);
void run_wrong_cluster(trial *t);
void run_wrong_account(trial *t);
void run_silent_watch(trial *t);
void run_old_state(trial *t);
void run_rename(trial *t);

/* pacing_profile.c */
void run_pacing(trial *t);

/* token_profile.c */
void run_tokens(trial *t);
