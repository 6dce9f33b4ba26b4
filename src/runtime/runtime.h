/*
 * What the reader of one language runtime implements: recognise a process, unwind a frame, name it.
 * The recorder calls a reader some milliseconds after each sample, and one call at a time for each
 * process. A reader returns an error only when memory runs out. What it cannot read or prove is a
 * notice, a marked gap or a cut stack, and never a guess.
 */
#pragma once

#include "object/elf_object.h"
#include "runtime/names.h"
#include "runtime/remote.h"
#include "unwind/provider.h"
#include "unwind/stack.h"

/* What a runtime may need of the recording as a whole. */
struct runtime_setup {
    /* BPF programs may be attached to these perf events. Copy the list to keep it. */
    const int *sampling_fds;
    size_t sampling_fd_count;
    _Atomic bool *needs_programs; /* Some of those events run only once a runtime sets this. */
    clockid_t clock;              /* This is the clock of the samples' times. */
    bool unwinds;                 /* If false, only `name_code` will be called. */
    const struct notes *notes;
    bool is_survey;            /* Nothing is sampled, and the processes must be left as they are. */
    bool events_are_inherited; /* New threads and processes get copies of the events. */
};

/* A running program. It outlives its readers, and a fork or an exec makes another. */
struct runtime_process {
    int32_t pid;
    enum arch arch;
    struct remote memory;
    struct runtime_names *names;
    const struct moment *moment; /* This is of the sample that the reader is being shown. */
    uint32_t serial;             /* This is the machine's number for it. */
};

/* A mapped ELF file that has the runtime's marker. Only `bias` may be kept after the call. */
struct runtime_image {
    const char *path;
    struct elf_object *elf;
    uint64_t bias;  /* Added to an address in the file, this gives the address in the process. */
    void *shared;   /* This is what the runtime's `start` gave. */
    bool is_survey; /* This is the setup's. */
};

struct runtime {
    const char *name;   /* Messages call it this: "CPython". */
    const char *marker; /* The runtime's executable or library exports this symbol. */
    /* Unless this is set, a process that writes a perf map or a jitdump is left to that. */
    bool reads_beside_maps;
    bool is_memory_optional; /* It is of use even if the process's memory may not be read. */

    /* Optional. They are called once, before sampling starts and after every reader is closed. */
    struct error *(*start)(const struct runtime_setup *setup, void **shared);
    void (*stop)(void *shared);

    /*
     * Called at the process's first sample after the image was mapped, when the runtime may not be
     * initialised yet. Leaves `*reader` NULL to decline, after runtime_refuse if it is the runtime.
     */
    struct error *(*recognise)(struct runtime_process *process, const struct runtime_image *image,
                               void **reader);
    void (*close)(void *reader);

    /* Optional. Sees each user frame of a sample that is unwound; see unwind/provider.h. */
    struct error *(*step)(void *reader, struct provider_step *step);
    /*
     * Optional. Called after the last step with the sample's user frames, which it may change. Its
     * indices are the steps' `depth`. A native caller is its return address.
     */
    struct error *(*finish)(void *reader, const struct sample *sample, u64_vec *frames,
                            enum stack_end *end);
    /*
     * Optional. For a sample that is not unwound: sets `*frame` to the runtime address of the
     * compiled function at `pc`, or leaves it 0. In a caller, `pc` is the return address.
     */
    struct error *(*name_code)(void *reader, uint64_t pc, bool is_caller, uint64_t *frame);
};

/* Returns the address in the process of one of the image's symbols, or 0 if it has none. */
struct error *runtime_image_symbol(const struct runtime_image *image, const char *name,
                                   uint64_t *address);

/* Says in the recording why this process is not read. `format` gives the notice's detail. */
struct error *runtime_refuse(struct runtime_process *process, const struct runtime *runtime,
                             enum reason reason, const char *format, ...) PRINTF(4, 5);
