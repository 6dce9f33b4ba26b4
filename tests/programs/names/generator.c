/* generator SCENARIO: runs generated code, and announces it in the ways that runtimes do. */
#include "phase.h"

#include <sys/mount.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define FIXED_PLACE ((char *)0x300000000000)

static const char *const names[] = {"first", "second", "third"};

/* As Clozure CL maps its image: at a fixed place, inside a huge reservation. */
static void image(char **arguments)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    CHECK(mmap(FIXED_PLACE, 512UL << 30, PROT_NONE, flags, -1, 0) == FIXED_PLACE);
    int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);
    CHECK(pwrite(fd, SPIN, sizeof SPIN, 2 * PAGE) > 0);
    CHECK(mmap(FIXED_PLACE, PAGE, RX, MAP_PRIVATE | MAP_FIXED, fd, 2 * PAGE) == FIXED_PLACE);
    announce(FIXED_PLACE, "CCL::*-2");
    await_profiler();
    phase("CCL::\\*-2", FIXED_PLACE);
}

static void *mapped_twice(int fd)
{
    CHECK(fd >= 0 && ftruncate(fd, PAGE) == 0);
    compile_at(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0));
    return mmap(NULL, PAGE, RX, MAP_SHARED, fd, 0);
}

static void every_kind_of_memory(__attribute__((unused)) char **arguments)
{
    int segment = shmget(IPC_PRIVATE, PAGE, 0700);
    const char *kinds[] = {"in_memfd", "in_unlinked_file", "in_sysv", "in_shared"};
    void *code[] = {
        mapped_twice(memfd_create("code", 0)),
        mapped_twice(open("code.tmp", O_RDWR | O_CREAT, 0600)),
        compile_at(shmat(segment, NULL, SHM_EXEC)),
        compile_at(mmap(NULL, PAGE, RWX, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
    };
    unlink("code.tmp");
    shmctl(segment, IPC_RMID, NULL);
    for (int i = 0; i < 4; i++) {
        announce(code[i], kinds[i]);
        phase(kinds[i], code[i]);
    }
}

static void reuse(__attribute__((unused)) char **arguments)
{
    char *code = compile_at(anonymous(NULL, PAGE, RWX));
    for (int i = 0; i < 3; i++) {
        announce(code, names[i]);
        phase(names[i], code);
    }
}

/* As `jcmd Compiler.perfmap` does, each time over the last. */
static void rewrite(__attribute__((unused)) char **arguments)
{
    char *code = compile_at(anonymous(NULL, PAGE, RWX));
    for (int i = 0; i < 3; i++) {
        fclose(open_perf_map("w"));
        announce(code, names[i]);
        phase(names[i], code);
    }
}

/* Writes all its arguments, as names of one address, only at the end and with no last newline. */
static void late(char **arguments)
{
    char *code = compile_at(anonymous(NULL, PAGE, RWX));
    phase("last", code);
    FILE *map = open_perf_map("w");
    for (; *arguments; arguments++) {
        fprintf(map, "%p 6 %s%s", (void *)code, *arguments, arguments[1] ? "\n" : "");
        fflush(map);
        usleep(30000); /* as a large map takes a while to write */
    }
    fclose(map);
}

static void forks(__attribute__((unused)) char **arguments)
{
    char *arena = compile_at(anonymous(NULL, PAGE, RWX));
    announce(arena, "inherited");
    for (int child = 0; child < 2; child++) {
        if (fork()) {
            wait(NULL);
            continue;
        }
        if (child)
            announce(arena, "own");
        mprotect(arena, PAGE, RX);
        phase(child ? "own" : "inherited", arena);
        _exit(0);
    }
    phase("inherited", arena);
}

static void dump(__attribute__((unused)) char **arguments)
{
    char path[64];
    sprintf(path, "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+");
    uint32_t header[10] = {0x4A695444, 1, sizeof header, 62, 0, getpid()};
    CHECK(file && fwrite(header, sizeof header, 1, file) && !fflush(file));
    CHECK(mmap(NULL, PAGE, RX, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED);
    char *code = compile_at(anonymous(NULL, PAGE, RWX));
    for (uint64_t i = 0; i < 3; i++) {
        uint64_t load[7] = {(sizeof load + strlen(names[i]) + 1 + sizeof SPIN) << 32,
                            nanoseconds(CLOCK_MONOTONIC),
                            (uint64_t)getpid() << 32 | getpid(),
                            (uintptr_t)code,
                            (uintptr_t)code,
                            sizeof SPIN,
                            i};
        fwrite(load, sizeof load, 1, file);
        fwrite(names[i], strlen(names[i]) + 1, 1, file);
        fwrite(code, sizeof SPIN, 1, file);
        phase(names[i], code);
    }
    fclose(file);
}

/* Runs at a place that only a map which is not its own describes. It may append a line too. */
static void unannounced(char **arguments)
{
    char *code = compile_at(anonymous(FIXED_PLACE, PAGE, RWX));
    if (arguments[0]) {
        announce(compile_at(code + 64), arguments[0]);
        phase(arguments[0], code + 64);
    }
    phase(NO_NAME, code);
}

/* With an argument, it leaves the announcing to its wrapper. */
static void exec_itself(char **arguments)
{
    char *code = compile_at(anonymous(FIXED_PLACE, PAGE, RWX));
    if (!arguments[0])
        announce(code, "before_exec");
    phase("before_exec", FIXED_PLACE);
    CHECK(!execl("/proc/self/exe", "generator", "unannounced", NULL));
}

/* In namespaces of its own, with a library and a map in a /tmp that ends when it does. */
static void contained(char **arguments)
{
    CHECK(getpid() == 1 && mount("none", "/tmp", "tmpfs", 0, NULL) == 0);
    char command[256];
    snprintf(command, sizeof command, "cp %s /tmp/private.so", arguments[0]);
    CHECK(system(command) == 0);
    phase("lib_a", dlsym(dlopen("/tmp/private.so", RTLD_NOW), "lib_a"));
    late((char *[]){"last", NULL});
}

int main(__attribute__((unused)) int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"image", image},
        {"every-kind-of-memory", every_kind_of_memory},
        {"reuse", reuse},
        {"rewrite", rewrite},
        {"late", late},
        {"forks", forks},
        {"dump", dump},
        {"unannounced", unannounced},
        {"exec-itself", exec_itself},
        {"contained", contained},
        {0},
    };
    return run_scenario(scenarios, argv);
}
