#include "perfdata/reading/deferred.h"

#include "perfdata/format.h"
#include "perfdata/reading/reader.h"

#include <inttypes.h>

/* What ends the chain of a sample that waits: the marker and the cookie. */
enum { PLACEHOLDER_WORDS = 2 };

bool attr_take_deferral(struct perf_event_attr *attr)
{
    /* Older kernel headers have no names for these two. */
    struct {
        uint64_t earlier : 38, defer_callchain : 1, defer_output : 1, later : 24;
    } flags;
    uint8_t *place =
        (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + sizeof attr->read_format;
    memcpy(&flags, place, sizeof flags);
    bool defers = flags.defer_callchain;
    flags.defer_callchain = flags.defer_output = 0;
    memcpy(place, &flags, sizeof flags);
    return defers;
}

/* A CPU's cookies repeat after 2^31, so the thread counts too wherever all records name theirs. */
static uint64_t key_of(const struct recording *recording, uint64_t cookie, int32_t tid)
{
    return hash_pair(cookie, recording->catalog.lacks_threads ? 0 : (uint32_t)tid);
}

/* What is malformed is left for the block's reader to report. */
static bool decodes(struct error *malformed)
{
    bool is_sound = !malformed;
    error_free(malformed);
    return is_sound;
}

static bool decode_as(uint32_t type, const struct recording *recording,
                      const struct perf_event_header *record, struct side_record *out)
{
    return record->type == type && decodes(side_record_decode(recording, record, out));
}

static bool is_chain(const struct recording *recording, const struct perf_event_header *record,
                     uint64_t *key)
{
    struct side_record side;
    if (!decode_as(RECORD_CALLCHAIN_DEFERRED, recording, record, &side))
        return false;
    *key = key_of(recording, side.chain.cookie, side.origin.tid);
    return true;
}

static bool is_waiting_sample(const struct recording *recording,
                              const struct perf_event_header *record, struct sample *sample,
                              uint64_t *key)
{
    if (record->type != PERF_RECORD_SAMPLE || !decodes(sample_decode(recording, record, sample)) ||
        sample->callchain_size < PLACEHOLDER_WORDS)
        return false;
    const uint64_t *placeholder = sample->callchain + sample->callchain_size - PLACEHOLDER_WORDS;
    *key = key_of(recording, placeholder[1], sample->tid);
    return placeholder[0] == CONTEXT_USER_DEFERRED;
}

static struct error *index_chains(const struct recording *recording, struct bytes records,
                                  struct table *chains)
{
    uint64_t key = 0;
    RECORDS_EACH (record, records)
        if (is_chain(recording, record, &key))
            TRY_ALLOC(table_put_pointer(chains, key, record));
    return NULL;
}

struct error *deferred_find_missing(struct recording *recording, struct bytes records)
{
    struct deferred_chains *chains = &recording->deferred;
    AUTO(table) struct table near = {0};
    TRY(index_chains(recording, records, &near));
    RECORDS_EACH (record, records) {
        struct sample sample;
        struct side_record side;
        uint64_t key = 0;
        if (is_waiting_sample(recording, record, &sample, &key) && !table_get(&near, key))
            TRY_ALLOC(table_put(&chains->missing, key, table_get(&chains->missing, key) + 1));
        else if (record->misc & PERF_RECORD_MISC_COMM_EXEC &&
                 decode_as(PERF_RECORD_COMM, recording, record, &side))
            TRY_ALLOC(VEC_PUSH(&chains->execs,
                               (struct keyed){(uint32_t)side.comm.tid, side.origin.time}));
    }
    return NULL;
}

struct error *deferred_keep_distant(struct recording *recording, struct bytes records)
{
    struct deferred_chains *chains = &recording->deferred;
    RECORDS_EACH (record, records) {
        uint64_t key = 0;
        if (!is_chain(recording, record, &key) || !table_get(&chains->missing, key))
            continue;
        const void *copy = arena_copy(&chains->arena, record, record->size);
        TRY_ALLOC(copy && table_put_pointer(&chains->distant, key, copy));
        table_remove(&chains->missing, key);
    }
    return NULL;
}

static int compare_execs(const void *first, const void *second)
{
    const struct keyed *a = first, *b = second;
    return COMPARE(a->key, b->key) ?: COMPARE(a->value, b->value);
}

void deferred_settle(struct recording *recording)
{
    struct deferred_chains *chains = &recording->deferred;
    VEC_SORT(&chains->execs, compare_execs);
    uint64_t samples = 0;
    TABLE_EACH (slot, &chains->missing)
        samples += slot->value;
    table_cleanup(&chains->missing);
    if (samples)
        note(recording->notes, NOTE_INFO,
             "%s lacks the deferred user frames of %" PRIu64 " sample%s.\nTheir threads stayed in "
             "the kernel to the end, or their records were lost.",
             recording->name, samples, samples == 1 ? "" : "s");
}

/* Whether the sample's thread began another program after the sample, and by `time`. */
static bool execs_by(const struct deferred_chains *chains, const struct sample *sample,
                     uint64_t time)
{
    const struct keyed sampled = {(uint32_t)sample->tid, sample->time};
    const struct keyed *execs = chains->execs.items;
    size_t next = 0;
    for (size_t end = chains->execs.count; next < end;) {
        size_t middle = next + (end - next) / 2;
        if (compare_execs(&execs[middle], &sampled) <= 0)
            next = middle + 1;
        else
            end = middle;
    }
    return next < chains->execs.count && execs[next].key == sampled.key &&
           execs[next].value <= time;
}

/* `record` is the sample's chain, or NULL. */
static struct chain_record user_frames(const struct recording *recording,
                                       const struct sample *sample,
                                       const struct perf_event_header *record)
{
    struct side_record side;
    /* After an exec the frames are the new program's, and would be named from the old one. */
    if (record && decode_as(RECORD_CALLCHAIN_DEFERRED, recording, record, &side) &&
        side.chain.count && !execs_by(&recording->deferred, sample, side.origin.time))
        return side.chain;
    bool knows_leaf = sample->cpumode == PERF_RECORD_MISC_USER && sample->ip;
    return (struct chain_record){.count = knows_leaf, .frames = &sample->ip};
}

static struct error *append_joined(byte_vec *out, const struct sample *sample,
                                   struct chain_record user)
{
    const uint8_t *start = (const uint8_t *)sample->record;
    const uint8_t *rest = (const uint8_t *)(sample->callchain + sample->callchain_size);
    size_t rest_size = ALIGN_UP((size_t)sample->record->size, 8) - (size_t)(rest - start);
    size_t kept_size = (size_t)(rest - start) - PLACEHOLDER_WORDS * sizeof(uint64_t);
    size_t room = (RECORD_SIZE_MAX - kept_size - rest_size) / sizeof(uint64_t);
    size_t frames = MIN(MIN(user.count, LIMIT_DEFERRED_FRAMES), room - 1);
    size_t added = frames ? 1 + frames : 0;

    size_t size = kept_size + added * sizeof(uint64_t) + rest_size;
    TRY_ALLOC(VEC_RESIZE(out, out->count + size));
    uint8_t *joined = out->items + out->count - size;
    uint64_t *words = mempcpy(joined, start, kept_size);
    if (frames) {
        words[0] = PERF_CONTEXT_USER;
        memcpy(words + 1, user.frames, frames * sizeof *words);
    }
    memcpy(words + added, rest, rest_size);
    uint64_t kept_words = sample->callchain_size - PLACEHOLDER_WORDS;
    *(words - kept_words - 1) = kept_words + added;
    ((struct perf_event_header *)joined)->size = (uint16_t)size;
    return NULL;
}

struct error *deferred_join(const struct recording *recording, struct block *block)
{
    AUTO(table) struct table near = {0};
    TRY(index_chains(recording, block->records, &near));
    AUTO(vec) byte_vec joined = {0};
    TRY_ALLOC(VEC_RESERVE(&joined, 2 * block->records.size));
    RECORDS_EACH (record, block->records) {
        struct sample sample;
        uint64_t key = 0;
        if (!is_waiting_sample(recording, record, &sample, &key)) {
            TRY_ALLOC(VEC_APPEND(&joined, record, ALIGN_UP((size_t)record->size, 8)));
            continue;
        }
        const struct perf_event_header *chain =
            table_get_pointer(&near, key) ?: table_get_pointer(&recording->deferred.distant, key);
        TRY(append_joined(&joined, &sample, user_frames(recording, &sample, chain)));
    }
    vec_cleanup(&block->buffer);
    block->records = (struct bytes){joined.items, joined.count};
    block->buffer = joined;
    joined = (byte_vec){0};
    return NULL;
}

void deferred_chains_cleanup(struct deferred_chains *chains)
{
    table_cleanup(&chains->missing);
    table_cleanup(&chains->distant);
    vec_cleanup(&chains->execs);
    arena_cleanup(&chains->arena);
}
