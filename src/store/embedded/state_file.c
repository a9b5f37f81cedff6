#include "store/embedded/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/kubernetes/kinds.h"
#include "base/tree.h"
#include "store/embedded/embedded.h"
#include "store/embedded/lock.h"
#include "store/embedded/sql.h"

#define APPLICATION_ID 1685223026 /* "drvr" */
#define FORMAT 1
#define SETTING_VERSION "resource-version"

/* Follows SETTING_VERSION for as long as only releases that redact Secrets write to the file. */
#define SETTING_SCRUBBED "scrubbed-at"

// clang-format off
static const char tables[] =
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
    "PRAGMA user_version = " G_STRINGIFY(FORMAT) ";"
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);"
    "CREATE TABLE loose (key TEXT PRIMARY KEY, body TEXT NOT NULL);"
    "CREATE TABLE objects (space TEXT NOT NULL, api_group TEXT NOT NULL, kind TEXT NOT NULL,"
    " key TEXT NOT NULL, uid TEXT NOT NULL, owners TEXT NOT NULL, body TEXT NOT NULL,"
    " checksum TEXT NOT NULL, UNIQUE (space, api_group, kind, key));";
// clang-format on

enum {
    BUSY_MILLISECONDS = 5000,
};

static void put_setting(state_file *self, const char *name, const char *value)
{
    json_object_set_new(self->settings, name, json_string(value));
    sql_change(self, "REPLACE INTO settings VALUES (?, ?)", (const char *[]){name, value, NULL});
}

static void put_number(state_file *self, const char *name, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    put_setting(self, name, text);
}

static void commit(state_file *self)
{
    array_each(const commit_member, member, self->members)
        member->prepare(member->data);
    if (!self->has_changes)
        return;
    put_number(self, SETTING_VERSION, (gint64)self->version);
    if (self->is_scrubbed)
        put_number(self, SETTING_SCRUBBED, (gint64)self->version);
    if (self->events != NULL)
        put_number(self, SETTING_CLOCK, loop_now(self->events));
    sql_execute(self, "COMMIT");
    self->has_changes = false;
}

static void put_again(void *self, const object_row *row)
{
    state_file_put_row(self, row);
}

/* 0.1.0 stored all of a Secret but its data. Rows are redacted as they are read, so putting them
 * back mends them. Their old text is then still in free pages and in the log. */
static void scrub(state_file *self)
{
    object_row secrets = {SPACE_OBJECTS, secret_kind.group, secret_kind.name};
    state_file_each_row(self, &secrets, put_again, self);
    commit(self);
    sql_execute(self, "VACUUM");
    bool is_log_in_use = sql_number(self, "PRAGMA wal_checkpoint(TRUNCATE)") != 0;
    self->is_scrubbed = !is_log_in_use;
    put_number(self, SETTING_VERSION, (gint64)self->version);
    commit(self);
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
        .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize),
        .settings = json_object(),
        .members = g_ptr_array_new(),
    };
    return self;
}

static void initialize(state_file *self)
{
    g_autofree char *identity = g_uuid_string_random();
    self->has_changes = sql_execute(self, "BEGIN IMMEDIATE");
    self->is_scrubbed = true;
    sql_execute(self, tables);
    put_setting(self, SETTING_IDENTITY, identity);
    commit(self);
}

/* A simulated fleet is not worth a flush to disk at each commit. Neither mode risks the file. */
static void choose_durability(state_file *self)
{
    bool is_simulated = tree_is(self->settings, SETTING_CLOUD, "simulated");
    sql_execute(self, is_simulated ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL");
}

static bool check_format(state_file *self)
{
    int format = sql_number(self, "PRAGMA user_version");
    if (sql_number(self, "PRAGMA application_id") != APPLICATION_ID)
        return sql_note_damage(self);
    if (format > FORMAT) {
        g_autofree char *cause = g_strdup_printf(
            "it has format %d, and this drover reads up to %d; upgrade drover", format, FORMAT);
        return sql_note_failure(self, cause);
    }
    if (self->access != STATE_READ &&
        !sql_number(self, "SELECT quick_check = 'ok' FROM pragma_quick_check"))
        return sql_note_damage(self);
    return self->failure == NULL;
}

static void read_settings(state_file *self)
{
    for (sqlite3_stmt *rows = sql_query(self, "SELECT * FROM settings", NULL);
         sql_step(self, rows);)
        json_object_set_new(self->settings, sql_column(rows, 0), json_string(sql_column(rows, 1)));

    const char *version = state_file_setting(self, SETTING_VERSION);
    if (version == NULL || state_file_setting(self, SETTING_IDENTITY) == NULL)
        sql_note_damage(self);
    else
        self->version = g_ascii_strtoull(version, NULL, 10);
    self->is_scrubbed = version != NULL && tree_is(self->settings, SETTING_SCRUBBED, version);
}

static void move_into_memory(state_file *self)
{
    sqlite3 *copy = NULL;
    sql_check(self, sqlite3_open(":memory:", &copy));
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", self->database, "main");
    sql_check(self, backup != NULL ? sqlite3_backup_step(backup, -1) : SQLITE_NOMEM);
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
    return self->access < STATE_WRITE || (self->lock = lock_take(self->path, error)) != NULL;
}

static void open_database(state_file *self)
{
    /* An absolute path is never taken for a URI, or for ":memory:". Readers too ask for write
     * access, as the last to leave tidies the write-ahead log away. */
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *path = g_path_is_absolute(self->path)
                                ? g_strdup(self->path)
                                : g_build_filename(folder, self->path, NULL);
    if (!sql_check(self, sqlite3_open_v2(path, &self->database, SQLITE_OPEN_READWRITE, NULL)))
        return;
    sqlite3_busy_timeout(self->database, BUSY_MILLISECONDS);
    if (self->access < STATE_WRITE)
        sql_execute(self, "BEGIN");
    if (self->access == STATE_CREATE && sql_number(self, "PRAGMA page_count") == 0)
        initialize(self);
    if (!check_format(self))
        return;
    read_settings(self);
    if (self->access == STATE_COPY)
        move_into_memory(self);
    else if (self->access != STATE_READ && sql_execute(self, "PRAGMA journal_mode = WAL"))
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
        sql_note_failure(self, cause);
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
    sql_check(self, sqlite3_open(":memory:", &self->database));
    initialize(self);
    return self;
}

void state_file_close(state_file *self)
{
    if (self == NULL)
        return;
    g_hash_table_destroy(self->statements);
    sqlite3_close(self->database);
    lock_release(self->lock);
    g_clear_error(&self->failure);
    g_ptr_array_unref(self->members);
    json_decref(self->settings);
    g_free(self->path);
    g_free(self);
}

bool state_file_back_up(const char *path, const char *target, GError **error)
{
    /* SQLite would replay a log that it found there onto the copy. */
    g_autofree char *log = g_strconcat(target, "-wal", NULL);
    const char *taken = g_file_test(log, G_FILE_TEST_EXISTS) ? log : target;
    if (g_file_test(taken, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_EXISTS, "%s exists; name a new file", taken);
    g_autoptr(state_file) copy = state_file_open(path, STATE_REMAINS, error);
    if (copy == NULL)
        return false;
    scrub(copy);
    if (copy->failure != NULL)
        return fail(error, ERROR_FAILED, "%s", copy->failure->message);

    sqlite3_int64 size = 0;
    unsigned char *bytes = sqlite3_serialize(copy->database, "main", &size, 0);
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    bool is_written =
        bytes != NULL ? g_file_set_contents_full(target, (char *)bytes, size, flags, 0600, error)
                      : fail(error, ERROR_FAILED, "out of memory");
    sqlite3_free(bytes);
    return is_written;
}

/* Facts and settings */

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

/* Turns */

static void end_turn(void *data)
{
    state_file *self = data;
    commit(self);
    array_each(const commit_member, member, self->members)
        member->release(member->data);
}

void state_file_end_turn_soon(state_file *self)
{
    if (self->events != NULL)
        loop_ensure(self->events, &self->turn_end, 0, end_turn, self);
}

void state_file_join(state_file *self, loop *events, commit_member *member)
{
    if (state_file_is_durable(self) && !self->is_scrubbed && self->members->len == 0)
        scrub(self);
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
