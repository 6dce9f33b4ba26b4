/*
 * Stands in for Clozure CL's kernel: builds a heap of functions in its layout, and runs them.
 * The facts are from its x86-constants64.h. Link with -rdynamic.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { CONS = 3, VECTOR = 13, SYMBOL = 14, FUNCTION = 15, NIL = 0x1300b };
enum { HEAP_SIZE = 1 << 16, CODE_WORDS = 12 };

static uint64_t *free_words;
static uint8_t *code;

static uint64_t *allocate(uint64_t header, size_t words)
{
    uint64_t *object = free_words;
    free_words += (words + 2) / 2 * 2;
    object[0] = header;
    return object;
}

static uint64_t symbol(const char *name)
{
    size_t length = strlen(name);
    uint64_t *string = allocate(length << 8 | 0xc9, length), *object = allocate(7 << 8 | 0x15, 7);
    for (size_t i = 0; i < length; i++)
        memcpy((char *)(string + 1) + 4 * i, &name[i], 1);
    object[1] = (uintptr_t)string + VECTOR;
    return (uintptr_t)object + SYMBOL;
}

static uint64_t cons(uint64_t car, uint64_t cdr)
{
    uint64_t *object = allocate(cdr, 1);
    object[1] = car;
    return (uintptr_t)object + CONS;
}

static uint64_t method(uint64_t name)
{
    uint64_t *slots = allocate(7 << 8 | 0x75, 7), *object = allocate(3 << 8 | 0x86, 3);
    slots[6] = name;
    object[3] = (uintptr_t)slots + VECTOR;
    return (uintptr_t)object + VECTOR;
}

#define EMIT(text) (code = mempcpy(code, text, sizeof(text) - 1))

static void emit_relative(const uint8_t *target)
{
    int32_t distance = (int32_t)(target - code - 4);
    code = mempcpy(code, &distance, sizeof distance);
}

static void emit_recovery(const uint8_t *function)
{
    EMIT("\x4c\x8d\x2d"); /* lea function(%rip),%r13 */
    emit_relative(function);
}

/* With no callee it spins. With `through`, the callee returns there first, as for multiple values.
 */
static uint8_t *function(uint64_t name, const uint8_t *callee, const uint8_t *through)
{
    uint64_t *object = allocate((CODE_WORDS + 2) << 8 | 0x95, CODE_WORDS + 2);
    object[1] = CODE_WORDS;
    object[CODE_WORDS + 1] = name;
    uint8_t *entry = code = (uint8_t *)object + FUNCTION;
    emit_recovery(entry);
    EMIT("\x55\x48\x89\xe5"); /* push %rbp; mov %rsp,%rbp */
    if (!callee) {
        EMIT("\xb9\x00\x00\x01\x00\xff\xc9\x75\xfc\xc9\xc3"); /* Count %ecx down; leave; ret */
        return entry;
    }
    const uint8_t *return_address = (uint8_t *)object + 60, *pushed[] = {return_address, through};
    for (size_t i = 0; through && i < 2; i++) {
        EMIT("\x48\x8d\x05"); /* lea address(%rip),%rax; push %rax */
        emit_relative(pushed[i]);
        EMIT("\x50");
    }
    while (code < return_address - 5)
        EMIT("\x90");
    *code++ = through ? 0xe9 : 0xe8;
    emit_relative(callee);
    emit_recovery(entry);
    EMIT("\xc9\xc3");
    return entry;
}

/* The real kernel exports a function of this name. */
uint8_t *load_openmcl_image(uint8_t **second);

uint8_t *load_openmcl_image(uint8_t **second)
{
    free_words = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const uint8_t *plain_return = (uint8_t *)allocate(0xc3, 1);
    uint64_t internal = cons(symbol("INTERNAL"), cons(symbol("INNER_1"), NIL));
    *second = function(method(symbol("OUTER_1")), function(internal, NULL, NULL), plain_return);
    return function(symbol("OUTER_0"), function(symbol("INNER_0"), NULL, NULL), NULL);
}

int main(void)
{
    uint8_t *functions[2];
    functions[0] = load_openmcl_image(&functions[1]);
    for (unsigned i = 0; clock() < CLOCKS_PER_SEC / 2; i++)
        for (unsigned j = 0; j < 50; j++)
            __asm__ volatile("call *%0"
                             :
                             : "r"(functions[i % 2])
                             : "rax", "rcx", "r13", "memory", "cc");
    return 0;
}
