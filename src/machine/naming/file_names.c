/* Names an offset in a mapped file: from what the recording carries, or else from the file. */
#include "machine/naming/file_names.h"
#include "base/sort.h"
#include "machine/aliases.h"
#include "machine/module_file.h"
#include "machine/state.h"

#include <inttypes.h>

struct layout {
    const struct segment *segments;
    size_t count;
};

static struct error *layout_of(struct module_state *state, struct layout *out)
{
    *out = (struct layout){0};
    if (state->evidence && state->evidence->segments.count) {
        *out = (struct layout){state->evidence->segments.items, state->evidence->segments.count};
        return NULL;
    }
    TRY(module_find_file(state));
    if (state->embedded && !(state->elf && state->embedded->is_elf))
        *out = (struct layout){&state->embedded_segment, 1};
    else if (state->elf)
        out->segments = elf_object_segments(state->elf, &out->count);
    return NULL;
}

/* Segments may share a page of the file, and .bss begins where the file's bytes end. */
static const struct segment *segment_holding(const struct layout *layout, uint64_t offset,
                                             bool writable_data)
{
    const struct segment *found = NULL;
    for (size_t i = 0; i < layout->count; i++) {
        const struct segment *segment = &layout->segments[i];
        uint64_t within = offset - segment->offset;
        if (within < segment->file_size && (segment->writable || !writable_data))
            return segment;
        bool in_bss = writable_data && segment->writable && within < segment->memory_size;
        if (in_bss || (within < segment->file_size && !found))
            found = segment;
    }
    return found;
}

/* Leaves `reason` at REASON_STRIPPED exactly when `address` is one of the file's own. */
struct error *file_place(struct answer *out, bool writable_data)
{
    struct module_state *state = state_of(out->module);
    struct layout layout;
    TRY(layout_of(state, &layout));
    const struct segment *segment = segment_holding(&layout, out->offset, writable_data);
    out->address = segment ? out->offset - segment->offset + segment->address : out->offset;
    if (segment)
        out->reason = REASON_STRIPPED;
    else
        out->reason = layout.count || state->elf ? REASON_NO_JIT_MAP : state->why_no_elf;
    const struct notes *steps = state->machine->options.steps;
    if (steps && segment)
        note(steps, NOTE_INFO, "file offset 0x%" PRIx64 " is address 0x%" PRIx64 " in the ELF file",
             out->offset, out->address);
    else if (steps && layout.count)
        note(steps, NOTE_INFO, "file offset 0x%" PRIx64 " is in no ELF segment", out->offset);
    return NULL;
}

struct error *file_place_in_bss(const struct mapping *file, uint64_t address, struct answer *out)
{
    struct layout layout;
    TRY(layout_of(state_of(file->module), &layout));
    uint64_t offset = address - file->start + file->offset;
    uint64_t mapped_end = file->end - file->start + file->offset;
    /* The segment that was mapped last gives the load address of the whole file. */
    const struct segment *last = NULL;
    for (size_t i = 0; i < layout.count; i++)
        if (layout.segments[i].file_size && layout.segments[i].offset < mapped_end)
            last = &layout.segments[i];
    for (size_t i = 0; last && i < layout.count; i++) {
        const struct segment *segment = &layout.segments[i];
        uint64_t own = offset - last->offset + last->address;
        uint64_t within = own - segment->address;
        if (within >= segment->file_size && within < segment->memory_size)
            *out = (struct answer){file->module, offset, own, .reason = REASON_STRIPPED};
    }
    return NULL;
}

static const symbol_vec *carried_symbols(const struct module_state *state)
{
    if (state->evidence)
        return &state->evidence->symbols;
    return state->embedded ? &state->embedded->symbols : NULL;
}

/* Whether the recording has every symbol that the file had for the sampled addresses. */
static bool carries_all_symbols(const struct module_state *state)
{
    return !state->machine->evidence->is_partial && state->evidence &&
           state->evidence->state != FILE_WAS_CHANGED && !state->is_unproved;
}

static struct error *find_symbol(struct answer *out, bool guess)
{
    struct module_state *state = state_of(out->module);
    if (out->reason != REASON_STRIPPED)
        return NULL;
    const symbol_vec *all_carried = carried_symbols(state);
    const struct symbol *carried = all_carried ? symbols_find(all_carried, out->address) : NULL;
    if (carried && is_guess(carried->source) == guess) {
        note(state->machine->options.steps, NOTE_INFO, "the recording carries this symbol");
        out->symbol = *carried;
        out->symbol.is_folded = aliases_show_folding(out->module, carried->start);
    } else if (!state->embedded || state->embedded->is_elf) {
        /* Even where the recorder found nothing, debug files may have been installed since. */
        TRY(module_find_file(state));
        if (state->elf && guess)
            TRY(elf_object_guess(state->elf, out->address, &out->symbol));
        else if (state->elf)
            TRY(elf_object_symbol(state->elf, out->address, &out->symbol));
        else if (guess && !carries_all_symbols(state))
            out->reason = state->why_no_elf;
    }
    if (out->symbol.source != SOURCE_NONE && out->symbol.source != SOURCE_UNWIND_ENTRY)
        out->reason = state->is_unproved      ? REASON_AMBIGUOUS
                      : out->symbol.is_folded ? REASON_FOLDED
                                              : REASON_NONE;
    return NULL;
}

struct error *file_sized_symbol(struct answer *out)
{
    return find_symbol(out, false);
}

struct error *file_guess_symbol(struct answer *out)
{
    return find_symbol(out, true);
}

static uint64_t next_symbol_start(const struct module_state *state, uint64_t address)
{
    uint64_t next = UINT64_MAX;
    if (atomic_load_explicit(&state->is_searched, memory_order_acquire) && state->elf)
        next = elf_object_next_start(state->elf, address);
    const symbol_vec *carried = carried_symbols(state);
    if (!carried)
        return next;
    size_t i = count_at_or_below(carried->items, carried->count, sizeof *carried->items, address);
    return i < carried->count ? MIN(next, carried->items[i].start) : next;
}

/* If no other starts inside it, a symbol that is the answer at its start is so to its end. */
struct error *file_symbol_is_unbroken(const struct answer *answer, bool *out)
{
    const struct symbol *symbol = &answer->symbol;
    struct answer first = {answer->module, .address = symbol->start, .reason = REASON_STRIPPED};
    *out = symbol->source == SOURCE_LISP_IMAGE;
    if (*out)
        return NULL;
    /* An ELF file's own symbols come before the perf map, and may lie anywhere in its entry. */
    if (symbol->source == SOURCE_PERF_MAP) {
        const struct module_state *state = state_of(answer->module);
        *out = state->is_searched && !state->elf &&
               !(carried_symbols(state) && carried_symbols(state)->count);
        return NULL;
    }
    if (next_symbol_start(state_of(answer->module), symbol->start) - symbol->start < symbol->size)
        return NULL;
    if (answer->address == symbol->start)
        first = *answer;
    TRY(file_sized_symbol(&first));
    if (!first.symbol.source)
        TRY(file_guess_symbol(&first));
    *out = first.symbol.start == symbol->start && first.symbol.size == symbol->size &&
           first.symbol.name == symbol->name;
    return NULL;
}
