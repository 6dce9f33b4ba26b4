#include "perfdata/format.h"
#include "perfdata/reading/reader.h"

#include <sys/mman.h>

const char *record_type_name(uint32_t type)
{
    static const char *const kernel[] = {NULL,
                                         "MMAP",
                                         "LOST",
                                         "COMM",
                                         "EXIT",
                                         "THROTTLE",
                                         "UNTHROTTLE",
                                         "FORK",
                                         "READ",
                                         "SAMPLE",
                                         "MMAP2",
                                         "AUX",
                                         "ITRACE_START",
                                         "LOST_SAMPLES",
                                         "SWITCH",
                                         "SWITCH_CPU_WIDE",
                                         "NAMESPACES",
                                         "KSYMBOL",
                                         "BPF_EVENT",
                                         "CGROUP",
                                         "TEXT_POKE",
                                         "AUX_OUTPUT_HW_ID",
                                         "CALLCHAIN_DEFERRED"};
    static const char *const recorder[] = {
        "ATTR",           "EVENT_TYPE",    "TRACING_DATA",    "BUILD_ID",
        "FINISHED_ROUND", "ID_INDEX",      "AUXTRACE_INFO",   "AUXTRACE",
        "AUXTRACE_ERROR", "THREAD_MAP",    "CPU_MAP",         "STAT_CONFIG",
        "STAT",           "STAT_ROUND",    "EVENT_UPDATE",    "TIME_CONV",
        "FEATURE",        "COMPRESSED",    "FINISHED_INIT",   "COMPRESSED2",
        "BPF_METADATA",   "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN"};
    static const char *const simpleperf[] = {
        [SIMPLEPERF_SPLIT - SIMPLEPERF_FIRST] = "SIMPLEPERF_SPLIT",
        [SIMPLEPERF_SPLIT_END - SIMPLEPERF_FIRST] = "SIMPLEPERF_SPLIT_END",
        [SIMPLEPERF_EVENT_ID - SIMPLEPERF_FIRST] = "SIMPLEPERF_EVENT_ID",
        [SIMPLEPERF_TRACING_DATA - SIMPLEPERF_FIRST] = "SIMPLEPERF_TRACING_DATA"};
    if (type - SIMPLEPERF_FIRST < COUNT_OF(simpleperf))
        return simpleperf[type - SIMPLEPERF_FIRST];
    if (type < COUNT_OF(kernel))
        return kernel[type];
    if (type >= RECORD_HEADER_ATTR && type - RECORD_HEADER_ATTR < COUNT_OF(recorder))
        return recorder[type - RECORD_HEADER_ATTR];
    return NULL;
}

size_t whole_records_within(struct bytes records, size_t limit)
{
    size_t size = 0;
    for (struct perf_event_header header; records.size - size >= sizeof header;) {
        memcpy(&header, records.data + size, sizeof header);
        size_t end = size + ALIGN_UP((size_t)header.size, 8);
        if (end == size || end > MIN(limit, records.size))
            break;
        size = end;
    }
    return size;
}

static int32_t take_i32(struct cursor *in)
{
    return (int32_t)cursor_u32(in);
}

static void read_trailer(struct cursor in, uint64_t type, struct record_origin *origin)
{
    if (type & PERF_SAMPLE_TID) {
        origin->pid = take_i32(&in);
        origin->tid = take_i32(&in);
    }
    uint64_t time = type & PERF_SAMPLE_TIME ? cursor_u64(&in) : 0;
    origin->time = time == UINT64_MAX ? 0 : time;
    if (type & PERF_SAMPLE_ID)
        cursor_u64(&in);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&in);
    if (type & PERF_SAMPLE_CPU)
        origin->cpu = take_i32(&in);
}

static void read_file_identity(struct cursor *in, uint16_t misc, struct mmap_record *out)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = cursor_u8(in);
        cursor_take(in, BUILD_ID_FIELD_SIZE - BUILD_ID_RECORDED - sizeof size);
        const uint8_t *id = cursor_take(in, BUILD_ID_RECORDED);
        if (id)
            out->build_id = build_id_from(id, MIN(size, BUILD_ID_RECORDED));
        return;
    }
    out->major = cursor_u32(in);
    out->minor = cursor_u32(in);
    out->inode = cursor_u64(in);
    out->generation = cursor_u64(in);
}

static void read_mmap(struct cursor *in, const struct perf_event_header *record,
                      struct mmap_record *out)
{
    out->pid = take_i32(in);
    out->tid = take_i32(in);
    out->start = cursor_u64(in);
    out->size = cursor_u64(in);
    out->offset = cursor_u64(in);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(in, record->misc, out);
        out->prot = cursor_u32(in);
        out->flags = cursor_u32(in);
    } else {
        out->prot = PROT_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
        out->flags = MAP_PRIVATE;
    }
    out->path = cursor_string(in);
}

static void read_task(struct cursor *in, struct task_record *out)
{
    out->pid = take_i32(in);
    out->parent_pid = take_i32(in);
    out->tid = take_i32(in);
    out->parent_tid = take_i32(in);
    out->time = cursor_left(in) ? cursor_u64(in) : 0;
}

static void read_ksymbol(struct cursor *in, struct ksymbol_record *out)
{
    out->start = cursor_u64(in);
    out->size = cursor_u32(in);
    out->type = cursor_u16(in);
    out->flags = cursor_u16(in);
    out->name = cursor_string(in);
}

static void read_chain(struct cursor *in, struct chain_record *out)
{
    out->cookie = cursor_u64(in);
    out->count = cursor_u64(in);
    out->frames = (const void *)cursor_take_array(in, out->count, sizeof *out->frames);
}

static void read_body(struct cursor *in, const struct perf_event_header *record,
                      struct side_record *out)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_mmap(in, record, &out->mmap);
        break;
    case PERF_RECORD_COMM:
        out->comm.pid = take_i32(in);
        out->comm.tid = take_i32(in);
        out->comm.name = cursor_string(in);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_task(in, &out->task);
        break;
    case PERF_RECORD_KSYMBOL:
        read_ksymbol(in, &out->ksymbol);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        read_chain(in, &out->chain);
        break;
    case PERF_RECORD_CGROUP:
        out->cgroup.id = cursor_u64(in);
        out->cgroup.path = cursor_string(in);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(in); /* the event's id */
        out->lost = cursor_u64(in);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        out->lost = cursor_u64(in);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_NAMESPACES:
        out->other_task.pid = take_i32(in);
        out->other_task.tid = take_i32(in);
        break;
    default:
        break;
    }
}

struct error *side_record_decode(const struct recording *recording,
                                 const struct perf_event_header *record, struct side_record *out)
{
    memset(out, 0, sizeof *out);
    out->type = record->type;
    out->misc = record->misc;
    out->origin = (struct record_origin){.pid = -1, .tid = -1, .cpu = -1};
    if (record->type >= RECORD_HEADER_ATTR) {
        out->extension = extension_decode(record);
        out->origin.time = out->extension.time;
        return NULL;
    }
    struct cursor in = record_body(record);
    const struct known_event *known = catalog_side_event(&recording->catalog, record, false);
    if (known) {
        out->origin.event = &known->event;
        if (known->trailer_size && known->trailer_size <= cursor_left(&in))
            read_trailer(cursor_over(in.end - known->trailer_size, known->trailer_size),
                         known->event.attr.sample_type, &out->origin);
    }
    read_body(&in, record, out);
    if (in.overrun)
        return error_new(ERROR_FORMAT, "%s has a %s record of %u bytes, too few for its fields",
                         recording->name, record_type_name(record->type), record->size);
    return NULL;
}
