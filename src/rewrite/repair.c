#include "rewrite/repair.h"

#include "machine/gaps.h"
#include "perfdata/reading/reader.h"
#include "perfdata/sample.h"
#include "perfdata/tracepoints/tracing_data.h"

struct error *repair_survey(struct recording *recording)
{
    AUTO(block) struct block block = {0};
    do
        TRY(recording_next_block(recording, &block));
    while (block.records.size);
    return recording_rewind(recording);
}

static bool is_sound(const struct recording *recording, const struct perf_event_header *record)
{
    return record_type_name(record->type) && record->size % 8 == 0 &&
           record_decodes(recording, record);
}

static struct error *copy_record(const struct recording *recording,
                                 const struct perf_event_header *record, struct writer *writer,
                                 struct repair_summary *summary)
{
    if (record->type == RECORD_FINISHED_ROUND)
        return writer_end_round(writer);
    if (extension_is_portable(record))
        return writer_add(writer, (struct bytes){(const uint8_t *)record, record->size});
    /* What the recorder's other records said is in the new header, or is of no use without AUX
     * data. */
    if (record->type >= RECORD_HEADER_ATTR && record_type_name(record->type)) {
        summary->dropped += record->type == RECORD_AUXTRACE;
        return NULL;
    }
    if (!is_sound(recording, record)) {
        summary->dropped++;
        return NULL;
    }
    if (record->type == RECORD_CALLCHAIN_DEFERRED) /* its samples have its frames */
        return NULL;
    summary->samples += record->type == PERF_RECORD_SAMPLE;
    return writer_add(writer, (struct bytes){(const uint8_t *)record, record->size});
}

/* The copy is sound, so a record must tell where mappings may be missing. */
static struct error *copy_gap(const struct recording *recording, const struct block *block,
                              struct damage_watch *watch, struct writer *writer)
{
    uint64_t earliest = UINT64_MAX, latest = 0;
    RECORDS_EACH (record, block->records) {
        uint64_t time = record->type == PERF_RECORD_SAMPLE ? record_time(recording, record) : 0;
        earliest = time ? MIN(earliest, time) : earliest;
        latest = MAX(latest, time);
    }
    AUTO(vec) byte_vec gap = {0};
    TRY(gap_encode_damage(watch, block->follows_damage, earliest, latest, &gap));
    return gap.count ? writer_add(writer, (struct bytes){gap.items, gap.count}) : NULL;
}

struct error *repair_write(struct recording *recording, const struct writer_options *options,
                           struct repair_summary *summary)
{
    *summary = (struct repair_summary){0};
    struct recording_header header = *recording_header(recording);
    /* One bad section makes perf give up the rest, so only what was decoded is then written. */
    if (recording->is_garbled)
        header.features.count = 0;
    AUTO(output) struct output formats = {0};
    if (recording->is_garbled || !header.tracing_data.size) {
        TRY(tracing_data_mend(&header, &formats, &summary->made_formats));
        header.tracing_data = (struct bytes){(const uint8_t *)formats.data, formats.size};
    }
    AUTO(writer) struct writer *writer = NULL;
    TRY(writer_open(options, &header, &writer));
    TRY(writer_add_journal(writer, header.journal));
    AUTO(block) struct block block = {0};
    struct damage_watch watch = {0};
    do {
        TRY(recording_next_block(recording, &block));
        TRY(copy_gap(recording, &block, &watch, writer));
        RECORDS_EACH (record, block.records)
            TRY(copy_record(recording, record, writer, summary));
    } while (block.records.size);
    TRY(writer_finish(writer));
    summary->size = writer_size(writer);
    return NULL;
}
