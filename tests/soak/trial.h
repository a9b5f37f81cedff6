/* One seed's run: a group, what the operator does to it, and waiting for the outcome. */
#pragma once
#include "invariant_checker.h"
#include "workload.h"

typedef struct {
    const scenario *about;
    guint32 seed;
    GRand *random;

    /* From trial_start on. */
    void *setup;
    fixture *f;
    simulation *sim;
    scheduler *pods;
    invariant_checker checker;
    group_shape shape;
    int newest_revision, revision;
    bool is_broken, is_paused;
} trial;

/* A number from 0 to below - 1. */
int draw(const trial *t, int below);
bool one_in(const trial *t, int odds);

/* Mostly a few machines, and now and then up to 50. */
group_shape draw_shape(const trial *t);

/* One whose Node is Ready, or NULL. */
member *draw_serving_member(const trial *t);

/* Shown with --verbose. */
void narrate(const trial *t, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Makes the group's objects. drover is not started yet. */
void trial_start(trial *t, group_shape shape);
void trial_end(trial *t);

/* The operator's edits */

void revise(trial *t, int revision, bool broken);
void revise_anew(trial *t, bool broken);
void resize(trial *t, int replicas);
void resize_at_random(trial *t);
void set_paused(trial *t, bool is_paused);
void restart_rollout(trial *t);
void replace_machine(trial *t, member *chosen);
void set_policies(trial *t, group_policies policies);

/* Waiting */

/* Until just after one of the next few effects has been sent, or for 30 s. */
void run_to_next_effects(trial *t);

/* For under a second, or for up to a minute and a half. */
void run_a_while(trial *t);

/* Ends all faults and budgets, and runs until drover has nothing left to do. */
void settle(trial *t);

/* Mends a broken template, resumes, settles and checks the outcome. */
void assert_converges(trial *t);

void assert_nothing_is_left(trial *t);

/* Deletes the group under faults, and checks that it leaves nothing. */
void delete_group(trial *t);
