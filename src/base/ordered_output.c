#include "base/ordered_output.h"

#include "base/file.h"
#include "base/workers.h"

enum { SPILL_SIZE = 1 << 20 };

struct sequence {
    struct ordered_output *ordered;
    text_task *run;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn;     /* This task's text is written next. */
    bool has_failed; /* Only the thread that has the turn uses it. */
};

struct output_turn {
    struct sequence *sequence;
    size_t task;
};

static void wait_for_turn(struct sequence *sequence, size_t turn)
{
    HOLD(&sequence->lock);
    while (sequence->turn < turn)
        pthread_cond_wait(&sequence->turn_changed, &sequence->lock);
}

static struct error *pass_on(const struct sequence *sequence, struct output *text)
{
    struct output *out = sequence->ordered->out;
    size_t size = text->size;
    text->size = 0;
    TRY(output_flush(text));
    if (!size || sequence->has_failed)
        return NULL;
    if (sequence->ordered->take)
        return sequence->ordered->take(sequence->ordered->taker,
                                       (struct bytes){(const uint8_t *)text->data, size});
    if (!out)
        return NULL;
    if (!out->name || out->is_shared) {
        output_bytes(out, text->data, size);
        return NULL;
    }
    TRY(output_flush(out));
    return file_write_all(out->fd, out->name, text->data, size);
}

struct error *output_spill(struct output *out)
{
    if (!out->turn || out->size < SPILL_SIZE)
        return NULL;
    wait_for_turn(out->turn->sequence, out->turn->task);
    return pass_on(out->turn->sequence, out);
}

static struct ordered_slot *slot_of(const struct sequence *sequence, size_t task)
{
    return &sequence->ordered->slots.items[task % sequence->ordered->slots.count];
}

/*
 * Whoever finishes the task that has the turn writes its text, and that of the finished after it.
 */
static struct error *finish_task(struct sequence *sequence, size_t task)
{
    struct error *error = NULL;
    HOLD(&sequence->lock);
    slot_of(sequence, task)->is_done = true;
    for (struct ordered_slot *slot = NULL;
         sequence->turn == task && (slot = slot_of(sequence, task))->is_done; task++) {
        pthread_mutex_unlock(&sequence->lock);
        sequence->has_failed |= slot->has_failed;
        if (!sequence->has_failed && (error = pass_on(sequence, &slot->text)))
            sequence->has_failed = true;
        pthread_mutex_lock(&sequence->lock);
        slot->is_done = false;
        sequence->turn++;
        pthread_cond_broadcast(&sequence->turn_changed);
    }
    return error;
}

static struct error *run_task(void *context, unsigned worker, size_t task)
{
    struct sequence *sequence = context;
    size_t window = sequence->ordered->slots.count;
    wait_for_turn(sequence, task < window ? 0 : task - window + 1);
    struct ordered_slot *slot = slot_of(sequence, task);
    /* It is a copy, so that the workers do not write to neighbouring memory. */
    struct output text = slot->text;
    struct output_turn turn = {sequence, task};
    text.size = 0;
    text.turn = &turn;
    struct error *error = sequence->run(sequence->context, worker, task, &text);
    text.turn = NULL;
    slot->text = text;
    slot->has_failed = error != NULL;
    struct error *unwritten = finish_task(sequence, task);
    if (!error)
        return unwritten;
    error_free(unwritten);
    // cppcheck-suppress returnDanglingLifetime ; what is returned is an error, not an argument
    return error;
}

struct error *ordered_output_run(struct ordered_output *ordered, size_t task_count, text_task *run,
                                 void *context)
{
    TRY_ALLOC(VEC_RESIZE(&ordered->slots, ordered->window));
    struct sequence sequence = {ordered, run, context, PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER};
    return workers_run(ordered->workers, task_count, run_task, &sequence);
}

void ordered_output_cleanup(struct ordered_output *ordered)
{
    VEC_EACH (slot, &ordered->slots)
        output_cleanup(&slot->text);
    vec_cleanup(&ordered->slots);
}
