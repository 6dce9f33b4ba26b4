/* The options of every command that reads a recording. */
#pragma once

#include "base/file.h"
#include "cli/command.h"
#include "session/session.h"

struct input_options {
    string_vec paths; /* Each -i gives one. */
    const char *symfs, *kallsyms, *vmlinux, *build_id_cache;
    bool force, strict, no_demangle, own_lines, quiet;
    int verbose;
    uint64_t workers;
};

/* -i -f -q -v -k --symfs --kallsyms --no-demangle --own-lines --strict --threads --buildid-dir */
extern const struct option_spec input_option_specs[];

/* Returns at least 1. With no -i, the input is standard input if that is a pipe, or perf.data. */
size_t input_count(const struct input_options *input);
const char *input_path(const struct input_options *input, size_t index);
/* Opens an output, which may be neither a recording nor the kallsyms or vmlinux that is read. */
struct error *input_open_output(const struct input_options *input, const char *path, unsigned mode,
                                struct file_draft *draft);

/* This also applies -q and -v. Pipes are spooled unless the caller clears `recording.spool`. */
struct session_options input_session_options(const struct input_options *input, size_t index,
                                             struct invocation *invocation);
/* Refuses more than one recording. */
struct error *input_require_one(const struct input_options *input);
/* It is for commands that show no kernel symbol, and so does not start to load them. */
struct error *input_open_for_modules(const struct input_options *input,
                                     struct invocation *invocation, struct session **out);
struct error *input_open(const struct input_options *input, struct invocation *invocation,
                         struct session **out);
