#include "session/ranges.h"

#include "base/clock.h"
#include "base/output.h"

#include <ctype.h>

static const double WHOLE_PERCENT = 100;

bool ranges_contain(const range_vec *ranges, uint64_t value)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (value >= ranges->items[i].first && value <= ranges->items[i].last)
            return true;
    return false;
}

uint64_t ranges_overlap(const range_vec *ranges, uint64_t start, uint64_t end)
{
    uint64_t sum = 0;
    VEC_EACH (range, ranges)
        if (range->first < end && range->last >= start)
            sum += MIN(range->last, end - 1) + 1 - MAX(range->first, start);
    return sum;
}

static bool take_char(const char **text, char wanted)
{
    bool found = **text == wanted;
    *text += found;
    return found;
}

static bool take_number(const char **text, uint64_t *value)
{
    const char *start = *text;
    for (*value = 0; isdigit((unsigned char)**text); ++*text)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return false;
    return *text > start;
}

/* A decimal fraction times `unit`. A double would lose the nanoseconds of a long uptime. */
static bool take_scaled(const char **text, uint64_t unit, uint64_t *value)
{
    if (!take_number(text, value) || __builtin_mul_overflow(*value, unit, value))
        return false;
    if (take_char(text, '.'))
        for (; isdigit((unsigned char)**text); ++*text) {
            unit /= 10;
            if (!unit || __builtin_add_overflow(*value, unit * (uint64_t)(**text - '0'), value))
                return false;
        }
    return true;
}

static bool take_number_range(const char **text, struct range *range)
{
    if (!take_number(text, &range->first))
        return false;
    range->last = range->first;
    return !take_char(text, '-') ||
           (take_number(text, &range->last) && range->first <= range->last);
}

struct error *ranges_parse_numbers(const char *option, const char *text, range_vec *out)
{
    for (const char *at = text; at; at = take_char(&at, ',') ? at : NULL) {
        struct range range;
        if (!take_number_range(&at, &range) || (*at && *at != ','))
            return error_new(ERROR_USAGE, "%s takes numbers such as 1,4-7, not '%s'", option, text);
        TRY_ALLOC(VEC_PUSH(out, range));
    }
    return NULL;
}

static bool take_seconds_range(const char **text, struct range whole, struct range *range)
{
    *range = (struct range){0, UINT64_MAX};
    bool first_is_offset = take_char(text, '+');
    if ((first_is_offset || **text != ',') && !take_scaled(text, NS_PER_SECOND, &range->first))
        return false;
    bool has_last = take_char(text, ',') && **text && **text != ' ';
    bool last_is_offset = has_last && take_char(text, '+');
    if (has_last && !take_scaled(text, NS_PER_SECOND, &range->last))
        return false;
    /* As times since boot, these would choose nothing. */
    bool is_early = range->last < whole.first && range->first < whole.first;
    if ((first_is_offset || is_early) &&
        __builtin_add_overflow(range->first, whole.first, &range->first))
        return false;
    if ((last_is_offset || is_early) &&
        __builtin_add_overflow(range->last, whole.first, &range->last))
        return false;
    return range->first <= range->last;
}

static bool take_percent(const char **text, double *percent)
{
    uint64_t scaled = 0;
    bool valid = take_scaled(text, NS_PER_SECOND, &scaled) && take_char(text, '%');
    *percent = (double)scaled / (double)NS_PER_SECOND;
    return valid;
}

static uint64_t time_at(struct range whole, double percent)
{
    if (percent >= WHOLE_PERCENT)
        return whole.last;
    return whole.first + (uint64_t)((double)(whole.last - whole.first) * percent / WHOLE_PERCENT);
}

static bool take_percent_range(const char **text, struct range whole, struct range *range)
{
    double from = 0;
    double to = 0;
    uint64_t slice = 1;
    if (!take_percent(text, &to))
        return false;
    if (take_char(text, '-')) {
        from = to;
        if (!take_percent(text, &to))
            return false;
    } else {
        if (take_char(text, '/') && (!take_number(text, &slice) || !slice))
            return false;
        from = to * (double)(slice - 1);
        to *= (double)slice;
    }
    *range = (struct range){time_at(whole, from), time_at(whole, to)};
    /* Neighbouring slices share no sample. */
    range->last -= to < WHOLE_PERCENT && range->last > range->first;
    return from <= to && to <= WHOLE_PERCENT;
}

static int compare_ranges(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return COMPARE(a->first, b->first);
}

static void join_overlaps(range_vec *ranges)
{
    VEC_SORT(ranges, compare_ranges);
    size_t kept = 0;
    VEC_EACH (range, ranges) {
        if (kept && range->first <= ranges->items[kept - 1].last)
            ranges->items[kept - 1].last = MAX(ranges->items[kept - 1].last, range->last);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

static struct error *refuse_times(const char *text, const char *fault, struct range whole)
{
    const double second = NS_PER_SECOND;
    if (!whole.last)
        return error_new(ERROR_USAGE, "--time '%s' %s", text, fault);
    return error_new(ERROR_USAGE,
                     "--time '%s' %s.\nThe recording covers %.6f,%.6f, which from its start is "
                     "+0,+%.6f",
                     text, fault, (double)whole.first / second, (double)whole.last / second,
                     (double)(whole.last - whole.first) / second);
}

struct error *ranges_parse_times(const char *text, struct range whole, range_vec *out)
{
    if (!text)
        return NULL;
    bool in_percent = strchr(text, '%');
    if (!whole.last && strpbrk(text, "%+"))
        return error_new(ERROR_USAGE, "--time: the recording has no times to %s",
                         in_percent ? "take a share of" : "count from");
    for (const char *at = text; *at; at += strspn(at, in_percent ? ", " : " ")) {
        struct range range;
        bool valid = in_percent ? take_percent_range(&at, whole, &range)
                                : take_seconds_range(&at, whole, &range);
        if (!valid || (*at && !strchr(in_percent ? ", " : " ", *at)))
            return refuse_times(
                text, "is neither START,STOP in seconds, nor shares such as 10%/2 and 0%-10%",
                whole);
        TRY_ALLOC(VEC_PUSH(out, range));
    }
    join_overlaps(out);
    bool misses = out->count && whole.last && whole.last < UINT64_MAX &&
                  !ranges_overlap(out, whole.first, whole.last + 1);
    return misses ? refuse_times(text, "lies outside the recording", whole) : NULL;
}

static struct error *refuse_word(const char *option, const char *word, size_t length,
                                 const char *const *known)
{
    AUTO(output) struct output choices = {0};
    for (size_t i = 0; known[i]; i++)
        output_printf(&choices, "%s%s", !i ? "" : known[i + 1] ? ", " : " or ", known[i]);
    TRY_ALLOC(output_text(&choices));
    return error_new(ERROR_USAGE, "%s takes %s, not '%.*s'", option, choices.data, (int)length,
                     word);
}

struct error *words_parse(const char *option, const char *text, const char *const *known,
                          byte_vec *out)
{
    do {
        size_t length = strcspn(text += strspn(text, " "), ",");
        uint8_t index = 0;
        while (known[index] &&
               (strlen(known[index]) != length || strncmp(known[index], text, length) != 0))
            index++;
        if (!known[index])
            return refuse_word(option, text, length, known);
        TRY_ALLOC(VEC_PUSH(out, index));
        text += length;
    } while (take_char(&text, ','));
    return NULL;
}

struct error *duration_parse(const char *option, const char *text, uint64_t *out)
{
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {{"s", NS_PER_SECOND}, {"ms", NS_PER_MS}, {"us", 1000}, {"ns", 1}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const char *at = text;
        if (take_scaled(&at, units[i].ns, out) && *out && !strcmp(at, units[i].suffix))
            return NULL;
    }
    return error_new(ERROR_USAGE, "%s takes a time such as 100ms (s, ms, us or ns), not '%s'",
                     option, text);
}
