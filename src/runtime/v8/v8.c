#include "runtime/v8/v8.h"

#include "arch/x86_epilogue.h"
#include "runtime/v8/sites.h"

#include <sys/mman.h>

/* The interpreter keeps the bytecode's offset and array in these DWARF registers. */
enum { OFFSET_REGISTER = 9, BYTECODE_REGISTER = 12 };
/* Baseline code starts with two moves, and then calls a builtin that builds its frame. */
enum { BASELINE_FRAMELESS_SIZE = 15 };
enum { CODE_WINDOW = 2048 };

struct reader {
    struct v8_layout layout;
    struct v8_sites sites;
    struct runtime_process *process;
    char *path;
    struct table interpreter_pcs; /* A JavaScript frame has been proved at each of these. */
};

static void close_reader(void *context)
{
    struct reader *reader = context;
    v8_sites_cleanup(&reader->sites);
    table_cleanup(&reader->interpreter_pcs);
    free(reader->path);
    free(reader);
}

static struct error *new_reader(struct runtime_process *process, const struct v8_layout *layout,
                                const char *path, void **out)
{
    AUTO(heap) char *copy = strdup(path);
    AUTO(heap) struct reader *reader = malloc(sizeof *reader);
    TRY_ALLOC(copy && reader);
    *reader = (struct reader){.layout = *layout, .process = process};
    if (!v8_sites_init(&reader->sites, process, &reader->layout))
        return runtime_refuse(process, &v8_runtime, REASON_RUNTIME_UNSUPPORTED,
                              "this C library cannot convert UTF-16");
    reader->path = TAKE(copy);
    *out = TAKE(reader);
    return NULL;
}

static struct error *recognise(struct runtime_process *process, const struct runtime_image *image,
                               void **out)
{
    if (process->arch != ARCH_X86_64)
        return runtime_refuse(process, &v8_runtime, REASON_RUNTIME_VERSION, "a build for %s",
                              arch_name(process->arch));
    struct v8_layout layout;
    char problem[128];
    TRY(v8_layout_read(image, &layout, problem, sizeof problem));
    if (*problem)
        return runtime_refuse(process, &v8_runtime, REASON_RUNTIME_VERSION, "%s", problem);
    return new_reader(process, &layout, image->path, out);
}

/* Returns a word of the frame that the frame pointer leads to, or 0. */
static uint64_t frame_slot(const struct provider_step *step, int64_t offset)
{
    uint64_t word = 0;
    if (frame_knows(step->state, step->fp_column))
        frame_read(step->state, step->state->values[step->fp_column] + (uint64_t)offset, V8_WORD,
                   &word);
    return word;
}

/* Other frames have a marker of their type where a function's frame has its context. */
static bool is_function_frame(const struct reader *reader, const struct provider_step *step)
{
    return v8_is_object(frame_slot(step, reader->layout.frame_context));
}

static void enter_caller(struct provider_step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct frame_state *state = step->state;
    state->known = 0;
    frame_set(state, state->pc_column, pc);
    frame_set(state, state->sp_column, sp);
    frame_set(state, step->fp_column, fp);
    step->outcome = STEP_TAKEN;
}

static void leave_frame(struct provider_step *step)
{
    const struct frame_state *state = step->state;
    uint64_t fp = state->values[step->fp_column], pc = frame_slot(step, V8_WORD);
    if (!frame_knows(state, step->fp_column) || fp < state->values[state->sp_column])
        step->outcome = STEP_FAILED;
    else if (!pc)
        step->outcome = STEP_NO_BYTES;
    else
        enter_caller(step, pc, fp + 2 * (uint64_t)V8_WORD, frame_slot(step, 0));
}

/* Steps out of code that has no frame at this point. Returns false if that leads to no code. */
static bool leave_frameless(struct provider_step *step, const struct x86_epilogue *epilogue)
{
    struct frame_state *state = step->state;
    uint64_t sp = state->values[state->sp_column], fp = state->values[step->fp_column], pc = 0;
    uint64_t slot = sp + (uint64_t)epilogue->return_offset;
    if (epilogue->uses_frame_pointer || !frame_knows(state, step->fp_column))
        return false;
    if (!epilogue->returns_by_register)
        frame_read(state, slot, V8_WORD, &pc);
    else if (frame_knows(state, epilogue->return_column))
        pc = state->values[epilogue->return_column];
    const struct mapping *mapping = pc ? moment_mapping(step->moment, pc) : NULL;
    if (!mapping || !(mapping->prot & PROT_EXEC) ||
        (epilogue->popped >> step->fp_column & 1 &&
         !frame_read(state, sp + (uint64_t)epilogue->popped_from[step->fp_column], V8_WORD, &fp)))
        return false;
    enter_caller(step, pc, epilogue->returns_by_register ? sp : slot + V8_WORD, fp);
    return true;
}

/* The sampled code may be before its prologue or after its epilogue, or may never have a frame. */
static bool leave_if_frameless(struct provider_step *step, struct bytes code, size_t offset)
{
    struct x86_epilogue epilogue;
    return x86_find_v8_epilogue(code, offset, &epilogue) && leave_frameless(step, &epilogue);
}

static bool leave_generated_leaf(struct reader *reader, struct provider_step *step,
                                 const struct v8_code *code)
{
    size_t offset = step->pc - code->start;
    if (code->tier == V8_BASELINE)
        return offset <= BASELINE_FRAMELESS_SIZE &&
               leave_frameless(step, &(struct x86_epilogue){0});
    if (code->tier == V8_REGEXP && offset)
        return false; /* Its indirect jumps backtrack, and are no tail calls. */
    uint8_t bytes[CODE_WINDOW];
    size_t first = offset - MIN(offset, sizeof bytes / 2);
    size_t size = MIN(code->size - first, sizeof bytes);
    return remote_read_now(&reader->process->memory, code->start + first, bytes, size) &&
           leave_if_frameless(step, (struct bytes){bytes, size}, offset - first);
}

static struct error *leave_builtin_leaf(struct provider_step *step, bool *has_left)
{
    struct elf_object *elf = NULL;
    uint64_t bias = 0, address = step->location->address;
    TRY(module_elf(step->location->module, &elf, &bias));
    size_t count = 0;
    const struct segment *segments = elf ? elf_object_segments(elf, &count) : NULL;
    /* Builtins jump into one another, so the whole segment is their code. */
    for (size_t i = 0; i < count; i++)
        if (address - segments[i].address < segments[i].file_size)
            *has_left = leave_if_frameless(step, elf_object_bytes_at(elf, segments[i].address),
                                           address - segments[i].address);
    return NULL;
}

static struct error *intern_frame(struct reader *reader, const char *name, enum reason reason,
                                  uint64_t *frame)
{
    uint32_t id = 0;
    TRY(runtime_names_intern(reader->process->names,
                             &(struct runtime_function){name, "[v8]", .reason = reason}, &id));
    *frame = runtime_address(id, 0);
    return NULL;
}

/* Gives the one frame that stands for a site with none of its own. */
static struct error *stand_in(struct reader *reader, const struct v8_site *site, uint64_t *frame)
{
    if (site && site->code.tier == V8_REGEXP)
        return intern_frame(reader, "[RegExp]", REASON_NONE, frame);
    return intern_frame(reader, "[JavaScript]", REASON_RUNTIME_UNPROVED, frame);
}

static struct error *add_frames(struct reader *reader, const struct v8_site *site,
                                struct provider_step *step)
{
    if (site && site->frames.count) {
        TRY_ALLOC(VEC_APPEND(step->frames, site->frames.items, site->frames.count));
        return NULL;
    }
    uint64_t frame = 0;
    TRY(stand_in(reader, site, &frame));
    TRY_ALLOC(VEC_PUSH(step->frames, frame));
    return NULL;
}

static int32_t bytecode_offset(const struct reader *reader, const struct provider_step *step,
                               uint64_t bytecode)
{
    /* The frame's copy is written only before a call. */
    const struct frame_state *state = step->state;
    uint64_t word = frame_slot(step, reader->layout.frame_offset);
    uint64_t offset = v8_is_smi(word) ? word >> 32 : 0;
    uint64_t first = (uint64_t)reader->layout.bytecode_data - V8_TAG;
    if (frame_knows(state, BYTECODE_REGISTER) && frame_knows(state, OFFSET_REGISTER) &&
        state->values[BYTECODE_REGISTER] == bytecode &&
        state->values[OFFSET_REGISTER] - first <
            (uint32_t)v8_smi(v8_field(&reader->sites.heap, bytecode, V8_ARRAY_LENGTH)))
        offset = state->values[OFFSET_REGISTER];
    return offset - first < INT32_MAX ? (int32_t)(offset - first) : -1;
}

static bool is_named(const struct location *location, const char *prefix, const char *suffix)
{
    const char *name = location->function ? location->function->raw_name : "";
    size_t length = strlen(name);
    return !strncmp(name, prefix, strlen(prefix)) && length >= strlen(suffix) &&
           !strcmp(name + length - strlen(suffix), suffix);
}

/*
 * If the builtin runs in a function's frame, as the interpreter does, adds that function. A builtin
 * with a frame of its own may hold a stale bytecode array, but its JSFunction does not own that.
 */
static struct error *add_interpreted(struct reader *reader, struct provider_step *step)
{
    uint64_t bytecode = frame_slot(step, reader->layout.frame_bytecode);
    uint64_t function = frame_slot(step, reader->layout.frame_function);
    if (!is_function_frame(reader, step) || !v8_is_object(bytecode))
        return NULL;
    if (!is_named(step->location, "Builtins_InterpreterEntryTrampoline", "") &&
        !table_get(&reader->interpreter_pcs, step->pc)) {
        if (!v8_owner_through(&reader->sites.heap, function, bytecode))
            return NULL;
        TRY_ALLOC(!step->is_caller || table_put(&reader->interpreter_pcs, step->pc, true));
    }
    const struct v8_site *site = NULL;
    TRY(v8_site_in_bytecode(&reader->sites, bytecode, bytecode_offset(reader, step, bytecode),
                            function, &site));
    return add_frames(reader, site, step);
}

static struct error *step_in_builtin(struct reader *reader, struct provider_step *step)
{
    /* The time of a bytecode's handler is its function's own, as in the other tiers. */
    bool is_handler = is_named(step->location, "Builtins_", "Handler"), has_left = false;
    uint64_t known = step->state->known;
    if (!step->is_caller)
        TRY(leave_builtin_leaf(step, &has_left));
    if (has_left && is_handler)
        step->state->known |= known & (1U << OFFSET_REGISTER | 1U << BYTECODE_REGISTER);
    if (!has_left) {
        TRY(add_interpreted(reader, step));
        leave_frame(step);
    }
    step->is_hidden = is_handler && step->outcome == STEP_TAKEN;
    return NULL;
}

static struct error *step_in_generated(struct reader *reader, struct provider_step *step)
{
    const struct v8_site *site = NULL;
    TRY(v8_site_in_code(&reader->sites, step->pc - step->is_caller,
                        frame_slot(step, reader->layout.frame_function), &site));
    if (!site)
        return step->is_caller && is_function_frame(reader, step) ? add_frames(reader, NULL, step)
                                                                  : NULL;
    struct v8_code code = site->code;
    if (code.tier == V8_STUB)
        TRY(add_interpreted(reader, step)); /* It may be a copy of the interpreter's entry. */
    else
        TRY(add_frames(reader, site, step));
    if (step->is_caller || !leave_generated_leaf(reader, step, &code))
        leave_frame(step);
    return NULL;
}

/* In a stripped file the builtins are the code that has neither a symbol nor an unwind entry. */
static bool is_builtin(const struct reader *reader, const struct location *location)
{
    return location->function ? is_named(location, "Builtins_", "")
                              : !strcmp(location->module->path, reader->path);
}

static struct error *step(void *context, struct provider_step *step)
{
    struct reader *reader = context;
    if (step->location->module->kind == MODULE_GENERATED)
        return step_in_generated(reader, step);
    return is_builtin(reader, step->location) ? step_in_builtin(reader, step) : NULL;
}

static struct error *name_code(void *context, uint64_t pc, bool is_caller, uint64_t *frame)
{
    struct reader *reader = context;
    const struct mapping *mapping = moment_mapping(reader->process->moment, pc);
    const struct v8_site *site = NULL;
    if (mapping && mapping->module->kind != MODULE_FILE && mapping->prot & PROT_EXEC)
        TRY(v8_site_in_code(&reader->sites, pc - is_caller, 0, &site));
    if (!site || site->code.tier == V8_STUB)
        return NULL;
    if (!site->frames.count)
        return stand_in(reader, site, frame);
    *frame = VEC_LAST(&site->frames);
    return NULL;
}

const struct runtime v8_runtime = {
    .name = "Node.js",
    .marker = "v8dbg_SmiTag",
    .recognise = recognise,
    .close = close_reader,
    .step = step,
    .name_code = name_code,
};
