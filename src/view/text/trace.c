#include "view/text/trace.h"

#include "view/text/duration_text.h"
#include "view/text/syscall_text.h"
#include "view/text/trace_fields.h"

#include <inttypes.h>

enum { RESULT_COLUMN = 70, BAR_WIDTH = 40 };

struct printer {
    const struct trace_style *style;
    struct output *out;
    struct output text; /* A line is built apart, to be measured. */
    struct trace_stream stream;
};

static void printer_cleanup(struct printer *printer)
{
    output_cleanup(&printer->text);
    trace_stream_cleanup(&printer->stream);
}

static void begin_line(struct printer *printer, const struct trace_line *line)
{
    struct output *text = &printer->text;
    text->size = 0;
    uint64_t origin = printer->style->whole_times ? 0 : printer->stream.first_time;
    milliseconds_text(line->time - MIN(line->time, origin), 10, text);
    if (line->duration != NO_DURATION) {
        output_string(text, " (");
        milliseconds_text(line->duration, 6, text);
        output_string(text, " ms): ");
    } else {
        output_string(text, printer->stream.has_durations ? " (         ): " : " ");
    }
    if (!printer->style->no_comm) {
        output_printable(text, line->comm);
        output_char(text, '/');
    }
    output_printf(text, "%d ", line->tid);
}

static void write_call(const struct trace_line *line, struct output *text)
{
    size_t start = text->size;
    output_string(text, line->kind == TRACE_EXIT ? " ... [continued]: " : "");
    output_string(text, line->call->syscall->name);
    output_char(text, '(');
    if (line->with_arguments)
        syscall_write_arguments(line->call, text);
    output_char(text, ')');
    output_repeat(text, ' ', RESULT_COLUMN - MIN(RESULT_COLUMN - 1, text->size - start));
    if (line->kind == TRACE_ENTRY) {
        output_string(text, syscall_never_returns(line->call) ? "= ?" : "...");
        return;
    }
    output_string(text, "= ");
    syscall_write_result(line->call, text);
}

static struct error *print_line(void *context, const struct trace_line *line)
{
    struct printer *printer = context;
    if (line->kind == TRACE_LOSS) {
        output_printf(printer->out, "LOST %" PRIu64 " events!\n", line->lost);
        return NULL;
    }
    begin_line(printer, line);
    if (line->call)
        write_call(line, &printer->text);
    else
        TRY(trace_write_event(printer->stream.tracepoints, line->hit, printer->style->kernel_format,
                              &printer->text));
    output_char(&printer->text, '\n');
    TRY(output_flush(&printer->text));
    output_bytes(printer->out, printer->text.data, printer->text.size);
    TRY(trace_write_stack(&line->stack, line->max_frames,
                          line->call && !printer->style->kernel_frames, printer->out));
    return printer->out->failure ? output_flush(printer->out) : NULL;
}

static uint64_t calls_from(const struct measure *durations, unsigned power)
{
    uint64_t low = UINT64_C(1) << power;
    return measure_count_between(durations, power ? low : 0, low + (low - 1));
}

static void print_histogram(const struct probe_pair *pair, struct output *out)
{
    const struct measure *durations = &pair->durations;
    const struct {
        const char *label;
        uint64_t ns;
    } figures[] = {{"total", durations->sum},
                   {"p50", measure_percentile(durations, 50)},
                   {"p99", measure_percentile(durations, 99)},
                   {"max", durations->maximum}};
    output_string(out, "\n ");
    output_printable(out, pair->entry->name);
    output_printf(out, ": %" PRIu64 " calls", durations->count);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        output_printf(out, ", %s ", figures[i].label);
        duration_text(figures[i].ns, 0, out);
    }
    output_string(out, "\n\n");
    unsigned end = 64 - (unsigned)__builtin_clzll(durations->maximum | 1), first = end;
    uint64_t most = 1;
    for (unsigned power = end; power--;) {
        most = MAX(most, calls_from(durations, power));
        first = calls_from(durations, power) ? power : first;
    }
    for (unsigned power = first; power < end; power++) {
        uint64_t calls = calls_from(durations, power);
        duration_text(UINT64_C(1) << power, 11, out);
        output_string(out, " to");
        duration_text(UINT64_C(2) << power, 8, out);
        output_decimal(out, calls, 10, ' ');
        output_string(out, calls ? "  " : "");
        output_repeat(out, '#', howmany(calls * BAR_WIDTH, most));
        output_char(out, '\n');
    }
}

struct error *trace_print(struct session *session, const struct trace_options *options,
                          const struct trace_style *style, struct output *out, bool *reached_limit)
{
    AUTO(printer)
    struct printer printer = {style, out, .stream = {options, session, print_line, &printer}};
    TRY(trace_stream_start(&printer.stream));
    for (bool ended = false; !ended;) {
        TRY(trace_stream_step(&printer.stream, &ended));
        TRY(output_flush(out));
    }
    *reached_limit = printer.stream.is_done;
    if (printer.stream.log.keeps_totals && !options->no_syscalls)
        syscall_write_summary(&printer.stream.log, style->with_errnos, out);
    VEC_EACH (pair, &printer.stream.pairs.all)
        if (pair->durations.count)
            print_histogram(pair, out);
    return output_flush(out);
}
