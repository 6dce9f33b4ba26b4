#include "analysis/annotate/listing.h"

#include "analysis/annotate/listing_source.h"
#include "analysis/annotate/listing_targets.h"
#include "base/sort.h"
#include "machine/source.h"
#include "object/jit.h"

enum { LISTED_CODE_MAX = 16 << 20 };

struct builder {
    const struct profile *profile;
    const struct profile_function *function;
    const struct listing_options *options;
    struct listing *listing;
    struct bytes code;
    enum arch arch;
    struct target_names targets;
    VEC(struct keyed) samples; /* offset and the index of a profile's entry, by offset */
    struct set lines;
    source_frame_vec frames;
    struct output text;
};

static void builder_cleanup(struct builder *builder)
{
    vec_cleanup(&builder->samples);
    set_cleanup(&builder->lines);
    vec_cleanup(&builder->frames);
    output_cleanup(&builder->text);
}

/* The column of an entry's event; past the last for an event that is not listed. */
static uint32_t column_of(const struct profile *profile, const struct profile_entry *entry,
                          const struct listing_options *options)
{
    return profile->contexts.items[entry->context].event - options->first_event;
}

static struct error *explain_missing_code(const struct function *function)
{
    const struct module *module = function->module;
    if (function->source == SOURCE_PERF_MAP || function->source == SOURCE_JITDUMP)
        return error_new(ERROR_NOT_FOUND,
                         "it is generated code, and no jitdump file with its bytes is at hand.\n"
                         "Record with the runtime's jitdump turned on, and keep that file.");
    if (module->kind == MODULE_KERNEL)
        return error_new(ERROR_NOT_FOUND,
                         "the kernel's code is needed.\nInstall the kernel's debug "
                         "package, or name its vmlinux with -k.");
    if (module->kind == MODULE_KSYMBOL)
        return error_new(ERROR_NOT_FOUND,
                         "a recording does not hold code that the kernel generated");
    return error_new(ERROR_NOT_FOUND,
                     "%s is missing, has changed since the recording or holds no code.\n"
                     "Unpack a `locus archive` of it, or put it under a folder and name that with "
                     "--symfs.",
                     module->path);
}

static struct error *find_code(struct builder *builder)
{
    const struct function *function = builder->function->symbol;
    if (!function)
        return error_new(ERROR_NOT_FOUND, "it is inlined, or an address in no known function");
    struct target_names *targets = &builder->targets;
    *targets = (struct target_names){builder->profile, function};
    if (function->code) {
        builder->code = function->code->code;
        builder->arch = machine_arch(session_machine(builder->profile->sessions.items[0]));
    } else if (function->source != SOURCE_PERF_MAP && function->source != SOURCE_JITDUMP) {
        TRY(module_elf(function->module, &targets->object, &targets->bias));
    }
    if (targets->object) {
        builder->code = elf_object_bytes_at(targets->object, function->start - targets->bias);
        builder->arch = elf_object_arch(targets->object);
    }
    builder->code.size = MIN(builder->code.size, function->size);
    if (builder->code.size > LISTED_CODE_MAX)
        return error_new(ERROR_UNSUPPORTED, "it has %zu bytes, and at most %d are listed",
                         builder->code.size, LISTED_CODE_MAX);
    return builder->code.size ? target_names_open(targets) : explain_missing_code(function);
}

/* It takes only the entries of `only`, unless that is NULL. */
static struct error *index_entries(const struct profile *profile,
                                   const struct profile_function *only, listing_index *index)
{
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_site *site = &profile->sites.items[profile->entries.items[i].site];
        if (!only || site->frame.function == only)
            TRY_ALLOC(VEC_PUSH(index, (struct keyed){site->frame.function->id, i}));
    }
    TRY_ALLOC(sort_keyed(index->items, index->count));
    return NULL;
}

struct error *listing_index_fill(const struct profile *profile, listing_index *index)
{
    return index_entries(profile, NULL, index);
}

static struct error *find_samples(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    const listing_index *index = builder->options->index;
    AUTO(vec) listing_index own = {0};
    if (!index) {
        TRY(index_entries(profile, builder->function, &own));
        index = &own;
    }
    uint32_t id = builder->function->id;
    for (size_t i = count_at_or_below(index->items, index->count, sizeof *index->items, id);
         i-- && index->items[i].key == id;) {
        const struct profile_entry *entry = &profile->entries.items[index->items[i].value];
        uint64_t offset = location_offset_in_function(profile->sites.items[entry->site].location);
        if (column_of(profile, entry, builder->options) < builder->listing->event_count)
            TRY_ALLOC(VEC_PUSH(&builder->samples, (struct keyed){offset, index->items[i].value}));
    }
    TRY_ALLOC(sort_keyed(builder->samples.items, builder->samples.count));
    return NULL;
}

static struct tally *new_tallies(struct listing *listing)
{
    return arena_array(&listing->arena, listing->event_count, sizeof(struct tally));
}

static bool is_same_line(const void *item, const void *key)
{
    const struct listing_line *a = item, *b = key;
    return a->number == b->number && a->inlined == b->inlined && !strcmp(a->file, b->file);
}

static struct error *find_line(struct builder *builder, struct listing_instruction *instruction)
{
    struct listing *listing = builder->listing;
    TRY(function_source_at(listing->function, instruction->address, &builder->frames));
    const struct source_frame *frame = builder->frames.items;
    if (!builder->frames.count || !frame->file || !frame->line)
        return NULL;
    struct listing_line wanted = {frame->file, frame->line, frame->function};
    uint64_t hash = hash_pair(wanted.number, (uintptr_t)wanted.inlined);
    if ((instruction->line = set_find(&builder->lines, hash, is_same_line, &wanted)))
        return NULL;
    TRY_ALLOC(wanted.tallies = new_tallies(listing));
    struct listing_line *line = arena_copy(&listing->arena, &wanted, sizeof wanted);
    TRY_ALLOC(line && set_add(&builder->lines, hash, line) && VEC_PUSH(&listing->lines, line));
    instruction->line = line;
    return NULL;
}

/*
 * An instruction starts wherever a sample fell, which keeps decoding in step past data in the code.
 * That does not hold for the kernel, which patches its instructions.
 */
static size_t next_sure_start(const struct builder *builder, size_t offset)
{
    const struct keyed *samples = builder->samples.items;
    size_t next = count_at_or_below(samples, builder->samples.count, sizeof *samples, offset);
    if (next == builder->samples.count || builder->function->in_kernel)
        return builder->code.size;
    return MIN(samples[next].key, builder->code.size);
}

static struct error *add_instruction(struct builder *builder, struct disassembler *disassembler,
                                     size_t *offset, u64_vec *jump_targets)
{
    struct listing *listing = builder->listing;
    struct bytes code = {builder->code.data + *offset, next_sure_start(builder, *offset) - *offset};
    uint64_t address = listing->function->start + *offset;
    struct instruction decoded;
    disassemble(disassembler, code, address, &decoded);
    *offset += decoded.size;

    builder->text.size = 0;
    output_string(&builder->text, decoded.text);
    TRY(target_name(&builder->targets, &decoded, address, &builder->text));
    TRY(output_flush(&builder->text));
    struct listing_instruction instruction = {
        .address = address,
        .bytes = {code.data, decoded.size},
        .text = arena_text(&listing->arena, builder->text.data, builder->text.size),
        .flow = decoded.flow,
        .target = NO_INSTRUCTION,
        .tallies = new_tallies(listing),
    };
    TRY_ALLOC(instruction.text && instruction.tallies);
    TRY(find_line(builder, &instruction));
    bool jumps = decoded.flow == FLOW_JUMP && decoded.has_target && !decoded.target_is_data &&
                 !target_is_unlinked(&builder->targets, &decoded, address);
    TRY_ALLOC(VEC_PUSH(&listing->instructions, instruction) &&
              VEC_PUSH(jump_targets, jumps ? decoded.target : UINT64_MAX));
    return NULL;
}

static struct listing_instruction *instruction_around(const struct listing *listing,
                                                      uint64_t address)
{
    struct listing_instruction *items = listing->instructions.items;
    size_t i = count_at_or_below(items, listing->instructions.count, sizeof *items, address);
    return i && address - items[i - 1].address < items[i - 1].bytes.size ? &items[i - 1] : NULL;
}

static struct error *add_instructions(struct builder *builder)
{
    struct listing *listing = builder->listing;
    AUTO(disassembler) struct disassembler *disassembler = NULL;
    AUTO(vec) u64_vec jump_targets = {0};
    TRY(disassembler_new(builder->arch, builder->options->intel_syntax, &disassembler));
    for (size_t offset = 0; offset < builder->code.size;)
        TRY(add_instruction(builder, disassembler, &offset, &jump_targets));
    for (size_t i = 0; i < jump_targets.count; i++) {
        struct listing_instruction *target = instruction_around(listing, jump_targets.items[i]);
        if (target && target->address == jump_targets.items[i]) {
            target->is_jump_target = true;
            listing->instructions.items[i].target = (int32_t)(target - listing->instructions.items);
        }
    }
    return NULL;
}

static void add_samples(const struct builder *builder)
{
    struct listing *listing = builder->listing;
    VEC_EACH (sample, &builder->samples) {
        const struct profile_entry *entry = &builder->profile->entries.items[sample->value];
        uint32_t column = column_of(builder->profile, entry, builder->options);
        struct listing_instruction *instruction =
            instruction_around(listing, listing->function->start + sample->key);
        tally_add(&listing->totals[column], entry->tally);
        if (instruction)
            tally_add(&instruction->tallies[column], entry->tally);
        if (instruction && instruction->line)
            tally_add(&instruction->line->tallies[column], entry->tally);
    }
}

static int compare_heat(const void *first, const void *second)
{
    const struct listing_line *a = *(struct listing_line *const *)first;
    const struct listing_line *b = *(struct listing_line *const *)second;
    return COMPARE(b->tallies->period, a->tallies->period) ?: strcmp(a->file, b->file) ?:
           COMPARE(a->number, b->number) ?: strcmp(a->inlined ?: "", b->inlined ?: "");
}

struct error *listing_build(const struct profile *profile, const struct profile_function *function,
                            const struct listing_options *options, struct listing *out)
{
    *out = (struct listing){.function = function->symbol,
                            .first_event = options->first_event,
                            .event_count = MIN(MAX(options->event_count, 1), LISTING_EVENTS_MAX)};
    AUTO(builder) struct builder builder = {profile, function, options, out};
    TRY(find_code(&builder));
    TRY(find_samples(&builder));
    TRY(add_instructions(&builder));
    add_samples(&builder);
    struct elf_object *object = builder.targets.object;
    if (!options->no_source_text)
        TRY(listing_read_source(out, options, object ? elf_object_path(object) : NULL));
    VEC_SORT(&out->lines, compare_heat);
    return NULL;
}

void listing_cleanup(struct listing *listing)
{
    vec_cleanup(&listing->instructions);
    vec_cleanup(&listing->lines);
    arena_cleanup(&listing->arena);
    *listing = (struct listing){0};
}

static int compare_functions(const void *first, const void *second)
{
    const struct function_tally *a = first, *b = second;
    return COMPARE(b->tally.period, a->tally.period)
               ?: profile_function_compare(a->function, b->function);
}

struct error *listing_functions(const struct profile *profile,
                                const struct listing_options *options, function_tally_vec *out)
{
    out->count = 0;
    TRY_ALLOC(VEC_RESIZE(out, profile->functions.count));
    VEC_EACH (entry, &profile->entries) {
        const struct profile_function *function = profile->sites.items[entry->site].frame.function;
        uint32_t column = column_of(profile, entry, options);
        if (column >= MAX(options->event_count, 1))
            continue;
        out->items[function->id].function = function;
        if (!column)
            tally_add(&out->items[function->id].tally, entry->tally);
    }
    size_t kept = 0;
    VEC_EACH (each, out)
        if (each->function)
            out->items[kept++] = *each;
    out->count = kept;
    VEC_SORT(out, compare_functions);
    return NULL;
}
