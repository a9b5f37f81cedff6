/* The insides of a state file. The first failure is kept, and voids all that follows. */
#pragma once
#include <sqlite3.h>

#include "store/embedded/lock.h"
#include "store/embedded/state_file.h"

struct state_file {
    char *path;
    state_access access;
    state_lock *lock;
    sqlite3 *database;
    GHashTable *statements; /* By the address of their text. */
    json_t *settings;
    guint64 version;
    GError *failure;
    bool is_scrubbed; /* Its Secrets are redacted, and no older form of them is left. */
    bool has_changes; /* A write transaction is open. */

    loop *events;
    GPtrArray *members;
    timer *turn_end;
};

/* These two return false. */
bool sql_note_failure(state_file *self, const char *cause);
bool sql_note_damage(state_file *self);

bool sql_check(state_file *self, int result);
bool sql_execute(state_file *self, const char *script);

/* `values` ends in NULL, and must last until the last step. Gives NULL after any failure. */
sqlite3_stmt *sql_query(state_file *self, const char *sql, const char *const *values);

/* Step to the end: that is what makes the statement ready for its next use. */
bool sql_step(state_file *self, sqlite3_stmt *statement);

const char *sql_column(sqlite3_stmt *statement, int index);
int sql_number(state_file *self, const char *sql);

/* Opens a transaction if there is none. */
void sql_change(state_file *self, const char *sql, const char *const *values);
