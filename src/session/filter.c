#include "session/filter.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/workers.h"
#include "machine/aliases.h"
#include "session/ranges.h"

enum { NAME_FILE_LIMIT = 64 << 20 };
static const char FILE_SCHEME[] = "file://";
static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

enum verdict { VERDICT_UNKNOWN, VERDICT_TAKEN, VERDICT_REFUSED };

/* Sorted. Empty takes everything. */
typedef string_vec name_list;

struct filter {
    struct arena arena;
    name_list comms, dsos, symbols;
    range_vec pids, tids, cpus, times;
    /* By id, so that names are compared once for each location and not for each sample. */
    struct {
        byte_vec comms, locations;
    } verdicts[WORKERS_MAX];
};

static struct error *add_name(struct filter *filter, name_list *list, const char *text, size_t size)
{
    if (!size)
        return NULL;
    const char *name = arena_text(&filter->arena, text, size);
    TRY_ALLOC(name && VEC_PUSH(list, name));
    return NULL;
}

static struct error *add_names_in_file(struct filter *filter, name_list *list, const char *path)
{
    AUTO(vec) byte_vec contents = {0};
    TRY(file_read(path, NAME_FILE_LIMIT, &contents));
    size_t before = list->count;
    const char *line = (const char *)contents.items;
    if (line && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        line += strlen(BYTE_ORDER_MARK);
    while (line && *line) {
        size_t size = strcspn(line, "\r\n");
        size_t start = strspn(line, " \t");
        size_t end = size;
        while (end > start && strchr(" \t", line[end - 1]))
            end--;
        /* A thread's name may really begin or end with a blank. */
        TRY(add_name(filter, list, line, end > start && end - start < size ? size : 0));
        TRY(add_name(filter, list, line + start, end - start));
        line += size + (line[size] != 0);
    }
    return list->count > before ? NULL : error_new(ERROR_USAGE, "%s lists no names", path);
}

/* A comma between brackets is part of a C++ name. The brackets of `operator<` never close. */
static size_t name_length(const char *text)
{
    int depth = 0;
    size_t size = 0;
    for (; text[size] && (text[size] != ',' || depth > 0); size++)
        depth += !!strchr("<(", text[size]) - !!strchr(">)", text[size]);
    return depth > 0 ? strcspn(text, ",") : size;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct error *parse_names(struct filter *filter, const char *text, name_list *list)
{
    while (text && *text) {
        size_t size = name_length(text);
        if (strncmp(text, FILE_SCHEME, strlen(FILE_SCHEME)) != 0) {
            TRY(add_name(filter, list, text, size));
        } else {
            const char *url = arena_text(&filter->arena, text, size);
            TRY_ALLOC(url);
            TRY(add_names_in_file(filter, list, url + strlen(FILE_SCHEME)));
        }
        text += size + (text[size] != 0);
    }
    VEC_SORT(list, compare_names);
    return NULL;
}

static bool lists(const name_list *list, const char *name)
{
    return !list->count || bsearch(&name, list->items, list->count, sizeof name, compare_names);
}

static struct error *require_cpus(const struct recording_header *header)
{
    for (size_t i = 0; i < header->events.count; i++)
        if (header->events.items[i]->attr.sample_type & PERF_SAMPLE_CPU)
            return NULL;
    return error_new(ERROR_USAGE,
                     "--cpu: the samples do not say which CPU they are from; record with "
                     "--sample-cpu");
}

struct error *filter_new(const struct filter_spec *spec, const struct session *session,
                         struct filter **out)
{
    *out = NULL;
    if (!memcmp(spec, &(struct filter_spec){0}, sizeof *spec))
        return NULL;
    AUTO(filter) struct filter *filter = calloc(1, sizeof *filter);
    TRY_ALLOC(filter);
    TRY(parse_names(filter, spec->comms, &filter->comms));
    TRY(parse_names(filter, spec->dsos, &filter->dsos));
    TRY(parse_names(filter, spec->symbols, &filter->symbols));
    TRY(ranges_parse_numbers("--pid", spec->pids, &filter->pids));
    TRY(ranges_parse_numbers("--tid", spec->tids, &filter->tids));
    TRY(ranges_parse_numbers("--cpu", spec->cpus, &filter->cpus));
    const struct session_totals *totals = session_totals(session);
    TRY(ranges_parse_times(spec->time, (struct range){totals->first_time, totals->last_time},
                           &filter->times));
    if (filter->cpus.count)
        TRY(require_cpus(recording_header(session_recording(session))));
    *out = TAKE(filter);
    return NULL;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        vec_cleanup(&filter->verdicts[i].comms);
        vec_cleanup(&filter->verdicts[i].locations);
    }
    vec_cleanup(&filter->comms);
    vec_cleanup(&filter->dsos);
    vec_cleanup(&filter->symbols);
    vec_cleanup(&filter->pids);
    vec_cleanup(&filter->tids);
    vec_cleanup(&filter->cpus);
    vec_cleanup(&filter->times);
    arena_cleanup(&filter->arena);
    free(filter);
}

bool filter_takes_time(const struct filter *filter, uint64_t time)
{
    return !filter || ranges_allow(&filter->times, time);
}

uint64_t filter_time_within(const struct filter *filter, struct span times)
{
    return filter && filter->times.count ? ranges_overlap(&filter->times, times.from, times.until)
                                         : times.until - times.from;
}

bool filter_takes_cpu(const struct filter *filter, int32_t cpu)
{
    return !filter || ranges_allow(&filter->cpus, (uint64_t)cpu);
}

bool filter_takes_part_of(const struct filter *filter, struct span times)
{
    if (!filter || !filter->times.count)
        return true;
    VEC_EACH (range, &filter->times)
        if (times.from <= range->last && times.until > range->first)
            return true;
    return false;
}

uint64_t filter_last_time(const struct filter *filter)
{
    if (!filter || !filter->times.count)
        return UINT64_MAX;
    uint64_t last = 0;
    VEC_EACH (range, &filter->times)
        last = MAX(last, range->last);
    return last;
}

bool filter_takes_moment(const struct filter *filter, const struct sample *sample)
{
    return !filter || (ranges_allow(&filter->times, sample->time) &&
                       ranges_allow(&filter->cpus, (uint64_t)sample->cpu));
}

static enum verdict recall(const byte_vec *verdicts, uint32_t id)
{
    return id < verdicts->count ? verdicts->items[id] : VERDICT_UNKNOWN;
}

/* Without memory for the verdict, it is only worked out again. */
static bool remember(byte_vec *verdicts, uint32_t id, bool taken)
{
    if (id < verdicts->count || VEC_RESIZE(verdicts, (size_t)id + 1))
        verdicts->items[id] = taken ? VERDICT_TAKEN : VERDICT_REFUSED;
    return taken;
}

bool filter_takes_thread(struct filter *filter, const struct hit *hit)
{
    if (!filter)
        return true;
    if (!ranges_allow(&filter->pids, (uint64_t)hit->sample.pid) ||
        !ranges_allow(&filter->tids, (uint64_t)hit->sample.tid))
        return false;
    if (!filter->comms.count)
        return true;
    byte_vec *verdicts = &filter->verdicts[hit->worker].comms;
    uint32_t id = interned_id(hit->task.comm);
    enum verdict verdict = recall(verdicts, id);
    return verdict ? verdict == VERDICT_TAKEN
                   : remember(verdicts, id, lists(&filter->comms, hit->task.comm));
}

static bool is_listed_name(const void *list, const char *name)
{
    return lists(list, name);
}

static bool location_is_listed(const struct filter *filter, const struct location *location)
{
    const struct module *module = location->module;
    const struct function *function = location->function;
    if (!lists(&filter->dsos, module->name) && !lists(&filter->dsos, module->path))
        return false;
    return !filter->symbols.count ||
           (function && function_has_name(function, is_listed_name, &filter->symbols));
}

bool filter_reads_locations(const struct filter *filter)
{
    return filter && (filter->dsos.count || filter->symbols.count);
}

bool filter_takes_location(struct filter *filter, unsigned worker, const struct location *location)
{
    if (!filter_reads_locations(filter))
        return true;
    byte_vec *verdicts = &filter->verdicts[worker].locations;
    enum verdict verdict = recall(verdicts, location->id);
    return verdict ? verdict == VERDICT_TAKEN
                   : remember(verdicts, location->id, location_is_listed(filter, location));
}
