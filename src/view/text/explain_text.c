#include "view/text/explain_text.h"

#include "analysis/report/rows.h"
#include "base/clock.h"
#include "base/json.h"

#include <inttypes.h>

enum { TEXT_WIDTH = 80, INDENT = 9, FOLDED_ROWS_SHOWN = 10, OTHER_NAMES_SHOWN = 8 };

/* Writes and empties `text`, wrapped at spaces. */
static void put_paragraph(struct output *out, const char *label, struct output *text)
{
    AUTO(output) struct output safe = {0};
    const char *raw = output_text(text);
    output_printable(&safe, raw ? raw : "");
    text->size = 0;
    const char *word = output_text(&safe);
    output_printf(out, "%*s", INDENT - 1, label);
    for (size_t column = INDENT - 1; word && *word; word += *word == ' ') {
        size_t length = strcspn(word, " ");
        if (column >= INDENT && column + 1 + length > TEXT_WIDTH) {
            output_printf(out, "\n%*s", INDENT - 1, "");
            column = INDENT - 1;
        }
        output_char(out, ' ');
        output_bytes(out, word, length);
        column += 1 + length;
        word += length;
    }
    output_char(out, '\n');
}

static void put_reason(struct output *out, const struct module *module, enum reason reason)
{
    AUTO(output) struct output text = {0};
    unnamed_describe(&text, module, reason);
    put_paragraph(out, "Why:", &text);
    unnamed_advise(&text, module, reason);
    put_paragraph(out, "Fix:", &text);
}

static void put_row_heading(struct output *out, uint64_t samples, uint64_t all, const char *cause,
                            const struct module *module)
{
    output_printf(out, "\n%6.2f%%  %s in ", percent_of(samples, all), cause);
    output_printable(out, module->path);
    output_printf(out, " (%" PRIu64 " sample%s)\n", samples, samples == 1 ? "" : "s");
}

static void put_callers(struct output *out, const struct unnamed *unnamed)
{
    uint64_t count = unnamed->with_unnamed_callers;
    if (count)
        output_printf(out,
                      "\n%" PRIu64 " of %" PRIu64
                      " samples (%.2f%%) have a caller with no certain name.\n",
                      count, unnamed->samples, percent_of(count, unnamed->samples));
    AUTO(output) struct output text = {0};
    VEC_EACH (row, &unnamed->callers) {
        put_row_heading(out, row->samples, unnamed->samples, reason_name(row->reason), row->module);
        unnamed_describe(&text, row->module, row->reason);
        put_paragraph(out, "Why:", &text);
        caller_advise(&text, row->module, row->reason);
        put_paragraph(out, "Fix:", &text);
    }
}

static void put_inferred(struct output *out, const struct unnamed *unnamed)
{
    uint64_t count = unnamed->with_inferred_frames;
    if (!count)
        return;
    output_printf(out,
                  "\n%" PRIu64 " of %" PRIu64
                  " samples (%.2f%%) have an inlined method or a line that is inferred.\n",
                  count, unnamed->samples, percent_of(count, unnamed->samples));
    AUTO(output) struct output text = {0};
    inference_describe(&text);
    put_paragraph(out, "Why:", &text);
    inference_advise(&text);
    put_paragraph(out, "Fix:", &text);
}

static void put_cuts(struct output *out, const struct unnamed *unnamed)
{
    uint64_t cut = 0;
    VEC_EACH (row, &unnamed->cuts)
        cut += row->samples;
    if (cut)
        output_printf(out, "\n%" PRIu64 " of %" PRIu64 " stacks (%.2f%%) were cut short.\n", cut,
                      unnamed->samples, percent_of(cut, unnamed->samples));
    AUTO(output) struct output text = {0};
    VEC_EACH (row, &unnamed->cuts) {
        put_row_heading(out, row->samples, unnamed->samples, stack_end_name(row->end), row->module);
        cut_describe(&text, row->end);
        put_paragraph(out, "Why:", &text);
        cut_advise(&text, row->end);
        put_paragraph(out, "Fix:", &text);
    }
}

static void put_folded(struct output *out, const struct unnamed *unnamed)
{
    if (unnamed->folded.count)
        output_string(out,
                      "\nThese functions share their code with others. --json lists them all.\n");
    for (size_t i = 0; i < MIN(unnamed->folded.count, FOLDED_ROWS_SHOWN); i++) {
        const struct folded_row *row = &unnamed->folded.items[i];
        output_printf(out, "\n%6.2f%%  ", percent_of(row->samples, unnamed->samples));
        output_printable(out, function_name(row->function));
        size_t count = row->other_names.count;
        for (size_t name = 0; name < MIN(count, OTHER_NAMES_SHOWN); name++) {
            output_printf(out, "\n%*s", INDENT, "= ");
            output_printable(out, row->other_names.items[name]);
        }
        if (count > OTHER_NAMES_SHOWN)
            output_printf(out, "\n%*sand %zu more", INDENT, "", count - OTHER_NAMES_SHOWN);
        output_char(out, '\n');
    }
}

static void put_notices(struct output *out, const struct unnamed *unnamed)
{
    AUTO(output) struct output text = {0};
    VEC_EACH (row, &unnamed->notices) {
        const struct runtime_notice *notice = row->notice;
        output_char(out, '\n');
        output_printable(out, notice->runtime);
        output_printf(out, " was not read in process %d", notice->pid);
        if (row->processes > 1)
            output_printf(out, " and %" PRIu64 " more", row->processes - 1);
        output_printf(out, ": %s%s", reason_name(notice->reason), *notice->detail ? ", " : "");
        output_printable(out, notice->detail);
        output_char(out, '\n');
        notice_describe(&text, notice);
        put_paragraph(out, "Why:", &text);
        notice_advise(&text, notice);
        put_paragraph(out, "Fix:", &text);
    }
}

void explain_summary_text(struct output *out, const struct unnamed *unnamed)
{
    uint64_t nameless = 0;
    VEC_EACH (row, &unnamed->rows)
        nameless += row->samples;
    if (nameless)
        output_printf(out, "%" PRIu64 " of %" PRIu64 " samples (%.2f%%) have no certain name.\n",
                      nameless, unnamed->samples, percent_of(nameless, unnamed->samples));
    else if (unnamed->samples)
        output_printf(out, "All %" PRIu64 " samples have a name.\n", unnamed->samples);
    else
        output_string(out, "The recording has no samples.\n");
    VEC_EACH (row, &unnamed->rows) {
        put_row_heading(out, row->samples, unnamed->samples, reason_name(row->reason), row->module);
        put_reason(out, row->module, row->reason);
    }
    put_folded(out, unnamed);
    put_inferred(out, unnamed);
    put_notices(out, unnamed);
    put_callers(out, unnamed);
    put_cuts(out, unnamed);
}

static void begin_json_row(struct json *json)
{
    json_break_line(json, 2);
    json_begin_object(json, NULL);
}

/* Writes and empties `fix`. */
static void put_json_row(struct json *json, const char *reason, const struct module *module,
                         uint64_t samples, struct output *fix)
{
    begin_json_row(json);
    json_string(json, "reason", reason);
    json_string(json, "object", module->path);
    json_unsigned(json, "samples", samples);
    json_string(json, "fix", output_text(fix));
    json_end_object(json);
    fix->size = 0;
}

static void put_json_folded(struct json *json, const struct folded_row *row)
{
    begin_json_row(json);
    json_string(json, "symbol", function_name(row->function));
    json_string(json, "object", row->function->module->path);
    json_unsigned(json, "samples", row->samples);
    json_begin_array(json, "other_names");
    VEC_EACH (name, &row->other_names)
        json_string(json, NULL, *name);
    json_end_array(json);
    json_end_object(json);
}

static void put_json_notice(struct json *json, const struct notice_row *row, struct output *fix)
{
    json_break_line(json, 2);
    json_begin_object(json, NULL);
    json_string(json, "runtime", row->notice->runtime);
    json_string(json, "reason", reason_name(row->notice->reason));
    json_string(json, "detail", row->notice->detail);
    json_signed(json, "pid", row->notice->pid);
    json_unsigned(json, "processes", row->processes);
    notice_advise(fix, row->notice);
    json_string(json, "fix", output_text(fix));
    fix->size = 0;
    json_end_object(json);
}

void explain_summary_json(struct output *out, const struct unnamed *unnamed)
{
    AUTO(output) struct output fix = {0};
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "samples", unnamed->samples);
    json_unsigned(&json, "samples_with_inferred_frames", unnamed->with_inferred_frames);
    json_begin_array(&json, "unnamed");
    VEC_EACH (row, &unnamed->rows) {
        unnamed_advise(&fix, row->module, row->reason);
        put_json_row(&json, reason_name(row->reason), row->module, row->samples, &fix);
    }
    json_end_array(&json);
    json_begin_array(&json, "cut_stacks");
    VEC_EACH (row, &unnamed->cuts) {
        cut_advise(&fix, row->end);
        put_json_row(&json, stack_end_name(row->end), row->module, row->samples, &fix);
    }
    json_end_array(&json);
    json_begin_array(&json, "unnamed_callers");
    VEC_EACH (row, &unnamed->callers) {
        caller_advise(&fix, row->module, row->reason);
        put_json_row(&json, reason_name(row->reason), row->module, row->samples, &fix);
    }
    json_end_array(&json);
    json_begin_array(&json, "unread_runtimes");
    VEC_EACH (row, &unnamed->notices)
        put_json_notice(&json, row, &fix);
    json_end_array(&json);
    json_begin_array(&json, "folded");
    VEC_EACH (row, &unnamed->folded)
        put_json_folded(&json, row);
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}

void explain_address_text(struct output *out, const struct explanation *explanation)
{
    const struct address_context *context = &explanation->context;
    const struct location *location = explanation->location;
    uint64_t time = context->task.moment.time;
    output_printf(out, "0x%" PRIx64 " as %s %s in process %d (", context->address,
                  location->in_kernel ? "kernel" : "user",
                  context->kind == ADDRESS_DATA ? "data" : "code", context->pid);
    output_printable(out, context->task.comm);
    output_printf(out, ") at %" PRIu64 ".%09" PRIu64 "%s\n", time / NS_PER_SECOND,
                  time % NS_PER_SECOND, context->was_sampled ? "" : "; no sample has this address");
    VEC_EACH (step, &explanation->steps) {
        output_string(out, "  - ");
        output_printable(out, *step);
        output_char(out, '\n');
    }
    output_string(out, " Object: ");
    output_printable(out, location->module->path);
    output_printf(out, ", at 0x%" PRIx64 "\n Symbol: ", location->offset);
    const struct function *function = location->function;
    output_printable(out, function ? function_name(function) : "none");
    if (function)
        output_printf(out, "+0x%" PRIx64 " (source: %s)", location->address - function->start,
                      symbol_source_name(function->source));
    if (runtime_address_is_inferred(context->address))
        output_string(out, ", inferred");
    output_char(out, '\n');
    if (location->reason) {
        output_printf(out, " Reason: %s\n", reason_name(location->reason));
        put_reason(out, location->module, location->reason);
    }
    if (location->reason == REASON_NO_MAPPING && !context->was_sampled)
        output_printf(out,
                      "\nStacks in `locus script` show offsets in files. For one of those, ask for "
                      "OBJECT+0x%" PRIx64 ".\n",
                      context->address);
}

void explain_address_json(struct output *out, const struct explanation *explanation)
{
    const struct address_context *context = &explanation->context;
    const struct location *location = explanation->location;
    const struct function *function = location->function;
    AUTO(output) struct output fix = {0};
    unnamed_advise(&fix, location->module, location->reason);
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_address(&json, "address", context->address);
    json_signed(&json, "pid", context->pid);
    json_unsigned(&json, "time", context->task.moment.time);
    json_string(&json, "object", location->module->path);
    json_address(&json, "offset", location->offset);
    json_string(&json, "symbol", function ? function_name(function) : NULL);
    json_string(&json, "source", function ? symbol_source_name(function->source) : NULL);
    json_string(&json, "reason", location->reason ? reason_name(location->reason) : NULL);
    json_string(&json, "fix", location->reason ? output_text(&fix) : NULL);
    json_begin_array(&json, "steps");
    VEC_EACH (step, &explanation->steps) {
        json_break_line(&json, 2);
        json_string(&json, NULL, *step);
    }
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}
