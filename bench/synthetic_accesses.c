/*
 * synthetic-accesses FILE SAMPLES [plain-weight|ibs]
 *
 * Writes the recording that a two-socket Intel machine might make of this very program, for
 * machines that have no PEBS. The sharing is known by construction:
 *
 *     counters    false: each thread has its own element; mostly local HITMs
 *     lock_word   true; mostly remote HITMs
 *     settings    only read
 *     the heap    a few contended lines, and very many that are not
 *
 * With "ibs" it is the recording of an AMD Zen 3, which reports no HITM.
 */
#include "base/clock.h"
#include "base/output.h"
#include "perfdata/format.h"
#include "perfdata/writer.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum {
    PID = 4000,
    THREADS = 8, /* thread N runs on CPU N, and the upper half of the CPUs is node 1 */
    LINE = 64,
    PAGE = 4096,
    HEAP_SIZE = 64 << 20,
    CONTENDED_HEAP_LINES = 200,
    CODE_SPAN = 48, /* of the sampled addresses in each function */
    SAMPLES_PER_ROUND = 4096,
    SAMPLE_INTERVAL_NS = 5000,
    PERIOD = 10007,
};

#define HEAP_START UINT64_C(0x7e0000000000)

static _Alignas(LINE) struct {
    long hits;
} counters[THREADS];
static _Alignas(LINE) long lock_word;
static _Alignas(LINE) long settings[LINE / sizeof(long)];

#define LOAD(level, number, snoop)                                                                 \
    (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) |                        \
     PERF_MEM_S(LVLNUM, number) | PERF_MEM_S(SNOOP, snoop) | PERF_MEM_S(TLB, HIT) |                \
     PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2))
#define STORE(outcome)                                                                             \
    (PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, outcome) | PERF_MEM_S(LVL, L1) | PERF_MEM_S(SNOOP, NA))
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

enum outcome { L1, FILL, L2, L3, RAM, FAR_RAM, FAR_HIT, STORE_HIT, STORE_MISS, HITM, FAR_HITM };

static const struct {
    uint64_t data_source;
    unsigned latency; /* the least; the most is half as much again */
} outcomes[] = {
    [L1] = {LOAD(L1, L1, NONE), 30},
    [FILL] = {LOAD(LFB, LFB, NONE), 60},
    [L2] = {LOAD(L2, L2, NONE), 36},
    [L3] = {LOAD(L3, L3, HIT), 70},
    [RAM] = {LOAD(LOC_RAM, RAM, MISS), 240},
    [FAR_RAM] = {LOAD(REM_RAM1, RAM, MISS) | REMOTE, 400},
    [FAR_HIT] = {LOAD(REM_CCE1, ANY_CACHE, HIT) | REMOTE, 300},
    [STORE_HIT] = {STORE(HIT), 0},
    [STORE_MISS] = {STORE(MISS), 0},
    [HITM] = {LOAD(L3, L3, HITM), 120},
    [FAR_HITM] = {LOAD(REM_CCE1, ANY_CACHE, HITM) | REMOTE, 360},
};

/* In the kernel's order for the sample type below. */
struct stored_sample {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time, address;
    uint32_t cpu, reserved;
    uint64_t period;
    union perf_sample_weight weight;
    uint64_t data_source;
};

static const uint64_t sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                                    PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC;
static const uint64_t event_ids[] = {1, 2}; /* of loads and of stores */

struct generator {
    struct event events[2];
    struct recording_header header;
    struct utsname host;
    struct output topology;
    byte_vec records;
    struct writer *writer;
    uint64_t seed, start_time;
    bool plain_weight, is_ibs;
};

static void generator_cleanup(struct generator *generator)
{
    writer_cleanup(&generator->writer);
    vec_cleanup(&generator->header.events);
    vec_cleanup(&generator->header.features);
    output_cleanup(&generator->topology);
    vec_cleanup(&generator->records);
}

static uint64_t draw(struct generator *generator, uint64_t bound)
{
    generator->seed = generator->seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (generator->seed >> 24) % bound;
}

static struct error *describe_machine(struct generator *generator)
{
    static const struct __attribute__((packed)) {
        uint32_t number;
        uint64_t total_kb, free_kb;
        uint32_t text_size;
        char cpus[8];
    } nodes[] = {{0, 1 << 24, 1 << 23, 8, "0-3"}, {1, 1 << 24, 1 << 23, 8, "4-7"}};
    struct recording_header *header = &generator->header;
    uint32_t node_count = COUNT_OF(nodes);
    output_bytes(&generator->topology, &node_count, sizeof node_count);
    output_bytes(&generator->topology, nodes, sizeof nodes);
    struct feature topology = {FEATURE_NUMA_TOPOLOGY,
                               {(uint8_t *)generator->topology.data, generator->topology.size}};
    TRY_ALLOC(!generator->topology.failure && VEC_PUSH(&header->features, topology));
    uname(&generator->host);
    header->hostname = generator->host.nodename; /* so that a report trusts this program's file */
    header->os_release = generator->host.release;
    header->arch = generator->host.machine;
    header->clock_ns = generator->start_time;
    header->wall_clock_ns = clock_ns(CLOCK_REALTIME);
    header->cpus_online = header->cpus_available = THREADS;

    static const char *const names[] = {"cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"};
    static const uint64_t configs[] = {0x1cd, 0x82d0};
    uint64_t weight = generator->plain_weight ? PERF_SAMPLE_WEIGHT : PERF_SAMPLE_WEIGHT_STRUCT;
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_RAW,
                                       .config = configs[i],
                                       .sample_period = PERIOD,
                                       .sample_type = sample_type | weight,
                                       .precise_ip = 2,
                                       .sample_id_all = true,
                                       .use_clockid = true,
                                       .clockid = CLOCK_MONOTONIC,
                                       .mmap_data = true};
        generator->events[i] = (struct event){
            attr, generator->is_ibs ? "ibs_op//" : names[i], i, i, NULL, &event_ids[i], 1};
        TRY_ALLOC(VEC_PUSH(&header->events, &generator->events[i]));
    }
    return NULL;
}

static struct error *add_side(struct generator *generator, struct side_record record)
{
    record.origin =
        (struct record_origin){&generator->events[0], generator->start_time, PID, PID, 0};
    return side_record_encode(&record, &generator->records);
}

static struct error *add_mapping(struct generator *generator, uint64_t start, uint64_t size,
                                 uint64_t offset, bool is_code, const char *path)
{
    return add_side(generator,
                    (struct side_record){
                        .type = PERF_RECORD_MMAP2,
                        .misc = PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                        .mmap = {PID, PID, start, size, offset, .flags = MAP_PRIVATE, .path = path,
                                 .prot = PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE)}});
}

static int take_first_object(struct dl_phdr_info *info, UNUSED size_t size, void *out)
{
    *(struct dl_phdr_info *)out = *info;
    return 1;
}

static struct error *describe_process(struct generator *generator)
{
    for (int tid = PID; tid < PID + THREADS; tid++)
        TRY(add_side(generator,
                     (struct side_record){PERF_RECORD_COMM, .comm = {PID, tid, "synthetic"}}));
    AUTO(heap) char *path = realpath("/proc/self/exe", NULL);
    TRY_ALLOC(path);
    struct dl_phdr_info self = {0};
    dl_iterate_phdr(take_first_object, &self);
    for (unsigned i = 0; i < self.dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &self.dlpi_phdr[i];
        uint64_t slack = segment->p_vaddr % PAGE;
        if (segment->p_type == PT_LOAD)
            TRY(add_mapping(generator, self.dlpi_addr + segment->p_vaddr - slack,
                            ALIGN_UP(segment->p_memsz + slack, PAGE), segment->p_offset - slack,
                            segment->p_flags & PF_X, path));
    }
    return add_mapping(generator, HEAP_START, HEAP_SIZE, 0, false, "[heap]");
}

static enum outcome contended(struct generator *generator, enum outcome usual)
{
    const enum outcome choices[] = {usual, usual, usual, HITM, FAR_HITM, L1, STORE_HIT, STORE_MISS};
    return choices[draw(generator, COUNT_OF(choices))];
}

/* Sets the address, and returns what became of the access. */
static enum outcome choose_access(struct generator *generator, unsigned thread, uint64_t *address)
{
    uint64_t percent = draw(generator, 100);
    if (percent < 15) {
        *address = (uintptr_t)&counters[thread].hits;
        return contended(generator, HITM);
    }
    if (percent < 25) {
        *address = (uintptr_t)&lock_word;
        return contended(generator, FAR_HITM);
    }
    if (percent < 35) {
        *address = (uintptr_t)&settings[draw(generator, COUNT_OF(settings))];
        return L2;
    }
    if (percent < 50) {
        *address =
            HEAP_START + draw(generator, CONTENDED_HEAP_LINES) * LINE + thread * sizeof(long);
        return contended(generator, HITM);
    }
    uint64_t part = HEAP_SIZE / (THREADS + 1) / LINE * LINE;
    *address =
        HEAP_START + (thread + 1) * part + draw(generator, part) / sizeof(long) * sizeof(long);
    return (enum outcome)draw(generator, HITM);
}

static struct stored_sample make_sample(struct generator *generator, uint64_t number)
{
    const uintptr_t functions[] = {(uintptr_t)writer_open,   (uintptr_t)writer_add,
                                   (uintptr_t)writer_finish, (uintptr_t)side_record_encode,
                                   (uintptr_t)output_printf, (uintptr_t)vec_grow};
    unsigned thread = (unsigned)draw(generator, THREADS);
    struct stored_sample sample = {
        .header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample},
        .pid = PID,
        .tid = PID + thread,
        .time = generator->start_time + (number + 1) * SAMPLE_INTERVAL_NS,
        .cpu = thread,
        .period = PERIOD};
    sample.ip = functions[draw(generator, COUNT_OF(functions))];
    sample.ip += draw(generator, CODE_SPAN);
    enum outcome outcome = choose_access(generator, thread, &sample.address);
    if (generator->is_ibs && (outcome == HITM || outcome == FAR_HITM))
        outcome = L2;
    unsigned least = outcomes[outcome].latency;
    uint32_t latency = least + (uint32_t)draw(generator, least / 2 + 1);
    sample.id = event_ids[!least];
    sample.data_source = outcomes[outcome].data_source;
    if (sample.address == (uintptr_t)&lock_word)
        sample.data_source |= PERF_MEM_S(LOCK, LOCKED);
    if (generator->plain_weight)
        sample.weight.full = latency;
    else
        sample.weight = (union perf_sample_weight){.var1_dw = latency, .var2_w = least + 5};
    return sample;
}

static struct error *end_round(struct generator *generator)
{
    struct bytes records = {generator->records.items, generator->records.count};
    generator->records.count = 0;
    TRY(writer_add(generator->writer, records));
    return writer_end_round(generator->writer);
}

static struct error *generate(int fd, const char *path, uint64_t samples, const char *mode)
{
    AUTO(generator)
    struct generator generator = {.start_time = clock_ns(CLOCK_MONOTONIC),
                                  .plain_weight = !strcmp(mode, "plain-weight"),
                                  .is_ibs = !strcmp(mode, "ibs")};
    TRY(describe_machine(&generator));
    TRY(writer_open(&(struct writer_options){fd, path}, &generator.header, &generator.writer));
    TRY(describe_process(&generator));
    for (uint64_t number = 0; number < samples; number++) {
        struct stored_sample sample = make_sample(&generator, number);
        TRY_ALLOC(VEC_APPEND(&generator.records, &sample, sizeof sample));
        if (number % SAMPLES_PER_ROUND == 0)
            TRY(end_round(&generator));
    }
    TRY(end_round(&generator));
    return writer_finish(generator.writer);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: synthetic-accesses FILE SAMPLES [plain-weight|ibs]\n", stderr);
        return 2;
    }
    AUTO(fd) int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        perror(argv[1]);
        return 1;
    }
    struct error *error = generate(fd, argv[1], strtoull(argv[2], NULL, 10), argv[3] ?: "");
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", error->message);
    error_free(error);
    return 1;
}
