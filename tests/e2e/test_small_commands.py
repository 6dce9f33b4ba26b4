"""perf's small commands, and the command lines that other tools run through a link named perf."""
import json
import re

import perfdata
import pytest
from conftest import LOCUS, PROGRAMS, need, need_perf_events
from tracefs import WITH_TRACEFS, tracing_box

BUILDER = perfdata.Builder()


@pytest.fixture(scope="module")
def box(module_box):
    need_perf_events()
    module_box.cc("subject.c", "subject", "-pthread", "-Wl,--build-id")
    module_box.locus("record", "-g", "-e", "{cpu-clock:u,page-faults:u}", "-o", "perf.data",
                     "./subject", "burn", 100)
    (module_box.path / "made").write_bytes(perfdata.forms()["little-pipe"])
    (module_box.path / "perf").symlink_to(LOCUS)
    return module_box


@pytest.fixture
def tracer(tmp_path):
    yield from tracing_box(tmp_path)


@pytest.mark.parametrize("flags, text", [
    ([], "cpu-clock:u\npage-faults:u\n"),
    (["-g"], "{cpu-clock:u,page-faults:u}\n"),
    (["-F", "-i", "made"], "cpu-clock:uppH: sample_period=1000\nmade:tick: sample_period=1000\n"),
    (["--trace-fields", "-i", "made"],
     "cpu-clock:uppH: (not a tracepoint)\nmade:tick: trace_fields: count,who\n"),
    (["-v"], "cpu-clock:u: type: 1, size: "),
])
def test_evlist(box, flags, text):
    assert box.locus("evlist", *flags).stdout.startswith(text)


def test_a_cached_build_outlives_its_file(box):
    def cache(*arguments, **options):
        return box.locus("buildid-cache", *arguments, **options).stdout

    box.sh("cp subject app; $LOCUS record -e cpu-clock:u -o app.data ./app burn 50")
    line = box.locus("buildid-list", "-i", "app").stdout.strip() + f" {box.path}/app\n"
    assert line in cache("--missing", "app.data")
    assert cache("--add", "app", "--list") == line and line not in cache("-M", "app.data")
    box.sh("echo overwritten > app")
    assert "subject.c:" in box.locus("report", "--stdio", "-s", "srcline", "-i", "app.data").stdout
    assert cache("--remove", "subject", "-l") == ""
    cache("--purge", "app", status=1)
    assert cache("-a", "subject") + cache("-p", "subject", "-l") == ""
    assert cache("-a", "subject") + cache("-P", "-l") == ""
    cache("--add", "app", status=1)


def test_purging_stays_inside_the_cache(box):
    box.sh("mkdir -p kept/ab cache/.build-id/ab; touch kept/ab/elf;"
           "ln -s ../../../kept/ab cache/.build-id/ab/cd")
    box.locus("--buildid-dir", "cache", "buildid-cache", "--purge-all")
    assert (box.path / "kept/ab/elf").exists()


def test_kallsyms(box):
    address = box.sh("awk '$3 == \"schedule\" {print $1}' /proc/kallsyms").stdout.strip()
    if not address.strip("0"):
        pytest.skip("the kernel hides its addresses from this user")
    found, missing = box.locus("kallsyms", "schedule", "chedule").stdout.splitlines()
    end = re.match(rf"schedule: \[kernel\] \[kernel.kallsyms\] 0x{address}-(\w+) ", found)[1]
    assert 0 < int(end, 16) - int(address, 16) < 65536 and missing == "chedule: not found"


def test_every_sample_as_json(box):
    box.locus("data", "convert", "--to-json", "out.json")
    converted = json.loads((box.path / "out.json").read_text())
    times = box.locus("script", "-G", "--ns", "-F", "time").stdout.split()
    assert [each["timestamp"] for each in converted["samples"]] == [
        int(re.sub(r"\D", "", time)) for time in times]
    assert converted["headers"]["cmdline"][-2:] == ["burn", "100"]
    assert any(frame.get("dso") == "subject" for frame in converted["samples"][-9]["callchain"])
    tick = json.loads(box.locus("data", "convert", "--to-json", "-", "-i", "made").stdout)
    assert tick["samples"][-1] == {
        "timestamp": 2 * 10**9, "pid": perfdata.PID, "tid": perfdata.PID, "cpu": 1, "comm": "made",
        "callchain": [{"ip": "0x400000"}], "count": "-5", "who": "a\x1bb"}


def test_inject_weighs_a_switch_by_the_wait_that_ends_it(box):
    """Event 2 plays sched_switch, and event 3 sched_stat_sleep, whose `count` is the pid."""
    class Scheduler(perfdata.Builder):
        def attrs(self):
            return [self.attr(2, config, perfdata.COMMON | perfdata.RAW) for config in (77, 78)]

        def tracing_data(self):
            switch = perfdata.TICK_FORMAT.replace(b"name: tick", b"name: sched_switch")
            sleep = (perfdata.TICK_FORMAT.replace(b"name: tick", b"name: sched_stat_sleep")
                     .replace(b"77", b"78").replace(b"int count", b"int pid")
                     .replace(b"REC->count", b"REC->pid"))
            self.tick_format = switch
            one = self.pack("IQ", 1, len(switch)) + switch
            two = self.pack("IQ", 2, len(switch)) + switch + self.pack("Q", len(sleep)) + sleep
            data = super().tracing_data().replace(one, two)
            return data + bytes(-len(data) % 8)

        def sample(self, event, tid, time, ip, period=1, pid=0):
            body = self.pack("QQIIQIIQ", event, ip, tid, tid, time * 10**9, 0, 0, period)
            raw = self.pack("IHHii8x", 20, 76 + event, 0, tid, pid)
            return self.record(perfdata.SAMPLE, body + raw, perfdata.USER)

    made = Scheduler()
    (box.path / "sched").write_bytes(made.file([
        made.sample(1, 7, 1, 0xa), made.sample(1, 7, 2, 0xb), made.sample(1, 8, 3, 0xc),
        made.sample(2, 9, 4, 0xd, period=555, pid=7), made.sample(2, 9, 5, 0xd, pid=6)]))
    box.locus("inject", "-s", "-i", "sched", "-o", "merged")
    assert box.locus("script", "-i", "merged", "-F", "tid,time,period,ip").stdout.split() == [
        "7", "4.000000:", "555", "b"]


def test_each_command_of_perf_7_works_or_is_refused_with_advice(box):
    names = """archive buildid-cache buildid-list check config c2c diff evlist help iostat kallsyms
        list record report bench stat timechart top annotate version script sched probe kmem lock
        kvm test trace inject mem data ftrace daemon kwork"""
    for name in names.split():
        done = box.locus(name, "--help", status=None)
        assert done.returncode == 0 or re.search(f"{name} is a command.*\n +\\S", done.stderr), name


@pytest.mark.parametrize("line, pattern", [
    ("script --force --no-inline -i perf.data", r"main\+0x"),
    ("version --build-options", r"(?s)aio: \[ on  \].*libtraceevent: \[ on  \].*zstd: \[ on  \]"),
    ("script --fields time,event,ip,sym,dso --input perf.data", r"main \(/.*subject\)"),
    ("stat --log-fd 2 --field-separator , --event faults true", r"^\d+,,faults"),
    ("inject --input perf.data --jit --output jit.data", "jitdump"),
    ("script -F pid,event,ip", r"\d+ +cpu-clock:u:"),
    ("script --show-mmap-events --no-itrace", "PERF_RECORD_MMAP2 .*subject"),
    ("script --show-task-events --no-itrace", "PERF_RECORD_COMM exec: subject"),
    ("buildid-list", r"[0-9a-f]{40} /.*subject"),
    ("stat -x; --log-fd 1 -e {faults/percore=1/,cs} --percore-show-thread -e duration_time true",
     r"\d+;ns;duration_time"),
])
def test_what_other_tools_run(box, line, pattern):
    done = box.run("./perf", *line.split())
    assert re.search(pattern, done.stdout + done.stderr, re.M)


def test_jmhs_summary_of_sharing(box):
    text = box.run("./perf", "c2c", "report", "--stats", "-i", "made").stdout
    assert re.search(r"Total Shared Cache Lines +: +0", text)


def test_perfcollect_finds_the_perf_maps_with_samples(box):
    mapping = BUILDER.pack("IIQQQIIQQII", *[perfdata.PID] * 2, perfdata.TEXT, 4096, *[0] * 5, 7, 2)
    (box.path / "jit").write_bytes(BUILDER.file([
        BUILDER.side(perfdata.MMAP2, mapping + b"//anon\0", 2, perfdata.USER),
        BUILDER.clock_sample(0)]))
    assert box.run("./perf", "buildid-list", "--with-hits", "-i", "jit").stdout.split() == [
        f"/tmp/perf-{perfdata.PID}.map"]


def test_poireau_probes_the_markers_of_a_cached_file(tracer):
    need("sed")
    if tracer.run("gcc", "-E", PROGRAMS / "markers.c", status=None).returncode:
        pytest.skip("sys/sdt.h is not installed")
    provider = tracer.group
    tracer.sh(f"sed s/shop/{provider}/g {PROGRAMS}/markers.c | gcc -Wl,--build-id -xc - -o app")
    tracer.locus("buildid-cache", "--add", "app")
    try:
        tracer.locus("probe", f"sdt_{provider}:*")
        text = tracer.trace("-T", "-e", f"sdt_{provider}:*", "--call-graph=dwarf", "./app")
    finally:
        tracer.run(*WITH_TRACEFS, LOCUS, "probe", "-d", f"sdt_{provider}:*", status=None)
    assert text.count(f"sdt_{provider}:sale(") == 3 and "__libc_start" in text
