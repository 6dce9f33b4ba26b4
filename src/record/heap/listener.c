#include "record/heap/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct error *listener_add_socket(struct listener *listener, uint64_t number)
{
    struct sockaddr_un address = {0};
    socklen_t size = heap_socket_address(number, &address);
    AUTO(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, size) != 0 ||
        listen(fd, SOMAXCONN) != 0)
        return errno == EADDRINUSE
                   ? error_new(ERROR_USAGE, "another recorder already samples that process's heap")
                   : error_errno(errno, "cannot listen for allocations");
    TRY_ALLOC(VEC_PUSH(&listener->sockets, fd));
    take_fd(&fd);
    return NULL;
}

void region_close(struct heap_region *region)
{
    if (!region)
        return;
    region->state = HEAP_REGION_CLOSED;
    munmap(region, sizeof *region);
}

/* Without the seal, the process could shrink the file and have the recorder killed by SIGBUS. */
static struct heap_region *map_region(int fd)
{
    struct heap_region *region = NULL;
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
        status.st_size != sizeof *region)
        return NULL;
    region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (region == MAP_FAILED)
        return NULL;
    if (region->magic == HEAP_REGION_MAGIC)
        return region;
    munmap(region, sizeof *region);
    return NULL;
}

/* Returns false if the caller has not spoken yet. One that only probes makes no offer. */
static bool receive(int caller, struct offer *offer)
{
    char byte = 0;
    union heap_descriptor_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t received = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received <= 0 || control.header.cmsg_type != SCM_RIGHTS ||
        control.header.cmsg_len != CMSG_LEN(sizeof(int)))
        return received >= 0 || errno != EAGAIN;
    AUTO(fd) int fd = -1;
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    struct ucred peer;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        (geteuid() == 0 || peer.uid == geteuid()))
        *offer = (struct offer){peer.pid, map_region(fd)};
    return true;
}

/* Takes the descriptor. */
static struct error *serve(struct listener *listener, int caller)
{
    AUTO(fd) int owned = caller;
    struct offer offer = {0};
    TRY_ALLOC(VEC_RESERVE(&listener->offers, listener->offers.count + 1) &&
              VEC_RESERVE(&listener->callers, listener->callers.count + 1));
    if (!receive(caller, &offer))
        listener->callers.items[listener->callers.count++] = take_fd(&owned);
    else if (offer.region)
        listener->offers.items[listener->offers.count++] = offer;
    return NULL;
}

struct error *listener_poll(struct listener *listener)
{
    for (size_t i = listener->callers.count; i-- > 0;) {
        int caller = listener->callers.items[i];
        listener->callers.items[i] = listener->callers.items[--listener->callers.count];
        TRY(serve(listener, caller));
    }
    for (size_t i = 0; i < listener->sockets.count;) {
        struct sockaddr address;
        int caller = accept4(listener->sockets.items[i], &address, &(socklen_t){sizeof address},
                             SOCK_CLOEXEC);
        if (caller < 0)
            i++;
        else
            TRY(serve(listener, caller));
    }
    return NULL;
}

void listener_cleanup(struct listener *listener)
{
    for (size_t i = 0; i < listener->sockets.count; i++)
        close(listener->sockets.items[i]);
    for (size_t i = 0; i < listener->callers.count; i++)
        close(listener->callers.items[i]);
    VEC_EACH (offer, &listener->offers)
        region_close(offer->region);
    vec_cleanup(&listener->sockets);
    vec_cleanup(&listener->callers);
    vec_cleanup(&listener->offers);
}
