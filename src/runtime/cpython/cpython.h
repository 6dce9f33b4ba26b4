/* CPython: its frames with their lines, in place of those of its evaluation loop. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime cpython_runtime;

struct python;
struct eval_loop;
struct cpython_shared;

/* Makes the reader for a CPython that is identified already, as a fuzzer needs. */
struct error *cpython_reader_new(struct runtime_process *process, const struct python *python,
                                 const struct eval_loop *loop, struct cpython_shared *shared,
                                 void **out);
