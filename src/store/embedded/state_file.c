#include "store/embedded/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/tree.h"
#include "store/embedded/lock.h"

#define APPLICATION_ID 1685223026 /* "drvr" */
#define FORMAT 1
#define SETTING_VERSION "resource-version"

// clang-format off
static const char tables[] =
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
    "PRAGMA user_version = " G_STRINGIFY(FORMAT) ";"
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);"
    "CREATE TABLE loose (key TEXT PRIMARY KEY, body TEXT NOT NULL);"
    "CREATE TABLE objects (space TEXT NOT NULL, api_group TEXT NOT NULL, kind TEXT NOT NULL,"
    " key TEXT NOT NULL, uid TEXT NOT NULL, owners TEXT NOT NULL, body TEXT NOT NULL,"
    " checksum TEXT NOT NULL, UNIQUE (space, api_group, kind, key));";

#define SELECT_ROWS "SELECT space, api_group, kind, key, uid, owners, body, checksum FROM objects "
// clang-format on

enum {
    ROW_COLUMNS = 7, /* Before the checksum. */
    BUSY_MILLISECONDS = 5000,
};

struct state_file {
    char *path;
    state_access access;
    int lock;
    sqlite3 *database;
    GHashTable *statements; /* By the address of their text. */
    json_t *settings;
    guint64 version;
    GError *failure;
    bool has_changes; /* And so a transaction is open. */

    loop *events;
    GPtrArray *members;
    timer *turn_end;
};

static bool note_failure(state_file *self, const char *cause)
{
    if (self->failure == NULL)
        fail(&self->failure, ERROR_FAILED, "state file %s: %s", self->path, cause);
    return false;
}

static bool note_damage(state_file *self)
{
    return note_failure(self, "it is damaged, or is no state file; restore it from a backup");
}

static bool check(state_file *self, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        return note_damage(self);
    return note_failure(self, sqlite3_errstr(result));
}

static bool execute(state_file *self, const char *script)
{
    return self->failure == NULL &&
           check(self, sqlite3_exec(self->database, script, NULL, NULL, NULL));
}

/* `values` ends in NULL, and must last until the last step. Gives NULL after any failure. */
static sqlite3_stmt *query(state_file *self, const char *sql, const char *const *values)
{
    if (self->failure != NULL)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(self->statements, sql);
    if (statement == NULL) {
        if (!check(self, sqlite3_prepare_v2(self->database, sql, -1, &statement, NULL)))
            return NULL;
        g_hash_table_insert(self->statements, (char *)sql, statement);
    }
    for (int i = 0; values != NULL && values[i] != NULL; i++)
        sqlite3_bind_text(statement, i + 1, values[i], -1, SQLITE_STATIC);
    return statement;
}

/* Step to the end: that is what makes the statement ready for its next use. */
static bool step(state_file *self, sqlite3_stmt *statement)
{
    int result = self->failure == NULL ? sqlite3_step(statement) : SQLITE_DONE;
    if (result == SQLITE_ROW)
        return true;
    check(self, result);
    sqlite3_reset(statement);
    return false;
}

static const char *column(sqlite3_stmt *statement, int index)
{
    const char *text = (const char *)sqlite3_column_text(statement, index);
    return text != NULL ? text : "";
}

static int query_number(state_file *self, const char *sql)
{
    int number = 0;
    for (sqlite3_stmt *rows = query(self, sql, NULL); step(self, rows);)
        number = sqlite3_column_int(rows, 0);
    return number;
}

static void change(state_file *self, const char *sql, const char *const *values)
{
    if (!self->has_changes)
        self->has_changes = execute(self, "BEGIN IMMEDIATE");
    step(self, query(self, sql, values));
}

static void put_setting(state_file *self, const char *name, const char *value)
{
    json_object_set_new(self->settings, name, json_string(value));
    change(self, "REPLACE INTO settings VALUES (?, ?)", (const char *[]){name, value, NULL});
}

static void put_number(state_file *self, const char *name, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    put_setting(self, name, text);
}

static void commit(state_file *self)
{
    for (guint i = 0; i < self->members->len; i++) {
        const commit_member *member = self->members->pdata[i];
        member->prepare(member->data);
    }
    if (!self->has_changes)
        return;
    put_number(self, SETTING_VERSION, (gint64)self->version);
    if (self->events != NULL)
        put_number(self, SETTING_CLOCK, loop_now(self->events));
    execute(self, "COMMIT");
    self->has_changes = false;
}

/* Opening */

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static state_file *allocate(const char *path, state_access access)
{
    state_file *self = g_new(state_file, 1);
    *self = (state_file){
        .path = g_strdup(path),
        .access = access,
        .lock = -1,
        .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize),
        .settings = json_object(),
        .members = g_ptr_array_new(),
    };
    return self;
}

static void initialize(state_file *self)
{
    g_autofree char *identity = g_uuid_string_random();
    self->has_changes = execute(self, "BEGIN IMMEDIATE");
    execute(self, tables);
    put_setting(self, SETTING_IDENTITY, identity);
    commit(self);
    execute(self, "PRAGMA journal_mode = WAL");
}

/* A simulated fleet is not worth a flush to disk at each commit. Neither mode risks the file. */
static void choose_durability(state_file *self)
{
    bool is_simulated = tree_is(self->settings, SETTING_CLOUD, "simulated");
    execute(self, is_simulated ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL");
}

static bool check_format(state_file *self)
{
    int format = query_number(self, "PRAGMA user_version");
    if (query_number(self, "PRAGMA application_id") != APPLICATION_ID)
        return note_damage(self);
    if (format > FORMAT) {
        g_autofree char *cause = g_strdup_printf(
            "it has format %d, and this drover reads up to %d; upgrade drover", format, FORMAT);
        return note_failure(self, cause);
    }
    if (self->access != STATE_READ &&
        !query_number(self, "SELECT quick_check = 'ok' FROM pragma_quick_check"))
        return note_damage(self);
    return self->failure == NULL;
}

static void read_settings(state_file *self)
{
    for (sqlite3_stmt *rows = query(self, "SELECT * FROM settings", NULL); step(self, rows);)
        json_object_set_new(self->settings, column(rows, 0), json_string(column(rows, 1)));

    const char *version = state_file_setting(self, SETTING_VERSION);
    if (version == NULL || state_file_setting(self, SETTING_IDENTITY) == NULL)
        note_damage(self);
    else
        self->version = g_ascii_strtoull(version, NULL, 10);
}

static void move_into_memory(state_file *self)
{
    sqlite3 *copy = NULL;
    check(self, sqlite3_open(":memory:", &copy));
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", self->database, "main");
    check(self, backup != NULL ? sqlite3_backup_step(backup, -1) : SQLITE_NOMEM);
    sqlite3_backup_finish(backup);
    g_hash_table_remove_all(self->statements);
    sqlite3_close(self->database);
    self->database = copy;
}

/* SQLite gives its side files the mode of this one. */
static bool create_private_file(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int file = -1;
    if (g_mkdir_with_parents(folder, 0700) == 0)
        file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || fchmod(file, 0600) != 0)
        fail(error, ERROR_FAILED, "%s", g_strerror(errno));
    return file >= 0 && close(file) == 0 && *error == NULL;
}

static bool reach_file(state_file *self, GError **error)
{
    struct stat facts;
    bool exists = stat(self->path, &facts) == 0;
    if (!exists && errno != ENOENT)
        return fail(error, ERROR_FAILED, "%s", g_strerror(errno));
    if (exists && !S_ISREG(facts.st_mode))
        return fail(error, ERROR_INVALID, "not a regular file");
    if (!exists || facts.st_size == 0) {
        if (self->access != STATE_CREATE)
            return fail(error, ERROR_NOT_FOUND, "there is none yet; 'drover apply' makes it");
        if (!create_private_file(self->path, error))
            return false;
    }
    return self->access < STATE_WRITE || (self->lock = lock_take(self->path, error)) >= 0;
}

static void open_database(state_file *self)
{
    /* An absolute path is never taken for a URI, or for ":memory:". Readers too ask for write
     * access, as the last to leave tidies the write-ahead log away. */
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *path = g_path_is_absolute(self->path)
                                ? g_strdup(self->path)
                                : g_build_filename(folder, self->path, NULL);
    if (!check(self, sqlite3_open_v2(path, &self->database, SQLITE_OPEN_READWRITE, NULL)))
        return;
    sqlite3_busy_timeout(self->database, BUSY_MILLISECONDS);
    if (self->access < STATE_WRITE)
        execute(self, "BEGIN");
    if (self->access == STATE_CREATE && query_number(self, "PRAGMA page_count") == 0)
        initialize(self);
    if (!check_format(self))
        return;
    read_settings(self);
    if (self->access == STATE_COPY)
        move_into_memory(self);
    else if (self->access != STATE_READ)
        choose_durability(self);
}

state_file *state_file_open(const char *path, state_access access, GError **error)
{
    g_autoptr(state_file) self = allocate(path, access == STATE_REMAINS ? STATE_COPY : access);
    GError *problem = NULL;
    if (!reach_file(self, &problem)) {
        g_propagate_prefixed_error(error, problem, "state file %s: ", path);
        return NULL;
    }
    open_database(self);
    const char *moved = state_file_setting(self, SETTING_MOVED);
    if (moved != NULL && access != STATE_READ && access != STATE_REMAINS) {
        g_autofree char *cause =
            g_strdup_printf("its objects were moved to %s; use --kubeconfig", moved);
        note_failure(self, cause);
    }
    if (self->failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&self->failure));
        return NULL;
    }
    return g_steal_pointer(&self);
}

state_file *state_file_new(void)
{
    state_file *self = allocate("(in memory)", STATE_COPY);
    check(self, sqlite3_open(":memory:", &self->database));
    initialize(self);
    return self;
}

void state_file_close(state_file *self)
{
    if (self == NULL)
        return;
    g_hash_table_destroy(self->statements);
    sqlite3_close(self->database);
    if (self->lock >= 0)
        close(self->lock);
    g_clear_error(&self->failure);
    g_ptr_array_unref(self->members);
    json_decref(self->settings);
    g_free(self->path);
    g_free(self);
}

/* Facts and settings */

const char *state_file_path(const state_file *self)
{
    return self->path;
}

const GError *state_file_failure(const state_file *self)
{
    return self->failure;
}

bool state_file_is_durable(const state_file *self)
{
    return self->access >= STATE_WRITE;
}

bool state_file_is_read_only(const state_file *self)
{
    return self->access == STATE_READ;
}

guint64 state_file_version(const state_file *self)
{
    return self->version;
}

guint64 state_file_next_version(state_file *self)
{
    return ++self->version;
}

const char *state_file_setting(const state_file *self, const char *name)
{
    return tree_string(self->settings, name);
}

bool state_file_set(state_file *self, const char *name, const char *value, GError **error)
{
    g_assert(!state_file_is_read_only(self));
    if (!tree_is(self->settings, name, value)) {
        put_setting(self, name, value);
        commit(self);
        choose_durability(self);
    }
    return self->failure == NULL || fail(error, ERROR_FAILED, "%s", self->failure->message);
}

/* Values and rows */

json_t *state_file_load_values(void *self, const char *prefix)
{
    json_t *values = json_object();
    sqlite3_stmt *rows =
        query(self, "SELECT * FROM loose WHERE key >= ?1 AND key < ?1 || char(0x10FFFF) ORDER BY 1",
              (const char *[]){prefix, NULL});
    while (step(self, rows)) {
        const char *body = column(rows, 1);
        if (json_object_set_new(values, column(rows, 0), tree_parse(body, strlen(body), NULL)) != 0)
            note_damage(self);
    }
    return values;
}

void state_file_save_value(void *self, const char *key, const json_t *value)
{
    g_autofree char *body = value != NULL ? tree_dump(value) : NULL;
    change(self,
           body != NULL ? "REPLACE INTO loose VALUES (?, ?)" : "DELETE FROM loose WHERE key = ?",
           (const char *[]){key, body, NULL});
    state_file_end_turn_soon(self);
}

json_t *state_file_kinds(state_file *self, const char *space)
{
    json_t *kinds = json_array();
    sqlite3_stmt *rows = query(self, "SELECT DISTINCT api_group, kind FROM objects WHERE space = ?",
                               (const char *[]){space, NULL});
    while (step(self, rows))
        json_array_append_new(
            kinds, json_pack("{ss ss}", "group", column(rows, 0), "kind", column(rows, 1)));
    return kinds;
}

typedef struct {
    char text[sizeof "12345678"];
} checksum;

/* SQLite checks the structure of a file, and not its contents. This is 32-bit FNV-1a. */
static checksum checksum_of(const char *const columns[static ROW_COLUMNS])
{
    guint32 hash = 2166136261U;
    for (int i = 0; i < ROW_COLUMNS; i++) {
        for (const char *at = columns[i]; *at != '\0'; at++)
            hash = (hash ^ (guchar)*at) * 16777619U;
    }
    checksum sum;
    g_snprintf(sum.text, sizeof sum.text, "%08x", hash);
    return sum;
}

void state_file_each_row(state_file *self, const object_row *like,
                         void (*visit)(void *data, const object_row *row), void *data)
{
    const char *sql = like->kind != NULL ? SELECT_ROWS
                          "WHERE space = ? AND api_group = ? AND kind = ? ORDER BY key"
                                         : SELECT_ROWS "NOT INDEXED WHERE space = ? ORDER BY rowid";
    const char *wanted[] = {like->space, like->group, like->kind, NULL};
    for (sqlite3_stmt *rows = query(self, sql, wanted); step(self, rows);) {
        const char *at[ROW_COLUMNS];
        for (int i = 0; i < ROW_COLUMNS; i++)
            at[i] = column(rows, i);
        if (g_str_equal(checksum_of(at).text, column(rows, ROW_COLUMNS)))
            visit(data, &(object_row){at[0], at[1], at[2], at[3], at[4], at[5], at[6]});
        else
            note_damage(self);
    }
}

void state_file_put_row(state_file *self, const object_row *row)
{
    if (row->body == NULL) {
        change(self,
               "DELETE FROM objects WHERE space = ? AND api_group = ? AND kind = ? AND key = ?",
               (const char *[]){row->space, row->group, row->kind, row->key, NULL});
        return;
    }
    const char *values[ROW_COLUMNS + 2] = {row->space, row->group,  row->kind, row->key,
                                           row->uid,   row->owners, row->body};
    checksum sum = checksum_of(values);
    values[ROW_COLUMNS] = sum.text;
    change(self,
           "INSERT INTO objects VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT "
           "DO UPDATE SET uid = ?5, owners = ?6, body = ?7, checksum = ?8",
           values);
}

/* Turns */

static void end_turn(void *data)
{
    state_file *self = data;
    self->turn_end = NULL;
    commit(self);
    for (guint i = 0; i < self->members->len; i++) {
        const commit_member *member = self->members->pdata[i];
        member->release(member->data);
    }
}

void state_file_end_turn_soon(state_file *self)
{
    if (self->turn_end == NULL && self->events != NULL)
        self->turn_end = loop_after(self->events, 0, end_turn, self);
}

void state_file_join(state_file *self, loop *events, commit_member *member)
{
    self->events = events;
    g_ptr_array_add(self->members, member);
}

void state_file_leave(state_file *self, commit_member *member)
{
    commit(self);
    g_ptr_array_remove(self->members, member);
    if (self->members->len == 0) {
        loop_cancel(self->events, &self->turn_end);
        self->events = NULL;
    }
}
