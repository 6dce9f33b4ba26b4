/* What the text and the JSON of a report share: rows written on all workers, from cached cells. */
#pragma once

#include "base/workers.h"
#include "view/text/cells.h"

/* A key's cell is made once. A row's number, if it has one, goes in after `head` bytes. */
struct cell {
    size_t start;
    uint32_t head, size;
};

/* Set the fields up to `context`, and leave the rest zero. */
struct row_writer {
    const struct rows *rows;
    /* It appends the cell of a key of column `index`, and says how many bytes precede a number. */
    size_t (*write_key)(void *context, unsigned index, const void *key, struct output *out);
    /* It writes the row at `position` in `shown`, on any worker. `graph` is working memory. */
    struct error *(*write_row)(void *context, size_t position, struct graph *graph,
                               struct output *out);
    void *context;
    struct output cell_text;
    VEC(struct cell) cells[COLUMNS_MAX];
    u32_vec run_starts;
    struct graph graphs[WORKERS_MAX];
};

/* Writes the first `count` rows that are shown. Memory stays bounded however long their text is. */
struct error *row_writer_run(struct row_writer *writer, size_t count, struct output *out);
void row_writer_cleanup(struct row_writer *writer);

/* What finding a row's cells takes. A copy in registers is safe from the writes of text. */
struct row_cells {
    uint32_t context_key, place_key;
    const uint64_t *numbers;
};

static inline struct row_cells row_cells_of(const struct rows *rows, uint32_t row)
{
    const struct row *at = &rows->all.items[row];
    if (!rows->numbered_keys.width)
        return (struct row_cells){at->context_key, at->place_key};
    const uint64_t *words = tuples_at(&rows->numbered_keys, at->context_key);
    return (struct row_cells){(uint32_t)words[0], at->place_key, words + 1};
}

/* Writes a row's cell of a key column. If the cell ends in padding, a number takes its place. */
static inline void row_writer_cell(const struct row_writer *writer, struct row_cells row,
                                   unsigned index, bool is_padded, struct output *out)
{
    const struct column *column = &writer->rows->options.layout->columns[index];
    uint32_t key = column_is_of_place(column) ? row.place_key : row.context_key;
    struct cell cell = writer->cells[index].items[writer->rows->keys[index].ranks.items[key]];
    const char *text = writer->cell_text.data + cell.start;
    uint64_t number = row.numbers && column_number_format(column) ? row.numbers[column->number] : 0;
    size_t start = out->size;
    output_bytes_in_steps(out, text, number ? cell.head : cell.size);
    if (!number)
        return;
    key_number_text(column, number, out);
    size_t done = is_padded ? MIN(out->size - start, cell.size) : cell.head;
    output_bytes_in_steps(out, text + done, cell.size - done);
}
