#include "session/ranges.h"

#include "base/clock.h"

#include <ctype.h>

static const double WHOLE_PERCENT = 100;

bool ranges_contain(const range_vec *ranges, uint64_t value)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (value >= ranges->items[i].first && value <= ranges->items[i].last)
            return true;
    return false;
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

static bool take_seconds_range(const char **text, struct range *range)
{
    *range = (struct range){0, UINT64_MAX};
    if (**text != ',' && !take_scaled(text, NS_PER_SECOND, &range->first))
        return false;
    if (take_char(text, ',') && **text && **text != ' ' &&
        !take_scaled(text, NS_PER_SECOND, &range->last))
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

struct error *ranges_parse_times(const char *text, struct range whole, range_vec *out)
{
    bool in_percent = text && strchr(text, '%');
    if (in_percent && !whole.last)
        return error_new(ERROR_USAGE, "--time: the recording has no times to take a share of");
    for (const char *at = text; at && *at; at += strspn(at, in_percent ? ", " : " ")) {
        struct range range;
        bool valid =
            in_percent ? take_percent_range(&at, whole, &range) : take_seconds_range(&at, &range);
        if (!valid || (*at && !strchr(in_percent ? ", " : " ", *at)))
            return error_new(ERROR_USAGE,
                             "--time takes START,STOP in seconds, or shares such as 10%%/2 and "
                             "0%%-10%%, not '%s'",
                             text);
        TRY_ALLOC(VEC_PUSH(out, range));
    }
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
