/* Loads a BPF program named "held" with the type name "held_under_a_long_name", and runs a command.
 */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAMES "\0int\0held_under_a_long_name"
#define INFO(kind) ((kind) << 24)

enum { INT_TYPE = 1, PROTOTYPE, FUNCTION, INT_NAME = 1, FUNCTION_NAME = 5 };

static int load_types(void)
{
    struct {
        struct btf_header header;
        struct {
            struct btf_type integer;
            uint32_t bits;
            struct btf_type prototype, function;
        } types;
        char names[sizeof NAMES];
    } btf = {
        .header = {BTF_MAGIC, BTF_VERSION, 0, sizeof btf.header, 0, sizeof btf.types,
                   sizeof btf.types, sizeof btf.names},
        .types = {.integer = {INT_NAME, INFO(BTF_KIND_INT), .size = sizeof(int)},
                  .bits = 32,
                  .prototype = {0, INFO(BTF_KIND_FUNC_PROTO), .type = INT_TYPE},
                  .function = {FUNCTION_NAME, INFO(BTF_KIND_FUNC), .type = PROTOTYPE}},
        .names = NAMES,
    };
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.btf = (uintptr_t)&btf;
    request.btf_size = sizeof btf.header + sizeof btf.types + sizeof btf.names;
    return (int)syscall(SYS_bpf, BPF_BTF_LOAD, &request, sizeof request);
}

int main(int argc, char **argv)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    const struct bpf_func_info function = {.type_id = FUNCTION};
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insn_cnt = sizeof code / sizeof code[0];
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "MIT";
    request.prog_btf_fd = load_types();
    request.func_info = (uintptr_t)&function;
    request.func_info_rec_size = sizeof function;
    request.func_info_cnt = 1;
    memcpy(request.prog_name, "held", sizeof "held");
    int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
    /* The copy stays open across exec. */
    if (argc > 1 && program >= 0 && dup(program) >= 0)
        execvp(argv[1], argv + 1);
    perror("bpf_holder");
    return 1;
}
