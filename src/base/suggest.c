#include "base/suggest.h"

#include <glib.h>
#include <string.h>

enum {
    LONGEST_WORD = 80,
    SHORTEST_PREFIX = 3,
    LARGEST_SLIP = 2,
};

/* Insertions, deletions, substitutions and swaps of neighbours each count as one. It gives up, with
 * some larger number, once the distance is sure to pass `limit`. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length, int limit)
{
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int j = 0; j <= b_length; j++)
        cost[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int best_in_row = cost[i][0] = i;
        for (int j = 1; j <= b_length; j++) {
            int least = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            least = MIN(least, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
            best_in_row = MIN(best_in_row, least);
        }
        if (best_in_row > limit)
            return best_in_row;
    }
    return cost[a_length][b_length];
}

/* Ignores case. More than `limit` if they are further apart, or too long to compare. */
static int distance_within(const char *a, const char *b, int limit)
{
    int a_length = (int)strnlen(a, LONGEST_WORD + 1), b_length = (int)strnlen(b, LONGEST_WORD + 1);
    if (MAX(a_length, b_length) > LONGEST_WORD || ABS(a_length - b_length) > limit)
        return limit + 1;
    g_autofree char *lower_a = g_ascii_strdown(a, a_length);
    g_autofree char *lower_b = g_ascii_strdown(b, b_length);
    return edit_distance(lower_a, a_length, lower_b, b_length, limit);
}

bool is_slip_for(const char *typed, const char *meant)
{
    return distance_within(typed, meant, LARGEST_SLIP) <= LARGEST_SLIP;
}

void suggestion_offer(suggestion *self, const char *candidate)
{
    int typed_length = (int)strnlen(self->typed, LONGEST_WORD + 1);
    int length = (int)strnlen(candidate, LONGEST_WORD + 1);
    bool is_prefix = typed_length >= SHORTEST_PREFIX &&
                     g_ascii_strncasecmp(self->typed, candidate, (size_t)typed_length) == 0;
    int limit = is_prefix ? length : MAX(1, MAX(typed_length, length) / 3);
    if (self->best != NULL)
        limit = MIN(limit, self->distance - 1);
    int distance = distance_within(self->typed, candidate, limit);
    if (distance <= limit) {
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
