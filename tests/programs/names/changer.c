/* changer SCENARIO: keeps changing the code at one address. */
#include "phase.h"

#include <signal.h>

/* The recorder is its parent. */
static void stall_recorder(int step, int from, int until)
{
    if (step == from || step == until)
        kill(getppid(), step == from ? SIGSTOP : SIGCONT);
}

/* With "stall" the recorder stops for a third of the time. With "buffered" the map is written late.
 */
static void generations(char **arguments)
{
    char *code = compile_at(anonymous(NULL, PAGE, RWX));
    FILE *map = open_perf_map("w");
    for (int i = 0; i < 30; i++) {
        char name[16];
        sprintf(name, "code_%d", i);
        if (!strcmp(arguments[0], "stall"))
            stall_recorder(i, 10, 20);
        fprintf(map, "%p 6 %s\n", (void *)code, name);
        if (!strcmp(arguments[0], "buffered"))
            fprintf(map, "1000 1 %01000d\n", 0);
        else
            fflush(map);
        phase_of(name, code, 20);
    }
    fclose(map);
}

/* Loads two libraries in turn, and floods the ring with records while the recorder is stopped. */
static void libraries(__attribute__((unused)) char **arguments)
{
    for (int i = 0; i < 30; i++) {
        stall_recorder(i, 10, 20);
        for (int page = 0; i == 12 && page < 20000; page++)
            munmap(anonymous(NULL, PAGE, RX), PAGE);
        void *library = dlopen(i % 2 ? "./code_1.so" : "./code_0.so", RTLD_NOW);
        CHECK(library);
        const char *name = i % 2 ? "code_1" : "code_0";
        phase_of(name, dlsym(library, name), 20);
        dlclose(library);
    }
}

/* Runs the function at an offset in a library that lies one page into an archive. */
static void archived(char **arguments)
{
    char *start = mmap(NULL, 2 * PAGE, RX, MAP_PRIVATE, open(arguments[0], O_RDONLY), PAGE);
    CHECK(start != MAP_FAILED);
    phase("code_0", start + strtol(arguments[1], NULL, 0));
}

int main(__attribute__((unused)) int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"generations", generations}, {"libraries", libraries}, {"archived", archived}, {0}};
    return run_scenario(scenarios, argv);
}
