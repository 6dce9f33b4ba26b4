#include "perfdata/reading/mapped_blocks.h"

#include "base/workers.h"
#include "perfdata/format.h"
#include "perfdata/reading/stored.h"

enum {
    RECORD_ROOM = RECORD_SIZE_MAX + 1,
    CELL = BLOCK_SIZE - RECORD_ROOM,
    TASKS_PER_WORKER = 4, /* Workers that are close together contend for the same page table. */
    TASK_CELLS_MIN = 4,
    WAVE_CELLS = 512, /* What the workers have read counts as memory until the pass is by. */
    RECORDS_IN_A_ROW = 8,
};

void read_ahead_cleanup(struct read_ahead *ahead)
{
    VEC_EACH (block, &ahead->blocks)
        vec_cleanup(&block->sample_runs);
    vec_cleanup(&ahead->blocks);
}

/* A block starts with the record that holds its cell's first byte. */
static uint64_t cell_of_block(uint64_t offset)
{
    return (offset + RECORD_ROOM - 1) / CELL;
}

uint64_t block_limit(uint64_t offset)
{
    return (cell_of_block(offset) + 1) * CELL;
}

static uint64_t mapped_end(const struct recording *recording)
{
    return MIN(recording->pass.end, recording->mapped.size);
}

static struct error *find_at(const struct recording *recording, uint64_t offset,
                             sample_run_vec *sample_runs, struct plain_run *out)
{
    uint64_t end = MIN(mapped_end(recording), block_limit(offset));
    *out = (struct plain_run){0};
    if (offset >= end)
        return NULL;
    struct cursor in = cursor_over(recording->mapped.data + offset, end - offset);
    TRY(stored_survey(recording, (struct bytes){in.at, cursor_left(&in)}, sample_runs, out));
    cursor_take(&in, out->size);
    if (stored_peek(in, &(struct perf_event_header){0}) != NEXT_PARTIAL)
        *out = (struct plain_run){0};
    return NULL;
}

/* Returns whether a row of records seems to start at `offset`, with the first holding `byte`. */
static bool starts_row(const struct recording *recording, uint64_t offset, uint64_t byte)
{
    for (int i = 0; i < RECORDS_IN_A_ROW && offset + HEADER_SIZE <= mapped_end(recording); i++) {
        const struct perf_event_header *record = (const void *)(recording->mapped.data + offset);
        offset += record->size;
        if (offset <= byte || !record->size || record->size % 8 || !record_type_name(record->type))
            return false;
    }
    return true;
}

static struct error *find_cells(void *context, UNUSED unsigned worker, size_t task)
{
    struct recording *recording = context;
    struct read_ahead *ahead = &recording->ahead;
    size_t first = task * ahead->task_cells;
    uint64_t edge = (ahead->first_cell + first) * CELL;
    uint64_t offset = task ? edge : recording->pass.position;
    while (task && !starts_row(recording, offset, edge))
        if (edge - (offset -= 8) >= RECORD_ROOM)
            return NULL;
    for (size_t i = first; i < MIN(first + ahead->task_cells, ahead->blocks.count); i++) {
        struct found_block *block = &ahead->blocks.items[i];
        block->offset = offset;
        TRY(find_at(recording, offset, &block->sample_runs, &block->run));
        if (!block->run.size)
            break;
        offset += block->run.size;
    }
    return NULL;
}

static void forget_found(struct read_ahead *ahead)
{
    VEC_EACH (block, &ahead->blocks)
        block->run.size = 0;
}

static struct error *send_workers_ahead(struct recording *recording, uint64_t cell)
{
    struct read_ahead *ahead = &recording->ahead;
    uint64_t cells_left = howmany(mapped_end(recording), CELL) - cell;
    TRY_ALLOC(VEC_RESIZE(&ahead->blocks, WAVE_CELLS));
    forget_found(ahead);
    ahead->first_cell = cell;
    size_t count = MIN(WAVE_CELLS, cells_left);
    ahead->task_cells = MAX(howmany(count, ahead->workers * TASKS_PER_WORKER), TASK_CELLS_MIN);
    return workers_run(ahead->workers, howmany(count, ahead->task_cells), find_cells, recording);
}

struct error *mapped_block_find(struct recording *recording, sample_run_vec *sample_runs,
                                struct plain_run *out)
{
    const struct pass *pass = &recording->pass;
    struct read_ahead *ahead = &recording->ahead;
    *out = (struct plain_run){0};
    if (pass->position >= mapped_end(recording) || pass->position % 8 || pass->decompressor)
        return NULL;
    /* The first block often describes the events, which the workers must know. */
    uint64_t cell = cell_of_block(pass->position);
    if (ahead->workers > 1 && pass->blocks > 1 && cell - ahead->first_cell >= ahead->blocks.count)
        TRY(send_workers_ahead(recording, cell));
    struct found_block *found = cell - ahead->first_cell < ahead->blocks.count
                                    ? &ahead->blocks.items[cell - ahead->first_cell]
                                    : NULL;
    if (found && found->run.size && found->offset == pass->position) {
        sample_run_vec spare = *sample_runs;
        *sample_runs = found->sample_runs;
        *out = found->run;
        *found = (struct found_block){.sample_runs = spare};
    } else {
        TRY(find_at(recording, pass->position, sample_runs, out));
    }
    if (out->needs_learning)
        forget_found(ahead);
    return NULL;
}
