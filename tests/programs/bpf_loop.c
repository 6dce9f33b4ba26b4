/* Keeps the kernel busy in a BPF program named "filter_loop", which is unloaded again at exit. */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEPS = 4000, RUNS = 100000, PACKET_SIZE = 64 };

int main(void)
{
    static struct bpf_insn code[STEPS + 2] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}};
    for (int i = 1; i <= STEPS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[STEPS + 1].code = BPF_JMP | BPF_EXIT;

    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .insn_cnt = STEPS + 2,
                                  .prog_name = "filter_loop"};
    load.insns = (unsigned long)code;
    load.license = (unsigned long)"MIT";
    static char packet[PACKET_SIZE];
    static union bpf_attr run = {.test = {.data_size_in = sizeof packet, .repeat = RUNS}};
    run.test.data_in = (unsigned long)packet;
    run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0)
        return 0;
    perror("bpf");
    return 1;
}
