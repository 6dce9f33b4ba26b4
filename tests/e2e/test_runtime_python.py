"""Python frames from real interpreters: the system's, and those of tools/install-conda-packages."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from conftest import LOCUS, PROGRAMS, need, need_perf_events, need_root
from live_runtimes import (CONDA, CONTAINER, cpu_seconds, folded_stacks, kill_once_it_shows,
                           record_while_it_works, running, unread_runtimes, wait_until)
from tracefs import tracing_box

SYSTEM_PYTHON = "/usr/bin/python3"
PYTHONS = {"system": SYSTEM_PYTHON,
           **{path.parts[-3]: path for path in sorted(CONDA.glob("python-*/bin/python3"))}}
CALLS = PROGRAMS / "calls.py"
RECORD = ("record", "-o", "perf.data", "-g")
GAP = r"\[unproved Python frames\]"
WITHOUT_PRIVILEGE = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")

each_python = pytest.mark.parametrize("python", PYTHONS.values(), ids=list(PYTHONS))


@pytest.fixture(autouse=True)
def can_record():
    need(SYSTEM_PYTHON)
    need_perf_events()
    if os.uname().machine != "x86_64":
        pytest.skip("CPython is read only on x86-64")


@pytest.fixture
def exact(box):
    need_root("BPF")
    if not re.search(r"bpf: \[ on", box.locus("version", "--build-options").stdout):
        pytest.skip("locus was built without the feature bpf")
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        pytest.skip("the kernel has no BTF")


@pytest.fixture
def tracing(tmp_path):
    yield from tracing_box(tmp_path)


class Stacks:
    """Each stack of perf.data as its frames joined by ';', the outermost first."""

    def __init__(self, box, *options):
        self.rows = folded_stacks(box, *options)

    def weight(self, pattern=""):
        return sum(weight for stack, weight in self.rows if re.search(pattern, stack))

    def share(self, pattern, of=""):
        assert self.weight(of), f"no stack matches {of}"
        return self.weight(pattern) / self.weight(of)


def record(box, *arguments, before=()):
    box.run(*before, LOCUS, *RECORD, "-F", "2000", *arguments)
    return Stacks(box)


def without_privilege():
    if os.geteuid():
        return ()
    need("setpriv")
    return WITHOUT_PRIVILEGE


def assert_possible(stacks):
    assert stacks.share(r"(?:outer|middle|inner)_(\d).*(?:outer|middle|inner)_(?!\1)") <= 0.002
    assert stacks.share(r"packs.*(outer|middle|inner)_|(outer|middle|inner)_.*deflate") <= 0.002


def assert_exact_pairs(stacks):
    assert_possible(stacks)
    whole = r"_start;.*;<module>;.*repeat;.*pairs;.*outer_(\d);.*middle_\1;.*inner_\1"
    assert stacks.share(whole, of="inner_") > 0.5
    assert stacks.share(r"pairs;(.*;)?packs;.*deflate", of="deflate") > 0.5


@pytest.fixture
def pairs(box):
    with running(box, SYSTEM_PYTHON, CALLS, "pairs", 100) as process:
        yield process


@each_python
def test_a_child_of_the_command_has_exact_stacks_and_lines(box, exact, python):
    stacks = record(box, "sh", "-c", f"{python} {CALLS} pairs 1; true")
    assert_exact_pairs(stacks)
    assert stacks.share("_PyEval_EvalFrameDefault") < 0.05
    line = CALLS.read_text().partition("# the line that packs")[0].count("\n") + 1
    frames = box.locus("script", "-F", "ip,sym,dso,srcline").stdout
    lines = re.findall(rf" packs \({re.escape(str(CALLS))}\)\n +calls\.py:(\d+)", frames)
    assert lines.count(str(line)) > 0.95 * len(lines) > 0


@each_python
def test_threads_generators_coroutines_and_forks(box, exact, python):
    stacks = record(box, python, CALLS, "shapes", 1)
    for path in (r"shapes;.*__init__;.+;.*重さ;.*spin", r"shapes;.*consume;.+;produce;.*spin",
                 r"shapes;.*run_forever;.*awaiting;.*awaited;.*spin", r"shapes;.*in_child;.*spin",
                 r"_bootstrap;.*run;.*in_thread;.*spin"):
        assert stacks.share(path, of="spin") > 0.03, path
    assert stacks.weight(r"<module>;.*in_thread|__init__;(Größe\.)?__init__") == 0


def test_lost_samples_cost_no_callers_where_the_copy_has_one_size(box, exact, pairs):
    def work_for(seconds):
        start = cpu_seconds(pairs.pid)
        wait_until(lambda: cpu_seconds(pairs.pid) > start + seconds)

    def stall_then_stop(recorder):
        for _ in range(8):
            recorder.send_signal(signal.SIGSTOP)
            work_for(0.05)
            recorder.send_signal(signal.SIGCONT)
            work_for(0.03)
        work_for(1)
        recorder.terminate()

    said = record_while_it_works(box, pairs.pid, "--call-graph", "auto,16384", "-m", "256K",
                                 stop=stall_then_stop)
    assert "lost" in said
    assert Stacks(box, "--time", "50%-100%").share(GAP) < 0.05


@each_python
def test_an_ordinary_user_gets_what_can_be_proved(box, python):
    stacks = record(box, python, CALLS, "pairs", 1, before=without_privilege())
    assert_possible(stacks)
    # Debian's 3.14 keeps its place in the bytecode in a register that calls do not preserve.
    if python == SYSTEM_PYTHON and box.run(python, "-V").stdout.startswith("Python 3.14"):
        assert stacks.share(rf"inner_|packs|{GAP}") > 0.5
    else:
        assert stacks.share(r"inner_|packs") > 0.5
        # Before 3.11 each frame has its own call of the loop. Later a gap stands for the callers.
        assert stacks.share(rf"({GAP}|middle_\d);(.*;)?inner_", of="inner_") > 0.99
    assert stacks.share(r"(outer|middle)_\d;.*outer_|middle_\d;.*middle_") <= 0.002
    summary = json.loads(box.locus("explain", "--json").stdout)
    assert "runtime-unproved" in json.dumps(summary)


@each_python
@pytest.mark.parametrize("privileged", [True, False])
def test_code_at_a_reused_address_is_not_misnamed(box, request, python, privileged):
    if privileged:
        request.getfixturevalue("exact")
    record(box, python, CALLS, "churn", 0.8, before=() if privileged else without_privilege())
    samples = box.locus("script", "-F", "ip,sym,dso").stdout.split("\n\n")
    pairs = [match.groups() for sample in samples
             if (match := re.search(r"made_(\d) .*\(caller_(\d)\)", sample, re.S))]
    assert sum(made != caller for made, caller in pairs) <= 0.002 * len(samples)
    assert not privileged or len(pairs) > 0.3 * len(samples)


def test_deep_recursion_is_whole_or_marked(box, exact):
    stacks = record(box, SYSTEM_PYTHON, CALLS, "deep")
    assert stacks.share(r"<module>;deep;(descend;){301}repeat;spin", of="descend") > 0.1
    assert stacks.share(rf"{GAP};(descend;){{990,}}repeat;spin", of="descend") > 0.1


def test_a_virtual_environment_with_a_stripped_copy(box, exact):
    need("strip")
    box.run(SYSTEM_PYTHON, "-m", "venv", "--without-pip", "--copies", "venv")
    box.run("strip", "--remove-section=.note.gnu.build-id", "venv/bin/python")
    stacks = record(box, "venv/bin/python", CALLS, "pairs", 1)
    assert_exact_pairs(stacks)


def test_a_shared_libpython(box, exact):
    query = "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))"
    library = box.run(SYSTEM_PYTHON, "-c", query).stdout.strip()
    (box.path / "main.c").write_text("int Py_BytesMain(int, char **);\n"
                                     "int main(int c, char **v) { return Py_BytesMain(c, v); }\n")
    need("gcc")
    if box.run("gcc", "main.c", "-o", "embeds", f"-l:{library}", status=None).returncode:
        pytest.skip("the shared libpython is not installed")
    box.env["PYTHONHOME"] = "/usr"
    assert_exact_pairs(record(box, "./embeds", CALLS, "pairs", 1))


def test_in_a_container(box, exact):
    need("unshare")
    assert_exact_pairs(record(box, *CONTAINER, SYSTEM_PYTHON, CALLS, "pairs", 0.8))


def test_attaching_and_perf_reads_the_file(box, exact, pairs):
    record_while_it_works(box, pairs.pid, "-g")
    assert_exact_pairs(Stacks(box))
    need("perf")
    times = ("script", "-F", "tid,time", "-G")
    assert box.run("perf", *times).stdout.split() == box.locus(*times).stdout.split()


def test_top(box, exact, pairs):
    with box.start(LOCUS, "top", "-g", "--stdio", "-d", "1", "-p", pairs.pid,
                   stdout=subprocess.PIPE, text=True) as top:
        try:
            assert any("inner_1" in line for line, _ in zip(top.stdout, range(5000)))
        finally:
            top.terminate()


def test_names_outlast_a_killed_recorder(box, exact, pairs):
    record_while_it_works(box, pairs.pid, "-g", stop=kill_once_it_shows(box, "outer_"))
    pairs.kill()
    assert_possible(Stacks(box))
    assert Stacks(box).weight("pairs;outer_")


def test_no_runtimes(box):
    stacks = record(box, "--no-runtimes", SYSTEM_PYTHON, CALLS, "pairs", 0.2)
    assert stacks.weight("PyEval_EvalCode") and not stacks.weight(f"inner_|{GAP}")


def test_off_cpu_time(box, exact):
    box.locus("record", "-o", "perf.data", "--off-cpu", SYSTEM_PYTHON, CALLS, "naps")
    stacks = Stacks(box, "-e", "offcpu-time")
    assert stacks.share("<module>;naps;(long|short)_nap;", of="nanosleep") > 0.5
    assert stacks.weight("long_nap") and stacks.weight("short_nap")


@each_python
@pytest.mark.parametrize("privileged", [True, False])
def test_threads_that_were_blocked_already(box, python, privileged):
    before = () if privileged else without_privilege()
    with running(box, *before, python, CALLS, "stuck", stdin=subprocess.PIPE) as process:
        box.run(*before, LOCUS, *RECORD, "--off-cpu", "-p", process.pid, "--", "sleep", "0.5")
    stacks = Stacks(box, "-e", "offcpu-time")
    assert stacks.share(r"<module>;(.*;)?stuck;.*read") > 0.2
    assert stacks.share(r"_bootstrap;.*stuck_in_thread;.*wait") > 0.4


def test_a_wait_that_begins_before_the_first_walk(box):
    program = "import time\ndef inner(): time.sleep(1)\ndef outer(): inner()\nouter()"
    box.locus(*RECORD, "--off-cpu", SYSTEM_PYTHON, "-S", "-c", program)
    assert Stacks(box, "-e", "offcpu-time").weight("<module>;.*outer;.*inner;")


@pytest.mark.parametrize("event", ["syscalls:sys_enter_clock_nanosleep",
                                   "probe:libc:clock_nanosleep"])
def test_tracepoints_and_probes(tracing, exact, event):
    libc = re.search(r"/\S*libc\.so\.6", tracing.run("ldd", SYSTEM_PYTHON).stdout)[0]
    tracing.locus(*RECORD, "-e", "cpu-clock", "-e", event.replace("libc", libc),
                  SYSTEM_PYTHON, CALLS, "naps")
    names = re.findall(r"\w+_nap\b", tracing.locus("script", "-F", "ip,sym").stdout)
    assert names.count("long_nap") >= 10 and names.count("short_nap") >= 10


def test_page_faults(box, exact):
    program = ("import time\nwhile time.process_time() < 0.3: bytearray(1 << 25)\n"
               "def allocates(): bytearray(1 << 26)\nallocates()")
    box.locus(*RECORD, "-e", "page-faults", "-c", "16", SYSTEM_PYTHON, "-c", program)
    assert Stacks(box).weight("<module>;allocates;")


def test_an_unknown_version_gets_a_notice_and_no_frames(box):
    need("nm", "objdump")
    copy = box.path / "python3"
    shutil.copy(SYSTEM_PYTHON, copy)
    symbol = re.search(r"^(\w+) . Py_Version$", box.run("nm", "-D", copy).stdout, re.M)
    if not symbol:
        pytest.skip("the system's Python is older than 3.11, or has a shared library")
    address = int(symbol[1], 16)
    listing = box.run("objdump", "-DF", f"--start-address={address}",
                      f"--stop-address={address + 8}", copy).stdout
    with open(copy, "r+b") as file:
        file.seek(int(re.search(r"File Offset: (\w+)", listing)[1], 16) + 2)
        file.write(bytes([99]))
    box.env["PYTHONHOME"] = "/usr"
    assert not record(box, copy, CALLS, "pairs", 0.2).weight(f"inner_|{GAP}")
    [notice] = unread_runtimes(box)
    assert (notice["runtime"], notice["reason"]) == ("CPython", "runtime-version")
    assert "version 3.99" in notice["detail"]
