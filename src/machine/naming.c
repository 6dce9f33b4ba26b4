/* The order in which sources are asked for a name. docs/names.md says why. */
#include "machine/internal.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { KNOWN_OFFSET_BITS = 40, KNOWN_MODULE_BITS = 22, BSS_PIECE_LIMIT = 8 };

/* A user address whose mapping has been found. */
struct inquiry {
    struct machine *machine;
    struct moment moment;
    const struct mapping *mapping; /* or NULL */
    struct span *valid;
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
                       &match, inquiry->valid));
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
        process_space(inquiry->moment.process, inquiry->moment.time, inquiry->valid);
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

/* The key under which a location that is the same in every process is remembered, or 0. */
static uint64_t known_key(const struct inquiry *inquiry, const struct question *question)
{
    const struct mapping *mapping = inquiry->mapping;
    if (!is_in_file(mapping) || question->kind == ADDRESS_DATA ||
        may_have_jitdump(inquiry->moment.process))
        return 0;
    uint64_t offset = offset_in(mapping, question->address);
    uint64_t module = mapping->module->id;
    if (offset >> KNOWN_OFFSET_BITS || module >> KNOWN_MODULE_BITS)
        return 0;
    return (module << KNOWN_OFFSET_BITS | offset) << 2 | question->kind;
}

static bool comes_from_file(const struct location *location)
{
    enum symbol_source source = location->function ? location->function->source : SOURCE_NONE;
    return source != SOURCE_PERF_MAP && source != SOURCE_JITDUMP;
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

static struct error *answer_in_process(struct machine *machine, const struct question *question,
                                       struct table *known, const struct location **out,
                                       struct span *valid)
{
    struct inquiry inquiry = {machine, moment_of_user_code(question, valid), .valid = valid};
    bool uncertain = false;
    inquiry.mapping = process_mapping(inquiry.moment.process, inquiry.moment.time,
                                      question->address, valid, &uncertain);
    if (UNLIKELY(machine->options.steps))
        note_mapping(&inquiry);
    uint64_t key = uncertain ? 0 : known_key(&inquiry, question);
    bool stands = false;
    *out = key ? table_get_pointer(known, key) : NULL;
    if (*out)
        TRY(stands_here(&inquiry, *out, &stands));
    if (stands)
        return NULL;

    struct answer answer;
    if (question->kind == ADDRESS_DATA)
        TRY(name_data(&inquiry, question->address, &answer));
    else
        TRY((question->kind == ADDRESS_RETURN ? name_return
                                              : name_code)(&inquiry, question->address, &answer));
    if (uncertain && has_name(&answer))
        answer.reason = REASON_AMBIGUOUS;
    TRY(location_intern(machine, &answer, question->kind, false, out));
    if (key && comes_from_file(*out))
        TRY_ALLOC(table_put_pointer(known, key, *out));
    return NULL;
}

struct error *naming_answer(struct machine *machine, const struct question *question,
                            struct table *known, const struct location **out, struct span *valid)
{
    uint64_t address = question->address;
    struct answer answer = {machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    bool in_kernel = question->privilege == PRIVILEGE_KERNEL;
    if (question->privilege != PRIVILEGE_GUEST)
        TRY(vsyscall_answer(machine, address, &answer));
    if (has_name(&answer))
        in_kernel = false;
    else if (in_kernel)
        TRY(kernel_answer(machine, question->moment.time, address, &answer, valid));
    else if (question->privilege == PRIVILEGE_USER && question->moment.process)
        return answer_in_process(machine, question, known, out, valid);
    return location_intern(machine, &answer, question->kind, in_kernel, out);
}
