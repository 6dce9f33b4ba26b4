/* The keys are described in docs/data.md. */
#include "view/text/sharing_view.h"

#include <inttypes.h>

/* Each of these writes a key and its value, after a comma. */

static void put_number(const char *key, uint64_t value, struct output *out)
{
    output_printf(out, ", \"%s\": %" PRIu64, key, value);
}

static void put_text(const char *key, const char *text, struct output *out)
{
    output_printf(out, ", \"%s\": ", key);
    if (text)
        output_json_string(out, text);
    else
        output_string(out, "null");
}

static void put_numbers(const char *key, const u32_vec *numbers, struct output *out)
{
    output_printf(out, ", \"%s\": [", key);
    for (size_t i = 0; i < numbers->count; i++)
        output_printf(out, "%s%" PRIu32, i ? ", " : "", numbers->items[i]);
    output_char(out, ']');
}

static void put_counts(const struct sharing *sharing, const struct access_counts *counts,
                       struct output *out)
{
    put_number("samples", counts->of[COUNT_RECORDS], out);
    put_number("loads", counts->of[COUNT_LOADS], out);
    put_number("stores", counts->of[COUNT_STORES], out);
    put_number("locked", counts->of[COUNT_LOCKED], out);
    if (sharing->is_inferred)
        return;
    put_number("local_hitm", counts->of[COUNT_LOCAL_HITM], out);
    put_number("remote_hitm", counts->of[COUNT_REMOTE_HITM], out);
    put_number("peer", access_counts_peer(counts), out);
    put_number("load_cycles",
               counts->load_cycles + counts->local_hitm_cycles + counts->remote_hitm_cycles, out);
}

static void put_code(const struct line_code *code, struct output *out)
{
    const struct function *function = code->location->function;
    output_printf(out, ", \"address\": \"0x%" PRIx64 "\"", code->address);
    put_text("function", function ? function_name(function) : NULL, out);
    put_text("file", code->file, out);
    if (code->file)
        put_number("line", code->line, out);
}

static void put_rows(const struct sharing *sharing, const struct shared_line *line,
                     struct output *out)
{
    unsigned keys = sharing->options.row_keys;
    const char *separator = "";
    output_string(out, ",\n   \"code\": [");
    for (size_t i = 0; i < line->fields.count; i++) {
        const struct line_field *field = &line->fields.items[i];
        for (size_t number = 0; number < field->rows.count; number++, separator = ",") {
            const struct line_row *row = &field->rows.items[number];
            output_printf(out, "%s\n    {\"offset\": %u", separator, field->offset);
            if (keys & (ROWS_BY_THREAD | ROWS_BY_PROCESS))
                output_printf(out, ", \"pid\": %d", row->thread.pid);
            if (keys & ROWS_BY_THREAD)
                output_printf(out, ", \"tid\": %d", row->thread.tid);
            if (keys & ROWS_BY_CODE)
                put_code(&row->code, out);
            if (keys & (ROWS_BY_CODE | ROWS_BY_OBJECT))
                put_text("object", row->code.location->module->name, out);
            put_counts(sharing, &row->counts, out);
            put_numbers("cpus", &row->cpus, out);
            put_numbers("nodes", &row->nodes, out);
            output_char(out, '}');
        }
    }
    output_char(out, ']');
}

static void put_fields(const struct shared_line *line, struct output *out)
{
    output_string(out, ",\n   \"fields\": [");
    for (size_t i = 0; i < line->fields.count; i++) {
        const struct line_field *field = &line->fields.items[i];
        output_printf(out, "%s\n    {\"offset\": %u", i ? "," : "", field->offset);
        put_number("size", field->size, out);
        put_text("name", field->name, out);
        put_text("type", field->type, out);
        output_printf(out, ", \"inferred\": %s", field->name_is_inferred ? "true" : "false");
        put_number("samples", field->samples, out);
        put_number("writes", field->writes, out);
        put_numbers("tids", &field->tids, out);
        output_char(out, '}');
    }
    output_char(out, ']');
}

static void put_threads(const struct shared_line *line, struct output *out)
{
    output_string(out, ",\n   \"threads\": [");
    for (size_t i = 0; i < line->threads.count; i++) {
        const struct line_thread *thread = &line->threads.items[i];
        output_printf(out, "%s\n    {\"pid\": %d, \"tid\": %d", i ? "," : "", thread->pid,
                      thread->tid);
        put_text("comm", thread->comm, out);
        put_number("samples", thread->samples, out);
        put_number("writes", thread->writes, out);
        output_char(out, '}');
    }
    output_char(out, ']');
}

static void put_paddings(const struct shared_line *line, unsigned line_size, struct output *out)
{
    output_string(out, ",\n   \"padding\": [");
    for (size_t i = 0; i < line->paddings.count; i++) {
        const struct padding *padding = &line->paddings.items[i];
        AUTO(output) struct output advice = {0};
        padding_describe(padding, line_size, &advice);
        output_printf(out, "%s\n    {\"offset\": %u", i ? "," : "", padding->after->offset);
        put_number("bytes", padding->bytes, out);
        put_text("advice", output_text(&advice), out);
        output_char(out, '}');
    }
    output_char(out, ']');
}

static void put_line(const struct sharing *sharing, const struct shared_line *line,
                     struct output *out)
{
    output_string(out, "\n  {\"symbol\": ");
    output_json_string(out, line->symbol);
    put_text("verdict", verdict_name(line->verdict), out);
    put_text("type", line->type, out);
    put_text("object", line->module->name, out);
    output_printf(out, ", \"address\": \"0x%" PRIx64 "\"", line->address);
    put_counts(sharing, &line->counts, out);
    put_fields(line, out);
    put_threads(line, out);
    put_rows(sharing, line, out);
    put_paddings(line, sharing->line_size, out);
    output_char(out, '}');
}

void sharing_print_json(const struct sharing *sharing, struct output *out)
{
    output_printf(out, "{\"source\": \"%s\"", sharing->is_inferred ? "inferred" : "hardware");
    put_number("line_size", sharing->line_size, out);
    put_counts(sharing, &sharing->all, out);
    if (sharing->is_inferred) {
        output_string(out, ",\n \"coverage\": {");
        for (unsigned i = 0; i < INFERENCE_COUNT; i++)
            output_printf(out, "%s\"%s\": %" PRIu64, i ? ", " : "", inference_name(i),
                          sharing->coverage.samples[i]);
        output_char(out, '}');
    }
    output_string(out, ",\n \"lines\": [");
    for (size_t i = 0; i < sharing->lines.count; i++) {
        output_string(out, i ? "," : "");
        put_line(sharing, &sharing->lines.items[i], out);
    }
    output_string(out, "]}\n");
}
