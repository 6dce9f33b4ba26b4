#include "runtime/cpython/exact.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/workers.h"
#include "runtime/cpython/program.h"

/* A sample's time is taken just before or after its walk, but a host can pause a guest between. */
#define JOIN_WITHIN (NS_PER_MS / 5)
/* Samples are asked about roughly in order. A walk is kept until they are this much newer. */
#define KEEP_FOR NS_PER_SECOND
enum { WALKS_SIZE_MAX = 256 << 20 };

/* Each item has the time at which a walk started, and a pointer to it. They are in order. */
struct thread_walks {
    VEC(struct keyed) walks;
};

struct exact_walks {
    pthread_mutex_t lock;
    struct walk_program *program;
    clockid_t clock;
    struct runtime_names *names;
    struct python_codes codes;
    struct table threads; /* A tid leads to its `struct thread_walks`. */
    size_t size;          /* The walks take so many bytes. */
    uint64_t swept_at;
};

struct error *exact_walks_open(const struct runtime_setup *setup, struct exact_walks **out)
{
    *out = NULL;
    AUTO(heap) struct exact_walks *walks = malloc(sizeof *walks);
    TRY_ALLOC(walks);
    *walks = (struct exact_walks){.lock = PTHREAD_MUTEX_INITIALIZER, .clock = setup->clock};
    TRY(walk_program_open(setup, &walks->program));
    if (walks->program)
        *out = TAKE(walks);
    return NULL;
}

static struct python_walk *walk_at(const struct thread_walks *thread, size_t index)
{
    return (struct python_walk *)(uintptr_t)thread->walks.items[index].value;
}

static size_t size_of(const struct python_walk *walk)
{
    return offsetof(struct python_walk, frames) + walk->count * sizeof *walk->frames;
}

static void drop_oldest(struct exact_walks *walks, struct thread_walks *thread, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        walks->size -= size_of(walk_at(thread, i));
        free(walk_at(thread, i));
    }
    thread->walks.count -= count;
    if (count)
        memmove(thread->walks.items, thread->walks.items + count,
                thread->walks.count * sizeof *thread->walks.items);
}

static void free_thread(struct exact_walks *walks, struct thread_walks *thread)
{
    drop_oldest(walks, thread, thread->walks.count);
    vec_cleanup(&thread->walks);
    free(thread);
}

void exact_walks_close(struct exact_walks *walks)
{
    walk_program_close(walks->program);
    TABLE_EACH (slot, &walks->threads)
        free_thread(walks, table_slot_pointer(slot));
    table_cleanup(&walks->threads);
    python_codes_cleanup(&walks->codes);
    pthread_mutex_destroy(&walks->lock);
    free(walks);
}

void exact_walks_watch(struct exact_walks *walks, int32_t pid, const struct python *python)
{
    HOLD(&walks->lock);
    walk_program_watch(walks->program, pid, python);
}

static struct error *keep_walk(struct exact_walks *walks, const struct python_walk *sent)
{
    if (walks->size > WALKS_SIZE_MAX)
        return NULL;
    struct thread_walks *thread = table_get_pointer(&walks->threads, sent->tid);
    if (!thread) {
        AUTO(heap) struct thread_walks *added = calloc(1, sizeof *added);
        TRY_ALLOC(added && table_put_pointer(&walks->threads, sent->tid, added));
        thread = TAKE(added);
    }
    TRY_ALLOC(VEC_RESERVE(&thread->walks, thread->walks.count + 1));
    struct python_walk *walk = malloc(size_of(sent));
    TRY_ALLOC(walk);
    memcpy(walk, sent, size_of(sent));
    walks->size += size_of(walk);
    thread->walks.items[thread->walks.count++] = (struct keyed){walk->started, (uintptr_t)walk};
    return NULL;
}

static struct error *take_message(void *context, const void *message)
{
    struct exact_walks *walks = context;
    if (*(const uint32_t *)message == MESSAGE_CODE)
        return python_codes_add(&walks->codes, walks->names, message);
    return keep_walk(walks, message);
}

static size_t count_started_by(const struct thread_walks *thread, uint64_t time)
{
    return count_at_or_below(thread->walks.items, thread->walks.count, sizeof(struct keyed), time);
}

static struct error *sweep(struct exact_walks *walks, uint64_t time)
{
    if (time < walks->swept_at + KEEP_FOR)
        return NULL;
    AUTO(vec) u32_vec idle = {0};
    TABLE_EACH (slot, &walks->threads) {
        struct thread_walks *thread = table_slot_pointer(slot);
        drop_oldest(walks, thread, count_started_by(thread, time - KEEP_FOR));
        TRY_ALLOC(thread->walks.count || VEC_PUSH(&idle, (uint32_t)slot->key));
    }
    VEC_EACH (tid, &idle) {
        free_thread(walks, table_get_pointer(&walks->threads, *tid));
        table_remove(&walks->threads, *tid);
    }
    if (python_codes_trim(&walks->codes))
        walk_program_forget_codes(walks->program);
    walks->swept_at = time;
    return NULL;
}

static bool has_registers(const struct python_walk *walk, const struct walk_query *query)
{
    return walk && walk->sp == query->sp && walk->pc == query->pc &&
           walk->runtime == query->walker->python.runtime;
}

static const struct python_walk *join(const struct thread_walks *thread,
                                      const struct walk_query *query, uint64_t time)
{
    size_t count = count_started_by(thread, time);
    const struct python_walk *before = count ? walk_at(thread, count - 1) : NULL;
    const struct python_walk *after = count < thread->walks.count ? walk_at(thread, count) : NULL;
    uint64_t since = has_registers(before, query) ? time - MIN(time, before->ended) : UINT64_MAX;
    uint64_t until = has_registers(after, query) ? after->started - time : UINT64_MAX;
    if (MIN(since, until) > JOIN_WITHIN)
        return NULL;
    return since < until ? before : after;
}

struct error *exact_walks_find(struct exact_walks *walks, const struct walk_query *query,
                               python_frame_vec *frames, bool *is_found)
{
    HOLD(&walks->lock);
    uint64_t time = query->sample->time;
    if (walks->clock != CLOCK_MONOTONIC)
        time += clock_ns(CLOCK_MONOTONIC) - clock_ns(walks->clock);
    walks->names = query->names;
    TRY(walk_program_drain(walks->program, take_message, walks));
    const struct thread_walks *thread =
        table_get_pointer(&walks->threads, (uint32_t)query->sample->tid);
    const struct python_walk *walk = thread ? join(thread, query, time) : NULL;
    *is_found = walk;
    if (walk)
        TRY(python_codes_name_walk(&walks->codes, query->names, query->walker, walk, frames));
    return sweep(walks, time);
}
