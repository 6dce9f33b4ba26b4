#include "base/json.h"
#include "view/waits/waits_view.h"

static void write_stack(struct json *json, const struct named_stack *stack)
{
    json_string(json, "frame", named_stack_own_frame(stack));
    json_begin_array(json, "stack");
    for (uint32_t i = 0; i < stack->count; i++)
        json_string(json, NULL, stack->frames[i]);
    json_end_array(json);
}

static void begin_row(struct json *json)
{
    json_break_line(json, 2);
    json_begin_object(json, NULL);
}

static void begin_list(struct json *json, const char *key)
{
    json_break_line(json, 1);
    json_begin_array(json, key);
}

static void begin_thread_row(struct json *json, const struct thread_life *thread,
                             const uint64_t times[STATE_COUNT])
{
    begin_row(json);
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    json_string(json, "comm", thread->comm);
    if (thread->arguments)
        json_string(json, "argv", thread->arguments);
    json_unsigned(json, "running_ns", times[STATE_RUNNING]);
    json_unsigned(json, "runnable_ns", times[STATE_RUNNABLE]);
    json_unsigned(json, "blocked_ns", times[STATE_BLOCKED]);
}

static void write_waker(struct json *json, const struct waker_totals *waker)
{
    static const char *const kinds[] = {[WOKEN_BY_THREAD] = "thread",
                                        [WOKEN_BY_EXIT] = "exit",
                                        [WOKEN_BY_INTERRUPT] = "interrupt",
                                        [WOKEN_FROM_OUTSIDE] = "outside"};
    json_begin_object(json, NULL);
    json_string(json, "kind", kinds[waker->kind]);
    json_string(json, "comm", waker->comm);
    write_stack(json, waker->stack);
    json_unsigned(json, "count", waker->count);
    json_unsigned(json, "total_ns", waker->time);
    json_end_object(json);
}

static void write_site(struct json *json, const struct site_totals *site)
{
    begin_row(json);
    json_string(json, "cause", wait_cause_name(site->site->cause));
    json_string(json, "object", site->site->object);
    json_string(json, "kernel_function", site->site->kernel_function);
    write_stack(json, site->stack);
    json_unsigned(json, "count", site->lengths.count);
    json_unsigned(json, "total_ns", site->lengths.sum);
    json_unsigned(json, "p50_ns", measure_percentile(&site->lengths, 50));
    json_unsigned(json, "p99_ns", measure_percentile(&site->lengths, 99));
    json_unsigned(json, "max_ns", site->lengths.maximum);
    json_unsigned(json, "inferred_ns", site->inferred_time);
    json_begin_array(json, "wakers");
    VEC_EACH (waker, &site->wakers)
        write_waker(json, waker);
    json_end_array(json);
    json_end_object(json);
}

static void write_totals(struct json *json, const struct waits_view *view)
{
    begin_list(json, "threads");
    VEC_EACH (thread, &view->totals->threads) {
        begin_thread_row(json, *thread, (*thread)->times);
        json_unsigned(json, "start_ns", (*thread)->start - view->origin);
        json_end_object(json);
    }
    json_end_array(json);
    begin_list(json, "sites");
    VEC_EACH (site, &view->totals->sites)
        write_site(json, site);
    json_end_array(json);
}

static void write_path(struct json *json, const struct waits_view *view)
{
    begin_list(json, "critical_path");
    VEC_EACH (step, &view->path->steps) {
        begin_thread_row(json, step->thread, step->times);
        json_unsigned(json, "start_ns", step->start - view->origin);
        json_string(json, "function", step->function);
        json_string(json, "cause", step->site ? wait_cause_name(step->site->cause) : NULL);
        write_stack(json,
                    &view->states->stacks.named.items[step->site ? step->site->stack : NO_STACK]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_stalls(struct json *json, const struct waits_view *view)
{
    begin_list(json, "stalls");
    VEC_EACH (stall, view->stalls) {
        begin_thread_row(json, stall->thread, stall->times);
        json_unsigned(json, "start_ns", stall->start - view->origin);
        json_unsigned(json, "total_ns", stall->end - stall->start);
        write_stack(json, &stall->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

void waits_print_json(const struct waits_view *view, struct output *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "elapsed_ns", view->states->end - view->states->start);
    if (view->totals)
        write_totals(&json, view);
    if (view->path)
        write_path(&json, view);
    if (view->stalls)
        write_stalls(&json, view);
    json_end_object(&json);
    json_end_line(&json);
}
