#include "object/kernel_query.h"

#include "base/bpf_call.h"
#include "base/capability.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/* Older headers lack these. The first size is the kernel's KSYM_NAME_LEN. */
enum {
    NAME_SIZE = 512,
    TEXT_SIZE = 2 * NAME_SIZE,
    HELPER_SNPRINTF = 165,
    HELPER_KALLSYMS_LOOKUP_NAME = 179,
    PROGRAM_TYPE_SYSCALL = 31,
};

/* The program answers both questions in each run, and an empty one costs it nothing. */
struct exchange {
    uint64_t address, address_of_name;
    char name[NAME_SIZE];
    char text_of_address[TEXT_SIZE];
};

struct kernel_query {
    int program;
    struct exchange *exchange;
    uint64_t image_start, image_end;
    char text[TEXT_SIZE];
};

/* A sandbox may kill or log a process that so much as tries. */
static bool may_use_bpf(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

/* The verifier takes a format only from a map that nothing can change. */
static int create_format(void)
{
    static const char format[8] = "%pS";
    AUTO(fd) int map = bpf_create_cell(BPF_MAP_TYPE_ARRAY, sizeof format, BPF_F_RDONLY_PROG);
    BPF_ATTR(freezing);
    freezing.map_fd = (uint32_t)map;
    if (map < 0 || bpf_update(map, &(uint32_t){0}, format) || bpf_call(BPF_MAP_FREEZE, &freezing))
        return -1;
    return take_fd(&map);
}

#define POINT_INTO(reg, map, offset)                                                               \
    {BPF_LD | BPF_DW, reg, BPF_PSEUDO_MAP_VALUE, .imm = (map)},                                    \
    {                                                                                              \
        .imm = (offset)                                                                            \
    }
#define SET(reg, value)                                                                            \
    {                                                                                              \
        BPF_ALU64 | BPF_MOV | BPF_K, reg, .imm = (value)                                           \
    }

static int load_program(int exchange, int format)
{
    const struct bpf_insn code[] = {
        POINT_INTO(BPF_REG_1, exchange, offsetof(struct exchange, name)),
        SET(BPF_REG_2, NAME_SIZE),
        SET(BPF_REG_3, 0),
        POINT_INTO(BPF_REG_4, exchange, offsetof(struct exchange, address_of_name)),
        {BPF_JMP | BPF_CALL, .imm = HELPER_KALLSYMS_LOOKUP_NAME},
        POINT_INTO(BPF_REG_1, exchange, offsetof(struct exchange, text_of_address)),
        SET(BPF_REG_2, TEXT_SIZE),
        POINT_INTO(BPF_REG_3, format, 0),
        POINT_INTO(BPF_REG_4, exchange, offsetof(struct exchange, address)),
        SET(BPF_REG_5, sizeof(uint64_t)),
        {BPF_JMP | BPF_CALL, .imm = HELPER_SNPRINTF},
        SET(BPF_REG_0, 0),
        {BPF_JMP | BPF_EXIT},
    };
    return bpf_load((enum bpf_prog_type)PROGRAM_TYPE_SYSCALL, BPF_F_SLEEPABLE, "locus_symbols",
                    code, COUNT_OF(code));
}

static struct error *ask(struct kernel_query *query, uint64_t address, const char *name)
{
    query->exchange->address = address;
    query->exchange->address_of_name = 0;
    query->exchange->text_of_address[0] = 0;
    snprintf(query->exchange->name, NAME_SIZE, "%s", name);
    BPF_ATTR(attr);
    attr.test.prog_fd = (uint32_t)query->program;
    if (bpf_call(BPF_PROG_TEST_RUN, &attr))
        return error_errno(errno, "cannot ask the kernel for its symbols");
    return NULL;
}

struct error *kernel_query_address(struct kernel_query *query, const char *name, uint64_t *out)
{
    TRY(ask(query, 0, name));
    *out = query->exchange->address_of_name;
    return NULL;
}

/* Without CONFIG_KALLSYMS_ALL, the kernel's symbols end with the code that it boots with. */
static struct error *find_image(struct kernel_query *query)
{
    TRY(kernel_query_address(query, "_text", &query->image_start));
    if (!query->image_start)
        TRY(kernel_query_address(query, "_stext", &query->image_start));
    TRY(kernel_query_address(query, "_end", &query->image_end));
    return query->image_end ? NULL : kernel_query_address(query, "_einittext", &query->image_end);
}

struct error *kernel_query_open(struct kernel_query **out)
{
    *out = NULL;
    if (!may_use_bpf())
        return NULL;
    AUTO(fd) int format = create_format();
    AUTO(fd) int map = bpf_create_cell(BPF_MAP_TYPE_ARRAY, sizeof(struct exchange), BPF_F_MMAPABLE);
    AUTO(kernel_query) struct kernel_query *query = calloc(1, sizeof *query);
    TRY_ALLOC(query);
    query->program = format < 0 || map < 0 ? -1 : load_program(map, format);
    if (query->program < 0)
        return NULL;
    void *shared = mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    if (shared == MAP_FAILED)
        return NULL;
    query->exchange = shared;
    error_free(find_image(query));
    if (query->image_start && query->image_end)
        *out = TAKE(query);
    return NULL;
}

void kernel_query_close(struct kernel_query *query)
{
    if (!query)
        return;
    if (query->exchange)
        munmap(query->exchange, sizeof *query->exchange);
    fd_cleanup(&query->program);
    free(query);
}

/* The text is "name+0x1c/0x40", with " [module]" after it, or else a bare number. */
struct error *kernel_query_symbol(struct kernel_query *query, uint64_t address,
                                  struct kernel_answer *out)
{
    *out = (struct kernel_answer){0};
    TRY(ask(query, address, ""));
    char *rest = query->text;
    snprintf(rest, TEXT_SIZE, "%s", query->exchange->text_of_address);
    const char *name = strsep(&rest, "+");
    if (!rest)
        return NULL;
    uint64_t offset = strtoull(rest, &rest, 16);
    uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
    rest = strchr(rest, '[');
    const char *module = rest ? strsep(&rest, " ]") + 1 : NULL;
    /* What else has a name outside the image is a BPF program, which may be newer than a sample. */
    bool is_in_image = address >= query->image_start && address < query->image_end;
    if (offset < size && (module || is_in_image))
        *out = (struct kernel_answer){address - offset, size, name, module};
    return NULL;
}
