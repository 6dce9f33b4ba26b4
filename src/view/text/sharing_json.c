/* The keys are described in docs/data.md. */
#include "base/json.h"
#include "view/text/sharing_view.h"

enum { LINE_INDENT = 2, LIST_INDENT, ITEM_INDENT };

static void put_numbers(struct json *json, const char *key, const u32_vec *numbers)
{
    json_begin_array(json, key);
    VEC_EACH (number, numbers)
        json_unsigned(json, NULL, *number);
    json_end_array(json);
}

static void begin_list(struct json *json, const char *key)
{
    json_break_line(json, LIST_INDENT);
    json_begin_array(json, key);
}

static void begin_item(struct json *json)
{
    json_break_line(json, ITEM_INDENT);
    json_begin_object(json, NULL);
}

static void put_counts(struct json *json, const struct sharing *sharing,
                       const struct access_counts *counts)
{
    json_unsigned(json, "samples", counts->of[COUNT_RECORDS]);
    json_unsigned(json, "loads", counts->of[COUNT_LOADS]);
    json_unsigned(json, "stores", counts->of[COUNT_STORES]);
    json_unsigned(json, "locked", counts->of[COUNT_LOCKED]);
    if (sharing->is_inferred)
        return;
    json_unsigned(json, "local_hitm", counts->of[COUNT_LOCAL_HITM]);
    json_unsigned(json, "remote_hitm", counts->of[COUNT_REMOTE_HITM]);
    json_unsigned(json, "peer", access_counts_peer(counts));
    json_unsigned(json, "load_cycles",
                  counts->load_cycles + counts->local_hitm_cycles + counts->remote_hitm_cycles);
}

static void put_source(struct json *json, const char *function, const char *file, uint32_t line)
{
    json_string(json, "function", function);
    json_string(json, "file", file);
    if (file)
        json_unsigned(json, "line", line);
}

static void put_stacks(struct json *json, const struct line_row *row)
{
    json_begin_array(json, "stacks");
    VEC_EACH (stack, &row->stacks) {
        json_begin_object(json, NULL);
        json_unsigned(json, "samples", stack->samples);
        json_begin_array(json, "frames");
        for (size_t i = 0; i < stack->depth; i++)
            json_string(json, NULL, stack->frames[i]);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_row(struct json *json, const struct sharing *sharing, const struct line_row *row)
{
    unsigned keys = sharing->options.row_keys;
    const struct location *location = row->code.location;
    if (keys & (ROWS_BY_THREAD | ROWS_BY_PROCESS))
        json_signed(json, "pid", row->thread.pid);
    if (keys & ROWS_BY_THREAD)
        json_signed(json, "tid", row->thread.tid);
    if (keys & ROWS_BY_CODE) {
        json_address(json, "address", row->code.address);
        put_source(json, location->function ? function_name(location->function) : NULL,
                   row->code.file, row->code.line);
    }
    if (keys & (ROWS_BY_CODE | ROWS_BY_OBJECT))
        json_string(json, "object", location->module->name);
    put_counts(json, sharing, &row->counts);
    put_numbers(json, "cpus", &row->cpus);
    put_numbers(json, "nodes", &row->nodes);
    if (sharing->options.with_stacks)
        put_stacks(json, row);
}

static void put_rows(struct json *json, const struct sharing *sharing,
                     const struct shared_line *line)
{
    begin_list(json, "code");
    VEC_EACH (field, &line->fields)
        VEC_EACH (row, &field->rows) {
            begin_item(json);
            json_unsigned(json, "offset", field->offset);
            put_row(json, sharing, row);
            json_end_object(json);
        }
    json_end_array(json);
}

static void put_allocation(struct json *json, const struct allocation *allocation)
{
    json_begin_object(json, "allocation");
    put_source(json, allocation->function, allocation->file, allocation->line);
    json_string(json, "object", allocation->location->module->name);
    json_address(json, "address", allocation->block->start);
    json_unsigned(json, "size", allocation->block->size);
    json_unsigned(json, "offset", allocation->offset);
    json_end_object(json);
}

static void put_fields(struct json *json, const struct shared_line *line)
{
    begin_list(json, "fields");
    VEC_EACH (field, &line->fields) {
        begin_item(json);
        json_unsigned(json, "offset", field->offset);
        json_unsigned(json, "size", field->size);
        json_string(json, "name", field->name);
        json_string(json, "type", field->type);
        json_bool(json, "inferred", field->name_is_inferred);
        json_unsigned(json, "samples", field->samples);
        json_unsigned(json, "writes", field->writes);
        put_numbers(json, "tids", &field->tids);
        if (field->allocation.block)
            put_allocation(json, &field->allocation);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_threads(struct json *json, const struct shared_line *line)
{
    begin_list(json, "threads");
    VEC_EACH (thread, &line->threads) {
        begin_item(json);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
        json_string(json, "comm", thread->comm);
        json_unsigned(json, "samples", thread->samples);
        json_unsigned(json, "writes", thread->writes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_paddings(struct json *json, const struct shared_line *line, unsigned line_size)
{
    begin_list(json, "padding");
    VEC_EACH (padding, &line->paddings) {
        AUTO(output) struct output advice = {0};
        padding_describe(padding, line_size, &advice);
        begin_item(json);
        json_unsigned(json, "offset", padding->after->offset);
        json_unsigned(json, "bytes", padding->bytes);
        json_string(json, "advice", output_text(&advice));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_line(struct json *json, const struct sharing *sharing,
                     const struct shared_line *line)
{
    json_break_line(json, LINE_INDENT);
    json_begin_object(json, NULL);
    json_string(json, "symbol", line->symbol);
    json_string(json, "verdict", verdict_name(line->verdict));
    json_bool(json, "concurrent", line->is_concurrent);
    if (!line->is_concurrent)
        json_string(json, "note", NO_COST_TEXT);
    json_string(json, "type", line->type);
    json_string(json, "object", line->module->name);
    json_address(json, "address", line->address);
    put_counts(json, sharing, &line->counts);
    put_fields(json, line);
    put_threads(json, line);
    put_rows(json, sharing, line);
    put_paddings(json, line, sharing->line_size);
    json_end_object(json);
}

void sharing_print_json(const struct sharing *sharing, struct output *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "source", sharing->is_inferred ? "inferred" : "hardware");
    json_string(&json, "evidence", sharing->has_transfers ? "transfers" : "timing");
    json_unsigned(&json, "line_size", sharing->line_size);
    put_counts(&json, sharing, &sharing->all);
    if (sharing->is_inferred) {
        json_break_line(&json, 1);
        json_begin_object(&json, "coverage");
        for (unsigned i = 0; i < INFERENCE_COUNT; i++)
            json_unsigned(&json, inference_name(i), sharing->coverage.samples[i]);
        json_end_object(&json);
    }
    json_break_line(&json, 1);
    json_begin_array(&json, "lines");
    VEC_EACH (line, &sharing->lines)
        put_line(&json, sharing, line);
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}
