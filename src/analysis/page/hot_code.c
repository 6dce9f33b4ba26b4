#include "analysis/page/hot_code.h"

#include "analysis/profile/event_traits.h"
#include "base/sort.h"

enum { FUNCTIONS_PER_EVENT = 30, LONGEST_WHOLE_LISTING = 400, NEAR_INSTRUCTIONS = 6 };

struct finder {
    const struct paths *paths;
    struct hot_code *code;
    struct listing_options options;
    struct table frame_of_symbol; /* The values are frames plus 1. */
    u32_vec listed_as;            /* For each function, 1 + its index among the hot ones, or 0. */
    uint32_t shown_count;
};

static void finder_cleanup(struct finder *finder)
{
    table_cleanup(&finder->frame_of_symbol);
    vec_cleanup(&finder->listed_as);
}

/* Waits and allocations are always sampled at the same few instructions. */
static bool tells_of_code(const struct profile_event *event)
{
    return event->total.samples && !event_measures_amounts(event->event);
}

static struct error *read_by_address(const struct profile *profile, struct profile **out)
{
    struct profile_options options = profile->options;
    options.stacks = options.whole_functions = false;
    TRY(profile_new(&options, out));
    TRY(profile_add(*out, profile->sessions.items, profile->sessions.count));
    return profile_order(*out);
}

static bool is_sampled(const struct listing *listing, size_t index)
{
    for (uint32_t column = 0; column < listing->event_count; column++)
        if (listing->instructions.items[index].tallies[column].samples)
            return true;
    return false;
}

static struct error *choose_instructions(struct hot_function *function)
{
    size_t count = function->listing.instructions.count;
    size_t reach = count > LONGEST_WHOLE_LISTING ? NEAR_INSTRUCTIONS : count;
    for (size_t i = 0, next = 0; i < count; i++)
        if (is_sampled(&function->listing, i))
            for (next = MAX(next, i - MIN(i, reach)); next < MIN(i + reach + 1, count); next++)
                TRY_ALLOC(VEC_PUSH(&function->shown, (uint32_t)next));
    return NULL;
}

static struct error *add_function(struct finder *finder, const struct profile_function *function)
{
    struct hot_code *code = finder->code;
    uint64_t frame =
        function->symbol ? table_get(&finder->frame_of_symbol, (uintptr_t)function->symbol) : 0;
    if (!frame || finder->listed_as.items[function->id])
        return NULL;
    TRY_ALLOC(VEC_PUSH(&code->functions, (struct hot_function){.frame = (uint32_t)frame - 1,
                                                               .first = finder->shown_count}));
    finder->listed_as.items[function->id] = (uint32_t)code->functions.count;
    struct hot_function *hot = &VEC_LAST(&code->functions);
    hot->problem = listing_build(code->by_address, function, &finder->options, &hot->listing);
    if (hot->problem)
        return hot->problem->kind == ERROR_NO_MEMORY ? TAKE(hot->problem) : NULL;
    TRY(choose_instructions(hot));
    finder->shown_count += (uint32_t)hot->shown.count;
    return NULL;
}

static struct error *add_functions(struct finder *finder)
{
    const struct profile *profile = finder->code->by_address;
    AUTO(vec) function_tally_vec hottest = {0};
    TRY_ALLOC(VEC_RESIZE(&finder->listed_as, profile->functions.count));
    for (uint32_t event = 0; event < finder->options.event_count; event++) {
        if (!tells_of_code(&profile->events.items[event]))
            continue;
        TRY(listing_functions(profile, &(struct listing_options){event, 1}, &hottest));
        for (size_t i = 0; i < MIN(hottest.count, FUNCTIONS_PER_EVENT); i++)
            TRY(add_function(finder, hottest.items[i].function));
    }
    return NULL;
}

/* Returns how many of the shown instructions start at or before the address. */
static size_t count_shown_until(const struct hot_function *function, uint64_t address)
{
    const struct listing *listing = &function->listing;
    size_t count = count_at_or_below(listing->instructions.items, listing->instructions.count,
                                     sizeof *listing->instructions.items, address);
    size_t low = 0;
    for (size_t high = function->shown.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (function->shown.items[middle] < count)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct error *add_samples(struct finder *finder)
{
    const struct profile *profile = finder->code->by_address;
    VEC_EACH (entry, &profile->entries) {
        const struct profile_site *site = &profile->sites.items[entry->site];
        uint32_t listed_as = finder->listed_as.items[site->frame.function->id];
        uint32_t event = profile->contexts.items[entry->context].event;
        if (!listed_as || event >= finder->options.event_count ||
            !tells_of_code(&profile->events.items[event]))
            continue;
        const struct hot_function *function = &finder->code->functions.items[listed_as - 1];
        uint64_t address =
            function->listing.function->start + location_offset_in_function(site->location);
        size_t count = count_shown_until(function, address);
        struct code_sample sample = {entry->context, function->first + (uint32_t)count - 1,
                                     entry->tally.period};
        TRY_ALLOC(!count || VEC_PUSH(&finder->code->samples, sample));
    }
    return NULL;
}

struct error *hot_code_find(const struct paths *paths, struct listing_options options,
                            struct hot_code *code)
{
    const struct profile *profile = paths->profile;
    options.first_event = 0;
    options.event_count = (uint32_t)MIN(profile->events.count, LISTING_EVENTS_MAX);
    AUTO(finder) struct finder finder = {paths, code, options};
    TRY(read_by_address(profile, &code->by_address));
    /* Ordered profiles of the same samples have the same contexts, unless a file has changed. */
    if (code->by_address->contexts.count != profile->contexts.count)
        return NULL;
    VEC_EACH (function, &profile->functions)
        if ((*function)->symbol)
            TRY_ALLOC(table_put(&finder.frame_of_symbol, (uintptr_t)(*function)->symbol,
                                paths->frames.of_function.items[(*function)->id] + 1));
    TRY(add_functions(&finder));
    return add_samples(&finder);
}

void hot_code_cleanup(struct hot_code *code)
{
    VEC_EACH (function, &code->functions) {
        listing_cleanup(&function->listing);
        error_free(function->problem);
        vec_cleanup(&function->shown);
    }
    vec_cleanup(&code->functions);
    vec_cleanup(&code->samples);
    profile_free(TAKE(code->by_address));
}
