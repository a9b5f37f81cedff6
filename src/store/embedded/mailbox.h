/* How another command reaches a state file while its one writer is running. It leaves a request in
 * the file STATE.mailbox; the writer carries that out on its own store, and answers once it is
 * committed. A request is taken up only while its sender waits for it, so none outlives a command.
 */
#pragma once
#include "io/loop.h"
#include "store/store.h"

typedef struct mailbox mailbox;

/* For the holder of the state file's lock. It borrows `events` and `objects`. */
mailbox *mailbox_open(const char *state_path, loop *events, store *objects, GError **error);

/* Runs the loop until the request under way is answered. */
void mailbox_close(mailbox *self);

/* Starts on a request, if one is waiting. It never blocks, and accepts NULL. */
void mailbox_check(mailbox *self);

/* For other commands. Their calls block until the writer answers, for up to 30 s, or until
 * `gives_up` sets its error. If the writer ends first, they fail with ERROR_UNCERTAIN. */
typedef struct {
    const char *state_path;
    bool (*gives_up)(GError **error);
} mailbox_address;

bool mailbox_is_open(const char *state_path);

/* The writer's present, which is ahead of ours if its cloud is simulated. */
bool mailbox_read_clock(mailbox_address to, instant *now, GError **error);

/* A store that has no watches. Free it only when it has no request open. */
store *mailbox_store_new(loop *events, mailbox_address to);
