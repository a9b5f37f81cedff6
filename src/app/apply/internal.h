/* What the parts of a command that changes a fleet share. */
#pragma once
#include "app/apply.h"

typedef struct {
    change *wanted;
    apply_options options;
    const reporter *output;

    /* The store: a server, or else a state file. */
    connection *server;
    bool is_in_use; /* Another command may be running the controllers on it. */
    const char *path;
    state_file *file;   /* Until a session takes it over. */
    connection *writer; /* To the command that has the file, if this one has joined it. */
    bool exists;
    const char *cloud;

    change_plan *plan;  /* Once it is approved, */
    GPtrArray *groups;  /* with the limits that it gives the groups, */
    json_t *allowances; /* and by group title, how many machines it has yet to see ending. */
    bool is_made;       /* Its first stage. */

    /* After SIGHUP: the files that `wanted` is from, and those that are approved to follow them. */
    change *reloaded, *next;
    change_plan *next_plan;
} target;

static inline bool has_manager(const target *self)
{
    return self->server != NULL && !self->server->has_no_manager;
}

/* open.c */

bool target_open(target *self, bool writes, GError **error);

/* Sets `file`, or else `writer`. The command that has the file answers only while it runs the
 * controllers, and so not before it has made its own change. */
bool target_take_or_join_file(target *self, GError **error);

session_options target_session_options(const target *self);

/* planning.c */

change_plan *target_plan(const target *self, GError **error);

/* The part of a command that changes nothing. False if the change may not begin. */
bool target_approve_plan(target *self, GError **error);

/* run.c */

bool target_make_stage(target *self, int stage, loop *events, store *objects, GError **error);

void target_report_warnings(const target *self, loop *events, store *objects);

/* For the holder of the store. A pause has no plan, and needs no controllers. */
bool target_carry_out(target *self, GError **error);

/* follow.c */

bool target_follow_on_server(target *self, GError **error);

/* A request that the writer has not answered may have been carried out. Each is a patch that does
 * no harm when it is made again. */
bool target_follow_on_file(target *self, GError **error);
