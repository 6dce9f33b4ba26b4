/*
 * Records itself with deferred user call chains, and writes the recording to standard output in
 * the pipe format. Exits with 77 if the kernel defers none. Build it with frame pointers.
 */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNSUPPORTED = 77, HEADER_ATTR = 64, CALLCHAIN_DEFERRED = 22, RING_PAGES = 64, PAGES = 200 };

#define DEFER_CALLCHAIN_AND_OUTPUT (UINT64_C(3) << 38)

static size_t page;

/* Small pages only, so that each is one fault. */
static char *fresh_pages(void)
{
    char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    return memory;
}

static void touch(char *memory)
{
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
}

static void fault_in_user(void)
{
    touch(fresh_pages());
}

/* Makes the call itself, since the C library may have no frame pointers. */
static void get_random(char *memory)
{
#ifdef __x86_64__
    long result = SYS_getrandom;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(memory), "S"(PAGES * page), "d"(0)
                     : "rcx", "r11", "memory");
#endif
}

/* All these faults are in one system call, so they share a chain. */
static void fault_in_kernel(void)
{
    get_random(fresh_pages());
}

static struct perf_event_attr page_faults(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
        .disabled = 1,
        .enable_on_exec = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .sample_id_all = 1,
    };
    /* The flags follow read_format, and older headers have no names for these two. */
    char *place = (char *)&attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
    uint64_t flags;
    memcpy(&flags, place, sizeof flags);
    flags |= DEFER_CALLCHAIN_AND_OUTPUT;
    memcpy(place, &flags, sizeof flags);
    return attr;
}

static int has_deferred_chain(const char *records, size_t size)
{
    for (const struct perf_event_header *record; size; size -= record->size) {
        record = (const void *)records;
        if (record->type == CALLCHAIN_DEFERRED)
            return 1;
        records += record->size;
    }
    return 0;
}

int main(int argc, char **argv)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    if (argc > 1) {
        fault_in_user();
        fault_in_kernel();
        return 0;
    }
    int gate[2];
    if (pipe(gate))
        return 1;
    pid_t child = fork();
    if (!child) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 1)
            execl(argv[0], argv[0], "work", NULL);
        _exit(1);
    }
    struct perf_event_attr attr = page_faults();
    int fd = (int)syscall(SYS_perf_event_open, &attr, child, -1, -1, 0);
    if (fd < 0)
        return perror("perf_event_open with defer_callchain"), UNSUPPORTED;
    struct perf_event_mmap_page *ring =
        mmap(NULL, (1 + RING_PAGES) * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return perror("mapping a ring buffer"), UNSUPPORTED;
    if (write(gate[1], "", 1) != 1 || waitpid(child, NULL, 0) != child)
        return 1;
    const char *records = (const char *)ring + page;
    if (!has_deferred_chain(records, ring->data_head))
        return fputs("the kernel was built without deferred unwinding\n", stderr), UNSUPPORTED;

    fwrite("PERFILE2", 8, 1, stdout);
    fwrite(&(uint64_t){16}, 8, 1, stdout);
    fwrite(&(struct perf_event_header){HEADER_ATTR, 0, 8 + sizeof attr + 8}, 8, 1, stdout);
    fwrite(&attr, sizeof attr, 1, stdout);
    fwrite(&(uint64_t){1}, 8, 1, stdout);
    fwrite(records, ring->data_head, 1, stdout);
    return fflush(stdout) != 0;
}
