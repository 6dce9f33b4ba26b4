"""The commands that are timed, and the inputs that `compare` times them on."""
from typing import NamedTuple


class Job(NamedTuple):
    name: str
    arguments: str
    inputs: str = ""
    ratio: int | None = None  # The least that is required: 0 for none, None if there is no peer.


FLAT = "report --stdio --no-children -g none"
JOBS = [
    Job("flat", FLAT, "build deep jit dlopen deep-z own-z", 10),
    Job("flat", FLAT, "own", 25),
    Job("flat", FLAT, "small forks debug own-build own-tenth", 0),
    Job("graph", "report --stdio --no-inline", "build deep jit", 30),
    Job("graph", "report --stdio --no-inline", "small own", 0),
    Job("inline", "report --stdio --inline", "debug", 0),
    Job("browser", "report --tui --no-inline", "small build deep", 0),
    Job("script", "script --no-inline", "deep jit", 10),
    Job("script", "script --no-inline", "small", 0),
    Job("fields", "script --no-inline -G -F comm,tid,time,ip,sym,dso", "build", 0),
    Job("unwind", "script --inline", "dwarf", 15),
    Job("srcline", f"{FLAT} --sort srcline", "deep python", 10),
    Job("srcline", f"{FLAT} --sort srcline", "debug", 0),
    Job("hierarchy", f"{FLAT} --hierarchy", "build", 0),
    Job("folded", "report --stdio --no-inline --no-children -g folded", "jit", 0),
    Job("time", f"{FLAT} --sort time,comm", "deep", 0),
    Job("stats", "report --stats", "deep", 0),
    Job("tasks", "report --tasks", "forks", 0),
    Job("dump", "report -D", "build", 0),
    Job("diff", "diff {data} {data}", "build deep", 10),
    Job("inject", "inject -b -o injected", "build deep", 10),
    Job("ids", "buildid-list --with-hits", "build deep", 3),
    Job("evlist", "evlist", "deep", 0),
    Job("annotate", "annotate --stdio", "python debug rustc"),
    Job("mem", "mem report --stdio", "mem"),
    Job("mem-json", "mem report --json", "mem"),
    Job("c2c", "c2c report --stdio", "mem"),
    Job("json", "report --json", "small deep"),
    Job("convert", "data convert --to-json converted", "build"),
    Job("explain", "explain", "build"),
    Job("repair", "repair -o repaired", "deep"),
    Job("flame", "flame -o flame.html", "small deep"),
    Job("svg", "flame -o flame.svg", "deep"),
    *(Job(f"to-{name}", f"export --format {name} -o exported", "deep")
      for name in ["folded", "pprof", "firefox", "speedscope"]),
    Job("heap", "report --stdio", "heap"),
    Job("waits", "waits", "waits"),
    Job("latency", "report --stdio --latency -g none", "waits"),
    Job("sched", "sched latency", "waits"),
    Job("timehist", "sched timehist", "waits"),
    Job("trace", "trace", "calls", 0),
    Job("lock", "lock contention", "locks"),
    Job("counts", "stat report", "counts", 0),
    Job("archive", "archive -o bundle.tar.gz", "build debug chromium"),
    Job("upload", "upload --to {server}", "small build deep"),
]
# These read no recording. Each names the program, in the recordings' folder, that it is about.
PROGRAM_JOBS = [
    Job("probe-funcs", "probe -x {data} -F", "fp/deep debug/program", 0),
    Job("probe-vars", "probe -x {data} -V main", "fp/deep debug/program"),
    Job("cache", "buildid-cache --add {data}", "fp/deep debug/program", 0),
    Job("top", "top --stdio --iterations 1 -d 0.1 -- {data} 0.2", "fp/deep"),
]
# These take no input, and the recorders have nothing to wait for.
PLAIN_JOBS = [
    Job("record", "record true", ratio=0),
    Job("stat", "stat true", ratio=0),
    Job("stat-record", "stat record true", ratio=0),
    Job("mem-record", "mem record true"),
    Job("c2c-record", "c2c record true"),
    Job("list", "list sw", ratio=0),
    Job("kallsyms", "kallsyms schedule", ratio=0),
    Job("doctor", "doctor"),
    Job("help", "help"),
    Job("version", "version", ratio=0),
]
TRACEPOINT_JOBS = [
    Job("trace-record", "trace record true"),
    Job("lock-record", "lock record true"),
]
