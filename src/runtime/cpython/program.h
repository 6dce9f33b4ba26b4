/* Loads walk.bpf.c, attaches it to the recording's events, and takes its messages. */
#pragma once

#include "runtime/cpython/walk.h"
#include "runtime/runtime.h"

struct walk_program;

/* Loads next to nothing yet. `*out` may be left NULL, if BPF cannot be used. */
struct error *walk_program_open(const struct runtime_setup *setup, struct walk_program **out);
void walk_program_close(struct walk_program *program);

/* Has a process and its forks walked from now on. The first call loads the program, or says why
 * not. */
void walk_program_watch(struct walk_program *program, int32_t pid, const struct python *python);

/* `message` is a struct python_walk or a struct code_copy, without its unused end. */
typedef struct error *message_consumer(void *context, const void *message);

struct error *walk_program_drain(struct walk_program *program, message_consumer *consume,
                                 void *context);
/* Has each code object sent again when it is next met. */
void walk_program_forget_codes(struct walk_program *program);
