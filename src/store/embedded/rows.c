/* The objects and the loose values of a state file. */
#include <string.h>

#include "base/digest.h"
#include "store/embedded/redact.h"
#include "store/embedded/sql.h"

#define SELECT_ROWS "SELECT space, api_group, kind, key, uid, owners, body, checksum FROM objects "

enum {
    ROW_COLUMNS = 7 /* Before the checksum. */
};

json_t *state_file_load_values(void *self, const char *prefix)
{
    json_t *values = json_object();
    sqlite3_stmt *rows = sql_query(
        self, "SELECT * FROM loose WHERE key >= ?1 AND key < ?1 || char(0x10FFFF) ORDER BY 1",
        (const char *[]){prefix, NULL});
    while (sql_step(self, rows)) {
        const char *body = sql_column(rows, 1);
        if (json_object_set_new(values, sql_column(rows, 0),
                                tree_parse(body, strlen(body), NULL)) != 0)
            sql_note_damage(self);
    }
    return values;
}

void state_file_save_value(void *self, const char *key, const json_t *value)
{
    g_autofree char *body = value != NULL ? tree_dump(value) : NULL;
    sql_change(
        self, body != NULL ? "REPLACE INTO loose VALUES (?, ?)" : "DELETE FROM loose WHERE key = ?",
        (const char *[]){key, body, NULL});
    state_file_end_turn_soon(self);
}

json_t *state_file_kinds(state_file *self, const char *space)
{
    json_t *kinds = json_array();
    sqlite3_stmt *rows =
        sql_query(self, "SELECT DISTINCT api_group, kind FROM objects WHERE space = ?",
                  (const char *[]){space, NULL});
    while (sql_step(self, rows))
        json_array_append_new(
            kinds, json_pack("{ss ss}", "group", sql_column(rows, 0), "kind", sql_column(rows, 1)));
    return kinds;
}

typedef struct {
    char text[sizeof "12345678"];
} checksum;

/* SQLite checks the structure of a file, and not its contents. */
static checksum checksum_of(const char *const *columns)
{
    checksum sum;
    g_snprintf(sum.text, sizeof sum.text, "%08x", digest_fnv(columns));
    return sum;
}

void state_file_each_row(state_file *self, const object_row *like,
                         void (*visit)(void *data, const object_row *row), void *data)
{
    const char *sql = like->kind != NULL ? SELECT_ROWS
                          "WHERE space = ? AND api_group = ? AND kind = ? ORDER BY key"
                                         : SELECT_ROWS "NOT INDEXED WHERE space = ? ORDER BY rowid";
    const char *wanted[] = {like->space, like->group, like->kind, NULL};
    for (sqlite3_stmt *rows = sql_query(self, sql, wanted); sql_step(self, rows);) {
        const char *at[ROW_COLUMNS + 1] = {NULL};
        for (int i = 0; i < ROW_COLUMNS; i++)
            at[i] = sql_column(rows, i);
        if (!g_str_equal(checksum_of(at).text, sql_column(rows, ROW_COLUMNS))) {
            sql_note_damage(self);
            continue;
        }
        object_row row = {at[0], at[1], at[2], at[3], at[4], at[5], at[6]};
        g_autofree char *redacted = self->is_scrubbed ? NULL : row_redact(&row);
        row.body = redacted != NULL ? redacted : row.body;
        visit(data, &row);
    }
}

void state_file_put_row(state_file *self, const object_row *row)
{
    if (row->body == NULL) {
        sql_change(self,
                   "DELETE FROM objects WHERE space = ? AND api_group = ? AND kind = ? AND key = ?",
                   (const char *[]){row->space, row->group, row->kind, row->key, NULL});
        return;
    }
    const char *values[ROW_COLUMNS + 2] = {row->space, row->group,  row->kind, row->key,
                                           row->uid,   row->owners, row->body};
    checksum sum = checksum_of(values);
    values[ROW_COLUMNS] = sum.text;
    sql_change(self,
               "INSERT INTO objects VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT "
               "DO UPDATE SET uid = ?5, owners = ?6, body = ?7, checksum = ?8",
               values);
}
