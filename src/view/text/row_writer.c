#include "view/text/row_writer.h"

#include "base/ordered_output.h"

/* Rows are written in runs of about equal work. Others go ahead while a heavy one is drawn. */
enum { ROWS_PER_RUN = 256, RUNS_PER_WHOLE = 32, GRAPH_RUNS_AHEAD = 16, FLAT_RUNS_AHEAD = 2 };

void row_writer_cleanup(struct row_writer *writer)
{
    output_cleanup(&writer->cell_text);
    for (size_t i = 0; i < COLUMNS_MAX; i++)
        vec_cleanup(&writer->cells[i]);
    vec_cleanup(&writer->run_starts);
    for (size_t i = 0; i < WORKERS_MAX; i++)
        graph_cleanup(&writer->graphs[i]);
}

static struct error *make_cells(struct row_writer *writer, unsigned index)
{
    const struct column_keys *keys = &writer->rows->keys[index];
    struct output *text = &writer->cell_text;
    TRY_ALLOC(VEC_RESERVE(&writer->cells[index], keys->sorted.count));
    for (size_t i = 0; i < keys->sorted.count; i++) {
        keys_prefetch(writer->rows->options.layout->columns[index].kind, keys->sorted.items + i,
                      keys->sorted.count - i);
        size_t start = text->size;
        size_t head = writer->write_key(writer->context, index, keys->sorted.items[i].key, text);
        writer->cells[index].items[i] =
            (struct cell){start, (uint32_t)head, (uint32_t)(text->size - start)};
    }
    TRY_ALLOC(output_reserve(text, COPY_STEP) && !text->failure);
    return NULL;
}

static size_t run_end(const struct rows *rows, size_t start, size_t count)
{
    size_t end = MIN(start + ROWS_PER_RUN, count);
    uint64_t weight = 0;
    for (size_t i = start; rows->options.graphs && i < end; i++) {
        weight += row_weight(rows, rows->shown.items[i], 0);
        if (weight > rows->totals.items[0].period / RUNS_PER_WHOLE)
            return i + 1;
    }
    return end;
}

/* Sorted rows lie far apart. Tight loops let memory fetch many at once. */
static void fetch_rows(const struct rows *rows, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        prefetch(&rows->all.items[rows->shown.items[i]]);
        prefetch(row_sums(rows, rows->shown.items[i], 0));
    }
    for (size_t i = start; rows->numbered_keys.width && i < end; i++)
        prefetch(
            tuples_at(&rows->numbered_keys, rows->all.items[rows->shown.items[i]].context_key));
}

static struct error *write_run(void *context, unsigned worker, size_t run, struct output *out)
{
    struct row_writer *writer = context;
    size_t start = writer->run_starts.items[run], end = writer->run_starts.items[run + 1];
    fetch_rows(writer->rows, start, end);
    for (size_t i = start; i < end; i++) {
        TRY(writer->write_row(writer->context, i, &writer->graphs[worker], out));
        TRY(output_spill(out));
    }
    return NULL;
}

struct error *row_writer_run(struct row_writer *writer, size_t count, struct output *out)
{
    const struct rows *rows = writer->rows;
    for (unsigned i = 0; i < rows->options.layout->count; i++)
        TRY(make_cells(writer, i));
    TRY_ALLOC(VEC_PUSH(&writer->run_starts, 0));
    for (size_t next = 0; next < count;) {
        next = run_end(rows, next, count);
        TRY_ALLOC(VEC_PUSH(&writer->run_starts, (uint32_t)next));
    }
    unsigned workers = rows->profile->workers;
    AUTO(ordered_output)
    struct ordered_output ordered = {
        out, workers, workers * (rows->options.graphs ? GRAPH_RUNS_AHEAD : FLAT_RUNS_AHEAD)};
    return ordered_output_run(&ordered, writer->run_starts.count - 1, write_run, writer);
}
