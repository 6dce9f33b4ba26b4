#include "runtime/jvm/jvm.h"

#include "runtime/jvm/frames.h"
#include "runtime/jvm/methods.h"
#include "runtime/jvm/scopes.h"

static struct error *recognise(struct runtime_process *process, const struct runtime_image *image,
                               void **reader)
{
    if (process->arch != ARCH_X86_64)
        return runtime_refuse(process, &jvm_runtime, REASON_RUNTIME_VERSION,
                              "it is read only on x86-64");
    AUTO(heap) struct hotspot *jvm = malloc(sizeof *jvm);
    TRY_ALLOC(jvm);
    *jvm = (struct hotspot){process, {&process->memory}};
    TRY(vm_structs_locate(&jvm->vm, image));
    *reader = TAKE(jvm);
    return NULL;
}

static void close_reader(void *reader)
{
    struct hotspot *jvm = reader;
    blobs_cleanup(jvm);
    methods_cleanup(jvm);
    vec_cleanup(&jvm->codelets);
    free(jvm);
}

static struct error *refuse_version(struct hotspot *jvm)
{
    bool ok = true;
    int version = (int)vm_field(&jvm->vm, 0, VM_MAJOR_VERSION, &ok);
    /* Before Java 9, HotSpot had its own numbers, and one code heap. */
    if (version == 25 && !jvm->vm.fields[CODE_CACHE_HEAPS].size)
        version = 8;
    return runtime_refuse(jvm->process, &jvm_runtime, REASON_RUNTIME_VERSION, "version %d",
                          version);
}

static struct error *await_start(struct hotspot *jvm)
{
    const struct vm_structs *vm = &jvm->vm;
    if (jvm->state != VM_STARTING || jvm->tried_generation == vm->memory->generation + 1)
        return NULL;
    jvm->tried_generation = vm->memory->generation + 1;
    jvm->state = vm_structs_load(&jvm->vm);
    bool ok = true;
    if (jvm->state == VM_UNKNOWN)
        return refuse_version(jvm);
    if (jvm->state == VM_READABLE) {
        jvm->code_low = vm_field(vm, 0, CODE_CACHE_LOW, &ok);
        jvm->code_high = vm_field(vm, 0, CODE_CACHE_HIGH, &ok);
        jvm->call_stub_return = vm_field(vm, 0, CALL_STUB_RETURN, &ok);
    }
    return NULL;
}

/* An agent's jitdump has the code as well, for `annotate`, and perf needs its addresses. */
static bool is_left_to_jitdump(const struct hotspot *jvm, const struct blob *blob)
{
    return blob->kind != BLOB_INTERPRETER && moment_process_state(jvm->process->moment).has_jitdump;
}

static struct error *step_frame(void *reader, struct provider_step *step)
{
    struct hotspot *jvm = reader;
    if (step->location->module->kind != MODULE_GENERATED)
        return NULL;
    TRY(await_start(jvm));
    blobs_free_evicted(jvm);
    struct blob *blob = blob_at(jvm, step->pc);
    if (blob) {
        hotspot_step(jvm, blob, step);
    } else if (hotspot_is_in_code_cache(jvm, step->pc)) {
        /* The unwinder would follow %rbp, which is no frame pointer here. */
        step->outcome = STEP_FAILED;
        hotspot_allocated(jvm, VEC_PUSH(step->frames, hotspot_gap(jvm)));
    }
    if (blob && is_left_to_jitdump(jvm, blob))
        step->frames->count = 0;
    return TAKE(jvm->failure);
}

/* With no stack to show inlined methods in, this names the one that was compiled. */
static struct error *name_code(void *reader, uint64_t pc, bool is_caller UNUSED, uint64_t *frame)
{
    struct hotspot *jvm = reader;
    TRY(await_start(jvm));
    blobs_free_evicted(jvm);
    struct blob *blob = blob_at(jvm, pc);
    size_t count = 0;
    if (!blob && hotspot_is_in_code_cache(jvm, pc))
        *frame = hotspot_gap(jvm);
    if (!blob || is_left_to_jitdump(jvm, blob))
        return TAKE(jvm->failure);
    if (blob->kind == BLOB_NMETHOD) {
        const uint64_t *frames = nmethod_frames(jvm, blob, pc, &count);
        *frame = frames[count - 1];
    } else {
        *frame = blob->label;
    }
    return TAKE(jvm->failure);
}

const struct runtime jvm_runtime = {
    .name = "HotSpot",
    .marker = "gHotSpotVMStructs",
    .recognise = recognise,
    .close = close_reader,
    .step = step_frame,
    .name_code = name_code,
    .reads_beside_maps = true,
};
