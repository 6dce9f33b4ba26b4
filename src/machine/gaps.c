#include "machine/gaps.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "machine/state.h"

#include <sys/mman.h>

enum gap_cause { GAP_FULL_BUFFER, GAP_DAMAGE };

static struct error *encode(struct span gap, enum gap_cause cause, byte_vec *records)
{
    AUTO(output) struct output payload = {0};
    output_uleb(&payload, gap.until - gap.from);
    output_uleb(&payload, cause);
    return extension_encode_output(EXTENSION_GAP, gap.from, &payload, records);
}

struct error *gap_encode(struct span gap, byte_vec *records)
{
    return encode(gap, GAP_FULL_BUFFER, records);
}

/*
 * Each CPU's records are in order, so those that were lost lie among the times of their neighbours.
 */
struct error *gap_encode_damage(struct damage_watch *watch, bool follows_damage, uint64_t earliest,
                                uint64_t latest, byte_vec *records)
{
    watch->is_pending |= follows_damage;
    if (earliest > latest)
        return NULL;
    struct span gap = {MIN(watch->last_block.from, earliest), MAX(watch->last_block.until, latest)};
    watch->last_block = (struct span){earliest, gap.until};
    if (!watch->is_pending)
        return NULL;
    watch->is_pending = false;
    return encode(gap, GAP_DAMAGE, records);
}

/* The gaps stay sorted, and those that overlap are joined. */
static struct error *add_gap(struct machine *machine, struct span gap)
{
    while (machine->gaps.count && VEC_LAST(&machine->gaps).until >= gap.from) {
        struct span earlier = machine->gaps.items[--machine->gaps.count];
        gap = (struct span){MIN(earlier.from, gap.from), MAX(earlier.until, gap.until)};
    }
    TRY_ALLOC(VEC_PUSH(&machine->gaps, gap));
    return NULL;
}

struct error *gaps_apply_extension(struct machine *machine, const struct extension_record *record)
{
    struct cursor in = cursor_over(record->payload.data, record->payload.size);
    uint64_t length = cursor_uleb(&in);
    if (!machine->timed || length > UINT64_MAX - record->time)
        return NULL;
    struct span gap = {record->time, record->time + length};
    if (cursor_left(&in) && cursor_uleb(&in) == GAP_DAMAGE) {
        machine->has_damage = true;
        return add_gap(machine, gap);
    }
    if (!machine->has_certain_gaps)
        note(machine->options.notes, NOTE_WARNING,
             "the recorder fell behind and lost mapping records, so some names are missing or "
             "ambiguous.\n`locus explain` counts them. Record with a larger -m.");
    machine->has_certain_gaps = true;
    return add_gap(machine, gap);
}

struct error *gaps_apply_lost(struct machine *machine, uint64_t time)
{
    const char *recorder = machine->header->tool_version;
    bool tells_of_gaps = recorder && !strncmp(recorder, "locus", strlen("locus"));
    /* No sample was kept while the buffer was full, so the gap needs no length. */
    return machine->timed && !tells_of_gaps ? add_gap(machine, (struct span){time, time}) : NULL;
}

/* A file has a second module if one record has its inode and another its build id. */
static bool is_same_code(const struct mapping *old, const struct mapping *new)
{
    const struct module_state *a = state_of(old->module);
    const struct module_state *b = state_of(new->module);
    if (a->is_anonymous || b->is_anonymous)
        return a->is_anonymous == b->is_anonymous;
    if (old->offset - old->start != new->offset - new->start)
        return false;
    if (a->mapped_build_id.size && b->mapped_build_id.size)
        return build_id_matches(&a->mapped_build_id, &b->mapped_build_id);
    return a->key.inode && b->key.inode ? a->key.inode == b->key.inode : a->key.path == b->key.path;
}

struct error *gaps_note_mapping(const struct machine *machine, struct process *process,
                                const struct mapping *mapping)
{
    process->doubted_before = machine->gaps.count ? VEC_LAST(&machine->gaps).until : 0;
    const struct mapping *noted = space_find(process->reused, mapping->start);
    if (noted && noted->end >= mapping->end)
        return NULL;
    const struct space *space = process_latest_space(process);
    for (const struct mapping *old = space_next(space, mapping->start);
         old && old->start < mapping->end; old = space_next(space, old->end))
        if (old->prot & PROT_EXEC && !is_same_code(old, mapping))
            TRY_ALLOC(space_map(&process->reused, old));
    return NULL;
}

static bool is_reused(const struct process *process, const struct mapping *mapping)
{
    const struct mapping *reused = space_next(process->reused, mapping->start);
    return reused && reused->start < mapping->end;
}

/* A program that is still there after the gap cannot have been unloaded in it. */
static bool is_lasting_executable(const struct process *process, const struct mapping *mapping,
                                  struct span gap)
{
    const struct mapping *latest = space_find(process_latest_space(process), mapping->start);
    return mapping->module == process->executable && latest && latest->since >= gap.until;
}

/*
 * Damage seldom holds a mapping record, so it casts doubt only on the code that is commonly
 * replaced: a library, or the program that a fork's child has until its exec.
 */
static bool is_replaceable(const struct process *process, const struct mapping *mapping)
{
    return mapping->module == process->executable ? mapping->since < process->born
                                                  : !state_of(mapping->module)->is_anonymous;
}

bool gaps_affect(const struct machine *machine, const struct process *process)
{
    return machine->gaps.count &&
           (machine->has_certain_gaps || machine->has_damage || process->reused);
}

enum mapping_trust gaps_judge(const struct machine *machine, const struct moment *moment,
                              const struct mapping *mapping, struct span *valid)
{
    const struct span *gaps = machine->gaps.items;
    size_t begun = count_at_or_below(gaps, machine->gaps.count, sizeof *gaps, moment->time);
    if (begun < machine->gaps.count)
        span_cut(valid, moment->time, gaps[begun].from);
    if (!begun)
        return MAPPING_CERTAIN;
    struct span gap = gaps[begun - 1];
    span_cut(valid, moment->time, gap.from);
    if (mapping->since >= gap.until)
        return MAPPING_CERTAIN;
    if (is_reused(moment->process, mapping))
        return machine->has_certain_gaps ? MAPPING_UNKNOWN : MAPPING_DOUBTED;
    if (machine->has_damage && is_replaceable(moment->process, mapping))
        return MAPPING_DOUBTED;
    return machine->has_certain_gaps && !is_lasting_executable(moment->process, mapping, gap)
               ? MAPPING_DOUBTED
               : MAPPING_CERTAIN;
}
