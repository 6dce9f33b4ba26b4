/* The order in which sources are asked for a name. docs/names.md says why. */
#include "machine/naming/naming.h"
#include "machine/gaps.h"
#include "machine/naming/file_names.h"
#include "machine/naming/generated.h"
#include "machine/naming/kernel_names.h"
#include "machine/naming/locations.h"
#include "machine/naming/runtime_names.h"
#include "machine/state.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { KNOWN_OFFSET_BITS = 40, KNOWN_MODULE_BITS = 22, BSS_PIECE_LIMIT = 8 };

/* A user address whose mapping has been found. */
struct inquiry {
    struct machine *machine;
    struct moment moment;
    const struct mapping *mapping; /* or NULL */
    struct scope *scope;
};

static bool is_in_file(const struct mapping *mapping)
{
    return mapping && !state_of(mapping->module)->is_anonymous;
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}

static bool has_name(const struct answer *answer)
{
    return answer->symbol.name != NULL;
}

static struct error *ask_generated(const struct inquiry *inquiry, enum symbol_source source,
                                   uint64_t address, struct answer *out)
{
    struct generated_match match;
    TRY(generated_find(inquiry->machine, &inquiry->moment, inquiry->mapping, source, address,
                       &match, inquiry->scope));
    if (!match.entry)
        return NULL;
    if (!is_in_file(inquiry->mapping))
        TRY(generated_module(inquiry->machine, match.owner, &out->module));
    uint64_t start = out->address - (address - match.entry->start);
    out->symbol = (struct symbol){start, match.entry->size, match.entry->name, source};
    out->code = match.entry->code;
    out->reason = match.ambiguous ? REASON_AMBIGUOUS : REASON_NONE;
    return NULL;
}

static bool may_have_jitdump(const struct process *process)
{
    return process->inherits_jitdump || process->jitdump;
}

static struct error *name_code(const struct inquiry *inquiry, uint64_t address, struct answer *out)
{
    const struct mapping *mapping = inquiry->mapping;
    bool in_file = is_in_file(mapping);
    *out =
        (struct answer){inquiry->machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    if (in_file) {
        *out = (struct answer){mapping->module, offset_in(mapping, address)};
        TRY(file_place(out, false));
    } else if (mapping) {
        TRY(generated_module(inquiry->machine, inquiry->moment.process, &out->module));
        out->reason = REASON_NO_JIT_MAP;
    }
    if (may_have_jitdump(inquiry->moment.process))
        TRY(ask_generated(inquiry, SOURCE_JITDUMP, address, out));
    if (!has_name(out) && in_file)
        TRY(file_sized_symbol(out));
    if (!has_name(out))
        TRY(ask_generated(inquiry, SOURCE_PERF_MAP, address, out));
    if (!has_name(out) && in_file)
        TRY(file_lisp_symbol(out));
    if (!has_name(out) && in_file)
        TRY(file_guess_symbol(out));
    return NULL;
}

/*
 * A call may be its function's last instruction, so the byte before is named. But a signal handler
 * returns to the first byte of a trampoline that called nothing.
 */
static struct error *name_return(const struct inquiry *inquiry, uint64_t address,
                                 struct answer *out)
{
    if (inquiry->mapping && inquiry->mapping->start == address)
        return name_code(inquiry, address, out);
    TRY(name_code(inquiry, address - 1, out));
    out->offset++;
    out->address++;
    if (has_name(out))
        return NULL;
    struct answer here;
    TRY(name_code(inquiry, address, &here));
    if (has_name(&here) && here.symbol.start == here.address)
        *out = here;
    return NULL;
}

/* The file mapping that an anonymous one directly follows, as the tail of .bss does. */
static const struct mapping *file_before(const struct inquiry *inquiry)
{
    const struct space *space =
        process_space(inquiry->moment.process, inquiry->moment.time, &inquiry->scope->times);
    const struct mapping *mapping = inquiry->mapping;
    for (unsigned pieces = 0; mapping && pieces < BSS_PIECE_LIMIT; pieces++) {
        mapping = space_find(space, mapping->start - 1);
        if (is_in_file(mapping))
            return mapping;
    }
    return NULL;
}

static struct error *name_data(const struct inquiry *inquiry, uint64_t address, struct answer *out)
{
    const struct mapping *mapping = inquiry->mapping;
    *out =
        (struct answer){inquiry->machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    if (!mapping)
        return NULL;
    uint64_t offset = offset_in(mapping, address);
    *out = (struct answer){mapping->module, offset, offset};
    if (is_in_file(mapping)) {
        TRY(file_place(out, mapping->prot & PROT_WRITE));
    } else {
        const struct mapping *file = file_before(inquiry);
        if (file && file->module->kind == MODULE_FILE)
            TRY(file_place_in_bss(file, address, out));
    }
    /* Data in a file that is not ELF has the file and an offset for its whole name. */
    if (out->reason == REASON_NO_JIT_MAP)
        out->reason = REASON_NONE;
    return file_sized_symbol(out);
}

/* Moves an answer for `address` to the start of its function, whose addresses are its scope. */
static struct error *widen_to_function(struct answer *answer, uint64_t address, struct scope *scope)
{
    enum symbol_source source = answer->symbol.source;
    enum module_kind kind = answer->module->kind;
    bool is_unbroken = source != SOURCE_NONE;
    if (is_unbroken && source != SOURCE_JITDUMP && (kind == MODULE_FILE || kind == MODULE_VDSO))
        TRY(file_symbol_is_unbroken(answer, &is_unbroken));
    /* An ELF file of the kernel may nest its symbols, but kallsyms cannot. */
    else if (kind == MODULE_KERNEL || kind == MODULE_KERNEL_MODULE)
        is_unbroken = source == SOURCE_KALLSYMS;
    uint64_t within = source != SOURCE_NONE ? answer->address - answer->symbol.start : 0;
    if (is_unbroken && within < answer->symbol.size)
        scope_narrow(scope, address - MIN(within, address), address - within + answer->symbol.size);
    else
        scope_narrow(scope, address, address + 1);
    answer->offset -= within;
    answer->address -= within;
    return NULL;
}

static void note_mapping(const struct inquiry *inquiry)
{
    const struct notes *steps = inquiry->machine->options.steps;
    const struct mapping *mapping = inquiry->mapping;
    if (!mapping) {
        note(steps, NOTE_INFO, "no mapping held the address at that time");
        return;
    }
    note(steps, NOTE_INFO, "mapping %" PRIx64 "-%" PRIx64 " %c%c%c%c of %s, from offset 0x%" PRIx64,
         mapping->start, mapping->end, mapping->prot & PROT_READ ? 'r' : '-',
         mapping->prot & PROT_WRITE ? 'w' : '-', mapping->prot & PROT_EXEC ? 'x' : '-',
         mapping->flags & MAP_SHARED ? 's' : 'p', mapping->module->path,
         mapping->module->kind == MODULE_REGION ? 0 : mapping->offset);
}

/* Until exec has loaded the new program, the registers and the stack are the old one's. */
static struct moment moment_of_user_code(const struct question *question, struct span *valid)
{
    const struct process *process = question->moment.process;
    if (!process->before_exec || question->kind == ADDRESS_DATA)
        return question->moment;
    span_cut(valid, question->moment.time, process->loaded);
    if (question->moment.time >= process->loaded)
        return question->moment;
    return (struct moment){process->before_exec, question->moment.time};
}

struct placement naming_place(const struct machine *machine, const struct question *question,
                              struct span *valid)
{
    struct placement placement = {.moment.time = question->moment.time, .times = ALL_TIME};
    if (question->privilege == PRIVILEGE_KERNEL)
        placement.moment.process = &machine->kernel_space;
    else if (question->privilege == PRIVILEGE_USER && question->moment.process)
        placement.moment = moment_of_user_code(question, valid);
    else
        return placement;
    placement.mapping = process_mapping(placement.moment.process, placement.moment.time,
                                        question->address, valid, &placement.uncertain);
    if (UNLIKELY(machine->gaps.count) && question->privilege == PRIVILEGE_USER &&
        placement.mapping && gaps_affect(machine, placement.moment.process)) {
        enum mapping_trust trust = gaps_judge(machine, &placement.moment, placement.mapping, valid);
        placement.uncertain |= trust != MAPPING_CERTAIN;
        placement.mapping = trust == MAPPING_UNKNOWN ? NULL : placement.mapping;
        placement.times = *valid;
    }
    return placement;
}

bool placement_is_plain_file(const struct placement *placement)
{
    return is_in_file(placement->mapping) && !placement->uncertain &&
           !may_have_jitdump(placement->moment.process);
}

/* Names the addresses that are in no mapping, but that the kernel or a recorder gives a meaning. */
static struct error *name_reserved(struct machine *machine, const struct question *question,
                                   struct answer *out)
{
    uint64_t address = question->address;
    *out = (struct answer){machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    if (question->privilege != PRIVILEGE_GUEST)
        TRY(vsyscall_answer(machine, address, out));
    if (question->privilege == PRIVILEGE_USER && question->kind != ADDRESS_DATA)
        runtime_answer(machine, address, out);
    return NULL;
}

static struct error *work_out(struct machine *machine, const struct question *question,
                              const struct placement *placement, struct answer *out,
                              struct scope *scope)
{
    uint64_t address = question->address;
    TRY(name_reserved(machine, question, out));
    if (has_name(out) || !placement->moment.process)
        return NULL;
    /*
     * A kernel chain mixes return addresses with addresses that were interrupted. They differ in
     * their function only at a function's first byte, which is far more often the second kind.
     */
    if (question->privilege == PRIVILEGE_KERNEL)
        return kernel_answer(machine, placement->mapping, address, out);
    struct inquiry inquiry = {machine, placement->moment, placement->mapping, scope};
    if (UNLIKELY(machine->options.steps))
        note_mapping(&inquiry);
    if (question->kind == ADDRESS_DATA)
        TRY(name_data(&inquiry, address, out));
    else
        TRY((question->kind == ADDRESS_RETURN ? name_return : name_code)(&inquiry, address, out));
    if (placement->uncertain && has_name(out))
        out->reason = REASON_AMBIGUOUS;
    return NULL;
}

static struct error *conclude(struct machine *machine, const struct question *question,
                              struct answer *answer, const struct location **out)
{
    if (machine->options.merge_unmapped && answer->reason == REASON_NO_MAPPING)
        answer->offset = answer->address = UINT64_MAX;
    bool in_kernel =
        question->privilege == PRIVILEGE_KERNEL && answer->module->kind != MODULE_REGION;
    return location_intern(machine, answer, question->kind, in_kernel, out);
}

struct error *naming_is_stray(struct machine *machine, const struct question *question, bool *out,
                              struct span *valid)
{
    *out = false;
    if (question->privilege != PRIVILEGE_USER || question->kind == ADDRESS_DATA)
        return NULL;
    struct placement placement = naming_place(machine, question, valid);
    if (placement.mapping && placement.mapping->prot & PROT_EXEC)
        return NULL;
    bool may_have_name = is_in_file(placement.mapping);
    if (!may_have_name && placement.moment.process)
        TRY(moment_has_jit_map(machine, &placement.moment, &may_have_name));
    struct answer answer;
    struct scope scope = {.times = *valid};
    TRY(may_have_name ? work_out(machine, question, &placement, &answer, &scope)
                      : name_reserved(machine, question, &answer));
    *valid = scope.times;
    *out = answer.symbol.source == SOURCE_NONE;
    return NULL;
}

struct error *naming_function(struct machine *machine, const struct question *question,
                              const struct placement *placement, const struct location **out,
                              struct scope *scope)
{
    struct answer answer;
    TRY(work_out(machine, question, placement, &answer, scope));
    span_narrow(&scope->times, placement->times);
    TRY(widen_to_function(&answer, question->address, scope));
    return conclude(machine, question, &answer, out);
}

/* The key under which a location that is the same in every process is remembered, or 0. */
static uint64_t known_key(const struct question *question, const struct placement *placement)
{
    if (question->kind == ADDRESS_DATA || question->privilege != PRIVILEGE_USER ||
        !placement_is_plain_file(placement))
        return 0;
    uint64_t offset = offset_in(placement->mapping, question->address);
    uint64_t module = placement->mapping->module->id;
    if (offset >> KNOWN_OFFSET_BITS || module >> KNOWN_MODULE_BITS)
        return 0;
    return (module << KNOWN_OFFSET_BITS | offset) << 2 | question->kind;
}

struct error *naming_answer(struct machine *machine, const struct question *question,
                            struct table *known, const struct location **out, struct span *valid)
{
    struct placement placement = naming_place(machine, question, valid);
    uint64_t key = known_key(question, &placement);
    *out = key ? table_get_pointer(known, key) : NULL;
    bool stands = *out != NULL;
    if (stands && (!(*out)->function || is_guess((*out)->function->source)))
        TRY(generated_has_no_map(machine, placement.moment.process, &stands));
    if (stands)
        return NULL;
    struct answer answer;
    struct scope scope = {.times = *valid};
    TRY(work_out(machine, question, &placement, &answer, &scope));
    TRY(conclude(machine, question, &answer, out));
    *valid = scope.times;
    if (key && !is_generated(answer.symbol.source))
        TRY_ALLOC(table_put_pointer(known, key, *out));
    return NULL;
}
