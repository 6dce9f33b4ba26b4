/* Gives ids to the functions of runtimes, and makes the records that describe them. Thread-safe. */
#pragma once

#include "machine/runtime_functions.h"

struct runtime_names;

struct error *runtime_names_new(struct runtime_names **out);
void runtime_names_free(struct runtime_names *names);
DEFINE_CLEANUP(runtime_names, runtime_names_free)

/* Equal functions get one id, in whichever process. It holds for the whole recording. */
struct error *runtime_names_intern(struct runtime_names *names,
                                   const struct runtime_function *function, uint32_t *id);
/* Returns the description of an id, or NULL if there is none. */
const struct runtime_function *runtime_names_get(struct runtime_names *names, uint32_t id);
/* Says why the runtime of the process with this serial is not read, in each file while it lives. */
struct error *runtime_names_notify(struct runtime_names *names, uint32_t serial,
                                   const struct runtime_notice *notice);
void runtime_names_end_process(struct runtime_names *names, uint32_t serial);

/* Marks the runtime addresses among `addresses` as used by a sample that will be written. */
struct error *runtime_names_use(struct runtime_names *names, const uint64_t *addresses,
                                size_t count);
/* Appends the records of the notices and newly used functions. They must precede their samples. */
struct error *runtime_names_take_records(struct runtime_names *names, byte_vec *records);
/* Starts a file that stands alone: the notices are repeated, and each function at its next use. */
void runtime_names_restart(struct runtime_names *names);
