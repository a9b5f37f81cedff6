/* The SQLite file behind the embedded store: its format, its lock and its transactions. */
#pragma once
#include "base/error.h"
#include "io/loop.h"

typedef struct state_file state_file;

typedef enum {
    STATE_READ,    /* Takes no lock, and sees the file as it was when opened. */
    STATE_COPY,    /* A throw-away copy in memory. */
    STATE_REMAINS, /* The same, even of a moved file: for finishing the move. */
    STATE_WRITE,   /* Locked until it is closed. */
    STATE_CREATE,  /* The same, and made if absent. */
} state_access;

/* Fails with ERROR_NOT_FOUND if there is none, and with ERROR_CONFLICT, naming the holder, if it is
 * locked. A damaged, foreign or newer file is refused untouched; a moved one opens only to read. */
state_file *state_file_open(const char *path, state_access access, GError **error);

/* An empty one in memory. */
state_file *state_file_new(void);

/* Free its stores first. What they have not committed is lost. */
void state_file_close(state_file *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(state_file, state_file_close)

/* Writes all that is committed, in the file and in its log, to `target`, which must be new. */
bool state_file_back_up(const char *path, const char *target, GError **error);

#define SETTING_IDENTITY "identity" /* Always set. */
#define SETTING_CLOUD "cloud"       /* "simulated" or "real", from the first apply on. */
#define SETTING_CLOCK "clock"       /* The loop's time at the last commit, in microseconds. */
#define SETTING_MOVED "moved"       /* Where its objects went. */

/* NULL when unset. Setting one commits it at once. */
const char *state_file_setting(const state_file *self, const char *name);
bool state_file_set(state_file *self, const char *name, const char *value, GError **error);

/* Why reading or writing failed, or NULL. After that, nothing more is written. */
const GError *state_file_failure(const state_file *self);

/* Loose values, committed with the turn in which they are saved. These fit world_storage. */
json_t *state_file_load_values(void *self, const char *prefix);
void state_file_save_value(void *self, const char *key, const json_t *value);

/* A new array of {group, kind}, for each kind that has objects in one of its stores. */
json_t *state_file_kinds(state_file *self, const char *space);

/* The rest is for the stores. */

typedef struct {
    const char *space; /* Which of the file's stores it is in. */
    const char *group, *kind;
    const char *key; /* "namespace/name" */
    const char *uid;
    const char *owners; /* UIDs, joined by spaces. */
    const char *body;   /* JSON. NULL removes the row. */
} object_row;

/* Visits the rows of `like`'s space, oldest first, or only those of its kind if it has one. */
void state_file_each_row(state_file *self, const object_row *like,
                         void (*visit)(void *data, const object_row *row), void *data);
void state_file_put_row(state_file *self, const object_row *row);

/* Whether rows that are put outlast the process, and whether any may be put at all. */
bool state_file_is_durable(const state_file *self);
bool state_file_is_read_only(const state_file *self);

/* Resource versions grow across all stores of a file, and across runs. */
guint64 state_file_version(const state_file *self);
guint64 state_file_next_version(state_file *self);

/* At the end of a turn each member puts its rows, all are committed together, and only then does
 * each tell its clients. `release` must look at state_file_failure. */
typedef struct {
    void (*prepare)(void *data);
    void (*release)(void *data);
    void *data;
} commit_member;

/* All members share one loop. `member` is borrowed until it leaves, which commits. */
void state_file_join(state_file *self, loop *events, commit_member *member);
void state_file_leave(state_file *self, commit_member *member);
void state_file_end_turn_soon(state_file *self);
