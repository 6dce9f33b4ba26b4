/* walk FILE: counts a recording's samples by their headers. No report can do less than this. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { DATA_OFFSET_WORD = 5, DATA_SIZE_WORD = 6, FILE_HEADER_SIZE = 104, PREFETCH_DISTANCE = 2048 };

int main(int argc, char **argv)
{
    struct stat status;
    int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &status) || status.st_size < FILE_HEADER_SIZE) {
        fputs("usage: walk RECORDING\n", stderr);
        return 2;
    }
    uint64_t size = (uint64_t)status.st_size;
    const uint64_t *words = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (words == MAP_FAILED || words[DATA_OFFSET_WORD] > size ||
        words[DATA_SIZE_WORD] > size - words[DATA_OFFSET_WORD]) {
        fprintf(stderr, "%s is not a whole recording in this machine's byte order\n", argv[1]);
        return 1;
    }
    const char *data = (const char *)words + words[DATA_OFFSET_WORD];
    unsigned long samples = 0;
    for (uint64_t at = 0; at + sizeof(struct perf_event_header) <= words[DATA_SIZE_WORD];) {
        const struct perf_event_header *record = (const void *)(data + at);
        if (!record->size)
            break;
        __builtin_prefetch((const void *)((uintptr_t)record + PREFETCH_DISTANCE));
        samples += record->type == PERF_RECORD_SAMPLE;
        at += record->size;
    }
    printf("%lu samples\n", samples);
    return 0;
}
