#include "runtime/remote.h"

#include "base/table.h"
#include "machine/procfs.h"

#include <string.h>

/* A block never spans two pages, so it can be read whenever one of its bytes can. */
enum { BLOCK_SIZE = 512, BLOCK_COUNT = 512, CACHED_READ_MAX = 2 * BLOCK_SIZE };

struct remote_block {
    uint64_t address, generation;
    uint8_t bytes[BLOCK_SIZE];
};

static bool read_process(const struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    return procfs_read_memory(remote->pid, address, buffer, size);
}

struct remote remote_of_process(int32_t pid)
{
    return (struct remote){.read = read_process, .pid = pid};
}

void remote_cleanup(struct remote *remote)
{
    free(TAKE(remote->blocks));
}

bool remote_read_now(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    return !remote->is_gone && address + size >= address &&
           (!size || remote->read(remote, address, buffer, size));
}

void remote_refresh(struct remote *remote)
{
    remote->generation++;
}

static const struct remote_block *block_at(struct remote *remote, uint64_t address)
{
    struct remote_block *block = &remote->blocks[hash_u64(address) % BLOCK_COUNT];
    if (block->address == address && block->generation == remote->generation + 1)
        return block;
    bool is_read = remote_read_now(remote, address, block->bytes, BLOCK_SIZE);
    block->address = address;
    block->generation = is_read ? remote->generation + 1 : 0;
    return is_read ? block : NULL;
}

bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    if (!remote->blocks)
        remote->blocks = calloc(BLOCK_COUNT, sizeof *remote->blocks);
    if (!remote->blocks || size > CACHED_READ_MAX)
        return remote_read_now(remote, address, buffer, size);
    for (size_t done = 0; done < size;) {
        size_t within = (address + done) % BLOCK_SIZE, part = MIN(size - done, BLOCK_SIZE - within);
        const struct remote_block *block = block_at(remote, address + done - within);
        if (!block)
            return false;
        memcpy((uint8_t *)buffer + done, block->bytes + within, part);
        done += part;
    }
    return true;
}

#define DEFINE_REMOTE_READ(bits)                                                                   \
    uint##bits##_t remote_u##bits(struct remote *remote, uint64_t address, bool *ok)               \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        bool is_read = remote_read(remote, address, &value, sizeof value);                         \
        *ok &= is_read;                                                                            \
        return is_read ? value : 0;                                                                \
    }
DEFINE_REMOTE_READ(64)
DEFINE_REMOTE_READ(32)
DEFINE_REMOTE_READ(16)
DEFINE_REMOTE_READ(8)

bool remote_string(struct remote *remote, uint64_t address, char *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t part = MIN(size - done, BLOCK_SIZE - (address + done) % BLOCK_SIZE);
        if (!remote_read(remote, address + done, buffer + done, part))
            return false;
        if (memchr(buffer + done, 0, part))
            return true;
        done += part;
    }
    return false;
}
