#include "record/waits/wait_stack.h"

#include "analysis/waits/causes.h"
#include "analysis/waits/wait_records.h"
#include "arch/registers.h"
#include "arch/syscalls.h"
#include "base/file.h"
#include "events/system_files.h"
#include "machine/procfs.h"
#include "runtime/readers.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>

enum { BLOCKED_STACK_MAX = 128 << 10, LINE_SIZE = 256, KERNEL_STACK_TEXT_MAX = 1 << 16 };

/* These are the first three arguments of a system call. */
struct futex_arguments {
    uint64_t address, operation, value;
};

static struct futex_arguments arguments_in(const struct sample_registers *registers)
{
    enum arch arch = arch_of_registers(arch_of_host(), registers->abi);
    bool is_x86 = arch == ARCH_X86_64 || arch == ARCH_I386;
    struct futex_arguments arguments = {0};
    sample_register(registers,
                    arch == ARCH_X86_64 ? X86_DI
                    : is_x86            ? X86_BX
                                        : AARCH64_X0,
                    &arguments.address);
    sample_register(registers,
                    arch == ARCH_X86_64 ? X86_SI
                    : is_x86            ? X86_CX
                                        : AARCH64_X0 + 1,
                    &arguments.operation);
    sample_register(registers, is_x86 ? X86_DX : AARCH64_X0 + 2, &arguments.value);
    return arguments;
}

/* A flat report goes by the sample's address, and every wait is in the scheduler. */
static void choose_ip(struct wait_stack *stack, const struct moment *moment)
{
    size_t user_frames = 0;
    bool in_user = false;
    for (size_t i = 0; i < stack->count; i++) {
        uint64_t address = stack->chain[i];
        if (address >= PERF_CONTEXT_MAX) {
            in_user = address == PERF_CONTEXT_USER;
        } else if (in_user && address) {
            const struct mapping *mapping = moment_mapping(moment, address);
            bool is_own = !mapping || !object_is_system_library(mapping->module->name);
            if (is_own || !user_frames) {
                stack->ip = address - (user_frames && !is_runtime_address(address));
                stack->cpumode = PERF_RECORD_MISC_USER;
            }
            if (is_own)
                return;
            user_frames++;
        }
    }
}

static void find_gaps(struct wait_stack *stack, struct runtime_names *names)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct runtime_function *function =
            is_runtime_address(stack->chain[i])
                ? runtime_names_get(names, runtime_address_id(stack->chain[i]))
                : NULL;
        stack->has_runtime_frame |= function != NULL;
        stack->has_gap |= function && function->reason;
    }
}

struct error *wait_stack_fill_gaps(struct wait_stack **stack, const struct wait_stack *later)
{
    if (later->has_gap || !later->has_runtime_frame)
        return NULL;
    size_t kept = 0;
    while (kept < (*stack)->count && (*stack)->chain[kept] != (uint64_t)PERF_CONTEXT_USER)
        kept++;
    struct wait_stack *filled =
        realloc(*stack, sizeof *filled + (kept + later->count) * sizeof *filled->chain);
    TRY_ALLOC(filled);
    memcpy(filled->chain + kept, later->chain, later->count * sizeof *filled->chain);
    filled->count = kept + later->count;
    filled->ip = later->ip;
    filled->has_gap = false;
    *stack = filled;
    return NULL;
}

/*
 * From version 2.43, glibc joins a thread by waiting on its state, not on its tid. The kernel wakes
 * that as a shared futex, which nothing else in private memory has a reason to be.
 */
static bool is_on_join_state(struct futex_arguments arguments, const struct mapping *mapping)
{
    enum { JOINABLE = 2 };
    return mapping && !(mapping->flags & MAP_SHARED) && (uint32_t)arguments.value == JOINABLE &&
           (uint32_t)arguments.operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME);
}

static struct error *make_stack(struct stage_context *context, const struct hit *hit,
                                struct futex_arguments arguments, uint32_t flags,
                                struct wait_stack **out)
{
    const struct sample *sample = &hit->sample;
    const u64_vec recorded = {(uint64_t *)sample->callchain, sample->callchain_size};
    const u64_vec *chain = &recorded;
    if (context->unwinding && sample->event->attr.sample_stack_user)
        TRY(stage_unwind_hit(context, hit, &chain));
    size_t size = chain->count * sizeof *chain->items;
    struct wait_stack *stack = *out = malloc(sizeof *stack + size);
    TRY_ALLOC(stack);
    const struct mapping *mapping = moment_mapping(&hit->task.moment, arguments.address);
    bool may_be_futex = mapping && arguments.address % sizeof(uint32_t) == 0;
    *stack = (struct wait_stack){
        .ip = sample->ip,
        .address = may_be_futex ? arguments.address : 0,
        .futex_value = arguments.operation & FUTEX_PRIVATE_FLAG ? 0 : (uint32_t)arguments.value,
        .flags = flags | (is_on_join_state(arguments, mapping) ? WAIT_IS_JOIN : 0),
        .cpumode = sample->cpumode,
        .count = chain->count};
    if (size)
        memcpy(stack->chain, chain->items, size);
    choose_ip(stack, &hit->task.moment);
    if (context->readers)
        find_gaps(stack, runtime_readers_names(context->readers));
    return NULL;
}

struct error *wait_stack_of_hit(struct stage_context *context, const struct hit *hit,
                                struct wait_stack **out)
{
    return make_stack(context, hit, arguments_in(&hit->sample.user_registers), 0, out);
}

/* The file has the call's number, its arguments if it is in one, the stack pointer and the pc. */
struct syscall_file {
    char line[LINE_SIZE];
    struct futex_arguments arguments;
    uint64_t sp, pc;
};

static bool syscall_file_read(struct syscall_file *file, struct target_thread thread)
{
    if (!system_file_line(file->line, sizeof file->line, "/proc/%d/task/%d/syscall", thread.pid,
                          thread.tid))
        return false;
    uint64_t words[1 + SYSCALL_ARGUMENTS + 2] = {0};
    size_t count = 0;
    for (char *at = file->line; *at && count < COUNT_OF(words); count++)
        words[count] = strtoull(at, &at, 0);
    if (count < 3)
        return false;
    file->sp = words[count - 2];
    file->pc = words[count - 1];
    file->arguments = (struct futex_arguments){0};
    if (count == COUNT_OF(words))
        file->arguments = (struct futex_arguments){words[1], words[2], words[3]};
    return file->pc;
}

/* /proc names the kernel's frames without their addresses, so only their verdict is kept. */
static uint32_t read_cause(struct target_thread thread)
{
    char text[LINE_SIZE];
    AUTO(vec) byte_vec frames = {0};
    struct clue clue = {0};
    snprintf(text, sizeof text, "/proc/%d/task/%d/stack", thread.pid, thread.tid);
    error_free(file_read(text, KERNEL_STACK_TEXT_MAX, &frames));
    for (char *at = frames.count ? (char *)frames.items : NULL; at && (at = strstr(at, "] "));) {
        at += strlen("] ");
        clue_add_caller(&clue, clue_of_kernel_function(strsep(&at, "+\n")));
    }
    if (!frames.count &&
        system_file_line(text, sizeof text, "/proc/%d/task/%d/wchan", thread.pid, thread.tid))
        clue = clue_of_kernel_function(text);
    return clue.cause | (clue.on_futex ? WAIT_ON_FUTEX : 0);
}

static struct error *read_stack(byte_vec *stack, pid_t tid, const struct moment *moment,
                                uint64_t sp)
{
    const struct mapping *mapping = moment_mapping(moment, sp);
    size_t size = mapping ? MIN(mapping->end - sp, BLOCKED_STACK_MAX) : BLOCKED_STACK_MAX;
    TRY_ALLOC(VEC_RESERVE(stack, size));
    stack->count = size;
    while (stack->count && !procfs_read_memory(tid, sp, stack->items, stack->count))
        stack->count /= 2;
    return NULL;
}

struct error *wait_stack_of_blocked(struct blocked_reader *reader, struct stage_context *context,
                                    const struct event *event, struct target_thread thread,
                                    uint64_t time, struct wait_stack **out)
{
    const struct register_file *registers = register_file_of(arch_of_host());
    struct syscall_file before, after;
    *out = NULL;
    if (!registers->count || !syscall_file_read(&before, thread))
        return NULL;
    if (!reader->resolver)
        TRY(resolver_new(context->machine, &reader->resolver));
    struct hit hit = {.resolver = reader->resolver};
    TRY(machine_task(context->machine, thread.pid, thread.tid, time, &hit.task));
    TRY(read_stack(&reader->stack, thread.tid, &hit.task.moment, before.sp));
    uint32_t cause = read_cause(thread);
    if (!syscall_file_read(&after, thread) || strcmp(before.line, after.line) != 0)
        return NULL;

    /* On every architecture, the stack pointer's number is below the pc's. */
    const uint64_t values[] = {before.sp, before.pc}, chain[] = {PERF_CONTEXT_USER, before.pc};
    struct event unwound = *event;
    unwound.attr.sample_stack_user = DWARF_STACK_DEFAULT;
    hit.sample = (struct sample){
        .event = &unwound,
        .ip = before.pc,
        .time = time,
        .pid = thread.pid,
        .tid = thread.tid,
        .cpumode = PERF_RECORD_MISC_USER,
        .callchain_size = COUNT_OF(chain),
        .callchain = chain,
        .user_registers = {before.sp > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64
                                                  : PERF_SAMPLE_REGS_ABI_32,
                           UINT64_C(1) << registers->sp | UINT64_C(1) << registers->pc, values},
        .user_stack = {reader->stack.items, reader->stack.count}};
    return make_stack(context, &hit, before.arguments, cause, out);
}

void blocked_reader_cleanup(struct blocked_reader *reader)
{
    resolver_cleanup(&reader->resolver);
    vec_cleanup(&reader->stack);
}
