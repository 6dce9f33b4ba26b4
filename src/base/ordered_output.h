/* Runs tasks that write text on several threads, and joins their text in the order of the tasks. */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vec.h"

struct ordered_slot {
    struct output text;
    bool is_done, has_failed;
};

/* Set the fields before `slots` that apply. It keeps its buffers between runs. */
struct ordered_output {
    struct output *out; /* If it is NULL, the text is dropped. */
    unsigned workers;
    unsigned window; /* The text of so many tasks may be in memory at once. */
    /* If it is set, it receives the text in place of `out`, on one thread at a time. */
    struct error *(*take)(void *taker, struct bytes text);
    void *taker;
    VEC(struct ordered_slot) slots;
};

/* `out` is in memory, so a task may take back what it has written since it last spilled. */
typedef struct error *text_task(void *context, unsigned worker, size_t task, struct output *out);

/* Works as workers_run does. Nothing is written from the first task that fails onwards. */
struct error *ordered_output_run(struct ordered_output *ordered, size_t task_count, text_task *run,
                                 void *context);
void ordered_output_cleanup(struct ordered_output *ordered);

/*
 * Bounds a task's memory: if its text has grown large, this waits for the earlier tasks and passes
 * it on. For any other output it does nothing.
 */
struct error *output_spill(struct output *out);
