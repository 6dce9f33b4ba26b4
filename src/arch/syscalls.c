#include "arch/syscalls.h"

#include "arch/syscall_names.h"

#include <inttypes.h>
#include <string.h>

/* Names of arguments are the kernel's. Calls that share their arguments share a row. */
static const struct syscall signatures[] = {
    {"read write", "@fd *buf #count"},
    {"pread64 pwrite64", "@fd *buf #count #pos"},
    {"readv writev", "@fd *vec #vlen"},
    {"preadv pwritev preadv2 pwritev2", "@fd *vec #vlen #pos_l #pos_h"},
    {"open", "$filename flags:open mode:mode"},
    {"openat", "@dfd $filename flags:open mode:mode"},
    {"openat2", "@dfd $filename *how #usize"},
    {"creat mkdir", "$pathname mode:mode"},
    {"mkdirat", "@dfd $pathname mode:mode"},
    {"mknod", "$filename mode:mode ~dev"},
    {"mknodat", "@dfd $filename mode:mode ~dev"},
    {"close fsync fdatasync fchdir syncfs", "@fd"},
    {"close_range", "@fd max_fd ~flags"},
    {"stat lstat stat64 lstat64", "$filename *statbuf"},
    {"fstat fstat64", "@fd *statbuf"},
    {"newfstatat fstatat64", "@dfd $filename *statbuf flag:at"},
    {"statx", "@dfd $filename flags:at ~mask *buffer"},
    {"statfs", "$pathname *buf"},
    {"fstatfs", "@fd *buf"},
    {"access", "$filename mode:access"},
    {"faccessat", "@dfd $filename mode:access"},
    {"faccessat2", "@dfd $filename mode:access ~flags"},
    {"lseek", "@fd #offset whence:whence"},
    {"ioctl", "@fd ~cmd *arg"},
    {"fcntl fcntl64", "@fd cmd:fcntl *arg"},
    {"flock", "@fd cmd"},
    {"dup", "@fildes"},
    {"dup2", "@oldfd @newfd"},
    {"dup3", "@oldfd @newfd flags:descriptor"},
    {"pipe", "*fildes"},
    {"pipe2", "*fildes flags:descriptor"},
    {"truncate", "$path #length"},
    {"ftruncate", "@fd #length"},
    {"fallocate", "@fd ~mode #offset #len"},
    {"fadvise64", "@fd #offset #len advice"},
    {"sendfile", "@out_fd @in_fd *offset #count"},
    {"splice copy_file_range", "@fd_in *off_in @fd_out *off_out #len ~flags"},
    {"getdents getdents64", "@fd *dirent count"},
    {"getcwd", "*buf #size"},
    {"chdir chroot", "$filename"},
    {"rmdir unlink", "$pathname"},
    {"unlinkat", "@dfd $pathname flag:at"},
    {"rename link symlink", "$oldname $newname"},
    {"renameat", "@olddfd $oldname @newdfd $newname"},
    {"renameat2 linkat", "@olddfd $oldname @newdfd $newname ~flags"},
    {"symlinkat", "$oldname @newdfd $newname"},
    {"readlink", "$path *buf bufsiz"},
    {"readlinkat", "@dfd $pathname *buf bufsiz"},
    {"chmod", "$filename mode:mode"},
    {"fchmod", "@fd mode:mode"},
    {"fchmodat", "@dfd $filename mode:mode"},
    {"chown lchown", "$filename user group"},
    {"fchown", "@fd user group"},
    {"fchownat", "@dfd $filename user group flag:at"},
    {"umask", "mask:mode"},
    {"utimensat", "@dfd $filename *utimes flags:at"},
    {"getxattr lgetxattr", "$pathname $name *value #size"},
    {"mount", "$dev_name $dir_name $type ~flags *data"},
    {"umount2", "*name ~flags"},
    {"inotify_add_watch", "@fd $pathname ~mask"},
    {"memfd_create", "$uname ~flags"},

    {"mmap mmap2", "*addr #len prot:prot flags:map fd *off =*"},
    {"mprotect", "*start #len prot:prot"},
    {"munmap mlock munlock", "*addr #len"},
    {"mremap", "*addr #old_len #new_len ~flags *new_addr =*"},
    {"madvise", "*start #len_in behavior:advice"},
    {"msync", "*start #len ~flags"},
    {"brk", "*brk =*"},
    {"shmat", "shmid *shmaddr ~shmflg =*"},

    {"execve", "$filename *argv *envp"},
    {"execveat", "@fd $filename *argv *envp flags:at"},
    {"clone", "clone_flags:clone *newsp *parent_tidptr"},
    {"clone3", "*uargs #size"},
    {"unshare", "unshare_flags:clone"},
    {"setns", "@fd flags:clone"},
    {"exit exit_group", "error_code"},
    {"wait4", "upid *stat_addr options:wait *ru"},
    {"waitid", "which upid *infop options:wait *ru"},
    {"kill tkill", "pid sig:signal"},
    {"tgkill", "tgid pid sig:signal"},
    {"pidfd_open", "pid ~flags"},
    {"rt_sigaction", "sig:signal *act *oact #sigsetsize"},
    {"rt_sigprocmask", "how:how *nset *oset #sigsetsize"},
    {"rt_sigsuspend", "*unewset #sigsetsize"},
    {"rt_sigtimedwait", "*uthese *uinfo *uts #sigsetsize"},
    {"sigaltstack", "*uss *uoss"},
    {"futex", "*uaddr op:futex val *utime *uaddr2 ~val3"},
    {"set_tid_address", "*tidptr"},
    {"set_robust_list", "*head #len"},
    {"rseq", "*rseq rseq_len ~flags ~sig"},
    {"prctl", "option *arg2 *arg3 *arg4 *arg5"},
    {"arch_prctl", "~option *arg2"},
    {"prlimit64", "pid resource:limit *new_rlim *old_rlim"},
    {"getrlimit setrlimit", "resource:limit *rlim"},
    {"getrusage", "who *ru"},
    {"sched_getaffinity sched_setaffinity", "pid len *user_mask_ptr"},
    {"setpgid", "pid pgid"},
    {"getpgid getsid", "pid"},
    {"setuid", "uid"},
    {"setgid", "gid"},
    {"uname", "*name"},
    {"sysinfo", "*info"},
    {"getrandom", "*ubuf #len ~flags"},
    {"perf_event_open", "*attr_uptr pid cpu group_fd ~flags"},
    {"bpf", "cmd *uattr size"},
    {"fork vfork getpid getppid gettid getuid geteuid getgid getegid getpgrp setsid sched_yield "
     "pause sync rt_sigreturn restart_syscall",
     ""},

    {"nanosleep", "*rqtp *rmtp"},
    {"clock_nanosleep", "which_clock:clock ~flags *rqtp *rmtp"},
    {"clock_gettime clock_getres", "which_clock:clock *tp"},
    {"gettimeofday", "*tv *tz"},
    {"alarm", "seconds"},
    {"setitimer", "which *value *ovalue"},
    {"timerfd_create", "clockid:clock flags:descriptor"},
    {"timerfd_settime", "@ufd ~flags *utmr *otmr"},
    {"eventfd2", "count flags:descriptor"},
    {"poll", "*ufds nfds timeout_msecs"},
    {"ppoll", "*ufds nfds *tsp *sigmask #sigsetsize"},
    {"select", "n *inp *outp *exp *tvp"},
    {"pselect6", "n *inp *outp *exp *tsp *sig"},
    {"epoll_create1 inotify_init1", "flags:descriptor"},
    {"epoll_ctl", "@epfd op:epoll @fd *event"},
    {"epoll_wait", "@epfd *events maxevents timeout"},
    {"epoll_pwait", "@epfd *events maxevents timeout *sigmask #sigsetsize"},
    {"io_uring_enter", "@fd to_submit min_complete ~flags *argp #argsz"},

    {"socket", "family:family type:socket protocol"},
    {"socketpair", "family:family type:socket protocol *usockvec"},
    {"connect", "@fd *uservaddr addrlen"},
    {"bind", "@fd *umyaddr addrlen"},
    {"listen", "@fd backlog"},
    {"accept", "@fd *upeer_sockaddr *upeer_addrlen"},
    {"accept4", "@fd *upeer_sockaddr *upeer_addrlen flags:descriptor"},
    {"getsockname getpeername", "@fd *usockaddr *usockaddr_len"},
    {"sendto", "@fd *buff #len flags:message *addr addr_len"},
    {"recvfrom", "@fd *ubuf #size flags:message *addr *addr_len"},
    {"sendmsg recvmsg", "@fd *msg flags:message"},
    {"sendmmsg recvmmsg", "@fd *mmsg vlen flags:message"},
    {"setsockopt", "@fd level optname *optval optlen"},
    {"getsockopt", "@fd level optname *optval *optlen"},
    {"shutdown", "@fd how"},
};

static const char *signature_of(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        for (const char *at = signatures[i].name; *at; at += strcspn(at, " "), at += *at == ' ')
            if (!strncmp(at, name, length) && (!at[length] || at[length] == ' '))
                return signatures[i].signature;
    return NULL;
}

struct error *syscall_find(struct syscall_table *table, enum arch arch, int64_t number,
                           const struct syscall **out)
{
    bool is_valid = number >= 0 && number < SYSCALL_NUMBERS;
    uint64_t key = is_valid ? (uint64_t)arch * SYSCALL_NUMBERS + (uint64_t)number : UINT64_MAX;
    if ((*out = table_get_pointer(&table->by_number, key)))
        return NULL;
    AUTO(heap) char *name = NULL;
    if (is_valid)
        TRY(syscall_name(arch, (int)number, &name));
    struct syscall *call = ARENA_NEW(&table->arena, struct syscall);
    TRY_ALLOC(call);
    call->name = name       ? arena_string(&table->arena, name)
                 : is_valid ? arena_printf(&table->arena, "syscall_%" PRId64, number)
                            : "syscall_invalid";
    call->signature = name ? signature_of(name) : NULL;
    TRY_ALLOC(call->name && table_put_pointer(&table->by_number, key, call));
    *out = call;
    return NULL;
}

void syscall_table_cleanup(struct syscall_table *table)
{
    table_cleanup(&table->by_number);
    arena_cleanup(&table->arena);
}
