#include "view/script/record_dump.h"

#include "arch/registers.h"
#include "perfdata/reading/census.h"
#include "view/script/record_text.h"

#include <ctype.h>
#include <inttypes.h>

enum { BYTES_PER_LINE = 16 };

static void put_hex(const struct perf_event_header *record, struct output *out)
{
    const uint8_t *bytes = (const uint8_t *)record;
    output_printf(out, ".\n. ... raw event: size %u bytes\n", record->size);
    for (size_t start = 0; start < record->size; start += BYTES_PER_LINE) {
        size_t count = MIN(record->size - start, BYTES_PER_LINE);
        output_string(out, ".  ");
        output_hex(out, start, 4, '0');
        output_string(out, ": ");
        for (size_t i = 0; i < count; i++) {
            output_char(out, ' ');
            output_hex(out, bytes[start + i], 2, '0');
        }
        output_repeat(out, ' ', 2 + 3 * (BYTES_PER_LINE - count));
        for (size_t i = start; i < start + count; i++)
            output_char(out, (char)(isascii(bytes[i]) && isprint(bytes[i]) ? bytes[i] : '.'));
        output_repeat(out, ' ', BYTES_PER_LINE - count);
        output_char(out, '\n');
    }
    output_char(out, '\n');
}

static void put_callchain(const struct sample *sample, struct output *out)
{
    output_printf(out, "... FP chain: nr:%u\n", sample->callchain_size);
    for (uint32_t i = 0; i < sample->callchain_size; i++) {
        output_string(out, "..... ");
        output_decimal(out, i, 2, ' ');
        output_string(out, ": ");
        output_hex(out, sample->callchain[i], 16, '0');
        output_char(out, '\n');
    }
}

static void put_branches(const struct sample *sample, struct output *out)
{
    output_printf(out, "... branch stack: nr:%" PRIu64 "\n", sample->branch_count);
    for (uint64_t i = 0; i < sample->branch_count; i++) {
        const struct perf_branch_entry *branch = &sample->branches[i];
        output_printf(
            out, "..... %2" PRIu64 ": %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c 0 %s\n",
            i, (uint64_t)branch->from, (uint64_t)branch->to, (unsigned)branch->cycles,
            branch->mispred ? 'M' : ' ', branch->predicted ? 'P' : ' ', branch->abort ? 'A' : ' ',
            branch->in_tx ? 'T' : ' ', branch_type_text(branch));
    }
}

static void put_registers(const char *kind, const struct sample_registers *registers,
                          enum arch arch, struct output *out)
{
    if (!registers->abi)
        return;
    output_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, registers->mask,
                  registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
    uint64_t value = 0;
    for (unsigned number = 0; number < 64; number++) {
        const char *name = register_name(arch, number);
        if (sample_register(registers, number, &value))
            output_printf(out, ".... %-5s 0x%016" PRIx64 "\n", name ? name : "unknown", value);
    }
}

static void put_counters(const struct recording *recording, const struct sample *sample,
                         struct output *out)
{
    uint64_t format = sample->event->attr.read_format;
    output_string(out, "... sample_read:\n");
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        output_printf(out, "...... time enabled %016" PRIx64 "\n", sample->time_enabled);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        output_printf(out, "...... time running %016" PRIx64 "\n", sample->time_running);
    if (format & PERF_FORMAT_GROUP)
        output_printf(out, ".... group nr %u\n", sample->counter_count);
    for (uint32_t i = 0; i < sample->counter_count; i++) {
        struct sample_counter counter = sample_counter_at(recording, sample, i);
        output_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64, counter.id, counter.value);
        if (format & PERF_FORMAT_LOST)
            output_printf(out, ", lost %" PRIu64, counter.lost);
        output_char(out, '\n');
    }
}

static void put_page_size(const char *kind, uint64_t size, struct output *out)
{
    output_printf(out, " .. %s page size: ", kind);
    size_text(size, out);
    output_char(out, '\n');
}

static void put_memory_fields(const struct sample *sample, struct output *out)
{
    uint64_t type = sample->event->attr.sample_type;
    if (type & PERF_SAMPLE_WEIGHT_STRUCT)
        output_printf(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", sample->weight,
                      sample->instruction_latency, sample->retire_latency);
    else if (type & PERF_SAMPLE_WEIGHT)
        output_printf(out, "... weight: %" PRIu64 "\n", sample->weight);
    if (type & PERF_SAMPLE_DATA_SRC)
        output_printf(out, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        output_printf(out, " .. phys_addr: 0x%" PRIx64 "\n", sample->physical_address);
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        put_page_size("data", sample->data_page_size, out);
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        put_page_size("code", sample->code_page_size, out);
    if (type & PERF_SAMPLE_TRANSACTION)
        output_printf(out, "... transaction: %" PRIx64 "\n", sample->transaction);
    if (type & PERF_SAMPLE_CGROUP)
        output_printf(out, "... cgroup: %" PRIu64 "\n", sample->cgroup);
}

static void put_sample(const struct recording *recording, const struct sample *sample,
                       struct output *out)
{
    uint64_t type = sample->event->attr.sample_type;
    output_printf(out,
                  "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
                  " addr: %#" PRIx64 "\n",
                  sample->record->misc, sample->pid, sample->tid, sample->ip, sample->period,
                  sample->address);
    if (type & PERF_SAMPLE_CALLCHAIN)
        put_callchain(sample, out);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        put_branches(sample, out);
    if (sample->user_registers.abi || sample->interrupt_registers.abi) {
        const char *machine = recording_header(recording)->arch;
        enum arch arch = machine ? arch_from_name(machine) : arch_of_host();
        put_registers("user", &sample->user_registers, arch, out);
        put_registers("intr", &sample->interrupt_registers, arch, out);
    }
    if (sample->user_stack.data)
        output_printf(out, "... ustack: size %zu, offset 0x%tx\n", sample->user_stack.size,
                      sample->user_stack.data - sizeof(uint64_t) - (const uint8_t *)sample->record);
    if (type & PERF_SAMPLE_RAW)
        output_printf(out, "... raw: size %zu\n", sample->raw.size);
    put_memory_fields(sample, out);
    if (type & PERF_SAMPLE_READ)
        put_counters(recording, sample, out);
}

static void put_place(const struct record_origin *origin, uint64_t offset, unsigned size,
                      struct output *out)
{
    if (origin->cpu >= 0)
        output_printf(out, "%d ", origin->cpu);
    output_printf(out, "%" PRIu64 " %#" PRIx64 " [%#x]: ", origin->time, offset, size);
}

static struct error *put_decoded(const struct recording *recording,
                                 const struct perf_event_header *record, uint64_t offset,
                                 struct output *out)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        TRY(sample_decode(recording, record, &sample));
        put_place(&(struct record_origin){.time = sample.time, .cpu = sample.cpu}, offset,
                  record->size, out);
        put_sample(recording, &sample, out);
        return NULL;
    }
    struct side_record side;
    TRY(side_record_decode(recording, record, &side));
    put_place(&side.origin, offset, record->size, out);
    side_record_text(record, &side, out);
    return NULL;
}

static void put_record(const struct recording *recording, const struct perf_event_header *record,
                       uint64_t offset, struct output *out)
{
    output_printf(out, "\n%#" PRIx64 "@", offset);
    output_printable(out, recording_name(recording));
    output_printf(out, " [%#x]: event: %u\n", record->size, record->type);
    put_hex(record, out);
    struct error *malformed = put_decoded(recording, record, offset, out);
    if (malformed) {
        output_printable(out, malformed->message);
        output_char(out, '\n');
        error_free(malformed);
    }
}

static void put_count(const char *name, uint64_t count, uint64_t total, struct output *out)
{
    if (!count || !name)
        return;
    output_printf(out, "%16s events: %10" PRIu64, name, count);
    if (total)
        output_printf(out, "  (%4.1f%%)", 100.0 * (double)count / (double)total);
    output_char(out, '\n');
}

static void put_census(const struct census *census, const struct recording_header *header,
                       struct output *out)
{
    output_printf(out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", census->total);
    for (uint32_t type = 0; type < COUNT_OF(census->by_type); type++)
        put_count(record_type_name(type), census->by_type[type], census->total, out);
    for (size_t i = 0; i < census->by_event.count; i++) {
        const struct event_census *counts = &census->by_event.items[i];
        if (!counts->samples && !counts->lost_samples)
            continue;
        output_printable(out, header->events.items[i]->name);
        output_string(out, " stats:\n");
        put_count("SAMPLE", counts->samples, 0, out);
        put_count("LOST_SAMPLES", counts->lost_samples, 0, out);
    }
}

static struct error *walk(struct recording *recording, bool dump, struct output *out)
{
    AUTO(census) struct census census = {0};
    AUTO(block) struct block block = {0};
    do {
        TRY(recording_next_block(recording, &block));
        /* A decompressed record has no place of its own, so offsets stop at the block's end. */
        uint64_t offset = block.place.offset;
        RECORDS_EACH (record, block.records) {
            TRY(census_add(&census, recording, record));
            if (!dump)
                continue;
            put_record(recording, record, offset, out);
            offset = MIN(offset + record_stored_size(recording, record),
                         block.place.offset + block.place.size);
        }
        TRY(output_flush(out));
    } while (block.records.size);
    census_finish(&census, recording);
    put_census(&census, recording_header(recording), out);
    return NULL;
}

struct error *record_counts_text(struct recording *recording, struct output *out)
{
    return walk(recording, false, out);
}

struct error *record_dump_text(struct recording *recording, struct output *out)
{
    return walk(recording, true, out);
}
