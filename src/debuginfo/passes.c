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
    byte_vec in_pass;   /* it may run in the midst of a pass */
    byte_vec probed, reached, seen;
    u32_vec pending;
};

static void search_cleanup(struct search *search)
{
    vec_cleanup(&search->covered);
    vec_cleanup(&search->from_away);
    vec_cleanup(&search->in_pass);
    vec_cleanup(&search->probed);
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
            EACH_NEXT (next, &search->steps[index])
                visit_once(search, &search->from_away, *next);
    }
}

/* Whether `step` is in a loop that `probe` is outside of. */
static bool loops_without(struct search *search, uint32_t step, uint32_t probe)
{
    memset(search->seen.items, 0, search->seen.count);
    search->seen.items[probe] = true;
    EACH_NEXT (next, &search->steps[step])
        visit_once(search, &search->seen, *next);
    while (search->pending.count) {
        uint32_t index = search->pending.items[--search->pending.count];
        EACH_NEXT (next, &search->steps[index])
            visit_once(search, &search->seen, *next);
    }
    return search->seen.items[step];
}

static bool are_alike(const struct search *search, uint32_t first, uint32_t second)
{
    const struct pass_mark *a = &search->marks[first], *b = &search->marks[second];
    return a->line == b->line && a->column == b->column &&
           (search->exact || search->steps[first].shape == search->steps[second].shape);
}

static uint32_t end_of_run(const struct search *search, uint32_t index)
{
    while (search->steps[index].next[0] != NO_STEP && search->marks[index + 1].inside)
        index++;
    return index;
}

static bool starts_new_pass(struct search *search, uint32_t probe, uint32_t step, bool has_left)
{
    if (search->exact)
        return has_left || (are_alike(search, probe, step) &&
                            search->marks[probe].instance != search->marks[step].instance);
    /* Constants folded into a copy may change how it begins or how it ends. */
    return has_left && (are_alike(search, probe, step) ||
                        are_alike(search, end_of_run(search, probe), end_of_run(search, step)) ||
                        loops_without(search, step, probe));
}

/* The only step that can follow, or NO_STEP. */
static uint32_t sole_next(const struct flow_step *step)
{
    return step->next[0] == NO_STEP   ? step->next[1]
           : step->next[1] == NO_STEP ? step->next[0]
                                      : NO_STEP;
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
        search->in_pass.items[index] |= !search->exact || (state & REACHED_WITHIN);
        EACH_NEXT (next, &search->steps[index])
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
        if (search->marks[index].leaves_after || (index = sole_next(step)) == NO_STEP)
            return probe;
        const struct pass_mark *mark = &search->marks[index];
        if (search->steps[index].rank <= step->rank || mark->leaves ||
            (mark->inside && mark->instance != search->marks[probe].instance))
            return probe;
        if (mark->inside && !mark->is_empty && search->from_away.items[index])
            probe = index;
    }
}

/* A path that knows the result of the piece's first test enters in its middle, past the probe. */
static bool is_side_entrance(const struct search *search, uint32_t index)
{
    uint32_t next = sole_next(&search->steps[index]);
    return next != NO_STEP && search->marks[next].inside && !search->marks[next].is_empty &&
           !search->probed.items[next] && !search->marks[index].inside &&
           search->from_away.items[index] && !search->in_pass.items[index];
}

struct error *passes_find(const struct flow_graph *graph, const struct pass_mark *marks, bool exact,
                          u64_vec *addresses)
{
    AUTO(search) struct search search = {graph->steps.items, marks, &graph->by_rank, exact};
    size_t count = graph->steps.count;
    TRY_ALLOC(VEC_RESIZE(&search.covered, count) && VEC_RESIZE(&search.from_away, count) &&
              VEC_RESIZE(&search.reached, count) && VEC_RESIZE(&search.seen, count) &&
              VEC_RESIZE(&search.in_pass, count) && VEC_RESIZE(&search.probed, count) &&
              VEC_RESERVE(&search.pending, count));
    find_arrivals_from_away(&search);
    VEC_EACH (index, &graph->by_rank) {
        if (!marks[*index].inside || search.covered.items[*index])
            continue;
        uint32_t probe = last_join(&search, *index);
        cover_pass(&search, probe);
        if (probe != *index)
            cover_pass(&search, *index);
        search.covered.items[probe] = search.probed.items[probe] = true;
    }
    VEC_EACH (index, &graph->by_rank)
        if (search.probed.items[*index] || is_side_entrance(&search, *index))
            TRY_ALLOC(VEC_PUSH(addresses, graph->steps.items[*index].address));
    return NULL;
}

/* Marks the steps that can follow `head` before other source runs. */
static struct error *reach_within(const struct flow_graph *graph, const struct pass_mark *marks,
                                  uint32_t head, byte_vec *reached)
{
    TRY_ALLOC(VEC_RESIZE(reached, graph->steps.count));
    reached->items[head] = true;
    for (size_t rank = graph->steps.items[head].rank; rank < graph->by_rank.count; rank++) {
        uint32_t index = graph->by_rank.items[rank];
        if (reached->items[index])
            EACH_NEXT (next, &graph->steps.items[index])
                reached->items[*next] |= !marks[*next].leaves;
    }
    return NULL;
}

static bool is_jump_target(const struct flow_graph *graph, uint32_t index)
{
    VEC_EACH (step, &graph->steps)
        if (step->target == graph->steps.items[index].address)
            return true;
    return false;
}

/* The long no-ops that align a loop have a segment prefix, and a uprobe on one never fires. */
static uint32_t before_padding(const struct flow_graph *graph, uint32_t index)
{
    while (index && graph->steps.items[index].is_padding &&
           sole_next(&graph->steps.items[index - 1]) == index && !is_jump_target(graph, index))
        index--;
    return index;
}

struct error *passes_before_loop(const struct flow_graph *graph, const struct pass_mark *marks,
                                 uint64_t address, u64_vec *addresses)
{
    uint32_t head = flow_graph_find(graph, address);
    size_t before = addresses->count;
    AUTO(vec) byte_vec within = {0};
    TRY(reach_within(graph, marks, head, &within));
    bool loops = false, can_move = true;
    VEC_EACH (index, &graph->by_rank) {
        const struct flow_step *step = &graph->steps.items[*index];
        if (step->next[0] != head && step->next[1] != head)
            continue;
        if (within.items[*index]) {
            loops = true;
            continue;
        }
        can_move &= sole_next(step) != NO_STEP;
        TRY_ALLOC(VEC_PUSH(addresses, graph->steps.items[before_padding(graph, *index)].address));
    }
    if (loops && can_move && addresses->count > before)
        return NULL;
    addresses->count = before;
    TRY_ALLOC(VEC_PUSH(addresses, address));
    return NULL;
}
