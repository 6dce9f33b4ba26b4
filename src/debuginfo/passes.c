#include "debuginfo/passes.h"

/* A walk reaches a step in one of two states: having left the piece on the way, or not. */
enum { REACHED_WITHIN = 1, REACHED_AFTER_LEAVING = 2 };

struct search {
    const struct flow_step *steps;
    const struct pass_mark *marks;
    const u32_vec *by_rank;
    bool exact;
    byte_vec covered;   /* a probe has already fired for the pass that gets here */
    byte_vec from_away; /* some path gets here straight from other source */
    byte_vec reached, seen;
    u32_vec pending;
};

static void search_cleanup(struct search *search)
{
    vec_cleanup(&search->covered);
    vec_cleanup(&search->from_away);
    vec_cleanup(&search->reached);
    vec_cleanup(&search->seen);
    vec_cleanup(&search->pending);
}

#define EACH_NEXT(following, step)                                                                 \
    for (const uint32_t *following = (step)->next; following < (step)->next + 2; following++)      \
        if (*following != NO_STEP)

/* The steps that are pending never outnumber the steps, for which there is room. */
static void visit_once(struct search *search, byte_vec *visited, uint32_t index)
{
    if (!visited->items[index]) {
        visited->items[index] = true;
        search->pending.items[search->pending.count++] = index;
    }
}

static void find_arrivals_from_away(struct search *search)
{
    VEC_EACH (index, search->by_rank)
        if (search->marks[*index].leaves && !search->marks[*index].inside)
            visit_once(search, &search->from_away, *index);
    while (search->pending.count) {
        uint32_t index = search->pending.items[--search->pending.count];
        if (!search->marks[index].inside)
            EACH_NEXT(next, &search->steps[index])
        visit_once(search, &search->from_away, *next);
    }
}

/* Whether `step` is in a loop that `probe` is outside of. */
static bool loops_without(struct search *search, uint32_t step, uint32_t probe)
{
    memset(search->seen.items, 0, search->seen.count);
    search->seen.items[probe] = true;
    EACH_NEXT(next, &search->steps[step])
    visit_once(search, &search->seen, *next);
    while (search->pending.count) {
        uint32_t index = search->pending.items[--search->pending.count];
        EACH_NEXT(next, &search->steps[index])
        visit_once(search, &search->seen, *next);
    }
    return search->seen.items[step];
}

static bool starts_new_pass(struct search *search, uint32_t probe, uint32_t step, bool has_left)
{
    const struct pass_mark *first = &search->marks[probe], *later = &search->marks[step];
    bool same_place = first->line == later->line && first->column == later->column;
    if (search->exact)
        return has_left || (same_place && first->instance != later->instance);
    if (!has_left)
        return false;
    return (same_place && search->steps[probe].shape == search->steps[step].shape) ||
           loops_without(search, step, probe);
}

/* Marks what belongs to the pass that begins at `probe`. */
static void cover_pass(struct search *search, uint32_t probe)
{
    memset(search->reached.items, 0, search->reached.count);
    search->reached.items[probe] = REACHED_WITHIN;
    for (uint32_t rank = search->steps[probe].rank; rank < search->by_rank->count; rank++) {
        uint32_t index = search->by_rank->items[rank];
        const struct pass_mark *mark = &search->marks[index];
        uint8_t state = search->reached.items[index];
        if (!state)
            continue;
        bool is_ours = search->exact || mark->instance == search->marks[probe].instance;
        if (index != probe && (mark->leaves || (mark->inside && !is_ours)))
            state = REACHED_AFTER_LEAVING;
        if (index != probe && mark->inside && is_ours) {
            if (starts_new_pass(search, probe, index, !(state & REACHED_WITHIN)))
                continue;
            search->covered.items[index] = true;
            state = REACHED_WITHIN;
        }
        if (mark->leaves_after)
            state = REACHED_AFTER_LEAVING;
        EACH_NEXT(next, &search->steps[index])
        search->reached.items[*next] |= state;
    }
}

/*
 * A pass may join others that skipped its first instructions, as at the test of a loop. If nothing
 * branches off before that, one probe at the join serves them all.
 */
static uint32_t last_join(const struct search *search, uint32_t probe)
{
    for (uint32_t index = probe;;) {
        const struct flow_step *step = &search->steps[index];
        if ((step->next[0] == NO_STEP) == (step->next[1] == NO_STEP) ||
            search->marks[index].leaves_after)
            return probe;
        index = step->next[step->next[0] == NO_STEP];
        const struct pass_mark *mark = &search->marks[index];
        if (search->steps[index].rank <= step->rank || mark->leaves ||
            (mark->inside && mark->instance != search->marks[probe].instance))
            return probe;
        if (mark->inside && search->from_away.items[index])
            probe = index;
    }
}

struct error *passes_find(const struct flow_graph *graph, const struct pass_mark *marks, bool exact,
                          u64_vec *addresses)
{
    AUTO(search) struct search search = {graph->steps.items, marks, &graph->by_rank, exact};
    size_t count = graph->steps.count;
    TRY_ALLOC(VEC_RESIZE(&search.covered, count) && VEC_RESIZE(&search.from_away, count) &&
              VEC_RESIZE(&search.reached, count) && VEC_RESIZE(&search.seen, count) &&
              VEC_RESERVE(&search.pending, count));
    find_arrivals_from_away(&search);
    VEC_EACH (index, &graph->by_rank) {
        if (!marks[*index].inside || search.covered.items[*index])
            continue;
        uint32_t probe = last_join(&search, *index);
        cover_pass(&search, probe);
        if (probe != *index)
            cover_pass(&search, *index);
        search.covered.items[probe] = true;
        TRY_ALLOC(VEC_PUSH(addresses, graph->steps.items[probe].address));
    }
    return NULL;
}

struct error *passes_before_loop(const struct flow_graph *graph, const struct pass_mark *marks,
                                 uint64_t address, u64_vec *addresses)
{
    uint32_t head = flow_graph_find(graph, address);
    size_t before = addresses->count;
    bool loops = false, can_move = true;
    VEC_EACH (index, &graph->by_rank) {
        const struct flow_step *step = &graph->steps.items[*index];
        if (head == NO_STEP || (step->next[0] != head && step->next[1] != head))
            continue;
        if (marks[*index].inside && step->rank >= graph->steps.items[head].rank) {
            loops = true;
            continue;
        }
        can_move &= step->next[0] == NO_STEP || step->next[1] == NO_STEP;
        TRY_ALLOC(VEC_PUSH(addresses, step->address));
    }
    if (loops && can_move && addresses->count > before)
        return NULL;
    addresses->count = before;
    TRY_ALLOC(VEC_PUSH(addresses, address));
    return NULL;
}
