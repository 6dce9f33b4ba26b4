#include "analysis/waits/causes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* Shell patterns with spaces between them. */
typedef const char *const patterns_by_cause[CAUSE_COUNT];

static patterns_by_cause kernel_functions = {
    [CAUSE_LOCK] = "*mutex_lock* rt_mutex_* rwsem_down_* percpu_rwsem_wait __down* *semtimedop* "
                   "*sys_flock *setlk* *lock_inode_wait*",
    [CAUSE_DISK] = "io_schedule* folio_wait_* wait_on_page_* __wait_on_buffer submit_bio* blk_* "
                   "jbd2_* *fsync* *sys_fdatasync balance_dirty_pages* ext4_* xfs_* xlog_* btrfs_* "
                   "*iomap_* filemap_* do_io_getevents wb_wait_* ksys_sync rq_qos_wait",
    [CAUSE_NETWORK] = "sk_wait_* sk_stream_wait_* *inet_* tcp_* udp_* unix_* sock_* __skb_wait_* "
                      "rpc_wait_*",
    [CAUSE_PIPE] = "pipe_* anon_pipe_* fifo_* wait_for_partner",
    [CAUSE_POLL] = "ep_poll ep_poll.* do_epoll_*wait* *sys_epoll_*wait* do_poll* *sys_poll "
                   "*sys_ppoll do_select core_sys_select poll_schedule_timeout* io_cqring_wait*",
    [CAUSE_SLEEP] = "*nanosleep* *sys_pause msleep*",
    [CAUSE_CHILD] = "do_wait kernel_wait* wait_for_vfork_done kernel_clone _do_fork",
    [CAUSE_PAGE_FAULT] = "*handle_mm_fault do_user_addr_fault *_page_fault handle_userfault",
};

/* The C library's, for when the kernel's frames are missing or have no names. */
static patterns_by_cause library_functions = {
    [CAUSE_LOCK] = "*pthread_mutex_*lock* *pthread_rwlock_* *pthread_cond_*wait* *sem_*wait* "
                   "*pthread_barrier_wait* *lll_lock_wait* *flock *semop *semtimedop",
    [CAUSE_DISK] = "*fsync *fdatasync *msync sync syncfs",
    [CAUSE_NETWORK] = "*accept *accept4 *connect *recv *recvfrom *recvmsg *send *sendto *sendmsg",
    [CAUSE_POLL] = "*epoll_*wait* *poll *select",
    [CAUSE_SLEEP] = "*sleep *pause",
    [CAUSE_CHILD] = "*wait[34] *waitpid *waitid *pthread_*join* thrd_join *vfork",
};

static bool matches_any(const char *patterns, const char *name)
{
    char pattern[64];
    for (const char *at = patterns; at && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        *(char *)mempcpy(pattern, at, MIN(length, sizeof pattern - 1)) = 0;
        if (!fnmatch(pattern, name, 0))
            return true;
        at += length;
    }
    return false;
}

static enum wait_cause find_cause(patterns_by_cause functions, const char *name)
{
    for (enum wait_cause cause = CAUSE_LOCK; cause < CAUSE_COUNT; cause++)
        if (matches_any(functions[cause], name))
            return cause;
    return CAUSE_OTHER;
}

const char *wait_cause_name(enum wait_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"other", "lock",  "disk",  "network",   "pipe",
                                                   "poll",  "sleep", "child", "page-fault"};
    return names[cause];
}

bool kernel_function_takes_locks(const char *name)
{
    return matches_any(
        "*trace_contention_* *traceiter_* *queued_*_lock_slowpath _raw_* *mutex_lock* "
        "rt_mutex_* rt_*_lock* rwsem_down_* down down_* __down* *percpu_down_*",
        name);
}

struct clue clue_of_kernel_function(const char *name)
{
    bool on_futex = matches_any("*futex*", name);
    return (struct clue){
        .cause = on_futex ? CAUSE_LOCK : find_cause(kernel_functions, name),
        .on_futex = on_futex,
        .in_interrupt = matches_any("*irq_exit* *sysvec_* *_interrupt gic_handle_irq", name),
        .is_plumbing =
            matches_any("*schedule* perf_* __perf_* *traceiter_* trace_* *try_to_wake_up", name)};
}

/* Words are split at anything but a letter, and before a capital. */
static bool has_word(const char *name, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        bool starts = at == name || !isalpha((unsigned char)at[-1]) ||
                      (isupper((unsigned char)at[0]) && islower((unsigned char)at[1]));
        if (starts && !islower((unsigned char)at[length]))
            return true;
    }
    return false;
}

bool object_is_system_library(const char *name)
{
    return matches_any("libc.so* libc-[0-9]* libc.musl* ld-*.so* libpthread* librt[.-]* "
                       "libstdc++* libc++* libgcc_s* [[]vdso*",
                       name);
}

struct clue clue_of_user_function(const char *name, const char *object_name)
{
    /* These are how the same code is named when it is linked into the program. */
    bool is_linked_in =
        matches_any("__* _start start_thread clone3 pthread_* futex_* syscall epoll_*wait poll "
                    "select usleep *nanosleep read write "
                    "runtime.* syscall.* internal/* sync.* std::* core::* parking_lot*",
                    name);
    bool is_plumbing = object_is_system_library(object_name) || is_linked_in;
    return (struct clue){.cause = is_plumbing ? find_cause(library_functions, name) : CAUSE_OTHER,
                         .is_plumbing = is_plumbing,
                         .is_signalled =
                             matches_any("*cond_*wait* *sem_*wait* *barrier_wait*", name),
                         .says_lock = has_word(name, "lock"),
                         .says_sleep = has_word(name, "sleep")};
}

void clue_add_caller(struct clue *sum, struct clue caller)
{
    /* A fault or a poll is the cause even when it waits for a disk or a lock on its way. */
    bool overrides = caller.cause == CAUSE_PAGE_FAULT ||
                     (caller.cause == CAUSE_POLL && sum->cause != CAUSE_PAGE_FAULT);
    if (!sum->cause || overrides) {
        sum->cause = caller.cause;
        sum->on_futex = caller.on_futex;
    }
    sum->in_interrupt |= caller.in_interrupt;
    sum->is_signalled |= caller.is_signalled;
    sum->says_lock |= caller.says_lock;
    sum->says_sleep |= caller.says_sleep;
}
