#include "record/rings.h"

#include "base/table.h"
#include "events/system_files.h"
#include "perfdata/format.h"
#include "perfdata/record.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    KIB = 1024,
    MIB = KIB * KIB,
    RING_SIZE_DEFAULT = 512 * KIB,
    RING_SIZE_FOR_STACKS =
        16 * MIB,               /* This is the most, as for events whose rate nothing limits. */
    STACK_RINGS_PER_SECOND = 8, /* Below that, a ring holds an eighth of a second of stacks. */
    RING_SIZE_AMONG_MANY = 64 * KIB,
    ALL_RINGS_SIZE = 256 * MIB, /* above this the default size shrinks */
    SIDE_BAND_SIZE = 512 * KIB,
    SIDE_BAND_SIZE_MOST = 2 * MIB,
    SIDE_BAND_SIZE_TIGHT = 32 * KIB,
    LARGE_SIDE_BAND_RINGS_MAX = 256,
    SIZE_TEXT = 32,
};

/* Bytes of data in each kind of ring. With no side-band size, the other rings hold those too. */
struct ring_sizes {
    size_t samples, side_band;
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

void rings_cleanup(struct rings *rings)
{
    VEC_EACH (ring, &rings->all) {
        if (ring->control)
            munmap(ring->control, page_size() + ring->data_size);
        vec_cleanup(&ring->fds);
    }
    vec_cleanup(&rings->all);
    vec_cleanup(&rings->joined);
    *rings = (struct rings){0};
}

/* Gives rings to the side-band counters alone, or to the rest. */
static struct error *assign(struct rings *rings, const struct counters *counters,
                            struct ring_sizes sizes, bool side_band)
{
    AUTO(table) struct table by_key = {0};
    VEC_EACH (counter, &counters->open) {
        if ((sizes.side_band && counter->event == COUNTER_TRACKER) != side_band)
            continue;
        uint64_t key = (uint64_t)(counter->cpu >= 0 ? counter->cpu : counter->tid);
        key = 2 * key + counters->events->specs.items[counter_listed_event(counter)].is_expendable;
        if (!table_get(&by_key, key)) {
            struct ring ring = {.data_size = side_band ? sizes.side_band : sizes.samples,
                                .is_side_band = side_band};
            TRY_ALLOC(VEC_PUSH(&rings->all, ring) && table_put(&by_key, key, rings->all.count));
        }
        struct ring *ring = &rings->all.items[table_get(&by_key, key) - 1];
        TRY_ALLOC(VEC_PUSH(&ring->fds, (uint32_t)counter->fd));
    }
    return NULL;
}

static struct error *plan(struct rings *rings, const struct counters *counters,
                          struct ring_sizes sizes)
{
    rings_cleanup(rings);
    TRY(assign(rings, counters, sizes, true));
    return assign(rings, counters, sizes, false);
}

static struct error *try_sizes(struct rings *rings, const struct counters *counters,
                               struct ring_sizes sizes, bool *fits)
{
    TRY(plan(rings, counters, sizes));
    *fits = false;
    VEC_EACH (ring, &rings->all) {
        void *memory = mmap(NULL, page_size() + ring->data_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            (int)ring->fds.items[0], 0);
        if (memory == MAP_FAILED)
            return errno == EPERM || errno == ENOMEM
                       ? NULL
                       : error_errno(errno, "cannot map a ring buffer");
        ring->control = memory;
    }
    *fits = true;
    return NULL;
}

/* Room for samples comes first: the side-band rings shrink, and then go. */
static struct error *try_sample_size(struct rings *rings, const struct counters *counters,
                                     size_t size, size_t ring_count, bool *fits)
{
    const size_t side_band_sizes[] = {MAX(SIDE_BAND_SIZE, MIN(size / 4, SIDE_BAND_SIZE_MOST)),
                                      MAX(SIDE_BAND_SIZE_TIGHT, page_size()), 0};
    size_t first = ring_count > LARGE_SIDE_BAND_RINGS_MAX ? 1 : 0;
    for (size_t i = first; i < COUNT_OF(side_band_sizes) && !*fits; i++)
        TRY(try_sizes(rings, counters, (struct ring_sizes){size, side_band_sizes[i]}, fits));
    return NULL;
}

static size_t largest_stack_copy(const struct counters *counters)
{
    size_t largest = 0;
    VEC_EACH (spec, &counters->events->specs)
        largest = MAX(largest, spec->attr.sample_stack_user);
    return largest;
}

/* A ring must hold two samples, or the kernel drops every one. */
static size_t smallest_size(const struct counters *counters)
{
    size_t size = page_size();
    while (size <= 2 * largest_stack_copy(counters))
        size *= 2;
    return size;
}

static size_t size_for_stacks(const struct perf_event_attr *attr)
{
    size_t size = RING_SIZE_DEFAULT;
    while (size < RING_SIZE_FOR_STACKS &&
           size * STACK_RINGS_PER_SECOND < attr->sample_freq * attr->sample_stack_user)
        size *= 2;
    return size;
}

static size_t shared_among(size_t size, size_t ring_count, size_t total)
{
    while (size > MAX(RING_SIZE_AMONG_MANY, page_size()) && size * ring_count > total)
        size /= 2;
    return size;
}

/* The kernel allows each user some for each CPU, and each process its RLIMIT_MEMLOCK on top. */
static size_t lockable_size(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return (size_t)(kernel_setting("perf_event_mlock_kb", 0) * KIB *
                    sysconf(_SC_NPROCESSORS_ONLN)) +
           limit.rlim_cur;
}

size_t rings_largest_size(size_t ring_count, uint32_t pages)
{
    size_t size = pages ? pages * page_size()
                        : shared_among(RING_SIZE_FOR_STACKS, ring_count, ALL_RINGS_SIZE);
    return geteuid() ? shared_among(size, ring_count, lockable_size()) : size;
}

static size_t default_size(const struct counters *counters, size_t ring_count)
{
    size_t size = RING_SIZE_DEFAULT;
    VEC_EACH (spec, &counters->events->specs)
        if (spec->attr.sample_stack_user)
            size = MAX(size, spec->attr.freq ? size_for_stacks(&spec->attr) : RING_SIZE_FOR_STACKS);
    return shared_among(size, ring_count, ALL_RINGS_SIZE);
}

static const char *format_size(size_t bytes, char text[SIZE_TEXT])
{
    if (bytes < MIB)
        snprintf(text, SIZE_TEXT, "%zu KiB", bytes / KIB);
    else
        snprintf(text, SIZE_TEXT, "%.1f MiB", (double)bytes / MIB);
    return text;
}

static struct error *describe_shortage(size_t ring_count, size_t size)
{
    size_t needed = ring_count * (size + page_size()), allowed = lockable_size();
    char needed_text[SIZE_TEXT], allowed_text[SIZE_TEXT];
    if (allowed == SIZE_MAX)
        return error_new(ERROR_LIMIT, "%zu ring buffers need %s, more than the kernel would give",
                         ring_count, format_size(needed, needed_text));
    return error_new(
        ERROR_LIMIT, "%zu ring buffers need %s of locked memory, and this user may lock %s%s",
        ring_count, format_size(needed, needed_text), format_size(allowed, allowed_text),
        needed <= allowed ? ", some of which another profiler holds" : "");
}

static struct error *report_shortage(size_t ring_count, size_t wanted, size_t used,
                                     const struct notes *notes)
{
    static const char fix[] = "raise `ulimit -l` or kernel.perf_event_mlock_kb";
    struct error *shortage = describe_shortage(ring_count, wanted), *error = NULL;
    char text[SIZE_TEXT];
    if (used)
        note(notes, NOTE_WARNING, "%s.\nUsing %s a buffer. For larger ones, %s.", shortage->message,
             format_size(used, text), fix);
    else
        error = error_new(ERROR_LIMIT, "even at their smallest, %s.\nTo record, %s",
                          shortage->message, fix);
    error_free(shortage);
    return error;
}

static struct error *redirect_counters(const struct rings *rings)
{
    VEC_EACH (ring, &rings->all)
        for (size_t i = 1; i < ring->fds.count; i++)
            if (ioctl((int)ring->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, ring->fds.items[0]) != 0)
                return error_errno(errno, "cannot share a ring buffer between counters");
    return NULL;
}

struct error *rings_open(struct rings *rings, const struct counters *counters, uint32_t pages,
                         const struct notes *notes)
{
    TRY(plan(rings, counters, (struct ring_sizes){0}));
    size_t count = rings->all.count, smallest = smallest_size(counters);
    size_t size = MAX(smallest, pages ? pages * page_size() : default_size(counters, count));
    size_t promised = pages ? size : MIN(size, RING_SIZE_DEFAULT);
    for (bool fits = false;; size /= 2) {
        if (size < smallest)
            return report_shortage(count, smallest, 0, notes);
        TRY(try_sample_size(rings, counters, size, count, &fits));
        if (fits)
            break;
    }
    if (size < promised)
        TRY(report_shortage(count, promised, size, notes));
    note(notes, NOTE_DEBUG, "%zu ring buffers, with %zu KiB for samples in each", rings->all.count,
         size / KIB);
    TRY_ALLOC(VEC_RESERVE(&rings->joined, RECORD_SIZE_MAX));
    return redirect_counters(rings);
}

/* Takes the next stretch: the records up to the ring's end, or the one that it splits. */
static struct bytes next_records(struct rings *rings, const struct ring *ring, uint64_t tail,
                                 uint64_t head)
{
    const uint8_t *data = (const uint8_t *)ring->control + page_size();
    size_t start = tail & (ring->data_size - 1), to_end = ring->data_size - start;
    if (head - tail <= to_end)
        return (struct bytes){data + start, head - tail};
    size_t size = whole_records_within((struct bytes){data + start, to_end}, to_end);
    if (size)
        return (struct bytes){data + start, size};
    size = ((const struct perf_event_header *)(data + start))->size;
    if (size <= to_end)
        return (struct bytes){0};
    memcpy(rings->joined.items, data + start, to_end);
    memcpy(rings->joined.items + to_end, data, size - to_end);
    return (struct bytes){rings->joined.items, size};
}

struct error *ring_drain(struct rings *rings, struct ring *ring, records_consumer *consume,
                         void *context)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->data_tail;
    rings->were_full |= ring->data_size - (head - tail) < MIN(ring->data_size / 2, RECORD_SIZE_MAX);
    while (tail != head) {
        struct bytes records = next_records(rings, ring, tail, head);
        if (!records.size)
            return error_new(ERROR_SYSTEM, "the kernel wrote an empty record to a ring buffer");
        TRY(consume(context, records));
        tail += records.size;
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
    return NULL;
}

int ring_poll_fd(const struct ring *ring)
{
    return ring->fds_ended < ring->fds.count ? (int)ring->fds.items[ring->fds_ended] : -1;
}

size_t rings_sample_size(const struct rings *rings)
{
    size_t size = 0;
    VEC_EACH (ring, &rings->all)
        size += ring->is_side_band ? 0 : ring->data_size;
    return size;
}

bool rings_keep_side_band_apart(const struct rings *rings)
{
    return rings->all.count && rings->all.items[0].is_side_band;
}
