/* The source lines and inlined functions of a profile's sites. */
#include "analysis/profile/index.h"
#include "base/sort.h"
#include "base/workers.h"
#include "machine/source.h"

enum { LEAST_SITES_PER_TASK = 128, TASKS_PER_WORKER = 8 };

/* Sites in order of module and address, so that tasks seldom wait for the same compilation unit. */
struct source_job {
    struct profile *profile;
    VEC(struct keyed) sites;
    u32_vec first_sites; /* one of each module */
    size_t task_size;
    bool with_inlines;
};

static bool starts_module(const struct source_job *job, const struct keyed *site)
{
    return site == job->sites.items || pair_high(site->key) != pair_high(site[-1].key);
}

static struct error *find_source(const struct source_job *job, size_t index)
{
    struct profile_site *site = &job->profile->sites.items[index];
    if (job->with_inlines)
        return location_source(site->location, &(const struct source_frames *){NULL});
    struct source_frame innermost;
    TRY(location_line(site->location, &innermost));
    site->frame.file = innermost.file;
    site->frame.line = innermost.line;
    return NULL;
}

static struct error *find_sources(void *context, UNUSED unsigned worker, size_t task)
{
    const struct source_job *job = context;
    /* Opening a module's DWARF may take longer than all else, so those start first. */
    if (task < job->first_sites.count)
        return find_source(job, job->first_sites.items[task]);
    size_t start = (task - job->first_sites.count) * job->task_size;
    for (size_t i = start; i < MIN(start + job->task_size, job->sites.count); i++)
        if (!starts_module(job, &job->sites.items[i]))
            TRY(find_source(job, job->sites.items[i].value));
    return NULL;
}

static struct error *attach_source(struct profile *profile, struct profile_site *site)
{
    const struct source_frames *source = NULL;
    TRY(location_source(site->location, &source));
    if (!source->count)
        return NULL;
    uint32_t count = source->count - 1;
    site->frame.file = source->items[count].file;
    site->frame.line = source->items[count].line;
    if (!count)
        return NULL;
    struct profile_frame *inlined = arena_array(&profile->index->arena, count, sizeof *inlined);
    TRY_ALLOC(inlined);
    for (uint32_t i = 0; i < count; i++) {
        const struct source_frame *frame = &source->items[i];
        struct profile_function key = {.kind = FRAME_INLINED,
                                       .in_kernel = site->frame.function->in_kernel,
                                       .module = site->frame.function->module,
                                       .text = frame->function ? frame->function : "??"};
        if (reason_is_doubt(site->location->reason)) {
            key.reason = site->location->reason;
            TRY_ALLOC(key.text = arena_printf(&profile->index->arena, "%s" DOUBT_FORMAT, key.text,
                                              reason_name(key.reason)));
        }
        inlined[i] =
            (struct profile_frame){profile_intern_function(profile, key), frame->file, frame->line};
        TRY_ALLOC(inlined[i].function);
    }
    site->inlined = inlined;
    site->inlined_count = count;
    return NULL;
}

static struct error *add_sources(struct source_job *job)
{
    struct profile *profile = job->profile;
    struct profile_index *index = profile->index;
    size_t first = job->with_inlines ? index->sites_with_sources : index->sites_with_lines;
    for (size_t i = first; i < profile->sites.count; i++) {
        const struct location *at = profile->sites.items[i].location;
        if (at && at->module->kind != MODULE_UNKNOWN)
            TRY_ALLOC(VEC_PUSH(
                &job->sites, (struct keyed){pack_pair(at->module->id, (uint32_t)at->address), i}));
    }
    TRY_ALLOC(sort_keyed(job->sites.items, job->sites.count));
    VEC_EACH (site, &job->sites)
        if (starts_module(job, site))
            TRY_ALLOC(VEC_PUSH(&job->first_sites, (uint32_t)site->value));
    job->task_size =
        MAX(job->sites.count / profile->workers / TASKS_PER_WORKER, LEAST_SITES_PER_TASK);
    TRY(workers_run(profile->workers,
                    job->first_sites.count + howmany(job->sites.count, job->task_size),
                    find_sources, job));
    index->sites_with_lines = profile->sites.count;
    if (!job->with_inlines)
        return NULL;
    VEC_EACH (site, &job->sites)
        TRY(attach_source(profile, &profile->sites.items[site->value]));
    index->sites_with_sources = profile->sites.count;
    return NULL;
}

static void source_job_cleanup(struct source_job *job)
{
    vec_cleanup(&job->sites);
    vec_cleanup(&job->first_sites);
}

struct error *profile_add_sources(struct profile *profile)
{
    AUTO(source_job) struct source_job job = {profile, .with_inlines = true};
    return add_sources(&job);
}

struct error *profile_add_lines(struct profile *profile)
{
    AUTO(source_job) struct source_job job = {profile};
    return add_sources(&job);
}
