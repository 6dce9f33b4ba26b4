/* Keeps a jitdump mapped, and fills and empties it over and over. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { RECORDS = 1 << 18, UNKNOWN_RECORD = 99, ROUNDS = 150 };

static struct {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
    struct {
        uint32_t id, size;
        uint64_t time;
    } records[RECORDS];
} dump = {0x4a695444, 1, 40};

int main(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    for (unsigned i = 0; i < RECORDS; i++) {
        dump.records[i].id = UNKNOWN_RECORD;
        dump.records[i].size = sizeof *dump.records;
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (pwrite(fd, &dump, sizeof dump, 0) != sizeof dump)
            return 1;
        /* Each mapping makes the recorder read it afresh. */
        if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            return 1;
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        if (ftruncate(fd, 40))
            return 1;
    }
    return 0;
}
