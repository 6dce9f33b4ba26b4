#include "analysis/memory/shared_line_judge.h"

enum { LAYOUTS_MAX = 16 };

void line_judge_cleanup(struct line_judge *judge)
{
    line_describer_cleanup(&judge->describer);
    vec_cleanup(&judge->order);
    vec_cleanup(&judge->ordered);
    vec_cleanup(&judge->chosen);
    vec_cleanup(&judge->uses);
}

/* So that the order does not depend on which worker read a sample. */
static int compare_simultaneous(const void *first, const void *second)
{
    const struct line_sample *a = first, *b = second;
    const uint64_t left[] = {a->thread->tid, a->address, a->instruction, a->class, a->size};
    const uint64_t right[] = {b->thread->tid, b->address, b->instruction, b->class, b->size};
    return memcmp(left, right, sizeof left);
}

static struct error *order_by_time(struct line_judge *judge,
                                   const struct line_sample *const *samples, size_t count)
{
    judge->order.count = judge->ordered.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(VEC_PUSH(&judge->order, (struct keyed){samples[i]->time, i}));
    TRY_ALLOC(sort_keyed(judge->order.items, count));
    VEC_EACH (entry, &judge->order)
        TRY_ALLOC(VEC_PUSH(&judge->ordered, *samples[entry->value]));
    struct line_sample *ordered = judge->ordered.items;
    for (size_t start = 0, end = 1; end <= judge->ordered.count; end++) {
        if (end < count && ordered[end].time == ordered[start].time)
            continue;
        if (end - start > 1)
            qsort(ordered + start, end - start, sizeof *ordered, compare_simultaneous);
        start = end;
    }
    return NULL;
}

uint64_t sharing_score(const struct sharing *sharing, const struct access_counts *counts)
{
    if (!sharing->has_transfers)
        return counts->of[COUNT_RECORDS];
    const uint64_t scores[] = {[RANK_HITM] = access_counts_hitm(counts),
                               [RANK_LOCAL_HITM] = counts->of[COUNT_LOCAL_HITM],
                               [RANK_REMOTE_HITM] = counts->of[COUNT_REMOTE_HITM],
                               [RANK_PEER] = access_counts_peer(counts)};
    return scores[sharing->options.ranking];
}

static struct error *add_if_shared(struct line_judge *judge)
{
    struct sharing *sharing = judge->describer.sharing;
    judge->uses.count = 0;
    VEC_EACH (sample, &judge->chosen)
        TRY_ALLOC(VEC_PUSH(&judge->uses,
                           (struct line_use){sample->time, sample->thread->tid,
                                             (uint8_t)(sample->address % sharing->line_size),
                                             MAX(sample->size, 1), sample->writes,
                                             access_is_transfer(sample->class), sample->cpu}));
    AUTO(contention) struct contention contention = {0};
    TRY(contention_judge(judge->uses.items, judge->uses.count, judge->times, &contention));
    if (contention.verdict == VERDICT_NOT_SHARED)
        return NULL;
    /* A thread that only set the line up, or read its result, is not part of the problem. */
    size_t count = 0;
    VEC_EACH (sample, &judge->chosen)
        if (sharing->has_transfers || table_get(&contention.threads, (uint32_t)sample->thread->tid))
            judge->chosen.items[count++] = *sample;

    TRY_ALLOC(VEC_PUSH(&sharing->lines, (struct shared_line){0}));
    struct shared_line *line = &VEC_LAST(&sharing->lines);
    TRY(shared_line_describe(&judge->describer, judge->chosen.items, count, &contention, line));
    line->score = sharing_score(sharing, &line->counts);
    access_counts_merge(&sharing->shared, &line->counts);
    return NULL;
}

/*
 * This holds blocks that can be in the line together. One that comes back alike counts as the same.
 */
struct layout {
    const struct heap_block *blocks[CACHE_LINE_SIZE / sizeof(uint64_t) * 2];
    size_t count;
};

static bool layout_admits(struct layout *layout, const struct heap_block *block)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct heap_block *other = layout->blocks[i];
        if (other->start - block->start < block->size || block->start - other->start < other->size)
            return other->start == block->start && other->size == block->size &&
                   other->site == block->site;
    }
    if (layout->count < COUNT_OF(layout->blocks))
        layout->blocks[layout->count++] = block;
    return true;
}

/* Replaces each sample's `line` with its layout, or LAYOUTS_MAX, and returns how many there are. */
static uint32_t assign_layouts(struct line_judge *judge)
{
    struct layout layouts[LAYOUTS_MAX];
    uint32_t count = 1, current = 0;
    layouts[0].count = 0;
    VEC_EACH (sample, &judge->ordered) {
        sample->line = current;
        if (!sample->block || layout_admits(&layouts[current], sample->block))
            continue;
        for (sample->line = 0; sample->line < LAYOUTS_MAX; sample->line++) {
            if (sample->line == count)
                layouts[count++].count = 0;
            if (layout_admits(&layouts[sample->line], sample->block)) {
                current = sample->line;
                break;
            }
        }
    }
    return count;
}

struct error *line_judge_add(struct line_judge *judge, const struct line_sample *const *samples,
                             size_t count)
{
    TRY(order_by_time(judge, samples, count));
    uint32_t layouts = assign_layouts(judge);
    /* What is left over when the layouts run out is judged together, and without names. */
    for (uint32_t layout = 0; layout < layouts + (layouts == LAYOUTS_MAX); layout++) {
        judge->chosen.count = 0;
        VEC_EACH (sample, &judge->ordered) {
            if (sample->line == LAYOUTS_MAX)
                sample->block = NULL;
            TRY_ALLOC(sample->line != layout || VEC_PUSH(&judge->chosen, *sample));
        }
        TRY(add_if_shared(judge));
    }
    return NULL;
}
