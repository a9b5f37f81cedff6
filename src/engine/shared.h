/* Interned trees: all who hold an equal tree share one immutable copy. */
#pragma once
#include "api/record.h"

typedef struct {
    json_t *tree;
    void *record; /* The tree decoded, if a type was given. */
    const record_type *type;
    guint hash, holders;
} shared_tree;

/* NULL for NULL. `tree` may be kept. */
shared_tree *shared_hold(const json_t *tree, const record_type *type);
void shared_release(shared_tree *held);

/* The same for strings, so that equal ones are one pointer. Both accept NULL. */
const char *shared_text(const char *text);
void shared_text_release(const char *held);
