#include "perfdata/reading/reader.h"

#include <inttypes.h>

/* A record starts on a word, and a well-formed one keeps its arrays on words too. */
static inline const uint64_t *take_words(struct cursor *in, uint64_t count)
{
    return (const void *)cursor_take_array(in, count, sizeof(uint64_t));
}

static inline uint64_t word_if(struct cursor *in, uint64_t present)
{
    return present ? cursor_u64(in) : 0;
}

/* The caller has checked that the record holds all of these. */
static inline void read_fixed_fields(const uint64_t *word, uint64_t type, struct sample *out)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        out->id = *word++;
    if (type & PERF_SAMPLE_IP)
        out->ip = *word++;
    if (type & PERF_SAMPLE_TID) {
        memcpy(&out->pid, word, sizeof out->pid);
        memcpy(&out->tid, (const uint8_t *)word++ + sizeof out->pid, sizeof out->tid);
    }
    if (type & PERF_SAMPLE_TIME)
        out->time = *word++;
    if (type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)) {
        if (type & PERF_SAMPLE_ADDR)
            out->address = *word++;
        if (type & PERF_SAMPLE_ID)
            out->id = *word++;
        if (type & PERF_SAMPLE_STREAM_ID)
            out->stream_id = *word++;
    }
    if (type & PERF_SAMPLE_CPU)
        memcpy(&out->cpu, word++, sizeof out->cpu);
    if (type & PERF_SAMPLE_PERIOD)
        out->period = *word;
}

static inline void read_callchain(struct cursor *in, struct sample *out)
{
    uint64_t count = cursor_u64(in);
    out->callchain = take_words(in, count);
    out->callchain_size = (uint32_t)count;
}

static void read_counters(struct cursor *in, uint64_t format, struct sample *out)
{
    bool group = format & PERF_FORMAT_GROUP;
    out->counters = (const void *)in->at;
    uint64_t first = cursor_u64(in);
    out->time_enabled = word_if(in, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    out->time_running = word_if(in, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    out->counter_count = group ? (uint32_t)first : 1;
    if (group)
        out->counters =
            (const void *)cursor_take_array(in, first, counter_words(format) * sizeof first);
    else
        take_words(in, counter_words(format) - 1);
}

static void read_raw(struct cursor *in, struct sample *out)
{
    out->raw.size = cursor_u32(in);
    out->raw.data = cursor_take(in, out->raw.size);
    /* The kernel counts its padding in the size; a writer that does not still pads. */
    cursor_take(in, MIN(-(out->raw.size + sizeof(uint32_t)) % 8, cursor_left(in)));
}

static void read_branches(struct cursor *in, uint64_t branch_type, struct sample *out)
{
    out->branch_count = cursor_u64(in);
    out->branch_hw_index = word_if(in, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    out->branches = (const void *)cursor_take_array(in, out->branch_count, sizeof *out->branches);
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        take_words(in, out->branch_count);
}

static void read_registers(struct cursor *in, uint64_t mask, struct sample_registers *out)
{
    out->abi = cursor_u64(in);
    if (!out->abi)
        return;
    out->mask = mask;
    out->values = take_words(in, (uint64_t)__builtin_popcountll(mask));
}

static void read_user_stack(struct cursor *in, struct sample *out)
{
    uint64_t size = cursor_u64(in);
    if (!size)
        return;
    out->user_stack.data = cursor_take(in, size);
    uint64_t filled = cursor_u64(in);
    out->user_stack.size = MIN(filled, size);
    in->overrun |= size % 8 != 0;
}

static void read_weight(struct cursor *in, uint64_t type, struct sample *out)
{
    out->weight = cursor_u64(in);
    if (type & PERF_SAMPLE_WEIGHT)
        return;
    out->instruction_latency = (uint16_t)(out->weight >> 32);
    out->retire_latency = (uint16_t)(out->weight >> 48);
    out->weight = (uint32_t)out->weight;
}

/* Everything after the period. False if the record is too short. */
__attribute__((noinline)) static bool read_all_variable_fields(struct cursor in, struct sample *out)
{
    const struct perf_event_attr *attr = &out->event->attr;
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ)
        read_counters(&in, attr->read_format, out);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_callchain(&in, out);
    if (type & PERF_SAMPLE_RAW)
        read_raw(&in, out);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(&in, attr->branch_sample_type, out);
    if (type & PERF_SAMPLE_REGS_USER)
        read_registers(&in, attr->sample_regs_user, &out->user_registers);
    if (type & PERF_SAMPLE_STACK_USER)
        read_user_stack(&in, out);
    if (in.overrun)
        return false;
    if (type & PERF_SAMPLE_WEIGHT_TYPE)
        read_weight(&in, type, out);
    out->data_source = word_if(&in, type & PERF_SAMPLE_DATA_SRC);
    out->transaction = word_if(&in, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        read_registers(&in, attr->sample_regs_intr, &out->interrupt_registers);
    out->physical_address = word_if(&in, type & PERF_SAMPLE_PHYS_ADDR);
    out->cgroup = word_if(&in, type & PERF_SAMPLE_CGROUP);
    out->data_page_size = word_if(&in, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    out->code_page_size = word_if(&in, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    return !in.overrun;
}

RETURNS_ERROR static struct error *malformed(const struct recording *recording,
                                             const struct perf_event_header *record,
                                             const struct known_event *known)
{
    if (!known)
        return error_new(ERROR_FORMAT, "%s has a sample of an event that it does not describe",
                         recording->name);
    return error_new(ERROR_FORMAT, "%s has a sample of %u bytes, too few for its fields",
                     recording->name, record->size);
}

/* In two parts, which compilers turn into vector moves; the whole would be a slow `rep movs`. */
static inline void copy_sample(struct sample *to, const struct sample *from)
{
    enum { HALF = sizeof *to / 32 * 16 };
    memcpy(to, from, HALF);
    memcpy((uint8_t *)to + HALF, (const uint8_t *)from + HALF, sizeof *to - HALF);
}

/* Returns false if the record is too short. */
__attribute__((always_inline)) static inline bool decode(const struct known_event *known,
                                                         const struct perf_event_header *record,
                                                         bool is_whole, struct sample *out)
{
    size_t size = record->size, fixed_size = known->fixed_size;
    uint64_t type = known->event.attr.sample_type;
    if (UNLIKELY(size < fixed_size))
        return false;
    if (is_whole)
        copy_sample(out, &known->blank);
    else
        memcpy(out, &known->blank, offsetof(struct sample, callchain));
    out->record = record;
    out->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    read_fixed_fields((const void *)(record + 1), type, out);
    const uint8_t *start = (const uint8_t *)record;
    struct cursor in = {.at = start + fixed_size, .end = start + size};
    if (UNLIKELY(type & RARE_FIELDS))
        return read_all_variable_fields(in, out);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_callchain(&in, out);
    return !in.overrun;
}

struct error *sample_decode(const struct recording *recording,
                            const struct perf_event_header *record, struct sample *out)
{
    const struct known_event *known = catalog_sample_event(&recording->catalog, record);
    return LIKELY(known && decode(known, record, true, out)) ? NULL
                                                             : malformed(recording, record, known);
}

__attribute__((always_inline)) static inline size_t
decode_many(const struct catalog *catalog, const struct perf_event_header *const *records,
            size_t count, bool is_whole, struct sample *out, size_t stride)
{
    const struct known_event *known = catalog->first;
    size_t id_offset = catalog->id_offset, done = 0;
    for (uint64_t id = 0; done < count; done++, out = (void *)((uint8_t *)out + stride)) {
        const struct perf_event_header *record = records[done];
        if (id_offset && UNLIKELY(record->size < id_offset + sizeof id))
            break;
        if (id_offset && UNLIKELY(id != record_word(record, id_offset)))
            known = catalog_event_by_id(catalog, id = record_word(record, id_offset));
        if (UNLIKELY(!known || !decode(known, record, is_whole, out)))
            break;
    }
    return done;
}

size_t samples_decode(const struct recording *recording,
                      const struct perf_event_header *const *records, size_t count, bool is_whole,
                      struct sample *out, size_t stride)
{
    /* The size of a stack's copy lies before it, and how much of it is filled after it. */
    enum { LINES_AT_START = 6 };
    for (size_t i = 0; records[0]->size > LINES_AT_START * CACHE_LINE && i < count; i++) {
        for (size_t line = 1; line < LINES_AT_START; line++)
            prefetch((const void *)((uintptr_t)records[i] + line * CACHE_LINE));
        prefetch((const uint8_t *)records[i] + records[i]->size - sizeof(uint64_t));
    }
    return is_whole ? decode_many(&recording->catalog, records, count, true, out, stride)
                    : decode_many(&recording->catalog, records, count, false, out, stride);
}

bool record_decodes(const struct recording *recording, const struct perf_event_header *record)
{
    struct sample sample;
    struct side_record side;
    struct error *malformed = record->type == PERF_RECORD_SAMPLE
                                  ? sample_decode(recording, record, &sample)
                                  : side_record_decode(recording, record, &side);
    bool decodes = !malformed;
    error_free(malformed);
    return decodes;
}

uint64_t record_time(const struct recording *recording, const struct perf_event_header *record)
{
    if (LIKELY(record->type == PERF_RECORD_SAMPLE))
        return catalog_sample_time(&recording->catalog, record);
    if (record->type >= RECORD_HEADER_ATTR)
        return extension_decode(record).time;
    const struct known_event *known = catalog_side_event(&recording->catalog, record, false);
    if (!known || !known->time_from_end || record->size < sizeof *record + known->trailer_size)
        return 0;
    uint64_t time = record_word(record, record->size - known->time_from_end);
    return time == UINT64_MAX ? 0 : time;
}

struct sample_counter sample_counter_at(const struct recording *recording,
                                        const struct sample *sample, uint32_t index)
{
    uint64_t format = sample->event->attr.read_format;
    const uint64_t *word = sample->counters + index * counter_words(format);
    struct sample_counter counter = {.value = *word++};
    if (!(format & PERF_FORMAT_GROUP))
        word += !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    const struct recording_header *header = &recording->catalog.header;
    if (format & PERF_FORMAT_ID) {
        counter.id = *word++;
        counter.event = table_get_pointer(&recording->catalog.events_by_id, counter.id);
    } else if ((size_t)sample->event->index + index < header->events.count) {
        counter.event = header->events.items[sample->event->index + index];
    }
    if (format & PERF_FORMAT_LOST)
        counter.lost = *word;
    return counter;
}
