#include "analysis/profile/tuples.h"

struct tuple_query {
    const struct tuples *tuples;
    const uint64_t *tuple;
};

static inline bool is_tuple(uint64_t value, const void *key)
{
    const struct tuple_query *query = key;
    return !memcmp(tuples_at(query->tuples, (uint32_t)value - 1), query->tuple,
                   query->tuples->width * sizeof *query->tuple);
}

bool tuples_intern_hashed(struct tuples *tuples, const uint64_t *tuple, uint64_t hash, uint32_t *id)
{
    uint64_t found = table_find(&tuples->ids, hash, is_tuple, &(struct tuple_query){tuples, tuple});
    *id = (uint32_t)found - 1;
    return found || (tuples->count < INT32_MAX && tuples_append(tuples, tuple, id) &&
                     table_add(&tuples->ids, hash, tuples->count));
}

bool tuples_intern(struct tuples *tuples, const uint64_t *tuple, uint32_t *id)
{
    return tuples_intern_hashed(tuples, tuple, tuples_hash(tuples, tuple), id);
}

void tuples_cleanup(struct tuples *tuples)
{
    vec_cleanup(&tuples->words);
    table_cleanup(&tuples->ids);
    tuples->count = 0;
}
