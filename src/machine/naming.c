/* The order in which sources are asked for a name. docs/names.md says why. */
#include "machine/internal.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { BSS_PIECE_LIMIT = 8, SMALLEST_PAGE = 4096 };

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

static struct error *conclude(struct machine *machine, const struct question *question,
                              struct answer *answer, struct scope *scope,
                              const struct location **out)
{
    enum address_kind kind = question->kind;
    if (kind == ADDRESS_FUNCTION) {
        TRY(widen_to_function(answer, question->address, scope));
        kind = ADDRESS_CODE;
    }
    bool in_kernel =
        question->privilege == PRIVILEGE_KERNEL && answer->module->kind != MODULE_REGION;
    return location_intern(machine, answer, kind, in_kernel, out);
}

/* Whether what the file says of an address stands in this process, whose map might say more. */
static struct error *stands_here(const struct inquiry *inquiry, const struct location *location,
                                 bool *out)
{
    *out = location->function && !is_guess(location->function->source);
    return *out ? NULL : generated_has_no_map(inquiry->machine, inquiry->moment.process, out);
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

/* Leaves `*out` NULL unless this resolver has met the same place in the same file before. */
static struct error *recall(const struct inquiry *inquiry, const struct question *question,
                            const struct known_locations *known, const struct location **out)
{
    const struct mapping *mapping = inquiry->mapping;
    uint64_t offset = offset_in(mapping, question->address);
    struct address_range same;
    const struct location *location =
        known_location(known, mapping->module, offset, question->kind, &same);
    bool stands = false;
    if (location)
        TRY(stands_here(inquiry, location, &stands));
    if (!stands)
        return NULL;
    uint64_t to_address = question->address - offset;
    scope_narrow(inquiry->scope, MAX(same.start, mapping->offset) + to_address,
                 same.end + to_address);
    *out = location;
    return NULL;
}

static struct error *work_out(const struct inquiry *inquiry, const struct question *question,
                              struct answer *out)
{
    if (question->kind == ADDRESS_DATA)
        return name_data(inquiry, question->address, out);
    if (question->kind == ADDRESS_RETURN)
        return name_return(inquiry, question->address, out);
    return name_code(inquiry, question->address, out);
}

static struct error *answer_in_process(struct machine *machine, const struct question *question,
                                       struct known_locations *known, const struct location **out,
                                       struct scope *scope)
{
    uint64_t address = question->address;
    struct inquiry inquiry = {machine, moment_of_user_code(question, &scope->times),
                              .scope = scope};
    const struct process *process = inquiry.moment.process;
    bool uncertain = false;
    const struct mapping *mapping = inquiry.mapping =
        process_mapping(process, inquiry.moment.time, address, &scope->times, &uncertain);
    if (UNLIKELY(machine->options.steps))
        note_mapping(&inquiry);
    /* Within a page, no mapping of any time or ancestor begins or ends. */
    uint64_t page = address - address % SMALLEST_PAGE;
    scope_narrow(scope, page, page + SMALLEST_PAGE);
    if (mapping)
        scope_narrow(scope, mapping->start, mapping->end);

    bool file_decides = is_in_file(mapping) && question->kind != ADDRESS_DATA && !uncertain &&
                        !may_have_jitdump(process);
    *out = NULL;
    if (file_decides)
        TRY(recall(&inquiry, question, known, out));
    if (*out)
        return NULL;
    struct answer answer;
    TRY(work_out(&inquiry, question, &answer));
    if (uncertain && has_name(&answer))
        answer.reason = REASON_AMBIGUOUS;
    TRY(conclude(machine, question, &answer, scope, out));
    if (!file_decides || is_generated(answer.symbol.source))
        return NULL;
    struct address_range same = {offset_in(mapping, scope->addresses.start),
                                 offset_in(mapping, scope->addresses.end)};
    TRY_ALLOC(known_location_add(known, offset_in(mapping, address), question->kind, *out, same));
    return NULL;
}

struct error *naming_answer(struct machine *machine, const struct question *question,
                            struct known_locations *known, const struct location **out,
                            struct scope *scope)
{
    uint64_t address = question->address;
    struct answer answer = {machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    if (question->privilege != PRIVILEGE_GUEST)
        TRY(vsyscall_answer(machine, address, &answer));
    if (!has_name(&answer) && question->privilege == PRIVILEGE_KERNEL)
        TRY(kernel_answer(machine, question->moment.time, address, &answer, scope));
    else if (!has_name(&answer) && question->privilege == PRIVILEGE_USER &&
             question->moment.process)
        return answer_in_process(machine, question, known, out, scope);
    return conclude(machine, question, &answer, scope, out);
}
