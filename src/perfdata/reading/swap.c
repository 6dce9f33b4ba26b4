#include "perfdata/reading/swap.h"

#include "perfdata/catalog.h"
#include "perfdata/format.h"

/* Fields that are swapped in place, one after another. Those past the end are left alone. */
struct fields {
    uint8_t *at, *end;
};

static void skip(struct fields *fields, uint64_t size)
{
    fields->at += MIN(size, (uint64_t)(fields->end - fields->at));
}

/* Reverses the next `size` bytes, at most 8, and returns their value. */
static uint64_t swap(struct fields *fields, size_t size)
{
    struct cursor in = cursor_over(fields->at, (size_t)(fields->end - fields->at));
    for (size_t i = 0; size <= cursor_left(&in) && i < size / 2; i++) {
        uint8_t byte = fields->at[i];
        fields->at[i] = fields->at[size - 1 - i];
        fields->at[size - 1 - i] = byte;
    }
    skip(fields, size);
    return size == sizeof(uint64_t) ? cursor_u64(&in) : cursor_u32(&in);
}

static uint64_t swap_word(struct fields *fields)
{
    return swap(fields, sizeof(uint64_t));
}

static void swap_words(struct fields *fields, uint64_t count)
{
    for (; count && fields->at < fields->end; count--)
        swap_word(fields);
}

/* Each character of `sizes` is the size of a field. */
static void swap_each(struct fields *fields, const char *sizes)
{
    for (; *sizes; sizes++)
        swap(fields, (size_t)(*sizes - '0'));
}

static void swap_if(struct fields *fields, uint64_t present, const char *sizes)
{
    if (present)
        swap_each(fields, sizes);
}

/*
 * Bit fields are allocated from the other end of their word. `widths` lists the first ones, as
 * characters from '1'; the rest are single bits.
 */
static void swap_bit_fields(struct fields *fields, const char *widths)
{
    uint8_t *start = fields->at;
    uint64_t word = swap_word(fields);
    uint64_t mirrored = 0;
    for (unsigned done = 0, width = 0; done < 64; done += width) {
        width = *widths ? (unsigned)(*widths++ - '0') : 1;
        uint64_t mask = (UINT64_C(1) << width) - 1;
        unsigned far = 64 - done - width;
        if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            mirrored |= (word >> far & mask) << done;
        else
            mirrored |= (word >> done & mask) << far;
    }
    if (fields->at - start == sizeof mirrored)
        memcpy(start, &mirrored, sizeof mirrored);
}

void swap_attr(struct perf_event_attr *attr)
{
    struct fields fields = {(uint8_t *)attr, (uint8_t *)(attr + 1)};
    swap_each(&fields, "448888");                 /* type to read_format */
    swap_bit_fields(&fields, "1111111111111112"); /* precise_ip has two bits */
    swap_each(&fields, "44888844842244");         /* wakeup_events to the word of aux_sample_size */
    swap_words(&fields, UINT64_MAX);
}

static void swap_counters(struct fields *fields, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? swap_word(fields) : 1;
    swap_if(fields, format & PERF_FORMAT_TOTAL_TIME_ENABLED, "8");
    swap_if(fields, format & PERF_FORMAT_TOTAL_TIME_RUNNING, "8");
    swap_words(fields, count * counter_words(format));
}

static void swap_branches(struct fields *fields, uint64_t branch_type)
{
    uint64_t count = swap_word(fields);
    swap_if(fields, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, "8");
    for (uint64_t i = 0; i < count && fields->at < fields->end; i++) {
        swap_each(fields, "88");
        swap_bit_fields(fields, "1111@4243"); /* '@' is the 16 bits of cycles */
    }
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        swap_words(fields, count);
}

static void swap_sample(struct fields *fields, const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    swap_words(fields,
               (uint64_t)__builtin_popcountll(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
    swap_if(fields, type & PERF_SAMPLE_TID, "44");
    swap_words(fields,
               (uint64_t)__builtin_popcountll(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                                                      PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    swap_if(fields, type & PERF_SAMPLE_CPU, "44");
    swap_if(fields, type & PERF_SAMPLE_PERIOD, "8");
    if (type & PERF_SAMPLE_READ)
        swap_counters(fields, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        swap_words(fields, swap_word(fields));
    if (type & PERF_SAMPLE_RAW)
        skip(fields, swap(fields, sizeof(uint32_t)));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        swap_branches(fields, attr->branch_sample_type);
    if ((type & PERF_SAMPLE_REGS_USER) && swap_word(fields))
        swap_words(fields, (uint64_t)__builtin_popcountll(attr->sample_regs_user));
    if (type & PERF_SAMPLE_STACK_USER)
        skip(fields, swap_word(fields));
    swap_words(fields, UINT64_MAX);
}

static void swap_trailer(struct fields *fields, uint64_t type)
{
    swap_if(fields, type & PERF_SAMPLE_TID, "44");
    swap_words(fields, (uint64_t)__builtin_popcountll(
                           type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    swap_if(fields, type & PERF_SAMPLE_CPU, "44");
    swap_if(fields, type & PERF_SAMPLE_IDENTIFIER, "8");
}

static void swap_mmap2(struct fields *fields, uint16_t misc)
{
    swap_each(fields, "44888");
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        skip(fields, BUILD_ID_FIELD_SIZE);
    else
        swap_each(fields, "4488");
    swap_each(fields, "44");
}

static void swap_side_fields(struct fields *fields, const struct perf_event_header *record)
{
    static const char *const layouts[] = {
        [PERF_RECORD_MMAP] = "44888",      [PERF_RECORD_COMM] = "44",
        [PERF_RECORD_EXIT] = "44448",      [PERF_RECORD_FORK] = "44448",
        [PERF_RECORD_ITRACE_START] = "44", [PERF_RECORD_SWITCH_CPU_WIDE] = "44",
        [PERF_RECORD_KSYMBOL] = "8422",    [PERF_RECORD_BPF_EVENT] = "224",
        [PERF_RECORD_CGROUP] = "8",        [PERF_RECORD_TEXT_POKE] = "822"};
    if (record->type == PERF_RECORD_MMAP2) {
        swap_mmap2(fields, record->misc);
    } else if (record->type < COUNT_OF(layouts) && layouts[record->type]) {
        swap_each(fields, layouts[record->type]);
    } else {
        swap_if(fields, record->type == PERF_RECORD_READ || record->type == PERF_RECORD_NAMESPACES,
                "44");
        swap_words(fields, UINT64_MAX);
    }
}

void swap_record_body(const struct catalog *catalog, struct perf_event_header *record)
{
    uint8_t *start = (uint8_t *)record;
    struct fields body = {start + sizeof *record, start + record->size};
    if (record->type == PERF_RECORD_SAMPLE) {
        const struct known_event *known = catalog->first;
        if (catalog->id_offset && record->size >= catalog->id_offset + sizeof(uint64_t))
            known = catalog_event_by_id(catalog,
                                        __builtin_bswap64(record_word(record, catalog->id_offset)));
        if (known)
            swap_sample(&body, &known->event.attr);
        return;
    }
    const struct known_event *known = catalog_side_event(catalog, record, true);
    if (known && known->trailer_size && known->trailer_size <= body.end - body.at) {
        struct fields trailer = {body.end - known->trailer_size, body.end};
        body.end = trailer.at;
        swap_trailer(&trailer, known->event.attr.sample_type);
    }
    swap_side_fields(&body, record);
}
