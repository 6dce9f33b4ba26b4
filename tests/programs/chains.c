/* chains KIND: burns CPU time in `spin`, below a call chain of a known kind. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
/* After a call, so that it is not made a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

#ifndef BURN_MS
#define BURN_MS 80
#endif

enum { SPINS = 200000, DEPTH = 40, LARGE_FRAME = 20000, WIDE_FRAME = 2500, OTHER_STACK = 1 << 17 };

static volatile uint64_t sink;
static volatile int unknown_size = 100;

/* The clock has run since the fork, and under emulation an exec takes long. */
static int has_time(void)
{
    static clock_t end;
    if (!end)
        end = clock() + (clock_t)BURN_MS * (CLOCKS_PER_SEC / 1000);
    return clock() < end;
}

KEEP void spin(void)
{
    for (int i = 0; i < SPINS; i++)
        sink++;
}

KEEP void burn(void)
{
    while (has_time())
        spin();
}

KEEP void plain(void)
{
    burn();
    STAY();
}

KEEP void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        burn();
    STAY();
}

KEEP void deep(void)
{
    recurse(DEPTH);
    STAY();
}

KEEP void large(void)
{
    char space[LARGE_FRAME];
    __asm__ volatile("" : : "r"(memset(space, 0, sizeof space)) : "memory");
    burn();
    STAY();
}

/* Most of its frame is never touched, so those pages are not present. */
KEEP void sparse(void)
{
    char space[LARGE_FRAME * 2];
    __asm__ volatile("" : : "r"(space) : "memory");
    burn();
    STAY();
}

KEEP void widen(int depth)
{
    char space[WIDE_FRAME];
    __asm__ volatile("" : : "r"(memset(space, 0, sizeof space)) : "memory");
    if (depth > 1)
        widen(depth - 1);
    else
        burn();
    STAY();
}

/* Its stack is deeper than any copy. */
KEEP void vast(void)
{
    widen(DEPTH);
    STAY();
}

/* Its stack is shallow for long enough that the recorder copies little, and then deep. */
KEEP void shallow_then_large(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 2; clock() < end;)
        for (int i = 0; i < SPINS; i++)
            sink++;
    large();
    STAY();
}

#ifdef __GLIBC__
KEEP void fiber(void)
{
    static ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = calloc(1, OTHER_STACK), .ss_size = OTHER_STACK};
    away.uc_link = &home;
    makecontext(&away, plain, 0);
    swapcontext(&home, &away);
}
#endif

/* Both aligned and of unknown size, so that gcc describes the frame with expressions. */
KEEP void realigned(void)
{
    _Alignas(128) char aligned[128];
    char *sized = alloca(unknown_size);
    __asm__ volatile("" : : "r"(aligned), "r"(sized) : "memory");
    burn();
    STAY();
}

KEEP void handler(int number)
{
    burn();
    sink = number;
}

KEEP void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    STAY();
}

KEEP void alternate(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(OTHER_STACK), .ss_size = OTHER_STACK}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    STAY();
}

KEEP void *in_thread(void *unused)
{
    burn();
    STAY();
    return unused;
}

KEEP void threaded(void)
{
    pthread_t thread;
    if (!pthread_create(&thread, NULL, in_thread, NULL))
        pthread_join(thread, NULL);
}

/* Its samples fall in PLT stubs, prologues, epilogues and the vdso. */
KEEP void short_calls(void)
{
    struct timespec now;
    while (has_time())
        for (int i = 0; i < SPINS / 100; i++)
            sink += clock_gettime(CLOCK_MONOTONIC, &now) + strtol("1", NULL, 10);
}

#ifdef __x86_64__
/* Assembly with no unwind entry and no frame pointer. */
void bare(void);
__asm__(".text\n.type bare, @function\nbare:\n"
        "push %rbx; push %rbp; sub $40, %rsp; xor %ebp, %ebp\n"
        "call burn\n"
        "add $40, %rsp; pop %rbp; pop %rbx; ret\n"
        ".size bare, . - bare\n");

typedef void trampoline(void (*callee)(void));

static trampoline *place(const uint8_t *code, size_t size)
{
    void *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (trampoline *)memcpy(memory, code, size);
}

KEEP void generated(void)
{
    /* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rdi; leave; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
                                   0xec, 0x20, 0xff, 0xd7, 0xc9, 0xc3};
    place(code, sizeof code)(burn);
    STAY();
}

static void put_record(FILE *dump, uint32_t type, const void *body, size_t size, const void *tail,
                       size_t tail_size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t head[] = {type | (uint64_t)(16 + size + tail_size) << 32,
                       now.tv_sec * UINT64_C(1000000000) + now.tv_nsec};
    fwrite(head, sizeof head, 1, dump);
    fwrite(body, size, 1, dump);
    fwrite(tail, tail_size, 1, dump);
}

/* Generated code with no frame pointer, whose jitdump has unwind information and lines. */
KEEP void dumped(void)
{
    enum { LOAD = 0, DEBUG_INFO = 2, UNWINDING_INFO = 4, NAME_SIZE = 7, CODE_SIZE = 21 };
    /* Its name, and: sub $24,%rsp; mov $0x4000000,%ecx; 1: dec %ecx; jnz 1b; call *%rdi; ... */
    static const uint8_t named_code[NAME_SIZE + CODE_SIZE] =
        "jitted\0\x48\x83\xec\x18\xb9\0\0\0\x04\xff\xc9\x75\xfc\xff\xd7\x48\x83\xc4\x18\xc3\x90";
    /* A CIE for a function's entry, and an FDE that sets the CFA's offset to 32 after 4 bytes. */
    static const uint8_t eh_frame[48] =
        "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
        "\x10\0\0\0\x1c\0\0\0\xc8\xff\xff\xff\x15\0\0\0\0\x44\x0e\x20\0\0\0";
    static const char file[] = "script.lang";
    trampoline *code = place(named_code + NAME_SIZE, CODE_SIZE);
    uint64_t address = (uintptr_t)code, pid = getpid();
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    if (!dump)
        exit(1);
    uint32_t header[10] = {0x4A695444, 1, sizeof header, 62, 0, pid};
    fwrite(header, sizeof header, 1, dump);
    put_record(dump, DEBUG_INFO, (uint64_t[]){address, 1, address, 42}, 32, file, sizeof file);
    put_record(dump, UNWINDING_INFO, (uint64_t[]){sizeof eh_frame, 0, 0}, 24, eh_frame,
               sizeof eh_frame);
    put_record(dump, LOAD, (uint64_t[]){pid | pid << 32, address, address, CODE_SIZE, 1}, 40,
               named_code, sizeof named_code);
    fflush(dump);
    sink = (uintptr_t)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    code(burn);
    fclose(dump);
}
#endif

/* clang-format off */
#define KIND(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} kinds[] = {
    KIND(plain), KIND(deep), KIND(large), KIND(realigned), KIND(interrupted), KIND(threaded),
    KIND(short_calls), KIND(sparse), KIND(vast), KIND(shallow_then_large), KIND(alternate),
#ifdef __GLIBC__
    KIND(fiber),
#endif
#ifdef __x86_64__
    KIND(bare), KIND(generated), KIND(dumped),
#endif
};
/* clang-format on */

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof kinds / sizeof *kinds; i++) {
        if (!strcmp(argv[1], kinds[i].name)) {
            kinds[i].run();
            return 0;
        }
    }
    return 2;
}
