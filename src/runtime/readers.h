/* The runtime readers of all the processes in a recording. It finds, serves and closes them. */
#pragma once

#include "runtime/runtime.h"

struct runtime_readers;
struct process_readers;

/* `machine` is borrowed. */
struct error *runtime_readers_open(struct machine *machine, const struct runtime_setup *setup,
                                   struct runtime_readers **out);
void runtime_readers_close(struct runtime_readers *readers);
DEFINE_CLEANUP(runtime_readers, runtime_readers_close)

struct runtime_names *runtime_readers_names(const struct runtime_readers *readers);

/* Call this before each batch, while no thread samples. It drops the readers of ended processes. */
void runtime_readers_advance(struct runtime_readers *readers, uint64_t time);

/*
 * Gives the readers of a sample's process, or NULL if it has none. Thread-safe: the caller has them
 * to itself until process_readers_release.
 */
struct error *runtime_readers_acquire(struct runtime_readers *readers, const struct sample *sample,
                                      const struct moment *moment, struct process_readers **out);
void process_readers_release(struct process_readers *process);
DEFINE_CLEANUP(process_readers, process_readers_release)

struct frame_provider process_readers_provider(struct process_readers *process);
/* Completes the user frames of a sample that was unwound with that provider. */
struct error *process_readers_finish(struct process_readers *process, const struct sample *sample,
                                     u64_vec *frames, enum stack_end *end);
/* Replaces `*address` with a runtime address if a reader knows the code there. */
struct error *process_readers_name_code(struct process_readers *process, bool is_caller,
                                        uint64_t *address);
