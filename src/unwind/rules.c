#include "unwind/rules.h"

#include "base/table.h"
#include "base/workers.h"
#include "machine/evidence/annotations.h"
#include "machine/machine.h"
#include "object/elf_files.h"
#include "object/jit.h"
#include "object/plt.h"
#include "unwind/code_rules.h"
#include "unwind/rule_text.h"

#include <fnmatch.h>

/* Code without unwind entries this near to a file's entry point is its start-up code. */
enum { ENTRY_CODE_MAX = 128, JIT_CODE_ALIGNMENT = 8 };

struct rule_store {
    pthread_mutex_t lock;
    struct arena arena;
    struct set plain_rules; /* A file has few distinct ones, which so stay in the CPU's cache. */
};

struct search {
    const struct location *location;
    enum arch arch;
    bool is_caller;
    enum rule_origin origin;
    struct frame_rule_buffer found;
    byte_vec recalled; /* holds the expressions of a rule that came from the recording */
};

static void search_cleanup(struct search *search)
{
    vec_cleanup(&search->recalled);
}

static struct error *store_create(UNUSED const struct module *module, void **out)
{
    struct rule_store *store = calloc(1, sizeof *store);
    TRY_ALLOC(store);
    pthread_mutex_init(&store->lock, NULL);
    *out = store;
    return NULL;
}

static void store_destroy(void *attachment)
{
    struct rule_store *store = attachment;
    pthread_mutex_destroy(&store->lock);
    set_cleanup(&store->plain_rules);
    arena_cleanup(&store->arena);
    free(store);
}

static const struct attachment_type store_type = {ATTACH_UNWIND, store_create, store_destroy};

/* Go's rules do not say where its stacks end. Those of the last three belong to another stack. */
static bool starts_go_stack(const struct function *function)
{
    static const char prefix[] = "runtime.";
    static const char *const names[] = {"goexit", "mstart",    "rt0_go",
                                        "mcall",  "morestack", "systemstack"};
    if (!function || strncmp(function->raw_name, prefix, strlen(prefix)) != 0)
        return false;
    const char *name = function->raw_name + strlen(prefix);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (!strncmp(name, names[i], length) && (!name[length] || !strcmp(name + length, ".abi0")))
            return true;
    }
    return false;
}

static bool search_table(struct search *search, const struct frame_table *table, uint64_t address)
{
    struct frame_entry entry;
    if (!frame_table_find(table, address, &entry) ||
        !frame_rule_at(&table->section, &entry, address, &search->found))
        return false;
    const struct frame_rule *rule = &search->found.rule;
    const struct value_rule *return_address = frame_rule_for(rule, rule->return_column);
    bool has_no_caller = return_address && return_address->kind == VALUE_UNDEFINED;
    search->origin = has_no_caller ? RULE_OUTERMOST : RULE_FROM_TABLE;
    return true;
}

static bool is_start_up_code(const struct elf_image *image, uint64_t address)
{
    struct cursor header = elf_image_cursor(image, image->bytes);
    cursor_take(&header, offsetof(Elf64_Ehdr, e_entry));
    uint64_t entry = elf_image_word(image, &header);
    return entry && address - entry < ENTRY_CODE_MAX;
}

static void infer_from_file(struct search *search, const struct elf_image *image, uint64_t address)
{
    const struct location *location = search->location;
    const struct function *function = location->function;
    uint64_t offset = function ? location->address - function->start : 0;
    struct bytes code = elf_image_bytes_at(image, address - offset);
    if (function && function->size)
        code.size = MIN(code.size, function->size);

    bool at_entry = !search->is_caller && ((function && !offset) || plt_section_at(image, address));
    bool is_start = function && !strcmp(function->raw_name, "_start");
    bool may_start =
        location->module->kind == MODULE_FILE && (!function || function->source == SOURCE_LABEL);
    if (is_start || (may_start && is_start_up_code(image, address)))
        search->origin = RULE_OUTERMOST;
    else if (at_entry
                 ? rule_at_entry(search->arch, &search->found)
                 : rule_from_code(search->arch, code, offset, search->is_caller, &search->found))
        search->origin = RULE_INFERRED;
}

/* Go's preemption and panics make up calls that do return, at any instruction. */
static bool is_planted(const struct search *search, const struct elf_image *image, uint64_t address)
{
    struct bytes before = elf_image_bytes_at(image, address - CALL_SIZE_MAX);
    return before.size >= CALL_SIZE_MAX && !ends_with_call(search->arch, before.data) &&
           !elf_image_section(image, ".gopclntab") && !elf_image_section(image, ".note.go.buildid");
}

/* musl has no unwind tables, and starts a program with exit(main()) and a thread likewise. */
static struct error *find_musl_start(struct search *search, struct elf_object *object,
                                     uint64_t address)
{
    enum { DIRECT_CALL_AT = CALL_SIZE_MAX - 5 };
    struct bytes before = elf_object_bytes_at(object, address - CALL_SIZE_MAX);
    int64_t distance = 0;
    if (!search->is_caller || before.size < CALL_SIZE_MAX ||
        (search->arch == ARCH_X86_64 && before.data[DIRECT_CALL_AT] == 0xe8) ||
        !passes_result_on(search->arch, elf_object_bytes_at(object, address), &distance))
        return NULL;
    struct symbol callee;
    TRY(elf_object_symbol(object, address + (uint64_t)distance, &callee));
    bool is_unnamed = !callee.name && search->origin == RULE_NONE;
    if (is_unnamed || (callee.name && !fnmatch("?(__)?(pthread_)exit", callee.name, FNM_EXTMATCH)))
        search->origin = RULE_OUTERMOST;
    return NULL;
}

static struct error *search_file(struct search *search, struct elf_object *object, uint64_t address)
{
    const struct elf_image *image = elf_object_main_file(object);
    search->arch = elf_object_arch(object);
    /* On aarch64 a signal trampoline's own rule, where there is one, recovers too little. */
    if (search->arch == ARCH_AARCH64 &&
        rule_of_signal_return(search->arch, elf_image_bytes_at(image, address + search->is_caller),
                              &search->found)) {
        search->origin = RULE_FROM_TABLE;
        return NULL;
    }
    const struct frame_table *table = NULL;
    TRY(elf_object_eh_frame(object, &table));
    bool is_found = search_table(search, table, address);
    if (!is_found) {
        TRY(elf_object_debug_frame(object, &table));
        is_found = search_table(search, table, address);
    }
    bool has_no_call = search->is_caller && is_planted(search, image, address + 1);
    if (is_found &&
        (!has_no_call || search->origin == RULE_OUTERMOST || search->found.rule.signal_frame))
        return NULL;
    if (rule_of_signal_return(search->arch, elf_image_bytes_at(image, address + search->is_caller),
                              &search->found))
        search->origin = RULE_FROM_TABLE;
    else if (has_no_call)
        search->origin = RULE_NO_CALL;
    else
        infer_from_file(search, image, address);
    bool is_guess = search->origin == RULE_NONE || search->origin == RULE_INFERRED;
    return is_guess ? find_musl_start(search, object, address + 1) : NULL;
}

/* The record's .eh_frame is written as if it followed the code in memory, and has one entry. */
static bool search_jitdump(struct search *search, const struct jit_code *code, uint64_t offset)
{
    if (code->unwind_info.size <= code->eh_frame_header_size)
        return false;
    struct frame_section section = {
        .bytes = {code->unwind_info.data, code->unwind_info.size - code->eh_frame_header_size},
        .address = ALIGN_UP(code->code.size, JIT_CODE_ALIGNMENT),
        .address_size = search->arch == ARCH_I386 ? sizeof(uint32_t) : sizeof(uint64_t),
    };
    struct frame_entry entry;
    uint64_t position = 0;
    return frame_section_next(&section, &position, &entry) && offset < entry.size &&
           frame_rule_at(&section, &entry, entry.start + offset, &search->found);
}

static void search_generated(struct search *search)
{
    const struct function *function = search->location->function;
    if (!function)
        return;
    uint64_t offset = search->location->address - function->start;
    const struct jit_code *code = function->code;
    bool found = code && search_jitdump(search, code, offset);
    /* A caller has set up its frame, and runtimes move the stack pointer in ways of their own. */
    if (!found && !search->is_caller)
        found =
            offset ? code && rule_from_code(search->arch, code->code, offset, false, &search->found)
                   : rule_at_entry(search->arch, &search->found);
    if (found)
        search->origin = RULE_INFERRED;
}

static struct error *store_in_recording(const struct search *search)
{
    if (!module_gathers_rules(search->location->module))
        return NULL;
    AUTO(output) struct output text = {0};
    rule_text_write(&text, search->origin, &search->found.rule);
    TRY_ALLOC(output_text(&text));
    return location_annotate(search->location, ANNOTATION_UNWIND_RULE, output_text(&text));
}

static struct error *recall_from_recording(struct search *search)
{
    const char *text = location_annotation(search->location, ANNOTATION_UNWIND_RULE);
    return text ? rule_text_read(text, &search->recalled, &search->origin, &search->found) : NULL;
}

static struct error *search_rule(struct search *search)
{
    const struct location *location = search->location;
    const struct function *function = location->function;
    enum module_kind kind = location->module->kind;
    if (starts_go_stack(function)) {
        search->origin = RULE_OUTERMOST;
        return NULL;
    }
    struct elf_object *object = NULL;
    uint64_t bias = 0;
    if (kind == MODULE_FILE || kind == MODULE_VDSO)
        TRY(module_elf(location->module, &object, &bias));
    if (object && !(function && function->source == SOURCE_JITDUMP)) {
        TRY(search_file(search, object, location->address - bias));
        /* A debug file may stand in for one that is gone, but it has no code and no .eh_frame. */
        if (elf_object_bytes_at(object, location->address - bias).size)
            return store_in_recording(search);
        if (search->origin == RULE_NONE)
            search->origin = RULE_NO_FILE;
        return recall_from_recording(search);
    }

    bool named_by_runtime =
        function && (function->source == SOURCE_JITDUMP || function->source == SOURCE_PERF_MAP);
    if (named_by_runtime || kind == MODULE_GENERATED) {
        search_generated(search);
        return NULL;
    }
    if (kind == MODULE_FILE || kind == MODULE_UNKNOWN)
        search->origin = RULE_NO_FILE;
    return recall_from_recording(search);
}

static bool keep_expression(struct arena *arena, struct value_rule *rule)
{
    return !value_rule_has_expression(rule) || !rule->expression_size ||
           (rule->expression = arena_copy(arena, rule->expression, rule->expression_size));
}

static struct error *keep_rule(struct arena *arena, const struct frame_rule *rule,
                               struct frame_rule *out)
{
    struct value_rule *saved = NULL;
    *out = *rule;
    if (rule->saved_count)
        TRY_ALLOC(saved = arena_copy(arena, rule->saved, rule->saved_count * sizeof *saved));
    out->saved = saved;
    TRY_ALLOC(keep_expression(arena, &out->cfa));
    for (unsigned i = 0; saved && i < rule->saved_count; i++)
        TRY_ALLOC(keep_expression(arena, &saved[i]));
    return NULL;
}

static bool is_same_slot(const struct value_rule *a, const struct value_rule *b)
{
    return a->kind == b->kind && a->column == b->column && a->source == b->source &&
           a->offset == b->offset;
}

static bool is_same_plain_rule(const void *item, const void *key)
{
    const struct location_rule *kept = item;
    const struct search *search = key;
    const struct frame_rule *a = &kept->rule, *b = &search->found.rule;
    bool is_same = kept->origin == search->origin && a->saved_count == b->saved_count &&
                   a->return_column == b->return_column && a->signal_frame == b->signal_frame &&
                   is_same_slot(&a->cfa, &b->cfa);
    for (unsigned i = 0; is_same && i < a->saved_count; i++)
        is_same = is_same_slot(&a->saved[i], &b->saved[i]);
    return is_same;
}

static struct error *intern_rule(struct rule_store *store, const struct search *search,
                                 const struct location_rule **out)
{
    const struct frame_rule *rule = &search->found.rule;
    bool has_rule = origin_has_rule(search->origin);
    bool is_plain = has_rule && frame_rule_plain_depth(rule);
    uint64_t hash = is_plain ? (uint64_t)rule->cfa.offset : 0;
    for (unsigned i = 0; is_plain && i < rule->saved_count; i++)
        hash = hash_pair(hash, (uint64_t)rule->saved[i].offset << CHAR_BIT | rule->saved[i].column);
    if (is_plain && (*out = set_find(&store->plain_rules, hash, is_same_plain_rule, search)))
        return NULL;
    struct location_rule *kept = ARENA_NEW(&store->arena, struct location_rule);
    TRY_ALLOC(*out = kept);
    kept->origin = search->origin;
    if (has_rule)
        TRY(keep_rule(&store->arena, rule, &kept->rule));
    TRY_ALLOC(!is_plain || set_add(&store->plain_rules, hash, kept));
    return NULL;
}

struct error *location_rule_find(const struct location *location, enum arch arch, bool is_caller,
                                 const struct location_rule **out)
{
    AUTO(search) struct search search = {location, arch, is_caller, RULE_NONE};
    TRY(search_rule(&search));

    void *attachment = NULL;
    TRY(module_attachment(location->module, &store_type, &attachment));
    struct rule_store *store = attachment;
    HOLD(&store->lock);
    const struct location_rule *kept = NULL;
    TRY(intern_rule(store, &search, &kept));
    atomic_store_explicit(location_attachment(location, ATTACH_UNWIND), kept, memory_order_release);
    *out = kept;
    return NULL;
}
