/* Tells a feature section from garbage by its shape, for the sections that are only passed on. */
#include "perfdata/features/feature.h"
#include "perfdata/format.h"

/* The longest sound section that is all zeros is the COMPRESSED of `perf stat record`. */
enum { ZEROS_MAX = 20, PADDING_MAX = 7 };

/*
 * A digit is a number of that size, s a string, b bytes behind their 32-bit size, and parentheses
 * a list behind its 32-bit count. With a final +, anything may follow.
 */
static const char *const shapes[FEATURE_PERF_END] = {
    [FEATURE_CPU_TOPOLOGY] = "(s)(s)+", [FEATURE_NUMA_TOPOLOGY] = "(488s)",
    [FEATURE_PMU_MAPPINGS] = "(4s)",    [FEATURE_CACHE] = "4(4444sss)",
    [FEATURE_BPF_BTF] = "(4b)",         [FEATURE_CPU_PMU_CAPS] = "(ss)",
    [FEATURE_HYBRID_TOPOLOGY] = "(ss)", [FEATURE_PMU_CAPS] = "((ss)s)",
};

static const char *closing_parenthesis(const char *at)
{
    for (int depth = 0; (depth += (*at == '(') - (*at == ')'));)
        at++;
    return at;
}

static void skip_shape(struct cursor *in, const char *shape)
{
    for (; *shape && *shape != ')' && *shape != '+'; shape++) {
        if (*shape == '(') {
            for (uint32_t left = cursor_u32(in); left && !in->overrun; left--)
                skip_shape(in, shape + 1);
            shape = closing_parenthesis(shape);
        } else if (*shape == 's') {
            feature_string(in);
        } else {
            cursor_take(in, *shape == 'b' ? cursor_u32(in) : (uint32_t)(*shape - '0'));
        }
    }
}

static bool is_zeros_beyond(struct cursor in, size_t size)
{
    return cursor_left(&in) > size && !*in.at && !memcmp(in.at, in.at + 1, cursor_left(&in) - 1);
}

bool feature_has_its_shape(uint32_t id, struct cursor in)
{
    if (is_zeros_beyond(in, ZEROS_MAX))
        return false;
    for (int i = 0; id == FEATURE_NRCPUS && i < 2; i++)
        if (cursor_u32(&in) > LIMIT_CPUS)
            return false;
    /* perf leaves a section empty when it has nothing to say. */
    if (id >= COUNT_OF(shapes) || !shapes[id] || !cursor_left(&in))
        return true;
    skip_shape(&in, shapes[id]);
    /* A later version may add fields, but zeros that are left over are lists that were wiped. */
    return !in.overrun && (strchr(shapes[id], '+') || !is_zeros_beyond(in, PADDING_MAX));
}
