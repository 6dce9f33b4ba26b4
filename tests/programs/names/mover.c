/* mover SCENARIO: changes its address space under ./lib_a.so and ./lib_b.so, or runs a program. */
#include "phase.h"

#include <pthread.h>
#include <sys/sendfile.h>

static char *load(const char *name, void **handle)
{
    char path[64];
    sprintf(path, "./%s.so", name);
    *handle = dlopen(path, RTLD_NOW);
    CHECK(*handle);
    return dlsym(*handle, name);
}

static char *page_of(char *code)
{
    return code - (uintptr_t)code % PAGE;
}

static void move_page(char *from, char *to)
{
    CHECK(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

/* The recorder sees what has no record only when it next looks, so give it time on a busy host. */
static void long_phase(const char *pattern, void *code)
{
    phase(pattern, code);
    spin(code, 300);
    _exit(0);
}

static void reload(__attribute__((unused)) char **arguments)
{
    const char *files[] = {"lib_a.so", "lib_b.so"};
    const char *names[] = {"lib_a", "lib_b"};
    for (int i = 0; i < 2; i++) {
        char command[64];
        sprintf(command, "cp %s plugin.so", files[i]);
        CHECK(system(command) == 0);
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        phase(names[i], dlsym(plugin, names[i]));
        dlclose(plugin);
    }
}

static void moved(__attribute__((unused)) char **arguments)
{
    void *handle = NULL;
    char *code = load("lib_a", &handle);
    char *to = (char *)0x200000000000;
    move_page(page_of(code), to);
    long_phase("lib_a", to + (code - page_of(code)));
}

static void moved_over_another(__attribute__((unused)) char **arguments)
{
    void *handle = NULL;
    char *old = load("lib_a", &handle);
    char *code = load("lib_b", &handle);
    move_page(page_of(code), page_of(old));
    long_phase("lib_b", page_of(old) + (code - page_of(code)));
}

static void generated_after_unload(__attribute__((unused)) char **arguments)
{
    void *handle = NULL;
    char *code = load("lib_a", &handle);
    phase("lib_a", code);
    dlclose(handle);
    anonymous(page_of(code), PAGE, RWX);
    phase(NO_NAME, compile_at(code));
}

/* The two ways in which programs put their code on huge pages. */
static void copied(char **arguments)
{
    void *handle = NULL;
    char *code = load("lib_a", &handle);
    char *copy = memcpy(anonymous(NULL, PAGE, RWX), page_of(code), PAGE);
    if (!strcmp(arguments[0], "mremap"))
        move_page(copy, page_of(code));
    else
        CHECK(!mprotect(memcpy(anonymous(page_of(code), PAGE, RW), copy, PAGE), PAGE, RX));
    long_phase("lib_a", code);
}

/* As realloc moves a large block. */
static void data_moved(__attribute__((unused)) char **arguments)
{
    void *handle = NULL;
    char *code = load("lib_a", &handle);
    volatile char *to = (char *)0x200000000000;
    move_page(anonymous(NULL, PAGE, RW), (char *)to);
    *to = 1;
    long_phase("lib_a", code);
}

static void *execute(void *arguments)
{
    CHECK(!execv(*(char **)arguments, arguments));
    return NULL;
}

static void exec_from_thread(char **arguments)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, execute, arguments));
    pthread_join(thread, NULL);
}

static void exec_after_vfork(char **arguments)
{
    void *handle = NULL;
    char *code = load("lib_a", &handle);
    CHECK(system(arguments[0]) == 0);
    phase("lib_a", code);
}

static void exec_from_memfd(char **arguments)
{
    int memory = memfd_create("program", MFD_CLOEXEC);
    CHECK(sendfile(memory, open(arguments[0], O_RDONLY), NULL, 1 << 30) > 0);
    CHECK(!unlink(arguments[0]) && !fexecve(memory, arguments, environ));
}

int main(__attribute__((unused)) int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"reload", reload},
        {"moved", moved},
        {"moved-over-another", moved_over_another},
        {"generated-after-unload", generated_after_unload},
        {"copied", copied},
        {"data-moved", data_moved},
        {"exec-from-thread", exec_from_thread},
        {"exec-after-vfork", exec_after_vfork},
        {"exec-from-memfd", exec_from_memfd},
        {0},
    };
    return run_scenario(scenarios, argv);
}
