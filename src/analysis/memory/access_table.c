#include "analysis/memory/access_table.h"

#include "analysis/memory/memory_keys.h"
#include "analysis/profile/counting.h"
#include "analysis/report/code_keys.h"
#include "analysis/report/rows.h"
#include "base/workers.h"
#include "perfdata/data_source.h"

/* The parts of a sample that repeat, each as a tuple of words. */
enum part { PART_CIRCUMSTANCE, PART_COST, PART_NAME, PARTS };
enum { WORD_KIND, WORD_SOURCE, WORD_FUNCTION, WORD_PLACE, WORD_DATA_MODULE, CIRCUMSTANCE_WORDS };
enum { COST_WORDS = 2, NAME_WORDS = 1 };
/* The low half of WORD_KIND; the event is in the high half. */
enum { DATA_IS_BARE = 1, DATA_IN_KERNEL = 2, CODE_IN_KERNEL = 4 };

/* One worker's. */
struct reader {
    struct tuples parts[PARTS];
    u32_vec ranks[PARTS];      /* for each tuple, the index of what it describes in the table */
    VEC(struct keyed) samples; /* the data, and the pair of cost and circumstance */
    VEC(struct tally) refused; /* by the filter, for each event */
    struct unnamed_share unnamed;
    struct memory_summary summary;
};

struct reading {
    struct access_table *table;
    struct filter *filter;
    struct reader *readers;
    unsigned count;
    struct output text;
};

static void reading_cleanup(struct reading *reading)
{
    for (unsigned i = 0; reading->readers && i < reading->count; i++) {
        for (unsigned part = 0; part < PARTS; part++) {
            tuples_cleanup(&reading->readers[i].parts[part]);
            vec_cleanup(&reading->readers[i].ranks[part]);
        }
        vec_cleanup(&reading->readers[i].samples);
        vec_cleanup(&reading->readers[i].refused);
        memory_summary_cleanup(&reading->readers[i].summary);
    }
    free(reading->readers);
    filter_free(reading->filter);
    output_cleanup(&reading->text);
}

static struct error *read_sample(struct reader *reader, const struct hit *hit)
{
    const struct location *code = hit->location;
    struct data_symbol data;
    TRY(hit_data_symbol(hit, &data));
    uint32_t kind = (data.is_bare ? DATA_IS_BARE : 0) | (data.in_kernel ? DATA_IN_KERNEL : 0) |
                    (code->in_kernel ? CODE_IN_KERNEL : 0);
    const uint64_t circumstance[CIRCUMSTANCE_WORDS] = {
        [WORD_KIND] = pack_pair(hit->sample.event->index, kind),
        [WORD_SOURCE] = hit->sample.data_source,
        [WORD_FUNCTION] = (uintptr_t)code->function,
        [WORD_PLACE] = code->function ? 0 : (uintptr_t)code,
        [WORD_DATA_MODULE] = (uintptr_t)data.module};
    const uint64_t cost[COST_WORDS] = {hit->sample.weight, hit->sample.instruction_latency};
    uint32_t ids[PARTS] = {0};
    TRY_ALLOC(
        tuples_intern(&reader->parts[PART_CIRCUMSTANCE], circumstance, &ids[PART_CIRCUMSTANCE]) &&
        tuples_intern(&reader->parts[PART_COST], cost, &ids[PART_COST]) &&
        (data.is_bare || tuples_intern(&reader->parts[PART_NAME], &data.value, &ids[PART_NAME])));
    TRY_ALLOC(VEC_PUSH(&reader->samples,
                       (struct keyed){data.is_bare ? data.value : ids[PART_NAME],
                                      pack_pair(ids[PART_COST], ids[PART_CIRCUMSTANCE])}));
    reader->unnamed.samples++;
    reader->unnamed.unnamed += !code->function || code->function->source == SOURCE_UNWIND_ENTRY;
    return memory_summary_add(&reader->summary, hit);
}

static struct error *read_if_chosen(void *context, const struct hit *hit)
{
    const struct reading *reading = context;
    struct reader *reader = &reading->readers[hit->worker];
    if (filter_takes(reading->filter, hit))
        return read_sample(reader, hit);
    if (!filter_takes_moment(reading->filter, &hit->sample))
        return NULL;
    struct tally *refused = VEC_SLOT(&reader->refused, hit->sample.event->index);
    TRY_ALLOC(refused);
    tally_add(refused, (struct tally){1, MAX(hit->sample.weight, 1)});
    return NULL;
}

/* A tuple of one reader, described. */
struct description {
    union {
        struct circumstance circumstance;
        struct access_cost cost;
        const char *name;
    };
    uint32_t *rank;
};

static bool take_text(struct reading *reading, const char **out)
{
    const char *text = output_text(&reading->text);
    reading->text.size = 0;
    return text && (*out = intern(&reading->table->texts, text));
}

static struct error *describe_circumstance(struct reading *reading, const uint64_t *words,
                                           struct description *out)
{
    static const struct {
        enum access_cell cell;
        enum data_source_part part;
    } sources[] = {{CELL_LEVEL, DATA_SOURCE_LEVEL},
                   {CELL_SNOOP, DATA_SOURCE_SNOOP},
                   {CELL_TLB, DATA_SOURCE_TLB},
                   {CELL_LOCKED, DATA_SOURCE_LOCK},
                   {CELL_BLOCKED, DATA_SOURCE_BLOCKED}};
    const struct function *function = (const void *)(uintptr_t)words[WORD_FUNCTION];
    const struct location *code = (const void *)(uintptr_t)words[WORD_PLACE];
    const struct module *data = (const void *)(uintptr_t)words[WORD_DATA_MODULE];
    struct circumstance *circumstance = &out->circumstance;
    *circumstance = (struct circumstance){.function_start = function ? function->start : 0,
                                          .event = pair_high(words[WORD_KIND]),
                                          .data_is_bare = words[WORD_KIND] & DATA_IS_BARE,
                                          .data_in_kernel = words[WORD_KIND] & DATA_IN_KERNEL};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        char text[DATA_SOURCE_TEXT_SIZE];
        data_source_part_text(words[WORD_SOURCE], sources[i].part, text);
        TRY_ALLOC(circumstance->cells[sources[i].cell] = intern(&reading->table->texts, text));
    }
    output_string(&reading->text, privilege_mark(words[WORD_KIND] & CODE_IN_KERNEL));
    if (function)
        output_string(&reading->text, function_name(function));
    else
        location_describe(code, &reading->text);
    TRY_ALLOC(take_text(reading, &circumstance->cells[CELL_SYMBOL]));
    circumstance->cells[CELL_OBJECT] = (function ? function->module : code->module)->name;
    circumstance->cells[CELL_DATA_OBJECT] = data ? data->name : "[unknown]";
    return NULL;
}

static struct error *describe_cost(UNUSED struct reading *reading, const uint64_t *words,
                                   struct description *out)
{
    out->cost = (struct access_cost){words[0], words[1]};
    return NULL;
}

static struct error *describe_name(struct reading *reading, const uint64_t *words,
                                   struct description *out)
{
    TRY(memory_key_find("symbol_daddr")->describe(NULL, words[0], &reading->text));
    TRY_ALLOC(take_text(reading, &out->name));
    return NULL;
}

static int compare_circumstances(const void *first, const void *second)
{
    const struct circumstance *a = first, *b = second;
    int order = COMPARE(a->event, b->event);
    for (unsigned i = 0; !order && i < ACCESS_CELLS; i++)
        order = a->cells[i] == b->cells[i] ? 0 : strcmp(a->cells[i], b->cells[i]);
    order = order ? order : COMPARE(a->function_start, b->function_start);
    order = order ? order : COMPARE(a->data_is_bare, b->data_is_bare);
    return order ? order : COMPARE(a->data_in_kernel, b->data_in_kernel);
}

static int compare_costs(const void *first, const void *second)
{
    const struct access_cost *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight)
                                  : COMPARE(a->instruction_latency, b->instruction_latency);
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static const struct {
    size_t words;
    struct error *(*describe)(struct reading *reading, const uint64_t *words,
                              struct description *out);
    int (*compare)(const void *first, const void *second);
} part_types[PARTS] = {
    [PART_CIRCUMSTANCE] = {CIRCUMSTANCE_WORDS, describe_circumstance, compare_circumstances},
    [PART_COST] = {COST_WORDS, describe_cost, compare_costs},
    [PART_NAME] = {NAME_WORDS, describe_name, compare_names},
};

static bool keep(struct access_table *table, enum part part, const struct description *description)
{
    return part == PART_CIRCUMSTANCE ? VEC_PUSH(&table->circumstances, description->circumstance)
           : part == PART_COST       ? VEC_PUSH(&table->costs, description->cost)
                                     : VEC_PUSH(&table->names, description->name);
}

/* Numbers one part by its descriptions, so that no number depends on the workers. */
static struct error *rank_part(struct reading *reading, enum part part)
{
    AUTO(vec) VEC(struct description) all = {0};
    for (unsigned i = 0; i < reading->count; i++) {
        struct reader *reader = &reading->readers[i];
        TRY_ALLOC(VEC_RESIZE(&reader->ranks[part], reader->parts[part].count));
        for (uint32_t id = 0; id < reader->parts[part].count; id++) {
            TRY_ALLOC(VEC_PUSH(&all, (struct description){.rank = &reader->ranks[part].items[id]}));
            /* cppcheck-suppress returnDanglingLifetime ; only an error is returned */
            TRY(part_types[part].describe(reading, tuples_at(&reader->parts[part], id),
                                          &VEC_LAST(&all)));
        }
    }
    VEC_SORT(&all, part_types[part].compare);
    uint32_t kept = 0;
    VEC_EACH (description, &all) {
        if (!kept || part_types[part].compare(description - 1, description) != 0) {
            TRY_ALLOC(keep(reading->table, part, description));
            kept++;
        }
        *description->rank = kept - 1;
    }
    return NULL;
}

/* Leaves all samples with the first reader, as (cost and circumstance, data), in that order. */
static struct error *sort_samples(struct reading *reading)
{
    struct reader *first = &reading->readers[0];
    for (unsigned i = 0; i < reading->count; i++) {
        struct reader *reader = &reading->readers[i];
        VEC_EACH (sample, &reader->samples) {
            uint32_t circumstance = reader->ranks[PART_CIRCUMSTANCE].items[pair_low(sample->value)];
            uint32_t cost = reader->ranks[PART_COST].items[pair_high(sample->value)];
            sample->value = pack_pair(cost, circumstance);
            if (!reading->table->circumstances.items[circumstance].data_is_bare)
                sample->key = reader->ranks[PART_NAME].items[sample->key];
        }
        if (reader == first)
            continue;
        TRY_ALLOC(VEC_APPEND(&first->samples, reader->samples.items, reader->samples.count));
        vec_cleanup(&reader->samples);
    }
    TRY_ALLOC(sort_keyed(first->samples.items, first->samples.count));
    VEC_EACH (sample, &first->samples)
        *sample = (struct keyed){sample->value, sample->key};
    TRY_ALLOC(sort_keyed(first->samples.items, first->samples.count));
    return NULL;
}

static struct error *make_rows(struct reader *all, struct access_table *table)
{
    TRY_ALLOC(VEC_RESERVE(&table->rows, all->samples.count));
    VEC_EACH (sample, &all->samples) {
        if (!table->rows.count || memcmp(sample - 1, sample, sizeof *sample) != 0)
            table->rows.items[table->rows.count++] =
                (struct access_row){sample->value, pair_low(sample->key), pair_high(sample->key)};
        VEC_LAST(&table->rows).samples++;
    }
    vec_cleanup(&all->samples);
    return NULL;
}

static struct error *order_rows(struct access_table *table, double percent_limit)
{
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct access_row *row = &table->rows.items[i];
        struct access_event *event =
            &table->events.items[table->circumstances.items[row->circumstance].event];
        uint64_t weight = access_row_weight(table, row);
        tally_add(&event->total, (struct tally){row->samples, weight});
        TRY_ALLOC(VEC_PUSH(&event->rows, (struct keyed){~weight, i}));
    }
    VEC_EACH (event, &table->events) {
        TRY_ALLOC(sort_keyed(event->rows.items, event->rows.count));
        while (event->rows.count &&
               percent_of(~VEC_LAST(&event->rows).key, event->total.period) < percent_limit)
            event->rows.count--;
    }
    return NULL;
}

static struct error *merge_totals(const struct reading *reading, struct access_table *table)
{
    for (unsigned i = 0; i < reading->count; i++) {
        for (size_t event = 0; event < reading->readers[i].refused.count; event++)
            tally_add(&table->events.items[event].total, reading->readers[i].refused.items[event]);
        table->unnamed.samples += reading->readers[i].unnamed.samples;
        table->unnamed.unnamed += reading->readers[i].unnamed.unnamed;
        TRY(memory_summary_merge(&table->summary, &reading->readers[i].summary));
    }
    memory_summary_finish(&table->summary);
    return NULL;
}

struct error *access_table_read(struct session *session, const struct filter_spec *filter,
                                double percent_limit, struct access_table *table)
{
    AUTO(reading) struct reading reading = {table, .count = session_workers(session)};
    TRY_ALLOC(reading.readers = calloc(reading.count, sizeof *reading.readers));
    for (unsigned i = 0; i < reading.count; i++)
        for (unsigned part = 0; part < PARTS; part++)
            reading.readers[i].parts[part].width = part_types[part].words;
    TRY(filter_new(filter, session, &reading.filter));
    TRY(session_scan(session, GRAIN_ADDRESS, read_if_chosen, &reading));
    VEC_EACH (event, &recording_header(session_recording(session))->events)
        TRY_ALLOC(VEC_PUSH(&table->events, (struct access_event){*event}));
    TRY(merge_totals(&reading, table));
    for (unsigned part = 0; part < PARTS; part++)
        TRY(rank_part(&reading, part));
    TRY(sort_samples(&reading));
    TRY(make_rows(&reading.readers[0], table));
    return order_rows(table, percent_limit);
}

void access_table_cleanup(struct access_table *table)
{
    VEC_EACH (event, &table->events)
        vec_cleanup(&event->rows);
    vec_cleanup(&table->events);
    vec_cleanup(&table->rows);
    vec_cleanup(&table->circumstances);
    vec_cleanup(&table->costs);
    vec_cleanup(&table->names);
    memory_summary_cleanup(&table->summary);
    interner_cleanup(&table->texts);
}
