#include "store/embedded/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/tree.h"
#include "store/call.h"
#include "store/embedded/lock.h"

#define SUFFIX ".mailbox"
#define PATIENCE SECONDS(30)
#define POLL_PERIOD MILLISECONDS(10)

/* The file holds nothing, {"request"} or {"reply"}. The kernel drops a process's locks as it dies.
 */
enum {
    WRITER_BYTE, /* Locked by the state file's writer while it answers requests. */
    SENDER_BYTE, /* By a sender, from its request until it has the reply or gives up. */
    TEXT_BYTE,   /* By whoever reads or writes the text; by the writer until it has answered. */
};

static json_t *read_message(int file)
{
    return lseek(file, 0, SEEK_SET) == 0 ? json_loadfd(file, JSON_ALLOW_NUL, NULL) : NULL;
}

/* NULL empties the file. */
static bool write_message(int file, const json_t *message)
{
    g_autofree char *text = message != NULL ? tree_dump(message) : g_strdup("");
    return ftruncate(file, 0) == 0 && pwrite(file, text, strlen(text), 0) == (ssize_t)strlen(text);
}

/* The writer's side */

struct mailbox {
    char *path;
    int file;
    loop *events;
    store *objects;
    bool is_answering;
};

mailbox *mailbox_open(const char *state_path, loop *events, store *objects, GError **error)
{
    /* A new file, so that nothing that was meant for an earlier writer is in it. */
    g_autofree char *path = path_beside(state_path, SUFFIX);
    unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || !byte_try_lock(file, WRITER_BYTE)) {
        fail(error, ERROR_FAILED, "cannot make %s: %s", path, g_strerror(errno));
        if (file >= 0)
            close(file);
        return NULL;
    }
    mailbox *self = g_new(mailbox, 1);
    *self = (mailbox){
        .path = g_steal_pointer(&path), .file = file, .events = events, .objects = objects};
    return self;
}

void mailbox_close(mailbox *self)
{
    if (self == NULL)
        return;
    while (self->is_answering)
        await_time(self->events, MILLISECONDS(1));
    unlink(self->path);
    close(self->file);
    g_free(self->path);
    g_free(self);
}

static void answer(void *data, json_t *result, const GError *error)
{
    mailbox *self = data;
    json_auto_t *message = error != NULL ? json_pack("{s{si ss}}", "reply", "code", error->code,
                                                     "message", error->message)
                                         : json_pack("{s{sO?}}", "reply", "result", result);
    write_message(self->file, message);
    byte_unlock(self->file, TEXT_BYTE);
    self->is_answering = false;
}

static void carry_out(mailbox *self, const json_t *asked)
{
    const char *group = tree_string(asked, "group"), *kind = tree_string(asked, "kind");
    if (group == NULL || kind == NULL) {
        json_auto_t *now = json_integer(loop_now(self->events));
        answer(self, now, NULL);
        return;
    }
    store_request request = {.verb = (store_verb)tree_int(asked, "verb", STORE_GET),
                             .kind = kind_of(group, kind),
                             .namespace = tree_string(asked, "namespace"),
                             .name = tree_string(asked, "name"),
                             .body = tree_get(asked, "body"),
                             .uid = tree_string(asked, "uid"),
                             .field_selector = tree_string(asked, "fieldSelector")};
    self->is_answering = true;
    store_send(self->objects, &request, (completion){answer, self});
}

void mailbox_check(mailbox *self)
{
    if (self == NULL || self->is_answering || !byte_is_locked(self->file, SENDER_BYTE) ||
        !byte_try_lock(self->file, TEXT_BYTE))
        return;
    json_auto_t *message = read_message(self->file);
    if (tree_get(message, "request") != NULL && byte_is_locked(self->file, SENDER_BYTE))
        carry_out(self, tree_get(message, "request"));
    else
        byte_unlock(self->file, TEXT_BYTE);
}

/* The sender's side */

static int open_mailbox(const char *state_path)
{
    g_autofree char *path = path_beside(state_path, SUFFIX);
    return open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
}

bool mailbox_is_open(const char *state_path)
{
    int file = open_mailbox(state_path);
    bool is_open = file >= 0 && byte_is_locked(file, WRITER_BYTE);
    if (file >= 0)
        close(file);
    return is_open;
}

typedef struct {
    int file;
    const json_t *request;
    bool is_posted;
    json_t *reply;
} exchange;

/* The text is locked first, so the writer never takes a dead sender's request for this one. */
static bool advance(exchange *self, GError **error)
{
    if (!byte_try_lock(self->file, TEXT_BYTE))
        return true;
    bool is_sound = true;
    if (self->is_posted) {
        json_auto_t *message = read_message(self->file);
        self->reply = json_incref(tree_get(message, "reply"));
        if (self->reply != NULL)
            write_message(self->file, NULL);
    } else if (byte_try_lock(self->file, SENDER_BYTE)) {
        json_auto_t *message = json_pack("{sO}", "request", self->request);
        is_sound = self->is_posted = write_message(self->file, message);
        if (!is_sound)
            fail(error, ERROR_FAILED, "cannot leave a request: %s", g_strerror(errno));
    }
    byte_unlock(self->file, TEXT_BYTE);
    return is_sound;
}

static bool await_reply(exchange *self, mailbox_address to, GError **error)
{
    for (GTimeSpan began = g_get_monotonic_time();; g_usleep(POLL_PERIOD)) {
        /* A writer may answer, and then end. */
        bool has_writer = self->file >= 0 && byte_is_locked(self->file, WRITER_BYTE);
        if (self->file >= 0 && !advance(self, error))
            return false;
        if (self->reply != NULL)
            return true;
        if (!has_writer)
            return fail(error, ERROR_UNCERTAIN, "the command that has %s has stopped answering",
                        to.state_path);
        if (to.gives_up(error))
            return false;
        if (g_get_monotonic_time() - began > PATIENCE)
            return fail(error, ERROR_THROTTLED,
                        "the command that has %s has not answered for %s; is it suspended?",
                        to.state_path, duration_format(PATIENCE).text);
    }
}

/* A new reference, JSON null if there is no result, or NULL after a failure. */
static json_t *ask(mailbox_address to, const json_t *request, GError **error)
{
    exchange self = {.file = open_mailbox(to.state_path), .request = request};
    bool is_answered = await_reply(&self, to, error);
    json_auto_t *reply = self.reply;
    if (self.file >= 0)
        close(self.file);
    if (is_answered && tree_get(reply, "code") != NULL)
        fail(error, (error_code)tree_int(reply, "code", 0), "%s", tree_string(reply, "message"));
    return json_incref(json_object_get(reply, "result"));
}

bool mailbox_read_clock(mailbox_address to, instant *now, GError **error)
{
    json_auto_t *request = json_object();
    json_auto_t *result = ask(to, request, error);
    *now = json_integer_value(result);
    return result != NULL;
}

typedef struct {
    store base;
    loop *events;
    mailbox_address to;
} mailbox_store;

typedef struct {
    mailbox_address to;
    json_t *request;
    completion done;
} letter;

static void deliver(void *data)
{
    g_autofree letter *self = data;
    g_autoptr(GError) error = NULL;
    json_auto_t *request = self->request;
    json_auto_t *result = ask(self->to, request, &error);
    complete(self->done, json_is_null(result) ? NULL : result, error);
}

static void send_request(store *base, const store_request *request, completion done)
{
    const mailbox_store *self = (mailbox_store *)base;
    letter *made = g_new(letter, 1);
    *made = (letter){
        .to = self->to,
        .request =
            json_pack("{si ss ss ss* ss* so* ss* ss*}", "verb", request->verb, "group",
                      request->kind->group, "kind", request->kind->name, "namespace",
                      request->namespace, "name", request->name, "body", tree_copy(request->body),
                      "uid", request->uid, "fieldSelector", request->field_selector),
        .done = done,
    };
    loop_after(self->events, 0, deliver, made);
}

static void free_store(store *base)
{
    g_free(base);
}

store *mailbox_store_new(loop *events, mailbox_address to)
{
    static const store_methods methods = {.send = send_request, .free = free_store};
    mailbox_store *self = g_new(mailbox_store, 1);
    *self = (mailbox_store){.base = {&methods}, .events = events, .to = to};
    return &self->base;
}
