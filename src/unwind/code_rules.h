/* Call-frame rules that no table gives: from the ABI, or from reading the code. False if none. */
#pragma once

#include "arch/arch.h"
#include "debuginfo/frame_rule.h"

/* At a function's first instruction, or in a PLT stub. */
bool rule_at_entry(enum arch arch, struct frame_rule_buffer *out);
/* In a function that keeps a frame pointer and has set it up. */
bool rule_of_frame_pointer(enum arch arch, struct frame_rule_buffer *out);
/* In the trampoline that a signal handler returns to. */
bool rule_of_signal_frame(enum arch arch, struct frame_rule_buffer *out);
/* The same, if `code` starts with that trampoline. */
bool rule_of_signal_return(enum arch arch, struct bytes code, struct frame_rule_buffer *out);

/* For when the 32-bit vdso is not at hand: in its signal trampolines, and in __kernel_vsyscall. */
void rule_of_i386_signal_frame(bool has_siginfo, struct frame_rule_buffer *out);
void rule_of_i386_system_call(struct frame_rule_buffer *out);

/* From the instructions that follow `offset` in a function's `code`. */
bool rule_from_code(enum arch arch, struct bytes code, size_t offset, bool is_caller,
                    struct frame_rule_buffer *out);

enum { CALL_SIZE_MAX = 7 };

/* Whether the CALL_SIZE_MAX bytes at `code` may end with a call instruction. */
bool ends_with_call(enum arch arch, const uint8_t *code);

/*
 * Whether `code`, which follows a call, only hands that call's result to a direct call. If so,
 * `*target` is the distance from the start of `code` to the function that it calls.
 */
bool passes_result_on(enum arch arch, struct bytes code, int64_t *target);

/* Whether aarch64 `code` sets the frame pointer before it branches, as a prologue does. */
bool aarch64_frame_pointer_pending(struct bytes code);
