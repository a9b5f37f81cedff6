/* A MachineDeployment, MachinePool or MachineSet, as the commands show it. */
#pragma once
#include "api/core/machine.h"
#include "io/loop.h"
#include "store/store.h"

typedef struct {
    const object_meta *meta;
    const char *cluster;
    const machine_spec *template;
    int desired, total, ready, available;
    int up_to_date; /* Machines made from the present template. */
    int observed_generation;
    bool is_observed;  /* The status is for the present spec. */
    bool is_held;      /* It is paused, or waits for its old machines to be deleted by hand. */
    bool is_settled;   /* Its condition Settled is not False. */
    condition failure; /* Has a reason after its deadline, a rollback, or its provider's failure. */
} group_view;

bool is_group_kind(const api_kind *kind);

/* `object` must outlive the view. */
group_view group_view_of(arena *memory, json_t *object);

/* Whether it has just the machines that it wants, all of them available. */
bool group_has_arrived(const group_view *group);

/* When the token in a MachinePool's bootstrap data ends; 0 unless drover has made one. */
instant pool_token_expiry(arena *memory, loop *events, store *objects, const json_t *pool);

/* "md/web", or outside the default namespace "md/team/web". For g_free. */
char *short_title(const api_kind *kind, const char *namespace, const char *name);

typedef struct {
    const api_kind *kind;
    const char *namespace, *name;
    const char *title; /* As object_title gives it. */
} object_key;

/* Copies the strings into `memory`. */
object_key object_key_of(arena *memory, const api_kind *kind, const char *namespace,
                         const char *name);

/* The group that these labels name. Its kind is NULL if they name none. */
object_key group_in_labels(arena *memory, const char *namespace, const json_t *labels);

typedef struct {
    const char *reason, *message; /* Either may be NULL. The message is one line. */
} object_trouble;

/* What keeps an object of any kind from being ready, by its conditions; all NULL if nothing does.
 */
object_trouble trouble_of(arena *memory, const object_meta *object);

/* "message [Reason]", or NULL if there is no trouble. */
const char *trouble_text(arena *memory, object_trouble found);

typedef struct {
    int old, up_to_date; /* Available machines. */
    int unavailable;
} machine_mix;
