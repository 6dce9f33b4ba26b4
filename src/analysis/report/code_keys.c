#include "analysis/report/code_keys.h"

#include "analysis/profile/profile.h"
#include "machine/source.h"

#include <inttypes.h>

enum prediction { PREDICTION_UNKNOWN, PREDICTION_RIGHT, PREDICTION_WRONG };

struct error *hit_code_location(const struct hit *hit, uint64_t address,
                                const struct location **out)
{
    enum privilege privilege = machine_privilege_of(resolver_machine(hit->resolver), address);
    return resolve(hit->resolver, &hit->task.moment, privilege, ADDRESS_CODE, address, out);
}

void source_line_describe(const struct location *location, const char *file, uint32_t line,
                          struct output *out)
{
    if (file) {
        output_string(out, file);
        output_char(out, ':');
        output_decimal(out, line, 0, ' ');
        return;
    }
    location_describe(location, out);
    if (location->function) {
        output_char(out, '+');
        output_decimal(out, location_offset_in_function(location), 0, ' ');
    }
}

static struct error *location_value(const struct hit *hit, uint64_t address, uint64_t *out)
{
    const struct location *location = NULL;
    TRY(hit_code_location(hit, address, &location));
    *out = (uintptr_t)location;
    return NULL;
}

static const struct location *location_in(uint64_t value)
{
    return (const struct location *)(uintptr_t)value;
}

static struct error *source_of(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    return location_value(input->hit, input->branch->from, out);
}

static struct error *target_of(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    return location_value(input->hit, input->branch->to, out);
}

#define DEFINE_VALUE(name, expression)                                                             \
    static struct error *name(UNUSED void *state, const struct key_input *input, uint64_t *out)    \
    {                                                                                              \
        *out = (expression);                                                                       \
        return NULL;                                                                               \
    }

DEFINE_VALUE(parent_of, (uintptr_t)input->parent)
DEFINE_VALUE(cycles_of, input->branch->cycles)
DEFINE_VALUE(in_transaction, input->branch->in_tx)
DEFINE_VALUE(aborts, input->branch->abort)
DEFINE_VALUE(prediction_of, input->branch->mispred     ? PREDICTION_WRONG
                            : input->branch->predicted ? PREDICTION_RIGHT
                                                       : PREDICTION_UNKNOWN)

static struct error *address_of(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    key_set_number(input, input->hit->sample.ip);
    *out = input->hit->sample.ip != 0;
    return NULL;
}

static struct error *describe_parent(UNUSED void *state, uint64_t value, struct output *out)
{
    if (value)
        location_describe(location_in(value), out);
    else
        output_string(out, "[other]");
    return NULL;
}

static struct error *describe_object(UNUSED void *state, uint64_t value, struct output *out)
{
    output_string(out, location_in(value)->module->name);
    return NULL;
}

static struct error *describe_symbol(UNUSED void *state, uint64_t value, struct output *out)
{
    output_string(out, privilege_mark(location_in(value)->in_kernel));
    location_describe(location_in(value), out);
    return NULL;
}

static struct error *describe_offset(void *state, uint64_t value, struct output *out)
{
    TRY(describe_symbol(state, value, out));
    if (location_in(value)->function) {
        output_string(out, "+0x");
        output_hex(out, location_offset_in_function(location_in(value)), 0, '0');
    }
    return NULL;
}

static struct error *describe_line(UNUSED void *state, uint64_t value, struct output *out)
{
    struct source_frame frame;
    TRY(location_line(location_in(value), &frame));
    source_line_describe(location_in(value), frame.file ? basename(frame.file) : NULL, frame.line,
                         out);
    return NULL;
}

#define DEFINE_DESCRIPTION(name, ...)                                                              \
    static struct error *name(UNUSED void *state, uint64_t value, struct output *out)              \
    {                                                                                              \
        output_printf(out, __VA_ARGS__);                                                           \
        return NULL;                                                                               \
    }

static const char *const PREDICTIONS[] = {"N/A", "N", "Y"};

DEFINE_DESCRIPTION(describe_address, "%s", value ? "0x" : "")
DEFINE_DESCRIPTION(describe_prediction, "%s", PREDICTIONS[value])
DEFINE_DESCRIPTION(describe_transaction, "%s", value ? "T" : ".")
DEFINE_DESCRIPTION(describe_abort, "%s", value ? "A" : ".")
DEFINE_DESCRIPTION(describe_cycles, "%s%.0" PRIu64, value ? "" : "-", value)

#define BRANCH_KEY(name, title, get, put)                                                          \
    {                                                                                              \
        name, title, true, .value = (get), .describe = (put)                                       \
    }

static const struct sample_key KEYS[] = {
    {"addr", "Address", .number = NUMBER_HEX, .value = address_of, .describe = describe_address},
    {"parent", "Parent symbol", .value = parent_of, .describe = describe_parent},
    BRANCH_KEY("dso_from", "Source Shared Object", source_of, describe_object),
    BRANCH_KEY("dso_to", "Target Shared Object", target_of, describe_object),
    BRANCH_KEY("symbol_from", "Source Symbol", source_of, describe_symbol),
    BRANCH_KEY("symbol_to", "Target Symbol", target_of, describe_symbol),
    BRANCH_KEY("addr_from", "Source Address", source_of, describe_offset),
    BRANCH_KEY("addr_to", "Target Address", target_of, describe_offset),
    BRANCH_KEY("srcline_from", "From Source:Line", source_of, describe_line),
    BRANCH_KEY("srcline_to", "To Source:Line", target_of, describe_line),
    BRANCH_KEY("mispredict", "Branch Mispredicted", prediction_of, describe_prediction),
    BRANCH_KEY("in_tx", "Branch in transaction", in_transaction, describe_transaction),
    BRANCH_KEY("abort", "Transaction abort", aborts, describe_abort),
    BRANCH_KEY("cycles", "Basic Block Cycles", cycles_of, describe_cycles),
    {0},
};

const struct sample_key *code_key_find(const char *name)
{
    return sample_key_in(KEYS, name);
}
