/*
 * System calls are made directly. The C library's wrappers are cancellation points, which malloc
 * must not be, and another preloaded library may have replaced them with ones that allocate.
 */
#include "preload/channel.h"

#include "preload/next.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define POLL_NS (100 * NS_PER_MS)
#define NAP_NS (NS_PER_MS / 4)

enum {
    NAPS_PER_PROBE = 128,
    NAPS_MAX = 16000, /* A recorder that is stopped holds the program up once, for 4 s or so. */
    /* The state is read once for this many bytes, which keeps it off the usual path. */
    RESERVATION = HEAP_MESSAGE_MAX,
};

static struct connection no_connection;
struct channel channel = {.connection = &no_connection};
__thread unsigned preferred_ring;

static uint64_t socket_number;
static uint64_t next_poll;
static bool is_bypassed;
static atomic_bool is_dropping;

static void errno_cleanup(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(errno_cleanup))) UNUSED int saved_errno = errno

static void raw_fd_cleanup(const int *fd)
{
    if (*fd >= 0)
        syscall(SYS_close, *fd);
}

static void *map(size_t size, int flags, int fd)
{
    long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0L);
    return address == -1 ? NULL : (void *)address;
}

/* Returns a socket or -1, with errno set. Samples hold stack memory, so others may not listen. */
static int dial(void)
{
    struct sockaddr_un address = {0};
    socklen_t size = heap_socket_address(socket_number, &address);
    AUTO(raw_fd)
    int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer = {0};
    socklen_t peer_size = sizeof peer;
    if (fd < 0 || syscall(SYS_connect, fd, &address, size) != 0 ||
        syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0)
        return -1;
    if (peer.uid == 0 || peer.uid == geteuid())
        return take_fd(&fd);
    errno = ECONNREFUSED;
    return -1;
}

static bool send_descriptor(int socket, int fd)
{
    union heap_descriptor_message control = {
        {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) == 1;
}

/* No descriptor stays open, so the program may close or count its own as it likes. */
static struct heap_region *offer_region(void)
{
    struct heap_region *region = NULL;
    struct rlimit file_size = {0}; /* To pass it would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < sizeof *region)
        return NULL;
    AUTO(raw_fd) int socket = dial();
    if (socket < 0)
        return NULL;
    AUTO(raw_fd)
    int fd = (int)syscall(SYS_memfd_create, "locus-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || syscall(SYS_ftruncate, fd, sizeof *region) != 0 ||
        syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0 ||
        !(region = map(sizeof *region, MAP_SHARED, fd)))
        return NULL;
    syscall(SYS_madvise, region, sizeof *region, MADV_DONTFORK);
    syscall(SYS_madvise, region, sizeof *region, MADV_DONTDUMP);
    region->magic = HEAP_REGION_MAGIC;
    region->created = channel_time();
    region->pid = getpid();
    region->is_bypassed = is_bypassed;
    if (send_descriptor(socket, fd))
        return region;
    syscall(SYS_munmap, region, sizeof *region);
    return NULL;
}

static void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

/* The region stays mapped, since other threads may still be writing to it. */
static void disconnect(struct heap_region *region)
{
    if (!atomic_compare_exchange_strong(&channel.connection->region, &region, NULL))
        return;
    channel.settings = (struct heap_settings){0};
    syscall(SYS_madvise, region, sizeof *region, MADV_REMOVE);
}

struct heap_region *channel_connect(void)
{
    KEEP_ERRNO;
    struct connection *connection = channel.connection;
    /* The wait is bounded, because the holder may be the code that a signal has interrupted. */
    for (unsigned naps = 0; atomic_exchange(&connection->is_busy, true); naps++) {
        if (naps == NAPS_PER_PROBE)
            return NULL;
        nap();
    }
    if (!connection->region && channel_is_active())
        connection->region = offer_region();
    if (!connection->region)
        channel.settings = (struct heap_settings){0};
    connection->is_busy = false;
    return connection->region;
}

static uint64_t parse_number(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    *text += **text == ',';
    return number;
}

static void start(void)
{
    channel.has_started = true;
    struct connection *connection = map(sizeof *connection, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!connection || !libc_is_supported() ||
        syscall(SYS_madvise, connection, sizeof *connection, MADV_WIPEONFORK) != 0)
        return;
    const char *text = secure_getenv(HEAP_VARIABLE) ?: "";
    socket_number = parse_number(&text);
    struct heap_settings settings = {.interval = parse_number(&text)};
    settings.flags = parse_number(&text);
    is_bypassed = malloc_is_bypassed();
    channel.connection = connection;
    atomic_thread_fence(memory_order_release);
    channel.settings = settings;
    /* The recorder should hear even from a program that it will get no samples of. */
    channel_connect();
}

/* A recorder that attaches listens under the process's id, and gives its settings in the region. */
static void await_recorder(struct connection *connection)
{
    struct heap_region *region = connection->region;
    if (region && region->state == HEAP_REGION_ACCEPTED) {
        channel.settings = region->settings;
        return;
    }
    uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now < next_poll)
        return;
    next_poll = now + POLL_NS;
    socket_number = (uint64_t)getpid();
    if (!region) {
        connection->region = offer_region();
        return;
    }
    AUTO(raw_fd) int probe = dial();
    if (probe < 0 || region->state == HEAP_REGION_CLOSED)
        disconnect(region);
}

void channel_poll(void)
{
    KEEP_ERRNO;
    struct connection *connection = channel.connection;
    /* The loader allocates before the C library has found the environment. */
    if ((!environ && !channel.has_started) || atomic_exchange(&connection->is_busy, true))
        return;
    if (connection == &no_connection)
        start();
    else if (!channel_is_active())
        await_recorder(connection);
    /* Only one thread may start, so `no_connection` stays busy. */
    if (connection != &no_connection)
        connection->is_busy = false;
}

/* Any ring will do, since the recorder merges them by time. */
static struct slot try_each_ring(struct heap_region *region, size_t size)
{
    for (unsigned i = 0; i < HEAP_RINGS; i++) {
        unsigned index = (preferred_ring + i) % HEAP_RINGS;
        struct heap_ring *ring = &region->rings[index];
        if (!ring_take(ring))
            continue;
        uint64_t head = ring->head;
        ring->limit = MIN(ring->tail + HEAP_RING_SIZE, head + RESERVATION);
        if (head + size <= ring->limit) {
            preferred_ring = index;
            return (struct slot){ring, (void *)&region->data[index][head % HEAP_RING_SIZE]};
        }
        ring_give_back(ring);
    }
    return (struct slot){0};
}

static bool recorder_is_gone(void)
{
    AUTO(raw_fd) int probe = dial();
    return probe < 0 && errno == ECONNREFUSED;
}

struct slot channel_reserve_slowly(struct heap_region *region, size_t size)
{
    KEEP_ERRNO;
    const struct heap_ring *ring = &region->rings[preferred_ring];
    bool is_full = ring->head + size > ring->tail + HEAP_RING_SIZE;
    /* A dead recorder is noticed at the first full ring, before the others take up memory. */
    bool is_gone = is_full && !is_dropping && recorder_is_gone();
    for (unsigned naps = 0; !is_gone; naps++) {
        if (region->state == HEAP_REGION_CLOSED || region != channel.connection->region)
            break;
        struct slot slot = try_each_ring(region, size);
        if (slot.message) {
            if (is_dropping)
                is_dropping = false;
            return slot;
        }
        bool drops = is_dropping || naps == NAPS_MAX;
        unsigned attempts = drops ? region->lost++ : naps;
        is_gone = attempts % NAPS_PER_PROBE == NAPS_PER_PROBE - 1 && recorder_is_gone();
        if (drops && !is_gone) {
            is_dropping = true;
            return slot;
        }
        nap();
    }
    disconnect(region);
    return (struct slot){0};
}
