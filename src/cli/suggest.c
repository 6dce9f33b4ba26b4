#include "cli/suggest.h"

#include <string.h>

enum { LONGEST_WORD = 40 };

/* The insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    size_t length = strlen(name), typed_length = suggestion->typed_length;
    if (length > LONGEST_WORD || typed_length > LONGEST_WORD)
        return;
    unsigned allowed = (unsigned)typed_length / 4 + 1;
    unsigned distance = edit_distance(suggestion->typed, typed_length, name, length);
    if (typed_length > 2 && !strncmp(name, suggestion->typed, MIN(length, typed_length)))
        distance = MIN(distance, allowed);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
