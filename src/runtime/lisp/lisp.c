#include "runtime/lisp/lisp.h"

#include "runtime/lisp/code_map.h"
#include "runtime/lisp/frames.h"

#include <sys/mman.h>

#define MODULE "[lisp]"

/* If so many addresses in the heap have been sought and none was named, the layout is another. */
enum { FAILURES_BEFORE_NOTICE = 16 };

struct lisp_reader {
    struct runtime_process *process;
    const struct runtime *runtime;
    struct code_map map;
    struct table frames; /* The address of a name leads to its runtime address. */
    struct table stubs;  /* These addresses were found in a trampoline or a callback. */
    bool has_given_notice;
};

static struct error *open_reader(struct runtime_process *process, const struct runtime *runtime,
                                 const struct lisp_dialect *dialect, uint64_t packages, void **out)
{
    if (process->arch != ARCH_X86_64)
        return runtime_refuse(process, runtime, REASON_RUNTIME_VERSION,
                              "it is read only on x86-64");
    struct lisp_reader *reader = calloc(1, sizeof *reader);
    TRY_ALLOC(*out = reader);
    reader->process = process;
    reader->runtime = runtime;
    code_map_init(&reader->map, dialect, &process->memory);
    reader->map.heap.packages = packages;
    return NULL;
}

static struct error *recognise_sbcl(struct runtime_process *process,
                                    const struct runtime_image *image, void **reader)
{
    uint64_t packages = 0;
    TRY(runtime_image_symbol(image, "lisp_package_vector", &packages));
    if (!packages)
        return runtime_refuse(process, &sbcl_runtime, REASON_RUNTIME_VERSION,
                              "a release before 2.2");
    return open_reader(process, &sbcl_runtime, &sbcl_dialect, packages, reader);
}

static struct error *recognise_ccl(struct runtime_process *process,
                                   const struct runtime_image *image UNUSED, void **reader)
{
    return open_reader(process, &ccl_runtime, &ccl_dialect, 0, reader);
}

static void close_reader(void *context)
{
    struct lisp_reader *reader = context;
    code_map_cleanup(&reader->map);
    table_cleanup(&reader->frames);
    table_cleanup(&reader->stubs);
    free(reader);
}

static struct error *frame_of(struct lisp_reader *reader, const char *name, const char *file,
                              uint64_t *frame)
{
    /* A name's text belongs to one function, and stays where it is. */
    *frame = table_get(&reader->frames, (uintptr_t)name);
    if (*frame)
        return NULL;
    uint32_t id = 0;
    TRY(runtime_names_intern(reader->process->names, &(struct runtime_function){name, MODULE, file},
                             &id));
    *frame = runtime_address(id, 0);
    TRY_ALLOC(table_put(&reader->frames, (uintptr_t)name, *frame));
    return NULL;
}

static struct error *notice_failures(struct lisp_reader *reader)
{
    const struct code_map *map = &reader->map;
    if (reader->has_given_notice || reader->process->memory.is_gone ||
        map->misses.count < FAILURES_BEFORE_NOTICE || map->cached.count > 1)
        return NULL;
    reader->has_given_notice = true;
    return runtime_refuse(reader->process, reader->runtime, REASON_RUNTIME_VERSION,
                          "its functions have a layout that locus does not know");
}

/* The heap is anonymous, or is mapped from an image, which may be part of an executable. */
static struct error *may_be_in_heap(const struct moment *moment, uint64_t pc, bool *out)
{
    const struct mapping *mapping = moment_mapping(moment, pc);
    struct elf_object *elf = NULL;
    uint64_t bias = 0;
    if (mapping)
        TRY(module_elf(mapping->module, &elf, &bias));
    *out = mapping && mapping->prot & PROT_EXEC && (!elf || mapping->prot & PROT_WRITE);
    return NULL;
}

static struct error *look_up(struct lisp_reader *reader, uint64_t pc, enum lisp_code_kind *kind,
                             uint64_t *frame)
{
    struct remote *memory = &reader->process->memory;
    bool is_possible = false;
    TRY(may_be_in_heap(reader->process->moment, pc, &is_possible));
    if (!is_possible)
        return NULL;
    /* Only a long search shows that an address is in no code object, so it is made once. */
    *kind = table_get(&reader->stubs, pc) ? sbcl_stub_at(memory, pc) : LISP_UNKNOWN;
    const struct lisp_code *code = NULL;
    if (!*kind)
        TRY(code_map_find(&reader->map, pc, &code));
    const struct lisp_function *function = code ? lisp_function_at(code, pc) : NULL;
    if (function) {
        *kind = code->is_assembly ? LISP_ASSEMBLY : LISP_FUNCTION;
        return frame_of(reader, function->name, code->file, frame);
    }
    if (!*kind && reader->runtime == &sbcl_runtime)
        *kind = sbcl_stub_at(memory, pc);
    if (!*kind)
        return notice_failures(reader);
    TRY_ALLOC(table_put(&reader->stubs, pc, true));
    return frame_of(reader, *kind == LISP_CALLBACK ? "[callback]" : "[trampoline]", NULL, frame);
}

static struct error *name_code(void *reader, uint64_t pc, bool is_caller, uint64_t *frame)
{
    enum lisp_code_kind kind = LISP_UNKNOWN;
    return look_up(reader, pc - is_caller, &kind, frame);
}

/* The main thread moves to a stack of SBCL's own, so the frames of `main` are in no sample. */
static bool is_base_of_main_stack(const struct provider_step *step)
{
    enum { ENTRY_FRAME_SIZE_MAX = 4096 };
    static const char entry[] = "call_into_lisp";
    const struct frame_state *state = step->state;
    const struct function *function = step->location->function;
    return step->is_caller && function && frame_knows(state, step->fp_column) &&
           state->values[step->fp_column] - state->values[state->sp_column] >
               ENTRY_FRAME_SIZE_MAX &&
           !strncmp(function->raw_name, entry, strlen(entry));
}

static struct error *step_frame(void *context, struct provider_step *step)
{
    struct lisp_reader *reader = context;
    struct remote *memory = &reader->process->memory;
    bool is_sbcl = reader->runtime == &sbcl_runtime;
    enum lisp_code_kind kind = LISP_UNKNOWN;
    uint64_t frame = 0;
    if (is_sbcl && is_base_of_main_stack(step))
        step->outcome = STEP_OUTERMOST;
    TRY(look_up(reader, step->pc - step->is_caller, &kind, &frame));
    if (!frame)
        return NULL;
    TRY_ALLOC(VEC_PUSH(step->frames, frame));
    if (frame_knows(step->state, step->fp_column))
        step->outcome = (is_sbcl ? sbcl_step : ccl_step)(memory, step, kind);
    else
        step->outcome = STEP_FAILED;
    return NULL;
}

const struct runtime sbcl_runtime = {
    .name = "SBCL",
    .marker = "sbcl_runtime",
    .recognise = recognise_sbcl,
    .close = close_reader,
    .step = step_frame,
    .name_code = name_code,
};

const struct runtime ccl_runtime = {
    .name = "Clozure CL",
    .marker = "load_openmcl_image",
    .recognise = recognise_ccl,
    .close = close_reader,
    .step = step_frame,
    .name_code = name_code,
};
