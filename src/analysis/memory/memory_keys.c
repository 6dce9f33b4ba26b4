#include "analysis/memory/memory_keys.h"

#include "analysis/heap/allocation_keys.h"
#include "analysis/memory/access.h"
#include "analysis/report/code_keys.h"
#include "perfdata/data_source.h"

#include <inttypes.h>

/*
 * The value of a key that names data is an aligned pointer or a number, with a tag in its low bits.
 */
enum tag {
    TAG_LOCATION,
    TAG_NAME,
    TAG_INFERRED_NAME,
    TAG_INFERENCE, /* why there is no address */
    TAG_UNKNOWN,
    TAG_BARE, /* The bit above says that the address is the kernel's. */
    TAG_COUNT = 8,
};

#define NOT_MEASURED UINT64_MAX

static uint64_t tagged(const void *pointer, enum tag tag)
{
    return (uintptr_t)pointer | tag;
}

static const void *pointer_of(uint64_t value)
{
    return (const void *)(uintptr_t)(value - value % TAG_COUNT);
}

static uint64_t without_address(const struct access *access)
{
    return access->is_inferred ? (uint64_t)access->inference * TAG_COUNT + TAG_INFERENCE
                               : TAG_UNKNOWN;
}

/* For the values that point to nothing. */
static bool describe_absent(uint64_t value, const char *unknown, struct output *out)
{
    enum inference inference = (enum inference)(value / TAG_COUNT);
    if (value % TAG_COUNT == TAG_UNKNOWN)
        output_string(out, unknown);
    else if (value % TAG_COUNT == TAG_BARE)
        output_printf(out, "%s0x", privilege_mark(value / TAG_COUNT));
    else if (value % TAG_COUNT != TAG_INFERENCE)
        return false;
    else if (inference == INFERENCE_NO_ACCESS || inference == INFERENCE_THREAD_LOCAL)
        output_printf(out, "[%s]", inference_name(inference));
    else
        output_printf(out, "[undetermined: %s]", inference_name(inference));
    return true;
}

struct anchored {
    const struct location *anchor;
    uint64_t distance;
};

/* Finds the anchor of the address, if there is one, and the best name. */
static struct error *find_name(const struct hit *hit, struct access *access, struct anchored *data,
                               uint64_t *name_value)
{
    const struct data_name *name = NULL;
    bool is_inferred = false;
    TRY(hit_address(hit, access));
    *data = (struct anchored){0};
    if (access->inference == INFERENCE_FOUND)
        TRY(hit_data_anchor(hit, access->address, &data->anchor, &data->distance));
    if (!access->is_inferred && data->anchor && !data->anchor->function)
        TRY(hit_access(hit, access));
    TRY(access_name(data->anchor, access->operand, &name, &is_inferred));
    *name_value = name ? tagged(name, is_inferred ? TAG_INFERRED_NAME : TAG_NAME) : 0;
    return NULL;
}

static bool is_in_segment(const struct location *location)
{
    return module_describe_segment(location->module, NULL);
}

/* A bare address is the key's number, so that it needs neither a location nor a text. */
static uint64_t bare_value(const struct key_input *input, uint64_t address, bool in_kernel)
{
    key_set_number(input, address);
    return (uint64_t)in_kernel * TAG_COUNT + TAG_BARE;
}

static struct error *symbol_value(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    struct access access;
    struct anchored data;
    TRY(find_name(input->hit, &access, &data, out));
    const struct location *anchor = data.anchor;
    if (*out % TAG_COUNT == TAG_INFERRED_NAME)
        return NULL;
    if (!anchor)
        *out = without_address(&access);
    else if (anchor->function || is_in_segment(anchor) || anchor->address == UINT64_MAX)
        *out = tagged(anchor, TAG_LOCATION);
    else
        *out = bare_value(input, anchor->address + data.distance, anchor->in_kernel);
    return NULL;
}

/* The location of the address, rounded down to a multiple of `unit`. */
static struct error *place_value(const struct hit *hit, uint64_t unit, uint64_t *out)
{
    struct access access;
    const struct location *data = NULL;
    TRY(hit_address(hit, &access));
    if (access.inference == INFERENCE_FOUND)
        TRY(hit_data_location(hit, access.address & -unit, &data));
    *out = data ? tagged(data, TAG_LOCATION) : without_address(&access);
    return NULL;
}

static void put_offset(uint64_t offset, struct output *out)
{
    output_string(out, "+0x");
    output_hex(out, offset, 0, '0');
}

static void put_place(const struct location *location, struct output *out)
{
    if (!location->function && is_in_segment(location)) {
        output_string(out, privilege_mark(false));
        module_describe_segment(location->module, out);
        put_offset(location->offset, out);
        return;
    }
    if (!location->function) {
        output_printf(out, "%s0x%016" PRIx64, privilege_mark(location->in_kernel),
                      location->address);
        return;
    }
    output_string(out, privilege_mark(location->in_kernel));
    output_string(out, function_name(location->function));
    put_offset(location->address - location->function->start, out);
}

static void put_name(const struct data_name *name, bool in_kernel, struct output *out)
{
    output_string(out, privilege_mark(in_kernel));
    output_string(out, name->path);
    if (name->field_offset)
        put_offset(name->field_offset, out);
}

static struct error *describe_symbol(UNUSED void *state, uint64_t value, struct output *out)
{
    if (describe_absent(value, "[.] 0000000000000000", out))
        return NULL;
    const struct data_name *name = pointer_of(value);
    if (value % TAG_COUNT == TAG_INFERRED_NAME) {
        put_name(name, false, out);
        output_string(out, name->is_thread_local ? " (thread-local, inferred)" : " (inferred)");
        return NULL;
    }
    const struct location *location = pointer_of(value);
    TRY(location_data_name(location, &name));
    if (name && name->member)
        put_name(name, location->in_kernel, out);
    else
        put_place(location, out);
    return NULL;
}

static struct error *type_value(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    struct access access;
    struct anchored data;
    TRY(find_name(input->hit, &access, &data, out));
    const struct data_name *name = pointer_of(*out);
    if (!name || !name->type)
        *out = data.anchor ? TAG_UNKNOWN : without_address(&access);
    return NULL;
}

static void put_type(uint64_t value, bool with_field, struct output *out)
{
    if (describe_absent(value, "(unknown)", out))
        return;
    const struct data_name *name = pointer_of(value);
    output_string(out, name->type);
    if (with_field && name->member)
        output_printf(out, "%s +0x%" PRIx64, name->member, name->offset);
    if (value % TAG_COUNT == TAG_INFERRED_NAME)
        output_string(out, " (inferred)");
}

static struct error *describe_type(UNUSED void *state, uint64_t value, struct output *out)
{
    put_type(value, false, out);
    return NULL;
}

static struct error *describe_type_offset(UNUSED void *state, uint64_t value, struct output *out)
{
    put_type(value, true, out);
    return NULL;
}

static struct error *object_value(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    struct access access;
    struct anchored data = {0};
    TRY(hit_address(input->hit, &access));
    if (access.inference == INFERENCE_FOUND)
        TRY(hit_data_anchor(input->hit, access.address, &data.anchor, &data.distance));
    *out = data.anchor ? tagged(data.anchor->module, TAG_LOCATION) : without_address(&access);
    return NULL;
}

static struct error *describe_object(UNUSED void *state, uint64_t value, struct output *out)
{
    if (value % TAG_COUNT == TAG_INFERENCE && value / TAG_COUNT > INFERENCE_NO_ACCESS)
        output_string(out, "[undetermined]");
    else if (!describe_absent(value, "[unknown]", out))
        output_string(out, ((const struct module *)pointer_of(value))->name);
    return NULL;
}

static struct error *line_value(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    return place_value(input->hit, CACHE_LINE_SIZE, out);
}

static struct error *code_value(UNUSED void *state, const struct key_input *input, uint64_t *out)
{
    *out = tagged(input->hit->location, TAG_LOCATION);
    return NULL;
}

static struct error *describe_place(UNUSED void *state, uint64_t value, struct output *out)
{
    if (!describe_absent(value, "[.] 0000000000000000", out))
        put_place(pointer_of(value), out);
    return NULL;
}

/* A part of data_src, with the part's number above its bits. */
enum { PART_SHIFT = 56 };

static struct error *part_value(const struct hit *hit, enum data_source_part part, uint64_t *out)
{
    struct access access;
    TRY(hit_address(hit, &access));
    *out = (uint64_t)part << PART_SHIFT | data_source_bits(access.data_source, part);
    return NULL;
}

static struct error *describe_part(UNUSED void *state, uint64_t value, struct output *out)
{
    char text[DATA_SOURCE_TEXT_SIZE];
    output_string(out, data_source_part_text(value, value >> PART_SHIFT, text));
    return NULL;
}

#define DEFINE_PART_VALUE(name, part)                                                              \
    static struct error *name(UNUSED void *state, const struct key_input *input, uint64_t *out)    \
    {                                                                                              \
        return part_value(input->hit, part, out);                                                  \
    }
DEFINE_PART_VALUE(operation_value, DATA_SOURCE_OPERATION)
DEFINE_PART_VALUE(level_value, DATA_SOURCE_LEVEL)
DEFINE_PART_VALUE(snoop_value, DATA_SOURCE_SNOOP)
DEFINE_PART_VALUE(tlb_value, DATA_SOURCE_TLB)
DEFINE_PART_VALUE(lock_value, DATA_SOURCE_LOCK)
DEFINE_PART_VALUE(blocked_value, DATA_SOURCE_BLOCKED)

/* A timer measures none of these. */
#define DEFINE_MEASURED_VALUE(field)                                                               \
    static struct error *field##_value(UNUSED void *state, const struct key_input *input,          \
                                       uint64_t *out)                                              \
    {                                                                                              \
        const struct sample *sample = &input->hit->sample;                                         \
        *out = event_infers_addresses(sample->event) ? NOT_MEASURED : sample->field;               \
        return NULL;                                                                               \
    }
#define DEFINE_LATENCY_VALUE(field)                                                                \
    static struct error *field##_value(UNUSED void *state, const struct key_input *input,          \
                                       uint64_t *out)                                              \
    {                                                                                              \
        *out = event_infers_addresses(input->hit->sample.event) ? NOT_MEASURED : 0;                \
        if (!*out)                                                                                 \
            key_set_number(input, input->hit->sample.field);                                       \
        return NULL;                                                                               \
    }
DEFINE_LATENCY_VALUE(weight)
DEFINE_LATENCY_VALUE(instruction_latency)
DEFINE_LATENCY_VALUE(retire_latency)
DEFINE_MEASURED_VALUE(physical_address)
DEFINE_MEASURED_VALUE(data_page_size)

static struct error *describe_number(UNUSED void *state, uint64_t value, struct output *out)
{
    output_string(out, value == NOT_MEASURED ? "N/A" : "");
    return NULL;
}

static struct error *describe_physical(UNUSED void *state, uint64_t value, struct output *out)
{
    if (!value || value == NOT_MEASURED)
        output_string(out, "N/A");
    else
        output_printf(out, "[.] 0x%016" PRIx64, value);
    return NULL;
}

static struct error *describe_page_size(UNUSED void *state, uint64_t value, struct output *out)
{
    enum { STEP = 1024 };
    const char *unit = "BKMG";
    for (; value && value % STEP == 0 && unit[1]; unit++)
        value /= STEP;
    if (!value || value == NOT_MEASURED)
        output_string(out, "N/A");
    else
        output_printf(out, "%" PRIu64 "%c", value, *unit);
    return NULL;
}

#define NUMBERED_KEY(name, title, format, value_function, describe_function)                       \
    {                                                                                              \
        name, title, .number = (format), .value = (value_function),                                \
                     .describe = (describe_function)                                               \
    }
#define KEY(name, title, value, describe) NUMBERED_KEY(name, title, NUMBER_NONE, value, describe)

static const struct sample_key memory_keys[] = {
    NUMBERED_KEY("symbol_daddr", "Data Symbol", NUMBER_ADDRESS, symbol_value, describe_symbol),
    KEY("dso_daddr", "Data Object", object_value, describe_object),
    KEY("dcacheline", "Data Cacheline", line_value, describe_place),
    KEY("type", "Data Type", type_value, describe_type),
    KEY("typeoff", "Data Type Offset", type_value, describe_type_offset),
    KEY("symbol_iaddr", "Code Symbol", code_value, describe_place),
    KEY("op", "Mem Op", operation_value, describe_part),
    KEY("mem", "Memory access", level_value, describe_part),
    KEY("snoop", "Snoop", snoop_value, describe_part),
    KEY("tlb", "TLB access", tlb_value, describe_part),
    KEY("locked", "Locked", lock_value, describe_part),
    KEY("blocked", "Blocked", blocked_value, describe_part),
    NUMBERED_KEY("local_weight", "Local Weight", NUMBER_DECIMAL, weight_value, describe_number),
    NUMBERED_KEY("local_ins_lat", "Local INSTR Latency", NUMBER_DECIMAL, instruction_latency_value,
                 describe_number),
    NUMBERED_KEY("local_retire_lat", "Local Retire Latency", NUMBER_DECIMAL, retire_latency_value,
                 describe_number),
    NUMBERED_KEY("local_p_stage_cyc", "Local Retire Latency", NUMBER_DECIMAL, retire_latency_value,
                 describe_number),
    KEY("phys_daddr", "Data Physical Address", physical_address_value, describe_physical),
    KEY("data_page_size", "Data Page Size", data_page_size_value, describe_page_size),
    {0},
};

const struct sample_key *memory_key_find(const char *name)
{
    return sample_key_in(memory_keys, name) ?: allocation_key_find(name);
}

#define MEASURED_KEYS(more)                                                                        \
    "local_weight,mem,sym,dso,symbol_daddr," more "dso_daddr,snoop,tlb,locked,blocked,local_ins_"  \
    "lat"
#define INFERRED_KEYS(more) "symbol_daddr," more "dso_daddr,op,locked,sym,dso"

struct error *memory_default_keys(const struct recording *recording, bool has_log,
                                  const char **keys)
{
    const struct recording_header *header = recording_header(recording);
    *keys = NULL;
    for (size_t i = 0; i < header->events.count; i++) {
        if (event_measures_addresses(header->events.items[i]))
            *keys = has_log ? MEASURED_KEYS("alloc,") : MEASURED_KEYS("");
        else if (!*keys && event_infers_addresses(header->events.items[i]))
            *keys = has_log ? INFERRED_KEYS("alloc,") : INFERRED_KEYS("");
    }
    if (*keys)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "%s has no data addresses.\nRecord with `locus mem record`, or with "
                     "`locus record -d` and an event that has them, such as page-faults.",
                     recording_name(recording));
}
