/* Decides which allocations and releases the recorder hears of, and tells it. */
#pragma once

#include "preload/channel.h"
#include "preload/sampled_set.h"

/* The bytes that this thread may allocate before tracker_count must be called. */
extern __thread int64_t tracker_countdown;

void tracker_count(const void *block, size_t size, const void *caller, bool is_mapping);

/* Counts a block ahead of time if it is sure to go unreported. `next` is then resolved. */
static inline bool tracker_lets_pass(size_t size)
{
    if (tracker_countdown <= 0 || size > (size_t)tracker_countdown)
        return false;
    tracker_countdown -= (int64_t)size;
    return true;
}

/* Call this after each other allocation. */
static inline __attribute__((always_inline)) void *track_call(void *block, size_t size,
                                                              const void *caller, bool is_mapping)
{
    if (LIKELY(block) && UNLIKELY((tracker_countdown -= (int64_t)size) < 0))
        tracker_count(block, size, caller, is_mapping);
    return block;
}

/* This does the same, in the function that the program called. */
static inline __attribute__((always_inline)) void *track(void *block, size_t size, bool is_mapping)
{
    return LIKELY(block && tracker_lets_pass(size))
               ? block
               : track_call(block, size, __builtin_return_address(0), is_mapping);
}

static inline bool tracker_may_know(const void *block)
{
    return sampled_set_may_have(block) | (channel.settings.flags & HEAP_LOGS);
}

/* Whether the recorder must hear that the block is freed. The block leaves the sampled set. */
static inline bool tracker_forget(const void *block)
{
    bool was_sampled = UNLIKELY(sampled_set_may_have(block)) && sampled_set_remove(block);
    return UNLIKELY(was_sampled || channel.settings.flags & HEAP_LOGS) && block;
}

/* `started` is when the release began, or UINT64_MAX if it is still to come. */
void tracker_release(enum heap_message_kind kind, const void *start, size_t size, uint64_t started);

/* Call this before the block is freed. */
static inline void track_free(const void *block)
{
    if (tracker_forget(block))
        tracker_release(HEAP_MESSAGE_FREE, block, 0, UINT64_MAX);
}
