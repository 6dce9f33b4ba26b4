#include "runtime/jvm/interpreter.h"

enum { CODELETS_MAX = 1024, PROLOGUE_SIZE_MAX = 256, DESCRIPTION_SIZE = 128, EXIT_SIZE_MAX = 40 };

/* This pushes the return address and the frame pointer, and points %rbp at the frame. */
static const char make_frame[] = "\x50\x55\x48\x8b\xec";
enum { MAKE_FRAME_SIZE = sizeof make_frame - 1, PUSHES_SIZE = 2, FILL_FRAME_SIZE = 32 };

/* Returns where the codelet has made its frame: 0 if it always has one, and its end if it never
 * does. */
static uint64_t frame_made_at(const struct vm_structs *vm, uint64_t codelet, uint64_t size)
{
    bool ok = true;
    char description[DESCRIPTION_SIZE];
    uint8_t code[PROLOGUE_SIZE_MAX];
    size_t length = MIN(size, sizeof code);
    if (!remote_string(vm->memory, vm_field(vm, codelet, CODELET_DESCRIPTION, &ok), description,
                       sizeof description) ||
        !strstr(description, "method entry point") ||
        !remote_read(vm->memory, codelet, code, length))
        return 0;
    const uint8_t *found = memmem(code, length, make_frame, MAKE_FRAME_SIZE);
    return found ? codelet + (uint64_t)(found - code) + MAKE_FRAME_SIZE
                 : codelet + size + MAKE_FRAME_SIZE;
}

static void load_codelets(struct hotspot *jvm)
{
    const struct vm_structs *vm = &jvm->vm;
    bool ok = true;
    uint64_t queue = vm_field(vm, 0, INTERPRETER_CODE, &ok),
             codelet = vm_field(vm, queue, QUEUE_BUFFER, &ok);
    uint64_t end = codelet + vm_field(vm, queue, QUEUE_END, &ok);
    if (!ok)
        return;
    jvm->codelets.count = 0;
    while (ok && codelet < end && jvm->codelets.count < CODELETS_MAX) {
        uint64_t size = (uint32_t)vm_field(vm, codelet, CODELET_SIZE, &ok);
        struct keyed entry = {codelet, frame_made_at(vm, codelet, size)};
        ok = size && hotspot_allocated(jvm, VEC_PUSH(&jvm->codelets, entry));
        codelet += size;
    }
    jvm->codelets_end = codelet;
}

static struct interpreter_point point_in_exit(struct remote *memory, uint64_t pc)
{
    enum { LEAVE = 0xc9, AHEAD = 16 };
    /* After `leave`, a method pops the return address, restores the stack pointer and jumps. */
    static const struct {
        const char *pop, *jump;
        unsigned pc_column, sp_column;
    } exits[] = {{"\x41\x5d\x48\x8b\xe3", "\x41\xff\xe5", COLUMN_R13, COLUMN_RBX},
                 {"\x5f\x49\x8b\xe3", "\xff\xe7", COLUMN_RDI, COLUMN_R11}};
    uint8_t code[EXIT_SIZE_MAX + AHEAD];
    const uint8_t *here = code + EXIT_SIZE_MAX;
    bool is_read = remote_read(memory, pc - EXIT_SIZE_MAX, code, sizeof code);
    for (size_t i = 0; is_read && i < COUNT_OF(exits); i++) {
        const uint8_t *pop = memmem(code, sizeof code, exits[i].pop, strlen(exits[i].pop));
        struct interpreter_point point = {INTERPRETER_LEFT, exits[i].pc_column, exits[i].sp_column};
        if (pop && (pop == here || (pop > here && here[-1] == LEAVE)))
            return point;
        point.phase = INTERPRETER_RETURNING;
        if (pop && pop < here &&
            !memmem(pop, (size_t)(here - pop), exits[i].jump, strlen(exits[i].jump)))
            return point;
    }
    return (struct interpreter_point){INTERPRETER_RUNNING};
}

struct interpreter_point interpreter_point_at(struct hotspot *jvm, uint64_t pc)
{
    if (pc >= jvm->codelets_end)
        load_codelets(jvm);
    size_t count = count_at_or_below(jvm->codelets.items, jvm->codelets.count,
                                     sizeof *jvm->codelets.items, pc);
    uint64_t made = count ? jvm->codelets.items[count - 1].value : 0;
    if (!made || pc >= made + FILL_FRAME_SIZE)
        return point_in_exit(jvm->vm.memory, pc);
    if (pc >= made)
        return (struct interpreter_point){INTERPRETER_FILLING_FRAME};
    return (struct interpreter_point){
        pc == made - MAKE_FRAME_SIZE + PUSHES_SIZE ? INTERPRETER_PUSHED_FP : INTERPRETER_ENTERING};
}
