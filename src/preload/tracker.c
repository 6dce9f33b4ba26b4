/*
 * Each thread counts bytes down from an exponential draw, so a block of S bytes is sampled with the
 * probability 1 - exp(-S / interval), whatever came before it.
 */
#include "preload/tracker.h"

#include "base/table.h"
#include "preload/next.h"
#include "preload/python_frames.h"
#include "preload/site_rule.h"
#include "preload/stack_copy.h"

#include <math.h>
#include <sys/syscall.h>

enum {
    BYTES_PER_POLL = 4096,
    THINNING_WINDOW_BITS = 24, /* A window is 2^24 ns, or 17 ms. */
    THINNING_THRESHOLD = 128,  /* This many samples of a site are all kept in each window. */
    THINNING_COUNTERS = 16,
    MANTISSA_BITS = 53,
};

struct thread_state {
    int64_t granted;      /* This is what `tracker_countdown` was last set to. */
    int64_t until_sample; /* It was this many bytes at that moment. */
    uint64_t interval;    /* `until_sample` was drawn with this mean. */
    uint64_t random;
    uint64_t window;
    uint32_t candidates[THINNING_COUNTERS];
};

__thread int64_t tracker_countdown;
static __thread struct thread_state thread;

/* Returns a number in (0, 1]. */
static double draw_uniform(void)
{
    if (!thread.random)
        thread.random = hash_pair(clock_ns(CLOCK_MONOTONIC), (uint64_t)syscall(SYS_gettid));
    thread.random += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = hash_u64(hash_u64(thread.random)) >> (64 - MANTISSA_BITS);
    return (double)(bits + 1) / (double)(UINT64_C(1) << MANTISSA_BITS);
}

/* Good to six digits for x in (0, 1]. The program should not have to load libm for it. */
static double logarithm(double x)
{
    int exponent = 0;
    for (; x < M_SQRT1_2; exponent--)
        x *= 2;
    double z = (x - 1) / (x + 1), square = z * z;
    return exponent * M_LN2 + 2 * z * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square / 7)));
}

static int64_t draw_distance(void)
{
    return (int64_t)(-logarithm(draw_uniform()) * (double)thread.interval);
}

/*
 * A loop over large blocks would have every one sampled, at a hundred times its own cost. So past a
 * threshold, the n-th sample of a site in a window is kept with a probability that falls as 1/n.
 */
static double share_to_keep(const void *caller, uint64_t tag)
{
    if (!(channel.settings.flags & HEAP_THINS))
        return 1;
    uint64_t window = clock_ns(CLOCK_MONOTONIC_COARSE) >> THINNING_WINDOW_BITS;
    if (window != thread.window)
        memset(thread.candidates, 0, sizeof thread.candidates);
    thread.window = window;
    /* The caller may be a wrapper. The depth of the stack and the size tell its clients apart. */
    uint64_t site = hash_pair((uintptr_t)caller ^ (uint64_t)__builtin_clzll(tag | 1),
                              (uintptr_t)__builtin_frame_address(0));
    uint32_t count = ++thread.candidates[site % THINNING_COUNTERS];
    return count <= THINNING_THRESHOLD ? 1 : (double)THINNING_THRESHOLD / count;
}

static __attribute__((noinline)) void send_sample(uint64_t tag, const void *block,
                                                  const void *caller)
{
    double kept = share_to_keep(caller, tag);
    struct heap_region *region = draw_uniform() <= kept ? channel_region() : NULL;
    struct slot slot = region ? channel_reserve(region, HEAP_MESSAGE_MAX) : (struct slot){0};
    if (!slot.message)
        return;
    if (!(tag & HEAP_TAG_MAPPING))
        sampled_set_add(block);
    struct heap_sample_body *body = (void *)(slot.message + 1);
    body->tid = (uint32_t)syscall(SYS_gettid);
    body->kept = (float)kept;
    size_t walk_size = body->walk_size = python_frames_copy(body->data);
    uint64_t sp = registers_here(body->registers);
    size_t size =
        sizeof *body + walk_size + stack_copy(sp, body->data + walk_size, HEAP_SAMPLE_STACK);
    channel_send(slot, tag | HEAP_MESSAGE_SAMPLE, block, size, size);
}

static inline __attribute__((always_inline)) void
send_message(struct heap_region *region, uint64_t tag, const void *address, uint64_t extra)
{
    struct slot slot = channel_reserve(region, sizeof *slot.message);
    if (LIKELY(slot.message))
        channel_send(slot, tag, address, extra, 0);
}

/* This library's own functions count as wrappers, so the walk can start here. */
static __attribute__((noinline)) void log_through_wrappers(struct heap_region *region, uint64_t tag,
                                                           const void *block)
{
    struct heap_frame frame = frame_here();
    union site_rule rule = site_rule_find(region, frame.pc);
    for (unsigned hops = 0; hops < SITE_HOPS_MAX && rule.cfa_words &&
                            site_rule_step(rule, (void *)frame.sp, SITE_FRAME_MAX, &frame);
         hops++)
        rule = site_rule_find(region, frame.pc);
    if (LIKELY(rule.bits)) {
        send_message(region, tag | HEAP_MESSAGE_BLOCK, block, frame.pc);
        return;
    }
    struct heap_site_body *body = NULL;
    struct slot slot =
        channel_reserve(region, sizeof *slot.message + sizeof *body + HEAP_SITE_STACK);
    if (!slot.message)
        return;
    body = (void *)(slot.message + 1);
    body->frame = frame;
    size_t size = sizeof *body + stack_copy(frame.sp, body->stack, HEAP_SITE_STACK);
    channel_send(slot, tag | HEAP_MESSAGE_BLOCK_AND_STACK, block, size, size);
}

static inline void log_block(uint64_t tag, const void *block, const void *caller)
{
    struct heap_region *region = channel_region();
    if (UNLIKELY(!region))
        return;
    union site_rule rule = site_rule_find(region, (uintptr_t)caller);
    if (rule.bits && !rule.cfa_words)
        send_message(region, tag | HEAP_MESSAGE_BLOCK, block, (uintptr_t)caller);
    else
        log_through_wrappers(region, tag, block);
}

/* Returns whether the block that has just been counted is to be sampled. */
static bool advance_sampling(size_t size)
{
    if (thread.interval == channel.settings.interval) {
        thread.until_sample -= thread.granted - tracker_countdown;
    } else {
        thread.interval = channel.settings.interval;
        thread.until_sample = draw_distance() - (int64_t)size;
    }
    if (thread.until_sample >= 0)
        return false;
    thread.until_sample = draw_distance();
    return true;
}

void tracker_count(const void *block, size_t size, const void *caller, bool is_mapping)
{
    if (UNLIKELY(!channel_is_active())) {
        thread.interval = 0;
        channel_poll();
    }
    bool logs = channel.settings.flags & HEAP_LOGS, samples = channel.settings.interval;
    bool is_sampled = samples && advance_sampling(size);
    int64_t idle = channel.has_started ? BYTES_PER_POLL : -1;
    tracker_countdown = thread.granted = logs ? -1 : samples ? thread.until_sample : idle;
    if (is_nested_call(caller))
        return;
    if (logs)
        log_block(heap_tag(size, is_mapping), block, caller);
    if (is_sampled)
        send_sample(heap_tag(size, is_mapping), block, caller);
}

void tracker_release(enum heap_message_kind kind, const void *start, size_t size, uint64_t started)
{
    struct heap_region *region = channel_is_active() ? channel_region() : NULL;
    if (region)
        send_message(region, heap_tag(size, false) | kind, start, started);
}

/* Otherwise all the children of one process would sample the same allocations. */
static void draw_anew(void)
{
    thread = (struct thread_state){0};
    tracker_countdown = 0;
}

/* This is glibc's pthread_atfork. The usual one would keep the library from loading with musl. */
extern int register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                           void *owner) __asm__("__register_atfork") __attribute__((weak));

__attribute__((constructor)) static void start_tracking(void)
{
    if (next_resolve() && !channel.has_started)
        channel_poll();
    if (register_atfork)
        register_atfork(NULL, NULL, draw_anew, NULL);
}
