/*
 * Another process's memory. It is untrusted, changes while it is read, and is never written. One
 * thread at a time may use a `struct remote`.
 */
#pragma once

#include "base/macros.h"

struct remote {
    /* Returns false unless it read all `size` bytes. Tests and fuzzers supply their own. */
    bool (*read)(const struct remote *remote, uint64_t address, void *buffer, size_t size);
    const void *context;
    int32_t pid;
    bool is_gone; /* The process has ended or called exec, so nothing more is read. */
    struct remote_block *blocks;
    uint64_t generation;
};

struct remote remote_of_process(int32_t pid);
void remote_cleanup(struct remote *remote);

/* Reads the memory as it is now, with one system call. */
MUST_USE bool remote_read_now(struct remote *remote, uint64_t address, void *buffer, size_t size);
/* Reads through a cache. The bytes are no older than the last remote_refresh. */
MUST_USE bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size);
/*
 * Empties the cache. The recorder calls this after it takes each batch of samples from the rings.
 */
void remote_refresh(struct remote *remote);

/*
 * These read through the cache. On failure they return 0 and clear `*ok`, so one check serves many.
 */
uint64_t remote_u64(struct remote *remote, uint64_t address, bool *ok);
uint32_t remote_u32(struct remote *remote, uint64_t address, bool *ok);
uint16_t remote_u16(struct remote *remote, uint64_t address, bool *ok);
uint8_t remote_u8(struct remote *remote, uint64_t address, bool *ok);
/* Reads a string that ends with a NUL within `size` bytes. */
MUST_USE bool remote_string(struct remote *remote, uint64_t address, char *buffer, size_t size);
