#include "analysis/report/rows.h"
#include "base/clock.h"
#include "view/text/duration_text.h"
#include "view/waits/waits_view.h"

enum {
    TIME_WIDTH = 9,
    INDENT = 11,
    STACK_COLUMNS = 78, /* No caller is begun past so many. */
    COMMAND_BYTES = 70,
    WAKERS_SHOWN = 2,
    WAKER_PERCENT_MIN = 10,
};

static void write_times(const uint64_t times[STATE_COUNT], struct output *out)
{
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        duration_text(times[state], TIME_WIDTH + (state > 0), out);
}

/* What tells one compiler from the next is its operands, less the temporary files. */
static void write_operands(const char *arguments, struct output *out)
{
    size_t used = 0, length = 0;
    bool has_skipped = false;
    for (const char *at = arguments + strcspn(arguments, " "); *at; at += length) {
        char word[COMMAND_BYTES];
        length = strcspn(++at, " ");
        bool skips =
            *at == '-' || !strncmp(at, "/tmp/", strlen("/tmp/")) || used + length >= sizeof word;
        output_string(out, !skips ? " " : has_skipped ? "" : " ...");
        has_skipped = skips;
        if (skips)
            continue;
        *(char *)mempcpy(word, at, length) = 0;
        output_printable(out, word);
        used += length + 1;
    }
}

static void write_thread(const struct waits_view *view, const struct thread_life *thread,
                         struct output *out)
{
    bool shortens =
        thread->arguments && !view->whole_stacks && strlen(thread->arguments) > COMMAND_BYTES;
    output_printable(out, thread->arguments && !shortens ? thread->arguments : thread->comm);
    if (shortens)
        write_operands(thread->arguments, out);
    output_printf(out, " [%d]", thread->tid);
}

/* From the program's own frame outwards, as far as the line has room. */
static void write_stack(const struct waits_view *view, const struct named_stack *stack,
                        struct output *out)
{
    size_t used = 0;
    uint32_t first = view->whole_stacks ? 0 : stack->own;
    for (uint32_t i = first; i < stack->count - (view->whole_stacks ? 0 : stack->startup); i++) {
        used += strlen(stack->frames[i]) + strlen(" < ");
        if (i > first && used > STACK_COLUMNS && !view->whole_stacks)
            break;
        output_string(out, i > first ? " < " : "");
        output_printable(out, stack->frames[i]);
    }
}

static void print_threads(const struct waits_view *view, struct output *out)
{
    const struct wait_totals *totals = view->totals;
    uint64_t rest[STATE_COUNT] = {0};
    size_t shown = totals->threads.count > view->rows ? view->rows - 1 : totals->threads.count;
    output_string(out, "\n  Running  Runnable   Blocked  Thread\n");
    for (size_t i = 0; i < totals->threads.count; i++) {
        const struct thread_life *thread = totals->threads.items[i];
        for (enum thread_state state = 0; i >= shown && state < STATE_COUNT; state++)
            rest[state] += thread->times[state];
        if (i >= shown)
            continue;
        write_times(thread->times, out);
        output_string(out, "  ");
        write_thread(view, thread, out);
        output_char(out, '\n');
    }
    if (shown < totals->threads.count) {
        write_times(rest, out);
        output_printf(out, "  %zu more threads\n", totals->threads.count - shown);
    }
}

static void write_cause(const struct wait_site *site, struct output *out)
{
    output_string(out, wait_cause_name(site->cause));
    const char *detail = site->cause == CAUSE_OTHER ? site->kernel_function : site->object;
    if (detail && *detail) {
        output_char(out, ' ');
        output_printable(out, detail);
    }
}

static void print_waker(const struct waits_view *view, const struct site_totals *site,
                        const struct waker_totals *waker, struct output *out)
{
    bool holds = site->site->has_holder && waker->kind == WOKEN_BY_THREAD;
    output_printf(out, "%*s%.0f%% %s by ", INDENT, "", percent_of(waker->time, site->lengths.sum),
                  holds ? "held" : "ended");
    if (waker->kind == WOKEN_BY_EXIT)
        output_string(out, "the exit of ");
    output_printable(out, waker->comm                         ? waker->comm
                          : waker->kind == WOKEN_BY_INTERRUPT ? "an interrupt"
                                                              : "a thread that was not recorded");
    output_string(out, waker->stack->count ? ": " : "");
    write_stack(view, waker->stack, out);
    output_char(out, '\n');
}

static void print_site(const struct waits_view *view, const struct site_totals *site,
                       struct output *out)
{
    const struct measure *lengths = &site->lengths;
    duration_text(lengths->sum, TIME_WIDTH, out);
    output_decimal(out, lengths->count, TIME_WIDTH + 1, ' ');
    write_times((const uint64_t[]){measure_percentile(lengths, 50), measure_percentile(lengths, 99),
                                   lengths->maximum},
                out);
    output_string(out, "  ");
    write_cause(site->site, out);
    output_string(out, ", in ");
    if (site->thread_count > 1)
        output_printf(out, "%u threads%s", site->thread_count, site->has_other_comms ? "" : " of ");
    output_printable(out, site->has_other_comms ? "" : site->comm);
    double inferred = percent_of(site->inferred_time, lengths->sum);
    if (inferred >= 1)
        output_printf(out, " (%.0f%% inferred from samples)", inferred);
    output_printf(out, "\n%*s%s", INDENT, "", site->stack->count ? "" : "(no stack was taken)");
    write_stack(view, site->stack, out);
    output_char(out, '\n');
    for (size_t i = 0; i < MIN(site->wakers.count, WAKERS_SHOWN); i++)
        if (percent_of(site->wakers.items[i].time, lengths->sum) >= WAKER_PERCENT_MIN)
            print_waker(view, site, &site->wakers.items[i], out);
}

static void print_sites(const struct waits_view *view, struct output *out)
{
    size_t count = view->totals->sites.count;
    if (count)
        output_string(out, "\n  Blocked     Count      p50       p99   Longest  Cause\n");
    for (size_t i = 0; i < MIN(count, view->rows); i++)
        print_site(view, &view->totals->sites.items[i], out);
    if (count > view->rows)
        output_printf(out, "%*s%zu more sites; see --lines\n", INDENT, "", count - view->rows);
}

static void write_offset(const struct waits_view *view, uint64_t time, struct output *out)
{
    output_printf(out, "%7.3f s ", (double)(time - view->origin) / NS_PER_SECOND);
}

static void print_step(const struct waits_view *view, const struct path_step *step,
                       struct output *out)
{
    write_offset(view, step->start, out);
    write_times(step->times, out);
    output_printf(out, " %5.1f%%  ", percent_of(step->time, view->path->time));
    write_thread(view, step->thread, out);
    bool waits = step->site && step->times[STATE_BLOCKED] > step->times[STATE_RUNNING];
    const char *function =
        waits ? named_stack_own_frame(&view->states->stacks.named.items[step->site->stack])
              : step->function;
    if (waits) {
        output_string(out, ": ");
        write_cause(step->site, out);
    }
    output_string(out, !function ? "" : waits ? " in " : ": most in ");
    output_printable(out, function ?: "");
    output_char(out, '\n');
}

static void print_path(const struct waits_view *view, struct output *out)
{
    uint64_t rest[STATE_COUNT] = {0}, rest_time = 0;
    size_t rest_count = 0;
    output_string(out, "\n     From   Running  Runnable   Blocked  Share  Critical path\n");
    VEC_EACH (step, &view->path->steps) {
        if (step->is_major) {
            print_step(view, step, out);
            continue;
        }
        rest_count++;
        rest_time += step->time;
        for (enum thread_state state = 0; state < STATE_COUNT; state++)
            rest[state] += step->times[state];
    }
    if (!rest_count)
        return;
    output_repeat(out, ' ', TIME_WIDTH + 1);
    write_times(rest, out);
    output_printf(out, " %5.1f%%  %zu more thread%s\n", percent_of(rest_time, view->path->time),
                  rest_count, rest_count > 1 ? "s" : "");
}

static void print_stalls(const struct waits_view *view, struct output *out)
{
    output_string(out, view->stalls->count
                           ? "\n     From   Running  Runnable   Blocked  Stall of an event loop\n"
                           : "\nNo event loop stalled.\n");
    VEC_EACH (stall, view->stalls) {
        write_offset(view, stall->start, out);
        write_times(stall->times, out);
        output_string(out, "  ");
        duration_text(stall->end - stall->start, 0, out);
        output_string(out, " in ");
        write_thread(view, stall->thread, out);
        if (stall->stack.count)
            output_printf(out, "\n%*s", INDENT, "");
        write_stack(view, &stall->stack, out);
        output_char(out, '\n');
    }
}

void waits_print_text(const struct waits_view *view, struct output *out)
{
    const struct thread_states *states = view->states;
    duration_text(states->end - states->start, 0, out);
    output_string(out, " elapsed\n");
    if (view->totals) {
        print_threads(view, out);
        print_sites(view, out);
    }
    if (view->path)
        print_path(view, out);
    if (view->stalls)
        print_stalls(view, out);
}
