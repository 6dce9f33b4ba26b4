#include "analysis/profile/sums.h"

#include "analysis/profile/collector_internal.h"

void sums_cleanup(struct sums *sums)
{
    vec_cleanup(&sums->sites);
    vec_cleanup(&sums->stacks);
    vec_cleanup(&sums->rows);
}

static const char *what_is_lacking(const struct profile_options *options)
{
    if (options->filter.time)
        return "a recording's clock, so choose times with from= and to= in the URL";
    if (options->filter.pids || options->filter.tids)
        return "process and thread ids";
    if (options->filter.cpus || options->by_cpu)
        return "CPU numbers";
    if (options->parent || options->ignored_callees || options->single_samples ||
        options->parallelism)
        return "the single samples that --parent, --ignore-callees and the like need";
    if (options->shows_addresses)
        return "addresses and source lines";
    if (options->key_count || options->branches || options->period_is_weight)
        return "what the chosen keys need, so sort by comm, dso, symbol or time";
    return NULL;
}

struct error *sums_check_options(const struct profile_options *options)
{
    const char *lacking = what_is_lacking(options);
    return lacking ? error_new(ERROR_USAGE, "summed stacks lack %s", lacking) : NULL;
}

static struct error *enter_stack(struct collector *collector, const struct sums *sums,
                                 const struct summed_stack *stack, uint32_t *id)
{
    uint32_t most = collector->options.max_frames ?: UINT32_MAX;
    for (uint32_t i = stack->count - MIN(stack->count, most); i < stack->count; i++)
        TRY_ALLOC(stack_table_enter(&collector->workers->counts.stacks,
                                    sums->sites.items[stack->first + i], id));
    return NULL;
}

/* `*stack_id` is that of the row's stack, once an earlier row has entered it. */
static struct error *count_row(struct collector *collector, const struct sums *sums,
                               const struct sum *row, uint32_t *stack_id)
{
    if (collector->options.events && !collector->chosen_events.items[row->event])
        return NULL;
    struct worker_state *worker = collector->workers;
    const struct summed_stack *stack = &sums->stacks.items[row->stack];
    const struct location *sampled =
        machine_location(session_machine(collector->session), stack->sampled);
    if (collector->filter &&
        (!filter_takes_thread(collector->filter, &(struct hit){.task.comm = row->comm}) ||
         (!collector->options.keep_filtered_sites &&
          !filter_takes_location(collector->filter, 0, sampled)))) {
        struct tally *refused = VEC_SLOT(&worker->refused, row->event);
        TRY_ALLOC(refused);
        tally_add(refused, row->tally);
        return NULL;
    }
    if (collector->options.stacks && !*stack_id)
        TRY(enter_stack(collector, sums, stack, stack_id));
    uint64_t words[FIXED_WORDS] = {[WORD_COMM] = (uintptr_t)row->comm,
                                   [WORD_EVENT_CPU] = pack_pair(row->event, UINT32_MAX),
                                   [WORD_PID_TID] = UINT64_MAX,
                                   [WORD_TIME] = row->time};
    struct profile_entry entry = {.site = stack->sampled, .stack = *stack_id, .tally = row->tally};
    TRY_ALLOC(tuples_intern(&worker->contexts, words, &entry.context) &&
              VEC_PUSH(&worker->counts.entries, entry));
    return NULL;
}

struct error *profile_add_sums(struct profile *profile, struct session *session,
                               const struct sums *sums)
{
    TRY(sums_check_options(&profile->options));
    AUTO(collector) struct collector *collector = NULL;
    AUTO(vec) u32_vec stack_ids = {0};
    TRY(profile_index_build_ids(profile));
    TRY(collector_new(profile, session, &collector));
    TRY_ALLOC(VEC_RESIZE(&stack_ids, sums->stacks.count) &&
              stack_table_reserve(&collector->workers->counts.stacks, 0, 0));
    VEC_EACH (row, &sums->rows)
        TRY(count_row(collector, sums, row, &stack_ids.items[row->stack]));
    return collector_drain(collector);
}
