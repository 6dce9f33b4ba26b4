#include "view/text/syscall_text.h"

#include "base/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* It is named when the bits of `mask` have this value. */
struct constant {
    const char *name;
    uint32_t value, mask;
};

#define BIT(prefix, name)                                                                          \
    {                                                                                              \
#name, prefix##name, prefix##name                                                          \
    }
#define FIELD(prefix, name, mask)                                                                  \
    {                                                                                              \
#name, prefix##name, mask                                                                  \
    }
#define VALUE(prefix, name)                                                                        \
    {                                                                                              \
#name, prefix##name, UINT32_MAX                                                            \
    }
#define SET(name, ...)                                                                             \
    {                                                                                              \
        name, (const struct constant[])                                                            \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }
enum { SOCKET_TYPE_MASK = 0xf, FUTEX_COMMAND_MASK = 0x7f };

/* But for open's flags, these are the same on every architecture that we read. */
/* clang-format off */
static const struct constant_set {
    const char *name;
    const struct constant *constants;
} sets[] = {
    SET("open", FIELD(O_, RDONLY, O_ACCMODE), FIELD(O_, WRONLY, O_ACCMODE),
        FIELD(O_, RDWR, O_ACCMODE), BIT(O_, APPEND), BIT(O_, ASYNC), BIT(O_, CLOEXEC),
        BIT(O_, CREAT), BIT(O_, DIRECT), BIT(O_, TMPFILE), BIT(O_, DIRECTORY), BIT(O_, EXCL),
        BIT(O_, NOATIME), BIT(O_, NOCTTY), BIT(O_, NOFOLLOW), BIT(O_, NONBLOCK), BIT(O_, PATH),
        BIT(O_, SYNC), BIT(O_, DSYNC), BIT(O_, TRUNC)),
    SET("descriptor", BIT(O_, CLOEXEC), BIT(O_, NONBLOCK)),
    SET("at", BIT(AT_, SYMLINK_NOFOLLOW), BIT(AT_, REMOVEDIR), BIT(AT_, NO_AUTOMOUNT),
        BIT(AT_, EMPTY_PATH)),
    SET("access", {"F", F_OK, UINT32_MAX}, {"R", R_OK, R_OK}, {"W", W_OK, W_OK}, {"X", X_OK, X_OK}),
    SET("whence", VALUE(SEEK_, SET), VALUE(SEEK_, CUR), VALUE(SEEK_, END), VALUE(SEEK_, DATA),
        VALUE(SEEK_, HOLE)),
    SET("fcntl", VALUE(F_, DUPFD), VALUE(F_, GETFD), VALUE(F_, SETFD), VALUE(F_, GETFL),
        VALUE(F_, SETFL), VALUE(F_, GETLK), VALUE(F_, SETLK), VALUE(F_, SETLKW),
        VALUE(F_, DUPFD_CLOEXEC), VALUE(F_, SETPIPE_SZ), VALUE(F_, GETPIPE_SZ),
        VALUE(F_, ADD_SEALS)),
    SET("prot", VALUE(PROT_, NONE), BIT(PROT_, READ), BIT(PROT_, WRITE), BIT(PROT_, EXEC)),
    SET("map", FIELD(MAP_, SHARED, MAP_TYPE), FIELD(MAP_, PRIVATE, MAP_TYPE),
        FIELD(MAP_, SHARED_VALIDATE, MAP_TYPE), BIT(MAP_, FIXED), BIT(MAP_, ANONYMOUS),
        BIT(MAP_, GROWSDOWN), BIT(MAP_, DENYWRITE), BIT(MAP_, LOCKED), BIT(MAP_, NORESERVE),
        BIT(MAP_, POPULATE), BIT(MAP_, STACK), BIT(MAP_, HUGETLB), BIT(MAP_, FIXED_NOREPLACE)),
    SET("advice", VALUE(MADV_, NORMAL), VALUE(MADV_, RANDOM), VALUE(MADV_, SEQUENTIAL),
        VALUE(MADV_, WILLNEED), VALUE(MADV_, DONTNEED), VALUE(MADV_, FREE), VALUE(MADV_, DONTFORK),
        VALUE(MADV_, HUGEPAGE), VALUE(MADV_, NOHUGEPAGE), VALUE(MADV_, DONTDUMP)),
    SET("clone", BIT(CLONE_, VM), BIT(CLONE_, FS), BIT(CLONE_, FILES), BIT(CLONE_, SIGHAND),
        BIT(CLONE_, PIDFD), BIT(CLONE_, VFORK), BIT(CLONE_, PARENT), BIT(CLONE_, THREAD),
        BIT(CLONE_, NEWNS), BIT(CLONE_, SYSVSEM), BIT(CLONE_, SETTLS), BIT(CLONE_, PARENT_SETTID),
        BIT(CLONE_, CHILD_CLEARTID), BIT(CLONE_, CHILD_SETTID), BIT(CLONE_, NEWCGROUP),
        BIT(CLONE_, NEWUTS), BIT(CLONE_, NEWIPC), BIT(CLONE_, NEWUSER), BIT(CLONE_, NEWPID),
        BIT(CLONE_, NEWNET), FIELD(, SIGCHLD, CSIGNAL)),
    SET("wait", BIT(W, NOHANG), BIT(W, UNTRACED), BIT(W, EXITED), BIT(W, CONTINUED),
        BIT(W, NOWAIT), BIT(__W, ALL)),
    SET("how", VALUE(SIG_, BLOCK), VALUE(SIG_, UNBLOCK), VALUE(SIG_, SETMASK)),
    SET("futex", FIELD(FUTEX_, WAIT, FUTEX_COMMAND_MASK), FIELD(FUTEX_, WAKE, FUTEX_COMMAND_MASK),
        FIELD(FUTEX_, REQUEUE, FUTEX_COMMAND_MASK), FIELD(FUTEX_, CMP_REQUEUE, FUTEX_COMMAND_MASK),
        FIELD(FUTEX_, WAKE_OP, FUTEX_COMMAND_MASK), FIELD(FUTEX_, LOCK_PI, FUTEX_COMMAND_MASK),
        FIELD(FUTEX_, UNLOCK_PI, FUTEX_COMMAND_MASK), FIELD(FUTEX_, WAIT_BITSET, FUTEX_COMMAND_MASK),
        FIELD(FUTEX_, WAKE_BITSET, FUTEX_COMMAND_MASK), BIT(FUTEX_, PRIVATE_FLAG),
        BIT(FUTEX_, CLOCK_REALTIME)),
    SET("limit", VALUE(RLIMIT_, CPU), VALUE(RLIMIT_, FSIZE), VALUE(RLIMIT_, DATA),
        VALUE(RLIMIT_, STACK), VALUE(RLIMIT_, CORE), VALUE(RLIMIT_, NPROC), VALUE(RLIMIT_, NOFILE),
        VALUE(RLIMIT_, MEMLOCK), VALUE(RLIMIT_, AS)),
    SET("clock", VALUE(CLOCK_, REALTIME), VALUE(CLOCK_, MONOTONIC),
        VALUE(CLOCK_, PROCESS_CPUTIME_ID), VALUE(CLOCK_, THREAD_CPUTIME_ID),
        VALUE(CLOCK_, MONOTONIC_RAW), VALUE(CLOCK_, BOOTTIME)),
    SET("epoll", VALUE(EPOLL_CTL_, ADD), VALUE(EPOLL_CTL_, DEL), VALUE(EPOLL_CTL_, MOD)),
    SET("family", VALUE(AF_, LOCAL), VALUE(AF_, INET), VALUE(AF_, INET6), VALUE(AF_, NETLINK),
        VALUE(AF_, PACKET), VALUE(AF_, VSOCK)),
    SET("socket", FIELD(SOCK_, STREAM, SOCKET_TYPE_MASK), FIELD(SOCK_, DGRAM, SOCKET_TYPE_MASK),
        FIELD(SOCK_, RAW, SOCKET_TYPE_MASK), FIELD(SOCK_, SEQPACKET, SOCKET_TYPE_MASK),
        BIT(SOCK_, CLOEXEC), BIT(SOCK_, NONBLOCK)),
    SET("message", BIT(MSG_, OOB), BIT(MSG_, PEEK), BIT(MSG_, TRUNC), BIT(MSG_, DONTWAIT),
        BIT(MSG_, WAITALL), BIT(MSG_, NOSIGNAL), BIT(MSG_, MORE), BIT(MSG_, CMSG_CLOEXEC)),
};
/* clang-format on */

static void write_constants(const struct constant *constants, uint32_t value, struct output *out)
{
    const char *separator = "";
    uint32_t named = 0;
    for (const struct constant *constant = constants; constant->name; constant++) {
        if ((value & constant->mask) != constant->value || (named & constant->mask))
            continue;
        output_string(out, separator);
        output_string(out, constant->name);
        separator = "|";
        named |= constant->mask;
    }
    if (value & ~named)
        output_printf(out, "%s%#x", separator, value & ~named);
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && !strncmp(text, word, length);
}

static bool is_arm(enum arch arch)
{
    return arch == ARCH_AARCH64 || arch == ARCH_ARM;
}

static void write_named_value(const struct syscall_call *call, const char *set, size_t length,
                              uint32_t value, struct output *out)
{
    if (is_word(set, length, "signal") && sigabbrev_np((int)value)) {
        output_string(out, sigabbrev_np((int)value));
        return;
    }
    bool is_foreign = is_word(set, length, "open") && is_arm(call->arch) != is_arm(arch_of_host());
    for (size_t i = 0; i < COUNT_OF(sets) && !is_foreign; i++) {
        if (is_word(set, length, sets[i].name)) {
            write_constants(sets[i].constants, value, out);
            return;
        }
    }
    if (value || is_foreign)
        output_printf(out, is_foreign ? "%#x" : is_word(set, length, "mode") ? "%#o" : "%u", value);
}

static void write_quoted(const char *text, struct output *out)
{
    output_char(out, '"');
    output_printable(out, text);
    output_char(out, '"');
}

static void write_argv(const struct syscall_call *call, struct output *out)
{
    for (size_t at = 0; at < call->argv.size; at += strlen(call->argv.data + at) + 1) {
        output_string(out, at ? ", " : "[");
        write_quoted(call->argv.data + at, out);
    }
    output_string(out, call->argv_goes_on ? ", ...]" : "]");
}

static void write_address(const struct syscall_call *call, uint64_t address, bool is_string,
                          struct output *out)
{
    const char *text = is_string ? syscall_string_at(call, address) : NULL;
    if (text) {
        write_quoted(text, out);
        return;
    }
    output_string(out, "0x");
    output_hex(out, address, 0, ' ');
}

static void write_signed(int64_t value, struct output *out)
{
    if (value < 0)
        output_char(out, '-');
    output_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

/* Writes nothing for a zero that has no meaning of its own. An int's upper bits are junk. */
static void write_value(const struct syscall_call *call, const char *word, size_t length,
                        uint64_t value, struct output *out)
{
    const char *colon = memchr(word, ':', length);
    if (colon)
        write_named_value(call, colon + 1, (size_t)(word + length - colon - 1), (uint32_t)value,
                          out);
    else if (*word == '@' && (int32_t)value == AT_FDCWD)
        output_string(out, "CWD");
    else if (strchr("*$~", *word) && (value = *word == '~' ? (uint32_t)value : value))
        write_address(call, value, *word == '$', out);
    else if (*word == '#' && value)
        write_signed((int64_t)value, out);
    else if (*word == '@' || (int32_t)value)
        write_signed((int32_t)value, out);
}

void syscall_write_arguments(const struct syscall_call *call, struct output *out)
{
    const char *word = call->syscall->signature ?: "*arg0 *arg1 *arg2 *arg3 *arg4 *arg5";
    size_t start = out->size;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS && *word && *word != '='; i++) {
        size_t length = strcspn(word, " "), before = out->size;
        const char *name = word + (strchr("#*$~@", *word) != NULL);
        output_string(out, before > start ? ", " : "");
        output_bytes(out, name, strcspn(name, ": "));
        output_string(out, ": ");
        size_t named = out->size;
        if (call->argv.size && is_word(word, length, "*argv"))
            write_argv(call, out);
        else
            write_value(call, word, length, call->arguments[i], out);
        if (call->paths[i]) {
            output_char(out, '<');
            output_printable(out, call->paths[i]);
            output_char(out, '>');
        }
        if (out->size == named)
            out->size = before;
        word += length + (word[length] == ' ');
    }
}

/* The kernel's own numbers for a call that it will restart, which programs never see. */
static const char *restart_name(int number)
{
    enum { FIRST = 512 };
    static const char *const names[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL,
                                        "ERESTART_RESTARTBLOCK"};
    return number >= FIRST && number < FIRST + (int)COUNT_OF(names) ? names[number - FIRST] : NULL;
}

static void write_errno(int number, struct output *out)
{
    const char *name = restart_name(number) ?: strerrorname_np(number);
    if (name)
        output_string(out, name);
    else
        output_printf(out, "errno %d", number);
}

void syscall_write_result(const struct syscall_call *call, struct output *out)
{
    const char *signature = call->syscall->signature;
    if (syscall_failed(call)) {
        int number = (int)-call->result;
        output_string(out, "-1 ");
        write_errno(number, out);
        output_printf(out, " (%s)", restart_name(number) ? "Interrupted by a signal"
                                                         : strerrordesc_np(number) ?: "Unknown error");
    } else if (signature && strchr(signature, '=')) {
        write_address(call, (uint64_t)call->result, false, out);
    } else {
        write_signed(call->result, out);
    }
}

static void write_totals(const struct syscall_totals *totals, bool with_errnos, struct output *out)
{
    const struct series *duration = &totals->duration;
    output_printf(out, "   %-15s %8" PRIu64 " %6" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
                  totals->syscall->name, duration->count, totals->errors,
                  series_sum(duration) / NS_PER_MS, duration->least / NS_PER_MS,
                  duration->mean / NS_PER_MS, duration->most / NS_PER_MS,
                  series_error_percent(duration));
    for (size_t i = 0; with_errnos && i < totals->by_errno.count; i++) {
        output_string(out, "\t\t\t\t");
        write_errno(totals->by_errno.items[i].number, out);
        output_printf(out, ": %" PRIu64 "\n", totals->by_errno.items[i].count);
    }
}

static void write_table(const totals_vec *all, bool with_errnos, struct output *out)
{
    output_string(
        out,
        "   syscall            calls  errors  total       min       avg       max       stddev\n"
        "                                     (msec)    (msec)    (msec)    (msec)        (%)\n"
        "   --------------- --------  ------ -------- --------- --------- ---------     ------\n");
    VEC_EACH (totals, all)
        write_totals(totals, with_errnos, out);
    output_string(out, "\n\n");
}

void syscall_write_summary(const struct syscall_log *log, bool with_errnos, struct output *out)
{
    size_t threads = 0;
    output_string(out, "\n Summary of events:\n\n");
    VEC_EACH (each, &log->counted) {
        const struct syscall_thread *thread = *each;
        if (!thread->events)
            continue;
        threads++;
        output_char(out, ' ');
        output_printable(out, thread->comm);
        output_printf(out, " (%d), %" PRIu64 " events, %.1f%%\n\n", thread->tid, thread->events,
                      100.0 * (double)thread->events / (double)log->events);
        write_table(&thread->totals, with_errnos, out);
    }
    if (threads < 2)
        return;
    output_printf(out, " All %zu threads, %" PRIu64 " events\n\n", threads, log->events);
    write_table(&log->totals, with_errnos, out);
}
