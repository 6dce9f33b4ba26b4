#include "cli/perf_flags.h"

#define RECORDS "record,c2c record,lock record,mem record,sched record,trace record"
#define REPORTS "report,mem report"
#define STATS "stat,stat record"

#define ACCEPTED(commands, flags, why)                                                             \
    {                                                                                              \
        commands, flags, true, why                                                                 \
    }
#define REFUSED(commands, flags, nearest)                                                          \
    {                                                                                              \
        commands, flags, false, nearest                                                            \
    }

#define NO_HARDWARE_TRACES                                                                         \
    "Hardware traces are not read. `locus record -b` samples branches, and `locus trace -e "       \
    "probe:FILE:FUNCTION` follows calls"
#define NO_GUESTS "Guests are not named from the host. Run locus in the guest"

/* tools/manual/compatibility.py checks this against perf, and lists it in docs/perf.md. */
static const struct perf_flags entries[] = {
    ACCEPTED(RECORDS, "--aio --no-buffering --mmap-flush=",
             "The buffers are drained every few milliseconds, however slow the writing is"),
    ACCEPTED(RECORDS, "--threads --affinity=", "Threads are added as the load needs"),
    ACCEPTED(RECORDS, "--synth= --tail-synthesize", "Each file describes all that ran in it"),
    ACCEPTED(RECORDS, "--timestamp-boundary", "The first and last times are always stored"),
    ACCEPTED(RECORDS, "--buildid-mmap --no-buildid-mmap",
             "Each mapping's file is always identified"),
    ACCEPTED(RECORDS ",top,trace",
             "--proc-map-timeout= --num-thread-synthesize=", "/proc is always read whole"),
    ACCEPTED(RECORDS ",top", "--no-bpf-event", "BPF programs are named without it"),
    ACCEPTED("lock record,mem record,sched record", "-f/--force", "There is no input to check"),
    ACCEPTED("top", "--force", "There is no input to check"),
    ACCEPTED("top", "-r/--realtime= --overwrite --no-overwrite",
             "The buffers are drained apart from the display"),
    ACCEPTED(REPORTS ",annotate,c2c report,script,top",
             "--addr2line= --addr2line-style= --objdump=",
             "locus reads source lines and disassembles by itself"),
    ACCEPTED(REPORTS ",inject,script", "--unwind-style=", "locus has one unwinder, its own"),
    ACCEPTED(REPORTS ",annotate,diff", "-m/--modules", "Kernel modules are always named"),
    ACCEPTED(REPORTS ",annotate,probe,script,top", "--demangle-kernel",
             "The kernel's names are demangled like any others"),
    ACCEPTED(REPORTS, "--disable-order", "Putting records in order costs next to nothing"),
    ACCEPTED("script", "--merge-callchains", "Deferred call chains are always merged"),
    ACCEPTED(STATS, "--affinity --no-affinity --bpf-counters --bpf-attr-map=",
             "The counts are the same however they are read"),
    ACCEPTED("trace", "--bpf-summary --force-btf", "Calls are summed and decoded by locus itself"),
    ACCEPTED("lock contention", "-M/--map-nr-entries=", "Its tables grow as needed"),
    ACCEPTED("list", "--debug --deprecated", "Every event that the kernel has is listed"),
    ACCEPTED("help", "-a/--all", "Every command is listed"),

    REFUSED("locus", "--debug --debug-file", "Give -v after the command"),
    REFUSED("locus", "--debugfs-dir", "tracefs is found wherever it is mounted"),
    REFUSED("locus", "--list-cmds --list-opts", "`locus help --json` lists commands and options"),
    REFUSED("locus", "--exec-path --html-path", "There are no helper scripts or HTML pages"),
    REFUSED("help", "-i/--info -m/--man -w/--web", "Use `man locus-COMMAND`"),

    REFUSED(RECORDS, "-S/--snapshot --aux-sample",
            "Hardware traces are not recorded. --last keeps the latest samples, and -b samples "
            "branches"),
    REFUSED(RECORDS, "--buildid-all",
            "The file stores the build ids and names of the objects that were sampled"),
    REFUSED(RECORDS ",buildid-cache", "--debuginfod",
            "Set DEBUGINFOD_URLS, and debug files are fetched when they are needed"),
    REFUSED(RECORDS, "--kcore --vmlinux --kallsyms",
            "The file stores the kernel's names. For its code, give --vmlinux to `locus annotate`"),
    REFUSED(RECORDS, "--off-cpu-thresh",
            "--off-cpu records waits of every length, and `locus waits` shows the longest"),
    REFUSED(RECORDS, "--setup-filter --clang-opt --clang-path",
            "There are no BPF filters. --filter takes a tracepoint's own"),
    REFUSED(RECORDS, "--group", "Write a group as `-e '{a,b}'`"),
    REFUSED(STATS, "-g/--group", "Write a group as `-e '{a,b}'`"),
    REFUSED("lock record,mem record,sched record", "--input --dump-raw-trace",
            "Give it to the command that reads the recording"),
    REFUSED("mem record", "-x/--field-separator --hide-unresolved --dump-raw-samples",
            "Give it to `locus mem report`"),

    REFUSED(REPORTS ",annotate,inject", "--itrace", NO_HARDWARE_TRACES),
    REFUSED(REPORTS ",annotate,inject,top", "--ignore-vmlinux",
            "A vmlinux is used only if it matches the kernel. --vmlinux names another"),
    REFUSED(REPORTS ",c2c report,top",
            "-M/--disassembler-style --asm-raw --source --no-source --percent-type --prefix "
            "--prefix-strip",
            "Give it to `locus annotate`"),
    REFUSED(REPORTS ",c2c report,script,top", "--stitch-lbr",
            "`locus record -g` gives whole stacks without branch records"),
    REFUSED(REPORTS ",top", "--branch-history --total-cycles",
            "`locus report -b` sums the branches, and `locus script -F +brstack` lists them"),
    REFUSED(REPORTS ",top,trace", "--switch-on --switch-off --show-on-off-events",
            "`locus script` has it, and shows the times to give to `locus report --time`"),
    REFUSED(REPORTS ",top", "--raw-trace", "`locus script` shows a tracepoint's fields"),
    REFUSED(REPORTS, "-T --pretty",
            "Use `locus report -n --sort pid`, or `locus stat --per-thread`"),
    REFUSED(REPORTS, "--socket-filter", "Give the socket's CPUs to -C"),
    REFUSED(REPORTS, "--samples", "`locus script -S FUNCTION` lists a function's samples"),
    REFUSED(REPORTS, "--show-ref-call-graph", "-e shows the event that has the call graphs"),
    REFUSED(REPORTS ",annotate", "--gtk", "Use --tui, or `locus flame` for a page in a browser"),
    REFUSED("annotate,diff,lock contention,sched latency,sched timehist", "-D/--dump-raw-trace",
            "Use `locus report -D`"),
    REFUSED("annotate", "--code-with-type --insn-stat --type-stat",
            "`locus mem report` names the types and fields that instructions touch"),
    REFUSED("diff", "-F/--formula", "-p shows the periods that a figure comes from"),
    REFUSED("diff", "--percentage", "`locus report --percentage` has it, for one recording"),
    REFUSED("diff", "--cycles-hist --stream",
            "Branch records are not compared. --children and --flame compare stacks"),

    REFUSED("top", "--all-cgroups --namespaces",
            "-G samples one cgroup; `locus record` has these flags"),
    REFUSED("top", "-D/--dump-symtab", "`locus explain` tells how an address is named"),
    REFUSED("top", "--sym-annotate", "Press `a` on the function's row"),

    REFUSED("script", "-g/--gen-script -l/--list -s/--script --dlfilter --dlarg --list-dlfilters",
            "No scripts or plug-ins are run. `locus data convert --to-json` and liblocus give "
            "every sample to a program, and `locus flame` draws a flame graph"),
    REFUSED("script",
            "--call-trace --call-ret-trace --graph-function --insn-trace --xed --max-blocks",
            NO_HARDWARE_TRACES),
    REFUSED("script", "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux",
            NO_GUESTS),
    REFUSED("script", "-a/--all-cpus", "Use `locus record -a -o - | locus script -i -`"),
    REFUSED("script", "-d/--debug-mode",
            "--strict fails on damage, and --show-lost-events shows "
            "what was lost"),
    REFUSED("script", "-L/--Latency --dump-unsorted-raw-trace --show-text-poke-events",
            "-D shows every record, with its bytes"),
    REFUSED("script", "--addr-range", "-S chooses whole functions"),
    REFUSED("script", "--no-merge-callchains", "Deferred call chains are always merged"),

    REFUSED(STATS,
            "-M/--metrics --metric-no-group --metric-no-merge --metric-no-threshold --topdown "
            "--td-level --record-tpebs --tpebs-mode -T/--transaction --smi-cost --iostat "
            "--pfm-events",
            "There are no vendors' tables of events and metrics. -d adds cache ratios, and -e "
            "takes what `locus list` shows, or raw codes"),
    REFUSED(STATS, "--cputype --pmu-filter", "Name the PMU in the event, as in `cpu_core/cycles/`"),
    REFUSED(STATS, "--hybrid-merge", "With --no-scale, the counts of the kinds of core add up"),
    REFUSED(STATS ",stat report", "--per-cache --per-cluster",
            "Use --per-core, --per-die or -A; or give the CPUs that share a cache to -C"),
    REFUSED(STATS, "-b/--bpf-prog", "`locus record -a` samples BPF programs, and names them"),

    REFUSED("trace", "--expr", "Use -e, which means the same"),
    REFUSED("trace", "--sched", "`locus record --off-cpu` and `locus waits` show who waits"),
    REFUSED("trace", "--max-summary --summary-mode --tool_stats",
            "-s sums the calls for each thread, and then for all"),
    REFUSED("trace", "--print-sample --show-cpu --map-dump",
            "Use `locus trace record --sample-cpu`, then `locus script`"),
    REFUSED("sched timehist", "-P/--pre-migrations --prio --show-prio",
            "`locus script` shows each switch and migration, with its priority"),
    REFUSED("lock contention", "-o/--lock-owner",
            "`locus record --off-cpu` and `locus waits` show who woke each waiter"),
    REFUSED("lock contention", "-G/--cgroup-filter --lock-cgroup",
            "Record one cgroup with `locus lock record -G`"),
    REFUSED("lock contention", "--stack-skip", "The locking functions are skipped by name"),
    REFUSED("lock contention", "-J/--inject-delay", "locus only observes, and adds no delays"),

    REFUSED(
        "archive", "--all --unpack",
        "Copy the recording beside the archive, and unpack that with `tar xf FILE -C ~/.debug`"),
    REFUSED("buildid-cache", "-k/--kcore", "--add takes a vmlinux"),
    REFUSED("buildid-cache", "--target-ns", "Give the file as /proc/PID/root/PATH"),
    REFUSED("buildid-list", "-m/--kernel-maps",
            "-k shows the running kernel's, and a recording lists its modules'"),
    REFUSED("data convert", "--to-ctf --tod --all",
            "Use --to-json, or `locus export --format firefox` for a timeline"),
    REFUSED("inject", "-B/--mmap2-buildids --mmap2-buildid-all --buildid-all --known-build-ids",
            "-b adds the build ids of the objects that were sampled"),
    REFUSED("inject", "--convert-callchain", "`locus record -g` stores stacks already unwound"),
    REFUSED("inject", "--aslr", "`locus export --format folded` gives stacks without addresses"),
    REFUSED("inject", "--strip", NO_HARDWARE_TRACES),
    REFUSED("inject", "--guest-data --guestmount --vm-time-correlation", NO_GUESTS),
    REFUSED("list", "--unit --cputype", "Give a pattern, as in `locus list 'cpu_core/*'`"),
    REFUSED("probe", "--cache", "After `locus buildid-cache --add`, markers are found without -x"),
    REFUSED("probe", "--range", "-V shows the variables that can be read at a line"),
    REFUSED("probe", "--bootconfig", "-D prints the definition in the form of tracefs"),
    {0},
};

static bool is_for(const struct perf_flags *entry, const char *command)
{
    for (const char *at = entry->commands; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (!strncmp(at, command, length) && !command[length])
            return true;
        at += length;
    }
    return false;
}

const struct perf_flags *perf_flags_next(const char *command, const struct perf_flags *previous)
{
    for (const struct perf_flags *entry = previous ? previous + 1 : entries; entry->flags; entry++)
        if (is_for(entry, command))
            return entry;
    return NULL;
}

struct perf_flag perf_flag_find(const char *command, const char *typed, size_t length,
                                bool by_prefix)
{
    for (const struct perf_flags *entry = NULL; (entry = perf_flags_next(command, entry));) {
        for (const char *at = entry->flags; *at; at += strspn(at, " /=")) {
            size_t size = strcspn(at, " /=");
            if ((by_prefix ? size >= length : size == length) && !strncmp(at, typed, length))
                return (struct perf_flag){entry, at, (int)size, at[strcspn(at, " =")] == '='};
            at += size;
        }
    }
    return (struct perf_flag){0};
}

struct error *perf_flag_refuse(const char *command, const struct perf_flag *flag)
{
    bool is_global = !strcmp(command, "locus");
    return error_new(ERROR_USAGE,
                     "%.*s is an option of perf's that `locus%s%s` does not support.\n%s.",
                     flag->length, flag->spelling, is_global ? "" : " ", is_global ? "" : command,
                     flag->entry->advice);
}
