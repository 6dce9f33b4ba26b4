#include "record/chain_stage.h"

#include "base/workers.h"
#include "record/chain_rewriter.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
    BACKLOG_MAX = 256 << 20, /* past this the recorder waits, and the kernel counts what is lost */
    SPARE_ROUNDS_MAX = 4,
    CUT_PERCENT_TO_WARN = 5,
};

struct round {
    struct round *next;
    byte_vec records;
};

struct chain_stage {
    struct chain_rewriter rewriter;
    struct writer *writer;
    pthread_t thread;
    bool is_running;
    struct round *filling; /* the recorder's */
    _Atomic uint64_t size;
    atomic_bool wants_flush;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct round *first, *last, *spare;
    size_t backlog, spare_count;
    bool has_ended, has_failed;
    struct error *failure; /* until the recorder takes it */
};

static void free_rounds(struct round *round)
{
    while (round) {
        struct round *next = round->next;
        vec_cleanup(&round->records);
        free(round);
        round = next;
    }
}
DEFINE_CLEANUP(round, free_rounds)

static struct bytes records_of(const struct round *round)
{
    return (struct bytes){round->records.items, round->records.count};
}

struct error *chain_stage_open(const struct event_list *events, bool keep_registers,
                               struct recording_header *header, struct chain_stage **out)
{
    bool is_wanted = false;
    VEC_EACH (spec, &events->specs)
        is_wanted |= spec->call_graph.mode == CALL_GRAPH_AUTO;
    *out = NULL;
    if (!is_wanted)
        return NULL;
    AUTO(chain_stage) struct chain_stage *stage = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    pthread_mutex_init(&stage->lock, NULL);
    pthread_cond_init(&stage->changed, NULL);
    TRY(chain_rewriter_open(&stage->rewriter, events, keep_registers, header));
    *out = TAKE(stage);
    return NULL;
}

/* NULL once the recorder has ended and no round is left. */
static struct round *wait_for_round(struct chain_stage *stage)
{
    HOLD(&stage->lock);
    while (!stage->first && !stage->has_ended)
        pthread_cond_wait(&stage->changed, &stage->lock);
    struct round *round = stage->first;
    if (round) {
        stage->first = TAKE(round->next);
        stage->backlog -= round->records.count;
        pthread_cond_broadcast(&stage->changed);
    }
    return round;
}

/* Fresh memory would cost a page fault for every few samples. */
static void recycle(struct chain_stage *stage, struct round *round)
{
    HOLD(&stage->lock);
    if (stage->spare_count == SPARE_ROUNDS_MAX) {
        free_rounds(round);
        return;
    }
    round->records.count = 0;
    round->next = stage->spare;
    stage->spare = round;
    stage->spare_count++;
}

static struct error *write_round(struct chain_stage *stage, const struct round *round,
                                 byte_vec *rewritten)
{
    rewritten->count = 0;
    TRY(chain_rewriter_rewrite(&stage->rewriter, records_of(round), rewritten));
    TRY(writer_add(stage->writer, (struct bytes){rewritten->items, rewritten->count}));
    TRY(writer_end_round(stage->writer));
    /* An empty round says that no more may follow for a while. */
    if (atomic_exchange(&stage->wants_flush, false) || !rewritten->count)
        TRY(writer_flush(stage->writer));
    stage->size = writer_size(stage->writer);
    return NULL;
}

static struct error *write_rounds(struct chain_stage *stage)
{
    AUTO(vec) byte_vec rewritten = {0};
    AUTO(round) struct round *current = NULL;
    do {
        AUTO(round) struct round *next = wait_for_round(stage);
        if (next)
            TRY(chain_rewriter_preview(&stage->rewriter, records_of(next)));
        if (current) {
            TRY(write_round(stage, current, &rewritten));
            recycle(stage, current);
        }
        current = TAKE(next);
    } while (current);
    return NULL;
}

static void *run_thread(void *context)
{
    struct chain_stage *stage = context;
    struct error *error = write_rounds(stage);
    HOLD(&stage->lock);
    stage->failure = error;
    stage->has_failed = error;
    pthread_cond_broadcast(&stage->changed);
    return NULL;
}

struct error *chain_stage_start(struct chain_stage *stage, struct writer *writer)
{
    stage->writer = writer;
    int failure = pthread_create(&stage->thread, NULL, run_thread, stage);
    stage->is_running = !failure;
    return failure ? error_errno(failure, "cannot start the thread that unwinds stacks") : NULL;
}

static struct error *begin_round(struct chain_stage *stage)
{
    if (stage->filling)
        return NULL;
    HOLD(&stage->lock);
    if (stage->spare) {
        stage->filling = stage->spare;
        stage->spare = TAKE(stage->filling->next);
        stage->spare_count--;
    } else {
        TRY_ALLOC(stage->filling = calloc(1, sizeof *stage->filling));
    }
    return NULL;
}

struct error *chain_stage_add(struct chain_stage *stage, struct bytes records)
{
    TRY(begin_round(stage));
    byte_vec *kept = &stage->filling->records;
    size_t whole = kept->count;
    struct error *error = chain_rewriter_trim(&stage->rewriter, records, kept);
    if (error)
        kept->count = whole;
    return error;
}

struct error *chain_stage_end_round(struct chain_stage *stage)
{
    TRY(begin_round(stage));
    HOLD(&stage->lock);
    while (stage->backlog > BACKLOG_MAX && !stage->has_failed)
        pthread_cond_wait(&stage->changed, &stage->lock);
    *(stage->first ? &stage->last->next : &stage->first) = stage->filling;
    stage->last = TAKE(stage->filling);
    stage->backlog += stage->last->records.count;
    pthread_cond_broadcast(&stage->changed);
    return TAKE(stage->failure);
}

struct error *chain_stage_flush(struct chain_stage *stage)
{
    stage->wants_flush = true;
    HOLD(&stage->lock);
    return TAKE(stage->failure);
}

uint64_t chain_stage_size(const struct chain_stage *stage)
{
    return stage->size;
}

static void stop_thread(struct chain_stage *stage)
{
    if (!stage->is_running)
        return;
    pthread_mutex_lock(&stage->lock);
    stage->has_ended = true;
    pthread_cond_broadcast(&stage->changed);
    pthread_mutex_unlock(&stage->lock);
    pthread_join(stage->thread, NULL);
    stage->is_running = false;
}

static void tell_of_cut_stacks(const uint64_t ends[STACK_END_COUNT], const struct notes *notes)
{
    uint64_t total = 0, cut = ends[STACK_CUT_NO_BYTES];
    for (unsigned i = STACK_COMPLETE; i < STACK_END_COUNT; i++)
        total += ends[i];
    if (cut && cut * 100 >= total * CUT_PERCENT_TO_WARN)
        note(notes, NOTE_WARNING,
             "%" PRIu64 " of %" PRIu64 " stacks were deeper than the bytes copied, and are cut.\n"
             "Copy more with --call-graph auto,SIZE, up to 65528.",
             cut, total);
}

struct error *chain_stage_finish(struct chain_stage *stage, const struct notes *notes)
{
    struct error *error = stage->filling ? chain_stage_end_round(stage) : NULL;
    stop_thread(stage);
    tell_of_cut_stacks(stage->rewriter.ends, notes);
    return error ? error : TAKE(stage->failure);
}

void chain_stage_free(struct chain_stage *stage)
{
    if (!stage)
        return;
    stop_thread(stage);
    error_free(stage->failure);
    free_rounds(stage->filling);
    free_rounds(stage->first);
    free_rounds(stage->spare);
    chain_rewriter_cleanup(&stage->rewriter);
    pthread_cond_destroy(&stage->changed);
    pthread_mutex_destroy(&stage->lock);
    free(stage);
}
