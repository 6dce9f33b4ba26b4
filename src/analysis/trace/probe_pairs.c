#include "analysis/trace/probe_pairs.h"

#include "analysis/profile/tuples.h"

/* The kernel reports no return from a call that lies inside more than so many probed ones. */
enum { RETURN_PROBE_DEPTH_MAX = 64 };

struct pair_member {
    uint32_t pair; /* This is 1 + its index, or 0. */
    bool returns;
};

struct error *probe_pairs_find(struct probe_pairs *pairs, const struct recording_header *header)
{
    TRY_ALLOC(VEC_RESIZE(&pairs->members, header->events.count));
    VEC_EACH (end, &header->events) {
        const char *suffix = strstr((*end)->name, "__return");
        size_t length = suffix ? (size_t)(suffix - (*end)->name) : 0;
        for (size_t i = 0; suffix && i < header->events.count; i++) {
            const struct event *entry = header->events.items[i];
            if (strncmp(entry->name, (*end)->name, length) != 0 ||
                strcmp(entry->name + length, suffix + strlen("__return")) != 0)
                continue;
            TRY_ALLOC(VEC_PUSH(&pairs->all, (struct probe_pair){entry, {.has_histogram = true}}));
            pairs->members.items[i] = (struct pair_member){(uint32_t)pairs->all.count, false};
            pairs->members.items[(*end)->index] =
                (struct pair_member){(uint32_t)pairs->all.count, true};
        }
    }
    return NULL;
}

bool probe_pairs_has(const struct probe_pairs *pairs, const struct event *event)
{
    return event->index < pairs->members.count && pairs->members.items[event->index].pair;
}

static void calls_free(u64_vec *calls)
{
    vec_cleanup(calls);
    free(calls);
}

struct error *probe_pairs_add(struct probe_pairs *pairs, const struct sample *sample,
                              uint64_t *duration)
{
    *duration = NO_DURATION;
    if (!probe_pairs_has(pairs, sample->event))
        return NULL;
    struct pair_member member = pairs->members.items[sample->event->index];
    uint64_t key = pack_pair((uint32_t)sample->tid, member.pair);
    u64_vec *calls = table_get_pointer(&pairs->open_calls, key);
    if (!member.returns) {
        if (!calls) {
            AUTO(heap) u64_vec *made = calloc(1, sizeof *made);
            TRY_ALLOC(made && table_put_pointer(&pairs->open_calls, key, made));
            calls = TAKE(made);
        }
        TRY_ALLOC(calls->count == RETURN_PROBE_DEPTH_MAX || VEC_PUSH(calls, sample->time));
        return NULL;
    }
    if (!calls)
        return NULL;
    *duration = sample->time - calls->items[--calls->count];
    if (!calls->count) {
        table_remove(&pairs->open_calls, key);
        calls_free(calls);
    }
    TRY_ALLOC(measure_add(&pairs->all.items[member.pair - 1].durations, *duration, 1));
    return NULL;
}

void probe_pairs_drop_entries(struct probe_pairs *pairs)
{
    TABLE_EACH (slot, &pairs->open_calls)
        calls_free(table_slot_pointer(slot));
    table_cleanup(&pairs->open_calls);
}

void probe_pairs_cleanup(struct probe_pairs *pairs)
{
    probe_pairs_drop_entries(pairs);
    VEC_EACH (pair, &pairs->all)
        measure_cleanup(&pair->durations);
    vec_cleanup(&pairs->all);
    vec_cleanup(&pairs->members);
}
