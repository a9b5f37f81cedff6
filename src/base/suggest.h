/* The name that somebody probably meant. Start from `suggestion s = {.typed = word}`. */
#pragma once
#include <stdbool.h>

typedef struct {
    const char *typed;
    const char *best; /* One of the candidates, or NULL while none is near enough. */
    int distance;
} suggestion;

/* Keeps `candidate` if it is near, and nearer than the best so far. Case is ignored. */
void suggestion_offer(suggestion *self, const char *candidate);

/* The best of a list that ends in NULL, or NULL. */
const char *suggest(const char *typed, const char *const *candidates);

/* Whether the two differ by at most two edits, ignoring case. Stricter than a suggestion. */
bool is_slip_for(const char *typed, const char *meant);
