#include "record/evidence/journal.h"

#include "base/clock.h"
#include "base/workers.h"
#include "machine/machine.h"
#include "record/evidence/increments.h"

#include <semaphore.h>

/* Under the time between flushes. A recording that is shorter than this needs no journal. */
#define BATCH_INTERVAL (200 * NS_PER_MS)

enum {
    BATCH_SIZE = 2 << 20,     /* so much is named without waiting for the interval */
    SAMPLES_LIMIT = 32 << 20, /* if the thread is this far behind, samples are passed over */
    RECORDS_LIMIT = 64 << 20, /* and at this it gives up */
};

/* Whose turn it is to use `batch`, `increments` and `increment`. */
enum turn { TURN_WRITER, TURN_COLLECTOR, TURN_JOURNAL };

struct journal {
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    _Atomic(enum turn) turn;
    atomic_bool has_ended; /* a failure ends it too, as the evidence at the end needs no journal */
    atomic_bool is_behind;

    byte_vec batch, increment;
    struct increments *increments;

    /* The writer's. */
    byte_vec filling, taken;
    uint64_t next_batch_at;
};

static void end_if_failed(struct journal *journal, struct error *error)
{
    if (error)
        journal->has_ended = true;
    error_free(error);
}

static void *run_thread(void *argument)
{
    struct journal *journal = argument;
    while (!journal->has_ended) {
        if (sem_wait(&journal->wake) || journal->has_ended)
            continue;
        struct bytes batch = {journal->batch.items, journal->batch.count};
        end_if_failed(journal, increments_make(journal->increments, batch, &journal->increment));
        if (!journal->has_ended)
            journal->turn = TURN_WRITER;
    }
    return NULL;
}

struct error *journal_start(const struct recording_header *header, struct journal **out)
{
    AUTO(journal) struct journal *journal = calloc(1, sizeof *journal);
    TRY_ALLOC(journal);
    sem_init(&journal->wake, 0, 0);
    journal->next_batch_at = clock_ns(CLOCK_MONOTONIC) + BATCH_INTERVAL;
    TRY(increments_new(header, &journal->has_ended, &journal->increments));
    TRY(thread_start_without_signals(&journal->thread, run_thread, journal));
    journal->has_thread = true;
    *out = TAKE(journal);
    return NULL;
}

static bool keep_side_band(byte_vec *kept, struct bytes records)
{
    RECORDS_EACH (record, records)
        if (machine_wants(record) && !VEC_APPEND(kept, record, (size_t)record->size))
            return false;
    return kept->count < RECORDS_LIMIT;
}

void journal_see(struct journal *journal, struct bytes records)
{
    if (journal->has_ended || !records.size)
        return;
    byte_vec *kept = &journal->filling;
    journal->is_behind = true;
    if (!(kept->count + records.size < SAMPLES_LIMIT ? VEC_APPEND(kept, records.data, records.size)
                                                     : keep_side_band(kept, records)))
        journal->has_ended = true;
}

static void swap_and_empty(byte_vec *filled, byte_vec *spent)
{
    byte_vec spare = *spent;
    *spent = *filled;
    *filled = spare;
    filled->count = 0;
}

struct bytes journal_take_increment(struct journal *journal)
{
    if (journal->turn != TURN_WRITER)
        return (struct bytes){0};
    swap_and_empty(&journal->increment, &journal->taken);
    journal->is_behind = journal->filling.count > 0;
    return (struct bytes){journal->taken.items, journal->taken.count};
}

bool journal_close_batch(struct journal *journal)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    bool is_due = journal->filling.count >= (now < journal->next_batch_at ? BATCH_SIZE : 1);
    if (!is_due || journal->has_ended || journal->turn != TURN_WRITER || journal->increment.count)
        return false;
    swap_and_empty(&journal->filling, &journal->batch);
    journal->next_batch_at = now + BATCH_INTERVAL;
    journal->turn = TURN_COLLECTOR;
    return true;
}

void journal_supply(struct journal *journal, const struct evidence *gathered)
{
    if (journal->has_ended)
        return;
    end_if_failed(journal, increments_supply(journal->increments, gathered));
    journal->turn = TURN_JOURNAL;
    sem_post(&journal->wake);
}

bool journal_is_behind(const struct journal *journal)
{
    return journal->is_behind && !journal->has_ended;
}

void journal_cancel(struct journal *journal)
{
    journal->has_ended = true;
    sem_post(&journal->wake);
}

void journal_stop(struct journal *journal)
{
    if (!journal->has_thread)
        return;
    journal_cancel(journal);
    pthread_join(journal->thread, NULL);
    journal->has_thread = false;
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    journal_stop(journal);
    increments_free(journal->increments);
    vec_cleanup(&journal->batch);
    vec_cleanup(&journal->increment);
    vec_cleanup(&journal->filling);
    vec_cleanup(&journal->taken);
    sem_destroy(&journal->wake);
    free(journal);
}
