/* The input as one ring of a process's region, and as the payloads of the heap's records. */
#include "fuzz.h"
#include "machine/data/heap_history.h"
#include "record/heap/process_heap.h"

#include <sys/mman.h>

enum { PID = 7, END = 1000, PAYLOAD_SIZE = 8, ADDRESS = 0x1000, INTERVAL = 64 };

static void follow(struct heap_recording *recording, struct bytes ring)
{
    struct heap_region *region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        return;
    AUTO(process_heap) struct process_heap heap = {recording, PID}, child = {recording, PID + 1};
    memcpy(region->data[0], ring.data, ring.size);
    region->rings[0].head = ring.size - ring.size % sizeof(uint64_t);
    process_heap_connect(&heap, region);
    for (uint64_t time = 0; time < END; time += END / 10)
        fuzz_ok(process_heap_name(&heap, time, ADDRESS + time));
    fuzz_ok(process_heap_fork(&heap, &child));
    fuzz_ok(process_heap_end(&heap, END, false));
}

static void read_payloads(struct machine *machine, struct bytes input)
{
    AUTO(heap_history) struct heap_history history = {0};
    for (size_t at = 0; at + PAYLOAD_SIZE < input.size; at += PAYLOAD_SIZE + 1) {
        uint32_t kind = EXTENSION_HEAP_SETTINGS + input.data[at] % PAYLOAD_SIZE;
        struct extension_record record = {kind, at, {input.data + at + 1, PAYLOAD_SIZE}};
        if (extension_is_of_heap(kind))
            fuzz_ok(heap_history_apply(&history, machine, &record));
        heap_history_block_at(&history, &(struct moment){NULL, at}, input.data[at]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct event event = {.attr = {.sample_type = PERF_SAMPLE_TIME, .sample_id_all = true},
                          .ids = (const uint64_t[]){1}};
    struct recording_header header = {.events = {(struct event *[]){&event}, 1}};
    struct heap_recording recording = {
        .settings = {INTERVAL, HEAP_LOGS},
        .clock.readings = {(struct clock_reading[]){{0, 0}, {END, END}}, 2},
        .event = &event};
    if (!size || size > HEAP_RING_SIZE ||
        !fuzz_ok(machine_new(&header, &(struct naming_options){0}, &recording.machine)))
        return 0;
    if (fuzz_ok(machine_settle(recording.machine))) {
        follow(&recording, (struct bytes){data, size});
        read_payloads(recording.machine, (struct bytes){data, size});
    }
    vec_cleanup(&recording.records);
    resolver_free(recording.resolver);
    machine_free(recording.machine);
    return 0;
}
