#include "store/embedded/sql.h"

bool sql_note_failure(state_file *self, const char *cause)
{
    if (self->failure == NULL)
        fail(&self->failure, ERROR_FAILED, "state file %s: %s", self->path, cause);
    return false;
}

bool sql_note_damage(state_file *self)
{
    return sql_note_failure(self, "it is damaged, or is no state file; restore it from a backup");
}

bool sql_check(state_file *self, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        return sql_note_damage(self);
    /* To SQLite, a full disk can be a mere "disk I/O error". */
    int cause = result == SQLITE_IOERR ? sqlite3_system_errno(self->database) : 0;
    return sql_note_failure(self, cause != 0 ? g_strerror(cause) : sqlite3_errstr(result));
}

bool sql_execute(state_file *self, const char *script)
{
    return self->failure == NULL &&
           sql_check(self, sqlite3_exec(self->database, script, NULL, NULL, NULL));
}

sqlite3_stmt *sql_query(state_file *self, const char *sql, const char *const *values)
{
    if (self->failure != NULL)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(self->statements, sql);
    if (statement == NULL) {
        if (!sql_check(self, sqlite3_prepare_v2(self->database, sql, -1, &statement, NULL)))
            return NULL;
        g_hash_table_insert(self->statements, (char *)sql, statement);
    }
    for (int i = 0; values != NULL && values[i] != NULL; i++)
        sqlite3_bind_text(statement, i + 1, values[i], -1, SQLITE_STATIC);
    return statement;
}

bool sql_step(state_file *self, sqlite3_stmt *statement)
{
    int result = self->failure == NULL ? sqlite3_step(statement) : SQLITE_DONE;
    if (result == SQLITE_ROW)
        return true;
    sql_check(self, result);
    sqlite3_reset(statement);
    return false;
}

const char *sql_column(sqlite3_stmt *statement, int index)
{
    const char *text = (const char *)sqlite3_column_text(statement, index);
    return text != NULL ? text : "";
}

int sql_number(state_file *self, const char *sql)
{
    int number = 0;
    for (sqlite3_stmt *rows = sql_query(self, sql, NULL); sql_step(self, rows);)
        number = sqlite3_column_int(rows, 0);
    return number;
}

void sql_change(state_file *self, const char *sql, const char *const *values)
{
    if (!self->has_changes)
        self->has_changes = sql_execute(self, "BEGIN IMMEDIATE");
    sql_step(self, sql_query(self, sql, values));
}
