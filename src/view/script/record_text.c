#include "view/script/record_text.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <sys/mman.h>

static void put_line_end(const char *text, struct output *out)
{
    output_printable(out, text);
    output_char(out, '\n');
}

static void put_mmap(const struct side_record *record, struct output *out)
{
    const struct mmap_record *mmap = &record->mmap;
    output_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mmap->pid, mmap->tid,
                  mmap->start, mmap->size, mmap->offset);
    if (record->type == PERF_RECORD_MMAP) {
        output_string(out, mmap->prot & PROT_EXEC ? "]: x " : "]: r ");
        put_line_end(mmap->path, out);
        return;
    }
    char id[BUILD_ID_TEXT_SIZE];
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        output_printf(out, " <%s>", build_id_format(&mmap->build_id, id));
    else
        output_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap->major, mmap->minor, mmap->inode,
                      mmap->generation);
    output_printf(out, "]: %c%c%c%c ", mmap->prot & PROT_READ ? 'r' : '-',
                  mmap->prot & PROT_WRITE ? 'w' : '-', mmap->prot & PROT_EXEC ? 'x' : '-',
                  mmap->flags & MAP_SHARED ? 's' : 'p');
    put_line_end(mmap->path, out);
}

static void put_switch(const struct side_record *record, struct output *out)
{
    bool leaving = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = leaving && (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    output_printf(out, " %-3s %-7s", leaving ? "OUT" : "IN", preempted ? "preempt" : "");
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        output_printf(out, "  %s pid/tid: %5d/%-5d", leaving ? "next" : "prev",
                      record->other_task.pid, record->other_task.tid);
    output_char(out, '\n');
}

static void put_namespaces(struct cursor in, struct output *out)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    enum { PER_LINE = 4 };
    int32_t pid = (int32_t)cursor_u32(&in);
    int32_t tid = (int32_t)cursor_u32(&in);
    uint64_t count = cursor_u64(&in);
    output_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
    for (uint64_t i = 0; i < count && cursor_left(&in); i++) {
        uint64_t device = cursor_u64(&in);
        output_printf(out, "%s%s%" PRIu64 "/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "",
                      i && i % PER_LINE == 0 ? "\n\t\t " : "", i,
                      i < COUNT_OF(names) ? names[i] : "UNKNOWN", device, cursor_u64(&in));
    }
    output_string(out, "]\n");
}

static void put_aux(struct cursor in, struct output *out)
{
    uint64_t offset = cursor_u64(&in);
    uint64_t size = cursor_u64(&in);
    uint64_t flags = cursor_u64(&in);
    output_printf(out, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s]\n",
                  offset, size, flags, flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
                  flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
                  flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
}

static void put_bpf_event(struct cursor in, struct output *out)
{
    unsigned type = cursor_u16(&in);
    unsigned flags = cursor_u16(&in);
    output_printf(out, " type %u, flags %u, id %u\n", type, flags, cursor_u32(&in));
}

/* The types that side_record_decode leaves alone. */
static void put_undecoded(const struct perf_event_header *record, struct output *out)
{
    struct cursor in = cursor_over(record + 1, record->size - sizeof *record);
    if (record->type == PERF_RECORD_NAMESPACES) {
        put_namespaces(in, out);
    } else if (record->type == PERF_RECORD_AUX) {
        put_aux(in, out);
    } else if (record->type == PERF_RECORD_BPF_EVENT) {
        put_bpf_event(in, out);
    } else if (record->type == PERF_RECORD_CGROUP) {
        output_printf(out, " cgroup: %" PRIu64 " ", cursor_u64(&in));
        put_line_end(cursor_string(&in), out);
    } else if (record->type == PERF_RECORD_ITRACE_START) {
        uint32_t pid = cursor_u32(&in);
        output_printf(out, " pid: %u tid: %u\n", pid, cursor_u32(&in));
    } else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
        cursor_u64(&in); /* the time */
        output_printf(out, " id: %" PRIu64 "\n", cursor_u64(&in));
    } else {
        output_char(out, '\n');
    }
}

void side_record_text(const struct perf_event_header *record, const struct side_record *decoded,
                      struct output *out)
{
    const char *name = record_type_name(record->type);
    output_printf(out, "PERF_RECORD_%s", name ? name : "UNKNOWN");
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mmap(decoded, out);
        break;
    case PERF_RECORD_COMM:
        output_string(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
        output_printable(out, decoded->comm.name);
        output_printf(out, ":%d/%d\n", decoded->comm.pid, decoded->comm.tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        output_printf(out, "(%d:%d):(%d:%d)\n", decoded->task.pid, decoded->task.tid,
                      decoded->task.parent_pid, decoded->task.parent_tid);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        output_printf(out, " lost %" PRIu64 "\n", decoded->lost);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        put_switch(decoded, out);
        break;
    case PERF_RECORD_KSYMBOL:
        output_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ",
                      decoded->ksymbol.start, decoded->ksymbol.size, decoded->ksymbol.type,
                      decoded->ksymbol.flags);
        put_line_end(decoded->ksymbol.name, out);
        break;
    default:
        put_undecoded(record, out);
    }
}

void size_text(uint64_t size, struct output *out)
{
    if (!size) {
        output_string(out, "N/A");
        return;
    }
    const char *unit = "BKMG";
    for (; size >= 1024 && unit[1]; size /= 1024)
        unit++;
    output_printf(out, "%" PRIu64 "%c", size, *unit);
}

const char *branch_type_text(const struct perf_branch_entry *branch)
{
    static const char *const names[16] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX", "EXTENDED"};
    return names[branch->type];
}
