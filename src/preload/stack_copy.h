/* Copying the running thread's registers and stack, as the kernel does for a sample. */
#pragma once

#include "preload/protocol.h"

/*
 * Copies at most `limit` bytes from `sp` on, which must lie in the caller's own frame or above it,
 * and returns their number, a multiple of 8. It never faults, whatever kind of stack this is.
 */
size_t stack_copy(uint64_t sp, uint8_t *to, size_t limit);

/* Gathers `size` bytes through the kernel, and returns how many it got before any fault. */
size_t read_own_memory(pid_t self, void *to, size_t size, const struct iovec *from, size_t count);

/* Returns its own return address. */
uint64_t address_after_call(void);

/* These two describe a point in their caller, whose frame must outlive any use of the result. */
static inline __attribute__((always_inline)) struct heap_frame frame_here(void)
{
    struct heap_frame frame = {address_after_call()};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %0; mov %%rbp, %1" : "=&r"(frame.sp), "=&r"(frame.fp));
#elif defined(__aarch64__)
    __asm__ volatile("mov %0, sp; mov %1, x29" : "=&r"(frame.sp), "=&r"(frame.fp));
#endif
    return frame;
}

/* Stores the registers that calls preserve, by perf's numbers, and returns the stack pointer. */
static inline __attribute__((always_inline)) uint64_t registers_here(uint64_t *registers)
{
    memset(registers, 0, HEAP_REGISTERS * sizeof *registers);
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 1*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
                     "lea 0(%%rip), %%rax; mov %%rax, 8*8(%0); mov %%r12, 20*8(%0);"
                     "mov %%r13, 21*8(%0); mov %%r14, 22*8(%0); mov %%r15, 23*8(%0)"
                     :
                     : "D"(registers)
                     : "rax", "memory");
    return registers[7];
#elif defined(__aarch64__)
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8]; stp x23, x24, [%0, 23*8];"
                     "stp x25, x26, [%0, 25*8]; stp x27, x28, [%0, 27*8]; stp x29, x30, [%0, 29*8];"
                     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 31*8]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
    return registers[31];
#else
    return (uintptr_t)__builtin_frame_address(0);
#endif
}
