/* For --argv: the stage that stores each process's arguments, as /proc shows them after an exec. */
#include "analysis/waits/wait_records.h"
#include "events/system_files.h"
#include "record/stage.h"

#include <fcntl.h>
#include <stdio.h>

enum { ARGUMENTS_SIZE_MAX = 4096, NAME_SIZE = 16, TRIES = 4 };

struct new_program {
    int32_t pid;
    unsigned tries;
    uint64_t time;
    char comm[NAME_SIZE];
};

struct arguments {
    struct recording *decoder;
    VEC(struct new_program) programs;
    struct output payload;
};

static struct error *open_arguments(struct stage_context *context, void **out)
{
    if (!context->options->sampling.arguments)
        return NULL;
    struct arguments *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    return recording_of_events(context->header, &stage->decoder);
}

static struct error *notice(struct arguments *stage, const struct perf_event_header *record)
{
    struct side_record side;
    TRY(side_record_decode(stage->decoder, record, &side));
    bool was_there = !side.origin.time && side.comm.pid == side.comm.tid;
    if (!was_there && !(side.misc & PERF_RECORD_MISC_COMM_EXEC))
        return NULL;
    struct new_program program = {.pid = side.comm.pid, .time = side.origin.time};
    snprintf(program.comm, sizeof program.comm, "%s", side.comm.name);
    TRY_ALLOC(VEC_PUSH(&stage->programs, program));
    return NULL;
}

/* The kernel announces an exec before it has set up the arguments, so they may not be there yet. */
static struct error *store(struct arguments *stage, const struct new_program *program,
                           struct batch *batch, bool *is_done)
{
    char text[ARGUMENTS_SIZE_MAX], comm[NAME_SIZE];
    snprintf(text, sizeof text, "/proc/%d/cmdline", program->pid);
    AUTO(fd) int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    *is_done = size != 0;
    /* With another name, it may have gone on to another program. */
    if (size <= 0 || !system_file_line(comm, sizeof comm, "/proc/%d/comm", program->pid) ||
        strcmp(comm, program->comm) != 0)
        return NULL;
    output_uleb(&stage->payload, (uint32_t)program->pid);
    output_bytes(&stage->payload, text, (size_t)size);
    return extension_encode_output(EXTENSION_ARGUMENTS, MAX(program->time, batch->complete_until),
                                   &stage->payload, &batch->records);
}

static struct error *run_arguments(void *context, struct batch *batch)
{
    struct arguments *stage = context;
    RECORDS_EACH (record, batch_records(batch))
        if (record->type == PERF_RECORD_COMM)
            TRY(notice(stage, record));
    size_t kept = 0;
    VEC_EACH (program, &stage->programs) {
        bool is_done = false;
        TRY(store(stage, program, batch, &is_done));
        if (!is_done && ++program->tries < TRIES)
            stage->programs.items[kept++] = *program;
    }
    stage->programs.count = kept;
    return NULL;
}

static void free_arguments(void *context)
{
    struct arguments *stage = context;
    recording_cleanup(&stage->decoder);
    vec_cleanup(&stage->programs);
    output_cleanup(&stage->payload);
    free(stage);
}

const struct stage_type arguments_stage = {open_arguments, run_arguments, free_arguments};
