#include "base/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 80,
    SHORTEST_PREFIX = 3,
};

static bool same(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, substitutions and swaps of neighbours each count as one. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int least = cost[i - 1][j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1);
            least = MIN(least, cost[i - 1][j] + 1);
            least = MIN(least, cost[i][j - 1] + 1);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(suggestion *self, const char *candidate)
{
    int typed_length = (int)strnlen(self->typed, LONGEST_WORD + 1);
    int length = (int)strnlen(candidate, LONGEST_WORD + 1);
    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;

    int distance = edit_distance(self->typed, typed_length, candidate, length);
    bool is_prefix = typed_length >= SHORTEST_PREFIX && distance == length - typed_length &&
                     g_ascii_strncasecmp(self->typed, candidate, (size_t)typed_length) == 0;
    bool is_near = distance <= MAX(1, MAX(typed_length, length) / 3);
    if ((is_near || is_prefix) && (self->best == NULL || distance < self->distance)) {
        self->best = candidate;
        self->distance = distance;
    }
}

const char *suggest(const char *typed, const char *const *candidates)
{
    suggestion nearest = {.typed = typed};
    for (; *candidates != NULL; candidates++)
        suggestion_offer(&nearest, *candidates);
    return nearest.best;
}
