/*
 * liblocus: read perf.data, name addresses, and record from inside a program.
 *
 * Errors     A function that can fail returns NULL or an error, which the caller frees. After an
 *            error its outputs are unchanged. The library never prints, exits or handles signals.
 * Ownership  Strings and locations belong to the handle that they came from, and last until it is
 *            closed. Options are copied. Every function that closes or frees accepts NULL.
 * Threads    One thread at a time may use a handle; different handles are independent. The
 *            locus_location functions may be called from any number of threads at once.
 * Options    Zero a struct of options and set its `size`. NULL gives the defaults.
 */
#ifndef LOCUS_LOCUS_H
#define LOCUS_LOCUS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Such as "0.1.0". */
const char *locus_version(void);

/* ---- Errors ---- */

struct locus_error;

const char *locus_error_message(const struct locus_error *error);
/* An errno value: ENOMEM, ENOENT, EACCES, EINVAL for a bad argument, EBADMSG for bad data, ... */
int locus_error_code(const struct locus_error *error);
void locus_error_free(struct locus_error *error);

/* Gets warnings, such as that a file was cut short. It may be called on any thread. */
typedef void locus_warning_handler(void *context, const char *text);

/* ---- Locations: what an address is ---- */

struct locus_location;

enum locus_address_kind {
    LOCUS_ADDRESS_CODE,
    LOCUS_ADDRESS_RETURN, /* from a backtrace: it stands for the call before it */
    LOCUS_ADDRESS_DATA
};

/* The function or variable, or NULL if it has no name. */
const char *locus_location_name(const struct locus_location *location);
/* How far into that the address is; with no name, its offset in the module. */
uint64_t locus_location_offset(const struct locus_location *location);
/* The path of the mapped file, or a name such as "[kernel.kallsyms]". Never NULL. */
const char *locus_location_module(const struct locus_location *location);
/*
 * Why it has no name: "no-mapping", "no-jit-map", "stripped", "file-missing", "file-changed",
 * "kernel-hidden" or "kernel-mismatch". "ambiguous" comes with a name that may be wrong. NULL
 * if there is nothing to explain. More reasons may be added.
 */
const char *locus_location_reason(const struct locus_location *location);

struct locus_line {
    const char *function; /* or NULL */
    const char *file;     /* or NULL */
    uint32_t line;
};

/*
 * Stores up to `capacity` source lines, innermost first: those of inlined functions, and last that
 * of the location's own. `*count` is how many were stored, and 0 without line information.
 */
struct locus_error *locus_location_lines(const struct locus_location *location,
                                         struct locus_line *lines, size_t capacity, size_t *count);

/* ---- Where names come from ---- */

enum {
    LOCUS_NO_DEMANGLE = 1 << 0,
    LOCUS_STRICT = 1 << 1,   /* a damaged recording is an error, not a warning */
    LOCUS_ANY_OWNER = 1 << 2 /* accept a recording that is neither this user's nor root's */
};

struct locus_options {
    size_t size; /* sizeof(struct locus_options) */
    uint64_t flags;
    const char *symfs;           /* a folder that stands for "/" when files are looked for */
    const char *kallsyms;        /* a copy of the recorded kernel's /proc/kallsyms */
    const char *vmlinux;         /* the recorded kernel */
    const char *debuginfod_urls; /* nothing is fetched without it */
    locus_warning_handler *warn;
    void *warn_context;
};

/* ---- Recordings ---- */

struct locus_recording;

/* The library allocates it, and may add members at its end. */
struct locus_sample {
    uint64_t time; /* in nanoseconds */
    uint64_t period;
    uint64_t address;
    const struct locus_location *location; /* of `address` */
    const char *event;
    const char *command;   /* the thread's name */
    int32_t pid, tid, cpu; /* -1 if not recorded */
};

struct locus_frame {
    uint64_t address;
    const struct locus_location *location;
};

/* `sample` itself lasts only for the call. Return 0 to go on, and anything else to stop. */
typedef int locus_sample_visitor(void *context, const struct locus_sample *sample);

struct locus_error *locus_recording_open(const char *path, const struct locus_options *options,
                                         struct locus_recording **out);
/* Visits the samples in order of time, on the calling thread. It may be called again. */
struct locus_error *locus_recording_each_sample(struct locus_recording *recording,
                                                locus_sample_visitor *visit, void *context);
/*
 * For a visitor: stores up to `capacity` frames of the sample's stack, innermost first, unwinding
 * it if need be. `*count` is how many were stored, and 0 if no stack was recorded.
 */
struct locus_error *locus_sample_frames(const struct locus_sample *sample,
                                        struct locus_frame *frames, size_t capacity, size_t *count);
/* What `address` was in that process at that time. A visitor may call it. */
struct locus_error *locus_recording_resolve(struct locus_recording *recording, int32_t pid,
                                            uint64_t time, uint64_t address,
                                            enum locus_address_kind kind,
                                            const struct locus_location **out);
void locus_recording_close(struct locus_recording *recording);

/* ---- Names with no recording ---- */

struct locus_symbolizer;

/* For the addresses of a running process. 0 is the caller's own. */
struct locus_error *locus_symbolizer_open_process(int32_t pid, const struct locus_options *options,
                                                  struct locus_symbolizer **out);
/* For the addresses in an ELF file, as nm prints them. */
struct locus_error *locus_symbolizer_open_file(const char *path,
                                               const struct locus_options *options,
                                               struct locus_symbolizer **out);
/* Reads a process's mappings and JIT symbols again, as after a dlopen. Earlier locations last. */
struct locus_error *locus_symbolizer_refresh(struct locus_symbolizer *symbolizer);
struct locus_error *locus_symbolizer_resolve(struct locus_symbolizer *symbolizer, uint64_t address,
                                             enum locus_address_kind kind,
                                             const struct locus_location **out);
void locus_symbolizer_close(struct locus_symbolizer *symbolizer);

/* ---- Recording from inside a program ---- */

struct locus_recorder;

struct locus_recorder_options {
    size_t size;            /* sizeof(struct locus_recorder_options) */
    const char *events;     /* as for `locus record -e`; NULL for cycles, or cpu-clock */
    const char *call_graph; /* "fp", "dwarf" or "auto"; NULL for no stacks */
    uint64_t frequency;     /* samples a second; 0 for 4000 */
    locus_warning_handler *warn;
    void *warn_context;
};

/*
 * Starts sampling every thread of the calling process, and those that they start, into the file
 * `path`, which is replaced. Sampling is on when it returns. The recorder has threads of its own.
 */
struct locus_error *locus_recorder_start(const char *path,
                                         const struct locus_recorder_options *options,
                                         struct locus_recorder **out);
/* Finishes the file, and frees the recorder even after an error. Not in the child of a fork. */
struct locus_error *locus_recorder_stop(struct locus_recorder *recorder);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
