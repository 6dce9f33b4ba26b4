/* The bpf system call, for the few uses that are not worth loading libbpf for. */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Helpers that read memory or format text serve only programs under a GPL-compatible licence. */
#define BPF_LICENCE "Dual MIT/GPL"

/* The kernel wants zeros in all of the union, and an initialiser clears only one member. */
#define BPF_ATTR(name)                                                                             \
    union bpf_attr name;                                                                           \
    memset(&(name), 0, sizeof(name))

static inline int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

/* Returns the descriptor of a map that has one value, at index 0, or else -1. */
static inline int bpf_create_cell(enum bpf_map_type type, uint32_t value_size, uint32_t flags)
{
    BPF_ATTR(attr);
    attr.map_type = type;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = value_size;
    attr.max_entries = 1;
    attr.map_flags = flags;
    return bpf_call(BPF_MAP_CREATE, &attr);
}

static inline int bpf_update(int map, const void *key, const void *value)
{
    BPF_ATTR(attr);
    attr.map_fd = (uint32_t)map;
    attr.key = (uintptr_t)key;
    attr.value = (uintptr_t)value;
    return bpf_call(BPF_MAP_UPDATE_ELEM, &attr);
}

/* Returns the program's descriptor, or -1. The name has at most 15 letters. */
static inline int bpf_load(enum bpf_prog_type type, uint32_t flags, const char *name,
                           const struct bpf_insn *code, uint32_t count)
{
    BPF_ATTR(attr);
    attr.prog_type = type;
    attr.prog_flags = flags;
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = count;
    attr.license = (uintptr_t)BPF_LICENCE;
    memcpy(attr.prog_name, name, strnlen(name, sizeof attr.prog_name - 1));
    return bpf_call(BPF_PROG_LOAD, &attr);
}
