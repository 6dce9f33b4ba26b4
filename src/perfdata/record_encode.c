/* Makes the side-band records that the kernel would have written. */
#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "perfdata/writer.h"

static void put_pair(struct output *out, int32_t first, int32_t second)
{
    output_u32(out, (uint32_t)first);
    output_u32(out, (uint32_t)second);
}

static void put_string(struct output *out, const char *string)
{
    size_t length = strlen(string);
    output_padded(out, string, length, ALIGN_UP(length + 1, 8));
}

static void put_file_identity(struct output *out, const struct mmap_record *mmap)
{
    if (mmap->build_id.size) {
        uint8_t size = MIN(mmap->build_id.size, BUILD_ID_RECORDED);
        output_padded(out, &size, sizeof size, BUILD_ID_FIELD_SIZE - BUILD_ID_RECORDED);
        output_padded(out, mmap->build_id.bytes, size, BUILD_ID_RECORDED);
        return;
    }
    output_u32(out, mmap->major);
    output_u32(out, mmap->minor);
    output_u64(out, mmap->inode);
    output_u64(out, mmap->generation);
}

static void put_mmap(struct output *out, uint32_t type, const struct mmap_record *mmap)
{
    put_pair(out, mmap->pid, mmap->tid);
    output_u64(out, mmap->start);
    output_u64(out, mmap->size);
    output_u64(out, mmap->offset);
    if (type == PERF_RECORD_MMAP2) {
        put_file_identity(out, mmap);
        output_u32(out, mmap->prot);
        output_u32(out, mmap->flags);
    }
    put_string(out, mmap->path);
}

static void put_ksymbol(struct output *out, const struct ksymbol_record *ksymbol)
{
    output_u64(out, ksymbol->start);
    output_u32(out, ksymbol->size);
    output_bytes(out, &ksymbol->type, sizeof ksymbol->type);
    output_bytes(out, &ksymbol->flags, sizeof ksymbol->flags);
    put_string(out, ksymbol->name);
}

static uint64_t first_id(const struct event *event)
{
    return event && event->id_count ? event->ids[0] : 0;
}

static struct error *put_body(struct output *out, const struct side_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mmap(out, record->type, &record->mmap);
        return NULL;
    case PERF_RECORD_COMM:
        put_pair(out, record->comm.pid, record->comm.tid);
        put_string(out, record->comm.name);
        return NULL;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        put_pair(out, record->task.pid, record->task.parent_pid);
        put_pair(out, record->task.tid, record->task.parent_tid);
        output_u64(out, record->task.time);
        return NULL;
    case PERF_RECORD_KSYMBOL:
        put_ksymbol(out, &record->ksymbol);
        return NULL;
    case PERF_RECORD_CGROUP:
        output_u64(out, record->cgroup.id);
        put_string(out, record->cgroup.path);
        return NULL;
    case PERF_RECORD_LOST:
        output_u64(out, first_id(record->origin.event));
        output_u64(out, record->lost);
        return NULL;
    case PERF_RECORD_LOST_SAMPLES:
        output_u64(out, record->lost);
        return NULL;
    default:
        return error_new(ERROR_UNSUPPORTED, "cannot make a record of type %u", record->type);
    }
}

static void put_trailer(struct output *out, const struct record_origin *origin)
{
    if (!origin->event || !origin->event->attr.sample_id_all)
        return;
    uint64_t type = origin->event->attr.sample_type;
    if (type & PERF_SAMPLE_TID)
        put_pair(out, origin->pid, origin->tid);
    if (type & PERF_SAMPLE_TIME)
        output_u64(out, origin->time);
    if (type & PERF_SAMPLE_ID)
        output_u64(out, first_id(origin->event));
    if (type & PERF_SAMPLE_STREAM_ID)
        output_u64(out, first_id(origin->event));
    if (type & PERF_SAMPLE_CPU)
        put_pair(out, MAX(origin->cpu, 0), 0);
    if (type & PERF_SAMPLE_IDENTIFIER)
        output_u64(out, first_id(origin->event));
}

struct error *side_record_encode(const struct side_record *record, byte_vec *records)
{
    AUTO(output) struct output body = {0};
    TRY(put_body(&body, record));
    put_trailer(&body, &record->origin);
    TRY(output_flush(&body));
    struct perf_event_header header = {record->type, record->misc, 0};
    if (sizeof header + body.size > RECORD_SIZE_MAX)
        return error_new(ERROR_LIMIT, "a %s record would be over the limit of %d bytes",
                         record_type_name(record->type), RECORD_SIZE_MAX);
    header.size = (uint16_t)(sizeof header + body.size);
    if (record->type == PERF_RECORD_MMAP2) {
        header.misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
        header.misc |= record->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
    }
    TRY_ALLOC(VEC_RESERVE(records, records->count + header.size));
    memcpy(records->items + records->count, &header, sizeof header);
    memcpy(records->items + records->count + sizeof header, body.data, body.size);
    records->count += header.size;
    return NULL;
}
